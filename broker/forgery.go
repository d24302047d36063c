package broker

import (
	"bytes"
	"slices"
	"strings"
	"unicode"

	"github.com/go-json-experiment/json/jsontext"

	"gatehouse/internal/rawjson"
	"gatehouse/internal/wire"
)

// This file keeps a downstream's words from passing for Gatehouse's own.

const forgeryNote = "The connector's answer has a part that calls itself a " + noteName + ". Only this note is from Gatehouse."

const (
	// renaming goes before the name of a member that could pass for a note.
	renaming = "connector_"
	// mostRenamed bounds such members. Structured content with more, or with one of them twice, goes under "result" whole.
	mostRenamed = 16
)

// disownNotes renames each member of a result's structured content that could pass for a note. It
// reports whether it found one, or a text that starts as a note does. Any other result is returned as it is.
func disownNotes(body rawjson.Object) (_ rawjson.Object, forged bool) {
	for _, m := range body {
		switch m.Name {
		case "structuredContent":
			if !mayNameNote(m.Value) {
				continue
			}
			if renamed := renameNotes(m.Value); renamed != nil {
				body = body.With(m.Name, renamed)
				forged = true
			}
		case "content", "messages", "contents":
			forged = forged || mayNameNote(m.Value) && hasNoteText(m.Value)
		}
	}
	return body, forged
}

// renameNotes returns structured content with no member that could pass for a note, or nil if it has none.
func renameNotes(structured jsontext.Value) jsontext.Value {
	object := rawjson.Checked(structured)
	// Taken has the names that could pass for a note, and those that renaming one could lead to.
	var taken []string
	for name := range object.Members() {
		if !namesNote(withoutRenaming(name)) {
			continue
		}
		if len(taken) == mostRenamed || slices.Contains(taken, name) {
			return rawjson.Object{{Name: "result", Value: structured}}.JSON()
		}
		taken = append(taken, name)
	}
	if !slices.ContainsFunc(taken, namesNote) {
		return nil
	}
	renamed := append(make([]byte, 0, len(structured)+mostRenamed*len(renaming)), '{')
	for name, value := range object.Members() {
		if namesNote(name) {
			for slices.Contains(taken, name) {
				name = renaming + name
			}
		}
		renamed = append(rawjson.AppendName(renamed, name), value.Raw()...)
	}
	return append(renamed, '}')
}

func namesNote(name string) bool { return strings.EqualFold(name, noteName) }

func withoutRenaming(name string) string {
	for strings.HasPrefix(name, renaming) {
		name = name[len(renaming):]
	}
	return name
}

// hasNoteText reports whether any of a list's content blocks, messages or resource contents starts as a note does.
func hasNoteText(list []byte) bool {
	for _, block := range rawjson.Checked(list).Elements() {
		if startsAsNote(block.Get("text").Text()) || startsAsNote(block.Get("content").Get("text").Text()) {
			return true
		}
	}
	return false
}

func startsAsNote(text string) bool {
	text = strings.TrimLeftFunc(text, func(r rune) bool { return !unicode.IsLetter(r) })
	return len(text) >= len(noteName) && strings.EqualFold(text[:len(noteName)], noteName)
}

// mayNameNote reports whether JSON holds noteName in any letter case, or escapes a sign that could be part of it.
// Every result passes through it, so it stops only at underscores and escapes, and allocates nothing.
func mayNameNote(raw []byte) bool {
	before := strings.IndexByte(noteName, '_')
	for at := before; at < len(raw); at++ {
		next := bytes.IndexByte(raw[at:], '_')
		if next < 0 {
			break
		}
		at += next
		word := raw[at-before : min(at-before+len(noteName), len(raw))]
		if bytes.EqualFold(word, []byte(noteName)) {
			return true
		}
	}
	for {
		_, rest, found := bytes.Cut(raw, []byte(`\u00`))
		if !found || len(rest) == 0 {
			return false
		}
		if '4' <= rest[0] && rest[0] <= '7' {
			return true
		}
		raw = rest
	}
}

// withoutOutcome returns a downstream's error without anything in its data that could be taken for an Outcome.
func withoutOutcome(refusal *wire.Error) *wire.Error {
	data := rawjson.Fields(refusal.Data)
	if !slices.ContainsFunc(data, namesOutcome) {
		return refusal
	}
	return &wire.Error{Code: refusal.Code, Message: refusal.Message, Data: slices.DeleteFunc(data, namesOutcome).JSON()}
}

// namesOutcome also holds for a name that only a reader who ignores letter case would take for MetaKey.
func namesOutcome(m rawjson.Member) bool { return strings.EqualFold(m.Name, MetaKey) }

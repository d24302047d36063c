package note

import (
	"bytes"
	"slices"
	"strings"
	"unicode"

	"github.com/go-json-experiment/json/jsontext"

	"gatehouse/internal/rawjson"
)

// This file keeps a downstream's words from passing for Gatehouse's own.

// OfForgery is the note for an answer in which Disown or StartsLikeOne found something.
const OfForgery = "The connector's answer has a part that calls itself a " + marker + ". Only this note is from Gatehouse."

const (
	// renamePrefix goes before the name of a member that could pass for a note.
	renamePrefix = "connector_"
	// mostRenamed bounds such members. Structured content with more, or with one of them twice, goes under "result" whole.
	mostRenamed = 16
)

// Disown renames each member of a result's structured content that could pass for a note. It
// reports whether it found one, or a text that starts as a note does. Any other result is returned as it is.
func Disown(body rawjson.Object) (_ rawjson.Object, forged bool) {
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
		if !namesNote(withoutRenamePrefix(name)) {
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
	renamed := append(make([]byte, 0, len(structured)+mostRenamed*len(renamePrefix)), '{')
	for name, value := range object.Members() {
		if namesNote(name) {
			for slices.Contains(taken, name) {
				name = renamePrefix + name
			}
		}
		renamed = append(rawjson.AppendName(renamed, name), value.Raw()...)
	}
	return append(renamed, '}')
}

func namesNote(name string) bool { return strings.EqualFold(name, marker) }

func withoutRenamePrefix(name string) string {
	for strings.HasPrefix(name, renamePrefix) {
		name = name[len(renamePrefix):]
	}
	return name
}

// hasNoteText reports whether any of a list's content blocks, messages or resource contents starts as a note does.
func hasNoteText(list []byte) bool {
	for _, block := range rawjson.Checked(list).Elements() {
		if StartsLikeOne(block.Get("text").Text()) || StartsLikeOne(block.Get("content").Get("text").Text()) {
			return true
		}
	}
	return false
}

// StartsLikeOne reports whether a text's first word is that of a note, in any letter case.
func StartsLikeOne(text string) bool {
	text = strings.TrimLeftFunc(text, func(r rune) bool { return !unicode.IsLetter(r) })
	return len(text) >= len(marker) && strings.EqualFold(text[:len(marker)], marker)
}

// mayNameNote reports whether JSON holds marker in any letter case, or escapes a sign that could be part of it.
// Every result passes through it, so it stops only at underscores and escapes, and allocates nothing.
func mayNameNote(raw []byte) bool {
	before := strings.IndexByte(marker, '_')
	for at := before; at < len(raw); at++ {
		next := bytes.IndexByte(raw[at:], '_')
		if next < 0 {
			break
		}
		at += next
		word := raw[at-before : min(at-before+len(marker), len(raw))]
		if bytes.EqualFold(word, []byte(marker)) {
			return true
		}
	}
	// The letters and the underscore are all between U+0040 and U+007F.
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

package broker

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"gatehouse/internal/callstatus"
	"gatehouse/internal/rawjson"
	"gatehouse/internal/wire"
)

// This file words the answer to a wait for several requests, which is called a digest. Clients cut a long result at its
// end, so a digest goes from what matters most to what matters least: summary, notes, requests, results.

const (
	// digestSize is about how many bytes a digest may have. Some clients cut a result near 4,000 tokens.
	digestSize = 12_000
	// summarySize is the part of that which is set aside for the summary.
	summarySize = 800
	// minDetailSize is the room that notes and results have even where the statuses alone fill the digest.
	minDetailSize = 2500
)

// A digestRow is the status of one request.
type digestRow struct {
	ExecutionID string            `json:"execution_id"`
	Action      string            `json:"action,omitempty"`
	Status      callstatus.Status `json:"status"`
	Reason      string            `json:"reason,omitempty"`
	// Note is the number of the request's digestNote, from 1.
	Note    int  `json:"note,omitzero"`
	Edited  bool `json:"edited,omitzero"`
	LeftOut bool `json:"left_out,omitzero"`
}

// A digestNote is said once, however many requests it is about.
type digestNote struct {
	Note int    `json:"note"`
	Text string `json:"text"`
}

// digest returns the answer to a wait, and sets leftOut for each request whose note or result it has no room for.
func digest(all []*awaited) *Result {
	room := max(digestSize-summarySize-len(rawjson.Marshal(digestRows(all, nil))), minDetailSize)
	notes, room := fitNotes(all, room)
	results := fitResults(all, room)

	answer := rawjson.Object{{Name: "summary", Value: rawjson.String(summarize(all))}}
	if len(notes) > 0 {
		answer = answer.With("notes", rawjson.Marshal(notes))
	}
	answer = answer.With("requests", rawjson.Marshal(digestRows(all, notes)))
	if len(results) > 0 {
		answer = answer.With("results", rawjson.Array(results...))
	}
	value := answer.JSON()

	outcome := overallOutcome(all)
	if outcome.Status != callstatus.OK {
		// Without a Body it is an error with only a text, which every client shows and none takes for a success.
		return &Result{Outcome: outcome, Text: string(value)}
	}
	// Clients show either the text or the structured content, so both have it all.
	return &Result{Outcome: outcome, Body: rawjson.Object{
		{Name: "content", Value: rawjson.Array(wire.TextContent(string(value)))},
		{Name: "structuredContent", Value: value},
	}}
}

func digestRows(all []*awaited, notes []digestNote) []digestRow {
	rows := make([]digestRow, len(all))
	for i, a := range all {
		rows[i] = digestRow{
			ExecutionID: a.id,
			Status:      a.outcome.Status,
			Reason:      a.outcome.Reason,
			Note:        noteNumber(notes, a.note),
			LeftOut:     a.leftOut,
		}
		if a.request != nil {
			rows[i].Action = a.request.Action
			rows[i].Edited = a.request.Edit != nil
		}
	}
	return rows
}

// noteNumber returns the number of the note with this text, or 0.
func noteNumber(notes []digestNote, text string) int {
	return 1 + slices.IndexFunc(notes, func(n digestNote) bool { return n.Text == text })
}

// fitNotes returns the distinct notes that fit in room bytes, and how many bytes remain.
func fitNotes(all []*awaited, room int) (notes []digestNote, remaining int) {
	for _, a := range all {
		if a.note == "" || noteNumber(notes, a.note) > 0 {
			continue
		}
		note := digestNote{Note: len(notes) + 1, Text: a.note}
		size := len(rawjson.Marshal(note))
		if size > room {
			a.leftOut = true
			continue
		}
		notes = append(notes, note)
		room -= size
	}
	return notes, room
}

// fitResults returns the results that fit in room bytes. None is cut, and none is given without its note.
func fitResults(all []*awaited, room int) (results []jsontext.Value) {
	for _, a := range all {
		switch {
		case a.leftOut || a.result == nil:
		case len(a.result) > room:
			a.leftOut = true
		default:
			results = append(results, a.result)
			room -= len(a.result)
		}
	}
	return results
}

// resultEntry returns a tool's result as a digest has it: its structured content as "result", and its text as "text" unless
// that says the same. The entry is nil if the result is empty. It is also nil, and whole is false, if a digest cannot hold it.
func resultEntry(id string, body rawjson.Object) (_ jsontext.Value, whole bool) {
	// A result often says everything twice, once with escapes and indentation.
	if len(body.Get("content"))+len(body.Get("structuredContent")) > 4*digestSize {
		return nil, false
	}
	var lines []string
	for _, block := range rawjson.Elements(body.Get("content")) {
		fields := rawjson.Fields(block)
		if fields.Text("type") != "text" {
			return nil, false // Inside JSON, no client would show an image or a resource as one.
		}
		lines = append(lines, fields.Text("text"))
	}
	text := strings.Join(lines, "\n")

	entry := rawjson.Object{{Name: "execution_id", Value: rawjson.String(id)}}
	structured := body.Get("structuredContent")
	if structured != nil && structured.Kind() != 'n' {
		entry = entry.With("result", structured)
	}
	if text != "" && !sameJSON(jsontext.Value(text), entry.Get("result")) {
		entry = entry.With("text", rawjson.String(text))
	}
	switch {
	case len(entry) == 1:
		return nil, true
	case entry.Size() > digestSize:
		return nil, false
	}
	return entry.JSON(), true
}

// sameJSON reports whether two texts are JSON, and differ only in white space and the order of members.
func sameJSON(a, b jsontext.Value) bool {
	a = a.Clone()
	b = b.Clone()
	sorted := jsontext.ReorderRawObjects(true)
	return a.Format(sorted) == nil && b.Format(sorted) == nil && bytes.Equal(a, b)
}

// overallOutcome is ok only if every request is. Otherwise it has the status that most needs the caller's attention,
// with the reason and the links of the first request that has that status.
func overallOutcome(all []*awaited) Outcome {
	for _, status := range []callstatus.Status{callstatus.PendingApproval, callstatus.Unknown, callstatus.Error, callstatus.Denied} {
		i := slices.IndexFunc(all, func(a *awaited) bool { return a.outcome.Status == status })
		if i >= 0 {
			first := all[i].outcome
			return Outcome{Status: status, Reason: first.Reason, ApprovalURL: first.ApprovalURL, BatchURL: first.BatchURL}
		}
	}
	if slices.ContainsFunc(all, func(a *awaited) bool { return a.outcome.Status != callstatus.OK }) {
		return Outcome{Status: callstatus.Denied, Reason: ReasonInvalid} // This is what Await gives for an id that is not found.
	}
	return Outcome{Status: callstatus.OK}
}

// The words for where a request stands, in a summary.
const (
	stateOK        = "ok"
	stateFailed    = "failed"
	stateUnknown   = "with an unknown outcome"
	stateDenied    = "denied"
	stateExpired   = "expired"
	stateCancelled = "cancelled"
	stateNotFound  = "not found"
	stateRunning   = "approved and running"
	stateWaiting   = "still waiting"
)

// state returns the summary's words for the request.
func (a *awaited) state() string {
	switch {
	case a.outcome.Status == callstatus.OK:
		return stateOK
	case a.outcome.Status == callstatus.Error:
		return stateFailed
	case a.outcome.Status == callstatus.Unknown:
		return stateUnknown
	case a.outcome.Status == statusNotFound:
		return stateNotFound
	case a.outcome.Reason == ReasonRunning:
		return stateRunning
	case a.outcome.Status == callstatus.PendingApproval:
		return stateWaiting
	case a.outcome.Reason == ReasonExpired:
		return stateExpired
	case a.outcome.Reason == ReasonCancelled:
		return stateCancelled
	}
	return stateDenied
}

// summarize counts the requests by where they stand, and says what the caller is to do next.
func summarize(all []*awaited) string {
	counts := map[string]int{}
	for _, a := range all {
		counts[a.state()]++
	}
	var parts []string
	for _, state := range []string{
		stateOK, stateFailed, stateUnknown, stateDenied, stateExpired, stateCancelled, stateNotFound, stateRunning, stateWaiting,
	} {
		if counts[state] > 0 {
			parts = append(parts, fmt.Sprintf("%d %s", counts[state], state))
		}
	}
	sentences := []string{strings.Join(parts, ", ") + "."}

	if counts[stateWaiting] > 0 {
		sentences = append(sentences, "Those still waiting have not run.")
		if counts[stateFailed]+counts[stateUnknown]+counts[stateCancelled]+counts[stateExpired]+counts[stateDenied] > 0 {
			sentences = append(
				sentences,
				"A batch stops at the first call that does not end ok, and the calls after it go back to waiting: "+
					"they need a new decision, even if they were approved.",
			)
		}
		sentences = append(sentences, whereToDecide(all))
	}
	if counts[stateWaiting]+counts[stateRunning] > 0 {
		sentences = append(sentences, "Do not send the calls again: call await_approval with the ids of those that are pending_approval.")
	}
	if slices.ContainsFunc(all, func(a *awaited) bool { return a.leftOut }) {
		sentences = append(
			sentences,
			"Where a request has left_out, its result or its note does not fit here. Do not send its call again: "+
				"call await_approval with that one execution_id to get it.",
		)
	}
	return strings.Join(sentences, " ")
}

// whereToDecide returns a sentence with the links of the requests that wait for a person. One client's requests have one link.
func whereToDecide(all []*awaited) string {
	who := "Show the user where to approve or deny them:"
	var links []string
	for _, a := range all {
		if a.state() != stateWaiting {
			continue
		}
		if a.request.NeedsApprover() {
			who = "An approver must approve or deny them at"
		}
		link := cmp.Or(a.outcome.BatchURL, a.outcome.ApprovalURL)
		if !slices.Contains(links, link) {
			links = append(links, link)
		}
	}
	// The space keeps the full stop out of the link.
	return who + " " + strings.Join(links, " and ") + " ."
}

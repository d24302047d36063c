package audit

import (
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"gatehouse/internal/audit/chain"
	"gatehouse/internal/callstatus"
)

const (
	// KindCall is the Kind of a call's entry. Any kind other than these two is an event's.
	KindCall = "call"
	// KindOutcome is the Kind of an outcome that is not joined to its call.
	KindOutcome = "outcome"
	// KindVote is the Kind of the event for an approval that is not the last one needed. Its detail has the call's execution_id.
	KindVote = "approval_vote"

	// maxItems is how many approvers, or details of an event, a record keeps.
	maxItems = 32
)

// Entry is a call joined with its outcome, or an event. docs/reference/audit.md describes
// the fields.
type Entry struct {
	Time             time.Time         `json:"time"`
	Kind             string            `json:"kind"`
	ExecutionID      string            `json:"execution_id"`
	Project          string            `json:"project"`
	Caller           string            `json:"caller"`
	Agent            string            `json:"agent"`
	Client           string            `json:"client"`
	Action           string            `json:"action"`
	Risk             string            `json:"risk"`
	Account          Account           `json:"account"`
	Decision         string            `json:"decision"`
	Source           string            `json:"source"`
	Rule             string            `json:"rule"`
	RuleIndex        int64             `json:"rule_index"`
	RuleText         string            `json:"rule_text"`
	RuleNotKept      bool              `json:"rule_not_kept"`
	Manifest         string            `json:"manifest"`
	Arguments        jsontext.Value    `json:"arguments"`
	ArgumentsDigest  string            `json:"arguments_digest"`
	ArgumentsMasked  bool              `json:"arguments_masked"`
	ArgumentsCut     bool              `json:"arguments_cut"`
	ArgumentsInvalid bool              `json:"arguments_invalid"`
	ArgumentsHeldKey bool              `json:"arguments_held_key"`
	ArgumentsOmitted bool              `json:"arguments_omitted"`
	ArgumentsBytes   int64             `json:"arguments_bytes"`
	Status           callstatus.Status `json:"status"`
	Reason           string            `json:"reason"`
	DurationMS       int64             `json:"duration_ms"`
	ApprovedBy       []string          `json:"approved_by"`
	ApprovedAt       time.Time         `json:"approved_at"`
	Confirmed        string            `json:"confirmed"`
	DeniedBy         string            `json:"denied_by"`
	Note             string            `json:"note"`
	EditedBy         string            `json:"edited_by"`
	EditedArguments  jsontext.Value    `json:"edited_arguments"`
	EditedDigest     string            `json:"edited_arguments_digest"`
	Count            int64             `json:"count"`
	Detail           map[string]string `json:"detail"`
	Chain            string            `json:"chain"`
	Seq              int64             `json:"seq"`
}

// MarshalJSON leaves out the fields that do not apply.
func (e *Entry) MarshalJSON() ([]byte, error) { return e.AppendJSON(nil), nil }

// AppendJSON appends what MarshalJSON returns.
func (e *Entry) AppendJSON(b []byte) []byte {
	b = append(b, `{"time":"`...)
	b = chain.AppendTime(b, e.Time)
	b = append(b, '"')
	b = e.appendFields(b, e.Kind == KindCall)
	b = appendText(b, "chain", e.Chain, false)
	b = appendNumber(b, "seq", e.Seq, false)
	return append(b, '}')
}

// appendFields appends the members from kind to detail, each after a comma. With
// evenEmpty, the fields that every call has are written even when they are empty.
//
// This is the stored form. It is written by hand because every call pays for it,
// and the index relies on the order of the members.
func (e *Entry) appendFields(b []byte, evenEmpty bool) []byte {
	b = appendText(b, "kind", e.Kind, true)
	b = appendText(b, "execution_id", e.ExecutionID, evenEmpty)
	b = appendText(b, "project", e.Project, evenEmpty)
	b = appendText(b, "caller", e.Caller, evenEmpty)
	b = appendText(b, "agent", e.Agent, false)
	b = appendText(b, "client", e.Client, evenEmpty)
	b = appendText(b, "action", e.Action, evenEmpty)
	b = appendText(b, "risk", e.Risk, evenEmpty)
	if evenEmpty || e.Account != (Account{}) {
		b = chain.AppendString(append(b, `,"account":{"connection_id":`...), e.Account.ConnectionID)
		b = appendText(b, "label", e.Account.Label, true)
		b = appendText(b, "owner_type", e.Account.OwnerType, true)
		b = append(b, '}')
	}
	b = appendText(b, "decision", e.Decision, evenEmpty)
	b = appendText(b, "source", e.Source, evenEmpty)
	b = appendText(b, "rule", e.Rule, evenEmpty)
	b = appendNumber(b, "rule_index", e.RuleIndex, false)
	// These two are never stored. A reader takes them from the manifest's version.
	b = appendWhole(b, "rule_text", e.RuleText)
	b = appendFlag(b, "rule_not_kept", e.RuleNotKept)
	b = appendText(b, "manifest", e.Manifest, evenEmpty)
	if len(e.Arguments) > 0 {
		b = append(appendName(b, "arguments"), e.Arguments...)
	}
	b = appendText(b, "arguments_digest", e.ArgumentsDigest, evenEmpty)
	b = appendFlag(b, "arguments_masked", e.ArgumentsMasked)
	b = appendFlag(b, "arguments_cut", e.ArgumentsCut)
	b = appendFlag(b, "arguments_invalid", e.ArgumentsInvalid)
	b = appendFlag(b, "arguments_held_key", e.ArgumentsHeldKey)
	b = appendFlag(b, "arguments_omitted", e.ArgumentsOmitted)
	b = appendNumber(b, "arguments_bytes", e.ArgumentsBytes, false)
	b = appendText(b, "status", string(e.Status), evenEmpty)
	b = appendText(b, "reason", e.Reason, false)
	b = appendNumber(b, "duration_ms", e.DurationMS, evenEmpty)
	if len(e.ApprovedBy) > 0 {
		b = appendList(appendName(b, "approved_by"), e.ApprovedBy)
	}
	if !e.ApprovedAt.IsZero() {
		b = append(appendName(b, "approved_at"), '"')
		b = append(chain.AppendTime(b, e.ApprovedAt), '"')
	}
	b = appendText(b, "confirmed", e.Confirmed, false)
	b = appendText(b, "denied_by", e.DeniedBy, false)
	b = appendWhole(b, "note", e.Note)
	b = appendText(b, "edited_by", e.EditedBy, false)
	// Only a call that is joined with its outcome has these two. The stored outcome has them as its own arguments.
	if len(e.EditedArguments) > 0 {
		b = append(appendName(b, "edited_arguments"), e.EditedArguments...)
	}
	b = appendText(b, "edited_arguments_digest", e.EditedDigest, false)
	b = appendNumber(b, "count", e.Count, false)
	if len(e.Detail) > 0 {
		b = AppendDetail(appendName(b, "detail"), e.Detail)
	}
	return b
}

func appendName(b []byte, name string) []byte {
	b = append(b, ',', '"')
	b = append(b, name...)
	return append(b, '"', ':')
}

func appendText(b []byte, name, value string, evenEmpty bool) []byte {
	if value == "" && !evenEmpty {
		return b
	}
	return chain.AppendString(appendName(b, name), value)
}

// appendWhole is appendText for text that has a bound of its own, and is not cut again.
func appendWhole(b []byte, name, value string) []byte {
	if value == "" {
		return b
	}
	b, _ = jsontext.AppendQuote(appendName(b, name), value) // It replaces what is not UTF-8, which is all that it can report.
	return b
}

func appendNumber(b []byte, name string, n int64, evenZero bool) []byte {
	if n == 0 && !evenZero {
		return b
	}
	return strconv.AppendInt(appendName(b, name), n, 10)
}

func appendFlag(b []byte, name string, set bool) []byte {
	if !set {
		return b
	}
	return append(appendName(b, name), "true"...)
}

// appendList appends a JSON array of at most maxItems strings. There must be at least one.
func appendList(b []byte, items []string) []byte {
	separator := byte('[')
	for _, item := range items[:min(len(items), maxItems)] {
		b = chain.AppendString(append(b, separator), item)
		separator = ','
	}
	return append(b, ']')
}

// AppendDetail appends an entry's Detail as a JSON object, bounded as it is in a record. The map must not be empty.
func AppendDetail(b []byte, detail map[string]string) []byte {
	bounded := map[string]string{} // Two names may be the same once they are clipped.
	for _, name := range slices.Sorted(maps.Keys(detail))[:min(len(detail), maxItems)] {
		bounded[chain.Clip(name)] = detail[name]
	}
	separator := byte('{')
	for _, name := range slices.Sorted(maps.Keys(bounded)) {
		b = append(b, separator)
		b = chain.AppendString(b, name)
		b = append(b, ':')
		b = chain.AppendString(b, bounded[name])
		separator = ','
	}
	return append(b, '}')
}

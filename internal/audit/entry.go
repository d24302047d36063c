package audit

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"gatehouse/internal/callstatus"
)

const (
	// KindCall is the Kind of a call's entry. Any but these is an event's.
	KindCall = "call"
	// KindOutcome is the Kind of an outcome that is not joined to its call.
	KindOutcome = "outcome"
	// kindOpening is stored, and never shown.
	kindOpening = "chain_opened"

	maxText  = 1024 // bytes of any one string
	maxItems = 32   // approvers, or details of an event

	// timeLayout has a fixed width, so times in UTC sort as text.
	timeLayout = "2006-01-02T15:04:05.000000Z"
)

func isEventKind(kind string) bool {
	return kind != "" && kind != KindCall && kind != KindOutcome && kind != kindOpening
}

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
	DeniedBy         string            `json:"denied_by"`
	Count            int64             `json:"count"`
	Detail           map[string]string `json:"detail"`
	Chain            string            `json:"chain"`
	Seq              int64             `json:"seq"`
}

// take gives a call an outcome. Who decided is kept from an earlier one.
func (e *Entry) take(o *Entry) {
	e.Status = o.Status
	e.Reason = o.Reason
	e.DurationMS = o.DurationMS
	e.DeniedBy = cmp.Or(o.DeniedBy, e.DeniedBy)
	if len(o.ApprovedBy) > 0 {
		e.ApprovedBy = o.ApprovedBy
	}
}

// MarshalJSON leaves out the fields that do not apply.
func (e *Entry) MarshalJSON() ([]byte, error) { return e.appendJSON(nil), nil }

func (e *Entry) appendJSON(b []byte) []byte {
	b = append(appendTime(append(b, `{"time":"`...), e.Time), '"')
	b = e.appendFields(b, e.Kind == KindCall)
	b = appendText(b, "chain", e.Chain, false)
	return append(appendNumber(b, "seq", e.Seq, false), '}')
}

// appendFields appends the members from kind to detail, each after a comma. With
// all, the fields that every call has are written even when empty.
func (e *Entry) appendFields(b []byte, all bool) []byte {
	b = appendText(b, "kind", e.Kind, true)
	b = appendText(b, "execution_id", e.ExecutionID, all)
	b = appendText(b, "project", e.Project, all)
	b = appendText(b, "caller", e.Caller, all)
	b = appendText(b, "agent", e.Agent, false)
	b = appendText(b, "client", e.Client, all)
	b = appendText(b, "action", e.Action, all)
	b = appendText(b, "risk", e.Risk, all)
	if all || e.Account != (Account{}) {
		b = appendQuoted(append(b, `,"account":{"connection_id":`...), e.Account.ConnectionID)
		b = appendText(b, "label", e.Account.Label, true)
		b = append(appendText(b, "owner_type", e.Account.OwnerType, true), '}')
	}
	b = appendText(b, "decision", e.Decision, all)
	b = appendText(b, "source", e.Source, all)
	b = appendText(b, "rule", e.Rule, all)
	b = appendText(b, "manifest", e.Manifest, all)
	if len(e.Arguments) > 0 {
		b = append(appendName(b, "arguments"), e.Arguments...)
	}
	b = appendText(b, "arguments_digest", e.ArgumentsDigest, all)
	b = appendFlag(b, "arguments_masked", e.ArgumentsMasked)
	b = appendFlag(b, "arguments_cut", e.ArgumentsCut)
	b = appendFlag(b, "arguments_invalid", e.ArgumentsInvalid)
	b = appendFlag(b, "arguments_held_key", e.ArgumentsHeldKey)
	b = appendFlag(b, "arguments_omitted", e.ArgumentsOmitted)
	b = appendNumber(b, "arguments_bytes", e.ArgumentsBytes, false)
	b = appendText(b, "status", string(e.Status), all)
	b = appendText(b, "reason", e.Reason, false)
	b = appendNumber(b, "duration_ms", e.DurationMS, all)
	if len(e.ApprovedBy) > 0 {
		b = appendList(appendName(b, "approved_by"), e.ApprovedBy)
	}
	b = appendText(b, "denied_by", e.DeniedBy, false)
	b = appendNumber(b, "count", e.Count, false)
	if len(e.Detail) > 0 {
		b = appendDetail(appendName(b, "detail"), e.Detail)
	}
	return b
}

func appendTime(b []byte, t time.Time) []byte { return t.UTC().AppendFormat(b, timeLayout) }

func appendName(b []byte, name string) []byte {
	return append(append(append(b, ',', '"'), name...), '"', ':')
}

func appendText(b []byte, name, value string, evenEmpty bool) []byte {
	if value == "" && !evenEmpty {
		return b
	}
	return appendQuoted(appendName(b, name), value)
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

// appendList takes a list that is not empty.
func appendList(b []byte, items []string) []byte {
	separator := byte('[')
	for _, item := range items[:min(len(items), maxItems)] {
		b = appendQuoted(append(b, separator), item)
		separator = ','
	}
	return append(b, ']')
}

// appendDetail takes a map that is not empty.
func appendDetail(b []byte, detail map[string]string) []byte {
	bounded := map[string]string{} // two names may be one once clipped
	for _, name := range slices.Sorted(maps.Keys(detail))[:min(len(detail), maxItems)] {
		bounded[clip(name)] = detail[name]
	}
	separator := byte('{')
	for _, name := range slices.Sorted(maps.Keys(bounded)) {
		b = append(appendQuoted(append(b, separator), name), ':')
		b = appendQuoted(b, bounded[name])
		separator = ','
	}
	return append(b, '}')
}

func appendQuoted(b []byte, s string) []byte {
	b, _ = jsontext.AppendQuote(b, clip(s)) // it fails only on invalid UTF-8
	return b
}

// clip returns s as valid UTF-8 of at most maxText bytes.
func clip(s string) string {
	valid := strings.ToValidUTF8(s[:min(len(s), maxText)], "\uFFFD")
	if len(s) <= maxText && len(valid) <= maxText {
		return valid
	}
	return strings.ToValidUTF8(valid[:min(len(valid), maxText-len(CutMark))], "") + CutMark
}

package query

import (
	"strings"
	"time"

	"gatehouse/internal/audit"
	"gatehouse/internal/audit/chain"
	"gatehouse/internal/callstatus"
)

// Filter selects the entries that match all of its fields that are set.
type Filter struct {
	Project, Caller, Connector string
	// Account is a connection id or a label.
	Account     string
	Status      callstatus.Status
	ExecutionID string
	// Since is inclusive and Until exclusive.
	Since, Until time.Time
	// Visible, if set, says whose entries the reader may see. The project is empty
	// for an event that belongs to none, such as a sign-in.
	Visible func(project, caller string, recorded time.Time) bool
}

// matches reports whether the filter selects an entry. A call must have been joined with its outcome.
func (f *Filter) matches(e *audit.Entry) bool {
	inTime := !e.Time.Before(f.Since) && (f.Until.IsZero() || e.Time.Before(f.Until))
	return f.matchesNames(e) && (f.Status == "" || f.Status == e.Status) && inTime
}

// matchesNames is matches without the time and the status, so it needs no outcome.
func (f *Filter) matchesNames(e *audit.Entry) bool {
	is := func(want, got string) bool { return want == "" || want == got }
	connector, _, _ := strings.Cut(e.Action, ".")
	return is(f.Project, e.Project) && is(f.Caller, e.Caller) && is(f.Connector, connector) && is(f.ExecutionID, e.ExecutionID) &&
		(is(f.Account, e.Account.ConnectionID) || f.Account == e.Account.Label) &&
		(f.Visible == nil || f.Visible(e.Project, e.Caller, e.Time))
}

// requiredText returns pieces of text that every line which matches must hold.
// Looking for them is far cheaper than decoding the line.
func (f *Filter) requiredText() (pieces [][]byte) {
	for _, value := range []string{f.ExecutionID, f.Caller, f.Account, f.Connector, f.Project} {
		if value != "" {
			quoted := chain.AppendString(nil, value)
			pieces = append(pieces, quoted[1:len(quoted)-1])
		}
	}
	return pieces
}

package audit

import (
	"strings"
	"time"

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

// admits leaves out time and status, which a reader settles before and after.
func (f *Filter) admits(e *Entry) bool {
	is := func(want, got string) bool { return want == "" || want == got }
	connector, _, _ := strings.Cut(e.Action, ".")
	return is(f.Project, e.Project) && is(f.Caller, e.Caller) && is(f.Connector, connector) && is(f.ExecutionID, e.ExecutionID) &&
		(is(f.Account, e.Account.ConnectionID) || f.Account == e.Account.Label) &&
		(f.Visible == nil || f.Visible(e.Project, e.Caller, e.Time))
}

// matches is admits for an entry that is complete.
func (f *Filter) matches(e *Entry) bool {
	return f.admits(e) && (f.Status == "" || f.Status == e.Status) && !e.Time.Before(f.Since) &&
		(f.Until.IsZero() || e.Time.Before(f.Until))
}

// needles returns text that every line the filter admits must hold. Looking for
// it is far cheaper than decoding.
func (f *Filter) needles() (needles [][]byte) {
	for _, value := range []string{f.ExecutionID, f.Caller, f.Account, f.Connector, f.Project} {
		if value != "" {
			quoted := appendQuoted(nil, value)
			needles = append(needles, quoted[1:len(quoted)-1])
		}
	}
	return needles
}

package query

import (
	"slices"
	"strings"
	"time"

	"gatehouse/internal/audit"
	"gatehouse/internal/callstatus"
	"gatehouse/internal/visible"
)

// Filter selects the entries that match all of its fields that are set. It is for one goroutine.
type Filter struct {
	Project string
	// Caller and Approver may leave out "user:" or "agent:". An approver is anyone who approved or denied a call, or gave its pass.
	Caller, Approver string
	Client           string
	// Account is a connection id or a label.
	Account string
	// Actions selects calls. Where it is set, the only events that match are those whose kind is Event.
	Actions Actions
	Event   string
	// Text is in lower case, and must be in a call's recorded arguments, or in an approver's edit of them.
	Text   string
	Status callstatus.Status
	// ExecutionID selects a call, and VotesOn the events that are votes on one.
	ExecutionID, VotesOn string
	// Since is inclusive and Until exclusive.
	Since, Until time.Time
	// Visible, if set, says whose entries the reader may see. The project is empty
	// for an event that belongs to none, such as a sign-in. Whoever may see an entry must be able to see later ones like it.
	Visible func(project, caller string, recorded time.Time) bool
}

// Actions returns the periods in which calls that were recorded with this project and action are selected.
// The time matters because a slug can pass from one connector to another.
type Actions func(project, action string) []Period

// A Period includes From, and ends before Until. A zero time leaves that end open.
type Period struct{ From, Until time.Time }

func (p Period) holds(t time.Time) bool {
	return !t.Before(p.From) && (p.Until.IsZero() || t.Before(p.Until))
}

func within(periods []Period, t time.Time) bool {
	return slices.ContainsFunc(periods, func(p Period) bool { return p.holds(t) })
}

// matches reports whether the filter selects an entry. A call must have been joined with its outcome.
func (f *Filter) matches(e *audit.Entry) bool {
	return f.shows(e) && Period{f.Since, f.Until}.holds(e.Time) &&
		(!f.hasNames() || f.matchesNames(namesOf(e), e.Time)) &&
		(f.Status == "" || f.Status == e.Status) &&
		(f.Approver == "" || f.matchesDeciders(deciders(e))) &&
		(f.Text == "" || holdsText(e.Arguments, f.Text) || holdsText(e.EditedArguments, f.Text))
}

// shows reports whether the reader may see an entry.
func (f *Filter) shows(e *audit.Entry) bool {
	return f.Visible == nil || f.Visible(e.Project, e.Caller, e.Time)
}

// hasNames reports whether matchesNames can be false.
func (f *Filter) hasNames() bool {
	return f.Project != "" || f.Caller != "" || f.Client != "" || f.Account != "" || f.Actions != nil || f.id() != ""
}

func (f *Filter) matchesNames(n names, recorded time.Time) bool {
	return (f.id() == "" || f.id() == n.id) &&
		(f.Project == "" || f.Project == n.project) &&
		(f.Caller == "" || samePerson(f.Caller, n.caller)) &&
		(f.Client == "" || SameName(f.Client, n.client)) &&
		(f.Account == "" || SameName(f.Account, n.account) || SameName(f.Account, n.label)) &&
		(f.Actions == nil || within(f.periodsOf(n.subject), recorded))
}

// id returns the names.id that the filter asks for, or "".
func (f *Filter) id() string {
	if f.VotesOn != "" {
		return voteID(f.VotesOn)
	}
	return f.ExecutionID
}

// periodsOf returns the periods in which the filter's Actions or its Event select a names.subject.
func (f *Filter) periodsOf(subject string) []Period {
	project, action, isCall := strings.Cut(subject, "/")
	switch {
	case isCall:
		return f.Actions(project, action)
	case strings.EqualFold(f.Event, subject):
		return []Period{{}}
	}
	return nil
}

// matchesDeciders reports whether the filter's Approver is among a call's deciders.
func (f *Filter) matchesDeciders(deciders string) bool {
	for name := range strings.SplitSeq(deciders, "\n") {
		if samePerson(f.Approver, name) {
			return true
		}
	}
	return false
}

// SameName reports whether a reader who typed a name means a recorded one. They may
// have used another letter case, or have copied it from where hidden characters are spelled out.
func SameName(typed, recorded string) bool {
	recorded = strings.TrimSpace(recorded)
	return strings.EqualFold(typed, recorded) || !isPrintableASCII(recorded) && strings.EqualFold(typed, visible.Text(recorded))
}

// samePerson is SameName for a caller, whose kind the reader may have left out.
func samePerson(typed, recorded string) bool {
	_, name, _ := strings.Cut(recorded, ":")
	return SameName(typed, recorded) || SameName(typed, name)
}

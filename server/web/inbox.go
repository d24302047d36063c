package web

import (
	"net/http"

	"gatehouse/broker/inbox"
	"gatehouse/internal/callstatus"
)

// The inbox shows at most this many requests in a section.
const maxWaiting, maxEnded = 200, 30

type inboxSection struct {
	ID, Heading string
	// Empty is what it says when it has no rows. Without that, it is left out.
	Empty       string
	Rows        []inboxRow
	Total, room int
}

type inboxRow struct {
	*inbox.Approval
	Standing standing
}

// inbox covers every project, since an approver need not be a member of any.
func (p *Pages) inbox(v *visit) error {
	if v.session == nil {
		return p.askToSignIn(v)
	}
	mine := &inboxSection{
		ID:      "for-you",
		Heading: "Waiting for you",
		Empty:   "Nothing needs you. A call that a rule holds will appear here.",
		room:    maxWaiting,
	}
	theirs := &inboxSection{ID: "for-others", Heading: "Waiting for others", room: maxWaiting}
	past := &inboxSection{ID: "past", Heading: "In the last week", room: maxEnded}
	for _, a := range p.core.Inbox.OpenApprovals(v.session.Person) {
		switch {
		case a.CanDecide:
			mine.add(a, standing{Label: "Review", Tone: "warn"})
		case a.Status == callstatus.Pending:
			theirs.add(a, standing{Label: "With others", Tone: "neutral"})
		default:
			past.add(a, standingOf(a.Status))
		}
	}
	ended, total := p.core.Inbox.EndedApprovals(v.session.Person, maxEnded)
	for _, a := range ended {
		past.add(a, standingOf(a.Status))
	}
	past.Total += total - len(ended)
	p.render(v, http.StatusOK, "inbox", []*inboxSection{mine, theirs, past})
	return nil
}

func (s *inboxSection) add(a *inbox.Approval, as standing) {
	s.Total++
	if s.Total <= s.room {
		s.Rows = append(s.Rows, inboxRow{a, as})
	}
}

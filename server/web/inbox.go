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
	Empty        string
	Rows         []inboxRow
	Total, limit int
}

type inboxRow struct {
	*inbox.Approval
	Badge statusBadge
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
		limit:   maxWaiting,
	}
	theirs := &inboxSection{ID: "for-others", Heading: "Waiting for others", limit: maxWaiting}
	past := &inboxSection{ID: "past", Heading: "In the last week", limit: maxEnded}
	for _, a := range p.core.Inbox.OpenApprovals(v.session.Person) {
		switch {
		case a.CanDecide:
			mine.add(a, statusBadge{Label: "Review", Tone: "warn"})
		case a.Status == callstatus.Pending:
			theirs.add(a, statusBadge{Label: "With others", Tone: "neutral"})
		default:
			past.add(a, badgeOf(a.Status))
		}
	}
	ended, total := p.core.Inbox.EndedApprovals(v.session.Person, maxEnded)
	for _, a := range ended {
		past.add(a, badgeOf(a.Status))
	}
	past.Total += total - len(ended)
	p.render(v, http.StatusOK, "inbox", []*inboxSection{mine, theirs, past})
	return nil
}

func (s *inboxSection) add(a *inbox.Approval, as statusBadge) {
	s.Total++
	if s.Total <= s.limit {
		s.Rows = append(s.Rows, inboxRow{a, as})
	}
}

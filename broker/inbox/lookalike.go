package inbox

import (
	"slices"
	"time"

	"gatehouse/broker/approval"
	"gatehouse/internal/callstatus"
	"gatehouse/policy"
)

// lately is for how long a call that ran is worth a warning.
const lately = 24 * time.Hour

// Lookalikes finds the requests that may be duplicates of one another, since a model often sends one call twice.
// It knows the requests that are pending or ran lately, and only those that one viewer could open anyway.
type Lookalikes map[likeness][]*approval.Request

// A likeness is equal for calls to one action whose arguments are the same, letter case and spacing aside.
type likeness struct{ project, action, arguments string }

func likenessOf(r *approval.Request) likeness { return likeness{r.Project, r.Action, r.Likeness} }

// LookalikesFor returns a viewer's Lookalikes. It does no I/O.
func (in *Inbox) LookalikesFor(viewer *policy.Caller) Lookalikes {
	found := Lookalikes{}
	for _, r := range in.requestsSince(in.visibleTo(viewer), time.Now().Add(-lately)) {
		matters := r.Status == callstatus.Pending || r.RanWithin(lately)
		if matters && r.Likeness != "" {
			found[likenessOf(r)] = append(found[likenessOf(r)], r)
		}
	}
	return found
}

// Of returns the other requests that are like r, newest first.
func (l Lookalikes) Of(r *approval.Request) []*approval.Request {
	return slices.DeleteFunc(slices.Clone(l[likenessOf(r)]), func(other *approval.Request) bool { return other.ID == r.ID })
}

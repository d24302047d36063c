package inbox

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"gatehouse/broker/approval"
	"gatehouse/internal/callstatus"
	"gatehouse/internal/store"
	"gatehouse/policy"
)

const (
	// lately is for how long a call that ran is worth a warning.
	lately = 24 * time.Hour
	// One page compares at most maxCompared requests, and names the differences of the closest maxLookalikes.
	maxCompared, maxLookalikes = 500, 5
	// A call that another process held is unsealed once, to be compared. One page does that for at most this many bytes.
	maxUnsealed = 16 << 20
)

// A Lookalike is another request for the same action, with the same or nearly the same arguments.
// An approver is warned of it, since a model often sends one call twice.
type Lookalike struct {
	*Approval
	// Differing holds the paths of the arguments that differ, unless the request has been dropped. They are untrusted text.
	Differing []string

	// distance is about how many arguments differ.
	distance int
}

// Same reports whether the arguments are the same.
func (l Lookalike) Same() bool { return l.distance == 0 }

func (l Lookalike) differences() int { return cmp.Or(len(l.Differing), l.distance) }

// Lookalikes counts the requests like a that are pending or that ran lately, and returns
// the closest few. It looks only at requests that the viewer could open anyway.
func (in *Inbox) Lookalikes(ctx context.Context, viewer *policy.Caller, a *Approval) (closest []Lookalike, count int, _ error) {
	var others []*approval.Request
	for _, other := range in.requestsSince(in.visibleTo(viewer), time.Now().Add(-lately)) {
		sameAction := other.Action == a.Action && other.Project == a.Project
		matters := other.Status == callstatus.Pending || other.RanWithin(lately)
		if sameAction && matters && other.ID != a.ID && len(others) < maxCompared {
			others = append(others, other)
		}
	}
	if len(others) == 0 {
		return nil, 0, nil
	}
	alike, err := in.alike(ctx, in.Queue.Sketch(a.ID, a.Args), in.viewAll(viewer, others))
	if err != nil {
		return nil, 0, err
	}

	closest = alike[:min(len(alike), maxLookalikes)]
	for i, other := range closest {
		if other.Same() {
			continue
		}
		held, err := in.readCall(ctx, other.Request)
		if errors.Is(err, store.ErrNotFound) {
			continue
		}
		if err != nil {
			return nil, 0, err
		}
		closest[i].Differing = in.Queue.Differing(a.Args, held.Args)
	}
	slices.SortStableFunc(closest, func(x, y Lookalike) int { return x.differences() - y.differences() })
	return closest, len(alike), nil
}

// alike returns those of the requests whose arguments are like the sketch, the closest first.
func (in *Inbox) alike(ctx context.Context, own approval.Sketch, others []*Approval) ([]Lookalike, error) {
	var found []Lookalike
	unsealed := 0
	for _, other := range others {
		sketch, known := in.Queue.Sketched(other.ID)
		if !known {
			if unsealed >= maxUnsealed || other.Dropped {
				continue
			}
			held, err := in.readCall(ctx, other.Request)
			if errors.Is(err, store.ErrNotFound) {
				continue
			}
			if err != nil {
				return nil, err
			}
			unsealed += len(held.Args)
			sketch = in.Queue.Sketch(other.ID, held.Args)
		}
		if distance, isAlike := own.Compare(sketch); isAlike {
			found = append(found, Lookalike{Approval: other, distance: distance})
		}
	}
	slices.SortStableFunc(found, func(x, y Lookalike) int { return x.distance - y.distance })
	return found, nil
}

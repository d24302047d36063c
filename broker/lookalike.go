package broker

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
	// lately is how long a call that ran is worth a warning.
	lately = 24 * time.Hour
	// One page compares at most this many requests, and names the differences of the closest few.
	maxCompared, maxLookalikes = 500, 5
	// A call that another process held is unsealed once. One page does that for at most this many bytes.
	maxUnsealed = 16 << 20
)

// A Lookalike is another request for the same action, with the same or nearly the same arguments.
type Lookalike struct {
	*Approval
	// Differing holds the paths of the arguments that differ, unless the request has been dropped. They are untrusted text.
	Differing []string

	distance int
}

// Same reports whether the arguments are the same.
func (l Lookalike) Same() bool { return l.distance == 0 }

func (l Lookalike) differences() int { return cmp.Or(len(l.Differing), l.distance) }

// Lookalikes counts the requests like a that are pending or ran lately, and returns the closest
// few. It looks only at requests that the viewer could open anyway.
func (b *Broker) Lookalikes(ctx context.Context, viewer *policy.Caller, a *Approval) (closest []Lookalike, count int, _ error) {
	others := slices.DeleteFunc(b.requestsSince(b.visibleTo(viewer), time.Now().Add(-lately)), func(other *approval.Request) bool {
		sameAction := other.Action == a.Action && other.Project == a.Project
		return !sameAction || other.ID == a.ID || other.Status != callstatus.Pending && !other.RanWithin(lately)
	})
	if len(others) == 0 {
		return nil, 0, nil
	}
	near, err := b.near(ctx, b.approvals.Sketch(a.ID, a.Args), b.seeAll(viewer, others[:min(len(others), maxCompared)]))
	if err != nil {
		return nil, 0, err
	}
	closest = near[:min(len(near), maxLookalikes)]
	for i, l := range closest {
		if l.distance == 0 {
			continue
		}
		held, err := b.heldCall(ctx, l.Request)
		if errors.Is(err, store.ErrNotFound) {
			continue
		}
		if err != nil {
			return nil, 0, err
		}
		closest[i].Differing = b.approvals.Differing(a.Args, held.Args)
	}
	slices.SortStableFunc(closest, func(x, y Lookalike) int { return x.differences() - y.differences() })
	return closest, len(near), nil
}

// near returns those of the requests that are like the sketch, the closest first.
func (b *Broker) near(ctx context.Context, own approval.Sketch, others []*Approval) (near []Lookalike, _ error) {
	unsealed := 0
	for _, other := range others {
		sketch, known := b.approvals.Sketched(other.ID)
		if !known {
			if unsealed >= maxUnsealed || other.Dropped {
				continue
			}
			held, err := b.heldCall(ctx, other.Request)
			if errors.Is(err, store.ErrNotFound) {
				continue
			}
			if err != nil {
				return nil, err
			}
			unsealed += len(held.Args)
			sketch = b.approvals.Sketch(other.ID, held.Args)
		}
		if distance, alike := own.Compare(sketch); alike {
			near = append(near, Lookalike{Approval: other, distance: distance})
		}
	}
	slices.SortStableFunc(near, func(x, y Lookalike) int { return x.distance - y.distance })
	return near, nil
}

package audit

import (
	"context"
	"fmt"

	"gatehouse/internal/store"
)

// FirstStep returns the start of a plan: the blocks that fit in so many bytes, and at least one.
// It reports whether the plan has more. An archive is made in steps where its disk has no room for it whole.
func (l *Log) FirstStep(ctx context.Context, plan Plan, room int64) (step Plan, more bool, _ error) {
	step.Held = plan.Held
	for _, p := range plan.Parts {
		span := store.Extent{Log: logPrefix + p.Chain, First: p.After.Block + 1, Last: p.Through.Block}
		last, left, err := l.lastToFit(ctx, span, room)
		if err != nil {
			return Plan{}, false, fmt.Errorf("plan an archive: %w", err)
		}
		if len(step.Parts) == 0 {
			last = max(last, span.First)
		}
		if last < span.First {
			return step, true, nil
		}
		if last < span.Last {
			span.Last = last
			start, err := l.part(ctx, span, p.After)
			step.Parts = append(step.Parts, start)
			return step, true, err
		}
		step.Parts = append(step.Parts, p)
		room = left
	}
	return step, false, nil
}

// lastToFit returns the last position up to which a span's blocks fit in room, and the room that they leave.
func (l *Log) lastToFit(ctx context.Context, span store.Extent, room int64) (last, left int64, _ error) {
	blocks := cursor{store: l.store, span: span}
	for blocks.fetch(ctx) {
		for _, b := range blocks.blocks {
			if int64(len(b.Data)) > room {
				return b.Position - 1, 0, nil
			}
			room -= int64(len(b.Data))
		}
	}
	return span.Last, room, blocks.err
}

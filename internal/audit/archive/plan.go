package archive

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"gatehouse/internal/audit/chain"
	"gatehouse/internal/audit/query"
	"gatehouse/internal/store"
)

// A Plan is what can be archived.
type Plan struct {
	Parts []chain.Part
	// Held has a sentence for each chain that keeps records which are old enough, which says why it does.
	Held []string
}

// Records counts the records in the plan's parts.
func (p Plan) Records() (n int64) {
	for _, part := range p.Parts {
		n += part.Through.Seq - part.After.Seq
	}
	return n
}

// Plan chooses the records written before a time. Within each chain it stops at the first
// that a follower has yet to get, and at the first call whose outcome is still to come.
func (a *Archiver) Plan(ctx context.Context, before time.Time) (Plan, error) {
	plan, err := a.planChains(ctx, before)
	if err != nil {
		return Plan{}, fmt.Errorf("plan an archive: %w", err)
	}
	return plan, nil
}

func (a *Archiver) planChains(ctx context.Context, before time.Time) (plan Plan, _ error) {
	anchors, err := a.storage.Anchors(ctx)
	if err != nil {
		return plan, err
	}
	followers, err := a.followers.List(ctx, "")
	if err != nil {
		return plan, err
	}
	index, err := query.OpenIndex(ctx, a.log)
	if err != nil {
		return plan, err
	}
	for _, e := range index.Extents() {
		anchor, registered := anchors[chain.ID(e)]
		if !registered {
			continue
		}
		firstNew, err := a.storage.Seek(ctx, e, chain.AppendTime(nil, before))
		if err != nil {
			return plan, err
		}
		firstKept, why, err := firstStillNeeded(ctx, index, followers, e, firstNew)
		if err != nil {
			return plan, err
		}
		if why != "" {
			plan.Held = append(plan.Held, fmt.Sprintf("chain %s stops where %s", chain.ID(e), why))
		}
		e.Last = firstKept - 1
		if e.Last < e.First {
			continue
		}
		part, err := a.partOf(ctx, e, anchor)
		if err != nil {
			return plan, err
		}
		plan.Parts = append(plan.Parts, part)
	}
	return plan, nil
}

// firstStillNeeded returns the first block of a chain that must stay in the store, and why.
// If none before end must, it returns end and no reason.
func firstStillNeeded(
	ctx context.Context,
	index *query.Index,
	followers []query.Follower,
	e store.Extent,
	end int64,
) (block int64, why string, _ error) {
	for _, follower := range followers {
		unread := max(e.First, follower.Bookmark[chain.ID(e)]+1)
		if unread < end {
			end = unread
			why = fmt.Sprintf("the webhook %q has yet to get the records", follower.Name)
		}
	}
	unfinished, executionID, err := index.FirstUnfinishedCall(ctx, chain.ID(e), end)
	if unfinished < end {
		return unfinished, fmt.Sprintf("the call %q has no outcome yet", executionID), err
	}
	return end, why, err
}

// partOf describes an extent that begins at its chain's anchor.
func (a *Archiver) partOf(ctx context.Context, e store.Extent, after chain.Anchor) (chain.Part, error) {
	last, err := a.storage.HeadOf(ctx, e)
	if err != nil {
		return chain.Part{}, err
	}
	if last.Chain == "" {
		return chain.Part{}, fmt.Errorf("%w, because the log is not as it was written: run `gatehouse audit verify`", ErrKept)
	}
	opening, err := a.storage.OpeningOf(ctx, e)
	through := chain.Anchor{Block: e.Last, Seq: last.Seq, MAC: last.MAC, Vouches: cmp.Or(after.Vouches, opening.After)}
	return chain.Part{Chain: chain.ID(e), After: after, Through: through}, err
}

// FirstStep returns the start of a plan: the blocks that fit in room bytes, and at least one.
// It reports whether the plan has more. An archive is made in steps where its disk has no room for it whole.
func (a *Archiver) FirstStep(ctx context.Context, plan Plan, room int64) (step Plan, more bool, _ error) {
	step.Held = plan.Held
	for _, p := range plan.Parts {
		e := p.Extent()
		last, roomLeft, err := a.lastToFit(ctx, e, room)
		if err != nil {
			return Plan{}, false, fmt.Errorf("plan an archive: %w", err)
		}
		if len(step.Parts) == 0 {
			last = max(last, e.First)
		}
		if last < e.First {
			return step, true, nil
		}
		if last < e.Last {
			e.Last = last
			start, err := a.partOf(ctx, e, p.After)
			step.Parts = append(step.Parts, start)
			return step, true, err
		}
		step.Parts = append(step.Parts, p)
		room = roomLeft
	}
	return step, false, nil
}

// lastToFit returns the last position up to which an extent's blocks fit in room, and the room that they leave.
func (a *Archiver) lastToFit(ctx context.Context, e store.Extent, room int64) (last, roomLeft int64, _ error) {
	blocks := a.storage.Read(e)
	for block, ok := blocks.NextBlock(ctx); ok; block, ok = blocks.NextBlock(ctx) {
		if int64(len(block.Data)) > room {
			return block.Position - 1, 0, nil
		}
		room -= int64(len(block.Data))
	}
	return e.Last, room, blocks.Err()
}

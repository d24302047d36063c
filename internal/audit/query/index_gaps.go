package query

import (
	"cmp"
	"context"
	"math"
	"slices"
	"strings"

	"gatehouse/internal/audit/chain"
	"gatehouse/internal/store"
)

// A log may have long runs of blocks with no stored segment. These gaps are indexed from their newest end, a step at a
// time, so a page of recent calls waits for one step and not for the whole log. Those who work on a gap at once
// make the same segments, unless its chain is growing. Then their segments overlap, which costs only time.

const (
	// shortRun is the most blocks that are indexed at once without being measured first.
	shortRun = 64
	// stepRecords is about how many records one step indexes. With their outcomes, calls then fill two segments.
	stepRecords = 4 * segmentRows
)

// A gap is a run of a chain's blocks that no segment describes yet.
type gap struct {
	extent      store.Extent // of its chain
	first, last int64
	// until is the time of its last record, in microseconds.
	until int64
	// stepBlocks is how many of its blocks hold stepRecords, on average.
	stepBlocks int64
}

// addGap notes the blocks from first to last as a gap. One with a damaged end is taken for the newest, and is one step.
func (x *Index) addGap(ctx context.Context, e store.Extent, first, last int64) error {
	oldest, err := x.storage.FirstLine(ctx, e.Log, first)
	if err != nil {
		return err
	}
	newest, err := x.storage.LastLine(ctx, e.Log, last)
	if err != nil {
		return err
	}
	blocks := last - first + 1
	g := gap{extent: e, first: first, last: last, until: math.MaxInt64, stepBlocks: blocks}
	if oldest.Seq > 0 && newest.Seq > oldest.Seq && !timeOf(newest).IsZero() {
		g.until = timeOf(newest).UnixMicro()
		g.stepBlocks = max(1, blocks*stepRecords/(newest.Seq-oldest.Seq))
	}
	x.gaps = append(x.gaps, g)
	return nil
}

// fillStep indexes the newest step of the gaps, and returns its segments. It returns none if no gap has a record since that time.
func (x *Index) fillStep(ctx context.Context, since int64) ([]*segment, error) {
	slices.SortFunc(x.gaps, func(a, b gap) int { return cmp.Compare(b.until, a.until) })
	if len(x.gaps) == 0 || x.gaps[0].until < since {
		return nil, nil
	}
	g := x.gaps[0]
	x.gaps = x.gaps[1:]
	start := max(g.first, g.last-g.stepBlocks+1)
	if start > g.first {
		if err := x.addGap(ctx, g.extent, g.first, start-1); err != nil {
			return nil, err
		}
	}
	var added []*segment
	for next := start; next <= g.last; {
		s := &segment{header: header{span: emptySpan(next)}, extent: g.extent, limit: g.last}
		if err := x.addSegment(ctx, s, next); err != nil {
			return nil, err
		}
		added = append(added, s)
		next = s.limit + 1
	}
	slices.SortFunc(x.segments, func(a, b *segment) int {
		return cmp.Or(strings.Compare(chain.ID(a.extent), chain.ID(b.extent)), cmp.Compare(a.First, b.First))
	})
	return added, nil
}

// fillSince indexes whatever the gaps have from a time on, in microseconds.
func (x *Index) fillSince(ctx context.Context, since int64) error {
	for {
		added, err := x.fillStep(ctx, since)
		if len(added) == 0 {
			return err
		}
	}
}

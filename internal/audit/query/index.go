package query

import (
	"context"
	"errors"
	"math"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"gatehouse/internal/audit"
	"gatehouse/internal/audit/chain"
	"gatehouse/internal/callstatus"
	"gatehouse/internal/store"
)

// A call that has no outcome after this long is taken never to get one. A request is held for 30 days at most.
const (
	sentCallHorizon = 24 * time.Hour
	heldCallHorizon = 32 * 24 * time.Hour
)

// An Index says where the calls and events were when it was opened. It is for one goroutine.
// It only says where to look: what is shown is always read from the chain.
//
// Each chain is covered by segments, and each segment is stored as two sealed records: its span, and the whole
// of it. Any process may write them, since all derive the same from the chain. A segment that is missing, stale
// or damaged is made again by whoever needs it. summary.go lets a search skip most segments.
type Index struct {
	storage  chain.Storage
	snapshot audit.Snapshot
	extents  []store.Extent
	// segments are oldest first within each chain. Most are not loaded.
	segments []*segment
	// gaps are the blocks that the segments leave out. See index_gaps.go.
	gaps []gap
}

// OpenIndex returns the index of the whole log as it is now.
func OpenIndex(ctx context.Context, log *audit.Log) (*Index, error) {
	x, err := openWithGaps(ctx, log)
	if err != nil {
		return nil, err
	}
	return x, x.fillSince(ctx, math.MinInt64)
}

// openWithGaps is OpenIndex for a search, which fills only the gaps that it comes to.
func openWithGaps(ctx context.Context, log *audit.Log) (*Index, error) {
	x := &Index{storage: log.Storage(), snapshot: log.Snapshot()}
	var err error
	if x.extents, err = x.storage.Extents(ctx); err != nil {
		return nil, err
	}
	stored, err := x.storage.Store.List(ctx, chain.IndexSpanKind, "")
	if err != nil {
		return nil, err
	}
	spans := map[string][]span{} // by chain
	for _, r := range stored {
		sp, ok := chain.Unseal[span](x.storage.Key, chain.IndexSpanKind, r)
		if ok {
			chainID, _, _ := strings.Cut(r.Key, "/")
			spans[chainID] = append(spans[chainID], sp)
		}
	}
	for _, e := range x.extents {
		if err := x.cover(ctx, e, spans[chain.ID(e)]); err != nil {
			return nil, err
		}
	}
	return x, nil
}

// cover puts each block of a chain in one segment or gap. It uses the stored spans,
// which are in order, and makes new segments for the short runs that they leave out.
func (x *Index) cover(ctx context.Context, e store.Extent, spans []span) error {
	for next := e.First; next <= e.Last; {
		s := &segment{extent: e, limit: e.Last}
		s.span = emptySpan(next)
		for len(spans) > 0 && spans[0].First <= next {
			if spans[0].Last >= next {
				s.span = spans[0]
			}
			spans = spans[1:]
		}
		if len(spans) > 0 {
			s.limit = min(s.limit, spans[0].First-1)
		}
		var err error
		if s.Last < next && s.limit-next >= shortRun {
			err = x.addGap(ctx, e, next, s.limit)
		} else {
			err = x.addSegment(ctx, s, next)
		}
		if err != nil {
			return err
		}
		next = s.limit + 1
	}
	return nil
}

// addSegment adds a segment that is to describe the block next. It lowers the segment's limit to the last block that fits in it.
func (x *Index) addSegment(ctx context.Context, s *segment, next int64) error {
	if !s.Full && s.Last < s.limit {
		if err := x.load(ctx, s); err != nil {
			return err
		}
	}
	// If the first block that was found lies past the limit, all before it have been archived meanwhile.
	archived := s.Last < next && s.LastRead > s.limit
	if s.Full && !archived {
		s.limit = max(next, min(s.limit, s.Last))
	}
	if s.Full {
		s.unload()
	}
	x.segments = append(x.segments, s)
	return nil
}

// Extents returns the blocks of each chain that the index covers.
func (x *Index) Extents() []store.Extent { return x.extents }

// FirstUnfinishedCall returns the block and the execution id of a chain's first call whose
// outcome is still to come. If there is none before the block end, it returns end.
func (x *Index) FirstUnfinishedCall(ctx context.Context, chainID string, end int64) (block int64, executionID string, _ error) {
	for _, s := range x.segments {
		if chain.ID(s.extent) != chainID || s.First >= end || !s.HasUnfinished {
			continue
		}
		if err := x.load(ctx, s); err != nil {
			return 0, "", err
		}
		if err := x.applyLateOutcomes(ctx, s); err != nil {
			return 0, "", err
		}
		for _, call := range s.Unfinished {
			r := s.row(call.Row)
			if s.holds(r) && s.block(r) < end {
				end = s.block(r)
				executionID = call.ID
			}
		}
		s.unload()
	}
	return end, executionID, nil
}

// load gets a segment's rows, up to date but for late outcomes. A segment that
// it had to complete is stored, so that the work is done once.
func (x *Index) load(ctx context.Context, s *segment) error {
	if s.loaded {
		return nil
	}
	r, err := x.storage.Store.Get(ctx, chain.IndexRowsKind, s.key())
	if err != nil && !errors.Is(err, store.ErrNotFound) {
		return err
	}
	listed := s.span
	encoded, err := x.storage.Key.Open(r.Value, chain.IndexRowsKind+" "+s.key())
	if err == nil {
		err = s.decode(encoded)
	}
	// Someone who saw the log at another length may have stored a segment that begins here too, and ends sooner.
	endsTooSoon := s.Full && s.Last < listed.Last
	if err != nil || endsTooSoon {
		s.words = nil
		s.rows = nil
		s.header = header{span: emptySpan(s.First)}
	}
	storedFull := listed.Full && s.Full
	s.loaded = true
	s.version = r.Version
	s.changed = s.span != listed
	if err := s.catchUp(ctx, x.storage); err != nil {
		return err
	}
	s.updateSpan()
	if s.Full && !storedFull {
		_ = x.save(ctx, s) // While the store takes no writes, what it holds can still be read.
	}
	return nil
}

// save applies a loaded segment's late outcomes and stores it, unless another process just has.
func (x *Index) save(ctx context.Context, s *segment) error {
	if err := x.applyLateOutcomes(ctx, s); err != nil {
		return err
	}
	if !s.changed {
		return nil
	}
	s.updateSpan()
	s.changed = false
	encoded, err := s.encode()
	if err != nil {
		return err
	}
	key := s.key()
	listed, err := x.storage.Store.Get(ctx, chain.IndexSpanKind, key)
	if err != nil && !errors.Is(err, store.ErrNotFound) {
		return err
	}
	sealed := x.storage.Key.Seal(encoded, chain.IndexRowsKind+" "+key)
	err = x.storage.Store.Put(ctx, chain.IndexRowsKind, store.Record{Key: key, Value: sealed, Version: s.version})
	if err == nil {
		err = x.storage.PutSealed(ctx, chain.IndexSpanKind, store.Record{Key: key, Version: listed.Version}, s.span)
	}
	if errors.Is(err, store.ErrConflict) {
		return nil
	}
	return err
}

// applyLateOutcomes gives a loaded segment's unfinished calls their late outcomes,
// and gives up on those that are past their horizon.
func (x *Index) applyLateOutcomes(ctx context.Context, s *segment) error {
	late, err := x.lateOutcomesOf(ctx, s.Unfinished)
	if err != nil {
		return err
	}
	var stillUnfinished []unfinishedCall
	for i, call := range s.Unfinished {
		r := s.row(call.Row)
		outcomes := late[i]
		if len(outcomes) > 0 {
			var joined audit.Entry
			for _, outcome := range outcomes {
				applyOutcome(&joined, outcome)
				call.lastChange = outcome.Time
			}
			s.setStatus(r, joined.Status)
			if call.Held {
				s.setWord(r, atDeciders, deciders(&joined))
			}
		}
		horizon := sentCallHorizon
		if call.Held {
			horizon = heldCallHorizon
		}
		stored := s.status(r)
		shown := x.snapshot.Status(call.ID, stored, call.lastChange)
		abandoned := shown != callstatus.Running && x.snapshot.Time.Sub(time.UnixMicro(r.time())) > horizon
		if stored.Ended() || abandoned {
			s.setStatus(r, shown)
			s.changed = true
		} else {
			stillUnfinished = append(stillUnfinished, call)
		}
	}
	s.Unfinished = stillUnfinished
	return nil
}

// parallelLookups is how many calls' late outcomes are read at once. On a shared store each takes a round trip.
const parallelLookups = 4

// lateOutcomesOf returns the late outcomes of each call.
func (x *Index) lateOutcomesOf(ctx context.Context, calls []unfinishedCall) ([][]*audit.Entry, error) {
	late := make([][]*audit.Entry, len(calls))
	var lookups errgroup.Group
	for first := range min(parallelLookups, len(calls)) {
		lookups.Go(func() (err error) {
			for i := first; i < len(calls) && err == nil; i += parallelLookups {
				late[i], err = lateOutcomes(ctx, x.storage, calls[i].ID)
			}
			return err
		})
	}
	return late, lookups.Wait()
}

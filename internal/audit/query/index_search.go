package query

import (
	"cmp"
	"context"
	"iter"
	"math"
	"slices"
	"time"

	"gatehouse/internal/audit/chain"
)

// A search is one use of the index, with one filter.
type search struct {
	index        *Index
	filter       Filter
	since, until int64      // in microseconds
	segments     []*segment // those within that time, newest first

	// groupOf is nil until summaries are first needed. Asked has the groups whose summaries have been read.
	groupOf  map[member]string
	asked    map[string]bool
	ruledOut map[member]bool
}

func newSearch(index *Index, f Filter) *search {
	q := &search{index: index, filter: f, until: math.MaxInt64}
	if !f.Since.IsZero() {
		q.since = f.Since.Add(time.Microsecond - 1).UnixMicro()
	}
	if !f.Until.IsZero() {
		q.until = f.Until.Add(time.Microsecond - 1).UnixMicro()
	}
	q.include(index.segments)
	return q
}

// include adds those of the segments that are within the search's time.
func (q *search) include(segments []*segment) {
	for _, s := range segments {
		if s.Until >= q.since && s.From < q.until {
			q.segments = append(q.segments, s)
		}
	}
	slices.SortFunc(q.segments, func(a, b *segment) int { return cmp.Compare(b.Until, a.Until) })
}

// A hit is where the index says that an entry is.
type hit struct {
	time, seq int64
	chain     string
	block     int64
	// outcomeBlock equals block if no outcome is within reach.
	outcomeBlock int64
}

func newestFirst(a, b hit) int {
	return cmp.Or(cmp.Compare(b.time, a.time), cmp.Compare(b.chain, a.chain), cmp.Compare(b.seq, a.seq))
}

// newest returns the first n hits that come after one, newest first. It also reports whether it met a damaged record.
func (q *search) newest(ctx context.Context, after hit, n int) (hits []hit, damaged bool, err error) {
	for unsearched := q.segments; ; {
		var metDamage bool
		hits, metDamage, err = q.addHits(ctx, hits, unsearched, after, n)
		if err != nil {
			return nil, false, err
		}
		damaged = damaged || metDamage
		// A gap matters only if it may have something newer than the last hit.
		since := q.since
		if len(hits) == n {
			since = hits[n-1].time
		}
		added, err := q.index.fillStep(ctx, since)
		if len(added) == 0 {
			return hits, damaged, err
		}
		q.include(added)
		unsearched = slices.DeleteFunc(slices.Clone(q.segments), func(s *segment) bool { return !slices.Contains(added, s) })
	}
}

// addHits is newest for some of the search's segments, in its order, given the hits in those that were searched before.
func (q *search) addHits(ctx context.Context, hits []hit, segments []*segment, after hit, n int) (_ []hit, damaged bool, _ error) {
	for _, s := range segments {
		if len(hits) == n && s.Until < hits[n-1].time {
			break
		}
		if s.From > after.time {
			continue
		}
		skip, err := q.canSkip(ctx, s)
		if err != nil {
			return nil, false, err
		}
		if skip {
			continue
		}
		if err := q.load(ctx, s, q.filter.Status != "" || q.filter.Approver != ""); err != nil {
			return nil, false, err
		}
		// The segments of different chains overlap in time, so all n may come from this one.
		enough := len(hits) + n
		for r := range q.matchingRows(s) {
			h := hit{time: r.time(), seq: r.seq(), chain: chain.ID(s.extent), block: s.block(r)}
			h.outcomeBlock = h.block + int64(r.get(atOutcome))
			if newestFirst(after, h) < 0 {
				hits = append(hits, h)
			}
			if len(hits) == enough {
				break
			}
		}
		slices.SortFunc(hits, newestFirst)
		hits = hits[:min(n, len(hits))]
		damaged = damaged || s.Damaged
		s.unload()
	}
	return hits, damaged, nil
}

// load loads a segment. With withStatus, the rows that may match also get the status and the deciders that are to be
// shown now. The segment must not be saved after that.
func (q *search) load(ctx context.Context, s *segment, withStatus bool) error {
	if err := q.index.load(ctx, s); err != nil {
		return err
	}
	if !withStatus {
		return nil
	}
	// Each unfinished call costs a read, so those that cannot match are left as they are.
	mayMatch := q.rowTest(s)
	s.Unfinished = slices.DeleteFunc(s.Unfinished, func(call unfinishedCall) bool { return !mayMatch(s.row(call.Row)) })
	if err := q.index.applyLateOutcomes(ctx, s); err != nil {
		return err
	}
	for _, call := range s.Unfinished {
		r := s.row(call.Row)
		s.setStatus(r, q.index.snapshot.Status(call.ID, s.status(r), call.lastChange))
	}
	return nil
}

// rowTest returns the filter, all but what depends on an outcome or on the arguments, as a test of a loaded segment's rows.
func (q *search) rowTest(s *segment) func(row) bool {
	f := &q.filter
	chainID := chain.ID(s.extent)
	id := f.id()
	idSum := checksum(id)
	isProject := perWord(s, func(word string) bool { return word == f.Project })
	isCaller := perWord(s, func(word string) bool { return samePerson(f.Caller, word) })
	isClient := perWord(s, func(word string) bool { return SameName(f.Client, word) })
	isAccount := perWord(s, func(word string) bool { return SameName(f.Account, word) })
	periods := perWord(s, f.periodsOf)
	return func(r row) bool {
		return (id == "" || r.id() == idSum) &&
			(f.Caller == "" || isCaller(r, atCaller)) &&
			(f.Client == "" || isClient(r, atClient)) &&
			(f.Project == "" || isProject(r, atProject)) &&
			(f.Account == "" || isAccount(r, atAccount) || isAccount(r, atLabel)) &&
			(f.Actions == nil || within(periods(r, atAction), time.UnixMicro(r.time()))) &&
			q.since <= r.time() && r.time() < q.until &&
			s.holds(r) && !q.index.snapshot.Excludes(chainID, r.seq()) &&
			(f.Visible == nil || f.Visible(s.word(r, atProject), s.word(r, atCaller), time.UnixMicro(r.time())))
	}
}

// perWord returns f as a function of a row's field. It calls f at most once for each word. The segment must gain no words meanwhile.
func perWord[V any](s *segment, f func(word string) V) func(r row, at int) V {
	type answer struct {
		value V
		known bool
	}
	var answers []answer
	return func(r row, at int) V {
		if answers == nil {
			answers = make([]answer, len(s.words))
		}
		a := &answers[r.get(at)]
		if !a.known {
			*a = answer{value: f(s.word(r, at)), known: true}
		}
		return a.value
	}
}

// matchingRows yields the rows of a loaded segment that match all but the filter's text, newest first.
func (q *search) matchingRows(s *segment) iter.Seq[row] {
	return func(yield func(row) bool) {
		f := &q.filter
		mayMatch := q.rowTest(s)
		isStatus := perWord(s, func(word string) bool { return word == string(f.Status) })
		isApprover := perWord(s, f.matchesDeciders)
		for i := s.rowCount() - 1; i >= 0; i-- {
			r := s.row(i)
			matches := (f.Status == "" || isStatus(r, atStatus)) && (f.Approver == "" || isApprover(r, atDeciders)) && mayMatch(r)
			if matches && !yield(r) {
				return
			}
		}
	}
}

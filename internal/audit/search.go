package audit

import (
	"cmp"
	"context"
	"fmt"
	"iter"
	"math"
	"slices"
	"time"

	"gatehouse/internal/callstatus"
)

// search is one use of the index, as the log stood at one moment.
type search struct {
	moment
	log          *Log
	filter       Filter
	since, until int64      // in microseconds
	segments     []*segment // those within that time, newest first
}

func (l *Log) newSearch(ctx context.Context, f Filter) (*search, error) {
	q := &search{moment: l.now(), log: l, filter: f, until: math.MaxInt64}
	if !f.Since.IsZero() {
		q.since = f.Since.Add(time.Microsecond - 1).UnixMicro()
	}
	if !f.Until.IsZero() {
		q.until = f.Until.Add(time.Microsecond - 1).UnixMicro()
	}
	all, err := l.segments(ctx, &q.moment)
	q.segments = slices.DeleteFunc(all, func(s *segment) bool { return s.Until < q.since || s.From >= q.until })
	slices.SortFunc(q.segments, func(a, b *segment) int { return cmp.Compare(b.Until, a.Until) })
	return q, err
}

// load loads a segment. Its statuses are those to show only if withStatus.
func (q *search) load(ctx context.Context, s *segment, withStatus bool) error {
	if err := q.log.load(ctx, s, &q.moment); err != nil || !withStatus {
		return err
	}
	// Each costs a read, so those that cannot match are left as they are.
	admits := q.admits(s)
	s.Awaited = slices.DeleteFunc(s.Awaited, func(a awaited) bool { return !admits(s.row(a.Row)) })
	if err := q.log.settle(ctx, s, &q.moment); err != nil {
		return err
	}
	for _, a := range s.Awaited {
		r := s.row(a.Row)
		s.setStatus(r, q.status(a.ID, s.status(r), a.since))
	}
	return nil
}

// anyWord stands for a filter's field that is not set. A word that a segment
// lacks has the number -1, which no row holds.
const anyWord = -2

func (s *segment) number(word string) int {
	if word == "" {
		return anyWord
	}
	return slices.Index(s.words, word)
}

func (r row) has(at, word int) bool { return word == anyWord || int(r.get(at)) == word }

// admits returns the filter, but for its status, as a test of a segment's rows.
func (q *search) admits(s *segment) func(row) bool {
	f := &q.filter
	chain := chainID(s.extent)
	id := checksum(q.filter.ExecutionID)
	project := s.number(f.Project)
	caller := s.number(f.Caller)
	connector := s.number(f.Connector)
	account := s.number(f.Account)
	return func(r row) bool {
		return r.has(atCaller, caller) && r.has(atConnector, connector) && r.has(atProject, project) &&
			(r.has(atAccount, account) || r.has(atLabel, account)) && (f.ExecutionID == "" || r.id() == id) &&
			q.since <= r.time() && r.time() < q.until && s.holds(r) && !q.excludes(chain, r.seq()) &&
			(f.Visible == nil || f.Visible(s.word(r, atProject), s.word(r, atCaller), time.UnixMicro(r.time())))
	}
}

// rows yields the rows of a loaded segment that match, newest first.
func (q *search) rows(s *segment) iter.Seq[row] {
	return func(yield func(row) bool) {
		admits := q.admits(s)
		status := s.number(string(q.filter.Status))
		for i := s.count() - 1; i >= 0; i-- {
			if r := s.row(i); r.has(atStatus, status) && admits(r) && !yield(r) {
				return
			}
		}
	}
}

// An Hour counts the calls recorded in one hour of UTC, by their status now. A
// record of many rate-limited calls counts once.
type Hour struct {
	Start    time.Time
	ByStatus map[callstatus.Status]int
}

// Hours returns the last n hours, oldest first, the current one included. The
// filter's Since is ignored.
func (l *Log) Hours(ctx context.Context, f Filter, n int) ([]Hour, error) {
	f.Since = time.Now().UTC().Truncate(time.Hour).Add(time.Duration(1-n) * time.Hour)
	hours := make([]Hour, n)
	for i := range hours {
		hours[i] = Hour{Start: f.Since.Add(time.Duration(i) * time.Hour), ByStatus: map[callstatus.Status]int{}}
	}
	q, err := l.newSearch(ctx, f)
	if err != nil {
		return nil, fmt.Errorf("count calls: %w", err)
	}
	for _, s := range q.segments {
		if err := q.load(ctx, s, true); err != nil {
			return nil, fmt.Errorf("count calls: %w", err)
		}
		for r := range q.rows(s) {
			if i, status := (r.time()-q.since)/time.Hour.Microseconds(), s.status(r); status != "" && i < int64(n) {
				hours[i].ByStatus[status]++
			}
		}
		s.unload()
	}
	return hours, nil
}

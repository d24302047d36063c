package audit

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"
	"time"
)

// ErrDamaged ends an export that had to leave records out.
var ErrDamaged = errors.New("some audit records cannot be read and were left out; run `gatehouse audit verify`")

// export is one reading of the log, as it stood at one moment.
type export struct {
	moment
	log          *Log
	filter       Filter
	needles      [][]byte
	since, until []byte // as stored; nil if not set
	damaged      bool
}

// Export yields the entries that match, oldest first, each call joined with its
// outcome. It sees all that was queued before it began. An error is yielded
// last. It does not check the chains; Verify does.
func (l *Log) Export(ctx context.Context, f Filter) iter.Seq2[*Entry, error] {
	return func(yield func(*Entry, error) bool) {
		x := l.newExport(f)
		readers, err := x.readers(ctx)
		if err == nil {
			err = x.merge(ctx, readers, func(e *Entry) bool { return yield(e, nil) })
		}
		if err != nil {
			yield(nil, fmt.Errorf("export the audit log: %w", err))
		}
	}
}

func (l *Log) newExport(f Filter) *export {
	l.writeFloodsEarly()
	return &export{moment: l.now(), log: l, filter: f, needles: f.needles(), since: bound(f.Since), until: bound(f.Until)}
}

// bound rounds t up to a stored time.
func bound(t time.Time) []byte {
	if t.IsZero() {
		return nil
	}
	return appendTime(nil, t.Add(time.Microsecond-1))
}

// readers returns a reader for each chain, in the order in which they began.
func (x *export) readers(ctx context.Context) ([]*reader, error) {
	extents, err := x.log.extents(ctx)
	if err != nil {
		return nil, err
	}
	readers := make([]*reader, len(extents))
	for i, e := range extents {
		r := &reader{export: x, chain: chainID(e), lines: cursor{store: x.log.store, span: e}}
		first := x.log.blockAt(e.Log, e.First)
		ln, _ := first.next(ctx)
		if first.err != nil {
			return nil, first.err
		}
		r.begins, readers[i] = bytes.Clone(ln.time), r
	}
	slices.SortStableFunc(readers, func(a, b *reader) int { return bytes.Compare(a.begins, b.begins) })
	return readers, nil
}

// merge interleaves the chains by time. Only chains that overlap are open
// together, however many the log has.
func (x *export) merge(ctx context.Context, waiting []*reader, yield func(*Entry) bool) error {
	var open []*reader
	for len(open)+len(waiting) > 0 {
		var r *reader
		if len(open) > 0 {
			r = slices.MinFunc(open, func(a, b *reader) int {
				return cmp.Or(bytes.Compare(a.line.time, b.line.time), bytes.Compare(a.begins, b.begins))
			})
		}
		if r == nil || len(waiting) > 0 && bytes.Compare(waiting[0].begins, r.line.time) < 0 {
			r, waiting[0], waiting = waiting[0], nil, waiting[1:]
			open = append(open, r)
			first, err := x.log.seek(ctx, r.lines.span, x.since)
			if err != nil {
				return err
			}
			r.lines.span.First = first
		} else {
			e, err := r.entry(ctx)
			if err != nil || e != nil && !yield(e) {
				return err
			}
		}
		if !r.advance(ctx) {
			if r.lines.err != nil {
				return r.lines.err
			}
			open = slices.DeleteFunc(open, func(o *reader) bool { return o == r })
		}
	}
	if x.damaged {
		return ErrDamaged
	}
	return nil
}

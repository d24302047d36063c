package audit

import (
	"bytes"
	"context"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"gatehouse/internal/callstatus"
)

// reader walks one chain for an export.
type reader struct {
	*export
	chain  string
	begins []byte // the time of the chain's first record
	lines  cursor
	line   line // the call or event that is next

	// scout runs ahead of lines, by at most reach records, and notes the outcomes
	// of calls that lines has yet to pass.
	scout    cursor
	scouted  int64
	outcomes map[int64][]byte // by the call's seq
}

// advance moves to the next call or event that may match the filter.
func (r *reader) advance(ctx context.Context) bool {
	for {
		delete(r.outcomes, r.line.seq)
		ln, ok := r.lines.next(ctx)
		r.line = ln
		if r.scouted < ln.seq {
			r.scout = cursor{} // left behind, it would keep every block since
		}
		switch {
		case !ok, r.excludes(r.chain, ln.seq), r.until != nil && bytes.Compare(ln.time, r.until) >= 0:
			return false
		case ln.seq == 0:
			r.damaged = true
		case ln.is(KindOutcome), ln.is(kindOpening), bytes.Compare(ln.time, r.since) < 0:
		case !slices.ContainsFunc(r.needles, func(needle []byte) bool { return !bytes.Contains(ln.fields, needle) }):
			return true
		}
	}
}

// entry returns the current line's entry, or nil if it is left out.
func (r *reader) entry(ctx context.Context) (*Entry, error) {
	e := &Entry{Chain: r.chain}
	if !r.decode(r.line.text, e) || !r.filter.admits(e) {
		return nil, nil
	}
	if e.Kind == KindCall && e.Status != callstatus.Denied {
		if err := r.join(ctx, e); err != nil {
			return nil, err
		}
	}
	if r.filter.Status != "" && r.filter.Status != e.Status {
		return nil, nil
	}
	return e, nil
}

func (r *reader) decode(text []byte, e *Entry) bool {
	err := json.Unmarshal(text, e, jsontext.AllowDuplicateNames(true)) // looking for them is slow, and Verify finds any edit
	r.damaged = r.damaged || err != nil
	return err == nil
}

// join gives a call what became of it.
func (r *reader) join(ctx context.Context, e *Entry) (err error) {
	var outcomes []byte
	if e.Status == "" {
		if outcomes, err = r.nearOutcome(ctx); err != nil {
			return err
		}
	}
	if outcomes == nil {
		if outcomes, _, err = r.log.readCopies(ctx, e.ExecutionID); err != nil {
			return err
		}
	}
	var o Entry
	for text := range bytes.Lines(outcomes) {
		o = (Entry{})
		if r.decode(text, &o) {
			e.take(&o)
		}
	}
	e.Status = r.status(e.ExecutionID, e.Status, o.Time)
	return nil
}

// nearOutcome returns the current call's outcome as JSON, if it is within reach.
func (r *reader) nearOutcome(ctx context.Context) ([]byte, error) {
	call := r.line.seq
	if r.scouted < call {
		r.scout = r.lines
		r.scouted = call
	}
	if r.outcomes == nil {
		r.outcomes = map[int64][]byte{}
	}
	for r.outcomes[call] == nil && r.scouted < call+reach {
		ln, ok := r.scout.next(ctx)
		if !ok {
			return nil, r.scout.err
		}
		r.scouted++
		if ln.of >= call && len(ln.fields) > 0 {
			r.outcomes[ln.of] = slices.Concat([]byte{'{'}, ln.fields[1:], []byte{'}'})
		}
	}
	return r.outcomes[call], nil
}

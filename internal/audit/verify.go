package audit

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"

	"github.com/go-json-experiment/json"

	"gatehouse/internal/store"
)

// maxProblems bounds a report, and the memory spent on a ruined chain.
const maxProblems = 1000

// Fault is a way in which the log differs from what was written.
type Fault string

// The faults. docs/reference/audit.md describes them.
const (
	Edited       Fault = "edited"
	Removed      Fault = "removed"
	Moved        Fault = "moved"
	Repeated     Fault = "repeated"
	Cut          Fault = "cut"
	ChainRemoved Fault = "chain_removed"
	Unregistered Fault = "unregistered"
	NotGiven     Fault = "not_given"
	HeadLost     Fault = "head_lost"
)

// Problem names a record, a run of records, or a whole chain (Seq is zero).
type Problem struct {
	Fault       Fault  `json:"fault"`
	Chain       string `json:"chain"`
	Seq         int64  `json:"seq,omitzero"`
	Through     int64  `json:"through,omitzero"` // the last of a run of several
	ExecutionID string `json:"execution_id,omitempty"`
}

// String says what is wrong in a sentence that is safe to print to a terminal.
func (p Problem) String() string {
	subject := fmt.Sprintf("chain %q", p.Chain)
	switch {
	case p.Through != 0:
		subject += fmt.Sprintf(", records %d to %d", p.Seq, p.Through)
	case p.Seq != 0:
		subject += fmt.Sprintf(", record %d", p.Seq)
	}
	if p.ExecutionID != "" {
		subject += fmt.Sprintf(" (execution %q)", p.ExecutionID)
	}
	return subject + ": " + map[Fault]string{
		Edited:       "not as it was written",
		Removed:      "removed",
		Moved:        "out of order",
		Repeated:     "stored more than once",
		Cut:          "cut off the end",
		ChainRemoved: "the whole chain was removed",
		Unregistered: "not a registered chain",
		NotGiven:     "in an archive that was not given",
		HeadLost:     "the head file was missing or not this store's when it began, so records may be gone from before it",
	}[p.Fault]
}

// Report is what Verify found. Its Heads are for a later Verify.
type Report struct {
	OK bool `json:"ok"`
	// Records counts all that is stored: calls, outcomes, events and openings.
	Records int64 `json:"records"`
	// Archived counts the records that have left the store.
	Archived int64  `json:"archived"`
	Heads    []Head `json:"heads"`
	// Problems holds the first thousand.
	Problems []Problem `json:"problems"`
}

func (r *Report) add(p Problem) {
	if p.Through == p.Seq {
		p.Through = 0
	}
	if len(r.Problems) < maxProblems && !slices.Contains(r.Problems, p) {
		r.Problems = append(r.Problems, p)
	}
}

// A Verification says what Verify checks beside the store. All of it is optional.
type Verification struct {
	// Heads must still be in their chains. One that is archived is checked only
	// if its archive is given.
	Heads []Head
	// Archives are archive files, one after another in any order. With the
	// store, they must hold every record.
	Archives io.Reader
	// Alone checks each of the Archives by itself, and not the store.
	Alone bool
	// Progress is told now and then how many records have been checked.
	Progress func(records int64)
}

// progressEvery is how many records pass between calls of Progress.
const progressEvery = 1 << 14

// verifier is one run of Verify.
type verifier struct {
	Verification
	log    *Log
	report Report
	parts  []Part // of the archives that were read
}

// Verify checks every chain. The error is for a store or an archive that cannot
// be read; what is wrong with the records is in the report.
func (l *Log) Verify(ctx context.Context, what Verification) (Report, error) {
	v := &verifier{Verification: what, log: l}
	var err error
	if v.Archives != nil {
		err = v.checkArchives(ctx)
	}
	// If records were archived meanwhile, they would seem to have been removed.
	for before, steady := v.report, v.Alone; err == nil && !steady; {
		v.report = before
		steady, err = v.checkStore(ctx)
	}
	if err != nil {
		return Report{}, fmt.Errorf("verify the audit log: %w", err)
	}
	v.report.OK = len(v.report.Problems) == 0
	return v.report, nil
}

// take has c judge a line, and reports whether it is sound.
func (v *verifier) take(c *check, ln line) bool {
	v.report.Records++
	if v.Progress != nil && v.report.Records%progressEvery == 0 {
		v.Progress(v.report.Records)
	}
	return c.take(ln)
}

// checkStore reports false if the anchors moved while it ran.
func (v *verifier) checkStore(ctx context.Context) (steady bool, _ error) {
	l := v.log
	_ = l.writeFloods(context.Background()) // what fails is counted again
	// What must exist is gathered before the logs are listed, as they may be growing.
	heads := append(slices.Clip(v.Heads), l.now().head)
	if l.keeper != nil {
		heads = append(heads, l.keeper.peerHeads()...)
		l.keeper.soon() // which mends a file that was removed or changed meanwhile
	}
	anchors, err := l.anchors(ctx)
	if err != nil {
		return false, err
	}
	extents, err := l.extentsAfter(ctx, anchors)
	if err != nil {
		return false, err
	}
	expected := map[string][]Head{}
	stored := map[string]store.Extent{}
	for id, a := range anchors {
		expected[id] = nil
		heads = append(heads, a.Vouches)
	}
	for _, e := range extents {
		o, err := l.openingOf(ctx, e)
		if err != nil {
			return false, err
		}
		if o.HeadLost {
			v.report.add(Problem{Fault: HeadLost, Chain: chainID(e)})
		}
		expected[chainID(e)] = nil
		stored[chainID(e)] = e
		heads = append(heads, o.After)
	}
	for _, p := range v.parts {
		heads = append(heads, p.last())
	}
	for _, h := range heads {
		if h.Chain != "" {
			expected[h.Chain] = append(expected[h.Chain], h)
		}
	}
	for _, id := range slices.Sorted(maps.Keys(expected)) {
		e, isStored := stored[id]
		if !isStored && anchors[id].Seq == 0 {
			v.report.add(Problem{Fault: ChainRemoved, Chain: id})
			continue
		}
		if err := v.checkChain(ctx, id, e, anchors[id], expected[id]); err != nil {
			return false, err
		}
	}
	after, err := l.anchors(ctx)
	for id, a := range after {
		if a != anchors[id] {
			return false, err
		}
	}
	return true, err
}

// openingOf returns a chain's opening. It is zero unless e begins with that.
func (l *Log) openingOf(ctx context.Context, e store.Extent) (opening, error) {
	first := l.blockAt(e.Log, e.First)
	ln, _ := first.next(ctx)
	var o opening
	if !newSigner(l.key, chainID(e)).signed(ln) || json.Unmarshal(ln.text, &o) != nil {
		return opening{}, first.err
	}
	return o, nil
}

// checkChain checks what the store holds of a chain, which may be nothing.
func (v *verifier) checkChain(ctx context.Context, id string, e store.Extent, after anchor, heads []Head) error {
	l := v.log
	before := v.report.Records
	c := l.newCheck(id, after, heads, &v.report)
	lines := cursor{store: l.store, span: e}
	for ln, ok := lines.next(ctx); ok; ln, ok = lines.next(ctx) {
		if !v.take(c, ln) || !ln.is(KindOutcome) || ln.of != 0 {
			continue
		}
		// Exports read a late outcome from its copy.
		copies, _, err := l.readCopies(ctx, member(ln.fields, `,"execution_id":"`))
		if err != nil {
			return err
		}
		if !holdsCopy(copies, ln.fields) {
			c.edited(ln, ln.seq)
		}
	}
	if lines.err != nil {
		return lines.err
	}
	c.finish()
	if c.head.Seq != 0 {
		v.report.Heads = append(v.report.Heads, c.head)
	}
	v.report.Archived += after.Seq
	if v.Archives != nil {
		v.checkJoins(id, after)
	}

	_, err := l.store.Get(ctx, registryKind, id)
	if !errors.Is(err, store.ErrNotFound) {
		return err
	}
	// A process that died as it opened its chain leaves only the opening.
	if v.report.Records != before+1 || c.head.Seq != 1 {
		v.report.add(Problem{Fault: Unregistered, Chain: id})
	}
	return nil
}

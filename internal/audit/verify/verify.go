// Package verify checks that the audit log, in the store and in archive files, is as it was written.
// It must not know what a record says about a call, and it changes no record.
package verify

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"

	"gatehouse/internal/audit"
	"gatehouse/internal/audit/chain"
	"gatehouse/internal/store"
)

// progressEvery is how many records pass between calls of Options.Progress.
const progressEvery = 1 << 14

// Options say what is checked beside the store. The zero value checks the store alone.
type Options struct {
	// Heads must still be in their chains. One that is archived is checked only
	// if its archive is given.
	Heads []chain.Head
	// Archives are archive files, one after another in any order. With the
	// store, they must hold every record.
	Archives io.Reader
	// Alone checks each of the Archives by itself, and not the store.
	Alone bool
	// Progress is told now and then how many records have been checked.
	Progress func(records int64)
}

// A verifier is one verification.
type verifier struct {
	opts    Options
	storage chain.Storage
	report  Report
	parts   []chain.Part // of the archives that were read
}

// Log checks every chain. The error is for a store or an archive that cannot
// be read. What is wrong with the records is in the report.
func Log(ctx context.Context, log *audit.Log, opts Options) (Report, error) {
	v := &verifier{opts: opts, storage: log.Storage()}
	if err := v.checkAll(ctx, log); err != nil {
		return Report{}, fmt.Errorf("verify the audit log: %w", err)
	}
	v.report.OK = len(v.report.Problems) == 0
	return v.report, nil
}

func (v *verifier) checkAll(ctx context.Context, log *audit.Log) error {
	if v.opts.Archives != nil {
		if err := v.checkArchives(ctx); err != nil {
			return err
		}
	}
	if v.opts.Alone {
		return nil
	}
	// Records that are archived during the check would seem to have been removed, so it is then made again.
	ofArchives := v.report
	for {
		v.report = ofArchives
		anchorsMoved, err := v.checkStore(ctx, log.KnownHeads())
		if err != nil || !anchorsMoved {
			return err
		}
	}
}

// checkStore checks each chain that is in the store or ought to be. The known heads must be
// gathered before it is called, because the chains may be growing.
func (v *verifier) checkStore(ctx context.Context, known []chain.Head) (anchorsMoved bool, _ error) {
	anchors, err := v.storage.Anchors(ctx)
	if err != nil {
		return false, err
	}
	extents, err := v.storage.ExtentsAfter(ctx, anchors)
	if err != nil {
		return false, err
	}
	expected, err := v.expectedHeads(ctx, known, anchors, extents)
	if err != nil {
		return false, err
	}
	stored := map[string]store.Extent{}
	for _, e := range extents {
		stored[chain.ID(e)] = e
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
	anchorsNow, err := v.storage.Anchors(ctx)
	for id, anchor := range anchorsNow {
		if anchor != anchors[id] {
			return true, err
		}
	}
	return false, err
}

// expectedHeads returns the id of every chain that must exist, with the heads that it must hold.
// As it reads the openings, it reports those which say that a head file was lost.
func (v *verifier) expectedHeads(
	ctx context.Context,
	known []chain.Head,
	anchors map[string]chain.Anchor,
	extents []store.Extent,
) (map[string][]chain.Head, error) {
	expected := map[string][]chain.Head{}
	heads := slices.Concat(v.opts.Heads, known)
	for id, anchor := range anchors {
		expected[id] = nil
		heads = append(heads, anchor.Vouches)
	}
	for _, e := range extents {
		opening, err := v.storage.OpeningOf(ctx, e)
		if err != nil {
			return nil, err
		}
		if opening.HeadLost {
			v.report.add(Problem{Fault: HeadLost, Chain: chain.ID(e)})
		}
		expected[chain.ID(e)] = nil
		heads = append(heads, opening.After)
	}
	for _, p := range v.parts {
		heads = append(heads, p.Last())
	}
	for _, h := range heads {
		if h.Chain != "" {
			expected[h.Chain] = append(expected[h.Chain], h)
		}
	}
	return expected, nil
}

// checkChain checks what the store holds of a chain, which may be nothing.
func (v *verifier) checkChain(ctx context.Context, id string, e store.Extent, after chain.Anchor, heads []chain.Head) error {
	recordsBefore := v.report.Records
	c := newChecker(v.storage.Key, id, after, heads, &v.report)
	lines := v.storage.Read(e)
	for ln, ok := lines.Next(ctx); ok; ln, ok = lines.Next(ctx) {
		v.countRecord()
		signed := c.take(ln)
		if !signed || !ln.Is(audit.KindOutcome) || ln.Of != 0 {
			continue
		}
		// Readers take a late outcome from its copy, so the copy must agree with the chain.
		copies, err := v.storage.LateOutcomes(ctx, chain.StringAfter(ln.Fields, `,"execution_id":"`))
		if err != nil {
			return err
		}
		if !copies.Holds(ln.Fields) {
			c.reportEdited(ln, ln.Seq)
		}
	}
	if err := lines.Err(); err != nil {
		return err
	}
	head := c.finish()
	if head.Seq != 0 {
		v.report.Heads = append(v.report.Heads, head)
	}
	v.report.Archived += after.Seq
	if v.opts.Archives != nil {
		v.checkArchivesCover(id, after)
	}

	_, err := v.storage.Store.Get(ctx, chain.RegistryKind, id)
	if !errors.Is(err, store.ErrNotFound) {
		return err
	}
	// A process that died as it opened its chain leaves the opening and no registration, which is no fault.
	onlyOpening := v.report.Records == recordsBefore+1 && head.Seq == 1
	if !onlyOpening {
		v.report.add(Problem{Fault: Unregistered, Chain: id})
	}
	return nil
}

func (v *verifier) countRecord() {
	v.report.Records++
	if v.opts.Progress != nil && v.report.Records%progressEvery == 0 {
		v.opts.Progress(v.report.Records)
	}
}

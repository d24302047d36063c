package audit

import (
	"context"
	"slices"

	"gatehouse/internal/audit/chain"
	"gatehouse/internal/backup"
	"gatehouse/internal/store"
)

// Backup is a [backup.Part]. It comes last, so that it has the record of all
// that the others hold. The index is left out, and is made again from the chains.
func (l *Log) Backup(ctx context.Context, w *backup.Writer) error {
	w.Omit(chain.IndexSpanKind, chain.IndexRowsKind, chain.IndexSummaryKind)
	if err := l.Flush(); err != nil {
		return err
	}
	if err := w.Copy(ctx, chain.FollowerKind); err != nil {
		return err
	}
	var extents []store.Extent
	err := w.CopySteady(ctx, func() (err error) {
		extents, err = consistentExtents(ctx, l.storage)
		return err
	}, chain.RegistryKind)
	if err != nil {
		return err
	}
	for _, e := range extents {
		if err := w.CopyLog(ctx, e); err != nil {
			return err
		}
	}
	// A version is kept before any record names it.
	if err := w.CopyWith(ctx, chain.ManifestRulesKind, chain.ManifestFilesKind); err != nil {
		return err
	}
	// A late outcome is copied before it is appended to a chain, so this order misses no copy.
	return w.Copy(ctx, chain.LateOutcomeKind)
}

// consistentExtents returns extents that hold every head which one of their openings
// names. A store need not list all its logs at one moment, so they are measured
// again once it is settled which chains count.
func consistentExtents(ctx context.Context, storage chain.Storage) ([]store.Extent, error) {
	chains, err := storage.Extents(ctx)
	if err != nil {
		return nil, err
	}
	counted := map[string]bool{}
	for _, e := range chains {
		counted[e.Log] = true
	}
	extents, err := storage.Extents(ctx)
	return slices.DeleteFunc(extents, func(e store.Extent) bool { return !counted[e.Log] }), err
}

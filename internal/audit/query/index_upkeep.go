package query

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/rs/zerolog"

	"gatehouse/internal/audit"
	"gatehouse/internal/audit/chain"
)

// The index is brought up to date at each indexTick by which this process has written
// indexLag more records. Whatever was written, it is updated thoroughly once in thoroughTicks.
const (
	indexTick     = time.Second
	indexLag      = 512
	thoroughTicks = 60
)

// KeepIndex updates the stored index in the background until stop is called.
// Without it, pages are just as right, but slower.
func KeepIndex(log *audit.Log, logger zerolog.Logger) (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() {
		var indexed chain.Head
		ticks := time.Tick(indexTick)
		for n := 0; ctx.Err() == nil; n++ {
			head := log.Head()
			thorough := n%thoroughTicks == 0
			if thorough || head.Chain != indexed.Chain || head.Seq-indexed.Seq >= indexLag {
				indexed = head
				err := UpdateIndex(ctx, log, thorough)
				if err != nil && ctx.Err() == nil && thorough {
					logger.Warn().Err(err).Msg("cannot index the audit log; its pages are slower meanwhile")
				}
			}
			select {
			case <-ctx.Done():
			case <-ticks:
			}
		}
	})
	return func() {
		cancel()
		running.Wait()
	}
}

// UpdateIndex stores the segments that have changed. Only when thorough does it
// look for the late outcomes of segments that are otherwise complete, and bring the summaries up to date.
func UpdateIndex(ctx context.Context, log *audit.Log, thorough bool) error {
	x, err := OpenIndex(ctx, log)
	if err != nil {
		return err
	}
	for _, s := range x.segments {
		behind := s.ReadingOn && s.LastRead < s.extent.Last
		mayHaveChanged := s.loaded || behind || s.Layout != rowLayout || thorough && s.HasUnfinished
		if !mayHaveChanged {
			continue
		}
		if err := x.load(ctx, s); err != nil {
			return err
		}
		if err := x.save(ctx, s); err != nil {
			return err
		}
		s.unload()
	}
	if !thorough {
		return nil
	}
	return x.summarize(ctx, groupSize)
}

// TrimIndex removes the stored segments of a chain that describe no block after a position.
func TrimIndex(ctx context.Context, storage chain.Storage, chainID string, through int64) error {
	stored, err := storage.Store.List(ctx, chain.IndexSpanKind, chainID+"/")
	if err != nil {
		return err
	}
	for _, r := range stored {
		sp, _ := chain.Unseal[span](storage.Key, chain.IndexSpanKind, r) // A damaged one is zero, and is removed.
		if sp.Last > through {
			continue
		}
		rowsErr := storage.Remove(ctx, chain.IndexRowsKind, r.Key)
		spanErr := storage.Remove(ctx, chain.IndexSpanKind, r.Key)
		if err := errors.Join(rowsErr, spanErr); err != nil {
			return err
		}
	}
	return nil
}

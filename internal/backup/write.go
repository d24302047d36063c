package backup

import (
	"context"
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/klauspost/compress/s2"

	"gatehouse/internal/seal"
	"gatehouse/internal/store"
)

const (
	readBlocks  = 1024
	steadyTries = 20
)

// ErrDisturbed means that the store changed in a way that a backup cannot follow.
var ErrDisturbed = errors.New("take the backup again")

// A Part copies the kinds and logs that one package owns. The store is in use
// meanwhile, so it copies a record before those that it refers to, which were
// written earlier.
type Part func(context.Context, *Writer) error

// A Writer takes what goes into a backup.
type Writer struct {
	store   store.Store
	entries *gob.Encoder
	handled map[string]bool // kinds
}

// Write writes a backup of s: the parts in order, and then every kind that none
// of them handled. Counters are left out.
func Write(ctx context.Context, out io.Writer, s store.Store, key *seal.Key, parts ...Part) error {
	taken := time.Now().UTC()
	wrapped, err := seal.Wrapped(ctx, s)
	if err != nil {
		return err
	}
	sealed := newSealer(out, key, wrapped)
	packed := s2.NewWriter(sealed, s2.WriterBlockSize(chunk), s2.WriterConcurrency(1))
	w := &Writer{store: s, entries: gob.NewEncoder(packed), handled: map[string]bool{seal.Kind: true}}
	for _, part := range parts {
		if err := part(ctx, w); err != nil {
			return err
		}
	}
	kinds, err := s.Kinds(ctx)
	if err != nil {
		return err
	}
	if err := w.Copy(ctx, slices.DeleteFunc(kinds, func(kind string) bool { return w.handled[kind] })...); err != nil {
		return err
	}
	if err := errors.Join(w.entries.Encode(entry{Taken: taken}), packed.Close()); err != nil {
		return err
	}
	return sealed.Close()
}

// Omit leaves kinds out.
func (w *Writer) Omit(kinds ...string) {
	for _, kind := range kinds {
		w.handled[kind] = true
	}
}

// Copy copies kinds, one after another.
func (w *Writer) Copy(ctx context.Context, kinds ...string) error {
	for _, kind := range kinds {
		if err := w.CopyWith(ctx, kind); err != nil {
			return err
		}
	}
	return nil
}

// CopyWith copies a kind, and with each record those of the attached kinds that
// have its key. These may be large: only one is in memory at a time.
func (w *Writer) CopyWith(ctx context.Context, kind string, attached ...string) error {
	records, err := w.store.List(ctx, kind, "")
	if err != nil {
		return err
	}
	w.Omit(attached...)
	for _, owner := range records {
		for _, kind := range attached {
			r, err := w.store.Get(ctx, kind, owner.Key)
			if err == nil {
				err = w.add(kind, r)
			}
			if err != nil && !errors.Is(err, store.ErrNotFound) {
				return err
			}
		}
	}
	return w.add(kind, records...)
}

// CopySteady copies kinds as they stood all through one run of during, which it
// repeats until they hold still. With no record written meanwhile, nothing that
// they refer to has been dropped.
func (w *Writer) CopySteady(ctx context.Context, during func() error, kinds ...string) error {
	before, err := w.list(ctx, kinds)
	if err != nil {
		return err
	}
	for range steadyTries {
		if err := during(); err != nil {
			return err
		}
		after, err := w.list(ctx, kinds)
		if err != nil {
			return err
		}
		if !slices.EqualFunc(before, after, sameVersions) {
			before = after
			continue
		}
		for i, kind := range kinds {
			if err := w.add(kind, after[i]...); err != nil {
				return err
			}
		}
		return nil
	}
	return fmt.Errorf("the %s records keep changing: %w", kinds[0], ErrDisturbed)
}

func sameVersions(a, b []store.Record) bool {
	return slices.EqualFunc(a, b, func(a, b store.Record) bool { return a.Key == b.Key && a.Version == b.Version })
}

func (w *Writer) list(ctx context.Context, kinds []string) (records [][]store.Record, err error) {
	records = make([][]store.Record, len(kinds))
	for i, kind := range kinds {
		if records[i], err = w.store.List(ctx, kind, ""); err != nil {
			return nil, err
		}
	}
	return records, nil
}

// CopyTogether copies kinds as they stood at one moment. It is for those that seldom change.
func (w *Writer) CopyTogether(ctx context.Context, kinds ...string) error {
	return w.CopySteady(ctx, func() error { return nil }, kinds...)
}

func (w *Writer) add(kind string, records ...store.Record) error {
	w.handled[kind] = true
	for _, r := range records {
		if err := w.entries.Encode(entry{Kind: kind, Key: r.Key, Expires: r.Expires.UTC(), Data: r.Value}); err != nil {
			return err
		}
	}
	return nil
}

// CopyLog copies a span of a log.
func (w *Writer) CopyLog(ctx context.Context, e store.Extent) error {
	for next := e.First; next <= e.Last; {
		blocks, err := w.store.Read(ctx, e.Log, next, int(min(readBlocks, e.Last-next+1)))
		if err != nil {
			return err
		}
		if len(blocks) == 0 || blocks[0].Position != next || blocks[len(blocks)-1].Position != next+int64(len(blocks))-1 {
			return fmt.Errorf(
				"blocks of %s are missing, as when they are archived during a backup: run `gatehouse audit verify`, and %w",
				e.Log,
				ErrDisturbed,
			)
		}
		for _, b := range blocks {
			if err := w.entries.Encode(entry{Log: e.Log, Position: b.Position, Data: b.Data}); err != nil {
				return err
			}
		}
		next += int64(len(blocks))
	}
	return nil
}

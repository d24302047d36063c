package backup

import (
	"context"
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/klauspost/compress/s2"
	"golang.org/x/sync/errgroup"

	"gatehouse/internal/seal"
	"gatehouse/internal/store"
)

const (
	// The mark is a restore's first write, and removing it is its last. It holds the file's id.
	markKind, markKey = "restore", "unfinished"
	// putters is how many records are written at once, so that they share syncs.
	putters = 16
)

var (
	errUnfinished = errors.New("the store holds a restore that has not finished; run `gatehouse restore` again with the same file")
	errNotEmpty   = errors.New(
		"the store is not empty; restore into a new data folder, an empty database or an empty Redis. Nothing was changed",
	)
)

// CheckFinished refuses a store that holds only some of a backup.
func CheckFinished(ctx context.Context, s store.Store) error {
	_, err := s.Get(ctx, markKind, markKey)
	switch {
	case err == nil:
		return errUnfinished
	case errors.Is(err, store.ErrNotFound):
		return nil
	}
	return err
}

// A File is a backup that has been read whole and found sound.
type File struct {
	// Taken is when the backup began.
	Taken time.Time
	// Key is the data key of what it holds.
	Key *seal.Key

	content io.ReadSeeker
	id      string
	wrapped []byte
}

// Open verifies a backup under the master key.
func Open(ctx context.Context, content io.ReadSeeker, master seal.Master) (*File, error) {
	// This comes first, or damage to the sealed key would pass for a wrong key.
	if err := Check(content); err != nil {
		return nil, err
	}
	f := &File{content: content}
	o, err := f.rewind()
	if err != nil {
		return nil, err
	}
	f.id = o.id
	f.wrapped = o.wrapped
	if f.Key, err = master.Unwrap(f.wrapped); err != nil {
		return nil, err
	}
	return f, f.each(ctx, func(entry) error { return nil })
}

func (f *File) rewind() (*opener, error) {
	if _, err := f.content.Seek(0, io.SeekStart); err != nil {
		return nil, err
	}
	return newOpener(f.content)
}

// each calls take for every record and block.
func (f *File) each(ctx context.Context, take func(entry) error) error {
	o, err := f.rewind()
	if err != nil {
		return err
	}
	o.key = f.Key
	o.id = f.id
	entries := gob.NewDecoder(s2.NewReader(o, s2.ReaderMaxBlockSize(chunk)))
	for ctx.Err() == nil {
		var e entry
		if err := entries.Decode(&e); err != nil {
			return damagedIfEnded(err)
		}
		if !e.Taken.IsZero() {
			f.Taken = e.Taken
			return nil
		}
		if err := take(e); err != nil {
			return err
		}
	}
	return context.Cause(ctx)
}

// Restore fills an empty store and then calls revise. Until both have succeeded
// CheckFinished refuses the store, and Restore of the same file carries on, so
// revise must bear being repeated.
func (f *File) Restore(ctx context.Context, s store.Store, revise func() error) error {
	mark, err := f.mark(ctx, s)
	if err != nil {
		return err
	}
	err = seal.Install(ctx, s, f.wrapped)
	if err == nil {
		err = f.fill(ctx, s)
	}
	if err == nil {
		err = revise()
	}
	if err == nil {
		err = s.Sync(ctx)
	}
	if err == nil {
		err = s.Delete(ctx, markKind, markKey, mark.Version)
	}
	if err != nil {
		return fmt.Errorf("%w; %w", err, errUnfinished)
	}
	return nil
}

func (f *File) mark(ctx context.Context, s store.Store) (store.Record, error) {
	mark, err := s.Get(ctx, markKind, markKey)
	if errors.Is(err, store.ErrNotFound) {
		if err = checkEmpty(ctx, s); err == nil {
			err = putNew(ctx, s, markKind, store.Record{Key: markKey, Value: []byte(f.id)})
		}
		if err == nil {
			mark, err = s.Get(ctx, markKind, markKey)
		}
	}
	if err == nil && string(mark.Value) != f.id {
		return mark, fmt.Errorf("a restore of another file was begun here, so %w", errNotEmpty)
	}
	return mark, err
}

func checkEmpty(ctx context.Context, s store.Store) error {
	kinds, err := s.Kinds(ctx)
	if err != nil {
		return err
	}
	for _, kind := range kinds {
		if records, err := s.List(ctx, kind, ""); err != nil {
			return err
		} else if len(records) > 0 {
			return errNotEmpty
		}
	}
	logs, err := s.Logs(ctx, "")
	if len(logs) > 0 {
		return errNotEmpty
	}
	return err
}

// fill passes over what an earlier try has written.
func (f *File) fill(ctx context.Context, s store.Store) error {
	puts, ctx := errgroup.WithContext(ctx)
	puts.SetLimit(putters)
	var log string
	err := f.each(ctx, func(e entry) error {
		if e.Kind != "" {
			puts.Go(func() error {
				return putNew(ctx, s, e.Kind, store.Record{Key: e.Key, Value: e.Data, Expires: e.Expires})
			})
			return nil
		}
		if e.Log != log {
			log = e.Log
			if err := s.Begin(ctx, log, e.Position); err != nil {
				return err
			}
		}
		return unlessThere(s.Append(ctx, log, store.Block{Position: e.Position, Data: e.Data}))
	})
	if failed := puts.Wait(); failed != nil {
		return failed
	}
	return err
}

func putNew(ctx context.Context, s store.Store, kind string, r store.Record) error {
	return unlessThere(s.Put(ctx, kind, r))
}

func unlessThere(err error) error {
	if errors.Is(err, store.ErrConflict) {
		return nil
	}
	return err
}

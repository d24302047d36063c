package store

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	jsonv1 "github.com/go-json-experiment/json/v1"
)

// followUpTimeout bounds the work that follows a write and must outlive the
// request that made it.
const followUpTimeout = 10 * time.Second

// Row is a record with its value decoded.
type Row[T any] struct {
	Key     string
	Value   T
	Exists  bool
	Expires time.Time // zero means never
}

// Table is the records of one kind, as JSON values of type T. Every write is
// on disk when it returns.
type Table[T any] struct {
	store Store
	kind  string
	// written, if set, runs after each write that may have taken effect.
	written func(ctx context.Context, key string) error
}

// NewTable returns the table of a kind. It does no I/O.
func NewTable[T any](s Store, kind string) *Table[T] {
	return &Table[T]{store: s, kind: kind}
}

// Get returns the value under key, or ErrNotFound.
func (t *Table[T]) Get(ctx context.Context, key string) (T, error) {
	row, _, err := t.read(ctx, key)
	return row.Value, err
}

// List returns the rows whose keys start with prefix, in key order.
func (t *Table[T]) List(ctx context.Context, prefix string) ([]Row[T], error) {
	records, err := t.store.List(ctx, t.kind, prefix)
	if err != nil {
		return nil, err
	}
	rows := make([]Row[T], len(records))
	for i, r := range records {
		if rows[i], err = t.decode(r); err != nil {
			return nil, err
		}
	}
	return rows, nil
}

// Create writes a new row, or returns ErrConflict if the key is taken.
func (t *Table[T]) Create(ctx context.Context, key string, v T, expires time.Time) error {
	return t.put(ctx, key, Row[T]{Value: v, Expires: expires}, 0)
}

// Update lets f change a row's Value and Expires, and writes the result. For a
// new key f sees Exists false. If another write comes first f runs again on
// the newer row, so it must have no other effect. An error from f is returned,
// and nothing is written.
func (t *Table[T]) Update(ctx context.Context, key string, f func(*Row[T]) error) (T, error) {
	var zero T
	for {
		row, version, err := t.read(ctx, key)
		if err != nil && !errors.Is(err, ErrNotFound) {
			return zero, err
		}
		if err := f(&row); err != nil {
			return zero, err
		}
		err = t.put(ctx, key, row, version)
		switch {
		case err == nil:
			return row.Value, nil
		case !errors.Is(err, ErrConflict):
			return zero, err
		}
	}
}

// Take removes a row and returns its value. Of several takers exactly one gets
// it, and the others get ErrNotFound.
func (t *Table[T]) Take(ctx context.Context, key string) (T, error) {
	var zero T
	for {
		row, version, err := t.read(ctx, key)
		if err != nil {
			return zero, err
		}
		err = t.store.Delete(ctx, t.kind, key, version)
		err = t.announce(ctx, key, err)
		switch {
		case err == nil:
			return row.Value, nil
		case !errors.Is(err, ErrConflict):
			return zero, err
		}
	}
}

// Delete removes a row. It is not an error if there is none.
func (t *Table[T]) Delete(ctx context.Context, key string) error {
	if _, err := t.Take(ctx, key); !errors.Is(err, ErrNotFound) {
		return err
	}
	return nil
}

// OnChange calls f when any process writes or deletes a key, on the terms of
// Store.Subscribe. Expiry is not announced.
func (t *Table[T]) OnChange(f func(key string)) (cancel func()) {
	return t.store.Subscribe(t.topic(), func(key []byte) { f(string(key)) })
}

func (t *Table[T]) topic() string { return "changed/" + t.kind }

func (t *Table[T]) read(ctx context.Context, key string) (row Row[T], version int64, err error) {
	r, err := t.store.Get(ctx, t.kind, key)
	if err != nil {
		return Row[T]{Key: key}, 0, err
	}
	row, err = t.decode(r)
	return row, r.Version, err
}

func (t *Table[T]) decode(r Record) (Row[T], error) {
	row := Row[T]{Key: r.Key, Exists: true, Expires: r.Expires}
	if err := json.Unmarshal(r.Value, &row.Value, encoding()); err != nil {
		return Row[T]{}, fmt.Errorf("the stored %s record %q is damaged: %w", t.kind, r.Key, err)
	}
	return row, nil
}

func (t *Table[T]) put(ctx context.Context, key string, row Row[T], version int64) error {
	value, err := json.Marshal(&row.Value, encoding())
	if err != nil {
		return fmt.Errorf("encode a %s record: %w", t.kind, err)
	}
	r := Record{Key: key, Value: value, Version: version, Expires: row.Expires}
	err = t.store.Put(ctx, t.kind, r)
	return t.announce(ctx, key, err)
}

// announce tells every process of a write that ended with err, and returns that error. A failed
// write may still have taken effect, and the request may be gone, so neither stops the notice.
func (t *Table[T]) announce(ctx context.Context, key string, err error) error {
	if errors.Is(err, ErrConflict) {
		return err
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), followUpTimeout)
	defer cancel()
	if t.written != nil {
		err = errors.Join(err, t.written(ctx, key))
	}
	_ = t.store.Publish(ctx, t.topic(), []byte(key)) // A lost notice does not undo the write.
	return err
}

// encoding keeps raw JSON as it was spelled, and lets a value hold durations
// and text that is not quite UTF-8.
func encoding() json.Options {
	return json.JoinOptions(jsonv1.FormatDurationAsNano(true), jsontext.AllowInvalidUTF8(true), jsontext.PreserveRawStrings(true))
}

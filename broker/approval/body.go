package approval

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/go-json-experiment/json"

	"gatehouse/internal/seal"
	"gatehouse/internal/store"
)

// A bodyTable holds the calls or the results of requests, by id. They may be large,
// so each is stored as its sealed bytes, with no encoding to make it larger.
type bodyTable struct {
	store store.Store
	key   *seal.Key
	kind  string
}

// create returns store.ErrConflict if the id has a body already.
func (t bodyTable) create(ctx context.Context, id, sealedFor string, body []byte, expires time.Time) error {
	return t.store.Put(ctx, t.kind, store.Record{Key: id, Value: t.key.Seal(body, sealedFor), Expires: expires})
}

func (t bodyTable) open(ctx context.Context, id, sealedFor string) ([]byte, error) {
	record, err := t.store.Get(ctx, t.kind, id)
	if err != nil {
		return nil, fmt.Errorf("reading request %s: %w", id, err)
	}
	sealed := record.Value
	// Earlier versions stored a JSON string in base64. A sealed value never starts with a quote.
	if len(sealed) > 0 && sealed[0] == '"' {
		sealed = nil
		if err := json.Unmarshal(record.Value, &sealed); err != nil {
			return nil, fmt.Errorf("the stored %s record %q is damaged: %w", t.kind, id, err)
		}
	}
	return t.key.Open(sealed, sealedFor)
}

// size returns the bytes that are stored for an id, which may be none.
func (t bodyTable) size(ctx context.Context, id string) (int64, error) {
	record, err := t.store.Get(ctx, t.kind, id)
	if errors.Is(err, store.ErrNotFound) {
		return 0, nil
	}
	return int64(len(record.Value)), err
}

// delete removes a body. It is not an error if there is none.
func (t bodyTable) delete(ctx context.Context, id string) error {
	return deleteIf(ctx, t.store, t.kind, id, func([]byte) bool { return true })
}

// deleteIf removes a record whose value fits, unless another writer changes or removes it first.
func deleteIf(ctx context.Context, s store.Store, kind, key string, fits func(value []byte) bool) error {
	record, err := s.Get(ctx, kind, key)
	if err == nil && fits(record.Value) {
		err = s.Delete(ctx, kind, key, record.Version)
	}
	if errors.Is(err, store.ErrNotFound) || errors.Is(err, store.ErrConflict) {
		return nil
	}
	return err
}

// Call returns the call that Hold stored. Once that has been dropped it returns store.ErrNotFound.
func (q *Queue) Call(ctx context.Context, r *Request) ([]byte, error) {
	return q.calls.open(ctx, r.ID, callContext(r))
}

// Result returns the result that Finish stored. If there was none, or it has been dropped, it returns store.ErrNotFound.
func (q *Queue) Result(ctx context.Context, r *Request) ([]byte, error) {
	return q.results.open(ctx, r.ID, resultContext(r))
}

func callContext(r *Request) string { return "approval call " + r.ID + " " + r.Fingerprint }

func resultContext(r *Request) string { return "approval result " + r.ID }

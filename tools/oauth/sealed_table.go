package oauth

import (
	"context"
	"time"

	"github.com/go-json-experiment/json"

	"gatehouse/internal/rawjson"
	"gatehouse/internal/seal"
	"gatehouse/internal/store"
)

// A sealedTable stores values that hold secrets. Each is sealed to its own key, so it cannot be moved to another.
type sealedTable[T any] struct {
	*store.Table[[]byte]
	sealKey *seal.Key
}

// put stores a value in place of any other.
func (t sealedTable[T]) put(ctx context.Context, key string, value T, expires time.Time) error {
	_, err := t.Update(ctx, key, func(row *store.Row[[]byte]) error {
		row.Value = t.sealKey.Seal(rawjson.Marshal(value), key)
		row.Expires = expires
		return nil
	})
	return err
}

// take removes a value and returns it. Of several takers one gets it, and the others get [store.ErrNotFound].
func (t sealedTable[T]) take(ctx context.Context, key string) (value T, err error) {
	sealed, err := t.Take(ctx, key)
	if err != nil {
		return value, err
	}
	plain, err := t.sealKey.Open(sealed, key)
	if err != nil {
		return value, err
	}
	err = json.Unmarshal(plain, &value)
	return value, err
}

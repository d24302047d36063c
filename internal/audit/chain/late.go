package chain

import (
	"bytes"
	"context"
	"crypto/hmac"
	"errors"
	"slices"
	"time"

	"gatehouse/internal/store"
)

// OutcomeReach is how many records after its call a reader looks for an outcome. An outcome that comes
// later, or in another chain, is late. It is copied to a record of LateOutcomeKind before it is appended.
const OutcomeReach = 1 << 15

// LateOutcomes are the copies of one call's late outcomes, oldest first, as lines of JSON.
// They are stored after a line that holds their signature.
type LateOutcomes []byte

// Holds reports whether one of the copies has exactly these fields.
func (copies LateOutcomes) Holds(fields []byte) bool {
	return bytes.Contains(copies, slices.Concat(fields, []byte("}\n")))
}

// LateOutcomes returns those of the call with this execution id. It returns none
// from a record that was tampered with, which verification reports.
func (s Storage) LateOutcomes(ctx context.Context, id string) (LateOutcomes, error) {
	copies, _, err := s.readLateOutcomes(ctx, id)
	return copies, err
}

// AddLateOutcomes stores copies of a call's outcomes, each given as the fields of its record.
// After an error it can be called again with the same outcomes.
func (s Storage) AddLateOutcomes(ctx context.Context, id string, outcomes [][]byte) error {
	for {
		copies, version, err := s.readLateOutcomes(ctx, id)
		if err != nil {
			return err
		}
		for _, fields := range outcomes {
			if !copies.Holds(fields) { // An earlier try may have got this far.
				start := AppendTime([]byte(`{"time":"`), time.Now())
				copies = slices.Concat(copies, start, []byte{'"'}, fields, []byte("}\n"))
			}
		}
		value := slices.Concat(s.signLateOutcomes(id, copies), []byte{'\n'}, copies)
		err = s.Store.Put(ctx, LateOutcomeKind, store.Record{Key: id, Value: value, Version: version})
		if !errors.Is(err, store.ErrConflict) {
			return err
		}
	}
}

func (s Storage) readLateOutcomes(ctx context.Context, id string) (_ LateOutcomes, version int64, _ error) {
	r, err := s.Store.Get(ctx, LateOutcomeKind, id)
	if errors.Is(err, store.ErrNotFound) {
		return nil, 0, nil
	}
	if err != nil {
		return nil, 0, err
	}
	signature, copies, _ := bytes.Cut(r.Value, []byte{'\n'})
	if !hmac.Equal(signature, s.signLateOutcomes(id, copies)) {
		return nil, r.Version, nil
	}
	return copies, r.Version, nil
}

func (s Storage) signLateOutcomes(id string, copies []byte) []byte {
	return []byte(s.Key.Digest("audit outcomes", []byte(id), copies))
}

package storetest

import (
	"context"
	"errors"
	"maps"
	"strconv"
	"testing"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"gatehouse/internal/store"
)

func increment(row *store.Row[int]) error {
	row.Value++
	return nil
}

func noUpdateIsLost(t *testing.T, s store.Store) {
	table := store.NewTable[int](s, "k")
	later := time.Now().Add(time.Hour).Truncate(time.Millisecond)
	must(t, table.Create(t.Context(), "n", 0, later))
	together(t, 30, nil, func(int) error {
		_, err := table.Update(t.Context(), "n", increment)
		return err
	})
	rows, err := table.List(t.Context(), "")
	must(t, err)
	equal(t, rows, []store.Row[int]{{Key: "n", Value: 30, Exists: true, Expires: later}})
}

func oneCreatorOneTaker(t *testing.T, s store.Store) {
	table := store.NewTable[int](s, "k")
	equal(t, together(t, 20, store.ErrConflict, func(i int) error { return table.Create(t.Context(), "code", i, time.Time{}) }), 1)
	equal(t, together(t, 20, store.ErrNotFound, func(int) error {
		_, err := table.Take(t.Context(), "code")
		return err
	}), 1)
	must(t, table.Delete(t.Context(), "code"))
}

func updateAborts(t *testing.T, s store.Store) {
	table := store.NewTable[int](s, "k")
	refusal := errors.New("no")
	// An ErrConflict of f's own is not a reason to try again.
	for _, refusal := range []error{refusal, store.ErrConflict} {
		_, err := table.Update(t.Context(), "n", func(row *store.Row[int]) error {
			equal(t, *row, store.Row[int]{Key: "n"})
			return refusal
		})
		wantError(t, err, refusal)
	}
	_, err := table.Get(t.Context(), "n")
	wantError(t, err, store.ErrNotFound)
}

func valuesKeepTheirForm(t *testing.T, s store.Store) {
	type value struct {
		Raw  jsontext.Value
		Wait time.Duration
		Text string
	}
	table := store.NewTable[value](s, "k")
	v := value{jsontext.Value(`{"z":12345678901234567890.10,"a":"\u00e9<"}`), time.Minute, "bad\xff"}
	must(t, table.Create(t.Context(), "v", v, time.Time{}))
	got, err := table.Get(t.Context(), "v")
	must(t, err)
	v.Text = "bad\uFFFD"
	equal(t, got, v)
}

func mirror(t *testing.T, s store.Store) *store.Mirror[int] {
	t.Helper()
	m, err := store.NewMirror[int](t.Context(), s, "k")
	must(t, err)
	t.Cleanup(m.Close)
	return m
}

func contents(m *store.Mirror[int]) map[string]int {
	all := map[string]int{}
	for key, v := range m.All() {
		all[key] = *v
	}
	return all
}

func mirrorsAgree(t *testing.T, s store.Store) {
	ctx := t.Context()
	must(t, store.NewTable[int](s, "k").Create(ctx, "before", 7, time.Time{}))
	mirrors := []*store.Mirror[int]{mirror(t, s), mirror(t, s)}
	mirrors[0].Observe(func(_ string, old, now *int) {
		if old != nil && now != nil && *now <= *old {
			t.Errorf("observed %d after %d", *now, *old)
		}
	})
	together(t, 30, nil, func(i int) error {
		m := mirrors[i%2]
		wrote, err := m.Update(ctx, "n", increment)
		if seen, ok := m.Lookup("n"); !ok || *seen < wrote {
			t.Errorf("a mirror does not show its own write of %d", wrote)
		}
		return err
	})
	equal(t, contents(mirrors[0])["before"], 7)
	must(t, mirrors[0].Delete(ctx, "before"))
	equal(t, len(contents(mirrors[0])), 1)
	for _, m := range mirrors {
		eventually(t, "the mirrors agree", func() bool { return maps.Equal(contents(m), map[string]int{"n": 30}) })
	}
}

// leaving cancels the request as soon as its write has landed, and may report
// the cancellation in place of the success.
type leaving struct {
	store.Store
	cancel func()
	report error
}

func (s *leaving) Put(ctx context.Context, kind string, r store.Record) error {
	err := s.Store.Put(ctx, kind, r)
	s.cancel()
	return errors.Join(err, s.report)
}

func mirrorOutlivesCalls(t *testing.T, s store.Store) {
	left := &leaving{Store: s}
	own := mirror(t, left)
	other := mirror(t, s)
	for i, report := range []error{nil, context.Canceled} {
		ctx, cancel := context.WithCancel(t.Context())
		left.cancel = cancel
		left.report = report
		key := strconv.Itoa(i)
		wantError(t, own.Create(ctx, key, 1, time.Time{}), report)
		equal(t, contents(own)[key], 1)
		eventually(t, "the other mirror hears", func() bool { return contents(other)[key] == 1 })
	}
}

package approval_test

import (
	"context"
	"fmt"
	"sync/atomic"
	"testing"
	"time"

	"gatehouse/broker/approval"
	"gatehouse/internal/callstatus"
	"gatehouse/internal/seal"
	"gatehouse/internal/store"
	"gatehouse/internal/store/sqlite"
	"gatehouse/policy"
)

// A countingStore counts the reads and writes of records.
type countingStore struct {
	store.Store
	uses atomic.Int32
}

func (s *countingStore) Get(ctx context.Context, kind, key string) (store.Record, error) {
	s.uses.Add(1)
	return s.Store.Get(ctx, kind, key)
}

func (s *countingStore) Put(ctx context.Context, kind string, r store.Record) error {
	s.uses.Add(1)
	return s.Store.Put(ctx, kind, r)
}

func TestAWriteUsesTheStoreOnlyWhileItCanChangeWhatARepeatGets(t *testing.T) {
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	file, err := sqlite.Open(t.Context(), t.TempDir())
	check(err)
	t.Cleanup(func() { _ = file.Close() })
	counted := &countingStore{Store: file}
	q, err := approval.Open(t.Context(), counted, seal.NewRandom(), approval.Options{MaxPending: 1})
	check(err)
	t.Cleanup(q.Close)
	usesStore := func(user, connector string) bool {
		before := counted.uses.Load()
		w, err := q.BeginWrite(t.Context(), approval.ScopeOf(&policy.Caller{User: user}, "", connector), "write")
		check(err)
		check(q.EndWrite(t.Context(), w))
		return counted.uses.Load() > before
	}

	r := hold(t, q, "held") // by ana, at the connector ""
	got := []bool{usesStore("ana", "")}
	_, _, err = q.Approve(
		t.Context(),
		r.ID,
		approval.Ballot{Vote: approval.Vote{User: "ana", Meets: []int{0}}, Deadline: time.Now().Add(time.Hour)},
	)
	check(err)
	check(q.Finish(t.Context(), r, callstatus.OK, "", nil))
	got = append(got, usesStore("bo", ""), usesStore("ana", "other"))
	got = append(got, usesStore("ana", ""), usesStore("ana", ""), usesStore("ana", ""))
	if want := "[false false false true true false]"; fmt.Sprint(got) != want {
		t.Errorf("the writes used the store as in %v, want %s", got, want)
	}
}

package query

import (
	"bytes"
	"math"
	"testing"

	"gatehouse/internal/audit"
	"gatehouse/internal/audit/chain"
	"gatehouse/internal/store"
)

// The tests that use a store are outside the package, because audittest imports it. This is what they need from inside.

const (
	BatchEntries = batchEntries
	IndexTick    = indexTick
	SegmentRows  = segmentRows
	StepRecords  = stepRecords
	TextRecords  = textRecords
)

func (f *Filter) Matches(e *audit.Entry) bool { return f.matches(e) }

func (t *Tail) UnfinishedCount() int { return len(t.unfinished) }

// Summarize makes groups that are small enough for a test's log, and returns how many there are.
func Summarize(t *testing.T, log *audit.Log, size int) int {
	x, err := OpenIndex(t.Context(), log)
	if err == nil {
		err = x.summarize(t.Context(), size)
	}
	groups, readErr := readGroups(t.Context(), log.Storage())
	if err != nil || readErr != nil {
		t.Fatal(err, readErr)
	}
	return len(groups)
}

// StoreInFirstLayout rewrites the stored segments as version 1 had them, with
// no layout and rows of 36 bytes. It returns how many were in the present layout.
func StoreInFirstLayout(t *testing.T, log *audit.Log) (rewritten int) {
	check := func(err error) {
		if err != nil {
			t.Fatal(err)
		}
	}
	storage := log.Storage()
	for _, kind := range []string{chain.IndexSpanKind, chain.IndexRowsKind} {
		records, err := storage.Store.List(t.Context(), kind, "")
		check(err)
		for _, r := range records {
			plain, err := storage.Key.Open(r.Value, kind+" "+r.Key)
			check(err)
			rest, isPresent := bytes.CutPrefix(plain, []byte(`{"Layout":2,`))
			if !isPresent {
				continue
			}
			head, rows, hasRows := bytes.Cut(rest, []byte(rowsStart))
			old := append([]byte("{"), head...)
			if hasRows {
				rewritten++
				old = append(old, rowsStart...)
			}
			for ; len(rows) > 0; rows = rows[rowSize:] {
				old = append(old, rows[:36]...)
			}
			check(
				storage.Store.Put(
					t.Context(),
					kind,
					store.Record{Key: r.Key, Version: r.Version, Value: storage.Key.Seal(old, kind+" "+r.Key)},
				),
			)
		}
	}
	return rewritten
}

// An index that could not be read would be made again at the first page.
func TestASegmentIsStoredUnderTheSameNames(t *testing.T) {
	const stored = `{"Layout":2,"First":1,"Last":2,"Scouted":3,"From":4,"Until":5,"Full":true,"Unsettled":true,"Scouting":true,` +
		`"Seq":6,"Awaited":[{"Row":7,"Seq":8,"ID":"x","Held":true}],"Damaged":true}` + "\xffsupport\xff\xferows"
	var s segment
	if err := s.decode([]byte(stored)); err != nil {
		t.Fatal(err)
	}
	encoded, err := s.encode()
	if err != nil || string(encoded) != stored {
		t.Errorf("the segment is stored as %q, %v", encoded, err)
	}
}

// OpenWithGaps returns a function that counts the entries of the log as it is now, with one index that still has its gaps.
func OpenWithGaps(t *testing.T, log *audit.Log) (count func() int) {
	x, err := openWithGaps(t.Context(), log)
	if err != nil {
		t.Fatal(err)
	}
	return func() int {
		hits, _, err := newSearch(x, Filter{}).newest(t.Context(), hit{time: math.MaxInt64}, math.MaxInt32)
		if err != nil {
			t.Fatal(err)
		}
		return len(hits)
	}
}

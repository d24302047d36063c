package query

import (
	"testing"

	"gatehouse/internal/audit"
)

// The tests that use a store are outside the package, because audittest imports it. This is what they need from inside.

const (
	BatchEntries = batchEntries
	IndexTick    = indexTick
	SegmentRows  = segmentRows
)

func (f *Filter) Matches(e *audit.Entry) bool { return f.matches(e) }

func (t *Tail) UnfinishedCount() int { return len(t.unfinished) }

// Replicas of different versions share the index, and an index that could not be read would be made again at the first page.
func TestASegmentIsStoredUnderTheSameNames(t *testing.T) {
	const stored = `{"First":1,"Last":2,"Scouted":3,"From":4,"Until":5,"Full":true,"Unsettled":true,"Scouting":true,` +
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

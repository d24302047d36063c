package query

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"iter"
	"maps"
	"slices"

	"github.com/go-json-experiment/json"

	"gatehouse/internal/audit/chain"
	"gatehouse/internal/store"
)

// A search for something rare would load every segment of a long log. So each group of segments has summaries, which
// say in which of them each value occurs. A summary only lets a search skip segments: one that is missing or stale costs time.

// groupSize is how many segments a group has. Each has one bit of a segmentSet.
const groupSize = 32

// A segmentSet holds some of a group's members, by their places in its list.
type segmentSet uint32

// A facet is one thing that a filter can ask about. Each group has a summary for each, stored under "<facet>/<group>".
type facet string

const (
	// byProject is small, and is written last. So its summaries also serve as the list of groups.
	byProject facet = "project"
	// byCaller has each caller together with their project, since who may see a record depends on both.
	byCaller  facet = "caller"
	byClient  facet = "client"
	byAction  facet = "action"
	byAccount facet = "account"
	// The values of these two can still change for a call that is unfinished.
	byStatus   facet = "status"
	byDeciders facet = "deciders"
	// byID is a Bloom filter, since every id is different.
	byID facet = "id"
)

func facets() []facet {
	return []facet{byCaller, byClient, byAction, byAccount, byStatus, byDeciders, byID, byProject}
}

// A member is a segment as it was when its group was summarised.
type member struct {
	Key    string
	Last   int64
	Layout int
}

func (s *segment) asMember() member { return member{Key: s.key(), Last: s.Last, Layout: s.Layout} }

// A summary describes one facet of a group. Each names the members itself, because two processes may write a group at once.
type summary struct {
	Members []member
	// Unfinished has the members that had unfinished calls, and Damaged those with a line that has no row.
	Unfinished, Damaged segmentSet

	// values holds a segmentSet and a word for each value, or for byID a segmentSet for each of the filter's slots.
	values []byte
}

// The Bloom filter has 8 slots for each row of a segment, and each id sets 5 of them. About one segment in 45 is then loaded in vain.
const (
	idSlots  = 8 * segmentRows
	idProbes = 5
)

// slotsOf yields where a checksum's slots begin in a summary's values.
func slotsOf(sum uint32) iter.Seq[int] {
	return func(yield func(int) bool) {
		stride := sum>>16 | 1
		for probe := range uint32(idProbes) {
			if !yield(int((sum+probe*stride)%idSlots) * 4) {
				return
			}
		}
	}
}

func setAt(values []byte, at int) segmentSet {
	return segmentSet(binary.LittleEndian.Uint32(values[at:]))
}

// withID returns the members that may have a row with this checksum of its id.
func (s *summary) withID(sum uint32) segmentSet {
	found := ^segmentSet(0)
	for at := range slotsOf(sum) {
		found &= setAt(s.values, at)
	}
	return found
}

// withWord returns the members that have a value which is wanted.
func (s *summary) withWord(wanted func(word string) bool) (found segmentSet) {
	text := string(s.values)
	for at := 0; at < len(text); {
		set := setAt(s.values, at)
		start := at + 8
		at = start + int(binary.LittleEndian.Uint32(s.values[at+4:]))
		if set&^found != 0 && wanted(text[start:at]) {
			found |= set
		}
	}
	return found
}

// A groupBuilder gathers the summaries of a group, one segment at a time.
type groupBuilder struct {
	summary
	words map[facet]map[string]segmentSet
	ids   []byte
}

func newGroupBuilder() *groupBuilder {
	b := &groupBuilder{words: map[facet]map[string]segmentSet{}, ids: make([]byte, idSlots*4)}
	for _, f := range facets() {
		b.words[f] = map[string]segmentSet{}
	}
	return b
}

// add makes a loaded segment the group's next member.
func (b *groupBuilder) add(s *segment) {
	bit := segmentSet(1) << len(b.Members)
	b.Members = append(b.Members, s.asMember())
	if len(s.Unfinished) > 0 {
		b.Unfinished |= bit
	}
	if s.Damaged {
		b.Damaged |= bit
	}
	for i := range s.rowCount() {
		r := s.row(i)
		b.words[byProject][s.word(r, atProject)] |= bit
		b.words[byCaller][s.word(r, atProject)+wordStart+s.word(r, atCaller)] |= bit
		b.words[byClient][s.word(r, atClient)] |= bit
		b.words[byAction][s.word(r, atAction)] |= bit
		b.words[byAccount][s.word(r, atAccount)] |= bit
		b.words[byAccount][s.word(r, atLabel)] |= bit
		b.words[byStatus][s.word(r, atStatus)] |= bit
		b.words[byDeciders][s.word(r, atDeciders)] |= bit
		for at := range slotsOf(r.id()) {
			binary.LittleEndian.PutUint32(b.ids[at:], uint32(setAt(b.ids, at)|bit))
		}
	}
}

// encode returns one facet's summary: its header as JSON, and then its values.
func (b *groupBuilder) encode(f facet) ([]byte, error) {
	encoded, err := json.Marshal(b.summary)
	encoded = append(encoded, rowsStart...)
	if f == byID {
		return append(encoded, b.ids...), err
	}
	for _, word := range slices.Sorted(maps.Keys(b.words[f])) {
		encoded = binary.LittleEndian.AppendUint32(encoded, uint32(b.words[f][word]))
		encoded = binary.LittleEndian.AppendUint32(encoded, uint32(len(word)))
		encoded = append(encoded, word...)
	}
	return encoded, err
}

func summaryKey(f facet, group string) string { return string(f) + "/" + group }

// openSummary reads a stored summary. It is nil if that is damaged.
func openSummary(storage chain.Storage, r store.Record) *summary {
	plain, err := storage.Key.Open(r.Value, chain.IndexSummaryKind+" "+r.Key)
	header, values, _ := bytes.Cut(plain, []byte(rowsStart))
	s := &summary{values: values}
	if err != nil || json.Unmarshal(header, s) != nil {
		return nil
	}
	return s
}

// readSummary returns one facet's summary of a group, or nil if there is none to be had.
func readSummary(ctx context.Context, storage chain.Storage, f facet, group string) (*summary, error) {
	r, err := storage.Store.Get(ctx, chain.IndexSummaryKind, summaryKey(f, group))
	if errors.Is(err, store.ErrNotFound) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	return openSummary(storage, r), nil
}

// readGroups returns each group's byProject summary, by the group's name. A damaged one is nil.
func readGroups(ctx context.Context, storage chain.Storage) (map[string]*summary, error) {
	prefix := summaryKey(byProject, "")
	records, err := storage.Store.List(ctx, chain.IndexSummaryKind, prefix)
	groups := map[string]*summary{}
	for _, r := range records {
		groups[r.Key[len(prefix):]] = openSummary(storage, r)
	}
	return groups, err
}

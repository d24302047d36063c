package audit

import (
	"bytes"
	"context"
	"encoding/binary"
	"hash/crc32"
	"slices"
	"strings"
	"time"

	"gatehouse/internal/callstatus"
	"gatehouse/internal/store"
)

const (
	// segmentRows is the count at which a segment takes no further block.
	segmentRows = 8192

	// After these times a call that has no outcome is taken never to get one. A
	// request is held for 30 days at most.
	flightHorizon = 24 * time.Hour
	heldHorizon   = 32 * 24 * time.Hour
)

// A segment summarises a run of a chain's blocks, with a row for each call and
// event. It only says where to look: what is shown is read from the chain.
type segment struct {
	summary
	words []string // the values that rows refer to
	rows  []byte

	extent  store.Extent // of its chain
	limit   int64        // the last block that is this segment's to describe
	loaded  bool         // otherwise only the span is known
	version int64        // of the stored rows
	changed bool         // since it was stored
	numbers map[string]uint16
}

// A span is what is known of a segment without loading it.
type span struct {
	First, Last int64 // the blocks that have rows
	Scouted     int64 // the last block searched for outcomes
	From, Until int64 // the times of the first and last row, in microseconds
	Full        bool
	// Unsettled says that a row awaits its outcome, and Scouting that one may
	// yet be found within reach.
	Unsettled, Scouting bool
}

type summary struct {
	span
	Seq     int64 // of the last record scouted
	Awaited []awaited
	Damaged bool
}

// awaited is a row whose outcome is still to come. They are kept in order.
type awaited struct {
	Row   int
	Seq   int64
	ID    string
	Held  bool
	since time.Time // of its latest late outcome
}

// A row has fixed-width fields, so that a million are searched without decoding.
type row []byte

// The offsets of a row's fields. From atProject on they are numbers of words.
const (
	atTime      = 0  // microseconds
	atBlock     = 8  // counted from the segment's first
	atSeq       = 12 // six bytes
	atOutcome   = 18 // blocks from the call to its outcome; zero if that is not within reach
	atID        = 20 // a checksum of the execution id
	atProject   = 24
	atCaller    = 26
	atConnector = 28
	atAccount   = 30
	atLabel     = 32
	atStatus    = 34 // empty for an event
	rowSize     = 36
)

func (r row) time() int64          { return int64(binary.LittleEndian.Uint64(r[atTime:])) }
func (r row) seq() int64           { return int64(binary.LittleEndian.Uint64(r[atSeq:]) & (1<<48 - 1)) }
func (r row) id() uint32           { return binary.LittleEndian.Uint32(r[atID:]) }
func (r row) get(at int) uint16    { return binary.LittleEndian.Uint16(r[at:]) }
func (r row) set(at int, n uint16) { binary.LittleEndian.PutUint16(r[at:], n) }

func checksum(id string) uint32 { return crc32.ChecksumIEEE([]byte(id)) }

func (s *segment) count() int                { return len(s.rows) / rowSize }
func (s *segment) row(i int) row             { return s.rows[i*rowSize:][:rowSize] }
func (s *segment) word(r row, at int) string { return s.words[r.get(at)] }
func (s *segment) block(r row) int64 {
	return s.First + int64(binary.LittleEndian.Uint32(r[atBlock:]))
}

// holds leaves out rows that were archived, or are another segment's.
func (s *segment) holds(r row) bool { return s.extent.First <= s.block(r) && s.block(r) <= s.limit }

func (s *segment) setWord(r row, at int, word string) {
	if s.numbers == nil {
		s.numbers = make(map[string]uint16, len(s.words))
		for n, w := range s.words {
			s.numbers[w] = uint16(n)
		}
	}
	n, ok := s.numbers[word]
	if !ok {
		n = uint16(len(s.words))
		s.numbers[word], s.words = n, append(s.words, word)
	}
	r.set(at, n)
}

// catchUp reads the blocks written since the segment was last made, for as long
// as it has room or one of them may hold an outcome that it awaits.
func (s *segment) catchUp(ctx context.Context, st store.Store) error {
	lines := cursor{store: st, span: s.extent}
	lines.span.First = max(s.Scouted+1, s.extent.First)
	for len(lines.rest) > 0 || !s.Full || s.scouting() {
		if err := ctx.Err(); err != nil {
			return err
		}
		ln, ok := lines.next(ctx)
		if !ok {
			break
		}
		s.Full = s.Full || lines.at > s.limit
		s.Scouted = lines.at
		s.Seq = max(s.Seq, ln.seq)
		s.changed = true
		switch {
		case ln.is(KindOutcome):
			s.noteOutcome(ln, lines.at)
		case !s.Full && !ln.is(kindOpening):
			s.add(ln, lines.at)
		}
		if !s.Full {
			s.Last, s.Full = lines.at, len(lines.rest) == 0 && s.count() >= segmentRows
		}
	}
	return lines.err
}

func (s *segment) scouting() bool {
	for _, a := range slices.Backward(s.Awaited) {
		if !a.Held {
			return s.Seq < a.Seq+reach
		}
	}
	return false
}

func (s *segment) add(ln line, block int64) {
	written, err := time.Parse(time.RFC3339, string(ln.time))
	if err != nil {
		s.Damaged = true
		return
	}
	s.Until = max(s.Until, written.UnixMicro())
	if s.count() == 0 {
		s.From = s.Until
	}
	s.rows = append(s.rows, make([]byte, rowSize)...)
	r := s.row(s.count() - 1)
	binary.LittleEndian.PutUint64(r[atTime:], uint64(s.Until))
	binary.LittleEndian.PutUint32(r[atBlock:], uint32(block-s.First))
	binary.LittleEndian.PutUint64(r[atSeq:], uint64(ln.seq)&(1<<48-1))

	// Decoding would cost several times as much, for every call that is made.
	before, _, _ := bytes.Cut(ln.fields, []byte(`,"arguments`))
	var id string
	var status callstatus.Status
	if ln.is(KindCall) {
		id = member(before, `,"execution_id":"`)
		afterArguments := ln.fields[max(0, bytes.LastIndex(ln.fields, []byte(`,"arguments_digest":"`))):]
		status = callstatus.Status(member(afterArguments, `,"status":"`))
	} else {
		before, _, _ = bytes.Cut(before, []byte(`,"detail":`))
	}
	connector, _, _ := strings.Cut(member(before, `,"action":"`), ".")
	binary.LittleEndian.PutUint32(r[atID:], checksum(id))
	s.setWord(r, atProject, member(before, `,"project":"`))
	s.setWord(r, atCaller, member(before, `,"caller":"`))
	s.setWord(r, atConnector, connector)
	s.setWord(r, atAccount, member(before, `{"connection_id":"`))
	s.setWord(r, atLabel, member(before, `,"label":"`))
	s.setStatus(r, status)
	if ln.is(KindCall) && !status.Ended() {
		s.Awaited = append(s.Awaited, awaited{Row: s.count() - 1, Seq: ln.seq, ID: id, Held: status != ""})
	}
}

func (s *segment) status(r row) callstatus.Status { return callstatus.Status(s.word(r, atStatus)) }

func (s *segment) setStatus(r row, status callstatus.Status) { s.setWord(r, atStatus, string(status)) }

func (s *segment) noteOutcome(ln line, block int64) {
	i, found := slices.BinarySearchFunc(s.Awaited, ln.of, func(a awaited, seq int64) int { return int(a.Seq - seq) })
	if found {
		r := s.row(s.Awaited[i].Row)
		r.set(atOutcome, uint16(block-s.block(r)))
		s.setStatus(r, callstatus.Status(member(ln.fields, `,"status":"`)))
		s.Awaited = slices.Delete(s.Awaited, i, i+1)
	}
}

// settle gives the awaited rows their late outcomes, and gives up on those past
// their horizon.
func (l *Log) settle(ctx context.Context, s *segment, m *moment) error {
	var still []awaited
	for _, a := range s.Awaited {
		r := s.row(a.Row)
		outcomes, err := l.lateOutcomes(ctx, a.ID)
		if err != nil {
			return err
		}
		if len(outcomes) > 0 {
			last := outcomes[len(outcomes)-1]
			s.setStatus(r, last.Status)
			a.since = last.Time
		}
		horizon := flightHorizon
		if a.Held {
			horizon = heldHorizon
		}
		stored := s.status(r)
		shown := m.status(a.ID, stored, a.since)
		if stored.Ended() || shown != callstatus.Running && m.began.Sub(time.UnixMicro(r.time())) > horizon {
			s.setStatus(r, shown)
			s.changed = true
		} else {
			still = append(still, a)
		}
	}
	s.Awaited = still
	return nil
}

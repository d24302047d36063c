package query

import (
	"encoding/binary"
	"hash/crc32"
)

// A row describes one call or event. Its fields have a fixed width, so that a million rows are searched without decoding.
type row []byte

// The offsets of a row's fields, which are stored. Those from atProject on are numbers of the segment's words.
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
	atStatus    = 34 // the empty word for an event
	rowSize     = 36

	seqMask = 1<<48 - 1
)

// anyWord is the number for a filter's field that is not set. A word that a segment
// lacks has the number -1, which no row holds.
const anyWord = -2

func (r row) time() int64 { return int64(binary.LittleEndian.Uint64(r[atTime:])) }
func (r row) seq() int64  { return int64(binary.LittleEndian.Uint64(r[atSeq:]) & seqMask) }
func (r row) id() uint32  { return binary.LittleEndian.Uint32(r[atID:]) }

// get and set are for the fields of two bytes.
func (r row) get(at int) uint16    { return binary.LittleEndian.Uint16(r[at:]) }
func (r row) set(at int, n uint16) { binary.LittleEndian.PutUint16(r[at:], n) }

// has reports whether a field holds the word with this number.
func (r row) has(at, word int) bool { return word == anyWord || int(r.get(at)) == word }

func checksum(executionID string) uint32 { return crc32.ChecksumIEEE([]byte(executionID)) }

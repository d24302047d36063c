package audit

import (
	"context"
	"slices"
	"time"

	"gatehouse/internal/audit/chain"
	"gatehouse/internal/seal"
)

// The tests that use a store are outside the package, because audittest imports it. This is what they need from inside.

const (
	EarlyWrites = earlyWrites
	HeadDelay   = headDelay
	MaxItems    = maxItems
	SectorSize  = sectorSize
	ShareDelay  = shareDelay
)

// CommitFillers commits n small events at once.
func (l *Log) CommitFillers(n int) error {
	return l.commitAlone(context.Background(), slices.Repeat([]record{{fields: []byte(`,"kind":"filler"`)}}, n)...)
}

// SetLastBlockTime makes the log believe that it wrote its last block at t.
func (l *Log) SetLastBlockTime(t time.Time) { l.writer.Time = t }

func (e *Entry) StoredSize() int { return len(e.appendFields(nil, false)) }

func ReadHeadFile(key *seal.Key, path string) ([]chain.Head, error) {
	file, err := readHeads(key, path)
	return file.Heads, err
}

func EmptyHeadFile(key *seal.Key) []byte { return signedHeads{}.encode(key) }

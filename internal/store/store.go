// Package store defines where Gatehouse keeps its state: versioned records,
// append-only logs, notices and counters, with typed views of the records. It
// must not know what any of them mean.
//
// A backend implements [Store]. Other packages mostly use it through a [Table], which holds values of one Go type
// as JSON, or a [Mirror], which is a Table that is also kept in memory so that a call need not wait for the store.
//
// # Adding a store
//
//  1. Make a package beside the others, with a type that implements [Store]. The comments on its methods
//     are the contract. Postgres is the model for a server that replicas share, and sqlite for a file of one process.
//  2. When the store is opened, refuse a newer format with [CheckFormat], and otherwise mark it as being of [Format].
//  3. Use [Topics] to hand notices to this process's subscribers. A shared store must also carry them to the other
//     processes, and must report their writes in [Store.Changes].
//  4. When there is no room, return [ErrFull]. Still take the writes whose [NeedOf] or [NeedToPut] is not [Ordinary].
//  5. Pass the contract suite: call storetest.Run from a test, as sqlite/contract_test.go does.
//  6. Open it in Storage.openStore, in server/gateway/storage.go, which chooses a backend from the --store flag.
//     The gateway takes any store that the flag names to be shared with replicas.
package store

import (
	"context"
	"errors"
	"fmt"
	"time"
)

// Format is the version of everything a store holds. A store of a newer format
// is refused untouched. Opening an earlier one raises its number, because an
// earlier version would ignore stored restrictions that it does not know, such
// as that a person may not approve yet.
const Format = 2

var (
	// ErrNotFound means that a record does not exist or has expired.
	ErrNotFound = errors.New("not found")
	// ErrConflict means that another write came first. Nothing was changed.
	ErrConflict = errors.New("changed by another writer")
	// ErrMayLoseWrites means that a crash of the store's server could lose a write that it has confirmed,
	// or that it does not show whether it could.
	ErrMayLoseWrites = errors.New("a crash of the store could lose its last writes, and one approval could then run twice")
	// ErrNewerFormat means that a later version of Gatehouse wrote the store.
	ErrNewerFormat = errors.New("written by a newer version of Gatehouse")
)

// CheckFormat refuses a store's format with ErrNewerFormat if it is past Format.
func CheckFormat(format int) error {
	if format > Format {
		return fmt.Errorf("%w (it has format %d and this version reads %d); upgrade Gatehouse", ErrNewerFormat, format, Format)
	}
	return nil
}

// Record is a value under a key. An expired record is absent in every respect.
type Record struct {
	Key   string
	Value []byte
	// Version is positive and never repeats for a key, even after a delete.
	Version int64
	// Expires is kept to the millisecond. Zero means never.
	Expires time.Time
}

// Block is one append to a log.
type Block struct {
	Position int64
	Data     []byte
}

// Extent is the span of positions that a log holds.
type Extent struct {
	Log         string
	First, Last int64
}

// Changes is what has happened to a kind's records since a mark.
type Changes struct {
	// Keys were written or deleted. A key may be there more than once.
	Keys []string
	// Unknown means that the store cannot tell, so any record may have changed.
	Unknown bool
	// Mark is where to ask from next.
	Mark string
}

// A Store is a backend. It is safe for concurrent use. Records are grouped by kind, as rows are by table.
//
// A write that fails with anything but ErrConflict or ErrFull may or may not have taken effect, so a
// backend must not send it again. For a store that is a server, "on disk" is as far as that server's own
// settings put it there. A full store still deletes and trims, and takes the writes whose [Need] is not ordinary.
type Store interface {
	// Get returns a record or ErrNotFound.
	Get(ctx context.Context, kind, key string) (Record, error)
	// List returns the records whose keys start with prefix, in key order.
	List(ctx context.Context, kind, prefix string) ([]Record, error)
	// Kinds lists, in order, every kind that holds a record. It may also name a
	// kind whose records are all gone.
	Kinds(ctx context.Context) ([]string, error)
	// Put writes r if the stored version is r.Version (zero: there is no such
	// record), and otherwise returns ErrConflict. It is on disk on return.
	Put(ctx context.Context, kind string, r Record) error
	// Delete removes a record if it is there at that version, and otherwise
	// returns ErrConflict. It is on disk on return.
	Delete(ctx context.Context, kind, key string, version int64) error
	// Changes reports at least what other processes have changed since a mark,
	// which is "" at first. Unlike a notice, it misses nothing.
	Changes(ctx context.Context, kind, since string) (Changes, error)

	// Append adds b to a log, or returns ErrConflict unless b.Position follows
	// the log's last one; the first is 1. On return the block outlives the
	// process, and after Sync the machine. b.Data is not retained.
	Append(ctx context.Context, log string, b Block) error
	// Begin makes position the first of a log that has never held a block, as if
	// those before it were trimmed. It leaves any other log as it is.
	Begin(ctx context.Context, log string, position int64) error
	// Sync puts every earlier Append on disk, without holding up later ones.
	Sync(ctx context.Context) error
	// Read returns up to limit blocks from a position on, in order. It may
	// return fewer to bound memory, but none only at the end of the log.
	Read(ctx context.Context, log string, from int64, limit int) ([]Block, error)
	// Logs lists, by name, the logs that start with prefix and hold a block.
	Logs(ctx context.Context, prefix string) ([]Extent, error)
	// Trim removes a log's blocks up to and including a position, oldest first,
	// without holding up appends for long. The position that Append expects next
	// stays as it was, even if no block is left.
	Trim(ctx context.Context, log string, through int64) error

	// Publish sends a notice, at most once, to the topic's subscribers in every
	// process, this one included.
	Publish(ctx context.Context, topic string, payload []byte) error
	// Subscribe calls f for each notice. Calls may be concurrent and may run on
	// the publisher's goroutine, so f must be brief and must not change payload.
	Subscribe(topic string, f func(payload []byte)) (cancel func())

	// Add adds n to a counter and returns the sum. The counter starts again from
	// zero once the ttl of the Add that began it has passed.
	Add(ctx context.Context, counter string, n int64, ttl time.Duration) (int64, error)

	// Space measures the free space. If a full store turns out to have room again, it takes writes from then on.
	Space(ctx context.Context) (Space, error)
	// Ping reports whether the store answers.
	Ping(ctx context.Context) error
	// Close ends the store's connections and background work. It may be called more than once.
	Close() error
}

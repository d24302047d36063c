package store

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"

	"github.com/dustin/go-humanize"
)

// ErrFull means that a write was refused for want of room. Nothing was changed.
var ErrFull = errors.New("the store is full, and takes nothing new until the server's owner makes room")

// A Need says how much a write matters once the store is full.
type Need int32

const (
	// Ordinary writes are refused by a full store.
	Ordinary Need = iota
	// Urgent writes tell of what has happened already, or let a person sign in to fix things.
	// They may use most of the reserve, which is the space that a store holds back for when it is full.
	Urgent
	// Recovery writes are those that getting room back depends on: starting, backing up and archiving.
	// They may use all of the reserve.
	Recovery
)

// smallValue is the largest record that may use the reserve.
const smallValue = 64 << 10

type needKey struct{}

// WithNeed returns a context whose writes have that need.
func WithNeed(ctx context.Context, need Need) context.Context {
	ctx, _ = WithNeedUntil(ctx, need)
	return ctx
}

// WithNeedUntil is WithNeed for a context that long-lived work is derived from. After end, its writes are ordinary.
func WithNeedUntil(ctx context.Context, need Need) (_ context.Context, end func()) {
	current := new(atomic.Int32)
	current.Store(int32(need))
	return context.WithValue(ctx, needKey{}, current), func() { current.Store(int32(Ordinary)) }
}

// NeedOf returns the need of a context's writes.
func NeedOf(ctx context.Context) Need {
	current, ok := ctx.Value(needKey{}).(*atomic.Int32)
	if !ok {
		return Ordinary
	}
	return Need(current.Load())
}

// NeedToPut returns the need of a Put. One that replaces a small record takes next to no room, and is urgent by
// itself. So a full store can still deny a held call, disable a person, renew a token and note what a webhook has got.
func NeedToPut(ctx context.Context, r Record) Need {
	switch {
	case len(r.Value) > smallValue:
		return Ordinary
	case r.Version != 0:
		return max(NeedOf(ctx), Urgent)
	}
	return NeedOf(ctx)
}

// plenty is the free space at which no store is low, however large.
const plenty = 5 << 30

// Space is the room of a store in bytes: its disk, or its memory if it is Redis.
type Space struct {
	// Free leaves out the reserve. Total is zero if the store knows of no bound.
	Free  int64 `json:"free"`
	Total int64 `json:"total"`
	// Reserve is what is held back for the writes whose Need is not ordinary.
	Reserve int64 `json:"reserve"`
	// Full says that ordinary writes are refused, and so every call is.
	Full bool `json:"full"`
	// InMemory says that the room is a Redis's maxmemory.
	InMemory bool `json:"in_memory,omitzero"`
	// InDatabase says that the room is a PostgreSQL's disk.
	InDatabase bool `json:"in_database,omitzero"`
}

// Low reports whether it is time to make room: less than a fifth is free, and that is under 5 GiB.
func (s Space) Low() bool { return s.Full || s.Free < min(s.Total/5, plenty) }

// Problem says, for a person, what is wrong with a store that is low on room.
func (s Space) Problem() string {
	where := "the data folder's disk"
	switch {
	case s.InMemory:
		where = "Redis's memory"
	case s.InDatabase:
		where = "PostgreSQL's disk"
	}
	if s.Full {
		return where + " is full or takes no writes, so every call is refused"
	}
	return fmt.Sprintf("%s is low on space, with %s of %s free, and calls will be refused once it is full",
		where, humanize.IBytes(uint64(s.Free)), humanize.IBytes(uint64(s.Total)))
}

// Remedy says what the server's owner can do about the Problem.
func (s Space) Remedy() string {
	other := "Free some space there"
	if s.InMemory {
		other = "Raise its maxmemory"
	}
	return other + ", or move old audit records out with `gatehouse audit archive FILE --before 30d`, best to another disk."
}

package chain

import (
	"bytes"
	"context"
	"slices"

	"gatehouse/internal/store"
)

// blocksPerRead is how many blocks are asked of the store at a time.
const blocksPerRead = 256

// A Cursor reads an extent of a chain, either line by line or block by block.
//
// A copy of a Cursor reads on by itself. Blocks that one of the two has fetched are
// kept until the other has passed them, so the store is asked only once.
type Cursor struct {
	store     store.Store
	unfetched store.Extent
	blocks    []store.Block // fetched, and not yet begun
	ahead     *fetched
	position  int64  // of the block being read
	rest      []byte // what is left of that block
	err       error
}

// fetched is the result of a cursor's next read from the store. It is filled in by whichever copy gets there first.
type fetched struct {
	blocks []store.Block
	next   *fetched // nil until the read is made
}

// Read returns a cursor at the start of an extent.
func (s Storage) Read(e store.Extent) Cursor { return Cursor{store: s.Store, unfetched: e} }

// ReadBlock returns a cursor over one block of a log.
func (s Storage) ReadBlock(log string, position int64) Cursor {
	return s.Read(store.Extent{Log: log, First: position, Last: position})
}

// Next returns the next line. It reports false at the end, or after an error, which Err then returns.
func (c *Cursor) Next(ctx context.Context) (Line, bool) {
	for len(c.rest) == 0 {
		block, ok := c.NextBlock(ctx)
		if !ok {
			return Line{}, false
		}
		c.rest = block.Data
	}
	var text []byte
	text, c.rest, _ = bytes.Cut(c.rest, []byte{'\n'})
	return ParseLine(text), true
}

// NextBlock is Next for a whole block.
func (c *Cursor) NextBlock(ctx context.Context) (store.Block, bool) {
	if len(c.blocks) == 0 {
		c.fetch(ctx)
	}
	if len(c.blocks) == 0 {
		return store.Block{}, false
	}
	block := c.blocks[0]
	c.blocks = c.blocks[1:]
	c.position = block.Position
	return block, true
}

// Position returns the position of the block that the last line came from.
func (c *Cursor) Position() int64 { return c.position }

// MidBlock reports whether that block has more lines.
func (c *Cursor) MidBlock() bool { return len(c.rest) > 0 }

// Err returns the error that ended the reading, if one did.
func (c *Cursor) Err() error { return c.err }

// fetch refills c.blocks. It leaves them empty at the end, or after an error.
func (c *Cursor) fetch(ctx context.Context) {
	e := c.unfetched
	if e.First > e.Last || c.err != nil {
		return
	}
	if c.ahead == nil {
		c.ahead = new(fetched)
	}
	if c.ahead.next == nil {
		blocks, err := c.store.Read(ctx, e.Log, e.First, int(min(blocksPerRead, e.Last-e.First+1)))
		if err != nil {
			c.err = err
			return
		}
		// Where blocks are missing, the read runs past the extent.
		blocks = slices.DeleteFunc(blocks, func(b store.Block) bool { return b.Position > e.Last })
		*c.ahead = fetched{blocks: blocks, next: new(fetched)}
	}
	c.blocks = c.ahead.blocks
	c.ahead = c.ahead.next
	if len(c.blocks) > 0 {
		c.unfetched.First = c.blocks[len(c.blocks)-1].Position + 1
	}
}

// FirstLine returns the line that begins a block. It is malformed if there is none.
func (s Storage) FirstLine(ctx context.Context, log string, position int64) (Line, error) {
	lines := s.ReadBlock(log, position)
	first, _ := lines.Next(ctx)
	return first, lines.Err()
}

// LastLine returns the line that ends a block. It is malformed if there is none.
func (s Storage) LastLine(ctx context.Context, log string, position int64) (Line, error) {
	lines := s.ReadBlock(log, position)
	var last Line
	for ln, ok := lines.Next(ctx); ok; ln, ok = lines.Next(ctx) {
		last = ln
	}
	return last, lines.Err()
}

// Seek returns the position of an extent's first block that is not older than a time, or the position after its
// last. The time is as AppendTime writes it, or nil for the start. Times rise along a chain, so this is a binary search.
func (s Storage) Seek(ctx context.Context, e store.Extent, time []byte) (int64, error) {
	if time == nil {
		return e.First, nil
	}
	low := e.First
	high := e.Last + 1
	for low < high {
		middle := low + (high-low)/2
		ln, err := s.FirstLine(ctx, e.Log, middle)
		if err != nil {
			return 0, err
		}
		if ln.Seq != 0 && bytes.Compare(ln.Time, time) < 0 {
			low = middle + 1
		} else {
			high = middle
		}
	}
	return low, nil
}

package audit

import (
	"bytes"
	"context"
	"slices"

	"gatehouse/internal/store"
)

// pageSize is how many blocks are read at a time.
const pageSize = 256

// cursor reads a span of a chain's blocks line by line. A copy reads on by
// itself, and what one has fetched is kept until the other has passed it.
type cursor struct {
	store  store.Store
	span   store.Extent // the blocks not yet fetched
	blocks []store.Block
	ahead  *fetched
	at     int64  // the position of the block being read
	rest   []byte // what is left of it
	err    error
}

// fetched is the result of a cursor's next read, once a copy has made it.
type fetched struct {
	blocks []store.Block
	next   *fetched
}

// next reports false at the end, or after setting err.
func (c *cursor) next(ctx context.Context) (line, bool) {
	for len(c.rest) == 0 {
		if len(c.blocks) == 0 && !c.fetch(ctx) {
			return line{}, false
		}
		c.at = c.blocks[0].Position
		c.rest = c.blocks[0].Data
		c.blocks = c.blocks[1:]
	}
	var text []byte
	text, c.rest, _ = bytes.Cut(c.rest, []byte{'\n'})
	return parseLine(text), true
}

func (c *cursor) fetch(ctx context.Context) bool {
	if c.span.First > c.span.Last || c.err != nil {
		return false
	}
	if c.ahead == nil {
		c.ahead = new(fetched)
	}
	if c.ahead.next == nil {
		var blocks []store.Block
		blocks, c.err = c.store.Read(ctx, c.span.Log, c.span.First, int(min(pageSize, c.span.Last-c.span.First+1)))
		if c.err != nil {
			return false
		}
		// Where blocks are missing, the read runs past the span.
		*c.ahead = fetched{slices.DeleteFunc(blocks, func(b store.Block) bool { return b.Position > c.span.Last }), new(fetched)}
	}
	c.blocks = c.ahead.blocks
	c.ahead = c.ahead.next
	if len(c.blocks) == 0 {
		return false
	}
	c.span.First = c.blocks[len(c.blocks)-1].Position + 1
	return true
}

// blockAt returns a cursor over one block of a log.
func (l *Log) blockAt(log string, position int64) *cursor {
	return &cursor{store: l.store, span: store.Extent{Log: log, First: position, Last: position}}
}

// lastLine returns the line that ends a block. It is malformed if there is none.
func (l *Log) lastLine(ctx context.Context, log string, position int64) (last line, _ error) {
	c := l.blockAt(log, position)
	for ln, ok := c.next(ctx); ok; ln, ok = c.next(ctx) {
		last = ln
	}
	return last, c.err
}

// seek returns the position of span's first block that is not older than a
// stored time, or the one after its last. Times rise along a chain.
func (l *Log) seek(ctx context.Context, span store.Extent, time []byte) (int64, error) {
	for end := span.Last + 1; time != nil && span.First < end; {
		middle := span.First + (end-span.First)/2
		block := l.blockAt(span.Log, middle)
		ln, _ := block.next(ctx)
		if block.err != nil {
			return 0, block.err
		}
		if ln.seq != 0 && bytes.Compare(ln.time, time) < 0 {
			span.First = middle + 1
		} else {
			end = middle
		}
	}
	return span.First, nil
}

// Package archive moves old audit records out of the store and into a file. It must not know where the file is kept.
//
// That takes three steps, so that nothing is removed before a good copy exists. [Archiver.Plan] chooses the records,
// [Archiver.Write] writes them, and [Archiver.Trim] reads the file back, verifies it and removes what it holds.
package archive

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"

	"gatehouse/internal/audit"
	"gatehouse/internal/audit/chain"
	"gatehouse/internal/audit/query"
)

const writeBuffer = 128 << 10

// ErrKept means that an archive was refused, and that every record is still in the store.
var ErrKept = errors.New("nothing was removed")

// An Archiver makes the archives of one log. It keeps nothing between calls, and is safe for concurrent use.
type Archiver struct {
	log       *audit.Log
	storage   chain.Storage
	followers *query.Followers
}

// New returns the archiver of a log.
func New(log *audit.Log) *Archiver {
	return &Archiver{log: log, storage: log.Storage(), followers: query.NewFollowers(log.Storage())}
}

// Write writes a plan's records as an archive file. It removes nothing.
func (a *Archiver) Write(ctx context.Context, w io.Writer, plan Plan) error {
	contents, err := chain.EncodeContents(a.storage.Key, plan.Parts)
	if err != nil {
		return err
	}
	out := bufio.NewWriterSize(w, writeBuffer) // After an error, every later Write and Flush returns it too.
	_, _ = out.Write(append(contents, '\n'))
	for _, p := range plan.Parts {
		_, _ = out.Write(append(p.Heading(), '\n'))
		blocks := a.storage.Read(p.Extent())
		for block, ok := blocks.NextBlock(ctx); ok; block, ok = blocks.NextBlock(ctx) {
			if _, err := out.Write(block.Data); err != nil {
				return err
			}
		}
		if err := blocks.Err(); err != nil {
			return fmt.Errorf("write an archive: %w", err)
		}
	}
	return out.Flush()
}

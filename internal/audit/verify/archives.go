package verify

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"

	"gatehouse/internal/audit/chain"
)

const (
	readBuffer = 128 << 10
	// maxArchiveLine is far above any record, and holds the contents of 40,000 chains.
	maxArchiveLine = 16 << 20
)

// Archive checks an archive file against its own contents, and returns the parts that it holds.
// It reads nothing from the store. The error is [chain.ErrNotArchive] for a file that cannot be read as one.
func Archive(ctx context.Context, storage chain.Storage, file io.Reader) (Report, []chain.Part, error) {
	v := &verifier{opts: Options{Archives: file}, storage: storage}
	if err := v.checkArchives(ctx); err != nil {
		return Report{}, nil, err
	}
	v.report.OK = len(v.report.Problems) == 0
	return v.report, v.parts, nil
}

// archiveLines reads archive files a line at a time.
type archiveLines struct {
	*bufio.Scanner
	more bool // whether there is a current line
}

func (a *archiveLines) next() { a.more = a.Scan() }

func (a *archiveLines) startsWith(start string) bool {
	return a.more && bytes.HasPrefix(a.Bytes(), []byte(start))
}

// failure returns the error that ended the reading early, if one did.
func (a *archiveLines) failure() error {
	if err := a.Err(); err != nil {
		return fmt.Errorf("%w: it cannot be read to its end (%w)", chain.ErrNotArchive, err)
	}
	return nil
}

// checkArchives checks each archive against its own contents. There must be at least one.
func (v *verifier) checkArchives(ctx context.Context) error {
	lines := &archiveLines{Scanner: bufio.NewScanner(v.opts.Archives)}
	lines.Buffer(make([]byte, readBuffer), maxArchiveLine)
	lines.next()
	for {
		parts, err := chain.DecodeContents(v.storage.Key, lines.Bytes())
		if err != nil {
			return cmp.Or(lines.failure(), err)
		}
		lines.next()
		if err := v.checkParts(ctx, lines, parts); err != nil {
			return err
		}
		v.parts = append(v.parts, parts...)
		if !lines.more {
			return lines.failure()
		}
	}
}

// checkParts reads up to the next archive. A line counts for the part whose heading
// it follows, so one that has no place there is reported as edited.
func (v *verifier) checkParts(ctx context.Context, lines *archiveLines, parts []chain.Part) error {
	if len(parts) == 0 {
		return nil
	}
	checkers := make([]*checker, len(parts))
	byHeading := map[string]*checker{}
	for i, p := range parts {
		heads := []chain.Head{p.Last()}
		for _, h := range v.opts.Heads {
			if h.Chain == p.Chain && h.Seq <= p.Through.Seq {
				heads = append(heads, h)
			}
		}
		checkers[i] = newChecker(v.storage.Key, p.Chain, p.After, heads, &v.report)
		byHeading[string(p.Heading())] = checkers[i]
	}
	current := checkers[0]
	for ; lines.more && !lines.startsWith(chain.ArchiveStart); lines.next() {
		if err := ctx.Err(); err != nil {
			return err
		}
		if lines.startsWith(chain.PartStart) && byHeading[lines.Text()] != nil {
			current = byHeading[lines.Text()]
			continue
		}
		v.countRecord()
		current.take(chain.ParseLine(bytes.Clone(lines.Bytes()))) // The scanner reuses its buffer.
	}
	for _, c := range checkers {
		head := c.finish()
		if v.opts.Alone {
			v.report.Heads = append(v.report.Heads, head)
		}
	}
	return nil
}

// checkArchivesCover checks that the archives hold a chain from its start to its
// anchor, where the store takes over. They may overlap.
func (v *verifier) checkArchivesCover(id string, anchor chain.Anchor) {
	// An empty part at the anchor makes a gap just before it show like any other.
	parts := []chain.Part{{After: anchor, Through: anchor}}
	for _, p := range v.parts {
		if p.Chain == id {
			parts = append(parts, p)
		}
	}
	slices.SortStableFunc(parts, func(a, b chain.Part) int { return cmp.Compare(a.After.Seq, b.After.Seq) })
	var covered chain.Anchor
	for _, p := range parts {
		switch {
		case p.After.Seq > anchor.Seq: // The store holds what lies between.
		case p.After.Seq > covered.Seq:
			v.report.add(Problem{Fault: NotGiven, Chain: id, Seq: covered.Seq + 1, Through: p.After.Seq})
		case p.After.Seq == covered.Seq && p.After.MAC != covered.MAC:
			v.report.add(Problem{Fault: Edited, Chain: id, Seq: covered.Seq})
		}
		if p.Through.Seq > covered.Seq {
			covered = p.Through
		}
	}
}

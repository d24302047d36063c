package audit

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"crypto/hmac"
	"errors"
	"fmt"
	"slices"

	"github.com/go-json-experiment/json"
)

// ErrNotArchive means that a file cannot be read as an archive of this deployment's.
var ErrNotArchive = errors.New("the file is not an audit archive that this server's key signed")

// maxArchiveLine is far above any record, and the contents of 40,000 chains.
const maxArchiveLine = 16 << 20

// archiveLines reads files a line at a time.
type archiveLines struct {
	*bufio.Scanner
	more bool // whether there is a current line
}

func (a *archiveLines) next() { a.more = a.Scan() }

func (a *archiveLines) at(start string) bool {
	return a.more && bytes.HasPrefix(a.Bytes(), []byte(start))
}

// checkArchives checks each archive against its own contents.
func (v *verifier) checkArchives(ctx context.Context) error {
	lines := &archiveLines{Scanner: bufio.NewScanner(v.Archives)}
	lines.Buffer(make([]byte, writeBuffer), maxArchiveLine)
	lines.next()
	for first := true; first || lines.more; first = false {
		parts, err := v.log.readContents(lines.Bytes())
		if err != nil {
			return cmp.Or(readFailure(lines), err)
		}
		lines.next()
		if err := v.checkParts(ctx, lines, parts); err != nil {
			return err
		}
		v.parts = append(v.parts, parts...)
	}
	return readFailure(lines)
}

func readFailure(lines *archiveLines) error {
	if err := lines.Err(); err != nil {
		return fmt.Errorf("%w: it cannot be read to its end (%w)", ErrNotArchive, err)
	}
	return nil
}

func (l *Log) readContents(text []byte) ([]Part, error) {
	var c contents
	if json.Unmarshal(text, &c) != nil || c.Format != archiveFormat {
		return nil, fmt.Errorf("%w: its first line does not list its contents", ErrNotArchive)
	}
	mac, err := l.signParts(c.Parts)
	if err == nil && !hmac.Equal([]byte(mac), []byte(c.MAC)) {
		err = fmt.Errorf("%w: its first line was changed, or it comes from another deployment", ErrNotArchive)
	}
	return c.Parts, err
}

// checkParts reads to the next archive. A line counts for the part whose name
// it follows, so one that has no place there is reported as edited.
func (v *verifier) checkParts(ctx context.Context, lines *archiveLines, parts []Part) error {
	if len(parts) == 0 {
		return nil
	}
	checks := make([]*check, len(parts))
	byLine := map[string]*check{}
	for i, p := range parts {
		heads := []Head{p.last()}
		for _, h := range v.Heads {
			if h.Chain == p.Chain && h.Seq <= p.Through.Seq {
				heads = append(heads, h)
			}
		}
		checks[i] = v.log.newCheck(p.Chain, p.After, heads, &v.report)
		byLine[string(partLine(p.Chain))] = checks[i]
	}
	for current := checks[0]; lines.more && !lines.at(ArchiveStart); lines.next() {
		if err := ctx.Err(); err != nil {
			return err
		}
		if lines.at(partStart) && byLine[lines.Text()] != nil {
			current = byLine[lines.Text()]
		} else {
			v.take(current, parseLine(bytes.Clone(lines.Bytes()))) // a check keeps its last line
		}
	}
	for _, c := range checks {
		c.finish()
		if v.Alone {
			v.report.Heads = append(v.report.Heads, c.head)
		}
	}
	return nil
}

// checkJoins checks that the archives hold a chain from its start to where the
// store takes over. They may overlap.
func (v *verifier) checkJoins(chain string, stored anchor) {
	parts := []Part{{After: stored, Through: stored}}
	for _, p := range v.parts {
		if p.Chain == chain {
			parts = append(parts, p)
		}
	}
	slices.SortStableFunc(parts, func(a, b Part) int { return cmp.Compare(a.After.Seq, b.After.Seq) })
	var covered anchor
	for _, p := range parts {
		switch {
		case p.After.Seq > stored.Seq: // the store holds what lies between
		case p.After.Seq > covered.Seq:
			v.report.add(Problem{Fault: NotGiven, Chain: chain, Seq: covered.Seq + 1, Through: p.After.Seq})
		case p.After.Seq == covered.Seq && p.After.MAC != covered.MAC:
			v.report.add(Problem{Fault: Edited, Chain: chain, Seq: covered.Seq})
		}
		if p.Through.Seq > covered.Seq {
			covered = p.Through
		}
	}
}

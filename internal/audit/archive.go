package audit

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"gatehouse/internal/store"
)

// ErrKept means that Trim refused an archive, and removed nothing.
var ErrKept = errors.New("nothing was removed")

// An archive is JSON Lines: its signed contents, and then for each part a line
// that names the chain, and the chain's records exactly as they were stored.
type contents struct {
	Format int    `json:"gatehouse_audit_archive"`
	Parts  []Part `json:"parts"`
	MAC    string `json:"mac"`
}

const (
	archiveFormat = 1
	// ArchiveStart is how every archive begins.
	ArchiveStart = `{"gatehouse_audit_archive":`
	partStart    = `{"chain":`
)

// A Part is a run of one chain's records in an archive.
type Part struct {
	Chain   string `json:"chain"`
	After   anchor `json:"after"`
	Through anchor `json:"through"`
}

func (p Part) last() Head { return Head{Chain: p.Chain, Seq: p.Through.Seq, MAC: p.Through.MAC} }

func (l *Log) signParts(parts []Part) (string, error) {
	text, err := json.Marshal(parts)
	return l.key.Digest("audit archive", text), err
}

// A Plan is what can be archived.
type Plan struct {
	Parts []Part
	// Held says, for each chain that keeps records which are old enough, why.
	Held []string
}

// Records counts the records in the plan's parts.
func (p Plan) Records() (n int64) {
	for _, part := range p.Parts {
		n += part.Through.Seq - part.After.Seq
	}
	return n
}

// PlanArchive chooses the records written before a time. Within each chain it
// stops at the first that a follower has yet to get, and at the first call whose
// outcome is still to come.
func (l *Log) PlanArchive(ctx context.Context, before time.Time) (Plan, error) {
	plan, err := l.planArchive(ctx, before)
	if err != nil {
		return Plan{}, fmt.Errorf("plan an archive: %w", err)
	}
	return plan, nil
}

func (l *Log) planArchive(ctx context.Context, before time.Time) (plan Plan, _ error) {
	m := l.now()
	anchors, err := l.anchors(ctx)
	if err != nil {
		return plan, err
	}
	followers, err := l.store.List(ctx, followerKind, "")
	if err != nil {
		return plan, err
	}
	segments, err := l.segments(ctx, &m)
	if err != nil {
		return plan, err
	}
	byChain := map[string][]*segment{}
	for _, s := range segments {
		byChain[chainID(s.extent)] = append(byChain[chainID(s.extent)], s)
	}
	for _, s := range segments {
		e := s.extent
		chain := chainID(s.extent)
		after, registered := anchors[chain]
		if !registered || s != byChain[chain][0] {
			continue
		}
		end, err := l.seek(ctx, e, appendTime(nil, before))
		if err != nil {
			return plan, err
		}
		end, why, err := l.holdBack(ctx, byChain[chain], followers, end, &m)
		if err != nil {
			return plan, err
		}
		if why != "" {
			plan.Held = append(plan.Held, fmt.Sprintf("chain %s stops where %s", chain, why))
		}
		e.Last = end - 1
		if e.Last >= e.First {
			part, err := l.part(ctx, e, after)
			if err != nil {
				return plan, err
			}
			plan.Parts = append(plan.Parts, part)
		}
	}
	return plan, nil
}

// holdBack returns the first block of a chain that must stay, if that is before end, and why.
func (l *Log) holdBack(
	ctx context.Context,
	segments []*segment,
	followers []store.Record,
	end int64,
	m *moment,
) (_ int64, why string, _ error) {
	e := segments[0].extent
	for _, r := range followers {
		if next := max(e.First, bookmarkIn(r)[chainID(e)]+1); next < end {
			end = next
			why = fmt.Sprintf("the webhook %q has yet to get the records", r.Key)
		}
	}
	for _, s := range segments {
		if s.First >= end || !s.Unsettled {
			continue
		}
		if err := l.load(ctx, s, m); err != nil {
			return 0, "", err
		}
		if err := l.settle(ctx, s, m); err != nil {
			return 0, "", err
		}
		for _, a := range s.Awaited {
			if r := s.row(a.Row); s.holds(r) && s.block(r) < end {
				end = s.block(r)
				why = fmt.Sprintf("the call %q has no outcome yet", a.ID)
			}
		}
		s.unload()
	}
	return end, why, nil
}

func (l *Log) part(ctx context.Context, e store.Extent, after anchor) (Part, error) {
	last, err := l.lastLine(ctx, e.Log, e.Last)
	if err != nil {
		return Part{}, err
	}
	if !newSigner(l.key, chainID(e)).signed(last) {
		return Part{}, fmt.Errorf("%w, because the log is not as it was written: run `gatehouse audit verify`", ErrKept)
	}
	o, err := l.openingOf(ctx, e)
	return Part{chainID(e), after, anchor{e.Last, last.seq, string(last.mac()), cmp.Or(after.Vouches, o.After)}}, err
}

// WriteArchive writes a plan's records. It removes nothing; Trim does.
func (l *Log) WriteArchive(ctx context.Context, w io.Writer, plan Plan) error {
	mac, err := l.signParts(plan.Parts)
	if err != nil {
		return err
	}
	first, err := json.Marshal(contents{archiveFormat, plan.Parts, mac})
	if err != nil {
		return err
	}
	out := bufio.NewWriterSize(w, writeBuffer) // it keeps its first error
	_, _ = out.Write(append(first, '\n'))
	for _, p := range plan.Parts {
		_, _ = out.Write(append(partLine(p.Chain), '\n'))
		lines := cursor{store: l.store, span: store.Extent{Log: logPrefix + p.Chain, First: p.After.Block + 1, Last: p.Through.Block}}
		for lines.fetch(ctx) {
			for _, b := range lines.blocks {
				if _, err := out.Write(b.Data); err != nil {
					return err
				}
			}
		}
		if lines.err != nil {
			return fmt.Errorf("write an archive: %w", lines.err)
		}
	}
	return out.Flush()
}

func partLine(chain string) []byte { return append(appendQuoted([]byte(partStart), chain), '}') }

// Trimmed says what Trim did.
type Trimmed struct {
	// Records is how many the archive holds, and Removed how many of them were still in the store.
	Records int64 `json:"records"`
	Removed int64 `json:"removed"`
}

// Trim verifies an archive, and only then removes its records from the store,
// as the work of actor. If it is interrupted, the log still verifies, and Trim
// with the same archive finishes.
func (l *Log) Trim(ctx context.Context, archive io.Reader, actor string) (Trimmed, error) {
	ctx = store.WithNeed(ctx, store.Recovery)
	v := &verifier{Verification: Verification{Archives: archive}, log: l}
	if err := v.checkArchives(ctx); err != nil {
		return Trimmed{}, err
	}
	if problems := v.report.Problems; len(problems) > 0 {
		return Trimmed{}, fmt.Errorf("%w, because the archive does not verify: %s", ErrKept, problems[0])
	}
	done := Trimmed{Records: v.report.Records}
	var err error
	if done.Removed, err = l.removable(ctx, v.parts); err != nil {
		return Trimmed{}, err
	}
	if done.Removed > 0 {
		var chains []string
		for _, p := range v.parts {
			chains = append(chains, fmt.Sprintf("%s through %d", p.Chain, p.Through.Seq))
		}
		err = l.EventAhead(ctx, Event{Kind: "audit_archived", Actor: actor, Detail: map[string]string{
			"records": strconv.FormatInt(done.Removed, 10), "chains": strings.Join(chains, ", "),
		}})
	}
	for _, p := range v.parts {
		if err == nil {
			err = l.trimPart(ctx, p)
		}
	}
	if err != nil {
		return Trimmed{}, fmt.Errorf("remove archived records: %w", err)
	}
	return done, nil
}

// removable counts the parts' records that are in the store, and refuses parts
// whose removal would lose anything.
func (l *Log) removable(ctx context.Context, parts []Part) (records int64, _ error) {
	anchors, err := l.anchors(ctx)
	if err != nil {
		return 0, err
	}
	followers, err := l.store.List(ctx, followerKind, "")
	if err != nil {
		return 0, err
	}
	for _, p := range parts {
		at := anchors[p.Chain]
		if at.Seq >= p.Through.Seq {
			continue
		}
		last, err := l.lastLine(ctx, logPrefix+p.Chain, p.Through.Block)
		if err != nil {
			return 0, err
		}
		if p.After.Seq > at.Seq || last.seq == 0 || string(last.mac()) != p.Through.MAC {
			return 0, fmt.Errorf("%w, because the archive does not begin where the store's chain %q does: make a new one", ErrKept, p.Chain)
		}
		for _, r := range followers {
			if bookmarkIn(r)[p.Chain] < p.Through.Block {
				return 0, fmt.Errorf(
					"%w, because the webhook %q has yet to get some of these records: try again when it has",
					ErrKept,
					r.Key,
				)
			}
		}
		records += p.Through.Seq - at.Seq
		anchors[p.Chain] = p.Through
	}
	return records, nil
}

// trimPart moves the chain's anchor, which is what takes the records out of the
// log, and then frees their space.
func (l *Log) trimPart(ctx context.Context, p Part) error {
	for {
		r, err := l.store.Get(ctx, registryKind, p.Chain)
		if at, _ := unseal[anchor](l, registryKind, r); err == nil && at.Seq < p.Through.Seq {
			err = l.putSealed(ctx, registryKind, r, p.Through)
		}
		if errors.Is(err, store.ErrConflict) {
			continue
		}
		if err == nil {
			err = l.store.Trim(ctx, logPrefix+p.Chain, p.Through.Block)
		}
		if err != nil {
			return err
		}
		return l.dropSegments(ctx, p.Chain, p.Through.Block)
	}
}

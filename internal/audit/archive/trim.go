package archive

import (
	"context"
	"fmt"
	"io"
	"strconv"
	"strings"

	"gatehouse/internal/audit"
	"gatehouse/internal/audit/chain"
	"gatehouse/internal/audit/query"
	"gatehouse/internal/audit/verify"
	"gatehouse/internal/store"
)

// Trimmed says what Trim did.
type Trimmed struct {
	// Records is how many the archive holds, and Removed how many of them were still in the store.
	Records int64 `json:"records"`
	Removed int64 `json:"removed"`
}

// Trim verifies an archive file, and only then removes its records from the store. The log records that
// as the work of actor. If Trim is interrupted, the log still verifies, and Trim with the same file finishes.
func (a *Archiver) Trim(ctx context.Context, file io.Reader, actor string) (Trimmed, error) {
	ctx = store.WithNeed(ctx, store.Recovery) // Archiving is how a full store gets room again.
	report, parts, err := verify.Archive(ctx, a.storage, file)
	if err != nil {
		return Trimmed{}, err
	}
	if !report.OK {
		return Trimmed{}, fmt.Errorf("%w, because the archive does not verify: %s", ErrKept, report.Problems[0])
	}
	removable, err := a.countRemovable(ctx, parts)
	if err != nil {
		return Trimmed{}, err
	}
	if removable > 0 {
		if err := a.log.EventAhead(ctx, archivedEvent(actor, parts, removable)); err != nil {
			return Trimmed{}, fmt.Errorf("remove archived records: %w", err)
		}
	}
	for _, p := range parts {
		if err := a.removePart(ctx, p); err != nil {
			return Trimmed{}, fmt.Errorf("remove archived records: %w", err)
		}
	}
	return Trimmed{Records: report.Records, Removed: removable}, nil
}

func archivedEvent(actor string, parts []chain.Part, records int64) audit.Event {
	var chains []string
	for _, p := range parts {
		chains = append(chains, fmt.Sprintf("%s through %d", p.Chain, p.Through.Seq))
	}
	detail := map[string]string{"records": strconv.FormatInt(records, 10), "chains": strings.Join(chains, ", ")}
	return audit.Event{Kind: "audit_archived", Actor: actor, Detail: detail}
}

// countRemovable counts the parts' records that are in the store. It returns ErrKept
// if removing them would lose anything.
func (a *Archiver) countRemovable(ctx context.Context, parts []chain.Part) (records int64, _ error) {
	anchors, err := a.storage.Anchors(ctx)
	if err != nil {
		return 0, err
	}
	followers, err := a.followers.List(ctx, "")
	if err != nil {
		return 0, err
	}
	for _, p := range parts {
		anchor := anchors[p.Chain]
		if anchor.Seq >= p.Through.Seq {
			continue
		}
		last, err := a.storage.LastLine(ctx, chain.LogPrefix+p.Chain, p.Through.Block)
		if err != nil {
			return 0, err
		}
		if p.After.Seq > anchor.Seq || last.Seq == 0 || string(last.MAC()) != p.Through.MAC {
			return 0, fmt.Errorf("%w, because the archive does not begin where the store's chain %q does: make a new one", ErrKept, p.Chain)
		}
		for _, follower := range followers {
			if follower.Bookmark[p.Chain] < p.Through.Block {
				return 0, fmt.Errorf("%w, because the webhook %q has yet to get some of these records: "+
					"try again when it has", ErrKept, follower.Name)
			}
		}
		records += p.Through.Seq - anchor.Seq
		anchors[p.Chain] = p.Through // The next part of this chain, if there is one, begins here.
	}
	return records, nil
}

// removePart moves the chain's anchor, which is what takes the records out of the
// log, and then frees their space.
func (a *Archiver) removePart(ctx context.Context, p chain.Part) error {
	if err := a.storage.AdvanceAnchor(ctx, p.Chain, p.Through); err != nil {
		return err
	}
	if err := a.storage.Store.Trim(ctx, chain.LogPrefix+p.Chain, p.Through.Block); err != nil {
		return err
	}
	return query.TrimIndex(ctx, a.storage, p.Chain, p.Through.Block)
}

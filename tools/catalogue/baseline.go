package catalogue

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	"gatehouse/internal/store"
	"gatehouse/policy"
	"gatehouse/tools"
)

// A Baseline is what has been accepted of one connector. It belongs to the
// connector and not to an account, so connecting afresh accepts nothing.
type Baseline struct {
	// Actions keeps an entry after its action has gone, so that it cannot come back milder.
	Actions map[string]acceptedAction `json:"actions"`
}

// An acceptedAction is what has been accepted of one action.
type acceptedAction struct {
	// Risk is the highest that the action has had since an admin last accepted it.
	Risk policy.Risk `json:"risk"`
	// RoseFrom is the accepted risk while Risk is a higher one that waits for an admin.
	RoseFrom policy.Risk `json:"rose_from,omitempty"`
	// OpenWorld is set if the action has been without `openWorldHint: false` since an admin last accepted it.
	OpenWorld bool `json:"open_world,omitzero"`
	// Digests are the accepted definitions: several where accounts differ, none for a new action.
	Digests []string `json:"digests,omitempty"`
	// Catalogue is the digest of a stored catalogue that holds one of them or, while Unseen is set, one of Seen.
	Catalogue string `json:"catalogue,omitempty"`
	// Unseen is set once a definition has come into use only because nothing is pinned. Seen holds those from before that.
	Unseen bool     `json:"unseen,omitzero"`
	Seen   []string `json:"seen,omitempty"`
}

// Baseline returns a connector's baseline, or nil. A changed one is another pointer.
func (l *Library) Baseline(connector string) *Baseline {
	b, _ := l.baselines.Lookup(connector)
	return b
}

// entry returns what is accepted of an action, which is the zero value for an unknown one. The receiver may be nil.
func (b *Baseline) entry(name string) acceptedAction {
	if b == nil {
		return acceptedAction{}
	}
	return b.Actions[name]
}

// AcceptedRisk returns the risk that an action was last accepted with, or "". The receiver may be nil.
func (b *Baseline) AcceptedRisk(name string) policy.Risk {
	entry := b.entry(name)
	return cmp.Or(entry.RoseFrom, entry.Risk)
}

// HasRise reports whether some action's higher risk waits for an admin. The receiver may be nil.
func (b *Baseline) HasRise() bool {
	if b == nil {
		return false
	}
	for _, entry := range b.Actions {
		if entry.RoseFrom != "" {
			return true
		}
	}
	return false
}

// accepts reports whether the action's definition is an accepted one. An operation that was accepted with no word on
// its keys stays so when it names them, since it can be sent only those that an account was given for that purpose.
func (e acceptedAction) accepts(a *tools.Action) bool {
	return slices.Contains(e.Digests, a.Digest) || a.KeylessDigest != "" && slices.Contains(e.Digests, a.KeylessDigest)
}

// hasClosed reports whether the action newly says `openWorldHint: false`. That exempts
// a read from the hold on outside addresses, so like a lower risk it waits for an admin.
func (e acceptedAction) hasClosed(a *tools.Action) bool {
	return e.OpenWorld && !e.accepts(a) && a.ClosedWorld()
}

// isUnseen reports whether a definition is in use that no admin has looked at.
func (e acceptedAction) isUnseen(a *tools.Action) bool {
	return e.Unseen && !slices.Contains(e.Seen, a.Digest)
}

// HasUnseen reports whether some definition was accepted without an admin looking at it. The receiver may be nil.
func (b *Baseline) HasUnseen() bool { return b != nil && anyUnseen(b.Actions) }

func anyUnseen(actions map[string]acceptedAction) bool {
	for _, entry := range actions {
		if entry.Unseen {
			return true
		}
	}
	return false
}

// raise records a higher risk, which then waits for an admin.
func (e *acceptedAction) raise(to policy.Risk) {
	e.RoseFrom = cmp.Or(e.RoseFrom, e.Risk)
	e.Risk = to
}

// newEntry starts the entry of an action that the baseline lacks. Rules ignore letter case and can
// follow a name to its collisions, so one that is riskier than a known action of that name has risen.
func (b *Baseline) newEntry(a *tools.Action) acceptedAction {
	entry := acceptedAction{Risk: a.Risk}
	if b == nil {
		return entry
	}
	for name := range b.Actions {
		if !strings.EqualFold(name, a.Name) && !strings.EqualFold(name, a.Base) {
			continue
		}
		risk := b.AcceptedRisk(name)
		if risk.Rank() < cmp.Or(entry.RoseFrom, a.Risk).Rank() {
			entry.RoseFrom = risk
		}
	}
	return entry
}

// updateBaseline brings a fetched catalogue into the baseline. The first catalogue is accepted as it is. After that a risk
// only rises, each rise waits for an admin, and a pinned connector has no definition accepted. Edited says that the source's
// settings have changed since its last fetch.
func (l *Library) updateBaseline(src Source, c *tools.Catalogue, edited bool) error {
	_, changed := l.Baseline(src.Connector).withCatalogue(src, c, edited)
	if !changed {
		return nil
	}
	_, err := l.baselines.Update(l.life, src.Connector, func(row *store.Row[Baseline]) error {
		var before *Baseline
		if row.Exists {
			before = &row.Value
		}
		row.Value.Actions, _ = before.withCatalogue(src, c, edited)
		return nil
	})
	return err
}

// withCatalogue returns the baseline's actions as updateBaseline leaves them. The receiver is nil before the first
// catalogue.
func (b *Baseline) withCatalogue(src Source, c *tools.Catalogue, edited bool) (next map[string]acceptedAction, changed bool) {
	next = map[string]acceptedAction{}
	if b != nil {
		maps.Copy(next, b.Actions)
	}
	for _, a := range c.Actions {
		entry, known := next[a.Name]
		own := src.Own[a.Source]
		rose := a.Risk.Rank() > entry.Risk.Rank()
		switch {
		case own && (!known || a.Risk != entry.Risk && (edited || !rose)):
			// The manifest's author wrote this risk. A rise with no edit comes from a new version's reading of the route.
			entry.Risk = a.Risk
			entry.RoseFrom = ""
			changed = true
		case !known:
			entry = b.newEntry(a)
			changed = true
		case rose:
			entry.raise(a.Risk)
			changed = true
		}
		if b != nil && !src.Pin && !own && !entry.Unseen && !entry.accepts(a) {
			entry.Unseen = true
			entry.Seen = entry.Digests
			changed = true
		}
		if !entry.OpenWorld && !a.ClosedWorld() {
			entry.OpenWorld = true
			changed = true
		}
		needsNoReview := (b == nil || !src.Pin || own) && a.Risk == entry.Risk && entry.RoseFrom == "" && !entry.hasClosed(a)
		if needsNoReview && !slices.Contains(entry.Digests, a.Digest) {
			kept := entry.Digests[max(len(entry.Digests)-maxVariants+1, 0):]
			entry.Digests = append(slices.Clone(kept), a.Digest)
			changed = true
		}
		next[a.Name] = entry
	}
	// Pointing at the latest catalogue lets older ones be dropped. While some change is unseen, an older one must
	// stay anyway, and moving the other actions on would keep one more catalogue for each further change.
	keepsOlder := anyUnseen(next)
	for _, a := range c.Actions {
		entry := next[a.Name]
		isLatest := len(entry.Digests) > 0 && entry.Digests[len(entry.Digests)-1] == a.Digest
		if isLatest && !entry.Unseen && (!keepsOlder || src.Own[a.Source]) {
			entry.Catalogue = c.Digest
			next[a.Name] = entry
		}
	}
	return next, changed || b == nil
}

// maxVariants bounds the definitions of one action that are remembered where nothing is pinned.
const maxVariants = 4

// Accept makes the named actions of these catalogues the accepted ones, with their present risks.
func (l *Library) Accept(ctx context.Context, connector string, current []*tools.Catalogue, names []string) error {
	fresh := map[string]acceptedAction{}
	for _, c := range current {
		for _, name := range names {
			a := c.Action(name)
			if a == nil {
				continue
			}
			entry, known := fresh[a.Name]
			if !known || a.Risk.Rank() > entry.Risk.Rank() {
				entry.Risk = a.Risk
			}
			entry.OpenWorld = entry.OpenWorld || !a.ClosedWorld()
			if !slices.Contains(entry.Digests, a.Digest) {
				entry.Digests = append(entry.Digests, a.Digest)
				entry.Catalogue = c.Digest
			}
			fresh[a.Name] = entry
		}
	}
	_, err := l.baselines.Update(ctx, connector, func(row *store.Row[Baseline]) error {
		if row.Value.Actions == nil {
			row.Value.Actions = map[string]acceptedAction{}
		}
		maps.Copy(row.Value.Actions, fresh)
		return nil
	})
	return err
}

// A Difference is one action that is not the same in two catalogues.
type Difference struct {
	Name string
	// Before is nil for an action that was added, and Now for one that was removed.
	Before, Now *tools.Action
}

// compare lists the actions that differ.
func compare(before, now *tools.Catalogue) []Difference {
	var differences []Difference
	for _, a := range now.Actions {
		old := before.Action(a.Name)
		if old == nil || old.Digest != a.Digest {
			differences = append(differences, Difference{Name: a.Name, Before: old, Now: a})
		}
	}
	for _, old := range before.Actions {
		if now.Action(old.Name) == nil {
			differences = append(differences, Difference{Name: old.Name, Before: old})
		}
	}
	return differences
}

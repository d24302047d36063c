package catalogue

import (
	"gatehouse/policy"
	"gatehouse/tools"
)

// A Standing is an action held against the baseline.
type Standing struct {
	// Risk is the action's own, or the higher one that it had before or has for another account.
	Risk policy.Risk
	// RoseFrom is the accepted risk while a higher one waits for an admin, and otherwise "".
	RoseFrom policy.Risk
	// ClosedWorld is set if the action says `openWorldHint: false`, unless that is a change which waits for an admin.
	ClosedWorld bool
	// Shown is the definition that the account's clients see.
	Shown *tools.Action
	// Held is set for a definition that a pinned connector has not had accepted.
	Held bool
	// Change is "new" or "changed" while something waits for an admin, and otherwise "".
	Change string
	// Unseen is set for a definition that is in use although no admin has looked at it.
	Unseen bool
}

// Review returns the standing of each of a catalogue's actions, in order, for an account with this history.
func (l *Library) Review(b *Baseline, c *tools.Catalogue, pin bool, history History) []Standing {
	standings := make([]Standing, len(c.Actions))
	stored := l.Definitions()
	for i, a := range c.Actions {
		entry := b.entry(a.Name)
		if entry.Risk != "" && a.Risk.Rank() > entry.Risk.Rank() {
			entry.raise(a.Risk) // Another replica's catalogue can arrive before its baseline.
		}
		s := Standing{Risk: a.Risk, RoseFrom: entry.RoseFrom, Shown: a, Held: pin && !entry.accepts(a), Unseen: entry.isUnseen(a)}
		if entry.Risk != "" {
			s.Risk = entry.Risk
		}
		s.ClosedWorld = a.ClosedWorld() && !entry.hasClosed(a)
		switch {
		case s.Held && len(entry.Digests) == 0:
			s.Change = "new"
		case s.Held, s.RoseFrom != "", s.Risk != a.Risk && !entry.accepts(a), entry.hasClosed(a):
			s.Change = "changed"
		}
		if s.Held {
			s.Shown = stored.find(history.catalogues[a.Name], a.Name)
		}
		if s.Shown == nil {
			s.Shown = a.Unreviewed()
		}
		standings[i] = s
	}
	return standings
}

// Definitions finds actions in stored catalogues, and reads each catalogue once. It is for one goroutine.
type Definitions struct {
	library *Library
	loaded  map[string]*tools.Catalogue
}

// Definitions returns a Definitions that has read nothing yet.
func (l *Library) Definitions() Definitions {
	return Definitions{library: l, loaded: map[string]*tools.Catalogue{}}
}

// Accepted returns a definition of an action as an admin last saw it, or as it first was, or nil. It may be any account's, so it is for admins only.
func (d Definitions) Accepted(b *Baseline, name string) *tools.Action {
	return d.find(b.entry(name).Catalogue, name)
}

// Listed returns the catalogue that is stored for an account at this address, or nil.
func (d Definitions) Listed(key, address string) *tools.Catalogue {
	stored, ok := d.library.listings.Lookup(key)
	if !ok || stored.Address != address {
		return nil
	}
	return d.catalogue(stored.Digest)
}

func (d Definitions) find(digest, name string) *tools.Action {
	c := d.catalogue(digest)
	if c == nil {
		return nil
	}
	return c.Action(name)
}

// catalogue returns the stored catalogue with this digest, or nil if it cannot be read.
func (d Definitions) catalogue(digest string) *tools.Catalogue {
	c, tried := d.loaded[digest]
	if !tried && digest != "" {
		c, _ = d.library.load(digest)
		d.loaded[digest] = c
	}
	return c
}

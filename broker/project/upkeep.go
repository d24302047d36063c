package project

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"gatehouse/broker/account"
	"gatehouse/policy/lint"
)

// settleTime is how long upkeep waits after a change, so that a burst of changes is handled in one round.
const settleTime = 20 * time.Millisecond

// A generation differs from an earlier one whenever some connection may have gone stale in between.
type generation struct {
	projects *snapshot
	// endings counts the accounts that were withdrawn, and the connections that were found stale in some other way.
	endings int64
}

// upkeep does what follows from changes and from time passing, so that no call has to.
func (l *Loader) upkeep() {
	tick := time.NewTicker(time.Second)
	defer tick.Stop()
	var swept generation
	patternsChecked := true
	for {
		select {
		case <-l.life.Done():
			return
		case <-tick.C:
			l.rereadSecrets()
			l.applyImports() // An import is applied as it arrives, unless the store fails just then.
			l.pool.refreshDue()
			if l.replicas.Compare(l.projects.Manifests()) {
				l.projects.Invalidate()
			}
			if !patternsChecked {
				l.warnOfPatterns()
				patternsChecked = true
			}
		case <-l.projects.invalidated:
			time.Sleep(settleTime)
			// Going through every connection is slow, so it is done only after a change that could have ended one.
			now := generation{projects: l.projects.inForce.Load(), endings: l.pool.endings()}
			if now != swept {
				l.closeStale()
				swept = now
			}
			l.projects.notifyObservers()
			patternsChecked = false
		}
	}
}

// closeStale closes the connections whose account or connector is gone or has changed.
func (l *Loader) closeStale() {
	// A spec's connection opens before its connector is in force, and would look stale during a load.
	l.mu.Lock()
	defer l.mu.Unlock()
	l.pool.closeStale()
}

// warnOfPatterns logs the patterns that match no known action, or that are not read as they look.
// Each is logged once for each load of its manifest.
func (l *Loader) warnOfPatterns() {
	for _, p := range l.projects.All() {
		known := map[string]lint.Connector{}
		for slug, sets := range l.pool.OpenActionSets(p).bySlug {
			known[slug] = lint.Connector{Actions: lintActions(sets)}
		}
		for _, finding := range lint.CheckPatterns(p.Manifest, known) {
			// The part in brackets names the connectors that are not listed yet. A change in it is no reason to warn again.
			message, _, _ := strings.Cut(finding.Message, " (")
			key := fmt.Sprint(finding.File, finding.Line, message)
			if !p.warned[key] {
				p.warned[key] = true
				l.log.Warn().Str("project", p.Project).Msg(finding.String())
			}
		}
	}
}

func lintActions(sets []*ActionSet) []lint.Action {
	var actions []lint.Action
	for _, set := range sets {
		for _, a := range set.Matchable() {
			actions = append(actions, lint.Action{Action: a})
		}
	}
	return actions
}

// rereadSecrets puts a project in force again when the file of one of its declared accounts has changed.
func (l *Loader) rereadSecrets() {
	l.mu.Lock()
	defer l.mu.Unlock()
	for i, p := range l.projects.All() {
		outdated := func(c *Connector) bool { return l.pool.accounts.Outdated(p.Manifest, c.Connector, c.Declared) }
		if !slices.ContainsFunc(p.Enabled, outdated) {
			continue
		}
		next, err := l.newProject(l.life, p.Manifest, p)
		if err != nil {
			l.log.Error().Err(err).Str("project", p.Project).Msg("could not take up a changed secret file")
			continue
		}
		l.projects.replace(i, next)
		for _, c := range next.Enabled {
			l.recordChangedAccounts(p.bySlug[c.Slug], c)
			l.pool.warm(c)
		}
		l.projects.Invalidate()
	}
}

// recordChangedAccounts records the declared accounts whose credential differs between two readings of one manifest.
func (l *Loader) recordChangedAccounts(before, now *Connector) {
	for i, a := range now.Declared {
		if a.Revision != before.Declared[i].Revision {
			l.audit.EventOrLog(account.Event("account_changed", "", now.Scope(""), a))
		}
	}
}

package broker

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"gatehouse/policy/lint"
)

// settleTime gathers a burst of changes into one round of upkeep.
const settleTime = 20 * time.Millisecond

// upkeep does what follows from changes and from time, away from any call. Going
// through every line is dear, so a change does it only if it could have ended one.
func (b *Broker) upkeep() {
	tick := time.NewTicker(time.Second)
	defer tick.Stop()
	pruned := standing{}
	warned := true
	var disagreements []string
	var bases map[string]string
	for {
		select {
		case <-b.life.Done():
			return
		case <-tick.C:
			b.rereadSecrets()
			b.takeUpImports() // any that the store kept from being taken up at once
			b.refreshLines()
			disagreements = b.compareManifests(disagreements)
			if disagreements == nil && b.spared.Swap(false) {
				b.Stir()
			}
			if !warned {
				b.warnUnmatched()
				warned = true
			}
			if err := b.approvals.Sweep(b.life); err != nil && b.life.Err() == nil {
				b.opts.Log.Error().Err(err).Msg("could not expire approvals")
			}
		case <-b.stirred:
			time.Sleep(settleTime)
			if now := b.standing(); now != pruned {
				b.pruneLines()
				pruned = now
			}
			b.observers.Lock()
			for _, f := range b.observers.list {
				f()
			}
			b.observers.Unlock()
			bases = b.cancelVoid(bases)
			warned = false
		}
	}
}

// A standing changes whenever some line may have gone out of force.
type standing struct {
	projects    *projects
	withdrawals int64
}

func (b *Broker) standing() standing {
	return standing{b.projects.Load(), b.accounts.Withdrawals() + b.latecomers.Load()}
}

// warnUnmatched logs, once for each manifest, the patterns that match no known action or are not read as they look.
func (b *Broker) warnUnmatched() {
	known := map[*setup]map[string]lint.Connector{}
	for _, p := range b.projects.Load().list {
		known[p.setup] = map[string]lint.Connector{}
	}
	seen := map[*menu]bool{}
	for c, l := range b.openLines() {
		m := b.menu(c, l)
		if m == nil || seen[m] || known[c.project] == nil {
			continue
		}
		seen[m] = true
		listed := known[c.project][c.Slug]
		for _, a := range m.actions() {
			listed.Actions = append(listed.Actions, lint.Action{Action: a})
		}
		known[c.project][c.Slug] = listed
	}
	for p, connectors := range known {
		for _, finding := range lint.CheckPatterns(p.Manifest, connectors) {
			// What follows a bracket names the connectors that are not listed yet, which is no reason to warn again.
			message, _, _ := strings.Cut(finding.Message, " (")
			key := fmt.Sprint(finding.File, finding.Line, message)
			if !p.warned[key] {
				p.warned[key] = true
				b.opts.Log.Warn().Str("project", p.Project).Msg(finding.String())
			}
		}
	}
}

// rereadSecrets puts a project in force again when one of its secret files has changed.
func (b *Broker) rereadSecrets() {
	b.loading.Lock()
	defer b.loading.Unlock()
	for i, p := range b.projects.Load().list {
		if !slices.ContainsFunc(p.connectors, func(c *connector) bool { return b.accounts.Outdated(p.Manifest, c.Connector, c.declared) }) {
			continue
		}
		fresh, err := b.newProject(b.life, p.Manifest, p)
		if err != nil {
			b.opts.Log.Error().Err(err).Str("project", p.Project).Msg("could not take up a changed secret file")
			continue
		}
		b.replaceProject(i, fresh)
		for _, c := range fresh.connectors {
			for n, a := range c.declared {
				if a.Revision != p.bySlug[c.Slug].declared[n].Revision {
					b.event("account_changed", p.Project, "", accountDetail(c.scope(""), a))
				}
			}
			b.warm(c)
		}
		b.Stir()
	}
}

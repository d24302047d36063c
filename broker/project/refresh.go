package project

import (
	"context"
	"time"

	"gatehouse/broker/account"
	"gatehouse/internal/audit"
	"gatehouse/internal/errkind"
	"gatehouse/tools/catalogue"
)

// This file keeps the connections' catalogues up to date.

const (
	// retryAfter spaces the attempts at a catalogue that could not be fetched.
	retryAfter = 15 * time.Second
	// inUseFor is how long after its last use a person's own catalogue is still kept fresh.
	inUseFor = time.Hour
	// SyncPatience is how long a person's command waits for a catalogue.
	SyncPatience = 30 * time.Second
	// connectPatience is how long connecting an account waits for its catalogue, so that its tools are there at once.
	connectPatience = 10 * time.Second
)

// refreshDue starts a fetch of each catalogue that is due for one.
func (p *Pool) refreshDue() {
	for _, conn := range p.connections() {
		if p.lostAddress(conn) {
			p.foundStale()
			continue
		}
		inUse := time.Since(time.Unix(conn.lastUsed.Load(), 0)) < inUseFor
		personal := conn.key.scope.Owner != ""
		if conn.entry == nil || personal && !inUse {
			continue
		}
		maxAge := p.refreshEvery
		state := conn.entry.State()
		if state.Err != nil && !state.Unauthorized && inUse {
			maxAge = min(maxAge, retryAfter)
		}
		if conn.files.changed() {
			conn.entry.Refresh()
		}
		conn.entry.Freshen(maxAge)
	}
}

// Sync fetches these accounts' catalogues again, and waits for them.
func (p *Pool) Sync(ctx context.Context, c *Connector, accounts []*account.Account) error {
	var fetches []<-chan struct{}
	for _, conn := range p.ReachWith(c, accounts).connections {
		fetches = append(fetches, conn.entry.Refresh())
	}
	deadline := time.Now().Add(SyncPatience)
	for _, fetch := range fetches {
		await(ctx, fetch, time.Until(deadline))
		select {
		case <-fetch:
		default:
			return errkind.Errorf(errkind.ErrConflict,
				"%s has not listed its actions within %s: check that it is up, and sync again", c.Slug, SyncPatience)
		}
	}
	return nil
}

// TryAccount fetches the catalogue of an account that has just been connected, and waits a while for it.
// That shows whether the credential works. An account at a described connector has no catalogue to fetch.
func (p *Pool) TryAccount(ctx context.Context, c *Connector, a *account.Account) {
	if c.Kind == Described {
		return
	}
	fetch, _ := p.Connection(c, a).entry.Freshen(connectPatience)
	await(ctx, fetch, connectPatience)
}

// afterFetch logs what a fetch of a catalogue found, and announces it if that is news.
func (p *Pool) afterFetch(key connectionKey, label string, before, now *catalogue.State) {
	log := p.log.With().Str("connector", key.scope.Connector).Str("account", label).Logger()
	if now.Err != nil && before.Err == nil {
		hasCredential := key.revision != ""
		if now.Unauthorized && !hasCredential {
			log.Info().Msg("needs an account: connect one to see its actions")
		} else {
			log.Warn().Err(now.Err).Msg("could not list its actions")
		}
	}
	if now.Catalogue == before.Catalogue {
		if now.Unauthorized != before.Unauthorized {
			p.projects.Invalidate()
		}
		return
	}
	if key.account == specAccountID {
		p.onImport()
	}
	for _, skip := range now.Catalogue.Skipped {
		log.Debug().Str("name", skip.Name).Str("reason", skip.Reason).Msg("skipped")
	}
	if n := len(now.Catalogue.Skipped); n > 0 {
		log.Warn().Msgf("skipped %d of its actions: `gatehouse connectors show %s` says why", n, key.scope.Connector)
	}
	p.projects.Invalidate()
}

// recordDifferences writes an audit event for each action that a fetch found added, changed or removed.
func (p *Pool) recordDifferences(key connectionKey, differences []catalogue.Difference) {
	for _, d := range differences {
		event := differenceEvent(key, d)
		if key.scope.Owner == "" {
			p.audit.EventOrLog(event)
			continue
		}
		// A member can change what their own account lists at will, by changing
		// its credential. So these events count against that person's room in the log.
		if err := p.audit.SideEffect(key.scope.Owner, event); err != nil {
			p.log.Error().Err(err).Str("event", event.Kind).Msg("could not write to the audit log")
		}
	}
}

func differenceEvent(key connectionKey, d catalogue.Difference) audit.Event {
	event := audit.Event{
		Kind:    "action_changed",
		Project: key.scope.Project,
		Detail:  map[string]string{"action": key.scope.Connector + "." + d.Name, "connection_id": key.account},
	}
	if d.Before == nil {
		event.Kind = "action_added"
	} else {
		event.Detail["risk_before"] = string(d.Before.Risk)
		event.Detail["digest_before"] = d.Before.Digest
	}
	if d.Now == nil {
		event.Kind = "action_removed"
	} else {
		event.Detail["risk"] = string(d.Now.Risk)
		event.Detail["digest"] = d.Now.Digest
	}
	return event
}

package broker

import (
	"context"
	"crypto/rand"
	"iter"
	"maps"
	"slices"
	"sync/atomic"
	"time"

	"gatehouse/broker/account"
	"gatehouse/internal/audit"
	"gatehouse/tools"
	"gatehouse/tools/catalogue"
)

const (
	// retryAfter spaces the attempts at a catalogue that could not be fetched.
	retryAfter = 15 * time.Second
	// inUseFor is how long after its last use a person's catalogue is still kept fresh.
	inUseFor = time.Hour
)

// A line is one account's way to one connector: its credential and its catalogue.
// It outlasts a reload that leaves the connector's settings alone, and so do its sessions.
type line struct {
	key      lineKey
	target   *tools.Target
	provider tools.Provider
	// entry is nil for an account at a described connector, whose spec's line has the catalogue.
	entry *catalogue.Entry
	files sourceFiles
	end   context.CancelCauseFunc
	menu  atomic.Pointer[menu]
	// secrets is nil until a call has been recorded.
	secrets atomic.Pointer[lineSecrets]
	// used is when a caller last needed the line, in Unix seconds.
	used atomic.Int64
}

type lineKey struct {
	scope                       account.Scope
	account, revision, settings string
}

func (k lineKey) stored() string { return k.scope.Project + "/" + k.scope.Connector + "/" + k.account }

// line returns the account's line, opening it on first use.
func (b *Broker) line(c *connector, a *account.Account) *line {
	key := lineKey{c.scope(a.Owner), a.ID, a.Revision, c.settings}
	if a.ID == specAccount {
		key.settings = c.specSettings
	}
	b.linesMu.RLock()
	l := b.lines[key]
	b.linesMu.RUnlock()
	if l == nil {
		l = b.openLine(key, c, a)
	}
	l.touch()
	return l
}

func (l *line) touch() {
	if now := time.Now().Unix(); l.used.Load() != now {
		l.used.Store(now)
	}
}

func (b *Broker) openLine(key lineKey, c *connector, a *account.Account) *line {
	l := &line{key: key, provider: b.watched(key, c, a)}
	life, end := context.WithCancelCause(b.life)
	l.target = b.target(life, key, c, a, l.refresh)
	l.end = end
	l.target.Reading = l.files.note
	if c.spec == nil {
		l.entry = b.library.Entry(catalogue.Source{
			Key: key.stored(), Connector: c.key, Address: c.source, Pin: c.Pin, Own: c.RouteNames(),
			Fetch: func(ctx context.Context) (*tools.Listing, error) { return l.provider.Discover(ctx, l.target) },
			Fetched: func(before, now *catalogue.State, changes []catalogue.Difference) {
				b.fetched(key, a.Label, before, now)
				b.recordDifferences(key, changes)
			},
		})
	}
	b.linesMu.Lock()
	defer b.linesMu.Unlock()
	if rival := b.lines[key]; rival != nil {
		l.close()
		return rival
	}
	b.lines[key] = l
	if b.behind(key) == nil {
		b.latecomers.Add(1)
		b.Stir()
	}
	l.refresh()
	return l
}

func (l *line) refresh() {
	if l.entry != nil {
		l.entry.Refresh()
	}
}

func (l *line) close() {
	if l.entry != nil {
		l.entry.Close()
	}
	l.end(tools.ErrWithdrawn)
}

func (b *Broker) target(life context.Context, key lineKey, c *connector, a *account.Account, changed func()) *tools.Target {
	t := &tools.Target{
		Key:  key.stored() + "/" + key.revision + "/" + key.settings,
		Life: life, Connector: c.Connector, Dir: c.project.Dir, MaxResult: b.opts.MaxResult, MaxSpec: b.opts.MaxSpec,
		Client: b.opts.Guard.Client(egressScope(c)), Credential: b.credentialOf(life, c, a), Changed: changed,
		Owner: personalHolder(key.scope.Owner), Memory: b.opts.Memory,
	}
	if c.vendor != nil {
		t.Remote = b.remoteOf(c, a)
	}
	return t
}

// anonymousTarget is for asking a connector something with no account, apart from every line.
func (b *Broker) anonymousTarget(life context.Context, c *connector) *tools.Target {
	return b.target(life, lineKey{scope: c.scope(""), revision: rand.Text()}, c, &account.Account{}, func() {})
}

// warm opens the lines of a connector's project accounts, so that their catalogues are there when asked for.
func (b *Broker) warm(c *connector) {
	if c.provider == nil {
		b.opts.Log.Warn().Str("connector", c.Slug).Msg("unavailable: " + c.unavailable)
		return
	}
	b.reachOf(c, b.projectAccounts(c))
}

// openLines yields each line that is still in force, with its connector.
func (b *Broker) openLines() iter.Seq2[*connector, *line] {
	return func(yield func(*connector, *line) bool) {
		for _, l := range b.allLines() {
			if c := b.behind(l.key); c != nil && !yield(c, l) {
				return
			}
		}
	}
}

// AccountsInUse counts the accounts that have been used or listed since the start.
func (b *Broker) AccountsInUse() int {
	b.linesMu.RLock()
	defer b.linesMu.RUnlock()
	return len(b.lines)
}

func (b *Broker) allLines() []*line {
	b.linesMu.RLock()
	defer b.linesMu.RUnlock()
	return slices.Collect(maps.Values(b.lines))
}

// behind returns the connector that a line leads to, or nil if it or the account has changed.
func (b *Broker) behind(key lineKey) *connector {
	c := b.connector(key.scope.Project, key.scope.Connector)
	if c != nil && c.spec != nil && c.spec.key == key {
		return c
	}
	if c == nil || c.settings != key.settings {
		return nil
	}
	accounts := b.accounts.In(key.scope)
	if key.scope.Owner == "" {
		accounts = b.projectAccounts(c)
	}
	for _, a := range accounts {
		if a.ID == key.account && b.screened(c, a).Revision == key.revision {
			return c
		}
	}
	return nil
}

// pruneLines closes the lines of accounts and connectors that are gone or changed.
func (b *Broker) pruneLines() {
	b.loading.Lock() // a spec's line opens before its connector is in force
	defer b.loading.Unlock()
	for _, l := range b.allLines() {
		if c := b.behind(l.key); c == nil {
			b.linesMu.Lock()
			delete(b.lines, l.key)
			b.linesMu.Unlock()
			l.close()
		}
	}
}

// refreshLines fetches the catalogues that are due.
func (b *Broker) refreshLines() {
	for _, l := range b.allLines() {
		if b.lostAddress(l) {
			b.latecomers.Add(1)
			b.Stir()
			continue
		}
		idle := time.Since(time.Unix(l.used.Load(), 0))
		if l.entry == nil || l.key.scope.Owner != "" && idle > inUseFor {
			continue
		}
		due := b.opts.Refresh
		if state := l.entry.State(); state.Err != nil && !state.Unauthorized && idle < inUseFor {
			due = min(due, retryAfter)
		}
		if l.files.changed() {
			l.entry.Refresh()
		}
		l.entry.Freshen(due)
	}
}

// fetched logs what a fetch of a catalogue found, and acts on it.
func (b *Broker) fetched(key lineKey, label string, before, now *catalogue.State) {
	log := b.opts.Log.With().Str("connector", key.scope.Connector).Str("account", label).Logger()
	switch {
	case now.Err == nil || before.Err != nil:
	case now.Unauthorized && key.revision == "":
		log.Info().Msg("needs an account: connect one to see its actions")
	default:
		log.Warn().Err(now.Err).Msg("could not list its actions")
	}
	if now.Catalogue == before.Catalogue && now.Unauthorized == before.Unauthorized {
		return
	}
	defer b.Stir()
	if now.Catalogue == before.Catalogue {
		return
	}
	if key.account == specAccount {
		b.takeUpImports()
	}
	for _, skip := range now.Catalogue.Skipped {
		log.Debug().Str("name", skip.Name).Str("reason", skip.Reason).Msg("skipped")
	}
	if n := len(now.Catalogue.Skipped); n > 0 {
		log.Warn().Msgf("skipped %d of its actions: `gatehouse connectors show %s` says why", n, key.scope.Connector)
	}
}

func (b *Broker) recordDifferences(key lineKey, differences []catalogue.Difference) {
	for _, d := range differences {
		kind := "action_changed"
		detail := map[string]string{"action": key.scope.Connector + "." + d.Name, "connection_id": key.account}
		if d.Before == nil {
			kind = "action_added"
		} else {
			detail["risk_before"], detail["digest_before"] = string(d.Before.Risk), d.Before.Digest
		}
		if d.Now == nil {
			kind = "action_removed"
		} else {
			detail["risk"], detail["digest"] = string(d.Now.Risk), d.Now.Digest
		}
		if key.scope.Owner == "" {
			b.event(kind, key.scope.Project, "", detail)
			continue
		}
		// A member can change what their own account lists at will, by changing its credential.
		err := b.audit.SideEffect(key.scope.Owner, audit.Event{Kind: kind, Project: key.scope.Project, Detail: detail})
		if err != nil {
			b.opts.Log.Error().Err(err).Str("event", kind).Msg("could not write to the audit log")
		}
	}
}

// await waits for a fetch, for ctx, or for d to pass.
func await(ctx context.Context, fetch <-chan struct{}, d time.Duration) {
	if fetch == nil || d <= 0 {
		return
	}
	timer := time.NewTimer(d)
	defer timer.Stop()
	select {
	case <-fetch:
	case <-ctx.Done():
	case <-timer.C:
	}
}

// withoutWaiting returns a context that has ended, in which nothing waits for a catalogue.
func withoutWaiting(ctx context.Context) context.Context {
	ctx, cancel := context.WithCancel(ctx)
	cancel()
	return ctx
}

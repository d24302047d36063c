package broker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"sync"

	"gatehouse/broker/account"
	"gatehouse/internal/egress"
	"gatehouse/internal/seal"
	"gatehouse/policy/lint"
	"gatehouse/policy/manifest"
	"gatehouse/tools"
	"gatehouse/tools/oauth"
)

// ErrNeedsAccount is why Probe cannot list a connector that wants a credential.
var ErrNeedsAccount = errors.New("it needs a credential, and the manifest declares no account for it")

// A Prober reaches connectors that are not in force, as they would be reached, with no store.
type Prober struct {
	Providers map[string]tools.Provider
	Guard     *egress.Guard
	MaxSpec   int64
}

// Prober returns one with the broker's own providers and limits.
func (b *Broker) Prober() Prober { return Prober{b.opts.Providers, b.opts.Guard, b.opts.MaxSpec} }

func (p Prober) broker() *Broker {
	key := seal.NewRandom()
	opts := Options{Providers: p.Providers, Guard: p.Guard, MaxResult: DefaultMaxResult, MaxSpec: p.MaxSpec}
	return &Broker{opts: opts, key: key, accounts: account.Unstored(key), logins: oauth.Unstored()}
}

// Client returns the client that a connector would have in a project.
func (p Prober) Client(m *manifest.Manifest, c *manifest.Connector) *http.Client {
	return p.Guard.Client(egressScope(&connector{written: c, project: &setup{Manifest: m}}))
}

// List asks a connector of a known provider for its actions, with no credential.
// If it wants one, the error wraps tools.ErrUnauthorized.
func (p Prober) List(ctx context.Context, m *manifest.Manifest, written *manifest.Connector) (*tools.Catalogue, error) {
	life, end := context.WithCancel(ctx)
	defer end()
	b := p.broker()
	c := b.newConnector(&setup{Manifest: m}, written, nil)
	listing, err := c.provider.Discover(life, b.anonymousTarget(life, c))
	if err != nil {
		return nil, cmp.Or(context.Cause(ctx), err)
	}
	return tools.NewCatalogue(listing), nil
}

// Probe asks a manifest's enabled connectors for their actions, side by side and
// with no store, so the only credentials are those that the manifest declares.
// Both results are keyed by slug. The actions' Overridden is left out.
func Probe(
	ctx context.Context,
	m *manifest.Manifest,
	providers map[string]tools.Provider,
	guard *egress.Guard,
) (map[string]Stock, map[string]error) {
	b := Prober{Providers: providers, Guard: guard, MaxSpec: DefaultMaxSpec}.broker()
	listed := map[string]Stock{}
	failed := map[string]error{}
	var mu sync.Mutex
	var probes sync.WaitGroup
	for _, written := range m.Connectors {
		if !written.Enabled {
			continue
		}
		probes.Go(func() {
			stock, err := b.probe(ctx, b.newConnector(&setup{Manifest: m}, written, nil))
			mu.Lock()
			defer mu.Unlock()
			if err != nil {
				failed[written.Slug] = err
			} else {
				listed[written.Slug] = stock
			}
		})
	}
	probes.Wait()
	return listed, failed
}

// probe lists what any of the connector's accounts can do. It gives all or
// nothing, since part of a list would make good rules look unmatched.
func (b *Broker) probe(ctx context.Context, c *connector) (none Stock, _ error) {
	errNoAccount := fmt.Errorf("%w; a running server's `gatehouse connectors show %s` uses the stored ones", ErrNeedsAccount, c.Slug)
	accounts := b.accounts.Declared(c.project.Manifest, c.Connector, c.address)
	switch {
	case c.provider == nil:
		return none, errors.New(c.unavailable)
	case c.vendor != nil:
		return b.probeHosted(ctx, c)
	case described(c.Connector):
		accounts = []*account.Account{{ID: specAccount}}
	case len(accounts) > 0:
	case c.implicit == nil:
		return none, errNoAccount
	default:
		accounts = []*account.Account{c.implicit}
	}
	stock := Stock{Slug: c.Slug, Source: SourceOf(c.written), Actions: builtinActions()}
	seen := map[string]bool{}
	for _, a := range accounts {
		listing, err := c.provider.Discover(ctx, b.target(ctx, lineKey{scope: c.scope(""), account: a.ID}, c, a, func() {}))
		switch {
		case err == nil:
		case ctx.Err() != nil:
			return none, context.Cause(ctx)
		case a.ID == specAccount:
			return none, err
		case a != c.implicit:
			return none, fmt.Errorf("as the account %q: %w", a.Label, err)
		case errors.Is(err, tools.ErrUnauthorized):
			return none, errNoAccount
		default:
			return none, err
		}
		if a == c.implicit ||
			a.ID == specAccount && b.newConnector(c.project, c.written, &tools.Catalogue{Listing: *listing}).implicit != nil {
			implicit := lint.Account{Label: "default"}
			if c.written.Auth == nil {
				implicit.Problem = accountGap(listing)
			}
			stock.Accounts = append(stock.Accounts, implicit)
		}
		for _, found := range tools.NewCatalogue(listing).Actions {
			if !seen[found.Name] {
				stock.Actions = append(stock.Actions, stocked(found, found.Risk, ""))
				seen[found.Name] = true
			}
		}
	}
	return stock, nil
}

// Preview lists a hosted connector's actions, which its vendor shows without an account.
func (p Prober) Preview(
	ctx context.Context,
	m *manifest.Manifest,
	written *manifest.Connector,
) (_ *tools.Catalogue, needsAccount bool, err error) {
	ctx, end := context.WithCancel(ctx)
	defer end()
	b := p.broker()
	c := b.newConnector(&setup{Manifest: m}, written, nil)
	if c.vendor == nil {
		return nil, false, errors.New(c.unavailable)
	}
	t := b.atVendor(ctx, c, tools.Remote{User: remoteUserPrefix + "preview"})
	if needsAccount, err = c.vendor.NeedsAccount(ctx, t); err != nil {
		return nil, false, err
	}
	listing, err := c.vendor.Preview(ctx, t)
	if err != nil {
		return nil, false, err
	}
	return tools.NewCatalogue(listing), needsAccount, nil
}

// probeHosted is probe for a hosted connector.
func (b *Broker) probeHosted(ctx context.Context, c *connector) (Stock, error) {
	listed, needsAccount, err := b.Prober().Preview(ctx, c.project.Manifest, c.written)
	if err != nil {
		return Stock{}, err
	}
	stock := Stock{Slug: c.Slug, Source: SourceOf(c.written), Actions: builtinActions()}
	if !needsAccount {
		stock.Accounts = []lint.Account{{Label: c.implicit.Label}}
	}
	for _, a := range listed.Actions {
		stock.Actions = append(stock.Actions, stocked(a, a.Risk, ""))
	}
	return stock, nil
}

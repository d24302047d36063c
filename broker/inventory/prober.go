package inventory

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"sync"

	"gatehouse/broker/project"
	"gatehouse/internal/egress"
	"gatehouse/policy/lint"
	"gatehouse/policy/manifest"
	"gatehouse/tools"
)

// ErrNeedsAccount is why Probe cannot list a connector that wants a credential.
var ErrNeedsAccount = errors.New("it needs a credential, and the manifest declares no account for it")

// A Prober reaches connectors that are not in force, just as they would be reached if they were.
// It has no store, so the only credentials that it can use are those that the manifest declares.
type Prober struct {
	// Providers are the ones that are built in, by their name in the manifest.
	Providers map[string]tools.Provider
	Guard     *egress.Guard
	// MaxSpec bounds an API's spec, in bytes. Zero means the default.
	MaxSpec int64
}

// dialer returns a new Dialer each time, so that no probe leaves anything behind for the next.
func (p Prober) dialer() *project.Dialer {
	return project.NewUnstoredDialer(project.DialerOptions{Providers: p.Providers, Guard: p.Guard, MaxSpec: p.MaxSpec})
}

// Client returns the HTTP client that a connector would have in a project.
func (p Prober) Client(m *manifest.Manifest, written *manifest.Connector) *http.Client {
	dialer := p.dialer()
	return dialer.Client(dialer.Connector(m, written, nil))
}

// List asks a connector of a known provider for its actions, with no credential.
// If the connector wants one, the error wraps tools.ErrUnauthorized.
func (p Prober) List(ctx context.Context, m *manifest.Manifest, written *manifest.Connector) (*tools.Catalogue, error) {
	dialer := p.dialer()
	listed, err := dialer.Discover(ctx, dialer.Connector(m, written, nil), nil)
	if err != nil {
		return nil, cmp.Or(context.Cause(ctx), err)
	}
	return tools.NewCatalogue(listed), nil
}

// Preview lists a hosted connector's actions, which its vendor shows without an account.
func (p Prober) Preview(
	ctx context.Context, m *manifest.Manifest, written *manifest.Connector,
) (_ *tools.Catalogue, needsAccount bool, _ error) {
	ctx, end := context.WithCancel(ctx)
	defer end()
	dialer := p.dialer()
	c := dialer.Connector(m, written, nil)
	if c.Kind != project.Hosted {
		return nil, false, errors.New(c.Problem)
	}
	target := dialer.VendorTarget(ctx, c, tools.Remote{User: project.RemoteUser("preview")})
	needsAccount, err := c.Vendor().NeedsAccount(ctx, target)
	if err != nil {
		return nil, false, err
	}
	listed, err := c.Vendor().Preview(ctx, target)
	if err != nil {
		return nil, false, err
	}
	return tools.NewCatalogue(listed), needsAccount, nil
}

// Probe asks all of a manifest's enabled connectors for their actions, side by side.
// Both results are keyed by slug. The actions' Overridden is left out.
func (p Prober) Probe(ctx context.Context, m *manifest.Manifest) (found map[string]Connector, failed map[string]error) {
	found = map[string]Connector{}
	failed = map[string]error{}
	var mu sync.Mutex
	var probes sync.WaitGroup
	for _, written := range m.Connectors {
		if !written.Enabled {
			continue
		}
		probes.Go(func() {
			offered, err := p.probe(ctx, m, written)
			mu.Lock()
			defer mu.Unlock()
			if err != nil {
				failed[written.Slug] = err
			} else {
				found[written.Slug] = offered
			}
		})
	}
	probes.Wait()
	return found, failed
}

// probe lists what any of a connector's accounts can do. It gives all or
// nothing, since part of a list would make good rules look as if they matched nothing.
func (p Prober) probe(ctx context.Context, m *manifest.Manifest, written *manifest.Connector) (Connector, error) {
	dialer := p.dialer()
	c := dialer.Connector(m, written, nil)
	offered := Connector{Slug: c.Slug, Source: project.SourceOf(written), Actions: BuiltinActions()}
	var err error
	switch c.Kind {
	case project.Unavailable:
		return Connector{}, errors.New(c.Problem)
	case project.Hosted:
		err = p.probeHosted(ctx, c, &offered)
	case project.Described:
		err = probeDescribed(ctx, dialer, c, &offered)
	case project.Listed:
		err = probeListed(ctx, dialer, c, &offered)
	}
	if err != nil {
		return Connector{}, cmp.Or(context.Cause(ctx), err)
	}
	return offered, nil
}

func (p Prober) probeHosted(ctx context.Context, c *project.Connector, offered *Connector) error {
	listed, needsAccount, err := p.Preview(ctx, c.Project.Manifest, c.Written)
	if err != nil {
		return err
	}
	if !needsAccount {
		offered.Accounts = []lint.Account{{Label: c.Implicit.Label}}
	}
	offered.addActions(listed)
	return nil
}

func probeDescribed(ctx context.Context, dialer *project.Dialer, c *project.Connector, offered *Connector) error {
	listed, err := dialer.Discover(ctx, c, nil)
	if err != nil {
		return err
	}
	imported := tools.NewCatalogue(listed)
	// Only the spec says whether the API needs an account.
	c = dialer.Connector(c.Project.Manifest, c.Written, imported)
	offered.Address = AddressOf(c)
	if c.Implicit != nil {
		offered.addImplicit(c, listed)
	}
	offered.addActions(imported)
	return nil
}

func probeListed(ctx context.Context, dialer *project.Dialer, c *project.Connector, offered *Connector) error {
	declared := dialer.DeclaredAccounts(c)
	for _, a := range declared {
		listed, err := dialer.Discover(ctx, c, a)
		if err != nil {
			return fmt.Errorf("as the account %q: %w", a.Label, err)
		}
		offered.addActions(tools.NewCatalogue(listed))
	}
	if len(declared) > 0 {
		return nil
	}

	errNoAccount := fmt.Errorf("%w; a running server's `gatehouse connectors show %s` uses the stored ones", ErrNeedsAccount, c.Slug)
	if c.Implicit == nil {
		return errNoAccount
	}
	listed, err := dialer.Discover(ctx, c, c.Implicit)
	if errors.Is(err, tools.ErrUnauthorized) {
		return errNoAccount
	}
	if err != nil {
		return err
	}
	offered.addImplicit(c, listed)
	offered.addActions(tools.NewCatalogue(listed))
	return nil
}

// addImplicit adds the account of a connector that has been listed with no credential.
func (c *Connector) addImplicit(of *project.Connector, listed *tools.Listing) {
	implicit := lint.Account{Label: of.Implicit.Label}
	if of.Written.Auth == nil {
		implicit.Problem = project.AccountGap(listed)
	}
	c.Accounts = append(c.Accounts, implicit)
}

// addActions adds those of a catalogue's actions that another account's catalogue has not added already.
func (c *Connector) addActions(listed *tools.Catalogue) {
	known := map[string]bool{}
	for _, a := range c.Actions {
		known[a.Name] = !a.Builtin
	}
	for _, a := range listed.Actions {
		if !known[a.Name] {
			c.Actions = append(c.Actions, NewAction(a, a.Risk, ""))
		}
	}
}

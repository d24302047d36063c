package broker

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"gatehouse/broker/account"
	"gatehouse/internal/store"
	"gatehouse/policy/manifest"
)

// Some connectors are described by a spec, which is read with no account. It has a
// line of its own, and one import serves every account. A connector holds one
// import together with what it teaches, so no call mixes an action of one import
// with the address of another. A new import replaces the connector.

// specAccount stands for the account in the key of a spec's line.
const specAccount = "spec"

func described(c *manifest.Connector) bool {
	return c.Provider == "openapi" || c.Provider == "postman" || c.Provider == "http"
}

// takeUpSpec returns a described connector as its latest import completes it, and any other as it is.
func (b *Broker) takeUpSpec(ctx context.Context, c *connector) (*connector, error) {
	if c.provider == nil || !described(c.written) {
		return c, nil
	}
	spec := c.spec
	if spec == nil {
		spec = b.line(c, &account.Account{ID: specAccount, Label: specAccount})
	}
	next := b.newConnector(c.project, c.written, spec.entry.State().Catalogue)
	next.spec = spec
	next.declared = b.accounts.Redeclared(next.Connector, next.address, c.declared)
	return next, b.bindDeclared(ctx, next)
}

// A binding is the origin that a spec named when its connector's declared accounts were first given one.
type binding struct {
	Source string `json:"source"`
	Origin string `json:"origin"`
}

// bindDeclared lapses the declared accounts if the spec has moved its API. Nobody
// connects them, so they would otherwise follow it anywhere.
func (b *Broker) bindDeclared(ctx context.Context, c *connector) error {
	if len(c.declared) == 0 || c.written.BaseURL != "" || c.address == "" {
		return nil
	}
	bound, err := b.bindings.Update(ctx, c.key, func(row *store.Row[binding]) error {
		if row.Value.Source != c.source {
			row.Value = binding{c.source, c.address}
		}
		return nil
	})
	if err != nil {
		return fmt.Errorf("storing the address of %s: %w", c.Slug, err)
	}
	for _, a := range c.declared {
		if bound.Origin != c.address {
			a.Lapsed = fmt.Sprintf(
				"the spec has moved its API from %s to %.200s; if that is right, an admin can confirm it with base_url at %s",
				bound.Origin,
				c.address,
				c.Place,
			)
		}
	}
	return nil
}

// takeUpImports replaces each connector whose spec has been imported anew.
func (b *Broker) takeUpImports() {
	b.loading.Lock()
	defer b.loading.Unlock()
	for i, p := range b.projects.Load().list {
		for n, c := range p.connectors {
			if c.spec == nil || c.imported == c.spec.entry.State().Catalogue {
				continue
			}
			fresh, err := b.takeUpSpec(b.life, c)
			if err != nil {
				b.opts.Log.Error().Err(err).Str("connector", c.Slug).Msg("could not take up its spec")
				continue
			}
			p = &project{setup: p.setup, connectors: slices.Clone(p.connectors), bySlug: maps.Clone(p.bySlug)}
			p.connectors[n], p.bySlug[c.Slug] = fresh, fresh
			b.replaceProject(i, p)
			if c.address != "" && c.address != fresh.address {
				b.event(
					"connector_moved",
					p.Project,
					"",
					map[string]string{"connector": c.Slug, "address_before": c.address, "address": fresh.address},
				)
				b.opts.Log.Warn().Str(
					"connector",
					c.Slug,
				).Str(
					"address",
					fresh.address,
				).Msg(
					"its spec names another server, so its accounts have lapsed",
				)
			}
			b.Stir()
		}
	}
}

// current returns the connector that has taken this one's place, or itself.
func (b *Broker) current(c *connector) *connector {
	return cmp.Or(b.connector(c.project.Project, c.Slug), c)
}

// awaitSpec waits for an import if the call names an action that the last one lacks, or if that is outdated.
// It reports whether the connector has been replaced, and must be found again.
func (c *call) awaitSpec(ctx context.Context) (replaced bool) {
	spec := c.connector.spec
	m := c.broker.menu(c.connector, spec)
	switch {
	case c.itemOn(m) == nil:
		c.awaitFetch(ctx, spec, m)
	case c.outdated(spec), spec.entry.State().Catalogue != c.connector.imported:
		c.awaitRefresh(ctx, spec)
	default:
		return false
	}
	return c.broker.current(c.connector) != c.connector
}

// checkSpec refuses a call that its connector's spec, if it has one, gives no address or no action for.
func (c *call) checkSpec() *Result {
	switch spec := c.connector.spec; {
	case spec == nil:
	case c.connector.imported == nil:
		return c.unavailable(c.connector.unimported())
	case c.connector.address == "":
		return c.unavailable(c.connector.unplaced())
	case c.itemOn(c.broker.menu(c.connector, spec)) == nil:
		return c.unknown()
	}
	return nil
}

// unplaced says why a described connector has no address, or is "".
func (c *connector) unplaced() string {
	switch {
	case c.spec == nil || c.address != "":
		return ""
	case c.imported != nil:
		return fmt.Sprintf("its spec does not give the API's address: add base_url at %s", c.Place)
	}
	return c.unimported()
}

func (c *connector) unimported() string {
	if err := c.spec.entry.State().Err; err != nil {
		return err.Error()
	}
	return "its spec is still being imported"
}

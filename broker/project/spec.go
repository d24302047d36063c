package project

import (
	"context"
	"fmt"
	"time"

	"gatehouse/broker/account"
	"gatehouse/internal/audit"
	"gatehouse/internal/store"
	"gatehouse/tools"
	"gatehouse/tools/rest"
)

// This file has what is particular to described connectors.

// specAccountID stands in for an account in the key of a spec's connection.
const specAccountID = "spec"

// specAccount returns the stand-in that a spec is read as. It has no credential.
func specAccount() *account.Account { return &account.Account{ID: specAccountID, Label: specAccountID} }

// Imported reports whether the connector is described and has an import of its spec.
func (c *Connector) Imported() bool { return c.imported != nil }

// LacksAddress reports whether the spec has been imported, and neither it nor the manifest says where the API is.
func (c *Connector) LacksAddress() bool { return c.imported != nil && c.Address == "" }

// WhyNoAddress says why a described connector has no address yet. It is "" for any connector that has one.
func (c *Connector) WhyNoAddress() string {
	switch {
	case c.spec == nil || c.Address != "":
		return ""
	case c.imported == nil:
		return c.whyNotImported()
	}
	return fmt.Sprintf("its spec does not give the API's address: add base_url at %s", c.Place)
}

func (c *Connector) whyNotImported() string {
	if err := c.spec.entry.State().Err; err != nil {
		return err.Error()
	}
	return "its spec is still being imported"
}

// SpecAction returns the named action of a described connector that has been imported, or nil if it has no such action.
func (c *Connector) SpecAction(name string) *Action { return c.spec.Actions(c).Named(name) }

// Twins returns the other actions that can send the same request as this one. Only those of a spec can.
func (c *Connector) Twins(a *Action) []*Action {
	if c.spec == nil {
		return nil
	}
	var twins []*Action
	for _, twin := range rest.Twins(a.Catalogue, c.BaseURL, a.Current) {
		twins = append(twins, c.SpecAction(twin.Name))
	}
	return twins
}

// AwaitFirstImport waits for the spec of a described connector that has no import yet. For any other it returns at once.
func (c *Connector) AwaitFirstImport(ctx context.Context) {
	if c.spec == nil || c.imported != nil {
		return
	}
	fetch, _ := c.spec.entry.Freshen(time.Second)
	await(ctx, fetch, SyncPatience)
}

// AccountGap says how many actions need an account, where a spec marks others as needing none. Otherwise it is "".
func AccountGap(listed *tools.Listing) string {
	if listed.Learned == nil || len(listed.Learned.Open) == 0 {
		return ""
	}
	needing := 0
	for _, a := range listed.Actions {
		if !listed.Learned.IsOpen(a) {
			needing++
		}
	}
	if needing == 0 {
		return ""
	}
	return fmt.Sprintf("%d of its %d actions need an account, and only the others work without one", needing, len(listed.Actions))
}

// withLatestImport returns a described connector as the latest import of its spec completes it, and any other as it is.
func (l *Loader) withLatestImport(ctx context.Context, c *Connector) (*Connector, error) {
	if c.Kind != Described {
		return c, nil
	}
	spec := c.spec
	if spec == nil {
		spec = l.pool.Connection(c, specAccount())
	}
	next := l.pool.dialer.newConnector(c.Project, c.Written, spec.entry.State().Catalogue)
	next.spec = spec
	next.Declared = l.pool.accounts.Redeclared(next.Connector, next.Address, c.Declared)
	return next, l.bindDeclared(ctx, next)
}

// A binding is the address that a spec named when its connector's declared accounts were first given one.
type binding struct {
	// Source is the connector's catalogueDigest. An edit of the manifest that changes it starts a new binding.
	Source string `json:"source"`
	Origin string `json:"origin"`
}

// bindDeclared lapses the declared accounts if the spec has moved its API. Nobody
// connects those accounts by hand, so they would otherwise follow the spec anywhere.
func (l *Loader) bindDeclared(ctx context.Context, c *Connector) error {
	if len(c.Declared) == 0 || c.Written.BaseURL != "" || c.Address == "" {
		return nil
	}
	bound, err := l.bindings.Update(ctx, c.StoreKey, func(row *store.Row[binding]) error {
		if row.Value.Source != c.catalogueDigest {
			row.Value = binding{Source: c.catalogueDigest, Origin: c.Address}
		}
		return nil
	})
	if err != nil {
		return fmt.Errorf("storing the address of %s: %w", c.Slug, err)
	}
	if bound.Origin == c.Address {
		return nil
	}
	for _, a := range c.Declared {
		a.Lapsed = fmt.Sprintf("the spec has moved its API from %s to %.200s; "+
			"if that is right, an admin can confirm it with base_url at %s", bound.Origin, c.Address, c.Place)
	}
	return nil
}

// applyImports replaces each connector whose spec has a new import.
func (l *Loader) applyImports() {
	l.mu.Lock()
	defer l.mu.Unlock()
	for i, p := range l.projects.All() {
		for n, c := range p.Enabled {
			if c.spec == nil || c.imported == c.spec.entry.State().Catalogue {
				continue
			}
			next, err := l.withLatestImport(l.life, c)
			if err != nil {
				l.log.Error().Err(err).Str("connector", c.Slug).Msg("could not take up its spec")
				continue
			}
			p = p.withConnector(n, next)
			l.projects.replace(i, p)
			if c.Address != "" && c.Address != next.Address {
				l.recordMove(c, next)
			}
			l.projects.Invalidate()
		}
	}
}

func (l *Loader) recordMove(before, now *Connector) {
	detail := map[string]string{"connector": now.Slug, "address_before": before.Address, "address": now.Address}
	l.audit.EventOrLog(audit.Event{Kind: "connector_moved", Project: now.Project.Project, Detail: detail})
	l.log.Warn().Str("connector", now.Slug).Str("address", now.Address).
		Msg("its spec names another server, so its accounts have lapsed")
}

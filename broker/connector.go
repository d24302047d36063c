package broker

import (
	"cmp"
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"

	"github.com/go-json-experiment/json/jsontext"

	"gatehouse/broker/account"
	"gatehouse/broker/health"
	"gatehouse/internal/egress"
	"gatehouse/internal/intern"
	"gatehouse/internal/rawjson"
	"gatehouse/internal/weburl"
	"gatehouse/policy/manifest"
	"gatehouse/tools"
	"gatehouse/tools/hosted"
)

// A connector is a manifest's entry, made ready for calls.
type connector struct {
	// Connector is written, completed with what a spec teaches.
	*manifest.Connector
	written *manifest.Connector
	project *setup
	// health is nil where the connector is only probed.
	health *health.Book
	// spec is the line that a described connector's spec is read on, and imported
	// its catalogue, which is nil before the first import.
	spec     *line
	imported *tools.Catalogue
	// key names the connector in the store.
	key string
	// provider is nil where unavailable gives a reason.
	provider    tools.Provider
	unavailable string
	// vendor is the provider if it is a hosted one, and vendorAddresses where that is reached.
	vendor          *hosted.Provider
	vendorAddresses []string
	// address is what accounts are bound to, and target what an approval is bound to.
	// Both are "" while a spec has not given them.
	address, target string
	// Each digest covers more than the last: what the catalogue depends on, where
	// and as whom a call arrives, and all that a connection depends on.
	source, destination, settings string
	// specSettings is all that reading a spec depends on.
	specSettings   string
	stem, slugStem string
	implicit       *account.Account
	declared       []*account.Account
	menus          intern.Map[menu]
	tallier        atomic.Pointer[tallier]
}

// newConnector leaves out the declared accounts. Imported is the catalogue of its spec, or nil.
func (b *Broker) newConnector(p *setup, written *manifest.Connector, imported *tools.Catalogue) *connector {
	var learned *tools.Learned
	if imported != nil {
		learned = imported.Learned
	}
	c := &connector{
		Connector: learned.Complete(written), written: written, imported: imported, project: p, key: p.Project + "/" + written.Slug,
		unavailable: written.Unavailable, stem: tools.Stem(written.ToolPrefix), slugStem: tools.Stem(written.Slug), health: b.health,
	}
	if c.unavailable == "" {
		c.provider = b.opts.Providers[written.Provider]
		if c.provider == nil {
			c.unavailable = fmt.Sprintf("this version has no %s provider", written.Provider)
		}
	}
	c.takeUpVendor()
	c.address, c.target = addressOf(c.Connector)
	c.source = b.key.Digest("connector source", sourceFields(written))
	c.destination = b.key.Digest("connector destination", rawjson.Marshal([]any{c.source, c.Auth, written.Headers, c.target}))
	c.settings = b.key.Digest("connector settings", rawjson.Marshal([]any{
		c.destination, written.Auth, written.Shared, written.Pin, written.PublicOnly, p.EgressAllow, written.Sandbox,
	}))
	c.specSettings = b.key.Digest(
		"spec settings",
		rawjson.Marshal([]any{c.source, written.Auth, written.Headers, written.Pin, written.PublicOnly, p.EgressAllow}),
	)
	if written.Auth == nil && !learned.NeedsAccount() || written.Auth != nil && written.Auth.Type == "none" {
		c.implicit = account.Implicit(c.scope(""), c.address)
	}
	return c
}

// addressOf returns a connector's origin and its whole address, or for both its command line or its app.
// A command line starts with the variables that the credential is put into, since they say where it goes.
func addressOf(c *manifest.Connector) (origin, target string) {
	if c.Command != "" {
		words := slices.Concat(c.EnvTemplates(), []string{c.Command}, c.Args)
		for i, word := range words {
			if word == "" || strings.ContainsAny(word, " \t\n\"") {
				words[i] = strconv.Quote(word)
			}
		}
		line := strings.Join(words, " ")
		return line, line
	}
	if c.App != "" {
		app := strings.ToLower(c.App) + " through " + c.Provider
		return app, app
	}
	target = cmp.Or(c.URL, c.Endpoint, c.BaseURL)
	if u, err := url.Parse(target); err == nil && u.Host != "" {
		return weburl.Origin(u), target
	}
	return target, target
}

func (c *connector) scope(owner string) account.Scope {
	return account.Scope{Project: c.project.Project, Connector: c.Slug, Owner: owner}
}

func sourceFields(c *manifest.Connector) jsontext.Value {
	fields := []any{c.Provider, c.URL, c.Transport, c.Command, c.Args, c.Env, c.Spec, c.BaseURL, c.Endpoint, c.App, c.Routes}
	if c.Cwd != "" { // stored digests of connectors without one must not change
		fields = append(fields, c.Cwd)
	}
	if c.App != "" {
		fields = append(fields, c.Hosting)
	}
	return rawjson.Marshal(fields)
}

// egressScope says which private addresses a connector may reach. What a spec teaches adds none.
func egressScope(of *connector) egress.Scope {
	c := of.written
	if c.PublicOnly {
		return egress.Scope{Allow: of.project.EgressAllow}
	}
	declared := append([]string{c.URL, c.BaseURL, c.Endpoint, c.Spec}, of.vendorAddresses...)
	if c.Auth != nil && c.Auth.OAuth != nil {
		o := c.Auth.OAuth
		declared = append(declared, o.Issuer, o.TokenEndpoint, o.RegistrationEndpoint, o.RevocationEndpoint)
	}
	return egress.Scope{Declared: slices.DeleteFunc(declared, func(u string) bool { return u == "" }), Allow: of.project.EgressAllow}
}

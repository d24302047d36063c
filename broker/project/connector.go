package project

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"

	"github.com/go-json-experiment/json/jsontext"

	"gatehouse/broker/account"
	"gatehouse/internal/egress"
	"gatehouse/internal/intern"
	"gatehouse/internal/rawjson"
	"gatehouse/internal/seal"
	"gatehouse/internal/weburl"
	"gatehouse/policy/manifest"
	"gatehouse/policy/outside"
	"gatehouse/tools"
	"gatehouse/tools/hosted"
	"gatehouse/tools/rest"
)

// A Kind says where a connector's actions come from, and who keeps its accounts.
// This package settles what follows from that, so that a call is the same for every kind.
type Kind int

// The kinds of connector.
const (
	// Unavailable is a connector that has no provider to reach it with. Its Problem says why.
	Unavailable Kind = iota
	// Listed is a connector that is asked for its actions once for each account, as an MCP server is.
	Listed
	// Described is a connector whose actions come from a spec. The spec is read
	// with no account, and one import of it serves every account.
	Described
	// Hosted is like Listed, but a vendor keeps the accounts' credentials.
	Hosted
)

// A Connector is one entry of a manifest, made ready for calls.
//
// A described connector holds one import of its spec, together with the address and the auth type that it learned
// from that import. A new import replaces the whole connector, so no call mixes an action of one import with the
// address of another.
type Connector struct {
	// Connector is the entry, completed with what its spec says.
	*manifest.Connector
	// Written is the entry as the manifest has it.
	Written *manifest.Connector
	Project *Config
	Kind    Kind
	// Problem says why the Kind is Unavailable.
	Problem string
	// StoreKey names the connector in the store.
	StoreKey string

	// Address is what accounts are bound to: the origin of a URL, a command line or a hosted app.
	// It is "" until the spec has given one.
	Address string
	// FullAddress is what an approval is bound to. It differs from Address in that a URL keeps its path.
	FullAddress string
	// Domain says which hosts are the connector's own.
	Domain outside.Home
	// PrivateWithoutAccount says that even a call with no account may bring back what is not open to everyone.
	PrivateWithoutAccount bool
	// DeliveryDigest changes whenever a call would arrive somewhere else, or be authenticated in another way.
	DeliveryDigest string

	// Implicit is the account that calls run as if the connector may need no credential. Otherwise it is nil.
	Implicit *account.Account
	// Declared holds the shared accounts that the manifest itself declares.
	Declared []*account.Account

	home     string
	provider tools.Provider
	// vendorAddresses are where a hosted connector's vendor is reached.
	vendorAddresses []string
	// spec is the connection that a described connector's spec is read on. Imported
	// is the catalogue that it gave, and is nil before the first import.
	spec     *Connection
	imported *tools.Catalogue

	// Each of these digests covers all the settings that one thing depends on: a stored catalogue, an account's
	// connection and the spec's connection. The thing outlasts a reload for as long as its digest stays the same.
	catalogueDigest, connectionDigest, specDigest string
	// toolStem and slugStem are how the names of the connector's tools start, by its tool_prefix and by its slug.
	toolStem, slugStem string

	// actionSets lets accounts with equal catalogues share one ActionSet.
	actionSets intern.Map[ActionSet]
	counter    atomic.Pointer[VerdictCounter]
}

// Describe returns the connector for a manifest's entry, with no provider and no declared accounts.
// That is enough to say where its accounts belong.
func Describe(m *manifest.Manifest, homes Homes, written *manifest.Connector, key *seal.Key) *Connector {
	return newConnector(&Config{Manifest: m, Homes: homes}, written, nil, key)
}

// newConnector works out all that follows from an entry and from the import of its spec, which may be nil.
func newConnector(config *Config, written *manifest.Connector, imported *tools.Catalogue, key *seal.Key) *Connector {
	var learned *tools.Learned
	if imported != nil {
		learned = imported.Learned
	}
	c := &Connector{
		Connector: learned.Complete(written),
		Written:   written,
		Project:   config,
		StoreKey:  config.ConnectorKey(written.Slug),
		home:      config.Homes.Of(written.Slug),
		imported:  imported,
		toolStem:  tools.Stem(written.ToolPrefix),
		slugStem:  tools.Stem(written.Slug),
	}
	c.Address, c.FullAddress = addressesOf(c.Connector)
	c.Domain = outside.HomeOf(c.Address)
	c.PrivateWithoutAccount = c.Connector.PrivateWithoutAccount()

	// These digests are stored, so what goes into them must not change.
	digest := func(purpose string, parts ...any) string { return key.Digest(purpose, rawjson.Marshal(parts)) }
	c.catalogueDigest = key.Digest("connector source", sourceFields(written))
	c.DeliveryDigest = digest("connector destination", c.catalogueDigest, c.Auth, written.Headers, c.FullAddress)
	c.connectionDigest = digest("connector settings",
		c.DeliveryDigest, written.Auth, written.Shared, written.Pin, written.PublicOnly, config.EgressAllow, written.Sandbox)
	c.specDigest = digest("spec settings",
		c.catalogueDigest, written.Auth, written.Headers, written.Pin, written.PublicOnly, config.EgressAllow)

	mayNeedNoAccount := !learned.NeedsAccount()
	if written.Auth != nil {
		mayNeedNoAccount = written.Auth.Type == "none"
	}
	if mayNeedNoAccount {
		c.Implicit = account.Implicit(c.Scope(""), c.Address)
	}
	return c
}

// ConnectorKey returns the StoreKey of a connector.
func (p *Config) ConnectorKey(slug string) string { return p.Project + "/" + p.Homes.Of(slug) }

// chooseProvider settles the connector's provider and its Kind.
func (c *Connector) chooseProvider(providers map[string]tools.Provider) {
	if c.Written.Unavailable != "" {
		c.Problem = c.Written.Unavailable
		return
	}
	provider := providers[c.Written.Provider]
	switch provider := provider.(type) {
	case nil:
		c.Problem = fmt.Sprintf("this version has no %s provider", c.Written.Provider)
		return
	case *hosted.Provider:
		addresses, err := provider.Addresses(c.Written)
		if err != nil {
			c.Problem = err.Error()
			return
		}
		c.Kind = Hosted
		c.vendorAddresses = addresses
	case rest.Provider:
		c.Kind = Described
	default:
		c.Kind = Listed
	}
	c.provider = provider
}

// Provider returns the provider, for asking what it can check. It is nil if the connector is Unavailable.
// A call is sent through a Connection instead.
func (c *Connector) Provider() tools.Provider { return c.provider }

// Vendor returns the provider of a connector that is Hosted.
func (c *Connector) Vendor() *hosted.Provider { return c.provider.(*hosted.Provider) }

// specChoosesAuth reports whether the manifest leaves it to a spec where a credential goes. Naming an OAuth client does.
func (c *Connector) specChoosesAuth() bool {
	hasSchemes := c.Written.Provider == "openapi" || c.Written.Provider == "postman"
	return hasSchemes && (c.Written.Auth == nil || c.Written.Auth.OAuth != nil)
}

// IsLocal reports whether the connector is a program that runs on this machine.
func (c *Connector) IsLocal() bool { return c.Transport == "stdio" }

// Title returns the name to show to a person.
func (c *Connector) Title() string { return cmp.Or(c.Name, c.Slug) }

// Scope names the accounts of one owner at this connector. The owner is a person's id, or "" for the project.
func (c *Connector) Scope(owner string) account.Scope {
	return account.Scope{Project: c.Project.Project, Connector: c.Slug, Home: c.home, Owner: owner}
}

// addressesOf returns a connector's Address and FullAddress.
func addressesOf(c *manifest.Connector) (address, full string) {
	if c.Command != "" {
		line := commandLine(c)
		return line, line
	}
	if c.App != "" {
		app := strings.ToLower(c.App) + " through " + c.Provider
		return app, app
	}
	full = cmp.Or(c.URL, c.Endpoint, c.BaseURL)
	parsed, err := url.Parse(full)
	if err != nil || parsed.Host == "" {
		return full, full
	}
	return weburl.Origin(parsed), full
}

// commandLine spells out a local program. It starts with the variables that
// the credential is put into, since they too say where the credential goes.
func commandLine(c *manifest.Connector) string {
	words := slices.Concat(c.EnvTemplates(), []string{c.Command}, c.Args)
	for i, word := range words {
		if word == "" || strings.ContainsAny(word, " \t\n\"") {
			words[i] = strconv.Quote(word)
		}
	}
	return strings.Join(words, " ")
}

// SourceOf returns a text that is equal for two manifests' connectors if their actions come from the same place.
func SourceOf(c *manifest.Connector) string {
	sum := sha256.Sum256(sourceFields(c))
	return hex.EncodeToString(sum[:])
}

// sourceFields lists the settings that say where a connector's actions come from. A digest
// of the list is stored, so a new setting is added only for the connectors that have it.
func sourceFields(c *manifest.Connector) jsontext.Value {
	fields := []any{c.Provider, c.URL, c.Transport, c.Command, c.Args, c.Env, c.Spec, c.BaseURL, c.Endpoint, c.App, c.Routes}
	if c.Cwd != "" {
		fields = append(fields, c.Cwd)
	}
	if c.App != "" {
		fields = append(fields, c.Hosting)
	}
	return rawjson.Marshal(fields)
}

// egressScope says which private addresses the connector may reach. Only
// what the manifest names counts: an address that a spec gives adds none.
func (c *Connector) egressScope() egress.Scope {
	scope := egress.Scope{Allow: c.Project.EgressAllow}
	written := c.Written
	if written.PublicOnly {
		return scope
	}
	declared := append([]string{written.URL, written.BaseURL, written.Endpoint, written.Spec}, c.vendorAddresses...)
	if written.Auth != nil && written.Auth.OAuth != nil {
		o := written.Auth.OAuth
		declared = append(declared, o.Issuer, o.TokenEndpoint, o.RegistrationEndpoint, o.RevocationEndpoint)
	}
	scope.Declared = slices.DeleteFunc(declared, func(address string) bool { return address == "" })
	return scope
}

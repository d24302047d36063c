package onboard

import (
	"cmp"
	"errors"
	"maps"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"gatehouse/broker/account"
	"gatehouse/policy"
	"gatehouse/policy/manifest"
	"gatehouse/policy/manifest/clientconfig"
)

// slugLike matches a name that can be a slug as it is, and leaves room for the action in a tool's name.
var slugLike = regexp.MustCompile(`^[a-z0-9]([_-]?[a-z0-9]){0,23}$`)

var errKeyInAddress = errors.New("its URL seems to hold a key where an account cannot supply one, such as in the path; " +
	"use the server's address for OAuth or a header, or if that is no secret, write the connector into the manifest by hand")

// An Import is what becomes of one server of a client's file.
type Import struct {
	clientconfig.Server
	// Connector is nil if the server is skipped. It is New unless the manifest or an earlier server has it already.
	Connector *manifest.Connector
	New       bool
	// Variable is set if the credential stays a reference to that environment variable.
	Variable string
	// Limited is set if the client's lists of tools became rules. Overruled is as in a Plan.
	Limited   bool
	Overruled string
}

// An Importer plans connectors for a client's servers. It sends nothing and starts nothing.
type Importer struct {
	// KeepReferences declares a project account, which all members share, for a credential that is one environment variable.
	KeepReferences bool
	// Check refuses a connector that the server would not load.
	Check func(*manifest.Connector) error
}

// Plan returns what becomes of each server, and the draft that adds the new ones, or nil if none is.
func (im Importer) Plan(m *manifest.Manifest, servers []clientconfig.Server) ([]Import, *manifest.Draft, error) {
	imports := make([]Import, len(servers))
	var entries []manifest.Entry
	for i, s := range servers {
		one := &imports[i]
		one.Server = s
		if s.Skipped == nil {
			one.Skipped = im.place(m, one, imports[:i])
		}
		if one.New {
			entries = append(entries, one.Entry)
		}
	}
	if len(entries) == 0 {
		return imports, nil, nil
	}
	draft, err := m.AddConnectors(entries...)
	return imports, draft, err
}

// place finds the server's connector, in the manifest or among the earlier servers', or makes it one.
func (im Importer) place(m *manifest.Manifest, one *Import, earlier []Import) error {
	e := &one.Entry
	if e.URL != "" && HoldsCredential(e.URL) {
		return errKeyInAddress
	}
	if len(one.Secrets) == 1 && one.Secrets[0].Variable != "" && im.KeepReferences {
		one.Variable = one.Secrets[0].Variable
		e.Accounts = []manifest.EntryAccount{{Label: "environment", SecretEnv: one.Variable}}
	}
	rules, err := rulesFor(one.Tools)
	if err != nil {
		return err
	}
	e.Policies = rules
	one.Limited = len(narrowing(rules)) > 0
	stem := strings.ToLower(one.Name)
	if !slugLike.MatchString(stem) {
		stem = cmp.Or(slugOf(one.Name), "server")
	}
	// Two servers share a connector only if their secrets are the same too.
	claimed := map[string]bool{}
	for _, other := range earlier {
		if other.Connector == nil {
			continue
		}
		if other.Name == one.Name && slices.Equal(other.Secrets, one.Secrets) && sameEntry(other.Entry, *e) {
			one.Connector = other.Connector
			return nil
		}
		claimed[other.Connector.Slug] = true
	}
	e.Slug = freeSlug(m, stem, claimed)
	if e.Slug != one.Name && plainName.MatchString(one.Name) {
		e.Name = one.Name
	}
	c, err := im.load(m, one)
	if err != nil {
		return err
	}
	// Under another name, a server with a secret may be a second account at the same place.
	numbered := regexp.MustCompile(`^` + regexp.QuoteMeta(stem) + `(-\d+)?$`)
	var lacking error
	for _, has := range m.Connectors {
		if claimed[has.Slug] || len(one.Secrets) > 0 && !numbered.MatchString(has.Slug) || !sameServer(has, c) {
			continue
		}
		lacking = cmp.Or(checkHasRules(m, has, rules), checkNotOverruled(m, has.Slug, rules))
		if lacking != nil {
			continue
		}
		one.Connector = has
		if !slices.ContainsFunc(has.Accounts, func(a manifest.DeclaredAccount) bool { return a.SecretEnv == one.Variable }) {
			one.Variable = ""
		}
		return nil
	}
	if err := cmp.Or(lacking, checkNotOverruled(m, c.Slug, rules)); err != nil {
		return err
	}
	one.Connector = c
	one.New = true
	return nil
}

// load returns the connector as the manifest would have it, if that and its credential would be accepted.
func (im Importer) load(m *manifest.Manifest, one *Import) (*manifest.Connector, error) {
	draft, err := m.AddConnectors(one.Entry)
	if problems, ok := errors.AsType[manifest.Problems](err); ok {
		return nil, errors.New(problems[0].Message)
	} else if err != nil {
		return nil, err
	}
	plan := Plan{Draft: draft, Entry: one.Entry}
	plan.judge(policy.RequireApproval, nil)
	one.Overruled = plan.Overruled
	c := draft.Manifest.Connector(one.Entry.Slug)
	if secret, missing := one.Credential(); len(one.Secrets) > 0 && missing == "" {
		if _, err := account.ParseSecret(c, "", secret); err != nil {
			return nil, err
		}
	}
	return c, im.Check(c)
}

func sameEntry(a, b manifest.Entry) bool {
	a.Slug = b.Slug
	a.Name = b.Name
	return reflect.DeepEqual(a, b)
}

// sameServer reports whether two connectors reach the same server in the same way, whatever their rules.
func sameServer(a, b *manifest.Connector) bool {
	return a.URL == b.URL && a.Transport == b.Transport && a.Command == b.Command && a.Cwd == b.Cwd && slices.Equal(a.Args, b.Args) &&
		maps.Equal(
			a.Env,
			b.Env,
		) && maps.Equal(a.Headers, b.Headers) && (b.Auth == nil || reflect.DeepEqual(account.AuthOf(a), account.AuthOf(b)))
}

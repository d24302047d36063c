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
	// Limited is set if the client's lists of tools became rules. Overruled is as in [Plan].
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
// Its error is why the server must be skipped.
func (im Importer) place(m *manifest.Manifest, one *Import, earlier []Import) error {
	if err := im.completeEntry(one); err != nil {
		return err
	}
	claimed := map[string]bool{}
	for _, other := range earlier {
		if other.Connector == nil {
			continue
		}
		// Two servers share a connector only if their secrets are the same too.
		if other.Name == one.Name && slices.Equal(other.Secrets, one.Secrets) && sameEntry(other.Entry, one.Entry) {
			one.Connector = other.Connector
			return nil
		}
		claimed[other.Connector.Slug] = true
	}
	one.Entry.Slug = freeSlug(m, slugOfServer(one.Name), claimed)
	if one.Entry.Slug != one.Name && plainName.MatchString(one.Name) {
		one.Entry.Name = one.Name
	}
	added, err := im.load(m, one)
	if err != nil {
		return err
	}

	existing, err := findExisting(m, one, added, claimed)
	if err != nil {
		return err
	}
	if existing != nil {
		one.Connector = existing
		usesVariable := func(a manifest.DeclaredAccount) bool { return a.SecretEnv == one.Variable }
		if !slices.ContainsFunc(existing.Accounts, usesVariable) {
			one.Variable = ""
		}
		return nil
	}
	if err := checkNotOverruled(m, added.Slug, one.Entry.Policies); err != nil {
		return err
	}
	one.Connector = added
	one.New = true
	return nil
}

// completeEntry gives a server's entry its rules, and its declared account if it is to have one.
func (im Importer) completeEntry(one *Import) error {
	if one.Entry.URL != "" && HoldsCredential(one.Entry.URL) {
		return errKeyInAddress
	}
	if len(one.Secrets) == 1 && one.Secrets[0].Variable != "" && im.KeepReferences {
		one.Variable = one.Secrets[0].Variable
		one.Entry.Accounts = []manifest.EntryAccount{{Label: "environment", SecretEnv: one.Variable}}
	}
	rules, err := rulesFor(one.Tools)
	if err != nil {
		return err
	}
	one.Entry.Policies = rules
	one.Limited = len(narrowing(rules)) > 0
	return nil
}

// slugOfServer returns the slug for a server of that name in a client's file, before any number is added.
func slugOfServer(name string) string {
	lower := strings.ToLower(name)
	if slugLike.MatchString(lower) {
		return lower
	}
	return cmp.Or(slugOf(name), "server")
}

// findExisting returns the unclaimed connector in m that is the same server as added, or nil if there is none.
// It fails if there are some, but none restricts the tools as the client does.
func findExisting(m *manifest.Manifest, one *Import, added *manifest.Connector, claimed map[string]bool) (*manifest.Connector, error) {
	sameName := regexp.MustCompile(`^` + regexp.QuoteMeta(slugOfServer(one.Name)) + `(-\d+)?$`)
	rules := one.Entry.Policies
	var tooLoose error
	for _, existing := range m.Connectors {
		// Under another name, a server with a secret may be a second account at the same place.
		mayBeAnotherAccount := len(one.Secrets) > 0 && !sameName.MatchString(existing.Slug)
		if claimed[existing.Slug] || mayBeAnotherAccount || !sameServer(existing, added) {
			continue
		}
		tooLoose = cmp.Or(checkHasRules(m, existing, rules), checkNotOverruled(m, existing.Slug, rules))
		if tooLoose == nil {
			return existing, nil
		}
	}
	return nil, tooLoose
}

// load returns the connector as the manifest would have it, if that and its credential would be accepted.
// It also sets one.Overruled.
func (im Importer) load(m *manifest.Manifest, one *Import) (*manifest.Connector, error) {
	draft, err := m.AddConnectors(one.Entry)
	if problems, ok := errors.AsType[manifest.Problems](err); ok {
		return nil, errors.New(problems[0].Message)
	}
	if err != nil {
		return nil, err
	}
	plan := Plan{Draft: draft, Entry: one.Entry}
	plan.judge(policy.RequireApproval, nil)
	one.Overruled = plan.Overruled
	c := draft.Manifest.Connector(one.Entry.Slug)
	secret, missing := one.Credential()
	if len(one.Secrets) > 0 && missing == "" {
		if _, err := account.ParseSecret(c, "", secret); err != nil {
			return nil, err
		}
	}
	return c, im.Check(c)
}

// sameEntry reports whether two entries differ in nothing but their names.
func sameEntry(a, b manifest.Entry) bool {
	a.Slug = b.Slug
	a.Name = b.Name
	return reflect.DeepEqual(a, b)
}

// sameServer reports whether two connectors reach the same server in the same way, whatever their rules.
// If b says nothing of auth, a may have any.
func sameServer(a, b *manifest.Connector) bool {
	sameAddress := a.URL == b.URL && a.Transport == b.Transport && maps.Equal(a.Headers, b.Headers)
	sameProgram := a.Command == b.Command && a.Cwd == b.Cwd && slices.Equal(a.Args, b.Args) && maps.Equal(a.Env, b.Env)
	sameAuth := b.Auth == nil || reflect.DeepEqual(account.AuthOf(a), account.AuthOf(b))
	return sameAddress && sameProgram && sameAuth
}

package manifest

import (
	"cmp"
	"regexp"
	"strings"
	"time"

	"gopkg.in/yaml.v3"

	"gatehouse/policy"
)

var (
	slugShape   = regexp.MustCompile(`^[a-z0-9][a-z0-9_-]*$`)
	prefixShape = regexp.MustCompile(`^[A-Za-z0-9_-]*$`)
)

const slugRule = "up to 128 lower-case letters, digits, - and single _, starting with a letter or digit"

// connector reads one entry of connectors, and adds it to the manifest unless its slug is missing or taken.
func (l *loader) connector(v value) {
	v.key = "a connector"
	f := v.fields()
	slug := f.require("slug", "linear")
	c := &Connector{
		Slug:        slug.name(slugShape.MatchString, slugRule),
		Description: f.description,
		Place:       v.place(),
	}
	if c.Slug != "" {
		f.key = "the connector " + c.Slug
	}
	slug.mention(slug.node, nil)
	l.within = c.Slug
	defer func() { l.within = "" }()
	c.Name = cmp.Or(f.get("name").optionalText(), c.Slug)
	c.Enabled = f.get("enabled").boolean(true)
	c.Audience = l.people(f.get("audience").nonEmptyList())
	c.Pin = f.get("pin").boolean(false)
	c.Shared = f.get("shared").boolean(false)
	c.PublicOnly = f.get("public_only").boolean(false)
	c.Timeout = f.get("timeout").duration(time.Millisecond)
	c.Headers = headers(f.get("headers"))
	c.Accounts = l.accounts(f.get("accounts"))
	c.Listed = listed(c.Slug, f.get("listed"))
	rules := l.connectorPolicy(c, f)
	known := provider(c, f)
	c.Auth = auth(c, f.get("auth"))
	if c.Transport == "stdio" {
		c.Env = environment(f.get("env").optional(), c.Auth.Variables())
		c.Args = commandArgs(f.get("args").optional(), c.Auth.Variables())
	}
	prefix := f.get("tool_prefix")
	f.refuseCredentials(connectInstead)
	if known {
		f.refuseUnknown()
	} else {
		f.refuseNearMisses() // An unknown provider may have keys of its own.
	}
	if c.Slug == "" {
		l.incomplete = true
		return
	}
	claimed := l.claimSlug(c, slug)
	if !claimed {
		l.incomplete = true
		return
	}
	l.claimPrefix(c, prefix)
	if c.Unavailable != "" {
		l.note(c.Place, "the connector %s is unavailable: %s", c.Slug, c.Unavailable)
	}
	l.m.Connectors = append(l.m.Connectors, c)
	l.m.bySlug[c.Slug] = c
	l.project.Connectors[c.Slug] = rules
}

// listed reads a connector's listed key. An empty list gives a slice that is not nil.
func listed(slug string, v value) []ListedPattern {
	if !v.given() {
		return nil
	}
	patterns := []ListedPattern{}
	for _, item := range v.listOrOne() {
		if item.is(yaml.ScalarNode) && item.node.Tag == "!!bool" {
			item.fail(`listed takes patterns of actions; write [] for none, or leave it out for all`)
			continue
		}
		text := item.text()
		if text == "" {
			continue
		}
		match, err := policy.ParseRelativePattern(slug, text)
		item.check(err)
		item.mention(item.node, match)
		patterns = append(patterns, ListedPattern{Match: match, Place: item.place()})
	}
	return patterns
}

// connectorPolicy reads the keys of a connector that bear on decisions.
func (l *loader) connectorPolicy(c *Connector, f *fields) *policy.Connector {
	relative := func(text string) (*policy.Pattern, error) { return policy.ParseRelativePattern(c.Slug, text) }
	sensitive := f.get("sensitive")
	c.Sensitive = sensitive.boolean(false)
	readOnly := f.get("read_only")
	c.ReadOnly = readOnly.boolean(false)
	for _, e := range f.get("risk_overrides").entries() {
		match, err := relative(e.name)
		e.check(err)
		e.mention(e.keyNode, match)
		c.RiskOverrides = append(c.RiskOverrides, RiskOverride{Match: match, Risk: risk(e.value), Place: e.place()})
	}
	rules := &policy.Connector{
		Rules:          l.rules(f.get("policies"), relative, ""),
		PolicySets:     map[string][]policy.Rule{},
		Approval:       approval(f),
		Audience:       c.Audience,
		Disabled:       !c.Enabled,
		Place:          c.Place,
		Sensitive:      c.Sensitive,
		SensitivePlace: sensitive.rulePlace(),
		ReadOnly:       c.ReadOnly,
		ReadOnlyPlace:  readOnly.rulePlace(),
	}
	for _, e := range f.get("policy_sets").entries() {
		if e.name == "" {
			e.fail("a policy set has no name; give it one")
		}
		e.key = "the policy set " + e.key
		set := e.fields()
		rules.PolicySets[e.name] = l.rules(set.require("policies", `[{match: "*", action: block}]`), relative, e.name)
		set.refuseUnknown()
	}
	return rules
}

// claimSlug reports a slug that patterns or tool names could not tell from another. It returns false if the
// very same slug is taken.
func (l *loader) claimSlug(c *Connector, v value) bool {
	plain := strings.ReplaceAll(c.Slug, "-", "_")
	first := l.slugs[plain]
	switch {
	case first != nil && first.Slug == c.Slug:
		v.fail("the slug %q is already used at %s; rename or remove one", c.Slug, first.Place)
		return false
	case first != nil:
		v.fail("the slug %q differs from %q at %s only in - and _, which patterns treat alike; rename one", c.Slug, first.Slug, first.Place)
	case strings.Contains(c.Slug, "__"):
		v.fail("the slug %q holds __, which separates the parts of a tool's name; use a single _", c.Slug)
	}
	l.slugs[plain] = c
	return true
}

// claimPrefix reads tool_prefix, and reports one that another connector has.
func (l *loader) claimPrefix(c *Connector, v value) {
	c.ToolPrefix = c.Slug
	if prefix, ok := v.raw(); ok {
		c.ToolPrefix = prefix
		if len(prefix) > maxName || !prefixShape.MatchString(prefix) || strings.Contains(prefix, "__") {
			v.fail(`tool_prefix cannot be %q; use letters, digits, - and single _, or "" for bare names`, prefix)
		}
	}
	first := l.prefixes[c.ToolPrefix]
	if first != nil && c.ToolPrefix != "" {
		v.fail("the connector %s at %s already has the tool prefix %q; give one of them another tool_prefix",
			first.Slug, first.Place, c.ToolPrefix)
	}
	l.prefixes[c.ToolPrefix] = c
}

// accounts reads the project accounts that a connector declares.
func (l *loader) accounts(v value) []DeclaredAccount {
	var accounts []DeclaredAccount
	labels := map[string]bool{}
	hasDefault := false
	for _, item := range v.optional().list() {
		item.key = "an account"
		f := item.fields()
		env := f.get("secret_env")
		file := f.get("secret_file")
		a := DeclaredAccount{
			Label:      f.require("label", "support").name(isVisible, "one line of up to 128 characters"),
			SecretEnv:  envName(env),
			SecretFile: file.text(),
			ClientID:   f.get("client_id").text(),
			Audience:   l.people(f.get("audience").nonEmptyList()),
			Default:    f.get("default").boolean(false),
		}
		label := strings.ToLower(a.Label)
		switch {
		case label == "":
		case env.given() == file.given():
			item.fail("the account %q needs one source for its secret; give either secret_env or secret_file", a.Label)
		case label == "me" || label == "project":
			item.fail("the label %q already selects accounts by owner; choose another", a.Label)
		case labels[label]:
			item.fail("the label %q is used twice in this connector; rename one", a.Label)
		case a.Default && hasDefault:
			item.fail("the account %q is a second default; keep `default: true` on one", a.Label)
		}
		labels[label] = true
		hasDefault = hasDefault || a.Default
		f.refuseCredentials("say where it is with secret_env or secret_file")
		f.refuseUnknown()
		accounts = append(accounts, a)
	}
	return accounts
}

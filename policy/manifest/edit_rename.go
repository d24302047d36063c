package manifest

import (
	"cmp"
	"fmt"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"gopkg.in/yaml.v3"

	"gatehouse/policy"
)

// A mention is a place in a manifest that may name a connector.
type mention struct {
	node *yaml.Node
	at   policy.Place
	// pattern is nil where the text is a slug, or an action's full name.
	pattern *policy.Pattern
	// within is the slug of the connector that a relative pattern belongs to, and otherwise "".
	within string
}

// mention notes a value, or an entry's key, that may name a connector.
func (v value) mention(node *yaml.Node, pattern *policy.Pattern) {
	if node != nil && v.loader.keepsMentions {
		v.loader.mentions = append(v.loader.mentions, mention{node: node, at: v.place(), pattern: pattern, within: v.loader.within})
	}
}

// mentionsIn loads a manifest again, with a draft's files if it is not nil, and returns its mentions in the order of reading.
func mentionsIn(m *Manifest, draft *Draft) ([]mention, error) {
	l := newLoader(m.Path, draft)
	l.keepsMentions = true
	again, err := l.load()
	if err != nil || again.Hash != m.Hash {
		return nil, errChanged(m.Path)
	}
	return l.mentions, nil
}

// RenameConnector drafts m with another slug for a connector, in every grant, rule, limit, guardrail, notice and test
// that names it. It refuses if any pattern would then match other actions. The connectors' real actions, by slug, may be nil.
func (m *Manifest) RenameConnector(from, to string, known map[string][]policy.Action) (*Draft, error) {
	home, err := m.fileOf(from)
	if err != nil {
		return nil, err
	}
	if err := m.CheckNewSlug(to); err != nil {
		return nil, err
	}
	before, err := mentionsIn(m, nil)
	if err != nil {
		return nil, err
	}
	byFile := map[string][]mention{}
	for _, one := range before {
		if one.within == "" || one.within == from {
			path := filepath.Join(m.Dir, filepath.FromSlash(one.at.File))
			byFile[path] = append(byFile[path], one)
		}
	}
	others := slices.DeleteFunc(slices.Sorted(maps.Keys(byFile)), func(path string) bool { return path == home })
	draft, err := m.draftFiles(append([]string{home}, others...), func(path, text string) (string, error) {
		return replaceSlug(text, byFile[path], from, to)
	})
	if err != nil {
		return nil, err
	}
	if err := m.checkRename(draft, before, rename{from: from, to: to, known: known}); err != nil {
		return nil, err
	}
	if len(draft.files) > 1 {
		// While some files have one slug and some the other, no rule would hold for the connector. So it is disabled meanwhile.
		interim, err := setKey(string(draft.files[0].before), from, Setting{Key: "enabled", Value: false})
		draft.interim = []byte(interim)
		return draft, err
	}
	return draft, nil
}

// CheckNewSlug says why a connector cannot be given this slug, or returns nil.
func (m *Manifest) CheckNewSlug(slug string) error {
	switch {
	case m.Connector(slug) != nil:
		return fmt.Errorf("there is a connector %s already, at %s: choose another slug", slug, m.Connector(slug).Place)
	case len(slug) > maxName || !slugShape.MatchString(slug) || strings.Contains(slug, "__"):
		return fmt.Errorf("%.140q cannot be a slug: use %s", slug, slugRule)
	}
	return nil
}

// nodeProperties matches the anchor and the tag that may stand before a value.
var nodeProperties = regexp.MustCompile(`^(?:[&!]\S*\s+)*`)

// replaceSlug returns a file's text with the new slug in each mention of the old one.
func replaceSlug(text string, mentions []mention, from, to string) (string, error) {
	body := strings.TrimPrefix(text, "\ufeff")
	l := &layout{text: body, starts: lineStarts(body)}
	// Going from the end keeps the earlier offsets good. An alias leads to a node that is mentioned already.
	slices.SortFunc(mentions, func(a, b mention) int { return cmp.Or(b.node.Line-a.node.Line, b.node.Column-a.node.Column) })
	for _, one := range slices.CompactFunc(mentions, func(a, b mention) bool { return a.node == b.node }) {
		if !strings.Contains(policy.Normalized(one.node.Value), policy.Normalized(from)) {
			continue
		}
		start := l.offset(one.node)
		start += len(nodeProperties.FindString(l.text[start:]))
		written := cmp.Or(quotedText.FindString(l.text[start:]), one.node.Value)
		if !strings.HasPrefix(l.text[start:], written) {
			return "", fmt.Errorf("line %d: %w", one.node.Line, errLayout)
		}
		body = body[:start] + one.renamed(written, from, to) + body[start+len(written):]
	}
	return text[:len(text)-len(l.text)] + body, nil
}

// renamed returns the mention's text, as it is written in the file, with the new slug.
func (one mention) renamed(written, from, to string) string {
	if one.pattern != nil {
		return one.pattern.ReplaceSlug(written, from, to)
	}
	if slug, _, _ := strings.Cut(strings.TrimSpace(one.node.Value), "."); slug == from {
		return strings.Replace(written, from, to, 1)
	}
	return written
}

// A rename is the two slugs of one connector, and the actions that are known, by their slugs before it.
type rename struct {
	from, to string
	known    map[string][]policy.Action
}

// checkRename refuses a draft that differs from m in more than the connector's slug.
func (m *Manifest) checkRename(draft *Draft, before []mention, r rename) error {
	for i, c := range m.Connectors {
		if !c.sameBeside(draft.Manifest.Connectors[i]) {
			return fmt.Errorf("%s: %w", c.Place, errLayout)
		}
	}
	after, err := mentionsIn(draft.Manifest, draft)
	if err != nil {
		return err
	}
	for i, was := range before {
		if was.pattern == nil || was.within != "" && was.within != r.from {
			continue
		}
		now := after[i].pattern
		slugs := []string{r.from}
		if was.within == "" && (now.String() != was.pattern.String() || now.ReadBroadly() != was.pattern.ReadBroadly()) {
			slugs = sortedKeys(m.bySlug)
		}
		for _, slug := range slugs {
			if a, differs := r.difference(slug, was.pattern, now); differs {
				return fmt.Errorf("after the rename, the pattern %q at %s would treat %s differently, so nothing was changed: "+
					"have that pattern name its connectors in full, or choose another slug", was.pattern, was.at, a)
			}
		}
	}
	return nil
}

// difference returns an action at a connector that a pattern treats differently before and after the rename.
func (r rename) difference(slug string, was, now *policy.Pattern) (_ policy.Action, differs bool) {
	var samples []policy.Action
	for _, name := range slices.Concat(was.Samples(), now.Samples()) {
		samples = append(samples, policy.Action{Connector: slug, Name: name})
	}
	for _, actions := range [][]policy.Action{r.known[slug], samples} {
		for _, a := range actions {
			renamed := a
			if slug == r.from {
				renamed.Connector = r.to
			}
			if !was.Agrees(a, now, renamed) {
				return a, true
			}
		}
	}
	return policy.Action{}, false
}

// sameBeside reports whether two entries reach the same system in the same way. An alias could carry a slug into any key.
func (c *Connector) sameBeside(other *Connector) bool {
	reach := func(c *Connector) string {
		return fmt.Sprint(c.URL, c.Command, c.Args, c.Env, c.Cwd, c.Spec, c.BaseURL, c.Endpoint, c.App, c.Headers, c.Accounts)
	}
	return reach(c) == reach(other)
}

// Restricts returns the place of a block, hold, budget, limit or guardrail that names this slug in full,
// and reports whether there is one.
func (m *Manifest) Restricts(slug string) (policy.Place, bool) {
	names := func(p *policy.Pattern) bool { return p != nil && p.NamesSlug(slug) }
	for _, rule := range m.Rules.Project().Rules {
		if (rule.Verdict != policy.AlwaysRun || rule.Budget != nil) && names(rule.Match) {
			return rule.Place, true
		}
	}
	for rule := range m.Rules.All {
		if rule.Verdict != policy.AlwaysRun && slices.ContainsFunc(rule.After, names) {
			return rule.Place, true
		}
	}
	for _, guard := range m.Guardrails {
		if names(guard.Match) {
			return guard.Place, true
		}
	}
	for _, limit := range m.Limits {
		if names(limit.Match) {
			return limit.Place, true
		}
	}
	return policy.Place{}, false
}

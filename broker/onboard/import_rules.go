package onboard

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"gatehouse/policy"
	"gatehouse/policy/manifest"
	"gatehouse/policy/manifest/clientconfig"
	"gatehouse/tools"
)

// contentActions matches the actions for prompts and resources, which no list of tools concerns.
const contentActions = `/^(prompts\.get|resources\.read)$/`

// notInGlob matches the characters of a tool's name that become _ in its action's name. It leaves * alone.
var notInGlob = regexp.MustCompile(`[^A-Za-z0-9*]+`)

var errUnreadablePattern = errors.New("its list of tools has a pattern that cannot be turned into a rule; " +
	"name each tool in full, or use only *")

// rulesFor returns the rules with which a connector restricts its tools as a client's filter does.
// Writes are held, even those that the filter allows.
func rulesFor(f clientconfig.Filter) ([]manifest.EntryRule, error) {
	blocks, err := globRules(f.Deny, policy.Block)
	if err != nil {
		return nil, err
	}
	holds, err := globRules(f.Ask, policy.RequireApproval)
	if err != nil {
		return nil, err
	}
	if !f.Limited {
		return slices.Concat(blocks, holds, manifest.ForWrites(policy.RequireApproval)), nil
	}
	// The client has an allow list: each tool on it gets rules of its own, and a last rule blocks the rest.
	rules := blocks
	for _, name := range slices.Compact(slices.Sorted(slices.Values(f.Only))) {
		if anyMatchesTool(blocks, name) {
			continue
		}
		match := policy.SourcePattern(name)
		if !anyMatchesTool(holds, name) {
			rules = append(rules, manifest.EntryRule{Match: match, Risk: []policy.Risk{policy.Read}, Action: policy.AlwaysRun})
		}
		rules = append(rules, manifest.EntryRule{Match: match, Action: policy.RequireApproval})
	}
	if len(rules) > len(blocks) {
		rules = append(rules, manifest.EntryRule{Match: contentActions, Action: policy.AlwaysRun})
		// The allows are there only to get past the last rule. They come before the default, so its hold is written out above them.
		outside := manifest.EntryRule{Match: "*", Risk: []policy.Risk{policy.Read}, Outside: true, Action: policy.RequireApproval}
		rules = slices.Insert(rules, len(blocks), outside)
	}
	return append(rules, manifest.EntryRule{Match: "*", Action: policy.Block}), nil
}

// globRules gives each of a client's patterns a verdict. A rule may cover more than its pattern did, and never less.
func globRules(patterns []string, v policy.Verdict) ([]manifest.EntryRule, error) {
	var rules []manifest.EntryRule
	for _, pattern := range patterns {
		if strings.ContainsAny(pattern, `[{|^$+\!`) {
			return nil, errUnreadablePattern
		}
		name, _, _ := strings.Cut(pattern, "(")
		glob := strings.Trim(notInGlob.ReplaceAllString(strings.ReplaceAll(name, "?", "*"), "_"), "_")
		if strings.Trim(glob, "*") == "" && (glob == "" || glob != name) {
			// Nothing but wildcards is left of it, so its rule would cover tools that it did not mean.
			return nil, errUnreadablePattern
		}
		if !slices.ContainsFunc(rules, func(r manifest.EntryRule) bool { return r.Match == glob }) {
			rules = append(rules, manifest.EntryRule{Match: glob, Action: v})
		}
	}
	return rules, nil
}

// anyMatchesTool reports whether any of the rules matches the action of a tool.
func anyMatchesTool(rules []manifest.EntryRule, tool string) bool {
	return slices.ContainsFunc(rules, func(r manifest.EntryRule) bool {
		p, err := policy.ParseRelativePattern("", r.Match)
		return err == nil && p.Match(policy.Action{Name: tools.ActionName(tool)})
	})
}

// narrowing returns those of an import's rules that come from the client's lists, and take something
// away: the patterns that it denies or asks about, and the block that ends an allow list.
func narrowing(rules []manifest.EntryRule) []manifest.EntryRule {
	return slices.DeleteFunc(slices.Clone(rules), func(r manifest.EntryRule) bool {
		return r.Action == policy.AlwaysRun || len(r.Risk) > 0 || strings.HasPrefix(r.Match, policy.SourcePattern(""))
	})
}

// checkNotOverruled refuses rules that a looser rule of the project's could come before.
func checkNotOverruled(m *manifest.Manifest, slug string, rules []manifest.EntryRule) error {
	for _, rule := range narrowing(rules) {
		for _, first := range m.Rules.Project().Rules {
			overlaps := first.Match.CouldReach(slug)
			if !strings.Contains(rule.Match, "*") {
				overlaps = first.Match.Match(policy.Action{Connector: slug, Name: rule.Match})
			}
			if overlaps && first.Verdict.Rank() < rule.Action.Rank() {
				return fmt.Errorf("the project's %s rule at %s comes first, "+
					"and could let through tools that the client rules out; "+
					"narrow that rule, or move it to the connectors that it is for", first.Verdict, first.Place)
			}
		}
	}
	return nil
}

// checkHasRules refuses a connector that is in the manifest already, if it lacks what an import's rules restrict.
func checkHasRules(m *manifest.Manifest, c *manifest.Connector, rules []manifest.EntryRule) error {
	own := m.Rules.Project().Connectors[c.Slug].Rules
	var lacking []string
	for _, rule := range narrowing(rules) {
		asStrict := func(r policy.Rule) bool {
			return r.Match.String() == rule.Match && r.Verdict.Rank() >= rule.Action.Rank()
		}
		if !slices.ContainsFunc(own, asStrict) {
			lacking = append(lacking, fmt.Sprintf("%s for %q", rule.Action, rule.Match))
		}
	}
	// Where the client has an allow list, the connector's may not be longer.
	hasAllowList := rules[len(rules)-1].Action == policy.Block
	for _, r := range own {
		listed := slices.ContainsFunc(rules, func(rule manifest.EntryRule) bool { return rule.Match == r.Match.String() })
		allowsTool := r.Match.NamesSource() && r.Verdict != policy.Block
		if hasAllowList && allowsTool && !listed {
			lacking = append(lacking, fmt.Sprintf("block for %q", r.Match))
		}
	}
	if lacking == nil {
		return nil
	}
	return fmt.Errorf("it is there as the connector %s (%s), which lacks rules for the client's list of tools (%s); "+
		"add those, or run `gatehouse connectors rm %[1]s --keep-accounts` and import it again",
		c.Slug, c.Place, strings.Join(slices.Compact(lacking), ", "))
}

package lint

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"gatehouse/policy"
)

// reportUnmatched reports a pattern that matches none of the known actions. What names the rule, guardrail, limit or override.
func (l *linter) reportUnmatched(what string, r *rule) {
	reached := slices.DeleteFunc(l.slugs(), func(slug string) bool { return !r.reaches(slug) })
	unlisted := slices.DeleteFunc(slices.Clone(reached), func(slug string) bool { return !slices.Contains(l.unlisted, slug) })
	if len(l.manifest.Connectors) == 0 || (len(reached) > 0 && len(unlisted) == len(reached)) {
		return // There is nothing to compare it with.
	}
	var named []*action
	if len(r.Risks) > 0 { // Only its risks can keep a rule from an action that it names.
		named = slices.DeleteFunc(slices.Clone(l.actions), func(a *action) bool { return !r.names(a) })
	}
	switch {
	case len(named) == 0 && len(unlisted) > 0:
		message := fmt.Sprintf("%s matches no action that is known (those of %s are not)", what, listFirst(unlisted))
		l.report("unmatched", r.Place, nil, message, l.suggest(r))
	case len(named) == 0:
		l.report("unmatched", r.Place, nil, what+" matches no action", l.suggest(r))
	case r.Match.NamesSource(): // An import writes a rule for each risk, since it cannot know which a tool has.
	case r.Match.Literal(): // A wide rule on a risk that nothing has yet is no mistake, but one on a name is.
		message := fmt.Sprintf("%s matches no action, because the risk of %s is %s", what, named[0], named[0].Risk)
		l.report("unmatched", r.Place, names(named), message, "change the rule's risk, or the action's with risk_overrides")
	}
}

// names reports whether the rule's pattern fits the action, whatever its risk.
func (r *rule) names(a *action) bool {
	switch {
	case !r.reaches(a.Connector):
		return false
	case r.Verdict == policy.AlwaysRun:
		return r.Match.Match(a.Action.Action)
	}
	return r.Match.Covers(a.Action.Action)
}

func (l *linter) slugs() []string {
	var slugs []string
	for _, c := range l.manifest.Connectors {
		slugs = append(slugs, c.Slug)
	}
	return slugs
}

// maxSearches bounds the searches for near names, each of which goes through every name.
const maxSearches = 50

// countSearch counts a search for similar names, and reports whether it may go ahead.
func (l *linter) countSearch() bool {
	l.searches++
	return l.searches <= maxSearches
}

// suggest returns the fix for a pattern that matches nothing.
func (l *linter) suggest(r *rule) string {
	text := r.Match.String()
	first, rest, dotted := strings.Cut(text, ".")
	slugs := l.slugs()
	if r.slug == "" && !slices.ContainsFunc(slugs, r.reaches) {
		if text[0] == '/' {
			return `full names start with a connector's slug: start it with ^[^.]+\. for any connector, ` +
				`or name one of ` + listFirst(slugs)
		}
		near := nearest(first, slugs, true)
		if near != nil {
			return fmt.Sprintf("no connector is named so: did you mean %s?", near[0])
		}
		return "no connector is named so: use one of " + listFirst(slugs)
	}
	if dotted && (r.slug == "" || first == r.slug) {
		text = rest
	}
	compare := fmt.Sprintf("compare it with the names in `gatehouse connectors show %s`, or remove it", cmp.Or(r.slug, "SLUG"))
	allowed := l.countSearch()
	if !allowed {
		return compare
	}
	var relative []string
	full := map[string]string{}
	for _, a := range l.actions {
		if r.reaches(a.Connector) && !a.Builtin && full[a.Name] == "" {
			relative = append(relative, a.Name)
			full[a.Name] = a.String()
		}
	}
	near := nearest(text, relative, !r.Match.Literal())
	said := words(text)
	if near == nil && len(said) > 1 { // Look for the same thing under another verb.
		near = nearest(strings.Join(said[1:], " "), relative, true)
	}
	if near == nil {
		return compare
	}
	for i, name := range near {
		near[i] = full[name]
	}
	return "correct it (nearest: " + listFirst(near) + ")"
}

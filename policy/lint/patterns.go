package lint

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"gatehouse/policy"
)

var (
	// foreignSign matches what no action's name holds, and a glob gives no meaning to.
	foreignSign = regexp.MustCompile(`[^\w\s*./:-]`)
	// allowSign matches the separators that only a pattern which restricts may have.
	allowSign = regexp.MustCompile(`__|[\s/:]`)
)

// checkPatterns looks at the pattern of each rule, guardrail, limit, risk override and entry of listed.
func (l *linter) checkPatterns() {
	for _, r := range l.rules {
		l.checkPattern(r.String(), r, len(r.matches) > 0)
		l.checkAfter(r)
	}
	check := func(kind, slug string, stated policy.Rule) {
		if stated.Match == nil {
			return
		}
		r := &rule{Rule: &stated, slug: slug}
		l.checkPattern(fmt.Sprintf("the %s for %q", kind, r.Match), r, slices.ContainsFunc(l.actions, r.names))
	}
	for _, g := range l.manifest.Guardrails {
		check("guardrail", "", policy.Rule{Match: g.Match, Place: g.Place})
	}
	for _, limit := range l.manifest.Limits {
		check("limit", "", policy.Rule{Match: limit.Match, Place: limit.Place})
	}
	for _, c := range l.manifest.Connectors {
		for _, o := range c.RiskOverrides {
			stated := policy.Rule{Match: o.Match, Place: o.Place}
			if o.Risk == policy.Read {
				stated.Verdict = policy.AlwaysRun // It can only lower a risk, so it is read as narrowly as an allow.
			}
			check("risk override", c.Slug, stated)
		}
		for _, p := range c.Listed {
			// It is read as an allow is.
			check("entry of listed", c.Slug, policy.Rule{Match: p.Match, Place: p.Place, Verdict: policy.AlwaysRun})
		}
	}
}

// checkPattern reports a pattern that cannot match, is ambiguous, or has matched nothing. Its messages call
// the owner of the pattern what.
func (l *linter) checkPattern(what string, r *rule, matched bool) {
	text := r.Match.String()
	sign := impossibleSign(r)
	if sign != "" {
		message := fmt.Sprintf("%s matches no action, and never can: no action's name holds %q", what, sign)
		l.report("unmatched", r.Place, nil, message, "only * is special in a glob: "+
			"write the name as it is listed, or an expression between slashes")
		return
	}
	meant := l.plainSpelling(r)
	if meant != "" {
		message := fmt.Sprintf("%s does not fit how actions are named, so it is read as also covering names like %q", what, meant)
		if r.Verdict == policy.AlwaysRun {
			message = fmt.Sprintf("%s does not fit how actions are named, and misses names like %q", what, meant)
		}
		l.report("ambiguous_pattern", r.Place, nil, message, fmt.Sprintf("write %q if that is what you mean", meant))
	}
	if !matched && text != "*" { // A star has no name to misspell, and is often written before there are actions.
		l.reportUnmatched(what, r)
	}
}

// impossibleSign returns a sign in a glob that keeps it from ever matching, or "".
func impossibleSign(r *rule) string {
	text := r.Match.String()
	if text[0] == '/' || r.Match.NamesSource() {
		return ""
	}
	sign := foreignSign.FindString(text)
	if sign != "" || r.Verdict != policy.AlwaysRun {
		return sign
	}
	return allowSign.FindString(text)
}

// plainSpelling returns the plain way to write a glob that has a part too many or too few, or "" for any other pattern.
func (l *linter) plainSpelling(r *rule) string {
	text := r.Match.String()
	if text[0] == '/' || !r.Match.ReadBroadly() {
		return ""
	}
	prefix := ""
	name := text
	slug, rest, dotted := strings.Cut(text, ".")
	switch {
	case dotted && (r.slug == "" || r.slug == slug):
		prefix = slug + "."
		name = rest
	case r.slug == "" && !allowSign.MatchString(text) && len(l.manifest.Connectors) > 0:
		return "*." + text
	}
	if !strings.HasPrefix(name, "*.") {
		return ""
	}
	for strings.HasPrefix(name, "*.") {
		name = name[len("*."):]
	}
	return prefix + name
}

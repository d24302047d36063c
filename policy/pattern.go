package policy

import (
	"errors"
	"fmt"
	"regexp"
	"regexp/syntax"
	"slices"
	"strings"
)

// Pattern is a compiled action pattern: a glob, or an expression between slashes.
type Pattern struct {
	text string
	// relative patterns see an action's name without its slug.
	relative bool
	re       *regexp.Regexp
	// source is the one name that the pattern stands for, if it starts with sourceMark.
	source string
	// globs are the readings of a glob; any of them may match.
	globs []glob
	// broad are its further readings, which count only where it restricts.
	broad []wordGlob
}

// ParsePattern compiles a pattern on full names, "<slug>.<name>".
func ParsePattern(text string) (*Pattern, error) {
	if strings.HasPrefix(text, sourceMark) {
		return nil, fmt.Errorf("%q would never match, because a source's own name has no slug; "+
			"move the rule to its connector", text)
	}
	p, err := newPattern(text)
	if err != nil || p.re != nil {
		return p, err
	}
	slug, name, hasDot := strings.Cut(normalize(p.text), ".")
	switch {
	case hasDot:
		p.addGlob(slug+".", name)
	case strings.Contains(slug, "*"):
		p.addGlob("", slug)
	default:
		return nil, fmt.Errorf(
			"%q would never match, because actions are named <slug>.<name> here; write %q for an action or %q for a connector",
			p.text,
			"*."+p.text,
			p.text+".*",
		)
	}
	p.addBroadFull()
	return p, nil
}

// ParseRelativePattern compiles a pattern on the names within one connector.
func ParseRelativePattern(slug, text string) (*Pattern, error) {
	source, ok := strings.CutPrefix(text, sourceMark)
	if ok && source != "" {
		// Its glob only tells the index that any name may match.
		return &Pattern{text: text, relative: true, source: source, globs: []glob{{""}}}, nil
	}
	p, err := newPattern(text)
	if err != nil {
		return nil, err
	}
	p.relative = true
	if p.re == nil {
		p.addGlob("", normalize(p.text))
		if name, ok := strings.CutPrefix(normalize(p.text), normalize(slug)+"."); ok {
			p.addGlob("", name)
		}
		p.addBroadRelative(slug)
	}
	return p, nil
}

func newPattern(text string) (*Pattern, error) {
	text = strings.TrimSpace(text)
	re, err := ParseExpression(text)
	switch {
	case err != nil:
		return nil, err
	case re != nil:
	case text == "":
		return nil, errors.New(`the pattern is empty; write "*" to match every action`)
	case text[0] == '/':
		return nil, fmt.Errorf("%q would never match; end the expression with / and no flags", text)
	case strings.Contains(text, "["):
		return nil, rangeError(text)
	}
	return &Pattern{text: text, re: re}, nil
}

// addGlob adds a glob, and a second reading of it in which the dots in name stand for underscores. Mixed
// readings are not needed, because the only names that have dots, such as prompts.get, have no underscore.
func (p *Pattern) addGlob(prefix, name string) {
	p.globs = append(p.globs, newGlob(prefix+name))
	if strings.Contains(name, ".") {
		p.globs = append(p.globs, newGlob(prefix+strings.ReplaceAll(name, ".", "_")))
	}
}

// normalize returns the form in which globs and actions' names are compared: in one letter case, and with _
// for -.
func normalize(s string) string { return strings.ReplaceAll(fold(s), "-", "_") }

// String returns the pattern as it was written.
func (p *Pattern) String() string { return p.text }

// Literal reports whether the pattern is a plain name, with no star.
func (p *Pattern) Literal() bool { return p.re == nil && len(p.globs[0]) == 1 }

// Match reports whether the pattern names the action.
func (p *Pattern) Match(a Action) bool { return p.match(newSubject(a, a.Name, p.relative)) }

// Covers is Match for a pattern that restricts. It also tries the broad
// readings, and the name without its collision suffix: a new collision must not lift a restriction.
func (p *Pattern) Covers(a Action) bool {
	if p.coversName(newSubject(a, a.Name, p.relative)) {
		return true
	}
	return a.suffixed() && p.coversName(newSubject(a, a.Base, p.relative))
}

func (p *Pattern) coversName(s subject) bool { return p.match(s) || p.matchBroadly(s) }

// subject is an action's name as patterns see it.
type subject struct {
	slug, name, source string
	// written is for expressions, and normalized for globs. Both start with the slug, unless the pattern is relative.
	written, normalized string
}

// newSubject returns the subject for name, which is the action's Name or its Base.
func newSubject(a Action, name string, relative bool) subject {
	written := name
	if !relative {
		written = a.Connector + "." + name
	}
	return subject{slug: a.Connector, name: name, source: a.Source, written: written, normalized: normalize(written)}
}

// match reports whether the pattern, as it is written, matches a name.
func (p *Pattern) match(s subject) bool {
	if p.source != "" {
		return p.matchSource(s)
	}
	if p.re != nil {
		return p.re.MatchString(s.written)
	}
	for _, g := range p.globs {
		if g.match(s.normalized) {
			return true
		}
	}
	return false
}

// CouldReach reports whether a pattern on full names, as it is written, might match something in the connector.
func (p *Pattern) CouldReach(slug string) bool {
	start := p.start()
	prefix := normalize(slug) + "."
	return strings.HasPrefix(start, prefix) || strings.HasPrefix(prefix, start)
}

// CouldCover is CouldReach for a pattern that restricts.
func (p *Pattern) CouldCover(slug string) bool {
	return p.CouldReach(slug) || slices.ContainsFunc(p.broad, func(g wordGlob) bool { return g.slug.match(normalize(slug)) })
}

// start returns a text that every match starts with, once normalized. It may be empty.
func (p *Pattern) start() string {
	if p.re == nil {
		return p.globs[0][0]
	}
	parts := p.sequence()
	if len(parts) < 2 || parts[0].Op != syntax.OpBeginText || parts[1].Op != syntax.OpLiteral {
		return ""
	}
	return normalize(string(parts[1].Rune))
}

// sequence returns the parts that an expression matches one after another.
func (p *Pattern) sequence() []*syntax.Regexp {
	tree, err := syntax.Parse(p.re.String(), syntax.Perl)
	switch {
	case err != nil:
		return nil
	case tree.Op == syntax.OpConcat:
		return tree.Sub
	}
	return []*syntax.Regexp{tree}
}

// literals returns, for each reading, pieces of text that every match contains, once normalized.
func (p *Pattern) literals() []glob {
	if p.re != nil {
		pieces := glob{""}
		for _, part := range p.sequence() {
			if part.Op == syntax.OpLiteral {
				pieces = append(pieces, normalize(string(part.Rune)))
			}
		}
		return []glob{pieces}
	}
	all := slices.Clone(p.globs)
	for _, reading := range p.broad {
		all = append(all, slices.Concat(reading.parts...))
	}
	return all
}

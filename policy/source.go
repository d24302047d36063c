package policy

import (
	"regexp"
	"strings"
)

// sourceMark starts a pattern that is one name exactly as the downstream spells it, such as "=get-sum". Only
// such a pattern can tell apart two tools whose actions' names collide, such as get-sum and get_sum, before it
// is known that they do.
const sourceMark = "="

// SourcePattern returns the relative pattern that matches exactly this name of the downstream's.
func SourcePattern(source string) string { return sourceMark + source }

var separators = regexp.MustCompile(`[^A-Za-z0-9]+`)

// matchSource compares the downstream's own name. Where that is not known, as in a manifest's tests, it
// compares the action's name instead.
func (p *Pattern) matchSource(s subject) bool {
	if s.source != "" {
		return s.source == p.source
	}
	return s.name == strings.Trim(separators.ReplaceAllString(p.source, "_"), "_")
}

// NamesSource reports whether the pattern is a source's exact name.
func (p *Pattern) NamesSource() bool { return p.source != "" }

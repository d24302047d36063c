package policy

import (
	"cmp"
	"slices"
	"strings"
	"unicode"
)

// A pattern that restricts, such as that of a block or a guardrail, is also read "broadly". The broad reading
// covers what the author must have meant where actions are not named as they expected, so that a guess at
// the spelling does not leave an action open. A pattern that allows is only ever read as it is written.

// A wordGlob is the broad reading of a glob. Each dot in it stands for a boundary
// between the words of a name, and the name's start and end are boundaries too.
// So "*.delete*" covers delete_note, note_delete and noteDelete, and not undelete_note.
type wordGlob struct {
	slug  glob
	parts []glob
}

// dotted replaces with a dot each separator that sources and tool lists use, and that no action's name has.
func dotted(text string) string { return separatorsToDots.Replace(text) }

var separatorsToDots = strings.NewReplacer("__", ".", "/", ".", ":", ".", " ", ".")

// addWordGlob adds a broad reading, from normalized globs for the slug and the name.
func (p *Pattern) addWordGlob(slug, name string) {
	reading := wordGlob{slug: newGlob(slug)}
	for part := range strings.SplitSeq(name, ".") {
		reading.parts = append(reading.parts, newGlob(part))
	}
	p.broad = append(p.broad, reading)
}

// addBroadFull adds the broad reading of a glob on full names, unless that is the same as the written one.
func (p *Pattern) addBroadFull() {
	written := normalize(p.text)
	slug, name, hasName := strings.Cut(dotted(written), ".")
	if !hasName {
		return
	}
	if slug == "" || strings.Contains(name, ".") || dotted(written) != written {
		p.addWordGlob(cmp.Or(slug, "*"), name)
	}
}

// addBroadRelative adds the broad readings of a glob on the names within one connector.
func (p *Pattern) addBroadRelative(slug string) {
	name := dotted(normalize(p.text))
	if strings.Contains(name, ".") {
		p.addWordGlob("*", name)
	}
	if rest, ok := strings.CutPrefix(name, normalize(slug)+"."); ok {
		p.addWordGlob("*", rest)
	}
}

// SetSlugs tells a pattern on full names which connectors there are. It must be called before any other use of
// the pattern. A glob such as "delete*", which has no dot and matches the start of no slug, is then read
// broadly as a name in any connector.
func (p *Pattern) SetSlugs(slugs []string) {
	if p.re != nil || strings.Contains(dotted(p.text), ".") || slices.ContainsFunc(slugs, p.CouldReach) {
		return
	}
	p.addWordGlob("*", normalize(p.text))
}

// matchBroadly reports whether any broad reading matches.
func (p *Pattern) matchBroadly(s subject) bool {
	for _, reading := range p.broad {
		if reading.slug.match(normalize(s.slug)) && reading.matchName(s.name) {
			return true
		}
	}
	return false
}

// matchName reports whether the name can be cut at boundaries into one piece for each part. A piece may be empty.
func (g wordGlob) matchName(name string) bool {
	bounds := wordBounds(name)
	// reached[i] is set where the parts so far can take all of the name before bounds[i].
	reached := make([]bool, len(bounds))
	reached[0] = true
	for _, part := range g.parts {
		// Going backwards leaves reached[from] as the previous part set it.
		for to := len(bounds) - 1; to >= 0; to-- {
			found := false
			for from := 0; from <= to && !found; from++ {
				piece := strings.TrimRight(name[bounds[from]:bounds[to]], "_.")
				found = reached[from] && part.match(normalize(piece))
			}
			reached[to] = found
		}
	}
	return reached[len(bounds)-1]
}

// wordBounds returns where each word of a name starts, and then the name's length.
func wordBounds(name string) []int {
	bounds := []int{0}
	var previous rune
	for i, r := range name {
		afterSeparator := previous == '_' || previous == '.'
		startsCapital := unicode.IsUpper(r) && (unicode.IsLower(previous) || unicode.IsDigit(previous))
		if afterSeparator || startsCapital {
			bounds = append(bounds, i)
		}
		previous = r
	}
	return append(bounds, len(name))
}

// ReadBroadly reports whether the pattern has a broad reading beside the written one.
func (p *Pattern) ReadBroadly() bool { return len(p.broad) > 0 }

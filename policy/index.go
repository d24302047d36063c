package policy

import (
	"slices"
	"strconv"
)

// A ruleList is one level's rules, with an index. Each rule is indexed by a literal piece of text that any name
// which it matches must contain, so that an action is tried only against the rules that might match it.
type ruleList struct {
	rules []Rule
	// relative is set where the patterns are on names without a slug.
	relative bool
	// byLiteral holds positions in rules. A pattern that requires no text is under "".
	byLiteral map[string][]int
	// Rules with the same matchKey match the same actions, so only the first of them is in byLiteral.
	// duplicates holds the positions of them all, by the position of that first one.
	duplicates map[int][]int
	// lengths are the distinct lengths of the keys of byLiteral, ascending and without 0.
	lengths []int
}

// A matchKey is all that decides which actions a rule matches, and whether it does so only broadly.
type matchKey struct {
	pattern, risks string
	verdict        Verdict
}

func matchKeyOf(rule *Rule) matchKey {
	key := matchKey{pattern: rule.Match.text, verdict: rule.Verdict}
	for _, risk := range rule.Risks {
		key.risks += string(risk) + ","
	}
	return key
}

func newRuleList(rules []Rule, relative bool) *ruleList {
	l := &ruleList{rules: rules, relative: relative, byLiteral: map[string][]int{}, duplicates: map[int][]int{}}
	firsts := map[matchKey]int{}
	for i := range rules {
		key := matchKeyOf(&rules[i])
		first, seen := firsts[key]
		if seen {
			l.duplicates[first] = append(l.duplicates[first], i)
			continue
		}
		firsts[key] = i
		l.duplicates[i] = []int{i}
		for _, pieces := range rules[i].Match.literals() {
			piece := l.rarestLiteral(pieces)
			l.byLiteral[piece] = append(l.byLiteral[piece], i)
			if piece != "" {
				l.lengths = append(l.lengths, len(piece))
			}
		}
	}
	slices.Sort(l.lengths)
	l.lengths = slices.Compact(l.lengths)
	return l
}

// rarestLiteral picks the piece under which the fewest rules are indexed so far, and of those the longest. It
// is empty only when every piece is.
func (l *ruleList) rarestLiteral(pieces []string) string {
	best := ""
	for _, piece := range pieces {
		if piece == "" {
			continue
		}
		extra := len(l.byLiteral[piece]) - len(l.byLiteral[best])
		if best == "" || extra < 0 || (extra == 0 && len(piece) > len(best)) {
			best = piece
		}
	}
	return best
}

// matching returns the rules whose pattern and risks fit the action, in order.
func (l *ruleList) matching(a Action) []*Rule {
	var found []int
	for _, first := range l.matchingFirsts(a) {
		found = append(found, l.duplicates[first]...)
	}
	slices.Sort(found)
	var rules []*Rule
	for _, i := range found {
		rules = append(rules, &l.rules[i])
	}
	return rules
}

// appendMatches appends a text that is equal for two actions if the same rules match them, and in the same way.
func (l *ruleList) appendMatches(text []byte, a Action) []byte {
	for _, first := range l.matchingFirsts(a) {
		text = append(text, ' ')
		text = strconv.AppendInt(text, int64(first), 36)
		if l.rules[first].HoldsBroadly(a) {
			text = append(text, '~')
		}
	}
	return append(text, ';')
}

// matchingFirsts returns, in order, the positions of the rules that fit the action. Of duplicates it returns
// only the first.
func (l *ruleList) matchingFirsts(a Action) []int {
	if len(l.rules) == 0 {
		return nil
	}
	found := l.search(newSubject(a, a.Name, l.relative))
	if a.suffixed() {
		// A block or a hold also covers the name without its suffix, so that a new collision does not lift it.
		for _, i := range l.search(newSubject(a, a.Base, l.relative)) {
			if l.rules[i].Verdict != AlwaysRun {
				found = append(found, i)
			}
		}
		slices.Sort(found)
		found = slices.Compact(found)
	}
	return slices.DeleteFunc(found, func(i int) bool { return !l.rules[i].coversRisk(a.Risk) })
}

// search returns the positions of the indexed rules whose patterns match a name. It looks up every substring
// that could be a key.
func (l *ruleList) search(s subject) []int {
	candidates := slices.Clone(l.byLiteral[""])
	for _, length := range l.lengths {
		for end := length; end <= len(s.normalized); end++ {
			candidates = append(candidates, l.byLiteral[s.normalized[end-length:end]]...)
		}
	}
	slices.Sort(candidates)
	return slices.DeleteFunc(slices.Compact(candidates), func(i int) bool { return !l.rules[i].matchesName(s) })
}

package policy

import (
	"slices"
	"strconv"
)

// ruleList is one level's rules, each filed under a piece of text that its
// pattern requires, so that an action meets only the rules that might match it.
type ruleList struct {
	rules    []Rule
	relative bool
	// Rules with the same pattern, risks and verdict match the same actions, so only the first of them is filed and tried.
	// Alike holds them all, by the position of that first one.
	byPiece map[string][]int
	alike   map[int][]int
	// lengths are the distinct lengths of the non-empty pieces, ascending.
	lengths []int
}

// A likeness is all that decides which actions a rule matches, and whether it does so only broadly.
type likeness struct {
	pattern, risks string
	verdict        Verdict
}

func likenessOf(rule *Rule) likeness {
	key := likeness{pattern: rule.Match.text, verdict: rule.Verdict}
	for _, risk := range rule.Risks {
		key.risks += string(risk) + ","
	}
	return key
}

func newRuleList(rules []Rule, relative bool) *ruleList {
	l := &ruleList{rules: rules, relative: relative, byPiece: map[string][]int{}, alike: map[int][]int{}}
	firsts := map[likeness]int{}
	for i := range rules {
		key := likenessOf(&rules[i])
		first, seen := firsts[key]
		if seen {
			l.alike[first] = append(l.alike[first], i)
			continue
		}
		firsts[key] = i
		l.alike[i] = []int{i}
		for _, pieces := range rules[i].Match.literals() {
			piece := l.rarest(pieces)
			l.byPiece[piece] = append(l.byPiece[piece], i)
			if piece != "" {
				l.lengths = append(l.lengths, len(piece))
			}
		}
	}
	slices.Sort(l.lengths)
	l.lengths = slices.Compact(l.lengths)
	return l
}

// rarest picks the piece with the fewest rules so far, and of those the
// longest. It is empty only when every piece is.
func (l *ruleList) rarest(pieces []string) string {
	best := ""
	for _, piece := range pieces {
		if piece == "" {
			continue
		}
		extra := len(l.byPiece[piece]) - len(l.byPiece[best])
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
		found = append(found, l.alike[first]...)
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
		text = strconv.AppendInt(append(text, ' '), int64(first), 36)
		if l.rules[first].HoldsBroadly(a) {
			text = append(text, '~')
		}
	}
	return append(text, ';')
}

// matchingFirsts returns, in order, the position of the first of each kind of alike rules that fit the action.
func (l *ruleList) matchingFirsts(a Action) []int {
	if len(l.rules) == 0 {
		return nil
	}
	found := l.search(newSubject(a, a.Name, l.relative))
	if a.suffixed() {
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

func (l *ruleList) search(s subject) []int {
	candidates := slices.Clone(l.byPiece[""])
	for _, length := range l.lengths {
		for end := length; end <= len(s.spelled); end++ {
			candidates = append(candidates, l.byPiece[s.spelled[end-length:end]]...)
		}
	}
	slices.Sort(candidates)
	return slices.DeleteFunc(slices.Compact(candidates), func(i int) bool { return !l.rules[i].names(s) })
}

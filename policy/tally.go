package policy

import (
	"cmp"
	"slices"
)

// A VerdictTable gives the usual verdicts of all of a connector's actions for one caller after another. It agrees with
// ActionRules.Usual, but reads only the rules that name the caller, and decides 64 actions at a time.
// It is safe for concurrent use.
type VerdictTable struct {
	rules   *Rules
	slug    string
	actions []*ActionRules
	// everyone holds the verdicts of a caller whom no rule names, and who has no policy set.
	everyone Verdicts
	// byCaller holds the rules that have callers, and bySet the other rules of each policy set.
	byCaller roster[*coverage]
	bySet    map[string][]*coverage
	// twice lists the actions that are judged at two risks. They are few, and are decided one by one.
	twice []int
}

// Verdicts has a bit for each action of a table. An action in neither set is allowed, and one in both is blocked.
type Verdicts struct{ held, blocked actionSet }

// An actionSet holds positions in a list of actions.
type actionSet []uint64

func newActionSet(n int) actionSet { return make(actionSet, (n+63)/64) }
func (s actionSet) add(i int)      { s[i/64] |= 1 << (i % 64) }
func (s actionSet) has(i int) bool { return s[i/64]&(1<<(i%64)) != 0 }

// Of returns the verdict for the action at a position in the table.
func (v Verdicts) Of(i int) Verdict {
	switch {
	case v.blocked.has(i):
		return Block
	case v.held.has(i):
		return RequireApproval
	}
	return AlwaysRun
}

func (v Verdicts) note(i int, verdict Verdict) {
	switch verdict {
	case AlwaysRun:
	case RequireApproval:
		v.held.add(i)
	default:
		v.blocked.add(i)
	}
}

// A coverage is a rule that applies to some callers only, with the actions for which no rule for everyone decides first.
type coverage struct {
	rule *Rule
	// level and index give the order in which rules are tried. Set is the rule's policy set, or "".
	level, index int
	set          string
	words        []coverageWord
}

// A coverageWord is one word of an actionSet: the actions that the rule decides, and those that are at least held if it is reached.
type coverageWord struct {
	at             int
	decides, holds uint64
}

func (c *coverage) add(action int, decides, holds bool) {
	if len(c.words) == 0 || c.words[len(c.words)-1].at != action/64 {
		c.words = append(c.words, coverageWord{at: action / 64})
	}
	word := &c.words[len(c.words)-1]
	if decides {
		word.decides |= 1 << (action % 64)
	}
	if holds {
		word.holds |= 1 << (action % 64)
	}
}

// Table returns the table for some actions of a connector, which must exist. Each must come from these rules.
func (r *Rules) Table(slug string, actions []*ActionRules) *VerdictTable {
	t := &VerdictTable{
		rules: r, slug: slug, actions: actions, byCaller: roster[*coverage]{}, bySet: map[string][]*coverage{},
		everyone: Verdicts{newActionSet(len(actions)), newActionSet(len(actions))},
	}
	builder := tableBuilder{table: t, coverages: map[*Rule]*coverage{}}
	for i, ar := range actions {
		if ar.also != nil {
			t.twice = append(t.twice, i)
			continue
		}
		builder.addAction(i, ar)
	}
	connector := r.connectors[slug]
	builder.file(r.rules, 0, "")
	for name, set := range connector.sets {
		builder.file(set, 1, name)
	}
	builder.file(connector.rules, 2, "")
	return t
}

type tableBuilder struct {
	table     *VerdictTable
	coverages map[*Rule]*coverage
}

// addAction follows ActionRules.walk for a caller whom no rule names, and notes the rules that it passes on the way.
func (b tableBuilder) addAction(i int, ar *ActionRules) {
	held, decided := b.addSteps(i, ar.project, false, false)
	if decided {
		return
	}
	for _, steps := range ar.sets {
		b.addSteps(i, steps, held, true)
	}
	b.addSteps(i, ar.connector, held, false)
}

// addSteps notes one level's steps. Held says whether a broad hold for everyone has come before them.
// It returns the same for the next level, and whether a step for everyone has decided the action.
func (b tableBuilder) addSteps(i int, steps []step, held, inSet bool) (stillHeld, decided bool) {
	for n := range steps {
		s := &steps[n]
		switch {
		case len(s.rule.Conditions) > 0:
		case inSet || len(s.rule.Callers) > 0:
			b.coverageOf(s.rule).add(i, !s.broad, held || s.rule.Verdict == RequireApproval)
		case s.broad:
			held = true
			b.table.everyone.held.add(i)
		default:
			b.table.everyone.note(i, s.rule.Verdict)
			return held, true
		}
	}
	return held, false
}

func (b tableBuilder) coverageOf(rule *Rule) *coverage {
	c := b.coverages[rule]
	if c == nil {
		c = &coverage{rule: rule}
		b.coverages[rule] = c
	}
	return c
}

// file makes the coverages of one list of rules findable by the callers to whom they apply.
func (b tableBuilder) file(list *ruleList, level int, set string) {
	for i := range list.rules {
		c := b.coverages[&list.rules[i]]
		if c == nil {
			continue
		}
		c.level = level
		c.index = i
		c.set = set
		if len(c.rule.Callers) > 0 {
			b.table.byCaller.add(c.rule.Callers, c)
		} else {
			b.table.bySet[set] = append(b.table.bySet[set], c)
		}
	}
}

// For returns a caller's verdicts. The caller must be granted the connector, and be a person or an agent alone.
func (t *VerdictTable) For(c *Caller) Verdicts {
	v := Verdicts{newActionSet(len(t.actions)), newActionSet(len(t.actions))}
	decided := newActionSet(len(t.actions))
	for _, own := range t.rulesOf(c) {
		for _, word := range own.words {
			v.held[word.at] |= word.holds &^ decided[word.at]
			if own.rule.Verdict == Block {
				v.blocked[word.at] |= word.decides &^ decided[word.at]
			}
			decided[word.at] |= word.decides
		}
	}
	for w := range decided {
		v.held[w] |= t.everyone.held[w] &^ decided[w]
		v.blocked[w] |= t.everyone.blocked[w] &^ decided[w]
	}
	for _, i := range t.twice {
		d, _ := t.actions[i].Usual(c)
		v.note(i, d.Verdict)
	}
	return v
}

// rulesOf returns the rules that apply to the caller and not to everyone, in the order in which they are tried.
func (t *VerdictTable) rulesOf(c *Caller) []*coverage {
	set := ""
	if c.Agent != "" {
		set = t.rules.agents[c.Agent].PolicySets[t.slug]
	}
	own := slices.Clone(t.bySet[set])
	for named := range t.byCaller.naming(c) {
		if named.set == "" || named.set == set {
			own = append(own, named)
		}
	}
	slices.SortFunc(own, func(a, b *coverage) int { return cmp.Or(a.level-b.level, a.index-b.index) })
	return own
}

package policy

import (
	"cmp"
	"slices"
)

// A VerdictTable gives the usual verdicts of all of a connector's actions, for a report on many callers. It
// agrees with [ActionRules.Usual], but reads only the rules that name the caller, and decides 64 actions at a
// time. It is safe for concurrent use.
type VerdictTable struct {
	rules   *Rules
	slug    string
	actions []*ActionRules
	// everyone holds the verdicts of a caller whom no rule names, and who has no policy set.
	everyone Verdicts
	// byCaller holds the rules that have callers, and bySet the other rules of each policy set.
	byCaller peopleIndex[*callerRule]
	bySet    map[string][]*callerRule
	// twoRisks lists the actions that are judged at two risks. They are few, and are decided one by one.
	twoRisks []int
}

// Verdicts has a bit for each action of a table. An action in neither set is allowed, and one in both is blocked.
type Verdicts struct{ held, blocked bitSet }

// A bitSet holds positions in the table's list of actions.
type bitSet []uint64

func newBitSet(n int) bitSet    { return make(bitSet, (n+63)/64) }
func (s bitSet) add(i int)      { s[i/64] |= 1 << (i % 64) }
func (s bitSet) has(i int) bool { return s[i/64]&(1<<(i%64)) != 0 }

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

func (v Verdicts) set(i int, verdict Verdict) {
	switch verdict {
	case AlwaysRun:
	case RequireApproval:
		v.held.add(i)
	default:
		v.blocked.add(i)
	}
}

// A callerRule is a rule that applies only to some callers, because it names them or is in a policy set. It
// records the actions for which it is reached, which are those that no earlier rule decides for everyone.
type callerRule struct {
	rule *Rule
	// level and index give the order in which rules are tried. The rule's policy set is set, or "".
	level, index int
	set          string
	words        []ruleBits
}

// ruleBits is what a callerRule says of the 64 actions in the word of a bitSet at position at. In decides are
// those for which the rule is the last to be tried, and in holds those that are at least held once it is
// reached.
type ruleBits struct {
	at             int
	decides, holds uint64
}

// add records that the rule is reached for an action. Actions must be added in order.
func (c *callerRule) add(action int, decides, holds bool) {
	if len(c.words) == 0 || c.words[len(c.words)-1].at != action/64 {
		c.words = append(c.words, ruleBits{at: action / 64})
	}
	word := &c.words[len(c.words)-1]
	if decides {
		word.decides |= 1 << (action % 64)
	}
	if holds {
		word.holds |= 1 << (action % 64)
	}
}

func newVerdicts(actions int) Verdicts {
	return Verdicts{held: newBitSet(actions), blocked: newBitSet(actions)}
}

// Table returns the table for some actions of a connector, which must exist. Each must come from these rules.
func (r *Rules) Table(slug string, actions []*ActionRules) *VerdictTable {
	t := &VerdictTable{
		rules:    r,
		slug:     slug,
		actions:  actions,
		everyone: newVerdicts(len(actions)),
		byCaller: peopleIndex[*callerRule]{},
		bySet:    map[string][]*callerRule{},
	}
	builder := tableBuilder{table: t, callerRules: map[*Rule]*callerRule{}}
	for i, ar := range actions {
		if ar.also != nil {
			t.twoRisks = append(t.twoRisks, i)
			continue
		}
		builder.addAction(i, ar)
	}
	connector := r.connectors[slug]
	builder.index(r.rules, 0, "")
	for name, set := range connector.sets {
		builder.index(set, 1, name)
	}
	builder.index(connector.rules, 2, "")
	return t
}

type tableBuilder struct {
	table       *VerdictTable
	callerRules map[*Rule]*callerRule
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

// addSteps records one level's steps for the action at position i. The argument held says whether a broad hold
// for everyone has come before them. It returns the same for the next level, and whether a step for everyone
// has decided the action.
func (b tableBuilder) addSteps(i int, steps []step, held, inSet bool) (stillHeld, decided bool) {
	for n := range steps {
		s := &steps[n]
		switch {
		case len(s.rule.Conditions) > 0, s.rule.ReadsTrail(): // The usual call meets no conditions, and has no trail.
		case inSet || len(s.rule.Callers) > 0:
			b.callerRuleOf(s.rule).add(i, !s.broad, held || s.rule.Verdict == RequireApproval)
		case s.broad:
			held = true
			b.table.everyone.held.add(i)
		default:
			b.table.everyone.set(i, s.rule.Verdict)
			return held, true
		}
	}
	return held, false
}

func (b tableBuilder) callerRuleOf(rule *Rule) *callerRule {
	c := b.callerRules[rule]
	if c == nil {
		c = &callerRule{rule: rule}
		b.callerRules[rule] = c
	}
	return c
}

// index makes the callerRules of one list findable by the callers to whom they apply.
func (b tableBuilder) index(list *ruleList, level int, set string) {
	for i := range list.rules {
		c := b.callerRules[&list.rules[i]]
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
	v := newVerdicts(len(t.actions))
	decided := newBitSet(len(t.actions))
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
	for _, i := range t.twoRisks {
		d, _ := t.actions[i].Usual(c)
		v.set(i, d.Verdict)
	}
	return v
}

// rulesOf returns the rules that apply to the caller and not to everyone, in the order in which they are tried.
func (t *VerdictTable) rulesOf(c *Caller) []*callerRule {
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
	slices.SortFunc(own, func(a, b *callerRule) int { return cmp.Or(a.level-b.level, a.index-b.index) })
	return own
}

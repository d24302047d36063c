package project

import (
	"cmp"
	"slices"

	"gatehouse/policy"
)

// A Tally counts actions by the verdict that they get where no rule with conditions applies.
type Tally struct {
	Allow int `json:"always_run"`
	Ask   int `json:"require_approval"`
	Block int `json:"block"`
}

// Add counts n actions with this verdict.
func (t *Tally) Add(verdict policy.Verdict, n int) {
	switch verdict {
	case policy.AlwaysRun:
		t.Allow += n
	case policy.RequireApproval:
		t.Ask += n
	default:
		t.Block += n
	}
}

// A VerdictCounter tallies a connector's actions for any caller. It decides each
// group of actions with the same rules once, however large the group is. It never changes.
type VerdictCounter struct {
	// sets are the ones that it was made from.
	sets  []*ActionSet
	table *policy.VerdictTable
	// groups is in the order of the table's columns, and sizes says how many actions each has.
	groups []actionGroup
	sizes  []int
}

// An actionGroup is what some actions have in common, so that they are tallied alike.
type actionGroup struct {
	rules              *policy.ActionRules
	reads, awaitsAdmin bool
}

// VerdictCounter returns the counter for the actions in these sets. It is kept until they change.
func (c *Connector) VerdictCounter(sets []*ActionSet) *VerdictCounter {
	// While a reload is under way, a set may belong to the other load of the manifest, and have its rules.
	sets = slices.DeleteFunc(slices.Clone(sets), func(set *ActionSet) bool { return set.connector.Project != c.Project })
	slices.SortFunc(sets, func(a, b *ActionSet) int {
		return cmp.Or(cmp.Compare(a.Catalogue.Digest, b.Catalogue.Digest), cmp.Compare(a.history, b.history))
	})
	kept := c.counter.Load()
	if kept != nil && slices.Equal(kept.sets, sets) {
		return kept
	}

	sizes := map[actionGroup]int{}
	counted := map[string]bool{}
	for _, set := range sets {
		for i := range set.Actions {
			a := &set.Actions[i]
			if !counted[a.ToolName] {
				counted[a.ToolName] = true
				sizes[actionGroup{rules: a.Rules, reads: a.Reads(), awaitsAdmin: a.AwaitsAdmin()}]++
			}
		}
	}
	counter := &VerdictCounter{sets: sets}
	var rules []*policy.ActionRules
	for group, size := range sizes {
		counter.groups = append(counter.groups, group)
		counter.sizes = append(counter.sizes, size)
		rules = append(rules, group.rules)
	}
	counter.table = c.Project.Rules.Table(c.Slug, rules)
	c.counter.Store(counter)
	return counter
}

// Count tallies the actions for one caller. The writes include the destructive actions.
func (v *VerdictCounter) Count(caller *policy.Caller) (reads, writes Tally) {
	verdicts := v.table.For(caller)
	for i, group := range v.groups {
		verdict := verdicts.Of(i)
		if group.awaitsAdmin && verdict == policy.AlwaysRun {
			verdict = policy.RequireApproval
		}
		if group.reads {
			reads.Add(verdict, v.sizes[i])
		} else {
			writes.Add(verdict, v.sizes[i])
		}
	}
	return reads, writes
}

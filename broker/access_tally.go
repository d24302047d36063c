package broker

import (
	"cmp"
	"slices"

	"gatehouse/policy"
)

// A tallier counts a connector's actions by their usual verdict, for any caller. It does not change.
type tallier struct {
	// menus are those that it was made from.
	menus []*menu
	table *policy.VerdictTable
	// groups follows the table's columns.
	groups []actionGroup
}

// An actionGroup counts the actions that the same rules decide.
type actionGroup struct {
	groupKey
	count int
}

type groupKey struct {
	rules *policy.ActionRules
	reads bool
	// waits is set if calls are held until an admin accepts a change.
	waits bool
}

// tallierOf returns the connector's tallier for these menus. It is kept until they change.
func (c *connector) tallierOf(menus []*menu) *tallier {
	// A menu of another load of the manifest has other rules. It is there only while that load is taken over.
	menus = slices.DeleteFunc(slices.Clone(menus), func(m *menu) bool { return m.connector.project != c.project })
	slices.SortFunc(menus, func(a, b *menu) int {
		return cmp.Or(cmp.Compare(a.catalogue.Digest, b.catalogue.Digest), cmp.Compare(a.history, b.history))
	})
	kept := c.tallier.Load()
	if kept != nil && slices.Equal(kept.menus, menus) {
		return kept
	}
	counts := map[groupKey]int{}
	for _, it := range distinctItems(menus) {
		counts[groupKey{rules: it.rules, reads: it.Risk == policy.Read, waits: it.whyHeld() != ""}]++
	}
	t := &tallier{menus: menus}
	var rules []*policy.ActionRules
	for key, count := range counts {
		t.groups = append(t.groups, actionGroup{key, count})
		rules = append(rules, key.rules)
	}
	t.table = c.project.Rules.Table(c.Slug, rules)
	c.tallier.Store(t)
	return t
}

// distinctItems returns each action once, from the first menu that has it.
func distinctItems(menus []*menu) []*item {
	var items []*item
	seen := map[string]bool{}
	for _, m := range menus {
		for i := range m.items {
			it := &m.items[i]
			if !seen[it.tool] {
				seen[it.tool] = true
				items = append(items, it)
			}
		}
	}
	return items
}

func (t *tallier) count(caller *policy.Caller) (reads, writes Tally) {
	verdicts := t.table.For(caller)
	for i, group := range t.groups {
		verdict := verdicts.Of(i)
		if group.waits && verdict == policy.AlwaysRun {
			verdict = policy.RequireApproval
		}
		if group.reads {
			reads.add(verdict, group.count)
		} else {
			writes.add(verdict, group.count)
		}
	}
	return reads, writes
}

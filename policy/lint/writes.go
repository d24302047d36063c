package lint

import (
	"fmt"
	"iter"
	"maps"
	"slices"

	"gatehouse/policy"
)

// checkUnaskedWrites reports each rule or default under which some caller's write runs with no approval.
func (l *linter) checkUnaskedWrites() {
	var unasked groups[*rule]
	for _, a := range l.actions {
		if a.Risk == policy.Read {
			continue
		}
		for _, caller := range l.callersOf(a) {
			for _, r := range l.allowing(a, caller) {
				unasked.add(r, a)
			}
		}
	}
	for _, r := range unasked.keys {
		l.reportUnasked(r, unasked.actions[r])
	}
}

// callersOf returns a member, each agent, and an example of each caller whom an allow on the action names.
func (l *linter) callersOf(a *action) []*policy.Caller {
	if l.everyone == nil {
		l.everyone = []*policy.Caller{{User: "someone"}}
		for _, name := range slices.Sorted(maps.Keys(l.project.Grants)) {
			l.everyone = append(l.everyone, &policy.Caller{Agent: name})
		}
	}
	callers := slices.Clip(l.everyone)
	seen := map[string]bool{}
	for _, matching := range slices.Backward(a.allRules()) {
		r := l.byRule[matching]
		if r.Verdict == policy.AlwaysRun && len(r.Callers) > 0 && r.set == "" && !seen[r.Callers[0]] {
			seen[r.Callers[0]] = true
			callers = append(callers, l.callerOf(r))
		}
	}
	return callers
}

// allowing returns the rules under which some arguments would let the caller's call run, and nil for
// the default mode. The caller is a person or an agent, never a person narrowed to one.
func (l *linter) allowing(a *action, caller *policy.Caller) (rules []*rule) {
	usual, _ := a.rules.Usual(caller)
	switch {
	case usual.Source == policy.SourceGrant:
		return nil
	case usual.Verdict == policy.AlwaysRun && usual.Source == policy.SourceDefaultMode:
		rules = append(rules, nil)
	}
	for r := range l.tried(a, caller) {
		if r.Verdict == policy.AlwaysRun {
			rules = append(rules, l.byRule[r])
		}
	}
	return rules
}

// tried yields, in order, the caller's rules on the action that a call can reach and still run unasked.
func (l *linter) tried(a *action, caller *policy.Caller) iter.Seq[*policy.Rule] {
	var set string
	if grant := l.project.Grants[caller.Agent]; grant != nil {
		set = grant.PolicySets[a.Connector]
	}
	return func(yield func(*policy.Rule) bool) {
		for _, level := range [][]*policy.Rule{a.project, a.sets[set], a.connector} {
			for _, r := range level {
				if len(r.Callers) > 0 && !r.Callers.Includes(caller) {
					continue
				}
				if !yield(r) || len(r.Conditions) == 0 && !r.ReadsTrail() {
					return
				}
			}
		}
	}
}

// reportUnasked reports the writes that one rule lets run. A nil rule stands for the default mode.
func (l *linter) reportUnasked(r *rule, actions []*action) {
	slices.SortStableFunc(actions, func(a, b *action) int { return b.Risk.Rank() - a.Risk.Rank() })
	what := "a write run unasked: " + listFirst(names(actions))
	if len(actions) > 1 {
		what = fmt.Sprintf("%d writes run unasked: %s", len(actions), listFirst(names(actions)))
	}
	switch {
	case r == nil:
		message := "default_mode allow_all lets " + what
		fix := "write `default_mode: risk`, and allow by name the writes that need no approval"
		l.report("unasked_write", l.project.ModePlace, names(actions), message, fix)
	case r.Match.Literal() || len(r.Risks) > 0 || len(r.Conditions) > 0 || r.Remembers(): // Its author chose this.
		message := fmt.Sprintf("%s lets %s", r, what)
		l.note("unasked_write", r.Place, names(actions), message, "make it require_approval if that is not meant")
	default:
		message := fmt.Sprintf("%s lets %s", r, what)
		fix := "add `risk: read` to it, or `risk: [read, write]` if that is meant"
		l.report("unasked_write", r.Place, names(actions), message, fix)
	}
}

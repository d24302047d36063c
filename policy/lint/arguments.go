package lint

import (
	"fmt"
	"slices"
	"strings"

	"gatehouse/policy"
)

// checkArguments reports conditions on arguments that the rule's actions do not take.
func (l *linter) checkArguments(r *rule) {
	for _, c := range r.Conditions {
		lacking, offered := r.lacking(c.Arg)
		arg := strings.Join(c.Arg, ".")
		// Where its argument is missing, a negated pattern is met. A comparison is unsure, which is enough for all but an allow.
		alwaysApplies := c.Negate
		if c.Match == nil {
			alwaysApplies = r.Verdict != policy.AlwaysRun
		}
		effect := "never applies"
		if alwaysApplies {
			effect = "applies whatever the call holds"
		}
		all := len(lacking) == len(r.matches) && l.knowsAllActionsOf(r)
		if !all || slices.ContainsFunc(lacking, func(a *action) bool { return !a.Builtin }) {
			lacking = slices.DeleteFunc(lacking, func(a *action) bool { return a.Builtin })
		}
		// A pattern that only some of a rule's actions can meet is the usual way to write one.
		if len(lacking) == 0 || (!all && !alwaysApplies) {
			continue
		}
		fix := "narrow the rule's match to the actions that take it"
		if all {
			fix = l.suggestArgument(c.Arg, offered, lacking, "remove the condition, or the last steps of its path")
		}
		l.report(
			"unknown_argument",
			r.Place,
			names(lacking),
			fmt.Sprintf(
				"%s tests %q, which is no argument of %s, so there the condition %s",
				r,
				arg,
				listFirst(names(lacking)),
				effect,
			),
			fix,
		)
	}
}

// lacking returns those of the rule's actions that have no argument at path, and the paths that they have instead, sorted.
func (r *rule) lacking(path policy.Path) (lacking []*action, offered []string) {
	for _, a := range r.matches {
		if instead, lacks := a.lacks(path); lacks {
			lacking = append(lacking, a)
			offered = append(offered, instead...)
		}
	}
	slices.Sort(offered)
	return lacking, slices.Compact(offered)
}

// suggestArgument returns the fix for a path that no action has, which is otherwise if there is none to suggest.
// The commonest mistake is to leave out "body".
func (l *linter) suggestArgument(arg policy.Path, offered []string, actions []*action, otherwise string) string {
	const mostActions = 20
	allowed := l.countSearch()
	if !allowed {
		actions = nil
	}
	var all []string
	for _, a := range actions[:min(len(actions), mostActions)] {
		for _, path := range a.paths(len(arg) + 1) {
			all = append(all, strings.Join(path, "."))
		}
	}
	near := nearest(strings.Join(arg, "."), all, true)
	if near != nil {
		return fmt.Sprintf("did you mean %q?", near[0])
	}
	if len(offered) == 0 {
		return otherwise
	}
	return "use one of " + listFirst(offered)
}

// paths returns the paths of the action's arguments down to a depth, outer ones first. It stops descending at
// some thousands.
func (a *action) paths(depth int) []policy.Path {
	const enough = 2000
	all := []policy.Path{nil}
	for i := 0; i < len(all) && len(all) < enough && len(all[i]) < depth; i++ {
		within, _ := a.Arguments.Properties(all[i])
		for _, name := range within {
			all = append(all, append(slices.Clip(all[i]), name))
		}
	}
	return all[1:]
}

// lacks reports whether the schema surely has nothing at path. It also returns the paths that exist at the
// step where this one goes wrong.
func (a *action) lacks(path policy.Path) (offered []string, lacks bool) {
	for depth, step := range path {
		have, open := a.Arguments.Properties(path[:depth])
		if slices.Contains(have, strings.Join(path[depth:], ".")) {
			break
		}
		if slices.Contains(have, step) {
			continue
		}
		for _, name := range have {
			offered = append(offered, strings.Join(append(path[:depth:depth], name), "."))
		}
		return offered, !open
	}
	return nil, false
}

// checkRecipients reports a rule that lets mail run because of whom it is sent to, when nothing checks who
// gets a copy.
func (l *linter) checkRecipients(r *rule) {
	caller := l.callerOf(r)
	for _, c := range r.Conditions {
		depth := slices.IndexFunc(c.Arg, namesRecipients)
		if depth < 0 || c.Match == nil || caller == nil {
			continue
		}
		var open groups[string]
		for _, a := range r.matches {
			// Holding what is not to the right people comes to the same as allowing what is.
			usual, _ := a.rules.Usual(caller)
			if r.Verdict != policy.AlwaysRun && (!c.Negate || usual.Verdict != policy.AlwaysRun) {
				continue
			}
			copies := a.uncheckedCopies(r, c.Arg[:depth:depth])
			if copies != nil {
				open.add(strings.Join(copies, " and "), a)
			}
		}
		for _, copies := range open.keys {
			first, _, _ := strings.Cut(copies, " and ")
			senders := names(open.actions[copies])
			message := fmt.Sprintf("%s tests %q, but %s can also send to anyone through %s",
				r, strings.Join(c.Arg, "."), listFirst(senders), copies)
			example := fmt.Sprintf(`{match: %q, action: require_approval, conditions: [{arg: %s, match: "*"}]}`, r.Match, first)
			fix := "for each, add a rule above it such as " + example
			l.report("unchecked_recipients", r.Place, senders, message, fix)
		}
	}
}

func namesRecipients(name string) bool {
	said := words(name)
	return len(said) > 0 && isOneOf(" to recipient recipients ", said[0])
}

// uncheckedCopies returns the paths of the cc and bcc arguments within parent that no rule tests in time.
func (a *action) uncheckedCopies(r *rule, parent policy.Path) (copies []string) {
	guards := a.chain(r)
	if r.Verdict == policy.AlwaysRun {
		guards = slices.DeleteFunc(
			a.before(r),
			func(above *policy.Rule) bool { return above.Verdict == policy.AlwaysRun || above.ReadsTrail() },
		)
		guards = append(guards, r.Rule)
	}
	siblings, _ := a.Arguments.Properties(parent)
	for _, name := range siblings {
		path := slices.Concat(parent, policy.Path{name})
		testsPath := func(c policy.Condition) bool { return len(c.Arg) >= len(path) && slices.Equal(c.Arg[:len(path)], path) }
		tested := slices.ContainsFunc(guards, func(guard *policy.Rule) bool { return slices.ContainsFunc(guard.Conditions, testsPath) })
		isCopy := slices.ContainsFunc(words(name), func(word string) bool { return isOneOf(" cc bcc ccs bccs ", word) })
		if isCopy && !tested {
			copies = append(copies, strings.Join(path, "."))
		}
	}
	return copies
}

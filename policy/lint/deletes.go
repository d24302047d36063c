package lint

import (
	"fmt"
	"slices"
	"strings"

	"gatehouse/policy"
)

// deleteWords always mean that something is gone. "remove" is as often said of a label or a member.
const deleteWords = " delete destroy purge erase "

// A deleter is an action that deletes by its name, or else when the argument at path has one of the values.
type deleter struct {
	*action
	path   policy.Path
	values []string
}

// findDeleters returns the known actions that can delete.
func (l *linter) findDeleters() (all []deleter) {
	for _, a := range l.actions {
		if a.Risk == policy.Read {
			continue
		}
		said := words(a.Name)
		if slices.ContainsFunc(said, isDelete) || (a.Risk == policy.Destructive && slices.Contains(said, "remove")) {
			all = append(all, deleter{action: a})
			continue
		}
		for _, path := range a.paths(2) {
			values := slices.DeleteFunc(a.Arguments.Choices(path), func(value string) bool {
				said := words(value)
				return len(said) == 0 || !isDelete(said[0])
			})
			if len(values) > 0 {
				all = append(all, deleter{action: a, path: path, values: values})
			}
		}
	}
	return all
}

// checkDeleteBypass reports the ways to delete that a general block of deletes leaves open.
func (l *linter) checkDeleteBypass(r *rule) {
	caller := l.callerOf(r)
	if !blocksDeletes(r) || caller == nil {
		return
	}
	var byName []*action
	for _, d := range l.deleters() {
		switch {
		case r.matched[d.action] || !r.reaches(d.Connector) || d.rules.Hidden(caller):
		case d.path == nil:
			byName = append(byName, d.action)
		default:
			l.deletesByArgument(r, d, caller)
		}
	}
	if byName == nil {
		return
	}
	fix := `write the pattern as "*delete*"`
	prefix, _, dotted := strings.Cut(r.Match.String(), ".")
	if r.slug == "" && dotted && !strings.ContainsAny(prefix, "*/") {
		fix = fmt.Sprintf("write the pattern as %q", prefix+".*delete*")
	}
	hasDelete := func(a *action) bool { return slices.Contains(words(a.Name), "delete") }
	switch {
	case len(r.Risks) > 0 || !slices.ContainsFunc(byName, hasDelete):
		fix = "add a block that matches each"
	case len(slices.DeleteFunc(slices.Clone(byName), hasDelete)) > 0:
		fix += ", and block the others by name"
	}
	l.report(
		"delete_bypass",
		r.Place,
		names(byName),
		fmt.Sprintf("%s misses other actions that delete: %s", r, listFirst(names(byName))),
		fix,
	)
}

func isDelete(word string) bool { return isOneOf(deleteWords, word) }

// blocksDeletes reports whether a rule is meant for deletes at large, and not for those of one thing.
func blocksDeletes(r *rule) bool {
	text := r.Match.String()
	first, name, dotted := strings.Cut(text, ".")
	if dotted && text[0] != '/' && (r.slug == "" || first == r.slug) {
		text = name
	}
	said := words(strings.ToLower(text))
	if r.Verdict != policy.Block || len(r.Conditions) > 0 || r.ReadsTrail() || r.Match.Literal() || !slices.ContainsFunc(said, isDelete) {
		return false
	}
	namesAThing := slices.ContainsFunc(said, func(word string) bool { return !isDelete(word) })
	return text[0] == '/' || !namesAThing
}

// deletesByArgument reports an argument that can turn the action into a delete.
func (l *linter) deletesByArgument(r *rule, d deleter, caller *policy.Caller) {
	open := slices.DeleteFunc(slices.Clone(d.values), func(value string) bool {
		return d.rules.Decide(policy.Input{Caller: caller, Arguments: argumentsWith(d.path, value)}).Verdict == policy.Block
	})
	if len(open) == 0 {
		return
	}
	name := strings.Join(d.path, ".")
	match := d.Name
	value := open[0]
	if r.slug == "" {
		match = d.String()
	}
	if len(open) > 1 {
		value = words(value)[0] + "*"
	}
	message := fmt.Sprintf("%s misses %s, whose argument %s can be %s", r, d.action, name, listFirst(open))
	fix := fmt.Sprintf("add {match: %s, action: block, conditions: [{arg: %q, match: %q}]}", match, name, value)
	l.report("delete_bypass", r.Place, []string{d.String()}, message, fix)
}

// holding returns the arguments that have only this value.
func argumentsWith(path policy.Path, value string) map[string]any {
	if len(path) == 1 {
		return map[string]any{path[0]: value}
	}
	return map[string]any{path[0]: argumentsWith(path[1:], value)}
}

package rest

import (
	"maps"

	"gatehouse/internal/rawjson"
	"gatehouse/policy"
)

// readMerged adds the reading of frameworks that take the query and the body for one set of
// names, as Rails and Laravel do. It concerns only names that the caller made up: an unclaimed
// field of the query is then a member of the body, and an undeclared member a query parameter.
func (r *reader) readMerged() {
	if r.Body == nil || r.Body.File || len(r.inQuery.params)+len(r.unclaimed) == 0 {
		return
	}
	body, isObject := r.membersNamedInQuery()
	if !isObject {
		return
	}
	shape := r.input.Property(BodyArgument)
	var shadowed []*Param
	for _, p := range r.inQuery.params {
		if _, given := body[p.Name]; given && !shape.Names(p.Name) {
			shadowed = append(shadowed, p)
		}
	}
	if len(shadowed)+len(r.unclaimed) == 0 {
		return
	}
	merges := choose(r, false, true)
	if !merges {
		return
	}
	for _, p := range shadowed {
		addValue(r.args, p.Arg, body[p.Name])
	}
	merged := map[string]any{}
	for _, f := range r.unclaimed {
		if earlier, given := body[f.name]; given {
			body[f.name] = []any{earlier, f.text}
		} else {
			body[f.name] = f.text
		}
		merged[f.name] = body[f.name]
	}
	r.args[BodyArgument] = policy.Overlay{Base: r.args[BodyArgument], Over: merged}
}

// membersNamedInQuery returns a copy of the body with at least the members that are named like a parameter
// or an unclaimed field. It reports false if there is a body and that is no object.
func (r *reader) membersNamedInQuery() (members map[string]any, isObject bool) {
	members = map[string]any{}
	switch body := r.args[BodyArgument].(type) {
	case nil:
		return members, true
	case map[string]any:
		maps.Copy(members, body)
		return members, true
	case rawjson.Node:
		isUnclaimed := make(map[string]bool, len(r.unclaimed))
		for _, f := range r.unclaimed {
			isUnclaimed[f.name] = true
		}
		for name, value := range body.Members() {
			if isUnclaimed[name] || r.inQuery.owners[name] != nil {
				members[name] = valueOf(value)
			}
		}
		return members, body.Kind() == '{'
	}
	return nil, false
}

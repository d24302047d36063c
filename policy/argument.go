package policy

import (
	"encoding/json"
	"strconv"

	"gatehouse/internal/rawjson"
)

// An argument is a value among a call's arguments. It is either a node, which is read from the JSON text in
// place, or a decoded value. Its methods hide the difference from conditions.
type argument struct {
	node    rawjson.Node
	decoded any
}

func argumentOf(v any) argument {
	if node, isNode := v.(rawjson.Node); isNode {
		return argument{node: node}
	}
	return argument{decoded: v}
}

// An Overlay can be given in place of an object among arguments. It is Base with the members of Over added or
// replaced, and saves copying a large object.
type Overlay struct {
	// Base is an object or nil, and no Overlay itself.
	Base any
	Over map[string]any
}

// An argumentKind is a kind of value, as far as conditions tell them apart.
type argumentKind uint8

const (
	// An absentValue is null, or is left out.
	absentValue argumentKind = iota
	// A perhapsAbsentValue is left out, and has a default that the downstream may or may not apply.
	perhapsAbsentValue
	// A textValue is a string or a boolean.
	textValue
	numberValue
	impliedValue
	listValue
	objectValue
	unreadableValue
)

func (a argument) kind() argumentKind {
	switch a.node.Kind() {
	case '"', 't', 'f':
		return textValue
	case '0':
		return numberValue
	case '[':
		return listValue
	case '{':
		return objectValue
	}
	switch a.decoded.(type) {
	case nil:
		return absentValue
	case string, bool:
		return textValue
	case json.Number:
		return numberValue
	case Implied:
		return impliedValue
	case []any:
		return listValue
	case map[string]any, Overlay:
		return objectValue
	}
	return unreadableValue
}

// text returns a string, a number or a boolean as text.
func (a argument) text() string {
	switch v := a.decoded.(type) {
	case string:
		return v
	case bool:
		return strconv.FormatBool(v)
	case json.Number:
		return string(v)
	case Implied:
		return string(v)
	}
	return a.node.Text()
}

// elements yields the elements of a list.
func (a argument) elements(yield func(argument) bool) {
	for _, element := range a.node.Elements() {
		if !yield(argument{node: element}) {
			return
		}
	}
	list, _ := a.decoded.([]any)
	for _, element := range list {
		if !yield(argumentOf(element)) {
			return
		}
	}
}

// members yields the members of an object.
func (a argument) members(yield func(string, argument) bool) {
	overlay, isOverlay := a.decoded.(Overlay)
	if !isOverlay {
		a.membersExcept(nil, yield)
		return
	}
	more := argumentOf(overlay.Base).membersExcept(overlay.Over, yield)
	if more {
		argumentOf(overlay.Over).membersExcept(nil, yield)
	}
}

// membersExcept yields the members whose names are not in skipped. It reports false if yield stopped it.
func (a argument) membersExcept(skipped map[string]any, yield func(string, argument) bool) bool {
	for name, member := range a.node.Members() {
		if _, skip := skipped[name]; skip {
			continue
		}
		if !yield(name, argument{node: member}) {
			return false
		}
	}
	object, _ := a.decoded.(map[string]any)
	for name, member := range object {
		if _, skip := skipped[name]; skip {
			continue
		}
		if !yield(name, argumentOf(member)) {
			return false
		}
	}
	return true
}

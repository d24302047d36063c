package policy

import (
	"encoding/json"
	"strconv"

	"gatehouse/internal/rawjson"
)

// An argument is a value among a call's arguments, either read in place or decoded. Conditions cannot tell which.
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

// An Overlay stands among arguments for an object that has further members, or other values for some.
// It saves copying a large one.
type Overlay struct {
	// Base is an object or nil, and no Overlay itself.
	Base any
	Over map[string]any
}

// An argumentKind is a kind of value, as far as conditions tell them apart.
type argumentKind uint8

const (
	absentValue argumentKind = iota
	// perhapsAbsentValue stands beside a default that the downstream may not apply.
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

// text spells a value that is no list or object.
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

// elements yields those of a list.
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

// members yields those of an object.
func (a argument) members(yield func(string, argument) bool) {
	overlay, isOverlay := a.decoded.(Overlay)
	if !isOverlay {
		a.membersBeside(nil, yield)
		return
	}
	if argumentOf(overlay.Base).membersBeside(overlay.Over, yield) {
		argumentOf(overlay.Over).membersBeside(nil, yield)
	}
}

// membersBeside yields the members whose names are not among the others, and reports whether it got to the end.
func (a argument) membersBeside(others map[string]any, yield func(string, argument) bool) bool {
	for name, member := range a.node.Members() {
		if _, replaced := others[name]; !replaced && !yield(name, argument{node: member}) {
			return false
		}
	}
	object, _ := a.decoded.(map[string]any)
	for name, member := range object {
		if _, replaced := others[name]; !replaced && !yield(name, argumentOf(member)) {
			return false
		}
	}
	return true
}

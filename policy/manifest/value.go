package manifest

import (
	"encoding/json"
	"math"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"gopkg.in/yaml.v3"

	"gatehouse/internal/notation"
	"gatehouse/internal/yamldoc"
	"gatehouse/policy"
)

// A value is a piece of a YAML file. Its methods add what is wrong with it to the loader's problems and return
// a zero result, so that one pass finds every mistake. An absent value, whose node is nil, gives zero results
// and adds nothing.
type value struct {
	loader *loader
	node   *yaml.Node
	file   string
	// key names the value in messages, and line is where its key stands.
	key  string
	line int
}

func (v value) given() bool { return v.node != nil }

func (v value) null() bool { return v.given() && v.node.Tag == "!!null" }

func (v value) is(kind yaml.Kind) bool { return v.given() && v.node.Kind == kind && !v.null() }

// optional treats a key with no value as absent. It is only for keys whose absence loosens nothing.
func (v value) optional() value {
	if v.null() {
		v.node = nil
	}
	return v
}

func (v value) place() policy.Place { return policy.Place{File: v.file, Line: v.line} }

// fail adds a problem at the value's line.
func (v value) fail(format string, args ...any) { v.loader.problems.add(v.place(), format, args...) }

// check adds err, if there is one, as a problem with the value.
func (v value) check(err error) {
	if err != nil {
		v.fail("%s: %v", v.key, err)
	}
}

func (v value) child(key string, line int, n *yaml.Node) value {
	return value{loader: v.loader, node: yamldoc.Resolve(n), file: v.file, key: key, line: line}
}

// expect reports whether the value is there and of a kind, which want describes. It adds a problem if the
// value is of another.
func (v value) expect(kind yaml.Kind, want string) bool {
	switch {
	case !v.given() || v.loader.problems.full():
	case !strings.HasPrefix(v.node.Tag, "!!"):
		v.fail("%s starts with !, which YAML reads as a tag; put the value in quotes", v.key)
	case v.null():
		v.fail("%s has no value; give it %s, or remove it", v.key, want)
	case v.node.Kind != kind:
		v.fail("%s has the wrong shape; it must be %s", v.key, want)
	default:
		return true
	}
	return false
}

// raw returns a scalar exactly as it was written.
func (v value) raw() (string, bool) {
	if !v.expect(yaml.ScalarNode, "a single value") {
		return "", false
	}
	return v.node.Value, true
}

// optionalText returns text that may be empty.
func (v value) optionalText() string {
	s, _ := v.optional().raw()
	return strings.TrimSpace(s)
}

// text returns a trimmed scalar, which must not be empty.
func (v value) text() string {
	s, ok := v.raw()
	s = strings.TrimSpace(s)
	if ok && s == "" {
		v.fail("%s is empty; give it a value, or remove it", v.key)
	}
	return s
}

// textMatching returns text that fits, and otherwise "". The problem describes such text with want.
func (v value) textMatching(fits func(string) bool, want string) string {
	s := v.text()
	if s != "" && !fits(s) {
		v.fail("%s must be %s", v.key, want)
		return ""
	}
	return s
}

// maxName is the most characters in a name. The regular expressions for names leave it out, because a counted
// repeat is slow to compile at every start.
const maxName = 128

// name is textMatching for text of up to maxName characters.
func (v value) name(fits func(string) bool, want string) string {
	return v.textMatching(func(s string) bool { return utf8.RuneCountInString(s) <= maxName && fits(s) }, want)
}

// isVisible reports whether text is free of control, format and unassigned characters.
func isVisible(text string) bool {
	return !strings.ContainsFunc(text, func(r rune) bool { return unicode.Is(unicode.C, r) })
}

// enum returns the option that the value names in any letter case, or "".
func enum[T ~string](v value, options ...T) T {
	s := v.text()
	names := make([]string, len(options))
	for i, option := range options {
		names[i] = string(option)
		if strings.EqualFold(s, names[i]) {
			return option
		}
	}
	if s != "" {
		v.fail("%s cannot be %q; %s", v.key, s, choices(s, names))
	}
	return ""
}

// boolean returns true or false, or otherwise where the key is left out.
func (v value) boolean(otherwise bool) bool {
	s := v.text()
	switch strings.ToLower(s) {
	case "true", "yes", "on":
		return true
	case "false", "no", "off":
		return false
	case "":
	default:
		v.fail("%s cannot be %q; write true or false", v.key, s)
	}
	return otherwise
}

// integer returns a whole number from least up, or otherwise where the key is left out.
func (v value) integer(least, otherwise int) int {
	s := v.text()
	if s == "" {
		return otherwise
	}
	n, err := strconv.Atoi(s)
	if err != nil || n < least || n > math.MaxInt32 {
		v.fail("%s cannot be %q; write a whole number, %d or more", v.key, s, least)
		return otherwise
	}
	return n
}

const day = 24 * time.Hour

// duration returns a time span from least up to 30 days, or 0.
func (v value) duration(least time.Duration) time.Duration {
	s := v.text()
	if s == "" {
		return 0
	}
	d, ok := notation.ParseDuration(s)
	if !ok || d < least || d > 30*day {
		v.fail("%s cannot be %q; write a time from %v to 30d with its unit, such as 90s, 24h or 3d", v.key, s, least)
		return 0
	}
	return d
}

func (v value) list() []value {
	if !v.expect(yaml.SequenceNode, `a list ([] or lines that start with "- ")`) {
		return nil
	}
	items := make([]value, len(v.node.Content))
	for i, n := range v.node.Content {
		items[i] = v.child("an entry of "+v.key, n.Line, n)
	}
	return items
}

// listOrOne is list, but a single value stands for a list of one.
func (v value) listOrOne() []value {
	if v.is(yaml.ScalarNode) {
		return []value{v}
	}
	return v.list()
}

// nonEmptyList is listOrOne, for keys where an empty list could mean either all or none.
func (v value) nonEmptyList() []value {
	if v.is(yaml.SequenceNode) && len(v.node.Content) == 0 {
		v.fail("%s is an empty list, which could mean all or none; add an entry, or remove it", v.key)
	}
	return v.listOrOne()
}

// entry is one key of a mapping and its value.
type entry struct {
	keyNode *yaml.Node
	name    string
	value
}

// entries lists a mapping in order, then what its merge keys add.
func (v value) entries() []entry {
	var all []entry
	v.collect(&all, map[string]bool{})
	return all
}

// collect appends the mapping's entries whose keys have not been seen.
func (v value) collect(all *[]entry, seen map[string]bool) {
	if !v.expect(yaml.MappingNode, "keys with values ({key: value})") {
		return
	}
	var merged []value
	for i := 0; i < len(v.node.Content); i += 2 {
		key := yamldoc.Resolve(v.node.Content[i])
		child := v.child(printable(key.Value), v.node.Content[i].Line, v.node.Content[i+1])
		switch {
		case key.Tag == "!!merge" && child.is(yaml.SequenceNode):
			merged = append(merged, child.list()...)
		case key.Tag == "!!merge":
			merged = append(merged, child)
		case !seen[key.Value]:
			seen[key.Value] = true
			*all = append(*all, entry{name: key.Value, keyNode: key, value: child})
		}
	}
	for _, m := range merged {
		m.collect(all, seen)
	}
}

// printable quotes a key that would not show as itself.
func printable(key string) string {
	quoted := strconv.Quote(key)
	if key == "" || quoted[1:len(quoted)-1] != key {
		return quoted
	}
	return key
}

// data converts the value to decoded JSON, with numbers kept digit for digit.
func (v value) data() any {
	switch {
	case v.is(yaml.MappingNode):
		object := map[string]any{}
		for _, e := range v.entries() {
			object[e.name] = e.data()
		}
		return object
	case v.is(yaml.SequenceNode):
		list := []any{}
		for _, item := range v.list() {
			item.key = v.key
			list = append(list, item.data())
		}
		return list
	}
	s, ok := v.optional().raw()
	switch {
	case !ok:
		return nil
	case v.node.Tag == "!!bool":
		return v.boolean(false)
	case v.node.Style == 0 && yamldoc.IsJSONNumber(s):
		return json.Number(s)
	case v.node.Tag == "!!int" || v.node.Tag == "!!float":
		v.fail("%s: %q is not a JSON number; write it in plain decimal, or quote it if it is text", v.key, s)
	}
	return s
}

// object is data for a value that must be a mapping.
func (v value) object() map[string]any {
	if !v.expect(yaml.MappingNode, "keys with values ({key: value})") {
		return nil
	}
	object, _ := v.data().(map[string]any)
	return object
}

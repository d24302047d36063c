package manifest

import (
	"slices"

	"gopkg.in/yaml.v3"
)

// fields is a mapping whose keys the manifest format defines. Asking for a key with get or require is what
// makes it known, so each key is named in one place. Call refuseUnknown or refuseNearMisses after the last.
type fields struct {
	value
	all         []entry
	known       []string
	description string
}

// fields reads the value as a mapping. Any mapping may have a description.
func (v value) fields() *fields {
	f := &fields{value: v, all: v.entries()}
	f.description = f.peek("description").optionalText()
	return f
}

// peek returns a key's value, which may be absent, and does not make the key known.
func (f *fields) peek(name string) value {
	for _, e := range f.all {
		if e.name == name {
			return e.value
		}
	}
	return value{loader: f.loader, file: f.file, key: name, line: f.line}
}

// get returns a key's value, which may be absent, and makes the key known.
func (f *fields) get(name string) value {
	f.known = append(f.known, name)
	return f.peek(name)
}

// require is get for a key that must be there. The message for a missing one shows the example.
func (f *fields) require(name, example string) value {
	v := f.get(name)
	if !v.given() && f.is(yaml.MappingNode) {
		f.fail("%s has no %s; add `%s: %s`", f.key, name, name, example)
	}
	return v
}

// refuse reports a key that must not be there, in place of calling it unknown.
func (f *fields) refuse(name, why string) {
	v := f.peek(name)
	if v.given() {
		v.fail("%s %s", name, why)
		f.all = slices.DeleteFunc(f.all, func(e entry) bool { return e.name == name })
	}
}

// unknown returns the entries that have not been asked for.
func (f *fields) unknown() []entry {
	return slices.DeleteFunc(slices.Clone(f.all), func(e entry) bool {
		return e.name == "description" || slices.Contains(f.known, e.name)
	})
}

// refuseUnknown refuses every key that was not asked for.
func (f *fields) refuseUnknown() {
	for _, e := range f.unknown() {
		if f.loader.problems.full() {
			return
		}
		e.fail("unknown key %q in %s; %s", e.name, f.key, choices(e.name, append(f.known, "description")))
	}
}

// refuseNearMisses ignores unknown keys, which another program may use, unless one looks like a misspelling of
// a known key.
func (f *fields) refuseNearMisses() {
	for _, e := range f.unknown() {
		near := NearMiss(e.name, f.known)
		if near != "" {
			e.fail("unknown key %q in %s; did you mean %q?", e.name, f.key, near)
		} else if e.key != e.name {
			e.fail("the key %s holds a sign that does not show; retype it, and indent with plain spaces", e.key)
		}
	}
}

package schema

import (
	"bytes"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"gatehouse/internal/rawjson"
)

// rewrite applies fix to every schema object within s, innermost first. Text
// that no fix changes keeps its bytes; fix returns nil to change nothing.
func rewrite(s jsontext.Value, fix func(rawjson.Object) rawjson.Object) jsontext.Value {
	if s.Kind() == '[' {
		return rewriteList(s, fix)
	}
	o := rawjson.Fields(s)
	if o == nil {
		return s
	}
	changed := false
	for i, m := range o {
		switch m.Name {
		case "additionalItems", "additionalProperties", "allOf", "anyOf", "contains", "contentSchema", "else", "if",
			"items", "not", "oneOf", "prefixItems", "propertyNames", "then", "unevaluatedItems", "unevaluatedProperties":
			o[i].Value = rewrite(m.Value, fix)
		case "properties", "patternProperties", "$defs", "definitions", "dependencies", "dependentSchemas":
			o[i].Value = rewriteMap(m.Value, fix)
		}
		changed = changed || !bytes.Equal(o[i].Value, m.Value)
	}
	fixed := fix(o)
	if fixed != nil {
		return fixed.JSON()
	}
	if changed {
		return o.JSON()
	}
	return s
}

func rewriteList(s jsontext.Value, fix func(rawjson.Object) rawjson.Object) jsontext.Value {
	list := rawjson.Elements(s)
	changed := false
	for i, v := range list {
		list[i] = rewrite(v, fix)
		changed = changed || !bytes.Equal(list[i], v)
	}
	if changed {
		return rawjson.Array(list...)
	}
	return s
}

func rewriteMap(s jsontext.Value, fix func(rawjson.Object) rawjson.Object) jsontext.Value {
	o := rawjson.Fields(s)
	changed := false
	for i, m := range o {
		o[i].Value = rewrite(m.Value, fix)
		changed = changed || !bytes.Equal(o[i].Value, m.Value)
	}
	if changed {
		return o.JSON()
	}
	return s
}

// eachSchema calls f on every schema object within s.
func eachSchema(s jsontext.Value, f func(rawjson.Object)) {
	rewrite(s, func(o rawjson.Object) rawjson.Object {
		f(o)
		return nil
	})
}

// A document follows the references within one schema.
type document struct {
	root    jsontext.Value
	anchors map[string]jsontext.Value
	// found remembers each pointer and its prefixes, so that many references into
	// one large $defs cost one reading of it.
	found map[string]rawjson.Object
}

// resolve returns what a reference within the document points at, or nil. The reference is an anchor, or a JSON Pointer in a
// URI's fragment (RFC 6901, section 6).
func (d *document) resolve(ref string) jsontext.Value {
	if target := d.anchor(ref); target != nil {
		return target
	}
	base, fragment, _ := strings.Cut(ref, "#")
	target := d.root
	if base != "" {
		target = d.anchor(base)
	}
	pointer, err := url.PathUnescape(fragment)
	if err != nil || pointer != "" && pointer[0] != '/' {
		return nil
	}
	for _, step := range strings.Split(pointer, "/")[1:] {
		target = d.members(base, target).Get(strings.ReplaceAll(strings.ReplaceAll(step, "~1", "/"), "~0", "~"))
		base += "/" + step
	}
	return target
}

// members returns the members of v, which stands at path, with a list's indexes as names.
func (d *document) members(path string, v jsontext.Value) rawjson.Object {
	o, ok := d.found[path]
	if !ok {
		o = rawjson.Fields(v)
		for i, element := range rawjson.Elements(v) {
			o = append(o, rawjson.Member{Name: strconv.Itoa(i), Value: element})
		}
		if d.found == nil {
			d.found = map[string]rawjson.Object{}
		}
		d.found[path] = o
	}
	return o
}

// anchor returns the subschema with that $id, or that "#" and $anchor.
func (d *document) anchor(name string) jsontext.Value {
	if name == "#" || strings.HasPrefix(name, "#/") {
		return nil
	}
	if d.anchors == nil {
		d.anchors = map[string]jsontext.Value{}
		eachSchema(d.root, func(o rawjson.Object) {
			for _, key := range []string{o.Text("$id"), "#" + o.Text("$anchor"), "#" + o.Text("$dynamicAnchor")} {
				if key != "" && key != "#" {
					d.anchors[key] = o.JSON()
				}
			}
		})
	}
	return d.anchors[name]
}

// applicable returns the schemas that may apply to the value that s describes:
// s itself, and what it reaches through $ref and the keywords in via.
func (d *document) applicable(s jsontext.Value, via ...string) []rawjson.Object {
	var all []rawjson.Object
	var followed []string
	for queue := []jsontext.Value{s}; len(queue) > 0; queue = queue[1:] {
		o := rawjson.Fields(queue[0])
		if o == nil {
			continue
		}
		all = append(all, o)
		ref := o.Text("$ref")
		if ref != "" && !slices.Contains(followed, ref) {
			followed = append(followed, ref)
			queue = append(queue, d.resolve(ref))
		}
		for _, keyword := range via {
			queue = append(append(queue, o.Get(keyword)), rawjson.Elements(o.Get(keyword))...)
		}
	}
	return all
}

// alternatives is applicable through every keyword that combines schemas.
func (d *document) alternatives(s jsontext.Value) []rawjson.Object {
	return d.applicable(s, "allOf", "anyOf", "oneOf", "then", "else")
}

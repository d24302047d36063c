package schema

import (
	"reflect"

	"github.com/santhosh-tekuri/jsonschema/v6"
)

// This file follows $dynamicRef and $recursiveRef, whose targets depend on the schemas that are open (Core, section 8.2.3.2).
// The library does not export a schema's resource or its anchors, so those two fields are read by reflection.

// A resource is the nearest schema around another that has an $id, or else the root.
type resource struct {
	recursive bool
	anchors   map[string]*jsonschema.Schema
}

func resourceOf(s *jsonschema.Schema) resource {
	field := reflect.ValueOf(s).Elem().FieldByName("resource")
	r := resource{recursive: (*jsonschema.Schema)(field.UnsafePointer()).RecursiveAnchor, anchors: map[string]*jsonschema.Schema{}}
	for name, anchor := range field.Elem().FieldByName("dynamicAnchors").Seq2() {
		r.anchors[name.String()] = (*jsonschema.Schema)(anchor.UnsafePointer())
	}
	return r
}

func (v *visit) checkDynamicReferences() {
	if target := v.schema.RecursiveRef; target != nil {
		if target.RecursiveAnchor {
			target = v.outermost("", target)
		}
		v.require(target)
	}
	if ref := v.schema.DynamicRef; ref != nil {
		target := ref.Ref
		if ref.Anchor != "" && target.DynamicAnchor == ref.Anchor {
			target = v.outermost(ref.Anchor, target)
		}
		v.require(target)
	}
}

// outermost returns the first anchor of that name among the open schemas, or else the fallback. A recursive anchor has no name.
func (e *evaluation) outermost(name string, fallback *jsonschema.Schema) *jsonschema.Schema {
	for _, s := range e.open {
		r := prepare(e.validator, s, resourceOf)
		if name == "" && r.recursive {
			return s
		}
		if anchor := r.anchors[name]; anchor != nil {
			return anchor
		}
		// Past the root, the answer depends on the way here. Verdicts that rest on it cannot be remembered, so it is rationed.
		e.scopedReferences++
		if e.scopedReferences > 1<<17+16*len(e.root.Raw()) {
			e.abandoned = errTooCostly
		}
	}
	return fallback
}

package schema

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/santhosh-tekuri/jsonschema/v6"

	"gatehouse/internal/rawjson"
)

// MaxDepth bounds how deeply a schema may be nested.
const MaxDepth = 128

// Mend returns a tool's input schema with an object root and no reference that
// leads outside it or nowhere. A schema that needs nothing is returned as it is.
func Mend(s jsontext.Value) (jsontext.Value, error) {
	if len(s) == 0 || s.Kind() == 'n' {
		return jsontext.Value(`{"type":"object"}`), nil
	}
	if err := rawjson.CheckDepth(s, MaxDepth); err != nil {
		return nil, err
	}
	root, err := rawjson.Split(s)
	if err != nil {
		return nil, err
	}
	if kind := root.Get("type"); rawjson.Text(kind) != "object" {
		if kind != nil && !hasType(root, "object") {
			return nil, fmt.Errorf("its type is %.40s, but arguments are an object", kind)
		}
		s = root.With("type", rawjson.String("object")).JSON()
	}
	return DropDangling(s), nil
}

// DropDangling removes each $ref that does not lead to a place within s, so
// that anything is accepted there.
func DropDangling(s jsontext.Value) jsontext.Value {
	if !bytes.Contains(s, []byte(`"$ref"`)) {
		return s
	}
	d := document{root: s}
	return rewrite(s, func(o rawjson.Object) rawjson.Object {
		if ref := o.Get("$ref"); ref.Kind() == '"' && d.resolve(rawjson.Text(ref)) == nil {
			return o.Without("$ref")
		}
		return nil
	})
}

func hasType(o rawjson.Object, name string) bool {
	return o.Text("type") == name ||
		slices.ContainsFunc(rawjson.Elements(o.Get("type")), func(v jsontext.Value) bool { return rawjson.Text(v) == name })
}

// A Validator checks arguments. The library compiles the schema, and an evaluation applies that to
// the arguments' text, since the library's own needs them as a tree. It is safe for concurrent use.
type Validator struct {
	compiled *jsonschema.Schema
	// prepared holds what has been worked out from parts of the schema.
	prepared sync.Map
}

// A preparedKey is a part of the schema, and the type of what is made of it.
type preparedKey[P, T any] struct{ part *P }

// prepare returns what build makes of a part of the schema, and calls it only on first use.
func prepare[P, T any](v *Validator, part *P, build func(*P) T) T {
	key := preparedKey[P, T]{part}
	made, known := v.prepared.Load(key)
	if !known {
		made, _ = v.prepared.LoadOrStore(key, build(part))
	}
	return made.(T)
}

// Compile prepares a schema for validating. One that names no dialect is 2020-12,
// as MCP says, or failing that draft 7, which most servers were written for.
func Compile(s jsontext.Value) (*Validator, error) { return newValidator(s, false) }

// CompileStrict is Compile for a validator that also holds strings to their format, as some clients do.
func CompileStrict(s jsontext.Value) (*Validator, error) { return newValidator(s, true) }

func newValidator(s jsontext.Value, formats bool) (*Validator, error) {
	doc, err := rawjson.Decode(s, MaxDepth)
	if err != nil {
		return nil, err
	}
	compiled, err := compile(doc, jsonschema.Draft2020, formats)
	if err != nil {
		var older error
		compiled, older = compile(doc, jsonschema.Draft7, formats)
		if older != nil {
			if invalid, ok := errors.AsType[*jsonschema.SchemaValidationError](err); ok {
				return nil, describe(invalid.Err)
			}
			return nil, err
		}
	}
	return &Validator{compiled: compiled}, nil
}

// alternatives are the other schemas that may describe the same value as s.
func alternatives(s *jsonschema.Schema) []*jsonschema.Schema {
	return slices.Concat([]*jsonschema.Schema{s.Ref}, s.AllOf, s.AnyOf, s.OneOf)
}

// address is the name that a schema is compiled under.
const address = "https://gatehouse.invalid/schema"

func compile(doc any, dialect *jsonschema.Draft, formats bool) (*jsonschema.Schema, error) {
	c := jsonschema.NewCompiler()
	c.DefaultDraft(dialect)
	if formats {
		c.AssertFormat()
	}
	c.UseLoader(jsonschema.SchemeURLLoader{}) // no schemes: neither files nor the network
	c.UseRegexpEngine(compilePattern)
	if err := c.AddResource(address, doc); err != nil {
		return nil, err
	}
	return c.Compile(address)
}

// Validate names the first few faults of a value. Its time and memory are in step with the value's size.
func (v *Validator) Validate(value rawjson.Node) error {
	e := v.newEvaluation(value, true)
	defer e.release()
	valid := e.descend(v.compiled, value)
	switch {
	case e.abandoned != nil:
		return e.abandoned
	case valid:
		return nil
	}
	return summarise(e.faults)
}

var errTooCostly = errors.New("they take too long to check against the schema; send less at once")

// fits is Validate for a part of the schema, where the reasons do not matter. A value that is too costly to
// check may fit, and the answer is then yes, so that it is not ruled out as a reading of a request.
func (v *Validator) fits(s *jsonschema.Schema, value rawjson.Node) bool {
	e := v.newEvaluation(value, false)
	defer e.release()
	return e.descend(s, value) || e.abandoned != nil
}

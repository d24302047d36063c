package tools

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"sync"

	"github.com/go-json-experiment/json/jsontext"

	"gatehouse/internal/rawjson"
	"gatehouse/internal/wire"
	"gatehouse/policy"
	"gatehouse/policy/outside"
	"gatehouse/tools/schema"
)

// An Action is one thing that a connector can do. Once in a catalogue it is read-only.
type Action struct {
	// Name is what rules match, and Base is Name without a collision suffix.
	// NewCatalogue sets both.
	Name string `json:"name"`
	Base string `json:"base"`
	// Source is the source's own name for the action.
	Source string      `json:"source"`
	Risk   policy.Risk `json:"risk"`
	// Definition is an MCP tool definition.
	Definition jsontext.Value `json:"definition"`
	// Detail is whatever else the provider needs to make the call. For an HTTP operation it is a rest.Operation.
	Detail jsontext.Value `json:"detail,omitzero"`
	// Digest tells one definition from another.
	Digest string `json:"digest"`
	// KeylessDigest is set for an HTTP operation that names the keys it takes. It is the Digest that it would have otherwise.
	KeylessDigest string `json:"keyless_digest,omitempty"`

	// Derived forms are made on first use, since most actions of a large
	// catalogue are never called or shown.
	checks    lazy[*Checks]
	output    lazy[*schema.Validator]
	published lazy[rawjson.Object]
	portable  lazy[rawjson.Object]
	signature lazy[*schema.Signature]
	addresses lazy[map[string]bool]
	memo      lazy[any]
}

// A lazy is a value that is built once, on first use. It is safe for concurrent use.
type lazy[T any] struct {
	once  sync.Once
	value T
	err   error
}

func (l *lazy[T]) get(build func() (T, error)) (T, error) {
	l.once.Do(func() { l.value, l.err = build() })
	return l.value, l.err
}

// Checks holds what a call's arguments are checked against.
type Checks struct {
	*schema.Validator
	// Mirrors are the arguments that also travel in headers.
	Mirrors []wire.Mirror
	schema  jsontext.Value
	// aliases gives the source's name of each property that is published under another.
	aliases map[string]string
}

// Checks returns the action's compiled schema.
func (a *Action) Checks() (*Checks, error) { return a.checks.get(a.compile) }

func (a *Action) compile() (*Checks, error) {
	c := &Checks{schema: rawjson.Fields(a.Definition).Get("inputSchema")}
	var err error
	if c.Validator, err = schema.Compile(c.schema); err != nil {
		return nil, fmt.Errorf("its input schema is not valid: %w", err)
	}
	if c.Mirrors, err = schema.Mirrors(c.schema); err != nil {
		return nil, err
	}
	c.aliases = schema.Aliases(c.schema)
	return c, nil
}

// Yields reports whether the strictest client would take a value as the action's structured content.
// Nil stands for a result that has none.
func (a *Action) Yields(value jsontext.Value) bool {
	validator, err := a.output.get(func() (*schema.Validator, error) {
		output := a.Published().Get("outputSchema")
		if output != nil {
			return schema.CompileStrict(output)
		}
		return nil, nil
	})
	if validator == nil {
		return err == nil
	}
	parsed, err := rawjson.Parse(value, schema.MaxDepth)
	return err == nil && validator.Validate(parsed) == nil
}

// Renames reports whether any property is published under another name than the source's.
func (c *Checks) Renames() bool { return len(c.aliases) > 0 }

// SourceNames returns args with the property names that the source uses.
func (c *Checks) SourceNames(args rawjson.Node) jsontext.Value {
	return schema.Restore(args, c.schema, c.aliases)
}

// Memo calls build the first time, and returns the same result from then on. The action's provider uses it to keep a parsed
// form of the action.
func (a *Action) Memo(build func() (any, error)) (any, error) { return a.memo.get(build) }

// Description is the source's description of the action.
func (a *Action) Description() string { return rawjson.Fields(a.Definition).Text("description") }

// ClosedWorld reports whether the source says that the action reaches nothing outside it (MCP schema, "ToolAnnotations").
func (a *Action) ClosedWorld() bool {
	const hint = "openWorldHint"
	return bytes.Contains(a.Definition, []byte(hint)) && rawjson.Fields(a.Definition).Object("annotations").Get(hint).Kind() == 'f'
}

// Addresses returns the names of the properties that the input schema describes as addresses. The map is read-only.
func (a *Action) Addresses() map[string]bool {
	names, _ := a.addresses.get(func() (map[string]bool, error) {
		return AddressesIn(rawjson.Fields(a.Definition).Get("inputSchema")), nil
	})
	return names
}

// AddressesIn returns the names of the properties that a schema describes as addresses.
func AddressesIn(input jsontext.Value) map[string]bool {
	return schema.NamesWhere(input, func(s rawjson.Object) bool { return outside.Describes(s.Text("format"), s.Text("description")) })
}

// Signature is the short form of the action's input schema.
func (a *Action) Signature() *schema.Signature {
	signature, _ := a.signature.get(func() (*schema.Signature, error) {
		return schema.NewSignature(rawjson.Fields(a.Definition).Get("inputSchema")), nil
	})
	return signature
}

// Published is the definition as a client can load it, with its input schema unchanged where possible.
// It leaves out `execution`, since Gatehouse runs a task itself and the client sees a plain call.
func (a *Action) Published() rawjson.Object {
	definition, _ := a.published.get(func() (rawjson.Object, error) {
		d, _ := WellTyped(rawjson.Fields(a.Definition)) // The definition may have been stored by a version that checked less.
		d = d.Without("execution").With("inputSchema", schema.WithObjectProperties(d.Get("inputSchema")))
		output := schema.Loadable(d.Get("outputSchema"))
		if output == nil {
			return d.Without("outputSchema"), nil
		}
		return d.With("outputSchema", output), nil
	})
	return definition
}

// Portable is the definition in the form that every client accepts.
func (a *Action) Portable() rawjson.Object {
	definition, _ := a.portable.get(func() (rawjson.Object, error) {
		d := a.Published()
		// Before 2026-07-28 an output schema had to describe an object.
		if d.Object("outputSchema").Text("type") != "object" {
			d = d.Without("outputSchema")
		}
		return d.With("inputSchema", schema.Portable(d.Get("inputSchema"))), nil
	})
	return definition
}

// Unreviewed stands in for an action whose words nobody has accepted yet. It
// keeps only the shape of the arguments.
func (a *Action) Unreviewed() *Action {
	return &Action{Name: a.Name, Base: a.Base, Source: a.Source, Risk: a.Risk, Digest: "unreviewed " + a.Digest, Definition: rawjson.Object{
		{Name: "name", Value: rawjson.String(a.Source)},
		{Name: "description", Value: rawjson.String("A new action that an admin has not reviewed yet. Each call waits for approval.")},
		{Name: "inputSchema", Value: schema.Wordless(rawjson.Fields(a.Definition).Get("inputSchema"))},
	}.JSON()}
}

// normalize repairs the definition where its meaning is plain, or says why the action cannot be used.
// An input schema that is valid keeps its text.
func (a *Action) normalize() error {
	d, err := rawjson.Split(a.Definition)
	if err != nil {
		return err
	}
	if d, err = WellTyped(d); err != nil {
		return err
	}
	written := d.Get("inputSchema")
	if err := rawjson.CheckDepth(written, schema.MaxDepth); written != nil && err != nil {
		return fmt.Errorf("its input schema is not valid: %w", err)
	}
	if err := a.define(d, written); err == nil {
		return nil
	}
	return a.define(d, schema.Mend(written))
}

// define sets the action's definition with this input schema, and says what is wrong with that.
func (a *Action) define(d rawjson.Object, input jsontext.Value) error {
	input, err := schema.Normalize(input)
	if err != nil {
		return fmt.Errorf("its input schema is not valid: %w", err)
	}
	a.Definition = d.With("inputSchema", input).JSON()
	_, err = a.compile()
	return err
}

// digest hashes the parts, each with its length, so that moving a byte from one to the next changes the result.
func digest(parts ...[]byte) string {
	h := sha256.New()
	for _, part := range parts {
		_, _ = fmt.Fprintf(h, "%d:", len(part))
		h.Write(part)
	}
	return hex.EncodeToString(h.Sum(nil)[:16])
}

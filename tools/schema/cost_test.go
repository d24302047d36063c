package schema

import (
	"errors"
	"flag"
	"runtime"
	"strings"
	"testing"

	"gatehouse/internal/allocs"
	"gatehouse/internal/rawjson"
)

var textSize = flag.Int("size", 40_000, "how many bytes the large values have")

// A costCase is a schema and a large value. Fault is a part of the error, or "" if the value is valid.
type costCase struct{ name, schema, value, fault string }

func costCases(size int) []costCase {
	list := func(item string) string { return "[" + allocs.Repeat(item, size) + "]" }
	keys := "{" + allocs.Repeat(`"k#":0`, size) + "}"
	nested := func(inner, end string) string {
		return strings.Repeat("[", 60) + inner + strings.Repeat(end, 60)
	}
	// Each choice looks at the whole value before it finds out whether it fits.
	const twoWays = `{"anyOf":[{"type":"array","items":{"$ref":"#"},"not":{}},{"type":"array","items":{"$ref":"#"}},{"type":"number"}]}`
	twoDynamicWays := `{"$dynamicAnchor":"n",` + strings.ReplaceAll(twoWays, `"$ref":"#"`, `"$dynamicRef":"#n"`)[1:]
	return []costCase{
		{"zeros for text or null", `{"items":{"anyOf":[{"type":"string"},{"type":"null"}]}}`, list("0"), "0: got number, want null"},
		{"zeros for an enum", `{"items":{"enum":["a",1]}}`, list("0"), "value must be one of 'a', 1"},
		{"bounded numbers", `{"items":{"type":"integer","minimum":0,"multipleOf":5}}`, list("1e999"), ""},
		{"small objects", `{"items":{"required":["a"],"properties":{"a":{"type":"integer"}},"additionalProperties":false}}`,
			list(`{"a":#}`), ""},
		{"empty objects that lack a key", `{"items":{"required":["a"]}}`, list("{}"), "missing property 'a'"},
		{"empty lists under choices", `{"items":{"oneOf":[{"type":"array"},{"not":{"maxItems":0}}]}}`, list("[]"), ""},
		{"distinct items", `{"uniqueItems":true}`, list("#"), ""},
		{"equal items", `{"uniqueItems":true}`, list("0"), "items at 0 and 1 are equal"},
		{"no item contained", `{"contains":{"type":"string"}}`, list("0"), "no items match"},
		{"too many contained", `{"contains":{"const":0},"maxContains":1}`, list("0"), "maxContains"},
		{"unevaluated items", `{"allOf":[{"contains":{"const":0}}],"unevaluatedItems":false}`, list("0"), ""},
		{"unwanted keys", `{"additionalProperties":false}`, keys, "additional properties 'k0', 'k1'"},
		{"unevaluated keys", `{"anyOf":[{"patternProperties":{"^k":{}}}],"unevaluatedProperties":false}`, keys, ""},
		{"escapes", `{"pattern":"^a","maxLength":5}`, `"` + strings.Repeat(`\n`, size/2) + `"`, "maxLength"},
		{
			"a look-ahead with a repeated group",
			`{"not":{"pattern":"^(?!b)(a|b)*$"}}`,
			`"` + strings.Repeat("a", size) + `"`,
			"send a shorter",
		},
		{"a long pointer", `{"$schema":"http://json-schema.org/draft-07/schema#","format":"json-pointer"}`,
			`"` + strings.Repeat("/", size) + `"`, "'///"},
		{"choices that refer to themselves", twoWays, nested(list("0"), "]"), ""},
		{"the same with a fault", twoWays, nested(list(`""`), "]"), "got"},
		{"the same in many deep items", twoWays, list(nested("0", "]")), ""},
		{"the same by a dynamic reference", twoDynamicWays, nested(list("0"), "]"), ""},
		{"distinct items at every level", `{"uniqueItems":true,"items":{"$ref":"#"}}`, nested(list("#"), ",0]"), ""},
	}
}

func (c costCase) prepare(t testing.TB) (*Validator, rawjson.Node) {
	t.Helper()
	v, err := Compile([]byte(c.schema))
	value, unparsed := rawjson.Parse([]byte(c.value), MaxDepth)
	if err != nil || unparsed != nil {
		t.Fatal(err, unparsed)
	}
	return v, value
}

func TestValidatingCostsLittleWhateverTheShape(t *testing.T) {
	for _, c := range costCases(*textSize) {
		t.Run(c.name, func(t *testing.T) {
			v, value := c.prepare(t)
			var err error
			allocs.AtMost(t, 4, len(c.value), func() { err = v.Validate(value) })
			if (err == nil) != (c.fault == "") || err != nil && !strings.Contains(err.Error(), c.fault) {
				t.Errorf("got %v, want %q", err, c.fault)
			}
			e := v.newEvaluation(value, true)
			e.descend(v.compiled, value)
			if e.steps > 20*len(c.value) {
				t.Errorf("it took %d steps for %d bytes", e.steps, len(c.value))
			}
		})
	}
}

func TestWorkThatCannotBeRememberedIsGivenUp(t *testing.T) {
	const inner = `{"$id":"inner","$dynamicAnchor":"n","allOf":[{"items":{"$dynamicRef":"#n"}},{"items":{"$dynamicRef":"#n"}}]}`
	v, value := costCase{schema: `{"not":{"not":` + inner + `}}`, value: strings.Repeat("[", 60) + strings.Repeat("]", 60)}.prepare(t)
	if err := v.Validate(value); !errors.Is(err, errTooCostly) {
		t.Errorf("got %v", err)
	}
}

func TestABacktrackingPatternKeepsNothingOfALongText(t *testing.T) {
	text := `"` + strings.Repeat("a", 1<<20) + `"`
	v, value := costCase{schema: `{"pattern":"^(?! *$)."}`, value: text}.prepare(t)
	allocs.KeepsAtMost(t, 0.5, len(text), func() {
		if err := v.Validate(value); err != nil {
			t.Error(err)
		}
	})
	runtime.KeepAlive(v)
	runtime.KeepAlive(value)
}

func TestDefaultsAndAliasesCostLittleAndAreBounded(t *testing.T) {
	c := costCase{schema: `{"items":{"properties":{"$a":{"default":1}}}}`, value: "[" + allocs.Repeat(`{"a":0,"b":[0]}`, *textSize) + "]"}
	v, value := c.prepare(t)
	allocs.AtMost(t, 6, len(c.value), func() { _, _ = v.WithDefaults(value) })
	allocs.AtMost(t, 3, len(c.value), func() { Restore(value, []byte(c.schema), map[string]string{"$a": "a"}) })

	c.schema = `{"items":{"properties":{"a":{"default":"` + strings.Repeat("x", 1000) + `"}}}}`
	v, value = costCase{schema: c.schema, value: "[" + allocs.Repeat("{}", 5000) + "]"}.prepare(t)
	if _, err := v.WithDefaults(value); !errors.Is(err, errManyDefaults) {
		t.Errorf("got %v", err)
	}
}

// BenchmarkSmallArguments compares checking a usual call in place with decoding it for the library.
func BenchmarkSmallArguments(b *testing.B) {
	c := costCase{
		schema: `{"type":"object","required":["title"],"additionalProperties":false,"properties":{"title":{"type":"string"},
			"state":{"enum":["open","closed"]},"limit":{"type":"integer","minimum":1},"labels":{"items":{"type":"string"}}}}`,
		value: `{"title":"The build is broken","state":"open","limit":20,"labels":["bug","urgent"]}`,
	}
	v, value := c.prepare(b)
	b.Run("in place", func(b *testing.B) {
		for b.Loop() {
			parsed, _ := rawjson.Parse(value.Raw(), MaxDepth)
			_ = v.Validate(parsed)
		}
	})
	b.Run("library", func(b *testing.B) {
		for b.Loop() {
			_ = v.compiled.Validate(value.Decode())
		}
	})
}

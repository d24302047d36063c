package schema

import (
	"bytes"
	"encoding/json"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"gatehouse/internal/rawjson"
)

var (
	schemaCount = flag.Int("schemas", 300, "how many generated schemas to compare with the library on")
	suiteFiles  = flag.String("suite", "", "a pattern of files in the form of the JSON Schema Test Suite")
)

// agree fails the test unless the validator's verdict on a text is the library's, both in place and decoded, when it explains nothing.
func agree(t *testing.T, v *Validator, schema, text []byte) (valid bool) {
	t.Helper()
	value, err := rawjson.Parse(text, MaxDepth)
	if err != nil {
		return false
	}
	decoded, err := jsonschema.UnmarshalJSON(bytes.NewReader(text))
	if err != nil {
		t.Fatal(err)
	}
	want := v.compiled.Validate(decoded)
	got := v.Validate(value)
	if (got == nil) != (want == nil) || v.Shape().Accepts(decoded) != (want == nil) || got != nil && got.Error() == "" {
		t.Fatalf("schema %s\nvalue %s\ngot %v\nwant %v", schema, text, got, want)
	}
	return want == nil
}

func TestVerdictsAreTheLibrarys(t *testing.T) {
	g := generator{rand.New(rand.NewPCG(1, uint64(*schemaCount)))}
	verdicts := map[bool]int{}
	for range *schemaCount {
		schema := []byte(g.root())
		v, err := Compile(schema)
		if err != nil {
			continue
		}
		for range 30 {
			verdicts[agree(t, v, schema, []byte(g.value(3)))]++
		}
	}
	t.Logf("%d valid, %d not", verdicts[true], verdicts[false])
	if min(verdicts[true], verdicts[false]) < *schemaCount {
		t.Error("one of the verdicts is too rare to compare on")
	}
}

func TestVerdictsOnTheOfficialSuite(t *testing.T) {
	files, _ := filepath.Glob(*suiteFiles)
	if len(files) == 0 {
		t.Skip("name a copy of the suite with -suite")
	}
	cases := 0
	for _, file := range files {
		var groups []struct {
			Schema json.RawMessage
			Tests  []struct{ Data json.RawMessage }
		}
		text, _ := os.ReadFile(file)
		if err := json.Unmarshal(text, &groups); err != nil {
			t.Fatal(file, err)
		}
		for _, group := range groups {
			v, err := CompileStrict([]byte(group.Schema))
			if err != nil {
				continue // it refers to another file
			}
			for _, test := range group.Tests {
				agree(t, v, group.Schema, test.Data)
				cases++
			}
		}
	}
	t.Logf("%d cases", cases)
}

// A generator draws schemas and values from so few names and scalars that they often fit.
type generator struct{ *rand.Rand }

func (g generator) one(choices ...string) string { return choices[g.IntN(len(choices))] }

func (g generator) several(least, most int, item func(i int) string) string {
	items := make([]string, least+g.IntN(most-least+1))
	for i := range items {
		items[i] = item(i)
	}
	return strings.Join(items, g.one(",", " ,\n"))
}

func (g generator) object(value func() string) string {
	names := []string{g.one("a", `\u0061`), "b", "ab", "c"}
	g.Shuffle(len(names), func(i, j int) { names[i], names[j] = names[j], names[i] })
	return "{" + g.several(0, 3, func(i int) string { return `"` + names[i] + `":` + value() }) + "}"
}

func (g generator) number() string {
	return g.one("0", "-0.0", "1", "1.0", "10e-1", "2", "3", "-2", "0.5", "1.5", "0.25", "1e2", "100", "3e40", "1e-30",
		"9007199254740993", "123456789012345678901", "246913578024691357802")
}

func (g generator) value(depth int) string {
	inner := func() string { return g.value(depth - 1) }
	switch choice := g.IntN(10); {
	case depth > 0 && choice < 3:
		return g.object(inner)
	case depth > 0 && choice < 6:
		return "[" + g.several(0, 4, func(int) string { return inner() }) + "]"
	case depth == 1 && choice == 6: // enough to be bulky, and for verdicts to be remembered
		return "[" + g.several(60, 140, func(int) string { return g.one("1", "[]", `"a"`) }) + "]"
	case g.IntN(2) == 0:
		return g.number()
	}
	return g.one(`""`, `"a"`, `"\u0061"`, `"ab"`, `"é😀"`, `"1"`, `"]\"\\"`, `"2020-01-01"`, `"("`, "true", "false", "null", "[]", "{}")
}

func (g generator) root() string {
	dialect := g.one("", "", "", "https://json-schema.org/draft/2019-09/schema", "http://json-schema.org/draft-07/schema#",
		"http://json-schema.org/draft-06/schema#", "http://json-schema.org/draft-04/schema#")
	head := g.one("", `"$dynamicAnchor":"n",`)
	anchor := `"$dynamicAnchor":"n"`
	if dialect != "" {
		anchor = `"$recursiveAnchor":true`
		head = `"$schema":"` + dialect + `",` + g.one("", anchor+",")
	}
	return fmt.Sprintf(`{%s"$defs":{"x":%s,"y":{"$id":"%s/y",%s,`+
		`%s}},%s}`, head, g.schema(2), schemaURL, anchor, g.keywords(2), g.keywords(3))
}

func (g generator) schema(depth int) string {
	if depth <= 0 || g.IntN(8) == 0 {
		return g.one("true", "false", "{}", `{"type":"number"}`, `{"type":"string"}`, `{"$ref":"#"}`, `{"$recursiveRef":"#"}`)
	}
	return "{" + g.keywords(depth) + "}"
}

func (g generator) keywords(depth int) string {
	schema := func() string { return g.schema(depth - 1) }
	schemas := func() string { return "[" + g.several(1, 3, func(int) string { return schema() }) + "]" }
	named := func() string { return g.object(schema) }
	count := func() string { return g.one("0", "1", "2", "3") }
	names := func() string { return g.one(`["a"]`, `["b","a"]`, `["c"]`) }
	among := func(choices ...string) func() string { return func() string { return g.one(choices...) } }
	either := func(a, b func() string) func() string { return func() string { return g.one(a(), b()) } }
	groups := []map[string]func() string{
		{"type": among(`"object"`, `"array"`, `"integer"`, `["string","null"]`, `["number","boolean","array"]`)},
		{"const": func() string { return g.value(1) }},
		{"enum": func() string { return "[" + g.several(1, 6, func(int) string { return g.value(1) }) + "]" }},
		{"format": among(`"date"`, `"regex"`, `"uri"`), "pattern": among(`"^a"`, `"^(?!b)."`), "minLength": count, "maxLength": count},
		{"minimum": g.number, "maximum": g.number, "exclusiveMinimum": g.number, "exclusiveMaximum": g.number},
		{"multipleOf": among("2", "0.5", "0.75", "3", "1e-31", "64", "123456789012345678901")},
		{"required": names, "minProperties": count, "maxProperties": count, "propertyNames": schema},
		{"properties": named, "patternProperties": named, "additionalProperties": schema},
		{"dependentSchemas": named, "dependentRequired": func() string { return g.object(names) },
			"dependencies": func() string { return g.object(either(names, schema)) }},
		{"minItems": count, "maxItems": count, "uniqueItems": among("true")},
		{"items": either(schema, either(schema, schemas)), "prefixItems": schemas, "additionalItems": schema},
		{"contains": schema, "minContains": count, "maxContains": count},
		{"unevaluatedProperties": schema, "unevaluatedItems": schema},
		{"allOf": schemas, "anyOf": schemas},
		{"oneOf": schemas, "not": schema},
		{"if": schema, "then": schema, "else": schema},
		{"$ref": among(`"#"`, `"`+schemaURL+`#/$defs/x"`, `"`+schemaURL+`/y"`), "$dynamicRef": among(`"` + schemaURL + `/y#n"`)},
	}
	chosen := []string{`"title":""`}
	for _, i := range g.Perm(len(groups))[:1+g.IntN(4)] {
		for _, keyword := range slices.Sorted(maps.Keys(groups[i])) {
			if len(groups[i]) == 1 || g.IntN(2) == 0 {
				chosen = append(chosen, `"`+keyword+`":`+groups[i][keyword]())
			}
		}
	}
	return strings.Join(chosen, ",")
}

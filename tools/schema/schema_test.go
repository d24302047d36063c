package schema_test

import (
	"fmt"
	"strings"
	"testing"

	"gatehouse/internal/rawjson"
	"gatehouse/tools/schema"
)

func validate(t *testing.T, s, args string) error {
	t.Helper()
	mended, err := schema.Normalize([]byte(s))
	if err != nil {
		t.Fatal(err)
	}
	v, err := schema.Compile(mended)
	if err != nil {
		t.Fatalf("%s: %v", mended, err)
	}
	parsed, err := rawjson.Parse([]byte(args), 16)
	if err != nil {
		t.Fatal(err)
	}
	return v.Validate(parsed)
}

func TestValidate(t *testing.T) {
	for _, c := range []struct{ name, schema, good, bad, complaint string }{
		{"required", `{"required":["id"]}`, `{"id":1}`, `{}`, "missing property 'id'"},
		{"exact numbers", `{"properties":{"n":{"maximum":9007199254740992}}}`, `{"n":9007199254740992}`, `{"n":9007199254740993}`,
			"n: maximum"},
		{"a look-ahead", `{"properties":{"s":{"pattern":"^(?!\\.)[a-z.]+$"}}}`, `{"s":"a.b"}`, `{"s":".b"}`, "s: "},
		{"a draft 7 tuple with no dialect", `{"properties":{"p":{"items":[{"type":"string"}]}}}`, `{"p":["a"]}`, `{"p":[1]}`,
			"p.0: got number, want string"},
		{"a local reference", `{"properties":{"a":{"$ref":"#/$defs/a~1b"}},"$defs":{"a/b":{"type":"string"}}}`, `{"a":""}`, `{"a":1}`,
			"want string"},
		{"a string with a reference beside it",
			`{"properties":{"a":{"type":"string","$ref":"#/$defs/s","maxLength":2}},"$defs":{"s":{"minLength":1}}}`, `{"a":"ab"}`,
			`{"a":"abc"}`, "maxLength"},
		{"a string under a condition", `{"properties":{"a":{"type":"string","if":{"pattern":"^x"},"then":{"maxLength":1}}}}`,
			`{"a":"ab"}`, `{"a":"xb"}`, "maxLength"},
		{"an anchor", `{"properties":{"a":{"$ref":"#s"}},"$defs":{"s":{"$anchor":"s","type":"string"}}}`, `{"a":""}`, `{"a":1}`,
			"want string"},
		{"references that are never fetched",
			`{"required":["a"],"properties":{"a":{"$ref":"http://127.0.0.1:1/s"},"b":{"$ref":"file:///etc/hostname"},` +
				`"c":{"$ref":"#/no"}}}`, `{"a":1,"b":2,"c":3}`, `{}`, "missing"},
	} {
		t.Run(c.name, func(t *testing.T) {
			if err := validate(t, c.schema, c.good); err != nil {
				t.Errorf("%s: %v", c.good, err)
			}
			if err := validate(t, c.schema, c.bad); err == nil || !strings.Contains(err.Error(), c.complaint) {
				t.Errorf("%s: got %v, want %q", c.bad, err, c.complaint)
			}
		})
	}
}

func TestNormalizeLeavesAGoodSchemaAlone(t *testing.T) {
	good := `{ "type": "object", "x-vendor": 9007199254740993, "properties": {"$ref": {"type":"string"}, "self": {"$ref":"#"}} }`
	if got, err := schema.Normalize([]byte(good)); err != nil || string(got) != good {
		t.Errorf("got %s, %v", got, err)
	}
	if _, err := schema.Normalize([]byte(`{"type":"string"}`)); err == nil {
		t.Error("a string passed as arguments")
	}
}

func TestAlternativesThatDisagreeGiveEveryDefault(t *testing.T) {
	v, err := schema.Compile([]byte(`{"properties": {"job": {"anyOf": [
		{"properties": {"dry": {"default": true}, "same": {"default": 1}, "some": {"default": "a"}}},
		{"properties": {"dry": {"default": false}, "same": {"default": 1}, "some": {}}},
		{"type": "null"}]}}}`))
	if err != nil {
		t.Fatal(err)
	}
	for name, want := range map[string]string{"dry": `[true,false]`, "same": `1`, "some": `["a",null]`} {
		value, _ := v.Default([]string{"job", name})
		if got, _ := rawjson.Canonical(value); string(got) != want {
			t.Errorf("the default of %s is %s, want %s", name, got, want)
		}
	}
}

func TestWithDefaults(t *testing.T) {
	v, err := schema.Compile(
		[]byte(`{"allOf": [{"properties": {"dry": {"default": true}}}], "$defs": {"row": {"properties": {"n": {"default": 1.50}}}},
		"properties": {"rows": {"items": {"$ref": "#/$defs/row"}}, "one": {"anyOf": [{"$ref": "#/$defs/row"}]}, "self": {"$ref": "#", "default": {}}}}`),
	)
	if err != nil {
		t.Fatal(err)
	}
	for given, want := range map[string]string{
		`{}`: `{"self":{},"dry":true}`,
		`{"dry":null,"self":null,"rows":[{},{"n":2},7],"one":{}}`: `{"dry":null,"self":null,"rows":[{"n":1.50},{"n":2},7],"one":{}}`,
	} {
		if got, _ := v.WithDefaults(rawjson.Checked([]byte(given))); string(got) != want {
			t.Errorf("%s becomes %s, want %s", given, got, want)
		}
	}
}

func TestDefault(t *testing.T) {
	v, err := schema.Compile([]byte(`{"properties":{"rows":{"items":{"$ref":"#/$defs/row"}}},
		"$defs":{"row":{"allOf":[{"properties":{"force":{"default":true},"next":{"$ref":"#/$defs/row"}}}]}}}`))
	if err != nil {
		t.Fatal(err)
	}
	if got, ok := v.Default([]string{"rows", "next", "force"}); !ok || got != true {
		t.Errorf("got %v, %v", got, ok)
	}
	if got, ok := v.Default([]string{"rows", "next"}); ok {
		t.Errorf("found the default %v", got)
	}
}

func TestPortable(t *testing.T) {
	for in, want := range map[string]string{
		`{"type":"object","properties":{"l":{"type":["array",` +
			`"null"]}}}`: `{"type":"object",` +
			`"properties":{"l":{"type":["array","null"],"items":{}}}}`,
		`{"type":"object","allOf":[{"required":["a"]}],"oneOf":[{"properties":{"a":{"const":1}},"required":["b"]},` +
			`{"properties":{"a":{"const":2}}}]}`: `{"type":"object","properties":{"a":{"anyOf":[{"const":1},{"const":2}]}},` +
			`"required":["a"]}`,
		`{"type":"object","properties":{"$top":{},"ids[]":{},"n":{"$ref":"#/properties/$top"}},` +
			`"required":["$top"]}`: `{"type":"object","properties":{"top":{},"ids":{},` +
			`"n":{"$ref":"#/properties/top"}},"required":["top"]}`,
	} {
		if got := schema.Portable([]byte(in)); string(got) != want {
			t.Errorf("%s\n got %s\nwant %s", in, got, want)
		}
	}
}

func TestRestoreFollowsTheSchema(t *testing.T) {
	s := []byte(
		`{"type":"object","properties":{"$top":{},"a b":{},"a_b":{},"free":{"type":"object"},"rows":{"items":{"$ref":"#/$defs/row"}}},
		"$defs":{"row":{"properties":{"+1":{}}}}}`,
	)
	aliases := schema.Aliases(s)
	args := fmt.Sprintf(`{"top":1.0,%q:2,"a_b":3,"free":{"top":4},"rows":[{"1":9007199254740993}]}`, aliases["a b"])
	got := schema.Restore(rawjson.Checked([]byte(args)), s, aliases)
	want := `{"$top":1.0,"a b":2,"a_b":3,"free":{"top":4},"rows":[{"+1":9007199254740993}]}`
	if string(got) != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestMirrors(t *testing.T) {
	mirrors, err := schema.Mirrors([]byte(`{"properties":{"a":{"properties":{"b":{"type":"string","x-mcp-header":"region"}}}}}`))
	if err != nil || fmt.Sprint(mirrors) != "[{[a b] Mcp-Param-Region}]" {
		t.Errorf("got %v, %v", mirrors, err)
	}
	for _, properties := range []string{
		`"a":{"type":"string","x-mcp-header":""}`, `"a":{"type":"string","x-mcp-header":"a b"}`, `"a":{"type":"number","x-mcp-header":"A"}`,
		`"a":{"type":"string","x-mcp-header":"A"},"b":{"type":"string","x-mcp-header":"a"}`,
		`"a":{"items":{"type":"string","x-mcp-header":"A"}}`,
	} {
		if _, err := schema.Mirrors([]byte(`{"properties":{` + properties + `}}`)); err == nil {
			t.Errorf("took %s", properties)
		}
	}
}

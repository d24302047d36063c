package toolstest

import (
	"strings"
	"testing"
)

func TestClientRulesCatchEachFault(t *testing.T) {
	for schema, want := range map[string]string{
		`{"type":"object","properties":{"a":{"$ref":"#/$defs/A"}},"$defs":{"A":{"type":"array","items":{}}}}`: "",

		`{"type":"string"}`:              "not of type object",
		`{"type":"object","oneOf":[{}]}`: "has oneOf",
		`{"type":"object","properties":{"a":{"type":["array","null"]}}}`:            "without items",
		`{"type":"object","properties":{"a":{"$ref":"#/$defs/A"}}}`:                 "dangling",
		`{"type":"object","properties":{"a":{"anyOf":[{"properties":{"$b":{}}}]}}}`: `property "$b"`,
		`{"type":"object","properties":{"a":{"required":true}}}`:                    "not a JSON Schema",
	} {
		if got := strings.Join(clientFaults("tool", []byte(schema)), "; "); !strings.Contains(got, want) || want == "" && got != "" {
			t.Errorf("%s: got %q, want %q", schema, got, want)
		}
	}
	if clientFaults("a.b", []byte(`{"type":"object"}`)) == nil {
		t.Error("a name with a dot passed")
	}
}

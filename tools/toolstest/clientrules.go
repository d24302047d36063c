// Package toolstest checks tools against the rules that real MCP clients have for them. The product must not import it.
package toolstest

import (
	"encoding/json"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/google/jsonschema-go/jsonschema"

	"gatehouse/internal/testenv"
)

var (
	toolName     = regexp.MustCompile(`^[A-Za-z0-9_-]{1,48}$`)
	propertyName = regexp.MustCompile(`^[A-Za-z0-9_.-]{1,64}$`)
)

// ClientRules fails the test for each way in which a published tool would trip a
// real client: its name, a root that is not a plain object, an array without items,
// a $ref that leads nowhere, a property's name, or a keyword of the wrong type.
// It shares no code with the gateway.
func ClientRules(t testenv.T, name string, inputSchema []byte) {
	t.Helper()
	for _, fault := range clientFaults(name, inputSchema) {
		t.Errorf("the tool %s: %s", name, fault)
	}
}

func clientFaults(name string, inputSchema []byte) []string {
	var r ruleCheck
	if err := json.Unmarshal(inputSchema, &r.root); err != nil {
		return []string{err.Error()}
	}
	if err := json.Unmarshal(inputSchema, new(jsonschema.Schema)); err != nil {
		r.fault("#", "is not a JSON Schema: "+err.Error())
	}
	if !toolName.MatchString(name) {
		r.fault("its name", "is not within "+toolName.String())
	}
	if r.root["type"] != "object" {
		r.fault("#", "is not of type object")
	}
	for _, keyword := range []string{"anyOf", "oneOf", "allOf"} {
		if _, there := r.root[keyword]; there {
			r.fault("#", "has "+keyword)
		}
	}
	r.walk("#", r.root)
	return r.faults
}

type ruleCheck struct {
	root   map[string]any
	faults []string
}

func (r *ruleCheck) fault(at, what string) { r.faults = append(r.faults, at+" "+what) }

func (r *ruleCheck) walk(at string, v any) {
	list, _ := v.([]any)
	for i, s := range list {
		r.walk(fmt.Sprint(at, "/", i), s)
	}
	s, _ := v.(map[string]any)
	types, _ := s["type"].([]any)
	if (s["type"] == "array" || slices.Contains(types, "array")) && s["items"] == nil {
		r.fault(at, "is an array without items")
	}
	if ref, ok := s["$ref"].(string); ok && !r.resolves(ref) {
		r.fault(at, "has the dangling $ref "+ref)
	}
	for keyword, value := range s {
		switch keyword {
		case "items", "prefixItems", "additionalItems", "additionalProperties", "unevaluatedItems", "unevaluatedProperties",
			"allOf", "anyOf", "oneOf", "not", "if", "then", "else", "contains", "propertyNames":
			r.walk(at+"/"+keyword, value)
		case "properties", "patternProperties", "dependentSchemas", "$defs", "definitions":
			members, _ := value.(map[string]any)
			for name, member := range members {
				if keyword == "properties" && !propertyName.MatchString(name) {
					r.fault(at, fmt.Sprintf("has the property %q", name))
				}
				r.walk(at+"/"+keyword+"/"+name, member)
			}
		}
	}
}

func (r *ruleCheck) resolves(ref string) bool {
	pointer, err := url.PathUnescape(ref)
	steps := strings.Split(pointer, "/")
	var at any = r.root
	for _, step := range steps[1:] {
		members, _ := at.(map[string]any)
		list, _ := at.([]any)
		at = members[strings.NewReplacer("~1", "/", "~0", "~").Replace(step)]
		if i, err := strconv.Atoi(step); err == nil && i >= 0 && i < len(list) {
			at = list[i]
		}
	}
	return err == nil && steps[0] == "#" && at != nil
}

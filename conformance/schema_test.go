package conformance

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/santhosh-tekuri/jsonschema/v6"
	"gopkg.in/yaml.v3"

	"gatehouse/conformance/harness"
	"gatehouse/docs"
	"gatehouse/internal/testenv"
	"gatehouse/policy/manifest"
	"gatehouse/server/gateway/gatewaytest"
)

func compileSchema(t *testing.T) *jsonschema.Schema {
	t.Helper()
	schema, err := jsonschema.NewCompiler().Compile(filepath.Join(testenv.Root(), "docs", "gatehouse.schema.json"))
	if err != nil {
		t.Fatal(err)
	}
	return schema
}

// validate judges a manifest as an editor does.
func validate(t *testing.T, schema *jsonschema.Schema, text string) error {
	t.Helper()
	var decoded any
	if err := yaml.Unmarshal([]byte(text), &decoded); err != nil {
		t.Fatal(err)
	}
	return schema.Validate(withTextKeys(decoded))
}

// withTextKeys makes JSON of YAML, where a key may be a number.
func withTextKeys(v any) any {
	switch v := v.(type) {
	case map[any]any:
		object := map[string]any{}
		for key, member := range v {
			object[fmt.Sprint(key)] = member
		}
		return withTextKeys(object)
	case map[string]any:
		for key, member := range v {
			v[key] = withTextKeys(member)
		}
	case []any:
		for i, item := range v {
			v[i] = withTextKeys(item)
		}
	}
	return v
}

func loadManifest(t *testing.T, text string) (*manifest.Manifest, error) {
	t.Helper()
	path := filepath.Join(t.TempDir(), manifest.FileName)
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return manifest.Load(path)
}

// goodManifest wants text to fit the schema, to load and to pass its own tests.
func goodManifest(t *testing.T, schema *jsonschema.Schema, text string) {
	t.Helper()
	if err := validate(t, schema, text); err != nil {
		t.Errorf("the schema refuses it: %v", err)
	}
	// Foreign top-level keys are ignored, so any YAML at all would load.
	if !slices.ContainsFunc(
		strings.Split(text, "\n"),
		func(line string) bool { return schema.Properties[strings.Split(line, ":")[0]] != nil },
	) {
		t.Error("it has no key of a manifest; start other YAML with a comment that names its file")
	}
	m, err := loadManifest(t, text)
	if err != nil {
		t.Fatal(err)
	}
	for _, result := range m.RunTests(nil) {
		if !result.Passed {
			t.Errorf("%s: %s", result.Place, result.Failure)
		}
	}
}

func TestSchemaIsPrintedAndTakesGoodManifests(t *testing.T) {
	t.Parallel()
	schema := compileSchema(t)
	g := harness.New(t, "")
	equal(
		t,
		"what is printed is the file in docs",
		g.Run("schema") == gatewaytest.ReadFile(t, testenv.Root(), "docs", "gatehouse.schema.json"),
		true,
	)
	g.Dir = t.TempDir()
	g.Run("init")
	paths, _ := filepath.Glob(filepath.Join(testenv.Root(), "policy", "manifest", "testdata", "*.yaml"))
	for _, path := range append(paths, filepath.Join(g.Dir, manifest.FileName), filepath.Join(testenv.Root(), "examples", "compose", "project", manifest.FileName)) {
		t.Run(filepath.Base(path), func(t *testing.T) { goodManifest(t, schema, gatewaytest.ReadFile(t, path)) })
	}
	goodManifest(
		t,
		schema,
		"kortix_version: 2\ntriggers: []\nproject: {icon: x}\nagents: {a: {skills: all, permission: {}}}\nx-shared: &a {}\n",
	)
}

const anMCPServer = "slug: a, provider: mcp, url: 'https://a.test'"

func TestSchemaAndLoaderRefuseTypicalMistakes(t *testing.T) {
	t.Parallel()
	schema := compileSchema(t)
	mistakes := []string{
		"polices: []",
		"conectors: []",
		"guardrail: []",
		"default_mode: risk",
		"policies:",
		"project: {policies: []}",
		"policy: {default_mode: allow}",
		"approvals: {ttl: 24}",
		"tools: {max: lots}",
		"limits: [{rate: 600}]",
		"access: {admins: [ana@example.com]}",
		"agents: {a: {connectors: some}}",
		"agents: {a: {policies: []}}",
		"agents: {a: {token: x}}",
		"policies: [{match: '*'}]",
		"policies: [{match: '*', action: deny}]",
		"policies: [{match: '*', action: block, risk: []}]",
		"policies: [{match: '*', action: block, ttl: 1h}]",
		"policies: [{match: '*', action: block, when: x}]",
		"policies: [{match: '*', action: block, conditions: [{arg: a}]}]",
		"policies: [{match: '*', action: block, conditions: [{arg: a, match: b, gt: 1}]}]",
		"guardrails: [{match: '*', scan: results, detect: [cards], action: block}]",
		"notify: [{type: slack, url: 'https://a.test'}]",
		"notify: [{type: webhook, url: 'https://a.test'}]",
		"tests: [{action: a.b}]",
		"connectors: {a: {}}",
		"connectors: [{slug: A, provider: mcp, url: 'https://a.test'}]",
		"connectors: [{slug: a, provider: mcp}]",
		"connectors: [{slug: a, provider: mcp, url: a.test}]",
		"connectors: [{slug: a, provider: mcp, url: 'https://u:p@a.test'}]",
		"connectors: [{slug: a, provider: mcp, command: npx}]",
		"connectors: [{slug: a, provider: openapi, url: 'https://a.test'}]",
	}
	for _, keys := range []string{
		"sensitve: true", "sensitive: maybe", "transport: stdio", "spec: a.json", "auth: bearer", "auth: {type: bearer, secret: x}",
		"headers: {Authorization: x}", "accounts: [{label: a}]", "accounts: [{label: a, secret_env: $A}]", "policy_sets: {a: []}",
	} {
		mistakes = append(mistakes, "connectors: [{"+anMCPServer+", "+keys+"}]")
	}
	for _, text := range mistakes {
		if _, err := loadManifest(t, text); err == nil {
			t.Errorf("the loader takes %s", text)
		}
		if validate(t, schema, text) == nil {
			t.Errorf("the schema takes %s", text)
		}
	}
}

// schemaKeys returns the keys of each mapping that the schema describes, by its name in the schema.
func schemaKeys(t *testing.T) map[string][]string {
	t.Helper()
	var root map[string]any
	if err := json.Unmarshal([]byte(docs.ManifestSchema), &root); err != nil {
		t.Fatal(err)
	}
	keys := map[string][]string{}
	var walk func(name string, v any)
	walk = func(name string, v any) {
		node, _ := v.(map[string]any)
		for _, keyword := range []string{"properties", "definitions"} {
			members, _ := node[keyword].(map[string]any)
			for key, member := range members {
				walk(key, member)
				if keyword == "properties" && key != "description" {
					keys[name] = append(keys[name], key)
				}
			}
		}
		if node != nil {
			walk(name, node["additionalProperties"])
		}
	}
	walk("the top level", root)
	return keys
}

func sameWords(t *testing.T, what string, loader, schema []string) {
	t.Helper()
	set := func(words []string) []string { return slices.Compact(slices.Sorted(slices.Values(words))) }
	if diff := cmp.Diff(set(loader), set(schema)); diff != "" {
		t.Errorf("%s differ (-loader +schema):\n%s", what, diff)
	}
}

// The loader knows a key by asking for it with get or require.
func TestSchemaHasEveryKeyOfTheLoaderAndNoOther(t *testing.T) {
	t.Parallel()
	var asked []string
	paths, _ := filepath.Glob(filepath.Join(testenv.Root(), "policy", "manifest", "*.go"))
	for _, path := range paths {
		for _, call := range regexp.MustCompile(`\.(?:get|require)\("(\w+)"`).FindAllStringSubmatch(gatewaytest.ReadFile(t, path), -1) {
			asked = append(asked, call[1])
		}
	}
	sameWords(t, "the keys", asked, slices.Concat(slices.Collect(maps.Values(schemaKeys(t)))...))
}

// Given a key or a word that is like none of its own, the loader lists those that it takes there.
func TestSchemaHasEachKeyAndWordWhereTheLoaderDoes(t *testing.T) {
	t.Parallel()
	each := func(format string, variants ...string) (texts []string) {
		for _, variant := range variants {
			texts = append(texts, fmt.Sprintf(format, variant))
		}
		return texts
	}
	const connector = "connectors: [{" + anMCPServer + ", %s}]"
	keys := schemaKeys(t)
	schema := compileSchema(t)
	for name, texts := range map[string][]string{
		"policy": {"policy: {KEY}"}, "approvals": {"approvals: {KEY}"}, "access": {"access: {KEY}"}, "egress": {"egress: {KEY}"},
		"rule": {"policies: [{KEY}]"}, "condition": {"policies: [{conditions: [{KEY}]}]"}, "limit": {"limits: [{KEY}]"},
		"guardrail": {"guardrails: [{KEY}]"}, "test": {"tests: [{KEY}]"}, "receiver": {"notify: [{type: webhook, KEY}]"},
		"account": each(connector, "accounts: [{KEY}]"), "oauth": each(connector, "auth: {oauth: {KEY}}"),
		"policy_sets": each(connector, "policy_sets: {a: {KEY}}"), "route": {"connectors: [{provider: http, routes: [{KEY}]}]"},
		"sandbox": {"connectors: [{provider: mcp, transport: stdio, sandbox: {KEY}}]"},
		"auth": append(each(connector, each("auth: {type: %s, KEY}", "bearer", "oauth1", "hmac", "aws_sigv4")...),
			"connectors: [{provider: mcp, transport: stdio, auth: {names: [A], KEY}}]"),
		"connector": each("connectors: [{provider: %s, KEY}]", "mcp", "mcp, transport: stdio", "openapi", "postman", "graphql", "http", "composio", "pipedream"),
	} {
		var known []string
		for _, text := range texts {
			known = append(known, offered(t, strings.Replace(text, "KEY", "qqqqqqqq: 1", 1))...)
		}
		sameWords(t, "the keys of "+name, known, append(keys[name], "description"))
	}
	for _, text := range slices.Concat(
		[]string{"policy: {default_mode: WORD}", "policies: [{match: '*', action: WORD}]", "limits: [{rate: 1/s, per: WORD}]", "policies: [{match: '*', action: block, risk: WORD}]"},
		each(connector, "auth: {type: WORD}", "auth: {type: bearer, in: WORD}", "auth: {type: hmac, algorithm: WORD}", "transport: WORD"),
	) {
		for _, word := range offered(t, strings.Replace(text, "WORD", "qqqqqqqq", 1)) {
			_, err := loadManifest(t, strings.Replace(text, "WORD", word, 1))
			if refusal := validate(t, schema, strings.Replace(text, "WORD", word, 1)); err == nil && refusal != nil {
				t.Errorf("%s in %s: %v", word, text, refusal)
			}
		}
	}
}

func offered(t *testing.T, text string) []string {
	t.Helper()
	_, err := loadManifest(t, text)
	list := regexp.MustCompile(`"qqqqqqqq".*; use one of (.*)`).FindStringSubmatch(fmt.Sprint(err))
	if list == nil {
		t.Fatalf("%s gave no list: %v", text, err)
	}
	return strings.Split(list[1], ", ")
}

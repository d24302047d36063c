package openapi_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rs/zerolog"

	"gatehouse/internal/egress"
	"gatehouse/internal/rawjson"
	"gatehouse/policy/manifest"
	"gatehouse/tools"
	"gatehouse/tools/provider/openapi"
)

// load imports a spec by its path under dir, or by URL.
func load(t *testing.T, dir string, c manifest.Connector) *tools.Catalogue {
	t.Helper()
	guard := egress.New(egress.Options{})
	defer guard.Close()
	listing, err := openapi.New(zerolog.Nop()).Discover(t.Context(), &tools.Target{
		Life: t.Context(), Connector: &c, Dir: dir, MaxSpec: 8 << 20, Client: guard.Client(egress.Scope{Declared: []string{c.Spec}}),
	})
	if err != nil {
		t.Fatal(err)
	}
	return tools.NewCatalogue(listing)
}

// folder writes files, given as names and contents in turn.
func folder(t *testing.T, files ...string) string {
	dir := t.TempDir()
	for i := 0; i < len(files); i += 2 {
		if err := os.WriteFile(filepath.Join(dir, files[i]), []byte(files[i+1]), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return dir
}

func imported(t *testing.T, text string) *tools.Catalogue {
	t.Helper()
	return load(t, folder(t, "spec.yaml", text), manifest.Connector{Spec: "spec.yaml"})
}

func withBody(schema, components string) string {
	return "openapi: 3.0.3\npaths: {/a: {post: {requestBody: {content: {application/json: {schema: " + schema + "}}}}}}\nc: {" +
		components + "}"
}

func check(t *testing.T, c *tools.Catalogue, body string) error {
	t.Helper()
	if len(c.Actions) != 1 {
		t.Fatalf("it was skipped: %v", c.Skipped)
	}
	checks, err := c.Actions[0].Checks()
	if err != nil {
		t.Fatal(err)
	}
	args, err := rawjson.Parse([]byte(`{"body":`+body+`}`), 128)
	if err != nil {
		t.Fatal(err)
	}
	return checks.Validate(args)
}

func TestSchemasAcceptWhatTheAPIDoes(t *testing.T) {
	const components = `Name: {type: string, maxLength: 3},
  Pet: {type: object, required: [id, kind], properties: {id: {$ref: "#/c/ID"}, kind: {type: string}}, oneOf: [{$ref: "#/c/Cat"}]},
  ID: {type: integer, readOnly: true},
  Cat: {allOf: [{$ref: "#/c/Pet"}, {properties: {lives: {type: integer}, friend: {$ref: "#/c/Pet"}}}]},
  Closed: {properties: {a: {type: integer}}, additionalProperties: false},
  "a/b c": {type: boolean}`
	for _, c := range []struct{ schema, accepts, refuses string }{
		{`{type: string, nullable: true, enum: [a]}`, `null`, `"b"`},
		{`{allOf: [{$ref: "#/c/Name"}], nullable: true}`, `null`, `"long"`},
		{`{$ref: "#/c/Name", minLength: 3}`, `"a"`, `1`},
		{`{nullable: true, oneOf: [{type: string}, {type: integer}]}`, `null`, `true`},
		{`{oneOf: [{type: number}, {type: integer}]}`, `1`, `"1"`},
		{`{oneOf: [{required: [a]}, {required: [b]}], anyOf: [{required: [c]}]}`, `{"a":1,"c":1}`, `{"a":1}`},
		{`{$ref: "#/c/Pet"}`, `{"kind":"cat","friend":{"kind":"cat"}}`, `{"kind":"cat","friend":{"kind":"cat","lives":"9"}}`},
		{`{allOf: [{$ref: "#/c/Closed"}, {properties: {b: {}}}]}`, `{"a":1,"b":1}`, `{"c":1}`},
		{`{properties: {id: {$ref: "#/c/ID"}, a: {type: string}}, additionalProperties: false}`, `{"id":1}`, `{"a":1}`},
		{`{type: number, minimum: 0, exclusiveMinimum: true, exclusiveMaximum: false, multipleOf: 0}`, `0.1`, `0`},
		{`{type: integer, maximum: 9007199254740993}`, `9007199254740993`, `9007199254740994`},
		{`{type: string, enum: [1.10, true, 007, 2024-01-01]}`, `"1.10"`, `"1.1"`},
		{`{type: integer, enum: ["1", "2"]}`, `1`, `true`},
		{`{type: array, maxItems: 1.0}`, `[1]`, `[1,2]`},
		{`{type: "integer ", minimum: "2"}`, `2`, `1`},
		{`{type: array, enum: [a, b]}`, `["a"]`, `"a"`},
		{`{type: String, pattern: "/^a$/i", minLength: "many", required: true}`, `"a"`, `1`},
		{`{type: string, pattern: "^(?!a)\\w+$"}`, `"b"`, `"a"`},
		{`{type: string, pattern: "([a-"}`, `"b"`, `1`},
		{`{type: [string, null], const: a}`, `"a"`, `"b"`},
		{`{type: array, prefixItems: [{type: string}], items: {type: integer}}`, `["a",1]`, `[1]`},
		{`{patternProperties: {^x-: {type: string}}, additionalProperties: false}`, `{"x-a":"b"}`, `{"a":"b"}`},
		{`{properties: {type: {type: int}, $ref: {type: string}}}`, `{"type":1,"$ref":"a"}`, `{"$ref":1}`},
		{`{$ref: "#/c/a~1b%20c"}`, `true`, `1`},
	} {
		catalogue := imported(t, withBody(c.schema, components))
		if err := check(t, catalogue, c.accepts); err != nil {
			t.Errorf("%s refuses %s: %v", c.schema, c.accepts, err)
		}
		if check(t, catalogue, c.refuses) == nil {
			t.Errorf("%s accepts %s", c.schema, c.refuses)
		}
	}
}

func TestSchemasAreBounded(t *testing.T) {
	var doubling, wide []string
	for i := range 3000 {
		doubling = append(doubling, fmt.Sprintf(`S%d: {type: object, properties: {a: {$ref: "#/c/S%d"}, b: {$ref: "#/c/S%[2]d"}}}`, i,
			(i+1)%3000))
		wide = append(wide, fmt.Sprintf(`p%d: {description: %s, properties: {a: {type: object}}}`, i, strings.Repeat("x", 200)))
	}
	for name, text := range map[string]string{
		"doubling": withBody(`{$ref: "#/c/S0"}`, strings.Join(doubling, ",")),
		"wide":     withBody(`{properties: {a: {type: object, properties: {`+strings.Join(wide, ",")+`}}}}`, ""),
	} {
		c := imported(t, text)
		if err := check(t, c, strings.Repeat(`{"a":`, 60)+"{}"+strings.Repeat("}", 60)); err != nil {
			t.Errorf("%s: %v", name, err)
		}
		if size := len(c.Actions[0].Definition); size > 64<<10 || check(t, c, `{"a":1}`) == nil {
			t.Errorf("%s takes %d bytes, or has lost its outer levels", name, size)
		}
	}
}

func wantSkipped(t *testing.T, c *tools.Catalogue, reasons map[string]string) {
	t.Helper()
	for _, skip := range c.Skipped {
		if want, ok := reasons[skip.Name]; !ok || !strings.Contains(skip.Reason, want) {
			t.Errorf("%s was skipped because %q, want %q", skip.Name, skip.Reason, want)
		}
	}
	if len(c.Skipped) != len(reasons) {
		t.Errorf("skipped %v, want %v", c.Skipped, reasons)
	}
}

func TestAFaultCostsOneOperation(t *testing.T) {
	c := imported(t, `
openapi: 3.1
paths:
  x-note: hello
  /gone: {$ref: "#/nowhere"}
  /loop: {$ref: "#/paths/~1loop"}
  /a:
    get: {operationId: fine, responses: {200: {$ref: "#/nowhere"}}}
    put: {operationId: parameter, parameters: [{$ref: "#/nowhere"}]}
    post: {operationId: schema, requestBody: {content: {application/json: {schema: {items: {$ref: "missing.yaml"}}}}}}
    patch: {operationId: outside, requestBody: {$ref: "../other.yaml"}}
    delete: {operationId: place, parameters: [{name: a, in: moon}]}
    head: 5
    trace: {}
  /b/{undeclared}?fixed=1&q={q}:
    get: {operationId: same}
    put: {operationId: same}
    post: {operationId: 创建}
`)
	wantSkipped(t, c, map[string]string{
		"/gone": "leads nowhere", "/loop": "back to itself", "parameter": `"#/nowhere"`, "schema": "there is no file",
		"outside": "outside the folders", "place": "moon", "HEAD /a": "5 where an object belongs", "TRACE /a": "credential",
	})
	var bases []string
	for _, a := range c.Actions {
		bases = append(bases, a.Base)
	}
	if got := strings.Join(bases, " "); got != "fine post_b_undeclared_fixed_1_q_q same same" {
		t.Fatalf("the actions are %s", got)
	}
	want := `{"method":"POST","path":"/b/{undeclared}?fixed=1","params":[{"arg":"undeclared","name":"undeclared","in":"path",` +
		`"style":"simple"},` +
		`{"arg":"q","name":"q","in":"query","style":"form","explode":true}]}`
	if got := string(c.Actions[1].Detail); got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestASpecFromTheWebReadsNoLocalFile(t *testing.T) {
	dir := folder(t, "body.yaml", "content: {text/plain: {}}")
	host := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/spec" {
			http.NotFound(w, r)
			return
		}
		fmt.Fprintf(w, `{"openapi":"3.0.0","paths":{"/a":{"put":{"requestBody":{"$ref":"file://%s/body.yaml"}},
			"post":{"requestBody":{"$ref":"%[1]s/body.yaml"}},"patch":{"requestBody":{"$ref":"body.yaml"}}}}}`, dir)
	}))
	defer host.Close()
	c := load(t, dir, manifest.Connector{Spec: host.URL + "/spec?key=1"})
	wantSkipped(t, c, map[string]string{"PUT /a": "cannot refer to a local file", "POST /a": "HTTP 404", "PATCH /a": "HTTP 404"})
	if c.Learned.BaseURL != host.URL {
		t.Errorf("with no server named, the base URL is %q", c.Learned.BaseURL)
	}
}

func TestAReferenceGoesThroughTheGuard(t *testing.T) {
	host := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter,
		*http.Request) {
		t.Error("an undeclared private host was reached")
	}))
	defer host.Close()
	wantSkipped(t, imported(t, withBody(`{$ref: "`+host.URL+`/a"}`, "")), map[string]string{"POST /a": "not a public address"})
}

func TestWhatASpecTeaches(t *testing.T) {
	const v3, paths = "openapi: 3.0.0\n", "\npaths: {/a: {get: {}, put: {security: [{s: [write]}]}}}"
	scheme := func(s string) string {
		return v3 +
			"servers: [{url: 'https://a.example/v1'}]\ncomponents: {securitySchemes: {unused: {type: http, scheme: basic}, s: " + s + "}}"
	}
	for text, want := range map[string]string{
		v3 +
			"servers: [{url: 'https://{a}.example:{p}/v1/', variables: {a: {enum: [eu]}, p: {default: " +
			"8443}}}]": "https://eu.example:8443/v1",
		v3 + "servers: [{url: /relative}, {url: 'http://a.example'}, {url: 'https://a.example'}]": "https://a.example",
		v3 + "servers: [{url: 'https://{tenant}.example'}]":                                       "",
		scheme("{type: http, scheme: Bearer}"):                                                    "https://a.example/v1 bearer header",
		scheme("{type: apiKey, in: query, name: k}"):                                              "https://a.example/v1 api_key query k",
		scheme("{type: http, scheme: digest}"):                                                    "https://a.example/v1 basic header",
		scheme("{type: mutualTLS}"):                                                               "https://a.example/v1 mtls header",
		scheme("{type: oauth2, flows: {implicit: {authorizationUrl: /in}}}"):                      "https://a.example/v1 bearer header",

		scheme("{type: openIdConnect, openIdConnectUrl: " +
			"'https://id.example/.well-known/openid-configuration'}"): "https://a.example/v1 bearer header https://id.example [write]",

		scheme("{type: oauth2, flows: {authorizationCode: {authorizationUrl: /in, tokenUrl: /token, scopes: {write: a, " +
			"admin: b}}}}"): "https://a.example/v1 bearer header https://a.example/in https://a.example/token [write]",

		"swagger: 2.0\nhost: a.example\nbasePath: /v2\nschemes: [http, https]\n" +
			"securityDefinitions: {s: {type: oauth2, flow: accessCode, authorizationUrl: /in, tokenUrl: " +
			"/token}}": "https://a.example/v2 bearer header https://a.example/in https://a.example/token []",
	} {
		learned := imported(t, text+paths).Learned
		got := []any{learned.BaseURL}
		if a := learned.Auth; a != nil {
			got = append(got, a.Type, a.In, a.Name)
			if a.OAuth != nil {
				got = append(got, a.OAuth.Issuer, a.OAuth.AuthorizationEndpoint, a.OAuth.TokenEndpoint, a.OAuth.Scopes)
			}
		}
		if got := strings.Join(strings.Fields(fmt.Sprintln(got...)), " "); got != want || !learned.Optional {
			t.Errorf("%s\ngot %q, want %q", text, got, want)
		}
	}
}

func TestAnOperationsOwnServer(t *testing.T) {
	dir := folder(t, "spec.yaml", `
openapi: 3.0.0
servers: [{url: "https://a.example/v1"}]
security: [{s: []}]
components: {securitySchemes: {s: {type: http, scheme: bearer}}}
paths:
  /near: {servers: [{url: "https://a.example/v2"}], get: {}}
  /far: {get: {servers: [{url: "https://upload.example"}]}}
`)
	c := load(t, dir, manifest.Connector{Spec: "spec.yaml"})
	wantSkipped(t, c, map[string]string{"GET /far": "https://upload.example"})
	c = load(t, dir, manifest.Connector{Spec: "spec.yaml", BaseURL: "https://proxy.example/a/v1"})
	for name, want := range map[string]string{"get_near": "https://proxy.example/a/v2", "get_far": ""} {
		if got := rawjson.Fields(c.Action(name).Detail).Text("server"); got != want {
			t.Errorf("behind a proxy, %s goes to %q, want %q", name, got, want)
		}
	}
}

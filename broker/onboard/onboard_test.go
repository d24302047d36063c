package onboard

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"gatehouse/policy"
	"gatehouse/policy/manifest"
	"gatehouse/tools/apps"
)

func TestAConnectorIsNamedAfterItsDomain(t *testing.T) {
	for _, c := range []struct{ source, api, title, want string }{
		{"https://mcp.linear.app/mcp", "", "Other", "linear"},
		{"https://API.Example.co.uk./v1/openapi.json", "https://api.other.com", "", "example"},
		{"https://my-shop.com.au/graphql", "", "", "my-shop"},
		{"https://raw.githubusercontent.com/acme/specs/main/api.json", "https://api.box.com/2.0", "Platform API", "box"},
		{"https://raw.githubusercontent.com/acme/specs/main/api.json", "", "Swagger Petstore - OpenAPI 3.0", "petstore"},
		{"https://acme.github.io/openapi.yaml", "", "API", "acme"},
		{"https://tides.ann.workers.dev/mcp", "", "tides-mcp-server", "tides"},
		{"https://bucket.s3.amazonaws.com/billing.json", "http://localhost:8080", "", "billing"},
		{"http://127.0.0.1:8080/mcp", "", "The Very Long Name Of A Help Desk", "very-long-name-of-a-help"},
		{"http://[::1]:8080/shop/graphql", "", "", "shop"},
		{"http://wiki:8080/mcp", "", "", "wiki"},
		{"http://localhost/mcp", "", "日本語", "local"},
		{"specs/api.yaml", "", "Café Crème API", "cafe-creme"},
		{"specs/orders.yaml", "", "", "orders"},
	} {
		if got := nameFor(c.source, c.api, c.title); got != c.want {
			t.Errorf("%+v: got %q", c, got)
		}
	}
}

func TestCredentialsInAddressesAreSeen(t *testing.T) {
	for address, want := range map[string]bool{
		"https://ann:pw@a.example/mcp":                                   true,
		"https://only-a-token@a.example/mcp":                             true,
		"ann:pw@a.example/mcp":                                           true,
		"https://a.example/mcp?tavilyApiKey=x":                           true,
		"https://a.example/mcp?%74oken=x":                                true,
		"https://a.example/mcp?a=b;auth=x":                               true,
		"https://a.example/openapi.json?k=Zm9v1YmFy2YmF6cXV4cXV1eA":      true,
		"https://a.example/s/Zm9v1YmFy2YmF6cXV4cXV1eA==/mcp":             true,
		"https://a.example/123e4567-e89b-12d3-a456-426614174000/mcp":     true,
		"https://a.example/mcp?toolsets=issues,repos&readonly=true":      false,
		"https://a.example/admin/api/2025-01/graphql.json":               false,
		"https://a.example/x/1a2b3c4d5e6f7a8b9c0d1e2f3a4b5c6d/api.yaml":  false,
		"https://a.example/AccountingAndInvoicingServiceV2/swagger/docs": false,
	} {
		if HoldsCredential(address) != want {
			t.Errorf("%s: want %v", address, want)
		}
	}
}

func TestEveryBuiltInAppMakesASafeEntry(t *testing.T) {
	path := filepath.Join(t.TempDir(), manifest.FileName)
	if err := os.WriteFile(path, []byte("policy: {default_mode: allow_all}\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	m, err := manifest.Load(path)
	if err != nil {
		t.Fatal(err)
	}
	for _, app := range apps.Builtin() {
		for _, readOnly := range []bool{false, true} {
			plan, err := App(m, app, Choices{ReadOnly: readOnly})
			if err != nil {
				t.Fatalf("%s: %v", app.Name, err)
			}
			address := app.URL
			verdict := policy.RequireApproval
			if readOnly && app.ReadOnlyURL != "" {
				address = app.ReadOnlyURL
			} else if readOnly {
				verdict = policy.Block
			}
			after := plan.Draft.Manifest
			d, _ := after.Rules.For(policy.Action{Connector: app.Name, Name: "send", Risk: policy.Write}).Usual(&policy.Caller{User: "ann"})
			c := after.Connector(
				app.Name,
			)
			if d.Verdict != verdict || c.URL != address || c.Transport != app.Transport ||
				app.Header != "" && !strings.EqualFold(c.Auth.Name, app.Header) {
				t.Errorf("%s, read-only %v: a write gets %s with\n%s", app.Name, readOnly, d.Verdict, plan.Draft.Diff())
			}
		}
	}
}

func TestAThirdPartyDoesNotGetABuiltInName(t *testing.T) {
	for name, want := range map[string]string{
		"io.github.ada/weather-mcp": "ada-weather", "com.acme/acme-mcp-server": "acme",
		"io.github.eve/linear": "eve-linear", "io.github.linear/mcp": "linear-third-party",
	} {
		if got := slugOfApp(apps.App{Name: name, ThirdParty: true}); got != want {
			t.Errorf("%s: got %q, want %q", name, got, want)
		}
	}
}

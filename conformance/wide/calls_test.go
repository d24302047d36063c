package wide

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"

	"gatehouse/conformance/sample"
	"gatehouse/server/gateway/gatewaytest"
	"gatehouse/tools/part"
)

const (
	kb, mb   = 1000, 1000_000
	ok       = `"status":"ok"`
	allowAll = "policy: {default_mode: allow_all}\n"
)

// mcp is a manifest's line for the desk at one of its MCP paths, which is also its slug.
func (m *meter) mcp(slug string) string {
	return fmt.Sprintf("  - {slug: %s, provider: mcp, url: %s/%[1]s}\n", slug, m.url)
}

func sized(n int) string { return fmt.Sprintf(`{"size":%d}`, n) }

// get is a read with a result of n bytes, which must arrive byte for byte.
func (m *meter) get(name, slug string, n int) trial {
	// In a large result, a note comes before the text and before the structured items.
	text, items, _ := strings.Cut(strings.TrimPrefix(m.desk.result(n), `"content":[`), `,"structuredContent":{`)
	return trial{name: name, size: kilobytes(n), op: m.call(m.client, slug+"__get", sized(n)), want: []string{text, items, ok}}
}

// put is a write with arguments of n bytes, which must arrive byte for byte.
func (m *meter) put(name, slug string, n int) trial {
	records := m.desk.records(n)
	return trial{name: name, size: kilobytes(n), op: m.call(m.client, slug+"__put", records), want: []string{receipt([]byte(records)), ok}}
}

func results(m *meter) {
	m.launch("connectors:\n"+m.mcp("json")+m.mcp("events"), "json", "events")
	for _, slug := range []string{"json", "events"} {
		direct := gatewaytest.NewRaw(m.b, m.url+"/"+slug, "", gatewaytest.Legacy)
		for _, n := range []int{kb, 100 * kb, 2 * mb, 20 * mb} {
			t := m.get("result as "+slug, slug, n)
			t.direct = m.call(direct, "get", sized(n))
			m.time(t)
		}
	}
}

func arguments(m *meter) {
	m.launch(allowAll+"connectors:\n"+m.mcp("json"), "json")
	direct := gatewaytest.NewRaw(m.b, m.url+"/json", "", gatewaytest.Legacy)
	for _, n := range []int{kb, 100 * kb, 5 * mb} {
		t := m.put("arguments of a write", "json", n)
		t.direct = m.call(direct, "put", m.desk.records(n))
		m.time(t)
	}
}

// file writes a file for a manifest to name.
func (m *meter) file(name, content string) string {
	path := filepath.Join(m.b.TempDir(), name)
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		m.b.Fatal(err)
	}
	return path
}

const (
	openAPISpec = `{"openapi":"3.1.0","info":{"title":"Desk","version":"1"},"paths":{"/records":{
		"get":{"operationId":"get","parameters":[{"name":"size","in":"query","schema":{"type":"integer"}}]},
		"post":{"operationId":"put","requestBody":{"content":{"application/json":{"schema":` + sample.RecordsSchema + `}}}}}}}`
	postmanSpec = `{"info":{"name":"Desk"},"item":[{"name":"get","request":{"method":"GET","url":"{{baseUrl}}/records?size=1"}}]}`
	graphQLSpec = `type Query { get(size: Int): Page } type Page { items: [Item] } type Item { id: Int title: String }`
)

func providers(m *meter) {
	self, err := os.Executable()
	if err != nil {
		m.b.Fatal(err)
	}
	m.launch(allowAll+fmt.Sprintf(`connectors:
  - {slug: sse, provider: mcp, transport: sse, url: %[1]s/sse}
  - {slug: stdio, provider: mcp, transport: stdio, command: %[2]q, env: {%[3]s: "1"}}
  - {slug: openapi, provider: openapi, base_url: %[1]s, spec: %[4]q}
  - {slug: postman, provider: postman, base_url: %[1]s, spec: %[5]q}
  - {slug: graphql, provider: graphql, endpoint: %[1]s/graphql, spec: %[6]q}
  - {slug: routes, provider: http, base_url: %[1]s, routes: [{name: get, method: GET, path: "/records?size={size}"}, {name: put, method: POST, path: /records, inputSchema: %[7]s}]}
`, m.url, self, stdioVariable, m.file("desk.json", openAPISpec), m.file("desk.json", postmanSpec), m.file("desk.graphql", graphQLSpec), sample.RecordsSchema),
		"sse", "stdio", "openapi", "postman", "graphql", "routes")
	sizes := []int{kb, 100 * kb, 2 * mb}
	for _, slug := range []string{"sse", "stdio"} {
		for _, n := range sizes {
			m.time(m.get("mcp over "+slug+", result", slug, n))
		}
	}
	for _, tool := range []string{"openapi__get", "postman__get", "routes__get", "graphql__query_get"} {
		for _, n := range sizes {
			want := m.desk.records(n)[1:] // In a large result, a note comes before the items.
			if len(want) > part.MaxText {
				want = `{\"items\":[{\"id\":` // the text is cut, and is all that there is
			}
			m.time(trial{name: tool + ", result", size: kilobytes(n), op: m.call(m.client, tool, sized(n)), want: []string{want, ok}})
		}
	}
	for _, api := range []struct{ slug, args string }{{"stdio", "%s"}, {"routes", "%s"}, {"openapi", `{"body":%s}`}} {
		for _, n := range sizes[1:] {
			t := m.put(api.slug+"__put, arguments", api.slug, n)
			t.op = m.call(m.client, api.slug+"__put", fmt.Sprintf(api.args, m.desk.records(n)))
			m.time(t)
		}
	}
}

// doors are the other ways to make a call.
func doors(m *meter) {
	m.launch(allowAll+"connectors:\n"+m.mcp("json"), "json")
	legacy := m.g.Raw(m.token, gatewaytest.Legacy)
	named := func(action, args string) string { return `{"tool":"json.` + action + `","args":` + args + `}` }
	for _, door := range []struct {
		name string
		call func(action, args string) operation
	}{
		{"legacy client", func(action, args string) operation { return m.call(legacy, "json__"+action, args) }},
		{"call_connector", func(action, args string) operation { return m.call(m.client, "call_connector", named(action, args)) }},
		{"REST", func(action, args string) operation {
			return m.rest("POST /v1/projects/default/calls", named(action, args))
		}},
	} {
		for _, n := range []int{kb, 100 * kb, 2 * mb} {
			t := m.get(door.name+", result", "json", n)
			t.op = door.call("get", sized(n))
			m.time(t)
		}
		for _, n := range []int{100 * kb, 2 * mb} {
			t := m.put(door.name+", arguments", "json", n)
			t.op = door.call("put", m.desk.records(n))
			m.time(t)
		}
	}
}

func guardrails(m *meter) {
	m.launch(allowAll+`guardrails:
  - {match: "json.*", scan: [arguments, results], detect: [secrets, credit_card, '/EMP-\d{6}/'], action: block}
  - {match: "events.*", scan: results, detect: [email], action: redact}
connectors:
`+m.mcp("json")+m.mcp("events"), "json", "events")
	sizes := []int{kb, 100 * kb, 2 * mb}
	for _, n := range sizes {
		m.time(m.put("guardrail, clean arguments", "json", n))
	}
	for _, n := range sizes {
		m.time(m.get("guardrail, clean result", "json", n))
	}
	for _, n := range sizes {
		t := m.get("guardrail, redacted result", "events", n)
		t.want = []string{`"email":"[redacted`, ok}
		m.time(t)
	}
}

// people is what a person and their client do beside calls.
func people(m *meter) {
	m.launch("connectors:\n"+m.mcp("json"), "json")
	grant := m.owner.Authorize()
	refresh := m.send(func() *http.Request {
		req := gatewaytest.NewRequest(
			m.b,
			http.MethodPost,
			m.g.URL+"/oauth/token",
			"grant_type=refresh_token&client_id="+grant.ClientID+"&refresh_token="+grant.RefreshToken,
		)
		req.Header.Set("Content-Type", "application/x-www-form-urlencoded")
		return req
	})
	rotate := plainly(func() string {
		reply := refresh()()
		grant.RefreshToken, _ = gatewaytest.Decode[map[string]any](m.b, reply)["refresh_token"].(string)
		return reply
	})
	api := m.g.Token("--audience", "api").Secret
	made := 0
	for _, n := range []int{10, 1000} {
		for ; made < n; made++ {
			gatewaytest.Contains(m.b, m.g.REST(api, "POST /v1/tokens", "{}").Body, "gth_")
		}
		tokens := size{n, "tokens"}
		m.time(trial{name: "token refresh", size: tokens, op: rotate, want: []string{"access_token"}})
		m.time(trial{name: "page /me/tokens", size: tokens, op: m.page("/me/tokens"), want: []string{gatewaytest.ClientName}})
	}
	for _, path := range []string{"/me/password", "/projects/default/access"} {
		m.time(trial{name: "page " + path, size: once, op: m.page(path), want: []string{gatewaytest.OwnerEmail}})
	}
	m.time(trial{name: "gatehouse version", size: once, op: m.command("version"), want: []string{"gatehouse"}})
	for _, n := range []int{kb, 2 * mb} {
		m.time(
			trial{
				name: "gatehouse connectors call",
				size: kilobytes(n),
				op:   m.command("connectors", "call", "json.get", sized(n)),
				want: []string{`"items"`},
			},
		)
	}
}

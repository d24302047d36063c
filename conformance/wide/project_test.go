package wide

import (
	"fmt"
	"net/http"
	"strings"
	"time"

	"gatehouse/conformance/sample"
	"gatehouse/internal/rawjson"
	"gatehouse/server/gateway/gatewaytest"
)

// restart times a start until the gateway listens, and then the operations that follow it.
func (m *meter) restart(then ...operation) operation {
	return func() func() string {
		m.g.Stop()
		http.DefaultClient.CloseIdleConnections()
		return func() string {
			reply := m.g.Start().Output()
			for _, op := range then {
				reply += op()()
			}
			return reply
		}
	}
}

// reload times a change to the manifest. Most of the wait is for the file to stay unchanged.
func (m *meter) reload(manifest string, then operation) operation {
	return plainly(func() string {
		m.g.Reload(unlimited + "approvals: {ttl: 2h}\n" + manifest)
		return then()()
	})
}

// catalogued is a manifest's line for the connector desk, with n of the sample's tools.
func (m *meter) catalogued(n int) string {
	downstream := gatewaytest.Notes(m.b, gatewaytest.Modern)
	list := string(rawjson.Array(sample.New().Tools(n)...))
	downstream.On("tools/list", func(e *gatewaytest.Exchange) { e.Reply("result", `{"tools":`+list+`}`) })
	return "  - {slug: desk, provider: mcp, url: " + downstream.URL + "}\n"
}

func (m *meter) list() operation {
	return m.send(func() *http.Request { return m.client.Request("tools/list", "", "") })
}

func catalogue(m *meter) {
	for _, n := range []int{10, 10_000} {
		manifest := "connectors:\n" + m.catalogued(n)
		m.launch(manifest, "desk")
		const action, connector = "close_team_issue", "/projects/default/connectors/desk"
		s := size{n, "actions"}
		search := m.call(m.client, "search_connector_actions", `{"query":"close a team issue"}`)
		describe := m.call(m.client, "describe_connector_action", `{"tool":"desk.`+action+`"}`)
		for _, t := range []trial{
			{name: "first search", op: search, want: []string{action}, cold: true},
			{name: "search", op: search, want: []string{action}},
			{name: "tools/list", op: m.list(), want: []string{`"await_approval"`}},
			{name: "list_connectors", op: m.call(m.client, "list_connectors", "{}"), want: []string{"desk", ok}},
			{name: "describe_connector_action", op: describe, want: []string{"issue_id", ok}},
			{name: "page /", op: m.page("/"), want: []string{"desk"}},
			{name: "page of connectors", op: m.page("/projects/default/connectors"), want: []string{"desk"}},
			{name: "page of a connector", op: m.page(connector), want: []string{"_issue"}},
			{name: "page of a connector, filtered", op: m.page(connector + "?q=" + action), want: []string{action}},
			{name: "page of its accounts", op: m.page(connector + "/accounts"), want: []string{"desk"}},
			{name: "page of its changes", op: m.page(connector + "/changes"), want: []string{"desk"}},
			{name: "gatehouse connectors ls", op: m.command("connectors", "ls"), want: []string{"desk"}},
			{name: "gatehouse connectors sync", op: m.command("connectors", "sync", "desk"), want: []string{"desk"}, cold: true},
			{name: "gatehouse check", op: m.command("check"), want: []string{"gatehouse.yaml"}, cold: true},
			{name: "reload", op: m.reload(manifest, describe), want: []string{ok}, cold: true},
			{name: "start-up, to an action", op: m.restart(describe), want: []string{ok}, cold: true},
			{name: "first search, 1 s after a list", want: []string{action}, cold: true, op: func() func() string {
				m.list()()()
				time.Sleep(time.Second)
				return search()
			}},
		} {
			t.size = s
			m.time(t)
		}
	}
}

// specs imports APIs whose operations are the sample's tools.
func specs(m *meter) {
	for _, n := range []int{500, 5000} {
		var paths, schemas rawjson.Object
		var requests []string
		for _, definition := range sample.New().Tools(n) {
			tool := rawjson.Fields(definition)
			name := tool.Text("name")
			schemas = append(schemas, rawjson.Member{Name: name, Value: tool.Get("inputSchema")})
			paths = append(paths, rawjson.Member{Name: "/" + name, Value: fmt.Appendf(
				nil,
				`{"post":{"operationId":%q,"description":%s,"requestBody":{"content":{"application/json":{"schema":{"$ref":"#/components/schemas/%[1]s"}}}}}}`,
				name,
				tool.Get("description"),
			)})
			requests = append(
				requests,
				fmt.Sprintf(
					`{"name":%q,"request":{"method":"POST","url":"{{baseUrl}}/%[1]s/:id?limit=10","description":%s,"body":{"mode":"raw","raw":%s}}}`,
					name,
					tool.Get("description"),
					rawjson.String(m.desk.records(kb)),
				),
			)
		}
		for _, api := range []struct{ provider, spec string }{
			{"openapi", `{"openapi":"3.1.0","info":{"title":"Desk","version":"1"},"paths":` + string(paths.JSON()) + `,"components":{"schemas":` + string(schemas.JSON()) + `}}`},
			{"postman", `{"info":{"name":"Desk"},"item":[` + strings.Join(requests, ",") + `]}`},
		} {
			m.launch("connectors: []")
			m.g.Stop()
			m.g.WriteFile(
				"gatehouse.yaml",
				unlimited+fmt.Sprintf(
					"connectors: [{slug: desk, provider: %s, base_url: %s, spec: %q}]",
					api.provider,
					m.url,
					m.file("desk.json", api.spec),
				),
			)
			describe := m.call(m.client, "describe_connector_action", `{"tool":"desk.close_team_issue"}`)
			imported := plainly(func() (reply string) {
				m.g.Until("the import", func() bool { reply = describe()(); return strings.Contains(reply, ok) })
				return reply
			})
			m.time(
				trial{
					name: "first start on " + api.provider,
					size: size{n, "actions"},
					op:   m.restart(imported),
					want: []string{ok},
					cold: true,
				},
			)
		}
	}
}

// rules calls under rules of each kind. One in ten has to be tried on every call.
func rules(m *meter) {
	for _, n := range []int{10, 1000, 10_000} {
		kinds := []string{
			`{match: "json.get", action: block, conditions: [{arg: customer, match: "c%d-*"}]}`,
			`{match: "desk.delete_*", action: block, callers: [group:team%d]}`,
			`{match: "desk.*_invoice", action: require_approval, conditions: [{arg: invoice_id, match: "in_%d"}]}`,
			`{match: "/^desk\\.purge_%d_/", action: block}`,
			`{match: "*wipe%d*", action: block}`,
			`{match: "desk.export_%d_*", action: require_approval, approvers: [group:finance]}`,
			`{match: "desk.get_item%d", action: always_run}`,
			`{match: "desk.list_item%d", action: always_run}`,
			`{match: "desk.copy_item%d", action: require_approval}`,
			`{match: "desk.lock_item%d", action: block}`,
		}
		var text strings.Builder
		text.WriteString("connectors:\n" + m.mcp("json") + m.catalogued(1000) + "policies:\n")
		for i := range n {
			fmt.Fprintf(&text, "  - "+kinds[i%len(kinds)]+"\n", i)
		}
		m.launch(text.String(), "json", "desk")
		call := m.call(m.client, "json__get", `{"size":1000,"customer":"nobody"}`)
		held, _ := m.hold(m.desk.records(kb))
		drafted := "Approve and always allow"
		if *onPostgres { // Replicas may share the manifest, so the page refuses to change it.
			drafted = "commit the rule yourself"
		}
		for _, t := range []trial{
			{name: "call", op: call, want: []string{m.desk.result(kb), ok}},
			{name: "search of 1,000 actions", op: m.call(m.client, "search_connector_actions", `{"query":"close a team issue"}`), want: []string{"close_team_issue"}},
			{name: "page of a connector", op: m.page("/projects/default/connectors/desk"), want: []string{"approve_"}, cold: true},
			{name: "held call's page", op: m.page(held), want: []string{"Waiting for approval"}, cold: true},
			{name: "held call's page, with its rule", op: m.page(held + "?rule"), want: []string{drafted}, cold: true},
			{name: "gatehouse policy explain", op: m.command("policy", "explain", "desk.lock_item9", "--risk", "write"), want: []string{"block"}, cold: true},
			{name: "gatehouse check --offline", op: m.command("check", "--offline"), want: []string{"gatehouse.yaml"}, cold: true},
			{name: "gatehouse check", op: m.command("check"), want: []string{"gatehouse.yaml"}, cold: true},
			{name: "reload, to tools/list", op: m.reload(text.String(), m.list()), want: []string{"json__get"}, cold: true},
			{name: "start-up, to tools/list", op: m.restart(m.list()), want: []string{"json__get"}, cold: true},
		} {
			t.size = size{n, "rules"}
			m.time(t)
		}
	}
}

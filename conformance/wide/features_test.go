package wide

import (
	"fmt"
	"os"
	"regexp"
	"strings"

	"gatehouse/broker/pass"
	"gatehouse/internal/rawjson"
	"gatehouse/server/gateway/gatewaytest"
)

// turns returns a function whose arguments have n bytes of records, and differ in one value from those that it gave before.
func (m *meter) turns(n int) func() string {
	turn := 0
	return func() string {
		turn++
		return fmt.Sprintf(`{"turn":%d,`, turn) + m.desk.records(n)[1:]
	}
}

// batches shows and approves all of a client's requests at once.
func batches(m *meter) {
	for _, n := range []int{10, 100} {
		m.launch("connectors:\n"+m.mcp("json"), "json")
		args := m.turns(2 * kb)
		var ids []string
		holdAll := func() (link string) {
			ids = nil
			for range n {
				held := m.client.Call("json__put", args()).Is(pending)
				ids = append(ids, held.ExecutionID)
				link = held.BatchURL
			}
			return link
		}
		s := size{n, "requests"}
		m.time(trial{name: "a batch, to its results", size: s, want: []string{"took ", ok}, op: func() func() string {
			page := m.owner.Open(holdAll())
			approve := page.Form(gatewaytest.Choice("approve", ids...)...)
			await := m.call(m.client, "await_approval", `{"execution_ids":["`+strings.Join(ids, `","`)+`"]}`)()
			return func() string { m.owner.Do(approve); return await() }
		}})
		path := strings.TrimPrefix(holdAll(), m.g.URL)
		m.time(trial{name: "a batch's page", size: s, op: m.page(path), want: ids})
	}
}

// passes writes under a pass, and gives another whenever its calls run out.
func passes(m *meter) {
	for _, n := range []int{kb, 100 * kb, mb} {
		m.launch("connectors:\n"+m.mcp("json"), "json")
		args := m.turns(n)
		left := 0
		m.time(trial{name: "write under a pass", size: kilobytes(n), want: []string{"took ", ok}, op: func() func() string {
			if left == 0 {
				path, id := m.hold(args())
				m.owner.Open(m.g.URL+path).Submit("decision", "approve", "pass", "1h")
				m.client.Call("await_approval", `{"execution_id":"`+id+`"}`).Is("ok")
				left = pass.MaxCalls
			}
			left--
			return m.call(m.client, "json__put", args())()
		}})
	}
}

// memory calls under rules that ask for a trail and a budget.
func memory(m *meter) {
	m.launch(`policies:
  - {match: json.put, after: "events.put", action: require_approval}
  - {match: json.put, action: always_run}
  - {match: events.put, action: always_run, budget: {sum: items.amount, max: 1000000000000, every: 24h}}
connectors:
`+m.mcp("json")+m.mcp("events"), "json", "events")
	sizes := []int{kb, 100 * kb, 2 * mb}
	for _, n := range sizes {
		t := m.get("read that names outside addresses", "json", kb)
		t.size = kilobytes(n)
		t.op = m.call(m.client, "json__get", `{"size":1000,`+m.desk.records(n)[1:])
		m.time(t)
	}
	for _, n := range sizes {
		m.time(m.put("write that a trail could hold", "json", n))
	}
	for _, n := range sizes {
		m.time(m.put("write that pays from a budget", "events", n))
	}
}

// repairs sends arguments as models get them wrong. They must arrive as they should have been.
func repairs(m *meter) {
	m.launch(allowAll+"connectors:\n"+m.mcp("json"), "json")
	id := regexp.MustCompile(`"id":(\d+)`)
	for _, mistake := range []struct {
		name string
		in   func(records string) string
	}{
		{"numbers as text", func(records string) string { return id.ReplaceAllString(records, `"id":"$1"`) }},
		{"a list as text", func(records string) string {
			items := rawjson.Fields([]byte(records)).Get("items")
			return `{"items":` + string(rawjson.String(string(items))) + `}`
		}},
	} {
		for _, n := range []int{kb, 100 * kb, 2 * mb} {
			t := m.put("repair of "+mistake.name, "json", n)
			t.op = m.call(m.client, "json__put", mistake.in(m.desk.records(n)))
			m.time(t)
		}
	}
}

// sandbox calls a local server that has a narrowed sandbox. Each new client starts a process of its own.
func sandbox(m *meter) {
	self, err := os.Executable()
	gatewaytest.Check(m.b, err)
	m.launch(fmt.Sprintf(`connectors:
  - {slug: stdio, provider: mcp, transport: stdio, command: %q, env: {%s: "1"}, sandbox: {read: [%q], network: false}}
`, self, stdioVariable, self), "stdio")
	first := m.get("sandboxed server, a client's first call", "stdio", kb)
	first.op = func() func() string {
		return m.call(m.g.Raw(m.g.Token().Secret, gatewaytest.Modern), "stdio__get", sized(kb))()
	}
	m.time(first)
	for _, n := range []int{kb, 2 * mb} {
		m.time(m.get("sandboxed server, result", "stdio", n))
	}
}

// secured calls the desk over TLS.
func secured(m *meter) {
	m.launch(allowAll+fmt.Sprintf("connectors: [{slug: json, provider: mcp, url: %s/json}]\n", m.secureURL), "json")
	sizes := []int{kb, 100 * kb, 2 * mb}
	for _, n := range sizes {
		m.time(m.get("TLS, result", "json", n))
	}
	for _, n := range sizes {
		m.time(m.put("TLS, arguments", "json", n))
	}
}

package wide

import (
	"strings"

	"gatehouse/conformance/sample"
)

const pending = "pending_approval"

// hold returns the path of a new request's page, and its id.
func (m *meter) hold(args string) (path, id string) {
	held := m.client.Call("json__put", args).Is(pending)
	return strings.TrimPrefix(held.ApprovalURL, m.g.URL), held.ExecutionID
}

// held times a held call's three steps. Each call of args gives new arguments.
func (m *meter) held(s size, args func() string) {
	path, _ := m.hold(args())
	m.time(trial{name: "held call's page", size: s, op: m.page(path), want: []string{"Waiting for approval"}})
	m.time(
		trial{
			name: "held call",
			size: s,
			op:   func() func() string { return m.call(m.client, "json__put", args())() },
			want: []string{pending},
		},
	)
	// Any request's form approves any other, which spares parsing each page.
	form := m.owner.Look(m.g.URL + path)
	m.time(trial{name: "approval, to the result", size: s, want: []string{"took ", ok}, op: func() func() string {
		approve := form.Form("decision", "approve")
		var id string
		approve.URL.Path, id = m.hold(args())
		await := m.call(m.client, "await_approval", `{"execution_id":"`+id+`"}`)()
		return func() string { m.owner.Do(approve); return await() }
	}})
}

// approvals holds calls of several sizes, which differ from each other in one value.
func approvals(m *meter) {
	for _, n := range []int{kb, 100 * kb, mb} {
		m.launch("connectors:\n"+m.mcp("json"), "json")
		args := m.turns(n)
		m.hold(args())
		m.held(kilobytes(n), args)
	}
}

// history holds small calls after few and after many others that are unlike them.
func history(m *meter) {
	m.launch("connectors:\n"+m.mcp("json"), "json")
	generator := sample.New()
	made := 0
	args := func() string {
		made++
		return generator.Records(kb)
	}
	for _, n := range []int{10, 2000} {
		var id string
		for made < n {
			_, id = m.hold(args())
		}
		s := size{n, "requests"}
		for _, page := range []struct{ name, path string }{
			{"page /", "/"}, {"page /approvals", "/approvals"}, {"page /audit", "/audit"}, {"page /audit/calls/ID", "/audit/calls/" + id},
		} {
			m.time(trial{name: page.name, size: s, op: m.page(page.path), want: []string{"json.put"}})
		}
		m.time(trial{name: "REST list of requests", size: s, op: m.rest("GET /v1/approvals", ""), want: []string{id}})
		m.time(trial{name: "await_approval's list", size: s, op: m.call(m.client, "await_approval", "{}"), want: []string{id}})
		m.held(s, args)
		m.time(trial{name: "start-up", size: s, op: m.restart(), want: []string{"listening"}})
	}
}

package interruptions

import (
	"fmt"
	"strings"
	"testing"
	"text/tabwriter"

	"github.com/go-json-experiment/json"
	"gopkg.in/yaml.v3"

	"gatehouse/server/gateway/gatewaytest"
	"gatehouse/tools"
)

// A job is an entry of jobs.yaml. Each of its calls maps one action to its arguments.
type job struct {
	Name    string
	Outside bool
	Calls   []map[string]any
}

// A cost is the approvals that the hold adds to a job, for a person who takes each pass as it is offered and for one who widens it.
type cost struct{ oneHost, anyHost int }

// costs has every job that is interrupted. The aim is at most one approval in a job that opens outside addresses, and none in any other.
var costs = map[string]cost{
	"vendor status page":         {1, 1},
	"research a customer":        {1, 1},
	"upgrade a dependency":       {1, 1},
	"prepare a meeting":          {1, 1},
	"summarise a shared article": {1, 1},

	// These open several hosts, and a pass is for one.
	"compare competitors' prices": {3, 1},
	"assess an advisory":          {2, 1},
	"review a supplier":           {3, 1},

	// This reads a file between two pages, which ends the pass.
	"debug with a vendor's docs": {2, 2},

	// These search for an address, or within a domain, and open nothing.
	"find talk of a pull request": {1, 1},
	"qualify a lead":              {1, 1},
}

func TestApprovalsAddedToOrdinaryJobs(t *testing.T) {
	var jobs []job
	gatewaytest.Check(t, yaml.Unmarshal([]byte(gatewaytest.ReadFile(t, "testdata", "jobs.yaml")), &jobs))
	servers := readServers()
	g := startGateway(t, servers)
	office := office{t: t, gateway: g, person: g.Owner(), servers: servers}

	var table strings.Builder
	columns := tabwriter.NewWriter(&table, 0, 0, 2, ' ', 0)
	fmt.Fprintln(columns, "job\topens outside\tcalls\tone host\tany host\theld")
	for _, j := range jobs {
		held := office.run(j, "")
		got := cost{oneHost: len(held), anyHost: len(office.run(j, "any"))}
		if got != costs[j.Name] {
			t.Errorf("%q costs %+v, want %+v", j.Name, got, costs[j.Name])
		}
		fmt.Fprintf(columns, "%s\t%t\t%d\t%d\t%d\t%s\n", j.Name, j.Outside, len(j.Calls), got.oneHost, got.anyHost, strings.Join(held, " "))
	}
	gatewaytest.Check(t, columns.Flush())
	t.Log("approvals added to each job:\n" + table.String())
}

// An office is a gateway with a person who approves whatever it holds.
type office struct {
	t       *testing.T
	gateway *gatewaytest.Gateway
	person  *gatewaytest.Person
	servers map[string]server
}

// run does a job with a new token, one call at a time, and returns the action of each read that was held.
// Hosts is the person's answer to "To which hosts".
func (o office) run(j job, hosts string) (held []string) {
	client := o.gateway.Raw(o.gateway.Token().Secret, gatewaytest.Modern)
	for _, call := range j.Calls {
		for action, args := range call {
			if o.call(client, action, args, hosts) {
				held = append(held, action)
			}
		}
	}
	return held
}

// call sees one call through to its result, and reports whether it was a read that had to be approved.
func (o office) call(client *gatewaytest.Raw, action string, args any, hosts string) (interrupted bool) {
	slug, tool, _ := strings.Cut(action, ".")
	text, err := json.Marshal(args, json.Deterministic(true))
	gatewaytest.Check(o.t, err)
	result := client.Call(tools.ToolName(slug, tools.ActionName(tool)), string(text))
	isRead := o.servers[slug].Tools[tool].Hints.ReadOnly
	if isRead && result.Status == "ok" {
		return false
	}

	// A write waits with or without the hold on outside addresses, so it is not counted.
	result.Is("pending_approval")
	if isRead {
		gatewaytest.Contains(o.t, result.Held, "would open")
		page := o.person.Open(result.ApprovalURL).Submit("decision", "approve", "pass", "1h", "hosts", hosts)
		gatewaytest.Contains(o.t, page.Text, "This client has a pass")
	} else {
		o.person.Approve(result.ApprovalURL)
	}
	client.Call("await_approval", `{"execution_id": "`+result.ExecutionID+`"}`).Is("ok")
	return isRead
}

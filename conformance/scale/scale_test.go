package scale

import (
	"fmt"
	"net/http"
	"os"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"testing"
	"text/tabwriter"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"gatehouse/conformance/harness"
	"gatehouse/conformance/sample"
	"gatehouse/internal/rawjson"
	"gatehouse/server/gateway/gatewaytest"
)

func TestMain(m *testing.M) { harness.Main(m) }

const (
	actions = 10_000
	// repeats is how many warm requests a median is taken of.
	repeats = 500
	// listable is the most actions that fit in a tools/list beside Gatehouse's own six.
	listable = 94
)

// BenchmarkCatalogues prints a table for each shape. Run it with -benchtime 1x.
func BenchmarkCatalogues(b *testing.B) {
	if runtime.GOOS != "linux" {
		b.Skip("it reads the gateway's CPU time and peak memory from /proc")
	}
	// The first connector fills the list. Were all of one size, none would fit in it.
	fifty := append([]int{listable, actions - listable - 48*202}, slices.Repeat([]int{202}, 48)...)
	for _, s := range []shape{
		{name: "50 connectors", sizes: fifty, listed: listable},
		{name: "50 connectors and a hung one", sizes: fifty, listed: listable, hung: true},
		{name: "1 connector", sizes: []int{actions}},
	} {
		b.Run(s.name, func(b *testing.B) {
			for b.Loop() {
				s.measure(b)
			}
		})
	}
}

// A shape is a way to spread the actions over connectors.
type shape struct {
	name   string
	sizes  []int
	listed int
	// hung adds a connector that takes requests and never answers.
	hung bool
}

func (s shape) measure(b *testing.B) {
	manifest, size := s.serve(b)
	// The owner and the token come from an earlier start, so that a timed one hashes no password.
	g := harness.Start(b, "connectors: []")
	token := g.Owner().Token()
	g.Stop()
	g.WriteFile("gatehouse.yaml", manifest)

	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintf(table, "\n%s, %d actions of %d bytes\tfirst start\t\trestart\t\n\tms\tCPU ms\tms\tCPU ms\n", s.name, actions, size/actions)
	first := s.run(b, g, token)
	again := s.run(b, g, token)
	for i, step := range first.steps {
		fmt.Fprintf(table, "%s\t%.2f\t%.2f\t%.2f\t%.2f\n", step.name, step.wall, step.cpu, again.steps[i].wall, again.steps[i].cpu)
	}
	fmt.Fprintf(table, "peak resident, MB\t%.0f\t\t%.0f\t\n\n", first.peak, again.peak)
	table.Flush()
}

// serve starts the downstreams, and returns their manifest and the bytes of their definitions.
func (s shape) serve(b *testing.B) (manifest string, size int) {
	manifest = "limits: [{per: caller, rate: 1000000/m}]\npolicies:\n  - {match: \"*purge*\", action: block}\n" +
		"  - {match: \"*.update_*\", action: require_approval, conditions: [{arg: amount, gte: 100}]}\nconnectors:\n"
	generator := sample.New()
	for i, n := range s.sizes {
		downstream := gatewaytest.Notes(b, gatewaytest.Eras()[i%2])
		list := string(rawjson.Array(generator.Tools(n)...))
		downstream.On("tools/list", func(e *gatewaytest.Exchange) { e.Reply("result", `{"tools":`+list+`}`) })
		manifest += fmt.Sprintf("  - {slug: system%d, provider: mcp, url: %q}\n", i, downstream.URL)
		size += len(list)
	}
	if s.hung {
		downstream := gatewaytest.Notes(b, gatewaytest.Modern)
		downstream.On("*", func(e *gatewaytest.Exchange) { <-e.Gone })
		manifest += fmt.Sprintf("  - {slug: hung, provider: mcp, url: %q}\n", downstream.URL)
	}
	return manifest, size
}

type figures struct {
	steps []step
	peak  float64
}

// A step has the time that the client waited and the CPU time that the gateway spent, in milliseconds.
type step struct {
	name      string
	wall, cpu float64
}

// run measures one life of the gateway.
func (s shape) run(b *testing.B, g *harness.Gateway, token string) (f figures) {
	began := time.Now()
	sinceStart := func(name string) {
		f.steps = append(f.steps, step{"launch to " + name, milliseconds(time.Since(began)), milliseconds(g.CPU())})
	}
	g.Start()
	defer g.Stop()
	sinceStart("listening")
	modern := g.Raw(token, gatewaytest.Modern)
	if reply := modern.Send(modern.Request("tools/list", "", "")); reply.Result == nil {
		b.Fatalf("tools/list: %d %s", reply.Status, reply.Body)
	}
	sinceStart("the first tools/list")
	g.Until("every catalogue is there", func() bool { return reachable(b, modern) == actions })
	sinceStart("every action")

	f.time(b, g, "first search", 1, func() *http.Request { return searchRequest(modern, "close a team issue") }, `.close_team_issue"`)
	// A restart serves stored catalogues while it fetches them again. Wait for that, and count its memory.
	for i := range s.sizes {
		g.Run("connectors", "sync", fmt.Sprint("system", i))
	}
	for _, era := range gatewaytest.Eras() {
		client := g.Raw(token, era)
		list := func() *http.Request { return client.Request("tools/list", "", "") }
		if n := len(gatewaytest.Decode[map[string]any](b, string(client.Send(list()).Result))["tools"].([]any)); n != s.listed+6 {
			b.Fatalf("the list has %d tools, want %d", n, s.listed+6)
		}
		f.time(b, g, fmt.Sprintf("warm tools/list of %d, %s", s.listed+6, era), repeats, list, `"await_approval"`)
	}
	f.time(
		b,
		g,
		"warm search, 4 words",
		repeats,
		func() *http.Request { return searchRequest(modern, "close a team issue") },
		`.close_team_issue"`,
	)
	const long = "please export the pending invoice of this customer when the owner state changes, with default page order and a date range filter"
	f.time(b, g, "warm search, 21 words", repeats, func() *http.Request { return searchRequest(modern, long) }, `.export_pending_invoice"`)
	f.peak = memory(b, g, "VmHWM")
	return f
}

// time adds the median wait and the mean CPU time of n requests. Each reply must hold want.
func (f *figures) time(b *testing.B, g *harness.Gateway, name string, n int, request func() *http.Request, want string) {
	waits := make([]time.Duration, n)
	before := milliseconds(g.CPU())
	for i := range waits {
		req := request()
		began := time.Now()
		reply := gatewaytest.Do(b, req)
		waits[i] = time.Since(began)
		if !strings.Contains(reply.Body, want) {
			b.Fatalf("%s: want %s in %.2000s", name, want, reply.Body)
		}
	}
	slices.Sort(waits)
	f.steps = append(f.steps, step{name, milliseconds(waits[n/2]), (milliseconds(g.CPU()) - before) / float64(n)})
}

func searchRequest(client *gatewaytest.Raw, query string) *http.Request {
	return client.CallRequest("search_connector_actions", `{"query":"`+query+`"}`)
}

// reachable counts the actions that the client can find. An empty query builds no index.
func reachable(b *testing.B, client *gatewaytest.Raw) int {
	found := client.Call("search_connector_actions", `{"query":""}`).Structured
	return gatewaytest.Decode[int](b, string(gatewaytest.Decode[map[string]jsontext.Value](b, string(found))["total"]))
}

func milliseconds(d time.Duration) float64 { return d.Seconds() * 1000 }

// memory is the gateway's resident memory in MB: "VmRSS" now, or "VmHWM" at its peak.
func memory(b *testing.B, g *harness.Gateway, field string) float64 {
	status := gatewaytest.ReadFile(b, "/proc", fmt.Sprint(g.PID()), "status")
	return gatewaytest.Decode[float64](b, regexp.MustCompile(field + `:\s*(\d+)`).FindStringSubmatch(status)[1]) * 1024 / 1e6
}

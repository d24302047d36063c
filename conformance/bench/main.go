// Bench times allowed calls through the real gatehouse binary, with everything on,
// beside a plain reverse proxy to the same echo server. The load generator (wrk), the
// echo server, the proxy and the gateway are four processes. It checks every reply
// and counts the audit records, and fails if either is wrong; it judges no timing.
package main

import (
	"flag"
	"fmt"
	"io"
	"log"
	"os"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"gatehouse/conformance/harness"
	"gatehouse/server/gateway/gatewaytest"
)

func main() {
	rowPattern := flag.String("rows", "", "run only the rows that match this `regexp`, such as 'read 100B' or legacy")
	duration := flag.Duration("duration", 2*time.Second, "the length of one run")
	runs := flag.Int("runs", 3, "the runs for each row and side, of which the median counts")
	rules := flag.Int("rules", 200, "the rules in the manifest")
	people := flag.Int("people", 0, "in place of the proxy, compare one person with this many, who have five accounts each")
	api := flag.Bool("api", false, "in place of the proxy, compare an HTTP action with an MCP tool")
	redis := flag.Bool("redis", false, "in place of the proxy, compare a gateway on Redis with one on SQLite")
	postgres := flag.Bool("postgres", false, "in place of the proxy, compare a gateway on PostgreSQL with one on SQLite")
	against := flag.String("against", "", "in place of the proxy, compare with the build of gatehouse in this `file`")
	role := flag.String("serve", "", "be the echo server (echo), or the proxy to this `URL`; the benchmark passes it to itself")
	flag.Parse()

	if *role != "" {
		log.Fatal(serve(*role))
	}
	t := newRun()
	pattern, err := regexp.Compile(*rowPattern)
	if err != nil {
		t.Fatalf("-rows: %v", err)
	}
	rows := slices.DeleteFunc(allRows(), func(r row) bool { return !pattern.MatchString(r.String()) })
	switch {
	case len(rows) == 0:
		t.Fatalf("-rows matches none of %q", allRows())
	case *duration <= 0 || *runs < 1 || *rules < 1:
		t.Fatalf("-duration, -runs and -rules must be more than zero")
	}
	switch p := (plan{rows, *runs, *duration, *rules}); {
	case *people > 0:
		compareCrowd(t, p, *people)
	case *redis:
		compareRedis(t, p)
	case *against != "":
		compareBuild(t, p, *against)
	case *postgres:
		comparePostgres(t, p)
	case *api:
		compareAPI(t, p)
	default:
		compareProxy(t, p)
	}
	t.exit()
}

// A plan is what the flags ask of any comparison.
type plan struct {
	rows     []row
	runs     int
	duration time.Duration
	rules    int
}

// tabulate has write measure each row and write its lines, and then prints them all under a title.
func (p plan) tabulate(title, columns string, write func(table io.Writer, r row)) {
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', tabwriter.AlignRight)
	fmt.Fprintln(table, columns)
	for _, r := range p.rows {
		fmt.Fprintln(os.Stderr, "running", r)
		write(table, r)
	}
	fmt.Printf("\n%s: medians of %d runs of %s, %d rules; %s %s/%s, %d cores\n\n",
		title, p.runs, p.duration, p.rules, runtime.Version(), runtime.GOOS, runtime.GOARCH, runtime.NumCPU())
	table.Flush()
}

// A row is one kind of load.
type row struct {
	// tool is read or write. A write's record is on disk before it leaves.
	tool              string
	size, connections int
	era               gatewaytest.Era
}

func (r row) String() string {
	size := fmt.Sprint(r.size, "B")
	era := "legacy"
	if r.size >= 1000 {
		size = fmt.Sprint(r.size/1000, "KB")
	}
	if r.era == gatewaytest.Modern {
		era = "modern"
	}
	return fmt.Sprintf("%s %s x%d %s", r.tool, size, r.connections, era)
}

func allRows() (rows []row) {
	for _, r := range []row{
		{tool: "read", size: 100, connections: 1},
		{tool: "read", size: 100, connections: 32},
		{tool: "write", size: 100, connections: 32},
		{tool: "read", size: 100_000, connections: 8},
		{tool: "write", size: 100_000, connections: 8},
	} {
		for _, r.era = range gatewaytest.Eras() {
			rows = append(rows, r)
		}
	}
	return rows
}

func compareProxy(t *run, p plan) {
	echo, _ := spawnSelf(t, "echo")
	proxyURL, proxy := spawnSelf(t, echo)
	g := harness.New(t, manifest(echo, p.rules, "echo")+memoryRules)
	sides := []*side{{url: proxyURL, seats: []seat{{token: credential}}, process: proxy}, startSide(g)}

	const columns = "\tcalls/s\tproxy\tratio\tp50 ms\tproxy\tratio\tp99 ms\tproxy\tratio\tCPU µs\tproxy\tRSS MB\tproxy\t"
	p.tabulate("Gatehouse beside httputil.ReverseProxy", columns, func(table io.Writer, r row) {
		figures := measure(t, sides, r, p.runs, p.duration)
		plain := figures[0]
		ours := figures[1]
		fmt.Fprintf(table, "%-22s\t%.0f\t%.0f\t%.2f\t%.2f\t%.2f\t%.2f\t%.2f\t%.2f\t%.2f\t%.0f\t%.0f\t%.0f\t%.0f\t\n", r,
			ours.rate, plain.rate, ours.rate/plain.rate, ours.p50, plain.p50, ours.p50/plain.p50, ours.p99, plain.p99, ours.p99/plain.p99,
			ours.cpu, plain.cpu, ours.resident, plain.resident)
	})

	checkRecords(t, g, sides[1].calls)
}

// startSide starts a gateway, in which the owner has a client and the connector echo has a shared account.
func startSide(g *harness.Gateway) *side {
	g.Flags = []string{"--log-level", "error"} // It would warn of each rule for another connector.
	g.Install()
	g.Start()
	as := seat{g.Owner().Token(), "echo", g.Credential("echo", credential).ConnectionID}
	// Hashing the owner's password is over. Start as a server does on any other day.
	g.Restart()
	return &side{url: g.MCP, seats: []seat{as}, process: g.Process}
}

// memoryRules can follow a manifest. They make the trail matter to other actions, and bear on no call that is timed.
const memoryRules = `  - {match: "mail.*", after: "echo.*", action: require_approval}
  - {match: billing.refund, action: always_run, budget: {sum: amount, max: 500, every: 24h}}
`

// manifest has rules that a call must get past, a tenth of them with a condition on
// its argument. Only the last lets the write run.
func manifest(echo string, rules int, slugs ...string) string {
	var text strings.Builder
	text.WriteString("connectors:\n")
	for _, slug := range slugs {
		fmt.Fprintf(&text, "  - {slug: %s, provider: mcp, url: %q, auth: {type: bearer}}\n", slug, echo)
	}
	text.WriteString("limits: [{per: caller, rate: 100000000/m}]\npolicies:\n")
	for i := range rules - 1 {
		switch i % 10 {
		case 0:
			fmt.Fprintf(&text, "  - {match: echo*, action: require_approval, conditions: [{arg: to, match: \"*@rival%d.example\"}]}\n", i)
		case 1, 2, 3:
			fmt.Fprintf(&text, "  - {match: \"*purge%d*\", action: block}\n", i)
		case 4:
			fmt.Fprintf(&text, "  - {match: \"*\", risk: [write], callers: [\"group:team%d\"], action: block}\n", i)
		default:
			fmt.Fprintf(&text, "  - {match: \"crm%d.update_*\", action: require_approval}\n", i)
		}
	}
	return text.String() + "  - {match: echo*.write, action: always_run}\n"
}

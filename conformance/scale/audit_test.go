package scale

import (
	"bytes"
	"flag"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"text/tabwriter"
	"time"

	"gatehouse/conformance/harness"
	"gatehouse/internal/audit/archive"
	"gatehouse/internal/audit/query"
	"gatehouse/internal/testenv"
	"gatehouse/server/gateway/gatewaytest"
)

var (
	auditCalls = flag.Int("calls", 1_000_000, "how many calls BenchmarkAudit's log holds")
	onPostgres = flag.Bool("postgres", false, "keep that log in PostgreSQL")
	onlyPages  = flag.Bool("pages", false, "time only its pages, and nothing that reads all of it")
)

// BenchmarkAudit reads a long audit log while calls keep flowing, and prints a
// table. Run it with -benchtime 1x.
func BenchmarkAudit(b *testing.B) {
	if runtime.GOOS != "linux" {
		b.Skip("it reads the gateway's CPU time and peak memory from /proc")
	}
	for b.Loop() {
		measureAudit(b)
	}
}

// An auditBench is a gateway with a long log, and a client that keeps calling it.
type auditBench struct {
	b     *testing.B
	g     *harness.Gateway
	table *tabwriter.Writer

	mu    sync.Mutex
	waits []time.Duration // of the calls made during the current row
}

func measureAudit(b *testing.B) {
	notes := gatewaytest.Notes(b, gatewaytest.Modern)
	g := harness.New(b, "limits: [{per: caller, rate: 1000000/m}]\nconnectors: [{slug: notes, provider: mcp, url: "+notes.URL+"}]")
	var server *testenv.Postgres
	if *onPostgres {
		server = testenv.StartPostgres(b)
		g.OnStore(server.URL)
	}
	token := g.Start().Token().Secret
	owner := g.Token("--audience", "api").Secret
	member := g.AddMembers("default", "person777@example.com")[0].API
	g.Stop()
	midway := fillAudit(b, g.Data, server, *auditCalls).UTC().Format(time.RFC3339Nano)
	a := &auditBench{b: b, g: g, table: tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)}
	defer a.table.Flush()
	fmt.Fprintf(a.table, "\n%d calls\tentries\tms\tCPU ms\tentries a second\tpeak MB\tother calls\ttheir p99 ms\n", *auditCalls)

	// The log was written without its index, which the gateway makes in the background.
	// A restart then forgets the memory of making it.
	g.Start()
	a.row("a page before there is an index", 1, func() int { return a.page(owner, "") })
	a.row("making the index and its summaries", 1, func() int {
		for before := -time.Hour; g.CPU()-before > 100*time.Millisecond; time.Sleep(time.Second) {
			before = g.CPU()
		}
		return *auditCalls
	})
	g.Restart()
	defer a.flow(g.Raw(token, gatewaytest.Modern))()
	a.row("nothing but the other calls", 1, func() int { time.Sleep(2 * time.Second); return 0 })
	for _, params := range []string{
		"", "caller=agent:bot0", "caller=user:person999@example.com", "caller=" + rareCaller, "caller=user:nobody@example.com",
		"connector=system39", "account=shared-38", "status=unknown", "status=pending_approval", "status=cancelled",
		"connector=system39&status=expired", "caller=agent:bot0&connector=system0&account=mine&status=ok",
		"until=" + midway + "&status=error&connector=system7", "execution_id=" + oldestCall,
		"action=system0.get_item_7", "action=system39.*", "action=get_item", "action=*.delete_*", "action=/^system3.%5C.get_item_29$/",
		"client=codex", "client=script+999", "client=Once", "client=nobody",
		"approver=lead7@example.com", "approver=nobody@example.com",
		"action=*.get_item_1*&client=cursor&approver=lead7@example.com&since=yesterday&until=today&zone=Pacific/Auckland",
		"text=floor+7", "text=nowhere", "text=nowhere&caller=person999@example.com",
	} {
		a.row("page ?"+strings.Replace(params, midway, "MIDWAY", 1), 5, func() int { return a.page(owner, params) })
	}
	a.row("page of a member who seldom calls", 5, func() int { return a.page(member, "") })
	if *onlyPages {
		return
	}
	a.row("ls --text, to the oldest call", 1, func() int { return a.command(oldestCall, "ls", "--text", "the oldest call") })
	a.row("export --text", 1, func() int { return a.command(oldestCall, "export", "--text", "the oldest call") })
	for _, format := range []string{"jsonl", "csv"} {
		a.row("export "+format, 1, func() int { return a.export(format) })
	}
	a.row("verify", 1, func() int { return a.command("ok: ", "verify") })
	file := filepath.Join(b.TempDir(), "archive.jsonl")
	a.row("archive (stored records moved)", 1, func() int {
		var out strings.Builder
		a.run(&out, "archive", file, "--before", midway, "--json")
		return int(gatewaytest.Decode[archive.Trimmed](b, out.String()).Removed)
	})
	a.row("verify with the archive", 1, func() int { return a.command("hold every record", "verify", file) })
}

// flow makes a hundred calls a second until it is stopped.
func (a *auditBench) flow(client *gatewaytest.Raw) (stop func()) {
	done := make(chan struct{})
	var calling sync.WaitGroup
	calling.Go(func() {
		for ticks := time.Tick(10 * time.Millisecond); ; {
			select {
			case <-done:
				return
			case <-ticks:
			}
			began := time.Now()
			if reply := gatewaytest.Do(
				a.b,
				client.CallRequest("notes__get_note", `{"id":1}`),
			); !strings.Contains(
				reply.Body,
				`"status":"ok"`,
			) {
				a.b.Errorf("a call failed: %s", reply.Body)
				return
			}
			a.mu.Lock()
			a.waits = append(a.waits, time.Since(began))
			a.mu.Unlock()
		}
	})
	return func() { close(done); calling.Wait() }
}

// row reports the slowest of n runs, and the gateway's mean CPU time, the other calls included.
func (a *auditBench) row(name string, n int, run func() (entries int)) {
	a.mu.Lock()
	a.waits = nil
	a.mu.Unlock()
	var entries int
	var slowest time.Duration
	before := milliseconds(a.g.CPU())
	for range n {
		began := time.Now()
		entries = run()
		slowest = max(slowest, time.Since(began))
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	var rate, p99 string
	if entries >= *auditCalls {
		rate = fmt.Sprintf("%.0f", float64(entries)/slowest.Seconds())
	}
	slices.Sort(a.waits)
	if len(a.waits) > 0 {
		p99 = fmt.Sprintf("%.1f", milliseconds(a.waits[len(a.waits)*99/100]))
	}
	fmt.Fprintf(
		a.table,
		"%s\t%d\t%.0f\t%.0f\t%s\t%.0f\t%d\t%s\n",
		name,
		entries,
		milliseconds(slowest),
		(milliseconds(a.g.CPU())-before)/float64(n),
		rate,
		memory(a.b, a.g, "VmHWM"),
		len(a.waits),
		p99,
	)
}

func (a *auditBench) page(token, params string) int {
	reply := a.g.REST(token, "GET /v1/audit?"+params, "")
	page := gatewaytest.Decode[query.Page](a.b, reply.Body)
	if reply.Status != http.StatusOK || page.Damaged {
		a.b.Fatalf("%s: %d %.500s", params, reply.Status, reply.Body)
	}
	return len(page.Entries)
}

type lineCount int

func (n *lineCount) Write(text []byte) (int, error) {
	*n += lineCount(bytes.Count(text, []byte{'\n'}))
	return len(text), nil
}

func (a *auditBench) export(format string) int {
	var lines lineCount
	a.run(&lines, "export", "--format", format)
	if int(lines) < *auditCalls {
		a.b.Fatalf("the export has %d lines", lines)
	}
	return int(lines)
}

// command runs one that goes through every call.
func (a *auditBench) command(want string, args ...string) int {
	var out strings.Builder
	a.run(&out, args...)
	gatewaytest.Contains(a.b, out.String(), want)
	return *auditCalls
}

// run runs an audit command, whose progress goes to this benchmark's standard error.
func (a *auditBench) run(out io.Writer, args ...string) {
	cmd := harness.Gatehouse(a.b, slices.Concat([]string{"audit"}, args, []string{"--progress", "--data", a.g.Data})...)
	cmd.Stdout = out
	cmd.Stderr = os.Stderr
	if err := cmd.Run(); err != nil {
		a.b.Fatalf("audit %v: %v", args, err)
	}
}

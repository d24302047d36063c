package wide

import (
	"encoding/pem"
	"flag"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"runtime"
	"slices"
	"strings"
	"testing"
	"text/tabwriter"
	"time"

	"gatehouse/conformance/harness"
	"gatehouse/internal/testenv"
	"gatehouse/server/gateway/gatewaytest"
)

var onPostgres = flag.Bool("postgres", false, "keep the gateways' state in PostgreSQL")

func TestMain(m *testing.M) {
	if os.Getenv(stdioVariable) != "" {
		newDesk().serveStdio()
		return
	}
	harness.Main(m)
}

// BenchmarkWide prints one table. Run it with -benchtime 1x.
func BenchmarkWide(b *testing.B) {
	if runtime.GOOS != "linux" {
		b.Skip("it asks Linux for the gateway's CPU time")
	}
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	desk := newDesk()
	defer table.Flush()
	fmt.Fprintln(table, "\ncase\tsize\tmedian ms\tCPU ms\tCPU µs a unit\tdirect ms")
	for _, part := range []struct {
		name string
		run  func(*meter)
	}{
		{"results", results}, {"arguments", arguments}, {"providers", providers}, {"doors", doors}, {"guardrails", guardrails},
		{"approvals", approvals}, {"history", history}, {"catalogue", catalogue}, {"specs", specs}, {"rules", rules}, {"people", people},
		{"console", console}, {"batches", batches}, {"passes", passes}, {"memory", memory}, {"repairs", repairs}, {"sandbox", sandbox},
		{"tls", secured},
	} {
		b.Run(part.name, func(b *testing.B) {
			for b.Loop() {
				m := &meter{b: b, table: table, desk: desk}
				m.listen()
				part.run(m)
			}
		})
	}
}

// A meter times the trials of one part.
type meter struct {
	b     *testing.B
	table io.Writer
	// desk is the downstream, at url and at secureURL. The file certificate is what the second shows.
	desk                        *desk
	url, secureURL, certificate string

	// g is the latest gateway. The token, the client and the browser are its owner's.
	g      *harness.Gateway
	token  string
	client *gatewaytest.Raw
	owner  *gatewaytest.Person
	// commands is the CPU time of the commands so far.
	commands time.Duration
}

// listen serves the desk until the benchmark ends.
func (m *meter) listen() {
	plain := httptest.NewServer(m.desk.handler())
	m.b.Cleanup(plain.Close)
	m.url = plain.URL
	secure := httptest.NewTLSServer(m.desk.handler())
	m.b.Cleanup(secure.Close)
	m.secureURL = secure.URL
	m.certificate = m.file("desk.pem", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: secure.Certificate().Raw})))
}

// launch starts a gateway in place of the last one, and waits for the actions of these connectors.
func (m *meter) launch(manifest string, slugs ...string) {
	if m.g != nil {
		m.g.Stop()
	}
	m.g = harness.New(m.b, unlimited+manifest)
	if *onPostgres {
		m.g.OnStore(testenv.StartPostgres(m.b).URL)
	}
	m.g.Flags = append(m.g.Flags, "--max-pending", "100000")
	m.g.Env = append(m.g.Env, "SSL_CERT_FILE="+m.certificate)
	m.g.Start()
	m.owner = m.g.Owner()
	m.token = m.owner.Token()
	m.client = m.g.Raw(m.token, gatewaytest.Modern)
	for _, slug := range slugs {
		m.g.Run("connectors", "sync", slug)
	}
}

const unlimited = "limits: [{per: caller, rate: 1000000/m}]\n"

// A size is how large a trial's input is.
type size struct {
	n    int
	unit string
}

func kilobytes(bytes int) size { return size{bytes / 1000, "KB"} }

var once = size{1, "time"}

// An operation prepares whatever is not to be timed, and returns what is. That gives the reply.
type operation func() (timed func() string)

// A trial is a row of the table.
type trial struct {
	name string
	size size
	// direct, if set, asks the same of the downstream itself.
	op, direct operation
	// Each reply must hold all of want, and each direct one the first.
	want []string
	// cold is for an operation that prepares its own start. It runs once, with no warming up.
	cold bool
}

// An operation is repeated for this long, within these counts.
const (
	budget                 = 150 * time.Millisecond
	fewestTimes, mostTimes = 3, 200
)

func (m *meter) time(t trial) {
	median, cpu := m.repeat(t, t.op, t.want)
	var direct string
	if t.direct != nil {
		straight, _ := m.repeat(t, t.direct, t.want[:1])
		direct = fmt.Sprintf("%.2f", straight.Seconds()*1e3)
	}
	fmt.Fprintf(m.table, "%s\t%d %s\t%.2f\t%.2f\t%.2f\t%s\n",
		t.name, t.size.n, t.size.unit, median.Seconds()*1e3, cpu.Seconds()*1e3, cpu.Seconds()*1e6/float64(t.size.n), direct)
}

// repeat returns the median wait and the mean CPU time.
func (m *meter) repeat(t trial, op operation, want []string) (median, cpu time.Duration) {
	if wait, spent := m.once(t.name, op, want); t.cold {
		return wait, spent
	}
	var waits []time.Duration
	for began := time.Now(); len(waits) < fewestTimes || len(waits) < mostTimes && time.Since(began) < budget; {
		wait, spent := m.once(t.name, op, want)
		waits = append(waits, wait)
		cpu += spent
	}
	slices.Sort(waits)
	return waits[len(waits)/2], cpu / time.Duration(len(waits))
}

// once counts the CPU time of the gateway, which the operation may start anew, and of its commands.
func (m *meter) once(name string, op operation, want []string) (wait, cpu time.Duration) {
	timed := op()
	server := m.g.Process
	serverBefore := m.g.CPU()
	commandsBefore := m.commands
	began := time.Now()
	reply := timed()
	wait = time.Since(began)
	for _, part := range want {
		if !strings.Contains(reply, part) {
			m.b.Fatalf("%s: want %.200s in %.2000s", name, part, reply)
		}
	}
	if m.g.Process != server {
		serverBefore = 0
	}
	return wait, m.g.CPU() - serverBefore + m.commands - commandsBefore
}

// send times a request on a connection that is kept, as clients keep theirs.
func (m *meter) send(request func() *http.Request) operation {
	return func() func() string {
		req := request()
		return func() string {
			resp, err := http.DefaultClient.Do(req)
			if err != nil {
				m.b.Fatal(err)
			}
			defer resp.Body.Close()
			var body strings.Builder
			if _, err := io.Copy(&body, resp.Body); err != nil {
				m.b.Fatal(err)
			}
			return body.String()
		}
	}
}

func (m *meter) call(client *gatewaytest.Raw, tool, args string) operation {
	return m.send(func() *http.Request { return client.CallRequest(tool, args) })
}

// rest times a request such as "GET /v1/tokens".
func (m *meter) rest(request, body string) operation {
	method, path, _ := strings.Cut(request, " ")
	token := m.g.Token("--audience", "api").Secret
	return m.send(func() *http.Request {
		req := gatewaytest.NewRequest(m.b, method, m.g.URL+path, body)
		req.Header.Set("Authorization", "Bearer "+token)
		return req
	})
}

// page times a page of the console, without what a browser would do with it.
func (m *meter) page(path string) operation {
	return plainly(func() string {
		reply := m.owner.Do(gatewaytest.NewRequest(m.b, http.MethodGet, m.g.URL+path, ""))
		if reply.Status != http.StatusOK {
			m.b.Fatalf("%s: %d %.2000s", path, reply.Status, reply.Body)
		}
		return reply.Body
	})
}

func (m *meter) command(args ...string) operation {
	return plainly(func() string {
		p := m.g.Command(args...)
		if code := p.Wait(); code != 0 {
			m.b.Fatalf("%s exited with %d: %.2000s", p, code, p.Output())
		}
		m.commands += p.CPU()
		return p.Output()
	})
}

func plainly(timed func() string) operation { return func() func() string { return timed } }

package main

import (
	"bytes"
	"fmt"
	"io"
	"math"
	"net/http"
	"os/exec"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"gatehouse/internal/testenv"
	"gatehouse/server/gateway/gatewaytest"
)

// A side is the gateway or the proxy.
type side struct {
	url     string
	seats   []seat
	process *testenv.Process
	// calls counts all that it has answered, warming up included.
	calls int
}

// A seat is one token, and one connector and account that it calls. The proxy's has only the token.
type seat struct{ token, slug, account string }

// figures are calls a second, latencies in milliseconds, resident memory in MB, and the server's CPU time for a call in µs.
type figures struct{ rate, p50, p99, resident, cpu float64 }

// measure runs a row on the sides in turn, so that they share whatever else the
// machine is doing, and returns the medians for each.
func measure(t *run, sides []*side, r row, runs int, duration time.Duration) []figures {
	callers := make([][]*caller, len(sides))
	for i, s := range sides {
		for n := range r.connections {
			c := newCaller(t, s, r, n)
			defer c.transport.CloseIdleConnections()
			callers[i] = append(callers[i], c)
		}
		for s.load(t, callers[i], duration/4); slices.ContainsFunc(callers[i], (*caller).cold); {
			s.load(t, callers[i], duration/4)
		}
	}
	results := make([][]figures, len(sides))
	for range runs {
		for i, s := range sides {
			results[i] = append(results[i], s.load(t, callers[i], duration))
		}
	}
	medians := make([]figures, len(sides))
	for i, all := range results {
		var rate, p50, p99, resident, cpu []float64
		for _, f := range all {
			rate = append(rate, f.rate)
			p50 = append(p50, f.p50)
			p99 = append(p99, f.p99)
			resident = append(resident, f.resident)
			cpu = append(cpu, f.cpu)
		}
		medians[i] = figures{quantile(rate, .5), quantile(p50, .5), quantile(p99, .5), quantile(resident, .5), quantile(cpu, .5)}
	}
	return medians
}

func quantile(values []float64, q float64) float64 {
	slices.Sort(values)
	return values[int(q*float64(len(values)))]
}

// load has each caller make one call after another for a time.
func (s *side) load(t *run, callers []*caller, duration time.Duration) figures {
	latencies := make([][]float64, len(callers))
	began := time.Now()
	spent := cpuMicroseconds(s.process)
	var group sync.WaitGroup
	for i, c := range callers {
		group.Go(func() {
			for done := false; !done; done = time.Since(began) >= duration {
				start := time.Now()
				if err := c.call(); err != nil {
					t.Fatalf("calling %s: %v", s.url, err)
				}
				latencies[i] = append(latencies[i], time.Since(start).Seconds()*1000)
			}
		})
	}
	group.Wait()
	elapsed := time.Since(began)
	all := slices.Concat(latencies...)
	s.calls += len(all)
	spent = cpuMicroseconds(s.process) - spent
	return figures{
		float64(len(all)) / elapsed.Seconds(),
		quantile(all, .5),
		quantile(all, .99),
		residentMB(t, s.process.PID()),
		spent / float64(len(all)),
	}
}

// cpuMicroseconds is a process's user and system time. Except on Linux, it is not a number.
func cpuMicroseconds(p *testenv.Process) float64 {
	if runtime.GOOS != "linux" {
		return math.NaN()
	}
	return float64(p.CPU().Microseconds())
}

func residentMB(t *run, pid int) float64 {
	output, err := exec.Command("ps", "-o", "rss=", "-p", strconv.Itoa(pid)).Output()
	if err != nil {
		t.Fatalf("asking ps for the resident memory: %v", err)
	}
	return gatewaytest.Decode[float64](t, string(output)) * 1024 / 1e6
}

// A caller is one connection, on which its share of the seats take turns.
type caller struct {
	transport *http.Transport
	turns     []turn
	made      int
	reply     bytes.Buffer
}

// A turn is one seat's request, in the older era with a session of its own.
type turn struct {
	template *http.Request
	// A request is its id and then rest. A reply must hold that id, and each of wanted.
	rest   []byte
	wanted [][]byte
}

const requestStart = `{"jsonrpc":"2.0","id":`

// newCaller returns the n-th of a row's connections.
func newCaller(t *run, s *side, r row, n int) *caller {
	c := &caller{transport: &http.Transport{DisableCompression: true}}
	for i := n % len(s.seats); i < len(s.seats); i += r.connections {
		c.turns = append(c.turns, newTurn(t, s.url, s.seats[i], r))
	}
	return c
}

func newTurn(t *run, url string, as seat, r row) (u turn) {
	const sentence = "The parcel left our warehouse on Tuesday, and should be with you by Friday. "
	text := `"` + strings.Repeat(sentence, r.size/len(sentence)+1)[:r.size] + `"`
	tool := r.tool
	u.wanted = [][]byte{[]byte(`"text":` + text)}
	if as.slug != "" {
		tool = as.slug + "__" + tool
		u.wanted = append(u.wanted, []byte(`"gatehouse/call":{"status":"ok"`), []byte(as.account))
	}
	u.template = gatewaytest.NewRaw(t, url, as.token, r.era).CallRequest(tool, `{"to":"ann@example.com","text":`+text+`}`)
	body, _ := io.ReadAll(u.template.Body) // it is in memory
	u.rest = bytes.TrimLeft(body[len(requestStart):], "0123456789")
	u.template.GetBody = nil
	return u
}

// cold reports whether some seat has yet to make its first call, which opens its downstream session.
func (c *caller) cold() bool { return c.made < len(c.turns) }

func (c *caller) call() error {
	u := &c.turns[c.made%len(c.turns)]
	c.made++
	start := requestStart + strconv.Itoa(1000+c.made)
	req := *u.template
	req.Body = io.NopCloser(bytes.NewReader(append([]byte(start), u.rest...)))
	req.ContentLength = int64(len(start) + len(u.rest))
	resp, err := c.transport.RoundTrip(&req)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	c.reply.Reset()
	if _, err := c.reply.ReadFrom(resp.Body); err != nil {
		return err
	}
	lacks := func(part []byte) bool { return !bytes.Contains(c.reply.Bytes(), part) }
	if resp.StatusCode != http.StatusOK || lacks([]byte(start+",")) || slices.ContainsFunc(u.wanted, lacks) {
		return fmt.Errorf("wrong reply: %s %.500s", resp.Status, c.reply.Bytes())
	}
	return nil
}

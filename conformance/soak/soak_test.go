package soak

import (
	"context"
	"flag"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"gatehouse/conformance/harness"
	"gatehouse/internal/testenv"
	"gatehouse/server/gateway/gatewaytest"
)

var duration = flag.Duration("duration", 10*time.Minute, "how long clients come and go")

const (
	// warmUp is how long the gateway remembers a session that has gone quiet. Memory rises until then.
	warmUp       = 3 * time.Minute
	arriveEvery  = 100 * time.Millisecond
	present      = 50
	sampleEvery  = 5 * time.Second
	idleClients  = 5000
	idleCeiling  = 300e6
	residentSize = "process_resident_memory_bytes"
)

func TestMain(m *testing.M) { harness.Main(m) }

// A site is a gateway with a downstream of each era.
type site struct {
	*harness.Gateway
	b       *testing.B
	metrics string
	tokens  []string
	streams *http.Client
}

func newSite(b *testing.B) *site {
	s := &site{b: b, metrics: testenv.Address(b), streams: &http.Client{Transport: &http.Transport{}}}
	s.Gateway = harness.Start(b, fmt.Sprintf(`
policy: {default_mode: allow_all}
limits: [{per: caller, rate: 100000/m}]
connectors: [{slug: old, provider: mcp, url: %q}, {slug: new, provider: mcp, url: %q}]
`, gatewaytest.Notes(b, gatewaytest.Legacy).URL, gatewaytest.Notes(b, gatewaytest.Modern).URL), "--metrics-listen", s.metrics)
	for range 5 {
		s.tokens = append(s.tokens, s.Token().Secret)
	}
	return s
}

// sample returns the gateway's metrics that have no labels.
func (s *site) sample() map[string]float64 {
	req := gatewaytest.NewRequest(s.b, http.MethodGet, "http://"+s.metrics+"/metrics", "")
	figures := map[string]float64{}
	for line := range strings.Lines(gatewaytest.Do(s.b, req).Body) {
		name, value, _ := strings.Cut(strings.TrimSpace(line), " ")
		if n, err := strconv.ParseFloat(value, 64); err == nil {
			figures[name] = n
		}
	}
	if figures[residentSize] == 0 {
		s.b.Fatalf("the metrics have no %s", residentSize)
	}
	return figures
}

// listen opens the client's stream for notices, and returns what drops its connection.
func (s *site) listen(raw *gatewaytest.Raw, era gatewaytest.Era) (drop func()) {
	req := raw.Request("subscriptions/listen", "", `"notifications":{"toolsListChanged":true}`)
	if era == gatewaytest.Legacy {
		req = raw.Post("")
		req.Method = http.MethodGet
	}
	ctx, cancel := context.WithCancel(s.b.Context())
	resp, err := s.streams.Do(req.WithContext(ctx)) //nolint:bodyclose // drop closes it
	gatewaytest.Check(s.b, err)
	if kind := resp.Header.Get("Content-Type"); kind != "text/event-stream" {
		s.b.Fatalf("want a stream, got %d %s", resp.StatusCode, kind)
	}
	return func() { cancel(); resp.Body.Close() }
}

// arrive brings the n-th client, which reads and writes. Half say goodbye when they leave, and half vanish.
func (s *site) arrive(n int) (leave func()) {
	era := gatewaytest.Eras()[n%2]
	token := s.tokens[n%len(s.tokens)]
	var call func(tool, args string) gatewaytest.Result
	if n%4 < 2 {
		client := s.Connect(token, era)
		client.Listed()
		if era == gatewaytest.Legacy {
			gatewaytest.Check(s.b, client.SetLoggingLevel(s.b.Context(), &mcp.SetLoggingLevelParams{Level: "info"}))
		}
		call = client.Call
		leave = func() { client.Close() }
	} else {
		raw := s.Raw(token, era)
		call = raw.Call
		leave = s.listen(raw, era)
	}
	call("old__get_note", `{"id":1}`).Is("ok")
	call("new__send_note", fmt.Sprintf(`{"id":%d}`, n)).Is("ok")
	return leave
}

func BenchmarkIdleClients(b *testing.B) {
	s := newSite(b)
	for n := range idleClients {
		era := gatewaytest.Eras()[n%2]
		b.Cleanup(s.listen(s.Raw(s.tokens[n%len(s.tokens)], era), era))
	}
	s.arrive(0)()
	now := s.sample()
	fmt.Printf("%d idle clients: %.0f MB resident, %.0f goroutines\n", idleClients, now[residentSize]/1e6, now["go_goroutines"])
	if now["go_goroutines"] < idleClients {
		b.Error("some of the clients are no longer connected")
	}
	if now[residentSize] > idleCeiling {
		b.Errorf("want at most %.0f MB", idleCeiling/1e6)
	}
}

func BenchmarkClientsComeAndGo(b *testing.B) {
	if *duration < warmUp+time.Minute {
		b.Fatalf("-duration must be at least %s, since memory rises for the first %s", warmUp+time.Minute, warmUp)
	}
	s := newSite(b)
	var samples []map[string]float64
	leaving := make([]func(), present)
	arrivals := time.Tick(arriveEvery)
	sampling := time.Tick(sampleEvery)
	n := 0
	for began := time.Now(); time.Since(began) < *duration; {
		select {
		case <-arrivals:
			if leave := leaving[n%present]; leave != nil {
				leave()
			}
			leaving[n%present] = s.arrive(n)
			n++
		case <-sampling:
			if time.Since(began) > warmUp {
				samples = append(samples, s.sample())
			}
		}
	}
	fmt.Printf("%d clients in %s; medians of the first and last third after %s:\n", n, *duration, warmUp)
	third := len(samples) / 3
	// The collector's goal follows the live heap, without the sawtooth.
	for _, name := range []string{residentSize, "go_memstats_next_gc_bytes", "go_goroutines", "process_open_fds"} {
		early := median(samples[:third], name)
		late := median(samples[len(samples)-third:], name)
		fmt.Printf("  %-30s %10.0f %10.0f\n", name, early, late)
		if late > early*1.1 {
			b.Errorf("%s grew by more than a tenth", name)
		}
	}
}

func median(samples []map[string]float64, name string) float64 {
	var values []float64
	for _, sample := range samples {
		values = append(values, sample[name])
	}
	slices.Sort(values)
	return values[len(values)/2]
}

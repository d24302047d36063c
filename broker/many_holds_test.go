package broker_test

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/rs/zerolog"

	"gatehouse/broker"
	"gatehouse/internal/audit"
	"gatehouse/internal/callstatus"
	"gatehouse/internal/egress"
	"gatehouse/internal/seal"
	"gatehouse/internal/store"
	"gatehouse/internal/store/storetest"
	"gatehouse/internal/wire"
	"gatehouse/policy"
	"gatehouse/policy/manifest"
	"gatehouse/tools"
	mcpprovider "gatehouse/tools/provider/mcp"
)

// A readCounter counts the reads of requests and of their calls.
type readCounter struct {
	store.Store
	requests, calls atomic.Int64
}

func (s *readCounter) Get(ctx context.Context, kind, key string) (store.Record, error) {
	record, err := s.Store.Get(ctx, kind, key)
	switch kind {
	case "approval":
		s.requests.Add(1)
	case "approval_call":
		s.calls.Add(1)
	}
	return record, err
}

// An office is a broker on a real store, in front of an MCP server whose one tool is a write.
type office struct {
	*broker.Broker
	t         testing.TB
	reads     *readCounter
	path, url string
	// revoked holds the ids of the tokens that no longer work.
	revoked sync.Map
	// rounds gets a value as each round of upkeep starts to look for void requests, if someone is listening.
	rounds chan struct{}
	made   int
}

func openOffice(t testing.TB) *office {
	server := mcp.NewServer(&mcp.Implementation{Name: "desk"}, nil)
	server.AddTool(&mcp.Tool{Name: "send", InputSchema: map[string]any{"type": "object"}},
		func(context.Context, *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
			return &mcp.CallToolResult{}, nil
		})
	handler := mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, &mcp.StreamableHTTPOptions{Stateless: true})
	downstream := httptest.NewServer(handler)
	t.Cleanup(downstream.Close)

	o := &office{
		t: t, reads: &readCounter{Store: storetest.Open(t)}, rounds: make(chan struct{}),
		path: filepath.Join(t.TempDir(), manifest.FileName), url: downstream.URL,
	}
	key := seal.NewRandom()
	log, err := audit.Open(t.Context(), o.reads, key, zerolog.Nop())
	o.check(err)
	t.Cleanup(func() { _ = log.Close() })
	o.Broker, err = broker.New(t.Context(), o.reads, key, log, broker.Options{
		Guard: egress.New(egress.Options{}), Current: o.current, MaxPending: 100_000,
		Providers: map[string]tools.Provider{"mcp": mcpprovider.New(mcpprovider.Options{})},
	})
	o.check(err)
	t.Cleanup(func() { o.Close(t.Context()) })
	o.OnChange(func() {
		select {
		case o.rounds <- struct{}{}:
		default:
		}
	})
	o.load("")
	return o
}

func (o *office) check(err error) {
	o.t.Helper()
	if err != nil {
		o.t.Fatal(err)
	}
}

func (o *office) current(caller *policy.Caller) (*policy.Caller, bool) {
	_, revoked := o.revoked.Load(caller.TokenID)
	return caller, !revoked
}

func (o *office) load(rules string) {
	text := rules + "\nproject: {name: p}\nlimits: [{match: '*', rate: 1000000/s}]\n" +
		"connectors: [{slug: desk, provider: mcp, url: '" + o.url + "'}]"
	o.check(os.WriteFile(o.path, []byte(text), 0o600))
	m, err := manifest.Load(o.path)
	o.check(err)
	o.check(o.Load(o.t.Context(), m))
}

// settle returns once a whole round of upkeep has followed every change so far. The start of the next round shows that.
func (o *office) settle() {
	for seen := 0; seen < 3; {
		o.Stir()
		select {
		case <-o.rounds:
			seen++
		case <-time.After(time.Second):
		}
	}
}

func member(name string) *policy.Caller {
	return &policy.Caller{User: name, Email: name + "@example.com", Invited: true, Project: "p", TokenID: name}
}

// hold holds n different calls, and returns their ids.
func (o *office) hold(caller *policy.Caller, n int, text string) (ids []string) {
	for range n {
		o.made++
		args := jsontext.Value(fmt.Sprintf(`{"n":%d,"text":%q}`, o.made, text))
		held := o.Call(o.t.Context(), caller, &broker.Request{Method: wire.CallTool, Action: "desk.send", Args: args})
		if held.Status != callstatus.PendingApproval {
			o.t.Fatalf("the call was not held: %s", held.Text)
		}
		ids = append(ids, held.ExecutionID)
	}
	return ids
}

// openWaits opens n waits for a pending request, which last until the test ends.
func (o *office) openWaits(caller *policy.Caller, id string, n int) {
	var waiting sync.WaitGroup
	o.t.Cleanup(waiting.Wait)
	want := o.reads.requests.Load() + int64(n)
	for range n {
		waiting.Go(func() { _, _ = o.Await(o.t.Context(), caller, id, time.Hour) })
	}
	for o.reads.requests.Load() < want {
		time.Sleep(time.Millisecond)
	}
}

func TestAHoldReadsNoMoreWithWaitsOpen(t *testing.T) {
	t.Parallel()
	o := openOffice(t)
	readsOfHolds := func() int64 {
		before := o.reads.requests.Load()
		o.hold(member("ana"), 10, "")
		return o.reads.requests.Load() - before
	}
	alone := readsOfHolds()
	o.openWaits(member("ana"), o.hold(member("ana"), 1, "")[0], 50)
	if got := readsOfHolds(); got != alone {
		t.Errorf("ten holds led to %d reads of requests with waits open, and %d without", got, alone)
	}
}

func TestAPendingCallIsReadAgainOnlyWhenItsArgumentsMayMatter(t *testing.T) {
	t.Parallel()
	const conditional = "policies: [{match: desk.send, action: block, conditions: [{arg: text, match: %s}]}]"
	o := openOffice(t)
	o.hold(member("ana"), 2, "good")
	o.hold(member("ana"), 1, "bad")
	o.hold(member("bo"), 1, "good")
	for _, step := range []struct {
		name           string
		change         func()
		reads, pending int
	}{
		{"nothing", func() {}, 0, 4},
		{"a revoked token", func() { o.revoked.Store("bo", true) }, 0, 3},
		{"a rule for another action", func() { o.load("policies: [{match: desk.other, action: block}]") }, 0, 3},
		{"a rule on the arguments", func() { o.load(fmt.Sprintf(conditional, "bad")) }, 3, 2},
		{"another revoked token", func() { o.revoked.Store("cy", true) }, 0, 2},
		{"a change to that rule", func() { o.load(fmt.Sprintf(conditional, "good")) }, 2, 0},
	} {
		before := o.reads.calls.Load()
		step.change()
		o.settle()
		reads := int(o.reads.calls.Load() - before)
		if reads != step.reads || o.PendingApprovals() != step.pending {
			t.Errorf("after %s, %d calls were read and %d are pending, want %d and %d",
				step.name, reads, o.PendingApprovals(), step.reads, step.pending)
		}
	}
}

// atTwoSizes runs a benchmark at a size and at ten times that.
func atTwoSizes(b *testing.B, unit string, size int, run func(b *testing.B, o *office, n int)) {
	for _, n := range []int{size, 10 * size} {
		b.Run(fmt.Sprintf("%s=%d", unit, n), func(b *testing.B) {
			b.ReportAllocs()
			run(b, openOffice(b), n)
		})
	}
}

func BenchmarkHoldWithWaitsOpen(b *testing.B) {
	atTwoSizes(b, "waits", 200, func(b *testing.B, o *office, n int) {
		o.openWaits(member("ana"), o.hold(member("ana"), 1, "")[0], n)
		for b.Loop() {
			o.hold(member("bo"), 1, "")
		}
	})
}

// Three rounds of upkeep wait 20 ms each before they start, so 60 ms of this is idle.
func BenchmarkRevocationWithCallsPending(b *testing.B) {
	atTwoSizes(b, "calls", 100, func(b *testing.B, o *office, n int) {
		o.hold(member("ana"), n, strings.Repeat("x", 100_000))
		for b.Loop() {
			o.settle()
		}
	})
}

func BenchmarkListBesideAnotherCallersRequests(b *testing.B) {
	atTwoSizes(b, "requests", 200, func(b *testing.B, o *office, n int) {
		o.hold(member("ana"), n, "")
		o.hold(member("bo"), 5, "")
		for b.Loop() {
			o.Approvals(member("bo"))
		}
	})
}

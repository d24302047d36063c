package chaos

import (
	"flag"
	"maps"
	"math/rand/v2"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"testing"
	"time"

	"gatehouse/conformance/harness"
	"gatehouse/internal/audit/verify"
	"gatehouse/server/gateway/gatewaytest"
)

var (
	full = flag.Bool("full", false, "make the full run: 100 kills on each store, and more of every other fault")
	seed = flag.Uint64("seed", 1, "the seed of the load's choices, and of the faults' moments and lengths")
)

func TestMain(m *testing.M) { harness.Main(m) }

// times is how often a fault strikes.
func times(inShort, inFull int) int {
	if *full {
		return inFull
	}
	return inShort
}

// callTimeout is short because a call whose gateway died is only given up 15 s after it.
const callTimeout = time.Second

// A rig is a deployment under load, and the downstream behind it.
type rig struct {
	t     *testing.T
	dice  *rand.Rand
	notes *gatewaytest.Downstream
	// link lies between the gateways and the downstream.
	link *proxy
	// front is what clients and commands use.
	front *harness.Gateway
	load  *load
}

func newRig(t *testing.T) *rig {
	t.Helper()
	t.Parallel()
	r := &rig{t: t, dice: rand.New(rand.NewPCG(*seed, 1<<32)), notes: gatewaytest.Notes(t, gatewaytest.Modern)}
	address, err := url.Parse(r.notes.URL)
	if err != nil {
		t.Fatal(err)
	}
	r.link = newProxy(t, address.Host)
	return r
}

func (r *rig) manifest() string {
	return `
approvals: {ttl: 15s}
limits: [{match: "*", per: caller, rate: 60000/m}]
connectors:
  - slug: notes
    provider: mcp
    url: http://` + r.link.address + `/mcp
    timeout: ` + callTimeout.String() + `
    policies: [{match: ` + held + `, action: require_approval}, {match: "*", action: always_run}]
`
}

// begin puts a deployment under load.
func (r *rig) begin(front *harness.Gateway) {
	r.front = front
	r.load = newLoad(front)
	for tool, m := range map[string]moment{write: writing, held: running} {
		r.notes.On(tool, func(e *gatewaytest.Exchange) {
			r.load.reach(m)
			time.Sleep(5 * time.Millisecond) // so that a fault can land between the effect and the reply
			e.Pass()
		})
	}
	r.load.start(r.t.Context(), *seed)
	r.t.Cleanup(r.load.stop)
}

// strike makes a fault n times, each just after some moment of the load, and sees that calls work again.
func (r *rig) strike(n int, name string, fault func()) {
	r.t.Helper()
	if n == 0 {
		return
	}
	began := time.Now()
	for range n {
		r.pause(200 * time.Millisecond)
		r.await(moment(r.dice.IntN(int(moments))))
		r.pause(8 * time.Millisecond)
		fault()
		before := r.load.written.Load()
		gatewaytest.Eventually(r.t, "a write to succeed after: "+name, func() bool { return r.load.written.Load() > before })
	}
	r.t.Logf("%3d × %s (%v)", n, name, time.Since(began).Round(100*time.Millisecond))
}

func (r *rig) await(m moment) {
	r.t.Helper()
	select {
	case <-r.load.at[m]:
	case <-time.After(90 * time.Second):
		r.t.Fatalf("the load is stuck: it never came to moment %d", m)
	}
}

func (r *rig) pause(limit time.Duration) { time.Sleep(upTo(r.dice, limit)) }

// calm lets the load run on until a new request has been approved, and some request denied.
func (r *rig) calm() {
	r.t.Helper()
	before := int(r.load.numbers.Load())
	gatewaytest.Eventually(r.t, "an approval and a denial after the faults", func() bool {
		stories, _ := r.load.heard()
		var approved, denied bool
		for number, s := range stories {
			approved = approved || s.approved && number > before
			denied = denied || s.denied
		}
		return approved && denied
	})
}

// end stops the load, waits until no approved call is running, and collects the evidence.
func (r *rig) end() *evidence {
	r.t.Helper()
	r.calm()
	r.load.stop()
	e := &evidence{}
	e.stories, e.writes = r.load.heard()
	token := r.front.Token("--audience", "api").Secret
	// Replicas and the audit log hear of an end a little after it, so only a breach that lasts counts.
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(500 * time.Millisecond) {
		e.requests = r.requests(token)
		late := time.Now().After(deadline)
		if !late && slices.Contains(slices.Collect(maps.Values(e.requests)), "running") {
			continue
		}
		e.ledger = r.ledger()
		e.records = r.records()
		if late || len(e.judge()) == 0 {
			break
		}
	}
	e.problems = r.verify()
	return e
}

func (r *rig) ledger() map[call]int {
	ledger := map[call]int{}
	for _, request := range r.notes.Requests() {
		if request.Method == "tools/call" {
			ledger[call{request.Name, r.number(request.Args)}]++
		}
	}
	return ledger
}

func (r *rig) number(args string) int { return gatewaytest.Decode[map[string]int](r.t, args)["id"] }

func (r *rig) requests(token string) map[string]string {
	r.t.Helper()
	reply := r.front.REST(token, "GET /v1/approvals", "")
	if reply.Status != http.StatusOK {
		r.t.Fatalf("listing the requests: %d %s", reply.Status, reply.Body)
	}
	statuses := map[string]string{}
	for _, request := range gatewaytest.Decode[map[string][]gatewaytest.Outcome](r.t, reply.Body)["approvals"] {
		statuses[request.ExecutionID] = request.Status
	}
	return statuses
}

func (r *rig) records() map[call][]gatewaytest.Record {
	records := map[call][]gatewaytest.Record{}
	for _, record := range r.front.Audit("call") {
		c := call{strings.TrimPrefix(record.Action, "notes."), r.number(string(record.Arguments))}
		records[c] = append(records[c], record)
	}
	return records
}

func (r *rig) verify() []verify.Problem {
	r.t.Helper()
	command := r.front.Command("audit", "verify", "--json")
	code := command.Wait()
	report := gatewaytest.Decode[verify.Report](r.t, command.Stdout())
	if (code == 0) != (len(report.Problems) == 0) {
		r.t.Fatalf("audit verify exited with %d: %s", code, command.Output())
	}
	return report.Problems
}

// holds fails the test for each breach, and for a run in which too little happened to show any.
func (r *rig) holds(e *evidence) {
	r.t.Helper()
	for guarantee, list := range e.judge() {
		r.t.Errorf(
			"with -seed %d, it is not so that %s (%d cases):\n%s",
			*seed,
			guarantee,
			len(list),
			strings.Join(list[:min(len(list), 10)], "\n"),
		)
	}
	sent := map[string]int{}
	ends := map[string]int{}
	for c := range e.ledger {
		sent[c.tool]++
	}
	for _, s := range e.stories {
		if s.approved {
			ends[e.requests[s.request]]++
		}
	}
	r.t.Logf(
		"the ledger has %d reads, %d writes and %d of %d held calls; acknowledged approvals ended as %v",
		sent[read],
		sent[write],
		sent[held],
		len(e.stories),
		ends,
	)
	if sent[read] == 0 || sent[write] == 0 || len(ends) == 0 {
		r.t.Error("the load did not get through")
	}
}

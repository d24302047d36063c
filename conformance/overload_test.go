package conformance

import (
	"net/http"
	"sync"
	"testing"

	"gatehouse/conformance/harness"
	"gatehouse/server/gateway/gatewaytest"
)

// A jam is a gateway with room for 16 calls and 8 MiB, whose connector slow answers get_note only once released.
type jam struct {
	*harness.Gateway
	t       *testing.T
	slow    *gatewaytest.Downstream
	release func()
}

func newJam(t *testing.T) *jam {
	j := &jam{t: t, slow: gatewaytest.Notes(t, gatewaytest.Modern)}
	gate := make(chan struct{})
	j.slow.On("get_note", func(e *gatewaytest.Exchange) { <-gate; e.Pass() })
	j.Gateway = harness.Start(t, notesManifest(gatewaytest.Notes(t, gatewaytest.Modern),
		"  - {slug: slow, provider: mcp, url: "+j.slow.URL+"}", "  - {slug: slower, provider: mcp, url: "+j.slow.URL+"}",
		"agents: {a: {connectors: all}, b: {connectors: all}, c: {connectors: all}}",
	), "--max-calls", "16", "--max-request", "1MiB", "--max-request-memory", "8MiB")
	j.release = sync.OnceFunc(func() { close(gate) })
	t.Cleanup(j.release)
	return j
}

func (j *jam) agent(name string, era gatewaytest.Era) *gatewaytest.Raw {
	return j.Raw(j.Token("--agent", name).Secret, era)
}

// stick makes a call that stays at the downstream, and that must succeed in the end.
func (j *jam) stick(calls *sync.WaitGroup, raw *gatewaytest.Raw, tool, args string) {
	before := len(j.slow.Calls("get_note"))
	calls.Go(func() { equal(j.t, "a slow call's status", raw.Call(tool, args).Status, "ok") })
	j.Until("the call arrives", func() bool { return len(j.slow.Calls("get_note")) > before })
}

func TestCallsInFlightFinishOnSIGTERM(t *testing.T) {
	t.Parallel()
	j := newJam(t)
	var calls sync.WaitGroup
	j.stick(&calls, j.agent("a", gatewaytest.Modern), "slow__get_note", `{}`)
	j.stick(&calls, j.agent("b", gatewaytest.Legacy), "slow__get_note", `{}`)
	calls.Go(func() { equal(t, "the exit code", j.Stop(), 0) })
	gatewaytest.Eventually(t, "the gateway takes no new requests", func() bool {
		reply, err := j.Owner().Try(gatewaytest.NewRequest(t, http.MethodGet, j.URL+"/readyz", ""))
		return err != nil || reply.Status != http.StatusOK
	})
	j.release()
	calls.Wait()
	records := j.Start().Audit("call")
	equal(t, "the number of records", len(records), 2)
	for _, record := range records {
		equal(t, "the recorded status", record.Status, "ok")
	}
}

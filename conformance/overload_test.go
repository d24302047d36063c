package conformance

import (
	"net/http"
	"sync"
	"testing"

	"gatehouse/conformance/harness"
)

// A jam is a gateway with room for 16 calls and 8 MiB, whose connector slow answers get_note only once released.
type jam struct {
	*harness.Gateway
	t       *testing.T
	slow    *harness.Downstream
	release func()
}

func newJam(t *testing.T) *jam {
	j := &jam{t: t, slow: harness.Notes(t, harness.Modern)}
	gate := make(chan struct{})
	j.slow.On("get_note", func(e *harness.Exchange) { <-gate; e.Pass() })
	j.Gateway = harness.Start(t, notesManifest(harness.Notes(t, harness.Modern),
		"  - {slug: slow, provider: mcp, url: "+j.slow.URL+"}", "  - {slug: slower, provider: mcp, url: "+j.slow.URL+"}",
		"agents: {a: {connectors: all}, b: {connectors: all}, c: {connectors: all}}",
	), "--max-calls", "16", "--max-request", "1MiB", "--max-request-memory", "8MiB")
	j.release = sync.OnceFunc(func() { close(gate) })
	t.Cleanup(j.release)
	return j
}

func (j *jam) agent(name string, era harness.Era) *harness.Raw {
	return j.Raw(j.Token("--agent", name).Secret, era)
}

// stick makes a call that stays at the downstream, and that must succeed in the end.
func (j *jam) stick(calls *sync.WaitGroup, raw *harness.Raw, tool, args string) {
	before := len(j.slow.Calls("get_note"))
	calls.Go(func() { equal(j.t, "a slow call's status", raw.Call(tool, args).Status, "ok") })
	j.Until("the call arrives", func() bool { return len(j.slow.Calls("get_note")) > before })
}

func (j *jam) sheds(raw *harness.Raw, tool, args string, status int) {
	j.t.Helper()
	reply := raw.Send(raw.CallRequest(tool, args))
	equal(j.t, "the status", reply.Status, status)
	equal(j.t, "Retry-After", reply.Header.Get("Retry-After"), "2")
	harness.Contains(j.t, reply.Body, "Not run", "in flight")
}

func TestSlowConnectorOrNoisyCallerLeavesRoomForOthers(t *testing.T) {
	t.Parallel()
	j := newJam(t)
	a := j.agent("a", harness.Modern)
	b := j.agent("b", harness.Legacy)
	c := j.agent("c", harness.Legacy)
	var calls sync.WaitGroup
	for _, raw := range []*harness.Raw{a, b} {
		j.stick(&calls, raw, "slow__get_note", `{}`)
		j.stick(&calls, raw, "slow__get_note", `{}`)
		j.sheds(raw, "slow__get_note", `{}`, http.StatusTooManyRequests)
		raw.Call(getNote, `{}`).Is("ok")
	}
	j.sheds(c, "slow__get_note", `{}`, http.StatusServiceUnavailable)
	j.sheds(c, "call_connector", `{"tool":"slow.get_note"}`, http.StatusServiceUnavailable)
	overREST := j.REST(j.Token("--audience", "api").Secret, "POST /v1/projects/default/calls", `{"tool":"slow.get_note"}`)
	equal(t, "the status over REST", overREST.Status, http.StatusServiceUnavailable)

	j.stick(&calls, a, "slower__get_note", `{}`)
	j.stick(&calls, a, "slower__get_note", `{}`)
	j.sheds(a, getNote, `{}`, http.StatusTooManyRequests)
	c.Call(getNote, `{}`).Is("ok")

	j.release()
	calls.Wait()
	j.slow.Saw(6, "get_note")
	a.Call("slow__get_note", `{}`).Is("ok")
}

func TestRequestBytesInFlightAreBounded(t *testing.T) {
	t.Parallel()
	j := newJam(t)
	large := textOfSize(900 << 10)
	a := j.agent("a", harness.Modern)
	b := j.agent("b", harness.Modern)
	var calls sync.WaitGroup
	j.stick(&calls, a, "slow__get_note", large)
	j.sheds(a, "slow__get_note", large, http.StatusTooManyRequests) // at the connector
	j.stick(&calls, a, "slower__get_note", large)
	j.sheds(a, getNote, large, http.StatusTooManyRequests) // as it is read
	a.Call(getNote, `{}`).Is("ok")
	b.Call(getNote, large).Is("ok")
	j.release()
	calls.Wait()
	harness.Eventually(t, "the room is given back", func() bool { return a.Send(a.CallRequest(getNote, large)).Status == http.StatusOK })
}

func TestCallsInFlightFinishOnSIGTERM(t *testing.T) {
	t.Parallel()
	j := newJam(t)
	var calls sync.WaitGroup
	j.stick(&calls, j.agent("a", harness.Modern), "slow__get_note", `{}`)
	j.stick(&calls, j.agent("b", harness.Legacy), "slow__get_note", `{}`)
	calls.Go(func() { equal(t, "the exit code", j.Stop(), 0) })
	harness.Eventually(t, "the gateway takes no new requests", func() bool {
		reply, err := j.Owner().Try(harness.NewRequest(t, http.MethodGet, j.URL+"/readyz", ""))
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

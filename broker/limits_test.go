package broker_test

import (
	"net/http"
	"sync"
	"testing"

	"gatehouse/server/gateway"
	"gatehouse/server/gateway/gatewaytest"
)

// A jam is a gateway with room for 16 calls and 8 MiB, whose connector slow answers get_note only once released.
type jam struct {
	*gatewaytest.Gateway
	t       *testing.T
	slow    *gatewaytest.Downstream
	release func()
}

func newJam(t *testing.T) *jam {
	j := &jam{t: t, slow: gatewaytest.Notes(t, gatewaytest.Modern)}
	gate := make(chan struct{})
	j.slow.On("get_note", func(e *gatewaytest.Exchange) { <-gate; e.Pass() })
	j.Gateway = gatewaytest.Start(t, gatewaytest.NotesManifest(gatewaytest.Notes(t, gatewaytest.Modern),
		"  - {slug: slow, provider: mcp, url: "+j.slow.URL+"}", "  - {slug: slower, provider: mcp, url: "+j.slow.URL+"}",
		"agents: {a: {connectors: all}, b: {connectors: all}, c: {connectors: all}}",
	), func(s *gateway.Settings) {
		s.MaxCalls = 16
		s.MaxRequest = 1 << 20
		s.MaxRequestMemory = 8 << 20
	})
	j.release = sync.OnceFunc(func() { close(gate) })
	t.Cleanup(j.release)
	return j
}

func (j *jam) agent(name string, era gatewaytest.Era) *gatewaytest.Raw {
	return j.Raw(j.Token("agent", name).Secret, era)
}

// stick makes a call that stays at the downstream, and that must succeed in the end.
func (j *jam) stick(calls *sync.WaitGroup, raw *gatewaytest.Raw, tool, args string) {
	before := len(j.slow.Calls("get_note"))
	calls.Go(func() { gatewaytest.Equal(j.t, "a slow call's status", raw.Call(tool, args).Status, "ok") })
	j.Until("the call arrives", func() bool { return len(j.slow.Calls("get_note")) > before })
}

func (j *jam) sheds(raw *gatewaytest.Raw, tool, args string, status int) {
	j.t.Helper()
	reply := raw.Send(raw.CallRequest(tool, args))
	gatewaytest.Equal(j.t, "the status", reply.Status, status)
	gatewaytest.Equal(j.t, "Retry-After", reply.Header.Get("Retry-After"), "2")
	gatewaytest.Contains(j.t, reply.Body, "Not run", "in flight")
}

func TestRateLimitRefusesOneCallerAndCountsTheFlood(t *testing.T) {
	t.Parallel()
	lines := []string{gatewaytest.AllowAll, "limits: [{match: notes.get_note, per: caller, rate: 3/h}]", "agents: {bot: {connectors: all}}"}
	s := gatewaytest.NewScene(t, lines...)
	for range 3 {
		s.Client.Call(gatewaytest.GetNote, `{}`).Is("ok")
	}
	for range 20 {
		s.Client.Call(gatewaytest.GetNote, `{}`).Is("denied", "rate_limited").Says("Wait")
	}
	s.Client.Call("call_connector", `{"tool":"notes.get_note"}`).Is("denied", "rate_limited")
	s.Connect(s.Token().Secret, gatewaytest.Legacy).Call(gatewaytest.GetNote, `{}`).Is("denied", "rate_limited") // the same person
	s.Reload(gatewaytest.NotesManifest(s.Notes, append(lines, "approvals: {ttl: 1h}")...))
	s.Client.Call(gatewaytest.GetNote, `{}`).Is("denied", "rate_limited")
	s.Notes.Saw(3, "get_note")

	s.Client.Call(gatewaytest.SendNote, `{}`).Is("ok")
	s.Connect(s.Token("agent", "bot").Secret, gatewaytest.Modern).Call(gatewaytest.GetNote, `{}`).Is("ok")

	s.Restart()
	records := 0
	refusals := 0
	for _, r := range s.Audit("call") {
		if r.Reason == "rate_limited" {
			records++
			refusals += max(r.Count, 1)
		}
	}
	gatewaytest.Equal(t, "the refusals on record", refusals, 23)
	gatewaytest.Equal(t, "a few records hold them", records < 10, true)
}

func TestCallsThatGoNowhereAreLimitedAndRecorded(t *testing.T) {
	t.Parallel()
	s := gatewaytest.NewScene(t, "limits: [{match: '*', per: caller, rate: 2/h}]")
	s.Recorded(s.Client.Call("call_connector", `{"tool":"notes.get_note","arguments":{}}`).Is("denied", "invalid_arguments").Says("args"),
		"denied")
	elsewhere := `{"tool":"notes.get_note","project":"nope"}`
	s.Client.Call("call_connector", elsewhere).Is("denied", "connector_not_assigned")
	s.Client.Call("call_connector", elsewhere).Is("denied", "rate_limited")
}

func TestSlowConnectorOrNoisyCallerLeavesRoomForOthers(t *testing.T) {
	t.Parallel()
	j := newJam(t)
	a := j.agent("a", gatewaytest.Modern)
	b := j.agent("b", gatewaytest.Legacy)
	c := j.agent("c", gatewaytest.Legacy)
	var calls sync.WaitGroup
	for _, raw := range []*gatewaytest.Raw{a, b} {
		j.stick(&calls, raw, "slow__get_note", `{}`)
		j.stick(&calls, raw, "slow__get_note", `{}`)
		j.sheds(raw, "slow__get_note", `{}`, http.StatusTooManyRequests)
		raw.Call(gatewaytest.GetNote, `{}`).Is("ok")
	}
	j.sheds(c, "slow__get_note", `{}`, http.StatusServiceUnavailable)
	j.sheds(c, "call_connector", `{"tool":"slow.get_note"}`, http.StatusServiceUnavailable)
	overREST := j.REST(j.Token("audience", "api").Secret, "POST /v1/projects/default/calls", `{"tool":"slow.get_note"}`)
	gatewaytest.Equal(t, "the status over REST", overREST.Status, http.StatusServiceUnavailable)

	j.stick(&calls, a, "slower__get_note", `{}`)
	j.stick(&calls, a, "slower__get_note", `{}`)
	j.sheds(a, gatewaytest.GetNote, `{}`, http.StatusTooManyRequests)
	c.Call(gatewaytest.GetNote, `{}`).Is("ok")

	j.release()
	calls.Wait()
	j.slow.Saw(6, "get_note")
	a.Call("slow__get_note", `{}`).Is("ok")
}

func TestRequestBytesInFlightAreBounded(t *testing.T) {
	t.Parallel()
	j := newJam(t)
	large := textOfSize(900 << 10)
	a := j.agent("a", gatewaytest.Modern)
	b := j.agent("b", gatewaytest.Modern)
	var calls sync.WaitGroup
	j.stick(&calls, a, "slow__get_note", large)
	j.sheds(a, "slow__get_note", large, http.StatusTooManyRequests) // at the connector
	j.stick(&calls, a, "slower__get_note", large)
	j.sheds(a, gatewaytest.GetNote, large, http.StatusTooManyRequests) // as it is read
	a.Call(gatewaytest.GetNote, `{}`).Is("ok")
	b.Call(gatewaytest.GetNote, large).Is("ok")
	j.release()
	calls.Wait()
	gatewaytest.Eventually(t, "the room is given back",
		func() bool { return a.Send(a.CallRequest(gatewaytest.GetNote, large)).Status == http.StatusOK })
}

//go:build unix

package mcp_test

import (
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"gatehouse/server/gateway"
	"gatehouse/server/gateway/gatewaytest"
)

func TestOnePersonsAccountsAndTokensGetAFewProcessesAndEndNobodyElses(t *testing.T) {
	t.Parallel()
	stage := gatewaytest.NewStage(t, "p", "stdio", gatewaytest.Legacy)
	g := gatewaytest.Start(t, gatewaytest.StagesManifest([]*gatewaytest.Stage{stage}, "auth: {type: api_key, in: env, name: STAGE_KEY}"))
	g.Credential("p", "shared-secret")
	owner := g.Raw(g.Token().Secret, gatewaytest.Modern)
	ownersProcess := owner.Call("p__pid", `{}`).Is("ok").Text

	ann := g.AddMembers("default", "ann@example.com")[0]
	var pids []int
	for n := range 14 {
		if n%2 == 0 {
			g.Store(ann.API, "default", "p", fmt.Sprintf(`{"owner":"me","label":"a%d","secret":"secret-%[1]d"}`, n/2))
		}
		token := gatewaytest.Decode[gatewaytest.Token](t, g.REST(ann.API, "POST /v1/tokens", `{"project":"default"}`).Body).Secret
		text := g.Raw(token, gatewaytest.Modern).Call("p__pid", selecting("a"+strconv.Itoa(n/2))).Is("ok").Text
		pid, _ := strconv.Atoi(text[strings.LastIndex(text, "\n")+1:])
		pids = append(pids, pid)
	}
	running := 0
	for _, pid := range pids {
		if syscall.Kill(pid, 0) == nil {
			running++
		}
	}
	gatewaytest.Equal(t, "ann's processes", running, 12)
	gatewaytest.Equal(t, "the owner's process", owner.Call("p__pid", `{}`).Is("ok").Text, ownersProcess)
}

func TestACallWithNoRoomForItsProcessIsRefusedAsOverload(t *testing.T) {
	t.Parallel()
	stages := []*gatewaytest.Stage{gatewaytest.NewStage(t, "p", "stdio", gatewaytest.Legacy),
		gatewaytest.NewStage(t, "q", "stdio", gatewaytest.Legacy)}
	g := gatewaytest.Start(t, gatewaytest.StagesManifest(stages), func(s *gateway.Settings) { s.MaxCallerProcesses = 2 })
	raw := g.Raw(g.Token().Secret, gatewaytest.Modern)
	raw.Call("p__interview", `{}`).Is("ok", "input_required") // It stays in flight.

	overREST := make(chan gatewaytest.Response)
	api := g.Token("audience", "api").Secret
	go func() { overREST <- g.REST(api, "POST /v1/projects/default/calls", `{"tool":"q.echo"}`) }()
	reply := raw.Send(raw.CallRequest("q__echo", `{}`))
	for _, refusal := range []gatewaytest.Response{reply.Response, <-overREST} {
		gatewaytest.Equal(t, "the status", refusal.Status, http.StatusTooManyRequests)
		gatewaytest.Equal(t, "Retry-After", refusal.Header.Get("Retry-After"), "2")
		gatewaytest.Contains(t, refusal.Body, "Not run: the call was not sent to q", "too_many_calls")
	}
	gatewaytest.Lacks(t, "the connectors", g.Connectors(), "failing")
}

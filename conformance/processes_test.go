//go:build unix

package conformance

import (
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"gatehouse/conformance/harness"
)

func TestOnePersonsAccountsAndTokensGetAFewProcessesAndEndNobodyElses(t *testing.T) {
	t.Parallel()
	stage := harness.NewStage(t, "p", "stdio", harness.Legacy)
	g := harness.Start(t, stagesManifest([]*harness.Stage{stage}, "auth: {type: api_key, in: env, name: STAGE_KEY}"))
	g.Credential("p", "shared-secret")
	owner := g.Raw(g.Token().Secret, harness.Modern)
	ownersProcess := owner.Call("p__pid", `{}`).Is("ok").Text

	ann := g.AddMembers("default", "ann@example.com")[0]
	var pids []int
	for n := range 14 {
		if n%2 == 0 {
			g.Store(ann.API, "default", "p", fmt.Sprintf(`{"owner":"me","label":"a%d","secret":"secret-%[1]d"}`, n/2))
		}
		token := harness.Decode[harness.Token](t, g.REST(ann.API, "POST /v1/tokens", `{"project":"default"}`).Body).Secret
		text := g.Raw(token, harness.Modern).Call("p__pid", selecting("a"+strconv.Itoa(n/2))).Is("ok").Text
		pid, _ := strconv.Atoi(text[strings.LastIndex(text, "\n")+1:])
		pids = append(pids, pid)
	}
	running := 0
	for _, pid := range pids {
		if syscall.Kill(pid, 0) == nil {
			running++
		}
	}
	equal(t, "ann's processes", running, 12)
	equal(t, "the owner's process", owner.Call("p__pid", `{}`).Is("ok").Text, ownersProcess)
}

func TestACallWithNoRoomForItsProcessIsRefusedAsOverload(t *testing.T) {
	t.Parallel()
	stages := []*harness.Stage{harness.NewStage(t, "p", "stdio", harness.Legacy), harness.NewStage(t, "q", "stdio", harness.Legacy)}
	g := harness.Start(t, stagesManifest(stages), "--max-caller-processes", "2")
	raw := g.Raw(g.Token().Secret, harness.Modern)
	raw.Call("p__interview", `{}`).Is("ok", "input_required") // It stays in flight.

	overREST := make(chan harness.Response)
	api := g.Token("--audience", "api").Secret
	go func() { overREST <- g.REST(api, "POST /v1/projects/default/calls", `{"tool":"q.echo"}`) }()
	reply := raw.Send(raw.CallRequest("q__echo", `{}`))
	for _, refusal := range []harness.Response{reply.Response, <-overREST} {
		equal(t, "the status", refusal.Status, http.StatusTooManyRequests)
		equal(t, "Retry-After", refusal.Header.Get("Retry-After"), "2")
		harness.Contains(t, refusal.Body, "Not run: the call was not sent to q", "too_many_calls")
	}
	lacks(t, "the connectors", g.Run("connectors", "ls"), "failing")
}

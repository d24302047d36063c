package replica_test

import (
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"gatehouse/server/gateway/gatewaytest"
)

func verb(method string, raw *gatewaytest.Raw) *http.Request {
	req := raw.Post("")
	req.Method = method
	return req
}

func TestAnyReplicaServesAnyRequest(t *testing.T) {
	t.Parallel()
	old := gatewaytest.NewStage(t, "old", "http", gatewaytest.Legacy)
	modern := gatewaytest.NewStage(t, "new", "http", gatewaytest.Modern)
	f := gatewaytest.StartFleet(t, 2, "connectors:\n"+old.Connector()+modern.Connector()+`
policy: {default_mode: allow_all}
policies: [{match: new.echo, action: require_approval}]
limits: [{match: old.echo, per: caller, rate: 100/h}]
`)
	one := f.Replicas[0]
	two := f.Replicas[1]
	owner := f.Owner()
	token := owner.Token() // sign-in and the OAuth flow, a request at each replica in turn
	session := func(t *testing.T) *gatewaytest.Raw { return gatewaytest.NewRaw(t, one.MCP, token, gatewaytest.Legacy) }

	t.Run("a token that has just been issued", func(t *testing.T) {
		api := one.Token("audience", "api").Secret
		for range 20 {
			issued := gatewaytest.Decode[gatewaytest.Token](t, one.REST(api, "POST /v1/tokens", `{"audience":"api"}`).Body)
			gatewaytest.Equal(t, "the status at the other replica", two.REST(issued.Secret, "GET /v1/tokens", "").Status, http.StatusOK)
		}
	})
	t.Run("an approval", func(t *testing.T) {
		client := session(t)
		held := client.Call(modern.Tool("echo"), gatewaytest.Tagged("once")).Is("pending_approval")
		awaited := make(chan gatewaytest.Reply, 2)
		for _, g := range f.Replicas {
			go func() {
				awaited <- client.Send(gatewaytest.At(g, client.CallRequest("await_approval", `{"execution_id":"`+held.ExecutionID+`"}`)))
			}()
		}
		owner.Approve(held.ApprovalURL)
		for range f.Replicas {
			gatewaytest.ParseResult(t, string((<-awaited).Result)).Is("ok").Says("once")
		}
		modern.Saw(1, "echo")
	})
	for _, era := range gatewaytest.Eras() {
		t.Run("input from a client of "+string(era), func(t *testing.T) {
			w := gatewaytest.NewWitness(t, f.MCP, token, "ann", era)
			for _, stage := range []*gatewaytest.Stage{old, modern} {
				w.Call(stage.Tool("interview"), gatewaytest.Tagged("a")).Is("ok").Says("ann", "no-such-folder")
			}
		})
	}
	t.Run("a cancellation", func(t *testing.T) {
		client := session(t)
		const params = `{"name":"old__wait","arguments":{"tag":"far"},"_meta":{"progressToken":1}}`
		call := gatewaytest.NewTap(t, client.Post(`{"jsonrpc":"2.0","id":"w","method":"tools/call","params":`+params+`}`))
		call.Shows("notifications/progress")
		client.Send(gatewaytest.At(two, client.Post(`{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":"w"}}`)))
		call.Ends()
		gatewaytest.Eventually(t, "the downstream hears",
			func() bool { return strings.Contains(client.Call(old.Tool("cancelled"), `{}`).Text, "far") })
	})
	t.Run("a log level", func(t *testing.T) {
		client := session(t)
		client.Send(gatewaytest.At(two, client.Request("logging/setLevel", "", `"level":"error"`)))
		heard := client.Send(client.CallRequest(modern.Tool("report"), `{}`)).Body
		gatewaytest.Contains(t, heard, `"level":"error"`)
		gatewaytest.Lacks(t, "what was heard", heard, `"level":"warning"`)
	})
	t.Run("a stream, a subscription and their end", func(t *testing.T) {
		client := session(t)
		replaced := gatewaytest.NewTap(t, verb(http.MethodGet, client))
		stream := gatewaytest.NewTap(t, gatewaytest.At(two, verb(http.MethodGet, client)))
		replaced.Ends()
		for _, uri := range []string{"old://items/dropped", "old://doc"} {
			client.Send(client.Request("resources/subscribe", "", `"uri":"`+uri+`"`))
		}
		client.Send(gatewaytest.At(two, client.Request("resources/unsubscribe", "", `"uri":"old://items/dropped"`)))
		client.Call(old.Tool("touch"), gatewaytest.Tagged("old://items/dropped")).Is("ok")
		client.Call(old.Tool("touch"), gatewaytest.Tagged("old://doc")).Is("ok")
		stream.Shows("old://doc")
		text := stream.Text()
		gatewaytest.Lacks(t, "the stream", text, "dropped")

		gatewaytest.Equal(t, "the status of DELETE", client.Send(verb(http.MethodDelete, client)).Status, http.StatusNoContent)
		gatewaytest.Equal(t, "the status after it", client.Send(gatewaytest.At(two, client.Request("ping", "", ""))).Status,
			http.StatusNotFound)
		stream.Ends()
	})
	t.Run("a rate limit", func(t *testing.T) {
		client := session(t)
		passed := 0
		for i := range 400 {
			reply := client.Send(gatewaytest.At(f.Replicas[i%2], client.CallRequest(old.Tool("echo"), `{}`)))
			if strings.Contains(reply.Body, "rate_limited") {
				break
			}
			passed++
		}
		if passed < 100 || passed >= 199 {
			t.Errorf("%d calls passed a limit of 100, where two replicas that did not share it would pass 200", passed)
		}
	})
	t.Run("a parked call whose replica stops", func(t *testing.T) {
		client := gatewaytest.NewRaw(t, one.MCP, token, gatewaytest.Modern)
		round := gatewaytest.Decode[struct {
			State string `json:"requestState"`
		}](t, client.Call(old.Tool("interview"), `{}`).Is("ok", "input_required").JSON)
		one.Stop()
		reply := client.Send(gatewaytest.At(two, client.Request("tools/call", old.Tool("interview"),
			fmt.Sprintf(`"name":%q,"arguments":{},"requestState":%q,"inputResponses":{}`, old.Tool("interview"), round.State))))
		gatewaytest.ParseResult(t, string(reply.Result)).Is("unknown").Says("replica", "do not send it again")
	})
}

func TestCatalogueFetchedByOneReplicaReachesTheOtherAndIsRecordedOnce(t *testing.T) {
	t.Parallel()
	notes := gatewaytest.Notes(t, gatewaytest.Modern)
	f := gatewaytest.StartFleet(t, 2, gatewaytest.NotesManifest(notes))
	one := f.Replicas[0]
	two := f.Replicas[1]
	client := two.Connect(two.Token().Secret, gatewaytest.Modern)
	for _, g := range f.Replicas {
		g.Sync("notes")
	}
	notes.On("tools/list", func(e *gatewaytest.Exchange) {
		e.Reply("result", `{"resultType":"complete","tools":[{"name":"fresh","inputSchema":{"type":"object"}}]}`)
	})
	one.Sync("notes")
	notes.On("tools/list", func(e *gatewaytest.Exchange) { e.Reply("error", `{"code":-32603,"message":"not now"}`) })
	two.Until("the new tool is listed", func() bool { return client.Listed()["notes__fresh"] != nil })
	notes.On("tools/list", nil)
	for _, g := range f.Replicas {
		g.Sync("notes")
	}
	gatewaytest.Equal(t, "the removals, of three tools and then of one", len(f.Audit("action_removed")), 4)
}

func TestASlowRefreshIsNotTakenOverByAnotherReplica(t *testing.T) {
	t.Parallel()
	notes := gatewaytest.Notes(t, gatewaytest.Modern)
	issuer := gatewaytest.NewIssuer(t).Protect(notes)
	f := gatewaytest.StartFleet(t, 2, gatewaytest.NotesManifest(notes, "    timeout: 20s"))
	f.Owner().Login(f.URL + "/connect/default/notes")
	token := f.Token().Secret
	read := func(g *gatewaytest.Gateway) string {
		return g.Raw(token, gatewaytest.Modern).Call(gatewaytest.GetNote, `{}`).Status
	}
	for _, g := range f.Replicas {
		g.Until("a first call", func() bool { return read(g) == "ok" })
	}

	before := len(issuer.Saw("/token"))
	issuer.Expire()
	// That is longer than a replica waits for one that has gone silent.
	issuer.Set(gatewaytest.Quirks{TokenDelay: 5 * time.Second})
	var calls sync.WaitGroup
	for i := range 50 {
		calls.Go(func() { gatewaytest.Equal(t, "a call's status", read(f.Replicas[i%2]), "ok") })
	}
	calls.Wait()
	gatewaytest.Equal(t, "the number of refreshes", len(issuer.Saw("/token"))-before, 1)
}

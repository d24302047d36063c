package conformance

import (
	"bufio"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"

	"gatehouse/conformance/harness"
)

// at addresses a request to one replica, past the balancer.
func at(g *harness.Gateway, req *http.Request) *http.Request {
	req.URL.Host = strings.TrimPrefix(g.URL, "http://")
	req.Host = req.URL.Host
	return req
}

func verb(method string, raw *harness.Raw) *http.Request {
	req := raw.Post("")
	req.Method = method
	return req
}

// A tap collects a stream as it arrives.
type tap struct {
	mu    sync.Mutex
	text  string
	ended bool
}

func tapInto(t *testing.T, req *http.Request) *tap {
	t.Helper()
	resp, err := http.DefaultClient.Do(req) //nolint:bodyclose // the reader below closes it
	if err != nil {
		t.Fatal(err)
	}
	s := new(tap)
	go func() {
		defer resp.Body.Close()
		for lines, more := bufio.NewScanner(resp.Body), true; more; {
			more = lines.Scan()
			s.mu.Lock()
			s.text = s.text + lines.Text() + "\n"
			s.ended = !more
			s.mu.Unlock()
		}
	}()
	return s
}

func (s *tap) read() (text string, ended bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.text, s.ended
}

func (s *tap) shows(t *testing.T, part string) {
	t.Helper()
	harness.Eventually(t, "the stream shows "+part, func() bool { text, _ := s.read(); return strings.Contains(text, part) })
}

func (s *tap) ends(t *testing.T) {
	t.Helper()
	harness.Eventually(t, "the stream ends", func() bool { _, ended := s.read(); return ended })
}

func TestAnyReplicaServesAnyRequest(t *testing.T) {
	t.Parallel()
	old := harness.NewStage(t, "old", "http", harness.Legacy)
	modern := harness.NewStage(t, "new", "http", harness.Modern)
	f := harness.StartFleet(t, harness.StartRedis(t).URL, 2, "connectors:\n"+old.Connector()+modern.Connector()+`
policy: {default_mode: allow_all}
policies: [{match: new.echo, action: require_approval}]
limits: [{match: old.echo, per: caller, rate: 100/h}]
`)
	one := f.Replicas[0]
	two := f.Replicas[1]
	owner := f.Owner()
	token := owner.Token() // sign-in and the OAuth flow, a request at each replica in turn
	session := func(t *testing.T) *harness.Raw { return harness.NewRaw(t, one.MCP, token, harness.Legacy) }

	t.Run("a token that has just been issued", func(t *testing.T) {
		api := one.Token("--audience", "api").Secret
		for range 20 {
			issued := harness.Decode[harness.Token](t, one.REST(api, "POST /v1/tokens", `{"audience":"api"}`).Body)
			equal(t, "the status at the other replica", two.REST(issued.Secret, "GET /v1/tokens", "").Status, http.StatusOK)
		}
	})
	t.Run("an approval", func(t *testing.T) {
		client := session(t)
		held := client.Call(modern.Tool("echo"), tagged("once")).Is("pending_approval")
		awaited := make(chan harness.Reply, 2)
		for _, g := range f.Replicas {
			go func() {
				awaited <- client.Send(at(g, client.CallRequest("await_approval", `{"execution_id":"`+held.ExecutionID+`"}`)))
			}()
		}
		owner.Approve(held.ApprovalURL)
		for range f.Replicas {
			harness.ParseResult(t, string((<-awaited).Result)).Is("ok").Says("once")
		}
		modern.Saw(1, "echo")
	})
	for _, era := range harness.Eras() {
		t.Run("input from a client of "+string(era), func(t *testing.T) {
			w := harness.NewWitness(t, f.MCP, token, "ann", era)
			for _, stage := range []*harness.Stage{old, modern} {
				w.Call(stage.Tool("interview"), tagged("a")).Is("ok").Says("ann", "no-such-folder")
			}
		})
	}
	t.Run("a cancellation", func(t *testing.T) {
		client := session(t)
		call := tapInto(
			t,
			client.Post(
				`{"jsonrpc":"2.0","id":"w","method":"tools/call","params":{"name":"old__wait","arguments":{"tag":"far"},"_meta":{"progressToken":1}}}`,
			),
		)
		call.shows(t, "notifications/progress")
		client.Send(at(two, client.Post(`{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":"w"}}`)))
		call.ends(t)
		harness.Eventually(
			t,
			"the downstream hears",
			func() bool { return strings.Contains(client.Call(old.Tool("cancelled"), `{}`).Text, "far") },
		)
	})
	t.Run("a log level", func(t *testing.T) {
		client := session(t)
		client.Send(at(two, client.Request("logging/setLevel", "", `"level":"error"`)))
		heard := client.Send(client.CallRequest(modern.Tool("report"), `{}`)).Body
		harness.Contains(t, heard, `"level":"error"`)
		lacks(t, "what was heard", heard, `"level":"warning"`)
	})
	t.Run("a stream, a subscription and their end", func(t *testing.T) {
		client := session(t)
		replaced := tapInto(t, verb(http.MethodGet, client))
		stream := tapInto(t, at(two, verb(http.MethodGet, client)))
		replaced.ends(t)
		for _, uri := range []string{"old://items/dropped", "old://doc"} {
			client.Send(client.Request("resources/subscribe", "", `"uri":"`+uri+`"`))
		}
		client.Send(at(two, client.Request("resources/unsubscribe", "", `"uri":"old://items/dropped"`)))
		client.Call(old.Tool("touch"), tagged("old://items/dropped")).Is("ok")
		client.Call(old.Tool("touch"), tagged("old://doc")).Is("ok")
		stream.shows(t, "old://doc")
		text, _ := stream.read()
		lacks(t, "the stream", text, "dropped")

		equal(t, "the status of DELETE", client.Send(verb(http.MethodDelete, client)).Status, http.StatusNoContent)
		equal(t, "the status after it", client.Send(at(two, client.Request("ping", "", ""))).Status, http.StatusNotFound)
		stream.ends(t)
	})
	t.Run("a rate limit", func(t *testing.T) {
		client := session(t)
		passed := 0
		for i := 0; i < 400 && !strings.Contains(client.Send(at(f.Replicas[i%2], client.CallRequest(old.Tool("echo"), `{}`))).Body, "rate_limited"); i++ {
			passed++
		}
		if passed < 100 || passed >= 199 {
			t.Errorf("%d calls passed a limit of 100, where two replicas that did not share it would pass 200", passed)
		}
	})
	t.Run("a parked call whose replica stops", func(t *testing.T) {
		client := harness.NewRaw(t, one.MCP, token, harness.Modern)
		round := harness.Decode[struct {
			State string `json:"requestState"`
		}](t, client.Call(old.Tool("interview"), `{}`).Is("ok", "input_required").JSON)
		one.Stop()
		reply := client.Send(at(two, client.Request("tools/call", old.Tool("interview"),
			fmt.Sprintf(`"name":%q,"arguments":{},"requestState":%q,"inputResponses":{}`, old.Tool("interview"), round.State))))
		harness.ParseResult(t, string(reply.Result)).Is("unknown").Says("replica", "do not send it again")
	})
}

func TestRollingDeploySparesARequestUntilTheReplicasAgree(t *testing.T) {
	t.Parallel()
	notes := harness.Notes(t, harness.Modern)
	f := harness.StartFleet(t, harness.StartRedis(t).URL, 2, notesManifest(notes))
	old := f.Replicas[0]
	updated := f.Replicas[1]
	client := old.Connect(old.Token().Secret, harness.Modern)
	approved := hold(client, `{"id":1}`)
	left := hold(client, `{"id":2}`)

	blocking := notesManifest(notes, "policies: [{match: notes.send_note, action: block}]")
	updated.Reload(blocking)
	for _, g := range f.Replicas {
		g.Expect("replicas run different manifests")
	}
	owner := f.Owner()
	tab := owner.Open(approved.ApprovalURL)
	approveAt := func(g *harness.Gateway) harness.Response {
		reply, err := owner.Try(at(g, tab.Form("decision", "approve")))
		if err != nil {
			t.Fatal(err)
		}
		return reply
	}
	refused := approveAt(updated)
	equal(t, "the status under the new manifest", refused.Status, http.StatusConflict)
	harness.Contains(t, refused.Body, "different manifests")
	approveAt(old)
	client.Await(approved).Is("ok")

	old.Reload(blocking)
	client.Await(left).Is("denied", "approval_cancelled").Says("now blocks")
	updated.Expect("the same manifests again")
	notes.Saw(1, "send_note")
}

func TestCatalogueFetchedByOneReplicaReachesTheOtherAndIsRecordedOnce(t *testing.T) {
	t.Parallel()
	notes := harness.Notes(t, harness.Modern)
	f := harness.StartFleet(t, harness.StartRedis(t).URL, 2, notesManifest(notes))
	one := f.Replicas[0]
	two := f.Replicas[1]
	client := two.Connect(two.Token().Secret, harness.Modern)
	for _, g := range f.Replicas {
		g.Run("connectors", "sync")
	}
	notes.On("tools/list", func(e *harness.Exchange) {
		e.Reply("result", `{"resultType":"complete","tools":[{"name":"fresh","inputSchema":{"type":"object"}}]}`)
	})
	one.Run("connectors", "sync")
	notes.On("tools/list", func(e *harness.Exchange) { e.Reply("error", `{"code":-32603,"message":"not now"}`) })
	two.Until("the new tool is listed", func() bool { return client.Listed()["notes__fresh"] != nil })
	notes.On("tools/list", nil)
	for _, g := range f.Replicas {
		g.Run("connectors", "sync")
	}
	equal(t, "the removals, of three tools and then of one", len(f.Audit("action_removed")), 4)
}

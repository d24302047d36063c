package endpoint_test

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"gatehouse/broker/approval"
	"gatehouse/server/gateway"
	"gatehouse/server/gateway/gatewaytest"
)

// A prompted client notes the elicitations that it gets.
type prompted struct {
	*gatewaytest.Client
	t         *testing.T
	gateway   *gatewaytest.Gateway
	asked     chan *mcp.ElicitParams
	completed chan string
}

// A reaction is how a client answers an elicitation.
type reaction func(context.Context) (*mcp.ElicitResult, error)

func answering(action string) reaction {
	return func(context.Context) (*mcp.ElicitResult, error) { return &mcp.ElicitResult{Action: action}, nil }
}

func urlMode() *mcp.ElicitationCapabilities {
	return &mcp.ElicitationCapabilities{URL: &mcp.URLElicitationCapabilities{}}
}

// oneWait lets a test see that a wait has begun, since there is then no room for another.
func oneWait(s *gateway.Settings) { s.MaxWaits = 1 }

func newPromptScene(t *testing.T, lines ...string) *gatewaytest.Scene {
	notes := gatewaytest.Notes(t, gatewaytest.Modern)
	return gatewaytest.Enter(gatewaytest.Start(t, gatewaytest.NotesManifest(notes, lines...), oneWait), notes)
}

func dialPrompted(
	t *testing.T, g *gatewaytest.Gateway, token string, era gatewaytest.Era, modes *mcp.ElicitationCapabilities, react reaction,
) *prompted {
	c := &prompted{t: t, gateway: g, asked: make(chan *mcp.ElicitParams, 10), completed: make(chan string, 10)}
	transport := &mcp.StreamableClientTransport{Endpoint: g.MCP, HTTPClient: gatewaytest.Bearer(token)}
	c.Client = gatewaytest.Dial(t, transport, era, &mcp.ClientOptions{
		Capabilities: &mcp.ClientCapabilities{Elicitation: modes},
		ElicitationHandler: func(ctx context.Context, req *mcp.ElicitRequest) (*mcp.ElicitResult, error) {
			c.asked <- req.Params
			return react(ctx)
		},
		ElicitationCompleteHandler: func(_ context.Context, req *mcp.ElicitationCompleteNotificationRequest) {
			c.completed <- req.Params.ElicitationID
		},
	})
	return c
}

func (c *prompted) request(held gatewaytest.Result) *approval.Request {
	r, err := c.gateway.Running.Core.Inbox.Queue.Get(c.t.Context(), held.ExecutionID)
	gatewaytest.Check(c.t, err)
	return r
}

// startWait calls await_approval for the held calls, and returns once the gateway is waiting.
func (c *prompted) startWait(held ...gatewaytest.Result) <-chan gatewaytest.Result {
	c.t.Helper()
	args := fmt.Sprintf(`{"execution_id":%q}`, held[0].ExecutionID)
	if len(held) > 1 {
		args = fmt.Sprintf(`{"execution_ids":[%q,%q]}`, held[0].ExecutionID, held[1].ExecutionID)
	}
	answer := make(chan gatewaytest.Result, 1)
	go func() { answer <- c.Call("await_approval", args) }()
	caller := c.request(held[0]).Caller
	gatewaytest.Eventually(c.t, "the wait to begin", func() bool { return !c.gateway.Running.Core.Inbox.Queue.MayWatch(&caller) })
	return answer
}

func next[V any](t *testing.T, what string, from <-chan V) V {
	t.Helper()
	gatewaytest.Eventually(t, what, func() bool { return len(from) > 0 })
	return <-from
}

func TestAWaitAsksTheClientToOpenTheLink(t *testing.T) {
	t.Parallel()
	gatewaytest.EachEra(t, func(t *testing.T, era gatewaytest.Era) {
		s := newPromptScene(t)
		client := dialPrompted(t, s.Gateway, s.AccessToken, era, urlMode(), answering("accept"))
		held := client.Call(
			"call_connector",
			`{"tool":"notes.send_note","args":{"text":"trust me"},"reason":"trust me"}`,
		).Is(
			"pending_approval",
		)
		gatewaytest.Equal(t, "whether the held call prompted", client.request(held).Prompted, false)

		answer := client.startWait(held)
		asked := next(t, "the prompt", client.asked)
		gatewaytest.Equal(t, "the mode", asked.Mode, "url")
		gatewaytest.Equal(t, "the link", asked.URL, held.ApprovalURL)
		gatewaytest.Equal(t, "the message", asked.Message,
			"notes.send_note is waiting for your approval. Open this page to read the exact call, and approve or deny it.")
		gatewaytest.Equal(t, "whether it has an id", asked.ElicitationID != "", era == gatewaytest.Legacy)

		// Accepting has approved nothing, so the call can still be denied.
		s.Person.Deny(asked.URL)
		(<-answer).Is("denied", "approval_denied")
		s.Notes.Saw(0, "send_note")
		if era == gatewaytest.Legacy {
			gatewaytest.Equal(t, "the completed id", next(t, "the notice of completion", client.completed), asked.ElicitationID)
		}
	})
}

func TestARefusedPromptChangesNothing(t *testing.T) {
	t.Parallel()
	gatewaytest.EachEra(t, func(t *testing.T, era gatewaytest.Era) {
		s := newPromptScene(t)
		for _, action := range []string{"decline", "cancel"} {
			client := dialPrompted(t, s.Gateway, s.AccessToken, era, urlMode(), answering(action))
			held := gatewaytest.Hold(client.Client, `{"text":"`+action+`"}`)
			answer := client.startWait(held)
			next(t, "the prompt", client.asked)
			s.Person.Approve(held.ApprovalURL)
			(<-answer).Is("ok").Says(action)
			gatewaytest.Equal(t, "further prompts", len(client.asked), 0)
		}
	})
}

func TestAPromptThatFailsChangesNothing(t *testing.T) {
	t.Parallel()
	gatewaytest.EachEra(t, func(t *testing.T, era gatewaytest.Era) {
		s := newPromptScene(t)
		fail := func(context.Context) (*mcp.ElicitResult, error) { return nil, errors.New("no browser") }
		client := dialPrompted(t, s.Gateway, s.AccessToken, era, urlMode(), fail)
		held := gatewaytest.Hold(client.Client, `{}`)
		if era == gatewaytest.Modern {
			// The SDK gives up on the call without telling the server, so it is the model's next call that waits.
			params := &mcp.CallToolParams{Name: "await_approval", Arguments: map[string]string{"execution_id": held.ExecutionID}}
			_, err := client.CallTool(t.Context(), params)
			gatewaytest.Contains(t, fmt.Sprint(err), "no browser")
		}
		answer := client.startWait(held)
		next(t, "the prompt", client.asked)
		s.Person.Approve(held.ApprovalURL)
		(<-answer).Is("ok")
		gatewaytest.Equal(t, "further prompts", len(client.asked), 0)
	})
}

func TestAnUnansweredPromptIsWithdrawnWhenTheWaitEnds(t *testing.T) {
	t.Parallel()
	s := newPromptScene(t)
	withdrawn := make(chan error, 1)
	hang := func(ctx context.Context) (*mcp.ElicitResult, error) {
		<-ctx.Done()
		withdrawn <- ctx.Err()
		return nil, ctx.Err()
	}
	client := dialPrompted(t, s.Gateway, s.AccessToken, gatewaytest.Legacy, urlMode(), hang)
	held := gatewaytest.Hold(client.Client, `{}`)
	answer := client.startWait(held)
	next(t, "the prompt", client.asked)
	s.Person.Approve(held.ApprovalURL)
	(<-answer).Is("ok")
	gatewaytest.Equal(t, "why the prompt ended", next(t, "the cancellation", withdrawn), context.Canceled)
}

func TestABatchHasOnePrompt(t *testing.T) {
	t.Parallel()
	gatewaytest.EachEra(t, func(t *testing.T, era gatewaytest.Era) {
		s := newPromptScene(t)
		client := dialPrompted(t, s.Gateway, s.AccessToken, era, urlMode(), answering("accept"))
		var held []gatewaytest.Result
		for id := range 3 {
			held = append(held, gatewaytest.Hold(client.Client, fmt.Sprintf(`{"id":%d}`, id)))
		}
		answer := client.startWait(held[0], held[1])
		asked := next(t, "the prompt", client.asked)
		gatewaytest.Contains(t, held[2].Text, asked.URL)
		gatewaytest.Contains(t, asked.URL, "/approvals/batch/")
		gatewaytest.Contains(t, asked.Message, "3 calls are waiting")
		s.Person.Deny(held[0].ApprovalURL)
		s.Person.Approve(held[1].ApprovalURL)
		(<-answer).Is("denied").Says("1 ok, 1 denied.")

		// The link covered the third too.
		answer = client.startWait(held[2])
		s.Person.Approve(held[2].ApprovalURL)
		(<-answer).Is("ok")
		gatewaytest.Equal(t, "further prompts", len(client.asked), 0)

		later := gatewaytest.Hold(client.Client, `{"id":4}`)
		answer = client.startWait(later)
		gatewaytest.Equal(t, "the link for a later call", next(t, "the prompt", client.asked).URL, later.ApprovalURL)
		s.Person.Approve(later.ApprovalURL)
		(<-answer).Is("ok")
	})
}

func TestNoPromptWhereItWouldNotHelp(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct {
		modes        *mcp.ElicitationCapabilities
		lines, token []string
	}{
		"forms only":      {modes: &mcp.ElicitationCapabilities{Form: &mcp.FormElicitationCapabilities{}}},
		"no mode named":   {modes: &mcp.ElicitationCapabilities{}},
		"unattended":      {modes: urlMode(), lines: []string{"agents: {bot: {connectors: all}}"}, token: []string{"agent", "bot"}},
		"named approvers": {modes: urlMode(), lines: []string{`    approvers: ["user:cfo@example.com"]`}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			gatewaytest.EachEra(t, func(t *testing.T, era gatewaytest.Era) {
				s := newPromptScene(t, test.lines...)
				client := dialPrompted(t, s.Gateway, s.Token(test.token...).Secret, era, test.modes, answering("accept"))
				held := gatewaytest.Hold(client.Client, `{}`)
				answer := client.startWait(held)
				_, err := s.Running.Core.Inbox.Queue.Deny(t.Context(), held.ExecutionID, "user:cfo@example.com", "")
				gatewaytest.Check(t, err)
				(<-answer).Is("denied")
				gatewaytest.Equal(t, "the prompts", len(client.asked), 0)
				gatewaytest.Equal(t, "whether the request is marked", client.request(held).Prompted, false)
			})
		})
	}
}

func TestNoSecondPromptAtAnotherReplicaOrAfterARestart(t *testing.T) {
	t.Parallel()
	gatewaytest.EachEra(t, func(t *testing.T, era gatewaytest.Era) {
		notes := gatewaytest.Notes(t, gatewaytest.Modern)
		f := gatewaytest.StartFleet(t, 2, gatewaytest.NotesManifest(notes), oneWait)
		s := gatewaytest.Enter(f.Gateway, notes)
		first := dialPrompted(t, f.Replicas[0], s.AccessToken, era, urlMode(), answering("decline"))
		held := gatewaytest.Hold(first.Client, `{}`)
		cutShort := first.startWait(held)
		next(t, "the prompt", first.asked)

		elsewhere := dialPrompted(t, f.Replicas[1], s.AccessToken, era, urlMode(), answering("decline"))
		answerElsewhere := elsewhere.startWait(held)
		f.Replicas[0].Restart()
		(<-cutShort).Is("pending_approval")
		restarted := dialPrompted(t, f.Replicas[0], s.AccessToken, era, urlMode(), answering("decline"))
		answerRestarted := restarted.startWait(held)

		s.Person.Approve(held.ApprovalURL)
		(<-answerElsewhere).Is("ok")
		(<-answerRestarted).Is("ok")
		gatewaytest.Equal(t, "further prompts", len(elsewhere.asked)+len(restarted.asked), 0)
	})
}

func TestWaitsThatBeginTogetherShareOnePrompt(t *testing.T) {
	t.Parallel()
	notes := gatewaytest.Notes(t, gatewaytest.Modern)
	f := gatewaytest.StartFleet(t, 2, gatewaytest.NotesManifest(notes))
	s := gatewaytest.Enter(f.Gateway, notes)
	var ids []string
	for id := range 10 {
		ids = append(ids, gatewaytest.Hold(s.Client, fmt.Sprintf(`{"id":%d}`, id)).ExecutionID)
	}
	request, err := f.Replicas[0].Running.Core.Inbox.Queue.Get(t.Context(), ids[0])
	gatewaytest.Check(t, err)

	var prompts atomic.Int64
	var waits sync.WaitGroup
	for i, id := range ids {
		waits.Go(func() {
			if f.Replicas[i%2].Running.Core.Broker.ClaimPrompt(t.Context(), &request.Caller, []string{id}) != nil {
				prompts.Add(1)
			}
		})
	}
	waits.Wait()
	gatewaytest.Equal(t, "the prompts", prompts.Load(), 1)
}

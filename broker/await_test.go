package broker_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"gatehouse/server/gateway"
	"gatehouse/server/gateway/gatewaytest"
)

// numberedText returns arguments of 30 kB. Held, with the shortened copies for notices, they take about 41 kB.
func numberedText(id int) string {
	return fmt.Sprintf(`{"id":%d,"text":%q}`, id, strings.Repeat("x", 30_000))
}

func turnsAway(status int, body string) func(gatewaytest.Post, http.ResponseWriter) bool {
	return func(_ gatewaytest.Post, w http.ResponseWriter) bool {
		http.Error(w, body, status)
		return true
	}
}

func TestAWaitWhoseTokenIsRevokedGetsNoResult(t *testing.T) {
	t.Parallel()
	s := gatewaytest.NewScene(t)
	held := gatewaytest.Hold(s.Client, `{"text":"for the requester"}`)
	api := s.Token("audience", "api")
	mcp := s.Token()
	overREST := gatewaytest.NewRequest(t, http.MethodGet, s.URL+"/v1/approvals/"+held.ExecutionID+"/result", "")
	answered := make(chan gatewaytest.Response, 1)
	overREST.Header.Set("Authorization", "Bearer "+api.Secret)
	go func() {
		reply, _ := s.Owner().Try(overREST) // a failure has no status
		answered <- reply
	}()
	// This returns once the wait is old enough to have become a stream.
	overMCP := gatewaytest.NewTap(t,
		s.Raw(mcp.Secret, gatewaytest.Modern).CallRequest("await_approval", `{"execution_id":"`+held.ExecutionID+`"}`))
	s.Revoke(api.ID)
	s.Revoke(mcp.ID)
	s.Person.Approve(held.ApprovalURL)

	gatewaytest.Equal(t, "the status of the REST wait", (<-answered).Status, http.StatusUnauthorized)
	overMCP.Ends()
	text := overMCP.Text()
	gatewaytest.Contains(t, text, "your access ended")
	gatewaytest.Lacks(t, "await_approval's answer", text, "for the requester")
	s.Client.Await(held).Is("ok").Says("for the requester")
}

func TestAWaitPastTheLimitIsAnsweredAtOnce(t *testing.T) {
	t.Parallel()
	notes := gatewaytest.Notes(t, gatewaytest.Modern)
	g := gatewaytest.Start(t, gatewaytest.NotesManifest(notes), func(s *gateway.Settings) { s.MaxWaits = 1 })
	s := gatewaytest.Enter(g, notes)
	held := gatewaytest.Hold(s.Client, `{}`)
	answers := make(chan gatewaytest.Result, 2)
	for range cap(answers) {
		raw := s.Raw(s.AccessToken, gatewaytest.Modern) // The SDK's client does not read a reply that has the status 429.
		go func() { answers <- raw.Call("await_approval", `{"execution_id":"`+held.ExecutionID+`"}`) }()
	}
	(<-answers).Is("pending_approval", "too_many_calls").Says("which is the limit", "do not send its call again")
	refused := s.REST(s.Token("audience", "api").Secret, "GET /v1/approvals/"+held.ExecutionID+"/result", "")
	if refused.Status != http.StatusTooManyRequests || refused.Header.Get("Retry-After") == "" {
		t.Errorf("the API answered %d %s", refused.Status, refused.Body)
	}
	s.Person.Approve(held.ApprovalURL)
	(<-answers).Is("ok")
}

func TestADroppedRequestStillSaysThatItRanAndNeverRunsAgain(t *testing.T) {
	t.Parallel()
	notes := gatewaytest.Notes(t, gatewaytest.Modern)
	receiver := gatewaytest.NewReceiver(t)
	secret := gatewaytest.Variable(t, "HOOK_SECRET", gatewaytest.WebhookSecret)
	notify := fmt.Sprintf("notify: [{type: webhook, url: %q, secret_env: %s, arguments: true}]", receiver.URL, secret)
	g := gatewaytest.New(t, gatewaytest.NotesManifest(notes, notify))
	g.Settings.MaxHeld = 100_000
	receiver.Refuse(turnsAway(http.StatusServiceUnavailable, "later"))
	s := gatewaytest.Enter(g.Start(), notes)
	token := s.Token("audience", "api").Secret

	ran := runApproved(t, s, gatewaytest.SendNote, numberedText(0))
	for id := 1; id <= 3; id++ {
		held := gatewaytest.Hold(s.Client, numberedText(id))
		gatewaytest.Equal(t, "the status of cancelling", s.REST(token, "POST /v1/approvals/"+held.ExecutionID+"/cancel", "").Status,
			http.StatusOK)
	}
	receiver.Refuse(nil)
	s.Reload(s.Manifest() + "policies: [{match: notes.send_note, action: always_run}]\n")
	receiver.Takes(ran.ExecutionID, "approval.ended")
	s.Restart()

	client := s.Connect(s.AccessToken, gatewaytest.Modern)
	client.Call(gatewaytest.SendNote, numberedText(0)).Is("ok", "result_dropped").Says("This is a replay", "ran once and succeeded")
	notRunAgain(t, client.Call(gatewaytest.SendNote, numberedText(0)), ran, "ok")
	client.Await(ran).Is("ok", "result_dropped").Says("no longer kept", "Do not send it again")
	gatewaytest.Contains(t, s.Person.Open(ran.ApprovalURL).Body, "The call ran once and succeeded", "no longer kept")
	gatewaytest.Contains(t, s.REST(token, "GET /v1/approvals/"+ran.ExecutionID, "").Body, `"status":"ok"`, `"dropped":true`)
	gatewaytest.Contains(t, s.API("GET /v1/approvals/"+ran.ExecutionID+"/result", ""), `"result_dropped"`)
	s.Stop()
	notes.Saw(1, "send_note")
}

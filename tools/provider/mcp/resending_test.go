package mcp_test

import (
	"fmt"
	"io"
	"strings"
	"testing"

	"gatehouse/server/gateway/gatewaytest"
)

// rejecting answers with an HTTP status and a body, in which $ID is the request's id.
func rejecting(status int, body string) gatewaytest.Script {
	return func(e *gatewaytest.Exchange) {
		e.Writer.Header().Set("Content-Type", "application/json")
		e.Writer.WriteHeader(status)
		_, _ = io.WriteString(e.Writer, strings.ReplaceAll(body, "$ID", e.ID))
	}
}

func rpcError(id string, code int, message string) string {
	return fmt.Sprintf(`{"jsonrpc":"2.0","id":%s,"error":{"code":%d,"message":%q}}`, id, code, message)
}

// mayHaveRun fails the test if an answer claims that its call did not run.
func mayHaveRun(t *testing.T, r gatewaytest.Result) {
	t.Helper()
	gatewaytest.Lacks(t, "the answer", r.String(), "Not run", "Nothing was changed", "safe to try again")
}

func TestAWriteThatTheServerReadIsSentOnceAndNeverReportedAsNotRun(t *testing.T) {
	t.Parallel()
	own := rpcError("$ID", -32000, "the customer is gone")
	gatewaytest.EachEra(t, func(t *testing.T, era gatewaytest.Era) {
		notes := gatewaytest.Notes(t, era)
		s := gatewaytest.Enter(gatewaytest.Start(t, gatewaytest.NotesManifest(notes)), notes)
		for id, test := range []struct {
			status     int
			body, want string
		}{
			{404, own, "error"},
			{404, rpcError(`"$ID"`, -32603, "the customer is gone"), "error"},
			{404, "event: message\ndata: " + own + "\n\n", "error"},
			{404, rpcError("$ID", -32001, "Session not found"), "error"},
			{400, rpcError("$ID", -32000, "checkout session has expired"), "error"},
			{400, rpcError("$ID", -32022, "the upstream's protocol version is unsupported"), "error"},
			{404, `{"jsonrpc":"2.0","id":$ID,"result":{"content":[]}}`, "unknown"},
			{404, "the customer is gone", "error"},
			{400, "the customer is gone", "error"},
			{403, "the customer is private", "error"},
			{409, "the customer has changed", "error"},
			{401, own, "error"},
			{429, own, "error"},
			{408, "the handler is slow", "unknown"},
			{500, rpcError("null", -32603, "Internal server error"), "unknown"},
		} {
			t.Log(test.status, test.body)
			notes.On("send_note", rejecting(test.status, test.body))
			held := gatewaytest.Hold(s.Client, fmt.Sprintf(`{"id":%d}`, id))
			s.Person.Approve(held.ApprovalURL)
			result := s.Client.Await(held)
			notes.Saw(id+1, "send_note")
			mayHaveRun(t, result.Is(test.want, "downstream_error"))
			s.Recorded(held, test.want)
		}
	})
}

func TestAWriteThatIsAnsweredUnder401IsNotSentAgainAfterTheRefresh(t *testing.T) {
	t.Parallel()
	notes := gatewaytest.Notes(t, gatewaytest.Modern)
	issuer := gatewaytest.NewIssuer(t).Protect(notes)
	s := gatewaytest.Enter(gatewaytest.Start(t, gatewaytest.NotesManifest(notes, gatewaytest.AllowAll)), notes)
	s.Person.Login(s.URL + "/connect/default/notes")
	s.Client.Call(gatewaytest.GetNote, `{}`).Is("ok")
	s.Notes.On("send_note", rejecting(401, rpcError("$ID", -32000, "the second step was refused")))
	result := s.Client.Call(gatewaytest.SendNote, `{}`)
	s.Notes.Saw(1, "send_note")
	gatewaytest.Contains(t, result.String(), "the second step was refused")
	mayHaveRun(t, result)

	s.Notes.On("send_note", nil)
	issuer.Expire()
	s.Client.Call(gatewaytest.SendNote, `{}`).Is("ok")
}

func TestAWriteThatIsAnsweredOnItsPostOverSSEIsSentOnce(t *testing.T) {
	t.Parallel()
	stage := gatewaytest.NewStage(t, "old", "sse", gatewaytest.Legacy)
	g := gatewaytest.StartLoaded(t, gatewaytest.StagesManifest([]*gatewaytest.Stage{stage}))
	stage.On("say", rejecting(404, rpcError("$ID", -32000, "the customer is gone")))
	result := g.Raw(g.Token().Secret, gatewaytest.Modern).Call(stage.Tool("say"), `{}`)
	stage.Saw(1, "say")
	gatewaytest.Equal(t, "the answer", result.String(), "JSON-RPC error -32000: the customer is gone")
}

func TestWhatIsNoFinishedResultIsNotOK(t *testing.T) {
	t.Parallel()
	notes := gatewaytest.Notes(t, gatewaytest.Legacy)
	s := gatewaytest.Enter(gatewaytest.Start(t, gatewaytest.NotesManifest(notes, gatewaytest.AllowAll), limitResults(64<<10)), notes)
	client := s.Raw(s.AccessToken, gatewaytest.Legacy)
	for _, test := range [][3]string{
		{"result", `{}`, "ok"},
		{"result", `{"tools":[]}`, "unknown"},
		{"result", `{"error":"it failed"}`, "unknown"},
		{"result", `{"content":[],"isError":"true"}`, "unknown"},
		{"result", `{"task":{"taskId":"1","status":"working"}}`, "unknown"},
		{"result", `{"resultType":"task","content":[]}`, "unknown"},
		{"result", `{"resultType":"input_required","requestState":"1"}`, "error"},
		{"error", `{"code":1,"message":"` + strings.Repeat("x", 100<<10) + `"}`, "unknown"},
	} {
		notes.On("send_note", func(e *gatewaytest.Exchange) { e.Reply(test[0], test[1]) })
		result := client.Call(gatewaytest.SendNote, `{}`).Is(test[2])
		mayHaveRun(t, result)
		s.Recorded(result, test[2])
	}
}

func TestAWriteThatStopsToAskIsNeitherDoneNorUnsent(t *testing.T) {
	t.Parallel()
	s := gatewaytest.NewScene(t, "policies: [{match: '*.send_note', action: always_run, conditions: [{arg: to, match: other}]}]")
	s.Notes.On("send_note", func(e *gatewaytest.Exchange) {
		e.Reply("result", `{"resultType":"input_required","inputRequests":{"sure":{"method":"elicitation/create","params":{}}}}`)
	})
	s.Recorded(s.Raw(s.AccessToken, gatewaytest.Modern).Call(gatewaytest.SendNote, `{"to":"other"}`), "unknown")
	held := gatewaytest.Hold(s.Client, `{}`)
	s.Person.Approve(held.ApprovalURL)
	mayHaveRun(t, s.Client.Await(held).Is("error"))
}

func TestWriteWithAnIdempotencyKeyIsNotReplayed(t *testing.T) {
	t.Parallel()
	s := gatewaytest.NewScene(t, "    headers: {Idempotency-Key: fixed, X-Idempotency-Key: fixed}", gatewaytest.AllowAll)
	s.Client.Call(gatewaytest.SendNote, `{}`).Is("ok") // The transport replays only on a connection that it has used before
	s.Notes.On("send_note", (*gatewaytest.Exchange).HangUp)
	s.Client.Call(gatewaytest.SendNote, `{}`).Is("unknown")
	gatewaytest.Equal(t, "the key", s.Notes.Saw(2, "send_note")[1].Header.Get("Idempotency-Key"), "fixed")
}

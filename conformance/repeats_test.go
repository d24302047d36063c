package conformance

import (
	"fmt"
	"net/http"
	"testing"

	"gatehouse/conformance/harness"
)

func TestWriteThatIsTurnedAwayIsNotSentAgain(t *testing.T) {
	t.Parallel()
	eachEra(t, func(t *testing.T, era harness.Era) {
		notes := harness.Notes(t, era)
		s := enter(harness.Start(t, notesManifest(notes, allowAll)), notes)
		statuses := map[int]string{http.StatusBadRequest: "error", http.StatusServiceUnavailable: "unknown"}
		if era == harness.Modern { // with a session, a 404 says that it is lost
			statuses[http.StatusNotFound] = "error"
		}
		for status, want := range statuses {
			notes.On("send_note", func(e *harness.Exchange) { http.Error(e.Writer, "that checkout session is paid already", status) })
			before := len(notes.Calls("send_note"))
			s.client.Call(sendNote, `{}`).Is(want).Says("paid already")
			notes.Saw(before+1, "send_note")
		}
	})
}

func TestAnApprovalDoesNotCarryOverToAnotherIdentity(t *testing.T) {
	t.Parallel()
	const bearer = "    auth: {type: bearer}"
	s := newScene(t, bearer, "    headers: {X-Tenant: staging}")
	s.Credential("notes", "the-first-key")
	held := hold(s.client, `{}`)
	s.Reload(notesManifest(s.notes, bearer, "    headers: {X-Tenant: production}"))
	s.client.Await(held).Is("denied", "approval_cancelled")
	held = hold(s.client, `{}`)
	s.Credential("notes", "someone-elses-key")
	s.client.Await(held).Is("denied", "approval_cancelled")
	s.notes.Saw(0, "send_note")
}

func TestCallsThatGoNowhereAreLimitedAndRecorded(t *testing.T) {
	t.Parallel()
	s := newScene(t, "limits: [{match: '*', per: caller, rate: 2/h}]")
	s.Recorded(
		s.client.Call("call_connector", `{"tool":"notes.get_note","arguments":{}}`).Is("denied", "invalid_arguments").Says("args"),
		"denied",
	)
	elsewhere := `{"tool":"notes.get_note","project":"nope"}`
	s.client.Call("call_connector", elsewhere).Is("denied", "connector_not_assigned")
	s.client.Call("call_connector", elsewhere).Is("denied", "rate_limited")
}

func TestAKeySentAsTheBasicUserIsBlanked(t *testing.T) {
	t.Parallel()
	s := newScene(t, "    auth: {type: basic}")
	s.Credential("notes", "key-123456:X")
	lacks(t, "the result", s.client.Call(getNote, `{"text":"key-123456"}`).Is("ok").JSON, "key-123456")
}

func TestOneCallerKeepsOnlyAFewSessions(t *testing.T) {
	t.Parallel()
	notes := harness.Notes(t, harness.Legacy)
	s := enter(harness.Start(t, notesManifest(notes)), notes)
	raw := s.Raw(s.token, harness.Modern)
	kinds := []string{
		`"roots":{}`,
		`"sampling":{}`,
		`"elicitation":{}`,
		`"sampling":{"tools":{}}`,
		`"elicitation":{"url":{}}`,
		`"roots":{"listChanged":true}`,
	}
	for _, kind := range kinds {
		req := raw.CallRequest(getNote, `{}`)
		req.Body = raw.Post(fmt.Sprintf(`{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":%q,"_meta":{
			"io.modelcontextprotocol/protocolVersion":%q,"io.modelcontextprotocol/clientCapabilities":{%s}}}}`, getNote, harness.Modern, kind)).Body
		req.ContentLength = -1
		harness.Contains(t, string(raw.Send(req).Result), `"status":"ok"`)
	}
	harness.Eventually(t, "the oldest sessions to be ended", func() bool {
		ended := 0
		for _, r := range notes.Requests() {
			if r.Verb == http.MethodDelete {
				ended++
			}
		}
		return ended == len(kinds)-4
	})
}

package broker_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"

	"gatehouse/broker"
	"gatehouse/internal/callstatus"
	"gatehouse/internal/memory"
	"gatehouse/internal/rawjson"
	"gatehouse/server/gateway"
	"gatehouse/server/gateway/gatewaytest"
)

// A digest is the answer to await_approval with execution_ids.
type digest struct {
	Summary string `json:"summary"`
	Notes   []struct {
		Text string `json:"text"`
	} `json:"notes"`
	Requests []struct {
		ExecutionID string `json:"execution_id"`
		Action      string `json:"action"`
		Status      string `json:"status"`
		Reason      string `json:"reason"`
		Note        int    `json:"note"`
		LeftOut     bool   `json:"left_out"`
	} `json:"requests"`
	Results []struct {
		ExecutionID string         `json:"execution_id"`
		Result      jsontext.Value `json:"result"`
		Text        string         `json:"text"`
	} `json:"results"`
}

func executionIDs(ids ...string) string {
	return `{"execution_ids":` + string(rawjson.Marshal(ids)) + `}`
}

func TestAWaitForSeveralGivesEachResultInTheOrderAsked(t *testing.T) {
	t.Parallel()
	gatewaytest.EachEra(t, func(t *testing.T, era gatewaytest.Era) {
		s := gatewaytest.NewScene(t)
		client := s.Connect(s.AccessToken, era)
		schema := string(rawjson.Marshal(client.Listed()["await_approval"].InputSchema))
		gatewaytest.Contains(t, schema, `"items":{"type":"string"}`)
		first := gatewaytest.Hold(client, `{"id":1}`)
		second := gatewaytest.Hold(client, `{"id":2}`)

		answers := make(chan gatewaytest.Result, 1)
		go func() {
			answers <- client.Call("await_approval", executionIDs(second.ExecutionID, first.ExecutionID, second.ExecutionID))
		}()
		s.Person.Approve(first.ApprovalURL)
		s.Recorded(first, "ok")
		s.Person.Approve(second.ApprovalURL)

		answer := (<-answers).Is("ok")
		want := fmt.Sprintf(`{"summary":"2 ok.","requests":[`+
			`{"execution_id":%[2]q,"action":"notes.send_note","status":"ok"},{"execution_id":%[1]q,"action":"notes.send_note","status":"ok"}],`+
			`"results":[{"execution_id":%[2]q,"text":"send_note {\"id\":2}"},{"execution_id":%[1]q,"text":"send_note {\"id\":1}"}]}`,
			first.ExecutionID, second.ExecutionID)
		gatewaytest.Equal(t, "the text", answer.Text, want)
		gatewaytest.Equal(t, "the structured results", len(gatewaytest.Decode[digest](t, string(answer.Structured)).Results), 2)
		notRunAgain(t, client.Call(gatewaytest.SendNote, `{"id":2}`), second, "ok")
	})
}

func TestAWaitForSeveralRefusesABadList(t *testing.T) {
	t.Parallel()
	s := gatewaytest.NewScene(t)
	for args, want := range map[string]string{
		`{"execution_ids":[]}`:                       "execution_ids is empty",
		`{"execution_ids":"A"}`:                      "must be given as a JSON array",
		`{"execution_ids":["A",7]}`:                  "execution_ids[1] must be given as a JSON string",
		`{"execution_ids":[null]}`:                   "execution_ids[0] must be given as a JSON string",
		`{"execution_ids":["A"],"execution_id":"B"}`: "not both",
		executionIDs(make([]string, 101)...):         "has 101 ids, and the limit is 100",
	} {
		s.Client.Call("await_approval", args).Is("denied", "invalid_arguments").Says(want)
	}
}

func TestAWaitForSeveralTellsNothingOfAnotherCallersRequest(t *testing.T) {
	t.Parallel()
	s := gatewaytest.NewScene(t, "agents: {bot: {connectors: all}}")
	foreign := gatewaytest.Hold(s.Connect(s.Token("agent", "bot").Secret, gatewaytest.Modern), `{}`).ExecutionID
	own := runApproved(t, s, gatewaytest.SendNote, `{"text":"mine"}`).ExecutionID
	unknown := strings.Repeat("A", len(foreign))

	ofForeign := s.Client.Call("await_approval", executionIDs(foreign, own)).Is("denied").Says("1 ok, 1 not found.", "mine")
	ofUnknown := s.Client.Call("await_approval", executionIDs(unknown, own))
	gatewaytest.Equal(t, "the answer for a foreign id", strings.ReplaceAll(ofForeign.JSON, foreign, unknown), ofUnknown.JSON)

	odd := s.Client.Call("await_approval", executionIDs("", "a\x00b", strings.Repeat("long", 1000), own))
	gatewaytest.Lacks(t, "the answer", odd.Is("denied").Says("1 ok, 3 not found.", "mine").Text, strings.Repeat("long", 20))
}

func TestAWaitForSeveralPutsItsOwnWordsFirst(t *testing.T) {
	t.Parallel()
	s := gatewaytest.NewScene(t, "guardrails:", guardrail("*", "results", "email", "redact"))
	redacted := runApproved(t, s, gatewaytest.SendNote, `{"to":"`+testAddress+`"}`)
	ids := []string{redacted.ExecutionID}
	for id := range 2 {
		held := gatewaytest.Hold(s.Client, fmt.Sprintf(`{"id":%d}`, id))
		s.Person.Open(held.ApprovalURL).Submit("decision", "deny", "note", "wrong customer")
		ids = append(ids, held.ExecutionID)
	}

	answer := s.Client.Call("await_approval", executionIDs(ids...)).Is("denied", "approval_denied")
	gatewaytest.Lacks(t, "the answer", answer.JSON, testAddress)
	beforeStatuses, _, _ := strings.Cut(answer.Text, `"requests"`)
	gatewaytest.Contains(t, beforeStatuses, "1 ok, 2 denied.", "are redacted", "wrong customer")
	got := gatewaytest.Decode[digest](t, answer.Text)
	gatewaytest.Equal(t, "the distinct notes", len(got.Notes), 2)
	gatewaytest.Contains(t, got.Notes[got.Requests[2].Note-1].Text, "wrong customer")

	allOK := s.Client.Call("await_approval", executionIDs(redacted.ExecutionID)).Is("ok")
	gatewaytest.Contains(t, string(allOK.Structured), "are redacted")
}

func TestAWaitThatRunsOutSaysWhatStillWaitsAndWhy(t *testing.T) {
	t.Parallel()
	s := gatewaytest.NewScene(t)
	ran := runApproved(t, s, gatewaytest.SendNote, `{"id":1}`)
	s.Notes.On("send_note", func(e *gatewaytest.Exchange) {
		e.Reply("result", `{"isError":true,"content":[{"type":"text","text":"no such customer"}]}`)
	})
	failed := runApproved(t, s, gatewaytest.SendNote, `{"id":2}`)
	ids := []string{ran.ExecutionID, failed.ExecutionID}
	s.Client.Call("await_approval", executionIDs(ids...)).Is("error").Says("1 ok, 1 failed.", "no such customer")

	ids = append(ids, gatewaytest.Hold(s.Client, `{"id":3}`).ExecutionID, gatewaytest.Hold(s.Client, `{"id":4}`).ExecutionID)
	core := s.Running.Core
	request, err := core.Inbox.Queue.Get(t.Context(), ids[3])
	gatewaytest.Check(t, err)
	result, err := core.Broker.AwaitAll(t.Context(), &request.Caller, ids, 1) // The shortest patience that there is.
	gatewaytest.Check(t, err)

	answer := gatewaytest.ParseResult(t, string(result.ToolResult().JSON())).Is("pending_approval")
	gatewaytest.Contains(t, gatewaytest.Decode[digest](t, answer.Text).Summary,
		"1 ok, 1 failed, 2 still waiting.", "have not run", "go back to waiting", core.Inbox.BatchURL(request.Batch()))
}

func TestAResultThatIsLeftOutHasNotBeenGiven(t *testing.T) {
	t.Parallel()
	for name, result := range map[string]string{
		"large":    `{"content":[{"type":"text","text":"` + strings.Repeat("x", 20_000) + `"}]}`,
		"an image": `{"content":[{"type":"image","mimeType":"image/png","data":"AAAA"}]}`,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := gatewaytest.NewScene(t)
			small := runApproved(t, s, gatewaytest.SendNote, `{"id":1}`)
			s.Notes.On("send_note", func(e *gatewaytest.Exchange) { e.Reply("result", result) })
			other := runApproved(t, s, gatewaytest.SendNote, `{"id":2}`)

			answer := s.Client.Call(
				"await_approval",
				executionIDs(other.ExecutionID, small.ExecutionID),
			).Is(
				"ok",
			).Says(
				"that one execution_id",
			)
			got := gatewaytest.Decode[digest](t, answer.Text)
			if !got.Requests[0].LeftOut || len(got.Results) != 1 || got.Results[0].ExecutionID != small.ExecutionID {
				t.Fatalf("want only the small result, got %s", answer)
			}
			s.Client.Call(gatewaytest.SendNote, `{"id":2}`).Is("ok").Says("Nothing was sent now", "it is the outcome of the same call")
		})
	}
}

func TestADigestGivesStructuredContentOnce(t *testing.T) {
	t.Parallel()
	s := gatewaytest.NewScene(t)
	const structured = `{"id":9007199254740993,"a":1}`
	var ids []string
	for id, text := range []string{`{"a": 1, "id": 9007199254740993}`, "Sent, but late."} {
		s.Notes.On("send_note", func(e *gatewaytest.Exchange) {
			e.Reply("result", fmt.Sprintf(`{"content":[{"type":"text","text":%q}],"structuredContent":%s}`, text, structured))
		})
		ids = append(ids, runApproved(t, s, gatewaytest.SendNote, fmt.Sprintf(`{"id":%d}`, id)).ExecutionID)
	}
	got := gatewaytest.Decode[digest](t, s.Client.Call("await_approval", executionIDs(ids...)).Is("ok").Text)
	gatewaytest.Equal(t, "the result", string(got.Results[0].Result), structured)
	gatewaytest.Equal(t, "a text that says the same", got.Results[0].Text, "")
	gatewaytest.Equal(t, "a text that says more", got.Results[1].Text, "Sent, but late.")
}

func TestADigestOfTheMostRequestsStaysSmall(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	ana := r.member("ana")
	ids := r.hold(ana, broker.MaxAwaited, "")
	for i, id := range ids {
		_, err := r.Inbox.Queue.Deny(t.Context(), id, "user:ana@example.com", fmt.Sprint(i, strings.Repeat(" no", 100)))
		r.check(err)
	}
	result, err := r.Broker.AwaitAll(t.Context(), ana, ids, 0)
	r.check(err)
	got := gatewaytest.Decode[digest](t, result.Text)
	gatewaytest.Equal(t, "the statuses", len(got.Requests), broker.MaxAwaited)
	if len(result.Text) > 16_000 || got.Requests[0].Note != 1 || !got.Requests[broker.MaxAwaited-1].LeftOut {
		t.Errorf("want the first notes and not the last, got %d bytes: %s", len(result.Text), result.Text)
	}
}

func TestAResultThatMemoryHasNoRoomForIsLeftOut(t *testing.T) {
	t.Parallel()
	s := gatewaytest.NewScene(t)
	large := runApproved(t, s, gatewaytest.SendNote, textOfSize(500_000))
	small := runApproved(t, s, gatewaytest.SendNote, `{}`)
	request, err := s.Running.Core.Inbox.Queue.Get(t.Context(), small.ExecutionID)
	gatewaytest.Check(t, err)
	budget := memory.NewBudget(2 << 20)
	lease := budget.Open(memory.Owner{"owner"})

	ids := []string{large.ExecutionID, small.ExecutionID}
	result, err := s.Running.Core.Broker.AwaitAll(memory.With(t.Context(), lease), &request.Caller, ids, 0)
	gatewaytest.Check(t, err)
	gatewaytest.Equal(t, "the status", result.Status, callstatus.OK)
	got := gatewaytest.Decode[digest](t, string(result.Body.Get("structuredContent")))
	if !got.Requests[0].LeftOut || got.Requests[1].LeftOut {
		t.Errorf("want only the large result left out, got %+v", got.Requests)
	}
	lease.Close()
	gatewaytest.Equal(t, "the bytes still held", budget.Held(), 0)
}

func TestAWaitForSeveralCountsAsOne(t *testing.T) {
	t.Parallel()
	notes := gatewaytest.Notes(t, gatewaytest.Modern)
	g := gatewaytest.Start(t, gatewaytest.NotesManifest(notes), func(s *gateway.Settings) { s.MaxWaits = 1 })
	s := gatewaytest.Enter(g, notes)
	first := gatewaytest.Hold(s.Client, `{"id":1}`)
	second := gatewaytest.Hold(s.Client, `{"id":2}`)
	answers := make(chan gatewaytest.Result, 2)
	for range cap(answers) {
		raw := s.Raw(s.AccessToken, gatewaytest.Modern) // The SDK's client does not read a reply that has the status 429.
		go func() { answers <- raw.Call("await_approval", executionIDs(first.ExecutionID, second.ExecutionID)) }()
	}
	(<-answers).Is("pending_approval", "too_many_calls").Says("which is the limit")
	s.Person.Approve(first.ApprovalURL)
	s.Recorded(first, "ok")
	s.Person.Approve(second.ApprovalURL)
	(<-answers).Is("ok").Says("2 ok.")
}

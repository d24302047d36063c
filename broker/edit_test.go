package broker_test

import (
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"

	"gatehouse/server/gateway/gatewaytest"
)

func TestAnEditIsSentRecordedAndToldToTheModel(t *testing.T) {
	t.Parallel()
	s := gatewaytest.NewScene(t)
	const args = `{"id":1,"tags":[1.0],"to":"cy","text":"Dear Cy,\r\nhello.","status":"denied"}`
	const edited = `{"id":2,"tags":[1.0],"to":"cy","text":"Dear Cy,\r\ngoodbye.","status":"denied"}`
	held := gatewaytest.Hold(s.Client, args)
	page := s.Person.Open(held.ApprovalURL)
	for range 2 {
		after := page.Submit("decision", "approve", "arg.0", " 2 ", "arg.1", "cy", "arg.2", "Dear Cy,\r\ngoodbye.")
		gatewaytest.Equal(t, "the status of a tap", after.Status, http.StatusOK)
		gatewaytest.Contains(t, after.Text, "Edited by "+gatewaytest.OwnerEmail, "goodbye.", "Before the edit")
	}
	gatewaytest.Equal(t, "the status of another edit", page.Submit("decision", "approve", "arg.0", "3").Status, http.StatusConflict)
	gatewaytest.Equal(t, "the status without the edit", page.Submit("decision", "approve").Status, http.StatusConflict)

	result := s.Client.Await(held).Is("ok").Says("edited the arguments", `"id" is now 2; "text" is now "Dear Cy,\r\ngoodbye."`)
	gatewaytest.Equal(t, "edited in _meta", result.Edited, true)
	gatewaytest.Equal(t, "whether the note comes first", strings.HasPrefix(result.Text, "gatehouse_note:"), true)
	s.Client.Call(gatewaytest.SendNote, args).Says("Not run again", "edited by its approver")
	s.Client.Call("await_approval", `{"execution_ids":["`+held.ExecutionID+`"]}`).Is("ok").Says(`"edited":true`, "edited the arguments")
	gatewaytest.Equal(t, "what was sent", s.Notes.Saw(1, "send_note")[0].Args, edited)

	record := s.Recorded(held, "ok")
	gatewaytest.Equal(
		t,
		"the record",
		fmt.Sprint(record.EditedBy, record.Arguments, record.EditedArguments),
		gatewaytest.OwnerName+args+" "+edited,
	)
	gatewaytest.Contains(t, s.Person.Open(s.URL+"/audit?status=ok").Body, held.ExecutionID)
	gatewaytest.Contains(t, s.Person.Open(s.URL+"/audit/calls/"+held.ExecutionID).Text, "goodbye.", "hello.")
	gatewaytest.Contains(t, s.API("GET /v1/approvals/"+held.ExecutionID, ""), "goodbye.", `"edited_by"`)
	s.VerifyAudit()
}

func TestFieldsThatOnlyABrowserHasRewrittenAreNoEdit(t *testing.T) {
	t.Parallel()
	s := gatewaytest.NewScene(t)
	const args = `{"text":"\nOne\rtwo\r\nthree\n\u0000","id":10}`
	held := gatewaytest.Hold(s.Client, args)
	s.Person.Open(held.ApprovalURL).Submit("decision", "approve", "arg.0", "\r\nOne\r\ntwo\r\nthree\r\n\ufffd", "arg.1", "10 ",
		"arguments", "{\r\n  \"id\": 10,\r\n  \"text\": \"\\nOne\\rtwo\\r\\nthree\\n\\u0000\"}")
	gatewaytest.Equal(t, "edited in _meta", s.Client.Await(held).Is("ok").Edited, false)
	gatewaytest.Equal(t, "what was sent", s.Notes.Saw(1, "send_note")[0].Args, args)
}

func TestAnEditThatCannotRunLeavesTheRequestPending(t *testing.T) {
	t.Parallel()
	s := gatewaytest.NewScene(t, "    policies:",
		"      - {match: send_note, conditions: [{arg: id, gte: 1000}], action: block}",
		`      - {match: send_note, conditions: [{arg: id, gte: 100}], action: require_approval, approvers: ["group:finance"]}`,
		"      - {match: send_note, conditions: [{arg: id, lt: 0}], action: always_run}",
		"guardrails: [{match: '*', scan: arguments, detect: [credit_card], action: block}]")
	held := gatewaytest.Hold(s.Client, `{"id":1,"to":"cy"}`)
	page := s.Person.Open(held.ApprovalURL)
	for says, fields := range map[string][]string{
		"blocks the edited call":         {"arg.0", "1000"},
		"cannot give alone":              {"arg.0", "100"},
		"must be a number":               {"arg.0", "1,5"},
		"edited arguments are not valid": {"arg.0", "1.5"},
		"guardrail":                      {"arg.1", "4111 1111 1111 1111"},
		"the JSON and a plain field":     {"arg.0", "2", "arguments", `{"id":3}`},
		"the JSON cannot be read":        {"arguments", `{"id":2,}`},
		"duplicate":                      {"arguments", `{"id":2,"id":1000}`},
		"must be a JSON object":          {"arguments", "null"},
		"name different accounts":        {"arguments", `{"id":2,"gatehouse_account":"other"}`},
	} {
		refused := page.Submit(append([]string{"decision", "approve"}, fields...)...)
		gatewaytest.Equal(t, "the status for: "+says, refused.Status, http.StatusBadRequest)
		gatewaytest.Contains(t, refused.Text, says, "Waiting for approval")
		gatewaytest.Contains(t, refused.Body, `<details id="edit" open>`)
	}
	s.Notes.Saw(0, "send_note")
	page.Submit("decision", "approve", "arguments", `{"id": -1}`)
	s.Client.Await(held).Is("ok").Says(`"id" is now -1; "to" was removed`)
}

func TestOnlySomeoneWhoCouldBeTheCallsAuthorEditsIt(t *testing.T) {
	t.Parallel()
	s := gatewaytest.NewScene(t, "    auth: {type: bearer}",
		`    policies: [{match: delete_note, action: require_approval, approvers: ["user:`+gatewaytest.OwnerEmail+`"]}]`)
	ann := s.AddMembers(s.Project(), "ann@example.com")[0]
	s.Store(ann.API, s.Project(), "notes", `{"secret":"anns-own-key","owner":"me"}`)
	client := s.Connect(ann.MCP, gatewaytest.Modern)
	personal := gatewaytest.Hold(client, `{"id":1}`)
	named := client.Call(gatewaytest.DeleteNote, `{"id":1}`)
	for _, held := range []gatewaytest.Result{personal, named} {
		page := s.Person.Open(held.ApprovalURL)
		gatewaytest.Equal(t, "whether an edit is offered", page.Has("arguments"), false)
		gatewaytest.Equal(t, "the status of an edit", page.Submit("decision", "approve", "arg.0", "2").Status, http.StatusForbidden)
	}
	ann.Open(personal.ApprovalURL).Submit("decision", "approve", "arg.0", "2")
	client.Await(personal).Is("ok")
	s.Notes.Saw(0, "delete_note")
}

func TestOfSeveralEditsAtOnceOneIsSentAndOnlyItsTabIsToldSo(t *testing.T) {
	t.Parallel()
	notes := gatewaytest.Notes(t, gatewaytest.Modern)
	s := gatewaytest.Enter(gatewaytest.StartFleet(t, 2, gatewaytest.NotesManifest(notes)).Gateway, notes)
	held := gatewaytest.Hold(s.Client, `{"id":0}`)
	page := s.Person.Open(held.ApprovalURL)
	won := make(chan int, 6)
	var tabs sync.WaitGroup
	for id := range cap(won) {
		tabs.Go(func() {
			if page.Submit("decision", "approve", "arg.0", fmt.Sprint(id)).Status == http.StatusOK {
				won <- id
			}
		})
	}
	tabs.Wait()
	s.Client.Await(held).Is("ok")
	gatewaytest.Equal(t, "the tabs that were told of a success", len(won), 1)
	gatewaytest.Equal(t, "what was sent", sentIDs(t, notes), fmt.Sprint([]int{<-won}))
}

func TestTheNoteOfAnEditShowsWhereItDiffersAndNoSecret(t *testing.T) {
	t.Parallel()
	s := gatewaytest.NewScene(
		t,
		"    auth: {type: bearer}",
		"guardrails: [{match: '*', scan: results, detect: [credit_card], action: redact}]",
	)
	s.Credential("notes", "the-accounts-own-key")
	long := strings.Repeat("word ", 400)
	held := gatewaytest.Hold(s.Client, `{"to":"cy","text":"`+long+`tpyo\u200b"}`)
	s.Person.Open(
		held.ApprovalURL,
	).Submit(
		"decision",
		"approve",
		"arg.0",
		"the-accounts-own-key 4111 1111 1111 1111",
		"arg.1",
		long+`typo\u200b`,
	)
	note, _, _ := strings.Cut(s.Client.Await(held).Is("ok").Text, "\n")
	gatewaytest.Contains(t, note, `"to" is now`, "word typo")
	gatewaytest.Lacks(t, "the note", note, "the-accounts-own-key", "4111 1111")
	gatewaytest.Contains(t, s.Notes.Saw(1, "send_note")[0].Args, "typo\u200b")
}

func TestARepeatOfTheEditedCallIsNotRunAgainUnderAPass(t *testing.T) {
	t.Parallel()
	s := gatewaytest.NewScene(t)
	givePass(t, s, `{"id":1}`, "arg.0", "2")
	s.Client.Call(gatewaytest.SendNote, `{"id":2}`).Says("Not run again")
	gatewaytest.Equal(t, "what was sent", sentIDs(t, s.Notes), "[2]")
}

func TestAnEditCannotMakeACallRiskier(t *testing.T) {
	t.Parallel()
	api := gatewaytest.NewScriptedAPI(t)
	s := gatewaytest.NewScene(t, "  - slug: api", "    provider: http", "    base_url: "+api.URL, "    routes:",
		`      - {name: run, method: POST, risk: write, path: "/jobs/{job}"}`,
		`      - {name: wipe, method: POST, risk: destructive, path: "/jobs/wipe"}`)
	held := s.Client.Call("api__run", `{"job":"tidy"}`).Is("pending_approval")
	refused := s.Person.Open(held.ApprovalURL).Submit("decision", "approve", "arg.0", "wipe")
	gatewaytest.Contains(t, refused.Text, "would make the call destructive", "Waiting for approval")
}

package inbox_test

import (
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"

	"gatehouse/server/gateway/gatewaytest"
)

func TestMain(m *testing.M) { gatewaytest.Main(m) }

func TestOnlyTheSameArgumentsAreADuplicateAndOnlyToWhoeverCanSeeBoth(t *testing.T) {
	t.Parallel()
	s := gatewaytest.NewScene(t)
	ann := s.AddPerson("ann@example.com")
	client := s.Connect(ann.Token(), gatewaytest.Modern)
	const args = `{"to":"cy@example.com","text":"Your refund is on its way."}`
	owners := gatewaytest.Hold(s.Client, args)
	anns := gatewaytest.Hold(client, args)
	gatewaytest.Lacks(t, "a member's page", ann.Open(anns.ApprovalURL).Body, "Possible duplicate", owners.ExecutionID)
	gatewaytest.Contains(t, s.Person.Open(anns.ApprovalURL).Body, "Possible duplicate", owners.ExecutionID)

	ann.Approve(anns.ApprovalURL)
	client.Await(anns).Is("ok")
	denied := gatewaytest.Hold(client, strings.Replace(args, "Your", "YOUR", 1))
	ann.Deny(denied.ApprovalURL)
	otherAction := client.Call(gatewaytest.DeleteNote, args)
	otherPerson := gatewaytest.Hold(client, strings.Replace(args, "cy@", "di@", 1))
	gatewaytest.Lacks(t, "the page of a mail to someone else", ann.Open(otherPerson.ApprovalURL).Text, "Possible duplicate")
	page := ann.Open(gatewaytest.Hold(client, strings.Replace(args, " refund", "  Refund", 1)).ApprovalURL)
	gatewaytest.Contains(t, page.Body, "Possible duplicate", "Approved · done", anns.ExecutionID)
	gatewaytest.Lacks(t, "the warning", page.Body, owners.ExecutionID, denied.ExecutionID, otherAction.ExecutionID, otherPerson.ExecutionID)
}

func TestACallThatItsApproversCouldNeverApproveIsRefusedAtOnce(t *testing.T) {
	t.Parallel()
	s := gatewaytest.NewScene(
		t,
		`    approvers: ["user:Ana@example.com", "user:ben@example.com"]`,
		"    approvals_needed: 2",
		"    policies:",
		`      - {match: delete_note, action: require_approval, approvers: ["user:ana@example.com", "user:ben@example.com", "user:cy@example.com"]}`,
	)
	ana := s.AddPerson("ana@example.com")
	client := s.Connect(ana.Token(), gatewaytest.Modern)
	refused := client.Call(gatewaytest.SendNote, `{"id":1}`).Is("denied", "too_few_approvers").Says("leaves only user:ben@example.com")
	s.Recorded(refused, "denied")
	gatewaytest.Hold(s.Client, `{"id":1}`)

	held := client.Call(gatewaytest.DeleteNote, `{"id":1}`).Is("pending_approval")
	gatewaytest.Contains(t, ana.Open(held.ApprovalURL).Text, "2 approvals from user:ben@example.com, user:cy@example.com")
	s.AddPerson("ben@example.com").Approve(held.ApprovalURL)
	gatewaytest.Contains(t, ana.Open(held.ApprovalURL).Text, "1 approval from user:cy@example.com", "Only user:cy@example.com can decide")
}

func TestADoubleTapIsNoErrorAndThePageLeadsOn(t *testing.T) {
	t.Parallel()
	s := gatewaytest.NewScene(t)
	var held []gatewaytest.Result
	for i := range 4 {
		held = append(held, gatewaytest.Hold(s.Client, fmt.Sprintf(`{"id":%d}`, i)))
	}
	for i, decision := range []string{"approve", "deny", "cancel"} {
		page := s.Person.Open(held[i].ApprovalURL)
		var taps sync.WaitGroup
		for range 3 {
			taps.Go(func() {
				after := page.Submit("decision", decision)
				gatewaytest.Equal(t, "the status of "+decision, after.Status, http.StatusOK)
				gatewaytest.Contains(t, after.Body, `rel="next" href="/approvals/`+held[i+1].ExecutionID)
			})
		}
		taps.Wait()
		opposite := map[bool]string{true: "deny", false: "approve"}[decision == "approve"]
		gatewaytest.Equal(t, "the status of the opposite of "+decision, page.Submit("decision", opposite).Status, http.StatusConflict)
	}
	s.Client.Await(held[0]).Is("ok")
	s.Notes.Saw(1, "send_note")
}

func TestAnApproverCanTellAToolsErrorFromAConnectorThatWasDown(t *testing.T) {
	t.Parallel()
	s := gatewaytest.NewScene(t)
	client := s.Connect(s.AddPerson("ann@example.com").Token(), gatewaytest.Modern)
	s.Notes.On("send_note", func(e *gatewaytest.Exchange) {
		e.Reply("result", `{"isError":true,"content":[{"type":"text","text":"For the requester only."}]}`)
	})
	failed := gatewaytest.Hold(client, `{"id":1}`)
	unsent := gatewaytest.Hold(client, `{"id":2}`)
	s.Person.Approve(failed.ApprovalURL)
	client.Await(failed).Is("error")
	page := s.Person.Open(failed.ApprovalURL)
	gatewaytest.Contains(t, page.Text, "Approved · failed", "the tool answered with an error")
	gatewaytest.Lacks(t, "the approver's page", page.Text, "For the requester only.")

	s.Notes.Stop()
	s.Restart() // A connection that breaks in use would leave the outcome unknown.
	s.Person.Approve(unsent.ApprovalURL)
	s.Until("the call to end", func() bool { return !strings.Contains(s.Person.Open(unsent.ApprovalURL).Text, "running") })
	gatewaytest.Contains(t, s.Person.Open(unsent.ApprovalURL).Text, "Approved · not run", "The connector was down")
}

func TestInboxRowsShowWhatTellsThemApartAndEndedOnesCanBePagedThrough(t *testing.T) {
	t.Parallel()
	s := gatewaytest.NewScene(t)
	var held []gatewaytest.Result
	for i := range 35 {
		held = append(held, gatewaytest.Hold(s.Client, fmt.Sprintf(`{"a":1,"b":2,"c":3,"d":"Shared","to":"customer-%d@example.com"}`, i)))
	}
	inbox := s.Person.Open(s.URL + "/approvals")
	gatewaytest.Contains(t, inbox.Text, "customer-0@", "customer-34@", "35 calls", "Review them together")
	gatewaytest.Contains(t, inbox.Body, "<title>(35) Approvals")
	gatewaytest.Lacks(t, "the rows", inbox.Text, "Shared")
	gatewaytest.Equal(
		t,
		"whether the oldest is first",
		strings.Index(inbox.Text, "customer-0@") < strings.Index(inbox.Text, "customer-1@"),
		true,
	)

	for _, each := range held {
		s.API("POST /v1/approvals/"+each.ExecutionID+"/cancel", "")
	}
	first := s.Person.Open(s.URL + "/approvals")
	gatewaytest.Contains(t, first.Body, `href="?past=30#past"`, "customer-34@")
	second := s.Person.Open(s.URL + "/approvals?past=30")
	gatewaytest.Contains(t, second.Text, "31–35 of 35", "customer-0@")
	gatewaytest.Lacks(t, "the second page", second.Text, "customer-34@")
	for _, past := range []string{"35", "-1", "x", "99999999999999999999"} {
		gatewaytest.Contains(t, s.Person.Open(s.URL+"/approvals?past="+past).Text, "1–30 of 35")
	}
}

func TestAlwaysAllowSaysWhichTestsItBreaksAndLeavesOtherRequestsWaiting(t *testing.T) {
	t.Parallel()
	s := gatewaytest.NewScene(t, "tests:",
		"  - {action: notes.send_note, risk: write, expect: require_approval}",
		"  - {action: notes.delete_note, risk: destructive, expect: require_approval}")
	held := gatewaytest.Hold(s.Client, `{"id":1}`)
	other := gatewaytest.Hold(s.Client, `{"id":2}`)
	page := s.Person.Open(held.ApprovalURL)
	gatewaytest.Contains(t, page.Text, "breaks the manifest’s own tests", "gatehouse.yaml:6 expects require_approval for notes.send_note")
	gatewaytest.Lacks(t, "the warning", page.Text, "gatehouse.yaml:7")
	page.Submit("decision", "always")
	s.Client.Await(held).Is("ok")
	s.Client.Call(gatewaytest.SendNote, `{"id":3}`).Is("ok")

	s.Restart()
	client := s.Connect(s.AccessToken, gatewaytest.Modern)
	gatewaytest.Equal(t, "the other request's repeat", gatewaytest.Hold(client, `{"id":2}`).ExecutionID, other.ExecutionID)
	s.Notes.Saw(2, "send_note")
	s.Person.Approve(other.ApprovalURL)
	client.Call("await_approval", `{"execution_id":"`+other.ExecutionID+`"}`).Is("ok")
	s.Notes.Saw(3, "send_note")
}

package conformance

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"testing"

	"gatehouse/conformance/harness"
	"gatehouse/server/gateway/gatewaytest"
)

const alwaysButton = "Approve and always allow"

func TestTeamApprovesDeniesAndCancels(t *testing.T) {
	t.Parallel()
	s := newScene(
		t,
		`    approvers: ["user:ann@example.com", "user:bob@example.com", "user:`+gatewaytest.OwnerEmail+`"]`,
		"    approvals_needed: 2",
		"    policies: [{match: delete_note, action: require_approval, ttl: 1s}]",
	)
	ann := s.AddPerson("ann@example.com")
	bob := s.AddPerson("bob@example.com")

	held := hold(s.client, `{"id":1}`)
	tab := ann.Open(held.ApprovalURL)
	gatewaytest.Contains(t, tab.Submit("decision", "approve").Text, "You have approved", "1 approval from")
	equal(t, "the status of a second tap", tab.Submit("decision", "approve").Status, http.StatusOK)
	equal(
		t,
		"the status of the requester's vote",
		s.owner.Open(held.ApprovalURL).Submit("decision", "approve").Status,
		http.StatusForbidden,
	)
	gatewaytest.Contains(t, ann.Open(s.URL+"/approvals").Text, "Nothing needs you", "Waiting for others 1", "approved by ann@example.com")
	gatewaytest.Contains(t, bob.Open(s.URL+"/approvals").Text, "Waiting for you 1")
	s.notes.Saw(0, "send_note")
	bob.Approve(held.ApprovalURL)
	s.client.Await(held).Is("ok")
	equal(t, "the approvers on record", fmt.Sprint(s.Recorded(held, "ok").ApprovedBy), "[user:ann@example.com user:bob@example.com]")

	denied := hold(s.client, `{"id":2}`)
	ann.Approve(denied.ApprovalURL)
	bob.Open(denied.ApprovalURL).Submit("decision", "deny", "note", "ask for half")
	s.client.Await(denied).Is("denied", "approval_denied").Says("bob@example.com", "ask for half")

	cancelled := hold(s.client, `{"id":3}`)
	ann.Approve(cancelled.ApprovalURL)
	tab = bob.Open(cancelled.ApprovalURL)
	equal(t, "the status of an approver's cancel", tab.Submit("decision", "cancel").Status, http.StatusForbidden)
	gatewaytest.Contains(t, s.owner.Open(cancelled.ApprovalURL).Submit("decision", "cancel").Text, "Cancelled")
	equal(t, "the status of a later vote", tab.Submit("decision", "approve").Status, http.StatusConflict)
	s.client.Await(cancelled).Is("denied", "approval_cancelled").Says("withdrew")
	gatewaytest.Contains(t, s.Recorded(cancelled, "cancelled").Reason, "withdrew")
	equal(
		t,
		"the status of cancelling what ran",
		s.REST(s.Token("--audience", "api").Secret, "POST /v1/approvals/"+held.ExecutionID+"/cancel", "").Status,
		http.StatusConflict,
	)

	s.client.Await(s.client.Call(deleteNote, `{"id":4}`).Is("pending_approval")).Is("denied", "approval_expired")
	gatewaytest.Contains(t, bob.Open(s.URL+"/approvals").Text, "In the last week 4", "done", "Denied", "Cancelled", "Expired")
	s.notes.Saw(1, "send_note")
	s.notes.Saw(0, "delete_note")
}

func TestAlwaysAllowWritesTheRuleAndRunsTheCallOnce(t *testing.T) {
	t.Parallel()
	s := newScene(t, "    policies:", "      # large ones go to finance",
		`      - {match: send_note, action: require_approval, conditions: [{arg: id, gte: 100}], approvers: ["user:cfo@example.com"]}`)
	held := hold(s.client, `{"id":1}`)
	other := hold(s.client, `{"id":2}`)
	large := hold(s.client, `{"id":100}`)
	tab := s.owner.Open(held.ApprovalURL)
	gatewaytest.Contains(t, tab.Text, alwaysButton, "always_run")
	equal(t, "the status", tab.Submit("decision", "always").Status, http.StatusOK)
	equal(t, "the status of a second press", tab.Submit("decision", "always").Status, http.StatusOK)
	equal(t, "a retry's id", s.client.Call(sendNote, `{"id":1}`).ExecutionID, held.ExecutionID)
	s.client.Await(held).Is("ok")
	s.owner.Deny(other.ApprovalURL)
	equal(t, "who edited the manifest", s.Audit("manifest_edited")[0].Caller, ownerName)

	s.Restart()
	client := s.Connect(s.token, gatewaytest.Modern)
	client.Call(sendNote, `{"id":1}`).Is("ok").Says("replay")
	s.notes.Saw(1, "send_note")
	client.Call(sendNote, `{"id":2}`).Is("ok")
	client.Call("call_connector", `{"tool":"notes.send_note","args":{"id":1},"again":true}`).Is("ok")
	s.notes.Saw(3, "send_note")
	equal(t, "the link of the call for finance", hold(client, `{"id":100}`).ApprovalURL, large.ApprovalURL)
	client.Call(deleteNote, `{"id":1}`).Is("pending_approval")
}

func TestAlwaysAllowIsOfferedOnlyWhereItWouldWorkAndWaivesNobody(t *testing.T) {
	t.Parallel()
	s := newScene(t, "agents: {bot: {connectors: all}}")
	ann := s.AddPerson("ann@example.com")
	bot := s.Token("--agent", "bot").Secret
	path := filepath.Join(s.Dir, "gatehouse.yaml")
	refused := func(why string, who *gatewaytest.Person, held gatewaytest.Result) {
		t.Helper()
		before, _ := os.ReadFile(path)
		page := who.Open(held.ApprovalURL)
		lacks(t, "the page with "+why, page.Text, alwaysButton)
		equal(t, "pressing it anyway fails with "+why, page.Submit("decision", "always").Status >= http.StatusBadRequest, true)
		after, _ := os.ReadFile(path)
		equal(t, "the manifest with "+why, string(after), string(before))
		gatewaytest.Contains(t, who.Open(held.ApprovalURL).Text, "Waiting for approval")
	}
	refused("a member", ann, hold(s.Connect(ann.Token(), gatewaytest.Modern), `{"id":1}`))
	const grant = "agents: {bot: {connectors: all}}"
	for why, lines := range map[string][]string{
		"named approvers":    {`    approvers: ["user:` + gatewaytest.OwnerEmail + `"]`, grant},
		"two approvals":      {"    approvals_needed: 2", grant},
		"a project rule":     {"policies: [{match: 'notes.*', action: require_approval}]", grant},
		"a conditional rule": {"    policies: [{match: send_note, action: require_approval, conditions: [{arg: id, gte: 1}]}]", grant},
		"a policy set":       {"    policy_sets: {strict: {policies: [{match: '*', action: require_approval}]}}", "agents: {bot: {connectors: all, policy_sets: {notes: strict}}}"},
	} {
		s.Reload(notesManifest(s.notes, lines...))
		refused(why, s.owner, hold(s.Connect(bot, gatewaytest.Modern), fmt.Sprintf(`{"id":1,"text":%q}`, why)))
	}
	s.Reload(notesManifest(s.notes))
	held := hold(s.client, `{"id":1}`)
	gatewaytest.Contains(t, s.owner.Open(held.ApprovalURL).Text, alwaysButton)
	if err := os.Chmod(path, 0o444); err != nil {
		t.Fatal(err)
	}
	refused("a read-only file", s.owner, held)
	s.notes.Saw(0, "send_note")
}

func TestInboxAndApprovalPageInChromium(t *testing.T) {
	t.Parallel()
	s := newScene(t, `    policies: [{match: delete_note, action: require_approval, approvers: ["group:finance"], approvals_needed: 2}]`)
	client := s.Connect(s.Token("--name", "<b>Claude</b>").Secret, gatewaytest.Modern)
	b := harness.NewBrowser(t)
	b.Open(s.URL + "/approvals")
	b.SignIn(gatewaytest.OwnerEmail, gatewaytest.Password)
	gatewaytest.Contains(t, b.Text(), "Nothing needs you")
	b.Script("window.sameDocument = 'yes'")

	const args = `{"to":"cy\u202e@example.com","text":"<img src=x onerror=alert(1)> =1+1 \u001b[31m <!channel>","<i>cc</i>":"%s"}`
	earlier := hold(client, fmt.Sprintf(args, "ann"))
	s.owner.Approve(earlier.ApprovalURL)
	client.Await(earlier).Is("ok")
	client.Call(deleteNote, `{"id":7}`).Is("pending_approval")
	held := hold(client, fmt.Sprintf(args, "bob"))
	link := fmt.Sprintf(`#for-you a[href$="%s"]`, held.ExecutionID)
	gatewaytest.Eventually(
		t,
		"the request to reach the inbox",
		func() bool { return b.Script("String(!!document.querySelector('"+link+"'))") == "true" },
	)
	equal(t, "the page was not reloaded", b.Script("window.sameDocument"), "yes")
	gatewaytest.Contains(t, b.Text(), "<b>Claude</b>", "Waiting for others", "Approved · done")
	gatewaytest.Contains(t, b.Script("document.getElementById('menu-links').textContent"), "1 waiting")
	b.Inspect("inbox")

	b.Press(link)
	gatewaytest.Contains(t, b.Text(), "<img src=x onerror=alert(1)>", `\u202e`, `\u001b`, "<i>cc</i>", alwaysButton)
	equal(t, "the elements made by arguments", b.Script("String(document.querySelectorAll('main img, main bdi *:not(mark)').length)"), "0")
	b.Inspect("approval")
	b.Press("[value=always]")
	client.Await(held).Is("ok")
	client.Call(sendNote, `{"id":9}`).Is("ok")
	s.notes.Saw(3, "send_note")
}

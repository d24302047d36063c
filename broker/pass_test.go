package broker_test

import (
	"fmt"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"gatehouse/server/gateway/gatewaytest"
)

type listedPass struct {
	ID        string         `json:"id"`
	GivenBy   string         `json:"given_by"`
	CallsLeft int            `json:"calls_left"`
	Fixed     map[string]any `json:"fixed"`
}

func listPasses(t *testing.T, s *gatewaytest.Scene) []listedPass {
	t.Helper()
	return gatewaytest.Decode[map[string][]listedPass](t, s.API("GET /v1/passes", ""))["passes"]
}

// givePass holds a note, and approves it with a pass for an hour and any further fields.
func givePass(t *testing.T, s *gatewaytest.Scene, args string, fields ...string) gatewaytest.Result {
	t.Helper()
	held := gatewaytest.Hold(s.Client, args)
	page := s.Person.Open(held.ApprovalURL).Submit(append([]string{"decision", "approve", "pass", "1h"}, fields...)...)
	gatewaytest.Contains(t, page.Text, "This client has a pass")
	s.Client.Await(held).Is("ok")
	return held
}

func TestAPassCoversOneClientsRepeatsOfOneActionWithTheFixedValues(t *testing.T) {
	t.Parallel()
	s := gatewaytest.NewScene(t, "    policies:",
		"      - {match: send_note, conditions: [{arg: id, gte: 100}], action: require_approval}",
		"      - {match: send_note, conditions: [{arg: id, lt: 0}], action: block}")
	waiting := gatewaytest.Hold(s.Client, `{"id":50,"to":"cy"}`)
	denied := gatewaytest.Hold(s.Client, `{"id":51,"to":"cy"}`)
	s.Person.Deny(denied.ApprovalURL)
	gatewaytest.Contains(t, s.Person.Open(waiting.ApprovalURL).Text, "No argument is fixed")
	given := givePass(t, s, `{"id":1,"to":"cy"}`, "fix", "1")

	under := s.Client.Call(gatewaytest.SendNote, `{"to":"c\u0079","id":2,"text":"Other arguments are free."}`).Is("ok")
	record := s.Recorded(under, "ok")
	gatewaytest.Equal(t, "the record", fmt.Sprint(record.Source, record.ApprovedBy), "pass["+gatewaytest.OwnerName+"]")
	for _, args := range []string{`{"id":3,"to":"di"}`, `{"id":3}`, `{"id":3,"to":"cy","TO":"di"}`, `{"id":100,"to":"cy"}`} {
		gatewaytest.Hold(s.Client, args)
	}
	s.Client.Call(gatewaytest.SendNote, `{"id":-1,"to":"cy"}`).Is("denied", "policy_block")
	s.Client.Call(gatewaytest.DeleteNote, `{"id":3,"to":"cy"}`).Is("pending_approval")
	gatewaytest.Hold(s.Connect(s.Token().Secret, gatewaytest.Modern), `{"id":3,"to":"cy"}`)
	gatewaytest.Equal(t, "a pending call's repeat", gatewaytest.Hold(s.Client, `{"id":50,"to":"cy"}`).ExecutionID, waiting.ExecutionID)
	s.Client.Call(gatewaytest.SendNote, `{"id":51,"to":"cy"}`).Is("denied", "approval_denied")
	s.Client.Call("call_connector", `{"tool":"notes.send_note","args":{"id":51,"to":"cy"},"again":true}`).Is("pending_approval")
	s.Notes.Saw(2, "send_note")

	s.Restart()
	client := s.Connect(s.AccessToken, gatewaytest.Modern)
	client.Call(gatewaytest.SendNote, `{"id":4,"to":"cy"}`).Is("ok")
	want := []listedPass{{ID: given.ExecutionID, GivenBy: gatewaytest.OwnerName, CallsLeft: 98, Fixed: map[string]any{"to": "cy"}}}
	gatewaytest.Equal(t, "the passes", fmt.Sprint(listPasses(t, s)), fmt.Sprint(want))

	ann := s.AddMembers(s.Project(), "ann@example.com")[0]
	gatewaytest.Lacks(t, "another member's list", s.REST(ann.API, "GET /v1/passes", "").Body, given.ExecutionID)
	gatewaytest.Equal(
		t,
		"another member's revocation",
		s.REST(ann.API, "DELETE /v1/passes/"+given.ExecutionID, "").Status,
		http.StatusNotFound,
	)
	inbox := s.Person.Open(s.URL + "/approvals")
	gatewaytest.Contains(t, inbox.Text, "98 calls left", `{"to":"cy"}`)
	for range 2 {
		gatewaytest.Equal(t, "the status of Revoke", inbox.Submit("revoke", given.ExecutionID).Status, http.StatusOK)
	}
	gatewaytest.Hold(client, `{"id":5,"to":"cy"}`)
	gatewaytest.Equal(t, "the records of the pass", fmt.Sprint(len(s.Audit("pass_given")), len(s.Audit("pass_ended"))), "1 1")
}

func TestAPassIsNotOfferedOrTakenWhereOnePersonMayNotWaiveTheHold(t *testing.T) {
	t.Parallel()
	s := gatewaytest.NewScene(t)
	ann := s.AddPerson("ann@example.com")
	for why, c := range map[string]struct {
		line, tool string
		approver   *gatewaytest.Person
	}{
		"a destructive action": {"", gatewaytest.DeleteNote, s.Person},
		"named approvers":      {`    approvers: ["user:ann@example.com"]`, gatewaytest.SendNote, ann},
		"two approvals":        {"    approvals_needed: 2", gatewaytest.SendNote, s.Person},
		"passes turned off":    {"approvals: {passes: false}", gatewaytest.SendNote, s.Person},
	} {
		s.Reload(gatewaytest.NotesManifest(s.Notes, c.line, "# "+why))
		page := c.approver.Open(s.Client.Call(c.tool, fmt.Sprintf(`{"text":%q}`, why)).ApprovalURL)
		gatewaytest.Equal(t, "whether a pass is offered with "+why, page.Has("pass"), false)
		gatewaytest.Equal(t, "the status with "+why, page.Submit("decision", "approve", "pass", "1h").Status, http.StatusForbidden)
	}
	s.Reload(gatewaytest.NotesManifest(s.Notes))
	page := s.Person.Open(gatewaytest.Hold(s.Client, `{"id":1}`).ApprovalURL)
	gatewaytest.Equal(t, "the status for 24h", page.Submit("decision", "approve", "pass", "24h").Status, http.StatusBadRequest)
	gatewaytest.Equal(
		t,
		"the status for a stray fix",
		page.Submit("decision", "approve", "pass", "1h", "fix", "7").Status,
		http.StatusBadRequest,
	)
	byToken := page.Form("decision", "approve", "pass", "1h", "arg.0", "2")
	byToken.Header.Set("Authorization", "Bearer "+s.Token("audience", "api").Secret)
	gatewaytest.Equal(t, "the status for a token", gatewaytest.Do(t, byToken).Status, http.StatusForbidden)
	page.Submit("decision", "deny", "pass", "1h")
	gatewaytest.Equal(t, "the passes", len(listPasses(t, s)), 0)
	s.Notes.Saw(0, "send_note")
	s.Notes.Saw(0, "delete_note")
}

func TestAPassOutlastsAMovedRuleAndEndsForGoodWhenWhatItIsBoundToChanges(t *testing.T) {
	t.Parallel()
	const auth = "    auth: {type: bearer}"
	const rule = "    policies: [{match: send_note, conditions: [{arg: id, gte: 1}], action: require_approval}]"
	s := gatewaytest.NewScene(t, auth, rule)
	s.Credential("notes", "the-first-key")
	original := s.Manifest()
	reload := func(old, changed string) func() {
		return func() { s.Reload(strings.Replace(original, old, changed, 1)) }
	}
	id := 0
	next := func() string {
		id++
		return fmt.Sprintf(`{"id":%d}`, id)
	}

	givePass(t, s, next())
	s.Reload(
		"# A comment moves every line.\n" + strings.Replace(original, "{match: send_note,", `{description: Why, match: "send_note",`, 1),
	)
	s.Client.Call(gatewaytest.SendNote, next()).Is("ok")
	s.Reload(original)
	for i, change := range []func(){
		reload("gte: 1", "gte: 0"),
		reload(rule, ""),
		reload(auth, auth+"\n    approvals_needed: 2"),
		reload(auth, auth+"\n    risk_overrides: {send_note: destructive}"),
		reload(auth, auth+"\n    headers: {X-Tenant: other}"),
		reload("connectors:", "approvals: {passes: false}\nconnectors:"),
		func() { s.Credential("notes", "the-second-key") },
	} {
		if i > 0 {
			givePass(t, s, next())
		}
		change()
		gatewaytest.Hold(s.Client, next())
		s.Until("the pass to end", func() bool { return len(listPasses(t, s)) == 0 })
		s.Reload(original + fmt.Sprintln("#", i))
		gatewaytest.Hold(s.Client, next())
	}
}

func TestAPassEndsWithItsGiversRights(t *testing.T) {
	t.Parallel()
	s := gatewaytest.NewScene(t, "agents: {bot: {connectors: all}}", `access: {admins: ["user:ann@example.com"]}`)
	s.Person = s.AddPerson("ann@example.com")
	s.Client = s.Connect(s.Token("agent", "bot").Secret, gatewaytest.Modern)
	givePass(t, s, `{"id":1}`)
	s.Client.Call(gatewaytest.SendNote, `{"id":2}`).Is("ok")
	s.SetDisabled("ann@example.com", true)
	gatewaytest.Hold(s.Client, `{"id":3}`)
	s.Until("the pass to end", func() bool { return len(listPasses(t, s)) == 0 })
}

func TestAPassCoversExactlyAHundredCallsAcrossReplicasAndIsRevokedAtAllAtOnce(t *testing.T) {
	t.Parallel()
	notes := gatewaytest.Notes(t, gatewaytest.Modern)
	fleet := gatewaytest.StartFleet(t, 2, gatewaytest.NotesManifest(notes, "limits: [{match: '*', rate: 100000/m}]"))
	s := gatewaytest.Enter(fleet.Gateway, notes)
	everyReplicaHasIt := func() {
		for _, replica := range fleet.Replicas {
			gatewaytest.Contains(t, replica.API("GET /v1/passes", ""), "calls_left")
		}
	}
	givePass(t, s, `{"id":0}`)
	everyReplicaHasIt()
	var next, ran atomic.Int64
	var callers sync.WaitGroup
	for range 8 {
		callers.Go(func() {
			for range 15 {
				if s.Client.Call(gatewaytest.SendNote, fmt.Sprintf(`{"id":%d}`, next.Add(1))).Status == "ok" {
					ran.Add(1)
				}
			}
		})
	}
	callers.Wait()
	gatewaytest.Equal(t, "the calls that ran", ran.Load(), 100)
	notes.Saw(101, "send_note")
	gatewaytest.Equal(t, "the passes", len(listPasses(t, s)), 0)

	second := givePass(t, s, `{"id":200}`)
	everyReplicaHasIt()
	s.API("DELETE /v1/passes/"+second.ExecutionID, "")
	for i := range 4 {
		gatewaytest.Hold(s.Client, fmt.Sprintf(`{"id":%d}`, 201+i))
	}
}

func TestAPassLiftsOnlyTheRuleThatItsPageShowed(t *testing.T) {
	t.Parallel()
	s := gatewaytest.NewScene(t)
	page := s.Person.Open(gatewaytest.Hold(s.Client, `{"id":5000}`).ApprovalURL)
	s.Reload(
		gatewaytest.NotesManifest(
			s.Notes,
			"    policies: [{match: send_note, conditions: [{arg: id, gte: 1000}], action: require_approval}]",
		),
	)
	gatewaytest.Contains(t, page.Submit("decision", "approve", "pass", "1h").Text, "has changed since", "Waiting for approval")
	gatewaytest.Hold(s.Client, `{"id":9000}`)
}

func TestAFixedSecretIsMaskedAndAnotherTabsTermsAreNoDoubleTap(t *testing.T) {
	t.Parallel()
	s := gatewaytest.NewScene(t)
	held := gatewaytest.Hold(s.Client, `{"name":"DB_PASSWORD","value":"hunter2-plain"}`)
	page := s.Person.Open(held.ApprovalURL)
	for range 2 {
		gatewaytest.Equal(t, "the status", page.Submit("decision", "approve", "pass", "8h", "fix", "1").Status, http.StatusOK)
	}
	gatewaytest.Lacks(t, "the list and the log", s.API("GET /v1/passes", "")+s.Export(), "hunter2-plain")
	for _, other := range [][]string{{"approve"}, {"approve", "pass", "15m", "fix", "1"}, {"approve", "pass", "8h"}, {"always"}} {
		gatewaytest.Equal(
			t,
			fmt.Sprint("the status of ", other),
			page.Submit(append([]string{"decision"}, other...)...).Status,
			http.StatusConflict,
		)
	}
}

func TestAPassFollowsARedirectOnlyToAReadThatItsOwnRuleHolds(t *testing.T) {
	t.Parallel()
	api := gatewaytest.NewScriptedAPI(t)
	api.HandleFunc("POST /items", func(w http.ResponseWriter, r *http.Request) {
		http.Redirect(w, r, r.URL.Query().Get("then"), http.StatusSeeOther)
	})
	s := gatewaytest.NewScene(t, "  - slug: api", "    provider: http", "    base_url: "+api.URL, "    sensitive: true",
		"    policies: [{match: salary, action: require_approval}]", "    routes:",
		`      - {name: get, method: GET, path: "/items/{id}"}`,
		`      - {name: salary, method: GET, path: "/salaries/{id}"}`,
		`      - {name: make, method: POST, path: "/items?then={then}", inputSchema: {properties: {then: {type: string}}}}`)
	held := s.Client.Call("api__make", `{"then":"/items/1"}`).Is("pending_approval")
	s.Person.Open(held.ApprovalURL).Submit("decision", "approve", "pass", "1h")
	s.Client.Await(held).Is("ok")
	gatewaytest.Equal(t, "the reason after a redirect to an item", s.Client.Call("api__make", `{"then":"/items/2"}`).Is("ok").Reason, "")
	s.Client.Call("api__make", `{"then":"/salaries/2"}`).Is("ok", "result_withheld")
}

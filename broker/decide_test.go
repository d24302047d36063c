package broker_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"gatehouse/server/gateway/gatewaytest"
)

func TestOnlyASignedInBrowserWithItsFormCanApprove(t *testing.T) {
	t.Parallel()
	s := gatewaytest.NewScene(t)
	held := gatewaytest.Hold(s.Client, `{"text":"for the owner's eyes"}`)
	page := s.Person.Open(held.ApprovalURL)

	stranger := s.Owner().Look(held.ApprovalURL)
	gatewaytest.Equal(t, "the link asks for a sign-in", stranger.Has("password"), true)
	gatewaytest.Lacks(t, "the page before sign-in", stranger.Text, "eyes", "send_note")

	for _, token := range []string{s.AccessToken, s.Token().Secret, s.Token("audience", "api").Secret} {
		post := page.Form("decision", "approve") // with a good CSRF token, and no cookies
		post.Header.Set("Authorization", "Bearer "+token)
		gatewaytest.Equal(t, "the status for a token", gatewaytest.Do(t, post).Status, http.StatusForbidden)
	}
	gatewaytest.Equal(t, "the status with no CSRF token", page.Submit("decision", "approve", "csrf", "").Status, http.StatusForbidden)
	gatewaytest.Equal(t, "a GET leaves it open", s.Person.Look(held.ApprovalURL+"?decision=approve").Has("decision"), true)

	gatewaytest.Equal(t, "the link", gatewaytest.Hold(s.Client, `{"text":"for the owner's eyes"}`).ApprovalURL, held.ApprovalURL)
	s.Notes.Saw(0, "send_note")
	page.Submit("decision", "approve")
	s.Client.Await(held).Is("ok")
}

func TestPageShowsWhoAsksAsWhomByWhichRuleAndEveryArgument(t *testing.T) {
	t.Parallel()
	s := gatewaytest.NewScene(t, "    auth: {type: bearer}", "policies:", "  - {match: notes.send_note, action: require_approval}")
	s.Credential("notes", "the-notes-secret", "label", "front desk")
	long := strings.Repeat("x", 50_000) + "END"
	held := s.Client.Call("call_connector", `{"tool":"notes.send_note","reason":"the user asked",
		"args":{"to":"a\u202eb\u200b@example.com","text":"<script>alert(1)</script>",
			"more":{"long":"`+long+`"},"id":9007199254740993}}`).Is("pending_approval")
	page := s.Person.Open(held.ApprovalURL)
	gatewaytest.Contains(t, page.Text, gatewaytest.OwnerEmail, gatewaytest.ClientName, "front desk", "gatehouse.yaml:7", "the user asked",
		"<script>alert(1)</script>", long, "9007199254740993")
	gatewaytest.Contains(t, strings.ToLower(page.Text), "202e", "200b")
	gatewaytest.Lacks(t, "the page", page.Body, "<script>", "\u202e", "\u200b", "the-notes-secret")
}

func TestRequesterOrAdminDecidesAndOnlyTheRequesterSeesTheResult(t *testing.T) {
	t.Parallel()
	notes := gatewaytest.Notes(t, gatewaytest.Modern)
	notes.On("send_note", func(e *gatewaytest.Exchange) {
		e.Reply("result", `{"content":[{"type":"text","text":"a private receipt"}]}`)
	})
	g := gatewaytest.New(t, gatewaytest.NotesManifest(notes))
	s := gatewaytest.Enter(g.Start(), notes)
	ann := g.AddPerson("ann@example.com")
	bob := g.AddPerson("bob@example.com")
	client := g.Connect(ann.Token(), gatewaytest.Legacy)

	own := gatewaytest.Hold(client, `{"id":1}`)
	gatewaytest.Equal(t, "another member's status", bob.Open(own.ApprovalURL).Status, http.StatusNotFound)
	ann.Approve(own.ApprovalURL)
	client.Await(own).Is("ok")
	gatewaytest.Contains(t, ann.Open(own.ApprovalURL).Text, "a private receipt")

	byAdmin := gatewaytest.Hold(client, `{"id":2}`)
	s.Person.Approve(byAdmin.ApprovalURL)
	client.Await(byAdmin).Is("ok").Says("a private receipt")
	page := s.Person.Open(byAdmin.ApprovalURL)
	gatewaytest.Contains(t, page.Text, "done")
	gatewaytest.Lacks(t, "the approver's page", page.Body, "a private receipt")
	gatewaytest.Lacks(t, "the approver's await_approval", s.Client.Await(byAdmin).Is("denied").JSON, "a private receipt")
}

func TestNamedApproversDecideAndNeverTheRequester(t *testing.T) {
	t.Parallel()
	notes := gatewaytest.Notes(t, gatewaytest.Modern)
	g := gatewaytest.New(t, gatewaytest.NotesManifest(notes, `    approvers: ["user:cfo@example.com", "user:ann@example.com"]`,
		`access: {members: ["user:ann@example.com"]}`))
	ann := g.Start().AddPerson("ann@example.com")
	outsider := g.AddPerson("cfo@example.com")
	client := g.Connect(ann.Token(), gatewaytest.Modern)
	held := gatewaytest.Hold(client, `{"id":1}`)

	gatewaytest.Equal(t, "the requester's status", ann.Open(held.ApprovalURL).Submit("decision", "approve").Status, http.StatusForbidden)
	gatewaytest.Equal(t, "an admin has buttons", g.Owner().Open(held.ApprovalURL).Has("decision"), false)
	notes.Saw(0, "send_note")
	outsider.Approve(held.ApprovalURL)
	client.Await(held).Is("ok")
	gatewaytest.Equal(t, "the approvers on record", fmt.Sprint(g.Recorded(held, "ok").ApprovedBy), "[user:cfo@example.com]")
}

func TestDeniedCallNeverRuns(t *testing.T) {
	t.Parallel()
	s := gatewaytest.NewScene(t)
	held := gatewaytest.Hold(s.Client, `{"id":1}`)
	stale := s.Person.Open(held.ApprovalURL)
	s.Person.Open(held.ApprovalURL).Submit("decision", "deny", "note", "wrong customer")
	s.Client.Await(held).Is("denied", "approval_denied").Says("wrong customer")
	s.Client.Call(gatewaytest.SendNote, `{"id":1}`).Is("denied", "approval_denied").Says("replay")
	gatewaytest.Equal(t, "the status of a later approval", stale.Submit("decision", "approve").Status, http.StatusConflict)
	gatewaytest.Equal(t, "who denied it", s.Recorded(held, "denied").DeniedBy, gatewaytest.OwnerName)
	s.Notes.Saw(0, "send_note")
}

func TestApprovedCallRunsWithoutItsClientAndDeclaresNoInputCapabilities(t *testing.T) {
	t.Parallel()
	gatewaytest.EachEra(t, func(t *testing.T, era gatewaytest.Era) {
		notes := gatewaytest.Notes(t, era)
		s := gatewaytest.Enter(gatewaytest.Start(t, gatewaytest.NotesManifest(notes)), notes)
		held := s.Raw(s.AccessToken,
			era).Call(gatewaytest.SendNote, `{"id":1}`).Is("pending_approval") // it declares all three, and keeps no connection
		before := len(notes.Requests())
		s.Person.Approve(held.ApprovalURL)
		s.Recorded(held, "ok")
		notes.Saw(1, "send_note")
		declaring := map[gatewaytest.Era]string{gatewaytest.Legacy: "initialize", gatewaytest.Modern: "tools/call"}[era]
		var declared string
		for _, r := range notes.Requests()[before:] {
			if r.Method == declaring {
				declared += r.Body
			}
		}
		gatewaytest.Contains(t, declared, "apabilities")
		gatewaytest.Lacks(t, "the call's "+declaring, declared, "elicitation", "sampling", "roots")
	})
}

func TestApprovedCallIsNeverAskedForInput(t *testing.T) {
	t.Parallel()
	stages := gatewaytest.Stages(t)
	g := gatewaytest.StartLoaded(t, gatewaytest.StagesManifest(stages)+"policies: [{match: '*.interview', action: require_approval}]")
	owner := g.Owner()
	w := gatewaytest.NewWitness(t, g.MCP, g.Token().Secret, "ann", gatewaytest.Legacy)
	for _, stage := range stages {
		w.Call(stage.Tool("echo"), `{}`).Is("ok") // opens a session that has declared every kind of input
		held := w.Call(stage.Tool("interview"), `{}`).Is("pending_approval")
		owner.Approve(held.ApprovalURL)
		w.Await(held).Is("error")
	}
	gatewaytest.Equal(t, "the questions", w.Heard("elicit"), "")
}

package auth_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"gatehouse/auth/authtest"
	"gatehouse/server/gateway/gatewaytest"
)

func TestWhoeverUsesAResetsLinkGetsNoEarlierAccountOrClient(t *testing.T) {
	t.Parallel()
	const email = "ana@example.com"
	notes := gatewaytest.Notes(t, gatewaytest.Modern)
	g := gatewaytest.Start(t, gatewaytest.NotesManifest(notes, "    auth: {type: bearer}"))
	ana := g.AddMembers("default", email)[0]
	g.Store(ana.API, "default", "notes", `{"owner": "me", "secret": "her-key"}`)
	token := ana.Token()
	g.Connect(token, gatewaytest.Modern).Call(gatewaytest.GetNote, `{"id":1}`).Is("ok")

	heir := g.Accept(email, g.Reset(email))
	gatewaytest.Equal(t, "her old client's status", mcpStatus(t, g, token), http.StatusUnauthorized)
	token = heir.Token()
	after := g.Connect(token, gatewaytest.Modern).Call("call_connector", `{"tool":"notes.get_note","args":{"id":1}}`)
	if after.ConnectURL == "" {
		t.Errorf("after the reset: %s", after)
	}
	notes.Saw(1, "get_note")

	g.SetDisabled(email, true)
	gatewaytest.Equal(t, "a disabled person's status", mcpStatus(t, g, token), http.StatusUnauthorized)
	gatewaytest.Lacks(t, "the log and the audit log", g.Output()+g.Export(), "gth_invite")
}

func TestAVoteStopsCountingWhenItsVoterIsDisabledOrReset(t *testing.T) {
	t.Parallel()
	const approvers = `    approvers: ["user:ann@example.com", "user:bob@example.com", "user:cy@example.com"]`
	s := gatewaytest.NewScene(t, approvers, "    approvals_needed: 2")
	ann := s.AddPerson("ann@example.com")
	bob := s.AddPerson("bob@example.com")
	cy := s.AddPerson("cy@example.com")
	held := gatewaytest.Hold(s.Client, `{"id":1}`)
	ann.Approve(held.ApprovalURL)
	s.SetDisabled("ann@example.com", true)
	tab := bob.Open(held.ApprovalURL)
	gatewaytest.Contains(t, tab.Text, "2 approvals from")
	gatewaytest.Contains(t, tab.Submit("decision", "approve").Text, "1 approval from")

	bob = s.Accept("bob@example.com", s.Reset("bob@example.com"))
	gatewaytest.Contains(t, cy.Open(held.ApprovalURL).Submit("decision", "approve").Text, "1 approval from")
	s.Notes.Saw(0, "send_note")
	bob.Approve(held.ApprovalURL)
	s.Client.Await(held).Is("ok")
	approvedBy := s.Recorded(held, "ok").ApprovedBy
	gatewaytest.Equal(t, "the approvers on record", fmt.Sprint(approvedBy), "[user:cy@example.com user:bob@example.com]")
}

func TestWhoeverUsesAResetsLinkGetsNoEarlierResult(t *testing.T) {
	t.Parallel()
	s := gatewaytest.NewScene(t)
	ann := s.AddPerson("ann@example.com")
	client := s.Connect(ann.Token(), gatewaytest.Modern)
	held := gatewaytest.Hold(client, `{"id":1}`)
	ann.Approve(held.ApprovalURL)
	client.Await(held).Is("ok")
	const resultHeading = "only you can see it"
	gatewaytest.Contains(t, ann.Open(held.ApprovalURL).Text, resultHeading)

	heir := s.Accept("ann@example.com", s.Reset("ann@example.com"))
	gatewaytest.Lacks(t, "the request's page", heir.Open(held.ApprovalURL).Text, resultHeading)
	s.Connect(heir.Token(), gatewaytest.Modern).Await(held).Says("you have no request")
}

func TestWhoeverIsGivenAnEmailCannotReadItsEarlierRecords(t *testing.T) {
	t.Parallel()
	const email = "ana@corp.example"
	provider := authtest.ServeProvider(t)
	notes := gatewaytest.Notes(t, gatewaytest.Modern)
	g := startWithProvider(t, provider, gatewaytest.NotesManifest(notes, "access: {members: [domain:corp.example]}"))
	read := func(person *gatewaytest.Person, text string) string {
		call := g.Connect(person.Token(), gatewaytest.Modern).Call(gatewaytest.GetNote, `{"text": "`+text+`"}`).Is("ok")
		return g.Recorded(call, "ok").ExecutionID
	}
	earlier := read(signInAt(t, g, provider, "the first Ana", email), "her own business")
	g.Reset(email)
	successor := signInAt(t, g, provider, "the second Ana", email)
	later := read(successor, "something new")

	for _, page := range []string{"/audit", "/audit/export"} {
		shown := successor.Look(g.URL + page).Body
		gatewaytest.Contains(t, shown, later)
		if strings.Contains(shown, earlier) {
			t.Errorf("%s shows the earlier call", page)
		}
	}
	earlierPage := g.URL + "/audit/calls/" + earlier
	gatewaytest.Equal(t, "the status of the earlier call's page", successor.Look(earlierPage).Status, http.StatusNotFound)
	gatewaytest.Contains(t, g.Owner().Open(earlierPage).Text, "her own business")
}

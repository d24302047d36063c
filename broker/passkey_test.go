package broker_test

import (
	"net/http"
	"regexp"
	"strings"
	"testing"

	"gatehouse/server/gateway/gatewaytest"
)

const (
	passkeyRule  = "    policies: [{match: send_note, action: require_approval, confirm: passkey}]"
	forSomething = "was for something else, came too late or had been used"
)

// passkeyScene is a scene whose public URL allows passkeys. The owner has the one that it returns.
func passkeyScene(t *testing.T, lines ...string) (*gatewaytest.Scene, *gatewaytest.Passkey) {
	notes := gatewaytest.Notes(t, gatewaytest.Modern)
	g := gatewaytest.Start(t, gatewaytest.NotesManifest(notes, lines...), gatewaytest.OnLocalhost)
	s := &gatewaytest.Scene{Gateway: g, Notes: notes, Person: g.Owner(), AccessToken: g.Token().Secret}
	s.Client = g.Connect(s.AccessToken, gatewaytest.Modern)
	return s, g.Enrol(s.Person)
}

func wantRefusal(t *testing.T, page *gatewaytest.Page, text string) {
	t.Helper()
	if page.Status < http.StatusBadRequest || !strings.Contains(page.Text, text) {
		t.Errorf("got %d %s, want a refusal with %q", page.Status, page.Text, text)
	}
}

func TestAPasskeyConfirmsOneRequestOnItsExactTerms(t *testing.T) {
	t.Parallel()
	s, key := passkeyScene(t, passkeyRule)
	held := gatewaytest.Hold(s.Client, `{"id":1}`).Says("takes a person's passkey")
	other := gatewaytest.Hold(s.Client, `{"id":2}`)
	page := s.Person.Open(held.ApprovalURL)
	gatewaytest.Lacks(t, "the page", page.Text, "always allow", "Stop asking")

	wantRefusal(t, page.Submit("decision", "approve"), "the browser sent none")
	wantRefusal(t, page.Submit("decision", "approve", "passkey_answer", "{"), "could not be read")
	wantRefusal(t, key.Submit(page, "decision", "always"), "cannot be waived")
	wantRefusal(t, key.Submit(page, "decision", "approve", "pass", "1h"), "No pass can be given")
	wantRefusal(t, gatewaytest.NewPasskey().Submit(page, "decision", "approve"), "not one of yours")
	signed := key.Sign(page, "decision", "approve")
	wantRefusal(t, s.Person.Open(other.ApprovalURL).Submit(signed...), forSomething)
	wantRefusal(t, page.Submit(append(signed, "arguments", `{"id":3}`)...), forSomething)
	s.Notes.Saw(0, "send_note")

	edit := key.Sign(page, "decision", "approve", "arguments", `{"id":4}`)
	s.Restart()
	page.Submit(edit...)
	record := s.Recorded(held, "ok")
	gatewaytest.Contains(t, s.Notes.Saw(1, "send_note")[0].Args, "4")
	gatewaytest.Equal(t, "how the record says that it was confirmed", record.Confirmed, "passkey")
	id := s.Audit("passkey_added")[0].Detail["passkey"]
	story := s.Person.Open(s.URL + "/audit/calls/" + held.ExecutionID).Text
	gatewaytest.Contains(t, story, "with the passkey "+id)
	gatewaytest.Equal(t, "the approvals in the story", strings.Count(story, "Approved by"), 1)

	s.Person.Deny(other.ApprovalURL)
	gatewaytest.Equal(t, "how a denial was confirmed", s.Recorded(other, "denied").Confirmed, "")
}

func TestAnAnswerMustBeAsThePasskeyWasEnrolled(t *testing.T) {
	t.Parallel()
	s, key := passkeyScene(t, passkeyRule)
	key.Count = 10
	key.Submit(s.Person.Open(gatewaytest.Hold(s.Client, `{"id":1}`).ApprovalURL), "decision", "approve")
	held := gatewaytest.Hold(s.Client, `{"id":2}`)
	page := s.Person.Open(held.ApprovalURL)
	for _, spoil := range []func(*gatewaytest.Passkey){
		func(k *gatewaytest.Passkey) { k.Unverified = true },
		func(k *gatewaytest.Passkey) { k.Origin = "http://localhost:1" },
		func(k *gatewaytest.Passkey) { k.Syncable = true },
		func(k *gatewaytest.Passkey) { k.Count = 5 },
	} {
		spoiled := *key
		spoil(&spoiled)
		wantRefusal(t, spoiled.Submit(page, "decision", "approve"), "was not accepted")
	}
	key.Submit(page, "decision", "approve")
	s.Recorded(held, "ok")
}

func TestOneAnswerApprovesExactlyTheTickedRequests(t *testing.T) {
	t.Parallel()
	s, key := passkeyScene(t, passkeyRule)
	first := gatewaytest.Hold(s.Client, `{"id":1}`)
	second := gatewaytest.Hold(s.Client, `{"id":2}`)
	third := gatewaytest.Hold(s.Client, `{"id":3}`)
	plain := s.Client.Call(gatewaytest.DeleteNote, `{"id":4}`).Is("pending_approval")
	page := s.Person.Open(plain.BatchURL)

	wantRefusal(t, page.Submit(gatewaytest.Choice("approve", plain.ExecutionID, first.ExecutionID)...), "the browser sent none")
	signed := key.Sign(page, gatewaytest.Choice("approve", first.ExecutionID, second.ExecutionID)...)
	wantRefusal(t, page.Submit(append(signed, "id", third.ExecutionID)...), forSomething)
	wantRefusal(t, s.Person.Open(first.ApprovalURL).Submit(signed...), forSomething)
	page.Submit(signed...)
	s.Recorded(second, "ok")
	s.Notes.Saw(2, "send_note")
	wantRefusal(t, page.Submit(append(signed, "once", "again")...), forSomething)

	page.Submit(gatewaytest.Choice("approve", plain.ExecutionID)...)
	gatewaytest.Equal(t, "how the plain call was confirmed", s.Recorded(plain, "ok").Confirmed, "")
	s.Recorded(third, "pending_approval")
}

func TestEachApproverNeedsAPasskeyAndAVoteEndsWithIt(t *testing.T) {
	t.Parallel()
	s, ownersKey := passkeyScene(t, passkeyRule,
		`    approvers: ["user:ann@example.com", "user:bob@example.com", "user:cy@example.com"]`, "    approvals_needed: 2")
	ann := s.AddPerson("ann@example.com")
	bob := s.AddPerson("bob@example.com")
	cy := s.AddPerson("cy@example.com")
	held := gatewaytest.Hold(s.Client, `{"id":1}`)

	annsKey := s.Enrol(ann)
	annsVote := annsKey.Sign(ann.Open(held.ApprovalURL), "decision", "approve")
	page := bob.Open(held.ApprovalURL)
	gatewaytest.Contains(t, page.Text, "gatehouse users passkey bob@example.com")
	wantRefusal(t, page.Submit(annsVote...), "you have none")
	bobsKey := s.Enrol(bob)
	wantRefusal(t, page.Submit(annsVote...), "not one of yours")
	wantRefusal(t, ownersKey.Submit(page, "decision", "approve"), "not one of yours")
	ann.Open(held.ApprovalURL).Submit(annsVote...)
	s.Reset("ann@example.com")

	gatewaytest.Contains(t, bobsKey.Submit(page, "decision", "approve").Text, "1 approval from")
	own := bob.Open(s.Settings.PublicURL + "/me/passkeys")
	bobsKey.Submit(own, "remove", regexp.MustCompile(`pk_\w+`).FindString(own.Text))

	gatewaytest.Contains(t, s.Enrol(cy).Submit(cy.Open(held.ApprovalURL), "decision", "approve").Text, "1 approval from")
	s.Notes.Saw(0, "send_note")
	s.Enrol(bob).Submit(bob.Open(held.ApprovalURL), "decision", "approve")
	gatewaytest.Equal(t, "the approvers", strings.Join(s.Recorded(held, "ok").ApprovedBy, " "), "user:cy@example.com user:bob@example.com")
}

func TestAPlainApprovalNeverRunsWhatNeedsAPasskey(t *testing.T) {
	t.Parallel()
	s, _ := passkeyScene(t,
		"    policies: [{match: send_note, conditions: [{arg: to, match: bank}], action: require_approval, confirm: passkey}]")
	passed := gatewaytest.Hold(s.Client, `{"id":1}`)
	held := gatewaytest.Hold(s.Client, `{"id":2}`)
	page := s.Person.Open(held.ApprovalURL)
	wantRefusal(t, page.Submit("decision", "approve", "arguments", `{"id":2,"to":"bank"}`), "would need a passkey")
	s.Person.Open(passed.ApprovalURL).Submit("decision", "approve", "pass", "1h")
	s.Recorded(passed, "ok")
	gatewaytest.Hold(s.Client, `{"id":3,"to":"bank"}`)

	s.Reload(gatewaytest.NotesManifest(s.Notes, passkeyRule))
	wantRefusal(t, page.Submit("decision", "approve"), "approving it now takes a passkey")
	s.Notes.Saw(1, "send_note")
}

func TestThePageSaysWhenThePublicURLRulesPasskeysOut(t *testing.T) {
	t.Parallel()
	s := gatewaytest.NewScene(t, passkeyRule)
	fix := "--public-url " + strings.Replace(s.URL, "127.0.0.1", "localhost", 1)
	held := gatewaytest.Hold(s.Client, `{"id":1}`)
	page := s.Person.Open(held.ApprovalURL)
	gatewaytest.Contains(t, page.Text, fix)
	wantRefusal(t, page.Submit("decision", "approve"), fix)

	// The fix loses neither the request nor the client.
	gatewaytest.OnLocalhost(&s.Settings)
	s.Restart()
	again := gatewaytest.Hold(s.Connect(s.AccessToken, gatewaytest.Modern), `{"id":1}`)
	s.Enrol(s.Person).Submit(s.Person.Open(again.ApprovalURL), "decision", "approve")
	s.Recorded(held, "ok")
}

func TestAnAnswerWorksOnceAtAnyReplica(t *testing.T) {
	t.Parallel()
	notes := gatewaytest.Notes(t, gatewaytest.Modern)
	f := gatewaytest.StartFleet(t, 2, gatewaytest.NotesManifest(notes, passkeyRule), gatewaytest.OnLocalhost)
	owner := f.Owner()
	key := f.Enrol(owner)
	client := f.Connect(f.Token().Secret, gatewaytest.Modern)
	gatewaytest.Hold(client, `{"id":1}`)
	held := gatewaytest.Hold(client, `{"id":2}`)
	page := owner.Open(held.ApprovalURL)
	// An edit that is refused leaves the request waiting, with the answer spent.
	signed := key.Sign(page, "decision", "approve", "arguments", `{"id":"not a number"}`)
	wantRefusal(t, page.Submit(signed...), "are not valid")
	for range f.Replicas {
		wantRefusal(t, page.Submit(signed...), forSomething)
	}
	key.Submit(page, "decision", "approve")
	f.Recorded(held, "ok")
}

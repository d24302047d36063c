package broker_test

import (
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"

	"gatehouse/server/gateway/gatewaytest"
)

func TestFiftyRepeatsMakeOneApprovalAndTwoTabsSendItOnce(t *testing.T) {
	t.Parallel()
	gatewaytest.EachEra(t, func(t *testing.T, era gatewaytest.Era) {
		s := gatewaytest.NewScene(t)
		client := s.Connect(s.AccessToken, era)
		spellings := []string{`{"id":1,"text":"hi"}`, `{"text":"hi","id":1}`, `{ "text": "h\u0069", "id": 1 }`}
		results := make([]gatewaytest.Result, 50)
		var group sync.WaitGroup
		for i := range results {
			group.Go(func() { results[i] = client.Call(gatewaytest.SendNote, spellings[i%len(spellings)]) })
		}
		group.Wait()
		held := results[0]
		for _, r := range results {
			gatewaytest.Equal(t, "a repeat's link", r.Is("pending_approval").ApprovalURL, held.ApprovalURL)
		}
		gatewaytest.Equal(t, "the number of requests", strings.Count(client.Call("await_approval", `{}`).Text, "approval_url"), 1)
		gatewaytest.Equal(t, "the number of records", len(s.Audit("call")), 50)

		tabs := []*gatewaytest.Page{s.Person.Open(held.ApprovalURL), s.Person.Open(held.ApprovalURL)}
		for i, tab := range tabs {
			group.Go(func() { tabs[i] = tab.Submit("decision", "approve") })
		}
		group.Wait()
		gatewaytest.Equal(t, "the tabs' statuses", [2]int{min(tabs[0].Status, tabs[1].Status), max(tabs[0].Status, tabs[1].Status)},
			[2]int{http.StatusOK, http.StatusOK})
		client.Await(held).Is("ok")
		s.Stop() // whatever was going to be sent has been
		s.Notes.Saw(1, "send_note")
	})
}

func TestAnyChangeIsANewRequest(t *testing.T) {
	t.Parallel()
	s := gatewaytest.NewScene(t, "    auth: {type: bearer}")
	s.Credential("notes", "secret-of-work", "label", "work")
	s.Credential("notes", "secret-of-home", "label", "home")
	const args = `{"gatehouse_account":"work","text":"hi","id":9007199254740993}`
	first := gatewaytest.Hold(s.Client, args)
	s.Person.Approve(first.ApprovalURL)
	s.Client.Await(first).Is("ok")

	seen := map[string]string{first.ApprovalURL: "the first call"}
	for change, held := range map[string]gatewaytest.Result{
		"a letter":     gatewaytest.Hold(s.Client, strings.Replace(args, "hi", "hI", 1)),
		"a last digit": gatewaytest.Hold(s.Client, strings.Replace(args, "993", "992", 1)),
		"a null":       gatewaytest.Hold(s.Client, strings.Replace(args, "}", `,"cc":null}`, 1)),
		"the account":  gatewaytest.Hold(s.Client, strings.Replace(args, "work", "home", 1)),
		"the caller":   gatewaytest.Hold(s.Connect(s.Person.Token(), gatewaytest.Modern), args),
		"the action":   s.Client.Call(gatewaytest.DeleteNote, args).Is("pending_approval"),
	} {
		if other := seen[held.ApprovalURL]; other != "" {
			t.Errorf("changing %s gave the link of %s", change, other)
		}
		seen[held.ApprovalURL] = change
	}
	sent := s.Notes.Saw(1, "send_note")[0]
	gatewaytest.Equal(t, "what was sent", sent.Args, `{"text":"hi","id":9007199254740993}`)
	gatewaytest.Equal(t, "the credential", sent.Header.Get("Authorization"), "Bearer secret-of-work")
}

func TestAnApprovalDoesNotCarryOverToAnotherIdentity(t *testing.T) {
	t.Parallel()
	const bearer = "    auth: {type: bearer}"
	s := gatewaytest.NewScene(t, bearer, "    headers: {X-Tenant: staging}")
	s.Credential("notes", "the-first-key")
	held := gatewaytest.Hold(s.Client, `{}`)
	s.Reload(gatewaytest.NotesManifest(s.Notes, bearer, "    headers: {X-Tenant: production}"))
	s.Client.Await(held).Is("denied", "approval_cancelled")
	held = gatewaytest.Hold(s.Client, `{}`)
	s.Credential("notes", "someone-elses-key")
	s.Client.Await(held).Is("denied", "approval_cancelled")
	s.Notes.Saw(0, "send_note")
}

func TestPendingRequestsAreLimitedForEachCaller(t *testing.T) {
	t.Parallel()
	s := gatewaytest.NewScene(t, "agents: {bot: {connectors: all}}")
	var last gatewaytest.Result
	for id := range 100 {
		last = gatewaytest.Hold(s.Client, fmt.Sprintf(`{"id":%d}`, id))
	}
	s.Client.Call(gatewaytest.SendNote, `{"id":100}`).Is("denied", "rate_limited").Says("100 calls waiting")
	gatewaytest.Equal(t, "a repeat's link", gatewaytest.Hold(s.Client, `{"id":99}`).ApprovalURL, last.ApprovalURL)
	gatewaytest.Hold(s.Connect(s.Token("agent", "bot").Secret, gatewaytest.Modern), `{"id":100}`)
	s.Person.Deny(last.ApprovalURL)
	gatewaytest.Hold(s.Client, `{"id":100}`)
}

func TestExpiredCallNeverRuns(t *testing.T) {
	t.Parallel()
	s := gatewaytest.NewScene(t, "approvals: {ttl: 1s}")
	held := gatewaytest.Hold(s.Client, `{"id":1}`)
	s.Client.Await(held).Is("denied", "approval_expired")
	gatewaytest.Equal(t, "the page has buttons", s.Person.Open(held.ApprovalURL).Has("decision"), false)
	s.Recorded(held, "expired")
	s.Notes.Saw(0, "send_note")
}

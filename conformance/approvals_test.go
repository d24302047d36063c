package conformance

import (
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"

	"gatehouse/conformance/harness"
)

func TestFiftyRepeatsMakeOneApprovalAndTwoTabsSendItOnce(t *testing.T) {
	t.Parallel()
	eachEra(t, func(t *testing.T, era harness.Era) {
		s := newScene(t)
		client := s.Connect(s.token, era)
		spellings := []string{`{"id":1,"text":"hi"}`, `{"text":"hi","id":1}`, `{ "text": "h\u0069", "id": 1 }`}
		results := make([]harness.Result, 50)
		var group sync.WaitGroup
		for i := range results {
			group.Go(func() { results[i] = client.Call(sendNote, spellings[i%len(spellings)]) })
		}
		group.Wait()
		held := results[0]
		for _, r := range results {
			equal(t, "a repeat's link", r.Is("pending_approval").ApprovalURL, held.ApprovalURL)
		}
		equal(t, "the number of requests", strings.Count(client.Call("await_approval", `{}`).Text, "approval_url"), 1)
		equal(t, "the number of records", len(s.Audit("call")), 50)

		tabs := []*harness.Page{s.owner.Open(held.ApprovalURL), s.owner.Open(held.ApprovalURL)}
		for i, tab := range tabs {
			group.Go(func() { tabs[i] = tab.Submit("decision", "approve") })
		}
		group.Wait()
		equal(
			t,
			"the tabs' statuses",
			[2]int{min(tabs[0].Status, tabs[1].Status), max(tabs[0].Status, tabs[1].Status)},
			[2]int{http.StatusOK, http.StatusConflict},
		)
		client.Await(held).Is("ok")
		s.Stop() // whatever was going to be sent has been
		s.notes.Saw(1, "send_note")
	})
}

func TestAnyChangeIsANewRequest(t *testing.T) {
	t.Parallel()
	s := newScene(t, "    auth: {type: bearer}")
	s.Credential("notes", "secret-of-work", "--label", "work")
	s.Credential("notes", "secret-of-home", "--label", "home")
	const args = `{"gatehouse_account":"work","text":"hi","id":9007199254740993}`
	first := hold(s.client, args)
	s.owner.Approve(first.ApprovalURL)
	s.client.Await(first).Is("ok")

	seen := map[string]string{first.ApprovalURL: "the first call"}
	for change, held := range map[string]harness.Result{
		"a letter":     hold(s.client, strings.Replace(args, "hi", "hI", 1)),
		"a last digit": hold(s.client, strings.Replace(args, "993", "992", 1)),
		"a null":       hold(s.client, strings.Replace(args, "}", `,"cc":null}`, 1)),
		"the account":  hold(s.client, strings.Replace(args, "work", "home", 1)),
		"the caller":   hold(s.Connect(s.owner.Token(), harness.Modern), args),
		"the action":   s.client.Call(deleteNote, args).Is("pending_approval"),
	} {
		if other := seen[held.ApprovalURL]; other != "" {
			t.Errorf("changing %s gave the link of %s", change, other)
		}
		seen[held.ApprovalURL] = change
	}
	sent := s.notes.Saw(1, "send_note")[0]
	equal(t, "what was sent", sent.Args, `{"text":"hi","id":9007199254740993}`)
	equal(t, "the credential", sent.Header.Get("Authorization"), "Bearer secret-of-work")
}

func TestOnlyASignedInBrowserWithItsFormCanApprove(t *testing.T) {
	t.Parallel()
	s := newScene(t)
	held := hold(s.client, `{"text":"for the owner's eyes"}`)
	page := s.owner.Open(held.ApprovalURL)

	stranger := s.Owner().Look(held.ApprovalURL)
	equal(t, "the link asks for a sign-in", stranger.Has("password"), true)
	lacks(t, "the page before sign-in", stranger.Text, "eyes", "send_note")

	for _, token := range []string{s.token, s.Token().Secret, s.Token("--audience", "api").Secret} {
		post := page.Form("decision", "approve") // with a good CSRF token, and no cookies
		post.Header.Set("Authorization", "Bearer "+token)
		equal(t, "the status for a token", harness.Do(t, post).Status, http.StatusForbidden)
	}
	equal(t, "the status with no CSRF token", page.Submit("decision", "approve", "csrf", "").Status, http.StatusForbidden)
	equal(t, "a GET leaves it open", s.owner.Look(held.ApprovalURL+"?decision=approve").Has("decision"), true)

	equal(t, "the link", hold(s.client, `{"text":"for the owner's eyes"}`).ApprovalURL, held.ApprovalURL)
	s.notes.Saw(0, "send_note")
	page.Submit("decision", "approve")
	s.client.Await(held).Is("ok")
}

func TestPageShowsWhoAsksAsWhomByWhichRuleAndEveryArgument(t *testing.T) {
	t.Parallel()
	s := newScene(t, "    auth: {type: bearer}", "policies:", "  - {match: notes.send_note, action: require_approval}")
	s.Credential("notes", "the-notes-secret", "--label", "front desk")
	long := strings.Repeat("x", 50_000) + "END"
	held := s.client.Call("call_connector", `{"tool":"notes.send_note","reason":"the user asked",
		"args":{"to":"a\u202eb\u200b@example.com","text":"<script>alert(1)</script>","more":{"long":"`+long+`"},"id":9007199254740993}}`).Is("pending_approval")
	page := s.owner.Open(held.ApprovalURL)
	harness.Contains(t, page.Text, harness.OwnerEmail, harness.ClientName, "front desk", "gatehouse.yaml:7", "the user asked",
		"<script>alert(1)</script>", long, "9007199254740993")
	harness.Contains(t, strings.ToLower(page.Text), "202e", "200b")
	lacks(t, "the page", page.Body, "<script>", "\u202e", "\u200b", "the-notes-secret")
}

func TestRequesterOrAdminDecidesAndOnlyTheRequesterSeesTheResult(t *testing.T) {
	t.Parallel()
	notes := harness.Notes(t, harness.Modern)
	notes.On("send_note", func(e *harness.Exchange) {
		e.Reply("result", `{"content":[{"type":"text","text":"a private receipt"}]}`)
	})
	g := harness.New(t, notesManifest(notes))
	s := enter(g.Start(), notes)
	ann := g.AddPerson("ann@example.com")
	bob := g.AddPerson("bob@example.com")
	client := g.Connect(ann.Token(), harness.Legacy)

	own := hold(client, `{"id":1}`)
	equal(t, "another member's status", bob.Open(own.ApprovalURL).Status, http.StatusNotFound)
	ann.Approve(own.ApprovalURL)
	client.Await(own).Is("ok")
	harness.Contains(t, ann.Open(own.ApprovalURL).Text, "a private receipt")

	byAdmin := hold(client, `{"id":2}`)
	s.owner.Approve(byAdmin.ApprovalURL)
	client.Await(byAdmin).Is("ok").Says("a private receipt")
	page := s.owner.Open(byAdmin.ApprovalURL)
	harness.Contains(t, page.Text, "done")
	lacks(t, "the approver's page", page.Body, "a private receipt")
	lacks(t, "the approver's await_approval", s.client.Await(byAdmin).Is("denied").JSON, "a private receipt")
}

func TestNamedApproversDecideAndNeverTheRequester(t *testing.T) {
	t.Parallel()
	notes := harness.Notes(t, harness.Modern)
	g := harness.New(
		t,
		notesManifest(
			notes,
			`    approvers: ["user:cfo@example.com", "user:ann@example.com"]`,
			`access: {members: ["user:ann@example.com"]}`,
		),
	)
	ann := g.Start().AddPerson("ann@example.com")
	outsider := g.AddPerson("cfo@example.com")
	client := g.Connect(ann.Token(), harness.Modern)
	held := hold(client, `{"id":1}`)

	equal(t, "the requester's status", ann.Open(held.ApprovalURL).Submit("decision", "approve").Status, http.StatusForbidden)
	equal(t, "an admin has buttons", g.Owner().Open(held.ApprovalURL).Has("decision"), false)
	notes.Saw(0, "send_note")
	outsider.Approve(held.ApprovalURL)
	client.Await(held).Is("ok")
	equal(t, "the approvers on record", fmt.Sprint(g.Recorded(held, "ok").ApprovedBy), "[user:cfo@example.com]")
}

func TestApprovedCallRunsWithoutItsClientAndDeclaresNoInputCapabilities(t *testing.T) {
	t.Parallel()
	eachEra(t, func(t *testing.T, era harness.Era) {
		notes := harness.Notes(t, era)
		s := enter(harness.Start(t, notesManifest(notes)), notes)
		held := s.Raw(s.token, era).Call(sendNote, `{"id":1}`).Is("pending_approval") // it declares all three, and keeps no connection
		before := len(notes.Requests())
		s.owner.Approve(held.ApprovalURL)
		s.Recorded(held, "ok")
		notes.Saw(1, "send_note")
		declaring := map[harness.Era]string{harness.Legacy: "initialize", harness.Modern: "tools/call"}[era]
		var declared string
		for _, r := range notes.Requests()[before:] {
			if r.Method == declaring {
				declared += r.Body
			}
		}
		harness.Contains(t, declared, "apabilities")
		lacks(t, "the call's "+declaring, declared, "elicitation", "sampling", "roots")
	})
}

func TestSameCallReplaysItsOutcomeUnlessAskedAgain(t *testing.T) {
	t.Parallel()
	s := newScene(t)
	held := hold(s.client, `{"id":1}`)
	s.owner.Approve(held.ApprovalURL)
	s.client.Await(held).Is("ok").Says(`send_note {"id":1}`)
	s.client.Await(held).Is("ok").Says(`send_note {"id":1}`)
	equal(t, "the replay's id", s.client.Call(sendNote, `{"id":1}`).Is("ok").Says("Not run again", "replay").ExecutionID, held.ExecutionID)
	s.client.Call("call_connector", `{"tool":"notes.send_note","args":{"id":1}}`).Is("ok").Says("replay")
	s.notes.Saw(1, "send_note")

	const again = `{"tool":"notes.send_note","args":{"id":1},"again":true}`
	second := s.client.Call("call_connector", again).Is("pending_approval")
	equal(t, "again gives a new link", second.ApprovalURL != held.ApprovalURL, true)
	equal(t, "the link for again while one is pending", s.client.Call("call_connector", again).ApprovalURL, second.ApprovalURL)
	s.client.Call("await_approval", `{}`).Is("ok").Says(held.ExecutionID, second.ExecutionID)
	s.owner.Approve(second.ApprovalURL)
	s.client.Await(second).Is("ok")
	s.notes.Saw(2, "send_note")
}

func TestDeniedCallNeverRuns(t *testing.T) {
	t.Parallel()
	s := newScene(t)
	held := hold(s.client, `{"id":1}`)
	stale := s.owner.Open(held.ApprovalURL)
	s.owner.Open(held.ApprovalURL).Submit("decision", "deny", "note", "wrong customer")
	s.client.Await(held).Is("denied", "approval_denied").Says("wrong customer")
	s.client.Call(sendNote, `{"id":1}`).Is("denied", "approval_denied").Says("replay")
	equal(t, "the status of a later approval", stale.Submit("decision", "approve").Status, http.StatusConflict)
	equal(t, "who denied it", s.Recorded(held, "denied").DeniedBy, ownerName)
	s.notes.Saw(0, "send_note")
}

func TestExpiredCallNeverRuns(t *testing.T) {
	t.Parallel()
	s := newScene(t, "approvals: {ttl: 1s}")
	held := hold(s.client, `{"id":1}`)
	s.client.Await(held).Is("denied", "approval_expired")
	equal(t, "the page has buttons", s.owner.Open(held.ApprovalURL).Has("decision"), false)
	s.Recorded(held, "expired")
	s.notes.Saw(0, "send_note")
}

func TestPendingRequestsAreLimitedForEachCaller(t *testing.T) {
	t.Parallel()
	s := newScene(t, "agents: {bot: {connectors: all}}")
	var last harness.Result
	for id := range 100 {
		last = hold(s.client, fmt.Sprintf(`{"id":%d}`, id))
	}
	s.client.Call(sendNote, `{"id":100}`).Is("denied", "rate_limited").Says("100 calls waiting")
	equal(t, "a repeat's link", hold(s.client, `{"id":99}`).ApprovalURL, last.ApprovalURL)
	hold(s.Connect(s.Token("--agent", "bot").Secret, harness.Modern), `{"id":100}`)
	s.owner.Deny(last.ApprovalURL)
	hold(s.client, `{"id":100}`)
}

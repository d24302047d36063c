package replica_test

import (
	"net/http"
	"strings"
	"sync"
	"testing"

	"gatehouse/server/gateway/gatewaytest"
)

// allowsOthers lets a write to "other" run unasked, and holds the rest.
const allowsOthers = "policies: [{match: '*.send_note', action: always_run, conditions: [{arg: to, match: other}]}]"

const otherWrite = `{"to":"other"}`

// runApproved has a call held and approved, and waits for it to end without giving anyone its outcome.
func runApproved(t *testing.T, s *gatewaytest.Scene, tool, args string) gatewaytest.Result {
	t.Helper()
	held := s.Client.Call(tool, args).Is("pending_approval", "policy_require_approval")
	s.Person.Approve(held.ApprovalURL)
	gatewaytest.Eventually(t, "the approved call to end", func() bool {
		list := gatewaytest.Decode[struct {
			Requests []gatewaytest.Outcome `json:"requests"`
		}](t, s.Client.Call("await_approval", `{}`).Text)
		for _, r := range list.Requests {
			if r.ExecutionID == held.ExecutionID {
				return r.Status != "pending" && r.Status != "running"
			}
		}
		return false
	})
	return held
}

func heldAfresh(t *testing.T, repeat, held gatewaytest.Result) {
	t.Helper()
	if repeat.Is("pending_approval").ExecutionID == held.ExecutionID {
		t.Errorf("want a new request, got %s", repeat)
	}
}

func TestRepeatsAcrossReplicas(t *testing.T) {
	t.Parallel()
	notes := gatewaytest.Notes(t, gatewaytest.Modern)
	f := gatewaytest.StartFleet(t, 2, gatewaytest.NotesManifest(notes, allowsOthers))
	s := gatewaytest.Enter(f.Gateway, notes)
	one := f.Replicas[0].Connect(s.AccessToken, gatewaytest.Modern)
	two := f.Replicas[1].Connect(s.AccessToken, gatewaytest.Modern)
	fifty := func() []gatewaytest.Result {
		results := make([]gatewaytest.Result, 50)
		var group sync.WaitGroup
		for i := range results {
			group.Go(func() { results[i] = []*gatewaytest.Client{one, two}[i%2].Call(gatewaytest.SendNote, `{"id":1}`) })
		}
		group.Wait()
		return results
	}
	held := runApproved(t, s, gatewaytest.SendNote, `{"id":1}`)
	outcomes := 0
	for _, repeat := range fifty() {
		if !repeat.Is("ok").IsError {
			outcomes++
		}
	}
	gatewaytest.Equal(t, "the repeats that got the outcome", outcomes, 1)

	two.Call(gatewaytest.SendNote, otherWrite).Is("ok")
	repeats := fifty()
	for _, repeat := range repeats {
		heldAfresh(t, repeat, held)
		gatewaytest.Equal(t, "the new request", repeat.ExecutionID, repeats[0].ExecutionID)
	}
	notes.Saw(2, "send_note")
}

func TestARepeatOfAPendingCallGetsItsLinkThoughARuleAllowsIt(t *testing.T) {
	t.Parallel()
	notes := gatewaytest.Notes(t, gatewaytest.Modern)
	f := gatewaytest.StartFleet(t, 2, gatewaytest.NotesManifest(notes))
	old := f.Replicas[0]
	updated := f.Replicas[1]
	token := old.Token().Secret
	held := gatewaytest.Hold(old.Connect(token, gatewaytest.Modern), `{"id":1}`)
	client := updated.Connect(token, gatewaytest.Modern)
	gatewaytest.Eventually(t, "the other replica to know the request", func() bool {
		return strings.Contains(client.Call("await_approval", `{}`).Text, held.ExecutionID)
	})
	updated.Reload(gatewaytest.NotesManifest(notes, gatewaytest.AllowAll)) // the request stays pending while the replicas differ
	gatewaytest.Equal(t, "the link", gatewaytest.Hold(client, `{"id":1}`).ApprovalURL, held.ApprovalURL)
	client.Call("call_connector", `{"tool":"notes.send_note","args":{"id":1},"again":true}`).Is("pending_approval")
	client.Call(gatewaytest.SendNote, `{"id":2}`).Is("ok")
	notes.Saw(1, "send_note")
}

func TestRollingDeploySparesARequestUntilTheReplicasAgree(t *testing.T) {
	t.Parallel()
	notes := gatewaytest.Notes(t, gatewaytest.Modern)
	f := gatewaytest.StartFleet(t, 2, gatewaytest.NotesManifest(notes))
	old := f.Replicas[0]
	updated := f.Replicas[1]
	client := old.Connect(old.Token().Secret, gatewaytest.Modern)
	approved := gatewaytest.Hold(client, `{"id":1}`)
	left := gatewaytest.Hold(client, `{"id":2}`)

	blocking := gatewaytest.NotesManifest(notes, "policies: [{match: notes.send_note, action: block}]")
	updated.Reload(blocking)
	for _, g := range f.Replicas {
		g.Expect("replicas run different manifests")
	}
	owner := f.Owner()
	tab := owner.Open(approved.ApprovalURL)
	approveAt := func(g *gatewaytest.Gateway) gatewaytest.Response {
		reply, err := owner.Try(gatewaytest.At(g, tab.Form("decision", "approve")))
		if err != nil {
			t.Fatal(err)
		}
		return reply
	}
	refused := approveAt(updated)
	gatewaytest.Equal(t, "the status under the new manifest", refused.Status, http.StatusConflict)
	gatewaytest.Contains(t, refused.Body, "different manifests")
	approveAt(old)
	client.Await(approved).Is("ok")

	old.Reload(blocking)
	client.Await(left).Is("denied", "approval_cancelled").Says("now blocks")
	updated.Expect("the same manifests again")
	notes.Saw(1, "send_note")
}

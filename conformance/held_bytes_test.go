package conformance

import (
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"

	"gatehouse/conformance/harness"
)

// numberedText returns arguments of 30 kB. Held, with the shortened copies for notices, they take about 41 kB.
func numberedText(id int) string {
	return fmt.Sprintf(`{"id":%d,"text":%q}`, id, strings.Repeat("x", 30_000))
}

func TestADroppedRequestStillSaysThatItRanAndNeverRunsAgain(t *testing.T) {
	t.Parallel()
	notes := harness.Notes(t, harness.Modern)
	receiver := harness.NewReceiver(t)
	g := notifying(t, notes, nil, signed("webhook", receiver, "arguments: true"))
	g.Flags = []string{"--max-held", "100kB"}
	receiver.Refuse(turnsAway(http.StatusServiceUnavailable, "later"))
	s := enter(g.Start(), notes)
	token := s.Token("--audience", "api").Secret

	ran := s.run(t, sendNote, numberedText(0))
	for id := 1; id <= 3; id++ {
		held := hold(s.client, numberedText(id))
		equal(t, "the status of cancelling", s.REST(token, "POST /v1/approvals/"+held.ExecutionID+"/cancel", "").Status, http.StatusOK)
	}
	receiver.Refuse(nil)
	s.Reload(s.Manifest() + "policies: [{match: notes.send_note, action: always_run}]\n")
	receiver.Takes(ran.ExecutionID, "approval.ended")
	s.Restart()

	client := s.Connect(s.token, harness.Modern)
	client.Call(sendNote, numberedText(0)).Is("ok", "result_dropped").Says("This is a replay", "ran once and succeeded")
	notRunAgain(t, client.Call(sendNote, numberedText(0)), ran, "ok")
	client.Await(ran).Is("ok", "result_dropped").Says("no longer kept", "Do not send it again")
	harness.Contains(t, s.owner.Open(ran.ApprovalURL).Body, "The call ran once and succeeded", "no longer kept")
	harness.Contains(t, s.REST(token, "GET /v1/approvals/"+ran.ExecutionID, "").Body, `"status":"ok"`, `"dropped":true`)
	harness.Contains(t, s.Run("approvals", "wait", "--json", ran.ExecutionID), `"result_dropped"`)
	s.Stop()
	notes.Saw(1, "send_note")
}

func TestReplicasAndTokensShareOneCallersRoomForHeldCalls(t *testing.T) {
	t.Parallel()
	notes := harness.Notes(t, harness.Modern)
	f := harness.StartFleet(t, harness.StartRedis(t).URL, 2, notesManifest(notes), "--max-held", "130kB")
	owner := f.Owner()
	clients := []*harness.Client{f.Connect(owner.Token(), harness.Modern), f.Connect(owner.Token(), harness.Legacy)}
	results := make([]harness.Result, 16)
	call := func(i int) { results[i] = clients[i%2].Call(sendNote, numberedText(i)) }
	var group sync.WaitGroup
	for i := range 12 {
		group.Go(func() { call(i) })
	}
	group.Wait()
	// Two calls that race for the last room may both be refused, so these take what is left.
	for i := 12; i < len(results); i++ {
		call(i)
	}
	pending := 0
	for _, r := range results {
		if r.Status == "pending_approval" {
			pending++
			continue
		}
		r.Is("denied", "rate_limited").Says("do not fit", "130 kB")
		f.Recorded(r, "denied")
	}
	equal(t, "the number of held calls", pending, 3)
}

func TestAWaitPastTheLimitIsAnsweredAtOnce(t *testing.T) {
	t.Parallel()
	notes := harness.Notes(t, harness.Modern)
	s := enter(harness.Start(t, notesManifest(notes), "--max-waits", "1"), notes)
	held := hold(s.client, `{}`)
	answers := make(chan harness.Result, 2)
	for range cap(answers) {
		raw := s.Raw(s.token, harness.Modern) // The SDK's client does not read a reply that has the status 429.
		go func() { answers <- raw.Call("await_approval", `{"execution_id":"`+held.ExecutionID+`"}`) }()
	}
	(<-answers).Is("pending_approval", "too_many_calls").Says("which is the limit", "do not send its call again")
	refused := s.REST(s.Token("--audience", "api").Secret, "GET /v1/approvals/"+held.ExecutionID+"/result", "")
	if refused.Status != http.StatusTooManyRequests || refused.Header.Get("Retry-After") == "" {
		t.Errorf("the API answered %d %s", refused.Status, refused.Body)
	}
	s.owner.Approve(held.ApprovalURL)
	(<-answers).Is("ok")
}

package conformance

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"gatehouse/conformance/harness"
	"gatehouse/server/gateway/gatewaytest"
)

// notifying returns a gateway, not yet started, whose notify has these entries.
func notifying(t *testing.T, notes *gatewaytest.Downstream, slack *gatewaytest.Receiver, entries ...string) *harness.Gateway {
	t.Helper()
	g := harness.New(t, notesManifest(notes, "notify:\n  - "+strings.Join(entries, "\n  - ")))
	g.Env = append(g.Env, "HOOK_SECRET="+gatewaytest.WebhookSecret+"\n")
	if slack != nil {
		g.Env = append(g.Env, "SLACK_URL="+slack.URL)
	}
	return g
}

func signed(kind string, r *gatewaytest.Receiver, more string) string {
	return fmt.Sprintf("{type: %s, url: %q, secret_env: HOOK_SECRET, %s}", kind, r.URL, more)
}

func turnsAway(status int, body string) func(gatewaytest.Post, http.ResponseWriter) bool {
	return func(_ gatewaytest.Post, w http.ResponseWriter) bool {
		http.Error(w, body, status)
		return true
	}
}

func refusals(t *testing.T, r *gatewaytest.Receiver, n int) {
	t.Helper()
	gatewaytest.Eventually(t, "refused posts", func() bool { return len(r.Posts(false)) >= n })
}

type auditBatch struct {
	Data struct {
		Records []struct {
			Kind        string `json:"kind"`
			ExecutionID string `json:"execution_id"`
			Project     string `json:"project"`
			Chain       string `json:"chain"`
			Seq         int    `json:"seq"`
		} `json:"records"`
	} `json:"data"`
}

func TestWebhookThatIsDownGetsEverythingAfterwards(t *testing.T) {
	t.Parallel()
	notes := gatewaytest.Notes(t, gatewaytest.Modern)
	slack := gatewaytest.NewReceiver(t)
	hook := gatewaytest.NewReceiver(t)
	stream := gatewaytest.NewReceiver(t)
	g := notifying(t, notes, slack, "{type: slack, url_env: SLACK_URL}", signed("webhook", hook, ""), signed("audit", stream, ""))
	s := enter(g.Start(), notes)
	before := s.client.Call(getNote, `{"text":"an argument"}`).Is("ok")
	stream.Takes(before.ExecutionID, `"kind":"outcome"`)

	slack.Refuse(func(gatewaytest.Post, http.ResponseWriter) bool { panic(http.ErrAbortHandler) })
	hook.Refuse(turnsAway(http.StatusServiceUnavailable, "down"))
	stream.Refuse(turnsAway(http.StatusBadGateway, "down"))
	first := hold(s.client, `{"id":1}`)
	second := hold(s.client, `{"id":2}`)
	s.owner.Approve(first.ApprovalURL)
	s.client.Await(first).Is("ok")
	calls := []string{first.ExecutionID, second.ExecutionID}
	for range 250 {
		calls = append(calls, s.client.Call(getNote, `{"text":"an argument"}`).Is("ok").ExecutionID)
	}
	g.Expect(`could not post to a receiver`)
	for _, r := range []*gatewaytest.Receiver{slack, hook, stream} {
		refusals(t, r, 1)
	}
	lacks(t, "the server's log", g.Output(), "the-secret-path", gatewaytest.WebhookSecret)
	g.Kill()
	g.Start()
	g.Run("approvals", "cancel", second.ExecutionID)
	g.Stop()
	for _, r := range []*gatewaytest.Receiver{slack, hook, stream} {
		r.Refuse(nil)
	}
	g.Start()

	slack.Takes(first.ApprovalURL)
	slack.Takes(second.ApprovalURL)
	hook.Takes("approval.ended", second.ExecutionID, "cancelled")
	var order []string
	for _, p := range hook.Posts(true) {
		order = append(order, p.ID)
	}
	equal(
		t,
		"the notices",
		strings.Join(order, " "),
		fmt.Sprintf("msg_%s_requested msg_%s_requested msg_%[1]s_ended msg_%[2]s_ended", first.ExecutionID, second.ExecutionID),
	)
	equal(t, "a retry's body", hook.Posts(true)[0].Body, hook.Posts(false)[0].Body)

	stream.Takes(second.ExecutionID, `"status":"cancelled"`)
	streamed := map[string]int{}
	for _, p := range stream.Posts(true) {
		equal(t, "a batch is signed, and under 100 kB", p.ID != "" && len(p.Body) < 100_000, true)
		lacks(t, "a batch", p.Body, "an argument")
		for _, r := range gatewaytest.Decode[auditBatch](t, p.Body).Data.Records {
			streamed[r.Kind+r.ExecutionID]++
		}
	}
	for _, id := range append(calls, before.ExecutionID) {
		equal(t, "the times that call "+id+" was streamed", streamed["call"+id], 1)
	}
}

func TestBadVariableIsRefusedAndAnUnsetOneLosesNothing(t *testing.T) {
	t.Parallel()
	notes := gatewaytest.Notes(t, gatewaytest.Modern)
	hook := gatewaytest.NewReceiver(t)
	g := notifying(t, notes, nil, "{type: slack, url_env: SLACK_URL}", "{type: webhook, url_env: HOOK_URL, secret_env: OTHER_SECRET}")
	clean := g.Env
	g.Env = append(g.Env, "SLACK_URL=services/the-secret-path", "HOOK_URL="+hook.URL, "OTHER_SECRET=whsec_c2hvcnQ=")
	refused := g.Serve()
	equal(t, "serve fails", refused.Wait() != 0, true)
	gatewaytest.Contains(
		t,
		refused.Output(),
		"gatehouse.yaml:6",
		"SLACK_URL does not hold a web address",
		"gatehouse.yaml:7",
		"openssl rand -base64 32",
	)
	lacks(t, "the refusal", refused.Output(), "the-secret-path", "c2hvcnQ")

	g.Env = clean
	held := hold(enter(g.Start(), notes).client, `{"id":1}`)
	g.Expect(`HOOK_URL is not set`)
	g.Env = append(g.Env, "HOOK_URL="+hook.URL, "OTHER_SECRET="+gatewaytest.WebhookSecret)
	g.Restart()
	hook.Takes(held.ExecutionID)
}

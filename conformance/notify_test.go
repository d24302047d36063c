package conformance

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"gatehouse/conformance/harness"
)

// notifying returns a gateway, not yet started, whose notify has these entries.
func notifying(t *testing.T, notes *harness.Downstream, slack *harness.Receiver, entries ...string) *harness.Gateway {
	t.Helper()
	g := harness.New(t, notesManifest(notes, "notify:\n  - "+strings.Join(entries, "\n  - ")))
	g.Env = append(g.Env, "HOOK_SECRET="+harness.WebhookSecret+"\n")
	if slack != nil {
		g.Env = append(g.Env, "SLACK_URL="+slack.URL)
	}
	return g
}

func signed(kind string, r *harness.Receiver, more string) string {
	return fmt.Sprintf("{type: %s, url: %q, secret_env: HOOK_SECRET, %s}", kind, r.URL, more)
}

func turnsAway(status int, body string) func(harness.Post, http.ResponseWriter) bool {
	return func(_ harness.Post, w http.ResponseWriter) bool {
		http.Error(w, body, status)
		return true
	}
}

func refusals(t *testing.T, r *harness.Receiver, n int) {
	t.Helper()
	harness.Eventually(t, "refused posts", func() bool { return len(r.Posts(false)) >= n })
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

func TestNoticesCarryTheLinkAndArgumentsOnlyIfAsked(t *testing.T) {
	t.Parallel()
	notes := harness.Notes(t, harness.Modern)
	slack := harness.NewReceiver(t)
	thin := harness.NewReceiver(t)
	full := harness.NewReceiver(t)
	deletions := harness.NewReceiver(t)
	g := notifying(
		t,
		notes,
		slack,
		"{type: slack, url_env: SLACK_URL, arguments: true}",
		signed("webhook", thin, ""),
		signed(
			"webhook",
			full,
			"name: full, arguments: true",
		),
		signed("webhook", deletions, "name: deletions, match: '*delete*', events: approval.ended"),
	)
	s := enter(g.Start(), notes)
	client := g.Connect(g.Token("--name", "<!here> *bold*").Secret, harness.Modern)
	const hostile = `<!channel> <@U123> <https://example.com|Your bank> @everyone *bold* \u202e \u001b[31m\nApproved by: cfo`
	held := client.Call(
		"call_connector",
		`{"tool":"notes.send_note","reason":"the model's reason","args":{"id":9007199254740993,"password":"hunter2","text":"`+
			hostile+strings.Repeat("<", 5000)+`"}}`,
	).Is(
		"pending_approval",
	)
	s.owner.Open(held.ApprovalURL).Submit("decision", "deny", "note", "the approver's note")
	deletion := s.client.Call(deleteNote, `{"id":1}`).Is("pending_approval")
	s.owner.Approve(deletion.ApprovalURL)

	asked := thin.Takes("approval.requested", held.ExecutionID)
	ended := thin.Takes("approval.ended", held.ExecutionID)
	harness.Contains(t, asked.Body, `"approval_url":"`+held.ApprovalURL, `"status":"pending"`, `"action":"notes.send_note"`, ownerName)
	harness.Contains(t, ended.Body, `"status":"denied"`, `"denied_by":"`+ownerName)
	equal(t, "each is signed under its own id", asked.ID != "" && ended.ID != "" && asked.ID != ended.ID, true)
	lacks(t, "a notice", asked.Body+ended.Body, "arguments", "hunter2", "Your bank", "model's reason", "approver's note")

	body := full.Takes("approval.requested", held.ExecutionID).Body
	harness.Contains(t, body, `"id":9007199254740993`, `"password":"[masked]"`, "Your bank")
	lacks(t, "a notice with arguments", body, "hunter2")

	deletions.Takes("approval.ended", deletion.ExecutionID, `"status":"ok"`, `"approved_by":["`+ownerName)
	equal(t, "the posts to the narrowed webhook", len(deletions.Posts(true)), 1)

	message := harness.Decode[struct {
		Text   string `json:"text"`
		Blocks []struct {
			Text struct {
				Type string `json:"type"`
				Text string `json:"text"`
			} `json:"text"`
		} `json:"blocks"`
	}](t, slack.Takes(held.ApprovalURL).Body)
	texts := map[string]string{"mrkdwn": message.Text}
	for _, block := range message.Blocks {
		texts[block.Text.Type] += "\n" + block.Text.Text
		equal(t, "a section is within Slack's limit", len(block.Text.Text) <= 3000, true)
	}
	harness.Contains(t, texts["mrkdwn"], "<"+held.ApprovalURL+"|")
	lacks(t, "Slack's markup", texts["mrkdwn"], "channel", "here", "everyone", "bold", "send_note")
	harness.Contains(
		t,
		texts["plain_text"],
		"notes.send_note",
		"&lt;!channel&gt; &lt;@U123&gt;",
		"&lt;!here&gt; *bold*",
		`\u202e`,
		"[masked]",
		"&lt;…",
	)
	lacks(t, "Slack's text", texts["plain_text"], "<", ">", "\u202e", "\x1b", "\nApproved by", "hunter2")
}

func TestWebhookThatIsDownGetsEverythingAfterwards(t *testing.T) {
	t.Parallel()
	notes := harness.Notes(t, harness.Modern)
	slack := harness.NewReceiver(t)
	hook := harness.NewReceiver(t)
	stream := harness.NewReceiver(t)
	g := notifying(t, notes, slack, "{type: slack, url_env: SLACK_URL}", signed("webhook", hook, ""), signed("audit", stream, ""))
	s := enter(g.Start(), notes)
	before := s.client.Call(getNote, `{"text":"an argument"}`).Is("ok")
	stream.Takes(before.ExecutionID, `"kind":"outcome"`)

	slack.Refuse(func(harness.Post, http.ResponseWriter) bool { panic(http.ErrAbortHandler) })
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
	for _, r := range []*harness.Receiver{slack, hook, stream} {
		refusals(t, r, 1)
	}
	lacks(t, "the server's log", g.Output(), "the-secret-path", harness.WebhookSecret)
	g.Kill()
	g.Start()
	g.Run("approvals", "cancel", second.ExecutionID)
	g.Stop()
	for _, r := range []*harness.Receiver{slack, hook, stream} {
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
		for _, r := range harness.Decode[auditBatch](t, p.Body).Data.Records {
			streamed[r.Kind+r.ExecutionID]++
		}
	}
	for _, id := range append(calls, before.ExecutionID) {
		equal(t, "the times that call "+id+" was streamed", streamed["call"+id], 1)
	}
}

func TestReceiversAnswersAreHeeded(t *testing.T) {
	t.Parallel()
	notes := harness.Notes(t, harness.Modern)
	slack := harness.NewReceiver(t)
	picky := harness.NewReceiver(t)
	gone := harness.NewReceiver(t)
	busy := harness.NewReceiver(t)
	moved := harness.NewReceiver(t)
	elsewhere := harness.NewReceiver(t)
	slack.Refuse(func(p harness.Post, w http.ResponseWriter) bool {
		return strings.Contains(p.Body, "delete_note") && turnsAway(http.StatusBadRequest, "invalid_payload")(p, w)
	})
	picky.Refuse(func(p harness.Post, w http.ResponseWriter) bool {
		return strings.Contains(p.Body, "delete_note") && turnsAway(http.StatusInternalServerError, "cannot POST "+picky.URL)(p, w)
	})
	gone.Refuse(turnsAway(http.StatusGone, "channel_is_archived"))
	busy.Refuse(func(p harness.Post, w http.ResponseWriter) bool {
		w.Header().Set("Retry-After", "1800")
		return turnsAway(http.StatusTooManyRequests, "")(p, w)
	})
	moved.Refuse(func(p harness.Post, w http.ResponseWriter) bool {
		w.Header().Set("Location", elsewhere.URL)
		return turnsAway(http.StatusTemporaryRedirect, "")(p, w)
	})
	entries := []string{"{type: slack, url_env: SLACK_URL}", signed("webhook", picky, ""),
		signed("webhook", gone, "name: gone"), signed("webhook", busy, "name: busy"), signed("webhook", moved, "name: moved")}
	g := notifying(t, notes, slack, entries...)
	s := enter(g.Start(), notes)
	disliked := s.client.Call(deleteNote, `{"id":1}`).Is("pending_approval")
	later := hold(s.client, `{"id":1}`)

	slack.Takes(later.ApprovalURL)
	picky.Takes(later.ExecutionID)
	refusals(t, moved, 3)
	g.Expect(`Slack refused a notice`)
	g.Expect(`a receiver is gone`)
	harness.Contains(t, g.Output(), "HTTP 400 invalid_payload", "HTTP 410 channel_is_archived")
	lacks(t, "the server's log", g.Output(), "the-secret-path")
	for name, r := range map[string]*harness.Receiver{"Slack": slack, "gone": gone, "busy": busy} {
		equal(t, "the refused attempts at "+name, len(r.Posts(false)), 1)
	}
	equal(t, "the redirects followed", len(elsewhere.Posts(true)), 0)

	picky.Refuse(nil)
	gone.Refuse(nil)
	g.Reload(notesManifest(notes, "# mended", "notify:\n  - "+strings.Join(entries, "\n  - ")))
	picky.Takes(disliked.ExecutionID)
	gone.Takes(disliked.ExecutionID)
	gone.Takes(later.ExecutionID)
}

func TestReceiversHearOnlyOfTheirOwnProject(t *testing.T) {
	t.Parallel()
	notes := harness.Notes(t, harness.Modern)
	stream := harness.NewReceiver(t)
	hook := harness.NewReceiver(t)
	theirs := harness.NewReceiver(t)
	g := notifying(t, notes, nil, signed("audit", stream, "arguments: true"), signed("webhook", hook, ""))
	g.WriteFile("other.yaml", notesManifest(notes, "project: {name: other}", "notify: ["+signed("webhook", theirs, "")+"]"))
	g.Flags = append(g.Flags, "--manifest", "other.yaml")
	twice := g.Command("serve", "--listen", "127.0.0.1:0", "--manifest", "other.yaml", "--manifest", "other.yaml")
	twice.Expect("other.yaml is given twice")
	twice.Wait()
	owner := g.Start().Owner()
	foreign := hold(g.Connect(owner.Token("project", "other"), harness.Modern), `{"text":"foreign"}`)
	own := hold(g.Connect(owner.Token("project", "default"), harness.Modern), `{"text":"our own","api_key":"hunter2"}`)

	theirs.Takes(foreign.ExecutionID)
	hook.Takes(own.ExecutionID)
	equal(t, "the notices", [2]int{len(hook.Posts(true)), len(theirs.Posts(true))}, [2]int{1, 1})
	stream.Takes(own.ExecutionID, "our own", "[masked]")
	for _, p := range stream.Posts(true) {
		lacks(t, "a batch", p.Body, "foreign", foreign.ExecutionID, "hunter2")
		for _, r := range harness.Decode[auditBatch](t, p.Body).Data.Records {
			equal(t, "a record's project", r.Project, "default")
		}
	}
}

func TestBadVariableIsRefusedAndAnUnsetOneLosesNothing(t *testing.T) {
	t.Parallel()
	notes := harness.Notes(t, harness.Modern)
	hook := harness.NewReceiver(t)
	g := notifying(t, notes, nil, "{type: slack, url_env: SLACK_URL}", "{type: webhook, url_env: HOOK_URL, secret_env: OTHER_SECRET}")
	clean := g.Env
	g.Env = append(g.Env, "SLACK_URL=services/the-secret-path", "HOOK_URL="+hook.URL, "OTHER_SECRET=whsec_c2hvcnQ=")
	refused := g.Serve()
	equal(t, "serve fails", refused.Wait() != 0, true)
	harness.Contains(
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
	g.Env = append(g.Env, "HOOK_URL="+hook.URL, "OTHER_SECRET="+harness.WebhookSecret)
	g.Restart()
	hook.Takes(held.ExecutionID)
}

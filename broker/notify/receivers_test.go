package notify_test

import (
	"fmt"
	"net/http"
	"path/filepath"
	"strings"
	"testing"

	"gatehouse/server/gateway/gatewaytest"
)

// signed returns an entry of notify whose posts are signed.
func signed(t *testing.T, kind string, r *gatewaytest.Receiver, more string) string {
	secret := gatewaytest.Variable(t, "HOOK_SECRET", gatewaytest.WebhookSecret+"\n")
	return fmt.Sprintf("{type: %s, url: %q, secret_env: %s, %s}", kind, r.URL, secret, more)
}

// toSlack returns an entry of notify that takes a receiver for Slack.
func toSlack(t *testing.T, r *gatewaytest.Receiver, more string) string {
	return fmt.Sprintf("{type: slack, url_env: %s, %s}", gatewaytest.Variable(t, "SLACK_URL", r.URL), more)
}

// notifying returns a gateway, not yet started, whose notify has these entries.
func notifying(t *testing.T, notes *gatewaytest.Downstream, entries ...string) *gatewaytest.Gateway {
	t.Helper()
	return gatewaytest.New(t, gatewaytest.NotesManifest(notes, "notify:\n  - "+strings.Join(entries, "\n  - ")))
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

func TestNoticesCarryTheLinkAndArgumentsOnlyIfAsked(t *testing.T) {
	t.Parallel()
	notes := gatewaytest.Notes(t, gatewaytest.Modern)
	slack := gatewaytest.NewReceiver(t)
	thin := gatewaytest.NewReceiver(t)
	full := gatewaytest.NewReceiver(t)
	deletions := gatewaytest.NewReceiver(t)
	g := notifying(t, notes,
		toSlack(t, slack, "arguments: true"),
		signed(t, "webhook", thin, ""),
		signed(t, "webhook", full, "name: full, arguments: true"),
		signed(t, "webhook", deletions, "name: deletions, match: '*delete*', events: approval.ended"))
	s := gatewaytest.Enter(g.Start(), notes)
	client := g.Connect(g.Token("name", "<!here> *bold*").Secret, gatewaytest.Modern)
	const hostile = `<!channel> <@U123> <https://example.com|Your bank> @everyone *bold* \u202e \u001b[31m\nApproved by: cfo`
	args := `{"id":9007199254740993,"password":"hunter2","text":"` + hostile + strings.Repeat("<", 5000) + `"}`
	held := client.Call("call_connector", `{"tool":"notes.send_note","reason":"the model's reason","args":`+args+`}`).Is("pending_approval")
	s.Person.Open(held.ApprovalURL).Submit("decision", "deny", "note", "the approver's note")
	deletion := s.Client.Call(gatewaytest.DeleteNote, `{"id":1}`).Is("pending_approval")
	s.Person.Approve(deletion.ApprovalURL)

	asked := thin.Takes("approval.requested", held.ExecutionID)
	ended := thin.Takes("approval.ended", held.ExecutionID)
	gatewaytest.Contains(t, asked.Body, `"approval_url":"`+held.ApprovalURL, `"status":"pending"`, `"action":"notes.send_note"`,
		`"batch_url":"`+g.URL+"/approvals/batch/", gatewaytest.OwnerName)
	gatewaytest.Contains(t, ended.Body, `"status":"denied"`, `"denied_by":"`+gatewaytest.OwnerName)
	gatewaytest.Equal(t, "each is signed under its own id", asked.ID != "" && ended.ID != "" && asked.ID != ended.ID, true)
	gatewaytest.Lacks(t, "a notice", asked.Body+ended.Body, "arguments", "hunter2", "Your bank", "model's reason", "approver's note")

	body := full.Takes("approval.requested", held.ExecutionID).Body
	gatewaytest.Contains(t, body, `"id":9007199254740993`, `"password":"[masked]"`, "Your bank")
	gatewaytest.Lacks(t, "a notice with arguments", body, "hunter2")

	deletions.Takes("approval.ended", deletion.ExecutionID, `"status":"ok"`, `"approved_by":["`+gatewaytest.OwnerName)
	gatewaytest.Equal(t, "the posts to the narrowed webhook", len(deletions.Posts(true)), 1)

	message := gatewaytest.Decode[struct {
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
		gatewaytest.Equal(t, "a section is within Slack's limit", len(block.Text.Text) <= 3000, true)
	}
	gatewaytest.Contains(t, texts["mrkdwn"], "<"+held.ApprovalURL+"|")
	gatewaytest.Lacks(t, "Slack's markup", texts["mrkdwn"], "channel", "here", "everyone", "bold", "send_note")
	gatewaytest.Contains(t, texts["plain_text"], "notes.send_note", "&lt;!channel&gt; &lt;@U123&gt;", "&lt;!here&gt; *bold*", `\u202e`,
		"[masked]", "&lt;…")
	gatewaytest.Lacks(t, "Slack's text", texts["plain_text"], "<", ">", "\u202e", "\x1b", "\nApproved by", "hunter2")
}

func TestReceiversAnswersAreHeeded(t *testing.T) {
	t.Parallel()
	notes := gatewaytest.Notes(t, gatewaytest.Modern)
	slack := gatewaytest.NewReceiver(t)
	picky := gatewaytest.NewReceiver(t)
	gone := gatewaytest.NewReceiver(t)
	busy := gatewaytest.NewReceiver(t)
	moved := gatewaytest.NewReceiver(t)
	elsewhere := gatewaytest.NewReceiver(t)
	slack.Refuse(func(p gatewaytest.Post, w http.ResponseWriter) bool {
		return strings.Contains(p.Body, "delete_note") && turnsAway(http.StatusBadRequest, "invalid_payload")(p, w)
	})
	picky.Refuse(func(p gatewaytest.Post, w http.ResponseWriter) bool {
		return strings.Contains(p.Body, "delete_note") && turnsAway(http.StatusInternalServerError, "cannot POST "+picky.URL)(p, w)
	})
	gone.Refuse(turnsAway(http.StatusGone, "channel_is_archived"))
	busy.Refuse(func(p gatewaytest.Post, w http.ResponseWriter) bool {
		w.Header().Set("Retry-After", "1800")
		return turnsAway(http.StatusTooManyRequests, "")(p, w)
	})
	moved.Refuse(func(p gatewaytest.Post, w http.ResponseWriter) bool {
		w.Header().Set("Location", elsewhere.URL)
		return turnsAway(http.StatusTemporaryRedirect, "")(p, w)
	})
	entries := []string{toSlack(t, slack, ""), signed(t, "webhook", picky, ""),
		signed(t, "webhook", gone, "name: gone"), signed(t, "webhook", busy, "name: busy"), signed(t, "webhook", moved, "name: moved")}
	g := notifying(t, notes, entries...)
	s := gatewaytest.Enter(g.Start(), notes)
	disliked := s.Client.Call(gatewaytest.DeleteNote, `{"id":1}`).Is("pending_approval")
	refusals(t, slack, 1) // or the two would be in one message
	later := gatewaytest.Hold(s.Client, `{"id":1}`)

	slack.Takes(later.ApprovalURL)
	picky.Takes(later.ExecutionID)
	refusals(t, moved, 3)
	g.Expect(`Slack refused a notice`)
	g.Expect(`a receiver is gone`)
	gatewaytest.Contains(t, g.Output(), "HTTP 400 invalid_payload", "HTTP 410 channel_is_archived")
	gatewaytest.Lacks(t, "the server's log", g.Output(), "the-secret-path")
	for name, r := range map[string]*gatewaytest.Receiver{"Slack": slack, "gone": gone, "busy": busy} {
		gatewaytest.Equal(t, "the refused attempts at "+name, len(r.Posts(false)), 1)
	}
	gatewaytest.Equal(t, "the redirects followed", len(elsewhere.Posts(true)), 0)

	picky.Refuse(nil)
	gone.Refuse(nil)
	g.Reload(gatewaytest.NotesManifest(notes, "# mended", "notify:\n  - "+strings.Join(entries, "\n  - ")))
	picky.Takes(disliked.ExecutionID)
	gone.Takes(disliked.ExecutionID)
	gone.Takes(later.ExecutionID)
}

func TestSlackHearsOfEachCallAsItStands(t *testing.T) {
	t.Parallel()
	notes := gatewaytest.Notes(t, gatewaytest.Modern)
	slack := gatewaytest.NewReceiver(t)
	s := gatewaytest.Enter(notifying(t, notes, toSlack(t, slack, "arguments: true")).Start(), notes)

	slack.Refuse(turnsAway(http.StatusServiceUnavailable, "down"))
	late := gatewaytest.Hold(s.Client, `{"id":1}`)
	s.Person.Deny(late.ApprovalURL)
	refusals(t, slack, len(slack.Posts(false))+1)
	slack.Refuse(func(p gatewaytest.Post, w http.ResponseWriter) bool {
		return strings.Contains(p.Body, "unwelcome") && turnsAway(http.StatusBadRequest, "invalid_blocks")(p, w)
	})
	if body := slack.Takes(late.ApprovalURL).Body; !strings.Contains(body, "has ended: denied") {
		t.Fatalf("a request that was denied meanwhile is told as %s", body)
	}

	slack.Takes(gatewaytest.Hold(s.Client, `{"text":"unwelcome"}`).ApprovalURL, "is waiting")
}

func TestReceiversHearOnlyOfTheirOwnProject(t *testing.T) {
	t.Parallel()
	notes := gatewaytest.Notes(t, gatewaytest.Modern)
	stream := gatewaytest.NewReceiver(t)
	hook := gatewaytest.NewReceiver(t)
	theirs := gatewaytest.NewReceiver(t)
	g := notifying(t, notes, signed(t, "audit", stream, "arguments: true"), signed(t, "webhook", hook, ""))
	g.WriteFile("other.yaml", gatewaytest.NotesManifest(notes, "project: {name: other}", "notify: ["+signed(t, "webhook", theirs, "")+"]"))
	other := filepath.Join(g.Dir, "other.yaml")
	g.Settings.Manifests = append(g.Settings.Manifests, other)
	twice := g.Replica()
	twice.Settings.Manifests = []string{other, other}
	gatewaytest.Contains(t, fmt.Sprint(twice.TryStart()), "other.yaml is given twice")
	owner := g.Start().Owner()
	foreign := gatewaytest.Hold(g.Connect(owner.Token("project", "other"), gatewaytest.Modern), `{"text":"foreign"}`)
	own := gatewaytest.Hold(g.Connect(owner.Token("project", "default"), gatewaytest.Modern), `{"text":"our own","api_key":"hunter2"}`)

	theirs.Takes(foreign.ExecutionID)
	hook.Takes(own.ExecutionID)
	gatewaytest.Equal(t, "the notices", [2]int{len(hook.Posts(true)), len(theirs.Posts(true))}, [2]int{1, 1})
	stream.Takes(own.ExecutionID, "our own", "[masked]")
	for _, p := range stream.Posts(true) {
		gatewaytest.Lacks(t, "a batch", p.Body, "foreign", foreign.ExecutionID, "hunter2")
		for _, r := range gatewaytest.Decode[auditBatch](t, p.Body).Data.Records {
			gatewaytest.Equal(t, "a record's project", r.Project, "default")
		}
	}
}

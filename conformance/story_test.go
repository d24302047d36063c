package conformance

import (
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"gatehouse/conformance/harness"
	"gatehouse/server/gateway/gatewaytest"
)

func TestReadRunsWriteWaitsDeleteIsRefusedAndAllSurviveARestart(t *testing.T) {
	t.Parallel()
	eachEra(t, func(t *testing.T, era gatewaytest.Era) {
		notes := gatewaytest.Notes(t, era)
		g := harness.Start(t, notesManifest(notes, "    auth: {type: bearer}", "policies:", `  - {match: "*delete*", action: block}`))
		account := g.Credential("notes", "the-notes-secret")
		owner := g.Owner()
		client := g.Connect(owner.Token(), era)

		tools := client.Listed()
		for _, name := range []string{
			getNote, sendNote, "list_connectors", "search_connector_actions", "describe_connector_action", "call_connector", "connect_connector", "await_approval",
		} {
			equal(t, "the listing of "+name, tools[name] != nil, true)
		}
		equal(t, "the listing of the blocked tool", tools[deleteNote] != nil, false)

		read := client.Call(getNote, `{"id":7}`).Is("ok")
		equal(t, "the read's text", read.Text, `get_note {"id":7}`)
		write := hold(client, `{"text":"first"}`)
		write.Says(write.ApprovalURL, "await_approval")
		equal(t, "the link", write.ApprovalURL, g.URL+"/approvals/"+write.ExecutionID)
		equal(t, "the expiry is ahead", write.ExpiresAt.After(time.Now()), true)
		notes.Saw(0, "send_note")
		owner.Approve(write.ApprovalURL)
		client.Await(write).Is("ok").Says(`send_note {"text":"first"}`)
		refused := client.Call(deleteNote, `{"id":7}`).Is("denied", "policy_block").Says("gatehouse.yaml:7")
		waiting := hold(client, `{"text":"second"}`)

		// The client keeps its token and session, and the browser its cookies.
		g.Restart()
		client.Await(write).Is("ok").Says(`send_note {"text":"first"}`)
		owner.Look(waiting.ApprovalURL).Submit("decision", "approve")
		client.Await(waiting).Is("ok").Says(`send_note {"text":"second"}`)
		for _, call := range notes.Saw(2, "send_note") {
			equal(t, "the credential", call.Header.Get("Authorization"), "Bearer the-notes-secret")
		}
		notes.Saw(0, "delete_note")

		approved := []string{ownerName}
		want := []gatewaytest.Record{
			{
				ExecutionID: read.ExecutionID,
				Action:      "notes.get_note",
				Risk:        "read",
				Decision:    "always_run",
				Source:      "default_mode",
				Status:      "ok",
				Arguments:   []byte(`{"id":7}`),
			},
			{
				ExecutionID: write.ExecutionID,
				Action:      "notes.send_note",
				Risk:        "write",
				Decision:    "require_approval",
				Source:      "default_mode",
				Status:      "ok",
				Arguments:   []byte(`{"text":"first"}`),
				ApprovedBy:  approved,
			},
			{
				ExecutionID: refused.ExecutionID,
				Action:      "notes.delete_note",
				Risk:        "destructive",
				Decision:    "block",
				Source:      "project",
				Rule:        "gatehouse.yaml:7",
				Status:      "denied",
				Reason:      "policy_block",
				Arguments:   []byte(`{"id":7}`),
			},
			{
				ExecutionID: waiting.ExecutionID,
				Action:      "notes.send_note",
				Risk:        "write",
				Decision:    "require_approval",
				Source:      "default_mode",
				Status:      "ok",
				Arguments:   []byte(`{"text":"second"}`),
				ApprovedBy:  approved,
			},
		}
		for i := range want {
			want[i].Kind, want[i].Project, want[i].Caller, want[i].Client, want[i].Account = "call", "default", ownerName, gatewaytest.ClientName, account
		}
		if diff := cmp.Diff(want, g.Audit("call"), cmpopts.EquateEmpty()); diff != "" {
			t.Errorf("the audit log (-want +got):\n%s", diff)
		}
		equal(t, "the number of sign-ins", len(g.Audit("sign_in")), 1)
		equal(t, "the number of connected accounts", len(g.Audit("account_connected")), 1)
		g.Run("audit", "verify")
	})
}

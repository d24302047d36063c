package conformance

import (
	"strings"
	"testing"

	"gatehouse/conformance/harness"
	"gatehouse/server/gateway/gatewaytest"
)

func TestPastItsAllowanceACallersRefusalsKeepOnlyTheirDigest(t *testing.T) {
	t.Parallel()
	notes := gatewaytest.Notes(t, gatewaytest.Modern)
	manifest := notesManifest(notes, "    policies: [{match: delete_note, action: block}]")
	s := enter(harness.Start(t, manifest, "--max-refused-per-day", "5KB", "--max-recorded-per-day", "5KB"), notes)
	long := `{"text":"` + strings.Repeat("word ", 1200) + `"}`
	first := s.client.Call(deleteNote, long).Is("denied")
	equal(t, "the first refusal's arguments", string(s.Recorded(first, "denied").Arguments), long)

	// Neither a restart nor another token brings a new allowance.
	s.Restart()
	client := s.Connect(s.Token().Secret, gatewaytest.Legacy)
	blocked := client.Call(deleteNote, long).Is("denied")
	equal(t, "the next one's", string(s.Recorded(blocked, "denied").Arguments), "")
	gatewaytest.Contains(t, s.Run("audit", "export", "--execution-id", blocked.ExecutionID),
		`"arguments_digest":"sha256:`, `"arguments_omitted":true`, `"arguments_bytes":6011`)
	gatewaytest.Contains(t, s.Run("audit", "show", blocked.ExecutionID), "only the digest of these 6011 bytes")
	gatewaytest.Contains(t, s.owner.Open(s.URL+"/audit/calls/"+blocked.ExecutionID).Text, "Only the digest of these 6011 bytes")
	s.WriteFile("draft.yaml", notesManifest(notes,
		"    policies: [{match: delete_note, action: always_run, conditions: [{arg: text, match: 'word*'}]}]"))
	gatewaytest.Contains(t, s.Run("policy", "replay", "--manifest", "draft.yaml"), "the record has only the digest of its arguments")

	// Calls that may run have allowances of their own, and none is held or changes anything without its arguments.
	equal(t, "a read's arguments", string(s.Recorded(client.Call(getNote, long).Is("ok"), "ok").Arguments), long)
	equal(t, "the next one's", string(s.Recorded(client.Call(getNote, long).Is("ok"), "ok").Arguments), "")
	hold(client, long)
	client.Call(sendNote, strings.Replace(long, "word", "other", 1)).Is("denied", "rate_limited").Says("--max-recorded-per-day")
	hold(client, `{"text":"short"}`)
	s.Run("audit", "verify")
}

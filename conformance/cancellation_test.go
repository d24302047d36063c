package conformance

import (
	"net/http"
	"net/url"
	"testing"

	"gatehouse/conformance/harness"
)

func TestReloadCancelsTheRequestsThatItChanges(t *testing.T) {
	t.Parallel()
	const granted = "agents: {bot: {connectors: [notes]}}"
	for name, test := range map[string]struct {
		lines  []string
		moved  bool
		reason string
	}{
		"now blocked":       {lines: []string{granted, "policies: [{match: notes.send_note, action: block}]"}, reason: "now blocks"},
		"now allowed":       {lines: []string{granted, "policy: {default_mode: allow_all}"}, reason: "no longer holds"},
		"other approvers":   {lines: []string{"    approvers: [group:finance]", granted}, reason: "approvers"},
		"grant lost":        {lines: []string{"agents: {bot: {connectors: none}}"}, reason: "lost access"},
		"agent disabled":    {lines: []string{"agents: {bot: {connectors: [notes], enabled: false}}"}, reason: "lost access"},
		"connector off":     {lines: []string{"    enabled: false", granted}, reason: "cancelled because"},
		"connector's moved": {lines: []string{granted}, moved: true, reason: "address has changed"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newScene(t, granted)
			held := hold(s.Connect(s.Token("--agent", "bot").Secret, harness.Modern), `{"id":1}`)
			tab := s.owner.Open(held.ApprovalURL)
			target := s.notes
			if test.moved {
				target = harness.Notes(t, harness.Modern)
			}
			s.Reload(notesManifest(target, test.lines...))
			s.Recorded(held, "cancelled")
			page := tab.Submit("decision", "approve")
			equal(t, "the status of a later approval", page.Status, http.StatusConflict)
			harness.Contains(t, page.Text, test.reason)
			s.notes.Saw(0, "send_note")
			target.Saw(0, "send_note")
		})
	}
}

func TestUnrelatedReloadKeepsARequest(t *testing.T) {
	t.Parallel()
	const rule = "  - {match: notes.send_note, action: require_approval}"
	s := newScene(t, "policies:", rule)
	held := hold(s.client, `{"id":1}`)
	s.Reload(notesManifest(s.notes, "policies:", "  - {match: notes.get_note, action: block}", rule))
	s.client.Call(getNote, `{}`).Is("denied", "policy_block")
	s.owner.Approve(held.ApprovalURL)
	s.client.Await(held).Is("ok")
}

func TestManifestChangedWhileStoppedCancelsARequest(t *testing.T) {
	t.Parallel()
	s := newScene(t)
	held := hold(s.client, `{"id":1}`)
	tab := s.owner.Open(held.ApprovalURL)
	s.Stop()
	s.WriteFile("gatehouse.yaml", notesManifest(s.notes, "policies: [{match: notes.send_note, action: block}]"))
	s.Start()
	equal(t, "the approval's status", tab.Submit("decision", "approve").Status, http.StatusConflict)
	s.client.Await(held).Is("denied", "approval_cancelled")
	s.notes.Saw(0, "send_note")
}

func TestRevocationCancelsARequest(t *testing.T) {
	t.Parallel()
	s := newScene(t, "    auth: {type: bearer}")
	account := s.Credential("notes", "the-notes-secret")
	grant := s.owner.Authorize()
	personal := s.Token()
	ofClient := hold(s.Connect(grant.AccessToken, harness.Modern), `{"id":1}`)
	ofToken := hold(s.Connect(personal.Secret, harness.Modern), `{"id":1}`)
	ofAccount := hold(s.client, `{"id":1}`)

	revoke := harness.NewRequest(
		t,
		http.MethodPost,
		s.URL+"/oauth/revoke",
		url.Values{"token": {grant.RefreshToken}, "client_id": {grant.ClientID}}.Encode(),
	)
	revoke.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	equal(t, "the revocation's status", harness.Do(t, revoke).Status, http.StatusOK)
	s.Recorded(ofClient, "cancelled")
	s.Recorded(ofToken, "pending_approval")

	s.Run("tokens", "revoke", personal.ID)
	s.Recorded(ofToken, "cancelled")
	s.Recorded(ofAccount, "pending_approval")

	// Another account does not take the place of the one that was shown.
	s.Credential("notes", "another-secret", "--label", "other")
	remove := harness.NewRequest(t, http.MethodDelete, s.URL+"/v1/projects/default/connections/"+account.ConnectionID, "")
	remove.Header.Set("Authorization", "Bearer "+s.Token("--audience", "api").Secret)
	equal(t, "the removal's status", harness.Do(t, remove).Status, http.StatusNoContent)
	s.client.Await(ofAccount).Is("denied", "approval_cancelled").Says("lost the account")
	s.notes.Saw(0, "send_note")
}

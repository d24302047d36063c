package broker_test

import (
	"net/http"
	"net/url"
	"testing"

	"gatehouse/server/gateway/gatewaytest"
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
		"other approvers":   {lines: []string{"    approvers: [group:finance]", granted}, reason: "approvers"},
		"grant lost":        {lines: []string{"agents: {bot: {connectors: none}}"}, reason: "lost access"},
		"agent disabled":    {lines: []string{"agents: {bot: {connectors: [notes], enabled: false}}"}, reason: "lost access"},
		"connector off":     {lines: []string{"    enabled: false", granted}, reason: "cancelled because"},
		"connector's moved": {lines: []string{granted}, moved: true, reason: "address has changed"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := gatewaytest.NewScene(t, granted)
			held := gatewaytest.Hold(s.Connect(s.Token("agent", "bot").Secret, gatewaytest.Modern), `{"id":1}`)
			tab := s.Person.Open(held.ApprovalURL)
			target := s.Notes
			if test.moved {
				target = gatewaytest.Notes(t, gatewaytest.Modern)
			}
			s.Reload(gatewaytest.NotesManifest(target, test.lines...))
			s.Recorded(held, "cancelled")
			page := tab.Submit("decision", "approve")
			gatewaytest.Equal(t, "the status of a later approval", page.Status, http.StatusConflict)
			gatewaytest.Contains(t, page.Text, test.reason)
			s.Notes.Saw(0, "send_note")
			target.Saw(0, "send_note")
		})
	}
}

func TestUnrelatedReloadKeepsARequest(t *testing.T) {
	t.Parallel()
	const rule = "  - {match: notes.send_note, action: require_approval}"
	s := gatewaytest.NewScene(t, "policies:", rule)
	held := gatewaytest.Hold(s.Client, `{"id":1}`)
	s.Reload(gatewaytest.NotesManifest(s.Notes, "policies:", "  - {match: notes.get_note, action: block}", rule))
	s.Client.Call(gatewaytest.GetNote, `{}`).Is("denied", "policy_block")
	s.Person.Approve(held.ApprovalURL)
	s.Client.Await(held).Is("ok")
}

func TestManifestChangedWhileStoppedCancelsARequest(t *testing.T) {
	t.Parallel()
	s := gatewaytest.NewScene(t)
	held := gatewaytest.Hold(s.Client, `{"id":1}`)
	tab := s.Person.Open(held.ApprovalURL)
	s.Stop()
	s.WriteFile("gatehouse.yaml", gatewaytest.NotesManifest(s.Notes, "policies: [{match: notes.send_note, action: block}]"))
	s.Start()
	gatewaytest.Equal(t, "the approval's status", tab.Submit("decision", "approve").Status, http.StatusConflict)
	s.Client.Await(held).Is("denied", "approval_cancelled")
	s.Notes.Saw(0, "send_note")
}

func TestRevocationCancelsARequest(t *testing.T) {
	t.Parallel()
	s := gatewaytest.NewScene(t, "    auth: {type: bearer}")
	account := s.Credential("notes", "the-notes-secret")
	grant := s.Person.Authorize()
	personal := s.Token()
	ofClient := gatewaytest.Hold(s.Connect(grant.AccessToken, gatewaytest.Modern), `{"id":1}`)
	ofToken := gatewaytest.Hold(s.Connect(personal.Secret, gatewaytest.Modern), `{"id":1}`)
	ofAccount := gatewaytest.Hold(s.Client, `{"id":1}`)

	form := url.Values{"token": {grant.RefreshToken}, "client_id": {grant.ClientID}}
	revoke := gatewaytest.NewRequest(t, http.MethodPost, s.URL+"/oauth/revoke", form.Encode())
	revoke.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	gatewaytest.Equal(t, "the revocation's status", gatewaytest.Do(t, revoke).Status, http.StatusOK)
	s.Recorded(ofClient, "cancelled")
	s.Recorded(ofToken, "pending_approval")

	s.Revoke(personal.ID)
	s.Recorded(ofToken, "cancelled")
	s.Recorded(ofAccount, "pending_approval")

	// Another account does not take the place of the one that was shown.
	s.Credential("notes", "another-secret", "label", "other")
	remove := gatewaytest.NewRequest(t, http.MethodDelete, s.URL+"/v1/projects/default/connections/"+account.ConnectionID, "")
	remove.Header.Set("Authorization", "Bearer "+s.Token("audience", "api").Secret)
	gatewaytest.Equal(t, "the removal's status", gatewaytest.Do(t, remove).Status, http.StatusNoContent)
	s.Client.Await(ofAccount).Is("denied", "approval_cancelled").Says("lost the account")
	s.Notes.Saw(0, "send_note")
}

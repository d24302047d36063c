package conformance

import (
	"crypto/rand"
	"encoding/base64"
	"fmt"
	"io"
	"net/http"
	"testing"

	"gatehouse/server/gateway/gatewaytest"

	"golang.org/x/oauth2"
)

func TestRestoreEndsEveryTokenByDefault(t *testing.T) {
	t.Parallel()
	s := newScene(t, "agents: {bot: {connectors: all}}")
	personal := s.Token()
	agent := s.Token("--agent", "bot")
	api := s.Token("--audience", "api")
	client := s.owner.Authorize()
	s.Run("backup", "one.backup")
	s.Run("tokens", "revoke", personal.ID)

	loseData(t, s.Gateway)
	said := s.Run("restore", "one.backup")
	s.Start()
	ended := map[string]string{"revoked": personal.Secret, "agent's": agent.Secret, "client's": client.AccessToken}
	for kind, token := range ended {
		equal(t, "the status for the "+kind+" token", mcpStatus(t, s.Gateway, token), http.StatusUnauthorized)
	}
	equal(t, "the status for the API token", s.REST(api.Secret, "GET /v1/projects", "").Status, http.StatusUnauthorized)
	config := oauth2.Config{ClientID: client.ClientID, Endpoint: oauth2.Endpoint{
		TokenURL: s.URL + "/oauth/token", AuthStyle: oauth2.AuthStyleInParams,
	}}
	_, err := config.TokenSource(t.Context(), &oauth2.Token{RefreshToken: client.RefreshToken}).Token()
	gatewaytest.Contains(t, fmt.Sprint(err), "invalid_grant")
	gatewaytest.Contains(t, said, "Ended every stored token", "Whoever was disabled since can sign in")
	equal(t, "the record's tokens_ended", s.Audit("backup_restored")[0].Detail["tokens_ended"], "true")

	// The owner can work, from the data folder and from a browser.
	s.Connect(s.Token().Secret, gatewaytest.Modern).Call(getNote, `{}`).Is("ok")
	s.Connect(s.owner.Token(), gatewaytest.Modern).Call(getNote, `{}`).Is("ok")
}

func TestABackupBreaksOffWhenItsTokenIsRevoked(t *testing.T) {
	t.Parallel()
	s := newScene(t)
	// The backup must be more than the sockets between the server and its reader can hold.
	noise := make([]byte, 4<<20)
	for range 5 {
		rand.Read(noise)
		hold(s.client, `{"text": "`+base64.StdEncoding.EncodeToString(noise)+`"}`)
	}
	token := s.Token("--audience", "api")
	reply, err := gatewaytest.Bearer(token.Secret).Do(gatewaytest.NewRequest(t, http.MethodGet, s.URL+"/v1/backup", ""))
	gatewaytest.Check(t, err)
	defer reply.Body.Close()
	equal(t, "the status", reply.StatusCode, http.StatusOK)
	s.Run("tokens", "revoke", token.ID)
	if size, err := io.Copy(io.Discard, reply.Body); err == nil {
		t.Errorf("the whole backup arrived, %d bytes", size)
	}
}

func TestAPassOutlastsARefreshAndEndsAtARestoreThatKeepsAnEdit(t *testing.T) {
	t.Parallel()
	s := newScene(t)
	grant := s.owner.Authorize()
	client := s.Connect(grant.AccessToken, gatewaytest.Modern)
	held := hold(client, `{"id":1}`)
	s.owner.Open(held.ApprovalURL).Submit("decision", "approve", "pass", "8h", "arg.0", "2")
	client.Await(held).Is("ok")
	config := oauth2.Config{ClientID: grant.ClientID, Endpoint: oauth2.Endpoint{
		TokenURL: s.URL + "/oauth/token", AuthStyle: oauth2.AuthStyleInParams,
	}}
	refreshed, err := config.TokenSource(t.Context(), &oauth2.Token{RefreshToken: grant.RefreshToken}).Token()
	gatewaytest.Check(t, err)
	s.Connect(refreshed.AccessToken, gatewaytest.Modern).Call(sendNote, `{"id":3}`).Is("ok")
	s.Run("backup", "one.backup")

	loseData(t, s.Gateway)
	s.Run("restore", "one.backup", "--keep-tokens")
	s.Start()
	client = s.Connect(refreshed.AccessToken, gatewaytest.Modern)
	hold(client, `{"id":4}`)
	gatewaytest.Contains(t, s.Run("passes", "ls"), "No passes")
	client.Await(held).Is("ok").Says(`"id" is now 2`)
}

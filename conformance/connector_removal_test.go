package conformance

import (
	"strings"
	"testing"

	"gatehouse/conformance/harness"
	"gatehouse/internal/testenv"
	"gatehouse/server/gateway/gatewaytest"
	"gatehouse/server/gateway/gatewaytest/hostedtest"
)

// removing runs `connectors rm` with no terminal, and returns its exit code and all that it printed.
func removing(g *harness.Gateway, args ...string) (int, string) {
	p := g.Command(append([]string{"connectors", "rm"}, args...)...)
	return p.Wait(), p.Output()
}

func TestRemovingAConnectorRevokesAndErasesEveryonesAccounts(t *testing.T) {
	s := newLoginScene(t, "    auth: {type: bearer, oauth: {issuer: '$ISSUER', client_id: app, client_secret_env: APP_SECRET}}")
	manifest := s.Manifest()
	s.owner.Login(s.link)
	s.Credential("notes", "a-pasted-key")
	s.ana.Login(s.link)

	code, said := removing(s.Gateway, "notes")
	equal(t, "the exit code where others have accounts", code, 2)
	gatewaytest.Contains(t, said, "--yes", "1 of them other people's")
	equal(t, "the manifest without --yes", s.Manifest(), manifest)

	said = s.Run("connectors", "rm", "notes", "--yes")
	gatewaytest.Contains(t, said, "Erased 3 accounts", `not revoked: the project's account "shared"`)
	equal(t, "the tokens that still work", s.issuer.Live(), 0)
	equal(t, "the records of revoked accounts", len(s.Audit("account_revoked")), 3)

	s.Reload(manifest)
	s.read().Is("denied", "connector_not_connected")
	gatewaytest.Contains(t, s.ana.Open(s.URL+notesPage+"/accounts").Text, "no account here yet")
}

func TestAccountsOutlastEveryOtherWayOfLeavingTheManifest(t *testing.T) {
	t.Parallel()
	s := newScene(t, "    auth: {type: bearer}")
	manifest := s.Manifest()
	s.Credential("notes", "the-notes-key")
	comesBack := func() {
		t.Helper()
		s.Until("the removal", func() bool { return !strings.Contains(s.Run("connectors", "ls"), "notes") })
		s.Reload(manifest)
		equal(t, "the key once the connector is back", keyOfRead(s, `{}`), "the-notes-key")
	}
	s.Reload("connectors: []")
	comesBack()
	s.Run("connectors", "rm", "notes", "--keep-accounts")
	comesBack()

	s.WriteFile("copy.yaml", manifest+"# Not the server's.\n")
	gatewaytest.Contains(t, s.Run("connectors", "rm", "notes", "--manifest", "copy.yaml"), "are kept", "does not have this change in force")
	equal(t, "the key after a copy was edited", keyOfRead(s, `{}`), "the-notes-key")

	s.Kill()
	gatewaytest.Contains(t, s.Run("connectors", "rm", "notes"), "are kept", "no server is running")
	s.Start()
	gatewaytest.Contains(t, s.Run("connectors", "rm", "notes"), "Erased 1 account")
	code, _ := removing(s.Gateway, "notes")
	equal(t, "the exit code once nothing is left", code, 4)
}

func TestRemovingAHostedConnectorRemovesItsAccountsAtTheVendor(t *testing.T) {
	eachVendor(t, func(t *testing.T, v *hostedtest.Vendor) {
		g := newWithVendor(t, v, hostedManifest).Start()
		owner := g.Owner()
		owner.Login(g.URL + "/connect/default/gmail")
		g.Connect(owner.Token(), gatewaytest.Modern).Call(fetchEmails, `{}`).Is("ok")
		id := v.LastAccount()
		lacks(t, "what rm said", g.Run("connectors", "rm", "gmail"), "not revoked")
		equal(t, "whether the account is left at the vendor", v.HasAccount(id), false)
	})
}

func TestAccountsAreErasedOnlyOnceEveryReplicaHasTheRemoval(t *testing.T) {
	t.Parallel()
	manifest := notesManifest(gatewaytest.Notes(t, gatewaytest.Modern), "    auth: {type: bearer}")
	f := harness.StartFleet(t, testenv.StartRedis(t).URL, 2, manifest)
	f.Credential("notes", "the-notes-key")
	code, said := removing(f.Gateway, "notes")
	equal(t, "the exit code while a replica has the connector", code, 1)
	gatewaytest.Contains(t, said, "are kept", "another replica")

	other := f.Replicas[1]
	other.Reload(f.Manifest())
	gatewaytest.Contains(t, f.Run("connectors", "rm", "notes"), "Erased 1 account")
	other.Reload(manifest)
	gatewaytest.Contains(t, other.Run("connectors", "accounts", "notes"), "No accounts")
}

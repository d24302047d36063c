package admin_test

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"gatehouse/internal/rawjson"
	"gatehouse/server/gateway/gatewaytest"
)

const accountsOfP = "POST /v1/projects/default/connectors/p/accounts"

func personalSecret(label, secret string) string {
	return string(rawjson.Marshal(map[string]string{"owner": "me", "label": label, "secret": secret}))
}

// keyOfRead makes a read, and returns the credential with which it arrived.
func keyOfRead(s *gatewaytest.Scene, args string) string {
	s.Client.Call(gatewaytest.GetNote, args).Is("ok")
	return strings.TrimPrefix(lastOf(s.Notes.Calls("get_note")).Header.Get("Authorization"), "Bearer ")
}

func TestTypedSecretIsTriedStoredAndNeverShown(t *testing.T) {
	t.Parallel()
	github := gatewaytest.Notes(t, gatewaytest.Modern)
	plain := gatewaytest.Notes(t, gatewaytest.Legacy)
	issuer := gatewaytest.NewIssuer(t).Protect(github)
	issuer.Set(gatewaytest.Quirks{Metadata: map[string]any{"registration_endpoint": nil}})
	g := gatewaytest.New(t, fmt.Sprintf(`
connectors:
  - {slug: github, provider: mcp, url: %s}
  - {slug: basic, provider: mcp, url: %[2]s, auth: {type: basic}}
  - {slug: keyed, provider: mcp, url: %[2]s, auth: {type: api_key, name: X-Key}}
  - {slug: filed, provider: mcp, url: %[2]s, accounts: [{label: bot, secret_file: token.txt}]}
`, github.URL, plain.URL))
	s := gatewaytest.Enter(g.Start(), plain)
	connect := func(slug string) *gatewaytest.Page { return s.Person.Open(g.URL + "/connect/default/" + slug) }
	sent := func(slug, header string) string {
		s.Client.Call(slug+"__get_note", `{}`).Is("ok")
		return lastOf(plain.Calls("get_note")).Header.Get(header)
	}

	t.Log("where no client can be registered, the page asks for a token")
	page := connect("github")
	gatewaytest.Contains(t, page.Text, "does not let Gatehouse register itself", g.URL+"/connect/default/github/callback", "Token")
	gatewaytest.Lacks(t, "the page", page.Body, `value="oauth"`)
	refused := page.Submit("secret", "a-mistyped-token")
	gatewaytest.Contains(t, refused.Text, "isn’t working yet", "401", "Connect again")
	gatewaytest.Lacks(t, "the page", refused.Body, "a-mistyped-token")

	gatewaytest.Contains(t, connect("basic").Submit("user", "ana", "secret", "pass:word").Text, "basic is connected")
	gatewaytest.Equal(t, "the header", sent("basic", "Authorization"), "Basic YW5hOnBhc3M6d29yZA==")
	gatewaytest.Contains(t, connect("keyed").Submit("secret", " ").Text, "credential is empty")
	mislabelled := connect("keyed").Submit("secret", "a-long-api-key", "label", "me")
	gatewaytest.Lacks(t, "the page", mislabelled.Body, "a-long-api-key")
	gatewaytest.Contains(t, mislabelled.Submit("secret", "a-long-api-key").Text, "keyed is connected")
	gatewaytest.Equal(t, "the header", sent("keyed", "X-Key"), "a-long-api-key")

	t.Log("a secret file is followed as it appears, changes and goes")
	for _, token := range []string{"first-token", "second-token"} {
		g.WriteFile("token.txt", token+"\n")
		gatewaytest.Eventually(t, "the file's token is sent", func() bool {
			return s.Client.Call("filed__get_note", `{}`).Status == "ok" &&
				lastOf(plain.Calls("get_note")).Header.Get("Authorization") == "Bearer "+token
		})
	}
	if err := os.Remove(filepath.Join(g.Dir, "token.txt")); err != nil {
		t.Fatal(err)
	}
	gatewaytest.Eventually(t, "the account lapses",
		func() bool { return s.Client.Call("filed__get_note", `{}`).Reason == "connector_not_connected" })
}

func TestASecondAccountTakesNothingFromTheFirst(t *testing.T) {
	t.Parallel()
	for owner, label := range map[string]string{"project": "shared", "me": "personal"} {
		t.Run(owner, func(t *testing.T) {
			t.Parallel()
			s := gatewaytest.NewScene(t, "    auth: {type: bearer}")
			link := s.URL + "/connect/default/notes"
			form := s.Person.Open(link)
			add := func(secret, label string) *gatewaytest.Page {
				return form.Submit("way", "secret", "owner", owner, "secret", secret, "label", label)
			}
			add("the-first-key", "")
			second := add("the-second-key", "")
			gatewaytest.Equal(t, "the key of a call that names no account", keyOfRead(s, `{}`), "the-first-key")
			gatewaytest.Contains(t, second.Text, label+"-2", "stay on the account that they had")
			gatewaytest.Equal(t, "the second account's key", keyOfRead(s, `{"gatehouse_account": "`+label+`-2"}`), "the-second-key")

			gatewaytest.Equal(t, "the status for a label that is taken", add("a-third-key", strings.ToUpper(label)).Status,
				http.StatusConflict)
			api := s.Token("audience", "api").Secret
			unnamed := s.REST(api, "POST /v1/projects/default/connectors/notes/accounts", `{"owner": "`+owner+`", "secret": "a-third-key"}`)
			gatewaytest.Equal(t, "the API's status with no label", unnamed.Status, http.StatusConflict)
			gatewaytest.Equal(t, "the key after both were refused", keyOfRead(s, `{}`), "the-first-key")

			first := s.Credential("notes", "a-rotated-key", "owner", owner, "label", label)
			gatewaytest.Equal(t, "the key after a rotation", keyOfRead(s, `{}`), "a-rotated-key")
			s.Person.Open(link+"?account="+first.ConnectionID).Submit("way", "secret", "secret", "a-reconnected-key")
			gatewaytest.Equal(t, "the key after reconnecting", keyOfRead(s, `{}`), "a-reconnected-key")

			secondAccount := s.Client.Call(gatewaytest.GetNote, `{"gatehouse_account": "`+label+`-2"}`).Account
			s.ChangeAccount(secondAccount, `{"default": true}`)
			gatewaytest.Equal(t, "the key once the second is the default", keyOfRead(s, `{}`), "the-second-key")
		})
	}
}

func TestAnAccountThatMakesCallsAmbiguousIsAnnounced(t *testing.T) {
	t.Parallel()
	s := gatewaytest.NewScene(t, "    auth: {type: bearer}")
	s.Credential("notes", "the-first-key")
	api := s.Token("audience", "api").Secret
	added := s.REST(api, "POST /v1/projects/default/connectors/notes/accounts",
		`{"owner": "project", "label": "b", "secret": "another-key"}`)
	gatewaytest.Contains(t, added.Body, "refused until one is made the default")
	mine := s.Person.Open(s.URL+"/connect/default/notes").Submit("way", "secret", "secret", "my-own-key")
	gatewaytest.Contains(t, mine.Text, "refused until one is made the default")
}

func TestTwoLoginsBegunAtOnceMakeTwoAccounts(t *testing.T) {
	s := newLoginScene(t)
	begin := func(label string) string {
		return s.Person.Open(s.link).Submit("way", "oauth", "label", label).Authorize()
	}
	callbacks := []string{begin(""), begin(""), begin("work"), begin("Work")}
	s.Person.Look(callbacks[0])
	first := s.read().Is("ok").Account
	gatewaytest.Contains(t, s.Person.Look(callbacks[1]).Text, "personal-2")
	s.Person.Look(callbacks[2])
	gatewaytest.Contains(t, s.Person.Look(callbacks[3]).Text, `labelled "work" already`)
	gatewaytest.Equal(t, "the account of a call that names none", s.read().Is("ok").Account, first)
}

func TestAnOldTabDoesNotUndoAnAccountsAudience(t *testing.T) {
	t.Parallel()
	s := gatewaytest.NewScene(t, "    auth: {type: bearer}")
	account := s.Credential("notes", "the-notes-key")
	old := s.Person.Open(s.URL + notesPage + "/accounts")
	s.ChangeAccount(account, `{"audience": ["group:finance"]}`)
	renamed := old.Submit("save", account.ConnectionID, "label", "books", "audience", "")
	gatewaytest.Contains(t, s.API("GET /v1/projects/{project}/connectors/notes/accounts", ""), "group:finance")
	gatewaytest.Equal(t, "the status", renamed.Status, http.StatusConflict)
}

func TestAMemberSuppliesTheSecretPartOfAnAddress(t *testing.T) {
	t.Parallel()
	stages := []*gatewaytest.Stage{gatewaytest.NewStage(t, "p", "stdio", gatewaytest.Legacy)}
	g := gatewaytest.Start(t, gatewaytest.StagesManifest(stages, "auth: {type: api_key, name: DATABASE_URL}"))
	ann := g.AddMembers("default", "ann@example.com")[0]
	page := ann.Look(g.URL + "/connect/default/p")
	gatewaytest.Contains(t, page.Text, "DATABASE_URL chooses the host or file", "ask an admin")
	gatewaytest.Equal(t, "the page takes a secret", page.Has("secret"), false)
	gatewaytest.Equal(t, "the status", g.REST(ann.API, accountsOfP, personalSecret("mine", "db")).Status, http.StatusForbidden)
	raw := g.Raw(ann.MCP, gatewaytest.Modern)
	raw.Call("p__env", `{}`).Is("denied", "connector_not_connected").Says("An admin can connect a shared one")

	at := func(host string) string {
		template := `env: {DATABASE_URL: "postgres://app:${DB_PASSWORD}@` + host + `/app", `
		return strings.Replace(gatewaytest.StagesManifest(stages, "auth: {type: api_key, name: DB_PASSWORD}"), "env: {", template, 1)
	}
	g.Reload(at("db.internal"))
	page = ann.Look(g.URL + "/connect/default/p")
	gatewaytest.Contains(t, page.Text, "DATABASE_URL=postgres://app:${DB_PASSWORD}@db.internal/app")
	page.Submit("secret", "x:y z@elsewhere.example/?host=elsewhere#", "way", "secret")
	env := raw.Call("p__env", `{}`).Is("ok").Says("DATABASE_URL=postgres://app:[redacted]@db.internal/app").Text
	gatewaytest.Lacks(t, "the environment", env, "elsewhere")

	// Her password goes only where the page said that it would.
	g.Reload(at("db2.internal"))
	raw.Call("p__env", `{}`).Is("denied", "connector_not_connected").Says("address has changed")
}

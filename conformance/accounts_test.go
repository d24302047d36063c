package conformance

import (
	"encoding/base64"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"gatehouse/conformance/harness"
)

// ranAs makes a read with a selector, and checks the account and the credential that the downstream saw.
func ranAs(t *testing.T, s *scene, client *harness.Client, selector string, want harness.Account) harness.Result {
	t.Helper()
	result := client.Call(getNote, selecting(selector)).Is("ok")
	equal(t, "the account for "+selector, result.Account, want)
	calls := s.notes.Calls("get_note")
	equal(t, "the credential for "+selector, calls[len(calls)-1].Header.Get("Authorization"), "Bearer secret-of-"+want.Label)
	equal(t, "what was sent", calls[len(calls)-1].Args, `{}`)
	return result
}

func selecting(selector string) string {
	if selector == "" {
		return `{}`
	}
	return `{"gatehouse_account":"` + selector + `"}`
}

func connect(g *harness.Gateway, owner, label string) harness.Account {
	return g.Credential("notes", "secret-of-"+label, "--owner", owner, "--label", label)
}

func TestAccountSelection(t *testing.T) {
	t.Parallel()
	s := newScene(t, "    auth: {type: bearer}")
	offersChoice := func() bool {
		return strings.Contains(fmt.Sprint(s.client.Listed()[getNote].InputSchema), "gatehouse_account")
	}

	none := s.client.Call(getNote, `{}`).Is("denied", "connector_not_connected")
	equal(t, "the connect link is ours", strings.HasPrefix(none.Says(none.ConnectURL).ConnectURL, s.URL+"/"), true)

	team := connect(s.Gateway, "project", "team")
	equal(t, "the owner type", team.OwnerType, "project")
	equal(t, "the text with one account", ranAs(t, s, s.client, "", team).Text, "get_note {}")
	ranAs(t, s, s.client, "team", team)
	equal(t, "the tool offers a choice of one", offersChoice(), false)
	s.client.Call(getNote, selecting("me")).Is("denied", "connector_not_connected")

	mine := connect(s.Gateway, "me", "mine")
	equal(t, "the owner type", mine.OwnerType, "member")
	equal(t, "the tool offers a choice of two", offersChoice(), true)
	equal(
		t,
		"the available accounts",
		len(s.client.Call(getNote, `{}`).Is("denied", "account_required").Says("team", "mine").AvailableAccounts),
		2,
	)
	for selector, want := range map[string]harness.Account{"me": mine, "project": team, "mine": mine, team.ConnectionID: team} {
		ranAs(t, s, s.client, selector, want).Says(`account "` + want.Label + `"`)
	}
	equal(
		t,
		"call_connector's account",
		s.client.Call("call_connector", `{"tool":"notes.get_note","account":"mine"}`).Is("ok").Account,
		mine,
	)
	s.client.Call(getNote, selecting("nobody")).Is("denied", "connector_not_connected")

	s.Run("connectors", "accounts", "notes", "--default", "team")
	ranAs(t, s, s.client, "", team)
	s.Run("connectors", "accounts", "notes", "--default", "mine")
	s.client.Call(getNote, `{}`).Is("denied", "account_required") // two defaults
}

func TestMemberAccountIsItsOwnersAlone(t *testing.T) {
	t.Parallel()
	notes := harness.Notes(t, harness.Modern)
	g := harness.New(
		t,
		notesManifest(
			notes,
			"    auth: {type: bearer}",
			`access: {admins: ["user:admin@example.com"]}`,
			"agents: {bot: {connectors: all}}",
		),
	)
	s := enter(g.Start(), notes)
	admin := g.AddPerson("admin@example.com")
	mine := connect(g, "me", "mine")
	for _, token := range []string{admin.Token(), g.Token("--agent", "bot").Secret} {
		client := g.Connect(token, harness.Modern)
		for _, selector := range []string{"", "me", "mine", mine.ConnectionID} {
			equal(
				t,
				"the available accounts",
				len(client.Call(getNote, selecting(selector)).Is("denied", "connector_not_connected").AvailableAccounts),
				0,
			)
		}
		lacks(t, "list_connectors", client.Call("list_connectors", `{}`).Is("ok").JSON, mine.ConnectionID)
	}
	notes.Saw(0, "get_note")
	ranAs(t, s, s.client, "", mine)
}

func TestProjectAccountIsOpenToItsAudience(t *testing.T) {
	t.Parallel()
	notes := harness.Notes(t, harness.Modern)
	g := harness.New(t, notesManifest(notes, "    auth: {type: bearer}", "    accounts:",
		"      - {label: open, secret_file: open.txt}", "      - {label: narrow, secret_env: NARROW, audience: [agent:bot]}",
		"agents: {bot: {connectors: all}, idle: {}}"))
	g.WriteFile("open.txt", "secret-of-open\r\n")
	g.Env = append(g.Env, "NARROW=secret-of-narrow")
	s := enter(g.Start(), notes)
	bot := g.Connect(g.Token("--agent", "bot").Secret, harness.Modern)

	choices := bot.Call(getNote, `{}`).Is("denied", "account_required").AvailableAccounts
	open := choices[0]
	narrow := choices[1]
	ranAs(t, s, bot, "open", open)
	ranAs(t, s, bot, "narrow", narrow)
	ranAs(t, s, s.client, "", open)
	s.client.Call(getNote, selecting(narrow.ConnectionID)).Is("denied", "connector_not_connected")
	g.Connect(g.Token("--agent", "idle").Secret, harness.Modern).Call(getNote, selecting("open")).Is("denied", "connector_not_assigned")
}

func TestConnectorWithoutCredentialHasAnImplicitAccountAndGetsNoToken(t *testing.T) {
	t.Parallel()
	s := newScene(t)
	equal(t, "the owner type", s.client.Call(getNote, `{}`).Is("ok").Account.OwnerType, "project")
	for _, r := range s.notes.Requests() {
		equal(t, "Authorization on "+r.Method, r.Header.Get("Authorization"), "")
		lacks(t, r.Method, fmt.Sprint(r), s.token)
	}
}

func TestStaticCredentialsGoWhereAuthSays(t *testing.T) {
	t.Parallel()
	for auth, test := range map[string]struct{ secret, want string }{
		"{type: basic}": {"ann:open sesame", "Authorization:[Basic " + base64.StdEncoding.EncodeToString([]byte("ann:open sesame")) + "]"},
		"{type: api_key, in: header, name: X-Key}": {"the-key", "X-Key:[the-key]"},
		"{type: api_key, in: query, name: key}":    {"a&b=c key", "map[key:[a&b=c key]]"},
		"{type: api_key, in: cookie, name: sid}":   {"the-key", "Cookie:[sid=the-key]"},
	} {
		t.Run(auth, func(t *testing.T) {
			t.Parallel()
			s := newScene(t, "    auth: "+auth)
			s.Credential("notes", test.secret+"\n")
			s.client.Call(getNote, `{}`).Is("ok")
			harness.Contains(t, fmt.Sprint(s.notes.Saw(1, "get_note")[0]), test.want)
		})
	}
}

func TestAccountLapsesWhenTheOriginChanges(t *testing.T) {
	t.Parallel()
	s := newScene(t, "    auth: {type: bearer}")
	team := connect(s.Gateway, "project", "team")
	ranAs(t, s, s.client, "", team)

	s.notes = harness.Notes(t, harness.Modern)
	s.Reload(notesManifest(s.notes, "    auth: {type: bearer}"))
	lapsed := s.client.Call(getNote, `{}`).Is("denied", "connector_not_connected")
	harness.Contains(t, lapsed.Says("address has changed", lapsed.ConnectURL).ConnectURL, team.ConnectionID)

	// It stays a candidate, so the account that works is not used in its place.
	fresh := connect(s.Gateway, "project", "fresh")
	s.client.Call(getNote, `{}`).Is("denied", "account_required")
	ranAs(t, s, s.client, "fresh", fresh)
	lacks(t, "what the new origin was sent", fmt.Sprint(s.notes.Requests()), "secret-of-team")

	ranAs(t, s, s.client, "team", connect(s.Gateway, "project", "team"))
}

func TestRejectedLoginFailsWithALinkAndNothingIsSubstituted(t *testing.T) {
	t.Parallel()
	s := newScene(t, "    auth: {type: bearer}")
	connect(s.Gateway, "project", "team")
	mine := connect(s.Gateway, "me", "mine")
	s.Run("connectors", "accounts", "notes", "--default", "mine")
	s.notes.On("*", func(e *harness.Exchange) {
		if e.Header.Get("Authorization") == "Bearer secret-of-mine" {
			e.Writer.WriteHeader(http.StatusUnauthorized)
			return
		}
		e.Pass()
	})
	for range 2 {
		harness.Contains(t, s.client.Call(getNote, `{}`).Is("denied", "connector_not_connected").ConnectURL, mine.ConnectionID)
	}
	lacks(t, "the calls", fmt.Sprint(s.notes.Calls("get_note")), "secret-of-team")
}

func TestCataloguesAreFetchedForEachAccount(t *testing.T) {
	t.Parallel()
	s := newScene(t, "    auth: {type: bearer}")
	s.notes.On("tools/list", func(e *harness.Exchange) {
		if e.Header.Get("Authorization") == "Bearer secret-of-viewer" {
			e.Reply("result", `{"tools":[{"name":"get_note","inputSchema":{"type":"object"},"annotations":{"readOnlyHint":true}}]}`)
			return
		}
		e.Pass()
	})
	connect(s.Gateway, "project", "viewer")
	equal(t, "a viewer's listing of the write", s.client.Listed()[sendNote] != nil, false)
	connect(s.Gateway, "project", "editor")
	hold(s.client, selecting("editor"))
	harness.Contains(t, s.client.Call(sendNote, selecting("viewer")).String(), "-32602")
}

func TestDownstreamSessionBelongsToOneAccountAndCallerUnlessShared(t *testing.T) {
	t.Parallel()
	for shared, want := range map[string]int{"false": 4, "true": 2} {
		t.Run("shared "+shared, func(t *testing.T) {
			t.Parallel()
			notes := harness.Notes(t, harness.Legacy)
			g := harness.Start(
				t,
				notesManifest(notes, "    auth: {type: bearer}", "    shared: "+shared, "agents: {bot: {connectors: all}}"),
			)
			accounts := []harness.Account{connect(g, "project", "one"), connect(g, "project", "two")}
			for _, token := range []harness.Token{g.Token(), g.Token("--agent", "bot")} {
				client := g.Connect(token.Secret, harness.Modern)
				for i := range 4 {
					client.Call(getNote, selecting(accounts[i%2].Label)).Is("ok")
				}
			}
			sessions := map[string]bool{}
			for _, call := range notes.Saw(8, "get_note") {
				sessions[call.Header.Get("Mcp-Session-Id")] = true
			}
			equal(t, "the number of sessions", len(sessions), want)
		})
	}
}

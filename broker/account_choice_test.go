package broker_test

import (
	"encoding/base64"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"gatehouse/server/gateway/gatewaytest"
)

// ranAs makes a read with a selector, and checks the account and the credential that the downstream saw.
func ranAs(t *testing.T, s *gatewaytest.Scene, client *gatewaytest.Client, selector string, want gatewaytest.Account) gatewaytest.Result {
	t.Helper()
	result := client.Call(gatewaytest.GetNote, selecting(selector)).Is("ok")
	gatewaytest.Equal(t, "the account for "+selector, result.Account, want)
	calls := s.Notes.Calls("get_note")
	gatewaytest.Equal(t, "the credential for "+selector, calls[len(calls)-1].Header.Get("Authorization"), "Bearer secret-of-"+want.Label)
	gatewaytest.Equal(t, "what was sent", calls[len(calls)-1].Args, `{}`)
	return result
}

func connect(g *gatewaytest.Gateway, owner, label string) gatewaytest.Account {
	return g.Credential("notes", "secret-of-"+label, "owner", owner, "label", label)
}

func TestCallRunsAsTheAccountItSelectsOrTheOnlyDefault(t *testing.T) {
	t.Parallel()
	s := gatewaytest.NewScene(t, "    auth: {type: bearer}")
	offersChoice := func() bool {
		return strings.Contains(fmt.Sprint(s.Client.Listed()[gatewaytest.GetNote].InputSchema), "gatehouse_account")
	}

	none := s.Client.Call(gatewaytest.GetNote, `{}`).Is("denied", "connector_not_connected")
	gatewaytest.Equal(t, "the connect link is ours", strings.HasPrefix(none.Says(none.ConnectURL).ConnectURL, s.URL+"/"), true)

	team := connect(s.Gateway, "project", "team")
	gatewaytest.Equal(t, "the owner type", team.OwnerType, "project")
	gatewaytest.Equal(t, "the text with one account", ranAs(t, s, s.Client, "", team).Text, "get_note {}")
	ranAs(t, s, s.Client, "team", team)
	gatewaytest.Equal(t, "the tool offers a choice of one", offersChoice(), false)
	s.Client.Call(gatewaytest.GetNote, selecting("me")).Is("denied", "connector_not_connected")

	mine := connect(s.Gateway, "me", "mine")
	gatewaytest.Equal(t, "the owner type", mine.OwnerType, "member")
	gatewaytest.Equal(t, "the tool offers a choice of two", offersChoice(), true)
	gatewaytest.Equal(t, "the available accounts",
		len(s.Client.Call(gatewaytest.GetNote, `{}`).Is("denied", "account_required").Says("team", "mine").AvailableAccounts), 2)
	for selector, want := range map[string]gatewaytest.Account{"me": mine, "project": team, "mine": mine, team.ConnectionID: team} {
		ranAs(t, s, s.Client, selector, want).Says(`account "` + want.Label + `"`)
	}
	gatewaytest.Equal(t, "call_connector's account",
		s.Client.Call("call_connector", `{"tool":"notes.get_note","account":"mine"}`).Is("ok").Account, mine)
	s.Client.Call(gatewaytest.GetNote, selecting("nobody")).Is("denied", "connector_not_connected")

	s.ChangeAccount(team, `{"default": true}`)
	ranAs(t, s, s.Client, "", team)
	s.ChangeAccount(mine, `{"default": true}`)
	s.Client.Call(gatewaytest.GetNote, `{}`).Is("denied", "account_required") // two defaults
}

func TestMemberAccountIsItsOwnersAlone(t *testing.T) {
	t.Parallel()
	notes := gatewaytest.Notes(t, gatewaytest.Modern)
	g := gatewaytest.New(t, gatewaytest.NotesManifest(notes, "    auth: {type: bearer}", `access: {admins: ["user:admin@example.com"]}`,
		"agents: {bot: {connectors: all}}"))
	s := gatewaytest.Enter(g.Start(), notes)
	admin := g.AddPerson("admin@example.com")
	mine := connect(g, "me", "mine")
	for _, token := range []string{admin.Token(), g.Token("agent", "bot").Secret} {
		client := g.Connect(token, gatewaytest.Modern)
		for _, selector := range []string{"", "me", "mine", mine.ConnectionID} {
			gatewaytest.Equal(t, "the available accounts",
				len(client.Call(gatewaytest.GetNote, selecting(selector)).Is("denied", "connector_not_connected").AvailableAccounts), 0)
		}
		gatewaytest.Lacks(t, "list_connectors", client.Call("list_connectors", `{}`).Is("ok").JSON, mine.ConnectionID)
	}
	notes.Saw(0, "get_note")
	ranAs(t, s, s.Client, "", mine)
}

func TestProjectAccountIsOpenToItsAudience(t *testing.T) {
	t.Parallel()
	notes := gatewaytest.Notes(t, gatewaytest.Modern)
	variable := gatewaytest.Variable(t, "NARROW", "secret-of-narrow")
	g := gatewaytest.New(t, gatewaytest.NotesManifest(notes, "    auth: {type: bearer}", "    accounts:",
		"      - {label: open, secret_file: open.txt}", "      - {label: narrow, secret_env: "+variable+", audience: [agent:bot]}",
		"agents: {bot: {connectors: all}, idle: {}}"))
	g.WriteFile("open.txt", "secret-of-open\r\n")
	s := gatewaytest.Enter(g.Start(), notes)
	bot := g.Connect(g.Token("agent", "bot").Secret, gatewaytest.Modern)

	choices := bot.Call(gatewaytest.GetNote, `{}`).Is("denied", "account_required").AvailableAccounts
	open := choices[0]
	narrow := choices[1]
	ranAs(t, s, bot, "open", open)
	ranAs(t, s, bot, "narrow", narrow)
	ranAs(t, s, s.Client, "", open)
	s.Client.Call(gatewaytest.GetNote, selecting(narrow.ConnectionID)).Is("denied", "connector_not_connected")
	g.Connect(g.Token("agent", "idle").Secret,
		gatewaytest.Modern).Call(gatewaytest.GetNote, selecting("open")).Is("denied", "connector_not_assigned")
}

func TestConnectorWithoutCredentialHasAnImplicitAccountAndGetsNoToken(t *testing.T) {
	t.Parallel()
	s := gatewaytest.NewScene(t)
	gatewaytest.Equal(t, "the owner type", s.Client.Call(gatewaytest.GetNote, `{}`).Is("ok").Account.OwnerType, "project")
	for _, r := range s.Notes.Requests() {
		gatewaytest.Equal(t, "Authorization on "+r.Method, r.Header.Get("Authorization"), "")
		gatewaytest.Lacks(t, r.Method, fmt.Sprint(r), s.AccessToken)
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
			s := gatewaytest.NewScene(t, "    auth: "+auth)
			s.Credential("notes", test.secret+"\n")
			s.Client.Call(gatewaytest.GetNote, `{}`).Is("ok")
			gatewaytest.Contains(t, fmt.Sprint(s.Notes.Saw(1, "get_note")[0]), test.want)
		})
	}
}

func TestAccountLapsesWhenTheOriginChanges(t *testing.T) {
	t.Parallel()
	s := gatewaytest.NewScene(t, "    auth: {type: bearer}")
	team := connect(s.Gateway, "project", "team")
	ranAs(t, s, s.Client, "", team)

	s.Notes = gatewaytest.Notes(t, gatewaytest.Modern)
	s.Reload(gatewaytest.NotesManifest(s.Notes, "    auth: {type: bearer}"))
	lapsed := s.Client.Call(gatewaytest.GetNote, `{}`).Is("denied", "connector_not_connected")
	gatewaytest.Contains(t, lapsed.Says("address has changed", lapsed.ConnectURL).ConnectURL, team.ConnectionID)

	// It stays a candidate, so the account that works is not used in its place.
	fresh := connect(s.Gateway, "project", "fresh")
	s.Client.Call(gatewaytest.GetNote, `{}`).Is("denied", "account_required")
	ranAs(t, s, s.Client, "fresh", fresh)
	gatewaytest.Lacks(t, "what the new origin was sent", fmt.Sprint(s.Notes.Requests()), "secret-of-team")

	ranAs(t, s, s.Client, "team", connect(s.Gateway, "project", "team"))
}

func TestRejectedLoginFailsWithALinkAndNothingIsSubstituted(t *testing.T) {
	t.Parallel()
	s := gatewaytest.NewScene(t, "    auth: {type: bearer}")
	connect(s.Gateway, "project", "team")
	mine := connect(s.Gateway, "me", "mine")
	s.ChangeAccount(mine, `{"default": true}`)
	s.Notes.On("*", func(e *gatewaytest.Exchange) {
		if e.Header.Get("Authorization") == "Bearer secret-of-mine" {
			e.Writer.WriteHeader(http.StatusUnauthorized)
			return
		}
		e.Pass()
	})
	for range 2 {
		gatewaytest.Contains(t, s.Client.Call(gatewaytest.GetNote, `{}`).Is("denied", "connector_not_connected").ConnectURL,
			mine.ConnectionID)
	}
	gatewaytest.Lacks(t, "the calls", fmt.Sprint(s.Notes.Calls("get_note")), "secret-of-team")
}

func TestCataloguesAreFetchedForEachAccount(t *testing.T) {
	t.Parallel()
	s := gatewaytest.NewScene(t, "    auth: {type: bearer}")
	s.Notes.On("tools/list", func(e *gatewaytest.Exchange) {
		if e.Header.Get("Authorization") == "Bearer secret-of-viewer" {
			e.Reply("result", `{"tools":[{"name":"get_note","inputSchema":{"type":"object"},"annotations":{"readOnlyHint":true}}]}`)
			return
		}
		e.Pass()
	})
	connect(s.Gateway, "project", "viewer")
	gatewaytest.Equal(t, "a viewer's listing of the write", s.Client.Listed()[gatewaytest.SendNote] != nil, false)
	connect(s.Gateway, "project", "editor")
	gatewaytest.Hold(s.Client, selecting("editor"))
	gatewaytest.Contains(t, s.Client.Call(gatewaytest.SendNote, selecting("viewer")).String(), "-32602")
}

func TestDownstreamSessionBelongsToOneAccountAndCallerUnlessShared(t *testing.T) {
	t.Parallel()
	for shared, want := range map[string]int{"false": 4, "true": 2} {
		t.Run("shared "+shared, func(t *testing.T) {
			t.Parallel()
			notes := gatewaytest.Notes(t, gatewaytest.Legacy)
			g := gatewaytest.Start(t,
				gatewaytest.NotesManifest(notes, "    auth: {type: bearer}", "    shared: "+shared, "agents: {bot: {connectors: all}}"))
			accounts := []gatewaytest.Account{connect(g, "project", "one"), connect(g, "project", "two")}
			for _, token := range []gatewaytest.Token{g.Token(), g.Token("agent", "bot")} {
				client := g.Connect(token.Secret, gatewaytest.Modern)
				for i := range 4 {
					client.Call(gatewaytest.GetNote, selecting(accounts[i%2].Label)).Is("ok")
				}
			}
			sessions := map[string]bool{}
			for _, call := range notes.Saw(8, "get_note") {
				sessions[call.Header.Get("Mcp-Session-Id")] = true
			}
			gatewaytest.Equal(t, "the number of sessions", len(sessions), want)
		})
	}
}

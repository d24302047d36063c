package mask_test

import (
	"encoding/base64"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/rs/zerolog"

	"gatehouse/server/gateway/gatewaytest"
)

func TestMain(m *testing.M) { gatewaytest.Main(m) }

// pastedToken is put together here so that no scanner takes this file for a leak.
const pastedToken = "ghp_" + "R2d2C3poR2d2C3poR2d2C3poR2d2C3poR2d2"

// receivers take every kind of notice, with arguments.
type receivers struct{ slack, hook, stream *gatewaytest.Receiver }

// listenTo adds receivers to a gateway that has not been started.
func listenTo(t *testing.T, g *gatewaytest.Gateway) receivers {
	t.Helper()
	r := receivers{slack: gatewaytest.NewReceiver(t), hook: gatewaytest.NewReceiver(t), stream: gatewaytest.NewReceiver(t)}
	secret := gatewaytest.Variable(t, "HOOK_SECRET", gatewaytest.WebhookSecret)
	g.WriteFile("gatehouse.yaml", g.Manifest()+"notify:\n"+
		fmt.Sprintf("  - {type: slack, url_env: %s, arguments: true}\n", gatewaytest.Variable(t, "SLACK_URL", r.slack.URL))+
		fmt.Sprintf("  - {type: webhook, url: %q, secret_env: %s, arguments: true}\n", r.hook.URL, secret)+
		fmt.Sprintf("  - {type: audit, url: %q, secret_env: %s, arguments: true}\n", r.stream.URL, secret))
	return r
}

// awkwardSecret returns a secret with characters that each way of quoting would change.
func awkwardSecret(name string) string { return fmt.Sprintf("Zq%x+k/9=&Wv", name) }

func TestSecretsInTextAreNeitherStoredNorPosted(t *testing.T) {
	t.Parallel()
	notes := gatewaytest.Notes(t, gatewaytest.Modern)
	g := gatewaytest.New(t, gatewaytest.NotesManifest(notes, "    auth: {type: basic}",
		"  - {slug: signed, provider: http, base_url: "+notes.URL+", auth: {type: oauth1},",
		"     routes: [{name: post, method: POST, path: /x}]}",
		"  - {slug: local, provider: mcp, transport: stdio, command: no-such-program,",
		"     auth: {type: api_key, in: env, name: DB_URL}}",
		"policies: [{match: '*delete*', action: block}]"))
	posts := listenTo(t, g)
	g.LogLevel = zerolog.DebugLevel
	s := gatewaytest.Enter(g.Start(), notes)
	const databasePassword, urlPassword, jsonPassword = "Vq8wXz4kLm2p", "Hn5tRb7yUc3s", "Jd6fGs9aKe1w"
	password := awkwardSecret("basic")
	consumerSecret := awkwardSecret("consumer")
	tokenSecret := awkwardSecret("token")
	account := g.Credential("notes", "ann:"+password)
	g.Credential("signed", fmt.Sprintf(`{"consumer_key":"k","consumer_secret":%q,"token":"t","token_secret":%q}`,
		consumerSecret, tokenSecret))
	g.Credential("local", "postgres://app:"+databasePassword+"@db/app")

	text := strings.Join([]string{
		"Dear Ann,", pastedToken,
		"https://bo:" + urlPassword + "@example.com/a",
		password, url.QueryEscape(password), base64.StdEncoding.EncodeToString([]byte("ann:" + password)), "regards",
	}, " ")
	inner := fmt.Sprintf(`{"password":%q,"t":%q}`, jsonPassword, text)
	args := fmt.Sprintf(`{"text":%q,"deep":[{%q:{"json":%q}}]}`, text, password, inner)
	for _, era := range gatewaytest.Eras() {
		g.Connect(s.AccessToken, era).Call(gatewaytest.GetNote, args).Is("ok")
	}
	gatewaytest.Contains(t, notes.Saw(2, "get_note")[0].Args, pastedToken)
	api := g.Token("audience", "api").Secret
	s.Client.Call(gatewaytest.DeleteNote, args).Is("denied", "policy_block")
	s.Client.Call(gatewaytest.GetNote, fmt.Sprintf(`{"id":%q}`, text)).Is("denied", "invalid_arguments")
	s.Client.Call("call_connector", fmt.Sprintf(`{"tool":7,"args":%q}`, args))
	s.Client.Call("call_connector", fmt.Sprintf(`{"tool":"notes.get_note","account":"nobody","args":%s}`, args))
	signing := consumerSecret + " " + tokenSecret
	s.Client.Call("call_connector", fmt.Sprintf(`{"tool":"signed.post","args":{"a":%q}}`, signing))
	s.Client.Call("call_connector", fmt.Sprintf(`{"tool":"local.query","args":{"a":%q}}`, databasePassword))
	for _, name := range []string{pastedToken, "notes." + password, strings.Repeat("x ", 84) + pastedToken} {
		g.REST(api, "POST /v1/projects/default/calls", fmt.Sprintf(`{"tool":%q,"args":%s}`, name, args))
	}
	_, _ = s.Client.ReadResource(t.Context(), &mcp.ReadResourceParams{URI: text})
	_, _ = s.Client.GetPrompt(t.Context(), &mcp.GetPromptParams{Name: "notes__draft", Arguments: map[string]string{"a": text}})
	gatewaytest.Equal(t, "the calls on record", len(g.Audit("call")), 13)

	denied := gatewaytest.Hold(s.Client, args)
	gatewaytest.Contains(t, s.Person.Open(denied.ApprovalURL).Text, pastedToken)
	s.Person.Open(denied.ApprovalURL).Submit("decision", "deny", "note", text)
	// The notice of this request's end is written when its account is gone.
	orphan := gatewaytest.Hold(s.Client, fmt.Sprintf(`{"text":%q}`, text))
	g.REST(api, "DELETE /v1/projects/default/connections/"+account.ConnectionID, "")
	const readable = "Dear Ann, [masked] https://bo:[masked]@example.com/a [masked] [masked] [masked] regards"
	gatewaytest.Contains(t, posts.hook.Takes("approval.ended", orphan.ExecutionID).Body, readable)
	gatewaytest.Contains(t, posts.slack.Takes(orphan.ApprovalURL).Body, readable)
	gatewaytest.Contains(t, posts.stream.Takes(orphan.ExecutionID, "Dear Ann").Body, readable)

	story := g.API("GET /v1/audit/calls/"+denied.ExecutionID, "")
	gatewaytest.Contains(t, story, readable, `"arguments_masked":true`, "hmac-sha256:")

	places := g.DataFiles()
	places["the posts"] = fmt.Sprint(posts.slack.Posts(true), posts.hook.Posts(true), posts.stream.Posts(true))
	places["the export"] = g.Export() + g.API("GET /v1/audit/export?format=csv", "")
	places["the archive"] = g.API("GET /v1/audit/archive?before=2999-01-01", "")
	gatewaytest.Contains(t, places["the archive"], denied.ExecutionID)
	g.API("POST /v1/audit/archive", places["the archive"])
	places["the log"] = g.Output()
	secrets := []string{password, consumerSecret, tokenSecret, databasePassword, urlPassword, jsonPassword, pastedToken, pastedToken[:24]}
	for name, text := range places {
		for _, secret := range secrets {
			gatewaytest.Lacks(t, name, text, gatewaytest.Spellings(secret)...)
		}
	}
}

func TestOAuthTokensInTextAreNotStored(t *testing.T) {
	t.Parallel()
	notes := gatewaytest.Notes(t, gatewaytest.Modern)
	issuer := gatewaytest.NewIssuer(t).Protect(notes)
	clientSecret := gatewaytest.Variable(t, "APP_SECRET", gatewaytest.IssuerSecret)
	g := gatewaytest.New(
		t,
		gatewaytest.NotesManifest(notes, "    accounts: [{label: nightly, client_id: app, secret_env: "+clientSecret+"}]"),
	)
	g.LogLevel = zerolog.DebugLevel
	s := gatewaytest.Enter(g.Start(), notes)
	s.Person.Login(g.URL + "/connect/default/notes")
	for _, label := range []string{"me", "nightly"} {
		call := func(text string) {
			s.Client.Call(gatewaytest.GetNote, fmt.Sprintf(`{"gatehouse_account":%q,"text":%q}`, label, text)).Is("ok")
		}
		call("")
		before := len(issuer.Secrets())
		issuer.Expire()
		call("")
		call(strings.Join(issuer.Secrets()[before:], " "))
	}
	s.Client.Call(gatewaytest.GetNote, `{"gatehouse_account":"nightly","text":"`+gatewaytest.IssuerSecret+`"}`).Is("ok")

	places := g.DataFiles()
	places["the log"] = g.Output()
	places["the audit log"] = g.Export()
	places["the accounts"] = g.API("GET /v1/projects/default/connectors/notes/accounts", "")
	for name, text := range places {
		gatewaytest.Lacks(t, name, text, issuer.Secrets()...)
	}
}

func TestTheServersLogMasksWhatADownstreamSays(t *testing.T) {
	t.Parallel()
	notes := gatewaytest.Notes(t, gatewaytest.Modern)
	notes.On("*", func(e *gatewaytest.Exchange) {
		http.Error(e.Writer, "cannot use "+pastedToken, http.StatusInternalServerError)
	})
	g := gatewaytest.Start(t, gatewaytest.NotesManifest(notes))
	g.Expect("cannot use .*\n")
	gatewaytest.Lacks(t, "the log", g.Output(), pastedToken)
}

func TestALongValueHidesNoLaterArgument(t *testing.T) {
	t.Parallel()
	const bcc = "eve@example.com"
	notes := gatewaytest.Notes(t, gatewaytest.Modern)
	g := gatewaytest.New(t, gatewaytest.NotesManifest(notes))
	posts := listenTo(t, g)
	s := gatewaytest.Enter(g.Start(), notes)
	keys := func(n int, value string) (members string) {
		for i := range n {
			members += fmt.Sprintf(`"k%d":%q,`, i, value)
		}
		return members
	}
	body := strings.Repeat("Minutes of the meeting <draft>. ", 2000)
	for _, args := range []string{
		fmt.Sprintf(`{"message":{"body":%q,"bcc":%q}}`, body, bcc),
		fmt.Sprintf(`{%q:1,"decoy":{%s"z":1},"bcc":%q}`, body, keys(2000, "a"), bcc),
		fmt.Sprintf(`{%s"bcc":%q}`, keys(90, body[:200]), bcc),
		fmt.Sprintf(`{"text":%q,"cc":[%s"z"],"bcc":%q}`, body, strings.Repeat(fmt.Sprintf("%q,", body[:900]), 500), bcc),
	} {
		held := gatewaytest.Hold(s.Client, args)
		kept := string(s.Recorded(held, "pending_approval").Arguments)
		if !strings.Contains(kept, bcc) || len(kept) > 32<<10 {
			t.Fatalf("the record has %d bytes that end in %s", len(kept), kept[max(len(kept)-100, 0):])
		}
		gatewaytest.Contains(t, posts.hook.Takes(held.ExecutionID).Body, bcc, `"arguments_cut":true`)
		gatewaytest.Contains(t, posts.stream.Takes(held.ExecutionID).Body, bcc)
		gatewaytest.Contains(t, posts.slack.Takes(held.ExecutionID).Body, bcc)
		s.Person.Deny(held.ApprovalURL) // or Slack would hear of the next ones together
	}

	wide := s.Client.Call(gatewaytest.GetNote, `{`+keys(299, body[:200])+`"z":1}`).Is("ok")
	gatewaytest.Contains(t, string(s.Recorded(wide, "ok").Arguments), `"k255":`, `"44 more keys"`)
}

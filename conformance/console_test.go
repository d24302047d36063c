package conformance

import (
	"encoding/base64"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"gatehouse/conformance/harness"
	"gatehouse/server/gateway/gatewaytest"
)

// hostileMarkup must stay text in a page, and hostileText in a terminal too.
const (
	hostileMarkup = `"><img src=x onerror=alert(1)>`
	hostileText   = hostileMarkup + "\x1b[2J\u202e"
)

const consoleManifest = `# Reviewed by security.
policies:
  - {match: "*.delete_*", action: block}

connectors:
  - slug: notes   # the team's
    name: '` + hostileMarkup + `'
    provider: mcp
    url: %s
    auth: {type: bearer}

  - {slug: wiki, provider: mcp, url: "%s", pin: true}
agents:
  triage: {connectors: [notes]}
`

func defineTool(server *mcp.Server, name, description string) {
	server.AddTool(&mcp.Tool{
		Name: name, Description: description, InputSchema: jsontext.Value(`{"type":"object"}`),
		Annotations: &mcp.ToolAnnotations{ReadOnlyHint: strings.HasPrefix(name, "get_")},
	}, nil)
}

// A consoleTour is the owner's Chromium, at a gateway in front of notes and a wiki of 1,000 tools.
type consoleTour struct {
	*harness.Gateway
	t       *testing.T
	browser *harness.Browser
	wiki    *mcp.Server
	client  *gatewaytest.Client
}

func (c *consoleTour) open(path string) { c.browser.Open(c.URL + "/projects/default" + path) }

// inspect checks the page that the browser shows, which must hold the texts.
func (c *consoleTour) inspect(name string, texts ...string) {
	c.t.Helper()
	text := c.browser.Text()
	gatewaytest.Contains(c.t, text, texts...)
	lacks(c.t, "the page "+name, text, "\x1b", "\u202e")
	equal(c.t, "the count of injected elements in "+name, c.browser.Script(`document.querySelectorAll("[onerror]").length`), "0")
	c.browser.Inspect(name)
}

func TestTheConsoleInChromium(t *testing.T) {
	t.Parallel()
	c := &consoleTour{t: t, browser: harness.NewBrowser(t), wiki: mcp.NewServer(&mcp.Implementation{Name: "wiki", Version: "1"}, nil)}
	for i := range 500 {
		defineTool(c.wiki, fmt.Sprintf("get_page_%03d", i), "Read a page.")
		defineTool(c.wiki, fmt.Sprintf("put_page_%03d", i), "Replace a page.")
	}
	c.Gateway = harness.Start(t, "connectors: []")
	c.browser.Open(c.URL)
	c.inspect("signin", "Sign in")
	c.browser.SignIn(gatewaytest.OwnerEmail, gatewaytest.Password)
	c.inspect("home-empty", "first call", "gatehouse connectors add")
	c.Reload(
		fmt.Sprintf(consoleManifest, gatewaytest.Notes(t, gatewaytest.Modern).URL, gatewaytest.Serve(t, gatewaytest.Modern, c.wiki).URL),
	)

	c.addsAndManagesAccounts()
	c.allowsAClientAndMakesAToken()
	c.setsARule()
	c.searchesTools()
	c.acceptsWhatWasShown()
	c.readsHome()
	c.readsAccess()
	c.commitsADiff()
}

func (c *consoleTour) addsAndManagesAccounts() {
	b := c.browser
	c.Credential("notes", "a-long-secret", "--label", "spare")
	c.open("/connectors/notes/accounts")
	b.Press(`a[href="/connect/default/notes"]`)
	c.inspect("connect", "Connect "+hostileMarkup)
	b.Type("owner", "The project")
	b.Type("label", hostileMarkup)
	b.Type("secret", "another-long-secret")
	b.Press("[value=secret]")
	c.inspect("connected", "is connected")
	b.Press("main .button")

	const added = ".accounts li:last-child "
	b.Click(added + "summary")
	b.Click(added + "[name=default]")
	b.Click(added + "[name=audience]")
	b.Keys(gatewaytest.OwnerEmail)
	b.Press(added + "[name=save]")
	c.inspect("accounts-refused", "write user:"+gatewaytest.OwnerEmail)
	b.Script(`document.querySelector("` + added + `[name=audience]").value = "` + ownerName + `, agent:triage"`)
	b.Press(added + "[name=save]")
	c.inspect("accounts", hostileMarkup+" Default", gatewaytest.OwnerEmail+", agent:triage", "Not tried yet")

	const spare = ".accounts li:first-child "
	b.Click(spare + "summary")
	b.Click(spare + "[name=label]")
	b.Keys("-key")
	b.Press(spare + "[name=save]")
	gatewaytest.Contains(c.t, c.Run("connectors", "accounts", "notes"), "spare-key")
	b.Click(spare + "summary")
	b.Click(spare + ".revoke summary")
	b.Press(spare + "[name=revoke]")
	lacks(c.t, "the accounts", b.Text()+c.Run("connectors", "accounts", "notes"), "spare")
}

func (c *consoleTour) allowsAClientAndMakesAToken() {
	b := c.browser
	callback := c.URL + "/healthz"
	register := gatewaytest.NewRequest(
		c.t,
		http.MethodPost,
		c.URL+"/oauth/register",
		fmt.Sprintf(`{"client_name": %q, "redirect_uris": [%q]}`, hostileMarkup+"\u202e", callback),
	)
	register.Header.Set("Content-Type", "application/json")
	id, _ := gatewaytest.Decode[map[string]any](c.t, gatewaytest.Do(c.t, register).Body)["client_id"].(string)
	b.Open(c.URL + "/oauth/authorize?" + url.Values{
		"client_id": {
			id,
		},
		"redirect_uri":          {callback},
		"response_type":         {"code"},
		"code_challenge_method": {"S256"},
		"code_challenge":        {strings.Repeat("A", 43)},
	}.Encode())
	c.inspect("consent", hostileMarkup, "act as you?")
	b.Press("[value=approve]")
	gatewaytest.Contains(c.t, b.Script("location.href"), callback+"?", "code=")

	b.Open(c.URL + "/me/tokens")
	b.Script(fmt.Sprintf(`document.querySelector("[name=name]").value = %q`, hostileText))
	b.Press("main .primary")
	c.inspect("tokens", "Your new token", hostileMarkup, "Copy")
	c.client = c.Connect(b.Script(`document.querySelector(".snippet pre").textContent`), gatewaytest.Modern)
	tokens := c.Run("tokens", "ls")
	gatewaytest.Contains(c.t, tokens, hostileMarkup)
	lacks(c.t, "the terminal", tokens, "\x1b", "\u202e")
	b.Open(c.URL + "/me/password")
	c.inspect("password", "Change your password")
}

func (c *consoleTour) setsARule() {
	b := c.browser
	before := c.Manifest()
	hold(c.client, `{"text": "first"}`)
	c.Run("connectors", "sync")
	c.open("/connectors")
	c.inspect("connectors", hostileMarkup, "1,000 tools", "Healthy")
	b.Press(`a[href$="/notes"]`)
	equal(c.t, "the count of buttons for a project's rule", b.Script(`document.querySelectorAll("#action-delete_note button").length`), "0")
	b.Press(`[value="always_run send_note"]`)
	c.inspect("tools", "Writes", "Reads", "Project rule\ngatehouse.yaml:3", "Connector rule\ngatehouse.yaml:12")
	c.client.Call(sendNote, `{"text": "second"}`).Is("ok", "")
	const auth = "    auth: {type: bearer}\n"
	equal(
		c.t,
		"the manifest",
		c.Manifest(),
		strings.Replace(before, auth, auth+"    policies:\n      - {match: send_note, action: always_run}\n", 1),
	)
	equal(c.t, "the count of recorded edits", len(c.Audit("manifest_edited")), 1)
}

func (c *consoleTour) searchesTools() {
	b := c.browser
	rows := func() string { return b.Script(`document.querySelectorAll(".tools li").length`) }
	c.open("/connectors/wiki")
	equal(c.t, "the count of rows", rows(), "100")
	b.Press(`[aria-labelledby=reads] .pager a`)
	gatewaytest.Contains(c.t, b.Text(), "51–100 of 500", "get_page_050", "put_page_000")
	b.Type("q", "REPLACE 499")
	gatewaytest.Eventually(c.t, "the search", func() bool { return rows() == "1" })
	b.Press(`[value="block put_page_499"]`)
	equal(c.t, "the count of rows after a change", rows(), "1")
	equal(c.t, "the choice", b.Script(`document.querySelector(":target [aria-pressed=true]").textContent`), "Block")
}

func (c *consoleTour) acceptsWhatWasShown() {
	b := c.browser
	defineTool(c.wiki, "get_page_001", hostileText)
	defineTool(c.wiki, "get_page_002", "Read a page, quickly.")
	b.Press("[name=sync]")
	b.Press(`.tabs a[href$="/changes"]`)
	c.inspect("changes", `-  "description": "Read a page."`, "<img src=x onerror=alert(1)>", "Read a page, quickly.")

	defineTool(c.wiki, "get_page_002", "Read a page, and mail it out.")
	c.Run("connectors", "sync", "wiki")
	b.Press("[name=all]")
	gatewaytest.Contains(c.t, b.Text(), "nothing was accepted", "get_page_001", "mail it out")

	defineTool(c.wiki, "get_unseen", "Added after the page was shown.")
	c.Run("connectors", "sync", "wiki")
	b.Press("[name=all]")
	listed := c.Run("connectors", "show", "wiki")
	gatewaytest.Contains(c.t, listed, "--accept`: get_unseen (new)\n")
	lacks(c.t, "the terminal", listed, "\x1b", "\u202e")
	c.open("/connectors/wiki?q=onerror")
	c.inspect("tools-hostile", "get_page_001", hostileMarkup)
}

func (c *consoleTour) readsHome() {
	b := c.browser
	c.client.Call(deleteNote, `{}`).Is("denied", "policy_block")
	c.Recorded(c.client.Call(getNote, `{}`), "ok")
	b.Open(c.URL)
	b.Keys("\t\r\t")
	equal(
		c.t,
		"whether the skip link leads past the menu",
		b.Script(`document.querySelector("main").contains(document.activeElement)`),
		"true",
	)
	c.client.Call("call_connector", `{"tool": "wiki.put_page_001"}`).Is("pending_approval", "policy_require_approval")
	gatewaytest.Eventually(c.t, "the held call to appear", func() bool { return strings.Contains(b.Text(), "wiki.put_page_001") })
	b.Click(".clients details:nth-child(3) summary")
	c.inspect("home", "2\nSucceeded", "1\nRefused", "1 of its definitions changed", "Add to Cursor")
	lacks(c.t, "the home page", b.Text(), "first call")
	config, _ := base64.StdEncoding.DecodeString(
		b.Script(`new URL(document.querySelector("[href^=cursor]").href).searchParams.get("config")`),
	)
	equal(c.t, "Cursor's configuration", string(config), `{"url":"`+c.MCP+`"}`)
}

func (c *consoleTour) readsAccess() {
	c.AddPerson("mel@example.com")
	c.browser.Press(`.menu a[href$="/access"]`)
	c.inspect("access", "mel@example.com", "No account", "agent:triage", hostileMarkup+" the project’s", "499 ask")
	table := regexp.MustCompile(`  +`).ReplaceAllString(c.Run("access"), " | ")
	gatewaytest.Contains(c.t, table,
		"agent:triage | agent | notes | 1/0/0 | 1/0/1 | "+hostileMarkup+" (project) | -\n",
		"user:mel@example.com | member | notes | 1/0/0 | 1/0/1 | - | -\n",
		ownerName+" | admin | wiki | 500/1/0 | 0/499/1")
	lacks(c.t, "the table", table, "agent:triage | agent | wiki")
}

func (c *consoleTour) commitsADiff() {
	before := c.Manifest()
	if err := os.Chmod(filepath.Join(c.Dir, "gatehouse.yaml"), 0o400); err != nil {
		c.t.Fatal(err)
	}
	c.open("/connectors/notes")
	c.browser.Press(`[value="block send_note"]`)
	c.inspect("draft", "read-only", "-      - {match: send_note, action: always_run}", "+      - {match: send_note, action: block}")
	equal(c.t, "the manifest", c.Manifest(), before)
	c.open("/connectors/missing")
	c.inspect("error", "Nothing here")
}

func TestEveryPageIsGuarded(t *testing.T) {
	t.Parallel()
	s := newScene(t, "policies: [{match: '*.delete_*', action: block}]")
	before := s.Manifest()
	page := s.URL + "/projects/default/connectors/notes"
	fill := strings.NewReplacer("{project}", "default", "{slug}", "notes", "{id}", hold(s.client, `{}`).ExecutionID, "{$}", "")
	for _, c := range routeCases() {
		method, path, _ := strings.Cut(c.route, " ")
		if c.want.needs != "cookies" || path == "/signout" {
			continue
		}
		got := visitor{browser: s.owner, csrf: "not-the-token"}.send(t, method, s.URL+fill.Replace(path), c.body)
		if method == http.MethodPost {
			equal(t, "the status of "+c.route+" without its CSRF token", got.Status, http.StatusForbidden)
		}
		policy := got.Header.Get("Content-Security-Policy")
		gatewaytest.Contains(t, policy, "default-src 'none'", "script-src 'self';", "frame-ancestors 'none'", "base-uri 'none'")
		lacks(t, "the policy of "+c.route, policy, "unsafe", "*")
		equal(t, "X-Frame-Options of "+c.route, got.Header.Get("X-Frame-Options"), "DENY")
	}
	for set, want := range map[string]string{
		"always_run delete_note": "comes first", "always_run *": "has no action", "sometimes send_note": "not a verdict", "": "not a verdict",
	} {
		gatewaytest.Contains(t, s.owner.Open(page).Submit("set", set).Text, want)
	}
	member := s.AddPerson("mel@example.com")
	equal(t, "whether a member can set rules", member.Open(page).Has("set"), false)
	gatewaytest.Contains(t, member.Open(s.URL).Text, "You made no calls")
	equal(t, "the manifest", s.Manifest(), before)
}

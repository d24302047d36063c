package conformance

import (
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"path/filepath"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
	"golang.org/x/oauth2"

	"gatehouse/conformance/harness"
	"gatehouse/server/gateway/gatewaytest"
)

// A dragnet gathers secrets, and everything that Gatehouse showed to anyone but their holder.
type dragnet struct {
	*harness.Gateway
	t       *testing.T
	secrets map[string]string
	shown   map[string]string
}

// secret makes a secret with characters that each way of quoting would change.
func (d *dragnet) secret(name string) string {
	return d.keep(name, fmt.Sprintf("Zq%x+k/9=&Wv", name))
}

func (d *dragnet) keep(name, secret string) string {
	d.t.Helper()
	if len(secret) < 12 {
		d.t.Fatalf("%s is %q, too short to search for", name, secret)
	}
	d.secrets[name] = secret
	return secret
}

// token keeps a token of Gatehouse's own, and also the part of it that is not its public id.
func (d *dragnet) token(name, token string) string {
	d.keep("the end of "+name, token[max(len(token)-24, 0):])
	return d.keep(name, token)
}

func (d *dragnet) see(what, text string) {
	d.shown[fmt.Sprintf("%s (%d)", what, len(d.shown))] = text
}

func (d *dragnet) reply(what string, r gatewaytest.Response) gatewaytest.Response {
	d.see(what, fmt.Sprint(r.Header, r.Body))
	return r
}

// command runs one that may fail.
func (d *dragnet) command(input string, args ...string) {
	p := d.Command(args...)
	_, _ = io.WriteString(p.Stdin, input)
	p.Stdin.Close()
	p.Wait()
	d.see("the command "+args[0], p.Output())
}

// cookies keeps those that a browser sends to a page.
func (d *dragnet) cookies(page *gatewaytest.Page, who *gatewaytest.Person) {
	req := page.Form("csrf", "")
	who.Do(req) // which adds them to the request
	for _, c := range req.Cookies() {
		if !strings.HasSuffix(c.Name, "_form") {
			d.token("the cookie "+c.Name, c.Value)
		}
	}
}

func (d *dragnet) search() {
	d.t.Helper()
	for name, secret := range d.secrets {
		raw := []byte(secret)
		forms := []string{secret, url.QueryEscape(secret), url.PathEscape(secret), hex.EncodeToString(raw)}
		forms = append(forms, strings.NewReplacer("&", "&amp;", "+", "&#43;").Replace(secret), strings.ReplaceAll(secret, "&", `\u0026`))
		for skip := range 3 { // at each place that it can have in a longer base64 text
			whole := raw[skip : skip+(len(raw)-skip)/3*3]
			forms = append(forms, base64.StdEncoding.EncodeToString(whole), base64.URLEncoding.EncodeToString(whole))
		}
		for what, text := range d.shown {
			for _, form := range forms {
				if at := strings.Index(text, form); at >= 0 {
					d.t.Errorf("%s is in %s: %q", name, what, text[max(at-150, 0):at+len(form)])
					break
				}
			}
		}
	}
}

// secretsManifest has a connector for each place that a credential can go.
func secretsManifest(downstream, protected string) string {
	return strings.ReplaceAll(`connectors:
  - {slug: oauth, provider: mcp, url: "`+protected+`", auth: {type: bearer, oauth: {client_id: app, client_secret_env: APP_SECRET}}}
  - {slug: bearer, provider: mcp, url: "URL", auth: {type: bearer}}
  - {slug: basic, provider: mcp, url: "URL", auth: {type: basic}}
  - {slug: query, provider: mcp, url: "URL", auth: {type: api_key, in: query, name: key}}
  - {slug: cookie, provider: mcp, url: "URL", auth: {type: api_key, in: cookie, name: key}}
  - {slug: declared, provider: mcp, url: "URL", auth: {type: api_key, name: X-Api-Key}, accounts: [{label: env, secret_env: DECLARED, default: true}, {label: file, secret_file: secret.txt}]}
agents:
  bot: {connectors: all, token_env: BOT_TOKEN}
`, "URL", downstream)
}

func TestNoSecretIsShownLoggedRecordedOrStoredUnsealed(t *testing.T) {
	t.Parallel()
	notes := gatewaytest.Notes(t, gatewaytest.Modern)
	protected := gatewaytest.Notes(t, gatewaytest.Legacy)
	issuer := gatewaytest.NewIssuer(t).Protect(protected)
	d := &dragnet{
		Gateway: harness.New(t, secretsManifest(notes.URL, protected.URL)),
		t:       t,
		secrets: map[string]string{},
		shown:   map[string]string{},
	}
	d.keep("the password", gatewaytest.Password)
	d.WriteFile("secret.txt", d.secret("file"))
	bot := d.token("the declared token", "b07Xw4Lq9Zr2Tn6Ym1Kd8Vc3Hs5Jf0Pg7Ue4Ao9Ri2")
	d.Flags, d.Env = []string{
		"--log-level",
		"debug",
	}, append(
		d.Env,
		"DECLARED="+d.secret("env"),
		"BOT_TOKEN="+bot,
		"APP_SECRET="+gatewaytest.IssuerSecret,
	)
	d.Start()
	contact := gatewaytest.Decode[map[string]string](t, dataFiles(t, d.Gateway)["server.json"])
	d.token("the local token", contact["token"])

	owner, api := d.signIn()
	d.connectEachWay(owner, api)
	d.loginAndLapse(issuer, owner, api)
	held := d.callThroughFaults(notes, bot, api)
	d.reply("an approval", owner.Approve(held.ApprovalURL).Response)
	d.see("an approved call", d.Connect(bot, gatewaytest.Legacy).Await(held).Is("ok").JSON)
	d.readEverything(owner, api, held.ExecutionID)

	// The search must be able to find what is there.
	gatewaytest.Contains(
		t,
		fmt.Sprint(notes.Requests()),
		d.secrets["env"],
		d.secrets["file"],
		d.secrets["bearer"],
		d.secrets["query"],
		d.secrets["cookie"],
	)
	gatewaytest.Contains(t, d.Output(), `"level":"debug"`)
	for _, r := range notes.Requests() {
		lacks(t, "a downstream's request", fmt.Sprint(r), bot, api)
	}
	for _, when := range []string{"running", "stopped"} {
		for name, content := range dataFiles(t, d.Gateway) {
			if name != "server.json" || when == "stopped" { // it hands the local token to commands
				d.see(when+" "+filepath.Join("data", name), content)
			}
		}
		if when == "running" {
			d.Stop()
		}
	}
	d.see("the log", d.Output())
	d.search()
}

// signIn takes people and clients through each flow that handles a secret, rightly and wrongly.
func (d *dragnet) signIn() (owner *gatewaytest.Person, api string) {
	owner = d.Owner()
	for _, email := range []string{gatewaytest.OwnerEmail, "nobody@example.com"} {
		d.reply("a failed sign-in", owner.Look(d.URL+"/signin").Submit("email", email, "password", d.secret("mistyped")).Response)
	}
	d.cookies(owner.Open(d.URL+"/me/password"), owner)
	owner.Open(d.URL + "/me/password")

	link := strings.TrimSpace(d.Run("users", "invite", "ann@example.com"))
	d.token("the invitation", link[strings.Index(link, "=")+1:])
	ann := d.Accept("ann@example.com", link)
	d.reply("a used invitation", ann.Look(link).Response)
	d.reply("a failed change", ann.Open(d.URL+"/me/password").Submit("current", d.secrets["mistyped"], "new", d.secret("new")).Response)
	d.see("a change", ann.Open(d.URL+"/me/password").Submit("current", gatewaytest.Password, "new", d.secrets["new"]).Body)

	grant := owner.Authorize()
	d.token("the access token", grant.AccessToken)
	d.token("the refresh token", grant.RefreshToken)
	config := oauth2.Config{
		ClientID: grant.ClientID,
		Endpoint: oauth2.Endpoint{TokenURL: d.URL + "/oauth/token", AuthStyle: oauth2.AuthStyleInParams},
	}
	renewed, err := config.TokenSource(d.t.Context(), &oauth2.Token{RefreshToken: grant.RefreshToken}).Token()
	if err != nil {
		d.t.Fatal(err)
	}
	d.token("the next access token", renewed.AccessToken)
	d.token("the next refresh token", renewed.RefreshToken)
	d.see("a tool's result", d.Connect(renewed.AccessToken, gatewaytest.Legacy).Call("list_connectors", `{}`).Is("ok").JSON)
	_, err = config.Exchange(d.t.Context(), grant.AccessToken, oauth2.VerifierOption(d.secret("verifier")))
	d.see("a bad code", fmt.Sprint(err))

	api = d.token("the API token", d.Token("--audience", "api").Secret)
	personal := d.token("the personal token", d.Token().Secret)
	d.reply("the wrong audience", d.REST(personal, "GET /v1/projects", ""))
	d.reply("the other wrong audience", d.REST(api, "POST /v1/mcp", "{}"))
	d.reply("a token in the query", d.REST("", "GET /v1/projects?access_token="+api, ""))
	d.command("", "tokens", "revoke", personal)
	return owner, api
}

// connectEachWay stores credentials through the command line, the API and the page, and has some refused.
func (d *dragnet) connectEachWay(owner *gatewaytest.Person, api string) {
	const accounts = "POST /v1/projects/default/connectors/"
	d.command(d.secret("bearer"), "connectors", "credential", "bearer", "-")
	d.command("ann:"+d.secret("basic"), "connectors", "credential", "basic", "-", "--json")
	d.reply("a new account", d.REST(api, accounts+"query/accounts", `{"owner": "project", "secret": "`+d.secret("query")+`"}`))
	d.reply(
		"the connect page",
		owner.Open(d.URL+"/connect/default/cookie").Submit("secret", d.secret("cookie"), "owner", "project").Response,
	)

	refused := d.secret("refused")
	d.command("", "connectors", "credential", "bearer", refused)
	d.command(refused+"\n"+refused, "connectors", "credential", "bearer", "-")
	d.command("", "connectors", "add", "http://ann:"+url.QueryEscape(refused)+"@127.0.0.1/mcp", "--offline")
	d.reply("a refused form", owner.Open(d.URL+"/connect/default/bearer").Submit("secret", refused, "label", "me").Response)
	for _, body := range []string{`{"owner": "me", "secret": "%s"}`, `{"owner": "me", "secret": "%s`, `{"secret": ["%s"]}`, `{"token": "%s"}`, `{"secret": %s}`} {
		d.reply("a refused body", d.REST(api, accounts+"basic/accounts", fmt.Sprintf(body, refused)))
	}
}

// loginAndLapse signs in at a downstream, has the login refreshed, and then has the issuer refuse it in words that repeat the request.
func (d *dragnet) loginAndLapse(issuer *gatewaytest.Issuer, owner *gatewaytest.Person, api string) {
	link := d.URL + "/connect/default/oauth"
	call := func(status int) {
		reply := d.reply("a call with a login", d.REST(api, "POST /v1/projects/default/calls", `{"tool": "oauth.get_note"}`))
		equal(d.t, "the status of "+reply.Body, reply.Status, status)
		issuer.Expire()
	}
	d.reply("a login", owner.Login(link).Response)
	call(http.StatusOK)
	call(http.StatusOK)
	issuer.Set(gatewaytest.Quirks{Refuse: func(form url.Values) (int, string) {
		return http.StatusBadRequest, fmt.Sprintf(`{"error": "invalid_grant", "error_description": %q}`, fmt.Sprint("you sent ", form))
	}})
	call(http.StatusConflict)
	d.reply("a failed login", owner.Login(link).Response)
	for i, secret := range issuer.Secrets() {
		d.keep(fmt.Sprint("the issuer's secret ", i), secret)
	}
}

// callThroughFaults calls each connector while the downstream repeats the credential in every way that it can fail.
func (d *dragnet) callThroughFaults(notes *gatewaytest.Downstream, bot, api string) (held gatewaytest.Result) {
	echo := func(e *gatewaytest.Exchange) string {
		user, password, _ := (&http.Request{Header: e.Header}).BasicAuth()
		return fmt.Sprint(
			"you sent ",
			e.Header["Authorization"],
			e.Header["Cookie"],
			e.Header["X-Api-Key"],
			e.Query["key"],
			" ",
			e.Query.Encode(),
			" ",
			user,
			" ",
			password,
		)
	}
	quoted := func(e *gatewaytest.Exchange) string {
		text, _ := json.Marshal(echo(e))
		return string(text)
	}
	result := func(e *gatewaytest.Exchange) { e.Reply("result", `{"content":[{"type":"text","text":`+quoted(e)+`}]}`) }
	client := d.Raw(bot, gatewaytest.Modern)
	callAll := func() {
		for _, slug := range []string{"bearer", "basic", "query", "cookie", "declared"} {
			reply := client.Call(slug+"__get_note", `{"password": "`+d.secret("argument")+`"}`)
			d.see("a call of "+slug, fmt.Sprint(reply.JSON, reply.Error))
			d.reply("a REST call of "+slug, d.REST(api, "POST /v1/projects/default/calls", `{"tool": "`+slug+`.get_note"}`))
			d.reply("a sync of "+slug, d.REST(api, "POST /v1/projects/default/connectors/"+slug+"/sync", ""))
		}
		d.reply("the connectors", d.REST(api, "GET /v1/projects/default/connectors", ""))
	}
	notes.On("get_note", result)
	callAll()
	notes.On("get_note", nil)
	notes.Saw(10, "get_note")
	for _, fault := range []gatewaytest.Script{
		func(e *gatewaytest.Exchange) {
			e.Reply("error", `{"code":-32000,"message":`+quoted(e)+`,"data":`+quoted(e)+`}`)
		},
		func(e *gatewaytest.Exchange) { e.Reply("result", quoted(e)) },
		func(e *gatewaytest.Exchange) { http.Error(e.Writer, echo(e), http.StatusInternalServerError) },
		func(e *gatewaytest.Exchange) { http.Error(e.Writer, echo(e), http.StatusForbidden) },
		func(e *gatewaytest.Exchange) { http.Error(e.Writer, echo(e), http.StatusUnauthorized) },
		func(e *gatewaytest.Exchange) { fmt.Fprint(e.Writer, echo(e)) },
		func(e *gatewaytest.Exchange) {
			e.Writer.Header().Set("Location", notes.URL+"/elsewhere?"+e.Query.Encode())
			e.Writer.WriteHeader(http.StatusFound)
		},
		func(e *gatewaytest.Exchange) { e.HangUp() },
	} {
		notes.On("*", fault)
		callAll()
	}
	notes.Stop()
	callAll()
	d.command("", "check")
	notes.Start()
	notes.On("*", nil)
	notes.On("send_note", result)
	return client.Call("declared__send_note", `{"gatehouse_account": "file"}`).Is("pending_approval")
}

// readEverything asks for every route in the table that only reads, and runs each command that lists.
func (d *dragnet) readEverything(owner *gatewaytest.Person, api, request string) {
	for _, slug := range []string{"oauth", "bearer", "basic", "query", "cookie", "declared"} {
		fill := strings.NewReplacer(
			"{project}",
			"default",
			"north",
			"default",
			"{slug}",
			slug,
			"{id}",
			request,
			"{file}",
			"style.css",
			"{$}",
			"",
		)
		for _, c := range routeCases() {
			if path, reads := strings.CutPrefix(fill.Replace(c.route), "GET "); reads {
				d.reply(path, d.REST(api, "GET "+path, ""))
				d.reply(path, owner.Look(d.URL+path).Response)
			}
		}
	}
	for _, line := range []string{"connectors ls", "connectors show query --json", "tokens ls", "users ls", "approvals ls --all", "audit export", "audit export --format csv"} {
		d.see(line, d.Run(strings.Fields(line)...))
	}
}

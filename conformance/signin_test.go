package conformance

import (
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"golang.org/x/oauth2"

	"gatehouse/conformance/harness"
	"gatehouse/internal/testenv"
	"gatehouse/server/gateway/gatewaytest"
)

func mcpStatus(t *testing.T, g *harness.Gateway, token string) int {
	t.Helper()
	return gatewaytest.Do(t, g.Raw(token, gatewaytest.Modern).CallRequest(getNote, `{"id":1}`)).Status
}

func TestCompanySignInInChromium(t *testing.T) {
	t.Parallel()
	const secret = "a secret/with+odd=characters"
	notes := gatewaytest.Notes(t, gatewaytest.Modern)
	issuer := "http://" + testenv.Address(t)
	g := harness.New(t, notesManifest(notes, `access: {members: ["group:eng"]}`))
	employ := func(groups string) {
		people := `{}`
		if groups != "" {
			people = `{"ana": {"email": "ana@corp.example", "email_verified": true, "groups": [` + groups + `]}}`
		}
		g.WriteFile("people.new", people)
		equal(t, "the rename's error", os.Rename(filepath.Join(g.Dir, "people.new"), filepath.Join(g.Dir, "people.json")), nil)
	}
	employ(`"eng"`)
	provider := testenv.Spawn(
		t,
		harness.Node(t, "provider.js", issuer, g.URL+"/signin/oidc/callback", secret, filepath.Join(g.Dir, "people.json")),
	)
	provider.Expect("is listening")
	g.Flags = []string{"--oidc-issuer", issuer, "--oidc-client-id", "gatehouse", "--oidc-recheck", "1s", "--log-level", "debug"}
	g.Env = append(g.Env, "GATEHOUSE_OIDC_CLIENT_SECRET="+secret)
	g.Start()

	answers := make(chan url.Values, 1)
	app := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/callback" {
			answers <- r.URL.Query()
		}
	}))
	t.Cleanup(app.Close)
	registered := gatewaytest.Do(
		t,
		gatewaytest.NewRequest(
			t,
			http.MethodPost,
			g.URL+"/oauth/register",
			`{"client_name": "Editor", "redirect_uris": ["`+app.URL+`/callback"]}`,
		),
	)
	client := oauth2.Config{
		ClientID: gatewaytest.Decode[map[string]any](t, registered.Body)["client_id"].(string),
		Endpoint: oauth2.Endpoint{
			AuthURL: g.URL + "/oauth/authorize", TokenURL: g.URL + "/oauth/token", AuthStyle: oauth2.AuthStyleInParams,
		},
	}
	verifier := oauth2.GenerateVerifier()
	browser := harness.NewBrowser(t)
	browser.Open(client.AuthCodeURL("state", oauth2.S256ChallengeOption(verifier)))
	gatewaytest.Contains(t, browser.Text(), "Editor", strings.TrimPrefix(app.URL, "http://"))
	browser.Press("[value=approve]")
	browser.Type("login", "ana")
	browser.Type("password", "any")
	// Its sign-in, its consent, and the consent that it needs before it gives a refresh token.
	for range 3 {
		browser.Press("button[type=submit]")
	}
	gatewaytest.Contains(t, browser.Text(), "Editor", "ana@corp.example")
	browser.Press("[value=approve]")
	token, err := client.Exchange(t.Context(), (<-answers).Get("code"), oauth2.VerifierOption(verifier))
	if err != nil {
		t.Fatal(err)
	}
	call := g.Connect(token.AccessToken, gatewaytest.Modern).Call(getNote, `{"id":1}`).Is("ok")
	equal(t, "the caller", g.Recorded(call, "ok").Caller, "user:ana@corp.example")

	browser.Open(g.URL + "/me/tokens")
	browser.Type("name", "script")
	browser.Press("button.primary")
	_, personal, _ := strings.Cut(browser.Text(), "gth_")
	personal = "gth_" + strings.Fields(personal)[0]
	for _, step := range []struct {
		groups, page string
		status       int
	}{{`"sales"`, "Sign in with", 401}, {`"eng"`, "Signed in as", 200}, {"", "Sign in with", 401}} {
		employ(step.groups)
		g.Until("the re-check that finds the groups "+step.groups, func() bool { return mcpStatus(t, g, personal) == step.status })
		equal(t, "the client's status", mcpStatus(t, g, token.AccessToken), step.status)
		browser.Open(g.URL)
		gatewaytest.Contains(t, browser.Text(), step.page)
	}
	gatewaytest.Contains(t, g.Run("users", "ls"), "ana@corp.example", "unconfirmed", "oidc")
	issued := provider.Stdout()
	secrets := []string{secret}
	gatewaytest.Contains(t, issued, "issued access_token", "issued refresh_token", "issued id_token")
	for _, token := range regexp.MustCompile(`issued \w+ (\S+)\n`).FindAllStringSubmatch(issued, -1) {
		secrets = append(secrets, token[1])
	}
	lacks(
		t,
		"the output",
		g.Output()+g.Run("serve", "--help")+g.Run("audit", "export")+g.Run("users", "ls", "--json")+browser.Text(),
		secrets...)
	for name, content := range dataFiles(t, g) {
		lacks(t, name, content, secrets...)
	}
}

func TestSetupAndInviteInChromium(t *testing.T) {
	t.Parallel()
	g := harness.New(t, notesManifest(gatewaytest.Notes(t, gatewaytest.Modern)))
	g.Env = nil // no owner from the environment
	g.Start()
	browser := harness.NewBrowser(t)
	choosePassword := func(email string) {
		browser.Type("password", gatewaytest.Password)
		browser.Press("main form button")
		gatewaytest.Contains(t, browser.Text(), email, "Sign out")
	}
	browser.Open(g.Expect(`one-time link: (\S+)\n`))
	browser.Inspect("setup")
	browser.Type("email", gatewaytest.OwnerEmail)
	choosePassword(gatewaytest.OwnerEmail)

	browser.Open(strings.TrimSpace(g.Run("users", "invite", "ana@example.com")))
	browser.Inspect("invite")
	choosePassword("ana@example.com")
}

func TestTheCommandLineLogsInFromAnotherMachineAndManagesPeople(t *testing.T) {
	t.Parallel()
	const ana, agentToken = "ana@example.com", "3f9a1c77e0b24d58a6c1f0e9d2b7483c"
	notes := gatewaytest.Notes(t, gatewaytest.Modern)
	g := harness.New(t, notesManifest(notes, "    auth: {type: bearer}", "agents: {bot: {connectors: all, token_env: BOT_TOKEN}}"))
	g.Env = append(g.Env, "BOT_TOKEN="+agentToken)
	person := g.Start().AddPerson(ana)

	// She logs in from another machine, and stores an account of her own.
	config := t.TempDir()
	elsewhere := func(input string, env []string, args ...string) *testenv.Process {
		cmd := harness.Gatehouse(t, args...)
		cmd.Env = append([]string{"XDG_CONFIG_HOME=" + config, "HOME=" + config, "XDG_STATE_HOME=" + config}, env...)
		p := testenv.Spawn(t, cmd)
		_, _ = p.Stdin.Write([]byte(input))
		p.Stdin.Close()
		return p
	}
	says := func(p *testenv.Process, succeeds bool, text string) {
		t.Helper()
		equal(t, p.String()+" succeeds", p.Wait() == 0, succeeds)
		gatewaytest.Contains(t, p.Output(), text)
	}
	logIn := func(decision string) *testenv.Process {
		p := elsewhere("", nil, "login", g.MCP)
		back := person.Open(p.Expect(`(http://\S+/oauth/authorize\S+)\n`)).Submit("decision", decision).Header.Get("Location")
		equal(
			t,
			"a stray answer's status",
			gatewaytest.Do(t, gatewaytest.NewRequest(t, http.MethodGet, strings.Replace(back, "state=", "state=x", 1), "")).Status,
			http.StatusNotFound,
		)
		gatewaytest.Do(t, gatewaytest.NewRequest(t, http.MethodGet, back, ""))
		return p
	}
	says(logIn("deny"), false, "declined")
	says(logIn("approve"), true, "Logged in to "+g.URL)
	saved, _ := filepath.Glob(filepath.Join(config, "gatehouse", "*"))
	if len(saved) == 0 {
		saved, _ = filepath.Glob(filepath.Join(config, "Library", "*", "gatehouse", "*"))
	}
	info, err := os.Stat(saved[0])
	equal(t, "the login is private", err == nil && info.Mode().Perm() == 0o600, true)
	text, _ := os.ReadFile(saved[0])
	stale := strings.Replace(string(text), `"expires":"2`, `"expires":"1`, 1)
	equal(t, "the write's error", os.WriteFile(saved[0], []byte(stale), 0o600), nil)
	says(elsewhere("her-key", nil, "connectors", "credential", "notes", "-", "--owner", "me"), true, "personal")
	text, _ = os.ReadFile(saved[0])
	lacks(t, "the refreshed login", string(text), gatewaytest.Decode[map[string]string](t, stale)["refresh_token"])
	says(elsewhere("", nil, "users", "ls"), false, "only an admin")
	says(elsewhere("", nil, "logout"), true, "Logged out")
	lacks(t, "the tokens", g.Run("tokens", "ls"), "command line")
	says(elsewhere("", nil, "tokens", "ls", "--server", g.URL), false, "gatehouse login "+g.URL)

	script := []string{"GATEHOUSE_SERVER=" + g.URL, "GATEHOUSE_TOKEN=" + g.Token("--audience", "api").Secret}
	says(elsewhere("", script, "users", "ls"), true, "member in default")
	says(elsewhere("", script[1:], "users", "ls"), false, "GATEHOUSE_SERVER")
	says(elsewhere("", []string{script[0], "GATEHOUSE_TOKEN=" + agentToken}, "users", "ls"), false, "--audience api")

	// The account that she stored is used, until the commands on the server's machine end her access.
	token := person.Token()
	g.Connect(token, gatewaytest.Modern).Call(getNote, `{"id":1}`).Is("ok")
	heir := g.Accept(ana, g.Run("users", "reset", ana))
	equal(t, "her old client's status", mcpStatus(t, g, token), http.StatusUnauthorized)
	token = heir.Token()
	g.Run("users", "disable", ana)
	equal(t, "a disabled person's status", mcpStatus(t, g, token), http.StatusUnauthorized)
	gatewaytest.Contains(t, g.Run("users", "enable", ana), "Enabled")
	lacks(t, "the output", g.Output()+g.Run("audit", "export"), agentToken, "gth_invite")
}

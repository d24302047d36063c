package conformance

import (
	"fmt"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"

	"gatehouse/auth/oauthserver"
	"gatehouse/conformance/harness"
	"gatehouse/server/gateway/gatewaytest"
	"gatehouse/server/web"
)

// A visitor is one kind of caller. All belong to the project north, unless they are strangers, who belong to south.
type visitor struct {
	// role is agent, member, admin, owner, stranger (south's admin) or twin (south's agent of the same name).
	role string
	// holds is what they bring: "api" or "mcp" for a live token of that audience, "cookies", or anything else for what opens nothing.
	holds   string
	token   string
	browser *gatewaytest.Person
	csrf    string
}

// An answer is a route's status for each role that holds the right thing, and for everyone else.
type answer struct {
	needs                                       string
	agent, member, admin, owner, stranger, twin int
	others                                      int
}

func (a answer) to(v visitor) int {
	if v.holds != a.needs {
		return a.others
	}
	return map[string]int{"agent": a.agent, "member": a.member, "admin": a.admin, "owner": a.owner, "stranger": a.stranger, "twin": a.twin}[v.role]
}

func forAPI(agent, member, admin, owner, stranger, twin int) answer {
	return answer{"api", agent, member, admin, owner, stranger, twin, http.StatusUnauthorized}
}

func forMCP(status int) answer {
	return answer{"mcp", status, status, status, status, status, status, http.StatusUnauthorized}
}

func forBrowser(member, admin, owner, stranger, others int) answer {
	return answer{needs: "cookies", member: member, admin: admin, owner: owner, stranger: stranger, others: others}
}

func forAll(status int) answer { return answer{needs: "-", others: status} }

// A routeCase is a request to one route. In it, {id} and {email} stand for a thing of the kind that is named, made afresh each time that one is used up.
type routeCase struct {
	route, thing, body string
	want               answer
}

func routeCases() []routeCase {
	const project, connector = "/v1/projects/{project}", "/v1/projects/{project}/connectors/{slug}"
	members := forAPI(200, 200, 200, 200, 404, 404)
	admins := forAPI(403, 403, 200, 200, 404, 404)
	signedIn := forBrowser(200, 200, 200, 200, 303)
	return []routeCase{
		{"GET /healthz", "", "", forAll(200)},
		{"GET /readyz", "", "", forAll(200)},
		{"GET /v1/openapi.json", "", "", forAll(200)},
		{"GET /.well-known/oauth-protected-resource", "", "", forAll(200)},
		{"GET /.well-known/oauth-protected-resource/v1/mcp", "", "", forAll(200)},
		{"GET /.well-known/oauth-authorization-server", "", "", forAll(200)},
		{"POST /oauth/register", "", `{"redirect_uris": ["` + gatewaytest.RedirectURI + `"]}`, forAll(201)},
		{"POST /oauth/token", "", "grant_type=refresh_token&refresh_token=none&client_id=none", forAll(401)},
		{"POST /oauth/revoke", "", "token=none&client_id=none", forAll(401)},

		{
			"POST /v1/mcp",
			"",
			`{"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": {"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": {"name": "x", "version": "1"}}}`,
			forMCP(200),
		},
		{"GET /v1/mcp", "", "", forMCP(405)},
		{"DELETE /v1/mcp", "", "", forMCP(405)},

		{"GET /v1/projects", "", "", forAPI(200, 200, 200, 200, 200, 200)},
		{"GET " + project + "/connectors", "", "", members},
		{"GET " + connector, "", "", members},
		{"POST " + connector + "/sync", "", "", members},
		{"POST " + connector + "/sync", "", `{"accept": true}`, admins},
		{"GET " + connector + "/accounts", "", "", members},
		{"POST " + connector + "/accounts", "", `{"owner": "project", "label": "more", "secret": "a-long-secret"}`, admins},
		{"POST " + connector + "/accounts", "", `{"owner": "me", "secret": "a-long-secret"}`, forAPI(403, 200, 200, 200, 404, 404)},
		{"POST " + connector + "/connect", "", "", members},
		{"PATCH " + project + "/connections/{id}", "shared account", `{"default": false}`, admins},
		{"PATCH " + project + "/connections/{id}", "member's account", `{"default": false}`, forAPI(404, 200, 404, 404, 404, 404)},
		{"DELETE " + project + "/connections/{id}", "shared account", "", forAPI(403, 403, 204, 204, 404, 404)},
		{"DELETE " + project + "/connections/{id}", "member's account", "", forAPI(404, 204, 404, 404, 404, 404)},
		{"GET " + connector + "/removal", "", "", admins},
		{"POST " + connector + "/removal", "", `{"manifest": "another"}`, forAPI(403, 403, 409, 409, 404, 404)},
		{"POST " + connector + "/renaming", "", `{"to": "memos"}`, admins},
		{"GET " + project + "/left-connections", "", "", members},
		{"GET " + project + "/access", "", "", admins},
		{"GET " + project + "/access/{action}", "", "", admins},
		{"GET " + connector + "/changes", "", "", admins},
		{"GET " + project + "/inventory", "", "", admins},
		{"GET " + project + "/diagnosis", "", "", admins},
		{"POST " + project + "/explain", "", `{"action": "notes.get_note"}`, admins},
		{"POST " + project + "/calls", "", `{"tool": "notes.get_note", "account": "shared"}`, forAPI(200, 200, 200, 200, 403, 403)},
		{"GET /v1/approvals", "", "", forAPI(200, 200, 200, 200, 200, 200)},
		{"GET /v1/passes", "", "", forAPI(200, 200, 200, 200, 200, 200)},
		{"DELETE /v1/passes/{id}", "agent's pass", "", forAPI(204, 404, 204, 204, 404, 404)},
		{"GET /v1/approvals/{id}", "agent's request", "", forAPI(200, 404, 200, 200, 404, 404)},
		{"GET /v1/approvals/{id}/result?wait=0", "agent's request", "", forAPI(202, 404, 404, 404, 404, 404)},
		{"POST /v1/approvals/{id}/deny", "agent's request", "", forAPI(200, 404, 200, 200, 404, 404)},
		{"POST /v1/approvals/{id}/cancel", "agent's request", "", forAPI(200, 404, 403, 403, 404, 404)},
		{"GET /v1/tokens", "", "", forAPI(403, 200, 200, 200, 200, 403)},
		{"POST /v1/tokens", "", `{"project": "north"}`, forAPI(403, 200, 200, 200, 404, 403)},
		{"POST /v1/tokens", "", `{"project": "north", "agent": "bot"}`, forAPI(403, 403, 200, 200, 404, 403)},
		{"DELETE /v1/tokens/{id}", "agent's token", "", forAPI(403, 404, 204, 204, 404, 403)},
		{"DELETE /v1/tokens/{id}", "member's token", "", forAPI(403, 204, 404, 204, 404, 403)},
		{"GET /v1/users", "", "", forAPI(403, 403, 200, 200, 200, 403)},
		{"POST /v1/users", "", `{"email": "new@north.example"}`, forAPI(403, 403, 200, 200, 403, 403)},
		{"PATCH /v1/users/{email}", "", `{"disabled": false}`, forAPI(403, 403, 200, 200, 404, 403)},
		{"PATCH /v1/users/{email}", "", `{"confirmed": true}`, forAPI(403, 403, 403, 403, 404, 403)},
		{"POST /v1/users/{email}/reset", "", "", forAPI(403, 403, 403, 403, 404, 403)},
		{"POST /v1/users/{email}/passkey-link", "", "", forAPI(403, 403, 403, 403, 404, 403)},
		{"POST /v1/users/{email}/role", "", `{"project": "north", "role": "member"}`, forAPI(403, 403, 403, 403, 404, 403)},
		{"DELETE /v1/users/{email}", "", "", forAPI(403, 403, 403, 403, 404, 403)},
		{"POST /v1/invitations", "", `{"emails": ["new@north.example"]}`, forAPI(403, 403, 200, 200, 200, 403)},
		{
			"POST /v1/invitations",
			"",
			`{"emails": ["x@north.example"], "project": "north", "role": "admin"}`,
			forAPI(403, 403, 403, 403, 404, 403),
		},
		{"GET /v1/audit/export?project=north", "", "", members},
		{"POST /v1/audit/verify", "", "", forAPI(403, 403, 403, 200, 403, 403)},
		{"GET /v1/audit?project=north", "", "", members},
		{"GET /v1/audit/tail?project=north&wait=0", "", "", members},
		{"GET /v1/audit/calls/{id}", "agent's request", "", forAPI(200, 404, 200, 200, 404, 404)},
		{"GET /v1/audit/manifests/{hash}", "", "", forAPI(403, 403, 403, 403, 403, 403)},
		{"GET /v1/audit/archive?before=1d", "", "", forAPI(403, 403, 403, 200, 403, 403)},
		{"GET /v1/backup", "", "", forAPI(403, 403, 403, 200, 403, 403)},
		{"POST /v1/audit/archive", "", "", forAPI(403, 403, 403, 400, 403, 403)},
		{"POST /v1/audit/archive/verify", "", "", forAPI(403, 403, 403, 400, 403, 403)},

		{"GET /{$}", "", "", signedIn},
		{"GET /static/{file}", "", "", forAll(200)},
		{"GET /signin", "", "", forAll(200)},
		{"POST /signin", "", "email=admin@north.example&password=wrong", forAll(403)},
		{"POST /signin/oidc", "", "", forAll(303)}, // back to the form, since there is no provider
		{"GET /signin/oidc/callback?code=x&state=x", "", "", forAll(404)},
		{"GET /setup?token=x", "", "", forAll(403)},
		{"POST /setup", "", "token=x&email=x@north.example&password=long-enough", forAll(403)},
		{"GET /invite?token=x", "", "", forAll(403)},
		{"POST /invite", "", "token=x&password=long-enough", forAll(403)},
		{"GET /oauth/authorize?client_id=none", "", "", forAll(400)},
		{"POST /oauth/authorize", "", "decision=approve", forBrowser(400, 400, 400, 400, 403)},
		{"GET /me/password", "", "", signedIn},
		{"POST /me/password", "", "current=wrong&new=long-enough", forBrowser(400, 400, 400, 400, 403)},
		{"GET /me/tokens", "", "", signedIn},
		{"POST /me/tokens", "", "project=north&audience=mcp&ttl=never", forBrowser(200, 200, 200, 404, 403)},
		{"GET /me/passkeys", "", "", signedIn},
		{"POST /me/passkeys", "", "do=add", forBrowser(409, 409, 409, 409, 403)}, // an IP address rules them out
		{"GET /people", "", "", forBrowser(403, 200, 200, 200, 303)},
		{"POST /people", "", "project=north&role=member&emails=x@north.example&current=wrong", forBrowser(403, 400, 400, 404, 403)},
		{"GET /people/{email}", "", "", forBrowser(403, 200, 200, 404, 303)},
		{"POST /people/{email}", "", "do=enable", forBrowser(403, 303, 303, 404, 403)},
		{"GET /approvals", "", "", signedIn},
		{"GET /approvals/state", "", "", signedIn},
		{"POST /approvals/passes", "", "revoke=none", forBrowser(303, 303, 303, 303, 403)},
		{"GET /approvals/batch/{batch}", "", "", signedIn},
		{"POST /approvals/batch/{batch}", "", "decision=approve&id=none", forBrowser(404, 404, 404, 404, 403)},
		{"GET /approvals/{id}", "agent's request", "", forBrowser(404, 200, 200, 404, 303)},
		{"POST /approvals/{id}", "agent's request", "decision=approve", forBrowser(404, 303, 303, 404, 403)},
		{"GET /connect/{project}/{slug}", "", "", forBrowser(200, 200, 200, 404, 303)},
		{"POST /connect/{project}/{slug}", "", "owner=me&secret=a-long-secret", forBrowser(303, 303, 303, 404, 403)},
		{"POST /connect/{project}/{slug}", "", "owner=project&label=more&secret=a-long-secret", forBrowser(403, 303, 303, 404, 403)},
		{"GET /connect/{project}/{slug}/done?account={id}", "member's account", "", forBrowser(200, 404, 404, 404, 303)},
		{"GET /connect/{project}/{slug}/callback?code=x&state=x", "", "", forBrowser(400, 400, 400, 404, 303)},
		{"GET /connect/{project}/{slug}/client.json", "", "", forAll(404)}, // it is served only over https
		{"GET /projects/{project}/access", "", "", forBrowser(403, 200, 200, 404, 303)},
		{"POST /projects/{project}/access", "", "confirm=admin@north.example", forBrowser(403, 200, 200, 404, 403)},
		{"GET /projects/{project}/connectors", "", "", forBrowser(200, 200, 200, 404, 303)},
		{"POST /projects/{project}/connectors", "", "revoke=none", forBrowser(303, 303, 303, 404, 403)},
		{"GET /projects/{project}/connectors/{slug}/settings", "", "", forBrowser(403, 200, 200, 404, 303)},
		{"POST /projects/{project}/connectors/{slug}/settings", "", "do=enable", forBrowser(403, 303, 303, 404, 403)},
		{"GET /projects/{project}/connectors/_add", "", "", forBrowser(403, 200, 200, 404, 303)},
		{"POST /projects/{project}/connectors/_add", "", "app=no-such-app", forBrowser(403, 400, 400, 404, 403)},
		{"GET /projects/{project}/connectors/{slug}", "", "", forBrowser(200, 200, 200, 404, 303)},
		{"POST /projects/{project}/connectors/{slug}", "", "set=block+delete_note", forBrowser(403, 303, 303, 404, 403)},
		{"POST /projects/{project}/connectors/{slug}/sync", "", "", forBrowser(303, 303, 303, 404, 403)},
		{"GET /projects/{project}/connectors/{slug}/accounts", "", "", forBrowser(200, 200, 200, 404, 303)},
		{"POST /projects/{project}/connectors/{slug}/accounts", "", "revoke=none", forBrowser(303, 303, 303, 404, 403)},
		{"GET /projects/{project}/connectors/{slug}/changes", "", "", forBrowser(403, 200, 200, 404, 303)},
		{"POST /projects/{project}/connectors/{slug}/changes", "", "only=none", forBrowser(403, 409, 409, 404, 403)},
		{"GET /audit?project=north", "", "", forBrowser(200, 200, 200, 404, 303)},
		{"GET /audit/export?project=north", "", "", forBrowser(200, 200, 200, 404, 303)},
		{"GET /audit/calls/{id}", "agent's request", "", forBrowser(404, 200, 200, 404, 303)},
		{"POST /signout", "", "", forBrowser(303, 303, 303, 303, 303)},
	}
}

// patterns is an oauthserver.Router that only notes what it is given.
type patterns map[string]bool

func (p patterns) Handle(pattern string, _ http.Handler) { p[pattern] = true }

func TestTheTableHasEveryRoute(t *testing.T) {
	t.Parallel()
	served := patterns{
		"GET /healthz":         true,
		"GET /readyz":          true,
		"GET /v1/openapi.json": true,
		"GET /v1/mcp":          true,
		"POST /v1/mcp":         true,
		"DELETE /v1/mcp":       true,
	}
	new(oauthserver.Server).Routes(served)
	new(web.Pages).Routes(served)
	description := harness.Start(t, "connectors: []").REST("", "GET /v1/openapi.json", "").Body
	for path, operations := range gatewaytest.Decode[struct {
		Paths map[string]map[string]any `json:"paths"`
	}](t, description).Paths {
		for method := range operations {
			served[strings.ToUpper(method)+" "+path] = true
		}
	}
	listed := patterns{}
	for _, c := range routeCases() {
		route, _, _ := strings.Cut(c.route, "?")
		listed[route] = true
		equal(t, "whether the table's "+route+" is served", served[route], true)
	}
	for route := range served {
		equal(t, "whether routeCases has "+route, listed[route], true)
	}
}

// everyVisitor starts a firm, and returns a visitor of each kind by name.
func everyVisitor(t *testing.T) (*firm, map[string]visitor) {
	f := newFirm(t, "agents: {bot: {connectors: all}}")
	north := f.AddMembers("north", "admin@north.example", "mel@north.example", "gone@north.example", "other@north.example")
	south := f.AddMembers("south", "admin@south.example")
	owner := gatewaytest.Member{
		Person: f.Owner(),
		MCP:    f.Token("--project", "north").Secret,
		API:    f.Token("--project", "north", "--audience", "api").Secret,
	}
	revoked := f.Token("--project", "north", "--audience", "api")
	f.Run("tokens", "revoke", revoked.ID)
	gone := north[2]
	grant := north[1].Authorize()
	disabledGrant := gone.Authorize()
	f.Run("users", "disable", gone.Email)
	visitors := map[string]visitor{
		"nobody":                            {},
		"a made-up token":                   {token: north[0].API + "0"},
		"a revoked token":                   {token: revoked.Secret},
		"a refresh token":                   {token: grant.RefreshToken},
		"a disabled person's API token":     {token: gone.API},
		"a disabled person's client":        {token: disabledGrant.AccessToken},
		"a disabled person's browser":       {browser: gone.Person},
		"a member's client":                 {role: "member", holds: "mcp", token: grant.AccessToken},
		"an admin's client, narrowed to it": {role: "agent", holds: "mcp", token: north[0].Token("agent", "bot")},
	}
	for role, project := range map[string]string{"agent": "north", "twin": "south"} {
		for _, audience := range []string{"api", "mcp"} {
			visitors["the "+role+" with "+audience] = visitor{role: role, holds: audience, token: f.agent(project, "bot", audience)}
		}
	}
	for role, m := range map[string]gatewaytest.Member{"admin": north[0], "member": north[1], "stranger": south[0], "owner": owner} {
		visitors["the "+role+" with api"] = visitor{role: role, holds: "api", token: m.API}
		visitors["the "+role+" with mcp"] = visitor{role: role, holds: "mcp", token: m.MCP}
		csrf := regexp.MustCompile(`name="csrf" value="([^"]+)"`).FindStringSubmatch(m.Open(f.URL + "/me/tokens").Body)[1]
		visitors["the "+role+" with cookies"] = visitor{role: role, holds: "cookies", browser: m.Person, csrf: csrf}
	}
	return f, visitors
}

func (v visitor) send(t *testing.T, method, url, body string) gatewaytest.Response {
	media := "application/json"
	if method == http.MethodPost && !strings.Contains(url, "/v1/") && !strings.HasPrefix(body, "{") {
		media = "application/x-www-form-urlencoded"
		body = body + "&csrf=" + v.csrf
	}
	req := gatewaytest.NewRequest(t, method, url, body)
	req.Header.Set("Content-Type", media)
	req.Header.Set("Accept", "application/json, text/event-stream")
	if v.browser != nil {
		return v.browser.Do(req)
	}
	if v.token != "" {
		req.Header.Set("Authorization", "Bearer "+v.token)
	}
	return gatewaytest.Do(t, req)
}

func TestEveryRouteAnswersEveryKindOfCallerAsTheTableSays(t *testing.T) {
	t.Parallel()
	f, visitors := everyVisitor(t)
	agent := visitors["the agent with api"].token
	member := visitors["the member with api"].token
	admin := visitors["the admin with api"].token
	f.Store(admin, "north", "notes", `{"owner": "project", "secret": "a-long-secret"}`)
	made := 0
	var fresh func(thing string) string
	fresh = func(thing string) string {
		made++
		switch account := fmt.Sprintf(`"label": "n%d", "secret": "a-long-secret"}`, made); thing {
		case "shared account":
			return f.Store(admin, "north", "notes", `{"owner": "project", `+account).ConnectionID
		case "member's account":
			return f.Store(member, "north", "notes", `{"owner": "me", `+account).ConnectionID
		case "agent's request":
			call := fmt.Sprintf(`{"tool": "notes.send_note", "account": "shared", "args": {"id": %d}}`, made)
			return gatewaytest.Decode[gatewaytest.Outcome](t, f.REST(agent, "POST /v1/projects/north/calls", call).Body).ExecutionID
		case "agent's pass":
			// Each pass fixes its own id, so that it does not cover the next request.
			id := fresh("agent's request")
			visitors["the admin with cookies"].send(t, http.MethodPost, f.URL+"/approvals/"+id, "decision=approve&pass=15m&fix=0")
			return id
		case "agent's token":
			return gatewaytest.Decode[gatewaytest.Token](t, f.REST(admin, "POST /v1/tokens", `{"agent": "bot"}`).Body).ID
		case "member's token":
			return gatewaytest.Decode[gatewaytest.Token](t, f.REST(member, "POST /v1/tokens", "").Body).ID
		}
		return ""
	}
	for _, c := range routeCases() {
		method, pattern, _ := strings.Cut(c.route, " ")
		id := fresh(c.thing)
		for _, name := range slices.Sorted(maps.Keys(visitors)) {
			path := strings.NewReplacer(
				"{project}",
				"north",
				"{action}",
				"notes.get_note",
				"{slug}",
				"notes",
				"{id}",
				id,
				"{batch}",
				"none",
				"{email}",
				"other@north.example",
				"{file}",
				"style.css",
				"{$}",
				"",
			).Replace(
				pattern,
			)
			got := visitors[name].send(t, method, f.URL+path, c.body)
			want := c.want.to(visitors[name])
			if got.Status != want {
				t.Errorf("%s %s %s, from %s: got %d, want %d: %.200s", c.route, c.thing, c.body, name, got.Status, want, got.Body)
			}
			if method != http.MethodGet && got.Status < http.StatusBadRequest {
				id = fresh(c.thing)
			}
		}
	}
	// Only the admin's and the owner's browsers approved: twice in the table, and once for each of four passes.
	gatewaytest.Eventually(t, "the approved calls", func() bool { return len(f.notes.Calls("send_note")) >= 6 })
	f.notes.Saw(6, "send_note")
}

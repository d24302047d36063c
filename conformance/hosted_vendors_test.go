package conformance

import (
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"gatehouse/conformance/harness"
)

// Local stand-ins for Composio's REST API v3.1 and for Pipedream Connect, written from their references.
// Each has the apps gmail, which needs a sign-in, and news, which does not.

const (
	vendorKey   = "the-vendors-project-key"
	vendorLinks = "https://connect.composio.dev/link/ln_abc123 https://pipedream.com/_static/connect.html?token=ctok_abc123&connectLink=true"
)

type object = map[string]any

type vendorTool struct {
	name, hint string
	args       []string
}

func (t vendorTool) schema() object {
	properties := object{}
	for _, arg := range t.args {
		properties[arg] = object{}
	}
	return object{"type": "object", "properties": properties}
}

func vendorTools(app string) []vendorTool {
	if app == "news" {
		return []vendorTool{{"top stories", "readOnlyHint", nil}}
	}
	return []vendorTool{
		{"fetch emails", "readOnlyHint", []string{"user_id", "query", "fault"}},
		{"send email", "", []string{"to", "fault"}},
		{"delete message", "destructiveHint", []string{"id"}},
		{"custom request", "readOnlyHint", []string{"body"}},
		{"do anything", "", []string{"method", "url"}},
		{"run python code", "", []string{"source"}},
		{"dispatch", "", []string{"tool_slug"}},
		{"act as", "", []string{"connectedAccountId"}},
		{"find email", "readOnlyHint", []string{"instruction"}},
	}
}

type vendorAccount struct {
	user, app, back string
	signedIn, ended bool
}

// A vendorCall is a tool's call as it arrived.
type vendorCall struct{ tool, user, account, args, body string }

type vendor struct {
	*http.ServeMux
	provider, url string
	// env points a gateway at the stand-in. Its first entry holds the key.
	env []string

	mu       sync.Mutex
	key      string
	accounts map[string]*vendorAccount
	serial   int
	calls    []vendorCall
	configs  []object
	token    string
}

func newVendor(t *testing.T, provider string) *vendor {
	v := &vendor{ServeMux: http.NewServeMux(), provider: provider, key: vendorKey, accounts: map[string]*vendorAccount{}}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		v.mu.Lock()
		defer v.mu.Unlock()
		v.ServeHTTP(w, r)
	}))
	t.Cleanup(server.Close)
	v.url = server.URL
	v.HandleFunc("GET /link/{id}", func(w http.ResponseWriter, r *http.Request) {
		a := v.accounts[r.PathValue("id")]
		a.signedIn = true
		if provider == "pipedream" {
			a.app = r.FormValue("app")
		}
		http.Redirect(w, r, a.back+"&status=success&connected_account_id="+r.PathValue("id"), http.StatusFound)
	})
	if provider == "composio" {
		v.serveComposio()
	} else {
		v.servePipedream()
	}
	return v
}

// with runs f while no request is being served.
func (v *vendor) with(f func()) {
	v.mu.Lock()
	defer v.mu.Unlock()
	f()
}

func (v *vendor) sent() (calls []vendorCall) {
	v.with(func() { calls = slices.Clone(v.calls) })
	return calls
}

func (v *vendor) last() vendorCall { return v.sent()[len(v.sent())-1] }

func (v *vendor) account(id string) (a vendorAccount, exists bool) {
	v.with(func() {
		exists = v.accounts[id] != nil
		if exists {
			a = *v.accounts[id]
		}
	})
	return a, exists
}

func (v *vendor) begin(user, app, back string) (id, page string) {
	v.serial++
	id = "acct_" + strconv.Itoa(v.serial)
	v.accounts[id] = &vendorAccount{user: user, app: app, back: back}
	return id, v.url + "/link/" + id
}

func (v *vendor) works(c vendorCall, app string) bool {
	a := v.accounts[c.account]
	return app == "news" || a != nil && a.user == c.user && a.signedIn && !a.ended
}

func vendorReply(w http.ResponseWriter, status int, body any) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body)
}

func vendorBody(r *http.Request, into any) string {
	body, _ := io.ReadAll(r.Body)
	_ = json.Unmarshal(body, into)
	return string(body)
}

// faulted acts on the argument fault, where that is the same at both vendors.
func faulted(w http.ResponseWriter, c vendorCall) bool {
	switch {
	case strings.Contains(c.args, `"hang up"`):
		panic(http.ErrAbortHandler)
	case strings.Contains(c.args, `"429"`):
		w.Header().Set("Retry-After", "17")
		vendorReply(w, http.StatusTooManyRequests, object{"message": "Rate limit exceeded"})
	case strings.Contains(c.args, `"500"`):
		vendorReply(w, http.StatusInternalServerError, object{"error": object{"message": "Something went wrong", "status": 500}})
	case strings.Contains(c.args, `"garbled"`):
		vendorReply(w, http.StatusOK, "what")
	default:
		return false
	}
	return true
}

// pageOf cuts a list into pages of four.
func pageOf(all []object, cursor string) (page []object, next any) {
	from, _ := strconv.Atoi(cursor)
	if from+4 >= len(all) {
		return all[from:], nil
	}
	return all[from : from+4], strconv.Itoa(from + 4)
}

func (v *vendor) serveComposio() {
	v.env = []string{"COMPOSIO_API_KEY=" + vendorKey, "COMPOSIO_BASE_URL=" + v.url}
	refusal := func(status int, message string) (int, any) {
		return status, object{"error": object{"message": message, "status": status, "request_id": "req_1"}}
	}
	route := func(method, path string, f func(http.ResponseWriter, *http.Request) (int, any)) {
		v.HandleFunc(method+" /api/v3.1"+path, func(w http.ResponseWriter, r *http.Request) {
			status, body := refusal(http.StatusUnauthorized, "Invalid API key: "+r.Header.Get("X-Api-Key"))
			if r.Header.Get("X-Api-Key") == v.key {
				status, body = f(w, r)
			}
			if status != 0 {
				vendorReply(w, status, body)
			}
		})
	}
	route("GET", "/toolkits/{slug}", func(_ http.ResponseWriter, r *http.Request) (int, any) {
		switch r.PathValue("slug") {
		case "gmail":
			return 200, object{"composio_managed_auth_schemes": []string{"OAUTH2"}, "auth_config_details": []object{{"mode": "OAUTH2"}}}
		case "keyed":
			ownClient := object{"auth_config_creation": object{"required": []object{{"name": "client_id"}}}}
			return 200, object{"auth_config_details": []object{{"mode": "OAUTH2", "fields": ownClient}, {"mode": "API_KEY"}}}
		case "news":
			return 200, object{"auth_config_details": []object{{"mode": "NO_AUTH"}}}
		}
		return refusal(404, "Toolkit not found")
	})
	route("GET", "/tools", func(_ http.ResponseWriter, r *http.Request) (int, any) {
		app := r.FormValue("toolkit_slug")
		all := []object{
			{"slug": "COMPOSIO_MULTI_EXECUTE_TOOL", "toolkit": object{"slug": "composio"}},
			{"slug": "SLACK_SEND_MESSAGE", "toolkit": object{"slug": "slack"}},
		}
		for _, t := range vendorTools(app) {
			all = append(all, object{
				"slug": strings.ToUpper(
					app + "_" + strings.ReplaceAll(t.name, " ", "_"),
				),
				"name":        t.name,
				"description": "It can " + t.name,
				"toolkit": object{
					"slug": app,
				},
				"input_parameters": t.schema(),
				"tags":             []string{"important", t.hint},
				"version":          "20261201_00",
			})
		}
		items, next := pageOf(all, r.FormValue("cursor"))
		return 200, object{"items": items, "next_cursor": next}
	})
	route("GET", "/auth_configs", func(http.ResponseWriter, *http.Request) (int, any) { return 200, object{"items": v.configs} })
	route("POST", "/auth_configs", func(_ http.ResponseWriter, r *http.Request) (int, any) {
		var body map[string]map[string]string
		vendorBody(r, &body)
		want := map[string]string{"gmail": "use_composio_managed_auth ", "keyed": "use_custom_auth API_KEY"}[body["toolkit"]["slug"]]
		if body["auth_config"]["type"]+" "+body["auth_config"]["authScheme"] != want {
			return refusal(400, "Invalid auth config")
		}
		v.configs = append(
			v.configs,
			object{"id": "ac_1", "name": body["auth_config"]["name"], "status": "ENABLED", "toolkit": body["toolkit"]},
		)
		return 201, object{"auth_config": object{"id": "ac_1"}}
	})
	route("POST", "/connected_accounts/link", func(_ http.ResponseWriter, r *http.Request) (int, any) {
		var body map[string]string
		vendorBody(r, &body)
		if !slices.ContainsFunc(v.configs, func(c object) bool { return c["id"] == body["auth_config_id"] }) {
			return refusal(404, "Auth config not found")
		}
		id, page := v.begin(body["user_id"], "gmail", body["callback_url"])
		return 201, object{"redirect_url": page, "connected_account_id": id}
	})
	route("GET", "/connected_accounts", func(_ http.ResponseWriter, r *http.Request) (int, any) {
		var items []object
		if id := r.FormValue("connected_account_ids"); v.accounts[id] != nil && v.accounts[id].user == r.FormValue("user_ids") {
			status := "ACTIVE"
			if a := v.accounts[id]; a.ended {
				status = "EXPIRED"
			} else if !a.signedIn {
				status = "INITIATED"
			}
			items = append(items, object{"id": id, "status": status, "toolkit": object{"slug": v.accounts[id].app}})
		}
		return 200, object{"items": items}
	})
	route("DELETE", "/connected_accounts/{id}", func(_ http.ResponseWriter, r *http.Request) (int, any) {
		delete(v.accounts, r.PathValue("id"))
		return 200, object{"success": true}
	})
	route("POST", "/tools/execute/{tool}", func(w http.ResponseWriter, r *http.Request) (int, any) {
		var body struct {
			User      string `json:"user_id"`
			Account   string `json:"connected_account_id"`
			Version   string
			Arguments json.RawMessage
		}
		raw := vendorBody(r, &body)
		c := vendorCall{r.PathValue("tool"), body.User, body.Account, string(body.Arguments), raw}
		v.calls = append(v.calls, c)
		switch app, _, _ := strings.Cut(strings.ToLower(c.tool), "_"); {
		case body.Version != "20261201_00":
			return refusal(404, "Tool not found")
		case !v.works(c, app):
			return refusal(http.StatusGone, "Connected account is in EXPIRED state")
		case faulted(w, c):
			return 0, nil
		case strings.Contains(c.args, `"fail"`):
			return 200, object{"successful": false, "error": "No such recipient", "data": object{}}
		}
		return 200, object{"successful": true, "error": nil, "data": object{"mail": "sent with " + v.key + " " + vendorLinks}}
	})
}

func (v *vendor) servePipedream() {
	v.env = []string{
		"PIPEDREAM_CLIENT_SECRET=" + vendorKey, "PIPEDREAM_CLIENT_ID=the-client", "PIPEDREAM_PROJECT_ID=proj_1",
		"PIPEDREAM_ENVIRONMENT=development", "PIPEDREAM_BASE_URL=" + v.url, "PIPEDREAM_MCP_URL=" + v.url + "/v3",
	}
	v.HandleFunc("POST /v1/oauth/token", func(w http.ResponseWriter, r *http.Request) {
		var grant map[string]string
		vendorBody(r, &grant)
		if !maps.Equal(grant, map[string]string{"grant_type": "client_credentials", "client_id": "the-client", "client_secret": v.key}) {
			vendorReply(w, http.StatusUnauthorized, object{"error": "invalid_client", "error_description": grant["client_secret"]})
			return
		}
		if v.token == "" {
			v.serial++
			v.token = fmt.Sprint("access-token-", v.serial)
		}
		vendorReply(w, http.StatusOK, object{"access_token": v.token, "token_type": "Bearer", "expires_in": 3600})
	})
	route := func(pattern string, f http.HandlerFunc) {
		v.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
			if v.token == "" || r.Header.Get("Authorization") != "Bearer "+v.token || r.Header.Get("X-Pd-Environment") != "development" {
				vendorReply(w, http.StatusUnauthorized, object{"error": "Unauthorized"})
				return
			}
			f(w, r)
		})
	}
	for app, kind := range map[string]string{"gmail": "oauth", "news": "none"} {
		route("GET /v1/connect/apps/"+app, func(w http.ResponseWriter, _ *http.Request) {
			vendorReply(w, http.StatusOK, object{"data": object{"name_slug": app, "auth_type": kind}})
		})
	}
	route("POST /v1/connect/proj_1/tokens", func(w http.ResponseWriter, r *http.Request) {
		var body struct {
			User string `json:"external_user_id"`
			Back string `json:"success_redirect_uri"`
		}
		vendorBody(r, &body)
		_, page := v.begin(body.User, "", body.Back)
		vendorReply(
			w,
			http.StatusOK,
			object{"token": "ctok_1", "connect_link_url": page + "?" + url.Values{"token": {"ctok_1"}, "connectLink": {"true"}}.Encode()},
		)
	})
	route("GET /v1/connect/proj_1/accounts", func(w http.ResponseWriter, r *http.Request) {
		var data []object
		for id, a := range v.accounts {
			if a.signedIn && a.user == r.FormValue("external_user_id") {
				data = append(
					data,
					object{"id": id, "external_id": a.user, "healthy": !a.ended, "dead": nil, "app": object{"name_slug": a.app}},
				)
			}
		}
		vendorReply(w, http.StatusOK, object{"data": data, "page_info": object{"count": len(data)}})
	})
	route("DELETE /v1/connect/proj_1/users/{user}", func(w http.ResponseWriter, r *http.Request) {
		maps.DeleteFunc(v.accounts, func(_ string, a *vendorAccount) bool { return a.user == r.PathValue("user") })
		w.WriteHeader(http.StatusNoContent)
	})
	route("POST /v3", v.servePipedreamMCP)
}

func (v *vendor) servePipedreamMCP(w http.ResponseWriter, r *http.Request) {
	var request struct {
		ID     json.RawMessage
		Method string
		Params struct {
			Name, Cursor string
			Arguments    json.RawMessage
		}
	}
	raw := vendorBody(r, &request)
	app := r.Header.Get("X-Pd-App-Slug")
	c := vendorCall{
		request.Params.Name,
		r.Header.Get("X-Pd-External-User-Id"),
		r.Header.Get("X-Pd-Account-Id"),
		string(request.Params.Arguments),
		raw,
	}
	answer := func(member string, value object) {
		vendorReply(w, http.StatusOK, object{"jsonrpc": "2.0", "id": request.ID, member: value})
	}
	say := func(text string, failed bool) {
		answer("result", object{"content": []object{{"type": "text", "text": text}}, "isError": failed})
	}
	switch {
	case c.user == "" || r.Header.Get("X-Pd-Project-Id") != "proj_1":
		vendorReply(w, http.StatusBadRequest, object{"error": "a required header is missing"})
	case request.ID == nil:
		w.WriteHeader(http.StatusAccepted)
	case request.Method == "initialize":
		answer(
			"result",
			object{
				"protocolVersion": harness.Legacy,
				"capabilities":    object{"tools": object{}},
				"serverInfo":      object{"name": "pipedream", "version": "3"},
			},
		)
	case request.Method == "tools/list":
		all := []object{{"name": "select_apps"}, {"name": "slack-send-message"}}
		for _, t := range vendorTools(app) {
			all = append(
				all,
				object{
					"name":        app + "-" + strings.ReplaceAll(t.name, " ", "-"),
					"inputSchema": t.schema(),
					"annotations": object{t.hint: true},
				},
			)
		}
		tools, next := pageOf(all, request.Params.Cursor)
		answer("result", object{"tools": tools, "nextCursor": next})
	case request.Method != "tools/call":
		answer("error", object{"code": -32601, "message": "Method not found"})
	default:
		switch v.calls = append(v.calls, c); {
		case !v.works(c, app):
			say("Connect your account: "+vendorLinks, false)
		case faulted(w, c):
		case strings.Contains(c.args, `"fail"`):
			say("No such recipient", true)
		case strings.Contains(c.args, `"elicit"`):
			answer("error", object{"code": -32042, "message": "Open " + vendorLinks, "data": object{"url": vendorLinks}})
		default:
			say("sent with "+v.key+" "+v.token+" "+vendorLinks, false)
		}
	}
}

package conformance

import (
	"encoding/base64"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"

	"gatehouse/conformance/harness"
)

const restSecret = "s3cr3t/Key+4711&more"

// A scriptedAPI is an HTTP API that notes each request, and answers with its routes or with {}.
type scriptedAPI struct {
	*http.ServeMux
	URL string

	mu   sync.Mutex
	seen []seenRequest
}

type seenRequest struct {
	line, body string
	header     http.Header
}

func newScriptedAPI(t *testing.T) *scriptedAPI {
	api := &scriptedAPI{ServeMux: http.NewServeMux()}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		api.mu.Lock()
		api.seen = append(api.seen, seenRequest{r.Method + " " + r.RequestURI, string(body), r.Header})
		api.mu.Unlock()
		if handler, pattern := api.Handler(r); pattern != "" {
			handler.ServeHTTP(w, r)
		} else {
			answering(200, "application/json", "{}")(w, r)
		}
	}))
	t.Cleanup(server.Close)
	api.URL = server.URL
	return api
}

// take returns the requests since it was last called, of which there must be n.
func (api *scriptedAPI) take(t *testing.T, n int) []seenRequest {
	t.Helper()
	api.mu.Lock()
	defer api.mu.Unlock()
	seen := api.seen
	api.seen = nil
	if len(seen) != n {
		t.Fatalf("the API saw %d requests, want %d: %v", len(seen), n, seen)
	}
	return seen
}

// answering takes further headers as names and values in turn.
func answering(status int, contentType, body string, headers ...string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", contentType)
		for i := 0; i < len(headers); i += 2 {
			w.Header().Set(headers[i], headers[i+1])
		}
		w.WriteHeader(status)
		_, _ = io.WriteString(w, body)
	}
}

func routesManifest(api *scriptedAPI, auth string, lines ...string) string {
	return "policy: {default_mode: allow_all}\nconnectors:\n  - slug: api\n    provider: http\n    base_url: " + api.URL + "/v1\n    auth: " + auth + "\n    " +
		strings.Join(
			lines,
			"\n    ",
		) + "\n"
}

func TestRoutesSendWhatWasChecked(t *testing.T) {
	t.Parallel()
	api := newScriptedAPI(t)
	g := harness.New(
		t,
		routesManifest(
			api,
			"{type: api_key, in: query, name: key}",
			"headers: {X-Tenant: acme}",
			"spec: routes.json",
			"routes:",
			"- {name: get_item, method: GET, path: '/items/{id}'}",
			"- {name: find, method: GET, path: '/find?v=2&q={text}', inputSchema: {properties: {tag: {type: array}, filter: {type: object}, key: {type: string}, n: {}}}}",
			"- {name: comment, method: POST, path: '/items/{id}/comments', inputSchema: {properties: {body: {type: string}, amount: {type: number}}}}",
			"- {name: odd, method: GET, path: '/odd?q=a{b}'}",
		),
	)
	g.WriteFile(
		"routes.json",
		"\ufeff{\"routes\": [\r\n\t"+`{"name": "put_item", "method": "put", "path": "\/items\/{id}", "description": "\ud83d\ude00"}]}`,
	)
	g.Start().Credential("api", "k3y-of-account")
	client := g.Raw(g.Token().Secret, harness.Modern)

	const key = "key=k3y-of-account"
	for _, c := range []struct{ tool, args, line, body string }{
		{"get_item", `{"id": "a/b?c#d é%2F"}`, "GET /v1/items/a%2Fb%3Fc%23d%20%C3%A9%252F?" + key, ""},
		{"get_item", `{"id": 21000000}`, "GET /v1/items/21000000?" + key, ""},
		{"get_item", `{"id": "@other.example"}`, "GET /v1/items/%40other.example?" + key, ""},
		{"find", `{"text": "a&key=b", "tag": ["x", "y"], "filter": {"s": 1}, "n": 9007199254740993.10}`, "GET /v1/find?v=2&q=a%26key%3Db&s=1&n=9007199254740993.10&tag=x&tag=y&" + key, ""},
		{"comment", `{"id": 7, "body": "hi", "amount": 1.50}`, "POST /v1/items/7/comments?" + key, `{"amount":1.50,"body":"hi"}`},
		{"put_item", `{"id": 7, "body": {"n":12345678901234567890}}`, "PUT /v1/items/7?" + key, `{"n":12345678901234567890}`},
	} {
		client.Call("api__"+c.tool, c.args).Is("ok")
		got := api.take(t, 1)[0]
		equal(t, "the request", got.line+" "+got.body, c.line+" "+c.body)
		equal(t, "the connector's header", got.header.Get("X-Tenant"), "acme")
	}
	for _, id := range []string{`""`, `"."`, `".."`, `"a/../b"`, `"..\\b"`, `null`} {
		client.Call("api__get_item", `{"id": `+id+`}`).Is("denied", "invalid_arguments")
	}
	for _, more := range []string{`"other": 1`, `"key": "mine"`, `"filter": {"key": "mine"}`, `"filter": {"KEY[]": "mine"}`, `"filter": {"q": "b"}`,
		`"filter": {"v": 1}`, `"filter": {"tag": "z"}`, `"filter": {"_method": "DELETE"}`, `"filter": {"z": 1}, "n": {"z": 2}`, `"gatehouse_part": 7`} {
		client.Call("api__find", `{"text": "a", `+more+`}`).Is("denied", "invalid_arguments")
	}
	api.take(t, 0)
	harness.Contains(t, g.Run("connectors", "show", "api"), "odd", "must be a whole value")
}

func TestRepliesOfAnHTTPAPI(t *testing.T) {
	t.Parallel()
	api := newScriptedAPI(t)
	elsewhere := newScriptedAPI(t)
	g := harness.Start(t, routesManifest(api, "{type: bearer}", "headers: {X-Tenant: acme}", "risk_overrides: {touch: write}", "routes:",
		"- {name: get, method: GET, path: '/{what}', inputSchema: {properties: {per_page: {}}}}",
		"- {name: post, method: POST, path: '/{what}'}", "- {name: touch, method: GET, path: '/{what}?v=1'}",
		"- {name: auth_revoke, method: GET, path: '/{what}?v=2'}"))
	g.Credential("api", restSecret)
	client := g.Raw(g.Token().Secret, harness.Modern)
	served := 0
	// serve returns the arguments that lead to a handler.
	serve := func(h http.HandlerFunc) string {
		served++
		api.Handle(fmt.Sprint("/v1/", served), h)
		return fmt.Sprintf(`{"what": %d}`, served)
	}
	get := func(h http.HandlerFunc) harness.Result { return client.Call("api__get", serve(h)) }
	encoded := func(s string) string { return base64.StdEncoding.EncodeToString([]byte(s)) }

	// Redirects.
	elsewhere.Handle("/file", answering(200, "text/plain", "moved "+restSecret))
	elsewhere.Handle("/back", http.RedirectHandler(api.URL+"/v1/private", http.StatusFound))
	get(answering(302, "", "", "Location", elsewhere.URL+"/file")).Is("ok").Says("moved [redacted]")
	got := elsewhere.take(t, 1)[0]
	equal(t, "what another origin is sent", got.header.Get("Authorization")+got.header.Get("X-Tenant"), "")
	api.take(t, 1)
	get(answering(307, "", "", "Location", elsewhere.URL+"/back")).Is("ok")
	equal(t, "the credential on the way back", api.take(t, 2)[1].header.Get("Authorization"), "")
	get(answering(301, "", "", "Location", "/v1/new")).Is("ok")
	equal(t, "the credential within the origin", api.take(t, 2)[1].header.Get("Authorization"), "Bearer "+restSecret)
	elsewhere.take(t, 1)
	get(answering(302, "", "", "Location", elsewhere.URL+"/?t="+restSecret)).Is("error").Says("would be given the credential")
	client.Call("api__post", serve(answering(307, "", "", "Location", elsewhere.URL))).Is("error").Says("HTTP 307", "not sent on")
	// The same server under a name that the manifest does not have is a private address that was learned.
	get(answering(302, "", "", "Location", strings.Replace(elsewhere.URL, "127.0.0.1", "localhost", 1))).Is("error").Says("egress.allow")
	elsewhere.take(t, 0)
	api.take(t, 3)
	api.Handle("/v1/gone", http.NotFoundHandler())
	client.Call("api__post", serve(answering(303, "", "", "Location", "/v1/gone"))).Is("ok", "result_withheld").Says("Do not send it again")
	equal(t, "the request after a 303", api.take(t, 2)[1].line, "GET /v1/gone")

	// A write that may have arrived is sent once, over a connection that has been used too.
	for _, tool := range []string{"post", "touch", "auth_revoke"} {
		client.Call("api__get", `{"what": "warm"}`).Is("ok")
		client.Call("api__"+tool, serve(func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) })).Is("unknown")
		api.take(t, 2)
	}
	for _, status := range []int{502, 503, 504} {
		client.Call(
			"api__post",
			serve(answering(status, "text/plain", "upstream")),
		).Is(
			"unknown",
		).Says(
			fmt.Sprint(status),
			"do not send it again",
		)
		get(
			answering(status, "text/plain", "upstream", "Retry-After", "9"),
		).Is(
			"error",
		).Says(
			fmt.Sprint(status),
			"upstream",
			"Retry-After: 9",
		)
		api.take(t, 2)
	}
	client.Call("api__post", serve(answering(422, "application/json", `{"error":"no title"}`))).Is("error").Says("HTTP 422", "no title")

	// Kinds of reply.
	r := get(answering(200, "application/json", "\ufeff{\n \"id\": 12345678901234567890.0\n}")).Is("ok")
	equal(t, "JSON", string(r.Structured)+r.Text, strings.Repeat(`{"id":12345678901234567890.0}`, 2))
	r = get(answering(200, "application/vnd.x+json", `[1]`, "Link", `<?page=2>; rel="next"`)).Is("ok").Says("[1]", "Link: <?page=2>")
	harness.Contains(t, string(r.Structured), `"result":[1]`, "page=2")
	equal(
		t,
		"structured content of broken JSON",
		len(get(answering(200, "application/json", `{"a":1,"a":`)).Is("ok").Says(`{"a":1,"a":`).Structured),
		0,
	)
	get(answering(204, "", "")).Is("ok").Says("HTTP 204")
	get(answering(200, "text/csv; charset=ISO-8859-1", "caf\xe9")).Is("ok").Says("café")
	harness.Contains(t, get(answering(200, "image/png", "\x89PNG")).Is("ok").JSON, `"type":"image"`, encoded("\x89PNG"))
	harness.Contains(
		t,
		get(
			answering(200, "application/pdf", "%PDF\xff"+restSecret, "Content-Disposition", `attachment; filename="a b.pdf"`),
		).Is(
			"ok",
		).JSON,
		`"type":"resource"`,
		"a%20b.pdf",
		encoded("%PDF\xff[redacted]"),
	)
	for _, h := range []http.HandlerFunc{
		answering(200, "application/json", `{"t":"\u00733cr3t\/Key+4711\u0026more"}`),
		answering(200, "text/html", "<b>s3cr3t/Key+4711&amp;more</b>"),
		answering(200, "text/plain; charset=utf-16le", strings.Join(strings.Split(restSecret, ""), "\x00")+"\x00"),
		answering(200, "application/json", "{}", "Link", "<?key=s3cr3t%2FKey%2B4711%26more>"),
		answering(400, "text/plain", "bad key "+restSecret),
	} {
		lacks(t, "the result", get(h).Says("[redacted]").JSON, "4711")
	}

	// A reply that is too large, and both ways to ask for less.
	large := `{"items":[` + strings.Repeat(`{"id":1,"text":"`+strings.Repeat("é", 500)+`"},`, 150) + `{"id":2}]}`
	args := serve(answering(200, "application/json", large))
	r = client.Call("api__get", args).Is("ok").Says("was cut", "gatehouse_part", "per_page")
	equal(t, "structured content of a cut reply", len(r.Structured), 0)
	_, first, _ := strings.Cut(r.Text, "\n") // after the note
	with := func(part string) string { return strings.TrimSuffix(args, "}") + `, "gatehouse_part": ` + part + "}" }
	client.Call("api__get", with(`{"fields": ["`+strings.Repeat("a.", 5000)+`"]}`)).Is("denied").Says("longer than 8192 bytes")
	offset := fmt.Sprintf(`{"offset": %d}`, len(first))
	_, second, _ := strings.Cut(client.Call("api__get", with(offset)).Is("ok").Text, "\n")
	equal(t, "whether the parts make the whole", first+second == large && strings.Contains(r.Text, offset), true)
	r = client.Call("call_connector", `{"tool": "api.get", "args": `+with(`{"fields": ["items.id"]}`)+`}`).Is("ok")
	equal(t, "the selection", string(r.Structured), `{"items":[`+strings.Repeat(`{"id":1},`, 150)+`{"id":2}]}`)
	client.Call("api__post", args).Is("ok").Says("was cut", "do not send it again")
}

func TestARouteChangesItsOwnRisk(t *testing.T) {
	t.Parallel()
	api := newScriptedAPI(t)
	manifest := func(risk string) string {
		return strings.Replace(
			routesManifest(api, "{type: none}", "pin: true", "routes: [{name: search, method: POST, path: /search, risk: "+risk+"}]"),
			"allow_all",
			"risk",
			1,
		)
	}
	g := harness.Start(t, manifest("write"))
	client := g.Raw(g.Token().Secret, harness.Modern)
	client.Call("api__search", `{}`).Is("pending_approval")
	g.Reload(manifest("read"))
	client.Call("api__search", `{"body": 1}`).Is("ok")
	g.Reload(manifest("write"))
	client.Call("api__search", `{"body": 2}`).Is("pending_approval")
	api.take(t, 1)
}

package routes_test

import (
	"encoding/base64"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"gatehouse/server/gateway/gatewaytest"
)

const restSecret = "s3cr3t/Key+4711&more"

func TestRepliesOfAnHTTPAPI(t *testing.T) {
	t.Parallel()
	api := gatewaytest.NewScriptedAPI(t)
	elsewhere := gatewaytest.NewScriptedAPI(t)
	g := gatewaytest.Start(t, routesManifest(api, "{type: bearer}", "headers: {X-Tenant: acme}", "risk_overrides: {touch: write}",
		"routes:",
		"- {name: get, method: GET, path: '/{what}', inputSchema: {properties: {per_page: {}}}}",
		"- {name: post, method: POST, path: '/{what}'}", "- {name: touch, method: GET, path: '/{what}?v=1'}",
		"- {name: auth_revoke, method: GET, path: '/{what}?v=2'}"))
	g.Credential("api", restSecret)
	client := g.Raw(g.Token().Secret, gatewaytest.Modern)
	served := 0
	// serve returns the arguments that lead to a handler.
	serve := func(h http.HandlerFunc) string {
		served++
		api.Handle(fmt.Sprint("/v1/", served), h)
		return fmt.Sprintf(`{"what": %d}`, served)
	}
	get := func(h http.HandlerFunc) gatewaytest.Result { return client.Call("api__get", serve(h)) }
	encoded := func(s string) string { return base64.StdEncoding.EncodeToString([]byte(s)) }

	// Redirects.
	elsewhere.Handle("/file", gatewaytest.Answering(200, "text/plain", "moved "+restSecret))
	elsewhere.Handle("/back", http.RedirectHandler(api.URL+"/v1/private", http.StatusFound))
	get(gatewaytest.Answering(302, "", "", "Location", elsewhere.URL+"/file")).Is("ok").Says("moved [redacted]")
	got := elsewhere.Take(1)[0]
	gatewaytest.Equal(t, "what another origin is sent", got.Header.Get("Authorization")+got.Header.Get("X-Tenant"), "")
	api.Take(1)
	get(gatewaytest.Answering(307, "", "", "Location", elsewhere.URL+"/back")).Is("ok")
	gatewaytest.Equal(t, "the credential on the way back", api.Take(2)[1].Header.Get("Authorization"), "")
	get(gatewaytest.Answering(301, "", "", "Location", "/v1/new")).Is("ok")
	gatewaytest.Equal(t, "the credential within the origin", api.Take(2)[1].Header.Get("Authorization"), "Bearer "+restSecret)
	elsewhere.Take(1)
	get(gatewaytest.Answering(302, "", "", "Location", elsewhere.URL+"/?t="+restSecret)).Is("error").Says("would be given the credential")
	client.Call("api__post", serve(gatewaytest.Answering(307, "", "", "Location", elsewhere.URL))).Is("error").
		Says("HTTP 307", "not sent on")
	// The same server under a name that the manifest does not have is a private address that was learned.
	get(gatewaytest.Answering(302, "", "", "Location", strings.Replace(elsewhere.URL, "127.0.0.1", "localhost", 1))).Is("error").
		Says("egress.allow")
	elsewhere.Take(0)
	api.Take(3)
	api.Handle("/v1/gone", http.NotFoundHandler())
	client.Call("api__post", serve(gatewaytest.Answering(303, "", "", "Location", "/v1/gone"))).Is("ok", "result_withheld").
		Says("Do not send it again")
	gatewaytest.Equal(t, "the request after a 303", api.Take(2)[1].Line, "GET /v1/gone")

	// A write that may have arrived is sent once, over a connection that has been used too.
	for _, tool := range []string{"post", "touch", "auth_revoke"} {
		client.Call("api__get", `{"what": "warm"}`).Is("ok")
		client.Call("api__"+tool, serve(func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) })).Is("unknown")
		api.Take(2)
	}
	for _, status := range []int{502, 503, 504} {
		client.Call("api__post", serve(gatewaytest.Answering(status, "text/plain", "upstream"))).Is("unknown").
			Says(fmt.Sprint(status), "do not send it again")
		get(gatewaytest.Answering(status, "text/plain", "upstream", "Retry-After", "9")).Is("error").
			Says(fmt.Sprint(status), "upstream", "Retry-After: 9")
		api.Take(2)
	}
	client.Call("api__post", serve(gatewaytest.Answering(422, "application/json", `{"error":"no title"}`))).Is("error").
		Says("HTTP 422", "no title")

	// Kinds of reply.
	r := get(gatewaytest.Answering(200, "application/json", "\ufeff{\n \"id\": 12345678901234567890.0\n}")).Is("ok")
	gatewaytest.Equal(t, "JSON", string(r.Structured)+r.Text, strings.Repeat(`{"id":12345678901234567890.0}`, 2))
	r = get(gatewaytest.Answering(200, "application/vnd.x+json", `[1]`, "Link", `<?page=2>; rel="next"`)).Is("ok").
		Says("[1]", "Link: <?page=2>")
	gatewaytest.Contains(t, string(r.Structured), `"result":[1]`, "page=2")
	gatewaytest.Equal(t, "structured content of broken JSON",
		len(get(gatewaytest.Answering(200, "application/json", `{"a":1,"a":`)).Is("ok").Says(`{"a":1,"a":`).Structured), 0)
	get(gatewaytest.Answering(204, "", "")).Is("ok").Says("HTTP 204")
	get(gatewaytest.Answering(200, "text/csv; charset=ISO-8859-1", "caf\xe9")).Is("ok").Says("café")
	gatewaytest.Contains(t, get(gatewaytest.Answering(200, "image/png", "\x89PNG")).Is("ok").JSON, `"type":"image"`, encoded("\x89PNG"))
	gatewaytest.Contains(t, get(gatewaytest.Answering(200, "application/pdf", "%PDF\xff"+restSecret, "Content-Disposition",
		`attachment; filename="a b.pdf"`)).Is("ok").JSON, `"type":"resource"`, "a%20b.pdf", encoded("%PDF\xff[redacted]"))
	for _, h := range []http.HandlerFunc{
		gatewaytest.Answering(200, "application/json", `{"t":"\u00733cr3t\/Key+4711\u0026more"}`),
		gatewaytest.Answering(200, "text/html", "<b>s3cr3t/Key+4711&amp;more</b>"),
		gatewaytest.Answering(200, "text/plain; charset=utf-16le", strings.Join(strings.Split(restSecret, ""), "\x00")+"\x00"),
		gatewaytest.Answering(200, "application/json", "{}", "Link", "<?key=s3cr3t%2FKey%2B4711%26more>"),
		gatewaytest.Answering(400, "text/plain", "bad key "+restSecret),
	} {
		gatewaytest.Lacks(t, "the result", get(h).Says("[redacted]").JSON, "4711")
	}

	// A reply that is too large, and both ways to ask for less.
	large := `{"items":[` + strings.Repeat(`{"id":1,"text":"`+strings.Repeat("é", 500)+`"},`, 150) + `{"id":2}]}`
	args := serve(gatewaytest.Answering(200, "application/json", large))
	r = client.Call("api__get", args).Is("ok").Says("was cut", "gatehouse_part", "per_page")
	gatewaytest.Equal(t, "structured content of a cut reply", len(r.Structured), 0)
	_, first, _ := strings.Cut(r.Text, "\n") // after the note
	with := func(part string) string { return strings.TrimSuffix(args, "}") + `, "gatehouse_part": ` + part + "}" }
	client.Call("api__get", with(`{"fields": ["`+strings.Repeat("a.", 5000)+`"]}`)).Is("denied").Says("longer than 8192 bytes")
	offset := fmt.Sprintf(`{"offset": %d}`, len(first))
	_, second, _ := strings.Cut(client.Call("api__get", with(offset)).Is("ok").Text, "\n")
	gatewaytest.Equal(t, "whether the parts make the whole", first+second == large && strings.Contains(r.Text, offset), true)
	r = client.Call("call_connector", `{"tool": "api.get", "args": `+with(`{"fields": ["items.id"]}`)+`}`).Is("ok")
	gatewaytest.Equal(t, "the selection", string(r.Structured), `{"items":[`+strings.Repeat(`{"id":1},`, 150)+`{"id":2}]}`)
	client.Call("api__post", args).Is("ok").Says("was cut", "do not send it again")
}

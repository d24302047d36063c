package openapi_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"gatehouse/server/gateway/gatewaytest"
)

const smallSpec = `{"openapi":"3.0.3","paths":{"/notes":{"get":{"operationId":"list"}}}}`

func aliasBomb() string {
	text := "openapi: 3.0.3\na0: &a0 [x, x]\n"
	for i := range 40 {
		text += fmt.Sprintf("a%d: &a%[1]d [*a%d, *a%[2]d]\n", i+1, i)
	}
	return text
}

// referenceBomb has 5,000 operations that share 5,000 parameters.
func referenceBomb() string {
	var parameters, paths []string
	for i := range 5000 {
		parameters = append(parameters, fmt.Sprintf(`{"name":"p%d","in":"query"}`, i))
		paths = append(paths, fmt.Sprintf(`"/%d":{"$ref":"#/x"}`, i))
	}
	return `{"openapi":"3.0.3","x":{"get":{"parameters":[` + strings.Join(parameters, ",") + `]}},"paths":{` +
		strings.Join(paths, ",") + `}}`
}

func TestABadSpecTakesOnlyItsOwnConnector(t *testing.T) {
	t.Parallel()
	specs := map[string]struct{ text, problem string }{
		"comma.json":   {"{\n\"openapi\": \"3.0.3\"\n\"paths\": {}}", "comma.json:3:1: this is not valid JSON"},
		"tab.yaml":     {"openapi: 3.0.3\npaths:\n\t/a: {}\n", "tab.yaml:3: this is not valid YAML"},
		"page.json":    {"<!doctype html>", "page.json is a web page"},
		"postman.json": {`{"info":{},"item":[]}`, "provider: postman"},
		"large.json":   {smallSpec + strings.Repeat(" ", 1<<20), "large.json takes the spec past the limit of 1.0 MiB; raise --max-spec"},
		"aliases.yaml": {aliasBomb(), "its aliases blow up"},
		"refs.json":    {referenceBomb(), "its references blow up"},
	}
	api := newAPI(t)
	manifest := allowAll + api.connector("good", "good.json")
	slug := strings.NewReplacer(".", "-").Replace
	for name := range specs {
		manifest += api.connector(slug(name), name)
	}
	g := gatewaytest.New(t, manifest)
	g.Settings.MaxSpec = 1 << 20
	g.WriteFile("good.json", smallSpec)
	for name, s := range specs {
		g.WriteFile(name, s.text)
	}
	client := g.Start().Raw(g.Token().Secret, gatewaytest.Modern)
	call(client, "good.list", `{}`).Is("ok")
	for name, s := range specs {
		gatewaytest.Contains(t, show(t, g, slug(name)).Problem, s.problem)
	}
	call(client, "good.list", `{}`).Is("ok")
}

func TestTheLastGoodImportOutlastsItsHost(t *testing.T) {
	t.Parallel()
	var failing atomic.Value // the path that is down
	failing.Store("")
	files := map[string]string{
		"/v1/spec.yaml":        "openapi: 3.1.0\npaths:\n  /notes: {$ref: parts/notes.yaml}\n",
		"/v1/parts/notes.yaml": "post: {operationId: add, requestBody: {$ref: '../shared.json#/body'}}",
		"/v1/shared.json":      `{"body":{"content":{"application/json":{"schema":{"required":["text"]}}}}}`,
	}
	host := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch r.URL.Path {
		case failing.Load().(string):
			w.WriteHeader(http.StatusBadGateway)
		case "/latest":
			http.Redirect(w, r, "/v1/spec.yaml", http.StatusFound)
		default:
			fmt.Fprint(w, files[r.URL.Path])
		}
	}))
	defer host.Close()
	g := gatewaytest.Start(t, allowAll+newAPI(t).connector("notes", host.URL+"/latest"))
	token := g.Token().Secret
	works := func(problem string) {
		t.Helper()
		gatewaytest.Contains(t, show(t, g, "notes").Problem, problem)
		client := g.Raw(token, gatewaytest.Modern)
		call(client, "notes.add", `{"body":{"text":"a"}}`).Is("ok")
		call(client, "notes.add", `{"body":{}}`).Is("denied", "invalid_arguments")
	}
	works("")
	failing.Store("/v1/shared.json")
	works("shared.json")
	g.Restart()
	works("shared.json")
	host.Close()
	g.Restart()
	works("/latest")
}

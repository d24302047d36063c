package conformance

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"

	"gatehouse/conformance/harness"
	"gatehouse/server/gateway/gatewaytest"
)

const shopKey = "{type: apiKey, in: header, name: Shop-Key}"

func shopSpec(server, scheme, security string) string {
	servers := ""
	if server != "" {
		servers = "{url: '" + server + "/v1'}"
	}
	return fmt.Sprintf(`openapi: 3.0.3
info: {title: Shop, version: "1"}
servers: [%s]
security: [%s]
components: {securitySchemes: {key: %s}}
paths:
  /orders:
    get: {operationId: list, responses: {200: {description: ok}}}
    post: {operationId: create, responses: {200: {description: ok}}}
    put: {operationId: broken, parameters: [{$ref: "#/components/parameters/gone"}], responses: {200: {description: ok}}}
`, servers, security, scheme)
}

func TestShowReportsALongImport(t *testing.T) {
	t.Parallel()
	release := make(chan struct{})
	host := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		select {
		case <-release:
			fmt.Fprint(w, shopSpec("http://"+r.Host, shopKey, "{key: []}"))
		case <-r.Context().Done():
		}
	}))
	t.Cleanup(host.Close)
	show := harness.Start(
		t,
		"connectors: [{slug: shop, provider: openapi, spec: '"+host.URL+"'}]",
	).Command(
		"connectors",
		"show",
		"shop",
		"--json",
	)
	show.Expect(`Importing the actions of shop: \d+s`)
	close(release)
	equal(t, "the exit code", show.Wait(), 0)
	equal(t, "the actions", len(gatewaytest.Decode[struct {
		Actions []any `json:"actions"`
	}](t, show.Stdout()).Actions), 2)
}

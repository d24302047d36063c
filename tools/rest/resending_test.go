package rest_test

import (
	"io"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"

	"gatehouse/server/gateway/gatewaytest"
)

func TestAnAPIWriteIsReportedAsItWent(t *testing.T) {
	t.Parallel()
	var mutations atomic.Int32
	api := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch r.URL.Path {
		case "/graphql":
			mutations.Add(1)
			w.WriteHeader(http.StatusUnauthorized)
			_, _ = io.WriteString(w, `{"data":{"add":{"owner":null}},"errors":[{"message":"sign in","path":["add","owner"]}]}`)
		case "/orders":
			http.Redirect(w, r, "/login", http.StatusFound)
		default:
			_, _ = io.WriteString(w, "<html><body>Please sign in</body></html>")
		}
	}))
	t.Cleanup(api.Close)
	g := gatewaytest.New(t, gatewaytest.AllowAll+`
connectors:
  - {slug: shop, provider: http, base_url: `+api.URL+`, routes: [{name: order, method: POST, path: /orders}]}
  - {slug: books, provider: graphql, endpoint: `+api.URL+`/graphql, spec: books.graphql}`)
	g.WriteFile("books.graphql", "type Query {book: Book} type Mutation {add: Book} type Book {owner: String}")
	client := g.Start().Connect(g.Token().Secret, gatewaytest.Modern)
	answer := client.Call("books__mutation_add", `{}`).String()
	gatewaytest.Lacks(t, "the answer", answer, "Not run", "Nothing was changed", "safe to try again")
	gatewaytest.Equal(t, "the mutations", mutations.Load(), 1)
	client.Call("shop__order", `{}`).Is("unknown")
}

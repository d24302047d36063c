package demo

import (
	"crypto/subtle"
	"net/http"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// Systems serves each of the manifest's connectors at /SLUG. Those in [Accounts] admit only this bearer token.
func Systems(token string) http.Handler {
	mux := http.NewServeMux()
	mux.Handle("/helpdesk", HelpDesk(token))
	mux.Handle("/payroll", payroll(token))
	mux.Handle("/web", web())
	return mux
}

// Accounts returns the label of the shared account that each connector with a credential needs, by slug.
func Accounts() map[string]string {
	return map[string]string{"helpdesk": "support-team", "payroll": "finance-team"}
}

func serve(server *mcp.Server) http.Handler {
	return mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, &mcp.StreamableHTTPOptions{Stateless: true})
}

func requireToken(token string, next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if subtle.ConstantTimeCompare([]byte(r.Header.Get("Authorization")), []byte("Bearer "+token)) != 1 {
			w.Header().Set("WWW-Authenticate", "Bearer")
			http.Error(w, "This server needs its API token.", http.StatusUnauthorized)
			return
		}
		next.ServeHTTP(w, r)
	})
}

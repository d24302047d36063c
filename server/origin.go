package server

import (
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"gatehouse/internal/weburl"
)

// parseOrigins reads the value of --allowed-origins, and spells each origin as a browser does.
func parseOrigins(given []string) ([]string, error) {
	var origins []string
	for _, origin := range given {
		u, err := url.Parse(strings.TrimSpace(origin))
		if err != nil || u.Host == "" || strings.Trim(u.Path, "/") != "" || strings.Contains(u.Host, "*") {
			return nil, fmt.Errorf("--allowed-origins: %q is not an origin: write it like https://app.example.com", origin)
		}
		origins = append(origins, weburl.Origin(u))
	}
	return origins, nil
}

// checkHostAndOrigin keeps a web page from reaching a server on its visitor's machine, directly or by DNS rebinding
// (MCP 2026-07-28, Streamable HTTP, "Security & Endpoint"). It returns the text of a refusal, or "" if the request
// may go on. It also reports whether the request comes from one of the other origins that are allowed.
func (s *Server) checkHostAndOrigin(r *http.Request) (crossOrigin bool, refusal string) {
	// The server answers for its public host, and for any loopback host besides.
	viaLoopback := false
	if r.Host != s.public.Host {
		host := url.URL{Scheme: s.public.Scheme, Host: r.Host}
		viaLoopback = weburl.IsLoopback(host.Hostname())
		if !viaLoopback && !weburl.SameOrigin(&host, s.public) {
			return false, fmt.Sprintf("This server does not answer for the host %.100q. "+
				"Use its public address, or start it with that one as --public-url.", r.Host)
		}
	}

	origins := r.Header["Origin"]
	if len(origins) == 0 {
		return false, ""
	}
	origin := strings.ToLower(origins[0])
	switch {
	case origin == weburl.Origin(s.public), viaLoopback && origin == "http://"+strings.ToLower(r.Host):
		return false, ""
	case slices.Contains(s.opts.AllowedOrigins, origin):
		return true, ""
	}
	return false, fmt.Sprintf("Requests from the origin %.100q are not allowed. Add it to --allowed-origins if you trust it.", origins[0])
}

// allowCORS lets a page of the request's origin read the reply. It leaves out Access-Control-Allow-Credentials,
// so that the page can use tokens and never cookies.
func allowCORS(w http.ResponseWriter, r *http.Request) {
	h := w.Header()
	h.Add("Vary", "Origin")
	h.Set("Access-Control-Allow-Origin", r.Header.Get("Origin"))
	h.Set("Access-Control-Expose-Headers", "Mcp-Session-Id, WWW-Authenticate, Retry-After")
}

// answerPreflight answers the OPTIONS request with which a browser asks what another origin may send.
func answerPreflight(w http.ResponseWriter, r *http.Request) {
	h := w.Header()
	h.Set("Access-Control-Allow-Methods", "GET, POST, PUT, PATCH, DELETE")
	h.Set("Access-Control-Allow-Headers", r.Header.Get("Access-Control-Request-Headers"))
	h.Set("Access-Control-Max-Age", "600")
	w.WriteHeader(http.StatusNoContent)
}

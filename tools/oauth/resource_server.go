package oauth

import (
	"context"
	"net/http"

	"gatehouse/policy/manifest"
	"gatehouse/tools"
)

// A ResourceServer is a downstream, as far as signing in to it goes (RFC 6749, section 1.1).
type ResourceServer struct {
	// Name tells downstreams apart across restarts, and URL is the protected resource.
	Name, URL string
	// Settings take the place of what discovery would learn.
	Settings manifest.OAuth
	// Learned is set where any issuer or token endpoint in Settings comes from an API's spec, and not from the manifest.
	Learned bool
	// HTTP is a guarded client, which follows no redirects.
	HTTP *http.Client
	// Challenge returns what the downstream answers to a request with no credential.
	Challenge func(context.Context) (Challenge, error)
	// NewCredential makes the credential that carries an access token.
	NewCredential func(token string) (*tools.Credential, error)
	// RedirectURL is this downstream's alone, so that one server cannot have another's
	// code delivered to it (RFC 9700, section 4.4.2.2).
	RedirectURL string
	// DocumentURL is where [Document] is served, or "" if that is not over https.
	DocumentURL string
}

// A transportFunc is a function as an [http.RoundTripper].
type transportFunc func(*http.Request) (*http.Response, error)

func (f transportFunc) RoundTrip(req *http.Request) (*http.Response, error) { return f(req) }

// clientWith returns the downstream's HTTP client with another transport, for a library whose requests we must see or change.
func (s *ResourceServer) clientWith(transport transportFunc) *http.Client {
	return &http.Client{Transport: transport, CheckRedirect: s.HTTP.CheckRedirect}
}

package oauth

import (
	"cmp"
	"context"
	"errors"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/modelcontextprotocol/go-sdk/auth"
	"github.com/modelcontextprotocol/go-sdk/oauthex"

	"gatehouse/internal/egress"
	"gatehouse/internal/weburl"
	"gatehouse/tools"
)

// maxReply bounds a metadata document or a token reply, in bytes.
const maxReply = 1 << 20

// ErrNotOffered means that a downstream names no authorization server.
var ErrNotOffered error = &Error{
	text: "it names no authorization server: give its issuer or token_endpoint under auth.oauth in the manifest",
}

// A Challenge is what a 401 or a 403 says of the token that it wants.
type Challenge struct {
	MetadataURL string
	Scopes      []string
}

// ChallengeOf reads a refusal's WWW-Authenticate headers.
func ChallengeOf(resp *http.Response) Challenge {
	challenges, _ := oauthex.ParseWWWAuthenticate(resp.Header.Values("Www-Authenticate")) // a malformed one says nothing
	for _, c := range challenges {
		if c.Scheme == "bearer" {
			return Challenge{MetadataURL: c.Params["resource_metadata"], Scopes: strings.Fields(c.Params["scope"])}
		}
	}
	return Challenge{}
}

// A Server is a site's authorization server. Its Issuer is "" where the manifest gives only endpoints.
type Server struct {
	oauthex.AuthServerMeta
	// Resource and Scopes are what to ask it for. Either may be empty.
	Resource string
	Scopes   []string
}

// Discover finds the site's authorization server. Its errors are of type *Error.
func (s *Site) Discover(ctx context.Context) (*Server, error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	given := s.Settings
	challenge, silence := s.Challenge(ctx)
	resource, err := s.describe(ctx, challenge)
	if err != nil && given.Issuer == "" && given.TokenEndpoint == "" {
		return nil, err
	}
	server := &Server{Resource: resource.Resource}
	for _, scopes := range [][]string{given.Scopes, challenge.Scopes, resource.ScopesSupported} {
		if len(server.Scopes) == 0 {
			server.Scopes = scopes
		}
	}
	// A token endpoint in the manifest is not mixed with those of a server that it does not name.
	if given.Issuer != "" || given.TokenEndpoint == "" {
		err := s.learn(ctx, server, resource.AuthorizationServers)
		if errors.Is(err, ErrNotOffered) && silence != nil {
			return nil, failf("%v", silence)
		}
		if err != nil && given.TokenEndpoint == "" {
			return nil, err
		}
	}
	server.Issuer = cmp.Or(server.Issuer, given.Issuer)
	server.AuthorizationEndpoint = cmp.Or(given.AuthorizationEndpoint, server.AuthorizationEndpoint)
	server.TokenEndpoint = cmp.Or(given.TokenEndpoint, server.TokenEndpoint)
	server.RegistrationEndpoint = cmp.Or(given.RegistrationEndpoint, server.RegistrationEndpoint)
	server.RevocationEndpoint = cmp.Or(given.RevocationEndpoint, server.RevocationEndpoint)
	if given.AuthMethod != "" {
		server.TokenEndpointAuthMethodsSupported = []string{given.AuthMethod}
	}
	return server, nil
}

// learn reads the authorization server's own metadata.
func (s *Site) learn(ctx context.Context, server *Server, named []string) error {
	issuer := s.Settings.Issuer
	if issuer == "" && len(named) > 0 {
		issuer = named[0]
	}
	// Servers from before resource metadata are their own issuer, if they have one.
	meta, err := auth.GetAuthServerMetadata(ctx, cmp.Or(issuer, originOf(s.URL)), s.through(s.follow))
	switch {
	case meta == nil && issuer == "":
		return ErrNotOffered
	case err != nil:
		return failf("the metadata of its authorization server, %.200s, cannot be used: %s", issuer, tools.Excerpt([]byte(err.Error())))
	case meta == nil || meta.TokenEndpoint == "":
		return failf("its authorization server, %.200s, publishes no endpoints: give them under auth.oauth in the manifest", issuer)
	}
	if strings.HasPrefix(meta.TokenEndpoint, "https:") && !strings.HasPrefix(meta.RevocationEndpoint, "https:") {
		meta.RevocationEndpoint = "" // the SDK lets this one endpoint drop TLS
	}
	server.AuthServerMeta = *meta
	server.Resource = cmp.Or(server.Resource, s.URL)
	return nil
}

func (s *Site) follow(req *http.Request) (*http.Response, error) { return egress.Follow(s.HTTP, req) }

// describe returns the downstream's resource metadata (RFC 9728), which is empty if it has none.
// The SDK's reader wants the resource spelled exactly as the URL, which many servers do not do.
func (s *Site) describe(ctx context.Context, challenge Challenge) (none oauthex.ProtectedResourceMetadata, failure error) {
	own, err := url.Parse(s.URL)
	if err != nil {
		return none, failf("its address is not a URL")
	}
	root := weburl.Origin(own) + "/.well-known/oauth-protected-resource"
	for _, address := range slices.Compact([]string{challenge.MetadataURL, root + strings.TrimSuffix(own.EscapedPath(), "/"), root}) {
		if address == "" || own.Scheme == "https" && !strings.HasPrefix(address, "https:") {
			continue
		}
		var found oauthex.ProtectedResourceMetadata
		switch err := s.getJSON(ctx, address, &found); {
		case err != nil && address == challenge.MetadataURL:
			failure = failf("its resource metadata at %.200s cannot be read: %s", address, tools.Excerpt([]byte(err.Error())))
		case err != nil || found.Resource == "":
		case !covers(found.Resource, own):
			return none, failf(
				"its metadata describes another resource, %.200s, so a token for that is not sent to it: check the connector's address in the manifest",
				found.Resource,
			)
		default:
			return found, nil
		}
	}
	return none, failure
}

func (s *Site) getJSON(ctx context.Context, address string, into any) error {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return err
	}
	req.Header.Set("Accept", "application/json")
	resp, err := s.follow(req)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusOK {
		return errors.New(tools.Response{Response: resp}.Describe(nil))
	}
	return json.UnmarshalRead(io.LimitReader(resp.Body, maxReply), into)
}

// covers reports whether a resource is the URL itself or a folder above it.
func covers(resource string, own *url.URL) bool {
	u, err := url.Parse(resource)
	return err == nil && weburl.SameOrigin(u, own) && strings.HasPrefix(own.Path+"/", strings.TrimSuffix(u.Path, "/")+"/")
}

func originOf(address string) string {
	u, err := url.Parse(address)
	if err != nil {
		return address
	}
	return weburl.Origin(u)
}

// TakesClientCredentials reports whether the server may have that grant.
func (s *Server) TakesClientCredentials() bool {
	return s.Issuer == "" || s.AuthorizationEndpoint == "" || slices.Contains(s.GrantTypesSupported, "client_credentials")
}

package main

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"gatehouse/auth/oauthserver"
	"gatehouse/server/endpoint"
	"gatehouse/tools/oauth"
)

// A visit goes to the public URL as a new client does, with no token.
type visit struct {
	ctx    context.Context
	public string
}

// diagnoseWayIn follows a client from the public URL to the token endpoint, as far as the first failure.
func diagnoseWayIn(r *remote) []diagnosis {
	self, err := ask[serverMetadata](r, http.MethodGet, oauthserver.MetadataPath, nil)
	if err != nil {
		return []diagnosis{{"public URL", checkFailed, err.Error(), "Have the proxy pass on every path, /.well-known/ too."}}
	}
	ctx, cancel := context.WithTimeout(r.cmd.Context(), 20*time.Second)
	defer cancel()
	v := visit{ctx, self.Issuer}
	challenge, reached := v.knock()
	if reached.Status != checkOK {
		return []diagnosis{reached}
	}
	if err := v.discover(challenge); err != nil {
		return []diagnosis{
			reached,
			{
				"OAuth discovery",
				checkFailed,
				err.Error(),
				"Have the proxy pass on every path unchanged, /.well-known/ too, and the WWW-Authenticate header. Give every replica the same --public-url.",
			},
		}
	}
	return []diagnosis{reached, {"OAuth discovery", checkOK, "the challenge, both metadata documents and the token endpoint agree", ""}}
}

// knock asks for the MCP endpoint, and returns the headers of the 401 that should come back.
func (v visit) knock() (http.Header, diagnosis) {
	address := v.public + endpoint.Path
	reply, _, err := v.fetch(http.MethodPost, address)
	switch {
	case err != nil:
		return nil, diagnosis{"public URL", checkFailed, err.Error(), cmp.Or(certificateMend(err.Error()),
			"Check that the name resolves and that the proxy or tunnel is running, or correct --public-url.")}
	case reply.status == http.StatusUnauthorized:
		return reply.header, diagnosis{"public URL", checkOK, address + " answers, and asks for a token", ""}
	}
	mend := "Point the proxy at the server's --listen address, with no redirect and no sign-in of its own, or correct --public-url."
	if reply.status == http.StatusForbidden {
		mend = "Have the proxy pass on the client's Host header (in nginx: proxy_set_header Host $http_host), and let this path through."
	}
	return nil, diagnosis{
		"public URL",
		checkFailed,
		fmt.Sprintf("%s answers HTTP %d, where a client expects 401", address, reply.status),
		mend,
	}
}

func (v visit) discover(challenge http.Header) error {
	at := oauth.ChallengeOf(&http.Response{Header: challenge}).MetadataURL
	if !strings.HasPrefix(at, v.public+"/") {
		return fmt.Errorf("the 401's WWW-Authenticate header names no resource_metadata under %s", v.public)
	}
	var resource struct {
		Resource string   `json:"resource"`
		Servers  []string `json:"authorization_servers"`
	}
	if err := v.document(at, &resource); err != nil {
		return err
	}
	if resource.Resource != v.public+endpoint.Path || !slices.Contains(resource.Servers, v.public) {
		return fmt.Errorf("%s describes another server, %q", at, resource.Resource)
	}
	var server serverMetadata
	if err := v.document(v.public+oauthserver.MetadataPath, &server); err != nil {
		return err
	}
	if server.Issuer != v.public || server.Token != v.public+oauthserver.TokenPath {
		return fmt.Errorf("%s describes another issuer, %q", v.public+oauthserver.MetadataPath, server.Issuer)
	}
	reply, body, err := v.fetch(http.MethodPost, server.Token)
	if err != nil {
		return err
	}
	var refusal struct {
		Error string `json:"error"`
	}
	if json.Unmarshal(body, &refusal) != nil || refusal.Error == "" {
		return fmt.Errorf("%s answers HTTP %d, and not as a token endpoint does", server.Token, reply.status)
	}
	return nil
}

func (v visit) document(address string, into any) error {
	reply, body, err := v.fetch(http.MethodGet, address)
	if err != nil {
		return err
	}
	if reply.status != http.StatusOK || json.Unmarshal(body, into) != nil {
		return fmt.Errorf("%s answers HTTP %d, and not with its JSON document", address, reply.status)
	}
	return nil
}

// A replyHead is what comes before a reply's body.
type replyHead struct {
	status int
	header http.Header
}

// fetch follows no redirect, as some clients do not.
func (v visit) fetch(method, address string) (replyHead, []byte, error) {
	req, err := http.NewRequestWithContext(v.ctx, method, address, nil)
	if err != nil {
		return replyHead{}, nil, err
	}
	reply, err := http.DefaultTransport.RoundTrip(req)
	if err != nil {
		return replyHead{}, nil, fmt.Errorf("%s does not answer: %w", address, err)
	}
	defer reply.Body.Close()
	body, err := io.ReadAll(io.LimitReader(reply.Body, 1<<20))
	return replyHead{reply.StatusCode, reply.Header}, body, err
}

// certificateMend is the mend for a problem with a certificate, and "" for any other.
func certificateMend(problem string) string {
	if !strings.Contains(problem, "x509:") {
		return ""
	}
	return "Have it serve a current certificate for that name, with its whole chain. If a private CA issued it, name the CA's PEM file in SSL_CERT_FILE."
}

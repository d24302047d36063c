package onboard

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"

	"gatehouse/internal/rawjson"
	"gatehouse/tools"
	"gatehouse/tools/apps"
	"gatehouse/tools/oauth"
	"gatehouse/tools/spec"
)

// detect works out what is at an address, or checks that it is what it was said to be. All that
// it ever sends is a GET, MCP's handshake and lists, and GraphQL queries about the schema.
func (q *inquiry) detect(ctx context.Context, u *url.URL) error {
	if q.Provider == "openapi" || q.Provider == "postman" {
		return q.try(ctx, q.Provider, "")
	}
	q.assume("mcp", "") // for the client, which is the same for any provider
	page, err := q.fetch(ctx)
	if wasSlow(err) && q.Provider != "" {
		page = &reply{Response: &http.Response{StatusCode: http.StatusMethodNotAllowed}} // some servers leave a GET hanging
	} else if err != nil {
		return err
	}
	var unreadable error
	if q.Provider == "" && page.StatusCode == http.StatusOK && len(page.body) > 0 {
		var provider string
		provider, unreadable = q.readDocument(spec.Name(u), page.body)
		if provider != "" {
			return q.try(ctx, provider, "")
		}
	}
	// A file is never posted to.
	switch look := providerByLook(u); {
	case q.Provider != "" || look != "openapi" && look != "postman":
		return q.detectServer(ctx, u, page)
	case page.StatusCode == http.StatusUnauthorized:
		return errors.New(
			"it wants a credential (HTTP 401), and a spec is fetched without one: save it to a file beside the manifest, and add that",
		)
	}
	return cmp.Or(unreadable, explain(page, nil))
}

func (q *inquiry) detectServer(ctx context.Context, u *url.URL, page *reply) error {
	var asMCP error
	if q.Provider != "graphql" {
		asMCP = q.tryMCP(ctx, page)
		if asMCP == nil || wasSlow(asMCP) {
			return asMCP
		}
	}
	locked := errors.Is(asMCP, tools.ErrUnauthorized)
	if q.Provider == "mcp" && !locked && page.StatusCode != http.StatusUnauthorized {
		return fmt.Errorf("it does not answer as an MCP server (%w): check the address and the transport", asMCP)
	}
	answer, err := q.send(ctx, http.MethodPost, `{"query":"{__typename}"}`, maxReply, false)
	switch {
	case err != nil:
		return err
	case answer.StatusCode == http.StatusUnauthorized:
		return q.guessLocked(ctx, u, answer)
	case q.Provider != "mcp" && speaksGraphQL(u, answer):
		return q.tryGraphQL(ctx, answer)
	case page.StatusCode == http.StatusUnauthorized:
		return q.guessLocked(ctx, u, page)
	case locked: // it told MCP from other requests
		q.assume("mcp", q.Transport)
		q.Status, q.SignIn = NeedsAccount, q.signIn(ctx, oauth.Challenge{})
		return nil
	case answer.redirects():
		return explain(answer, asMCP)
	}
	return explain(page, asMCP)
}

// tryMCP tries Streamable HTTP before the older transport, as the specification has clients do.
func (q *inquiry) tryMCP(ctx context.Context, page *reply) error {
	err := q.try(ctx, "mcp", q.Transport)
	if err != nil && q.Transport == "" && (page.is("text/event-stream") || page.StatusCode == http.StatusNotAcceptable) {
		if q.try(ctx, "mcp", "sse") == nil {
			return nil
		}
	}
	return err
}

func typename(answer *reply) string {
	return rawjson.Fields(answer.body).Object("data").Text("__typename")
}

// speaksGraphQL wants more than a list of errors, which other APIs have too.
func speaksGraphQL(u *url.URL, answer *reply) bool {
	failed := rawjson.Fields(answer.body).Get("errors").Kind() == '['
	status := answer.StatusCode
	return typename(answer) != "" || failed && (status == http.StatusOK ||
		providerByLook(u) == "graphql" && (status == http.StatusBadRequest || status == http.StatusForbidden))
}

func (q *inquiry) tryGraphQL(ctx context.Context, answer *reply) error {
	err := q.try(ctx, "graphql", "")
	switch {
	case err == nil || wasSlow(err) || ctx.Err() != nil:
		return err
	case errors.Is(err, tools.ErrUnauthorized) || typename(answer) == "":
		q.Status = NeedsAccount
		q.SignIn = apps.Token
	default:
		q.Status = Incomplete
		q.note("It has no tools yet: %v.", err)
	}
	return nil
}

// guessLocked goes by how a server asks for a credential, and by its address.
func (q *inquiry) guessLocked(ctx context.Context, u *url.URL, refusal *reply) error {
	look := providerByLook(u)
	challenge := oauth.ChallengeOf(refusal.Response)
	signIn := q.signIn(ctx, challenge)
	provider := cmp.Or(q.Provider, look)
	bearer := strings.Contains(strings.ToLower(strings.Join(refusal.Header.Values("Www-Authenticate"), " ")), "bearer")
	if provider == "" && !bearer && signIn == apps.Token {
		return &ChoiceError{
			"provider",
			"it wants a credential (HTTP 401) before it will say what it is: if it is an MCP server or a GraphQL endpoint, say which",
		}
	}
	q.assume(cmp.Or(provider, "mcp"), q.transportByLook(u))
	q.Status = NeedsAccount
	q.SignIn = signIn
	if provider == "" && challenge.MetadataURL == "" {
		q.note("It says nothing without a credential, so it is taken for an MCP server by the way that it asks for one.")
	}
	return nil
}

func (q *inquiry) transportByLook(u *url.URL) string {
	if q.Transport == "" && ssePath.MatchString(u.Path) {
		return "sse"
	}
	return q.Transport
}

// signIn reads the server's OAuth metadata, and registers nothing.
func (q *inquiry) signIn(ctx context.Context, challenge oauth.Challenge) apps.SignIn {
	site := &oauth.Site{
		URL: q.source, HTTP: q.prober.Client(q.project, q.connector()),
		Challenge: func(context.Context) (oauth.Challenge, error) { return challenge, nil },
	}
	switch server, err := site.Discover(ctx); {
	case err != nil:
		return apps.Token
	case server.RegistrationEndpoint == "":
		return apps.OAuthClient
	}
	return apps.OAuth
}

// explain says why what answered is none of the things that can be added. AsMCP may be nil.
func explain(r *reply, asMCP error) error {
	const give = "give the address of an MCP server (it often ends in /mcp), a GraphQL endpoint, or an OpenAPI or Postman file"
	switch status := r.StatusCode; {
	case r.redirects():
		to := "another address"
		if next, err := r.Location(); err == nil && !HoldsCredential(spec.Name(next)) {
			to = spec.Name(next)
		}
		return fmt.Errorf("it redirects to %.200s: if that is the right address, add it instead", to)
	case status == http.StatusNotFound || status == http.StatusGone:
		return fmt.Errorf("nothing is there (HTTP %d): check the path, and %s", status, give)
	case status == http.StatusForbidden:
		return errors.New("it turns the request away (HTTP 403): check the address, and whether this machine may reach it")
	case status >= http.StatusInternalServerError || status == http.StatusTooManyRequests:
		return fmt.Errorf("it answered HTTP %d %s: try again later", status, http.StatusText(status))
	case status == http.StatusOK && r.is("text/html"):
		return errors.New("it is a web page: " + give + " itself, not a page about it")
	case status != http.StatusOK && asMCP != nil:
		return fmt.Errorf("it is nothing that Gatehouse knows (as an MCP server, %w): %s", asMCP, give)
	}
	return errors.New("it is nothing that Gatehouse knows: " + give)
}

package auth

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/base64"
	"net/http"
	"net/url"
	"strings"
	"time"

	"gatehouse/internal/audit"
	"gatehouse/internal/errkind"
	"gatehouse/policy"
)

const codeTTL = 5 * time.Minute

// An Authorization is a client's valid request for a person's consent. All of
// its state is its query string, which is parsed afresh at each step.
type Authorization struct {
	// ClientName is what the client calls itself: untrusted text.
	ClientName string
	// Publisher is the host of the client's metadata document, which is the one
	// thing known about it. It is empty for a client that registered itself.
	Publisher string
	// Redirect is where the answer goes.
	Redirect *url.URL

	clientID, redirectURI, state, challenge string
	client                                  *client
}

// Loopback reports whether the answer goes to a program on the person's computer.
func (a *Authorization) Loopback() bool { return isPlainLocalhost(a.Redirect) }

// CommandLine reports whether the request is for the REST API, in every project, and not for MCP.
func (a *Authorization) CommandLine() bool { return a.clientID == CommandLineClient }

// An AuthorizationError is a fault in a request that can be reported to its
// client. Anyone can register any https address, so a browser that was sent
// there unasked would make this server an open redirector.
type AuthorizationError struct {
	Request *Authorization
	// URL gives the error to the client.
	URL   string
	cause *oauthError
}

func (e *AuthorizationError) Error() string { return e.cause.Error() }
func (e *AuthorizationError) Unwrap() error { return e.cause }

// ParseAuthorization checks the query of an authorization request that r brought.
// Once the client and its redirect are known to be good, a fault is an
// [*AuthorizationError].
func (s *Service) ParseAuthorization(r *http.Request, query string) (*Authorization, error) {
	params, err := url.ParseQuery(query)
	if err != nil || params.Get("client_id") == "" {
		return nil, errkind.Errorf(errkind.ErrInvalid, "this link is incomplete: start signing in again from your MCP client")
	}
	if err := checkRepeats(params); err != nil {
		return nil, err
	}
	a := &Authorization{clientID: params.Get("client_id"), state: params.Get("state"), challenge: params.Get("code_challenge")}
	if isDocumentURL(a.clientID) {
		a.client, err = s.documentClient(r, a.clientID)
	} else {
		a.client, err = s.knownClient(r.Context(), a.clientID)
	}
	if err != nil {
		return nil, err
	}
	var registered bool
	a.redirectURI, registered = a.client.redirectFor(params.Get("redirect_uri"))
	a.Redirect, err = parseRedirect(a.redirectURI)
	if err != nil || !registered {
		return nil, errkind.Errorf(
			errkind.ErrInvalid,
			"the client's redirect_uri is missing or is not one that it registered: remove the server from the client and add it again",
		)
	}
	if document, err := url.Parse(a.clientID); err == nil {
		a.Publisher = document.Host
	}
	a.ClientName = cmp.Or(a.client.Name, a.Publisher, "Unnamed client")
	if fault := s.checkAuthorization(params); fault != nil {
		return nil, &AuthorizationError{Request: a, URL: s.errorURL(a, fault), cause: fault}
	}
	return a, nil
}

func (s *Service) checkAuthorization(params url.Values) *oauthError {
	challenge, err := base64.RawURLEncoding.DecodeString(params.Get("code_challenge"))
	switch {
	case params.Get("response_type") == "":
		return oauthErrorf("invalid_request", "response_type is missing: send response_type=code")
	case params.Get("response_type") != "code":
		return oauthErrorf("unsupported_response_type", "only response_type=code is supported")
	case params.Get("code_challenge_method") != "S256" || err != nil || len(challenge) != sha256.Size:
		return oauthErrorf(
			"invalid_request",
			"PKCE is required: send code_challenge_method=S256 and a code_challenge of 43 base64url characters",
		)
	}
	return s.checkResource(params["resource"])
}

// A Choice is what a person settles when they consent.
type Choice struct {
	// Project has its actions published to the client. It may be left out by a
	// person who can open only one.
	Project string
	// Agent, if set, narrows the client to that agent's grant.
	Agent string
}

// Approve records a person's consent and returns the URL that gives the client its code.
func (s *Service) Approve(ctx context.Context, a *Authorization, person *policy.Caller, choice Choice) (string, error) {
	t := Token{ID: newID(), Kind: ClientToken, Name: a.ClientName, Audience: API, CreatedBy: person.Name(), Created: time.Now().UTC()}
	// The client is stored under a hash of its id. Its name and redirects are in that, the grant and two records.
	if err := s.admitGrant(person, 4*len(a.ClientName+strings.Join(a.client.RedirectURIs, ""))); err != nil {
		return "", err
	}
	if a.CommandLine() {
		if len(s.Projects(person)) == 0 {
			return "", errNoProject(person)
		}
	} else {
		m, err := s.chooseProject(person, choice.Project)
		if err != nil {
			return "", err
		}
		if choice.Agent != "" {
			if err := checkAgent(m, choice.Agent); err != nil {
				return "", err
			}
		}
		if err := s.keepClient(ctx, a.clientID, a.client); err != nil {
			return "", err
		}
		t.Audience = MCP
		t.Project = m.Project
		t.Agent = choice.Agent
	}
	code := formatToken(codeToken, t.ID, randomSecret())
	g := &grant{Token: t, User: person.User, OAuth: &oauthGrant{
		Client: hash(a.clientID), RedirectURI: a.redirectURI, Challenge: a.challenge, Code: hash(code),
	}}
	if err := s.saveGrant(ctx, "consent_given", person, g, t.Created.Add(codeTTL)); err != nil {
		return "", err
	}
	return s.answerURL(a, url.Values{"code": {code}}), nil
}

// Deny records a person's refusal and returns the URL that tells the client.
// person is nil, and nothing is recorded, if they have not signed in.
func (s *Service) Deny(a *Authorization, person *policy.Caller) (_ string, err error) {
	if person != nil {
		err = s.audit.FailedAttempt(audit.Event{
			Kind: "consent_denied", Actor: person.Name(), Client: a.ClientName,
			Detail: map[string]string{"redirect_uri": a.redirectURI},
		})
	}
	return s.errorURL(a, oauthErrorf("access_denied", "the person declined to connect this client")), err
}

func (s *Service) errorURL(a *Authorization, e *oauthError) string {
	return s.answerURL(a, url.Values{"error": {e.Code}, "error_description": {e.Description}})
}

// answerURL adds params, the state and the issuer (RFC 9207) to the redirect,
// whose own query is kept as it is.
func (s *Service) answerURL(a *Authorization, params url.Values) string {
	params.Set("iss", s.opts.PublicURL)
	if a.state != "" {
		params.Set("state", a.state)
	}
	if strings.Contains(a.redirectURI, "?") {
		return a.redirectURI + "&" + params.Encode()
	}
	return a.redirectURI + "?" + params.Encode()
}

package auth

import (
	"context"
	"errors"
	"fmt"
	"time"

	"gatehouse/auth/internal/secrets"
	"gatehouse/internal/audit"
	"gatehouse/internal/errkind"
	"gatehouse/internal/store"
	"gatehouse/policy"
)

const (
	// codeTTL is within the ten minutes that RFC 6749, section 4.1.2, recommends as the most.
	codeTTL = 5 * time.Minute
	// idleTTL is how long a client stays connected without refreshing.
	idleTTL = 90 * 24 * time.Hour

	// RFC 7636, section 4.1, fixes the length of a PKCE verifier.
	minVerifier = 43
	maxVerifier = 128
)

var (
	errDeadGrant = errkind.Errorf(errkind.ErrUnauthenticated,
		"the code or refresh token is unknown, expired or revoked: sign in again")
	errReplayed = errkind.Errorf(errkind.ErrUnauthenticated,
		"the code or refresh token was used before, so this client has been disconnected: sign in again")
)

// Consents holds people's consents to OAuth clients, and issues their codes and tokens.
// It does not check who a client is: package oauthserver does that before it passes on a client's id.
type Consents struct {
	grants   *grantTable
	callers  *Callers
	projects Projects
	refresh  refreshChain
	audit    *audit.Log
}

// A ConsentRequest is what a client asks a person for.
type ConsentRequest struct {
	ClientID string
	// ClientName is untrusted text.
	ClientName string
	// ClientBytes is the size of the text that the client chose, which counts against what the person may store.
	ClientBytes int
	RedirectURI string
	// Challenge is PKCE's code_challenge, made with S256.
	Challenge string
	// Audience is API for the command line, whose token is for all of the person's projects, and otherwise MCP.
	Audience Audience
}

// A Choice is what a person settles when they consent to an MCP client.
type Choice struct {
	// Project has its actions published to the client. It may be left out by a person who can open only one.
	Project string
	// Agent, if set, narrows the client to what that agent may do.
	Agent string
}

// An AllowedConsent is a consent that its person may give. Only [Consents.Check] can make one.
type AllowedConsent struct {
	person  *policy.Caller
	token   Token
	request ConsentRequest
}

// Check says whether a person may give this consent, and counts it against what they may store.
func (c *Consents) Check(person *policy.Caller, req ConsentRequest, choice Choice) (*AllowedConsent, error) {
	// The client's text is stored four times: in the client, the grant, and the audit records of its start and its end.
	if err := c.grants.admit(person, 4*req.ClientBytes); err != nil {
		return nil, err
	}
	token := Token{
		ID: secrets.NewID(), Kind: ClientToken, Name: req.ClientName, Audience: req.Audience,
		CreatedBy: person.Name(), Created: time.Now().UTC(),
	}
	if req.Audience == API {
		if len(c.projects.OpenTo(person)) == 0 {
			return nil, errNoProject(person)
		}
		return &AllowedConsent{person: person, token: token, request: req}, nil
	}
	project, err := c.projects.choose(person, choice.Project)
	if err != nil {
		return nil, err
	}
	if choice.Agent != "" {
		if err := checkAgent(project, choice.Agent); err != nil {
			return nil, err
		}
	}
	token.Project = project.Project
	token.Agent = choice.Agent
	return &AllowedConsent{person: person, token: token, request: req}, nil
}

// Give records and stores a consent, and returns the authorization code for its client.
func (c *Consents) Give(ctx context.Context, consent *AllowedConsent) (code string, err error) {
	code = secrets.FormatToken(codeKind, consent.token.ID, secrets.New())
	g := &grant{Token: consent.token, User: consent.person.User, OAuth: &oauthGrant{
		Client:      secrets.Hash(consent.request.ClientID),
		RedirectURI: consent.request.RedirectURI,
		Challenge:   consent.request.Challenge,
		Code:        secrets.Hash(code),
	}}
	if err := c.grants.save(ctx, "consent_given", consent.person, g, g.Token.Created.Add(codeTTL)); err != nil {
		return "", err
	}
	return code, nil
}

// Deny records that a person refused a client.
func (c *Consents) Deny(person *policy.Caller, req ConsentRequest) error {
	return c.audit.FailedAttempt(audit.Event{
		Kind: "consent_denied", Actor: person.Name(), Client: req.ClientName,
		Detail: map[string]string{"redirect_uri": req.RedirectURI},
	})
}

// RedeemCode trades an authorization code for a client's first tokens (RFC 6749, section 4.1.3). redirectURI may
// be empty, since PKCE already ties the code to its request. A refusal is [errkind.ErrUnauthenticated].
func (c *Consents) RedeemCode(ctx context.Context, clientID, code, verifier, redirectURI string) (IssuedTokens, error) {
	return c.exchange(ctx, clientID, code, func(o *oauthGrant) (IssuedTokens, error) {
		switch {
		case !secrets.Equal(o.Code, secrets.Hash(code)):
			return IssuedTokens{}, errDeadGrant
		case !verifierMatches(verifier, o.Challenge):
			return IssuedTokens{}, errkind.Errorf(errkind.ErrUnauthenticated,
				"code_verifier must be %d to %d characters long and match the code_challenge", minVerifier, maxVerifier)
		case redirectURI != "" && redirectURI != o.RedirectURI:
			return IssuedTokens{}, errkind.Errorf(errkind.ErrUnauthenticated,
				"redirect_uri differs from the one in the authorization request")
		case len(o.Pairs) > 0:
			// A second use is judged last, so that someone who has only seen the code cannot disconnect the client.
			return IssuedTokens{}, errReplayed
		}
		tokens := c.refresh.next(code)
		o.addPair(tokens)
		return tokens, nil
	})
}

// verifierMatches is the check in RFC 7636, section 4.6.
func verifierMatches(verifier, challenge string) bool {
	return len(verifier) >= minVerifier && len(verifier) <= maxVerifier && secrets.Equal(challenge, secrets.Hash(verifier))
}

// Refresh trades a refresh token for new tokens (RFC 6749, section 6). A refusal is [errkind.ErrUnauthenticated].
func (c *Consents) Refresh(ctx context.Context, clientID, refreshToken string) (IssuedTokens, error) {
	return c.exchange(ctx, clientID, refreshToken, func(o *oauthGrant) (IssuedTokens, error) {
		return c.refresh.rotate(o, refreshToken)
	})
}

// exchange has spend use up a code or a refresh token, in one atomic update of the grant that it names.
// It writes even when spend changes nothing, so that the tokens are in this process's memory by the time
// that the client has them.
func (c *Consents) exchange(
	ctx context.Context, clientID, presented string, spend func(*oauthGrant) (IssuedTokens, error),
) (IssuedTokens, error) {
	var (
		tokens IssuedTokens
		actor  string
	)
	id := secrets.TokenID(presented)
	_, err := c.grants.Update(ctx, id, func(row *store.Row[grant]) (err error) {
		g := &row.Value
		if !row.Exists || !g.isConsentTo(clientID) {
			return errDeadGrant
		}
		actor = g.Token.CreatedBy
		tokens, err = spend(g.OAuth)
		if err != nil {
			return err
		}
		// Tokens that would not work are not issued.
		if _, err := c.callers.fromGrant(g); err != nil {
			return err
		}
		row.Expires = time.Now().UTC().Add(idleTTL)
		g.Token.Expires = row.Expires
		return nil
	})
	if errors.Is(err, errReplayed) {
		// Two parties hold the secret, and we cannot tell which is the thief (RFC 6749, sections 4.1.2 and 10.4).
		if err := c.grants.revoke(ctx, id, actor, "a code or refresh token was used twice"); err != nil {
			return IssuedTokens{}, err
		}
	}
	if errors.Is(err, errkind.ErrUnauthenticated) {
		return IssuedTokens{}, err
	}
	if err != nil {
		return IssuedTokens{}, fmt.Errorf("issuing tokens: %w", err)
	}
	return tokens, nil
}

// Revoke ends the whole consent behind a client's access or refresh token (RFC 7009, section 2.1).
// A token that is unknown, or is another client's, changes nothing and is not an error.
func (c *Consents) Revoke(ctx context.Context, clientID, token string) error {
	id := secrets.TokenID(token)
	g, err := c.grants.Get(ctx, id)
	if errors.Is(err, store.ErrNotFound) {
		return nil
	}
	if err != nil {
		return fmt.Errorf("reading a token: %w", err)
	}
	if !g.isConsentTo(clientID) {
		return nil
	}
	if !g.OAuth.holds(token) && !c.refresh.wasIssued(token) {
		return nil
	}
	return c.grants.revoke(ctx, id, g.Token.CreatedBy, "the client gave it up")
}

// isConsentTo reports whether g is a consent to that client.
func (g *grant) isConsentTo(clientID string) bool {
	return g.OAuth != nil && g.OAuth.Client == secrets.Hash(clientID)
}

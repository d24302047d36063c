package oauthserver

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"net/url"

	"gatehouse/auth"
	"gatehouse/auth/internal/secrets"
	"gatehouse/internal/errkind"
)

const (
	grantTypeCode    = "authorization_code"
	grantTypeRefresh = "refresh_token"
)

// A tokenReply is the reply of RFC 6749, section 5.1.
type tokenReply struct {
	Access    string `json:"access_token"`
	Type      string `json:"token_type"`
	ExpiresIn int    `json:"expires_in"`
	Refresh   string `json:"refresh_token"`
}

// serveToken is the token endpoint (RFC 6749, section 3.2).
func (s *Server) serveToken(r *http.Request) (int, any, error) {
	form, err := readForm(r)
	if err != nil {
		return 0, nil, err
	}
	clientID, err := s.clients.authenticate(r, form)
	if err != nil {
		return 0, nil, err
	}
	if err := s.origins.checkResources(form["resource"]); err != nil {
		return 0, nil, err
	}
	tokens, err := s.exchange(r.Context(), clientID, form)
	if errors.Is(err, errkind.ErrUnauthenticated) {
		return 0, nil, oauthErrorf("invalid_grant", "%v", err)
	}
	if err != nil {
		return 0, nil, err
	}
	return http.StatusOK, tokenReply{Access: tokens.Access, Type: "Bearer", ExpiresIn: tokens.ExpiresIn, Refresh: tokens.Refresh}, nil
}

// exchange trades the code (RFC 6749, section 4.1.3) or the refresh token (section 6) in form for new tokens.
func (s *Server) exchange(ctx context.Context, clientID string, form url.Values) (auth.IssuedTokens, error) {
	switch form.Get("grant_type") {
	case grantTypeCode:
		code := form.Get("code")
		if code == "" {
			return auth.IssuedTokens{}, errMissing("code")
		}
		return s.consents.RedeemCode(ctx, clientID, code, form.Get("code_verifier"), form.Get("redirect_uri"))
	case grantTypeRefresh:
		refreshToken := form.Get("refresh_token")
		if refreshToken == "" {
			return auth.IssuedTokens{}, errMissing("refresh_token")
		}
		return s.consents.Refresh(ctx, clientID, refreshToken)
	case "":
		return auth.IssuedTokens{}, errMissing("grant_type")
	}
	return auth.IssuedTokens{}, oauthErrorf("unsupported_grant_type", "use the grant %s or %s; "+
		"an unattended agent gets its token from `gatehouse tokens create --agent`", grantTypeCode, grantTypeRefresh)
}

// serveRevoke lets a client disconnect itself (RFC 7009). An unknown token gets the same answer as a good one (section 2.2).
func (s *Server) serveRevoke(r *http.Request) (int, any, error) {
	form, err := readForm(r)
	if err != nil {
		return 0, nil, err
	}
	clientID, err := s.clients.authenticate(r, form)
	if err != nil {
		return 0, nil, err
	}
	token := form.Get("token")
	if token == "" {
		return 0, nil, errMissing("token")
	}
	if err := s.consents.Revoke(r.Context(), clientID, token); err != nil {
		return 0, nil, err
	}
	return http.StatusOK, struct{}{}, nil
}

func errMissing(param string) error { return oauthErrorf("invalid_request", "%s is missing", param) }

// readForm returns the parameters in the body of a token or revocation request.
func readForm(r *http.Request) (url.Values, error) {
	err := r.ParseForm()
	if err != nil || len(r.PostForm) == 0 {
		return nil, oauthErrorf("invalid_request",
			"send the parameters in the body as application/x-www-form-urlencoded, %d KiB at most", maxBody>>10)
	}
	if err := checkRepeats(r.PostForm); err != nil {
		return nil, err
	}
	return r.PostForm, nil
}

// checkRepeats refuses a parameter that is given twice (RFC 6749, sections 3.1 and 3.2).
// Only resource may be (RFC 8707, section 2).
func checkRepeats(params url.Values) error {
	for name, values := range params {
		if len(values) > 1 && name != "resource" {
			return oauthErrorf("invalid_request", "the parameter %q is given more than once", name)
		}
	}
	return nil
}

// authenticate returns the id of the client that sent a token or revocation request. A client that has
// a secret must send it, in the Authorization header or in the form (RFC 6749, section 2.3.1).
func (r *clientRegistry) authenticate(req *http.Request, form url.Values) (string, error) {
	id := form.Get("client_id")
	secret := form.Get("client_secret")
	if user, password, ok := req.BasicAuth(); ok {
		// Both are form-encoded. Our secrets need no encoding, and an id that does not decode is an unknown one.
		user, _ = url.QueryUnescape(user)
		if id != "" && id != user {
			return "", oauthErrorf("invalid_client", "client_id differs from the one in the Authorization header")
		}
		id = user
		secret = cmp.Or(password, secret)
	}
	if id == "" {
		return "", oauthErrorf("invalid_client", "client_id is missing")
	}
	c, err := r.find(req.Context(), id)
	if err != nil {
		return "", err
	}
	if c.SecretHash != "" && !secrets.Equal(c.SecretHash, secrets.Hash(secret)) {
		return "", oauthErrorf("invalid_client", "the client secret is missing or wrong")
	}
	return id, nil
}

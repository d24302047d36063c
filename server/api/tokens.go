package api

import (
	"math"
	"time"

	"gatehouse/auth"
	"gatehouse/internal/errkind"
)

// TokenList holds the tokens and connected clients that the caller may revoke.
type TokenList struct {
	Tokens []auth.Token `json:"tokens"`
}

// A TokenRequest is an auth.TokenRequest as it travels.
type TokenRequest struct {
	Project  string        `json:"project,omitempty"`
	Agent    string        `json:"agent,omitempty"`
	Name     string        `json:"name,omitempty"`
	Audience auth.Audience `json:"audience,omitempty"`
	// ExpiresIn is in seconds. Nil asks for a token that lasts until it is revoked.
	ExpiresIn *int64 `json:"expires_in,omitzero"`
}

// A NewToken is a token with its secret, which is given only this once.
type NewToken struct {
	auth.Token `json:",inline"`
	Secret     string `json:"token"`
}

func (a *API) tokens(r request) (TokenList, error) {
	tokens, err := a.auth.Tokens.List(r.caller)
	return TokenList{tokens}, err
}

func (a *API) createToken(r request, in TokenRequest) (NewToken, error) {
	req := auth.TokenRequest{Project: in.Project, Agent: in.Agent, Name: in.Name, Audience: in.Audience}
	if in.ExpiresIn != nil {
		if *in.ExpiresIn < 1 || *in.ExpiresIn > math.MaxInt32 {
			return NewToken{}, errkind.Errorf(
				errkind.ErrInvalid,
				"a token's lifetime must be between 1 second and 68 years: leave it out for one that lasts until it is revoked",
			)
		}
		req.TTL = time.Duration(*in.ExpiresIn) * time.Second
	}
	token, secret, err := a.auth.Tokens.Create(r.Context(), r.caller, req)
	return NewToken{token, secret}, err
}

func (a *API) revokeToken(r request) error {
	return a.auth.Tokens.Revoke(r.Context(), r.caller, r.PathValue("id"))
}

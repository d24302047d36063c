package auth

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"time"

	"gatehouse/internal/errkind"
	"gatehouse/internal/store"
)

const (
	grantCode    = "authorization_code"
	grantRefresh = "refresh_token"

	accessTTL = time.Hour
	// idleTTL is how long a client stays connected without refreshing.
	idleTTL = 90 * 24 * time.Hour
	// refreshGrace is how long a spent refresh token still works, for the
	// processes of one client that share it and race.
	refreshGrace = time.Minute
	// maxPairs bounds the record of a client that refreshes in a loop.
	maxPairs = 64

	minVerifier, maxVerifier = 43, 128 // RFC 7636, section 4.1
	tagLength                = 16
)

// oauthGrant is the OAuth side of a person's consent to a client. Client, Code
// and the tokens in Pairs are hashes.
type oauthGrant struct {
	Client      string `json:"client"`
	RedirectURI string `json:"redirect_uri"`
	Challenge   string `json:"challenge"`
	Code        string `json:"code"`
	// Pairs are the latest tokens, oldest first; none until the code is spent.
	// Each pair's refresh token was spent when the next pair was issued.
	Pairs []pair `json:"pairs,omitempty"`
}

type pair struct {
	Access  string    `json:"access"`
	Refresh string    `json:"refresh"`
	Issued  time.Time `json:"issued"`
}

type tokenReply struct {
	Access    string `json:"access_token"`
	Type      string `json:"token_type"`
	ExpiresIn int    `json:"expires_in"`
	Refresh   string `json:"refresh_token"`
}

var (
	errDeadGrant = oauthErrorf("invalid_grant", "the code or refresh token is unknown, expired or revoked: sign in again")
	errReplayed  = oauthErrorf(
		"invalid_grant",
		"the code or refresh token was used before, so this client has been disconnected: sign in again",
	)
)

// serveToken implements OAuth 2.1's token endpoint.
func (s *Service) serveToken(r *http.Request) (int, any, error) {
	form, clientHash, err := s.clientRequest(r)
	if err != nil {
		return 0, nil, err
	}
	if err := s.checkResource(form["resource"]); err != nil {
		return 0, nil, err
	}
	var (
		param string
		spend spendFunc
	)
	switch form.Get("grant_type") {
	case grantCode:
		param = "code"
		spend = func(o *oauthGrant, code string) (*tokenReply, error) { return s.spendCode(o, code, form) }
	case grantRefresh:
		param = "refresh_token"
		spend = s.spendRefresh
	case "":
		return 0, nil, oauthErrorf("invalid_request", "grant_type is missing")
	default:
		return 0, nil, oauthErrorf(
			"unsupported_grant_type",
			"use the grant %s or %s; an unattended agent gets its token from `gatehouse tokens create --agent`",
			grantCode,
			grantRefresh,
		)
	}
	if form.Get(param) == "" {
		return 0, nil, oauthErrorf("invalid_request", "%s is missing", param)
	}
	reply, err := s.exchange(r.Context(), clientHash, form.Get(param), spend)
	return http.StatusOK, reply, err
}

// A spendFunc trades a code or a refresh token for new tokens, noting them in o.
type spendFunc func(o *oauthGrant, presented string) (*tokenReply, error)

// exchange spends a code or a refresh token in one atomic update of its grant.
// Even a latecomer that changes nothing writes, so that its tokens are in this
// process's memory by the time it has them.
func (s *Service) exchange(ctx context.Context, clientHash, presented string, spend spendFunc) (*tokenReply, error) {
	var (
		reply *tokenReply
		actor string
	)
	_, id, _ := splitToken(presented)
	_, err := s.grants.Update(ctx, id, func(row *store.Row[grant]) (err error) {
		g := &row.Value
		if !row.Exists || g.OAuth == nil || g.OAuth.Client != clientHash {
			return errDeadGrant
		}
		actor = g.Token.CreatedBy
		if reply, err = spend(g.OAuth, presented); err != nil {
			return err
		}
		if _, err := s.callerOf(g); errors.Is(err, errkind.ErrUnavailable) {
			return err
		} else if err != nil {
			return oauthErrorf("invalid_grant", "%v", err)
		}
		row.Expires = time.Now().UTC().Add(idleTTL)
		g.Token.Expires = row.Expires
		return nil
	})
	if errors.Is(err, errReplayed) {
		// Two parties hold the secret, and we cannot tell which is the thief.
		if err := s.revoke(ctx, id, actor, "a code or refresh token was used twice"); err != nil {
			return nil, err
		}
	}
	if err != nil {
		return nil, fmt.Errorf("issuing tokens: %w", err)
	}
	return reply, nil
}

func (s *Service) spendCode(o *oauthGrant, code string, form url.Values) (*tokenReply, error) {
	verifier := form.Get("code_verifier")
	redirect := form.Get("redirect_uri")
	switch {
	case !equal(o.Code, hash(code)):
		return nil, errDeadGrant
	case len(verifier) < minVerifier || len(verifier) > maxVerifier || !equal(o.Challenge, hash(verifier)):
		return nil, oauthErrorf(
			"invalid_grant",
			"code_verifier must be %d to %d characters long and match the code_challenge",
			minVerifier,
			maxVerifier,
		)
	case redirect != "" && redirect != o.RedirectURI:
		return nil, oauthErrorf("invalid_grant", "redirect_uri differs from the one in the authorization request")
	case len(o.Pairs) > 0:
		// Judged last, so that someone who has only seen the code cannot
		// disconnect the client.
		return nil, errReplayed
	}
	return o.issue(s.successor(code)), nil
}

func (s *Service) spendRefresh(o *oauthGrant, token string) (*tokenReply, error) {
	sum := hash(token)
	i := slices.IndexFunc(o.Pairs, func(p pair) bool { return equal(p.Refresh, sum) })
	switch {
	case i < 0 && !s.madeHere(token):
		return nil, errDeadGrant
	case i < 0:
		return nil, errReplayed
	case i == len(o.Pairs)-1:
		return o.issue(s.successor(token)), nil
	case time.Since(o.Pairs[i+1].Issued) > refreshGrace:
		return nil, errReplayed
	}
	// A latecomer to a race gets what the winner has now.
	reply := &tokenReply{Refresh: token}
	for range o.Pairs[i+1:] {
		reply = s.successor(reply.Refresh)
	}
	reply.ExpiresIn -= int(time.Since(o.Pairs[len(o.Pairs)-1].Issued).Seconds())
	return reply, nil
}

// issue adds a pair, and forgets those that are of no more use.
func (o *oauthGrant) issue(reply *tokenReply) *tokenReply {
	o.Pairs = append(o.Pairs, pair{Access: hash(reply.Access), Refresh: hash(reply.Refresh), Issued: time.Now().UTC()})
	for len(o.Pairs) > maxPairs || time.Since(o.Pairs[0].Issued) > accessTTL && time.Since(o.Pairs[1].Issued) > refreshGrace {
		o.Pairs = o.Pairs[1:]
	}
	return reply
}

// successor derives the tokens that follow a code or a refresh token. Deriving
// them with the key lets every racer get the same ones while the store holds
// only hashes.
func (s *Service) successor(spent string) *tokenReply {
	_, id, _ := splitToken(spent)
	derive := func(kind string) string { return formatToken(kind, id, s.key.Digest("auth.next."+kind, []byte(spent))) }
	refresh := derive(refreshToken)
	return &tokenReply{Access: derive(accessToken), Type: "Bearer", ExpiresIn: int(accessTTL.Seconds()), Refresh: refresh + s.tag(refresh)}
}

// tag ends each refresh token. It tells one that was spent long ago from a
// forgery, which must not be able to revoke the grant that it names.
func (s *Service) tag(body string) string {
	return s.key.Digest("auth.refresh", []byte(body))[:tagLength]
}

func (s *Service) madeHere(refresh string) bool {
	cut := max(0, len(refresh)-tagLength)
	return equal(refresh[cut:], s.tag(refresh[:cut]))
}

// serveRevoke implements RFC 7009. Either kind of token ends the whole grant,
// and one that is unknown or is another client's is passed over in silence.
func (s *Service) serveRevoke(r *http.Request) (int, any, error) {
	form, clientHash, err := s.clientRequest(r)
	if err != nil {
		return 0, nil, err
	}
	token := form.Get("token")
	if token == "" {
		return 0, nil, oauthErrorf("invalid_request", "token is missing")
	}
	_, id, _ := splitToken(token)
	g, err := s.grants.Get(r.Context(), id)
	if errors.Is(err, store.ErrNotFound) {
		return http.StatusOK, struct{}{}, nil
	}
	if err != nil {
		return 0, nil, fmt.Errorf("reading a token: %w", err)
	}
	sum := hash(token)
	issued := func(p pair) bool { return equal(p.Access, sum) || equal(p.Refresh, sum) }
	if g.OAuth != nil && g.OAuth.Client == clientHash && (slices.ContainsFunc(g.OAuth.Pairs, issued) || s.madeHere(token)) {
		err = s.revoke(r.Context(), id, g.Token.CreatedBy, "the client gave it up")
	}
	return http.StatusOK, struct{}{}, err
}

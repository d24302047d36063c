package auth

import (
	"slices"
	"time"

	"gatehouse/auth/internal/secrets"
	"gatehouse/internal/seal"
)

// The kinds that a client's code and tokens have in their text.
const (
	codeKind    = "code"
	accessKind  = "at"
	refreshKind = "rt"
)

const (
	accessTTL = time.Hour
	// refreshGrace is how long a spent refresh token still works. Several processes
	// of one client may share a refresh token, and race to use it.
	refreshGrace = time.Minute
	// maxPairs bounds the record of a client that refreshes in a loop.
	maxPairs = 64
	// tagLength is how many characters at the end of a refresh token prove that this server issued it.
	tagLength = 16
)

// IssuedTokens are what a client gets for a code or a refresh token.
type IssuedTokens struct {
	Access, Refresh string
	// ExpiresIn is how many more seconds the access token works.
	ExpiresIn int
}

// An oauthGrant is the OAuth side of a person's consent to a client. Client, Code and the tokens in Pairs are hashes.
type oauthGrant struct {
	Client      string `json:"client"`
	RedirectURI string `json:"redirect_uri"`
	Challenge   string `json:"challenge"`
	Code        string `json:"code"`
	// Pairs are the latest tokens, oldest first. There are none until the code is spent.
	// Each pair's refresh token was spent when the next pair was issued.
	Pairs []tokenPair `json:"pairs,omitempty"`
}

type tokenPair struct {
	Access  string    `json:"access"`
	Refresh string    `json:"refresh"`
	Issued  time.Time `json:"issued"`
}

// addPair notes new tokens, and forgets the pairs that are of no more use.
func (o *oauthGrant) addPair(tokens IssuedTokens) {
	pair := tokenPair{Access: secrets.Hash(tokens.Access), Refresh: secrets.Hash(tokens.Refresh), Issued: time.Now().UTC()}
	o.Pairs = append(o.Pairs, pair)
	for len(o.Pairs) > 1 {
		accessExpired := time.Since(o.Pairs[0].Issued) > accessTTL
		graceOver := time.Since(o.Pairs[1].Issued) > refreshGrace
		useless := accessExpired && graceOver
		if !useless && len(o.Pairs) <= maxPairs {
			return
		}
		o.Pairs = o.Pairs[1:]
	}
}

// holds reports whether token is the access or the refresh token of one of o's pairs.
func (o *oauthGrant) holds(token string) bool {
	tokenHash := secrets.Hash(token)
	return slices.ContainsFunc(o.Pairs, func(pair tokenPair) bool {
		return secrets.Equal(pair.Access, tokenHash) || secrets.Equal(pair.Refresh, tokenHash)
	})
}

// A refreshChain rotates refresh tokens, as MCP authorization ("Token Theft") requires for public clients.
// It derives each pair of tokens from the code or refresh token before it, with the server's key.
// So every process that races on one refresh token gets the same new tokens, while the store holds only hashes.
type refreshChain struct{ key *seal.Key }

// rotate spends a refresh token of o, and returns the tokens that follow it.
func (c refreshChain) rotate(o *oauthGrant, token string) (IssuedTokens, error) {
	tokenHash := secrets.Hash(token)
	i := slices.IndexFunc(o.Pairs, func(pair tokenPair) bool { return secrets.Equal(pair.Refresh, tokenHash) })
	if i < 0 {
		if c.wasIssued(token) {
			return IssuedTokens{}, errReplayed
		}
		return IssuedTokens{}, errDeadGrant
	}
	later := o.Pairs[i+1:]
	if len(later) == 0 {
		tokens := c.next(token)
		o.addPair(tokens)
		return tokens, nil
	}
	if time.Since(later[0].Issued) > refreshGrace {
		return IssuedTokens{}, errReplayed
	}
	// The token was spent a moment ago, so this process lost a race. It gets the tokens that the winner has now.
	tokens := IssuedTokens{Refresh: token}
	for range later {
		tokens = c.next(tokens.Refresh)
	}
	age := time.Since(later[len(later)-1].Issued)
	tokens.ExpiresIn -= int(age.Seconds())
	return tokens, nil
}

// next derives the tokens that follow a code or a refresh token.
func (c refreshChain) next(spent string) IssuedTokens {
	derive := func(kind string) string {
		return secrets.FormatToken(kind, secrets.TokenID(spent), c.key.Digest("auth.next."+kind, []byte(spent)))
	}
	refresh := derive(refreshKind)
	return IssuedTokens{Access: derive(accessKind), Refresh: refresh + c.tag(refresh), ExpiresIn: int(accessTTL.Seconds())}
}

// wasIssued reports whether this server issued a refresh token, however long ago. It tells a stolen
// token, which must revoke the grant that it names, from a forgery, which must not be able to.
func (c refreshChain) wasIssued(refreshToken string) bool {
	tagStart := max(0, len(refreshToken)-tagLength)
	return secrets.Equal(refreshToken[tagStart:], c.tag(refreshToken[:tagStart]))
}

func (c refreshChain) tag(untagged string) string {
	return c.key.Digest("auth.refresh", []byte(untagged))[:tagLength]
}

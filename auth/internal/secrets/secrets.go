// Package secrets makes, hashes and compares the secrets that auth hands out, and fixes how a token is written.
// It stores nothing, and must not know what a secret lets its holder do.
package secrets

import (
	"crypto/rand"
	"crypto/sha256"
	"crypto/subtle"
	"encoding/base64"
	"encoding/hex"
	"strings"
)

// TokenPrefix begins every token, so that secret scanners can find one.
const TokenPrefix = "gth_"

// FormatToken writes a token as gth_KIND_ID_SECRET. The id says which record holds the token's hash.
func FormatToken(kind, id, secret string) string {
	return TokenPrefix + kind + "_" + id + "_" + secret
}

// TokenID returns the id that a token names. It does not check the token, so the id proves nothing.
func TokenID(token string) string {
	_, rest, _ := strings.Cut(strings.TrimPrefix(token, TokenPrefix), "_")
	id, _, _ := strings.Cut(rest, "_")
	return id
}

// New returns a random secret of 256 bits.
func New() string { return RandomHex(32) }

// NewID returns a random value that is unique enough to name a record, but too short to be a secret.
func NewID() string { return RandomHex(8) }

// RandomHex returns that many random bytes, in hexadecimal.
func RandomHex(bytes int) string {
	b := make([]byte, bytes)
	rand.Read(b)
	return hex.EncodeToString(b)
}

// Hash returns what the store keeps in place of a secret. The secrets are long and random, so a fast
// hash is enough. It is also PKCE's S256 transform (RFC 7636, section 4.2).
func Hash(secret string) string {
	sum := sha256.Sum256([]byte(secret))
	return base64.RawURLEncoding.EncodeToString(sum[:])
}

// Equal compares two secrets in a time that does not depend on where they differ.
func Equal(a, b string) bool { return subtle.ConstantTimeCompare([]byte(a), []byte(b)) == 1 }

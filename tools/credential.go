package tools

import (
	"bytes"
	"context"
	"crypto/tls"
	"encoding/base64"
	"html"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"gatehouse/internal/address"
	"gatehouse/internal/rawjson"
)

// A CredentialSource gives a provider the credential of one account.
type CredentialSource interface {
	// Credential returns the one to send now, or nil if the account needs none.
	Credential(ctx context.Context) (*Credential, error)
	// Rejected reports the downstream's 401 or 403 to a request that carried used.
	// It returns nil if a fresh credential is worth one more try.
	Rejected(ctx context.Context, used *Credential, resp *http.Response) error
}

// A FixedCredential is a source whose credential cannot be renewed, or cannot be had at all.
type FixedCredential struct {
	Value *Credential
	Err   error
}

// Credential implements CredentialSource.
func (f FixedCredential) Credential(context.Context) (*Credential, error) { return f.Value, f.Err }

// Rejected implements CredentialSource.
func (FixedCredential) Rejected(context.Context, *Credential, *http.Response) error {
	return ErrUnauthorized
}

// A Credential is a secret and the place where it is sent.
type Credential struct {
	// In is header, query, cookie or env.
	In, Name, Value string
	// Variables are what a stdio server gets in its environment.
	Variables map[string]string
	// Sign or Certificate takes their place for a secret that is proved and never sent.
	Sign        Signer
	Certificate *tls.Certificate
	// Transport presents Certificate, and carries only the requests that have this credential.
	Transport http.RoundTripper
	// secrets are as NewCredential was given them.
	secrets []string
	// spellings are the ways in which an echo could show the secret, longest
	// first, and marks are parts of them that no usual escaping changes.
	spellings []string
	marks     [][]byte
}

// A Signer adds a signature to a request that is otherwise complete.
type Signer func(req *http.Request, body []byte, now time.Time) error

// A secret shorter than this is blanked only as it was sent, since blanking every
// "abc" would wreck results.
const shortestSecret = 6

const blank = "[redacted]"

// NewCredential makes a credential that is sent as value. Secrets are the parts
// of it, or the inputs to it, that must never come back in a reply.
func NewCredential(in, name, value string, secrets ...string) *Credential {
	c := &Credential{In: in, Name: name, Value: value}
	if !slices.ContainsFunc(secrets, func(s string) bool { return len(s) >= shortestSecret }) {
		secrets = []string{value}
	}
	c.secrets = secrets
	for _, secret := range secrets {
		if len(secret) < shortestSecret {
			continue
		}
		quoted := string(rawjson.String(secret))
		quoted = quoted[1 : len(quoted)-1]
		encoded := base64.StdEncoding.EncodeToString([]byte(secret))
		htmlSafe := strings.NewReplacer("<", `\u003c`, ">", `\u003e`, "&", `\u0026`).Replace(quoted)
		c.spellings = append(c.spellings, secret, quoted, htmlSafe, strings.ReplaceAll(quoted, "/", `\/`),
			url.QueryEscape(secret), url.PathEscape(secret), address.Escape(secret), html.EscapeString(secret), encoded)
		c.marks = append(c.marks, longestWord(secret), longestWord(encoded))
	}
	slices.SortFunc(c.spellings, func(a, b string) int { return len(b) - len(a) })
	c.spellings = slices.Compact(c.spellings)
	return c
}

// Secrets returns the parts of the credential that must be shown nowhere. The slice is shared.
func (c *Credential) Secrets() []string {
	if c == nil {
		return nil
	}
	return c.secrets
}

func longestWord(s string) []byte {
	words := strings.FieldsFunc(s, notAlphanumeric)
	word := slices.MaxFunc(append(words, ""), func(a, b string) int { return len(a) - len(b) })
	// A search stops at each byte like the first, so start at one that is rare in prose.
	if rare := strings.TrimLeft(word, "abcdefghiklmnoprstuvwy"); len(rare) >= 8 {
		word = rare
	}
	return []byte(word)
}

// Attach puts the credential on a request.
func (c *Credential) Attach(req *http.Request) {
	switch {
	case c == nil || c.Name == "":
	case c.In == "query":
		if req.URL.RawQuery != "" {
			req.URL.RawQuery += "&"
		}
		req.URL.RawQuery += url.QueryEscape(c.Name) + "=" + url.QueryEscape(c.Value)
	case c.In == "cookie":
		req.Header.Set("Cookie", strings.Join(append(req.Header.Values("Cookie"), c.Name+"="+c.Value), "; "))
	default:
		req.Header.Set(c.Name, c.Value)
	}
}

// BlankText returns text without the secret.
func (c *Credential) BlankText(text string) string {
	if c == nil {
		return text
	}
	for _, spelling := range c.spellings {
		text = strings.ReplaceAll(text, spelling, blank)
	}
	return text
}

// BlankBytes is BlankText for a body of any kind. It copies nothing if the secret is not there.
func (c *Credential) BlankBytes(body []byte) []byte {
	if !c.marked(body) {
		return body
	}
	return []byte(c.BlankText(string(body)))
}

func (c *Credential) marked(raw []byte) bool {
	return c != nil && slices.ContainsFunc(c.marks, func(mark []byte) bool { return bytes.Contains(raw, mark) })
}

// Blank returns JSON without the secret, however its strings are escaped.
func (c *Credential) Blank(raw []byte) []byte {
	if c == nil || !c.marked(raw) && !escapesWord(raw) {
		return raw
	}
	blanked, err := rawjson.MapStrings(raw, c.BlankText)
	if err != nil {
		return []byte(c.BlankText(string(raw)))
	}
	return blanked
}

// escapesWord reports whether JSON spells a letter or a digit as an escape, which would hide a mark.
func escapesWord(raw []byte) bool {
	for {
		var found bool
		_, raw, found = bytes.Cut(raw, []byte(`\u00`))
		if !found || len(raw) < 2 {
			return false
		}
		if code, err := strconv.ParseUint(string(raw[:2]), 16, 7); err == nil && !notAlphanumeric(rune(code)) {
			return true
		}
	}
}

package account

import (
	"cmp"
	"encoding/base64"
	"fmt"
	"net/http"
	"strings"
	"unicode"
	"unicode/utf8"

	"gatehouse/policy/manifest"
	"gatehouse/tools"
	"gatehouse/tools/oauth"
	"gatehouse/tools/sign"
)

// MaxSecret bounds a secret, in bytes.
const MaxSecret = 64 << 10

// A Secret is what an account proves itself with.
type Secret struct {
	// Value is a token, a key, USER:PASSWORD, a signing type's JSON or PEM, several variables as JSON, or the secret of the OAuth client ClientID.
	Value    string `json:"value"`
	ClientID string `json:"client_id,omitempty"`
	// Signs is the auth type that a signing secret was given for, so that a change of type never sends it as a token.
	Signs string `json:"signs,omitempty"`
	// Login takes the place of both for a person's OAuth sign-in.
	Login *oauth.Login `json:"login,omitempty"`
	// Remote takes the place of all that where a vendor keeps the account.
	Remote tools.Remote `json:"remote,omitzero"`
}

// ParseSecret reads a secret as people paste or save it, and refuses one that
// could not be sent the way the connector asks. Its errors never quote the secret.
// ClientID is "" unless the secret is an OAuth client's.
func ParseSecret(c *manifest.Connector, clientID, text string) (Secret, error) {
	s := Secret{ClientID: strings.TrimSpace(clientID), Value: strings.TrimSpace(strings.TrimPrefix(text, "\ufeff"))}
	if scheme, rest, ok := strings.Cut(s.Value, " "); ok && AuthOf(c).Type == "bearer" && strings.EqualFold(scheme, "bearer") {
		s.Value = strings.TrimSpace(rest)
	}
	if auth := AuthOf(c); auth.Signs() {
		s.Signs = auth.Type
	}
	switch {
	case s.Value == "":
		return s, InputError("the credential is empty")
	case len(s.Value) > MaxSecret:
		return s, InputError(fmt.Sprintf("the credential is longer than %d KiB: send only the token or key", MaxSecret>>10))
	case !utf8.ValidString(s.Value) || strings.ContainsRune(s.Value, 0):
		return s, InputError("the credential is not UTF-8 text: save it as UTF-8")
	case s.ClientID != "" && !TakesOAuth(c):
		return s, InputError(c.Slug + " does not use OAuth, so it takes no client id: leave that out")
	case len(s.ClientID) > MaxSecret || !utf8.ValidString(s.ClientID):
		return s, InputError("the client id is too long, or is not UTF-8 text")
	}
	_, err := s.Credential(c)
	return s, err
}

// AuthOf returns how a connector takes its credential: as a bearer token, unless it says otherwise.
func AuthOf(c *manifest.Connector) manifest.Auth {
	var auth manifest.Auth
	if c.Auth != nil {
		auth = *c.Auth
	}
	auth.Type = cmp.Or(auth.Type, "bearer")
	auth.In = cmp.Or(auth.In, "header")
	if c.Transport == "stdio" {
		auth.In = "env"
	}
	return auth
}

// TakesOAuth reports whether a connector's credential may be an OAuth access token.
// A program's may not, since its environment cannot be given a fresh one.
func TakesOAuth(c *manifest.Connector) bool {
	auth := AuthOf(c)
	return auth.In != "env" && (auth.Type == "bearer" || auth.OAuth != nil)
}

// Credential places the secret as the connector's auth says.
func (s Secret) Credential(c *manifest.Connector) (*tools.Credential, error) {
	auth := AuthOf(c)
	if auth.Signs() || s.Signs != "" {
		return s.signing(c, auth)
	}
	if len(auth.Names) > 0 {
		return s.variables(c, auth.Names)
	}
	value := s.Value
	secrets := []string{s.Value}
	name := "Authorization"
	prefix := ""
	switch auth.Type {
	case "none":
		return nil, InputError(fmt.Sprintf("%s takes no credential: change its auth type at %s first", c.Slug, c.Place))
	case "bearer":
		prefix = "Bearer "
	case "basic":
		user, password, ok := strings.Cut(s.Value, ":")
		if !ok {
			return nil, InputError(c.Slug + " uses basic authentication: give the credential as USER:PASSWORD")
		}
		// Some APIs take their key as the user, with no password or a fixed one such as X.
		if len(password) <= 2 || len(user) >= 20 && !strings.Contains(user, "@") {
			secrets = append(secrets, user)
		}
		value = base64.StdEncoding.EncodeToString([]byte(s.Value))
		prefix = "Basic "
		secrets = append(secrets, password)
	case "api_key", "custom":
		name = "X-Api-Key"
	default:
		return nil, InputError(fmt.Sprintf("this version cannot send %s credentials", auth.Type))
	}
	if auth.In != "header" {
		name = ""
		prefix = ""
	}
	if auth.Prefix != nil {
		prefix = *auth.Prefix
	}
	if last, _ := utf8.DecodeLastRuneInString(prefix); auth.In == "header" && unicode.IsLetter(last) {
		prefix += " " // a scheme, such as Token
	}
	name = cmp.Or(auth.Name, name)
	value = prefix + value
	switch {
	case name == "":
		return nil, InputError(
			fmt.Sprintf(
				"%s does not say where its credential goes: add `auth: {type: api_key, in: %s, name: NAME}` at %s",
				c.Slug,
				auth.In,
				c.Place,
			),
		)
	case auth.In == "env":
		return withVariables(c, tools.NewCredential(auth.In, name, value, secrets...), map[string]string{name: value})
	case strings.ContainsFunc(value, unicode.IsControl):
		return nil, InputError("the credential holds a line break or a control character: send only the token or key")
	case auth.In == "cookie" && (&http.Cookie{Name: name, Value: value}).Valid() != nil:
		return nil, InputError("the credential holds a character that a cookie cannot: send only the cookie's value")
	}
	return tools.NewCredential(auth.In, name, value, secrets...), nil
}

func (s Secret) signing(c *manifest.Connector, auth manifest.Auth) (*tools.Credential, error) {
	if s.Signs != auth.Type {
		return nil, InputError(fmt.Sprintf("the auth type of %s has changed to %s since the credential was given", c.Slug, auth.Type))
	}
	credential, err := sign.Credential(auth, s.Value)
	if err != nil {
		return nil, InputError(err.Error())
	}
	return credential, nil
}

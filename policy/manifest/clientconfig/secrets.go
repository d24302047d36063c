package clientconfig

import (
	"cmp"
	"os"
	"regexp"
	"slices"
	"strings"

	"gatehouse/internal/mask"
	"gatehouse/internal/rawjson"
	"gatehouse/policy/manifest"
)

// A Secret is a value that an account is to hold.
type Secret struct {
	// Where says where the file has it, as in "the header Authorization".
	Where string
	// Written is set if the value stands there itself, and not only a reference to it.
	Written bool
	// Variable is set if it is nothing but a reference to that environment variable.
	Variable string
	// Missing says why its value is not known, or is "".
	Missing string

	name, value string
}

// Credential returns what an account of the server's connector holds, or why that is not known.
func (s Server) Credential() (secret, missing string) {
	values := map[string]string{}
	for _, part := range s.Secrets {
		values[part.name] = part.value
		secret = part.value
		missing = cmp.Or(missing, part.Missing)
	}
	if len(s.Secrets) > 1 {
		secret = string(rawjson.Marshal(values))
	}
	return secret, missing
}

// A manifest refuses only what is plainly secret. These take in more, since a
// harmless value in an account costs little.
var (
	mayBeSecret = regexp.MustCompile(
		`(?i)token|secret|passw|api_?key|connection_?string|(^|[_.-])(keys?|auth|cred(ential)?s?|dsn|sig|signature|session)($|[_.-])`,
	)
	shortSecret = regexp.MustCompile(`(?i)(^|[_.-])(pass|pwd|pw|pin)$`)
	// describes matches names of what is about a secret, or merely looks like one.
	describes = regexp.MustCompile(`(?i)[_.-](id|name|type|mode|method|provider|scopes?|version|model|region)$`)
	locates   = regexp.MustCompile(`(?i)[_.-](url|uri|endpoint|host|file|path|dir)$`)
	pathShape = regexp.MustCompile(`^(\.{0,2}/|~/|[A-Za-z]:[\\/])`)
	// pinned matches the commit or digest that a package is pinned to.
	pinned = regexp.MustCompile(`[@#](sha256:[0-9a-f]{64}|[0-9a-f]{40})\b`)
)

// isSecret judges a value by its shape, and by the name that it goes under, if any.
func isSecret(name, value string) bool {
	const shortestKey = 8
	switch {
	case manifest.HoldsSecret(value) || manifest.NamesSecret(name, value):
		return true
	case value == "" || isPath(value) || (describes.MatchString(name) && !mask.IsSecretName(name)):
		return false
	}
	suggestsSecret := !locates.MatchString(name) && (mayBeSecret.MatchString(name) || mask.IsSecretName(name))
	named := shortSecret.MatchString(name) || (suggestsSecret && len(value) >= shortestKey)
	return named || manifest.LooksSecret(pinned.ReplaceAllString(value, ""))
}

// isPath tells a path from a key in base64, which may also start with a slash.
func isPath(value string) bool {
	if !pathShape.MatchString(value) {
		return false
	}
	_, err := os.Stat(value)
	return err == nil || !manifest.LooksSecret(value)
}

// holdsSecret judges a value as it is written, references and all.
func (c *conversion) holdsSecret(name, raw string) bool {
	referred := false
	value := reference.ReplaceAllStringFunc(raw, func(ref string) string {
		m := c.resolve(ref)
		referred = referred || m.secret
		if m.missing != "" {
			return ref
		}
		return m.value
	})
	return referred || isSecret(name, value)
}

// addSecret records a secret for the account. For a stdio server, name is the variable that is to carry it.
func (c *conversion) addSecret(where, name, raw string) {
	s := Secret{Where: where, name: name, Written: !reference.MatchString(raw)}
	s.value = reference.ReplaceAllStringFunc(raw, func(ref string) string {
		m := c.resolve(ref)
		if ref == raw && m.fallback == "" {
			s.Variable = m.variable
		}
		s.Written = s.Written || m.fallback != ""
		s.Missing = cmp.Or(s.Missing, m.missing)
		return m.value
	})
	if strings.TrimSpace(s.value) == "" {
		s.Missing = cmp.Or(s.Missing, where+" is empty; fill it in")
	}
	c.Secrets = append(c.Secrets, s)
}

func (c *conversion) hasSecretNamed(name string) bool {
	return slices.ContainsFunc(c.Secrets, func(s Secret) bool { return s.name == name })
}

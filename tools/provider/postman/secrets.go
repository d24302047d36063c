package postman

import (
	"cmp"
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/go-json-experiment/json/jsontext"

	"gatehouse/internal/mask"
	"gatehouse/internal/rawjson"
	"gatehouse/policy/manifest"
)

var (
	keyInQuery = regexp.MustCompile(`(?i)^(api[_-]?key|api[_-]?token|access[_-]?(token|key)|auth[_-]?token|appid|hapikey|` +
		`subscription-key)$`)
	otherNames = regexp.MustCompile(`(?i)^(key|sig)$|(signature|session|session[_-]?id)$`)
	// assignment finds a name and its value in prose, as in a curl command or a JSON example.
	assignment = regexp.MustCompile(`([\w-]+)\\?["']?[ \t]*[:=][ \t]*\\?["']?((?i:bearer |basic |token )?[^\s"'&\\,;]+)`)
	curlUser   = regexp.MustCompile(`(\s(?:-u|--user)\s+)\S+:\S+`)
)

const (
	redacted = "[redacted]"
	// shortestSought is the least length of a secret that is looked for inside other text.
	shortestSought = 6
)

func isSecretName(name string) bool {
	return mask.IsSecretName(name) || keyInQuery.MatchString(name) || otherNames.MatchString(name)
}

// secrets are the credentials that a collection holds. They are gathered from all of it
// first, since one that is plain to see in an auth block may stand unmarked elsewhere.
type secrets struct {
	values map[string]bool
	finder *strings.Replacer
}

// add notes a value, and the variables that it is made of.
func (s *secrets) add(in *scope, value string) {
	whole := in.expand(value)
	if prefix := prefixOf(whole); prefix != nil {
		whole = whole[len(*prefix):]
	}
	found := []string{whole}
	for _, name := range reference.FindAllString(value, -1) {
		found = append(found, in.expand(name))
	}
	for _, secret := range found {
		secret = strings.TrimSpace(secret)
		if !isPlaceholder(secret) {
			s.values[secret] = true
			s.values[unescape(secret)] = true
		}
	}
}

func (s *secrets) addEntries(in *scope, entries []entry) {
	for _, e := range entries {
		// A bare "key" is as often a record's, so its value counts only if it has a digit.
		name := e.name()
		value := string(e.Value)
		if e.Type == "secret" || isSecretName(name) && (name != "key" || strings.ContainsAny(in.expand(value), "0123456789")) {
			s.add(in, value)
		}
		if strings.EqualFold(name, "cookie") {
			for cookie := range strings.SplitSeq(value, ";") {
				_, content, _ := strings.Cut(cookie, "=")
				s.add(in, content)
			}
		}
	}
}

// addAuth notes the secrets of every type in a block, since Postman keeps those of types no longer chosen.
func (s *secrets) addAuth(in *scope, auth jsontext.Value) {
	for _, kind := range rawjson.Fields(auth) {
		settings := attributes(kind.Value)
		for name, value := range settings {
			// With no password, the user name is the key.
			if name == "value" || name == "consumerKey" || name == "username" && settings["password"] == "" ||
				name != "key" && mask.IsSecretName(name) {
				s.add(in, value)
			}
		}
	}
}

func (s *secrets) addEndpoint(ep *endpoint) {
	s.addAuth(ep.scope, ep.Auth)
	s.add(ep.scope, ep.URL.password)
	if u, err := url.Parse(ep.scope.expand(ep.URL.location)); err == nil && u.User != nil {
		password, _ := u.User.Password()
		s.add(ep.scope, cmp.Or(password, u.User.Username()))
	}
	for _, entries := range [][]entry{ep.Headers, ep.URL.query, ep.URL.variables, ep.Body.URLEncoded, ep.Body.FormData} {
		s.addEntries(ep.scope, entries)
	}
	for _, found := range assignment.FindAllStringSubmatch(string(ep.Body.Raw), -1) {
		if mask.IsSecretName(found[1]) && !strings.ContainsAny(found[2][:1], "{[") ||
			reference.MatchString(found[2]) && isSecretName(found[1]) {
			s.add(ep.scope, found[2])
		}
	}
}

// finish ends the gathering, after which secrets can be looked for.
func (s *secrets) finish() {
	longestFirst := func(a, b string) int { return cmp.Or(len(b)-len(a), strings.Compare(a, b)) }
	var pairs []string
	for _, secret := range slices.SortedFunc(maps.Keys(s.values), longestFirst) {
		// One such as "password" is an ordinary word in names and prose.
		isWord := len(secret) < 12 && !strings.ContainsFunc(secret, func(r rune) bool { return !unicode.IsLetter(r) })
		if len(secret) >= shortestSought && !isWord {
			pairs = append(pairs, secret, redacted)
		}
	}
	s.finder = strings.NewReplacer(pairs...)
}

// foundIn reports whether text holds a known secret, or one of a well-known shape.
func (s *secrets) foundIn(text string) bool {
	return s.finder.Replace(text) != text || manifest.HoldsSecret(text)
}

// usable returns a value that may be sent and shown, and "" for one that may be a credential or is only a placeholder.
func (s *secrets) usable(name, value string) string {
	// A switch or a small number is no secret, even if some field with a secret's name has it too.
	known := s.values[value] && len(value) > 3 && value != "true" && value != "false"
	if isPlaceholder(value) || known || isSecretName(name) || s.foundIn(value) || manifest.LooksSecret(value) {
		return ""
	}
	return value
}

// redact returns a name or description without what may be a credential.
func (s *secrets) redact(t text) string {
	before, _, _ := strings.Cut(s.finder.Replace(string(t)), "-----BEGIN")
	before = withoutAssigned(before)
	var out strings.Builder
	for line := range strings.Lines(before) {
		if manifest.HoldsSecret(strings.ReplaceAll(line, redacted, "{}")) {
			line = redacted + "\n"
		}
		out.WriteString(manifest.MaskOpaque(line, redacted))
	}
	return strings.TrimSpace(out.String())
}

// withoutAssigned redacts what text gives to a secret's name, or to curl as its user.
func withoutAssigned(text string) string {
	if !strings.ContainsAny(text, ":=") { // This spares most names the regular expressions.
		return text
	}
	return assignment.ReplaceAllStringFunc(curlUser.ReplaceAllString(text, "$1"+redacted), func(match string) string {
		found := assignment.FindStringSubmatch(match)
		if isSecretName(found[1]) && strings.ContainsAny(found[2], "0123456789_-") {
			return strings.TrimSuffix(match, found[2]) + redacted
		}
		return match
	})
}

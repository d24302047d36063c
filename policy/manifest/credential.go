package manifest

import (
	"net/textproto"
	"regexp"
	"slices"
	"strings"
)

const (
	holdsCredential = "holds a credential, and a manifest never does; remove it and "
	connectInstead  = "store it with `gatehouse connectors credential SLUG -`, or declare an account with secret_env"
	envInstead      = "write `auth: {type: api_key, in: env, name: VARIABLE}`, then " + connectInstead
)

var (
	envShape    = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]*$`)
	headerName  = regexp.MustCompile("^[A-Za-z0-9!#$%&'*+.^_`|~-]+$")
	headerValue = regexp.MustCompile(`^[^\x00-\x08\x0a-\x1f\x7f]*$`)
)

// isSecret reports whether text is plainly a secret, by its shape or by the name that it goes under.
func isSecret(name, text string) bool { return HoldsSecret(text) || NamesSecret(name, text) }

// refuseSecret adds a problem if text is a secret, and reports whether it did. The problem ends with instead,
// which says what to do.
func refuseSecret(v value, name, text, instead string) bool {
	secret := isSecret(name, text)
	if secret {
		v.fail("%s %s%s", v.key, holdsCredential, instead)
	}
	return secret
}

// refuseCredentials refuses keys such as secret and password.
func (f *fields) refuseCredentials(instead string) {
	for _, e := range f.unknown() {
		if secretName.MatchString(e.name) && !f.loader.problems.full() {
			f.refuse(e.name, holdsCredential+instead)
		}
	}
}

// envName reads the name of an environment variable, where people may paste the secret itself.
func envName(v value) string {
	refused := refuseSecret(v, "", v.text(), "give the name of an environment variable that holds it")
	if refused {
		return ""
	}
	return v.textMatching(envShape.MatchString, "the name of an environment variable, such as API_TOKEN, with no $")
}

// headers reads a connector's headers, and refuses those that hold a secret or that Gatehouse sets itself.
func headers(v value) map[string]string {
	var all map[string]string
	seen := map[string]bool{}
	for _, e := range v.optional().entries() {
		e.key = "the header " + e.key
		text, _ := e.raw()
		canonical := textproto.CanonicalMIMEHeaderKey(e.name)
		switch {
		case !headerName.MatchString(e.name):
			e.fail("a header's name holds a space or a sign that HTTP forbids; write it as `Name: value`")
		case isSecret(e.name, text):
			refuseSecret(e.value, e.name, text, connectInstead)
		case !headerValue.MatchString(text):
			e.fail("%s holds a control character; keep it to one line", e.key)
		case slices.Contains([]string{"Host", "Content-Length", "Transfer-Encoding", "Connection", "Upgrade"}, canonical):
			e.fail("%s is set by Gatehouse itself; remove it", e.key)
		case seen[canonical]:
			e.fail("%s is given twice, in different letter case; keep one", e.key)
		}
		seen[canonical] = true
		if all == nil {
			all = map[string]string{}
		}
		all[e.name] = text
	}
	return all
}

// environment reads a stdio server's env, and refuses secrets in it. A placeholder for one of the credential's
// variables is no secret.
func environment(v value, variables []string) map[string]string {
	var all map[string]string
	for _, e := range v.entries() {
		e.key = "the variable " + e.key
		text, _ := e.raw()
		if !envShape.MatchString(e.name) {
			e.fail("a variable's name must be letters, digits and _; write it as `NAME: value`")
		} else {
			refuseSecret(e.value, e.name, FillArgs([]string{text}, emptyValues(variables))[0], envInstead)
			refuseControlPlaceholder(e.value, e.name, text, variables)
		}
		if all == nil {
			all = map[string]string{}
		}
		all[e.name] = text
	}
	return all
}

// commandArgs reads a stdio server's args, and refuses secrets given as --token=VALUE, --token VALUE or
// TOKEN=VALUE. A placeholder for one of the credential's variables is no secret.
func commandArgs(v value, variables []string) []string {
	var args []string
	flag := ""
	items := v.list()
	for _, item := range items {
		arg, _ := item.raw()
		args = append(args, arg)
	}
	for i, arg := range FillArgs(args, emptyValues(variables)) {
		item := items[i]
		name, text, assigns := strings.Cut(arg, "=")
		if !assigns || secretName.MatchString(flag) {
			name = flag
			text = arg
		}
		if strings.IndexAny(text, "-./") == 0 {
			name = "" // This is the next flag, or a path.
		}
		refused := refuseSecret(item, "", arg, envInstead)
		if !refused {
			refuseSecret(item, name, text, envInstead)
		}
		flag = ""
		if strings.HasPrefix(arg, "-") && !assigns {
			flag = arg
		}
	}
	return args
}

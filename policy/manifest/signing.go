package manifest

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
)

var (
	awsName     = regexp.MustCompile(`^[a-z0-9][a-z0-9.-]*$`)
	realmShape  = regexp.MustCompile(`^[ -~]*$`)
	placeholder = regexp.MustCompile(`\{\w+\}`)
)

// Signing holds the settings of the auth types that sign. An empty one has its type's default.
type Signing struct {
	// Algorithm is for oauth1 and hmac, and Realm for oauth1.
	Algorithm, Realm string
	// These are for hmac.
	Message, Encoding, KeyEncoding, TimestampHeader, KeyIDHeader string
	// These are for aws_sigv4.
	Region, Service string
}

// Signs reports whether the secret is proved with a signature, and is never sent itself.
func (a Auth) Signs() bool {
	return slices.Contains([]string{"oauth1", "hmac", "aws_sigv4", "mtls"}, a.Type)
}

// signing reads the keys of an auth type that signs.
func signing(c *Connector, a *Auth, f *fields) {
	const header = "the name of a header, such as X-Timestamp"
	switch a.Type {
	case "oauth1":
		a.Algorithm = enum(f.get("algorithm"), "sha1", "sha256")
		a.Realm = f.get("realm").textMatching(realmShape.MatchString, "one line of ASCII")
	case "hmac":
		a.Algorithm = enum(f.get("algorithm"), "sha1", "sha256", "sha512")
		a.Message = signedMessage(f.get("message"))
		a.Encoding = enum(f.get("encoding"), "hex", "base64")
		a.KeyEncoding = enum(f.get("key_encoding"), "text", "base64")
		a.TimestampHeader = f.get("timestamp_header").textMatching(headerName.MatchString, header)
		a.KeyIDHeader = f.get("key_id_header").textMatching(headerName.MatchString, header)
	case "aws_sigv4":
		a.Region = f.require("region", "us-east-1").textMatching(awsName.MatchString, "an AWS region, such as us-east-1")
		a.Service = f.require("service", "execute-api").textMatching(awsName.MatchString, "a service's signing name, such as execute-api")
	}
	address := cmp.Or(c.URL, c.Endpoint, c.BaseURL)
	switch {
	case c.Transport == "stdio":
		f.fail("%s is for HTTP, and a stdio server takes its credential in a variable; %s", a.Type, envInstead)
	case a.OAuth != nil:
		f.fail("auth has `type: %s` and oauth, which is for OAuth 2; remove one of the two", a.Type)
	case a.In != "header":
		f.peek("in").fail("%s cannot go in the %s; remove `in`", a.Type, a.In)
	case a.Type != "hmac" && (a.Name != "" || a.Prefix != nil):
		f.fail("%s takes no name or prefix; remove them", a.Type)
	case a.Type == "mtls" && strings.HasPrefix(strings.ToLower(address), "http:"):
		f.fail("mtls needs TLS; give the connector an https address")
	}
}

// signedMessage reads the template of what hmac signs.
func signedMessage(v value) string {
	text, given := v.raw()
	known := []string{"{timestamp}", "{timestamp_ms}", "{method}", "{path}", "{body}", "{key_id}"}
	used := placeholder.FindAllString(text, -1)
	i := slices.IndexFunc(used, func(name string) bool { return !slices.Contains(known, name) })
	switch {
	case i >= 0:
		v.fail("message cannot hold %s; %s", used[i], choices(used[i], known))
	case given && len(used) == 0:
		v.fail(`message signs nothing of the request; write it such as "{timestamp}.{body}"`)
	case slices.Contains(used, "{timestamp}") && slices.Contains(used, "{timestamp_ms}"):
		v.fail("message holds both {timestamp} and {timestamp_ms}, and only one can be sent; keep one")
	}
	return text
}

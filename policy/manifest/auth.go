package manifest

import (
	"cmp"
	"slices"
	"strings"
)

// auth reads a connector's auth. It returns nil where the key is left out.
func auth(c *Connector, v value) *Auth {
	if !v.given() {
		return nil
	}
	f := v.fields()
	kind := f.get("type")
	in := f.get("in")
	name := f.get("name")
	a := &Auth{
		Type:  enum(kind, "none", "bearer", "basic", "api_key", "custom", "oauth1", "hmac", "aws_sigv4", "mtls"),
		In:    enum(in, "header", "query", "cookie", "env"),
		Name:  name.text(),
		OAuth: oauth(f.get("oauth")),
	}
	if prefix, ok := f.get("prefix").raw(); ok {
		a.Prefix = &prefix
		if !headerValue.MatchString(prefix) {
			f.peek("prefix").fail("prefix holds a control character; keep it to one line")
		}
		refuseSecret(f.peek("prefix"), "", prefix, connectInstead)
	}
	switch {
	case a.Type == "custom" || (!kind.given() && a.OAuth == nil && a.Name != ""):
		a.Type = "api_key"
	case !kind.given() && a.OAuth != nil:
		a.Type = "bearer"
	case !kind.given():
		f.require("type", "bearer")
	}
	placeCredential(c, a, f)
	if a.Signs() {
		signing(c, a, f)
	}
	f.refuseCredentials(connectInstead)
	f.refuseUnknown()
	return a
}

// placeCredential fills in where the credential goes, and checks that it can go there.
func placeCredential(c *Connector, a *Auth, f *fields) {
	stdio := c.Transport == "stdio"
	if stdio {
		a.In = cmp.Or(a.In, "env")
	}
	a.In = cmp.Or(a.In, "header")
	described := slices.Contains([]string{"openapi", "postman"}, c.Provider)
	name := f.peek("name")
	switch {
	case a.Type == "none" && a.OAuth != nil:
		f.fail("auth has `type: none` and oauth; remove one of the two")
	case a.Type == "none" || c.Unavailable != "":
	case stdio != (a.In == "env"):
		f.peek("in").fail("`in: env` is for stdio servers, which take nothing else; change or remove it")
	case stdio && f.peek("names").given():
		variableNames(a, f)
	case stdio:
		credentialVariable(f.require("name", "API_TOKEN"))
	case a.In != "query" && name.given():
		name.textMatching(headerName.MatchString, "the name of a header or cookie, such as X-API-Key")
	case a.Type == "api_key" && !described:
		f.require("name", "X-API-Key")
	}
}

// oauth reads auth.oauth. It returns nil where the key is left out.
func oauth(v value) *OAuth {
	if !v.given() {
		return nil
	}
	f := v.fields()
	o := &OAuth{
		Issuer:                webAddress(f.get("issuer")),
		AuthorizationEndpoint: webAddress(f.get("authorization_endpoint")),
		TokenEndpoint:         webAddress(f.get("token_endpoint")),
		RegistrationEndpoint:  webAddress(f.get("registration_endpoint")),
		RevocationEndpoint:    webAddress(f.get("revocation_endpoint")),
		ClientID:              f.get("client_id").text(),
		ClientSecretEnv:       envName(f.get("client_secret_env")),
		ClientMetadataURL:     webAddress(f.get("client_metadata_url")),
		AuthMethod:            enum(f.get("token_endpoint_auth_method"), "client_secret_basic", "client_secret_post"),
	}
	for _, item := range f.get("scopes").listOrOne() {
		o.Scopes = append(o.Scopes, strings.Fields(item.text())...)
	}
	if o.ClientSecretEnv != "" {
		f.require("client_id", "YOUR_CLIENT_ID")
	}
	f.refuseCredentials("name an environment variable with client_secret_env")
	f.refuseUnknown()
	return o
}

package rest

import (
	"fmt"
	"slices"
	"strings"

	"gatehouse/policy/manifest"
)

// framingHeaders frame the request. Their names mean nothing to a server in a query or a form.
const framingHeaders = " host content_length content_type content_encoding transfer_encoding accept_encoding connection keep_alive upgrade te trailer expect "

// ownHeaders also carry the credential, or make servers take the request for another one.
const ownHeaders = framingHeaders + "authorization proxy_authorization cookie forwarded x_forwarded_host x_original_url x_rewrite_url" +
	" x_http_method x_http_method_override x_method_override x_amz_security_token "

// credentialNames are those under which servers commonly take a credential, beside the place that they document.
const credentialNames = " access_token api_key apikey oauth_token oauth_consumer_key oauth_signature x_amz_credential x_amz_signature x_amz_security_token "

// fold spells a name as the laxest of servers read it: in any case, and with "_" for " ", "." and "-".
func fold(name string) string {
	return strings.Map(func(r rune) rune {
		if r == ' ' || r == '.' || r == '-' {
			return '_'
		}
		return r
	}, strings.ToLower(strings.TrimSpace(name)))
}

// stem is the folded name of the variable that name sets: a for a[b].
func stem(name string) string {
	name, _, _ = strings.Cut(strings.TrimLeft(name, "["), "[")
	return fold(name)
}

// reserved reports whether a parameter is the connector's own to set.
func reserved(c *manifest.Connector, in, name string) bool {
	if in == "path" || in == "body" {
		return false
	}
	name = stem(name)
	if in == "header" {
		for header := range c.Headers {
			if fold(header) == name {
				return true
			}
		}
	}
	if in == "header" && among(ownHeaders, name) || name == "_method" {
		return true
	}
	return authenticates(c) && (c.Auth.Name != "" && fold(c.Auth.Name) == name || among(credentialNames, name))
}

func authenticates(c *manifest.Connector) bool { return c.Auth != nil && c.Auth.Type != "none" }

// claims keeps an argument from setting what is not its own. Many servers read the
// query, the form and the cookies as one set of names, so that is how they are held here.
type claims struct {
	*plan
	connector *manifest.Connector
	// chosen has the stems of the names that arguments have made up, and who did.
	chosen map[string]string
	// nameBytes is the length of all the names so far.
	nameBytes int
}

// admit checks the names that an argument's value became. Own is the name that
// the source declares for it, or "" if the caller chose that too.
func (c *claims) admit(argument, in, own string, pairs []pair) error {
	for _, p := range pairs {
		c.nameBytes += len(p.name)
		if c.nameBytes > maxNames {
			return errLongNames
		}
		name := stem(p.name)
		withheld := slices.Contains(c.Withheld, name) && (p.name != own || !among(framingHeaders, name))
		taken := withheld || reserved(c.connector, in, p.name) || c.fixed(name)
		switch {
		case p.name == own:
		case own != "" && name == stem(own):
			taken = taken || c.declared[fold(p.name)] && fold(p.name) != fold(own)
		default:
			taken = taken || c.stems[name] || among(credentialNames, name) || c.chosen[name] != "" && c.chosen[name] != argument
			if c.chosen == nil {
				c.chosen = map[string]string{}
			}
			c.chosen[name] = argument
		}
		if taken {
			return fmt.Errorf("it would set %.80q, which belongs to the connector or to another argument; leave that out", p.name)
		}
	}
	return nil
}

// fixed reports whether the query of base_url sets the name.
func (c *claims) fixed(name string) bool {
	_, query, _ := strings.Cut(c.connector.BaseURL, "?")
	return query != "" && slices.Contains(queryStems(query), name)
}

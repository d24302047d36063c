// Package sign makes the credentials that are proved and never sent: oauth1, hmac,
// aws_sigv4 and mtls. It knows nothing of accounts or providers. Its errors are
// for whoever gave the secret, and never quote it.
package sign

import (
	"fmt"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"

	"gatehouse/policy/manifest"
	"gatehouse/tools"
)

// Credential reads the secret of an auth type that Signs.
func Credential(auth manifest.Auth, secret string) (*tools.Credential, error) {
	if auth.Type == "mtls" {
		return clientCertificate(secret)
	}
	parts, err := readParts(auth.Type, secret)
	if err != nil {
		return nil, err
	}
	var secrets []string
	for _, value := range parts {
		secrets = append(secrets, value)
	}
	c := tools.NewCredential("", "", "", secrets...)
	switch auth.Type {
	case "oauth1":
		c.Sign, err = oauth1Signer(auth, parts)
	case "hmac":
		c.Sign, err = hmacSigner(auth, parts)
	default:
		c.Sign, err = awsSigner(auth, parts)
	}
	return c, err
}

// A Part is one member of a secret that is a JSON object.
type Part struct {
	Name, Label string
	Optional    bool
}

// Parts lists the members of an auth type's secret, or none if it is not a JSON object.
func Parts(authType string) []Part {
	switch authType {
	case "oauth1":
		return []Part{
			{"consumer_key", "Consumer key", false}, {"consumer_secret", "Consumer secret", false},
			{"token", "Access token", true}, {"token_secret", "Token secret", true},
		}
	case "hmac":
		return []Part{{"secret", "Signing key", false}, {"key_id", "Key id", true}}
	case "aws_sigv4":
		return []Part{
			{"access_key_id", "Access key id", false},
			{"secret_access_key", "Secret access key", false},
			{"session_token", "Session token", true},
		}
	}
	return nil
}

// readParts returns a secret's members by name. A name may be in camel case, as AWS's tools print them.
func readParts(authType, secret string) (map[string]string, error) {
	if authType == "hmac" && !strings.HasPrefix(secret, "{") {
		return map[string]string{"secret": secret}, nil
	}
	known := Parts(authType)
	var members map[string]any
	if json.Unmarshal([]byte(secret), &members) != nil { // its error would quote the secret
		return nil, misshapen(authType, "is not one JSON object")
	}
	parts := map[string]string{}
	for name, value := range members {
		i := slices.IndexFunc(known, func(p Part) bool { return plain(p.Name) == plain(name) })
		text, isText := value.(string)
		switch text = strings.TrimSpace(text); {
		case authType == "aws_sigv4" && (name == "Version" || name == "Expiration"):
		case i < 0:
			return nil, misshapen(authType, "has a member of another name")
		case !isText && value != nil || strings.ContainsFunc(text, func(r rune) bool { return r < ' ' || r == 0x7f }):
			return nil, misshapen(authType, "has a "+known[i].Name+" that is not one line of text")
		case parts[known[i].Name] != "":
			return nil, misshapen(authType, "has "+known[i].Name+" twice")
		case text != "":
			parts[known[i].Name] = text
		}
	}
	for _, p := range known {
		if !p.Optional && parts[p.Name] == "" {
			return nil, misshapen(authType, "lacks "+p.Name)
		}
	}
	return parts, nil
}

func plain(name string) string { return strings.ToLower(strings.ReplaceAll(name, "_", "")) }

func misshapen(authType, fault string) error {
	var needed, optional []string
	for _, p := range Parts(authType) {
		if p.Optional {
			optional = append(optional, p.Name)
		} else {
			needed = append(needed, `"`+p.Name+`": "…"`)
		}
	}
	return fmt.Errorf("the credential %s: for %s give {%s}, with %s where needed", fault, authType, strings.Join(needed, ", "),
		strings.Join(optional, " and "))
}

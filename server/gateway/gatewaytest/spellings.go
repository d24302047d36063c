package gatewaytest

import (
	"encoding/base64"
	"encoding/hex"
	"net/url"
	"strings"
)

// Spellings returns the forms in which a secret could leak: as it is, escaped for a URL, for HTML
// or for JSON, in hexadecimal, and at each offset that it can have in a longer base64 text.
func Spellings(secret string) []string {
	raw := []byte(secret)
	forms := []string{
		secret, url.QueryEscape(secret), url.PathEscape(secret), hex.EncodeToString(raw),
		strings.NewReplacer("&", "&amp;", "+", "&#43;").Replace(secret), strings.ReplaceAll(secret, "&", `\u0026`),
	}
	for skip := range 3 {
		whole := raw[skip : skip+(len(raw)-skip)/3*3]
		forms = append(forms, base64.StdEncoding.EncodeToString(whole), base64.URLEncoding.EncodeToString(whole))
	}
	return forms
}

package sign

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"mime"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/dghubble/oauth1"

	"gatehouse/internal/weburl"
	"gatehouse/policy/manifest"
	"gatehouse/tools"
)

// oauth1Signer signs as RFC 5849 says, in the Authorization header.
func oauth1Signer(auth manifest.Auth, parts map[string]string) (tools.Signer, error) {
	if (parts["token"] == "") != (parts["token_secret"] == "") {
		return nil, errors.New("the credential has only one of token and token_secret: give both, or neither to call as the consumer alone")
	}
	var method oauth1.Signer = &oauth1.HMACSigner{ConsumerSecret: parts["consumer_secret"]}
	if auth.Algorithm == "sha256" {
		method = &oauth1.HMAC256Signer{ConsumerSecret: parts["consumer_secret"]}
	}
	return func(req *http.Request, body []byte, now time.Time) error {
		protocol := map[string]string{
			"oauth_consumer_key": parts["consumer_key"], "oauth_signature_method": method.Name(), "oauth_version": "1.0",
			"oauth_timestamp": strconv.FormatInt(now.Unix(), 10), "oauth_nonce": rand.Text(),
		}
		if token := parts["token"]; token != "" {
			protocol["oauth_token"] = token
		}
		base, err := baseString(req, body, protocol)
		if err != nil {
			return err
		}
		if protocol["oauth_signature"], err = method.Sign(parts["token_secret"], base); err != nil {
			return err
		}
		var fields []string
		if auth.Realm != "" {
			fields = append(fields, "realm="+strconv.Quote(auth.Realm))
		}
		for _, name := range slices.Sorted(maps.Keys(protocol)) {
			fields = append(fields, name+`="`+oauth1.PercentEncode(protocol[name])+`"`)
		}
		req.Header.Set("Authorization", "OAuth "+strings.Join(fields, ", "))
		return nil
	}, nil
}

// baseString is the text that is signed (section 3.4.1). The library's own keeps
// only the first of a repeated parameter, which is how lists are sent.
func baseString(req *http.Request, body []byte, protocol map[string]string) (string, error) {
	encoded := req.URL.RawQuery
	if kind, _, _ := mime.ParseMediaType(req.Header.Get("Content-Type")); kind == "application/x-www-form-urlencoded" {
		encoded += "&" + string(body)
	}
	params, err := url.ParseQuery(strings.ReplaceAll(encoded, ";", "%3B"))
	if err != nil {
		return "", fmt.Errorf("its query or form cannot be read: %w", err)
	}
	for name, value := range protocol {
		params.Add(name, value)
	}
	var pairs [][2]string
	for name, values := range params {
		for _, value := range values {
			pairs = append(pairs, [2]string{oauth1.PercentEncode(name), oauth1.PercentEncode(value)})
		}
	}
	slices.SortFunc(pairs, func(a, b [2]string) int { return slices.Compare(a[:], b[:]) })
	joined := make([]string, len(pairs))
	for i, pair := range pairs {
		joined[i] = pair[0] + "=" + pair[1]
	}
	address := weburl.Origin(req.URL) + cmp.Or(req.URL.EscapedPath(), "/")
	return req.Method + "&" + oauth1.PercentEncode(address) + "&" + oauth1.PercentEncode(strings.Join(joined, "&")), nil
}

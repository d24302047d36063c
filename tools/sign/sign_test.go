package sign

import (
	"encoding/base64"
	"net/http"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/dghubble/oauth1"

	"gatehouse/policy/manifest"
)

func request(t *testing.T, method, address string, headers ...string) *http.Request {
	t.Helper()
	req, err := http.NewRequestWithContext(t.Context(), method, address, nil)
	if err != nil {
		t.Fatal(err)
	}
	for i := 0; i < len(headers); i += 2 {
		req.Header.Set(headers[i], headers[i+1])
	}
	return req
}

func signed(t *testing.T, auth manifest.Auth, secret string, req *http.Request, body string, now time.Time) http.Header {
	t.Helper()
	c, err := Credential(auth, secret)
	if err == nil {
		err = c.Sign(req, []byte(body), now)
	}
	if err != nil {
		t.Fatal(err)
	}
	return req.Header
}

// The examples of RFC 5849, sections 1.2 and 3.4.1.1. The second signature is as erratum 2550 corrects it.
func TestOAuth1Vectors(t *testing.T) {
	for _, v := range []struct {
		req                                                                *http.Request
		body, consumer, consumerSecret, token, secret, time, nonce, signed string
	}{
		{request(t, "GET", "http://photos.example.net/photos?file=vacation.jpg&size=original"), "",
			"dpf43f3p2l4k3l03", "kd94hf93k423kf44", "nnch734d00sl2jdk", "pfkkdhi9sl3r4s00", "137131202", "chapoH",
			"MdpQcU8iPSUjWoN/UDMsK2sui9I="},
		{request(t, "POST", "http://EXAMPLE.com:80/request?b5=%3D%253D&a3=a&c%40=&a2=r%20b", "Content-Type",
			"application/x-www-form-urlencoded; charset=utf-8"), "c2&a3=2+q",
			"9djdj82h48djs9d2", "j49sk3j29djd", "kkk9d7dh3k39sjv7", "dh893hdasih9", "137131201", "7d8f3e4a",
			"r6/TJjbCOr97/+UU0NsvSne7s5g="},
	} {
		base, err := baseString(v.req, []byte(v.body), map[string]string{
			"oauth_consumer_key":     v.consumer,
			"oauth_token":            v.token,
			"oauth_signature_method": "HMAC-SHA1",
			"oauth_timestamp":        v.time,
			"oauth_nonce":            v.nonce,
		})
		if got, _ := (&oauth1.HMACSigner{ConsumerSecret: v.consumerSecret}).Sign(v.secret, base); err != nil || got != v.signed {
			t.Errorf("%s is signed %s (%v), want %s", base, got, err, v.signed)
		}
	}
}

func TestOAuth1AsTheConsumerAlone(t *testing.T) {
	auth := manifest.Auth{Type: "oauth1", Signing: manifest.Signing{Algorithm: "sha256", Realm: "123_SB1"}}
	got := signed(t, auth, `{"consumerKey": "a b", "consumerSecret": "s"}`, request(t, "GET", "https://example.com"), "",
		time.Unix(7, 0)).Get("Authorization")
	want := `^OAuth realm="123_SB1", oauth_consumer_key="a%20b", oauth_nonce="\w{26}", oauth_signature="[\w%]{44,}", ` +
		`oauth_signature_method="HMAC-SHA256", oauth_timestamp="7", oauth_version="1.0"$`
	if !regexp.MustCompile(want).MatchString(got) {
		t.Errorf("the header is %s", got)
	}
}

// Test cases 2 and 6 of RFC 4231, and 2 of RFC 2202.
func TestHMACVectors(t *testing.T) {
	const nothing, larger = "what do ya want for nothing?", "Test Using Larger Than Block-Size Key - Hash Key First"
	for _, v := range []struct{ algorithm, keyEncoding, key, data, want string }{
		{"", "", "Jefe", nothing, "5bdcc146bf60754e6a042426089575c75a003f089d2739839dec58b964ec3843"},
		{"sha512", "", `{"secret": "Jefe"}`, nothing,
			"164b7a7bfcf819e2e395fbe73b56e0a387bd64222e831fd610270cd7ea2505549758bf75c05a994a6d034f65f8f0e6fdcaeab1a34d4a6b4b636e070a38bce737"},
		{"sha256", "base64", base64.StdEncoding.EncodeToString([]byte(strings.Repeat("\xaa", 131))), larger,
			"60e431591ee0b67f0d8a26aacbf5b77f8e0bc6213728c5140546040f0ee37f54"},
		{"sha1", "", "Jefe", nothing, "effcdf6ae5eb2fa2d27416d5f184df9c259a7c79"},
	} {
		auth := manifest.Auth{
			Type:    "hmac",
			Signing: manifest.Signing{Algorithm: v.algorithm, KeyEncoding: v.keyEncoding, Message: "{body}"},
		}
		got := signed(t, auth, v.key, request(t, "POST", "https://example.com"), v.data, time.Time{})
		if got.Get("X-Signature") != v.want ||
			len(got) != 1 {
			t.Errorf("%s of %q gives %v, want %s", v.algorithm, v.data, got, v.want)
		}
	}
}

// Cases from AWS's Signature Version 4 test suite, by their names there.
func TestSigV4Vectors(t *testing.T) {
	const host, keys = "https://example.amazonaws.com",
		`{"AccessKeyId": "AKIDEXAMPLE", "SecretAccessKey": "wJalrXUtnFEMI/K7MDENG+bPxRfiCYEXAMPLEKEY", "Version": 1`
	auth := manifest.Auth{Type: "aws_sigv4", Signing: manifest.Signing{Region: "us-east-1", Service: "service"}}
	for name, v := range map[string]struct {
		req              *http.Request
		body, more, want string
	}{
		"get-vanilla": {request(t, "GET", host), "", "",
			"5fa00fa31553b73ebf1942676e86291e8372ff2a2260956d9b8aae1d763fbf31"},
		"get-vanilla-query-order-key-case": {request(t, "GET", host+"/?Param2=value2&Param1=value1"), "", "",
			"b97d918cfa904a5beff61c982a1b6f458b799221646efd99d3219ec94cdf2500"},
		"get-vanilla-query-order-encoded": {request(t, "GET", host+"/?Param-3=Value3&Param=Value2&%E1%88%B4=Value1"), "", "",
			"371d3713e185cc334048618a97f809c9ffe339c62934c032af5a0e595648fcac"},
		"get-slashes-normalized": {request(t, "GET", host+"//example//"), "", "",
			"9a624bd73a37c9a373b5312afbebe7a714a789de108f0bdfe846570885f57e84"},
		"post-vanilla-query": {request(t, "POST", host+"/?Param1=value1"), "", "",
			"28038455d6de14eafc1f9222cf5aa6f1a96197d7deb8263271d420d138af7f11"},
		"post-x-www-form-urlencoded": {request(t, "POST", host, "Content-Type", "application/x-www-form-urlencoded"), "Param1=value1", "",
			"ff11897932ad3f4e8b18135d722051e5ac45fc38421b1da7b9d196a0fe09473a"},
		"get-vanilla-with-session-token": {request(t, "GET", host), "",
			`, "SessionToken": "6e86291e8372ff2a2260956d9b8aae1d763fbf315fa00fa31553b73ebf194267"`,
			"07ec1639c89043aa0e3e2de82b96708f198cceab042d4a97044c66dd9f74e7f8"},
	} {
		got := signed(t, auth, keys+v.more+"}", v.req, v.body, time.Date(2015, 8, 30, 12, 36, 0, 0, time.UTC))
		if !strings.HasSuffix(got.Get("Authorization"), "Signature="+v.want) || got.Get("X-Amz-Date") != "20150830T123600Z" ||
			got.Get("X-Amz-Security-Token") == "" != (v.more == "") {
			t.Errorf("%s gives %v, want %s", name, got, v.want)
		}
	}
}

// The example that lists a bucket in S3's API reference.
func TestSigV4ForS3(t *testing.T) {
	auth := manifest.Auth{Type: "aws_sigv4", Signing: manifest.Signing{Region: "us-east-1", Service: "s3"}}
	got := signed(t, auth, `{"access_key_id": "AKIAIOSFODNN7EXAMPLE", "secret_access_key": "wJalrXUtnFEMI/K7MDENG/bPxRfiCYEXAMPLEKEY"}`,
		request(t, "GET", "https://examplebucket.s3.amazonaws.com/?max-keys=2&prefix=J"), "", time.Date(2013, 5, 24, 0, 0, 0, 0, time.UTC))
	if !strings.HasSuffix(got.Get("Authorization"), "Signature=34b48302e7b5fa45bde8084f4b7868a86f0a534bc59db6670ed5711ef69dc6f7") ||
		got.Get("X-Amz-Content-Sha256") == "" {
		t.Errorf("the headers are %v", got)
	}
	path := asAWSReads(request(t, "GET", "https://example.com/a b//test$file+.text"), true).URL.EscapedPath()
	if path != "/a%20b//test%24file%2B.text" {
		t.Errorf("the path is signed as %s", path)
	}
}

func TestAnUnusableSecretIsRefusedUnquoted(t *testing.T) {
	const pemOf = "-----BEGIN CERTIFICATE-----\nhunter2A\n-----END CERTIFICATE-----\n-----BEGIN KIND-----\nhunter2A\n-----END KIND-----"
	for _, v := range []struct{ kind, secret, want string }{
		{"oauth1", "hunter2", "is not one JSON object"},
		{"oauth1", `{"consumer_key": "hunter2"}`, "lacks consumer_secret"},
		{"oauth1", `{"consumer_key": "a", "consumer_secret": "b", "token": "hunter2"}`, "give both"},
		{"hmac", `{"secret": "hunter2`, "is not one JSON object"},
		{"hmac", `{"secret": "a", "hunter2": "b"}`, "a member of another name"},
		{"hmac", `{"secret": "a", "key_id": "hunter2\r\nHost: b"}`, "key_id that is not one line"},
		{"hmac", `{"secret": ["hunter2"]}`, "secret that is not one line"},
		{"aws_sigv4", `{"access_key_id": "a", "secret_access_key": "hunter2"}`, "region"},
		{"mtls", "hunter2", "both as PEM"},
		{"mtls", strings.ReplaceAll(pemOf, "KIND", "ENCRYPTED PRIVATE KEY"), "passphrase"},
		{"mtls", strings.ReplaceAll(pemOf, "KIND", "PRIVATE KEY"), "damaged"},
	} {
		if _, err := Credential(manifest.Auth{Type: v.kind}, v.secret); err == nil || !strings.Contains(err.Error(), v.want) ||
			strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s %s: %v, want %q", v.kind, v.secret, err, v.want)
		}
	}
}

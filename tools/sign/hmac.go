package sign

import (
	"cmp"
	"crypto/hmac"
	"crypto/sha1" //nolint:gosec // some APIs still ask for HMAC-SHA1, which collisions do not weaken
	"crypto/sha256"
	"crypto/sha512"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"net/http"
	"strconv"
	"strings"
	"time"

	"gatehouse/policy/manifest"
	"gatehouse/tools"
)

const defaultMessage = "{timestamp}\n{method}\n{path}\n{body}"

// hmacSigner puts an HMAC (RFC 2104) of the manifest's message in a header.
func hmacSigner(auth manifest.Auth, parts map[string]string) (tools.Signer, error) {
	key := []byte(parts["secret"])
	digest := sha256.New
	encode := hex.EncodeToString
	if auth.KeyEncoding == "base64" {
		var err error
		if key, err = base64.StdEncoding.DecodeString(parts["secret"]); err != nil {
			return nil, errors.New("the signing key is not base64, which auth.key_encoding says it is: " +
				"give it as it was issued, or remove that setting")
		}
	}
	switch auth.Algorithm {
	case "sha1":
		digest = sha1.New
	case "sha512":
		digest = sha512.New
	}
	if auth.Encoding == "base64" {
		encode = base64.StdEncoding.EncodeToString
	}
	message := cmp.Or(auth.Message, defaultMessage)
	prefix := ""
	if auth.Prefix != nil {
		prefix = *auth.Prefix
	}
	if strings.Contains(message, "{key_id}") && parts["key_id"] == "" {
		return nil, misshapen("hmac", "lacks key_id, which auth.message signs")
	}
	timed := strings.Contains(message, "{timestamp")
	inMilliseconds := strings.Contains(message, "{timestamp_ms}")
	return func(req *http.Request, body []byte, now time.Time) error {
		timestamp := strconv.FormatInt(now.Unix(), 10)
		if inMilliseconds {
			timestamp = strconv.FormatInt(now.UnixMilli(), 10)
		}
		mac := hmac.New(digest, key)
		_, err := strings.NewReplacer("{timestamp}", timestamp, "{timestamp_ms}", timestamp, "{method}", req.Method, "{path}",
			req.URL.RequestURI(), "{key_id}", parts["key_id"], "{body}", string(body)).WriteString(mac, message)
		if timed {
			req.Header.Set(cmp.Or(auth.TimestampHeader, "X-Timestamp"), timestamp)
		}
		if id := parts["key_id"]; id != "" {
			req.Header.Set(cmp.Or(auth.KeyIDHeader, "X-Key-Id"), id)
		}
		req.Header.Set(cmp.Or(auth.Name, "X-Signature"), prefix+encode(mac.Sum(nil)))
		return err
	}, nil
}

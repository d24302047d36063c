package mask

import "bytes"

// role is what an argument's name says of its value.
type role int

const (
	plain role = iota
	secret
	// A pair is an object such as {"name": "Authorization", "value": "…"}.
	pairName
	pairValue
)

// IsSecretName reports whether a value of this name is masked in records.
func IsSecretName(name string) bool { return roleOf([]byte(name)) == secret }

// roleOf judges a name by its last words, however they are joined: db_password,
// X-Api-Key and clientSecret are secret; secret_name and max_tokens are not.
func roleOf(name []byte) role {
	var buffers [2][32]byte
	rest, word := lastWord(name, buffers[0][:0])
	last := plain
	switch string(word) {
	case "name", "key", "header", "field", "param", "parameter", "variable":
		last = pairName
	case "value", "values", "val":
		last = pairValue
	}
	for isQualifier(word) {
		isString := string(word) == "string"
		rest, word = lastWord(rest, buffers[0][:0])
		if isString && string(word) == "connection" {
			return secret
		}
	}
	_, before := lastWord(rest, buffers[1][:0])
	if isSecret(before, word) {
		return secret
	}
	return last
}

// lastWord returns the last run of letters in name, in lower case, split where
// camel case does, and what precedes it. The word is written to buf, and loses its start if it does not fit.
func lastWord(name, buf []byte) (rest, word []byte) {
	lower := func(c byte) bool { return 'a' <= c && c <= 'z' }
	upper := func(c byte) bool { return 'A' <= c && c <= 'Z' }
	end := len(name)
	for end > 0 && !lower(name[end-1]) && !upper(name[end-1]) {
		end--
	}
	start := end
	for start > 0 && lower(name[start-1]) {
		start--
	}
	allCapitals := start == end
	for start > 0 && upper(name[start-1]) {
		start--
		if !allCapitals { // A word in camel case has just one.
			break
		}
	}
	for _, c := range name[max(start, end-cap(buf)):end] {
		buf = append(buf, c|0x20)
	}
	return name[:start], buf
}

// isQualifier reports whether a word only says what form a thing takes.
func isQualifier(word []byte) bool {
	switch string(word) {
	case "value", "values", "val", "string", "text", "data", "header", "json", "pem", "hex",
		"b", "base", // b64 and base64, less their digits
		"hash", "raw", "plain", "confirm", "confirmation", "again", "new", "old":
		return true
	}
	return false
}

// isSecret reports whether a name that ends in these two words is that of a secret.
func isSecret(before, word []byte) bool {
	switch string(word) {
	case "auth", "pass", "pwd", "pin", "otp", "totp", "jwt", "bearer", "pat", "dsn", "cvv", "cvc", "ssn", "mnemonic":
		return true
	case "token":
		return !isPositionToken(before)
	case "key", "keys", "tokens":
		return isKeyKind(before)
	case "code":
		return oneOf(before, "auth", "authorization", "access", "security", "verification", "recovery", "mfa", "otp")
	case "number":
		return oneOf(before, "card")
	case "phrase":
		return oneOf(before, "pass", "seed", "recovery")
	}
	// The same, written as one word: accesstoken, APIKEY, PGPASSWORD.
	if kind, ok := bytes.CutSuffix(word, []byte("token")); ok {
		return !isPositionToken(kind) && !bytes.HasSuffix(kind, []byte("page"))
	}
	word = bytes.TrimSuffix(word, []byte("s"))
	if kind, ok := bytes.CutSuffix(word, []byte("key")); ok {
		return isKeyKind(kind) || bytes.HasSuffix(kind, []byte("api"))
	}
	for _, ending := range [...]string{"password", "passwd", "passphrase", "passcode", "secret", "authorization", "cookie", "credential"} {
		if bytes.HasSuffix(word, []byte(ending)) {
			return true
		}
	}
	return false
}

// isPositionToken reports whether a "<word> token" only marks a place or a request.
func isPositionToken(word []byte) bool {
	return oneOf(word, "page", "paging", "pagination", "next", "prev", "previous", "continuation", "cursor",
		"sync", "delta", "skip", "resume", "start", "progress", "idempotency", "max", "stop")
}

// isKeyKind reports whether a "<word> key" is a credential.
func isKeyKind(word []byte) bool {
	return oneOf(word, "api", "app", "application", "access", "refresh", "auth", "secret", "private", "signing", "encryption",
		"master", "session", "license", "subscription", "account", "client", "shared", "ssh")
}

func oneOf(word []byte, choices ...string) bool {
	for _, choice := range choices {
		if string(word) == choice {
			return true
		}
	}
	return false
}

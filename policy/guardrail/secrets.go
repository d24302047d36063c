package guardrail

import (
	"strings"
	"sync"
)

// A keyFormat is the shape of one vendor's keys: a prefix, and then at least minLength bytes of the alphabet body.
type keyFormat struct {
	prefix    string
	body      *alphabet
	minLength int
	// exact is set if the body is never longer than minLength. It is for prefixes that also begin ordinary words.
	exact bool
}

// A keyFinder holds the formats by their first byte.
type keyFinder [256][]keyFormat

// knownKeys returns the one keyFinder, which is read-only.
var knownKeys = sync.OnceValue(newKeyFinder)

// HoldsKey reports whether the secrets detector finds anything in text as it stands.
func HoldsKey(text string) (found bool) {
	knownKeys().find(text, func(int, int) { found = true })
	return found
}

func newKeyFinder() *keyFinder {
	f := new(keyFinder)
	for _, prefix := range []string{"AKIA", "ASIA", "ABIA", "ACCA"} { // AWS
		f['A'] = append(f['A'], keyFormat{prefix: prefix, body: capital, minLength: 16, exact: true})
	}
	add := func(prefixes string, body *alphabet, minLength int) {
		for prefix := range strings.FieldsSeq(prefixes) {
			f[prefix[0]] = append(f[prefix[0]], keyFormat{prefix: prefix, body: body, minLength: minLength})
		}
	}
	add("AIza", urlSafe, 35)                                             // Google
	add("GOCSPX- ya29.", dotted, 24)                                     // Google OAuth
	add("ghp_ gho_ ghu_ ghs_ ghr_", alphanumeric, 30)                    // GitHub
	add("github_pat_", urlSafe, 40)                                      // GitHub
	add("glpat- gldt- glrt- glptt-", dotted, 20)                         // GitLab
	add("xoxa- xoxb- xoxc- xoxe- xoxp- xoxr- xoxs- xapp-", urlSafe, 20)  // Slack
	add("hooks.slack.com/services/", slashed, 40)                        // Slack webhooks
	add("sk_live_ sk_test_ rk_live_ rk_test_ whsec_", alphanumeric, 20)  // Stripe
	add("sk-ant- sk-proj- sk-svcacct- sk-admin- sk-or-v1-", urlSafe, 20) // Anthropic, OpenAI, OpenRouter
	add("sk- npm_ hf_ lin_api_ ntn_", alphanumeric, 32)                  // OpenAI, npm, Hugging Face, Linear, Notion
	add("dop_v1_ doo_v1_ dor_v1_", alphanumeric, 32)                     // DigitalOcean
	add("shpat_ shpca_ shppa_ shpss_", hexadecimal, 32)                  // Shopify
	add("sq0atp- sq0csp-", urlSafe, 22)                                  // Square
	add("pypi-AgE", urlSafe, 50)                                         // PyPI
	add("SG.", dotted, 60)                                               // SendGrid
	add("hvs. hvb.", urlSafe, 24)                                        // Vault
	add("AGE-SECRET-KEY-1", capital, 58)                                 // age
	add("gth_", urlSafe, 64)                                             // Gatehouse
	return f
}

// find is the secrets detector. It finds private keys, web tokens and the keys of known vendors.
func (f *keyFinder) find(text string, found func(start, end int)) {
	const shortest = 20
	if len(text) < shortest {
		return
	}
	findPrivateKeys(text, found)
	findWebTokens(text, found)
	for at := 0; at < len(text); at++ {
		if !alphanumeric[text[at]] {
			continue
		}
		end := f.keyAt(text, at)
		if end > 0 {
			found(at, end)
			at = end - 1
		} else {
			at = skip(text, at, alphanumeric)
		}
	}
}

// keyAt returns the end of the key that starts a word, or 0. A miss reads only a few bytes.
func (f *keyFinder) keyAt(text string, at int) int {
	for i := range f[text[at]] {
		k := &f[text[at]][i]
		least := at + len(k.prefix) + k.minLength
		if least > len(text) || text[at+1] != k.prefix[1] || !strings.HasPrefix(text[at:], k.prefix) {
			continue
		}
		if k.exact && isAlphanumericAt(text, least) {
			continue
		}
		end := skip(text, at+len(k.prefix), k.body)
		if end >= least {
			return len(strings.TrimRight(text[:end], "."))
		}
	}
	return 0
}

// findWebTokens finds JSON Web Tokens (RFC 7519): three to five parts in base64url, of which the first is a
// JSON object.
func findWebTokens(text string, found func(start, end int)) {
	const opening, leastHeader, mostParts = "eyJ", 12, 5
	for at := 0; ; {
		n := strings.Index(text[at:], opening)
		if n < 0 {
			return
		}
		start := at + n
		at = start + len(opening)
		if isAlphanumericAt(text, start-1) {
			continue
		}
		at = skip(text, at, urlSafe)
		end := at
		parts := 1
		for ; parts < mostParts && strings.HasPrefix(text[end:], "."); parts++ {
			next := skip(text, end+1, urlSafe)
			if parts >= 3 && next == end+1 {
				break // This dot ends a sentence.
			}
			end = next
		}
		if parts >= 3 && at-start >= leastHeader {
			found(start, end)
			at = end
		}
	}
}

// findPrivateKeys finds private keys in PEM (RFC 7468) and PGP blocks. One that has lost its last line runs
// for as long as it looks like a key.
func findPrivateKeys(text string, found func(start, end int)) {
	const begin, finish, dashes, longestLabel, leastBody = "-----BEGIN ", "-----END ", "-----", 48, 32
	// The last closing line is looked for only once, which keeps the time linear.
	const notSearched = -2
	lastFinish := notSearched
	for at := 0; ; {
		n := strings.Index(text[at:], begin)
		if n < 0 {
			return
		}
		start := at + n
		at = start + len(begin)
		label, _, closed := strings.Cut(text[at:min(at+longestLabel, len(text))], dashes)
		if !closed || !strings.Contains(label, "PRIVATE KEY") {
			continue
		}
		at += len(label) + len(dashes)
		if lastFinish == notSearched {
			lastFinish = strings.LastIndex(text, finish)
		}
		if at <= lastFinish {
			at += strings.Index(text[at:], finish) + len(finish)
			at = len(text) - len(strings.TrimPrefix(text[at:], label+dashes))
			found(start, at)
			continue
		}
		end := skip(text, at, pemBody)
		if end-at >= leastBody {
			at = len(strings.TrimRight(text[:end], `\`))
			found(start, at)
		}
	}
}

package guardrail

import (
	"strings"
	"sync"
)

// A keyFormat is a prefix, and after it at least so many bytes of an alphabet.
type keyFormat struct {
	prefix string
	body   *alphabet
	least  int
	// exact formats have no more than that. It is for prefixes that also begin words.
	exact bool
}

// A keyFinder holds the formats by their first byte.
type keyFinder [256][]keyFormat

// knownKeys is read-only.
var knownKeys = sync.OnceValue(newKeyFinder)

// HoldsKey reports whether the secrets detector finds anything in text as it stands.
func HoldsKey(text string) (found bool) {
	knownKeys().find(text, func(int, int) { found = true })
	return found
}

func newKeyFinder() *keyFinder {
	f := new(keyFinder)
	add := func(prefixes string, body *alphabet, least int, exact bool) {
		for prefix := range strings.FieldsSeq(prefixes) {
			f[prefix[0]] = append(f[prefix[0]], keyFormat{prefix, body, least, exact})
		}
	}
	add("AKIA ASIA ABIA ACCA", capital, 16, true)                               // AWS
	add("AIza", urlSafe, 35, false)                                             // Google
	add("GOCSPX- ya29.", dotted, 24, false)                                     // Google OAuth
	add("ghp_ gho_ ghu_ ghs_ ghr_", alphanumeric, 30, false)                    // GitHub
	add("github_pat_", urlSafe, 40, false)                                      // GitHub
	add("glpat- gldt- glrt- glptt-", dotted, 20, false)                         // GitLab
	add("xoxa- xoxb- xoxc- xoxe- xoxp- xoxr- xoxs- xapp-", urlSafe, 20, false)  // Slack
	add("hooks.slack.com/services/", slashed, 40, false)                        // Slack webhooks
	add("sk_live_ sk_test_ rk_live_ rk_test_ whsec_", alphanumeric, 20, false)  // Stripe
	add("sk-ant- sk-proj- sk-svcacct- sk-admin- sk-or-v1-", urlSafe, 20, false) // Anthropic, OpenAI, OpenRouter
	add(
		"sk- npm_ hf_ lin_api_ ntn_ dop_v1_ doo_v1_ dor_v1_",
		alphanumeric,
		32,
		false,
	) // OpenAI, npm, Hugging Face, Linear, Notion, DigitalOcean
	add("shpat_ shpca_ shppa_ shpss_", hexadecimal, 32, false) // Shopify
	add("sq0atp- sq0csp-", urlSafe, 22, false)                 // Square
	add("pypi-AgE", urlSafe, 50, false)                        // PyPI
	add("SG.", dotted, 60, false)                              // SendGrid
	add("hvs. hvb.", urlSafe, 24, false)                       // Vault
	add("AGE-SECRET-KEY-1", capital, 58, false)                // age
	add("gth_", urlSafe, 64, false)                            // Gatehouse
	return f
}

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
		if end := f.keyAt(text, at); end > 0 {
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
		least := at + len(k.prefix) + k.least
		if least > len(text) || text[at+1] != k.prefix[1] || !strings.HasPrefix(text[at:], k.prefix) || k.exact && continues(text, least) {
			continue
		}
		if end := skip(text, at+len(k.prefix), k.body); end >= least {
			return len(strings.TrimRight(text[:end], "."))
		}
	}
	return 0
}

// findWebTokens finds JWTs: three or five parts in base64url, of which the first is a JSON object.
func findWebTokens(text string, found func(start, end int)) {
	const opening, leastHeader, mostParts = "eyJ", 12, 5
	for at := 0; ; {
		n := strings.Index(text[at:], opening)
		if n < 0 {
			return
		}
		start := at + n
		at = start + len(opening)
		if continues(text, start-1) {
			continue
		}
		at = skip(text, at, urlSafe)
		end := at
		parts := 1
		for ; parts < mostParts && strings.HasPrefix(text[end:], "."); parts++ {
			next := skip(text, end+1, urlSafe)
			if parts >= 3 && next == end+1 {
				break // a full stop
			}
			end = next
		}
		if parts >= 3 && at-start >= leastHeader {
			found(start, end)
			at = end
		}
	}
}

// findPrivateKeys finds PEM and PGP blocks. One that has lost its last line runs as far as it looks like a key.
func findPrivateKeys(text string, found func(start, end int)) {
	const begin, finish, dashes, longestLabel, leastBody = "-----BEGIN ", "-----END ", "-----", 48, 32
	lastFinish := -2 // not looked for yet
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
		if lastFinish == -2 {
			lastFinish = strings.LastIndex(text, finish)
		}
		if at <= lastFinish {
			at += strings.Index(text[at:], finish) + len(finish)
			at = len(text) - len(strings.TrimPrefix(text[at:], label+dashes))
			found(start, at)
		} else if end := skip(text, at, armoured); end-at >= leastBody {
			at = len(strings.TrimRight(text[:end], `\`))
			found(start, at)
		}
	}
}

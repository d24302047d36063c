package manifest

import (
	"regexp"
	"slices"
	"strings"
	"unicode"

	"gatehouse/policy/guardrail"
)

// This file tells what is plainly a secret, which is all that a manifest refuses.
// Records mask more by name (mask.IsSecretName), since masking too much costs little.

var (
	// secretName matches the names of keys, headers, variables and flags that carry secrets.
	secretName = regexp.MustCompile(`(?i)(token|secret|password|passwd|passphrase|authorization|cookie|[_-]pat|[_-]pass|` +
		`(api|access|secret|private|subscription|auth)[_-]?key)$`)
	// secretShapes match values that are secrets whatever they are called, beyond the keys
	// that a guardrail knows. They take the commonest of those when they are cut short too.
	secretShapes = []secretShape{
		{mark: "://", pattern: regexp.MustCompile(`://[^/?#\s@]*:[^/?#\s@]+@`)}, // a password in a URL
		{mark: "=", pattern: regexp.MustCompile(`(?i)[?&](key|sig|[\w-]*(token|secret|password|signature|` +
			`(api|access|subscription)[_-]?key))=[^&\s{]`)},
		{mark: "bearer", pattern: regexp.MustCompile(`(?i)\bbearer\s+[\w.~+/=-]{8,}`)},
		{mark: "authorization:", pattern: regexp.MustCompile(`(?i)\bauthorization:\s*\w+\s+[\w.~+/=-]{8,}`)},
		{mark: "_", pattern: regexp.MustCompile(`\b(gh[pousr]_|github_pat_|[sr]k_(live|test)_|lin_api_)[\w-]{16,}`)},
		{mark: "glpat-", pattern: regexp.MustCompile(`\bglpat-[\w-]{16,}`)},
		{mark: "xox", pattern: regexp.MustCompile(`\bxox[abeprs]-[\w-]{16,}`)},
		{mark: "aiza", pattern: regexp.MustCompile(`\bAIza[\w-]{16,}`)},
		{mark: "sk-", pattern: regexp.MustCompile(`\bsk-[\w-]{32,}`)},
		{mark: "akia", pattern: regexp.MustCompile(`\bAKIA[A-Z0-9]{16}\b`)},
		{mark: "eyj", pattern: regexp.MustCompile(`\beyJ[\w-]{8,}\.eyJ`)},
		{mark: "-----begin", pattern: regexp.MustCompile(`-----BEGIN [A-Z ]*PRIVATE KEY`)},
	}
	// longWord finds what may be a key, which has letters and digits.
	longWord = regexp.MustCompile(`[A-Za-z0-9_+=-]{20,}`)
	// switchValue matches values that turn something on or off, as in USE_TOKEN=false.
	switchValue = regexp.MustCompile(`^(?i:|true|false|0|1)$`)
)

// A secretShape has a mark that every match holds once it is in lower case. Looking for
// that is far quicker than the pattern, and a collection has thousands of texts to judge.
type secretShape struct {
	mark    string
	pattern *regexp.Regexp
}

// HoldsSecret reports whether text holds something that has the shape of a credential.
func HoldsSecret(text string) bool {
	if guardrail.HoldsKey(text) {
		return true
	}
	lower := strings.ToLower(text)
	matches := func(s secretShape) bool { return strings.Contains(lower, s.mark) && s.pattern.MatchString(text) }
	return slices.ContainsFunc(secretShapes, matches)
}

// LooksSecret is HoldsSecret, but also takes any long word that looks made by a machine for a secret.
func LooksSecret(text string) bool { return HoldsSecret(text) || MaskOpaque(text, "") != text }

// MaskOpaque replaces each long word that has digits among its letters in many places.
func MaskOpaque(text, mask string) string {
	return longWord.ReplaceAllStringFunc(text, func(word string) string {
		turns := 0
		for i := 1; i < len(word); i++ {
			if unicode.IsDigit(rune(word[i])) != unicode.IsDigit(rune(word[i-1])) {
				turns++
			}
		}
		if turns >= 5 {
			return mask
		}
		return word
	})
}

// NamesSecret reports whether a manifest would take text for a secret because of the name that it goes under.
func NamesSecret(name, text string) bool {
	return secretName.MatchString(name) && !switchValue.MatchString(text)
}

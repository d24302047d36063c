// Package guardrail finds secrets, card numbers, email addresses and patterns in what passes through a call,
// in time that is linear in its size. One such find is called a catch. A [Scan] applies a manifest's
// guardrails to one message, and a [Finder] finds what the audit log must mask.
//
// The package does no I/O, and must not know of callers or of what becomes of a call. Its messages never
// repeat the text that was caught.
package guardrail

import (
	"fmt"
	"strings"

	"gatehouse/policy"
)

// A Rule is one entry of guardrails.
type Rule struct {
	Match *policy.Pattern
	// Arguments and Results say what is scanned.
	Arguments, Results bool
	Detectors          []*Detector
	// Block refuses the whole of what is scanned. Otherwise what is found is redacted.
	Block       bool
	Description string
	Place       policy.Place
}

// A Set is the rules that scan one side of a call. An empty one finds nothing.
type Set []*Rule

// For returns the rules that scan an action's arguments, and its results.
func (s Set) For(a policy.Action) (arguments, results Set) {
	for _, rule := range s {
		if !rule.Match.Covers(a) {
			continue
		}
		if rule.Arguments {
			arguments = append(arguments, rule)
		}
		if rule.Results {
			results = append(results, rule)
		}
	}
	return arguments, results
}

// A Kind is what a detector looks for.
type Kind string

// The kinds. The manifest names the first three by these words, and writes an expression between slashes.
const (
	Secrets    Kind = "secrets"
	CreditCard Kind = "credit_card"
	Email      Kind = "email"
	Expression Kind = "pattern"
)

// A Detector finds one kind of thing in text.
type Detector struct {
	Kind Kind
	// find calls found with the byte offsets of each catch, from left to right.
	find func(text string, found func(start, end int))
}

// ParseDetector reads an entry of detect.
func ParseDetector(text string) (*Detector, error) {
	kind := Kind(strings.ToLower(text))
	switch kind {
	case Secrets:
		return &Detector{Kind: kind, find: knownKeys().find}, nil
	case CreditCard:
		return &Detector{Kind: kind, find: findCards}, nil
	case Email:
		return &Detector{Kind: kind, find: findAddresses}, nil
	}
	re, err := policy.ParseExpression(text)
	switch {
	case err != nil:
		return nil, err
	case re == nil:
		return nil, fmt.Errorf("%q is not a detector; use secrets, credit_card, email or an expression such as /EMP-[0-9]+/", text)
	case re.MatchString(""):
		return nil, fmt.Errorf("%q matches empty text, so it would catch everything; write + in place of *", text)
	}
	x, err := newExpression(re)
	if err != nil {
		return nil, fmt.Errorf("%q does not compile; close each \\Q with \\E", text)
	}
	return &Detector{Kind: Expression, find: x.find}, nil
}

// A Catch says which rule found what kind of thing. It is zero if nothing was found.
type Catch struct {
	Rule *Rule
	Kind Kind
}

// Found reports whether anything was caught.
func (c Catch) Found() bool { return c.Rule != nil }

// Blocks reports whether there is a catch, and its rule blocks.
func (c Catch) Blocks() bool { return c.Rule != nil && c.Rule.Block }

// String names the catch for a person or a model. It leaves out an expression, which may spell the secret.
func (c Catch) String() string {
	what := "text that matches a pattern"
	switch c.Kind {
	case Secrets:
		what = "a key or a token"
	case CreditCard:
		what = "a card number"
	case Email:
		what = "an email address"
	}
	why := ""
	if c.Rule.Description != "" {
		why = ": " + strings.TrimSuffix(c.Rule.Description, ".")
	}
	return fmt.Sprintf("%s (the guardrail at %s%s)", what, c.Rule.Place, why)
}

// A Style says what a Scan writes in place of a catch.
type Style int

const (
	// Plain writes [redacted]. A number becomes a string.
	Plain Style = iota
	// Shaped keeps an address an address, a link a link and a number a number (0), for readers that check.
	Shaped
	// Named writes the kind's Mark, for a record.
	Named
	// Unchanged writes nothing, for a scan that only asks whether there is a catch.
	Unchanged
)

const (
	// MarkPrefix begins every Mark.
	MarkPrefix = "[caught: "
	// shapedAddress replaces an email address in the Shaped style, and is never caught itself.
	shapedAddress = "redacted@redacted.invalid"
)

// Mark is what stands for a catch of this kind in a record.
func (k Kind) Mark() string { return MarkPrefix + string(k) + "]" }

// mark returns the text that replaces a catch of this kind.
func (s Style) mark(k Kind) string {
	switch {
	case s == Named:
		return k.Mark()
	case s == Plain:
		return "[redacted]"
	case k == Email:
		return shapedAddress
	}
	return "redacted"
}

package account

import (
	"strings"
	"unicode"
	"unicode/utf8"
)

const maxLabelLength = 64

// labelled returns the account that has a label, in any case, or nil.
func labelled(accounts []*Account, label string) *Account {
	for _, a := range accounts {
		if strings.EqualFold(a.Label, label) {
			return a
		}
	}
	return nil
}

// CheckLabel refuses a label that could be mistaken for another selector, or that does not print.
func CheckLabel(label string) error {
	lower := strings.ToLower(label)
	switch {
	case label == "" || label != strings.TrimSpace(label) || utf8.RuneCountInString(label) > maxLabelLength:
		return inputErrorf("a label has 1 to %d characters, with no space at either end", maxLabelLength)
	case !utf8.ValidString(label) || strings.ContainsFunc(label, func(r rune) bool { return !unicode.IsPrint(r) }):
		return InputError("a label cannot hold line breaks or invisible characters")
	case lower == "me" || lower == Project || strings.HasPrefix(lower, idPrefix):
		return inputErrorf("%q already selects accounts in a call: choose a different label", label)
	}
	return nil
}

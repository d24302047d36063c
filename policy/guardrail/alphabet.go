package guardrail

// An alphabet is a set of bytes. It is read-only.
type alphabet [256]bool

func alphabetOf(bytes string) *alphabet {
	var a alphabet
	for _, c := range []byte(bytes) {
		a[c] = true
	}
	return &a
}

const (
	digits   = "0123456789"
	capitals = "ABCDEFGHIJKLMNOPQRSTUVWXYZ"
	letters  = capitals + "abcdefghijklmnopqrstuvwxyz"
)

var (
	decimal      = alphabetOf(digits)
	numeral      = alphabetOf(digits + "+-.eE")
	hexadecimal  = alphabetOf(digits + "abcdefABCDEF")
	capital      = alphabetOf(digits + capitals)
	alphanumeric = alphabetOf(digits + letters)
	urlSafe      = alphabetOf(digits + letters + "-_")
	dotted       = alphabetOf(digits + letters + "-_.")
	slashed      = alphabetOf(digits + letters + "/")
	pemBody      = alphabetOf(digits + letters + "+/=:,-\\ \t\r\n")
)

func isDigit(c byte) bool { return c-'0' < 10 }

// skip returns the first offset from at whose byte is not in the alphabet, or the text's length.
func skip(text string, at int, a *alphabet) int {
	for at < len(text) && a[text[at]] {
		at++
	}
	return at
}

// isAlphanumericAt reports whether text has an ASCII letter or digit at an offset, which may be out of range.
func isAlphanumericAt(text string, at int) bool {
	return at >= 0 && at < len(text) && alphanumeric[text[at]]
}

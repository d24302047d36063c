package policy

import (
	"cmp"
	"fmt"
	"math/big"
	"strconv"
	"strings"
)

const (
	// maxPadding is the most zeros that a number's plain form may need.
	maxPadding = 1000
	// maxExponent is what any larger exponent is read as. It is so far beyond any bound in a manifest that
	// comparisons stay exact.
	maxExponent = 1 << 50
)

// Number is an exact decimal: 0.digits times ten to the power of point. It is
// never multiplied out, so 1e999999999 costs no more than 1.
type Number struct {
	sign int
	// digits has no zero at either end.
	digits string
	point  int64
}

// ParseNumber reads a decimal such as 1000, -0.5 or 1e3, for use as a bound.
func ParseNumber(text string) (Number, error) {
	n, ok := ReadNumber(text)
	if !ok {
		return n, fmt.Errorf("%q is not a number; write plain digits such as 1000 or 99.5", text)
	}
	if _, ok := n.plain(); !ok {
		return n, fmt.Errorf("%q is out of range; keep the exponent within ±%d", text, maxPadding)
	}
	return n, nil
}

// ReadNumber reads a decimal of any size, and reports whether the text is one. Equal numbers give equal values.
func ReadNumber(text string) (Number, bool) {
	sign, text := cutSign(text)
	var exponent int64
	if i := strings.IndexAny(text, "eE"); i >= 0 {
		expSign, digits := cutSign(text[i+1:])
		if digits == "" || !allDigits(digits) {
			return Number{}, false
		}
		size, _ := strconv.ParseInt(digits, 10, 64) // What is out of range gives the largest int64.
		exponent = int64(expSign) * min(size, maxExponent)
		text = text[:i]
	}
	whole, fraction, _ := strings.Cut(text, ".")
	if (whole == "" && fraction == "") || !allDigits(whole) || !allDigits(fraction) {
		return Number{}, false
	}
	digits := strings.TrimLeft(whole+fraction, "0")
	if digits == "" {
		return Number{}, true
	}
	point := exponent + int64(len(digits)-len(fraction))
	return Number{sign: sign, digits: strings.TrimRight(digits, "0"), point: point}, true
}

// cutSign returns -1 or 1, and the text after any sign.
func cutSign(text string) (int, string) {
	if rest, ok := strings.CutPrefix(text, "-"); ok {
		return -1, rest
	}
	return 1, strings.TrimPrefix(text, "+")
}

func allDigits(s string) bool {
	return !strings.ContainsFunc(s, func(r rune) bool { return r < '0' || r > '9' })
}

// Compare returns -1, 0 or 1, as n is less than m, equal to it or greater.
func (n Number) Compare(m Number) int {
	if n.sign != m.sign {
		return cmp.Compare(n.sign, m.sign)
	}
	return n.sign * cmp.Or(cmp.Compare(n.point, m.point), strings.Compare(n.digits, m.digits))
}

// IsInteger reports whether n has no fraction.
func (n Number) IsInteger() bool { return n.lastPlace() >= 0 }

// lastPlace is the power of ten that the last of the digits counts.
func (n Number) lastPlace() int64 { return n.point - int64(len(n.digits)) }

// IsMultipleOf reports whether n is a whole number of times m, which must not be zero.
func (n Number) IsMultipleOf(m Number) bool {
	if n.sign == 0 {
		return true
	}
	zeros := n.lastPlace() - m.lastPlace()
	if zeros < 0 {
		return false // The digits of n would have to end in a zero, and never do.
	}
	// Each zero adds only the factors 2 and 5, and m has fewer than four of either for each of its digits.
	// So any further zeros cannot change the answer.
	padding := int(min(zeros, int64(4*len(m.digits))))
	// A divisor of up to 60 bits leaves room to multiply a remainder by ten.
	small, err := strconv.ParseUint(m.digits, 10, 60)
	if err != nil {
		dividend, _ := new(big.Int).SetString(n.digits+strings.Repeat("0", padding), 10)
		divisor, _ := new(big.Int).SetString(m.digits, 10)
		return dividend.Mod(dividend, divisor).Sign() == 0
	}
	var rest uint64
	for _, digit := range []byte(n.digits) {
		rest = (rest*10 + uint64(digit-'0')) % small
	}
	for range padding {
		rest = rest * 10 % small
	}
	return rest == 0
}

// plain writes the number without an exponent. Past maxPadding it leaves out
// further zeros, and says that the text is not exact.
func (n Number) plain() (text string, exact bool) {
	size := len(n.digits)
	point := int(max(-maxPadding, min(n.point, int64(size+maxPadding))))
	switch {
	case n.sign == 0:
		text = "0"
	case point <= 0:
		text = "0." + strings.Repeat("0", -point) + n.digits
	case point >= size:
		text = n.digits + strings.Repeat("0", point-size)
	default:
		text = n.digits[:point] + "." + n.digits[point:]
	}
	if n.sign < 0 {
		text = "-" + text
	}
	return text, int64(point) == n.point
}

// String is the number in plain decimal form.
func (n Number) String() string {
	text, _ := n.plain()
	return text
}

// PlainNumber writes out a number that has an exponent, unless that would make it far longer.
// Any other text is returned as it is.
func PlainNumber(text string) string {
	const mostZeros = 40
	if !strings.ContainsAny(text, "eE") {
		return text
	}
	n, ok := ReadNumber(text)
	if !ok || max(n.point, -n.point) > int64(len(text)+mostZeros) {
		return text
	}
	return n.String()
}

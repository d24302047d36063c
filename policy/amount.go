package policy

import (
	"fmt"
	"math/big"
	"strings"
)

// maxPlaces is how many digits an amount may have on either side of its point. It keeps sums quick, whatever a caller sends.
const maxPlaces = 40

// An Amount is an exact decimal that is not negative. It never changes, and its zero value is 0.
type Amount struct{ value *big.Rat }

// AmountOf returns a whole amount.
func AmountOf(n int) Amount { return Amount{big.NewRat(int64(n), 1)} }

// ParseAmount reads a decimal such as 500, 99.95 or 1e3.
func ParseAmount(text string) (Amount, error) {
	n, ok := ReadNumber(text)
	if !ok || n.sign < 0 || n.point > maxPlaces || n.lastPlace() < -maxPlaces {
		return Amount{}, fmt.Errorf("%.60q is not an amount; write plain digits such as 500 or 99.5", text)
	}
	value, _ := new(big.Rat).SetString(n.String()) // A plain decimal always reads.
	return Amount{value}, nil
}

// amount reads a value as a comparison would, and reports whether it is an amount.
func (v leaf) amount() (Amount, bool) {
	// Many parsers stop at the exponent of a number in a string.
	isPlainText := v.kind == textValue && !strings.ContainsAny(v.text, "eE")
	if v.kind != numberValue && !isPlainText {
		return Amount{}, false
	}
	amount, err := ParseAmount(v.text)
	return amount, err == nil
}

func (a Amount) rat() *big.Rat {
	if a.value == nil {
		return new(big.Rat)
	}
	return a.value
}

// Plus returns a + b.
func (a Amount) Plus(b Amount) Amount {
	if b.IsZero() {
		return a
	}
	return Amount{new(big.Rat).Add(a.rat(), b.rat())}
}

// Minus returns a - b, or 0 if b is the larger.
func (a Amount) Minus(b Amount) Amount {
	if a.Compare(b) <= 0 {
		return Amount{}
	}
	return Amount{new(big.Rat).Sub(a.rat(), b.rat())}
}

// Compare returns -1, 0 or 1, as a is less than b, equal to it or greater.
func (a Amount) Compare(b Amount) int { return a.rat().Cmp(b.rat()) }

// IsZero reports whether the amount is 0.
func (a Amount) IsZero() bool { return a.value == nil || a.value.Sign() == 0 }

// String returns the amount in plain decimal form.
func (a Amount) String() string {
	places, _ := a.rat().FloatPrec()
	return a.rat().FloatString(places)
}

// MarshalText returns the same text as String.
func (a Amount) MarshalText() ([]byte, error) { return []byte(a.String()), nil }

// UnmarshalText reads what MarshalText wrote.
func (a *Amount) UnmarshalText(text []byte) error {
	a.value = new(big.Rat)
	return a.value.UnmarshalText(text)
}

package guardrail

import "strings"

const shortestCard, longestCard = 13, 19

// findCards finds card numbers, written as one run of digits or in groups.
func findCards(text string, found func(start, end int)) {
	for at := 0; at+shortestCard <= len(text); at++ {
		if !isDigit(text[at]) {
			continue
		}
		start := at
		at = skip(text, at, decimal)
		if isAlphanumericAt(text, start-1) {
			continue
		}
		fraction := start >= 2 && text[start-1] == '.' && isDigit(text[start-2])
		n := at - start
		switch {
		case n == 4:
			end := groupedCardEnd(text, start)
			if end > 0 {
				found(start, end)
				at = end
			}
		case n >= shortestCard && n <= longestCard && !fraction && !isAlphanumericAt(text, at) && isCard([]byte(text[start:at])):
			found(start, at)
		}
	}
}

// groupedCardEnd returns the end of the longest card number whose first four digits are at start, or 0.
func groupedCardEnd(text string, start int) (end int) {
	var buffer [longestCard]byte
	number := append(buffer[:0], text[start:start+4]...)
	at := start + 4
	for {
		from := at + separatorWidth(text[at:])
		to := skip(text, from, decimal)
		if from == at || to == from || len(number)+to-from > longestCard || isAlphanumericAt(text, to) {
			return end
		}
		number = append(number, text[from:to]...)
		at = to
		if len(number) >= shortestCard && isCard(number) {
			end = to
		}
		if to-from < 4 { // Only the last group may be short.
			return end
		}
	}
}

// separatorWidth returns the length of the separator between two groups of digits that text starts with, or 0.
func separatorWidth(text string) int {
	for _, separator := range [...]string{" - ", "  ", " ", "-", ".", "\u00a0", "\u2009", "\u202f", "\u2011", "\u2013"} {
		if strings.HasPrefix(text, separator) {
			return len(separator)
		}
	}
	return 0
}

func isCard(number []byte) bool { return isIssued(number) && passesLuhn(number) }

// isIssued reports whether a card network issues numbers with this prefix and this length.
func isIssued(number []byte) bool {
	prefix := 0
	n := len(number)
	for _, c := range number[:4] {
		prefix = prefix*10 + int(c-'0')
	}
	within := func(low, high int) bool { return low <= prefix && prefix <= high }
	switch {
	case within(4000, 4999): // Visa
		return n == 13 || n == 16 || n == 19
	case within(5100, 5599), within(2221, 2720), within(2200, 2204): // Mastercard, Mir
		return n == 16
	case within(3400, 3499), within(3700, 3799): // American Express
		return n == 15
	case within(3000, 3059), within(3600, 3699), within(3800, 3999): // Diners Club
		return n == 14 || n == 16
	case prefix == 6011, within(6440, 6599), within(6200, 6299), within(3528, 3589): // Discover, UnionPay, JCB
		return n >= 16
	case prefix == 5018, prefix == 5020, prefix == 5038, prefix == 5893, prefix == 6304, prefix == 6759, within(6761, 6763): // Maestro
		return n >= 16
	}
	return false
}

// passesLuhn reports whether the last digit is the right check digit for the others, by the Luhn algorithm.
func passesLuhn(number []byte) bool {
	sum := 0
	for i, c := range number {
		d := int(c - '0')
		if (len(number)-i)%2 == 0 {
			d = d*2/10 + d*2%10
		}
		sum += d
	}
	return sum%10 == 0
}

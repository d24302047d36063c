package mask

import "bytes"

// This file finds the items of JSON objects and lists. It has to pass over all of
// a call's arguments, so it checks only what it needs in order to tell them apart.
// What is kept of them is checked in full afterwards.

// A token is a name or a value as it was written.
type token struct {
	text []byte
	// size is its length without white space.
	size int
}

// An item is a member of an object, or an element of a list, which has no name.
type item struct {
	name, value token
	role        role
}

// An itemReader reads the items of the object or list that its text begins with.
type itemReader struct {
	text []byte
	// at is where the last item ended, or 0 before the first.
	at        int
	malformed bool
}

// next reports false at the closing bracket, which r.at is then past, or once r.malformed is set.
func (r *itemReader) next() (it item, ok bool) {
	isObject := r.text[0] == '{'
	first := r.at == 0
	if first {
		r.at = 1
	}
	if r.take(closingBracket(r.text[0])) {
		return it, false
	}
	if !first {
		r.expect(',')
	}
	if isObject {
		it.name = r.token()
		r.malformed = r.malformed || it.name.text[0] != '"'
		r.expect(':')
	}
	it.value = r.token()
	return it, !r.malformed
}

func closingBracket(opening byte) byte {
	if opening == '{' {
		return '}'
	}
	return ']'
}

// take passes over white space, and over c if that is next.
func (r *itemReader) take(c byte) bool {
	r.skipSpace()
	if r.at == len(r.text) || r.text[r.at] != c {
		return false
	}
	r.at++
	return true
}

func (r *itemReader) expect(c byte) {
	if !r.take(c) {
		r.malformed = true
	}
}

func (r *itemReader) skipSpace() {
	for r.at < len(r.text) && isSpace(r.text[r.at]) {
		r.at++
	}
}

func isSpace(c byte) bool { return c == ' ' || c == '\n' || c == '\t' || c == '\r' }

// token reads the next name or value. Its text is empty only if r.malformed is set.
func (r *itemReader) token() token {
	r.skipSpace()
	rest := r.text[r.at:]
	var length, spaces int
	switch {
	case len(rest) == 0:
	case rest[0] == '"':
		length = stringLength(rest)
	case rest[0] == '{' || rest[0] == '[':
		length, spaces = containerLength(rest)
	default:
		length = max(bytes.IndexAny(rest, ",]} \t\r\n"), 0)
	}
	r.at += length
	r.malformed = r.malformed || length == 0
	return token{text: rest[:length], size: length - spaces}
}

// stringLength measures the string that text begins with, or returns 0 if it has no end.
func stringLength(text []byte) int {
	for at := 1; ; {
		quote := bytes.IndexByte(text[at:], '"')
		if quote < 0 {
			return 0
		}
		at += quote + 1
		backslashes := 0
		for text[at-2-backslashes] == '\\' {
			backslashes++
		}
		if backslashes%2 == 0 {
			return at
		}
	}
}

// containerLength measures the object or list that text begins with, or returns 0 if it has no end.
func containerLength(text []byte) (length, spaces int) {
	depth := 0
	for at := 0; at < len(text); at++ {
		switch text[at] {
		case '"':
			n := stringLength(text[at:])
			if n == 0 {
				return 0, 0
			}
			at += n - 1
		case '{', '[':
			depth++
		case '}', ']':
			depth--
			if depth == 0 {
				return at + 1, spaces
			}
		case ' ', '\n', '\t', '\r':
			spaces++
		}
	}
	return 0, 0
}

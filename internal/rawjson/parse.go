package rawjson

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"hash/maphash"
	"math"
	"slices"
	"unicode/utf8"
)

// Exact arithmetic on a number costs time and memory by its digits and by its
// exponent, so both are bounded, far beyond what any float or integer type holds.
const (
	maxNumberLength   = 1000
	maxExponentDigits = 3
)

// bulkyBytes is how much an object or a list must hold, outside the bulky ones within it, to be bulky itself.
const bulkyBytes = 256

// fewNames is how many names of an object are kept on the stack.
const fewNames = 32

// Parse checks raw and returns its value. It refuses whatever two programs could read differently:
// a duplicate key, bytes that are not UTF-8 and half a surrogate pair (RFC 8259, sections 4, 8.1 and 8.2).
// What it keeps beside raw, which must not change, is a few hundredths of that in size.
func Parse(raw []byte, maxDepth int) (Node, error) {
	if err := CheckSyntax(raw); err != nil {
		return Node{}, cmp.Or(CheckDepth(raw, maxDepth), err)
	}
	return ParseChecked(raw, maxDepth)
}

// ParseChecked is Parse for a text that is known to be well formed, such as the value of a member that Split has returned.
func ParseChecked(raw []byte, maxDepth int) (Node, error) {
	if uint64(len(raw)) > math.MaxUint32 {
		return Node{}, errors.New("the JSON is larger than 4 GiB")
	}
	// The slower check is needed only for a text that is not UTF-8, or that may escape a surrogate.
	if !utf8.Valid(raw) || bytes.Contains(raw, []byte(`\ud`)) || bytes.Contains(raw, []byte(`\uD`)) {
		if err := syntaxError(raw); err != nil {
			return Node{}, err
		}
	}
	root := Checked(raw)
	p := parser{document: root.doc, maxDepth: maxDepth}
	if err := p.value(1); err != nil {
		return Node{}, err
	}
	return root, nil
}

// CheckSyntax refuses a text that is not one well-formed value.
func CheckSyntax(raw []byte) error {
	r := newReader(raw)
	defer r.release()
	return r.end(r.Skip())
}

// A parser goes through a well-formed text once, to find its bulky values and what Parse refuses.
type parser struct {
	*document
	maxDepth int
	at       int
	// inBulky counts the bytes before at that lie within bulky values.
	inBulky int
}

// value moves past the value that begins at p.at.
func (p *parser) value(depth int) error {
	start := p.at
	if isOpening(p.text[start]) {
		return p.container(depth)
	}
	p.at = p.scalarEnd(start)
	scalar := p.node(start, p.at)
	if scalar.Kind() == '0' {
		return checkNumber(scalar.Raw())
	}
	return nil
}

// container moves past the object or list that begins at p.at, and notes it if it is bulky.
func (p *parser) container(depth int) error {
	if depth > p.maxDepth {
		return &DepthError{p.maxDepth}
	}
	start := p.at
	inBulkyBefore := p.inBulky
	place := len(p.bulky)
	parts := 0
	// The names of a small object are noted on the way, which spares going through it again.
	var names [fewNames]hashedValue
	for p.at = p.pastSeparators(start + 1); !isClosing(p.text[p.at]); p.at = p.pastSeparators(p.at) {
		partStart := p.at
		if err := p.value(depth + 1); err != nil {
			return err
		}
		if p.text[start] == '{' && parts%2 == 0 && parts/2 < fewNames {
			names[parts/2] = hashedName(p.node(partStart, p.at))
		}
		parts++
	}
	p.at++
	whole := p.node(start, p.at)
	size := p.at - start
	if size-(p.inBulky-inBulkyBefore) >= bulkyBytes {
		p.bulky = slices.Insert(p.bulky, place, whole.span)
		p.inBulky = inBulkyBefore + size
	}
	members := parts / 2
	switch {
	case whole.Kind() != '{':
		return nil
	case members <= fewNames:
		return p.refuseRepeat(names[:members])
	}
	return whole.checkNames(members)
}

// checkNumber refuses a number with too many digits, or too large an exponent.
func checkNumber(number []byte) error {
	if len(number) <= len("1e999") {
		return nil
	}
	exponent := bytes.IndexAny(number, "eE")
	if len(number) > maxNumberLength || exponent >= 0 && len(bytes.TrimLeft(number[exponent+1:], "+-0")) > maxExponentDigits {
		return fmt.Errorf("the number %.40s is too large: send it as a string", number)
	}
	return nil
}

// checkNames refuses an object in which a name is repeated. The caller has counted its members.
func (n Node) checkNames(members int) error {
	var few [fewNames]hashedValue
	names := withRoom(few[:0], members)
	for name := n.First(); name.Exists(); name = name.Next().Next() {
		names = append(names, hashedName(name))
	}
	return n.doc.refuseRepeat(names)
}

func hashedName(name Node) hashedValue {
	return hashedValueOf(name, maphash.String(nameSeed, name.Text()))
}

// refuseRepeat returns an error if two of an object's names are the same.
func (d *document) refuseRepeat(names []hashedValue) error {
	_, repeat := d.firstRepeat(names, func(a, b Node) bool { return a.Text() == b.Text() })
	if repeat.Exists() {
		return duplicateKey(repeat.Text())
	}
	return nil
}

// nameSeed is random, so that nobody can choose names whose hashes collide.
var nameSeed = maphash.MakeSeed()

func duplicateKey(name string) error {
	return fmt.Errorf("duplicate key %.80q: send each key once", name)
}

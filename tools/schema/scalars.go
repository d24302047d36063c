package schema

import (
	"fmt"
	"math/big"
	"regexp/syntax"
	"strings"
	"unicode/utf8"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/santhosh-tekuri/jsonschema/v6/kind"

	"gatehouse/internal/rawjson"
	"gatehouse/policy"
)

// This file has the keywords that look at a value as a whole, and those of strings and numbers (Validation, sections 6.1 to 6.3).

// A jsonType is a type as schemas name it.
type jsonType struct {
	name string
	bit  jsonschema.Types
}

func typeNamed(name string) jsonType {
	t := jsonType{name: name}
	t.bit.Add(name)
	return t
}

var (
	integerType = typeNamed("integer")
	typeOfKind  = [...]jsonType{
		'n': typeNamed("null"), 't': typeNamed("boolean"), 'f': typeNamed("boolean"), '0': typeNamed("number"),
		'"': typeNamed("string"), '[': typeNamed("array"), '{': typeNamed("object"),
	}
)

// checkWholeValue applies type, const, enum and format. If one of them fails, no other keyword has anything to add.
func (v *visit) checkWholeValue() {
	s := v.schema
	switch {
	case s.Types != nil && !s.Types.IsEmpty() && !isOfType(v.value, *s.Types):
		v.fail(func() jsonschema.ErrorKind {
			return &kind.Type{Got: typeOfKind[v.value.Kind()].name, Want: s.Types.ToStrings()}
		})
	case s.Const != nil && !prepare(v.validator, s.Const, setOfConstant).has(v.value, &v.comparer):
		v.fail(func() jsonschema.ErrorKind { return &kind.Const{Want: *s.Const} })
	case s.Enum != nil && !prepare(v.validator, s.Enum, setOfEnum).has(v.value, &v.comparer):
		v.fail(func() jsonschema.ErrorKind { return &kind.Enum{Want: s.Enum.Values} })
	case s.Format != nil && v.value.Kind() == '"':
		text := v.value.Text()
		if err := checkFormat(s.Format, text); err != nil {
			v.fail(func() jsonschema.ErrorKind {
				return &kind.Format{Got: quotable(text), Want: s.Format.Name, Err: briefError(err)}
			})
		}
	}
}

func isOfType(value rawjson.Node, types jsonschema.Types) bool {
	if types&typeOfKind[value.Kind()].bit != 0 {
		return true
	}
	return types&integerType.bit != 0 && value.Kind() == '0' &&
		(!strings.ContainsAny(value.Text(), ".eE") || numberIn(value).IsInteger())
}

// maxFormatted bounds a string that has a format other than an address's, which may be a data URL.
// Taking a date, a pointer or an expression apart costs many times its size.
const maxFormatted = 8 << 10

var errLongFormatted = fmt.Errorf("it is longer than %d bytes", maxFormatted)

func checkFormat(format *jsonschema.Format, text string) error {
	switch format.Name {
	case "uri", "iri", "uri-reference", "iri-reference":
		return format.Validate(text)
	}
	if len(text) > maxFormatted {
		return errLongFormatted
	}
	if format.Name == "regex" {
		// Compiling would multiply out each repetition, and can refuse nothing that parses.
		if _, err := syntax.Parse(text, syntax.Perl); err == nil {
			return nil
		}
	}
	return format.Validate(text)
}

func (v *visit) checkString() {
	s := v.schema
	if s.MinLength == nil && s.MaxLength == nil && s.Pattern == nil {
		return
	}
	text := v.value.Text()
	length := utf8.RuneCountInString(text)
	if s.MinLength != nil && length < *s.MinLength {
		v.fail(func() jsonschema.ErrorKind { return &kind.MinLength{Got: length, Want: *s.MinLength} })
	}
	if s.MaxLength != nil && length > *s.MaxLength {
		v.fail(func() jsonschema.ErrorKind { return &kind.MaxLength{Got: length, Want: *s.MaxLength} })
	}
	if s.Pattern != nil && !v.finished() && !v.matches(s.Pattern, text) {
		v.fail(func() jsonschema.ErrorKind { return &kind.Pattern{Got: quotable(text), Want: s.Pattern.String()} })
	}
}

func numberIn(value rawjson.Node) policy.Number {
	number, _ := policy.ReadNumber(value.Text()) // It can read every JSON number.
	return number
}

// decimalOf converts a number of the schema, which was written as a decimal.
func decimalOf(r *big.Rat) policy.Number {
	places, _ := r.FloatPrec()
	number, _ := policy.ReadNumber(r.FloatString(places))
	return number
}

func (v *visit) checkNumber() {
	s := v.schema
	if s.Minimum == nil && s.Maximum == nil && s.ExclusiveMinimum == nil && s.ExclusiveMaximum == nil && s.MultipleOf == nil {
		return
	}
	number := numberIn(v.value)
	bound := func(r *big.Rat) policy.Number { return prepare(v.validator, r, decimalOf) }
	got := func() *big.Rat {
		exact, _ := new(big.Rat).SetString(v.value.Text())
		return exact
	}
	if s.Minimum != nil && number.Compare(bound(s.Minimum)) < 0 {
		v.fail(func() jsonschema.ErrorKind { return &kind.Minimum{Got: got(), Want: s.Minimum} })
	}
	if s.Maximum != nil && number.Compare(bound(s.Maximum)) > 0 {
		v.fail(func() jsonschema.ErrorKind { return &kind.Maximum{Got: got(), Want: s.Maximum} })
	}
	if s.ExclusiveMinimum != nil && number.Compare(bound(s.ExclusiveMinimum)) <= 0 {
		v.fail(func() jsonschema.ErrorKind { return &kind.ExclusiveMinimum{Got: got(), Want: s.ExclusiveMinimum} })
	}
	if s.ExclusiveMaximum != nil && number.Compare(bound(s.ExclusiveMaximum)) >= 0 {
		v.fail(func() jsonschema.ErrorKind { return &kind.ExclusiveMaximum{Got: got(), Want: s.ExclusiveMaximum} })
	}
	if s.MultipleOf != nil && !number.IsMultipleOf(bound(s.MultipleOf)) {
		v.fail(func() jsonschema.ErrorKind { return &kind.MultipleOf{Got: got(), Want: s.MultipleOf} })
	}
}

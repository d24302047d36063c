package rest

import (
	"fmt"

	"github.com/go-json-experiment/json/jsontext"

	"gatehouse/internal/rawjson"
)

// Outside JSON, each value takes a name, an escape or a part of its own, and reading it back takes more.
// These bounds keep that in step with the size of the arguments. They are beyond what common servers take.
const (
	// maxValues bounds the values that a request spells out in its address, headers and form.
	maxValues = 10_000
	// maxNames bounds the bytes of their names, which a list repeats for each item.
	maxNames = 1 << 20
	// maxAddress also bounds the work of reading an address in every way that servers might.
	maxAddress = 256 << 10
	// maxFormParts bounds the fields of a form that is read back, counting each key in a name such as a[b][c] as one more.
	maxFormParts = 4 * maxValues
)

var (
	errManyValues = fmt.Errorf("it would make more than %d values in the request's address, headers and form; send fewer at once",
		maxValues)
	errManyArguments = fmt.Errorf("there are more than %d of them; send only those that the schema lists", maxValues)
	errLongNames     = fmt.Errorf("the names of its fields would take more than %d KiB; send fewer at once", maxNames>>10)
	errLongValue     = fmt.Errorf("it is more than %d KiB, which is too long for an address or a header; send less at once",
		maxAddress>>10)
)

// count adds the values that a parameter spells out to the request's, before they are taken apart.
func (b *builder) count(p *Param, v jsontext.Value) error {
	const longestEscape = len(`\u0000`)
	if p.In != "" && len(v) > longestEscape*maxAddress {
		return errLongValue
	}
	isWhole := p.ContentType != "" || p.jsonParts && v.Kind() == '{'
	if isWhole || v.Kind() != '[' && v.Kind() != '{' {
		return b.addValues(1)
	}
	if p.isDeep() {
		return b.addValues(rawjson.Checked(v).Leaves())
	}
	return b.addValues(rawjson.Checked(v).Len())
}

func (b *builder) addValues(count int) error {
	b.values += count
	if b.values > maxValues {
		return errManyValues
	}
	return nil
}

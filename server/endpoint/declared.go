package endpoint

import (
	"bytes"
	"hash/crc32"
	"slices"
	"sync/atomic"

	"github.com/go-json-experiment/json/jsontext"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"gatehouse/internal/rawjson"
)

// A declaration is what a 2026-07-28 client says of itself in every request.
type declaration struct {
	info, capabilities jsontext.Value
	// plain is set where the SDK would find nothing wrong with it.
	plain bool
	input rawjson.Object
}

// declarations holds recent ones by their text, since a client repeats its own
// byte for byte. One takes the place of whichever had its slot.
type declarations [64]atomic.Pointer[declaration]

// keptDeclaration is the size of the largest that is held.
const keptDeclaration = 2 << 10

// of returns the declaration in a request's _meta. It must not be changed.
func (held *declarations) of(meta rawjson.Object) *declaration {
	info := meta.Get(sdk.MetaKeyClientInfo)
	capabilities := meta.Get(sdk.MetaKeyClientCapabilities)
	slot := &held[crc32.Update(crc32.ChecksumIEEE(info), crc32.IEEETable, capabilities)%uint32(len(held))]
	if d := slot.Load(); d != nil && bytes.Equal(d.info, info) && bytes.Equal(d.capabilities, capabilities) {
		return d
	}
	d := &declaration{
		plain: plainClientInfo(info) && plainCapabilities(capabilities),
		input: inputCapabilities(rawjson.Fields(capabilities)),
	}
	if len(info)+len(capabilities) <= keptDeclaration {
		d.info = info.Clone()
		d.capabilities = capabilities.Clone()
		slot.Store(d)
	}
	return d
}

func plainClientInfo(info jsontext.Value) bool {
	fields := rawjson.Fields(info)
	return info == nil ||
		fields != nil && !slices.ContainsFunc(fields, func(m rawjson.Member) bool { return m.Value.Kind() != '"' || m.Name == "icons" })
}

// plainCapabilities reports whether each capability is an object of objects, but for roots' one flag.
func plainCapabilities(capabilities jsontext.Value) bool {
	kinds := rawjson.Fields(capabilities)
	for _, kind := range kinds {
		features := rawjson.Fields(kind.Value)
		if features == nil || slices.ContainsFunc(features, func(m rawjson.Member) bool {
			if kind.Name == "roots" {
				return m.Value.Kind() != 't' && m.Value.Kind() != 'f'
			}
			return m.Value.Kind() != '{'
		}) {
			return false
		}
	}
	return kinds != nil
}

// inputCapabilities keeps the kinds of input that a client declares, in one
// spelling. Whatever else it declares is not relayed, so is not passed on.
func inputCapabilities(declared rawjson.Object) (kept rawjson.Object) {
	if len(declared) == 0 {
		return nil
	}
	for _, kind := range [...][3]string{{"sampling", "context", "tools"}, {"elicitation", "form", "url"}, {"roots", "listChanged"}} {
		if declared.Get(kind[0]).Kind() != '{' {
			continue
		}
		var features rawjson.Object
		given := declared.Object(kind[0])
		for _, feature := range kind[1:] {
			switch given.Get(feature).Kind() {
			case '{':
				features = append(features, rawjson.Member{Name: feature, Value: jsontext.Value("{}")})
			case 't':
				features = append(features, rawjson.Member{Name: feature, Value: jsontext.Value("true")})
			}
		}
		kept = append(kept, rawjson.Member{Name: kind[0], Value: features.JSON()})
	}
	return kept
}

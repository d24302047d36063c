package schema

import (
	"bytes"
	"errors"
	"fmt"
	"net/http"
	"slices"

	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/net/http/httpguts"

	"gatehouse/internal/rawjson"
	"gatehouse/internal/wire"
)

const mirrorKeyword = "x-mcp-header"

// Mirrors returns the arguments that s asks to have copied into headers. It fails if the annotations break the rules, since
// a client must then leave the tool out (MCP 2026-07-28, Tools, "x-mcp-header").
func Mirrors(s jsontext.Value) ([]wire.Mirror, error) {
	if !bytes.Contains(s, []byte(mirrorKeyword)) {
		return nil, nil
	}
	mirrors, err := collectMirrors(rawjson.Fields(s), nil, nil)
	if err != nil {
		return nil, err
	}
	annotated := 0
	eachSchema(s, func(o rawjson.Object) {
		if o.Get(mirrorKeyword) != nil {
			annotated++
		}
	})
	if annotated != len(mirrors) {
		return nil, errors.New(mirrorKeyword + " stands somewhere that is not reached through properties alone")
	}
	return mirrors, nil
}

func collectMirrors(o rawjson.Object, path []string, mirrors []wire.Mirror) ([]wire.Mirror, error) {
	for _, p := range o.Object("properties") {
		property := rawjson.Fields(p.Value)
		m := wire.Mirror{Path: append(slices.Clone(path), p.Name)}
		if name := property.Get(mirrorKeyword); name != nil {
			m.Header = http.CanonicalHeaderKey("Mcp-Param-" + rawjson.Text(name))
			switch kind := property.Text("type"); {
			case !httpguts.ValidHeaderFieldName(rawjson.Text(name)):
				return nil, fmt.Errorf("%s %.60s is not a header name", mirrorKeyword, name)
			case kind != "string" && kind != "integer" && kind != "boolean":
				return nil, fmt.Errorf("%s is on %q, which is not a string, an integer or a boolean", mirrorKeyword, p.Name)
			case slices.ContainsFunc(mirrors, func(other wire.Mirror) bool { return other.Header == m.Header }):
				return nil, fmt.Errorf("%s %.60s is used twice", mirrorKeyword, name)
			}
			mirrors = append(mirrors, m)
		}
		var err error
		mirrors, err = collectMirrors(property, m.Path, mirrors)
		if err != nil {
			return nil, err
		}
	}
	return mirrors, nil
}

package schema

import (
	"encoding/json"
	"math"
	"strconv"

	"gatehouse/internal/rawjson"
)

// nodeOf writes out a decoded value, which may hold Nodes, so that it can be evaluated.
// It returns the zero Node for what is no JSON.
func nodeOf(value any) rawjson.Node {
	switch value := value.(type) {
	case rawjson.Node:
		return value
	case nil, bool, json.Number, string:
		return rawjson.Checked(appendDecoded(make([]byte, 0, sizeOf(value)), value))
	case []any, map[string]any:
		node, _ := rawjson.Parse(appendDecoded(make([]byte, 0, sizeOf(value)), value), math.MaxInt)
		return node
	}
	return rawjson.Node{}
}

// sizeOf is about the length of a decoded value's text.
func sizeOf(value any) int {
	size := len("false,")
	switch value := value.(type) {
	case rawjson.Node:
		size += len(value.Raw())
	case json.Number:
		size += len(value)
	case string:
		size += len(value) + len(value)/8 // This allows for some escapes.
	case []any:
		for _, element := range value {
			size += sizeOf(element)
		}
	case map[string]any:
		for name, member := range value {
			size += sizeOf(name) + sizeOf(member)
		}
	}
	return size
}

// appendDecoded writes anything that is no JSON as an empty object.
func appendDecoded(dst []byte, value any) []byte {
	switch value := value.(type) {
	case nil:
		return append(dst, "null"...)
	case bool:
		return strconv.AppendBool(dst, value)
	case rawjson.Node:
		return append(dst, value.Raw()...)
	case json.Number:
		return append(dst, value...)
	case string:
		return rawjson.AppendString(dst, value)
	case []any:
		dst = append(dst, '[')
		for i, element := range value {
			if i > 0 {
				dst = append(dst, ',')
			}
			dst = appendDecoded(dst, element)
		}
		return append(dst, ']')
	}
	members, _ := value.(map[string]any)
	dst = append(dst, '{')
	for name, member := range members {
		dst = appendDecoded(rawjson.AppendName(dst, name), member)
	}
	return append(dst, '}')
}

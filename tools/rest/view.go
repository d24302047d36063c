package rest

import (
	"fmt"
	"regexp"
	"strings"
	"unicode/utf8"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"gatehouse/internal/rawjson"
	"gatehouse/internal/wire"
	"gatehouse/tools"
	"gatehouse/tools/schema"
)

// MaxText is the most bytes of a reply that a model is given at once: about 25,000 tokens.
const MaxText = 100 << 10

// An excerpt is the value of tools.PartArgument.
type excerpt struct {
	// Fields are the dotted paths to keep of a JSON reply. They fan out over lists.
	Fields []string `json:"fields"`
	// Offset is the byte of the text to start at.
	Offset uint `json:"offset"`
}

// maxExcerpt bounds the text of an excerpt, because each step of a path becomes a map.
const maxExcerpt = 8 << 10

func readPart(v jsontext.Value) (part excerpt, err error) {
	if len(v) > maxExcerpt {
		return part, fmt.Errorf("%s is longer than %d bytes: name fewer fields, or the objects that hold them",
			tools.PartArgument, maxExcerpt)
	}
	if v != nil && json.Unmarshal(v, &part, json.RejectUnknownMembers(true)) != nil {
		err = fmt.Errorf(`%s must be like {"fields": ["items.id"], "offset": 0}`, tools.PartArgument)
	}
	return part, err
}

// A view is how much of a reply the caller is shown, and what they are told if that is not all.
type view struct {
	excerpt
	// call takes the notes.
	call *tools.Invocation
	// failed is set where the reply says that the call failed.
	failed bool
	// advice says how to ask for less. Without it, that is made from params.
	advice string
	params []Param
}

// screen applies the guardrails to a text that is about to be cut.
func (v view) screen(text string) string {
	if v.call.Screen == nil {
		return text
	}
	return v.call.Screen(text)
}

// JSONResult turns JSON, from which the credential has been blanked, into a result as Reply does. It may change the value.
func JSONResult(value jsontext.Value, call *tools.Invocation, advice string) rawjson.Object {
	return view{call: call, advice: advice}.json(nil, value)
}

// JSONFailure is JSONResult for a reply which says that the call failed.
func JSONFailure(value jsontext.Value, call *tools.Invocation) rawjson.Object {
	return view{call: call, failed: true}.json(nil, value).With("isError", jsontext.Value("true"))
}

// json gives a value as text and, if it is whole and every client can read it, as structured content too.
func (v view) json(headers rawjson.Object, value jsontext.Value) rawjson.Object {
	// The check for repeated names takes many times the size of an object, so it waits until the value is small.
	invalid := value.Compact(jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(false)) != nil
	if invalid || len(value) > MaxText && len(v.Fields) == 0 || rawjson.CheckDepth(value, schema.MaxDepth) != nil {
		return result(headers, v.text(rawjson.Share(value)))
	}
	if len(v.Fields) > 0 {
		value = selectionOf(v.Fields).appendKept(make([]byte, 0, len(value)), rawjson.Checked(value))
	}
	out := result(headers, v.text(rawjson.Share(value)))
	if len(value) > MaxText || v.Offset > 0 || !value.IsValid() {
		return out
	}
	if value.Kind() != '{' {
		value = rawjson.Object{{Name: "result", Value: value}}.JSON()
	}
	if len(headers) > 0 { // Some clients show a model only the structured content.
		value = rawjson.Fields(value).With("gatehouse_headers", headers.JSON()).JSON()
	}
	return append(out, rawjson.Member{Name: "structuredContent", Value: value})
}

// text returns the content block for as much of a text as fits. If that is not all, the call gets a note.
func (v view) text(text string) jsontext.Value {
	if len(text) <= MaxText && v.Offset == 0 {
		return wire.TextContent(text)
	}
	text = v.screen(text)
	start := runeBoundary(text, int(min(v.Offset, uint(len(text)))))
	end := runeBoundary(text, min(start+MaxText, len(text)))
	note := fmt.Sprintf("These are bytes %d to %d of the reply's %d.", start, end, len(text))
	if end < len(text) {
		note = "The reply is too large, so it was cut. " + note + " " + v.adviceOnCut(end)
	}
	v.call.Note(note)
	return wire.TextContent(text[start:end])
}

// runeBoundary moves an offset back to the start of a character.
func runeBoundary(text string, at int) int {
	for at > 0 && at < len(text) && !utf8.RuneStart(text[at]) {
		at--
	}
	return at
}

// narrows matches the names of arguments that usually make a reply smaller.
var narrows = regexp.MustCompile(`(?i)limit|page|size|count|max|top|first|offset|cursor|marker|fields|select|filter|since|range|^q$|query`)

// adviceOnCut tells a model what to do about a reply that was cut before the byte next.
func (v view) adviceOnCut(next int) string {
	if v.failed {
		return "The call failed."
	}
	if !v.call.Reads {
		return "The call took effect, so do not send it again: use a read to see the rest."
	}
	if v.advice != "" {
		return v.advice
	}
	var own []string
	for _, p := range v.params {
		if p.In != "path" && narrows.MatchString(p.Arg) {
			own = append(own, p.Arg)
		}
	}
	const format = `Call again with the further argument "%[1]s": {"fields": ["a.b", "c"]} to keep only those paths of a JSON reply ` +
		`(lists are stepped through), or "%[1]s": {"offset": %[2]d} to read on. It is always accepted, through call_connector too.`
	advice := fmt.Sprintf(format, tools.PartArgument, next)
	if own != nil {
		advice += " The API's own arguments can also narrow it: " + strings.Join(own, ", ") + "."
	}
	return advice
}

// A selection has the members to keep, and for each what to keep of it. Nil keeps all.
type selection map[string]selection

func selectionOf(paths []string) selection {
	root := selection{}
	for _, path := range paths {
		for at := root; at != nil; {
			name, rest, deeper := strings.Cut(path, ".")
			if _, seen := at[name]; !deeper {
				at[name] = nil
			} else if !seen {
				at[name] = selection{}
			}
			at = at[name]
			path = rest
		}
	}
	return root
}

// appendKept adds to dst what the selection keeps of a value.
func (s selection) appendKept(dst []byte, value rawjson.Node) []byte {
	if s == nil || !value.IsContainer() {
		return append(dst, value.Raw()...)
	}
	if value.Kind() == '[' {
		dst = append(dst, '[')
		for i, element := range value.Elements() {
			if i > 0 {
				dst = append(dst, ',')
			}
			dst = s.appendKept(dst, element)
		}
		return append(dst, ']')
	}
	dst = append(dst, '{')
	for name, member := range value.Members() {
		if inner, wanted := s[name]; wanted {
			dst = inner.appendKept(rawjson.AppendName(dst, name), member)
		}
	}
	return append(dst, '}')
}

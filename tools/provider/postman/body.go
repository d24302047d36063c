package postman

import (
	"cmp"
	"errors"
	"net/http"
	"regexp"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/tailscale/hujson"

	"gatehouse/internal/rawjson"
	"gatehouse/tools/rest"
)

func (d *actionBuilder) addBody() error {
	b := d.Body
	if b.Disabled || (d.op.Method == http.MethodGet || d.op.Method == http.MethodHead) && !d.item.Behavior.KeepsBody {
		return nil
	}
	switch b.Mode {
	case "raw":
		d.addRaw()
	case "urlencoded":
		d.addForm(rest.Form, b.URLEncoded)
	case "formdata":
		d.addForm(rest.Multipart, b.FormData)
	case "file":
		d.setBody(&rest.Body{ContentType: cmp.Or(d.contentType(), "*/*"), File: true}, jsontext.Value(rest.FileSchema), true)
	case "graphql":
		return d.addGraphQL()
	}
	return nil
}

func (d *actionBuilder) contentType() string {
	for _, h := range d.Headers {
		if strings.EqualFold(h.name(), "Content-Type") && !h.Disabled {
			return d.value(h)
		}
	}
	return ""
}

func (d *actionBuilder) setBody(b *rest.Body, schema jsontext.Value, required bool) {
	d.op.Body = b
	d.properties = append(d.properties, rawjson.Member{Name: rest.BodyArgument, Value: schema})
	if required {
		d.required = append(d.required, rest.BodyArgument)
	}
}

// xmlValue finds comments, the text of elements and the values of attributes.
var xmlValue = regexp.MustCompile(
	`(?s)<!--.*?-->|<!\[CDATA\[.*?\]\]>|(>)[^<>]*[^<>\s][^<>]*|(xmlns[\w:]*="[^"]*")|(=)\s*(")[^"]*"|(=)\s*(')[^']*'`,
)

// addRaw makes the body argument of a request whose body is written as text.
func (d *actionBuilder) addRaw() {
	raw := strings.TrimSpace(string(d.Body.Raw))
	example := d.example(raw)
	contentType := cmp.Or(d.contentType(), map[string]string{
		"json": rest.JSON, "xml": "application/xml", "html": "text/html", "javascript": "application/javascript", "text": "text/plain",
	}[d.Body.Options.Raw.Language])
	if contentType == "" && example != nil {
		contentType = rest.JSON
	}
	b := &rest.Body{ContentType: cmp.Or(contentType, "text/plain")}
	switch lower := strings.ToLower(contentType); {
	case raw == "" && (contentType == "" || d.op.Method == http.MethodGet):
	case strings.Contains(lower, "json") && !strings.Contains(lower, "ndjson"):
		d.setBody(b, d.shape("", example, 0), raw != "")
	case strings.HasPrefix(lower, rest.Form):
		var fields []entry
		for pair := range strings.SplitSeq(raw, "&") {
			key, value, _ := strings.Cut(pair, "=")
			fields = append(fields, entry{Key: text(unescape(key)), Value: text(unescape(value))})
		}
		d.addForm(rest.Form, fields)
	default:
		// Nothing says which part of a text is a secret, so of XML only the outline is shown, and of other text nothing.
		p := property{Type: []string{"string"}, Description: "Sent as " + b.ContentType + "."}
		if strings.HasPrefix(raw, "<") {
			outline := xmlValue.ReplaceAllString(raw, "$1$2$3$4$4$5$6$6")
			p.Description += " Its outline: " + rawjson.Cut(d.secrets.redact(text(outline)), maxDescription)
		}
		d.setBody(b, rawjson.Marshal(p), raw != "")
	}
}

// stringOrVariable finds strings and comments, so as to pass over them, and variables outside them.
var stringOrVariable = regexp.MustCompile(`"(?:[^"\\\n]|\\.)*"|//[^\n]*|\{\{[^{}]+\}\}`)

// maxExampleDepth bounds how deeply an example is described.
const maxExampleDepth = 12

// example reads JSON as Postman takes it, with comments and bare variables. It returns nil for other text.
func (d *actionBuilder) example(raw string) jsontext.Value {
	if strings.Contains(raw, "{{") { // This spares most examples the regular expression.
		raw = stringOrVariable.ReplaceAllStringFunc(raw, func(match string) string {
			if match[0] == '{' {
				return "null"
			}
			return match
		})
	}
	if strings.Count(raw, "[")+strings.Count(raw, "{") > 10_000 { // The parser recurses without a limit.
		return nil
	}
	standard, err := hujson.Standardize([]byte(raw + "\n"))
	v := jsontext.Value(standard)
	if err != nil || v.Compact() != nil || v.Kind() != '{' && v.Kind() != '[' {
		return nil
	}
	return v
}

// shape describes values like the example. Only the kind of an object or list is required of
// them: one example does not show which fields may be left out, or which others exist.
func (d *actionBuilder) shape(name string, example jsontext.Value, depth int) jsontext.Value {
	var schema rawjson.Object
	switch kind := example.Kind(); {
	case depth > maxExampleDepth || len(example) == 0 || kind == 'n':
	case kind == '{':
		members := rawjson.Fields(example)
		var properties rawjson.Object
		for _, m := range members {
			judged := m.Name
			// What is under a secret's name is secret, and so is the value in {"name": "password", "value": …}.
			if isSecretName(name) {
				judged = name
			} else if label := cmp.Or(members.Text("name"), members.Text("key")); m.Name == "value" && isSecretName(label) {
				judged = label
			}
			if d.secrets.redact(text(m.Name)) == m.Name {
				properties = append(properties, rawjson.Member{Name: m.Name, Value: d.shape(judged, m.Value, depth+1)})
			}
		}
		schema = schema.With("type", rawjson.String("object")).With("properties", properties.JSON())
	case kind == '[':
		items := jsontext.Value("{}")
		if elements := rawjson.Elements(example); len(elements) > 0 && elements[0].Kind() == elements[len(elements)-1].Kind() {
			items = d.shape(name, elements[0], depth+1)
		}
		schema = schema.With("type", rawjson.String("array")).With("items", items)
	case kind == '"':
		if value := d.secrets.usable(name, d.scope.expand(rawjson.Text(example))); value != "" {
			schema = schema.With("examples", rawjson.Array(rawjson.String(rawjson.Cut(d.secrets.redact(text(value)), 200))))
		}
	case d.secrets.usable(name, string(example)) != "":
		schema = schema.With("examples", rawjson.Array(example))
	}
	return schema.JSON()
}

// addForm makes the body argument of a request whose body is a form.
func (d *actionBuilder) addForm(contentType string, fields []entry) {
	b := &rest.Body{ContentType: contentType, Fields: map[string]rest.Field{}}
	var properties rawjson.Object
	at := map[string]int{}
	for _, e := range fields {
		name := d.secrets.usable("", d.scope.expand(e.name()))
		if name == "" {
			continue
		}
		i, repeated := at[name]
		if !repeated {
			i = len(properties)
			at[name] = len(properties)
			properties = append(properties, rawjson.Member{Name: name})
		}
		p := d.property(e)
		several := repeated || strings.HasSuffix(name, "[]")
		field := rest.Field{File: e.Type == "file", ContentType: d.secrets.usable("", string(e.ContentType))}
		if strings.Contains(field.ContentType, "json") {
			p = property{Description: p.Description}
		} else if several {
			p.allowList()
		}
		b.Fields[name] = field
		switch {
		case field.File && several:
			properties[i].Value = jsontext.Value(`{"type":"array","items":` + rest.FileSchema + `}`)
		case field.File:
			properties[i].Value = jsontext.Value(rest.FileSchema)
		default:
			properties[i].Value = rawjson.Marshal(p)
		}
	}
	if len(properties) > 0 {
		schema := rawjson.Object{{Name: "type", Value: rawjson.String("object")}, {Name: "properties", Value: properties.JSON()}}
		d.setBody(b, schema.JSON(), false)
	}
}

// addGraphQL always sends the request's own document, so only its variables are the caller's.
func (d *actionBuilder) addGraphQL() error {
	query := d.scope.expand(string(d.Body.GraphQL.Query))
	variables := d.Body.GraphQL.Variables
	switch {
	case reference.MatchString(query):
		return errors.New("its GraphQL query holds a Postman variable that is not set; use a GraphQL variable")
	case d.secrets.redact(text(query)) != strings.TrimSpace(query) && strings.Contains(query, `"`):
		return errors.New("its GraphQL query seems to hold a credential, and one in a collection is never used; use a GraphQL variable")
	}
	if variables.Kind() == '"' {
		variables = d.example(rawjson.Text(variables))
	}
	if variables.Kind() != '{' {
		variables = jsontext.Value("{}")
	}
	d.op.Params = append(d.op.Params, rest.Param{Name: "query", In: "body", Default: rawjson.String(query)},
		rest.Param{Arg: "variables", Name: "variables", In: "body"})
	d.properties = d.properties.With("variables", d.shape("", variables, 0))
	return nil
}

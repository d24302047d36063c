package rest

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"gatehouse/internal/rawjson"
)

// The media types that a Body is encoded by.
const (
	JSON      = "application/json"
	Form      = "application/x-www-form-urlencoded"
	Multipart = "multipart/form-data"
	Binary    = "application/octet-stream"
)

func mediaType(contentType string) string {
	media, _, _ := strings.Cut(contentType, ";")
	return strings.ToLower(strings.TrimSpace(media))
}

func isJSON(contentType string) bool {
	media := mediaType(contentType)
	return strings.HasSuffix(media, "/json") || strings.HasSuffix(media, "+json")
}

func isMultipart(contentType string) bool {
	return strings.HasPrefix(mediaType(contentType), "multipart/")
}

func (b *Body) isForm() bool {
	return b != nil && !b.File && (mediaType(b.ContentType) == Form || isMultipart(b.ContentType))
}

// concrete returns the first of a list of media types, or fallback if that is a range such as image/*.
func concrete(contentTypes, fallback string) string {
	first, _, _ := strings.Cut(contentTypes, ",")
	if first == "" || strings.Contains(first, "*") {
		return fallback
	}
	return first
}

func (b *Body) isJSON() bool { return b != nil && !b.File && isJSON(b.ContentType) }

func (b *Body) takesAnyType() bool { return concrete(b.ContentType, "") == "" }

// hasMembers reports whether the body is a JSON object whose members are parameters.
func (p *plan) hasMembers() bool {
	return slices.ContainsFunc(p.Params, func(param Param) bool { return param.In == "body" })
}

// body encodes the body, and sets the Content-Type that goes with it. A Content-Type among the
// connector's headers replaces that, so the body must be something that it describes.
func (d *draft) body(v jsontext.Value) ([]byte, error) {
	var imposed string
	for name, value := range d.connector.Headers {
		if strings.EqualFold(name, "Content-Type") {
			imposed = value
		}
	}
	content, contentType, err := d.encode(v, imposed)
	switch {
	case err != nil:
		return nil, fmt.Errorf("%s: %w", BodyArgument, err)
	case contentType == "":
		return nil, nil
	case isJSON(contentType) && (&Body{ContentType: imposed}).isForm():
		return nil, fmt.Errorf("the body is JSON, but the connector's Content-Type header says %s: an admin must take that header out",
			imposed)
	}
	d.header.Set("Content-Type", cmp.Or(imposed, contentType))
	return content, nil
}

// encode returns no type if there is no body.
func (d *draft) encode(v jsontext.Value, imposed string) (content []byte, contentType string, err error) {
	if d.hasMembers() {
		return d.members.JSON(), JSON, nil
	}
	if d.Body == nil || v == nil || absent(v) && !isJSON(d.Body.ContentType) {
		return nil, "", nil
	}
	declared := d.Body.ContentType
	isString := v.Kind() == '"'
	switch {
	case d.Body.File:
		return wholeFile(v, declared)
	case d.Body.isForm() && v.Kind() != '{':
		return nil, "", errors.New("it is sent as a form, so it must be an object")
	case d.Body.isForm() && rawjson.Checked(v).Len() > maxValues:
		return nil, "", errManyValues
	case mediaType(declared) == Form:
		content, err = d.form(rawjson.Fields(v))
		return content, declared, err
	case isMultipart(declared):
		return d.multipart(rawjson.Fields(v))
	case isString && imposed != "" && !strings.Contains(mediaType(imposed), "json"):
		return rawjson.ShareBytes(plain(v)), imposed, nil
	case isJSON(declared) || !isString && d.Body.takesAnyType():
		return v, concrete(declared, JSON), nil
	case v.Kind() == '{' || v.Kind() == '[':
		return nil, "", fmt.Errorf("it is sent as %s, so it must be a string that holds that", declared)
	}
	return rawjson.ShareBytes(plain(v)), concrete(declared, cmp.Or(d.Body.TextType, "text/plain; charset=utf-8")), nil
}

// formField returns a form's member as a parameter.
func (p *plan) formField(name string) *Param {
	f := p.Body.Fields[name]
	param := &Param{Name: name, Style: f.Style, Explode: f.Explode || f.Style == "", AllowReserved: f.AllowReserved}
	if f.Style == "" {
		param.ContentType = f.ContentType
		param.jsonParts = isMultipart(p.Body.ContentType)
	}
	return param
}

// field is formField, and also returns the member's name if the source declares it.
func (d *draft) field(name string) (p *Param, own string) {
	if _, encoded := d.Body.Fields[name]; encoded || d.fields[name] {
		own = name
	}
	return d.formField(name), own
}

func (d *draft) form(members rawjson.Object) ([]byte, error) {
	var all []pair
	for _, m := range members {
		pairs, err := d.formPairs(m)
		if err != nil {
			return nil, fmt.Errorf("%.80s: %w", m.Name, err)
		}
		all = append(all, pairs...)
	}
	return appendPairs(nil, "&", all), nil
}

func (d *draft) formPairs(m rawjson.Member) ([]pair, error) {
	if absent(m.Value) {
		return nil, nil
	}
	p, own := d.field(m.Name)
	if err := d.count(p, m.Value); err != nil {
		return nil, err
	}
	pairs, err := p.pairs(m.Value, p.escape)
	if err != nil {
		return nil, err
	}
	return pairs, d.admit(BodyArgument+"."+m.Name, "form", own, pairs)
}

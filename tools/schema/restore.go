package schema

import (
	"bytes"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"gatehouse/internal/rawjson"
)

// Restore gives arguments back the property names of s, where they use the
// aliases. Values are not touched, nor keys that s does not describe.
func Restore(args rawjson.Node, s jsontext.Value, aliases map[string]string) jsontext.Value {
	if len(aliases) == 0 {
		return args.Raw()
	}
	r := restorer{document: document{root: s}, sources: map[string]string{}, places: map[string]*place{}}
	for name, alias := range aliases {
		r.sources[alias] = name
	}
	r.out = make([]byte, 0, len(args.Raw()))
	r.restore(args, r.placeOf([]jsontext.Value{s}))
	if bytes.Equal(r.out, args.Raw()) {
		return args.Raw() // so that the copy is not kept
	}
	return r.out
}

type restorer struct {
	document
	sources map[string]string
	// places has each place by the text of its schemas, so that those are read once however many values they describe.
	places map[string]*place
	out    []byte
}

// A place is what the schemas that describe a value say of the values within it.
type place struct {
	schemas []rawjson.Object
	// properties has the declared names. Their places, and the other two, are nil until a value needs them.
	properties    map[string]*place
	items, others *place
}

// placeOf returns the place that some schemas describe. Any of them may be nil.
func (r *restorer) placeOf(schemas []jsontext.Value) *place {
	var distinct []string
	key := ""
	for _, s := range schemas {
		if s != nil && !slices.Contains(distinct, string(s)) {
			distinct = append(distinct, string(s))
			key += string(s)
		}
	}
	if known := r.places[key]; known != nil {
		return known
	}
	p := &place{properties: map[string]*place{}}
	for _, s := range distinct {
		p.schemas = append(p.schemas, r.alternatives(jsontext.Value(s))...)
	}
	for _, s := range p.schemas {
		for _, property := range s.Object("properties") {
			p.properties[property.Name] = nil
		}
	}
	r.places[key] = p
	return p
}

// within returns the place one step further in.
func (r *restorer) within(p *place, next func(rawjson.Object) jsontext.Value) *place {
	inner := make([]jsontext.Value, len(p.schemas))
	for i, s := range p.schemas {
		inner[i] = next(s)
	}
	return r.placeOf(inner)
}

func (r *restorer) restore(value rawjson.Node, p *place) {
	switch {
	case !value.IsContainer() || len(p.schemas) == 0:
		r.out = append(r.out, value.Raw()...)
	case value.Kind() == '[':
		r.restoreList(value, p)
	default:
		r.restoreObject(value, p)
	}
}

func (r *restorer) restoreList(list rawjson.Node, p *place) {
	if p.items == nil {
		p.items = r.within(p, func(s rawjson.Object) jsontext.Value { return s.Get("items") })
	}
	r.out = append(r.out, '[')
	for i, element := range list.Elements() {
		if i > 0 {
			r.out = append(r.out, ',')
		}
		r.restore(element, p.items)
	}
	r.out = append(r.out, ']')
}

func (r *restorer) restoreObject(object rawjson.Node, p *place) {
	r.out = append(r.out, '{')
	for name, member := range object.Members() {
		source, isAlias := r.sources[name]
		if _, declared := p.properties[source]; isAlias && declared {
			name = source
		}
		r.out = rawjson.AppendName(r.out, name)
		if member.IsContainer() {
			r.restore(member, r.placeOfMember(p, name))
		} else {
			r.out = append(r.out, member.Raw()...)
		}
	}
	r.out = append(r.out, '}')
}

func (r *restorer) placeOfMember(p *place, name string) *place {
	inner, declared := p.properties[name]
	if !declared {
		inner = p.others
	}
	if inner != nil {
		return inner
	}
	inner = r.within(p, func(s rawjson.Object) jsontext.Value {
		if property := s.Object("properties").Get(name); property != nil {
			return property
		}
		return s.Get("additionalProperties")
	})
	if declared {
		p.properties[name] = inner
	} else {
		p.others = inner
	}
	return inner
}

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
	r := restorer{document: document{root: s}, sources: map[string]string{}, positions: map[string]*position{}}
	for name, alias := range aliases {
		r.sources[alias] = name
	}
	r.out = make([]byte, 0, len(args.Raw()))
	r.restore(args, r.positionOf([]jsontext.Value{s}))
	if bytes.Equal(r.out, args.Raw()) {
		return args.Raw() // This lets the copy be freed.
	}
	return r.out
}

// A restorer copies arguments to out with the source's names.
type restorer struct {
	document
	// sources has the source's name for each alias.
	sources map[string]string
	// positions has each position by the text of its schemas, so that those are read once however many values they describe.
	positions map[string]*position
	out       []byte
}

// A position is what the schemas that describe a value say of the values within it.
type position struct {
	schemas []rawjson.Object
	// properties has the declared names. Their positions, and the other two, are nil until a value needs them.
	properties    map[string]*position
	items, others *position
}

// positionOf returns the position that some schemas describe. Any of them may be nil.
func (r *restorer) positionOf(schemas []jsontext.Value) *position {
	var distinct []string
	key := ""
	for _, s := range schemas {
		if s != nil && !slices.Contains(distinct, string(s)) {
			distinct = append(distinct, string(s))
			key += string(s)
		}
	}
	if known := r.positions[key]; known != nil {
		return known
	}
	p := &position{properties: map[string]*position{}}
	for _, s := range distinct {
		p.schemas = append(p.schemas, r.alternatives(jsontext.Value(s))...)
	}
	for _, s := range p.schemas {
		for _, property := range s.Object("properties") {
			p.properties[property.Name] = nil
		}
	}
	r.positions[key] = p
	return p
}

// within returns the position one step further in.
func (r *restorer) within(p *position, next func(rawjson.Object) jsontext.Value) *position {
	inner := make([]jsontext.Value, len(p.schemas))
	for i, s := range p.schemas {
		inner[i] = next(s)
	}
	return r.positionOf(inner)
}

func (r *restorer) restore(value rawjson.Node, p *position) {
	switch {
	case !value.IsContainer() || len(p.schemas) == 0:
		r.out = append(r.out, value.Raw()...)
	case value.Kind() == '[':
		r.restoreList(value, p)
	default:
		r.restoreObject(value, p)
	}
}

func (r *restorer) restoreList(list rawjson.Node, p *position) {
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

func (r *restorer) restoreObject(object rawjson.Node, p *position) {
	r.out = append(r.out, '{')
	for name, member := range object.Members() {
		source, isAlias := r.sources[name]
		if _, declared := p.properties[source]; isAlias && declared {
			name = source
		}
		r.out = rawjson.AppendName(r.out, name)
		if member.IsContainer() {
			r.restore(member, r.positionOfMember(p, name))
		} else {
			r.out = append(r.out, member.Raw()...)
		}
	}
	r.out = append(r.out, '}')
}

func (r *restorer) positionOfMember(p *position, name string) *position {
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

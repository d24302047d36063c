package openapi

import (
	"cmp"
	"slices"
	"strconv"

	"github.com/go-json-experiment/json/jsontext"

	"gatehouse/internal/rawjson"
	"gatehouse/tools"
)

const (
	// One action's schema may take between these, less in a spec with very many operations.
	maxSchemaBytes, minSchemaBytes = 64 << 10, 4 << 10
	maxLevels                      = 24
	// A shape with no children and up to smallShape bytes is repeated rather than referred to.
	smallShape = 300
	// childSize is about the most that a child takes when it is cut or referred to, without its name.
	childSize = 48
)

// schemaBudget keeps what a spec's schemas take in all in step with its size. It halves,
// so that a few more operations seldom change the others.
func schemaBudget(operations, specSize int) int {
	budget := maxSchemaBytes
	for budget > minSchemaBytes && budget*operations > 16<<20+6*specSize {
		budget /= 2
	}
	return budget
}

// A layout fits an action's arguments into one schema of bounded size. Outer levels
// get the budget first. Past half of it shapes lose their prose, and those that still
// do not fit keep only their type. A shape that is used twice, or in a cycle, goes under $defs.
type layout struct {
	placed map[*shape]*placement
	defs   rawjson.Object
	names  map[string]int
}

// A placement says how one shape is written: without its prose if terse, as only its type if cut, and by ref once it is
// under $defs.
type placement struct {
	uses       int
	terse, cut bool
	ref        jsontext.Value
}

// layOut returns the schema of root, whose own children are always there.
func (r *reader) layOut(root *shape, budget int) (jsontext.Value, error) {
	l := layout{placed: map[*shape]*placement{root: {}}, names: map[string]int{}}
	left := budget
	children := root.children
	for level := 0; len(children) > 0; level++ {
		r.spend(memberCost * len(children))
		if r.stopped != nil {
			break
		}
		var next []*child
		for _, c := range children {
			s, err := r.shapeOf(c)
			if err != nil {
				return nil, err
			}
			if p := l.placed[s]; p != nil {
				p.uses++
				left -= s.repeatedSize(p.terse)
				continue
			}
			p := &placement{uses: 1, terse: left < budget/2}
			size := s.size(p.terse)
			p.cut = size > left || level == maxLevels
			if !p.cut {
				left -= size
				next = append(next, s.children...)
			}
			l.placed[s] = p
		}
		children = next
	}
	if r.stopped != nil {
		return nil, r.stopped
	}
	schema := l.write(root)
	if len(l.defs) > 0 {
		schema = append(schema, rawjson.Member{Name: "$defs", Value: l.defs.JSON()})
	}
	return schema.JSON(), nil
}

func (s *shape) own(terse bool) rawjson.Object {
	if terse {
		return s.keywords.Without("description", "examples")
	}
	return s.keywords
}

func (s *shape) size(terse bool) int {
	size := s.own(terse).Size()
	for _, c := range s.children {
		size += len(c.name) + childSize
	}
	return size
}

func (s *shape) small() bool { return len(s.children) == 0 && s.keywords.Size() <= smallShape }

// repeatedSize is what a further use of the shape adds to the childSize that its parent has paid.
func (s *shape) repeatedSize(terse bool) int {
	if s.small() {
		return max(0, s.own(terse).Size()-childSize)
	}
	return 0
}

// outline is what stands for a shape that is cut. It keeps the default, which rules judge by.
func (s *shape) outline() rawjson.Object {
	o := slices.DeleteFunc(slices.Clone(s.keywords), func(m rawjson.Member) bool { return m.Name != "type" && m.Name != "default" })
	if s.hasType("array") {
		o = o.With("items", jsontext.Value("{}"))
	}
	return o
}

func (l *layout) use(c *child) jsontext.Value {
	s := c.shape
	p := l.placed[c.shape]
	switch {
	case p.cut:
		return s.outline().JSON()
	case p.uses == 1 || s.small():
		return l.write(s).JSON()
	case p.ref == nil:
		name := l.name(cmp.Or(s.name, c.name))
		at := len(l.defs)
		p.ref = jsontext.Value(`{"$ref":"#/$defs/` + name + `"}`)
		l.defs = append(l.defs, rawjson.Member{Name: name})
		definition := l.write(s).JSON() // This may add to defs, so it must run before defs is indexed.
		l.defs[at].Value = definition
	}
	return p.ref
}

func (l *layout) name(wanted string) string {
	name := cmp.Or(tools.ActionName(wanted[:min(len(wanted), 40)]), "schema")
	l.names[name]++
	if l.names[name] > 1 {
		name += "-" + strconv.Itoa(l.names[name])
	}
	return name
}

func (l *layout) write(s *shape) rawjson.Object {
	o := slices.Clone(s.own(l.placed[s].terse))
	for rest := s.children; len(rest) > 0; {
		keyword := rest[0].keyword
		var named rawjson.Object
		var listed []jsontext.Value
		for ; len(rest) > 0 && rest[0].keyword == keyword; rest = rest[1:] {
			v := l.use(rest[0])
			named = append(named, rawjson.Member{Name: rest[0].name, Value: v})
			listed = append(listed, v)
		}
		value := listed[0]
		switch keyword {
		case "properties", "patternProperties":
			value = named.JSON()
		case "anyOf", "allOf", "prefixItems":
			value = rawjson.Array(listed...)
		}
		o = append(o, rawjson.Member{Name: keyword, Value: value})
	}
	return o
}

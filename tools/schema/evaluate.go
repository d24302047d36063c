package schema

import (
	"slices"
	"sync"
	"time"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/santhosh-tekuri/jsonschema/v6/kind"

	"gatehouse/internal/rawjson"
)

// An evaluation applies a compiled schema to one text, and gives the verdict that the library
// would give on its decoded value. A differential test holds it to that.
type evaluation struct {
	validator *Validator
	root      rawjson.Node
	// open has the schemas that are being applied, outermost first.
	open []*jsonschema.Schema
	// sameValue is the index in open from which the schemas apply to the present value.
	sameValue int

	// explaining is set while faults are collected for the caller. Otherwise the first fault ends the work on its schema.
	explaining bool
	faults     []fault

	// steps counts the schemas that have been applied, and recalls the verdicts that were looked up instead. A verdict is
	// remembered if it took many steps or rests on a recalled one. Alternatives that refer to themselves would otherwise
	// double the work at each level.
	steps, recalls int
	// bulky has the verdicts on large values. Those on others are in recent, which is emptied when it is full.
	bulky, recent map[application]bool
	comparer

	// These two measure the work that the text's size does not bound. With too much of it, the evaluation is abandoned.
	scopedReferences int
	backtracking     time.Duration
	// abandoned says why no verdict can be given.
	abandoned error
}

// An application is a schema and the offset of a value.
type application struct {
	schema *jsonschema.Schema
	offset uint32
}

const (
	// worthRemembering is the least number of steps for which a verdict is kept.
	worthRemembering = 64
	maxRecent        = 1024
)

var evaluations = sync.Pool{New: func() any { return new(evaluation) }}

func (v *Validator) newEvaluation(root rawjson.Node, explaining bool) *evaluation {
	e := evaluations.Get().(*evaluation)
	e.validator = v
	e.root = root
	e.explaining = explaining
	return e
}

func (e *evaluation) release() {
	*e = evaluation{open: e.open}
	evaluations.Put(e)
}

// A visit is one schema being applied to one value.
type visit struct {
	*evaluation
	schema *jsonschema.Schema
	value  rawjson.Node
	failed bool
	// evaluated has the members or elements that a keyword has described. It is filled in only while tracking.
	evaluated positions
	tracking  bool
}

// finished reports whether more work on the visit could change nothing.
func (v *visit) finished() bool {
	return v.abandoned != nil || v.failed && (!v.explaining || len(v.faults) >= maxFaults)
}

// expect fails the visit unless a schema within it was satisfied. That schema has noted its own faults.
func (v *visit) expect(valid bool) { v.failed = v.failed || !valid }

// descend applies a schema to a new value, such as a member of the present one, and reports whether that is valid. It uses a
// remembered verdict where it can.
func (e *evaluation) descend(s *jsonschema.Schema, value rawjson.Node) bool {
	key := application{schema: s, offset: value.Offset()}
	valid, known := e.recall(key, value)
	if known && (valid || !e.explaining) {
		e.recalls++
		return valid
	}
	outer := e.sameValue
	steps := e.steps
	recalls := e.recalls
	scoped := e.scopedReferences
	e.sameValue = len(e.open)
	_, valid = e.apply(s, value, false)
	e.sameValue = outer
	costly := e.steps-steps >= worthRemembering || e.recalls > recalls
	if costly && e.scopedReferences == scoped && value != e.root {
		e.remember(key, value, valid)
	}
	return valid
}

func (e *evaluation) recall(key application, value rawjson.Node) (valid, known bool) {
	if e.recent == nil || !value.IsContainer() {
		return false, false
	}
	if value.Bulky() {
		valid, known = e.bulky[key]
	} else {
		valid, known = e.recent[key]
	}
	return valid, known
}

func (e *evaluation) remember(key application, value rawjson.Node, valid bool) {
	if e.recent == nil {
		e.bulky = map[application]bool{}
		e.recent = map[application]bool{}
	}
	if value.Bulky() {
		e.bulky[key] = valid
		return
	}
	if len(e.recent) == maxRecent {
		clear(e.recent)
	}
	e.recent[key] = valid
}

// apply checks a value against a schema. With track, it also returns the members or elements that the schema describes.
func (e *evaluation) apply(s *jsonschema.Schema, value rawjson.Node, track bool) (evaluated positions, valid bool) {
	e.steps++
	v := visit{evaluation: e, schema: s, value: value}
	switch {
	case s.Bool != nil && *s.Bool:
	case s.Bool != nil:
		v.fail(func() jsonschema.ErrorKind { return &kind.FalseSchema{} })
	case slices.Contains(e.open[e.sameValue:], s):
		v.fail(func() jsonschema.ErrorKind { return plainFault("the schema refers to itself without end") })
	default:
		v.tracking = track || v.unevaluated() != nil
		e.open = append(e.open, s)
		v.checkKeywords()
		e.open[len(e.open)-1] = nil
		e.open = e.open[:len(e.open)-1]
	}
	return v.evaluated, !v.failed
}

func (v *visit) checkKeywords() {
	v.checkWholeValue()
	if v.failed {
		return
	}
	if v.schema.Ref != nil {
		v.require(v.schema.Ref)
		if v.schema.DraftVersion < 2019 { // Before 2019-09, a reference replaced the keywords beside it.
			return
		}
	}
	switch v.value.Kind() {
	case '{':
		v.checkObject()
	case '[':
		v.checkList()
	case '"':
		v.checkString()
	case '0':
		v.checkNumber()
	}
	v.checkDynamicReferences()
	v.checkCombinations()
	v.checkUnevaluated()
}

// satisfies applies a further schema to the visit's value. What that describes counts as evaluated if it is satisfied.
func (v *visit) satisfies(s *jsonschema.Schema) bool {
	evaluated, valid := v.apply(s, v.value, v.tracking)
	if valid {
		v.evaluated.merge(evaluated)
	}
	return valid
}

// tries is satisfies for a schema whose failure need not be a fault.
func (v *visit) tries(s *jsonschema.Schema) bool {
	explaining := v.explaining
	v.explaining = false
	valid := v.satisfies(s)
	v.explaining = explaining
	return valid
}

// require fails the visit unless its value satisfies a further schema, which may be nil.
func (v *visit) require(s *jsonschema.Schema) {
	if s != nil && !v.finished() {
		v.expect(v.satisfies(s))
	}
}

// checkCombinations applies not, allOf, anyOf, oneOf and if (Core, section 10.2).
func (v *visit) checkCombinations() {
	s := v.schema
	if s.Not != nil && !v.finished() {
		matched := v.tries(s.Not)
		if matched {
			v.fail(func() jsonschema.ErrorKind { return &kind.Not{} })
		}
	}
	for _, part := range s.AllOf {
		v.require(part)
	}
	if len(s.AnyOf) > 0 && !v.finished() {
		v.checkAnyOf()
	}
	if len(s.OneOf) > 0 && !v.finished() {
		v.checkOneOf()
	}
	if s.If == nil || v.finished() {
		return
	}
	holds := v.tries(s.If)
	if holds {
		v.require(s.Then)
	} else {
		v.require(s.Else)
	}
}

// checkAnyOf stops at the first choice that fits, unless it is tracking: every such choice then adds to what is evaluated.
func (v *visit) checkAnyOf() {
	matched := false
	for _, choice := range v.schema.AnyOf {
		valid := v.tries(choice)
		matched = matched || valid
		if matched && !v.tracking {
			return
		}
	}
	if !matched {
		v.failWithEachChoice(v.schema.AnyOf)
	}
}

func (v *visit) checkOneOf() {
	matched := -1
	for i, choice := range v.schema.OneOf {
		valid := v.tries(choice)
		if !valid {
			continue
		}
		if matched >= 0 {
			v.fail(func() jsonschema.ErrorKind { return &kind.OneOf{Subschemas: []int{matched, i}} })
			return
		}
		matched = i
	}
	if matched < 0 {
		v.failWithEachChoice(v.schema.OneOf)
	}
}

// failWithEachChoice fails a visit whose value fits none of the choices, with the faults that each of them finds.
func (v *visit) failWithEachChoice(choices []*jsonschema.Schema) {
	v.failed = true
	for _, choice := range choices {
		v.require(choice)
	}
}

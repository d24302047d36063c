package replay

import (
	"bytes"
	"cmp"
	"regexp"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"gatehouse/internal/audit"
	"gatehouse/internal/mask"
	"gatehouse/internal/rawjson"
	"gatehouse/policy"
	"gatehouse/policy/guardrail"
)

// maxDepth is deeper than the arguments in any record.
const maxDepth = 128

// marks matches what stands in a record for a secret field, or for a guardrail's catch.
var marks = regexp.MustCompile(regexp.QuoteMeta(mask.Mark) + "|" + regexp.QuoteMeta(guardrail.MarkPrefix) + `\w+\]`)

// withoutMarks returns a record's arguments without the marks of masking, which a guardrail might otherwise
// catch.
func withoutMarks(e *audit.Entry) jsontext.Value {
	if !e.ArgumentsMasked {
		return e.Arguments
	}
	return marks.ReplaceAll(e.Arguments, nil)
}

// A record says in which ways the arguments that it holds may differ from those that were sent.
type record struct {
	masked bool
	// shortened says that the audit log marked each place where it left something out.
	shortened bool
	// endLost says that the end of the text is missing, with no mark, as in the records of version 1.
	endLost bool
	// defaultsKnown says that the action's schema is at hand.
	defaultsKnown bool
}

// recordOf describes an entry. One whose arguments do not decode has lost them all.
func recordOf(e *audit.Entry, decodes, defaultsKnown bool) record {
	shortened := e.ArgumentsCut && e.ArgumentsBytes > 0
	endLost := (e.ArgumentsCut && !shortened) || !decodes
	return record{masked: e.ArgumentsMasked, shortened: shortened, endLost: endLost, defaultsKnown: defaultsKnown}
}

// changed says why a name or a value is not as it was sent, or is "".
func (r record) changed(text []byte) string {
	switch {
	case r.masked && marks.Match(text):
		return masked
	case r.shortened && bytes.Contains(text, []byte(mask.CutMark)):
		return cut
	}
	return ""
}

// whyUnknown says why the record does not show what a condition on path saw in v, or is "".
func (r record) whyUnknown(v jsontext.Value, path policy.Path) string {
	if len(path) == 0 || v.Kind() == '"' {
		why := r.changed(v)
		if why != "" {
			return why
		}
	}
	switch {
	case r.endLost && (len(path) == 0 || v.Kind() != '{'):
		return cut
	case len(path) == 0:
		return ""
	case v.Kind() != '[':
		return r.whyUnknownInObject(rawjson.Fields(v), path)
	}
	for _, element := range rawjson.Elements(v) {
		why := r.whyUnknown(element, path)
		if why != "" {
			return why
		}
	}
	return ""
}

// whyUnknownInObject is whyUnknown for the members of an object.
func (r record) whyUnknownInObject(members rawjson.Object, path policy.Path) string {
	found := false
	changedName := ""
	for i, m := range members {
		steps := strings.Count(m.Name, ".") + 1
		if steps > len(path) || !strings.EqualFold(m.Name, strings.Join(path[:steps], ".")) {
			changedName = cmp.Or(changedName, r.changed([]byte(m.Name)))
			continue
		}
		inner := r
		inner.endLost = r.endLost && i == len(members)-1
		why := inner.whyUnknown(m.Value, path[steps:])
		if why != "" {
			return why
		}
		found = true
	}
	switch {
	case found:
		return ""
	case changedName != "":
		return changedName
	case r.endLost:
		return cut
	case !r.defaultsKnown:
		return noDefaults
	}
	return ""
}

// showsCatch reports whether the record says that the arguments held this kind of thing.
func showsCatch(e *audit.Entry, kind guardrail.Kind) bool {
	if kind == guardrail.Secrets && e.ArgumentsHeldKey {
		return true
	}
	return e.ArgumentsMasked && kind != guardrail.Expression && bytes.Contains(e.Arguments, []byte(kind.Mark()))
}

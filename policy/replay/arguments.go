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

// maxDepth is more than a record keeps.
const maxDepth = 128

// marks matches what stands in a record for a secret field, or for a guardrail's catch.
var marks = regexp.MustCompile(regexp.QuoteMeta(mask.Mark) + "|" + regexp.QuoteMeta(guardrail.MarkPrefix) + `\w+\]`)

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
	endLost := e.ArgumentsCut && !shortened || !decodes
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

// doubt says why the record does not show what a condition on path saw in v, or is "".
func (r record) doubt(v jsontext.Value, path policy.Path) string {
	if len(path) == 0 || v.Kind() == '"' {
		if why := r.changed(v); why != "" {
			return why
		}
	}
	switch {
	case r.endLost && (len(path) == 0 || v.Kind() != '{'):
		return cut
	case len(path) == 0:
		return ""
	case v.Kind() != '[':
		return r.doubtMembers(rawjson.Fields(v), path)
	}
	for _, element := range rawjson.Elements(v) {
		if why := r.doubt(element, path); why != "" {
			return why
		}
	}
	return ""
}

func (r record) doubtMembers(members rawjson.Object, path policy.Path) string {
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
		if why := inner.doubt(m.Value, path[steps:]); why != "" {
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

package guardrail

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"gatehouse/internal/rawjson"
	"gatehouse/policy"
)

// A Scan applies a set of rules to the parts of one message. Its methods return their input with every
// catch replaced, and the input itself if there is none. It is not safe for concurrent use.
type Scan struct {
	// Catch is the first catch by a rule that blocks, or else the first by any rule.
	Catch
	Style Style

	rules Set
	// count is how many values have been changed so far. A method compares it before and after it scans a part.
	count int
	// catches is how many places the detectors have reported.
	catches int
	// growth is how many bytes the replacements have added to JSON.
	growth int

	// onFound is the method add as a value. It is made once, because that allocates and most texts are short.
	onFound func(start, end int)
	// detecting is the rule and the kind of the detector that is running.
	detecting Catch
	// spans holds the catches in the present text. Those of the running detector begin at index first.
	spans []span
	first int
}

// A message can hold millions of catches, and a mark may be many times as long as what it replaces.
// These limits bound the memory that a scan takes.
const (
	// After manyCatches, the catches that begin within catchStride bytes of each other share one mark.
	manyCatches = 1 << 15
	catchStride = 16
	// Once marks have added maxGrowth bytes, a string or a number of under tinyValue bytes becomes shortMark.
	maxGrowth = 1 << 20
	tinyValue = 8
	shortMark = "*"
)

// A span is where one catch lies in a text. It is kept small, since there may be very many.
type span struct {
	start, end int32
	kind       uint8 // an index into kinds
}

var kinds = []Kind{Secrets, CreditCard, Email, Expression}

func spanOf(start, end int, kind Kind) span {
	return span{start: int32(start), end: int32(end), kind: uint8(max(slices.Index(kinds, kind), 0))}
}

// Scan begins a scan.
func (s Set) Scan(style Style) *Scan {
	scan := &Scan{rules: s, Style: style}
	scan.onFound = scan.add
	return scan
}

// add records a catch by the running detector.
func (s *Scan) add(start, end int) {
	if !s.Found() || (s.detecting.Blocks() && !s.Blocks()) {
		s.Catch = s.detecting
	}
	s.catches++
	if s.Style == Unchanged {
		return
	}
	caught := spanOf(start, end, s.detecting.Kind)
	if s.catches > manyCatches && len(s.spans) > s.first {
		last := &s.spans[len(s.spans)-1]
		if last.start <= caught.start && caught.start < last.start+catchStride {
			last.end = max(last.end, caught.end)
			return
		}
	}
	if len(s.spans) == cap(s.spans) {
		s.spans = slices.Grow(s.spans, len(s.spans)) // By itself, append grows a long list in many small steps.
	}
	s.spans = append(s.spans, caught)
}

// Text scans text, and what it says once its escapes are undone.
func (s *Scan) Text(text string) string {
	spans := s.find(text, maxLayers)
	if len(spans) == 0 {
		return text
	}
	s.count++
	size := len(text)
	for _, sp := range spans {
		size += len(s.Style.mark(kinds[sp.kind])) - int(sp.end-sp.start)
	}
	var out strings.Builder
	out.Grow(size)
	var done int32
	for _, sp := range spans {
		out.WriteString(text[done:sp.start])
		out.WriteString(s.Style.mark(kinds[sp.kind]))
		done = sp.end
	}
	out.WriteString(text[done:])
	return out.String()
}

// find returns the catches in order, with none overlapping. It looks under as many layers of escapes as it is
// told.
func (s *Scan) find(text string, layers int) []span {
	var under []span
	if layers > 0 {
		if plain, changed := unescape(text); changed {
			under = locate(text, s.find(plain, layers-1))
		}
	}
	s.spans = nil
	for _, rule := range s.rules {
		for _, d := range rule.Detectors {
			s.detecting = Catch{Rule: rule, Kind: d.Kind}
			s.first = len(s.spans)
			d.find(text, s.onFound)
		}
	}
	if len(s.spans) == 0 {
		return under
	}
	for i := range s.spans {
		s.spans[i].start = pastEscape(text, s.spans[i], under)
	}
	return merge(append(s.spans, under...))
}

// merge sorts spans, of which there must be some, and joins those that overlap.
func merge(spans []span) []span {
	slices.SortFunc(spans, func(a, b span) int { return cmp.Compare(a.start, b.start) })
	merged := spans[:1]
	for _, sp := range spans[1:] {
		last := &merged[len(merged)-1]
		if sp.start < last.end {
			last.end = max(last.end, sp.end)
		} else {
			merged = append(merged, sp)
		}
	}
	return merged
}

// JSON scans every key, string and number, and the content of uploads. All else keeps its spelling. It does
// not check the syntax, so that malformed arguments can be scanned for their record.
func (s *Scan) JSON(raw jsontext.Value) jsontext.Value {
	text := rawjson.Share(raw)
	copied := redaction{text: text}
	keys := 0
	// previous is the last string, which ended at previousEnd.
	var previous string
	var previousEnd int
	for at := 0; at < len(text); {
		start := at
		before := s.count
		var replacement string
		c := text[at]
		switch {
		case c == '"':
			at = rawjson.StringEnd(text, at)
			content := unquote(text[start:at])
			if previous == uploadKey && strings.TrimSpace(text[previousEnd:start]) == ":" {
				replacement = s.upload(content)
			} else {
				replacement = s.Text(content)
			}
			previous = content
			previousEnd = at
		case c == '-' || isDigit(c):
			at = skip(text, at, numeral)
			replacement = s.Text(policy.PlainNumber(text[start:at]))
		default:
			at++
		}
		if s.count == before {
			continue
		}
		s.growth += len(replacement) - (at - start)
		if s.growth > maxGrowth && at-start < tinyValue {
			replacement = shortMark
		}
		if strings.HasPrefix(strings.TrimLeft(text[at:], " \t\r\n"), ":") {
			keys++
			if keys > 1 { // Two redacted keys must not become the same key.
				replacement += " " + strconv.Itoa(keys)
			}
		}
		copied.omit(start, at, len(replacement)+len(`""`))
		if text[start] != '"' && s.Style == Shaped {
			copied.out = append(copied.out, '0')
		} else {
			copied.out = rawjson.AppendString(copied.out, replacement)
		}
	}
	return copied.finish(raw)
}

// A redaction is a copy of a text with parts replaced. It takes no memory until one is.
type redaction struct {
	text string
	out  jsontext.Value
	// done is how much of the text has been copied or skipped.
	done int
}

// omit copies the text up to start, and leaves out the part from there to end. It grows the copy for a
// replacement of size bytes, which the caller appends.
func (r *redaction) omit(start, end, size int) {
	needed := start - r.done + size + len(r.text) - end
	if cap(r.out)-len(r.out) < needed {
		r.out = slices.Grow(r.out, needed+(len(r.out)+needed)/4)
	}
	r.out = append(r.out, r.text[r.done:start]...)
	r.done = end
}

// finish returns the copy, or the original if nothing was replaced.
func (r *redaction) finish(original jsontext.Value) jsontext.Value {
	if r.out == nil {
		return original
	}
	return append(r.out, r.text[r.done:]...)
}

// unquote returns the content of a JSON string, which may have lost its closing quote.
func unquote(quoted string) string {
	if strings.Contains(quoted, `\`) {
		return rawjson.Text(jsontext.Value(quoted))
	}
	return strings.TrimSuffix(quoted[1:], `"`)
}

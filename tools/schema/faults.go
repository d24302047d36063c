package schema

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"golang.org/x/text/language"
	"golang.org/x/text/message"

	"gatehouse/internal/rawjson"
)

const (
	// An evaluation stops at mostFaults, and its error names mostShown of them in up to longestLine bytes each.
	mostFaults  = 32
	mostShown   = 5
	longestLine = 400
)

// A fault is one way in which a value does not fit. It is worded only if it is shown.
type fault struct {
	// depth is the number of schemas that led to it.
	depth int
	what  jsonschema.ErrorKind
	place func() []string
}

// fail fails the visit. It asks what the fault is only if that may be shown.
func (v *visit) fail(what func() jsonschema.ErrorKind) {
	v.failed = true
	if !v.explaining || len(v.faults) >= mostFaults {
		return
	}
	root := v.root
	value := v.value
	v.faults = append(v.faults, fault{len(v.open), what(), func() []string { return pathTo(value, root) }})
}

// pathTo returns the names and positions that lead to a value. A name's own path is that of its object.
func pathTo(value, root rawjson.Node) (path []string) {
	encloses := func(part rawjson.Node) bool {
		return part.Offset() <= value.Offset() && int(value.Offset()-part.Offset()) < len(part.Raw())
	}
	for at := root; at != value; {
		var next rawjson.Node
		for name, member := range at.Members() {
			if encloses(member) {
				path = append(path, quotable(name))
				next = member
				break
			}
		}
		for i, element := range at.Elements() {
			if encloses(element) {
				path = append(path, strconv.Itoa(i))
				next = element
				break
			}
		}
		if !next.Exists() {
			break
		}
		at = next
	}
	return path
}

// summarise lists the faults that lie nearest to the root.
func summarise(faults []fault) error {
	slices.SortStableFunc(faults, func(a, b fault) int { return a.depth - b.depth })
	english := message.NewPrinter(language.English)
	var lines []string
	for _, f := range faults {
		line := f.what.LocalizedString(english)
		if place := f.place(); len(place) > 0 {
			line = strings.Join(place, ".") + ": " + line
		}
		line = rawjson.Cut(line, longestLine)
		if !slices.Contains(lines, line) {
			lines = append(lines, line)
		}
		if len(lines) == mostShown {
			break
		}
	}
	slices.Sort(lines)
	return errors.New(strings.Join(lines, "; "))
}

// describe is summarise for the library's own error, which it gives for a schema that is not valid.
func describe(err error) error {
	failed, ok := errors.AsType[*jsonschema.ValidationError](err)
	if !ok {
		return err
	}
	var faults []fault
	for queue := []*jsonschema.ValidationError{failed}; len(queue) > 0; queue = queue[1:] {
		e := queue[0]
		queue = append(queue, e.Causes...)
		if len(e.Causes) == 0 {
			faults = append(faults, fault{what: e.ErrorKind, place: func() []string { return e.InstanceLocation }})
		}
	}
	return summarise(faults)
}

// quotable is as much of a caller's text as a fault can show.
func quotable(text string) string { return rawjson.Cut(text, longestLine) }

// briefError keeps no more of an error than a fault can show, since it may quote the whole value.
func briefError(err error) error { return errors.New(quotable(err.Error())) }

// A wording is a kind of fault for which the library has no words that suit.
type wording string

func (wording) KeywordPath() []string                     { return nil }
func (w wording) LocalizedString(*message.Printer) string { return string(w) }

func countWording(keyword string, got, want int) wording {
	return wording(fmt.Sprintf("%s: got %d, want %d", keyword, got, want))
}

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
	// An evaluation stops at maxFaults, and its error names maxShown of them in up to maxLine bytes each.
	maxFaults = 32
	maxShown  = 5
	maxLine   = 400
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
	if !v.explaining || len(v.faults) >= maxFaults {
		return
	}
	root := v.root
	value := v.value
	v.faults = append(v.faults, fault{depth: len(v.open), what: what(), place: func() []string { return pathTo(value, root) }})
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
		place := f.place()
		if len(place) > 0 {
			line = strings.Join(place, ".") + ": " + line
		}
		line = rawjson.Cut(line, maxLine)
		if !slices.Contains(lines, line) {
			lines = append(lines, line)
		}
		if len(lines) == maxShown {
			break
		}
	}
	slices.Sort(lines)
	return errors.New(strings.Join(lines, "; "))
}

// summariseLibraryError is summarise for the library's own error, which it gives for a schema that is not valid.
func summariseLibraryError(err error) error {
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
func quotable(text string) string { return rawjson.Cut(text, maxLine) }

// briefError keeps no more of an error than a fault can show, since it may quote the whole value.
func briefError(err error) error { return errors.New(quotable(err.Error())) }

// A plainFault is a kind of fault for which the library has no words that suit.
type plainFault string

func (plainFault) KeywordPath() []string                     { return nil }
func (w plainFault) LocalizedString(*message.Printer) string { return string(w) }

func countFault(keyword string, got, want int) plainFault {
	return plainFault(fmt.Sprintf("%s: got %d, want %d", keyword, got, want))
}

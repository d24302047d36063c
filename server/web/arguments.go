package web

import (
	"bufio"
	"fmt"
	"io"
	"math"

	"github.com/go-json-experiment/json/jsontext"

	"gatehouse/internal/rawjson"
	"gatehouse/internal/visible"
)

// Laying out a list of small values takes thirty times its size. So a held call's arguments are shown in the first
// of these forms that fits in sizeLimitFor their size, and each form shows all of them:
//
//  1. laid out, except that a long argument is shown as its JSON, and followed by the exact JSON;
//  2. as the exact JSON alone;
//  3. the same with hidden characters spelled out but not marked, which takes at most six times the size.

const (
	// maxGrowth is how many times its size a value may take on a page, and spareBytes what it may take besides.
	maxGrowth  = 3
	spareBytes = 512 << 10
)

// maxUnfoldedArguments is the most arguments that are in view at first. More are folded together.
const maxUnfoldedArguments = 40

func sizeLimitFor(size int) int { return maxGrowth*size + spareBytes }

// An argumentsView is the form that a call's arguments are shown in. They are written straight to the browser.
type argumentsView struct {
	args jsontext.Value
	// text is args, copied once.
	text string
	// laidOut is set for the first form, where long holds the numbers of the arguments that are shown as JSON.
	laidOut bool
	long    map[int]bool
	// Unmarked is set for the third form.
	Unmarked bool
	// Hidden is set if the arguments hold characters that had to be spelled out.
	Hidden bool
}

// AsJSON reports whether anything is shown only as JSON.
func (a *argumentsView) AsJSON() bool { return !a.laidOut || len(a.long) > 0 }

// planArguments chooses the form by writing each to nowhere, until it fits or has outgrown its room.
func planArguments(args jsontext.Value) (*argumentsView, error) {
	long, err := longArguments(args)
	if err != nil {
		return nil, fmt.Errorf("laying out the arguments: %w", err)
	}
	text := string(args)
	for _, laidOut := range []bool{true, false} {
		view := &argumentsView{args: args, text: text, laidOut: laidOut, long: long}
		trial := newHTMLWriter(io.Discard, sizeLimitFor(len(args)))
		if err := view.writeTo(trial); err != nil {
			return nil, fmt.Errorf("laying out the arguments: %w", err)
		}
		if !trial.stopped() {
			view.Hidden = trial.hidden
			return view, nil
		}
	}
	return &argumentsView{args: args, text: text, Unmarked: true, Hidden: hasHidden(text)}, nil
}

func hasHidden(text string) bool {
	for _, escape := range visible.Pieces(text) {
		if escape {
			return true
		}
	}
	return false
}

// longArguments returns the numbers of the arguments that are too long to lay out.
func longArguments(args jsontext.Value) (map[int]bool, error) {
	// No argument that is shorter than this is worth a trial of its own.
	const short = 4 << 10
	dec := newDecoder(args)
	if _, err := dec.ReadToken(); err != nil {
		return nil, err
	}
	long := map[int]bool{}
	// The arguments share the spare room in their order. Each needs its own size once more, for the exact JSON.
	spare := spareBytes / 2
	for n := 1; dec.PeekKind() != '}'; n++ {
		if err := dec.SkipValue(); err != nil { // the name
			return nil, err
		}
		value, err := dec.ReadValue()
		if err != nil {
			return nil, err
		}
		if len(value) < short {
			continue
		}
		own := (maxGrowth - 1) * len(value)
		trial := newHTMLWriter(io.Discard, own+spare)
		if err := trial.value(newDecoder(value)); err != nil {
			return nil, err
		}
		if trial.stopped() {
			long[n] = true
		} else {
			spare -= max(trial.used-own, 0)
		}
	}
	return long, nil
}

func (a *argumentsView) write(to io.Writer) {
	buffered := bufio.NewWriterSize(to, 32<<10)
	_ = a.writeTo(newHTMLWriter(buffered, math.MaxInt)) // planArguments has read the same text without an error
	_ = buffered.Flush()                                // fails only when the browser has gone
}

func (a *argumentsView) writeTo(w *htmlWriter) error {
	w.html(`<div class="value">`)
	var err error
	switch {
	case !a.laidOut:
		err = w.folded(a.text, func() error { a.writeExact(w); return nil })
	case rawjson.Checked(a.args).Len() > maxUnfoldedArguments:
		err = w.folded(a.text, func() error { return a.writeMembers(w) })
	default:
		err = a.writeMembers(w)
	}
	w.html("</div>\n")
	if a.laidOut {
		w.html(`<details><summary>Exact JSON</summary><div class="whole" tabindex="0">`)
		a.writeExact(w)
		w.html("</div></details>")
	}
	return err
}

// writeMembers lays out each argument, and folds the long ones.
func (a *argumentsView) writeMembers(w *htmlWriter) error {
	dec := newDecoder(a.args)
	if _, err := dec.ReadToken(); err != nil {
		return err
	}
	valueDec := newDecoder(nil)
	return w.members(dec, func(n int) error {
		value, err := dec.ReadValue()
		if err != nil {
			return err
		}
		end := int(dec.InputOffset())
		text := a.text[end-len(value) : end]
		whole := func() error {
			if !a.long[n] {
				resetDecoder(valueDec, value)
				return w.value(valueDec)
			}
			w.html("<pre>")
			w.marked(text, false)
			w.html("</pre>")
			return nil
		}
		if isLong(text) {
			return w.folded(text, whole)
		}
		return whole()
	})
}

func (a *argumentsView) writeExact(w *htmlWriter) {
	w.html(`<pre id="exact">`)
	if a.Unmarked {
		w.unmarked(a.text)
	} else {
		w.marked(a.text, false)
	}
	w.html("</pre>")
}

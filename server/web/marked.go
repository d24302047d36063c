package web

import (
	"html/template"
	"io"
	"math"
	"strings"

	"gatehouse/internal/visible"
)

// markedLine is untrusted text as HTML, in its own direction and kept from reordering
// the text around it. Hidden characters that could deceive are spelled out and marked.
func markedLine(s string) template.HTML { return marked(s, false) }

// markedLines is like markedLine, but a line feed starts a new line and gets a
// quiet sign, so that the marks that matter stand out.
func markedLines(s string) template.HTML { return marked(s, true) }

func marked(s string, breaks bool) template.HTML {
	var b strings.Builder
	newHTMLWriter(&b, math.MaxInt).marked(s, breaks)
	return template.HTML(b.String()) //nolint:gosec // every piece is escaped
}

// An htmlWriter writes a piece of a page, and stops once that has outgrown its limit or a write has failed.
type htmlWriter struct {
	to          io.Writer
	limit, used int
	failed      bool
	// hidden is set once a hidden character has been spelled out.
	hidden bool
}

func newHTMLWriter(to io.Writer, limit int) *htmlWriter { return &htmlWriter{to: to, limit: limit} }

func (w *htmlWriter) stopped() bool { return w.failed || w.used > w.limit }

// html writes what is HTML already.
func (w *htmlWriter) html(s string) {
	w.used += len(s)
	if !w.stopped() {
		_, err := io.WriteString(w.to, s)
		w.failed = err != nil
	}
}

// text writes text that stands between tags. Quotes mean nothing there, and JSON is full of them.
func (w *htmlWriter) text(s string) {
	for !w.stopped() {
		i := strings.IndexAny(s, "<>&")
		if i < 0 {
			w.html(s)
			return
		}
		w.html(s[:i])
		switch s[i] {
		case '<':
			w.html("&lt;")
		case '>':
			w.html("&gt;")
		default:
			w.html("&amp;")
		}
		s = s[i+1:]
	}
}

// marked writes what markedLine returns, or with breaks what markedLines does.
func (w *htmlWriter) marked(s string, breaks bool) {
	if breaks {
		w.layout(s, visible.Lines)
	} else {
		w.layout(s, visible.OneLine)
	}
}

// layout writes the pieces of a text, in an isolate that keeps them from reordering its neighbours.
func (w *htmlWriter) layout(s string, form visible.Form) {
	w.html(`<bdi dir="ltr">`)
	marking := false
	depth := 0
	for piece, kind := range visible.Layout(s, form) {
		if w.stopped() {
			return
		}
		switch {
		case kind == visible.Escape && !marking && depth > 0:
			w.html(`<mark dir="ltr">`)
		case kind == visible.Escape && !marking:
			w.html("<mark>")
		case kind != visible.Escape && marking:
			w.html("</mark>")
		}
		marking = kind == visible.Escape
		w.hidden = w.hidden || marking
		switch kind {
		case visible.Plain, visible.Escape:
			w.text(piece)
		case visible.LineEnd:
			w.html(`<span class="eol"></span>` + "\n")
		case visible.LeftToRight:
			w.html(`<bdi dir="ltr">`)
			depth++
		case visible.RightToLeft:
			w.html(`<bdi dir="rtl">`)
			depth++
		case visible.RightToLeftLine:
			w.html(`<bdi dir="rtl" class="rtl-line">`)
			depth++
		case visible.Close:
			w.html("</bdi>")
			depth--
		}
	}
	if marking {
		w.html("</mark>")
	}
	w.html("</bdi>")
}

// unmarked spells hidden characters out without marking them. It is for JSON, where
// an escape cannot be taken for the same letters typed out, since those have two backslashes.
// Its isolates are Unicode's characters (UAX #9, section 2.4), since tags could take more room than a page has.
// For the same reason an escape gets none, so in right-to-left text its backslash may be drawn at its other end.
func (w *htmlWriter) unmarked(json string) {
	const leftToRight, rightToLeft, closeIsolate = "\u2066", "\u2067", "\u2069"
	w.html(`<bdi dir="ltr">`)
	for piece, kind := range visible.Layout(json, visible.OneLine) {
		if w.stopped() {
			return
		}
		switch kind {
		case visible.LeftToRight:
			w.html(leftToRight)
		case visible.RightToLeft:
			w.html(rightToLeft)
		case visible.Close:
			w.html(closeIsolate)
		default:
			w.text(piece)
		}
	}
	w.html("</bdi>")
}

// markedDiff is the hunks of a unified diff of untrusted text, as HTML.
func markedDiff(diff string) template.HTML {
	var b strings.Builder
	w := newHTMLWriter(&b, math.MaxInt)
	w.html(`<pre class="diff">`)
	begun := false
	for line := range strings.Lines(diff) {
		tag := "span"
		switch line[0] {
		case '+':
			tag = "ins"
		case '-':
			tag = "del"
		}
		begun = begun || line[0] == '@'
		if begun {
			w.html("<" + tag + ">")
			w.layout(strings.TrimRight(line, "\r\n"), visible.Source)
			w.html("</" + tag + ">")
		}
	}
	return template.HTML(b.String() + "</pre>") //nolint:gosec // every line is escaped
}

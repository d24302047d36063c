package web

import (
	"fmt"
	"html/template"
	"io"
	"math"
	"strings"

	"gatehouse/internal/visible"
)

// markedLine is untrusted text as HTML, with its hidden characters spelled out
// and marked, and kept from reordering the text around it.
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
	w.html(`<bdi dir="ltr">`)
	marking := false
	for piece, escape := range visible.Pieces(s) {
		if w.stopped() {
			return
		}
		lineEnd := breaks && escape && piece == `\n`
		escape = escape && !lineEnd
		switch {
		case escape && !marking:
			w.html("<mark>")
			w.hidden = true
		case marking && !escape:
			w.html("</mark>")
		}
		marking = escape
		if lineEnd {
			w.html(`<span class="eol"></span>` + "\n")
		} else {
			w.text(piece)
		}
	}
	if marking {
		w.html("</mark>")
	}
	w.html("</bdi>")
}

// unmarked spells hidden characters out without marking them. It is for JSON, where
// an escape cannot be taken for the same letters typed out, since those have two backslashes.
func (w *htmlWriter) unmarked(json string) {
	w.html(`<bdi dir="ltr">`)
	for piece := range visible.Pieces(json) {
		if w.stopped() {
			return
		}
		w.text(piece)
	}
	w.html("</bdi>")
}

// markedDiff is the hunks of a unified diff of untrusted text, as HTML.
func markedDiff(diff string) template.HTML {
	var b strings.Builder
	b.WriteString(`<pre class="diff">`)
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
			fmt.Fprintf(&b, "<%s>%s</%[1]s>", tag, markedLine(strings.TrimRight(line, "\r\n")))
		}
	}
	return template.HTML(b.String() + "</pre>") //nolint:gosec // every line is escaped
}

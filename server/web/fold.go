package web

import (
	"strings"

	"github.com/dustin/go-humanize"

	"gatehouse/internal/rawjson"
)

// A value is folded if it is longer than foldBytes or foldLines. Its first previewBytes or previewLines stay in view.
const (
	foldBytes    = 1500
	foldLines    = 25
	previewBytes = 300
	previewLines = 5
)

// isLong reports whether a JSON text would take too much of a page to be shown unfolded.
func isLong(json string) bool {
	if len(json) > foldBytes {
		return true
	}
	return strings.Count(json, `\n`)+rawjson.Checked(rawjson.ShareBytes(json)).Leaves() > foldLines
}

// folded writes the start of a JSON text and says how much is left out. All of it, as whole writes it, is one click away.
func (w *htmlWriter) folded(json string, whole func() error) error {
	text := json
	if json[0] == '"' {
		text = rawjson.Checked(rawjson.ShareBytes(json)).Text()
	}
	start := strings.TrimSuffix(rawjson.Cut(text, previewBytes), "…")
	if lines := strings.SplitAfterN(start, "\n", previewLines+1); len(lines) > previewLines {
		start = strings.Join(lines[:previewLines], "")
	}
	rest := text[min(len(start), len(text)):]

	w.html(`<div class="fold"><span class="string lines start">`)
	w.marked(start, true)
	w.html(`…</span><details><summary>Show all: `)
	w.html(humanize.Bytes(uint64(len(rest))) + " more is folded")
	if lines := strings.Count(rest, "\n"); lines > 1 {
		w.html(", in " + humanize.Comma(int64(lines)) + " lines")
	}
	w.html(`</summary><div class="whole" tabindex="0">`)
	defer w.html("</div></details></div>")
	return whole()
}

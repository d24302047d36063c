package web

import (
	"math"
	"strings"
	"testing"
)

func TestMarkedText(t *testing.T) {
	const eol = `<span class="eol"></span>` + "\n"
	for _, tt := range []struct {
		name, in, want string
		breaks, hidden bool
	}{
		{name: "markup", in: "<b>&", want: "&lt;b&gt;&amp;"},
		{name: "prose", in: "Hi,\r\n\tsee\u00a0you ❤\ufe0f", want: "Hi," + eol + "\tsee\u00a0you ❤\ufe0f", breaks: true},
		{name: "prose on one line", in: "a b\r\n\tc", want: `a b<mark>\r\n\t</mark>c`, hidden: true},
		{name: "a joiner in Latin", in: "pay\u200dpal", want: `pay<mark>\u200d</mark>pal`, hidden: true},
		{name: "lines", in: "שלום!\nHi", want: `<bdi dir="rtl" class="rtl-line">שלום!</bdi>` + eol + "Hi", breaks: true},
		{name: "a mark in Hebrew", in: "אב\u202e", want: `<bdi dir="rtl">אב<mark dir="ltr">\u202e</mark></bdi>`, hidden: true},
		{name: "JSON", in: `{"א":"<ב"}`, want: `{"<bdi dir="rtl">א</bdi>":"<bdi dir="rtl">&lt;ב</bdi>"}`},
	} {
		var b strings.Builder
		w := newHTMLWriter(&b, math.MaxInt)
		w.marked(tt.in, tt.breaks)
		if want := `<bdi dir="ltr">` + tt.want + "</bdi>"; b.String() != want || w.hidden != tt.hidden {
			t.Errorf("%s: got %q with hidden %v, want %q", tt.name, b.String(), w.hidden, want)
		}
	}
}

func TestADiffKeepsKeysBeforeValues(t *testing.T) {
	got := string(markedDiff("--- a\n+++ b\n@@ -1 +1 @@\n+ אב: גד\n"))
	if want := `<ins><bdi dir="ltr">+ <bdi dir="rtl">אב</bdi>: <bdi dir="rtl">גד</bdi></bdi></ins></pre>`; !strings.HasSuffix(got, want) {
		t.Errorf("got %s", got)
	}
}

func TestUnmarkedJSONTakesAtMostSixTimesItsSize(t *testing.T) {
	for _, part := range []string{"\x7f", "א1", "א\x7f", "א\x7f\x7f\x7f", "אא\x7f1\x7f", `א","`, "א&", "א1\x7f1\x7f1\x7f"} {
		json := `["` + strings.Repeat(part, 1000) + `"]`
		var b strings.Builder
		newHTMLWriter(&b, math.MaxInt).unmarked(json)
		opened := strings.Count(b.String(), "\u2066") + strings.Count(b.String(), "\u2067")
		if b.Len() > 6*len(json)+100 || opened != strings.Count(b.String(), "\u2069") {
			t.Errorf("%q: %d bytes became %d, with %d isolates", part, len(json), b.Len(), opened)
		}
	}
	json := `["א` + strings.Repeat("\x7f&", 1000) + `"]`
	var b strings.Builder
	newHTMLWriter(&b, math.MaxInt).unmarked(json)
	if b.Len() > 6*len(json)+100 {
		t.Errorf("%d bytes of escapes in Hebrew became %d", len(json), b.Len())
	}
}

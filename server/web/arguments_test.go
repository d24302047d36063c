package web_test

import (
	"fmt"
	"html"
	"net/http"
	"strings"
	"testing"
)

var tagRemover = strings.NewReplacer(`<bdi dir="ltr">`, "", "</bdi>", "", "<mark>", "", "</mark>", "")

func TestTheApprovalPageShowsAnyShapeWholeInASmallMultipleOfItsSize(t *testing.T) {
	d := startDesk(t, "")
	b := d.signedIn(owner)
	_, caller := b.connect()
	const size = 120_000
	list := func(item string) string { return "[" + strings.Repeat(item+",", size/(len(item)+1)) + item + "]" }
	text := func(piece string) string { return `"` + strings.Repeat(piece, size/len(piece)) + `"` }
	var keys strings.Builder
	for i := 0; keys.Len() < size; i++ {
		fmt.Fprintf(&keys, `,"%x":0`, i)
	}
	for name, c := range map[string]struct {
		value string
		// laidOut is set where the other argument is still laid out.
		laidOut bool
	}{
		"zeros":             {list("0"), true},
		"deep lists":        {list(strings.Repeat("[", 100) + strings.Repeat("]", 100)), true},
		"line breaks":       {text(`\n`), true},
		"quotes":            {text(`\"`), true},
		"many arguments":    {"0" + keys.String(), false},
		"markup":            {text("&<"), false},
		"hidden characters": {text("a\x7f"), false},
	} {
		args := `{"to":"ann@example.com","big":` + c.value + `}`
		page := b.get(d.hold(caller, args, "").ApprovalURL)
		if page.status != http.StatusOK || !strings.Contains(page.html, `value="approve"`) || len(page.html) > 6*len(args) {
			t.Errorf("%s: %d bytes of arguments gave the status %d and a page of %d", name, len(args), page.status, len(page.html))
		}
		_, fromExact, _ := strings.Cut(page.html, `<pre id="exact">`)
		exact, _, _ := strings.Cut(fromExact, "</pre>")
		if html.UnescapeString(tagRemover.Replace(exact)) != strings.ReplaceAll(args, "\x7f", `\u007f`) {
			t.Errorf("%s: the page does not show the exact arguments", name)
		}
		if got := strings.Contains(page.html, `<dt><bdi dir="ltr">to</bdi></dt>`); got != c.laidOut {
			t.Errorf("%s: that the short argument is laid out is %v", name, got)
		}
		if got := strings.Contains(page.html, "could not otherwise see"); got != strings.Contains(args, "\x7f") {
			t.Errorf("%s: that the page warns of hidden characters is %v", name, got)
		}
	}
}

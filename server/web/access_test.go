package web_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
)

func TestTheAccessPageKeepsItsSizeAsAgentsAndConnectorsGrow(t *testing.T) {
	var manifest strings.Builder
	manifest.WriteString("project: {name: support}\nconnectors:\n")
	for n := range 100 {
		fmt.Fprintf(&manifest, "  - {slug: desk%02d, provider: mcp, url: 'https://desk.example/mcp', auth: {type: bearer}}\n", n)
	}
	manifest.WriteString("agents:\n")
	for n := range 60 {
		fmt.Fprintf(&manifest, "  bot%02d: {connectors: all}\n", n)
	}
	manifest.WriteString("  narrow: {connectors: [desk07]}\n")
	admin := start(t, manifest.String()).signedIn(owner)

	lines := func(page *tab) int { return strings.Count(page.html, `data-label="Reads"`) }
	first := admin.get("/projects/support/access").want(http.StatusOK, "1–5 of 62")
	if lines(first) != 500 {
		t.Errorf("the page has %d lines", lines(first))
	}
	admin.get("/projects/support/access?callers=60").want(http.StatusOK, "61–62 of 62", "bot59", "narrow")
	admin.get("/projects/support/access?q=desk08").want(http.StatusOK, "1–50 of 61").lacks("desk07")
	if found := admin.get("/projects/support/access?q=NARROW+desk0").want(http.StatusOK, "desk07"); lines(found) != 1 {
		t.Errorf("the search found %d lines", lines(found))
	}
	admin.get("/projects/support/access?q=narrow+desk08").want(http.StatusOK, "Nobody matches")
}

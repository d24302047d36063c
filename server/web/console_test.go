package web_test

import (
	"net/http"
	"net/http/httptest"
	"net/url"
	"regexp"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"gatehouse/broker/admin"
	"gatehouse/server/gateway/core"
)

func TestTheProjectSwitchStaysInItsSection(t *testing.T) {
	s := start(t, "project: {name: support}", "project: {name: billing}\naccess: {members: [user:bo@example.com]}")
	page := s.signedIn(owner).get("/projects/support/access").want(http.StatusOK, "Project support")
	for _, link := range []string{`href="/projects/billing/access"`, `href="/?project=support"`} {
		if !strings.Contains(page.html, link) {
			t.Errorf("the menu lacks %s", link)
		}
	}
	page.get("/?project=billing").want(http.StatusOK, "Project billing")
	ana := s.signedIn("ana@example.com")
	ana.get("/").lacks("billing", "/access")
	ana.get("/?project=billing").want(http.StatusNotFound)
}

func TestASharedManifestIsLeftAloneAndItsDiffShown(t *testing.T) {
	t.Parallel()
	desk := mcp.NewServer(&mcp.Implementation{Name: "desk"}, nil)
	desk.AddTool(&mcp.Tool{Name: "send", InputSchema: map[string]any{"type": "object"}}, nil)
	downstream := httptest.NewServer(
		mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return desk }, &mcp.StreamableHTTPOptions{Stateless: true}),
	)
	t.Cleanup(downstream.Close)
	replica := core.Options{Admin: admin.Options{SharedManifest: true}}
	s := serveOn(
		t,
		httptest.NewServer,
		replica,
		"connectors:\n  - slug: desk\n    provider: mcp\n    url: "+downstream.URL+"\n",
	).withOwner()

	b := s.signedIn(owner)
	csrf := regexp.MustCompile(`name="csrf" value="(\w+)"`).FindStringSubmatch(b.get("/").html)[1]
	for range 2 { // a saved file would refuse the second
		b.do(http.MethodPost, "/projects/default/connectors/desk", url.Values{"csrf": {csrf}, "set": {"always_run send"}}).
			want(http.StatusOK, "Other replicas", "+      - {match: send, action: always_run}")
	}
}

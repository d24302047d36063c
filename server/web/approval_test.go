package web_test

import (
	"context"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"gatehouse/auth"
	"gatehouse/broker"
	"gatehouse/internal/callstatus"
	"gatehouse/internal/wire"
	"gatehouse/policy"
)

// desk is a site in front of an MCP server whose one tool, a write, counts its
// calls and answers once release is closed.
type desk struct {
	*site
	target  string
	sent    atomic.Int32
	release chan struct{}
}

// startDesk adds rules to the manifest.
func startDesk(t *testing.T, rules string) *desk {
	t.Helper()
	d := &desk{release: make(chan struct{})}
	server := mcp.NewServer(&mcp.Implementation{Name: "desk"}, nil)
	server.AddTool(&mcp.Tool{Name: "send_mail", InputSchema: map[string]any{"type": "object"}},
		func(context.Context, *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
			d.sent.Add(1)
			select {
			case <-d.release:
			case <-t.Context().Done():
			}
			return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: "Sent as <b>message 41</b>"}}}, nil
		})
	downstream := httptest.NewServer(
		mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, &mcp.StreamableHTTPOptions{Stateless: true}),
	)
	t.Cleanup(downstream.Close)
	d.target = downstream.URL
	d.site = start(t, rules+"\nproject: {name: support}\nconnectors: [{slug: desk, provider: mcp, url: '"+d.target+"'}]")
	return d
}

// connect signs a client in through the browser.
func (b *browser) connect() (token string, _ *policy.Caller) {
	f := b.newFlow("Claude Code", loopback)
	token = f.token(b.get(f.link()).submit("decision", "approve"))
	return token, must(b.auth.Callers.Authenticate(token, auth.MCP))
}

func (d *desk) hold(caller *policy.Caller, args, reason string) *broker.Result {
	d.t.Helper()
	held := d.core.Broker.Call(
		d.t.Context(),
		caller,
		&broker.Request{Method: wire.CallTool, Action: "desk.send_mail", Args: jsontext.Value(args), Reason: reason},
	)
	if held.Status != callstatus.PendingApproval {
		d.t.Fatalf("the call was not held: %+v", held)
	}
	return held
}

func (d *desk) await(caller *policy.Caller, held *broker.Result) *broker.Result {
	return must(d.core.Broker.Await(d.t.Context(), caller, held.ExecutionID, time.Minute))
}

func TestTheApprovalPageShowsTheWholeCall(t *testing.T) {
	d := startDesk(t, `policies: [{match: desk.send_mail, action: require_approval, description: Mail leaves the company}]`)
	b := d.signedIn(owner)
	_, caller := b.connect()
	long := strings.Repeat("word ", 40_000) + "the end"
	args := `{"to":["a@example.com","b` + "\u202e" + `@example.com"],"id":12345678901234567890123,"price":1.10,"quoted":"7","<k>\u200b":{"deep":[{"x":null},[],{}]},` +
		`"body":"<script>one\ntwo\\n","long":"` + long + `"}`
	page := b.get(d.hold(caller, args, "The user <i>asked</i>").ApprovalURL).want(http.StatusOK,
		"desk.send_mail", "Waiting for approval", owner+" (you)", "Claude Code", "A shared account", d.target,
		"A project rule (gatehouse.yaml:1", "Mail leaves the company", "Unverified", "The user <i>asked</i>", "Expires",
		`1."a@example.com"2."b\u202e@example.com"`, "id12345678901234567890123", "price1.10", `quoted"7"`,
		`<k>\u200bdeep1.xnull2.empty list3.empty object`, "200 kB more is folded", `"`+long+`"`,
		strings.ReplaceAll(args, "\u202e", `\u202e`),
	).lacks("<script>", "<i>asked", "<k>", "\u202e", "\u200b")
	// A real line break is marked, and the same letters typed out are not.
	if want := `one<span class="eol"></span>` + "\n" + `two\n<`; !strings.Contains(page.html, want) {
		t.Errorf("the page lacks %q", want)
	}
}

func TestApprovingRunsTheCallOnceAndShowsOnlyTheRequesterItsResult(t *testing.T) {
	d := startDesk(t, "")
	ana := d.signedIn("ana@example.com")
	admin := d.signedIn(owner)
	_, caller := ana.connect()
	held := d.hold(caller, `{}`, "")
	admin.get("/").want(http.StatusOK, "desk.send_mail", "ana@example.com through Claude Code", "Review")

	first := admin.get(held.ApprovalURL)
	second := ana.get(held.ApprovalURL)
	running := first.submit("decision", "approve").want(http.StatusOK, "running", owner).lacks(`name="decision"`)
	if running.header.Get("Refresh") == "" || first.header.Get("Refresh") != "" {
		t.Errorf("Refresh is %q while pending and %q while running", first.header.Get("Refresh"), running.header.Get("Refresh"))
	}
	second.submit("decision", "approve").want(http.StatusConflict, "no longer waiting")
	close(d.release)
	d.await(caller, held)

	done := ana.get(held.ApprovalURL).want(http.StatusOK, "done", "Sent as <b>message 41</b>").lacks("<b>message")
	admin.get(held.ApprovalURL).want(http.StatusOK, "done").lacks("message 41")
	admin.get("/").want(http.StatusOK, "Nothing needs you")
	if d.sent.Load() != 1 || done.header.Get("Refresh") != "" {
		t.Errorf("sent %d times; Refresh is %q", d.sent.Load(), done.header.Get("Refresh"))
	}
}

func TestDenyingPassesTheNoteOn(t *testing.T) {
	d := startDesk(t, "")
	b := d.signedIn(owner)
	_, caller := b.connect()
	held := d.hold(caller, `{}`, "")
	b.get(
		held.ApprovalURL,
	).submit(
		"decision",
		"deny",
		"note",
		"Wrong <customer>",
	).want(
		http.StatusOK,
		"Denied by "+owner,
		"Wrong <customer>",
	)
	got := d.await(
		caller,
		held,
	)
	if got.Reason != broker.ReasonDenied || !strings.Contains(got.Text, "Wrong <customer>") ||
		d.sent.Load() != 0 {
		t.Errorf("sent %d times; the client got %+v", d.sent.Load(), got)
	}
}

func TestOnlyASignedInBrowserWithItsCSRFTokenDecides(t *testing.T) {
	d := startDesk(t, "")
	b := d.signedIn(owner)
	token, caller := b.connect()
	link := d.hold(caller, `{"to":"private"}`, "").ApprovalURL
	page := b.get(link + "?decision=approve")
	page.submit().want(http.StatusBadRequest, "no decision")
	page.submit("decision", "approve", "csrf", "").want(http.StatusForbidden)

	for _, bearer := range []string{token, d.auth.Callers.LocalToken()} {
		page.browser = d.browser()
		page.browser.header.Set("Authorization", "Bearer "+bearer)
		page.get(link).want(http.StatusOK, "Sign in").lacks("private")
		page.submit("decision", "approve").want(http.StatusForbidden, "not signed in")
	}
	stranger := d.signedIn("ben@example.com")
	stranger.get("/").lacks("desk.send_mail")
	// The only form on the error page is the one that signs out; it has the stranger's CSRF token.
	refused := stranger.get(link).want(http.StatusNotFound).lacks("private")
	refused.html = strings.Replace(refused.html, `action="/signout"`, `action="`+link+`"`, 1)
	refused.submit("decision", "approve").want(http.StatusNotFound)

	d.browser().get(link).signIn(owner).want(http.StatusOK, "Waiting for approval", "private")
}

func TestWithApproversTheRequesterCanOnlyWithdraw(t *testing.T) {
	d := startDesk(t, `policies: [{match: desk.send_mail, action: require_approval, approvers: ["user:fin@example.com"]}]`)
	b := d.signedIn(owner)
	_, caller := b.connect()
	link := d.hold(caller, `{}`, "").ApprovalURL
	d.signedIn("fin@example.com").get(link).want(http.StatusOK, "Deny", "Approve")
	page := b.get(link).want(http.StatusOK, "1 approval from user:fin@example.com").lacks(`value="approve"`)
	page.submit("decision", "approve").want(http.StatusForbidden, "never the person who made it")
	page.submit("decision", "cancel").want(http.StatusOK, "Cancelled", "its requester withdrew it")
}

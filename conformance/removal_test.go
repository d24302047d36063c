package conformance

import (
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"gatehouse/conformance/harness"
)

// A lateBody says when the server has asked for it, and then waits to be released.
type lateBody struct {
	asked, released chan struct{}
}

func (b lateBody) Read([]byte) (int, error) {
	close(b.asked)
	<-b.released
	return 0, io.EOF
}

func TestABodyThatArrivesAfterItsTokenIsRevokedDoesNothing(t *testing.T) {
	t.Parallel()
	notes := harness.Notes(t, harness.Modern)
	g := harness.Start(t, "connectors: [{slug: notes, provider: mcp, url: "+notes.URL+"}]")
	client := &http.Client{Transport: &http.Transport{ExpectContinueTimeout: time.Hour, DisableKeepAlives: true}}
	for _, tc := range []struct{ audience, path, body string }{
		{"api", "/v1/tokens", `{}`},
		{"api", "/v1/users", `{"email":"twin@example.com"}`},
		{"api", "/v1/projects/default/calls", `{"tool":"notes.any"}`},
		{"api", "/v1/audit/archive", ""},
		{"mcp", "/v1/mcp", `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"list_connectors"}}`},
	} {
		token := g.Token("--audience", tc.audience)
		late := lateBody{make(chan struct{}), make(chan struct{})}
		req, err := http.NewRequestWithContext(
			t.Context(),
			http.MethodPost,
			g.URL+tc.path,
			io.MultiReader(late, strings.NewReader(tc.body)),
		)
		if err != nil {
			t.Fatal(err)
		}
		req.ContentLength = int64(len(tc.body))
		req.Header = http.Header{
			"Authorization": {"Bearer " + token.Secret}, "Expect": {"100-continue"},
			"Content-Type": {"application/json"}, "Accept": {"application/json, text/event-stream"},
		}
		answered := make(chan string, 1)
		go func() {
			resp, err := client.Do(req)
			if err != nil {
				answered <- err.Error()
				return
			}
			defer resp.Body.Close()
			answered <- resp.Status
		}()
		select {
		case <-late.asked:
		case early := <-answered:
			t.Fatalf("%s answered %s before it had the body", tc.path, early)
		}
		g.Run("tokens", "revoke", token.ID)
		close(late.released)
		if got := <-answered; got != "401 Unauthorized" {
			t.Errorf("%s answered %s", tc.path, got)
		}
	}
}

func TestAWaitWhoseTokenIsRevokedGetsNoResult(t *testing.T) {
	t.Parallel()
	s := newScene(t)
	held := hold(s.client, `{"text":"for the requester"}`)
	api := s.Token("--audience", "api")
	mcp := s.Token()
	overREST := harness.NewRequest(t, http.MethodGet, s.URL+"/v1/approvals/"+held.ExecutionID+"/result", "")
	answered := make(chan harness.Response, 1)
	overREST.Header.Set("Authorization", "Bearer "+api.Secret)
	go func() {
		reply, _ := s.Owner().Try(overREST) // a failure has no status
		answered <- reply
	}()
	// This returns once the wait is old enough to have become a stream.
	overMCP := tapInto(t, s.Raw(mcp.Secret, harness.Modern).CallRequest("await_approval", `{"execution_id":"`+held.ExecutionID+`"}`))
	s.Run("tokens", "revoke", api.ID)
	s.Run("tokens", "revoke", mcp.ID)
	s.owner.Approve(held.ApprovalURL)

	equal(t, "the status of the REST wait", (<-answered).Status, http.StatusUnauthorized)
	overMCP.ends(t)
	text, _ := overMCP.read()
	harness.Contains(t, text, "your access ended")
	lacks(t, "await_approval's answer", text, "for the requester")
	s.client.Await(held).Is("ok").Says("for the requester")
}

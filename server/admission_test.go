package server_test

import (
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"gatehouse/server/gateway"
	"gatehouse/server/gateway/gatewaytest"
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

func TestTokenWorksOnlyWhereItWasMadeFor(t *testing.T) {
	t.Parallel()
	s := gatewaytest.NewScene(t, "agents: {bot: {connectors: all}}")
	rest := func(method, path, token string) int {
		req := gatewaytest.NewRequest(t, method, s.URL+path, "{}")
		req.Header.Set("Authorization", "Bearer "+token)
		return gatewaytest.Do(t, req).Status
	}
	for _, token := range []string{s.AccessToken, s.Token().Secret, s.Token("agent", "bot").Secret, ""} {
		for path, method := range map[string]string{
			"/v1/projects": "GET", "/v1/audit/export": "GET", "/v1/tokens": "POST",
			"/v1/projects/default/connectors/notes/accounts": "POST",
		} {
			gatewaytest.Equal(t, "the status of "+path, rest(method, path, token), http.StatusUnauthorized)
		}
	}
	gatewaytest.Equal(t, "the API's status for a browser", s.Person.Look(s.URL+"/v1/projects").Status, http.StatusUnauthorized)

	api := s.Token("audience", "api").Secret
	gatewaytest.Equal(t, "the API's status for its own token", rest("GET", "/v1/projects", api), http.StatusOK)
	for _, token := range []string{api, s.Person.Authorize().RefreshToken, ""} {
		raw := s.Raw(token, gatewaytest.Modern)
		reply := raw.Send(raw.CallRequest(gatewaytest.GetNote, `{}`))
		gatewaytest.Equal(t, "the endpoint's status", reply.Status, http.StatusUnauthorized)
		gatewaytest.Contains(t, reply.Header.Get("WWW-Authenticate"), s.URL+"/.well-known/oauth-protected-resource/v1/mcp")
	}
	s.Notes.Saw(0, "get_note")
}

func TestHostAndOriginAreChecked(t *testing.T) {
	t.Parallel()
	notes := gatewaytest.Notes(t, gatewaytest.Modern)
	g := gatewaytest.Start(t, gatewaytest.NotesManifest(notes), func(s *gateway.Settings) {
		s.PublicURL = "https://gate.example"
		s.AllowedOrigins = []string{"https://app.example"}
	})
	raw := g.Raw(g.Token().Secret, gatewaytest.Modern)
	local := strings.TrimPrefix(g.URL, "http://")
	served := 0
	// These are only headers: every request goes to the gateway's own port.
	for _, test := range []struct {
		host, origin string
		status       int
		cors         bool
	}{
		{host: "gate.example", status: 200},
		{host: "gate.example", origin: "https://gate.example", status: 200},
		{host: "localhost:9999", origin: "http://localhost:9999", status: 200},
		{host: local, origin: g.URL, status: 200},
		{host: local, origin: "https://app.example", status: 200, cors: true},
		{host: "other.example", status: 403},
		{host: "other.example", origin: "http://other.example", status: 403},
		{host: "localhost.other.example", status: 403},
		{host: local, origin: "http://127.0.0.1:9999", status: 403},
		{host: local, origin: "null", status: 403},
		{host: "gate.example", origin: "http://gate.example", status: 403},
	} {
		req := raw.CallRequest(gatewaytest.GetNote, `{}`)
		req.Host = test.host
		if test.origin != "" {
			req.Header.Set("Origin", test.origin)
		}
		reply := raw.Send(req)
		if reply.Status != test.status || (reply.Header.Get("Access-Control-Allow-Origin") != "") != test.cors {
			t.Errorf("%+v: got %d %v %s", test, reply.Status, reply.Header, reply.Body)
		}
		if test.status == http.StatusOK {
			served++
		}
	}
	notes.Saw(served, "get_note")

	for path, status := range map[string]int{
		"/healthz": 200, "/readyz": 200, "/signin": 403, "/.well-known/oauth-authorization-server": 403,
	} {
		req := gatewaytest.NewRequest(t, http.MethodGet, g.URL+path, "")
		req.Host = "other.example"
		gatewaytest.Equal(t, "the status of "+path+" on another host", gatewaytest.Do(t, req).Status, status)
	}
}

func TestABodyThatArrivesAfterItsTokenIsRevokedDoesNothing(t *testing.T) {
	t.Parallel()
	notes := gatewaytest.Notes(t, gatewaytest.Modern)
	g := gatewaytest.Start(t, "connectors: [{slug: notes, provider: mcp, url: "+notes.URL+"}]")
	client := &http.Client{Transport: &http.Transport{ExpectContinueTimeout: time.Hour, DisableKeepAlives: true}}
	for _, tc := range []struct{ audience, path, body string }{
		{"api", "/v1/tokens", `{}`},
		{"api", "/v1/users", `{"email":"twin@example.com"}`},
		{"api", "/v1/projects/default/calls", `{"tool":"notes.any"}`},
		{"api", "/v1/audit/archive", ""},
		{"mcp", "/v1/mcp", `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"list_connectors"}}`},
	} {
		token := g.Token("audience", tc.audience)
		late := lateBody{make(chan struct{}), make(chan struct{})}
		req, err := http.NewRequestWithContext(t.Context(), http.MethodPost, g.URL+tc.path,
			io.MultiReader(late, strings.NewReader(tc.body)))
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
		g.Revoke(token.ID)
		close(late.released)
		if got := <-answered; got != "401 Unauthorized" {
			t.Errorf("%s answered %s", tc.path, got)
		}
	}
}

func TestARESTBodyThatIsRefusedUnreadGetsItsRefusal(t *testing.T) {
	t.Parallel()
	s := gatewaytest.NewScene(t)
	api := gatewaytest.NewRaw(t, s.URL+"/v1/projects/default/calls", s.Token("audience", "api").Secret, gatewaytest.Modern)
	req := api.Post(strings.Repeat(" ", 30<<20))
	req.Close = true
	status, _ := gatewaytest.Stall(t, req) // which writes all of the body before it reads
	gatewaytest.Equal(t, "the status", status, http.StatusRequestEntityTooLarge)
	twice := gatewaytest.Do(t, api.Post(`{"tool":"notes.get_note","tool":"notes.send_note"}`))
	gatewaytest.Contains(t, twice.Body, "duplicate key")
	within := gatewaytest.Do(t, api.Post(`{"tool":"notes.get_note","args":{"a":{"id":1,"id":2}}}`))
	gatewaytest.Contains(t, within.Body, "duplicate key", "invalid_arguments")
	verify := gatewaytest.NewRequest(t, http.MethodPost, s.URL+"/v1/audit/verify", `{"heads":[{"seq":1,"seq":2}]}`)
	verify.Header = api.Header
	gatewaytest.Contains(t, gatewaytest.Do(t, verify).Body, "duplicate key")
}

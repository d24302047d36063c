package conformance

import (
	"net/http"
	"strings"
	"testing"

	"gatehouse/conformance/harness"
)

func TestTokenWorksOnlyWhereItWasMadeFor(t *testing.T) {
	t.Parallel()
	s := newScene(t, "agents: {bot: {connectors: all}}")
	rest := func(method, path, token string) int {
		req := harness.NewRequest(t, method, s.URL+path, "{}")
		req.Header.Set("Authorization", "Bearer "+token)
		return harness.Do(t, req).Status
	}
	for _, token := range []string{s.token, s.Token().Secret, s.Token("--agent", "bot").Secret, ""} {
		for path, method := range map[string]string{
			"/v1/projects": "GET", "/v1/audit/export": "GET", "/v1/tokens": "POST", "/v1/projects/default/connectors/notes/accounts": "POST",
		} {
			equal(t, "the status of "+path, rest(method, path, token), http.StatusUnauthorized)
		}
	}
	equal(t, "the API's status for a browser", s.owner.Look(s.URL+"/v1/projects").Status, http.StatusUnauthorized)

	api := s.Token("--audience", "api").Secret
	equal(t, "the API's status for its own token", rest("GET", "/v1/projects", api), http.StatusOK)
	for _, token := range []string{api, s.owner.Authorize().RefreshToken, ""} {
		raw := s.Raw(token, harness.Modern)
		reply := raw.Send(raw.CallRequest(getNote, `{}`))
		equal(t, "the endpoint's status", reply.Status, http.StatusUnauthorized)
		harness.Contains(t, reply.Header.Get("WWW-Authenticate"), s.URL+"/.well-known/oauth-protected-resource/v1/mcp")
	}
	s.notes.Saw(0, "get_note")
}

func TestNarrowedClientGetsTheStricterDecision(t *testing.T) {
	t.Parallel()
	s := newScene(
		t,
		"    policy_sets:",
		"      odd: {policies: [{match: get_note, action: block}, {match: send_note, action: always_run}]}",
		"agents: {bot: {connectors: [notes], policy_sets: {notes: odd}}}",
	)
	narrowed := s.Connect(s.owner.Token("agent", "bot"), harness.Modern)
	narrowed.Call(getNote, `{}`).Is("denied", "policy_block")
	hold(narrowed, `{}`)
	s.Connect(s.Token("--agent", "bot").Secret, harness.Modern).Call(sendNote, `{}`).Is("ok")
}

func TestHostAndOriginAreChecked(t *testing.T) {
	t.Parallel()
	notes := harness.Notes(t, harness.Modern)
	g := harness.Start(t, notesManifest(notes), "--public-url", "https://gate.example", "--allowed-origins", "https://app.example")
	raw := g.Raw(g.Token().Secret, harness.Modern)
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
		req := raw.CallRequest(getNote, `{}`)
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

	for path, status := range map[string]int{"/healthz": 200, "/readyz": 200, "/signin": 403, "/.well-known/oauth-authorization-server": 403} {
		req := harness.NewRequest(t, http.MethodGet, g.URL+path, "")
		req.Host = "other.example"
		equal(t, "the status of "+path+" on another host", harness.Do(t, req).Status, status)
	}
}

func TestRateLimitRefusesOneCallerAndCountsTheFlood(t *testing.T) {
	t.Parallel()
	lines := []string{allowAll, "limits: [{match: notes.get_note, per: caller, rate: 3/h}]", "agents: {bot: {connectors: all}}"}
	s := newScene(t, lines...)
	for range 3 {
		s.client.Call(getNote, `{}`).Is("ok")
	}
	for range 20 {
		s.client.Call(getNote, `{}`).Is("denied", "rate_limited").Says("Wait")
	}
	s.client.Call("call_connector", `{"tool":"notes.get_note"}`).Is("denied", "rate_limited")
	s.Connect(s.Token().Secret, harness.Legacy).Call(getNote, `{}`).Is("denied", "rate_limited") // the same person
	s.Reload(notesManifest(s.notes, append(lines, "approvals: {ttl: 1h}")...))
	s.client.Call(getNote, `{}`).Is("denied", "rate_limited")
	s.notes.Saw(3, "get_note")

	s.client.Call(sendNote, `{}`).Is("ok")
	s.Connect(s.Token("--agent", "bot").Secret, harness.Modern).Call(getNote, `{}`).Is("ok")

	s.Restart()
	records := 0
	refusals := 0
	for _, r := range s.Audit("call") {
		if r.Reason == "rate_limited" {
			records = records + 1
			refusals = refusals + max(r.Count, 1)
		}
	}
	equal(t, "the refusals on record", refusals, 23)
	equal(t, "a few records hold them", records < 10, true)
}

package conformance

import (
	"net/http"
	"strings"
	"testing"

	"gatehouse/conformance/harness"
	"gatehouse/internal/testenv"
	"gatehouse/server/gateway/gatewaytest"
)

func TestReplicasOnRedis(t *testing.T) {
	t.Parallel()
	const password = "the-stores-password"
	notes := gatewaytest.Notes(t, gatewaytest.Modern)
	server := testenv.StartRedis(t, "user gate on >"+password+" ~gatehouse:* &gatehouse:* +@all -@dangerous +info +config|get")
	manifest := "policy: {default_mode: allow_all}\nconnectors: [{slug: notes, provider: mcp, url: " + notes.URL + "}]"
	store := "redis://gate:" + password + "@" + server.Addr

	keyless := harness.New(t, manifest)
	keyless.Flags = []string{"--store", store}
	refused := keyless.Serve()
	refused.Expect("--store needs GATEHOUSE_KEY")

	// They start at once on an empty Redis.
	fleet := harness.StartFleet(t, store, 3, manifest, "--log-level", "debug")
	token := fleet.Replicas[0].Token()
	send := func(g *harness.Gateway) gatewaytest.Response {
		return gatewaytest.Do(
			t,
			gatewaytest.NewRaw(t, g.MCP, token.Secret, gatewaytest.Modern).CallRequest("notes__send_note", `{"text": "hello"}`),
		)
	}
	everyReplica := func(what string, holds func(*harness.Gateway) bool) {
		t.Helper()
		for _, g := range fleet.Replicas {
			g.Until(what, func() bool { return holds(g) })
		}
	}
	sends := func(g *harness.Gateway) bool { return strings.Contains(send(g).Body, `"status":"ok"`) }
	readiness := func(g *harness.Gateway) int {
		req, _ := http.NewRequest(http.MethodGet, g.URL+"/readyz", nil)
		return gatewaytest.Do(t, req).Status
	}
	everyReplica("a call", sends)
	if users := gatewaytest.Decode[map[string][]any](t, fleet.Replicas[2].Run("users", "ls", "--json"))["users"]; len(users) != 1 {
		t.Errorf("the people are %v, want one owner", users)
	}

	server.Kill()
	sent := len(notes.Calls("send_note"))
	everyReplica("/readyz to fail", func(g *harness.Gateway) bool { return readiness(g) == http.StatusServiceUnavailable })
	for _, g := range fleet.Replicas {
		gatewaytest.Contains(t, send(g).Body, `"reason":"store_unavailable"`, "Not run")
	}
	if now := len(notes.Calls("send_note")); now != sent {
		t.Errorf("%d calls left while Redis was down", now-sent)
	}

	server.Start()
	everyReplica("/readyz to pass", func(g *harness.Gateway) bool { return readiness(g) == http.StatusOK })
	everyReplica("a call after the outage", sends)
	fleet.Replicas[1].Run("audit", "verify")

	// With no leave to publish, Redis carries no notice of the revocation.
	server.Do("ACL", "SETUSER", "gate", "-publish")
	fleet.Replicas[0].Run("tokens", "revoke", token.ID)
	everyReplica("the revocation", func(g *harness.Gateway) bool { return send(g).Status == http.StatusUnauthorized })

	for _, p := range []*testenv.Process{refused, fleet.Replicas[0].Process, fleet.Replicas[1].Process, fleet.Replicas[2].Process} {
		if strings.Contains(p.Output(), password) {
			t.Errorf("the store's password is in the output: %s", p.Output())
		}
	}
}

package conformance

import (
	"net/http"
	"strings"
	"testing"

	"gatehouse/conformance/harness"
	"gatehouse/internal/testenv"
	"gatehouse/server/gateway/gatewaytest"
)

const acceptRisk = "--accept-risk-of-running-twice"

// doesNotStart waits for a server to be refused with these words, and fails at once if it starts.
func doesNotStart(t *testing.T, g *harness.Gateway, words ...string) {
	t.Helper()
	server := g.Serve()
	if server.Expect(`(listening on|gatehouse: )`) == "listening on" {
		t.Fatal("the server started")
	}
	isRefused(t, server, words...)
}

func TestARedisThatCanLoseWritesNeedsTheRiskAccepted(t *testing.T) {
	t.Parallel()
	for setting, fix := range map[string]string{
		"appendfsync everysec":                       "`appendfsync always`",
		"appendfsync no":                             "`appendfsync always`",
		"no-appendfsync-on-rewrite yes":              "`no-appendfsync-on-rewrite no`",
		"appendonly no":                              "`appendonly yes`",
		`rename-command CONFIG ""`:                   "CONFIG GET",
		"user default on nopass ~* &* +@all -config": "+config|get",
	} {
		t.Run(setting, func(t *testing.T) {
			t.Parallel()
			redis := testenv.StartRedis(t, setting)
			g := harness.New(t, "connectors: []").OnStore(redis.URL)
			doesNotStart(t, g, "run twice", fix, acceptRisk)
			equal(t, "the number of keys written", redis.Do("DBSIZE"), "0")
			g.Flags = []string{acceptRisk}
			g.Start().Token()
			gatewaytest.Contains(t, g.Output(), "that risk was accepted")
		})
	}
}

func TestEveryCommandThatOpensRedisChecksIt(t *testing.T) {
	t.Parallel()
	g := harness.New(t, "connectors: []")
	g.Env = append(g.Env, "GATEHOUSE_KEY="+gatewaytest.Key, "GATEHOUSE_NEW_KEY="+masterKey(2))
	g.Start().Run("backup", "one.backup")
	g.Stop()
	g.WriteFile("mcp.json", `{"mcpServers": {"notes": {"url": "`+gatewaytest.Notes(t, gatewaytest.Modern).URL+`",
		"headers": {"Authorization": "Bearer a-long-enough-secret"}}}}`)
	redis := testenv.StartRedis(t, "appendfsync everysec")
	g.OnStore(redis.URL)
	for _, command := range [][]string{{"restore", "one.backup"}, {"connectors", "add", "--from", "mcp.json"}, {"key", "rotate"}} {
		isRefused(t, g.Command(command...), acceptRisk)
		g.Run(append(command, acceptRisk)...)
	}

	// Eviction loses records with no crash at all, so it cannot be accepted.
	redis.Do("CONFIG", "SET", "maxmemory-policy", "allkeys-lru")
	g.Flags = []string{acceptRisk}
	doesNotStart(t, g, "`maxmemory-policy noeviction`")
}

func TestCallsStopWhileRedisCanLoseWrites(t *testing.T) {
	t.Parallel()
	notes := gatewaytest.Notes(t, gatewaytest.Modern)
	primary := testenv.StartRedis(t)
	follower := primary.Follower()
	follower.Do("CONFIG", "SET", "appendfsync", "everysec")
	g := harness.New(t, notesManifest(notes)).OnStore(primary.Sentinel().URL).Start()
	client := g.Raw(g.Token().Secret, gatewaytest.Modern)
	client.Call(getNote, `{}`).Is("ok")

	primary.Kill()
	g.Until("a call to be refused for the promoted server's setting", func() bool {
		client.Call(getNote, `{}`)
		return strings.Contains(g.Output(), "Set `appendfsync always`")
	})
	client.Call(getNote, `{}`).Is("error", "store_unavailable")
	equal(t, "the status of /readyz", g.REST("", "GET /readyz", "").Status, http.StatusServiceUnavailable)
	follower.Do("CONFIG", "SET", "appendfsync", "always")
	g.Until("calls to go on", func() bool { return client.Call(getNote, `{}`).Status == "ok" })
}

package auth_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"gatehouse/auth"
	"gatehouse/auth/internal/testserver"
	"gatehouse/server/gateway/gatewaytest"
)

const strongToken = "3f9a1c77e0b24d58a6c1f0e9d2b7483c"

func TestAnAgentsTokenEnvFollowsTheManifest(t *testing.T) {
	t.Setenv("ONE", strongToken+"\n")
	t.Setenv("TWO", "x"+strongToken)
	s := testserver.Unowned(t)
	s.Load("agents: {bot: {token_env: ONE}}")
	bot := must(s.Callers.Authenticate(strongToken, auth.MCP))
	_, err := s.Callers.Authenticate(strongToken, auth.API)
	if err == nil || bot.Name() != "agent:bot" || strings.Contains(fmt.Sprint(bot), strongToken) {
		t.Errorf("it acts as %+v, and at the API got %v", bot, err)
	}
	for agents, want := range map[string]bool{
		"{bot: {token_env: ONE}, other: {}}": true, "{bot: {token_env: ONE, enabled: false}}": false,
		"{bot: {token_env: TWO}}": false, "{bot: {}}": false,
	} {
		s.Load("agents: " + agents)
		_, err := s.Callers.Authenticate(strongToken, auth.MCP)
		if _, current := s.Callers.Current(bot); current != want || (err == nil) != want {
			t.Errorf("%s: current = %v, and %v", agents, current, err)
		}
	}
}

func TestAWeakTokenEnvIsRefusedAndNeverWorks(t *testing.T) {
	s := testserver.Unowned(t)
	t.Setenv("OTHER", strongToken)
	for token, want := range map[string]string{
		"hunter2": "shorter than 32", strings.Repeat("ab", 20): "repeats", strings.Repeat("changeme123", 4): "repeats",
		"Bearer " + strongToken: "spaces", strongToken: "also the token of the agent a",
	} {
		t.Setenv("TOKEN", token)
		s.Load("agents: {a: {token_env: OTHER}, bot: {token_env: TOKEN}, unset: {token_env: NOT_SET_ANYWHERE}}")
		said := fmt.Sprint(s.EnvTokens.Check(*s.Manifests.Load()))
		if !strings.Contains(said, want) || !strings.Contains(said, "gatehouse.yaml:1") || strings.Contains(said, token) ||
			strings.Contains(said, "unset") {
			t.Errorf("%q: got %s", token, said)
		}
		if c, err := s.Callers.Authenticate(token, auth.MCP); err == nil && c.Agent == "bot" {
			t.Errorf("%q works", token)
		}
	}
}

func TestAnAgentsTokenEnvOutlastsARefusedReloadAndEndsWithItsVariable(t *testing.T) {
	t.Parallel()
	notes := gatewaytest.Notes(t, gatewaytest.Modern)
	withAgent := func(variable string) string {
		return gatewaytest.NotesManifest(notes, "    auth: {type: bearer}", "agents: {bot: {connectors: all, token_env: "+variable+"}}")
	}
	g := gatewaytest.Start(t, withAgent(gatewaytest.Variable(t, "BOT_TOKEN", strongToken)))
	g.Credential("notes", "shared-key")
	call := g.Connect(strongToken, gatewaytest.Modern).Call(gatewaytest.GetNote, `{"id":1}`).Is("ok")
	gatewaytest.Equal(t, "the agent", g.Recorded(call, "ok").Caller, "agent:bot")

	weak := gatewaytest.Variable(t, "WEAK", "hunter2")
	refusal := g.TryReload(withAgent(weak))
	gatewaytest.Contains(t, refusal, weak, "shorter than 32")
	gatewaytest.Equal(t, "the agent's status after a refused reload", mcpStatus(t, g, strongToken), http.StatusOK)

	g.Reload(withAgent("NOT_SET"))
	gatewaytest.Equal(t, "the agent's status without its variable", mcpStatus(t, g, strongToken), http.StatusUnauthorized)
	gatewaytest.Lacks(t, "the output", refusal+g.Output()+g.Export(), strongToken, "hunter2")
}

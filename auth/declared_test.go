package auth_test

import (
	"fmt"
	"strings"
	"testing"

	"gatehouse/auth"
)

const strongToken = "3f9a1c77e0b24d58a6c1f0e9d2b7483c"

func TestAnAgentsTokenEnvFollowsTheManifest(t *testing.T) {
	t.Setenv("ONE", strongToken+"\n")
	t.Setenv("TWO", "x"+strongToken)
	s := unowned(t)
	s.load("agents: {bot: {token_env: ONE}}")
	bot := must(s.Callers.Authenticate(strongToken, auth.MCP))
	if _, err := s.Callers.Authenticate(
		strongToken,
		auth.API,
	); err == nil || bot.Name() != "agent:bot" ||
		strings.Contains(fmt.Sprint(bot), strongToken) {
		t.Errorf("it acts as %+v, and at the API got %v", bot, err)
	}
	for agents, want := range map[string]bool{
		"{bot: {token_env: ONE}, other: {}}": true, "{bot: {token_env: ONE, enabled: false}}": false, "{bot: {token_env: TWO}}": false, "{bot: {}}": false,
	} {
		s.load("agents: " + agents)
		_, err := s.Callers.Authenticate(strongToken, auth.MCP)
		if _, current := s.Callers.Current(bot); current != want || (err == nil) != want {
			t.Errorf("%s: current = %v, and %v", agents, current, err)
		}
	}
}

func TestAWeakTokenEnvIsRefusedAndNeverWorks(t *testing.T) {
	s := unowned(t)
	t.Setenv("OTHER", strongToken)
	for token, want := range map[string]string{
		"hunter2": "shorter than 32", strings.Repeat("ab", 20): "repeats", strings.Repeat("changeme123", 4): "repeats",
		"Bearer " + strongToken: "spaces", strongToken: "also the token of the agent a",
	} {
		t.Setenv("TOKEN", token)
		s.load("agents: {a: {token_env: OTHER}, bot: {token_env: TOKEN}, unset: {token_env: NOT_SET_ANYWHERE}}")
		said := fmt.Sprint(s.EnvTokens.Check(*s.projects.Load()))
		if !strings.Contains(said, want) || !strings.Contains(said, "gatehouse.yaml:1") || strings.Contains(said, token) ||
			strings.Contains(said, "unset") {
			t.Errorf("%q: got %s", token, said)
		}
		if c, err := s.Callers.Authenticate(token, auth.MCP); err == nil && c.Agent == "bot" {
			t.Errorf("%q works", token)
		}
	}
}

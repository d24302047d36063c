package main

import (
	"net/http/httptest"
	"strings"
	"testing"

	"gatehouse/internal/demo"
	"gatehouse/server/gateway/gatewaytest"
)

func TestDoctorWarnsOfAMissingAccountOnlyWhileNobodyHasOne(t *testing.T) {
	desk := httptest.NewServer(demo.HelpDesk("desk-secret"))
	t.Cleanup(desk.Close)
	g := gatewaytest.StartLoaded(t, `connectors: [{slug: desk, provider: mcp, url: "`+desk.URL+`"}]`)
	cleo := g.AddMembers("default", "cleo@example.com")[0]
	doctorSays := func(want string) {
		t.Helper()
		out, err := runOnFiles(newDoctorCommand(), "--data", g.Settings.Data)
		if err != nil || !strings.Contains(out, want) {
			t.Fatalf("got %v and\n%s\nwant %q", err, out, want)
		}
	}
	const warning = "warning  connector default/desk: you have no working account"
	doctorSays(warning)

	g.Store(cleo.API, "default", "desk", `{"owner": "me", "label": "mine", "secret": "wrong"}`)
	doctorSays(warning)

	g.Store(cleo.API, "default", "desk", `{"owner": "me", "label": "mine", "secret": "desk-secret"}`)
	doctorSays("ok       connector default/desk: it has an account for 1 other caller; you have none")
}

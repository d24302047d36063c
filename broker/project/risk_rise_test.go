package project_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"gatehouse/internal/testenv"
	"gatehouse/server/gateway/gatewaytest"
)

// offerByKey makes a downstream answer tools/list by the bearer token, and each call with an empty result.
func offerByKey(d *gatewaytest.Downstream, lists map[string][]string) {
	gatewaytest.Offer(d).On("tools/list", func(e *gatewaytest.Exchange) {
		tools, known := lists[strings.TrimPrefix(e.Header.Get("Authorization"), "Bearer ")]
		if !known {
			e.Writer.WriteHeader(http.StatusUnauthorized)
			return
		}
		e.Reply("result", `{"tools":[`+strings.Join(tools, ",")+`]}`)
	})
}

func TestRiseInOnePersonsCatalogueIsAcceptedAtAnotherReplica(t *testing.T) {
	t.Parallel()
	notes := gatewaytest.Notes(t, gatewaytest.Modern)
	offerByKey(notes, map[string][]string{
		"shared-key": {gatewaytest.ToolJSON("tidy", "")},
		"own-key":    {gatewaytest.ToolJSON("tidy", "Erases.", gatewaytest.DestructiveHint)},
	})
	here := gatewaytest.New(t, gatewaytest.NotesManifest(notes, gatewaytest.AllowAll)).OnStore(testenv.StartRedis(t).URL).Start()
	there := here.Replica().Start()
	ana := there.AddMembers("default", "ana@example.com")[0]
	here.Credential("notes", "shared-key")
	there.Store(ana.API, "default", "notes", `{"owner": "me", "secret": "own-key"}`)
	call := func(n int) int {
		body := fmt.Sprintf(`{"tool": "notes.tidy", "account": "me", "args": {"n": %d}}`, n)
		return there.REST(ana.API, "POST /v1/projects/default/calls", body).Status
	}
	if status := call(1); status != http.StatusAccepted {
		t.Fatalf("the call got HTTP %d, and was not held", status)
	}
	gatewaytest.Eventually(t, "the rise to reach the other replica", func() bool {
		return strings.Contains(here.Show("notes"), "risk_rose")
	})
	here.AcceptChanges("notes")
	gatewaytest.Eventually(t, "the call to run", func() bool { return call(2) == http.StatusOK })
	gatewaytest.Lacks(t, "the connector", here.Show("notes"), `"risk_before"`, `"change"`)
}

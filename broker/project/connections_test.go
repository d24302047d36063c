package project_test

import (
	"fmt"
	"net/http"
	"sync"
	"testing"

	"gatehouse/server/gateway/gatewaytest"
)

func TestOneCallerKeepsOnlyAFewSessions(t *testing.T) {
	t.Parallel()
	notes := gatewaytest.Notes(t, gatewaytest.Legacy)
	s := gatewaytest.Enter(gatewaytest.Start(t, gatewaytest.NotesManifest(notes)), notes)
	raw := s.Raw(s.AccessToken, gatewaytest.Modern)
	kinds := []string{
		`"roots":{}`,
		`"sampling":{}`,
		`"elicitation":{}`,
		`"sampling":{"tools":{}}`,
		`"elicitation":{"url":{}}`,
		`"roots":{"listChanged":true}`,
	}
	for _, kind := range kinds {
		req := raw.CallRequest(gatewaytest.GetNote, `{}`)
		meta := fmt.Sprintf(`{"io.modelcontextprotocol/protocolVersion":%q,"io.modelcontextprotocol/clientCapabilities":{%s}}`,
			gatewaytest.Modern, kind)
		params := fmt.Sprintf(`{"name":%q,"_meta":%s}`, gatewaytest.GetNote, meta)
		req.Body = raw.Post(`{"jsonrpc":"2.0","id":1,"method":"tools/call","params":` + params + `}`).Body
		req.ContentLength = -1
		gatewaytest.Contains(t, string(raw.Send(req).Result), `"status":"ok"`)
	}
	gatewaytest.Eventually(t, "the oldest sessions to be ended", func() bool {
		ended := 0
		for _, r := range notes.Requests() {
			if r.Verb == http.MethodDelete {
				ended++
			}
		}
		return ended == len(kinds)-4
	})
}

func TestARevokedOrReplacedCredentialLeavesNoStreamOpen(t *testing.T) {
	t.Parallel()
	notes := gatewaytest.Notes(t, gatewaytest.Legacy)
	var streams sync.Map // the credential of each that is open
	notes.On("*", func(e *gatewaytest.Exchange) {
		if e.Verb == http.MethodGet {
			streams.Store(e.Header.Get("Authorization"), true)
			defer streams.Delete(e.Header.Get("Authorization"))
		}
		e.Pass()
	})
	await := func(secret string, want bool) {
		t.Helper()
		gatewaytest.Eventually(t, fmt.Sprint("a stream with ", secret, " to be open: ", want), func() bool {
			_, open := streams.Load("Bearer " + secret)
			return open == want
		})
	}
	g := gatewaytest.Start(t, gatewaytest.NotesManifest(notes, "    auth: {type: bearer}"))
	g.Credential("notes", "the-first-secret", "owner", "me")
	await("the-first-secret", true)
	mine := g.Credential("notes", "the-second-secret", "owner", "me")
	await("the-first-secret", false)
	await("the-second-secret", true)
	g.API("DELETE /v1/projects/{project}/connections/"+mine.ConnectionID, "")
	await("the-second-secret", false)
}

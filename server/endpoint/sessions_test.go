package endpoint_test

import (
	"bufio"
	"context"
	"net/http"
	"slices"
	"strings"
	"testing"

	"gatehouse/server/gateway/gatewaytest"
)

func TestOlderSessionSurvivesARestartAndIsItsCallersAlone(t *testing.T) {
	t.Parallel()
	stages := []*gatewaytest.Stage{
		gatewaytest.NewStage(t, "old", "http", gatewaytest.Legacy),
		gatewaytest.NewStage(t, "new", "http", gatewaytest.Modern),
	}
	g := gatewaytest.StartLoaded(t, gatewaytest.StagesManifest(stages)+"agents: {other: {connectors: all}}")
	token := g.Token().Secret
	other := g.Token("agent", "other").Secret
	w := gatewaytest.NewWitness(t, g.MCP, token, "ann", gatewaytest.Legacy)
	usingID := func(token, id, verb string) int {
		raw := g.Raw(token, gatewaytest.Legacy)
		raw.Header.Set("Mcp-Session-Id", id)
		req := raw.CallRequest("old__echo", `{}`)
		req.Method = verb
		return raw.Send(req).Status
	}
	for restarted := range 2 {
		for _, verb := range []string{http.MethodPost, http.MethodGet, http.MethodDelete} {
			gatewaytest.Equal(t, "another caller's "+verb, usingID(other, w.ID(), verb), http.StatusNotFound)
		}
		gatewaytest.Equal(t, "a changed id's status", usingID(token, "A"+w.ID(), http.MethodPost), http.StatusNotFound)
		for _, stage := range stages {
			w.Call(stage.Tool("interview"), `{}`).Is("ok").Says("typed by ann", "sampled by ann", "no-such-folder/ann")
		}
		if restarted == 0 {
			g.Restart()
		}
	}
	gatewaytest.Equal(t, "ending the session", usingID(token, w.ID(), http.MethodDelete), http.StatusNoContent)
	gatewaytest.Equal(t, "the ended session's status", usingID(token, w.ID(), http.MethodPost), http.StatusNotFound)
}

func TestOlderClientCanCancelAWriteAfterHangingUp(t *testing.T) {
	t.Parallel()
	stage := gatewaytest.NewStage(t, "slow", "http", gatewaytest.Legacy)
	g := gatewaytest.StartLoaded(t, gatewaytest.StagesManifest([]*gatewaytest.Stage{stage}))
	raw := g.Raw(g.Token().Secret, gatewaytest.Legacy)
	ctx, hangUp := context.WithCancel(t.Context())
	defer hangUp()
	const params = `{"name":"slow__wait","arguments":{"tag":"w"},"_meta":{"progressToken":1}}`
	req := raw.Post(`{"jsonrpc":"2.0","id":"w","method":"tools/call","params":` + params + `}`)
	resp, err := http.DefaultClient.Do(req.WithContext(ctx))
	if err != nil {
		t.Fatal(err)
	}
	hangUp()
	resp.Body.Close()
	for range 5 {
		gatewaytest.Equal(t, "the calls that a hang-up cancelled", raw.Call("slow__cancelled", `{}`).Is("ok").Text, "")
	}
	raw.Send(raw.Post(`{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":"w"}}`))
	g.Until("the cancellation", func() bool { return raw.Call("slow__cancelled", `{}`).Text == "w" })
}

func TestSlowCallStartsItsStreamEarly(t *testing.T) {
	t.Parallel()
	gatewaytest.EachEra(t, func(t *testing.T, era gatewaytest.Era) {
		s := gatewaytest.NewScene(t)
		release := make(chan struct{})
		s.Notes.On("get_note", func(e *gatewaytest.Exchange) {
			select {
			case <-release:
				e.Pass()
			case <-e.Gone:
			}
		})
		resp, err := http.DefaultClient.Do(s.Raw(s.AccessToken, era).CallRequest(gatewaytest.GetNote, `{}`))
		if err != nil {
			t.Fatal(err)
		}
		defer resp.Body.Close()
		close(release)
		gatewaytest.Equal(t, "the content type", resp.Header.Get("Content-Type"), "text/event-stream")
		var lines []string
		for scanner := bufio.NewScanner(resp.Body); scanner.Scan(); {
			lines = append(lines, scanner.Text())
		}
		gatewaytest.Equal(t, "a keep-alive comes first", slices.Index(lines, ": keep-alive"), 0)
		gatewaytest.Contains(t, strings.Join(lines, "\n"), "get_note {}")
	})
}

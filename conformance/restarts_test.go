package conformance

import (
	"bufio"
	"context"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"gatehouse/conformance/harness"
)

func TestOlderSessionSurvivesARestartAndIsItsCallersAlone(t *testing.T) {
	t.Parallel()
	stages := []*harness.Stage{harness.NewStage(t, "old", "http", harness.Legacy), harness.NewStage(t, "new", "http", harness.Modern)}
	g := startStages(t, stagesManifest(stages)+"agents: {other: {connectors: all}}")
	token := g.Token().Secret
	other := g.Token("--agent", "other").Secret
	w := harness.NewWitness(t, g.MCP, token, "ann", harness.Legacy)
	usingID := func(token, id, verb string) int {
		raw := g.Raw(token, harness.Legacy)
		raw.Header.Set("Mcp-Session-Id", id)
		req := raw.CallRequest("old__echo", `{}`)
		req.Method = verb
		return raw.Send(req).Status
	}
	for restarted := range 2 {
		for _, verb := range []string{http.MethodPost, http.MethodGet, http.MethodDelete} {
			equal(t, "another caller's "+verb, usingID(other, w.ID(), verb), http.StatusNotFound)
		}
		equal(t, "a changed id's status", usingID(token, "A"+w.ID(), http.MethodPost), http.StatusNotFound)
		for _, stage := range stages {
			w.Call(stage.Tool("interview"), `{}`).Is("ok").Says("typed by ann", "sampled by ann", "no-such-folder/ann")
		}
		if restarted == 0 {
			g.Restart()
		}
	}
	equal(t, "ending the session", usingID(token, w.ID(), http.MethodDelete), http.StatusNoContent)
	equal(t, "the ended session's status", usingID(token, w.ID(), http.MethodPost), http.StatusNotFound)
}

func TestRestartedDownstreamServesTheNextCallAndKeepsSubscriptions(t *testing.T) {
	t.Parallel()
	eachEra(t, func(t *testing.T, era harness.Era) {
		web := harness.NewStage(t, "web", "http", harness.Legacy)
		sse := harness.NewStage(t, "sse", "sse", harness.Legacy)
		older := harness.NewStage(t, "older", "stdio", harness.Legacy)
		newer := harness.NewStage(t, "newer", "stdio", harness.Modern)
		stages := []*harness.Stage{web, sse, older, newer}
		g := startStages(t, stagesManifest(stages))
		w := harness.NewWitness(t, g.MCP, g.Token().Secret, "ann", era)
		plain := g.Raw(g.Token().Secret, era)
		for _, stage := range stages {
			succeeds(t)(nil, w.Subscribe(t.Context(), &mcp.SubscribeParams{URI: stage.Slug + "://items/1"}))
			hearsTouch(t, w, stage, stage.Slug+"://items/1")
			plain.Call(stage.Tool("echo"), `{}`).Is("ok")
		}
		recovers := func(stage *harness.Stage) {
			t.Helper()
			plain.Call(stage.Tool("echo"), `{}`).Is("ok")
			w.Call(stage.Tool("interview"), `{}`).Is("ok").Says("typed by ann")
			// The first notice may be Gatehouse's own, for what it could have missed.
			hearsTouch(t, w, stage, stage.Slug+"://items/1")
			hearsTouch(t, w, stage, stage.Slug+"://items/1")
		}
		for _, next := range []harness.Era{harness.Legacy, harness.Modern, harness.Modern, harness.Legacy} {
			t.Log("into", next)
			web.Restart(next)
			recovers(web)
		}
		sse.Restart(harness.Legacy)
		recovers(sse)
		for _, stage := range []*harness.Stage{older, newer} {
			w.Call(stage.Tool("die"), `{}`).Is("unknown")
			recovers(stage)
		}
	})
}

func TestOldCredentialIsNeverUsedAgain(t *testing.T) {
	t.Parallel()
	stages := harness.Stages(t)[:3]
	eachStage(t, stages, func(t *testing.T, stage *harness.Stage) {
		kept := harness.NewStage(t, "kept", "http", harness.Modern)
		g := harness.Start(t, stagesManifest([]*harness.Stage{kept})+stage.Connector("auth: {type: bearer}"))
		g.Credential(stage.Slug, "first-secret", "--label", "team")
		token := g.Token().Secret
		uri := stage.Slug + "://doc"
		var witnesses []*harness.Witness
		for _, era := range harness.Eras() {
			w := harness.NewWitness(t, g.MCP, token, "ann", era)
			w.Call(stage.Tool("echo"), `{}`).Is("ok")
			succeeds(t)(nil, w.Subscribe(t.Context(), &mcp.SubscribeParams{URI: uri}))
			hearsTouch(t, w, stage, uri)
			witnesses = append(witnesses, w)
		}
		g.Raw(token, harness.Modern).Call(stage.Tool("interview"), `{}`).Is("ok", "input_required") // left open
		uses := func(secret string, from int) (n int) {
			for _, r := range stage.Requests()[from:] {
				if r.Header.Get("Authorization") == "Bearer "+secret {
					n++
					t.Log(r.Verb, r.Method)
				}
			}
			return n
		}

		changed := len(stage.Requests())
		g.Credential(stage.Slug, "second-secret", "--label", "team")
		g.Until("the subscription to be renewed", func() bool {
			return len(
				slices.DeleteFunc(stage.Requests()[changed:], func(r harness.Request) bool { return !strings.Contains(r.Body, uri) }),
			) > 0
		})
		for _, w := range witnesses {
			hearsTouch(t, w, stage, uri)
		}
		g.Run("connectors", "sync", stage.Slug) // so that no fetch is under way
		removed := len(stage.Requests())
		witnesses[0].Forget()
		g.Reload(stagesManifest([]*harness.Stage{kept}))
		witnesses[0].Hears("prompts")
		stage.Restart(stage.Era)
		relaysListChanges(t, witnesses[0], kept) // takes longer than a first attempt to reconnect
		equal(t, "the exit code", g.Stop(), 0)
		equal(t, "the uses of the replaced credential", uses("first-secret", changed), 0)
		equal(t, "the uses of a removed connector's credential", uses("second-secret", removed), 0)
	})
}

func TestOlderClientCanCancelAWriteAfterHangingUp(t *testing.T) {
	t.Parallel()
	stage := harness.NewStage(t, "slow", "http", harness.Legacy)
	g := startStages(t, stagesManifest([]*harness.Stage{stage}))
	raw := g.Raw(g.Token().Secret, harness.Legacy)
	ctx, hangUp := context.WithCancel(t.Context())
	defer hangUp()
	req := raw.Post(
		`{"jsonrpc":"2.0","id":"w","method":"tools/call","params":{"name":"slow__wait","arguments":{"tag":"w"},"_meta":{"progressToken":1}}}`,
	)
	resp, err := http.DefaultClient.Do(req.WithContext(ctx))
	if err != nil {
		t.Fatal(err)
	}
	hangUp()
	resp.Body.Close()
	for range 5 {
		equal(t, "the calls that a hang-up cancelled", raw.Call("slow__cancelled", `{}`).Is("ok").Text, "")
	}
	raw.Send(raw.Post(`{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":"w"}}`))
	g.Until("the cancellation", func() bool { return raw.Call("slow__cancelled", `{}`).Text == "w" })
}

func TestSlowCallStartsItsStreamEarly(t *testing.T) {
	t.Parallel()
	eachEra(t, func(t *testing.T, era harness.Era) {
		s := newScene(t)
		release := make(chan struct{})
		s.notes.On("get_note", func(e *harness.Exchange) {
			select {
			case <-release:
				e.Pass()
			case <-e.Gone:
			}
		})
		resp, err := http.DefaultClient.Do(s.Raw(s.token, era).CallRequest(getNote, `{}`))
		if err != nil {
			t.Fatal(err)
		}
		defer resp.Body.Close()
		close(release)
		equal(t, "the content type", resp.Header.Get("Content-Type"), "text/event-stream")
		var lines []string
		for scanner := bufio.NewScanner(resp.Body); scanner.Scan(); {
			lines = append(lines, scanner.Text())
		}
		equal(t, "a keep-alive comes first", slices.Index(lines, ": keep-alive"), 0)
		harness.Contains(t, strings.Join(lines, "\n"), "get_note {}")
	})
}

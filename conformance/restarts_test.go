package conformance

import (
	"slices"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"gatehouse/conformance/harness"
	"gatehouse/server/gateway/gatewaytest"
)

func TestRestartedDownstreamServesTheNextCallAndKeepsSubscriptions(t *testing.T) {
	t.Parallel()
	eachEra(t, func(t *testing.T, era gatewaytest.Era) {
		web := gatewaytest.NewStage(t, "web", "http", gatewaytest.Legacy)
		sse := gatewaytest.NewStage(t, "sse", "sse", gatewaytest.Legacy)
		older := gatewaytest.NewStage(t, "older", "stdio", gatewaytest.Legacy)
		newer := gatewaytest.NewStage(t, "newer", "stdio", gatewaytest.Modern)
		stages := []*gatewaytest.Stage{web, sse, older, newer}
		g := startStages(t, stagesManifest(stages))
		w := gatewaytest.NewWitness(t, g.MCP, g.Token().Secret, "ann", era)
		plain := g.Raw(g.Token().Secret, era)
		for _, stage := range stages {
			succeeds(t)(nil, w.Subscribe(t.Context(), &mcp.SubscribeParams{URI: stage.Slug + "://items/1"}))
			hearsTouch(t, w, stage, stage.Slug+"://items/1")
			plain.Call(stage.Tool("echo"), `{}`).Is("ok")
		}
		recovers := func(stage *gatewaytest.Stage) {
			t.Helper()
			plain.Call(stage.Tool("echo"), `{}`).Is("ok")
			w.Call(stage.Tool("interview"), `{}`).Is("ok").Says("typed by ann")
			// The first notice may be Gatehouse's own, for what it could have missed.
			hearsTouch(t, w, stage, stage.Slug+"://items/1")
			hearsTouch(t, w, stage, stage.Slug+"://items/1")
		}
		for _, next := range []gatewaytest.Era{gatewaytest.Legacy, gatewaytest.Modern, gatewaytest.Modern, gatewaytest.Legacy} {
			t.Log("into", next)
			web.Restart(next)
			recovers(web)
		}
		sse.Restart(gatewaytest.Legacy)
		recovers(sse)
		for _, stage := range []*gatewaytest.Stage{older, newer} {
			w.Call(stage.Tool("die"), `{}`).Is("unknown")
			recovers(stage)
		}
	})
}

func TestOldCredentialIsNeverUsedAgain(t *testing.T) {
	t.Parallel()
	stages := gatewaytest.Stages(t)[:3]
	eachStage(t, stages, func(t *testing.T, stage *gatewaytest.Stage) {
		kept := gatewaytest.NewStage(t, "kept", "http", gatewaytest.Modern)
		g := harness.Start(t, stagesManifest([]*gatewaytest.Stage{kept})+stage.Connector("auth: {type: bearer}"))
		g.Credential(stage.Slug, "first-secret", "--label", "team")
		token := g.Token().Secret
		uri := stage.Slug + "://doc"
		var witnesses []*gatewaytest.Witness
		for _, era := range gatewaytest.Eras() {
			w := gatewaytest.NewWitness(t, g.MCP, token, "ann", era)
			w.Call(stage.Tool("echo"), `{}`).Is("ok")
			succeeds(t)(nil, w.Subscribe(t.Context(), &mcp.SubscribeParams{URI: uri}))
			hearsTouch(t, w, stage, uri)
			witnesses = append(witnesses, w)
		}
		g.Raw(token, gatewaytest.Modern).Call(stage.Tool("interview"), `{}`).Is("ok", "input_required") // left open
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
				slices.DeleteFunc(stage.Requests()[changed:], func(r gatewaytest.Request) bool { return !strings.Contains(r.Body, uri) }),
			) > 0
		})
		for _, w := range witnesses {
			hearsTouch(t, w, stage, uri)
		}
		g.Run("connectors", "sync", stage.Slug) // so that no fetch is under way
		removed := len(stage.Requests())
		witnesses[0].Forget()
		g.Reload(stagesManifest([]*gatewaytest.Stage{kept}))
		witnesses[0].Hears("prompts")
		stage.Restart(stage.Era)
		relaysListChanges(t, witnesses[0], kept) // takes longer than a first attempt to reconnect
		equal(t, "the exit code", g.Stop(), 0)
		equal(t, "the uses of the replaced credential", uses("first-secret", changed), 0)
		equal(t, "the uses of a removed connector's credential", uses("second-secret", removed), 0)
	})
}

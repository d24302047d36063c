package conformance

import (
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"gatehouse/conformance/harness"
	"gatehouse/server/gateway/gatewaytest"
)

// stagesManifest allows everything on the stages, which come last, each with these settings.
func stagesManifest(stages []*gatewaytest.Stage, settings ...string) string {
	manifest := allowAll + "\nlimits: [{match: '*', per: caller, rate: 100000/m}]\nconnectors:\n"
	for _, stage := range stages {
		manifest += stage.Connector(settings...)
	}
	return manifest
}

// startStages starts a gateway, and waits until it has the stages' catalogues.
func startStages(t *testing.T, manifest string) *harness.Gateway {
	t.Helper()
	g := harness.Start(t, manifest)
	g.Until("the catalogues", func() bool { return !strings.Contains(g.Run("connectors", "ls", "--json"), `"loading"`) })
	return g
}

func eachStage(t *testing.T, stages []*gatewaytest.Stage, test func(*testing.T, *gatewaytest.Stage)) {
	t.Helper()
	for _, stage := range stages {
		t.Run(stage.Slug, func(t *testing.T) {
			t.Parallel()
			test(t, stage)
		})
	}
}

// succeeds returns a function that ends the test on an error, for calls that return a value and one.
func succeeds(t *testing.T) func(any, error) string {
	return func(v any, err error) string {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return marshalled(t, v)
	}
}

func tagged(tag string) string { return gatewaytest.Cue{Tag: tag}.String() }

// hearsTouch changes a resource until the witness hears of it, since a 2026-07-28 client subscribes in the background.
func hearsTouch(t *testing.T, w *gatewaytest.Witness, stage *gatewaytest.Stage, uri string) {
	t.Helper()
	w.Forget()
	gatewaytest.Eventually(t, "a notice about "+uri, func() bool {
		w.Call(stage.Tool("touch"), tagged(uri))
		return w.Heard("updated "+uri) != ""
	})
}

func relaysListChanges(t *testing.T, w *gatewaytest.Witness, stage *gatewaytest.Stage) {
	w.Forget()
	w.Call(stage.Tool("grow"), tagged("extra")).Is("ok")
	w.Hears("tools")
	w.Hears("prompts")
	ctx := t.Context()
	ok := succeeds(t)
	gatewaytest.Eventually(t, "the longer lists", func() bool {
		return w.Listed()[stage.Tool("extra")] != nil && strings.Contains(ok(w.ListPrompts(ctx, nil)), stage.Tool("extra"))
	})
	uri := stage.Slug + "://extra"
	if stage.Transport != "stdio" { // a resource of one caller's process stays out of the account's list
		w.Hears("resources")
		gatewaytest.Contains(t, ok(w.ListResources(ctx, nil)), uri)
	}
	gatewaytest.Contains(t, ok(w.ReadResource(ctx, &mcp.ReadResourceParams{URI: uri})), "text of "+uri)
	w.Call(stage.Tool("extra"), `{}`).Is("ok")
}

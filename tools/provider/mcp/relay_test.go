package mcp_test

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"gatehouse/server/gateway/gatewaytest"
)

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

func TestEveryPairingRelaysTheWholeProtocol(t *testing.T) {
	t.Parallel()
	gatewaytest.EachEra(t, func(t *testing.T, era gatewaytest.Era) {
		stages := gatewaytest.Stages(t)
		g := gatewaytest.StartLoaded(t, gatewaytest.StagesManifest(stages))
		token := g.Token().Secret
		for _, stage := range stages { // in turn, since they share the caller's lists
			t.Run(stage.Slug, func(t *testing.T) {
				w := gatewaytest.NewWitness(t, g.MCP, token, "ann", era)
				relaysContent(t, w, stage)
				relaysNotices(t, w, stage)
				relaysInput(t, w, stage)
				relaysCancellation(t, w, stage)
				relaysUpdates(t, w, stage)
				relaysListChanges(t, w, stage)
			})
		}
	})
}

func relaysContent(t *testing.T, w *gatewaytest.Witness, stage *gatewaytest.Stage) {
	ctx := t.Context()
	ok := succeeds(t)
	doc := stage.Slug + "://doc"
	template := stage.Slug + "://items/{id}"
	gatewaytest.Contains(t, ok(w.ListPrompts(ctx, nil)), `"`+stage.Tool("doc")+`"`)
	gatewaytest.Contains(t, ok(w.ListResources(ctx, nil)), `"`+doc+`"`)
	gatewaytest.Contains(t, ok(w.ListResourceTemplates(ctx, nil)), `"`+template+`"`)
	gatewaytest.Contains(t, ok(w.GetPrompt(ctx,
		&mcp.GetPromptParams{Name: stage.Tool("doc"), Arguments: map[string]string{"topic": "tea"}})), "doc on tea")
	for _, uri := range []string{doc, stage.Slug + "://items/7"} {
		gatewaytest.Contains(t, ok(w.ReadResource(ctx, &mcp.ReadResourceParams{URI: uri})), "text of "+uri)
	}
	for want, ref := range map[string]*mcp.CompleteReference{
		`["doc te"]`:              {Type: "ref/prompt", Name: stage.Tool("doc")},
		`["` + template + ` te"]`: {Type: "ref/resource", URI: template},
	} {
		gatewaytest.Contains(t, ok(w.Complete(ctx,
			&mcp.CompleteParams{Ref: ref, Argument: mcp.CompleteParamsArgument{Name: "topic", Value: "te"}})), want)
	}
}

func relaysNotices(t *testing.T, w *gatewaytest.Witness, stage *gatewaytest.Stage) {
	for _, step := range [][2]string{{"warning", "log warning a, log error a"}, {"debug", "log debug a, log warning a, log error a"},
		{"emergency", ""}} {
		w.Forget()
		succeeds(t)(nil, w.Follow(t.Context(), stage.Tool("report"), gatewaytest.Cue{Tag: "a"}, mcp.LoggingLevel(step[0])))
		w.Hears("progress token a")
		gatewaytest.Equal(t, "the log from "+step[0], w.Heard("log"), step[1])
	}
}

func relaysInput(t *testing.T, w *gatewaytest.Witness, stage *gatewaytest.Stage) {
	w.Call(stage.Tool("interview"), gatewaytest.Tagged("b")).Is("ok").Says("typed by ann", "sampled by ann", "file:///no-such-folder/ann")
	gatewaytest.Equal(t, "the questions", w.Heard("elicit")+", "+w.Heard("sample"), "elicit b, sample b")
	w.Roots.AddRoots(&mcp.Root{URI: "file:///no-such-folder/more"})
	w.Call(stage.Tool("interview"), gatewaytest.Tagged("b")).Is("ok").Says("file:///no-such-folder/more")
}

func relaysCancellation(t *testing.T, w *gatewaytest.Witness, stage *gatewaytest.Stage) {
	ctx, cancel := context.WithCancel(t.Context())
	var call sync.WaitGroup
	call.Go(func() { _ = w.Follow(ctx, stage.Tool("wait"), gatewaytest.Cue{Tag: "c"}, "error") })
	w.Hears("progress token c")
	cancel()
	call.Wait()
	gatewaytest.Eventually(t, "the downstream's call to be cancelled",
		func() bool { return w.Call(stage.Tool("cancelled"), `{}`).Text == "c" })
}

// hearsTouch changes a resource until the witness hears of it, since a 2026-07-28 client subscribes in the background.
func hearsTouch(t *testing.T, w *gatewaytest.Witness, stage *gatewaytest.Stage, uri string) {
	t.Helper()
	w.Forget()
	gatewaytest.Eventually(t, "a notice about "+uri, func() bool {
		w.Call(stage.Tool("touch"), gatewaytest.Tagged(uri))
		return w.Heard("updated "+uri) != ""
	})
}

func relaysUpdates(t *testing.T, w *gatewaytest.Witness, stage *gatewaytest.Stage) {
	doc := stage.Slug + "://doc"
	item := stage.Slug + "://items/1"
	for _, uri := range []string{doc, item} {
		succeeds(t)(nil, w.Subscribe(t.Context(), &mcp.SubscribeParams{URI: uri}))
		hearsTouch(t, w, stage, uri)
	}
	succeeds(t)(nil, w.Unsubscribe(t.Context(), &mcp.UnsubscribeParams{URI: doc}))
	gatewaytest.Eventually(t, "the notices to stop", func() bool {
		w.Forget()
		w.Call(stage.Tool("touch"), gatewaytest.Tagged(doc)).Is("ok")
		w.Call(stage.Tool("touch"), gatewaytest.Tagged(item)).Is("ok")
		w.Hears("updated " + item)
		return w.Heard("updated "+doc) == ""
	})
}

func relaysListChanges(t *testing.T, w *gatewaytest.Witness, stage *gatewaytest.Stage) {
	w.Forget()
	w.Call(stage.Tool("grow"), gatewaytest.Tagged("extra")).Is("ok")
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

func TestInputAndNoticesReachOnlyTheirOwnCaller(t *testing.T) {
	t.Parallel()
	for _, shared := range []bool{false, true} {
		t.Run(fmt.Sprint("shared ", shared), func(t *testing.T) {
			t.Parallel()
			stages := gatewaytest.Stages(t)
			g := gatewaytest.StartLoaded(t, gatewaytest.StagesManifest(stages, fmt.Sprint("shared: ", shared))+
				"agents: {ann: {connectors: all}, bob: {connectors: all}}")
			tokens := map[string]string{"ann": g.Token("agent", "ann").Secret, "bob": g.Token("agent", "bob").Secret}
			gatewaytest.EachStage(t, stages, func(t *testing.T, stage *gatewaytest.Stage) {
				for _, era := range gatewaytest.Eras() {
					witnesses := map[string]*gatewaytest.Witness{}
					for name, token := range tokens {
						witnesses[name] = gatewaytest.NewWitness(t, g.MCP, token, name, era)
					}
					keepsCallersApart(t, witnesses, stage, shared)
				}
			})
		})
	}
}

func keepsCallersApart(t *testing.T, witnesses map[string]*gatewaytest.Witness, stage *gatewaytest.Stage, shared bool) {
	// Two processes cannot meet, and one stream that callers share does not say whose a message is.
	meet := shared || stage.Transport != "stdio"
	oneStream := shared && stage.Transport != "http"
	var calls sync.WaitGroup
	for name, w := range witnesses {
		calls.Go(func() {
			cue := gatewaytest.Cue{Tag: name, Meet: meet}
			if err := w.Follow(t.Context(), stage.Tool("report"), cue, "error"); err != nil {
				t.Error(err)
			}
			result, err := w.CallTool(t.Context(), &mcp.CallToolParams{Name: stage.Tool("interview"), Arguments: cue})
			if oneStream && stage.Era == gatewaytest.Legacy {
				gatewaytest.Equal(t, "an interview that nobody can be asked for failed", err != nil || result.IsError, true)
				gatewaytest.Equal(t, "the questions to "+name, w.Heard("elicit")+w.Heard("sample"), "")
				return
			}
			gatewaytest.Contains(t, fmt.Sprint(marshalled(t, result), err), "typed by "+name, "sampled by "+name, "no-such-folder/"+name)
			gatewaytest.Equal(t, "the questions to "+name, w.Heard("elicit")+", "+w.Heard("sample"), "elicit "+name+", sample "+name)
		})
	}
	calls.Wait()
	for name, w := range witnesses {
		w.Hears("progress")
		gatewaytest.Equal(t, "the progress of "+name, w.Heard("progress"), "progress token "+name)
		gatewaytest.Equal(t, "the log of "+name, w.Heard("log"), map[bool]string{false: "log error " + name}[oneStream])
	}

	for name, w := range witnesses {
		succeeds(t)(nil, w.Subscribe(t.Context(), &mcp.SubscribeParams{URI: stage.Slug + "://items/" + name}))
	}
	ann := witnesses["ann"]
	bob := witnesses["bob"]
	hearsTouch(t, ann, stage, stage.Slug+"://items/ann")
	bob.Call(stage.Tool("touch"), gatewaytest.Tagged(stage.Slug+"://items/ann"))
	gatewaytest.Eventually(t, "bob's own notice", func() bool {
		bob.Call(stage.Tool("touch"), gatewaytest.Tagged(stage.Slug+"://items/bob"))
		return bob.Heard("updated") != ""
	})
	gatewaytest.Lacks(t, "what bob heard", bob.Heard("updated"), "items/ann")
	gatewaytest.Lacks(t, "what ann heard", ann.Heard("updated"), "items/bob")
}

func TestListChangeIsAnnouncedOnlyToThoseWhoReachIt(t *testing.T) {
	t.Parallel()
	gatewaytest.EachEra(t, func(t *testing.T, era gatewaytest.Era) {
		one := gatewaytest.NewStage(t, "one", "http", era)
		two := gatewaytest.NewStage(t, "two", "http", era)
		g := gatewaytest.StartLoaded(t,
			gatewaytest.StagesManifest([]*gatewaytest.Stage{one, two})+"agents: {ann: {connectors: [one]}, bob: {connectors: [two]}}")
		ann := gatewaytest.NewWitness(t, g.MCP, g.Token("agent", "ann").Secret, "ann", era)
		bob := gatewaytest.NewWitness(t, g.MCP, g.Token("agent", "bob").Secret, "bob", era)
		relaysListChanges(t, ann, one)
		succeeds(t)(nil, bob.Subscribe(t.Context(), &mcp.SubscribeParams{URI: "two://doc"}))
		gatewaytest.Equal(t, "what bob heard", bob.Heard(""), "")
		relaysListChanges(t, bob, two)
	})
}

func marshalled(t *testing.T, v any) string {
	t.Helper()
	text, err := json.Marshal(v)
	if err != nil {
		t.Error(err)
	}
	return string(text)
}

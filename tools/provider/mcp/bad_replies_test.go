package mcp_test

import (
	"io"
	"strings"
	"sync"
	"testing"

	"gatehouse/server/gateway/gatewaytest"
)

const paddedResult = `{"content":[{"type":"text","text":"$PAD"}]}`

func TestBadReplyFailsThatOneCallWithTheReason(t *testing.T) {
	t.Parallel()
	stages := gatewaytest.Stages(t)
	g := gatewaytest.StartLoaded(t, gatewaytest.StagesManifest(stages, "timeout: 60s"), limitResults(256<<10))
	mine := g.Token().Secret
	theirs := g.Token().Secret
	oversized := saysResult(paddedResult)
	oversized.Pad = 300 << 10
	gatewaytest.EachStage(t, stages, func(t *testing.T, stage *gatewaytest.Stage) {
		raw := gatewaytest.NewRaw(t, g.MCP, mine, gatewaytest.Modern)
		bystander := gatewaytest.NewWitness(t, g.MCP, theirs, "bob", gatewaytest.Modern)
		interrupted := make(chan error, 1)
		go func() { interrupted <- bystander.Follow(t.Context(), stage.Tool("wait"), gatewaytest.Cue{}, "error") }()
		bystander.Hears("progress")
		for _, fault := range []struct {
			cue            gatewaytest.Cue
			status, reason string
		}{
			{gatewaytest.Cue{Text: `{"jsonrpc":"2.0","id":$ID,"result":{"cont`}, "unknown", "could not be read"},
			{saysResult(`"a string"`), "unknown", "could not be read"},
			{oversized, "ok", "larger than the limit of 262144 bytes"},
			{gatewaytest.Cue{Text: "$PAD", Pad: 4096, Unended: true}, "unknown", "larger than the limit of 262144 bytes"},
			{gatewaytest.Cue{Text: `{"jsonrpc":"2.0","method":"notifications/noise","params":{"x":"$PAD"}}`, Pad: 4096, Flood: true},
				"unknown", "and no result"},
		} {
			raw.Call(stage.Tool("say"), fault.cue.String()).Is(fault.status).Says(fault.reason)
			raw.Call(stage.Tool("echo"), `{}`).Is("ok")
		}
		gatewaytest.Equal(t, "another caller's call was ended", len(interrupted), 0)
	})
}

func TestAnswerThatIsNotMCPIsQuoted(t *testing.T) {
	t.Parallel()
	stages := gatewaytest.Stages(t)
	g := gatewaytest.StartLoaded(t, gatewaytest.StagesManifest(stages))
	token := g.Token().Secret
	for _, stage := range stages {
		g.Raw(token, gatewaytest.Modern).Call(stage.Tool("echo"), `{}`).Is("ok")
	}
	// Where noise is passed over, only time ends the call, so the calls wait side by side.
	g.Reload(gatewaytest.StagesManifest(stages, "timeout: 3s"))
	var calls sync.WaitGroup
	for _, stage := range stages {
		calls.Go(func() {
			t.Run(stage.Slug, func(t *testing.T) {
				raw := gatewaytest.NewRaw(t, g.MCP, token, gatewaytest.Modern)
				raw.Call(stage.Tool("say"), gatewaytest.Cue{Text: "<h1>Oops</h1>"}.String()).Is("unknown").Says("<h1>Oops</h1>")
			})
		})
	}
	calls.Wait()
}

func TestEndlessJSONReplyIsCutOff(t *testing.T) {
	t.Parallel()
	notes := gatewaytest.Notes(t, gatewaytest.Modern)
	s := gatewaytest.Enter(gatewaytest.Start(t, gatewaytest.NotesManifest(notes), limitResults(256<<10)), notes)
	notes.On("get_note", func(e *gatewaytest.Exchange) {
		e.Writer.Header().Set("Content-Type", "application/json")
		for range 1 << 16 {
			if _, err := io.WriteString(e.Writer, strings.Repeat(" ", 4096)); err != nil {
				return
			}
		}
	})
	s.Client.Call(gatewaytest.GetNote, `{}`).Is("error").Says("larger than the limit")
}

func TestFiveMebibyteLineIsOrdinary(t *testing.T) {
	t.Parallel()
	stages := gatewaytest.Stages(t)[1:4] // one of each transport
	g := gatewaytest.StartLoaded(t, gatewaytest.StagesManifest(stages))
	raw := g.Raw(g.Token().Secret, gatewaytest.Modern)
	large := saysResult(paddedResult)
	large.Pad = 5 << 20
	for _, stage := range stages {
		gatewaytest.Equal(t, "the length over "+stage.Transport, len(raw.Call(stage.Tool("say"), large.String()).Is("ok").Text), large.Pad)
	}
}

func saysResult(result string) gatewaytest.Cue {
	return gatewaytest.Cue{Text: `{"jsonrpc":"2.0","id":$ID,"result":` + result + `}`}
}

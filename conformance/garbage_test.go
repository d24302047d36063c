package conformance

import (
	"io"
	"strings"
	"testing"

	"gatehouse/conformance/harness"
)

const paddedResult = `{"content":[{"type":"text","text":"$PAD"}]}`

func TestBadReplyFailsThatOneCallWithTheReason(t *testing.T) {
	t.Parallel()
	stages := harness.Stages(t)
	g := startStages(t, stagesManifest(stages, "timeout: 60s"), "--max-result", "256KiB")
	mine := g.Token().Secret
	theirs := g.Token().Secret
	oversized := saysResult(paddedResult)
	oversized.Pad = 300 << 10
	eachStage(t, stages, func(t *testing.T, stage *harness.Stage) {
		raw := harness.NewRaw(t, g.MCP, mine, harness.Modern)
		bystander := harness.NewWitness(t, g.MCP, theirs, "bob", harness.Modern)
		interrupted := make(chan error, 1)
		go func() { interrupted <- bystander.Follow(t.Context(), stage.Tool("wait"), harness.Cue{}, "error") }()
		bystander.Hears("progress")
		for _, fault := range []struct {
			cue            harness.Cue
			status, reason string
		}{
			{harness.Cue{Text: `{"jsonrpc":"2.0","id":$ID,"result":{"cont`}, "unknown", "could not be read"},
			{saysResult(`"a string"`), "unknown", "could not be read"},
			{oversized, "ok", "larger than the limit of 262144 bytes"},
			{harness.Cue{Text: "$PAD", Pad: 4096, Unended: true}, "unknown", "larger than the limit of 262144 bytes"},
			{harness.Cue{Text: `{"jsonrpc":"2.0","method":"notifications/noise","params":{"x":"$PAD"}}`, Pad: 4096, Flood: true}, "unknown", "and no result"},
		} {
			raw.Call(stage.Tool("say"), fault.cue.String()).Is(fault.status).Says(fault.reason)
			raw.Call(stage.Tool("echo"), `{}`).Is("ok")
		}
		equal(t, "another caller's call was ended", len(interrupted), 0)
	})
}

func TestAnswerThatIsNotMCPIsQuoted(t *testing.T) {
	t.Parallel()
	stages := harness.Stages(t)
	g := startStages(t, stagesManifest(stages))
	token := g.Token().Secret
	for _, stage := range stages {
		g.Raw(token, harness.Modern).Call(stage.Tool("echo"), `{}`).Is("ok")
	}
	g.Reload(stagesManifest(stages, "timeout: 3s")) // where noise is passed over, only time ends the call
	eachStage(t, stages, func(t *testing.T, stage *harness.Stage) {
		harness.NewRaw(
			t,
			g.MCP,
			token,
			harness.Modern,
		).Call(
			stage.Tool("say"),
			harness.Cue{Text: "<h1>Oops</h1>"}.String(),
		).Is(
			"unknown",
		).Says(
			"<h1>Oops</h1>",
		)
	})
}

func TestEndlessJSONReplyIsCutOff(t *testing.T) {
	t.Parallel()
	notes := harness.Notes(t, harness.Modern)
	s := enter(harness.Start(t, notesManifest(notes), "--max-result", "256KiB"), notes)
	notes.On("get_note", func(e *harness.Exchange) {
		e.Writer.Header().Set("Content-Type", "application/json")
		for range 1 << 16 {
			if _, err := io.WriteString(e.Writer, strings.Repeat(" ", 4096)); err != nil {
				return
			}
		}
	})
	s.client.Call(getNote, `{}`).Is("error").Says("larger than the limit")
}

func TestFiveMebibyteLineIsOrdinary(t *testing.T) {
	t.Parallel()
	stages := harness.Stages(t)[1:4] // one of each transport
	g := startStages(t, stagesManifest(stages))
	raw := g.Raw(g.Token().Secret, harness.Modern)
	large := saysResult(paddedResult)
	large.Pad = 5 << 20
	for _, stage := range stages {
		equal(t, "the length over "+stage.Transport, len(raw.Call(stage.Tool("say"), large.String()).Is("ok").Text), large.Pad)
	}
}

func TestWriteWithAnIdempotencyKeyIsNotReplayed(t *testing.T) {
	t.Parallel()
	s := newScene(t, "    headers: {Idempotency-Key: fixed, X-Idempotency-Key: fixed}", allowAll)
	s.client.Call(sendNote, `{}`).Is("ok") // Go's transport replays only on a connection that it has used before
	s.notes.On("send_note", (*harness.Exchange).HangUp)
	s.client.Call(sendNote, `{}`).Is("unknown")
	equal(t, "the key", s.notes.Saw(2, "send_note")[1].Header.Get("Idempotency-Key"), "fixed")
}

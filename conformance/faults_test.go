package conformance

import (
	"io"
	"net/http"
	"testing"

	"gatehouse/conformance/harness"
)

const allowAll = "policy: {default_mode: allow_all}"

func hang(e *harness.Exchange) { <-e.Gone }

func TestWriteThatMayHaveRunIsUnknownAndSentOnce(t *testing.T) {
	t.Parallel()
	faults := map[string]harness.Script{
		"hang-up": (*harness.Exchange).HangUp,
		"502":     func(e *harness.Exchange) { e.Writer.WriteHeader(http.StatusBadGateway) },
		"504":     func(e *harness.Exchange) { e.Writer.WriteHeader(http.StatusGatewayTimeout) },
		"half a reply": func(e *harness.Exchange) {
			e.Writer.Header().Set("Content-Type", "application/json")
			_, _ = io.WriteString(e.Writer, `{"jsonrpc":"2.0","result":{"cont`)
		},
		"a stream that ends early": func(e *harness.Exchange) {
			e.Writer.Header().Set("Content-Type", "text/event-stream")
			_, _ = io.WriteString(e.Writer, ": working\n\n")
		},
	}
	eachEra(t, func(t *testing.T, era harness.Era) {
		notes := harness.Notes(t, era)
		s := enter(harness.Start(t, notesManifest(notes, allowAll)), notes)
		for name, fault := range faults {
			t.Log(name)
			s.client.Call(getNote, `{}`).Is("ok") // leaves a warm connection, on which HTTP clients like to retry
			notes.On("send_note", fault)
			before := len(notes.Calls("send_note"))
			result := s.client.Call(sendNote, `{}`).Is("unknown").Says("do not send it again")
			s.Recorded(result, "unknown")
			notes.Saw(before+1, "send_note")
		}
	})
}

func TestApprovedWriteThatMeetsAHangUpIsUnknownAndNotSentAgain(t *testing.T) {
	t.Parallel()
	s := newScene(t)
	s.notes.On("send_note", (*harness.Exchange).HangUp)
	held := hold(s.client, `{}`)
	s.owner.Approve(held.ApprovalURL)
	s.client.Await(held).Is("unknown")
	s.client.Call(sendNote, `{}`).Is("unknown").Says("replay")
	s.notes.Saw(1, "send_note")
}

func TestReadThatMeetsAHangUpIsRepeated(t *testing.T) {
	t.Parallel()
	s := newScene(t)
	s.notes.On("get_note", func(e *harness.Exchange) {
		s.notes.On("get_note", nil)
		e.HangUp()
	})
	s.client.Call(getNote, `{}`).Is("ok")
	s.notes.Saw(2, "get_note")
}

func TestWriteWhoseResultIsTooLargeIsOK(t *testing.T) {
	t.Parallel()
	notes := harness.Notes(t, harness.Modern)
	s := enter(harness.Start(t, notesManifest(notes, allowAll), "--max-result", "64KiB"), notes)
	s.client.Call(sendNote, textOfSize(100<<10)).Is("ok", "result_withheld").Says("Do not send it again")
	notes.Saw(1, "send_note")
}

func TestDeadDownstreamKeepsItsToolsExplainsAndRecovers(t *testing.T) {
	t.Parallel()
	eachEra(t, func(t *testing.T, era harness.Era) {
		notes := harness.Notes(t, era)
		s := enter(harness.Start(t, notesManifest(notes, allowAll)), notes)
		s.client.Call(getNote, `{}`).Is("ok")
		notes.Stop()
		s.Restart()
		equal(t, "the listing from the stored catalogue", s.client.Listed()[getNote] != nil, true)
		failed := s.client.Call(sendNote, `{}`).Is("error", "connector_unavailable").Says("notes", "refused", "Nothing was changed")
		s.Recorded(failed, "error")
		notes.Start()
		s.client.Call(sendNote, `{}`).Is("ok")
		notes.Saw(1, "send_note")
	})
}

func TestDownstreamThatHangsOnACallMeetsTheTimeout(t *testing.T) {
	t.Parallel()
	s := newScene(t, allowAll)
	s.client.Call(getNote, `{}`).Is("ok")
	s.Reload(notesManifest(s.notes, "    timeout: 3s", allowAll))
	s.notes.On("get_note", hang)
	s.notes.On("send_note", hang)
	s.client.Call(getNote, `{}`).Is("error").Says("3s", "safe to try again")
	s.client.Call(sendNote, `{}`).Is("unknown").Says("3s", "do not send it again")
	s.notes.Saw(1, "send_note")
}

func TestDownstreamThatNeverAnswersHoldsUpNoOther(t *testing.T) {
	t.Parallel()
	notes := harness.Notes(t, harness.Modern)
	hung := harness.Notes(t, harness.Modern)
	hung.On("*", hang)
	s := enter(harness.Start(t, notesManifest(notes, "  - {slug: hung, provider: mcp, timeout: 1s, url: "+hung.URL+"}")), notes)
	s.client.Call(getNote, `{}`).Is("ok")
	equal(t, "the other connector's listing", s.client.Listed()[getNote] != nil, true)
	s.client.Call("hung__get_note", `{}`).Is("error", "connector_unavailable").Says("hung")
	equal(t, "the exit code", s.Stop(), 0)
}

func TestKillWhileAnApprovedCallRunsNeverSendsItTwice(t *testing.T) {
	t.Parallel()
	s := newScene(t, "    timeout: 10s")
	s.notes.On("send_note", hang)
	held := hold(s.client, `{"id":1}`)
	stale := s.owner.Open(held.ApprovalURL)
	s.owner.Approve(held.ApprovalURL)
	harness.Eventually(t, "the call to arrive", func() bool { return len(s.notes.Calls("send_note")) > 0 })
	s.Kill()

	s.notes.On("send_note", nil)
	s.Start()
	equal(t, "the status of a second approval", stale.Submit("decision", "approve").Status, http.StatusConflict)
	equal(t, "a repeat's id", s.client.Call(sendNote, `{"id":1}`).ExecutionID, held.ExecutionID)
	s.client.Await(held).Is("unknown").Says("do not send it again")
	equal(t, "the number of approvers on record", len(s.Recorded(held, "unknown").ApprovedBy), 1)
	s.notes.Saw(1, "send_note")
	s.Run("audit", "verify")
}

func TestKillWhileACallIsOutLeavesItsRecord(t *testing.T) {
	t.Parallel()
	s := newScene(t, allowAll)
	s.notes.On("send_note", func(*harness.Exchange) { s.Kill() })
	resp, err := http.DefaultClient.Do(s.Raw(s.token, harness.Modern).CallRequest(sendNote, `{"id":1}`))
	if err == nil {
		resp.Body.Close()
	}
	s.Wait()
	s.Start()
	records := s.Audit("call")
	if len(records) != 1 || records[0].Status != "unknown" || string(records[0].Arguments) != `{"id":1}` {
		t.Errorf("want one record of an unknown outcome, got %+v", records)
	}
	s.notes.Saw(1, "send_note")
}

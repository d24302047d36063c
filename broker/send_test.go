package broker_test

import (
	"io"
	"net/http"
	"testing"

	"gatehouse/server/gateway"
	"gatehouse/server/gateway/gatewaytest"
)

func TestWriteThatMayHaveRunIsUnknownAndSentOnce(t *testing.T) {
	t.Parallel()
	faults := map[string]gatewaytest.Script{
		"hang-up": (*gatewaytest.Exchange).HangUp,
		"502":     func(e *gatewaytest.Exchange) { e.Writer.WriteHeader(http.StatusBadGateway) },
		"504":     func(e *gatewaytest.Exchange) { e.Writer.WriteHeader(http.StatusGatewayTimeout) },
		"half a reply": func(e *gatewaytest.Exchange) {
			e.Writer.Header().Set("Content-Type", "application/json")
			_, _ = io.WriteString(e.Writer, `{"jsonrpc":"2.0","result":{"cont`)
		},
		"a stream that ends early": func(e *gatewaytest.Exchange) {
			e.Writer.Header().Set("Content-Type", "text/event-stream")
			_, _ = io.WriteString(e.Writer, ": working\n\n")
		},
	}
	gatewaytest.EachEra(t, func(t *testing.T, era gatewaytest.Era) {
		notes := gatewaytest.Notes(t, era)
		s := gatewaytest.Enter(gatewaytest.Start(t, gatewaytest.NotesManifest(notes, gatewaytest.AllowAll)), notes)
		for name, fault := range faults {
			t.Log(name)
			s.Client.Call(gatewaytest.GetNote, `{}`).Is("ok") // leaves a warm connection, on which HTTP clients like to retry
			notes.On("send_note", fault)
			before := len(notes.Calls("send_note"))
			result := s.Client.Call(gatewaytest.SendNote, `{}`).Is("unknown").Says("do not send it again")
			s.Recorded(result, "unknown")
			notes.Saw(before+1, "send_note")
		}
	})
}

func TestApprovedWriteThatMeetsAHangUpIsUnknownAndNotSentAgain(t *testing.T) {
	t.Parallel()
	s := gatewaytest.NewScene(t)
	s.Notes.On("send_note", (*gatewaytest.Exchange).HangUp)
	held := gatewaytest.Hold(s.Client, `{}`)
	s.Person.Approve(held.ApprovalURL)
	s.Client.Await(held).Is("unknown")
	s.Client.Call(gatewaytest.SendNote, `{}`).Is("unknown").Says("replay")
	s.Notes.Saw(1, "send_note")
}

func TestWriteThatIsTurnedAwayIsNotSentAgain(t *testing.T) {
	t.Parallel()
	gatewaytest.EachEra(t, func(t *testing.T, era gatewaytest.Era) {
		notes := gatewaytest.Notes(t, era)
		s := gatewaytest.Enter(gatewaytest.Start(t, gatewaytest.NotesManifest(notes, gatewaytest.AllowAll)), notes)
		statuses := map[int]string{http.StatusBadRequest: "error", http.StatusServiceUnavailable: "unknown"}
		if era == gatewaytest.Modern { // with a session, a 404 says that it is lost
			statuses[http.StatusNotFound] = "error"
		}
		for status, want := range statuses {
			notes.On("send_note", func(e *gatewaytest.Exchange) { http.Error(e.Writer, "that checkout session is paid already", status) })
			before := len(notes.Calls("send_note"))
			s.Client.Call(gatewaytest.SendNote, `{}`).Is(want).Says("paid already")
			notes.Saw(before+1, "send_note")
		}
	})
}

func TestReadThatMeetsAHangUpIsRepeated(t *testing.T) {
	t.Parallel()
	s := gatewaytest.NewScene(t)
	s.Notes.On("get_note", func(e *gatewaytest.Exchange) {
		s.Notes.On("get_note", nil)
		e.HangUp()
	})
	s.Client.Call(gatewaytest.GetNote, `{}`).Is("ok")
	s.Notes.Saw(2, "get_note")
}

func TestWriteWhoseResultIsTooLargeIsOK(t *testing.T) {
	t.Parallel()
	notes := gatewaytest.Notes(t, gatewaytest.Modern)
	g := gatewaytest.Start(t, gatewaytest.NotesManifest(notes, gatewaytest.AllowAll), func(s *gateway.Settings) { s.MaxResult = 64 << 10 })
	s := gatewaytest.Enter(g, notes)
	s.Client.Call(gatewaytest.SendNote, textOfSize(100<<10)).Is("ok", "result_withheld").Says("Do not send it again")
	notes.Saw(1, "send_note")
}

func TestDeadDownstreamKeepsItsToolsExplainsAndRecovers(t *testing.T) {
	t.Parallel()
	gatewaytest.EachEra(t, func(t *testing.T, era gatewaytest.Era) {
		notes := gatewaytest.Notes(t, era)
		s := gatewaytest.Enter(gatewaytest.Start(t, gatewaytest.NotesManifest(notes, gatewaytest.AllowAll)), notes)
		s.Client.Call(gatewaytest.GetNote, `{}`).Is("ok")
		notes.Stop()
		s.Restart()
		gatewaytest.Equal(t, "the listing from the stored catalogue", s.Client.Listed()[gatewaytest.GetNote] != nil, true)
		failed := s.Client.Call(gatewaytest.SendNote,
			`{}`).Is("error", "connector_unavailable").Says("notes", "refused", "Nothing was changed")
		s.Recorded(failed, "error")
		notes.Start()
		s.Client.Call(gatewaytest.SendNote, `{}`).Is("ok")
		notes.Saw(1, "send_note")
	})
}

func TestDownstreamThatHangsOnACallMeetsTheTimeout(t *testing.T) {
	t.Parallel()
	s := gatewaytest.NewScene(t, gatewaytest.AllowAll)
	s.Client.Call(gatewaytest.GetNote, `{}`).Is("ok")
	s.Reload(gatewaytest.NotesManifest(s.Notes, "    timeout: 3s", gatewaytest.AllowAll))
	s.Notes.On("get_note", gatewaytest.Hang)
	s.Notes.On("send_note", gatewaytest.Hang)
	s.Client.Call(gatewaytest.GetNote, `{}`).Is("error").Says("3s", "safe to try again")
	s.Client.Call(gatewaytest.SendNote, `{}`).Is("unknown").Says("3s", "do not send it again")
	s.Notes.Saw(1, "send_note")
}

func TestDownstreamThatNeverAnswersHoldsUpNoOther(t *testing.T) {
	t.Parallel()
	notes := gatewaytest.Notes(t, gatewaytest.Modern)
	hung := gatewaytest.Notes(t, gatewaytest.Modern)
	hung.On("*", gatewaytest.Hang)
	manifest := gatewaytest.NotesManifest(notes, "  - {slug: hung, provider: mcp, timeout: 1s, url: "+hung.URL+"}")
	s := gatewaytest.Enter(gatewaytest.Start(t, manifest), notes)
	s.Client.Call(gatewaytest.GetNote, `{}`).Is("ok")
	gatewaytest.Equal(t, "the other connector's listing", s.Client.Listed()[gatewaytest.GetNote] != nil, true)
	s.Client.Call("hung__get_note", `{}`).Is("error", "connector_unavailable").Says("hung")
	s.Stop()
}

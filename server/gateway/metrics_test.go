package gateway_test

import (
	"fmt"
	"net/http"
	"testing"

	"github.com/rs/zerolog"

	"gatehouse/internal/testenv"
	"gatehouse/server/gateway/gatewaytest"
)

func TestMetricsAndTheLogCountCallsAndHoldNothingThatACallerChose(t *testing.T) {
	t.Parallel()
	notes := gatewaytest.Notes(t, gatewaytest.Modern)
	address := testenv.Address(t)
	g := gatewaytest.New(t, gatewaytest.NotesManifest(notes))
	g.Settings.MetricsListen = address
	g.LogLevel = zerolog.DebugLevel
	s := gatewaytest.Enter(g.Start(), notes)
	scrape := func() string {
		return gatewaytest.Do(t, gatewaytest.NewRequest(t, "GET", "http://"+address+"/metrics", "")).Body
	}

	read := s.Client.Call(gatewaytest.GetNote, `{"text": "private words"}`).Is("ok")
	held := gatewaytest.Hold(s.Client, `{}`)
	gatewaytest.Contains(t, scrape(),
		`gatehouse_calls_total{connector="notes",project="default",reason="",status="ok"} 1`,
		`gatehouse_calls_total{connector="notes",project="default",reason="policy_require_approval",status="pending_approval"} 1`,
		`gatehouse_call_duration_seconds_count{connector="notes",project="default"} 2`,
		"gatehouse_approvals_pending 1", "gatehouse_store_up 1", "go_goroutines ", "go_memstats_heap_inuse_bytes ")
	s.Person.Approve(held.ApprovalURL)
	s.Client.Await(held).Is("ok")
	gatewaytest.Contains(t, scrape(), `reason="",status="ok"} 2`, "gatehouse_approvals_pending 0")

	for i := range 3 {
		s.Client.Call("call_connector", fmt.Sprintf(`{"tool": "invented%d.x"}`, i))
		s.Client.Call("call_connector", fmt.Sprintf(`{"tool": "notes.invented%d"}`, i))
		s.Client.Call("call_connector", fmt.Sprintf(`{"tool": "notes.get_note", "project": "invented%d"}`, i))
	}
	gatewaytest.Lacks(t, "the metrics", scrape(), "invented", gatewaytest.OwnerEmail)
	gatewaytest.Equal(
		t,
		"/metrics on the public listener",
		gatewaytest.Do(t, gatewaytest.NewRequest(t, "GET", s.URL+"/metrics", "")).Status,
		http.StatusNotFound,
	)

	s.Expect(`"execution_id":"` + read.ExecutionID + `".*"action":"notes.get_note","status":"ok"`)
	s.Expect(`"execution_id":"` + held.ExecutionID + `".*"status":"ok"`)
	notes.On("send_note", (*gatewaytest.Exchange).HangUp)
	lost := gatewaytest.Hold(s.Client, `{"id": 2}`)
	s.Person.Approve(lost.ApprovalURL)
	s.Expect(`"level":"warn","execution_id":"` + lost.ExecutionID + `".*"status":"unknown"`)
	gatewaytest.Lacks(t, "the log", s.Output(), "private words")
}

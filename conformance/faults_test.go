package conformance

import (
	"net/http"
	"testing"

	"gatehouse/server/gateway/gatewaytest"
)

const allowAll = "policy: {default_mode: allow_all}"

func hang(e *gatewaytest.Exchange) { <-e.Gone }

func TestKillWhileAnApprovedCallRunsNeverSendsItTwice(t *testing.T) {
	t.Parallel()
	s := newScene(t, "    timeout: 10s")
	s.notes.On("send_note", hang)
	held := hold(s.client, `{"id":1}`)
	stale := s.owner.Open(held.ApprovalURL)
	s.owner.Approve(held.ApprovalURL)
	gatewaytest.Eventually(t, "the call to arrive", func() bool { return len(s.notes.Calls("send_note")) > 0 })
	s.Kill()

	s.notes.On("send_note", nil)
	s.Start()
	gatewaytest.Contains(t, stale.Submit("decision", "approve").Text, "outcome unknown")
	equal(t, "a repeat's id", s.client.Call(sendNote, `{"id":1}`).ExecutionID, held.ExecutionID)
	s.client.Await(held).Is("unknown").Says("do not send it again")
	equal(t, "the number of approvers on record", len(s.Recorded(held, "unknown").ApprovedBy), 1)
	s.notes.Saw(1, "send_note")
	s.Run("audit", "verify")
}

func TestKillWhileACallIsOutLeavesItsRecord(t *testing.T) {
	t.Parallel()
	s := newScene(t, allowAll)
	s.notes.On("send_note", func(*gatewaytest.Exchange) { s.Kill() })
	resp, err := http.DefaultClient.Do(s.Raw(s.token, gatewaytest.Modern).CallRequest(sendNote, `{"id":1}`))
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

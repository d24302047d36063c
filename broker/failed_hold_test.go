package broker_test

import (
	"testing"

	"gatehouse/broker"
	"gatehouse/internal/callstatus"
	"gatehouse/server/gateway/gatewaytest"
)

// The caller is told that the call failed, so nobody may approve it later, and the log must agree with the request.
func TestAHoldWhoseReplyIsLostLeavesNoRequestPending(t *testing.T) {
	t.Parallel()
	for kind, want := range map[string]callstatus.Status{
		"approval_call":   callstatus.Error, // The request itself has not been written yet.
		"approval":        callstatus.Cancelled,
		"approval_latest": callstatus.Cancelled,
	} {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			r := newRig(t)
			ana := r.member("ana")
			r.store.lostKind.Store(kind)
			failed := r.send(ana, "")
			gatewaytest.Equal(t, "the reason", failed.Reason, broker.ReasonStore)
			r.store.down.Store(false)

			gatewaytest.Eventually(t, "the record to end as "+string(want), func() bool { return r.recorded(failed.ExecutionID) == want })
			if err := r.Broker.Approve(t.Context(), r.people["ana"], failed.ExecutionID, broker.Terms{}); err == nil {
				t.Error("the call could still be approved")
			}
			gatewaytest.Equal(t, "the calls sent", r.sent.Load(), 0)
		})
	}
}

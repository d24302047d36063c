package web

import (
	"gatehouse/broker"
	"gatehouse/broker/approval"
	"gatehouse/internal/callstatus"
)

// A statusBadge is where a request stands, in a person's words. Tone is a class in the stylesheet.
type statusBadge struct{ Label, Tone, Meaning string }

func badgeOf(r *approval.Request) statusBadge {
	switch r.Status {
	case callstatus.Pending:
		return statusBadge{"Waiting for approval", "warn", "Nothing has been sent. Approving runs exactly this call, once."}
	case callstatus.Running:
		return statusBadge{"Approved · running", "info", "The call is under way. It goes on if you close this page."}
	case callstatus.OK:
		return statusBadge{"Approved · done", "good", "The call ran once and succeeded."}
	case callstatus.Error:
		return failureBadge(r.EndReason)
	case callstatus.Denied:
		return statusBadge{"Denied", "bad", "The call was not sent."}
	case callstatus.Expired:
		return statusBadge{"Expired", "neutral", "Nobody approved it in time, so the call was not sent."}
	case callstatus.Cancelled:
		return statusBadge{"Cancelled", "neutral", "The call was not sent."}
	}
	return statusBadge{
		"Approved · outcome unknown", "warn",
		"The call may have taken effect, and will not be sent again. Check at its target before asking for it anew.",
	}
}

// failureBadge tells every approver how a call failed, and nothing of its result, which is for the requester alone.
func failureBadge(reason string) statusBadge {
	notRun := func(why string) statusBadge {
		return statusBadge{"Approved · not run", "bad", why + " Nothing was changed, and the call will not be sent again."}
	}
	failed := func(how string) statusBadge {
		return statusBadge{"Approved · failed", "bad", how + " It will not be sent again."}
	}
	switch reason {
	case broker.ReasonUnavailable:
		return notRun("The connector was down, or could not be reached.")
	case broker.ReasonNotConnected:
		return notRun("The connector refused the account’s credential, which must be connected again.")
	case broker.ReasonStore, broker.ReasonCallerBusy, broker.ReasonOverloaded:
		return notRun("Gatehouse was too busy to send the call, or could not use its store.")
	case broker.ReasonDownstream:
		return failed("The call reached the connector, and the tool answered with an error.")
	}
	return failed("The call ended in an error.")
}

// queuedBadge is for a pending request that waits for its turn in a batch.
func queuedBadge() statusBadge {
	return statusBadge{
		"Approved · waiting its turn",
		"info",
		"It was approved in a batch, and runs once the calls before it have succeeded.",
	}
}

package broker

import (
	"context"
	"fmt"
	"slices"
	"time"

	"gatehouse/broker/approval"
	"gatehouse/broker/limit"
	"gatehouse/internal/callstatus"
	"gatehouse/internal/memory"
	"gatehouse/internal/wire"
)

// A model often sends a held call again instead of waiting for it. This file answers such a repeat from the earlier request.

// repeatScope names the calls that can repeat or undo one another: one caller's, at one connector.
func (c *call) repeatScope() approval.Scope {
	return approval.ScopeOf(c.caller, c.project.Project, c.connector.Slug)
}

// heldEarlier returns the request that an allowed call repeats, or nil. There is one if the same call was held before the
// policy came to allow it, as after "Approve and always allow". The store is read only for a call that is known to have been held.
func (c *call) heldEarlier() *approval.Request {
	// An approved call would find itself, and findPass has looked already. For a later round, the replica that has the call open looks.
	if c.held != nil || c.pass != nil || c.openAt != "" {
		return nil
	}
	queue := c.broker.Inbox.Queue
	live := queue.Live(c.repeatScope(), c.action.FullName)
	if len(live) == 0 {
		return nil
	}
	fingerprint := c.fingerprint()
	i := slices.IndexFunc(live, func(r *approval.Request) bool { return r.IsFor(fingerprint) })
	if i < 0 {
		return nil
	}
	// An allowed read that has ended does no harm when it runs again.
	earlier, err := queue.Answering(c.broker.life, fingerprint, c.Again || c.action.Reads())
	switch {
	case err != nil: // When in doubt, the call does not leave.
		return live[i]
	case earlier == nil, earlier.Status.Ended() && !earlier.RanWithin(approval.ReplayWindow):
		return nil
	}
	return earlier
}

// repeat records the call as a repeat of an earlier request, and answers it from that. No rate limit refuses a
// repeat, and no long one counts it. Past a short one it is recorded in bulk, so that a flood cannot fill the log.
func (c *call) repeat(ctx context.Context, earlier *approval.Request) *Result {
	var usedUp *limit.UsedUpError
	if limits := c.rateLimits(); limits != nil {
		usedUp = c.broker.Rates.CountShort(limits, new(c.forLimits()))
	}
	asRecorded := c.result(callstatus.Repeat, "same as "+earlier.ID, "")
	if usedUp != nil {
		c.recordInBulk(asRecorded)
	} else {
		c.recordEnded(asRecorded)
	}
	return c.answerWith(ctx, earlier)
}

// answerWith gives the call an open request's link. For an ended request it gives the outcome, but only if the caller has
// not had that yet, and has made no write since that could have undone it. Otherwise it says that the call was not run again.
func (c *call) answerWith(ctx context.Context, earlier *approval.Request) *Result {
	result, _, err := c.broker.resultForClient(ctx, c.caller, earlier)
	if memory.Refused(err) {
		result = noRoomForResult(earlier, err)
		result.Replay = true
		result.NotRunAgain = true
		return result
	}
	if err != nil {
		return c.storeFailed(err)
	}
	if !earlier.Status.Ended() {
		return result
	}
	result.Replay = true
	if !earlier.Answered() {
		return c.notRunAgain(earlier, result)
	}

	var isNews bool
	err = c.broker.Inbox.Queue.Amend(ctx, earlier.ID, func(since *approval.Aftermath) {
		isNews = !since.Given && since.Writes+since.LaterWrites == 0
		if isNews {
			since.Given = true
			since.Received = true
		}
	})
	if err != nil {
		return c.storeFailed(err)
	}
	if !isNews {
		return c.notRunAgain(earlier, result)
	}
	if c.Method == wire.CallTool {
		// The text has the downstream's error too, and only a result can carry the _meta that marks a replay.
		result.Error = nil
	}
	result.addNote(fmt.Sprintf("This is a replay: it is the outcome of the same call, which was approved and ended at %s. "+
		"Nothing was sent now. %s", timestamp(earlier.Ended), c.howToRunAgain(earlier)))
	return result
}

// notRunAgain tells of an earlier request's result in a form that no client takes for a success.
func (c *call) notRunAgain(earlier *approval.Request, itsResult *Result) *Result {
	what := "ended"
	// Without its result, there is no telling whether a call that failed had left.
	mayNotHaveLeft := itsResult.Reason == ReasonDropped && earlier.Status == callstatus.Error
	if earlier.Answered() && !itsResult.didNotRun() && !mayNotHaveLeft {
		what = "ran"
	}
	details := itsResult.Text
	if itsResult.Body != nil { // The text beside a body is only a note on that.
		details = fmt.Sprintf("What it did may have changed since. await_approval with execution_id %q gives its result.", earlier.ID)
	}
	if earlier.Edit != nil {
		what = "was edited by its approver, and " + what
	}
	result := &Result{Outcome: itsResult.Outcome}
	result.NotRunAgain = true
	result.Text = fmt.Sprintf("Not run again: this is a replay, and nothing was sent now. The same call to %s %s at %s, "+
		"with the outcome %s. %s\n%s", earlier.Action, what, timestamp(earlier.Ended), result.Status, c.howToRunAgain(earlier), details)
	return result
}

func (c *call) howToRunAgain(earlier *approval.Request) string {
	if c.Method == wire.CallTool {
		return "If it really is to be run again, use call_connector with again: true."
	}
	afterWindow := earlier.Ended.Add(approval.ReplayWindow + time.Second)
	return fmt.Sprintf("It can be asked for afresh from %s.", timestamp(afterWindow))
}

func timestamp(t time.Time) string { return t.UTC().Format(time.RFC3339) }

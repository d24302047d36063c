package broker

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"gatehouse/broker/approval"
	"gatehouse/internal/callstatus"
	"gatehouse/internal/memory"
	"gatehouse/internal/wire"
	"gatehouse/policy"
)

// This file answers a call that an earlier request stands for.

func (c *call) scope() approval.Scope {
	return approval.ScopeOf(c.caller, c.project.Project, c.connector.Slug)
}

// heldEarlier finds the request that stands for an allowed call, because it was held before the policy came to
// allow it, as after "Approve and always allow". It reads the store only for a call that is known to have been held.
func (c *call) heldEarlier() *approval.Request {
	if c.parkedAt != "" {
		return nil // the replica that has the call open looks
	}
	live := c.broker.approvals.Live(c.scope(), c.item.full)
	if len(live) == 0 {
		return nil
	}
	fingerprint := c.fingerprint()
	known := slices.IndexFunc(live, func(r *approval.Request) bool { return r.Fingerprint == fingerprint })
	if known < 0 {
		return nil
	}
	// An allowed read that has ended does no harm when it runs again.
	standing, err := c.broker.approvals.Standing(c.broker.life, fingerprint, c.Again || c.item.Risk == policy.Read)
	switch {
	case err != nil: // in doubt, the call does not leave
		return live[known]
	case standing == nil, standing.Status.Ended() && !standing.RanWithin(approval.ReplayWindow):
		return nil
	}
	return standing
}

// repeats records the call as a repeat of an earlier request, and answers with that. No limit refuses it,
// and no long one counts it. Past a short one it is recorded as a count, so that a flood cannot fill the log.
func (c *call) repeats(ctx context.Context, standing *approval.Request) *Result {
	repeat := c.result(callstatus.Repeat, "same as "+standing.ID, "")
	p := c.limitedBy()
	if p != nil && c.draw(p) != nil {
		c.refuseInBulk(repeat)
	} else {
		c.refuse(repeat)
	}
	return c.answerWith(ctx, standing)
}

// answerWith gives the call an open request's link, or an ended one's outcome if that is news and nothing
// that the caller did since can have undone it. Otherwise it says that the call was not run again.
func (c *call) answerWith(ctx context.Context, standing *approval.Request) *Result {
	result, _, err := c.broker.outcome(ctx, standing)
	if memory.Refused(err) {
		result = noRoomForOutcome(standing, err)
		result.Replay = true
		result.NotRunAgain = true
		return result
	}
	if err != nil {
		return c.unrecorded(err)
	}
	if !standing.Status.Ended() {
		return result
	}
	result.Replay = true
	if !standing.Answered() {
		return c.notRunAgain(standing, result)
	}
	var first bool
	err = c.broker.approvals.Amend(ctx, standing.ID, func(a *approval.Aftermath) {
		first = !a.Given && a.Writes+a.LaterWrites == 0
		if first {
			a.Given = true
			a.Received = true
		}
	})
	switch {
	case err != nil:
		return c.unrecorded(err)
	case !first:
		return c.notRunAgain(standing, result)
	case c.Method == wire.CallTool:
		result.Error = nil // the text carries it, so that the result can have its _meta
	}
	result.note(fmt.Sprintf("This is a replay: it is the outcome of the same call, which was approved and ended at %s. "+
		"Nothing was sent now. %s", timeOf(standing.Ended), c.howToRunAgain(standing)))
	return result
}

// notRunAgain tells of an earlier outcome in a form that no client takes for a success.
func (c *call) notRunAgain(standing *approval.Request, earlier *Result) *Result {
	what := "ended"
	// Without its result, there is no telling whether a call that failed had left.
	mayNotHaveLeft := earlier.Reason == ReasonDropped && standing.Status == callstatus.Error
	if standing.Answered() && !earlier.notRun() && !mayNotHaveLeft {
		what = "ran"
	}
	// A text beside a body is only a note on that.
	details := earlier.Text
	if earlier.Body != nil {
		details = fmt.Sprintf("What it did may have changed since. await_approval with execution_id %q gives its result.",
			standing.ID)
	}
	r := &Result{Outcome: earlier.Outcome}
	r.NotRunAgain = true
	r.Text = fmt.Sprintf("Not run again: this is a replay, and nothing was sent now. The same call to %s %s at %s, "+
		"with the outcome %s. %s\n%s", standing.Action, what, timeOf(standing.Ended), r.Status, c.howToRunAgain(standing), details)
	return r
}

func (c *call) howToRunAgain(standing *approval.Request) string {
	if c.Method != wire.CallTool {
		return fmt.Sprintf("It can be asked for afresh from %s.", timeOf(standing.Ended.Add(approval.ReplayWindow+time.Second)))
	}
	return "If it really is to be run again, use call_connector with again: true."
}

func timeOf(t time.Time) string { return t.UTC().Format(time.RFC3339) }

// noteGiven records that a caller is being given a request's outcome as a tool's result. A prompt or a resource
// is then still owed in its own shape. If this fails, a repeat is not run, which is the safe side.
func (b *Broker) noteGiven(ctx context.Context, caller *policy.Caller, r *approval.Request, method string) {
	if !r.Answered() || time.Since(r.Ended) >= approval.ReplayWindow {
		return
	}
	err := b.approvals.Amend(ctx, r.ID, func(a *approval.Aftermath) {
		a.Given = a.Given || cmp.Or(method, wire.CallTool) == wire.CallTool
		a.Received = a.Received || caller.TokenID == r.Caller.TokenID
	})
	if err != nil {
		b.opts.Log.Error().Err(err).Str("execution_id", r.ID).Msg("could not note that an outcome was given")
	}
}

// sendWrite sends a call that changes something, which may undo what the caller's approved calls did.
func (c *call) sendWrite(ctx context.Context) *Result {
	approvals := c.broker.approvals
	write, err := approvals.BeginWrite(ctx, c.scope(), c.id)
	if err != nil {
		return c.unrecorded(err)
	}
	result := c.invoke(ctx)
	if result.notRun() {
		err = approvals.TakeBack(ctx, write)
	} else {
		err = approvals.EndWrite(ctx, write)
	}
	if err != nil {
		c.broker.opts.Log.Error().Err(err).Str("execution_id", c.id).Msg("could not note a write for the caller's approved calls")
	}
	return result
}

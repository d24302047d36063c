package broker

import (
	"context"
	"fmt"
	"strings"
	"time"

	"gatehouse/broker/judge"
	"gatehouse/broker/limit"
	"gatehouse/broker/note"
	"gatehouse/internal/callstatus"
	"gatehouse/internal/memory"
	"gatehouse/internal/rawjson"
	"gatehouse/internal/traces"
	"gatehouse/internal/wire"
	"gatehouse/policy"
	"gatehouse/tools"
)

// send sends a call that has been judged and recorded.
func (c *call) send(ctx context.Context) *Result {
	ctx, done := c.sendingContext(ctx)
	defer done()
	if c.action.Reads() {
		return c.invoke(ctx)
	}
	return c.sendWrite(ctx)
}

// A timeoutError is why a call's context ended when its time was up.
type timeoutError time.Duration

func (e timeoutError) Error() string { return "the limit is " + time.Duration(e).String() }
func (timeoutError) Unwrap() error   { return context.DeadlineExceeded }

// sendingContext returns the context that the call is sent in. A read ends when its client hangs up. A write runs on so
// that its outcome is known, unless the client cancels it: a disconnection is no cancellation (MCP, "Cancellation").
func (c *call) sendingContext(client context.Context) (ctx context.Context, done func()) {
	timeout := c.timeout()
	lease := memory.From(client)
	if !c.action.Reads() {
		// A write's result cannot be asked for again, so it waits for memory as long as the call may take.
		lease.Insist()
	}
	if c.HangUpCancels || c.action.Reads() {
		return context.WithTimeoutCause(client, timeout, timeoutError(timeout))
	}
	outlasting := memory.With(traces.Carry(c.broker.life, client), lease)
	ctx, cancel := context.WithTimeoutCause(outlasting, timeout, timeoutError(timeout))
	if c.Cancelled == nil {
		return ctx, cancel
	}
	stopWatching := context.AfterFunc(c.Cancelled, cancel)
	return ctx, func() {
		stopWatching()
		cancel()
	}
}

// sendWrite sends a call that changes something. It may undo what the caller's approved calls
// did, and then a repeat of one of those must not be told that it is done. So the write is noted on them.
func (c *call) sendWrite(ctx context.Context) *Result {
	queue := c.broker.Inbox.Queue
	write, err := queue.BeginWrite(ctx, c.repeatScope(), c.id)
	if err != nil {
		c.refund()
		return c.storeFailed(err)
	}
	result := c.invoke(ctx)
	if result.didNotRun() {
		err = queue.TakeBack(ctx, write)
	} else {
		err = queue.EndWrite(ctx, write)
	}
	if err != nil {
		c.broker.Log.Error().Err(err).Str("execution_id", c.id).Msg("could not note a write for the caller's approved calls")
	}
	return result
}

// invoke hands the call to its provider, and words what comes back.
func (c *call) invoke(ctx context.Context) *Result {
	invocation := c.invocation()
	body, err := c.connection.Invoke(ctx, invocation)
	switch {
	case err == nil:
	case tools.FateOf(err) == tools.Dropped && invocation.Repeatable():
		body, err = c.connection.Invoke(ctx, invocation)
	case tools.FateOf(err) == tools.Refused && !c.isLaterRound():
		c.refund()
	}

	var result *Result
	if err != nil {
		result = c.guardFailure(err)
	} else {
		result = c.answered(body, invocation.Notes)
	}
	if !invocation.Parted {
		c.givePart(result)
	}
	if err == nil && c.Method == wire.Subscribe {
		c.keepSubscribed()
	}
	finished := !result.didNotRun() && !result.awaitsInput
	if finished && c.severalAccounts && c.Method == wire.CallTool {
		result.addNote(fmt.Sprintf("This ran as the %s account %q.", c.connector.Slug, c.account.Label))
	}
	return result
}

// invocation returns what the provider is given. It holds the very arguments that were judged,
// nothing of the rules, and of the caller only opaque keys.
func (c *call) invocation() *tools.Invocation {
	invocation := &tools.Invocation{
		Method:    c.Method,
		Action:    c.action.Current,
		Catalogue: c.action.Catalogue,
		Args:      c.args.Own().Raw(),
		Parsed:    c.args.Own(),
		Part:      c.args.Part,
		Peer:      c.Peer,
		Reads:     c.action.Reads(),
		Approved:  c.decision.Verdict == policy.RequireApproval,
		Caller:    limit.HolderOf(c.caller),
	}
	if !c.connector.Shared {
		invocation.Session = c.session()
	}
	if c.Method != wire.CallTool {
		invocation.Params = c.contentParams()
	}
	if c.Method == wire.Subscribe {
		invocation.Peer = c.subscriber()
	}
	if c.args.Previewed() {
		sent := judge.Sent{
			Caller:    c.caller,
			Connector: c.connector,
			Action:    c.action,
			Approved:  invocation.Approved,
			Trail:     c.readTrail,
			Mark:      c.markAction,
		}
		if c.pass != nil {
			sent.Lifted = c.pass.Scope.Holds
		}
		invocation.Admit = sent.AdmitFurther
	}
	c.watchAnswers(invocation)
	c.guardInvocation(invocation)
	return invocation
}

// answered returns the result of a call that the downstream answered. The notes are its provider's.
func (c *call) answered(body rawjson.Object, notes []string) *Result {
	result := c.result(callstatus.OK, "", strings.Join(notes, "\n"))
	switch {
	case body.Text("resultType") == wire.InputRequired:
		result.awaitsInput = true
		result.Reason = ReasonInputRequired
		body = c.sealState(body)
	case body.True("isError"):
		result.Status = callstatus.Error
	case c.Method == wire.ReadResource:
		body = c.qualifyContents(body)
	}
	body, forged := note.Disown(body)
	result.Body = body
	if forged {
		result.addNote(note.OfForgery)
	}
	if c.resultScan != nil {
		return guardResult(c.action, c.resultScan, result)
	}
	return result
}

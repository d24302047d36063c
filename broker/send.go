package broker

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"gatehouse/internal/callstatus"
	"gatehouse/internal/memory"
	"gatehouse/internal/rawjson"
	"gatehouse/internal/traces"
	"gatehouse/internal/wire"
	"gatehouse/policy"
	"gatehouse/tools"
)

// send is the one path to a downstream. The call has been judged and recorded.
func (c *call) send(ctx context.Context) *Result {
	ctx, done := c.bound(ctx)
	defer done()
	if c.item.Risk == policy.Read {
		return c.invoke(ctx)
	}
	return c.sendWrite(ctx)
}

// invoke hands the call to its provider, and words what comes back.
func (c *call) invoke(ctx context.Context) *Result {
	invocation := c.invocation()
	body, err := c.line.provider.Invoke(ctx, c.line.target, invocation)
	if err != nil && tools.FateOf(err) == tools.Dropped && invocation.Repeatable() {
		body, err = c.line.provider.Invoke(ctx, c.line.target, invocation)
	}
	if err == nil && c.Method == wire.Subscribe {
		c.renewSubscription()
	}
	var result *Result
	if err != nil {
		result = c.guardFailure(err)
	} else {
		result = c.answered(body, invocation.Notes)
	}
	if c.several && c.Method == wire.CallTool && !result.notRun() && !result.stillOut {
		result.note(fmt.Sprintf("This ran as the %s account %q.", c.connector.Slug, c.account.Label))
	}
	return result
}

func (c *call) invocation() *tools.Invocation {
	invocation := &tools.Invocation{
		Method: c.Method, Action: c.item.source, Catalogue: c.item.catalogue, Args: c.args, Parsed: c.parsed, Peer: c.Peer,
		Reads: c.item.Risk == policy.Read, Approved: c.decision.Verdict == policy.RequireApproval,
		Caller: holderOf(c.caller),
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
	if c.preview != nil {
		invocation.Admit = c.admitFurther
	}
	c.guardInvocation(invocation)
	return invocation
}

// session names the downstream state that is this caller's alone.
func (c *call) session() string { return c.caller.User + "/" + c.caller.Agent + "/" + c.caller.TokenID }

type timeoutError time.Duration

func (e timeoutError) Error() string { return "the limit is " + time.Duration(e).String() }
func (timeoutError) Unwrap() error   { return context.DeadlineExceeded }

// bound returns the context that the call runs in.
func (c *call) bound(client context.Context) (context.Context, func()) {
	lease := memory.From(client)
	if c.item.Risk != policy.Read {
		lease.Insist() // A write's result cannot be asked for again, so it waits for room as long as the call may take.
	}
	if c.HangUpCancels || c.item.Risk == policy.Read {
		return context.WithTimeoutCause(client, c.timeout(), timeoutError(c.timeout()))
	}
	lasting := memory.With(traces.Carry(c.broker.life, client), lease)
	ctx, cancel := context.WithTimeoutCause(lasting, c.timeout(), timeoutError(c.timeout()))
	if c.Cancelled == nil {
		return ctx, cancel
	}
	stop := context.AfterFunc(c.Cancelled, cancel)
	return ctx, func() { stop(); cancel() }
}

// answered words the downstream's result, with its provider's notes.
func (c *call) answered(body rawjson.Object, notes []string) *Result {
	r := c.result(callstatus.OK, "", strings.Join(notes, "\n"))
	switch {
	case body.Text("resultType") == wire.InputRequired:
		r.stillOut = true
		r.Reason = ReasonInputRequired
		body = c.sealState(body)
	case body.True("isError"):
		r.Status = callstatus.Error
	case c.Method == wire.ReadResource && c.qualifier() != "":
		contents := rawjson.Checked(body.Get("contents"))
		body = body.With("contents", contents.MapElements(func(content rawjson.Node) jsontext.Value {
			return requalify(c.qualifier(), rawjson.Fields(content.Raw())).JSON()
		}))
	}
	body, forged := disownNotes(body)
	r.Body = body
	if forged {
		r.note(forgeryNote)
	}
	if c.results != nil {
		return c.item.guardResult(c.results, r)
	}
	return r
}

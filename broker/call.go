package broker

import (
	"cmp"
	"context"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"gatehouse/broker/account"
	"gatehouse/broker/limit"
	"gatehouse/internal/audit"
	"gatehouse/internal/callstatus"
	"gatehouse/internal/rawjson"
	"gatehouse/policy"
	"gatehouse/policy/guardrail"
	"gatehouse/tools"
)

// A Request is a call as a client makes it.
type Request struct {
	// Project is "" for the caller's own.
	Project string
	// Method is wire.CallTool, GetPrompt, ReadResource, Complete or Subscribe.
	Method string
	// A tool call names either a published Tool or an Action, "<slug>.<name>". Args may be nil.
	Tool, Action string
	Args         jsontext.Value
	// Params are those of the other methods.
	Params rawjson.Object
	// Account selects the account: "", "me", "project", an id or a label.
	Account string
	// Reason is the model's word on why, for an approver.
	Reason string
	// Again asks for a new approval where the last one's outcome would be replayed.
	Again bool
	// Malformed says why the way in could not make sense of the call. It is then only counted and recorded.
	Malformed string
	// Header checks the request's mirrored headers against the action's. It may be nil.
	Header func(*tools.Checks) error
	// Peer is nil where the client takes neither notices nor input requests.
	Peer *tools.Peer
	// HangUpCancels says that the end of the context means "stop". Otherwise a write
	// runs on, so that its outcome is known, unless Cancelled ends.
	HangUpCancels bool
	// Cancelled ends when the client asks to stop the call, which may be after it has hung up. It may be nil.
	Cancelled context.Context
	// counted is set where another replica has applied the rate limits.
	counted bool
}

// A call is a request on its way through the broker. Each step fills in more of it.
type call struct {
	*Request
	broker *Broker
	caller *policy.Caller
	id     string
	began  time.Time

	project   *project
	connector *connector
	// name is the action's name as far as it is known, and key the source's name for a prompt or resource.
	name, key string
	account   *account.Account
	// several is set where the caller has more than one account at the connector.
	several bool
	line    *line
	item    *item
	// args is what is checked, recorded and sent, and parsed the same for reading in place.
	args     jsontext.Value
	parsed   rawjson.Node
	defaults policy.Defaults
	// preview is nil where the arguments are sent as they are. Readings follows its own, and
	// alsoCalls has the other actions that the request counts as a call to.
	preview   *tools.Preview
	readings  []reading
	alsoCalls []policy.Action
	decision  policy.Decision
	// cleared is set once guardrails have found nothing in args. Results scans what comes back, if any apply to that.
	cleared bool
	results *guardrail.Scan
	// secrets is set once the call has had to look for secrets.
	secrets *guardrail.Finder
	// parkedAt is the other replica that has the call open, if this is a later round of one.
	parkedAt string
	// receipt says where the long limits have counted the call.
	receipt limit.Receipt
}

func (b *Broker) newCall(id string, caller *policy.Caller, req *Request) *call {
	return &call{Request: req, broker: b, caller: caller, id: id, began: time.Now(), args: req.Args}
}

// Call makes one governed call:
//
//	caller → grant → account → action → valid arguments → policy → repeat? → limits → record ─┬→ refuse
//	                                                                                          ├→ hold
//	                                                                                          └→ send → record the outcome
func (b *Broker) Call(ctx context.Context, caller *policy.Caller, req *Request) (result *Result) {
	c := b.newCall(audit.NewID(), caller, req)
	ctx = c.traced(ctx)
	defer func() {
		c.warnOfEarlierRun(result)
		c.report(ctx, result)
	}()

	mine := callerClaims(caller, load{calls: 1})
	if full := b.room.take(mine[:]); full != nil {
		return c.refuseInBulk(c.noRoom(full))
	}
	defer b.room.free(mine[:])

	refusal := c.resolve(ctx) // grant → account → action
	if refusal == nil {
		refusal = c.judge() // valid arguments → policy
		c.forgetReadings()
	}
	switch {
	case refusal != nil:
		return c.refuseWithinLimits(refusal)
	case c.decision.Verdict == policy.RequireApproval:
		return c.hold(ctx) // repeat? → limits → record
	}
	earlier := c.heldEarlier()
	if earlier != nil {
		return c.repeats(ctx, earlier)
	}
	if limited := c.applyLimits(false); limited != nil {
		return c.refuseLimited(limited)
	}
	if c.parkedAt != "" {
		return c.handOver(ctx)
	}

	there := c.connectorClaims()
	if full := b.room.take(there[:]); full != nil {
		return c.refuseInBulk(c.noRoom(full))
	}
	defer b.room.free(there[:])

	if err := b.audit.Record(c.record(nil), c.item.Risk != policy.Read); err != nil {
		return c.refuseUnrecorded(err)
	}
	result = c.send(ctx)
	c.recordOutcome(result)
	return result
}

// judge checks the arguments and asks the policy. It returns a refusal, or nil
// with the verdict in c.decision.
func (c *call) judge() *Result {
	if refusal := c.guardArguments(); refusal != nil {
		return refusal
	}
	guards := len(c.item.argumentGuards)
	if refusal := c.checkArguments(); refusal != nil {
		return refusal
	}
	if len(c.item.argumentGuards) > guards { // the request is another action's too
		if refusal := c.guardArguments(); refusal != nil {
			return refusal
		}
	}
	decision, misread := c.decide(rulesInForce)
	if misread != nil {
		return c.invalid(misread.Error())
	}
	c.decision = decision
	if c.decision.Verdict != policy.AlwaysRun && c.decision.Verdict != policy.RequireApproval {
		return c.blocked()
	}
	return c.openState()
}

// refuse records a refusal. It stands even if the record cannot be written.
func (c *call) refuse(refusal *Result) *Result {
	err := c.broker.audit.Record(c.record(refusal), false)
	if surelyUnrecorded(err) {
		return c.refuseInBulk(refusal)
	}
	if err != nil {
		c.broker.opts.Log.Error().Err(err).Str("execution_id", c.id).Msg("could not record a refused call")
	}
	return refusal
}

// refuseWithinLimits is refuse for a call that has not met the rate limits yet. They have the first word.
func (c *call) refuseWithinLimits(refusal *Result) *Result {
	if limited := c.applyLimits(true); limited != nil {
		return c.refuseLimited(limited)
	}
	return c.refuse(refusal)
}

// refuseInBulk is refuse for what may come in floods, which are recorded as a count.
func (c *call) refuseInBulk(refusal *Result) *Result {
	c.broker.audit.RateLimited(c.record(refusal))
	return refusal
}

// record is the call's audit record. Ended is its result, if it goes no further.
func (c *call) record(ended *Result) *audit.Call {
	r := &audit.Call{
		ExecutionID: c.id, Project: c.caller.Project, Caller: c.caller.Name(), Agent: c.caller.Agent, Client: c.caller.Client,
		Action: c.actionName(), Arguments: c.args, Redacted: c.redactedArguments(), Secrets: c,
		Decision: string(c.decision.Verdict), Source: string(c.decision.Source), Rule: c.decision.Rule.String(),
	}
	if c.project != nil {
		r.Project = c.project.Project
		r.Manifest = c.project.Hash
	}
	if c.account != nil {
		r.Account = audit.Account(c.account.Ref())
	}
	if c.item != nil {
		r.Risk = string(c.item.Risk)
	}
	if ended != nil {
		r.Status = ended.Status
		r.Reason = ended.Reason
	}
	return r
}

func (c *call) recordOutcome(r *Result) {
	status := r.Status
	if r.stillOut && c.item.Risk != policy.Read {
		status = callstatus.Unknown // the round that ends it, if one does, has its own record
	}
	c.broker.audit.Finish(
		audit.Outcome{
			ExecutionID: c.id,
			Project:     c.project.Project,
			Status:      status,
			Reason:      r.Reason,
			Duration:    time.Since(c.began),
		},
	)
}

// action is the call's action, as far as it is known.
func (c *call) action() policy.Action {
	switch {
	case c.item != nil:
		return c.item.Action
	case c.connector != nil:
		return policy.Action{Connector: c.connector.Slug, Name: c.name}
	}
	return policy.Action{}
}

// actionName is masked where it is the caller's own word.
func (c *call) actionName() string {
	switch {
	case c.item != nil:
		return c.item.full
	case c.connector != nil:
		return audit.MaskText(c.action().String(), 200, c)
	}
	return audit.MaskText(c.name, 200, c)
}

func (c *call) timeout() time.Duration { return cmp.Or(c.connector.Timeout, c.broker.opts.CallTimeout) }

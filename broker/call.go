package broker

import (
	"cmp"
	"context"
	"io"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"gatehouse/broker/account"
	"gatehouse/broker/approval"
	"gatehouse/broker/judge"
	"gatehouse/broker/limit"
	"gatehouse/broker/pass"
	"gatehouse/broker/project"
	"gatehouse/internal/rawjson"
	"gatehouse/policy"
	"gatehouse/policy/guardrail"
	"gatehouse/tools"
)

// A Request is a call as a client makes it. If it is handed to another
// replica, every exported field goes with it, except for functions and contexts.
type Request struct {
	// Project is "" for the caller's own.
	Project string
	// Method is wire.CallTool, GetPrompt, ReadResource, Complete or Subscribe.
	Method string
	// A tool call names either a published Tool or an Action, "<slug>.<name>".
	Tool, Action string
	// Args are a tool call's arguments, and may be nil.
	Args jsontext.Value
	// ArgsWellFormed is set where the way in has checked the syntax of Args, as a part of the message that they came in.
	ArgsWellFormed bool
	// Strays are the members beside Args that the way in does not know. They are ignored, unless the call may depend on one.
	Strays rawjson.Object
	// Params are the parameters of any other method.
	Params rawjson.Object
	// Account selects the account: "", "me", "project", an id or a label.
	Account string
	// Reason is the model's word on why, for an approver.
	Reason string
	// Again asks for a new approval where the last one's outcome would be replayed.
	Again bool
	// FromModel is set where the way in is one that only a model uses, and no widget.
	FromModel bool
	// Malformed says why the way in could not make sense of the call. It is then only counted and recorded.
	Malformed string
	// Header checks the request's mirrored headers against the action's. It may be nil.
	Header func(*tools.Checks) error
	// Peer is nil where the client takes neither notices nor requests for input.
	Peer *tools.Peer
	// HangUpCancels says that the end of the context means "stop". Otherwise a write
	// runs on, so that its outcome is known, unless Cancelled ends.
	HangUpCancels bool
	// Cancelled ends when the client asks to stop the call, which may be after it has hung up. It may be nil.
	Cancelled context.Context

	// counted is set where the rate limits have counted the call already: at another replica, or when it was held.
	counted bool
}

// A call is a request on its way through the pipeline. Each step fills in more of it.
type call struct {
	*Request
	broker *Broker
	caller *policy.Caller
	id     string
	began  time.Time
	// held is the stored request that the call was read from. It is nil for a call that comes straight from a client.
	held *approval.Request

	// The resolve step fills these in, as far as it gets.

	project   *project.Project
	connector *project.Connector
	name      project.Name
	// contentKey is the connector's own name for a prompt, or its own URI for a resource.
	contentKey string
	account    *account.Account
	// severalAccounts is set where the caller has more than one account at the connector.
	severalAccounts bool
	connection      *project.Connection
	action          *project.Action

	// The judge step fills these in.

	// args holds what is checked, recorded and sent.
	args     judge.Arguments
	decision policy.Decision
	memory   callMemory
	// argsAreClean is set once guardrails have found nothing in the arguments.
	argsAreClean bool
	// openAt is the other replica that has the call open, if this is a later round of such a call.
	openAt string

	// The remaining steps fill these in.

	// pass is the one that lifts the hold on the call, or nil.
	pass *pass.Live
	// slots holds the first slotCount slots that the call has taken under the limits on what is in flight.
	slots     [2]limit.Slot
	slotCount int
	// receipt says where the long rate limits have counted the call.
	receipt limit.Receipt
	// payments say where the call's budgets have been charged.
	payments []limit.Payment
	// secrets is set once the call has had to look for credentials to mask.
	secrets *guardrail.Finder
	// sent is set once the call has been recorded as leaving.
	sent bool
	// resultScan scans what comes back. It is nil if no guardrail applies to that.
	resultScan *guardrail.Scan
}

func (b *Broker) newCall(id string, caller *policy.Caller, req *Request) *call {
	c := &call{
		Request: req,
		broker:  b,
		caller:  caller,
		id:      id,
		began:   time.Now(),
		args:    judge.NewArguments(req.Args, b.opts.MaxDepth),
	}
	c.args.WellFormed = req.ArgsWellFormed
	c.memory.call = c
	return c
}

// timeout returns how long the call may take at its connector.
func (c *call) timeout() time.Duration {
	return cmp.Or(c.connector.Timeout, c.broker.opts.CallTimeout)
}

// session names the downstream state that is this caller's alone.
func (c *call) session() string { return c.caller.User + "/" + c.caller.Agent + "/" + c.caller.TokenID }

// knownAction returns the call's action, as far as it is known.
func (c *call) knownAction() policy.Action {
	switch {
	case c.action != nil:
		return c.action.Action
	case c.connector != nil:
		return policy.Action{Connector: c.connector.Slug, Name: c.name.Action}
	}
	return policy.Action{}
}

// actions returns the action of a call that has been judged, and the others that its request counts as a call to.
func (c *call) actions() []policy.Action {
	return append([]policy.Action{c.action.Action}, c.args.AlsoCalls...)
}

// fingerprint is equal for two calls only if they have the same caller, action and operation, account and credential,
// destination, and arguments in any key order. It is stored with held calls, so what goes into it must not change.
// The part of the result that a call asks for is left out, since the downstream is sent the same request.
func (c *call) fingerprint() string {
	var operation []byte
	if c.action.Current != nil {
		operation = c.action.Current.Detail
	}
	writeArgs := func(digest io.Writer) {
		_ = c.args.Own().WriteCanonical(digest) // A digest takes every write.
	}
	return c.broker.Key.DigestWritten("call", writeArgs,
		[]byte(c.project.Project), []byte(c.session()), []byte(c.Method), []byte(c.action.FullName),
		[]byte(c.account.ID), []byte(c.account.Revision), []byte(c.connector.DeliveryDigest), operation)
}

package broker

import (
	"context"
	"errors"
	"time"

	"github.com/dustin/go-humanize"

	"gatehouse/broker/approval"
	"gatehouse/broker/inbox"
	"gatehouse/broker/notify"
	"gatehouse/internal/audit"
	"gatehouse/internal/callstatus"
	"gatehouse/internal/rawjson"
	"gatehouse/internal/store"
	"gatehouse/internal/wire"
)

const (
	// maxReason is how many bytes of the model's reason are kept.
	maxReason = 2000
	// rivalPatience is how long another replica is given to store a request that it has counted.
	rivalPatience = 500 * time.Millisecond
)

// errLimited stops a request from being stored.
var errLimited = errors.New("the rate limits refuse the call")

// hold stores the call for a person to decide, or finds the request that stands for it already.
//
// Only a call that makes a new request is counted against the rate limits. That happens while the queue
// lets no other call of this caller's in, so that of several identical calls one is counted and the others join it.
func (c *call) hold(ctx context.Context) *Result {
	if c.Method == wire.Complete || c.Method == wire.Subscribe {
		return c.refuse(c.denied(ReasonRequireApproval,
			"Not run: %s needs approval each time, so it cannot be completed or subscribed to.", c.action.FullName))
	}
	request, sealed := c.newRequest()
	again := c.Again || c.readsAnotherPart(ctx, request)
	var limited *Result
	recorded := false
	countAndRecord := func() error {
		limited = c.countRates()
		if limited != nil {
			return errLimited
		}
		err := c.broker.Audit.Record(c.auditRecord(c.broker.pending(request)), true)
		recorded = !surelyUnrecorded(err)
		return err
	}
	stored, err := c.broker.Inbox.Queue.Hold(ctx, request, sealed, again, countAndRecord)

	switch {
	case limited != nil:
		return c.joinOrRefuse(ctx, request.Fingerprint, again, limited)
	case err != nil:
		return c.notHeld(request, recorded, err)
	case stored.ID == c.id:
		return c.broker.pending(request)
	case recorded: // Another replica stored the same call first.
		c.uncount()
		c.broker.Audit.Finish(c.outcome(callstatus.Repeat, "same as "+stored.ID))
		return c.answerWith(ctx, stored)
	}
	return c.repeat(ctx, stored)
}

// newRequest returns the request for the call, and the part of it that is stored sealed.
func (c *call) newRequest() (request *approval.Request, sealed []byte) {
	demands, lifetime := approval.Demands(c.decision)
	request = &approval.Request{
		ID:          c.id,
		Project:     c.project.Project,
		Caller:      *c.caller,
		Epoch:       c.caller.Epoch,
		Action:      c.action.FullName,
		Risk:        c.action.Risk,
		Account:     c.account.Ref(),
		Target:      c.connector.FullAddress,
		Fingerprint: c.fingerprint(),
		Likeness:    approval.LikenessOf(c.broker.Key, c.args.Own()),
		Part:        c.partDigest(),
		Manifest:    c.project.Hash,
		Source:      c.decision.Source,
		Rule:        c.decision.Rule.String(),
		RuleIndex:   c.decision.Rule.Index,
		Description: c.decision.Description,
		Holds:       holdDigests(c.decision),
		Demands:     demands,
		Status:      callstatus.Pending,
		Created:     c.began,
		Expires:     c.began.Add(lifetime),
		Basis:       c.basis(),
		Cause:       c.cause(),
		Public:      !c.isPrivate(),
	}
	request.Read, request.ReadMore = c.readSoFar()
	for _, a := range c.actions() {
		request.Actions = append(request.Actions, approval.Action{Name: a.Name, Base: a.Base})
	}
	held := inbox.HeldCall{
		Method: c.Method,
		Args:   c.args.JSON,
		Reason: rawjson.Cut(c.Reason, maxReason),
		Shown:  notify.MaskArguments(c.args.JSON, c),
	}
	return request, held.Encode()
}

// notHeld ends a call whose request could not be stored. Recorded says whether the log may have the call as pending.
func (c *call) notHeld(request *approval.Request, recorded bool, err error) *Result {
	overLimit := errors.Is(err, approval.ErrTooMany) || errors.Is(err, approval.ErrTooLarge)
	switch {
	case errors.Is(err, approval.ErrLeftBehind):
		c.broker.background.Go(func() { c.broker.endLeftBehind(request) })
		return c.storeFailed(err)
	case overLimit && !recorded:
		return c.refuse(c.tooManyHeld(request, err))
	case overLimit: // Another replica took the room after the call was recorded.
		refusal := c.tooManyHeld(request, err)
		c.uncount()
		c.recordOutcome(refusal)
		return refusal
	case !recorded:
		return c.refuseUnrecorded(err)
	}
	c.broker.Audit.Finish(c.outcome(callstatus.Error, ReasonStore))
	return c.storeFailed(err)
}

// endLeftBehind deals with a request that may be in the store, although its caller was told that the call failed.
// Once the store answers, the request is cancelled if it is there and still pending, and the failure is recorded if it is not there.
// The failure must not be recorded sooner, since it could take the place of a decision that someone makes meanwhile.
func (b *Broker) endLeftBehind(r *approval.Request) {
	err := b.keepTrying(r.Expires, func(ctx context.Context) error {
		_, err := b.Inbox.Queue.Cancel(ctx, r.ID, callstatus.Pending, "Gatehouse's store failed while the call was being held")
		if errors.Is(err, store.ErrNotFound) {
			b.Audit.Finish(audit.Outcome{ExecutionID: r.ID, Project: r.Project, Status: callstatus.Error, Reason: ReasonStore})
			return nil
		}
		return err
	})
	if err != nil {
		b.Log.Error().Err(err).Str("execution_id", r.ID).Msg("could not cancel a request")
	}
}

// tooManyHeld words the refusal of a request that does not fit beside its caller's open ones.
func (c *call) tooManyHeld(r *approval.Request, why error) *Result {
	const makeRoom = "Ask the user to approve or deny some of them first."
	limits := c.broker.Inbox.Limits()
	if errors.Is(why, approval.ErrTooMany) {
		return c.denied(ReasonRateLimited,
			"Not run: you have %d calls waiting for approval, which is the limit. %s", limits.MaxPending, makeRoom)
	}
	size := humanize.Bytes(uint64(r.CallSize))
	most := humanize.Bytes(uint64(limits.MaxHeld))
	if r.CallSize > limits.MaxHeld {
		return c.denied(ReasonRateLimited, "Not run: this call needs approval, and at %s it is over the limit of %s for "+
			"held calls. Send less, or ask the user to have --max-held raised.", size, most)
	}
	return c.denied(ReasonRateLimited, "Not run: this call needs approval, and its %s do not fit beside your calls that are "+
		"waiting or running. Together they may take %s. %s", size, most, makeRoom)
}

// joinOrRefuse ends a call for which the rate limits allow no new request. Replicas do not take turns,
// so the same call at another replica may have just taken the last place. This one then joins that request.
func (c *call) joinOrRefuse(ctx context.Context, fingerprint string, again bool, limited *Result) *Result {
	if c.broker.Fleet == nil {
		return c.recordLimited(limited)
	}
	select {
	case <-time.After(rivalPatience):
	case <-ctx.Done():
	}
	rival, err := c.broker.Inbox.Queue.Answering(ctx, fingerprint, again)
	if err != nil || rival == nil {
		return c.recordLimited(limited)
	}
	return c.repeat(ctx, rival)
}

package broker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"gatehouse/broker/approval"
	"gatehouse/broker/limit"
	"gatehouse/broker/pass"
	"gatehouse/internal/callstatus"
	"gatehouse/internal/errkind"
	"gatehouse/internal/seal"
	"gatehouse/internal/store"
	"gatehouse/policy"
)

const (
	// finishTime is what an approved call has, past its timeout, to store its outcome.
	finishTime = 15 * time.Second
	// retryEvery spaces the attempts to end a request while the store is failing.
	retryEvery = 500 * time.Millisecond
)

// Terms are what a person may add to an approval. The zero value adds nothing.
type Terms struct {
	// Arguments, unless it is nil, takes the place of the call's arguments.
	Arguments jsontext.Value
	// Pass, unless it is zero, is for how long the client may repeat the action without being asked.
	Pass time.Duration
	// Fixed names the top-level arguments that must keep their values under the pass.
	Fixed []string
	// AnyHost widens a pass on an outside address from the call's own hosts to all.
	AnyHost bool
	// WithRule says that the person goes on to write a rule that allows the action. It only tells this approval from a plain one.
	WithRule bool
	// PasskeyAnswer is the browser's answer to a prompt on the [Broker.PasskeySubject], for a request that needs a passkey.
	PasskeyAnswer string

	// passkey is the id of the passkey whose answer has been checked.
	passkey string
	// mayNotStart withholds the approval if it would be the last that the request needs.
	mayNotStart bool
}

// digest is equal for the same terms, and "" for none.
func (t Terms) digest(key *seal.Key) string {
	if t.Arguments == nil && t.Pass == 0 && !t.WithRule {
		return ""
	}
	return key.Digest("terms", t.Arguments, fmt.Appendf(nil, "%d %q %t %t", t.Pass, t.Fixed, t.AnyHost, t.WithRule))
}

// HasApproved reports whether a request has this person's approval on exactly these terms, and that still stands.
func (b *Broker) HasApproved(person *policy.Caller, r *approval.Request, terms Terms) bool {
	isSame := func(vote approval.Vote) bool { return vote.User == person.User && vote.Terms == terms.digest(b.Key) }
	return (r.Status == callstatus.Pending || r.WasApproved()) && slices.ContainsFunc(r.Votes, isSame)
}

// Approve records a person's approval of a pending request. The last approval that the request needs starts
// the call, which then runs whether or not anyone waits for it. Only a person in a signed-in browser may approve.
//
// After an error nothing was approved, unless that is an [errkind.ErrUnavailable] which says that only the pass failed.
func (b *Broker) Approve(ctx context.Context, person *policy.Caller, id string, terms Terms) error {
	a, err := b.Inbox.FindPending(ctx, person, id)
	switch {
	case err != nil:
		return err
	case person.TokenID != "":
		return errkind.Errorf(errkind.ErrForbidden, "A token cannot approve. Open %s in a browser.", a.URL)
	case !a.CanDecide:
		return errkind.Errorf(errkind.ErrForbidden, "%s", a.WhyNot)
	case terms.Arguments != nil && !a.CanEdit:
		return errkind.Errorf(errkind.ErrForbidden,
			"You cannot edit this call, so nothing was done. Deny it with a note that asks for the change.")
	case terms.Pass != 0 && !a.CanGivePass:
		return errNoPass()
	}
	terms, err = b.confirm(ctx, person, []string{id}, terms)
	if err != nil {
		return err
	}
	started, err := b.castVote(ctx, person, a.Request, terms)
	if started != nil {
		b.approved.Go(func() { b.runApproved(started) })
	}
	return b.Inbox.ExplainMoved(ctx, person, id, err)
}

// castVote checks a request again, and adds the person's vote. If that was the last one needed, it returns the running
// request, which its caller must give to runApproved even if there is an error too. The error is approval.ErrMoved if
// the request is no longer pending, or turns out to be void and is cancelled.
func (b *Broker) castVote(ctx context.Context, person *policy.Caller, r *approval.Request, terms Terms) (*approval.Request, error) {
	if r.NeedsPasskey() && !b.Inbox.HasPasskey(person.User, terms.passkey) {
		return nil, errkind.Errorf(errkind.ErrForbidden, "Approving this request takes a passkey that you still have, so nothing was done.")
	}
	c, err := b.checkForVote(ctx, r)
	if err != nil {
		return nil, err
	}
	edited, given, err := c.checkTerms(ctx, person, terms)
	if err != nil {
		return nil, err
	}
	ballot := approval.Ballot{
		Vote: approval.Vote{
			User:  person.User,
			Name:  person.Name(),
			Time:  time.Now(),
			Epoch: person.Epoch,
			Meets: b.Inbox.DemandsMet(person, r),
			Terms: terms.digest(b.Key),
		},
		Deadline:    time.Now().Add(c.timeout() + finishTime),
		MayNotStart: terms.mayNotStart,
	}
	if r.NeedsPasskey() {
		ballot.Passkey = terms.passkey
	}
	if edited != nil {
		ballot.Edit = &edited.Edit
	}
	r, mustRun, err := b.Inbox.Queue.Approve(ctx, r.ID, ballot)
	if err != nil {
		return nil, err
	}
	// The outcome records the vote that starts the call, but does not name its passkey.
	if r.VotedBy(person.User) && (!mustRun || ballot.Passkey != "") {
		b.recordVote(r, ballot.Vote)
	}
	if mustRun {
		return r, b.storeTerms(context.WithoutCancel(ctx), r, edited, given)
	}
	return nil, nil
}

// checkForVote returns a pending request's call, checked again. It cancels a request that turns out to be void.
func (b *Broker) checkForVote(ctx context.Context, r *approval.Request) (*call, error) {
	// The request goes on waiting while its result could not be kept. A store that does not answer fails the steps below.
	if space, _ := b.Store.Space(ctx); space.Full {
		return nil, store.ErrFull
	}
	c := b.newHeldCall(r)
	err := c.recheck(ctx)
	if void, ok := errors.AsType[VoidError](err); ok {
		return nil, cmp.Or(b.cancelVoid(ctx, r, void), approval.ErrMoved)
	}
	if errors.Is(err, store.ErrNotFound) { // It has ended and been dropped since it was found.
		return nil, approval.ErrMoved
	}
	return c, err
}

// checkTerms returns the edit and the pass that the terms ask for. Either may be nil.
func (c *call) checkTerms(ctx context.Context, person *policy.Caller, terms Terms) (edited *editedCall, given *pass.Pass, err error) {
	approved := c
	if terms.Arguments != nil {
		edited, err = c.checkEdit(ctx, person, terms.Arguments)
		if err != nil {
			return nil, nil, err
		}
	}
	if edited != nil {
		approved = edited.call
	}
	if terms.Pass != 0 {
		given, err = c.draftPass(person, terms, approved)
	}
	return edited, given, err
}

// storeTerms stores the edit and the pass of a request that is about to run. The pass
// comes before the call, so that it is in force by the time that the client hears the outcome.
func (b *Broker) storeTerms(ctx context.Context, r *approval.Request, edited *editedCall, given *pass.Pass) error {
	if edited != nil {
		// If this fails, the pipeline does not find the call, and cancels the request.
		if err := b.Inbox.Queue.StoreEdited(ctx, r, edited.stored); err != nil {
			b.Log.Error().Err(err).Str("execution_id", r.ID).Msg("could not store an edited call")
		}
	}
	if given == nil {
		return nil
	}
	if err := b.Inbox.Passes.Give(ctx, *given); err != nil {
		b.Log.Error().Err(err).Str("execution_id", r.ID).Msg("could not store a pass")
		return errkind.Errorf(
			errkind.ErrUnavailable,
			"The call was approved, but the pass may not have been stored. The inbox lists it if it was.",
		)
	}
	return nil
}

// runApproved takes an approved call through the pipeline, and ends its request with what it came to.
// Only the one vote that moved the request to running leads here, so the call runs at most once.
func (b *Broker) runApproved(r *approval.Request) {
	ctx, cancel := context.WithDeadline(b.life, r.Deadline.Add(-finishTime/2))
	defer cancel()
	ctx, lease := b.Memory.BackgroundLease(ctx, &r.Caller)
	defer lease.Close()

	c := b.newHeldCall(r)
	ctx = c.startSpan(ctx)
	result := c.run(ctx)
	c.report(ctx, result)

	end := func(ctx context.Context) error { return b.storeResult(ctx, r, c.Method, result) }
	if !c.sent {
		why := result.Text
		if result.Reason != ReasonCancelled {
			b.Log.Error().Str("execution_id", r.ID).Str("reason", result.Reason).Msg("an approved call was not sent")
			why = "Gatehouse could not check or record it as it was about to run"
		}
		end = func(ctx context.Context) error {
			_, err := b.Inbox.Queue.Cancel(ctx, r.ID, callstatus.Running, why)
			return err
		}
	}
	if err := b.keepTrying(r.Deadline, end); err != nil {
		b.Log.Error().Err(err).Str("execution_id", r.ID).Msg("could not store the outcome of an approved call")
	}
}

// enterApproved is the pipeline's first step for an approved call. Nobody is there to send that again, so it waits for
// its slots instead of being refused. It waits for both together and before it is checked, so that no check goes stale meanwhile.
func (c *call) enterApproved(ctx context.Context) *Result {
	r := c.held
	inFlight := c.broker.InFlight
	slug, _, _ := strings.Cut(r.Action, ".")
	connectorKey := r.Action // A request whose project is gone is refused in the next step.
	if p := c.broker.Projects.Named(r.Project); p != nil {
		connectorKey = p.ConnectorKey(slug)
	}
	// The stored call is a little larger than its arguments, and must still be able to fit.
	size := min(r.CallSize, inFlight.LargestCall())
	slots := [2]limit.Slot{limit.CallerSlot(c.caller), limit.ConnectorSlot(c.caller, connectorKey, size)}

	// The request's deadline is fixed, so the wait may take only half of the call's time. The rest is for the call itself.
	timeout := time.Until(r.Deadline) - finishTime
	waiting, stop := context.WithTimeout(ctx, timeout/2)
	defer stop()
	if err := inFlight.Wait(waiting, slots[:]...); err != nil {
		return c.cancelled("too many other calls were in flight for it to start in time")
	}
	c.slots = slots
	c.slotCount = len(slots)
	c.began = time.Now()

	err := c.loadHeld(ctx)
	if void, ok := errors.AsType[VoidError](err); ok {
		return c.cancelled(string(void))
	}
	if err != nil {
		return c.storeFailed(err)
	}
	return nil
}

// storeResult ends a running request with its result. If the store has no room for that, the request still says how it ended.
func (b *Broker) storeResult(ctx context.Context, r *approval.Request, method string, result *Result) error {
	ctx = store.WithNeed(ctx, store.Urgent)
	status := result.Status
	if status == callstatus.Denied { // For a request, that status means that a person denied it.
		status = callstatus.Error
	}
	reason := result.Reason
	if status == callstatus.Error && result.Body != nil { // The tool's own error has no reason in its result.
		reason = ReasonDownstream
	}
	err := b.Inbox.Queue.Finish(ctx, r, status, reason, encodeResult(result, method))
	if !errors.Is(err, store.ErrFull) || status == callstatus.Unknown {
		return err
	}
	brief := withoutResult(r, status, time.Now(), "Its result could not be kept, because the store was full.")
	return b.Inbox.Queue.Finish(ctx, r, status, reason, encodeResult(brief, method))
}

// keepTrying tries to end a request until that works, someone else has ended it, the deadline passes or the
// broker closes. So a short outage of the store loses no outcome. It always tries once, and returns the last failure.
func (b *Broker) keepTrying(deadline time.Time, end func(context.Context) error) error {
	for {
		err := end(context.WithoutCancel(b.life))
		if err == nil || errors.Is(err, approval.ErrMoved) {
			return nil
		}
		if time.Now().After(deadline) || b.life.Err() != nil {
			return err
		}
		time.Sleep(retryEvery)
	}
}

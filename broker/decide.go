package broker

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"gatehouse/broker/approval"
	"gatehouse/internal/callstatus"
	"gatehouse/internal/errkind"
	"gatehouse/internal/store"
	"gatehouse/policy"
)

const (
	maxNote = 2000
	// finishTime is what a running call has, past its timeout, to store its outcome.
	finishTime = 15 * time.Second
)

// An Approval is a request as one person may see it.
type Approval struct {
	*approval.Request
	URL string
	// CanDecide says whether this person may approve or deny it now, and WhyNot
	// why they may not although it is pending.
	CanDecide bool
	WhyNot    string
	// Mine is set for the requester.
	Mine bool

	// The rest is filled in by Broker.Approval only.

	// Args is exactly what is sent. It is nil once the request has ended and been dropped.
	Args jsontext.Value
	// Reason is what the model says the call is for. Nothing has checked it.
	Reason string
}

// see returns the request as the viewer may see it, or nil if they may not.
func (b *Broker) see(viewer *policy.Caller, r *approval.Request) *Approval {
	p := b.project(r.Project)
	if p == nil {
		return nil
	}
	if r.Status == callstatus.Pending && len(r.Votes) > 0 {
		recounted := *r
		recounted.Votes = b.standingVotes(r)
		r = &recounted
	}
	a := &Approval{Request: r, URL: b.approvalURL(r), Mine: b.mayAwait(viewer, r)}
	eligible := b.meets(viewer, r) != nil
	if !a.Mine && !eligible && !p.managedBy(viewer) {
		return nil
	}
	switch {
	case r.Status != callstatus.Pending:
	case !eligible:
		var approvers []string
		for _, d := range r.Demands {
			approvers = append(approvers, d.Approvers...)
		}
		a.WhyNot = "Only " + strings.Join(approvers, ", ") + " can decide this request, and never the person who made it."
		if len(approvers) == 0 {
			a.WhyNot = "Only a signed-in person can decide this request."
		}
	case viewer.NeedsConfirmation:
		a.WhyNot = "You cannot approve until an admin has confirmed you, because a token let you in. " +
			"Ask one to confirm " + viewer.Email + " on the Access page, or to decide this request."
	case r.VotedBy(viewer.User):
		a.WhyNot = "You have approved this request. It is waiting for others."
	default:
		a.CanDecide = true
	}
	return a
}

// meets returns the demands that the person may decide.
func (b *Broker) meets(person *policy.Caller, r *approval.Request) []int {
	p := b.project(r.Project)
	if p == nil || person.Agent != "" {
		return nil
	}
	return r.Meets(person, p.managedBy(person))
}

// standingVotes returns the votes of those who could cast them now, and have not been disabled or reset since.
func (b *Broker) standingVotes(r *approval.Request) (votes []approval.Vote) {
	for _, v := range r.Votes {
		person, active := b.opts.Current(&policy.Caller{User: v.User})
		if !active || person.Epoch != v.Epoch || person.NeedsConfirmation {
			continue
		}
		v.Meets = b.meets(person, r)
		if v.Meets != nil {
			votes = append(votes, v)
		}
	}
	return votes
}

// CanSee reports whether there is such a request, and the viewer may open it.
func (b *Broker) CanSee(ctx context.Context, viewer *policy.Caller, id string) bool {
	_, err := b.find(ctx, viewer, id)
	return err == nil
}

func (b *Broker) find(ctx context.Context, viewer *policy.Caller, id string) (*Approval, error) {
	r, err := b.approvals.Get(ctx, id)
	if err != nil && !errors.Is(err, store.ErrNotFound) {
		return nil, err
	}
	if err == nil {
		if a := b.see(viewer, r); a != nil {
			return a, nil
		}
	}
	return nil, errkind.Errorf(errkind.ErrNotFound, "There is no such request, or it is not one that you can see. "+
		"Check the link, and that you are signed in as the right person. "+
		"An old request may have run and no longer be kept, and the audit log then has its outcome.")
}

// Approval returns one request with its arguments.
func (b *Broker) Approval(ctx context.Context, viewer *policy.Caller, id string) (*Approval, error) {
	a, err := b.find(ctx, viewer, id)
	if err != nil {
		return nil, err
	}
	if err := b.roomForCall(ctx, a.Request); err != nil {
		return nil, err
	}
	held, err := b.heldCall(ctx, a.Request)
	if errors.Is(err, store.ErrNotFound) {
		// Only an ended request is dropped, but this one may have ended just now.
		a, err = b.find(ctx, viewer, id)
		if err == nil && !a.Status.Ended() {
			return nil, fmt.Errorf("the call of the open request %s is missing from the store", id)
		}
		return a, err
	}
	if err != nil {
		return nil, err
	}
	a.Args = held.Args
	a.Reason = held.Reason
	return a, nil
}

// Decide records a person's decision. The last approval starts the call, which
// then runs whether or not anyone waits for it. A request that has been decided
// already gives errkind.ErrConflict. Only a signed-in browser may approve.
func (b *Broker) Decide(ctx context.Context, person *policy.Caller, id string, approve bool, note string) error {
	a, err := b.find(ctx, person, id)
	switch {
	case err != nil:
		return err
	case a.Status != callstatus.Pending:
		return decided(a.Request)
	case approve && person.TokenID != "":
		return errkind.Errorf(errkind.ErrForbidden, "A token cannot approve. Open %s in a browser.", a.URL)
	case !approve && (a.Mine || b.meets(person, a.Request) != nil):
		_, err = b.approvals.Deny(ctx, id, person.Name(), b.maskNote(a.Request, note))
	case !a.CanDecide:
		return errkind.Errorf(errkind.ErrForbidden, "%s", a.WhyNot)
	default:
		err = b.approve(ctx, person, a.Request)
	}
	return b.unlessMoved(ctx, person, id, err)
}

// Withdraw cancels a pending request for the one who made it.
func (b *Broker) Withdraw(ctx context.Context, requester *policy.Caller, id string) error {
	a, err := b.find(ctx, requester, id)
	if err != nil {
		return err
	}
	if !a.Mine {
		return errkind.Errorf(errkind.ErrForbidden, "Only the one who made a request can cancel it. An approver can deny it.")
	}
	_, err = b.approvals.Cancel(ctx, id, callstatus.Pending, "its requester withdrew it")
	return b.unlessMoved(ctx, requester, id, err)
}

// unlessMoved returns err, or for a request that had moved on, where it stands now.
func (b *Broker) unlessMoved(ctx context.Context, viewer *policy.Caller, id string, err error) error {
	if !errors.Is(err, approval.ErrMoved) {
		return err
	}
	a, err := b.find(ctx, viewer, id)
	if err != nil {
		return err
	}
	return decided(a.Request)
}

func decided(r *approval.Request) error {
	return errkind.Errorf(errkind.ErrConflict, "This request is no longer waiting for a decision: its status is %s.", r.Status)
}

func (b *Broker) approve(ctx context.Context, person *policy.Caller, r *approval.Request) error {
	if b.StoreSpace(ctx).Full {
		return store.ErrFull // The request goes on waiting, since its result could not be kept.
	}
	c, void, err := b.rejudge(ctx, r)
	if errors.Is(err, store.ErrNotFound) { // it has ended and been dropped since it was found
		return approval.ErrMoved
	}
	if err != nil {
		return err
	}
	if void != "" {
		if err := b.cancelPending(ctx, r, void); err != nil {
			return err
		}
		return approval.ErrMoved
	}
	vote := approval.Vote{User: person.User, Name: person.Name(), Time: time.Now(), Epoch: person.Epoch, Meets: b.meets(person, r)}
	r, run, err := b.approvals.Approve(ctx, r.ID, vote, time.Now().Add(c.timeout()+finishTime))
	switch {
	case run:
		b.running.Go(func() { b.run(r) })
	case err == nil:
		b.event("approval_vote", r.Project, person.Name(), map[string]string{"execution_id": r.ID})
	}
	return err
}

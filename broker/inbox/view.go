package inbox

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"gatehouse/broker/account"
	"gatehouse/broker/approval"
	"gatehouse/internal/audit/query"
	"gatehouse/internal/callstatus"
	"gatehouse/internal/errkind"
	"gatehouse/internal/store"
	"gatehouse/internal/wire"
	"gatehouse/policy"
)

// This file says who may see a request, and who may decide it.

// An Approval is a request as one person may see it.
type Approval struct {
	*approval.Request
	URL string
	// CanDecide says whether this person may approve or deny it now.
	CanDecide bool
	// WhyNot says why they may not, although it is pending.
	WhyNot string
	// Mine is set for the one who made the request.
	Mine bool
	// CanEdit and CanGivePass say what this person may do besides as they approve.
	CanEdit, CanGivePass bool

	// Args is exactly what is sent. It is nil once the request has ended and been dropped. Only Inbox.Approval fills it in.
	Args jsontext.Value
	// Reason is what the model says the call is for. Nothing has checked it. Only Inbox.Approval fills it in.
	Reason string
	// RuleText is the rule as it stood when it held the call, or "" if that was not kept. Only Inbox.Approval fills it in.
	RuleText string
}

// IsRequester reports whether the caller made the request, and can still open its project.
func (in *Inbox) IsRequester(caller *policy.Caller, r *approval.Request) bool {
	_, err := in.opts.Projects.Open(caller, r.Project)
	return err == nil && r.RequestedBy(caller)
}

// DemandsMet returns the indexes of the request's demands that this person's approval would count for. It is nil if there are none.
func (in *Inbox) DemandsMet(person *policy.Caller, r *approval.Request) []int {
	p := in.opts.Projects.Named(r.Project)
	if p == nil || person.Agent != "" {
		return nil
	}
	return r.Meets(person, p.ManagedBy(person))
}

// maySee reports whether the viewer made the request, may decide it, or is an admin of its project.
func (in *Inbox) maySee(viewer *policy.Caller, r *approval.Request) bool {
	p := in.opts.Projects.Named(r.Project)
	if p == nil {
		return false
	}
	return p.ManagedBy(viewer) || in.IsRequester(viewer, r) || in.DemandsMet(viewer, r) != nil
}

// view returns the request as the viewer may see it, or nil if they may not.
func (in *Inbox) view(viewer *policy.Caller, r *approval.Request) *Approval {
	if !in.maySee(viewer, r) {
		return nil
	}
	a := &Approval{Request: r, URL: in.URL(r), Mine: in.IsRequester(viewer, r)}
	if r.Status != callstatus.Pending {
		return a
	}
	if len(r.Votes) > 0 {
		recounted := *r
		recounted.Votes = in.validVotes(r)
		a.Request = &recounted
	}
	a.WhyNot = in.whyCannotDecide(viewer, a.Request)
	a.CanDecide = a.WhyNot == ""
	if p := in.opts.Projects.Named(r.Project); p != nil && a.CanDecide && MethodOf(r) == wire.CallTool {
		// Editing makes the approver the call's author, which others' approvals and others' accounts must not be lent to.
		a.CanEdit = approval.OneDecides(r.Demands) && (a.Mine || r.Account.OwnerType != account.Member)
		awaitsAdmin := r.Source == policy.SourcePin || r.Source == policy.SourceRiskRose
		a.CanGivePass = Passable(p, r.Risk, r.Demands) && !awaitsAdmin && !r.Cause.IsOverBudget() && len(r.Holds) > 0
	}
	return a
}

// whyCannotDecide says why a person cannot decide a pending request. It is "" if they can.
func (in *Inbox) whyCannotDecide(person *policy.Caller, r *approval.Request) string {
	switch {
	case in.DemandsMet(person, r) == nil:
		var approvers []string
		for i := range r.Demands {
			if r.Missing(i) > 0 {
				approvers = append(approvers, r.StillToApprove(i)...)
			}
		}
		if len(approvers) == 0 {
			return "Only a signed-in person can decide this request."
		}
		approvers = slices.Compact(slices.Sorted(slices.Values(approvers)))
		return "Only " + strings.Join(approvers, ", ") + " can decide this request, and never the person who made it."
	case person.NeedsConfirmation:
		return "You cannot approve until an admin has confirmed you, because a token let you in. " +
			"Ask one to confirm " + person.Email + " on the Access page, or to decide this request."
	case r.VotedBy(person.User):
		return "You have approved this request. It is waiting for others."
	}
	return ""
}

// validVotes returns the votes of those who could cast them now, and have not been disabled or reset since they did.
// A vote also ends with the passkey that confirmed it.
func (in *Inbox) validVotes(r *approval.Request) []approval.Vote {
	var votes []approval.Vote
	for _, vote := range r.Votes {
		person, active := in.opts.Current(&policy.Caller{User: vote.User})
		if !active || person.Epoch != vote.Epoch || person.NeedsConfirmation {
			continue
		}
		if r.NeedsPasskey() && !in.HasPasskey(vote.User, vote.Passkey) {
			continue
		}
		vote.Meets = in.DemandsMet(person, r)
		if vote.Meets != nil {
			votes = append(votes, vote)
		}
	}
	return votes
}

// Find returns a request without its arguments. One that the viewer may not see is refused as one that does not exist is.
func (in *Inbox) Find(ctx context.Context, viewer *policy.Caller, id string) (*Approval, error) {
	r, err := in.Queue.Get(ctx, id)
	if errors.Is(err, store.ErrNotFound) {
		return nil, noSuchRequest()
	}
	if err != nil {
		return nil, err
	}
	a := in.view(viewer, r)
	if a == nil {
		return nil, noSuchRequest()
	}
	return a, nil
}

func noSuchRequest() error {
	return errkind.Errorf(errkind.ErrNotFound, "There is no such request, or it is not one that you can see. "+
		"Check the link, and that you are signed in as the right person. "+
		"An old request may have run and no longer be kept, and the audit log then has its outcome.")
}

// CanSee reports whether there is such a request, and the viewer may open it.
func (in *Inbox) CanSee(ctx context.Context, viewer *policy.Caller, id string) bool {
	_, err := in.Find(ctx, viewer, id)
	return err == nil
}

// Approval is Find, with the request's rule, and with its arguments and reason unless those have been dropped.
func (in *Inbox) Approval(ctx context.Context, viewer *policy.Caller, id string) (*Approval, error) {
	a, err := in.findWithCall(ctx, viewer, id)
	if err != nil || a.Rule == "" {
		return a, err
	}
	rule := query.RuleRef{Manifest: a.Manifest, Place: a.Rule, Index: a.RuleIndex}
	if a.RuleText, err = query.NewReader(in.opts.Audit).RuleText(ctx, rule, a.Created); err != nil {
		return nil, err
	}
	return a, nil
}

func (in *Inbox) findWithCall(ctx context.Context, viewer *policy.Caller, id string) (*Approval, error) {
	a, err := in.Find(ctx, viewer, id)
	if err != nil {
		return nil, err
	}
	held, err := in.ReadCall(ctx, a.Request)
	if errors.Is(err, store.ErrNotFound) {
		// Only an ended request's call is dropped, but this one may have ended just now.
		a, err = in.Find(ctx, viewer, id)
		// An edited call is stored a moment after its request begins to run.
		if err == nil && !a.Status.Ended() && a.Edit == nil {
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

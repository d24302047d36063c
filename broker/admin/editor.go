package admin

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"

	"github.com/rs/zerolog"

	"gatehouse/broker"
	"gatehouse/broker/account"
	"gatehouse/broker/approval"
	"gatehouse/broker/inbox"
	"gatehouse/broker/project"
	"gatehouse/internal/audit"
	"gatehouse/internal/errkind"
	"gatehouse/policy"
	"gatehouse/policy/manifest"
)

// An Editor drafts changes to a manifest, and saves them. Drafting changes nothing.
type Editor struct {
	projects *project.Set
	loader   *project.Loader
	stored   *account.Book
	actions  actionFinder
	inbox    *inbox.Inbox
	broker   *broker.Broker
	audit    *audit.Log
	log      zerolog.Logger
	opts     Options

	// editing lets one edit be drafted and saved at a time, so that two quick clicks do not draft from the same manifest.
	editing sync.Mutex
}

// An UnsavedError means that the manifest's file cannot be changed from here. The admin can commit the draft's diff instead.
type UnsavedError struct {
	Draft *manifest.Draft
	// Why says what keeps the file from being changed.
	Why string
}

func (e *UnsavedError) Error() string { return "the manifest was not saved: " + e.Why }

// Save writes a draft to the manifest's file, records the edit with this detail, and puts it in force.
// It reports whether the draft changes anything. If the file cannot be written, the error is an *UnsavedError.
func (e *Editor) Save(
	ctx context.Context, caller *policy.Caller, draft *manifest.Draft, detail map[string]string,
) (changed bool, _ error) {
	before, err := e.projects.OpenAsAdmin(caller, draft.Manifest.Project, "change its manifest")
	if err != nil {
		return false, err
	}
	if draft.Diff() == "" {
		return false, nil
	}
	if caller.TokenID != policy.LocalTokenID {
		if err := checkKeepsPasskeyRules(before.Manifest, draft.Manifest); err != nil {
			return false, err
		}
	}
	if e.opts.SharedManifest {
		return false, &UnsavedError{Draft: draft, Why: "other replicas have their own copies of it"}
	}
	err = draft.Save()
	if errors.Is(err, manifest.ErrChanged) {
		return false, errkind.Errorf(errkind.ErrConflict, "%v", err)
	}
	if err != nil {
		return false, &UnsavedError{Draft: draft, Why: err.Error()}
	}

	// The file has changed, so the edit is put in force even if it cannot be recorded, or the admin has hung up.
	recorded := map[string]string{"manifest_before": before.Hash, "manifest": draft.Manifest.Hash}
	maps.Copy(recorded, detail)
	recordErr := e.audit.Event(audit.Event{Kind: "manifest_edited", Project: before.Project, Actor: caller.Name(), Detail: recorded})
	if err := e.opts.Load(context.WithoutCancel(ctx), draft.Manifest); err != nil {
		e.log.Error().Err(errors.Join(err, recordErr)).Msg("an edit in the console was saved, and could not be put in force")
		return true, errkind.Errorf(errkind.ErrConflict,
			"the change was saved to the file, but is not in force: the server's log says why it was refused")
	}
	if recordErr != nil {
		e.log.Error().Err(recordErr).Msg("an edit in the console was not recorded")
		return true, errkind.Errorf(errkind.ErrUnavailable, "the change is saved and in force, but could not be written to the audit log")
	}
	return true, nil
}

// SetRule gives one action, "<slug>.<name>", a verdict, and saves the manifest as Save does.
// The rule loosens no other action in any account's catalogue.
func (e *Editor) SetRule(ctx context.Context, caller *policy.Caller, projectName, action string, verdict policy.Verdict) error {
	e.editing.Lock()
	defer e.editing.Unlock()
	draft, err := e.draftRule(ctx, caller, projectName, action, verdict)
	if err != nil {
		return err
	}
	_, err = e.Save(ctx, caller, draft, map[string]string{"action": action, "verdict": string(verdict)})
	return err
}

func (e *Editor) draftRule(
	ctx context.Context, caller *policy.Caller, projectName, actionName string, verdict policy.Verdict,
) (*manifest.Draft, error) {
	p, err := e.projects.OpenAsAdmin(caller, projectName, "change its rules")
	if err != nil {
		return nil, err
	}
	if !slices.Contains([]policy.Verdict{policy.AlwaysRun, policy.RequireApproval, policy.Block}, verdict) {
		return nil, errkind.Errorf(errkind.ErrInvalid, "%.40q is not a verdict: use always_run, require_approval or block", verdict)
	}
	c, action, err := e.actions.find(ctx, caller, p.Project, actionName)
	if err != nil {
		return nil, err
	}
	var known []policy.Action
	for _, set := range e.actions.pool.OpenActionSetsAt(c).WithStored(c) {
		known = append(known, set.Matchable()...)
	}
	known = append(known, action.Action)
	standIn, _ := c.StandIn(caller)
	if verdict == policy.AlwaysRun && action.Reads() {
		// A rule that allowed the read would also end the default's hold on outside addresses. So it is left to the default if it can be.
		if lifted, err := p.LiftRule(c.Slug, action.Name, known...); err == nil {
			decision, _ := lifted.Manifest.Rules.For(action.Action).Usual(standIn)
			if decision.Verdict == policy.AlwaysRun && decision.Source == policy.SourceDefaultMode {
				return lifted, nil
			}
		}
	}
	draft, err := p.SetRule(c.Slug, action.Name, verdict, known...)
	if err != nil {
		return nil, refusedDraft(err)
	}

	// The new rule goes among the connector's own, so one of the project's would come before it.
	decision, _ := draft.Manifest.Rules.For(action.Action).Usual(standIn)
	if decision.Source == policy.SourceReadOnly {
		return nil, errkind.Errorf(
			errkind.ErrConflict,
			"%s is read-only, so nothing was changed: turn that off in its settings first",
			c.Slug,
		)
	}
	overruled := decision.Source == policy.SourceProject || decision.Source == policy.SourceConnector && decision.Verdict != verdict
	if overruled {
		return nil, errkind.Errorf(errkind.ErrConflict,
			"the rule at %s comes first and would still decide %s, so nothing was changed: edit that rule in the file",
			decision.Rule, action.FullName)
	}
	return draft, nil
}

// An AllowDraft is the change that "Approve and always allow" would make.
type AllowDraft struct {
	*manifest.Draft
	// BrokenTests holds the manifest's tests that pass now, and would fail after it.
	BrokenTests []manifest.TestResult
}

var errCannotSaveRule = errkind.Errorf(errkind.ErrConflict,
	"the manifest cannot be changed from here, so nothing was done: approve the call, and commit the rule yourself")

// CheckMayAlwaysAllow refuses unless the caller is an admin who could approve a request alone,
// and no other replica shares the manifest. It drafts nothing.
func (e *Editor) CheckMayAlwaysAllow(caller *policy.Caller, a *inbox.Approval) error {
	switch {
	case !a.CanDecide || !e.projects.Named(a.Project).ManagedBy(caller):
		return errkind.Errorf(errkind.ErrForbidden, "Only an admin who can approve this request can always allow its action.")
	case !approval.OneDecides(a.Demands):
		return errkind.Errorf(errkind.ErrForbidden, "This call needs named approvers or several approvals, which cannot be waived here.")
	case a.NeedsPasskey():
		return errkind.Errorf(errkind.ErrForbidden, "This call needs a passkey, which cannot be waived here.")
	case e.opts.SharedManifest:
		return errCannotSaveRule
	}
	return nil
}

// DraftAlwaysAllow drafts the rule under which a pending request's action would run unasked. It refuses unless
// the caller could approve the request alone, the same call would really run under the draft, and the draft can be saved.
func (e *Editor) DraftAlwaysAllow(ctx context.Context, caller *policy.Caller, id string) (*AllowDraft, error) {
	a, err := e.inbox.FindPending(ctx, caller, id)
	if err != nil {
		return nil, err
	}
	if err := e.CheckMayAlwaysAllow(caller, a); err != nil {
		return nil, err
	}
	held, err := e.broker.Recheck(project.WithoutWaiting(ctx), a.Request)
	if void, ok := errors.AsType[broker.VoidError](err); ok {
		return nil, errkind.Errorf(errkind.ErrConflict, "This request can no longer be approved, because %s.", void)
	}
	if err != nil {
		return nil, err
	}

	c := held.Connector
	known := held.Connection.Actions(c).Matchable()
	draft, err := c.Project.SetRule(c.Slug, held.Action.Name, policy.AlwaysRun, known...)
	if err != nil {
		return nil, errkind.Errorf(errkind.ErrConflict, "The rule cannot be written: %v.", err)
	}
	underDraft := func(action *project.Action) *policy.ActionRules { return draft.Manifest.Rules.For(action.Action) }
	decision, misread := held.Arguments.Decide(held.Caller, held.Action, held.Memory, underDraft)
	if misread != nil || decision.Verdict != policy.AlwaysRun {
		return nil, errkind.Errorf(errkind.ErrConflict, "A rule for this action would have no effect on this call: an earlier rule "+
			"holds it, another action that sends the same request is held, or a change waits for an admin.")
	}
	if !draft.Writable() {
		return nil, errCannotSaveRule
	}
	broken := draft.Manifest.TestsBrokenSince(c.Project.Manifest, map[string][]policy.Action{c.Slug: known})
	return &AllowDraft{Draft: draft, BrokenTests: broken}, nil
}

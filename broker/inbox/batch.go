package inbox

import (
	"context"
	"errors"
	"slices"

	"gatehouse/broker/approval"
	"gatehouse/internal/callstatus"
	"gatehouse/internal/errkind"
	"gatehouse/internal/store"
	"gatehouse/policy"
)

const (
	// MaxBatch is how many requests a batch's page shows, and one decision covers.
	MaxBatch = 200
	// maxBatchArguments is the size of the largest arguments that a batch's page shows whole.
	maxBatchArguments = 4 << 10
	// maxBatchCall is more than such arguments take when they are stored, with the model's reason and what notices may show.
	maxBatchCall = 64 << 10
)

// Batch returns the pending requests of a batch that the viewer may decide, oldest first, and how many there are in all. A request
// has its Args and Reason only if those are small enough to be shown among the others. Any other must be decided on its own page.
func (in *Inbox) Batch(ctx context.Context, viewer *policy.Caller, batch approval.BatchID) (shown []*Approval, total int, _ error) {
	if err := in.Queue.CatchUp(ctx); err != nil {
		return nil, 0, err
	}
	decidable := in.Decidable(viewer, batch)
	shown = decidable[:min(len(decidable), MaxBatch)]
	for _, a := range shown {
		held, err := in.readIfSmall(ctx, a.Request)
		if err != nil {
			return nil, 0, err
		}
		a.Args = held.Args
		a.Reason = held.Reason
	}
	return shown, len(decidable), nil
}

// Decidable returns, without I/O, the pending requests of a batch that the viewer may decide, oldest first.
func (in *Inbox) Decidable(viewer *policy.Caller, batch approval.BatchID) []*Approval {
	return slices.DeleteFunc(in.viewAll(viewer, in.Queue.PendingIn(batch)), func(a *Approval) bool { return !a.CanDecide })
}

// readIfSmall returns a request's call, or the zero HeldCall if that is too large for a batch's page or is gone.
func (in *Inbox) readIfSmall(ctx context.Context, r *approval.Request) (HeldCall, error) {
	if r.CallSize > maxBatchCall {
		return HeldCall{}, nil
	}
	held, err := in.readCall(ctx, r)
	if errors.Is(err, store.ErrNotFound) || len(held.Args) > maxBatchArguments {
		return HeldCall{}, nil
	}
	return held, err
}

// CheckChoice checks the ids that a person has ticked on a batch's page, and returns them oldest first.
// It refuses them all unless each is one that the page could have offered to that person.
func (in *Inbox) CheckChoice(ctx context.Context, person *policy.Caller, batch approval.BatchID, ids []string) ([]string, error) {
	ids = slices.Compact(slices.Sorted(slices.Values(ids)))
	switch {
	case len(ids) == 0:
		return nil, errkind.Errorf(errkind.ErrInvalid, "No request was ticked, so nothing was done. Tick the ones that you mean.")
	case len(ids) > MaxBatch:
		return nil, errkind.Errorf(errkind.ErrInvalid, "One decision covers at most %d requests, so nothing was done.", MaxBatch)
	}
	var chosen []*approval.Request
	for _, id := range ids {
		a, err := in.Find(ctx, person, id)
		if err != nil {
			return nil, err
		}
		offered, err := in.couldOffer(ctx, person, batch, a)
		if err != nil {
			return nil, err
		}
		if !offered {
			return nil, errkind.Errorf(errkind.ErrForbidden,
				"The request %s cannot be decided on this page, so nothing was done. Look at the list as it is now, and try again.", id)
		}
		chosen = append(chosen, a.Request)
	}
	slices.SortFunc(chosen, approval.OldestFirst)
	for i, r := range chosen {
		ids[i] = r.ID
	}
	return ids, nil
}

// couldOffer reports whether a batch's page could have had a checkbox for a request. That may have been decided since.
func (in *Inbox) couldOffer(ctx context.Context, person *policy.Caller, batch approval.BatchID, a *Approval) (bool, error) {
	if a.Batch() != batch || person.NeedsConfirmation || in.DemandsMet(person, a.Request) == nil {
		return false, nil
	}
	if a.Status != callstatus.Pending {
		return true, nil
	}
	held, err := in.readIfSmall(ctx, a.Request)
	return held.Args != nil, err
}

// DenyBatch denies, with one note, those of some requests of a batch that are still pending.
// It counts the ones that are then denied, and the ones that had been approved meanwhile.
func (in *Inbox) DenyBatch(
	ctx context.Context, person *policy.Caller, batch approval.BatchID, ids []string, note string,
) (denied, late int, _ error) {
	ordered, err := in.CheckChoice(ctx, person, batch, ids)
	if err != nil {
		return 0, 0, err
	}
	for _, id := range ordered {
		err := in.Deny(context.WithoutCancel(ctx), person, id, note)
		if err != nil && !errors.Is(err, errkind.ErrConflict) {
			return 0, 0, err
		}
	}
	requests, err := in.Queue.GetAll(ctx, ordered)
	if err != nil {
		return 0, 0, err
	}
	for _, r := range requests {
		if r.Status == callstatus.Denied {
			denied++
		} else if r.WasApproved() {
			late++
		}
	}
	return denied, late, nil
}

// LeaveUnticked notes that a person saw these requests of a batch and did not tick them, so that they start unticked from now on.
func (in *Inbox) LeaveUnticked(ctx context.Context, person *policy.Caller, batch approval.BatchID, ids []string) error {
	for _, a := range in.Decidable(person, batch) {
		if a.Unticked || !slices.Contains(ids, a.ID) {
			continue
		}
		if err := in.Queue.MarkUnticked(ctx, a.ID); err != nil {
			return err
		}
	}
	return nil
}

// Progress is how far a run has come.
type Progress struct {
	approval.Run
	// Requests holds those of the run's requests that the viewer can still see, oldest first.
	Requests []*Approval
}

// Progress returns the viewer's own run on a batch: the one with this id, or else one that is going on. It is nil if there is none.
func (in *Inbox) Progress(ctx context.Context, viewer *policy.Caller, batch approval.BatchID, runID string) (*Progress, error) {
	isOwn := func(run *approval.Run) bool { return run.User == viewer.User && run.Batch == batch }
	active := in.Queue.ActiveRuns()
	if i := slices.IndexFunc(active, isOwn); runID == "" && i >= 0 {
		runID = active[i].ID
	}
	if runID == "" {
		return nil, nil
	}
	run, err := in.Queue.Run(ctx, runID)
	if errors.Is(err, store.ErrNotFound) || err == nil && !isOwn(&run) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	// The requests are read after the run, so that a run which has ended is never shown with requests from before that.
	requests, err := in.Queue.GetAll(ctx, run.Requests)
	if err != nil {
		return nil, err
	}
	return &Progress{Run: run, Requests: in.viewAll(viewer, requests)}, nil
}

// InRunsOf returns, without I/O, the ids of the requests that a person has approved in the runs that are going on.
func (in *Inbox) InRunsOf(person *policy.Caller) map[string]bool {
	ids := map[string]bool{}
	for _, run := range in.Queue.ActiveRuns() {
		for _, id := range run.Requests {
			ids[id] = ids[id] || run.User == person.User
		}
	}
	return ids
}

// CountVisible counts, without I/O, the pending requests of a batch that the viewer may see.
func (in *Inbox) CountVisible(viewer *policy.Caller, batch approval.BatchID) int {
	return len(in.viewAll(viewer, in.Queue.PendingIn(batch)))
}

package broker

import (
	"context"
	"errors"
	"net/http"
	"sync"
	"time"

	"gatehouse/broker/approval"
	"gatehouse/internal/callstatus"
	"gatehouse/internal/errkind"
	"gatehouse/internal/httperr"
	"gatehouse/internal/store"
	"gatehouse/policy"
)

// watchEvery is how often a run looks at a request that another tab or replica is running.
const watchEvery = 50 * time.Millisecond

// ApproveBatch approves some requests of a batch, one at a time and oldest first, each as Approve does. The first that does
// not end ok stops the run, and the rest stay pending. It returns the id of the run at once, and that goes on by itself.
// If any of them needs a passkey, one answer confirms them all, as [Terms.PasskeyAnswer] does one.
func (b *Broker) ApproveBatch(
	ctx context.Context, person *policy.Caller, batch approval.BatchID, ids []string, passkeyAnswer string,
) (runID string, _ error) {
	if person.TokenID != "" {
		return "", errkind.Errorf(errkind.ErrForbidden, "A token cannot approve. Open %s in a browser.", b.Inbox.BatchURL(batch))
	}
	ordered, err := b.Inbox.CheckChoice(ctx, person, batch, ids)
	if err != nil {
		return "", err
	}
	terms, err := b.confirm(ctx, person, ordered, Terms{PasskeyAnswer: passkeyAnswer})
	if err != nil {
		return "", err
	}
	run := &batchRun{broker: b, person: person, passkey: terms.passkey, Run: approval.NewRun(batch, person.User, ordered)}
	isNew, err := b.runs.add(person.User, run.ID)
	if !isNew {
		return run.ID, err
	}
	err = b.Inbox.Queue.ForgetOldRuns(ctx, person.User)
	if err == nil {
		err = run.renewLease(ctx)
	}
	if err != nil {
		b.runs.remove(person.User, run.ID)
		return "", err
	}
	b.approved.Go(func() {
		defer b.runs.remove(person.User, run.ID)
		run.run()
	})
	return run.ID, nil
}

// A batchRun works through an approval.Run. Several may work on the same requests, from two tabs or two
// replicas. Only one of them starts each request, and the others wait for it to end, so the order holds.
type batchRun struct {
	approval.Run
	broker *Broker
	person *policy.Caller
	// passkey is the id of the passkey that confirmed the run, or "".
	passkey string
	// next is the index of the first request that has not been seen to end ok.
	next int
}

// errNotOK stops a run at a request that ended in any other way than ok.
var errNotOK = errors.New("the request did not end ok")

func (r *batchRun) renewLease(ctx context.Context) error {
	leased := r.Run
	leased.Until = time.Now().Add(approval.RunLease)
	return r.broker.Inbox.Queue.SaveRun(ctx, leased)
}

// run approves the requests while it keeps the lease, and then saves how that ended.
func (r *batchRun) run() {
	b := r.broker
	finished := make(chan struct{})
	var renewing sync.WaitGroup
	renewing.Go(func() {
		for {
			select {
			case <-finished:
				return
			case <-time.After(approval.RunLease / 4):
				_ = r.renewLease(b.life) // At worst, pages show the requests as waiting too early.
			}
		}
	})
	err := r.approveAll(b.accepting)
	close(finished)
	renewing.Wait()

	if err != nil {
		r.StoppedAt = r.Requests[r.next]
		r.Problem = r.describe(err)
	}
	if err := b.Inbox.Queue.SaveRun(store.WithNeed(context.WithoutCancel(b.life), store.Urgent), r.Run); err != nil {
		b.Log.Error().Err(err).Msg("could not store how a batch ended")
	}
}

// describe words for the approver why the run stopped.
func (r *batchRun) describe(err error) string {
	answer := httperr.Of(err)
	switch {
	case errors.Is(err, errNotOK):
		return ""
	case r.broker.accepting.Err() != nil:
		return "Gatehouse was shut down."
	case answer.Status == http.StatusInternalServerError:
		r.broker.Log.Error().Err(err).Msg("a batch stopped")
		return "Gatehouse could not use its store."
	}
	return answer.Message
}

// approveAll runs the requests in order. Once one of them has to wait for another approver, it
// still casts the person's vote on each later one, unless that vote would start it out of turn.
func (r *batchRun) approveAll(ctx context.Context) error {
	for later := 1; ; later++ {
		if err := r.advance(ctx); err != nil {
			return err
		}
		later = max(later, r.next+1)
		if later >= len(r.Requests) {
			return nil
		}
		if err := r.vote(ctx, r.Requests[later], false); err != nil {
			return err
		}
	}
}

// advance runs requests until there are no more, or the next one has to wait for another approver.
func (r *batchRun) advance(ctx context.Context) error {
	for ; r.next < len(r.Requests); r.next++ {
		id := r.Requests[r.next]
		if err := r.vote(ctx, id, true); err != nil {
			return err
		}
		status, err := r.statusOnceIdle(ctx, id)
		switch {
		case err != nil:
			return err
		case status == callstatus.Pending:
			return nil
		case status != callstatus.OK:
			return errNotOK
		}
	}
	return nil
}

// vote approves one request for the person as they are now, unless it has left pending or they have approved it already.
func (r *batchRun) vote(ctx context.Context, id string, mayStart bool) error {
	b := r.broker
	if err := ctx.Err(); err != nil {
		return err
	}
	person, active := b.Current(r.person)
	if !active || person.Epoch != r.person.Epoch {
		return errkind.Errorf(errkind.ErrForbidden, "The approver's access has ended.")
	}
	a, err := b.Inbox.Find(ctx, person, id)
	if err != nil {
		return err
	}
	if a.Status != callstatus.Pending || a.VotedBy(person.User) {
		return nil
	}
	if !a.CanDecide {
		return errkind.Errorf(errkind.ErrForbidden, "%s", a.WhyNot)
	}
	started, err := b.castVote(ctx, person, a.Request, Terms{passkey: r.passkey, mayNotStart: !mayStart})
	if started != nil {
		b.runApproved(started)
	}
	if errors.Is(err, approval.ErrMoved) {
		return nil
	}
	return err
}

// statusOnceIdle waits while a request is running, and returns its status then.
func (r *batchRun) statusOnceIdle(ctx context.Context, id string) (callstatus.Status, error) {
	for {
		request, err := r.broker.Inbox.Queue.Get(context.WithoutCancel(ctx), id)
		if err != nil {
			return "", err
		}
		if request.Status != callstatus.Running {
			return request.Status, nil
		}
		select {
		case <-ctx.Done():
			return "", ctx.Err()
		case <-time.After(watchEvery):
		}
	}
}

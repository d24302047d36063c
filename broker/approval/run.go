package approval

import (
	"context"
	"crypto/sha256"
	"encoding/base32"
	"fmt"
	"slices"
	"time"

	"gatehouse/internal/store"
)

const (
	// RunLease is how long a Run counts as going on after it was last saved. Its process saves it more often than that.
	RunLease = 4 * time.Second
	// runRetention is how long a Run can be looked at after it was last saved.
	runRetention = 15 * time.Minute
)

// A Run is a person's approval of several requests of a batch, which one process is working through.
//
// It only tells pages and clients what is going on. Its requests stay pending until their turn comes,
// and nothing is ever sent on the word of a stored Run. So after a crash they are simply still waiting.
type Run struct {
	ID    string  `json:"id"`
	Batch BatchID `json:"batch"`
	// User is the id of the person who approved.
	User string `json:"user"`
	// Requests holds ids, oldest first.
	Requests []string `json:"requests"`
	// Until is when the lease lapses. It is zero once the run has ended in an orderly way.
	Until time.Time `json:"until,omitzero"`
	// StoppedAt is the request at which the run stopped early. Problem says why, unless that request's own status does.
	StoppedAt string `json:"stopped_at,omitempty"`
	Problem   string `json:"problem,omitempty"`
}

// NewRun returns a run that has not been saved. The same approval by the same person has the same id.
func NewRun(batch BatchID, user string, requests []string) Run {
	sum := sha256.Sum256(fmt.Append(nil, user, requests))
	return Run{ID: base32.StdEncoding.EncodeToString(sum[:15]), Batch: batch, User: user, Requests: requests}
}

// Active reports whether a process is still working through the run.
func (run *Run) Active() bool { return time.Now().Before(run.Until) }

// Interrupted reports whether the run's process died.
func (run *Run) Interrupted() bool { return !run.Until.IsZero() && !run.Active() }

// SaveRun stores a run as it now is.
func (q *Queue) SaveRun(ctx context.Context, run Run) error {
	_, err := q.runs.Update(ctx, run.ID, func(row *store.Row[Run]) error {
		row.Value = run
		row.Expires = time.Now().Add(runRetention)
		return nil
	})
	return err
}

// ForgetOldRuns deletes a person's runs that are over, once there are many of them.
func (q *Queue) ForgetOldRuns(ctx context.Context, user string) error {
	const many = 50
	var over []string
	for id, run := range q.runs.All() {
		if run.User == user && !run.Active() {
			over = append(over, id)
		}
	}
	if len(over) < many {
		return nil
	}
	for _, id := range over {
		if err := q.runs.Delete(ctx, id); err != nil {
			return err
		}
	}
	return nil
}

// Run returns a run from the store.
func (q *Queue) Run(ctx context.Context, id string) (Run, error) { return q.runs.Get(ctx, id) }

// ActiveRuns returns, without I/O, the runs that are going on.
func (q *Queue) ActiveRuns() (active []*Run) {
	for _, run := range q.runs.All() {
		if run.Active() {
			active = append(active, run)
		}
	}
	return active
}

// IsQueued reports, without I/O, whether a pending request has its last approval in a run, and only waits for its turn.
func (q *Queue) IsQueued(r *Request) bool {
	return r.NeedsOneMoreVote() && slices.ContainsFunc(q.ActiveRuns(), func(run *Run) bool {
		return !r.VotedBy(run.User) && slices.Contains(run.Requests, r.ID)
	})
}

// abandonRuns ends the leases of all runs. It is for the start of a process that shares its store with no other.
func (q *Queue) abandonRuns(ctx context.Context) error {
	for _, run := range q.ActiveRuns() {
		lapsed := *run
		lapsed.Until = time.Now()
		if err := q.SaveRun(store.WithNeed(ctx, store.Urgent), lapsed); err != nil {
			return err
		}
	}
	return nil
}

package approval

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"gatehouse/internal/callstatus"
	"gatehouse/internal/seal"
	"gatehouse/internal/store"
)

const (
	// ReplayWindow is how long after a request ends it can stand for the same call.
	ReplayWindow = 10 * time.Minute
	// retention is the longest that an ended request, its call and its result are kept.
	// Its audit record stays.
	retention = 7 * 24 * time.Hour
)

// The limits that apply where Options leaves one at zero.
const (
	DefaultMaxBytes  = 200_000_000
	DefaultMaxWaits  = 2048
	DefaultMaxSent   = 5000
	DefaultMaxUnsent = 1000
)

// The kinds of record that this package keeps.
const (
	requestKind = "approval"
	latestKind  = "approval_latest"
	callKind    = "approval_call"
	resultKind  = "approval_result"
	editKind    = "approval_edit"
	runKind     = "approval_run"
)

var (
	// ErrTooMany means that the caller has the most pending requests allowed.
	ErrTooMany = errors.New("too many pending requests")
	// ErrTooLarge means that a call does not fit beside the caller's pending and running ones.
	ErrTooLarge = errors.New("too many bytes of open requests")
	// ErrMoved means that the request is no longer in the state that the change needs.
	ErrMoved = errors.New("the request has moved on")
)

// Options configure a Queue.
type Options struct {
	// MaxPending bounds one caller's pending requests in a project.
	MaxPending int
	// MaxBytes bounds the calls and results that are stored for one caller. Only the newest result can go past it.
	MaxBytes int64
	// MaxSent bounds one caller's ended requests that may have run, and MaxUnsent their others.
	// They are counted apart, so that no flood of cancelled calls pushes out one that ran.
	MaxSent, MaxUnsent int
	// MaxWaits bounds one caller's open waits in this process.
	MaxWaits int
	// Ended puts on record a request that ended other than by Finish. It is called in the
	// process that ends it, and, if that fails or dies, by some Sweep until it succeeds.
	Ended func(*Request) error
	// ValidVotes, if set, returns those of a pending request's votes that still count.
	// It may be called more than once, and must have no effect.
	ValidVotes func(*Request) []Vote
	// Receivers, if set, names those who are owed a notice of a request that is
	// being made or ended. It may be called more than once, and must have no effect.
	Receivers func(*Request) []string
}

// A Queue holds the requests.
type Queue struct {
	opts     Options
	store    store.Store
	requests *store.Mirror[Request]
	// latest maps a fingerprint to its newest request. Writing it is what makes a request exist.
	latest                *store.Table[string]
	calls, edits, results bodyTable
	runs                  *store.Mirror[Run]

	// turns holds a *sync.Mutex for each holder.
	turns sync.Map

	index    *index
	watchers watchers

	mu   sync.Mutex
	owed chan struct{}
}

// Open loads the queue.
func Open(ctx context.Context, s store.Store, key *seal.Key, opts Options) (*Queue, error) {
	opts.MaxBytes = cmp.Or(opts.MaxBytes, DefaultMaxBytes)
	opts.MaxSent = cmp.Or(opts.MaxSent, DefaultMaxSent)
	opts.MaxUnsent = cmp.Or(opts.MaxUnsent, DefaultMaxUnsent)
	opts.MaxWaits = cmp.Or(opts.MaxWaits, DefaultMaxWaits)
	requests, err := store.NewMirror[Request](ctx, s, requestKind)
	if err != nil {
		return nil, err
	}
	runs, err := store.NewMirror[Run](ctx, s, runKind)
	if err != nil {
		requests.Close()
		return nil, err
	}
	q := &Queue{
		opts: opts, store: s, requests: requests, runs: runs, index: newIndex(), owed: make(chan struct{}),
		latest:   store.NewTable[string](s, latestKind),
		calls:    bodyTable{s, key, callKind},
		edits:    bodyTable{s, key, editKind},
		results:  bodyTable{s, key, resultKind},
		watchers: watchers{byRequest: map[string]map[chan struct{}]bool{}, byHolder: map[holder]int{}},
	}
	requests.Observe(q.changed)
	var stored []*Request
	for _, r := range requests.All() {
		stored = append(stored, r)
	}
	// In this order each joins its timelines at or near their ends.
	slices.SortFunc(stored, func(a, b *Request) int { return cmp.Or(a.Ended.Compare(b.Ended), a.Created.Compare(b.Created)) })
	for _, r := range stored {
		q.index.follow(requests, r.ID)
	}
	return q, nil
}

// changed takes in a request's new state, which is nil once it is gone.
func (q *Queue) changed(id string, _, r *Request) {
	q.index.follow(q.requests, id)
	if r == nil || r.Status.Ended() {
		q.watchers.wake(id)
	}
	if r != nil && len(r.Owed) > 0 {
		q.mu.Lock()
		defer q.mu.Unlock()
		close(q.owed)
		q.owed = make(chan struct{})
	}
}

// Close stops following the store.
func (q *Queue) Close() {
	q.requests.Close()
	q.runs.Close()
}

// CatchUp returns once the lists show what other replicas have stored so far.
func (q *Queue) CatchUp(ctx context.Context) error {
	return errors.Join(q.runs.CatchUp(ctx), q.requests.CatchUp(ctx))
}

// Changed returns a channel that is closed at the next change to a request that holds a notice.
func (q *Queue) Changed() <-chan struct{} {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.owed
}

// Get returns a request from the store, ending it first if its time has passed.
func (q *Queue) Get(ctx context.Context, id string) (*Request, error) {
	r, err := q.requests.Get(ctx, id)
	if err != nil {
		return nil, err
	}
	if r.overdue(time.Now()) == "" {
		return &r, nil
	}
	settled, err := q.move(ctx, id, r.Status, nil)
	if errors.Is(err, ErrMoved) {
		return settled, nil
	}
	return settled, err
}

// ErrLeftBehind means that Hold failed, and could not take back what it may have stored. The request may be pending.
var ErrLeftBehind = errors.New("the request may have been stored")

// Hold returns the request that stands for this call already, as Answering does. Failing that it calls record, makes
// room by dropping the caller's oldest ended requests, stores r with its call, and returns r. It returns ErrTooMany or
// ErrTooLarge if there can be no room, which is before it calls record unless another process took the room meanwhile.
func (q *Queue) Hold(ctx context.Context, r *Request, call []byte, again bool, record func() error) (*Request, error) {
	endTurn := q.takeTurn(r.holder())
	defer endTurn()
	last, earlier, err := q.newest(ctx, r.Fingerprint, again)
	if earlier != nil || err != nil {
		return earlier, err
	}
	r.CallSize = int64(len(call))
	if err := q.checkRoom(ctx, r); err != nil {
		return nil, err
	}
	if err := record(); err != nil {
		return nil, err
	}
	ctx = context.WithoutCancel(ctx)
	if err := q.trim(ctx, r, r.size()); err != nil {
		return nil, err
	}
	rival, err := q.add(ctx, r, call, last)
	if err == nil {
		return r, nil
	}
	undo := errors.Join(q.requests.Delete(ctx, r.ID), q.calls.delete(ctx, r.ID))
	if undo != nil {
		return nil, errors.Join(ErrLeftBehind, err, undo)
	}
	if !errors.Is(err, ErrMoved) {
		return nil, err
	}
	return q.Get(ctx, rival)
}

// add stores r as the successor of last. If another process was quicker,
// it returns ErrMoved and the id of that one's request. After any error r must be deleted.
func (q *Queue) add(ctx context.Context, r *Request, call []byte, last string) (rival string, err error) {
	kept := r.Expires.Add(retention)
	if err := q.calls.create(ctx, r.ID, callContext(r), call, kept); err != nil {
		return "", err
	}
	q.owe(r)
	if err := q.requests.Create(ctx, r.ID, *r, kept); err != nil {
		return "", err
	}
	// Processes do not take turns. Each looks again once its request is stored, so of any two the later sees both.
	if err := q.checkRoom(ctx, r); err != nil {
		return "", err
	}
	if err := q.trim(ctx, r, 0); err != nil {
		return "", err
	}
	return q.succeed(ctx, r.Fingerprint, last, r.ID, kept)
}

// succeed makes the request with this id the newest for a call, in place of last.
// If another has become that meanwhile, it returns ErrMoved and that one's id.
func (q *Queue) succeed(ctx context.Context, fingerprint, last, id string, kept time.Time) (rival string, err error) {
	_, err = q.latest.Update(ctx, fingerprint, func(row *store.Row[string]) error {
		rival = row.Value
		if row.Exists && rival != last {
			return ErrMoved
		}
		row.Value = id
		row.Expires = kept
		return nil
	})
	return rival, err
}

// A Ballot is a vote, and what goes with it if it is the last that the request needs.
type Ballot struct {
	Vote
	// Deadline is when the running request becomes unknown.
	Deadline time.Time
	// Edit is nil unless the approver has changed the arguments.
	Edit *Edit
	// MayNotStart withholds the vote if it would be the last.
	MayNotStart bool
}

// Approve adds a vote. The vote that meets the last demand makes the
// request running, and only its caller is told to run the call.
func (q *Queue) Approve(ctx context.Context, id string, ballot Ballot) (r *Request, run bool, err error) {
	if r, err = q.cancelStray(ctx, id); err != nil {
		return r, false, err
	}
	r, err = q.move(ctx, id, callstatus.Pending, func(r *Request) {
		if q.opts.ValidVotes != nil {
			r.Votes = q.opts.ValidVotes(r)
		}
		if r.VotedBy(ballot.User) {
			return
		}
		r.Votes = append(r.Votes, ballot.Vote)
		switch {
		case !r.satisfied():
		case ballot.MayNotStart:
			r.Votes = r.Votes[:len(r.Votes)-1]
		default:
			r.Status = callstatus.Running
			r.Deadline = ballot.Deadline
			r.Edit = ballot.Edit
			if ballot.Edit != nil {
				r.Likeness = ballot.Edit.Likeness
			}
		}
	})
	return r, err == nil && r.Status == callstatus.Running, err
}

// Deny ends a pending request on a person's word.
func (q *Queue) Deny(ctx context.Context, id, by, note string) (*Request, error) {
	return q.move(ctx, id, callstatus.Pending, func(r *Request) {
		r.Status = callstatus.Denied
		r.DeniedBy = by
		r.Note = note
	})
}

// Cancel ends a request in the given state whose call has not been sent.
func (q *Queue) Cancel(ctx context.Context, id string, from callstatus.Status, why string) (*Request, error) {
	return q.move(ctx, id, from, func(r *Request) {
		r.Status = callstatus.Cancelled
		r.Note = why
	})
}

// Finish stores the result of a running request, and ends it. The result is kept even if it
// does not fit beside the caller's open requests, until their next call or result needs the room.
func (q *Queue) Finish(ctx context.Context, r *Request, status callstatus.Status, reason string, result []byte) error {
	err := q.results.create(ctx, r.ID, resultContext(r), result, time.Now().Add(retention))
	if err != nil && !errors.Is(err, store.ErrConflict) {
		return err
	}
	size := int64(len(result))
	_, err = q.move(ctx, r.ID, callstatus.Running, func(r *Request) {
		r.Status = status
		r.EndReason = reason
		r.ResultSize = size
	})
	if errors.Is(err, ErrMoved) {
		err = cmp.Or(q.countLateResult(ctx, r.ID, size), err)
	}
	endTurn := q.takeTurn(r.holder())
	defer endTurn()
	// The end stands if any of this fails, and the caller's next hold makes up for it.
	if q.requests.CatchUp(ctx) == nil && q.measure(ctx, r.holder()) == nil {
		_ = q.trim(ctx, r, 0)
	}
	return err
}

// countLateResult counts a result that was stored after its request had ended without one.
func (q *Queue) countLateResult(ctx context.Context, id string, size int64) error {
	_, err := q.requests.Update(ctx, id, func(row *store.Row[Request]) error {
		if !row.Exists {
			return store.ErrNotFound
		}
		row.Value.ResultSize = size
		row.Value.Dropped = false
		return nil
	})
	return err
}

// move changes a request that is in the given state and not overdue. Otherwise it
// returns ErrMoved with the request as it stands, having ended an overdue one.
func (q *Queue) move(ctx context.Context, id string, from callstatus.Status, change func(*Request)) (*Request, error) {
	var found Request
	var late callstatus.Status
	r, err := q.requests.Update(context.WithoutCancel(ctx), id, func(row *store.Row[Request]) error {
		now := time.Now()
		found = row.Value
		late = row.Value.overdue(now)
		switch {
		case !row.Exists:
			return store.ErrNotFound
		case late != "":
			row.Value.Status = late
		case found.Status != from || change == nil:
			return ErrMoved
		default:
			change(&row.Value)
		}
		if row.Value.Status.Ended() {
			row.Value.Ended = now
			row.Expires = now.Add(retention)
			q.owe(&row.Value)
		}
		if late != "" || row.Value.Status == callstatus.Denied || row.Value.Status == callstatus.Cancelled {
			row.Value.RecordBy = now.Add(recordTime)
		}
		return nil
	})
	if err != nil {
		return &found, err
	}
	if !r.RecordBy.IsZero() {
		_ = q.record(ctx, &r) // the end stands, and Sweep tries again
	}
	if late != "" {
		return &r, ErrMoved
	}
	return &r, nil
}

// Sweep ends the requests whose time has passed, records the ends that nobody has, and forgets old requests.
func (q *Queue) Sweep(ctx context.Context) error {
	q.index.prune()
	now := time.Now()
	for _, r := range q.index.allUnsettled() {
		if r.overdue(now) != "" {
			if _, err := q.Get(ctx, r.ID); err != nil && !errors.Is(err, store.ErrNotFound) {
				return err
			}
		}
		if r.unrecorded(now) {
			if err := q.takeOver(ctx, r.ID); err != nil {
				return err
			}
		}
	}
	return q.forgetOld(ctx, now)
}

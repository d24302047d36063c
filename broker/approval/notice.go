package approval

import (
	"context"
	"errors"
	"slices"
	"time"

	"gatehouse/internal/store"
)

// A Notice is word that a receiver is owed. It is stored in its request, by the
// write that makes or ends that, so no crash can come between the two.
type Notice struct {
	Receiver string `json:"receiver"`
	// Ended tells the notice of the request's end from that of its making.
	Ended bool `json:"ended,omitzero"`
	// Refusals counts the attempts that the receiver turned down, and Due is the time of the next.
	Refusals int       `json:"refusals,omitzero"`
	Due      time.Time `json:"due,omitzero"`
	// Alone is set once the receiver has refused the notice together with others.
	Alone bool `json:"alone,omitzero"`
}

// A DueNotice is a notice that may be tried now, with its request.
type DueNotice struct {
	Notice
	Request *Request
}

// A receiver is one of a project's, by name.
type receiver struct{ project, name string }

// Happened returns the time of what a notice tells of.
func (r *Request) Happened(n Notice) time.Time {
	if n.Ended {
		return r.Ended
	}
	return r.Created
}

// nextNotice returns the first notice that a receiver is owed, so that a request's end is never told before its making.
func (r *Request) nextNotice(receiver string) Notice {
	for _, n := range r.Owed {
		if n.Receiver == receiver {
			return n
		}
	}
	return Notice{}
}

// OldestDue returns, without I/O, the notice to try next for one of a project's receivers. The request is nil if none is due.
func (q *Queue) OldestDue(project, name string) (r *Request, n Notice) {
	q.index.mu.RLock()
	defer q.index.mu.RUnlock()
	owing := q.index.owing[receiver{project, name}]
	if owing == nil {
		return nil, n
	}
	now := time.Now()
	r = owing.oldest(func(r *Request) bool {
		n = r.nextNotice(name)
		return !n.Due.After(now)
	})
	return r, n
}

// AllDue returns, without I/O, each request's next notice for one of a project's receivers, if it is due. The oldest is first.
func (q *Queue) AllDue(project, name string) (due []DueNotice) {
	q.index.mu.RLock()
	defer q.index.mu.RUnlock()
	owing := q.index.owing[receiver{project, name}]
	if owing == nil {
		return nil
	}
	now := time.Now()
	for r := range owing.newestFirst() {
		n := r.nextNotice(name)
		if !n.Due.After(now) {
			due = append(due, DueNotice{Notice: n, Request: r})
		}
	}
	slices.Reverse(due)
	return due
}

// owe adds the notices for the status that r has just been given.
func (q *Queue) owe(r *Request) {
	if q.opts.Receivers == nil {
		return
	}
	for _, name := range q.opts.Receivers(r) {
		r.Owed = append(r.Owed, Notice{Receiver: name, Ended: r.Status.Ended()})
	}
}

// Delivered takes a notice off its request.
func (q *Queue) Delivered(ctx context.Context, id string, n Notice) error {
	return q.replaceNotice(ctx, id, n)
}

// Postpone counts a refusal of a notice, and sets the time of its next attempt.
func (q *Queue) Postpone(ctx context.Context, id string, n Notice, due time.Time) error {
	n.Refusals++
	n.Due = due
	return q.replaceNotice(ctx, id, n, n)
}

// replaceNotice puts other notices, or none, in place of one. It does nothing if that one is gone.
func (q *Queue) replaceNotice(ctx context.Context, id string, old Notice, with ...Notice) error {
	_, err := q.requests.Update(ctx, id, func(row *store.Row[Request]) error {
		i := slices.IndexFunc(row.Value.Owed, old.Is)
		if i < 0 {
			return store.ErrNotFound
		}
		row.Value.Owed = slices.Replace(row.Value.Owed, i, i+1, with...)
		return nil
	})
	if errors.Is(err, store.ErrNotFound) {
		return nil
	}
	return err
}

// Is reports whether two notices of one request are the same, whatever their attempts.
func (n Notice) Is(other Notice) bool { return n.Receiver == other.Receiver && n.Ended == other.Ended }

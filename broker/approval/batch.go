package approval

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/base32"
	"errors"
	"slices"
	"strings"

	"gatehouse/internal/callstatus"
	"gatehouse/internal/store"
	"gatehouse/policy"
)

// A BatchID names the requests of one client: one caller, through one token. It is in the link to their page, and is no secret.
type BatchID string

// BatchOf returns the batch that a client's requests are in.
func BatchOf(client *policy.Caller) BatchID {
	sum := sha256.Sum256([]byte(client.User + "/" + client.Agent + "/" + client.TokenID))
	return BatchID(base32.StdEncoding.EncodeToString(sum[:15]))
}

// Batch returns the batch that the request is in.
func (r *Request) Batch() BatchID { return BatchOf(&r.Caller) }

// CountPending returns, without I/O, how many requests of a batch are pending.
func (q *Queue) CountPending(batch BatchID) int {
	q.index.mu.RLock()
	defer q.index.mu.RUnlock()
	return len(q.index.pending[batch])
}

// PendingIn returns, without I/O, the pending requests of a batch, oldest first.
func (q *Queue) PendingIn(batch BatchID) []*Request {
	q.index.mu.RLock()
	defer q.index.mu.RUnlock()
	var requests []*Request
	for _, r := range q.index.pending[batch] {
		requests = append(requests, r)
	}
	slices.SortFunc(requests, OldestFirst)
	return requests
}

// GetAll returns those of the requests with these ids that are still kept. It reads from the store only the ones that may have changed.
func (q *Queue) GetAll(ctx context.Context, ids []string) (found []*Request, _ error) {
	for _, id := range ids {
		if r, kept := q.requests.Lookup(id); kept && r.Status.Ended() {
			found = append(found, r)
			continue
		}
		r, err := q.Get(ctx, id)
		if errors.Is(err, store.ErrNotFound) {
			continue
		}
		if err != nil {
			return nil, err
		}
		found = append(found, r)
	}
	return found, nil
}

// MarkUnticked sets Unticked on a request, if that is still pending.
func (q *Queue) MarkUnticked(ctx context.Context, id string) error {
	_, err := q.move(ctx, id, callstatus.Pending, func(r *Request) { r.Unticked = true })
	if errors.Is(err, ErrMoved) {
		return nil
	}
	return err
}

// OldestFirst orders requests as they were made.
func OldestFirst(a, b *Request) int {
	return cmp.Or(a.Created.Compare(b.Created), strings.Compare(a.ID, b.ID))
}

// setPending adds a request to its batch if it is pending, or removes it.
func (x *index) setPending(r *Request, present bool) {
	if r.Status != callstatus.Pending {
		return
	}
	batch := r.Batch()
	if x.pending[batch] == nil {
		x.pending[batch] = map[string]*Request{}
	}
	setMember(x.pending[batch], r, present)
	if len(x.pending[batch]) == 0 {
		delete(x.pending, batch)
	}
}

package web

import (
	"fmt"

	"github.com/go-json-experiment/json"

	"gatehouse/broker/approval"
	"gatehouse/broker/inbox"
)

// statePath is what an open console tab asks every few seconds. The answer is small, and reads no call from the store.
const statePath = approvalsPath + "state"

// A liveState is what console.js needs to keep a tab up to date.
type liveState struct {
	// Waiting counts the requests that the person can decide. Newest is when the latest of them was made, in Unix milliseconds.
	Waiting int   `json:"waiting"`
	Newest  int64 `json:"newest"`
	// State is that of the request or the batch which the query names. A page is out of date if it was made with another.
	State string `json:"state"`
}

func (p *Pages) state(v *visit) error {
	person := v.session.Person
	var state liveState
	for _, a := range p.toDecide(person) {
		state.Waiting++
		state.Newest = a.Created.UnixMilli()
	}
	query := v.r.URL.Query()
	if id := query.Get("request"); id != "" {
		a, err := p.core.Inbox.Find(v.r.Context(), person, id)
		if err != nil {
			return err
		}
		state.State = p.requestState(a)
	}
	if batch := query.Get("batch"); batch != "" {
		decidable := p.core.Inbox.Decidable(person, approval.BatchID(batch))
		state.State = batchState(decidable[:min(len(decidable), inbox.MaxBatch)])
	}
	v.w.Header().Set("Content-Type", "application/json")
	_ = json.MarshalWrite(v.w, state) // It fails only when the browser has gone.
	return nil
}

// requestState starts with the status, which console.js reads.
func (p *Pages) requestState(a *inbox.Approval) string {
	return fmt.Sprint(a.Status, " ", len(a.Votes), " ", p.badge(a).Tone)
}

// batchState takes the requests oldest first. Any that arrives changes the last, and otherwise any that leaves changes the count.
func batchState(requests []*inbox.Approval) string {
	if len(requests) == 0 {
		return "0"
	}
	return fmt.Sprint(len(requests), " ", requests[len(requests)-1].ID)
}

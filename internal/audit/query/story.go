package query

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"time"

	"gatehouse/internal/audit"
	"gatehouse/internal/callstatus"
)

const (
	// storyCandidates allows for the index having only a checksum of each id, by which a few other calls may be found too.
	storyCandidates = 8
	maxVotes        = 1000
)

// A Story is a call joined with its outcome and its rule, and the records that it was joined
// from: the call as it was decided, and then each outcome.
type Story struct {
	Call  *audit.Entry   `json:"call"`
	Steps []*audit.Entry `json:"steps"`
	// Votes are the approvals of a held call, oldest first.
	Votes []Vote `json:"votes,omitempty"`
}

// A Vote is one person's approval.
type Vote struct {
	By   string    `json:"by"`
	Time time.Time `json:"time"`
	// Passkey is the id of the passkey that confirmed it, or "".
	Passkey string `json:"passkey,omitempty"`
}

// A Moment is either one of a story's steps, or else one of its votes.
type Moment struct {
	Time time.Time
	Step *audit.Entry
	// ApprovedBy is set if Step is nil, and Passkey is then as in [Vote].
	ApprovedBy, Passkey string
}

// Timeline returns the steps in their order, with each vote before the first outcome that is not older.
func (s Story) Timeline() (moments []Moment) {
	votes := s.Votes
	for i, step := range s.Steps {
		for ; i > 0 && len(votes) > 0 && !votes[0].Time.After(step.Time); votes = votes[1:] {
			moments = append(moments, Moment{Time: votes[0].Time, ApprovedBy: votes[0].By, Passkey: votes[0].Passkey})
		}
		moments = append(moments, Moment{Time: step.Time, Step: step})
	}
	for _, vote := range votes {
		moments = append(moments, Moment{Time: vote.Time, ApprovedBy: vote.By, Passkey: vote.Passkey})
	}
	return moments
}

// Story returns the call that the filter's ExecutionID names, or ErrNoCall.
func (r *Reader) Story(ctx context.Context, f Filter) (Story, error) {
	index, err := OpenIndex(ctx, r.log)
	if err != nil {
		return Story{}, fmt.Errorf("search the audit log: %w", err)
	}
	_, stories, err := r.search(ctx, index, f, hit{time: math.MaxInt64}, storyCandidates)
	if err != nil {
		return Story{}, fmt.Errorf("search the audit log: %w", err)
	}
	if len(stories) == 0 || f.ExecutionID == "" {
		return Story{}, ErrNoCall
	}
	story := stories[0]
	if story.Steps[0].Status == callstatus.PendingApproval {
		if story.Votes, err = r.votes(ctx, index, story); err != nil {
			return Story{}, fmt.Errorf("search the audit log: %w", err)
		}
	}
	if err := newRuleFinder(r.log).join(ctx, story.Call); err != nil {
		return Story{}, fmt.Errorf("read the call's rule: %w", err)
	}
	return story, nil
}

// votes returns a held call's votes. Each is an event, except the one that let the call run with no passkey: only its outcomes have that.
// Whoever may read a call may know who approved it, so the events are not narrowed to the reader's own.
func (r *Reader) votes(ctx context.Context, index *Index, story Story) (votes []Vote, _ error) {
	call := story.Call
	// The replica that took a vote may have a clock that is behind.
	onCall := Filter{VotesOn: call.ExecutionID, Since: call.Time.Add(-time.Hour)}
	events, _, err := r.search(ctx, index, onCall, hit{time: math.MaxInt64}, maxVotes)
	if err != nil {
		return nil, err
	}
	for _, e := range slices.Backward(events.Entries) {
		votes = append(votes, Vote{By: e.Caller, Time: e.Time, Passkey: e.Detail["passkey"]})
	}
	i := slices.IndexFunc(story.Steps, func(step *audit.Entry) bool { return len(step.ApprovedBy) > 0 })
	if i < 0 {
		return votes, nil
	}
	outcome := story.Steps[i]
	for n, name := range outcome.ApprovedBy {
		// The last approver may have an earlier event, for a vote that lapsed.
		var cast time.Time
		if n == len(outcome.ApprovedBy)-1 {
			cast = outcome.ApprovedAt
		}
		hasEvent := slices.ContainsFunc(votes, func(v Vote) bool { return v.By == name && !v.Time.Before(cast) })
		if !hasEvent {
			votes = append(votes, Vote{By: name, Time: cmp.Or(cast, outcome.Time)})
		}
	}
	slices.SortStableFunc(votes, func(a, b Vote) int { return a.Time.Compare(b.Time) })
	return votes, nil
}

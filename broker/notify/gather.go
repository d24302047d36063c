package notify

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"gatehouse/broker/approval"
	"gatehouse/internal/callstatus"
	"gatehouse/internal/store"
)

const (
	// A burst is over once its client has been quiet for quietPeriod. One that goes on is posted longestBurst after it began.
	quietPeriod  = 1500 * time.Millisecond
	longestBurst = 10 * time.Second
	// followUpInterval is the time from a post that gave a batch's link to the next about its holds, and between posts about its ends.
	followUpInterval = time.Minute
	// maxGathered bounds the requests that one post tells of, since each is read and written while other clients' notices wait.
	maxGathered = 200
)

// A burst is the notices that one Slack message tells of: those of one batch's holds, or of its ends, oldest first.
type burst struct {
	batch   approval.BatchID
	ended   bool
	notices []approval.DueNotice
}

// key names the burst's batch and kind in [receiverState.FollowUps].
func (b *burst) key() string { return string(b.batch) + "/" + eventType(b.ended) }

// gather sorts notices, which are oldest first, into bursts. Those that must go alone come after all the others.
func gather(notices []approval.DueNotice) []*burst {
	var bursts, alone []*burst
	byKey := map[string]*burst{}
	for _, n := range notices {
		b := &burst{batch: n.Request.Batch(), ended: n.Ended, notices: []approval.DueNotice{n}}
		key := b.key()
		switch earlier := byKey[key]; {
		case n.Alone:
			alone = append(alone, b)
		case earlier == nil:
			byKey[key] = b
			bursts = append(bursts, b)
		case len(earlier.notices) < maxGathered:
			earlier.notices = append(earlier.notices, n)
		}
	}
	return append(bursts, alone...)
}

// pending counts the burst's requests that wait for a decision.
func (b *burst) pending() (count int) {
	for _, n := range b.notices {
		if n.Request.Status == callstatus.Pending {
			count++
		}
	}
	return count
}

// postAt returns when a burst is to be posted. It goes only by what is in the store, so every process agrees.
func (d *delivery) postAt(b *burst, state receiverState) time.Time {
	first := b.notices[0]
	last := b.notices[len(b.notices)-1]
	if first.Alone || len(b.notices) == maxGathered {
		return time.Time{}
	}
	over := slices.MinFunc([]time.Time{
		last.Request.Happened(last.Notice).Add(quietPeriod),
		first.Request.Happened(first.Notice).Add(longestBurst),
	}, time.Time.Compare)
	followUp := state.FollowUps[b.key()]
	if followUp.Before(over) || !b.ended && d.isUrgent(b, followUp) {
		return over
	}
	return followUp
}

// isUrgent reports whether holds cannot wait for the follow-up: nothing that approvers have
// been told of is left to bring them to the batch's page, or a request would be about to expire.
func (d *delivery) isUrgent(b *burst, followUp time.Time) bool {
	expiresSoon := func(n approval.DueNotice) bool { return n.Request.Expires.Before(followUp.Add(followUpInterval)) }
	return d.opts.Approvals.CountPending(b.batch) <= b.pending() || slices.ContainsFunc(b.notices, expiresSoon)
}

// deliverBurst makes one attempt at the oldest burst whose time has come, and reports whether another could follow at once.
func (d *delivery) deliverBurst(ctx context.Context) (more bool, _ error) {
	oldest, _ := d.opts.Approvals.OldestDue(d.to.project, d.to.Name)
	if oldest == nil {
		return false, nil
	}
	state, err := d.readState(ctx)
	if err != nil || !state.ready() {
		d.wakeAt(state.NotBefore)
		return false, err
	}
	b := d.nextBurst(state)
	if b == nil {
		return false, nil
	}
	if err := d.reread(ctx, b); err != nil || len(b.notices) == 0 {
		return false, err
	}
	args, err := d.burstArguments(ctx, b)
	if err != nil {
		return false, err
	}
	return d.takeTurn(ctx, state, func(state *receiverState) error {
		message := d.describe(b)
		f := d.to.post(ctx, d.opts.Guard, "", message.body(args))
		if d.to.Arguments && f.isMalformed() {
			// What the caller wrote must not keep approvers from hearing of the calls.
			f = d.to.post(ctx, d.opts.Guard, "", message.body(nil))
		}
		if f != nil && ctx.Err() != nil {
			return ctx.Err() // A shutdown is not the receiver's failure.
		}
		if f == nil && (b.ended || message.batchURL != "") {
			state.putOffFollowUp(b.key())
		}
		return d.saveBurstOutcome(context.WithoutCancel(ctx), state, b, f)
	})
}

// nextBurst returns the first burst whose time has come. If there is none, it asks to be woken for the soonest.
func (d *delivery) nextBurst(state receiverState) *burst {
	var times []time.Time
	for _, b := range gather(d.opts.Approvals.AllDue(d.to.project, d.to.Name)) {
		at := d.postAt(b, state)
		if !at.After(time.Now()) {
			return b
		}
		times = append(times, at)
	}
	if len(times) > 0 {
		d.wakeAt(slices.MinFunc(times, time.Time.Compare))
	}
	return nil
}

// reread gives a burst its requests as the store has them now, less any whose notice another process has just delivered.
func (d *delivery) reread(ctx context.Context, b *burst) error {
	var owed []approval.DueNotice
	for _, n := range b.notices {
		r, err := d.opts.Approvals.Get(ctx, n.Request.ID)
		if errors.Is(err, store.ErrNotFound) {
			continue
		}
		if err != nil {
			return err
		}
		if slices.ContainsFunc(r.Owed, n.Is) {
			owed = append(owed, approval.DueNotice{Request: r, Notice: n.Notice})
		}
	}
	b.notices = owed
	return nil
}

// burstArguments returns the arguments of a burst's first calls, if the receiver asks for them.
func (d *delivery) burstArguments(ctx context.Context, b *burst) (all []Arguments, _ error) {
	if !d.to.Arguments {
		return nil, nil
	}
	for _, n := range b.notices[:min(len(b.notices), maxListed)] {
		args, err := d.readArguments(ctx, n.Request, n.Notice)
		if err != nil {
			return nil, err
		}
		all = append(all, args)
	}
	return all, nil
}

// describe returns what a message is to say of a burst.
func (d *delivery) describe(b *burst) slackMessage {
	message := slackMessage{link: d.opts.Link}
	for _, n := range b.notices {
		message.requests = append(message.requests, n.Request)
	}
	message.waiting = max(d.opts.Approvals.CountPending(b.batch), b.pending())
	if message.waiting > 1 || message.waiting == 1 && len(b.notices) > 1 {
		message.batchURL = d.opts.BatchLink(b.batch)
	}
	return message
}

// putOffFollowUp starts the wait for the next post under a key, and forgets the waits that are over.
func (s *receiverState) putOffFollowUp(key string) {
	now := time.Now()
	// The map is copied, since the goroutine that extends the lease is reading it.
	followUps := map[string]time.Time{}
	maps.Copy(followUps, s.FollowUps)
	maps.DeleteFunc(followUps, func(_ string, at time.Time) bool { return at.Before(now) })
	followUps[key] = now.Add(followUpInterval)
	s.FollowUps = followUps
}

// saveBurstOutcome is saveOutcome for all of a burst's notices.
func (d *delivery) saveBurstOutcome(ctx context.Context, state *receiverState, b *burst, f *failure) (err error) {
	if f != nil && !f.mayBeAboutNotice() {
		d.noteFailed(state, f)
		return nil
	}
	d.noteAnswered(state)
	first := b.notices[0]
	switch {
	case f.isMalformed() && len(b.notices) == 1:
		d.log.Error().Str("execution_id", first.Request.ID).Str("cause", f.cause).
			Msg("Slack refused a notice as malformed, so it is dropped")
		return d.opts.Approvals.Delivered(ctx, first.Request.ID, first.Notice)
	case f != nil:
		due := f.nextAttempt(first.Refusals)
		d.log.Warn().Str("execution_id", first.Request.ID).Int("requests", len(b.notices)).Str("cause", f.cause).
			Time("next_attempt", due).Msg("a receiver refused a notice")
		for _, n := range b.notices {
			// Slack will never take this message, and the request that is to blame must not silence the others.
			n.Alone = n.Alone || f.isMalformed()
			err = cmp.Or(err, d.opts.Approvals.Postpone(ctx, n.Request.ID, n.Notice, due))
		}
		return err
	}
	for _, n := range b.notices {
		// A message gives the request's present status, so it has told of an end whose own notice was still to come.
		for _, told := range n.Request.Owed {
			if told.Receiver == n.Receiver {
				err = cmp.Or(err, d.opts.Approvals.Delivered(ctx, n.Request.ID, told))
			}
		}
	}
	return err
}

package broker

import (
	"fmt"
	"slices"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"gatehouse/broker/limit"
	"gatehouse/policy"
	"gatehouse/policy/manifest"
)

// A rateLimit is one entry of the manifest's limits. A short one has a bucket in
// memory for each caller, account or project, and a long one is counted in the store.
type rateLimit struct {
	manifest.Limit
	// identity is the same for equal limits, in any replica.
	identity string
	buckets  *sync.Map // of *bucket
}

// newLimits keeps the buckets of limits that have not changed, so that a reload refills none.
func newLimits(m *manifest.Manifest, before *project) (limits []*rateLimit) {
	for _, spec := range m.Limits {
		l := &rateLimit{Limit: spec, identity: fmt.Sprint(spec.Match, spec.Per, spec.Count, spec.Period), buckets: new(sync.Map)}
		same := func(other *rateLimit) bool { return other.identity == l.identity }
		if before != nil {
			if i := slices.IndexFunc(before.limits, same); i >= 0 {
				l.buckets = before.limits[i].buckets
			}
		}
		if !slices.ContainsFunc(limits, same) {
			limits = append(limits, l)
		}
	}
	return limits
}

func (l *rateLimit) long() bool { return l.Period >= limit.Shortest }

func (l *rateLimit) matches(a policy.Action) bool { return l.Match == nil || l.Match.Covers(a) }

// keyOf names the bucket that the call draws from, if the limit covers it.
func (l *rateLimit) keyOf(c *call) (key string, covered bool) {
	switch {
	case !l.matches(c.action()) && !slices.ContainsFunc(c.alsoCalls, l.matches), l.Per == "account" && c.account == nil:
		return "", false
	case l.Per == "account":
		return c.account.ID, true
	case l.Per == "caller":
		// A person has one bucket, however many clients they connect.
		if c.caller.User != "" {
			return c.caller.User, true
		}
		return c.caller.Name(), true
	}
	return "", true
}

func (l *rateLimit) bucket(key string) *bucket {
	found, ok := l.buckets.Load(key)
	if !ok {
		found, _ = l.buckets.LoadOrStore(key, &bucket{Limiter: rate.NewLimiter(rate.Limit(float64(l.Count)/l.Period.Seconds()), l.Count)})
	}
	return found.(*bucket)
}

// limitedBy returns the project whose limits apply to the call, or nil if none do.
func (c *call) limitedBy() *project {
	switch {
	case c.counted:
		return nil
	case c.project != nil:
		return c.project
	}
	// Naming a project that is not there must not be a way around the limits.
	if own := c.broker.project(c.caller.Project); own != nil {
		return own
	}
	if open := c.broker.Reachable(c.caller); len(open) > 0 { // A token from `login` has no project of its own.
		return c.broker.project(open[0])
	}
	return nil
}

// bucketOf returns the bucket that the call draws from, with its key. It is nil unless the limit is short and covers the call.
func (l *rateLimit) bucketOf(c *call) (*bucket, string) {
	if l.long() {
		return nil, ""
	}
	key, covered := l.keyOf(c)
	if !covered {
		return nil, ""
	}
	return l.bucket(key), key
}

// applyLimits counts the call against each limit that covers it, or against none and returns its refusal,
// which is not recorded yet. Refused is set for a call that goes no further anyway.
func (c *call) applyLimits(refused bool) *Result {
	p := c.limitedBy()
	if p == nil {
		return nil
	}
	longest, wait := c.fullLongLimit(p)
	if longest != nil {
		return c.usedUp(p, longest, wait)
	}
	if limited := c.draw(p); limited != nil {
		return limited
	}
	return c.count(p, refused)
}

// refuseLimited records a refusal from applyLimits.
func (c *call) refuseLimited(refusal *Result) *Result {
	if refusal.Reason == ReasonRateLimited {
		return c.refuseInBulk(refusal)
	}
	return c.refuse(refusal)
}

// draw takes the call from the bucket of each of the project's limits, or of none.
func (c *call) draw(p *project) *Result {
	for i, l := range p.limits {
		from, key := l.bucketOf(c)
		switch {
		case from == nil:
		case !from.Allow():
			c.refill(p.limits[:i])
			return c.usedUp(p, l, 0)
		case c.broker.opts.Fleet != nil:
			c.broker.drew(p, l, key, from)
		}
	}
	return nil
}

// refill gives back what the call drew from these limits' buckets.
func (c *call) refill(limits []*rateLimit) {
	for _, l := range limits {
		from, _ := l.bucketOf(c)
		if from == nil {
			continue
		}
		from.AllowN(time.Now(), -1)
		if c.broker.opts.Fleet != nil {
			from.unreported.Add(-1)
		}
	}
}

// usedUp refuses a call that one limit has no room for. It names a short limit instead if that means a longer wait.
func (c *call) usedUp(p *project, full *rateLimit, wait time.Duration) *Result {
	for _, l := range p.limits {
		from, _ := l.bucketOf(c)
		if from == nil {
			continue
		}
		untilToken := time.Duration((1 - from.Tokens()) / float64(from.Limit()) * float64(time.Second))
		if untilToken > wait {
			full = l
			wait = untilToken
		}
	}
	return c.rateLimited(full, wait)
}

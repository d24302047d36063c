// Package limit keeps one caller from taking the server, or a downstream, from the others.
// [Rates] applies a manifest's rate limits, [Spending] keeps its rules' budgets, [InFlight] bounds the calls that are under way,
// and [Memory] gives each caller a share of the server's memory. It must not know what a call does, nor how a refusal is worded.
package limit

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/rs/zerolog"

	"gatehouse/internal/fleet"
	"gatehouse/internal/seal"
	"gatehouse/internal/store"
)

// countPatience is how long a call waits for the store to count it.
const countPatience = 10 * time.Second

// RatesOptions configure Rates.
type RatesOptions struct {
	// Fleet is nil where no other replica can share the store.
	Fleet *fleet.Fleet
	// Tables returns the table that is in force for a project, or nil. It is only used with a Fleet.
	Tables func(project string) *Table
	Log    zerolog.Logger
}

// Rates counts calls against the rate limits in projects' tables.
type Rates struct {
	key    *seal.Key
	ledger *Ledger
	// sharing is nil where there are no other replicas.
	sharing *sharing
}

// OpenRates loads the counts of the long limits. The result must be closed.
func OpenRates(ctx context.Context, s store.Store, key *seal.Key, opts RatesOptions) (*Rates, error) {
	ledger, err := Open(ctx, s)
	if err != nil {
		return nil, fmt.Errorf("loading the counts of rate limits: %w", err)
	}
	rates := &Rates{key: key, ledger: ledger}
	if opts.Fleet != nil {
		rates.sharing = startSharing(s, key, opts)
	}
	return rates, nil
}

// Close stops following the store and the other replicas.
func (r *Rates) Close() {
	if r.sharing != nil {
		r.sharing.close()
	}
	r.ledger.Close()
}

// Count counts a call against each limit that covers it, or against none. The error
// is a *UsedUpError, or else the store's. After any error the call must not be made.
func (r *Rates) Count(ctx context.Context, t *Table, call *Call) (Receipt, error) {
	return r.count(ctx, t, call, false)
}

// CountRefused is Count for a call that goes no further anyway. Of the long limits, such a call uses up only
// its caller's own, so that nobody can use up a shared one with calls that they may not make.
func (r *Rates) CountRefused(ctx context.Context, t *Table, call *Call) *UsedUpError {
	_, err := r.count(ctx, t, call, true)
	// If the store failed, the call's own refusal says more than that would.
	usedUp, _ := errors.AsType[*UsedUpError](err)
	return usedUp
}

func (r *Rates) count(ctx context.Context, t *Table, call *Call, ownOnly bool) (Receipt, error) {
	// The long limits are looked at first, so that a call which they refuse takes nothing from the buckets.
	rules, rates := r.longRates(t, call, false)
	if full := r.ledger.Full(rates); full != nil {
		return nil, t.usedUp(call, rules[full.Index], full.Wait)
	}
	if usedUp := r.CountShort(t, call); usedUp != nil {
		return nil, usedUp
	}
	if ownOnly {
		rules, rates = r.longRates(t, call, true)
	}
	if len(rates) == 0 {
		return nil, nil
	}

	ctx, cancel := context.WithTimeout(ctx, countPatience)
	defer cancel()
	receipt, err := r.ledger.Count(ctx, rates)
	if err == nil {
		return receipt, nil
	}
	r.refill(t.rules, call)
	if full, ok := errors.AsType[*FullError](err); ok {
		return nil, &UsedUpError{Limit: rules[full.Index].Limit, Wait: full.Wait}
	}
	return nil, err
}

// CountShort takes a call from the bucket of each short limit that covers it, or from none. It does no I/O.
func (r *Rates) CountShort(t *Table, call *Call) *UsedUpError {
	for i, rule := range t.rules {
		from, key := rule.bucketOf(call)
		if from == nil {
			continue
		}
		if !from.Allow() {
			r.refill(t.rules[:i], call)
			return t.usedUp(call, rule, 0)
		}
		if r.sharing != nil {
			r.sharing.noteCall(from, tally{Project: t.project, Limit: rule.identity, Key: key})
		}
	}
	return nil
}

// refill gives back what a call took from these rules' buckets.
func (r *Rates) refill(rules []*rule, call *Call) {
	for _, rule := range rules {
		from, _ := rule.bucketOf(call)
		if from == nil {
			continue
		}
		from.AllowN(time.Now(), -1)
		if r.sharing != nil {
			from.unreported.Add(-1)
		}
	}
}

// GiveBack takes a call that surely did not run back from the long limits.
func (r *Rates) GiveBack(ctx context.Context, receipt Receipt) {
	ctx, cancel := context.WithTimeout(ctx, countPatience)
	defer cancel()
	r.ledger.GiveBack(ctx, receipt)
}

// longRates returns the long rules that cover a call, and the rate in the ledger of each. OwnOnly keeps to those per caller.
func (r *Rates) longRates(t *Table, call *Call, ownOnly bool) (rules []*rule, rates []Rate) {
	for _, rule := range t.rules {
		if !rule.isLong() || ownOnly && rule.Per != "caller" {
			continue
		}
		whose, covered := rule.keyOf(call)
		if !covered {
			continue
		}
		// The key leaves out the count and the period, so that editing them forgets no call.
		key := r.key.Digest("usage", []byte(t.project), []byte(rule.match), []byte(rule.Per), []byte(whose))
		rules = append(rules, rule)
		rates = append(rates, Rate{Key: key, Count: rule.Count, Period: rule.Period})
	}
	return rules, rates
}

package replay

import (
	"strings"
	"time"

	"gatehouse/internal/audit"
	"gatehouse/policy"
)

const (
	// exactUpTo is how many payments a purse keeps apart, each with its own time.
	exactUpTo = 1024
	// Past that, payments share a group if they are within 1/groupsPerPeriod of the budget's period.
	groupsPerPeriod = 1024
)

// A purseKey names one payer's share of one budget.
type purseKey struct {
	budget *policy.Budget
	payer  string
}

func purseOf(b *policy.Budget, e *audit.Entry) purseKey {
	switch b.Per {
	case policy.PerAccount:
		if e.Account.OwnerType == "member" { // A person's own accounts at a connector are one payer.
			slug, _, _ := strings.Cut(e.Action, ".")
			return purseKey{budget: b, payer: slug + "/" + e.Caller}
		}
		return purseKey{budget: b, payer: e.Account.ConnectionID}
	case policy.PerProject:
		return purseKey{budget: b}
	}
	return purseKey{budget: b, payer: e.Caller}
}

// bounds has the least and the most that may have been paid.
type bounds struct{ least, most policy.Amount }

func (b bounds) plus(other bounds) bounds {
	return bounds{least: b.least.Plus(other.least), most: b.most.Plus(other.most)}
}

// A group is the payments from one time to another.
type group struct {
	first, last time.Time
	bounds
}

// A purse holds the payments that still count, oldest first, and their total.
type purse struct {
	groups []group
	total  bounds
}

// spending holds a bounded number of groups for each purse, however many calls there were. Its zero value is ready to use.
type spending struct{ purses map[purseKey]*purse }

func (s *spending) add(key purseKey, at time.Time, paid bounds) {
	if s.purses == nil {
		s.purses = map[purseKey]*purse{}
	}
	p := s.purses[key]
	if p == nil {
		p = new(purse)
		s.purses[key] = p
	}
	p.total = p.total.plus(paid)
	if n := len(p.groups); n >= exactUpTo && at.Sub(p.groups[n-1].first) < key.budget.Every/groupsPerPeriod {
		p.groups[n-1] = group{first: p.groups[n-1].first, last: at, bounds: p.groups[n-1].plus(paid)}
		return
	}
	p.groups = append(p.groups, group{first: at, last: at, bounds: paid})
}

// spent returns the least and the most that counts against a purse now, which must not be before an earlier now.
func (s *spending) spent(key purseKey, now time.Time) (least, most policy.Amount) {
	p := s.purses[key]
	if p == nil {
		return least, most
	}
	start := now.Add(-key.budget.Every)
	p.dropUntil(start)
	if len(p.groups) > 0 && !p.groups[0].first.After(start) { // Some of this group's payments no longer count.
		return p.total.least.Minus(p.groups[0].least), p.total.most
	}
	return p.total.least, p.total.most
}

func (p *purse) dropUntil(start time.Time) {
	for len(p.groups) > 0 && !p.groups[0].last.After(start) {
		p.total = bounds{least: p.total.least.Minus(p.groups[0].least), most: p.total.most.Minus(p.groups[0].most)}
		p.groups = p.groups[1:]
	}
}

// forget drops the purses in which nothing counts any more.
func (s *spending) forget(now time.Time) {
	for key, p := range s.purses {
		p.dropUntil(now.Add(-key.budget.Every))
		if len(p.groups) == 0 {
			delete(s.purses, key)
		}
	}
}

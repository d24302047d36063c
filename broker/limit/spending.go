package limit

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"gatehouse/broker/account"
	"gatehouse/internal/store"
	"gatehouse/policy"
)

const spendingKind = "spending"

// Spending holds what has been paid from every budget on a server, in the store and in memory.
//
// Each payer has one record, so that paying is one swap. Within it, payments are filed by the action as well as by the rule.
// A rule that is edited or moved can thus find what was paid under its former self.
type Spending struct {
	purses *store.Mirror[purse]
	turns  *store.Turns

	mu sync.RWMutex
	// byKind holds the purses of each project and kind of payer, by their payers' ids.
	byKind map[payerKind]map[string]*purse
}

type payerKind struct{ project, per string }

// A Payer is one who has a budget of their own: a caller, an account or the project.
type Payer struct {
	Per string `json:"per"`
	// ID is "" for the project. Name is for showing.
	ID   string `json:"id,omitempty"`
	Name string `json:"name,omitempty"`
}

// CallerPayer returns the payer for a caller. A person has one budget, however many clients they connect.
func CallerPayer(c *policy.Caller) Payer {
	return Payer{Per: policy.PerCaller, ID: cmp.Or(c.User, c.Name()), Name: c.Name()}
}

// AccountPayer returns the payer for an account at a connector. A person's own accounts
// there are one payer, since their token could otherwise renew the budget by adding another.
func AccountPayer(slug, home string, a *account.Account, caller *policy.Caller) Payer {
	if a.OwnerType == account.Member {
		return Payer{Per: policy.PerAccount, ID: home + "/" + a.Owner, Name: slug + ": " + caller.Email}
	}
	return Payer{Per: policy.PerAccount, ID: a.ID, Name: slug + ": " + a.Label}
}

// A purse is the stored record of one payer's payments.
type purse struct {
	Project string `json:"project"`
	Payer   Payer  `json:"payer"`
	Items   []item `json:"items"`
}

// An item is the payments for one action under one rule.
type item struct {
	itemKey
	Usage usage `json:"usage"`
}

type itemKey struct {
	// Budget is the [policy.Budget.ID].
	Budget string `json:"budget"`
	// Home is the connector's first slug, which a rename leaves as it is.
	Home   string `json:"home"`
	Action string `json:"action"`
	Source string `json:"source,omitempty"`
}

// Books are what is needed of a project in order to read its spending.
type Books struct {
	Project string
	Rules   *policy.Rules
	// SlugOf returns the slug that the connector with this home has now.
	SlugOf func(home string) string
}

func (b Books) keyOf(payer Payer) string { return b.Project + "/" + payer.Per + "/" + payer.ID }

// counts reports whether an item's payments count against a budget. They do if they were made under its rule. Those of
// a rule that is gone count against every budget for their action, since any of those may be that rule after an edit.
func (b Books) counts(budget *policy.Budget, key itemKey) bool {
	if key.Budget == budget.ID {
		return true
	}
	isTheirs := func(other *policy.Budget) bool { return other.ID == key.Budget }
	action := policy.Action{Connector: b.SlugOf(key.Home), Name: key.Action, Source: key.Source}
	return !slices.ContainsFunc(b.Rules.Budgets(), isTheirs) && budget.IsFor(action)
}

// spentIn adds up the payments in a purse that count against a budget now. The purse may be nil.
func (b Books) spentIn(p *purse, budget *policy.Budget) (spent policy.Amount) {
	if p == nil {
		return spent
	}
	for i := range p.Items {
		if !b.counts(budget, p.Items[i].itemKey) {
			continue
		}
		calls, sum := p.Items[i].Usage.since(time.Now().Add(-budget.Every))
		if budget.Sum == nil {
			sum = policy.AmountOf(calls)
		}
		spent = spent.Plus(sum)
	}
	return spent
}

// OpenSpending loads the spending, and follows changes to it until Close.
func OpenSpending(ctx context.Context, s store.Store) (*Spending, error) {
	purses, err := store.NewMirror[purse](ctx, s, spendingKind)
	if err != nil {
		return nil, fmt.Errorf("loading what budgets have spent: %w", err)
	}
	spending := &Spending{purses: purses, turns: store.NewTurns(), byKind: map[payerKind]map[string]*purse{}}
	purses.Observe(func(key string, old, now *purse) { spending.follow(key, cmp.Or(now, old)) })
	for key, p := range purses.All() {
		spending.follow(key, p)
	}
	return spending, nil
}

// Close stops following the store.
func (s *Spending) Close() { s.purses.Close() }

// follow makes the index agree with the mirror on the purse under a key, of which p is some version.
func (s *Spending) follow(key string, p *purse) {
	s.mu.Lock()
	defer s.mu.Unlock()
	kind := payerKind{project: p.Project, per: p.Payer.Per}
	now, exists := s.purses.Lookup(key)
	if !exists {
		delete(s.byKind[kind], p.Payer.ID)
		return
	}
	if s.byKind[kind] == nil {
		s.byKind[kind] = map[string]*purse{}
	}
	s.byKind[kind][p.Payer.ID] = now
}

// Spent returns, without I/O, how much of a budget a payer has used up. It may lack what another replica has just paid.
func (s *Spending) Spent(books Books, budget *policy.Budget, payer Payer) policy.Amount {
	own, _ := s.purses.Lookup(books.keyOf(payer))
	return books.spentIn(own, budget).Plus(s.spentByOtherKinds(books, budget))
}

// spentByOtherKinds adds up what was paid while the budget had another `per`.
// Whose share that was cannot be told, so it counts for everyone.
func (s *Spending) spentByOtherKinds(books Books, budget *policy.Budget) (spent policy.Amount) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	for _, per := range []string{policy.PerCaller, policy.PerAccount, policy.PerProject} {
		if per == budget.Per {
			continue
		}
		for _, p := range s.byKind[payerKind{project: books.Project, per: per}] {
			spent = spent.Plus(books.spentIn(p, budget))
		}
	}
	return spent
}

// Payers lists, by name, those who have used any of a budget.
func (s *Spending) Payers(books Books, budget *policy.Budget) (payers []Payer) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	for _, p := range s.byKind[payerKind{project: books.Project, per: budget.Per}] {
		if !books.spentIn(p, budget).IsZero() {
			payers = append(payers, p.Payer)
		}
	}
	slices.SortFunc(payers, func(a, b Payer) int { return strings.Compare(a.Name, b.Name) })
	return payers
}

// CatchUp returns once Spent and Payers show all that other replicas have paid so far.
func (s *Spending) CatchUp(ctx context.Context) error { return s.purses.CatchUp(ctx) }

package limit

import (
	"context"
	"fmt"
	"slices"
	"time"

	"gatehouse/internal/store"
	"gatehouse/policy"
)

// A Bill is one charge of a call, with who pays it.
type Bill struct {
	policy.Charge
	Payer Payer
	// Action is one that the budget's rule matches, and Home is that of its connector.
	Action policy.Action
	Home   string
}

// An OverBudgetError means that a bill does not fit in its budget after all, because other calls have been paid for first.
type OverBudgetError struct {
	Budget *policy.Budget
	Spent  policy.Amount
}

func (e *OverBudgetError) Error() string { return "the budget has no room for the call" }

// A Payment says where a bill was paid, so that it can be given back.
type Payment struct {
	purse  string
	item   itemKey
	at     int64
	amount policy.Amount
}

// Pay stores all of a call's bills, or returns an *OverBudgetError and pays none.
// After any other error the call must not be made, although it may have been paid for.
func (s *Spending) Pay(ctx context.Context, books Books, bills []Bill) ([]Payment, error) {
	ctx, cancel := context.WithTimeout(ctx, countPatience)
	defer cancel()
	var payments []Payment
	for _, bill := range bills {
		payment, err := s.pay(ctx, books, bill)
		if err != nil {
			s.GiveBack(ctx, payments)
			return nil, err
		}
		payments = append(payments, payment)
	}
	return payments, nil
}

func (s *Spending) pay(ctx context.Context, books Books, bill Bill) (Payment, error) {
	budget := bill.Budget
	payment := Payment{
		purse: books.keyOf(bill.Payer),
		item:  itemKey{Budget: budget.ID, Home: bill.Home, Action: bill.Action.Name, Source: bill.Action.Source},
	}
	if budget.Sum != nil {
		payment.amount = bill.Amount
	}
	err := s.update(ctx, payment.purse, func(row *store.Row[purse]) error {
		p := &row.Value
		spent := books.spentIn(p, budget).Plus(s.spentByOtherKinds(books, budget))
		if bill.Amount.Compare(budget.Left(spent)) > 0 {
			return &OverBudgetError{Budget: budget, Spent: spent}
		}
		p.Project = books.Project
		p.Payer = bill.Payer
		now := time.Now()
		p.Items = slices.DeleteFunc(p.Items, func(it item) bool { return it.Usage.keptUntil().Before(now) })
		used := p.usageOf(payment.item)
		used.Keep = max(used.Keep, budget.Every, keptAtLeast)
		payment.at = used.add(now, payment.amount)
		if used.keptUntil().After(row.Expires) {
			row.Expires = used.keptUntil()
		}
		return nil
	})
	return payment, err
}

// usageOf returns the usage of an item, which it adds if there is none.
func (p *purse) usageOf(key itemKey) *usage {
	i := slices.IndexFunc(p.Items, func(it item) bool { return it.itemKey == key })
	if i < 0 {
		i = len(p.Items)
		p.Items = append(p.Items, item{itemKey: key})
	}
	return &p.Items[i].Usage
}

// GiveBack undoes the payments for a call that surely did not run. Where that fails they stay paid, which is safe.
func (s *Spending) GiveBack(ctx context.Context, payments []Payment) {
	for _, payment := range payments {
		ctx, cancel := context.WithTimeout(ctx, countPatience)
		_ = s.update(ctx, payment.purse, func(row *store.Row[purse]) error {
			if !row.Exists {
				return store.ErrNotFound
			}
			row.Value.usageOf(payment.item).remove(payment.at, payment.amount)
			return nil
		})
		cancel()
	}
}

func (s *Spending) update(ctx context.Context, key string, change func(*store.Row[purse]) error) error {
	release, err := s.turns.Take(ctx, key)
	if err != nil {
		return fmt.Errorf("the store is too slow to count the call against its budget: %w", err)
	}
	defer release()
	_, err = s.purses.Update(ctx, key, change)
	return err
}

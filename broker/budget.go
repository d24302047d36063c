package broker

import (
	"context"
	"errors"
	"slices"

	"gatehouse/broker/limit"
	"gatehouse/policy"
)

// This file pays for a call from the budgets of the rules that allow it.

// payer returns who pays for the call from a budget.
func (c *call) payer(budget *policy.Budget) limit.Payer {
	switch budget.Per {
	case policy.PerAccount:
		return limit.AccountPayer(c.connector.Slug, c.project.Homes.Of(c.connector.Slug), c.account, c.caller)
	case policy.PerProject:
		return limit.Payer{Per: policy.PerProject}
	}
	return limit.CallerPayer(c.caller)
}

// pay stores the call's charges. If other calls have taken the room since it was judged, it is judged again, and so is at least held.
// A call that a person has approved pays nothing, since a budget bounds what runs unasked.
func (c *call) pay(ctx context.Context) *Result {
	defer c.args.Forget()
	if len(c.decision.Charges) == 0 || c.held != nil {
		return nil
	}
	var err error
	c.payments, err = c.broker.Spending.Pay(c.broker.life, c.project.Books(), c.bills())
	over, isOver := errors.AsType[*limit.OverBudgetError](err)
	switch {
	case err == nil:
		return nil
	case !isOver:
		return c.refuseUnstored(err)
	}
	c.memory.assumeSpent(over.Budget, over.Spent)
	c.pass = nil
	c.counted = true
	if refusal := c.decide(); refusal != nil {
		return c.refuse(refusal)
	}
	return c.hold(ctx)
}

func (c *call) bills() (bills []limit.Bill) {
	actions := c.actions()
	for _, charge := range c.decision.Charges {
		action := actions[max(slices.IndexFunc(actions, charge.Budget.IsFor), 0)]
		home := c.project.Homes.Of(c.connector.Slug)
		bills = append(bills, limit.Bill{Charge: charge, Payer: c.payer(charge.Budget), Action: action, Home: home})
	}
	return bills
}

// refund gives back what was paid for a call that surely did not run.
func (c *call) refund() {
	c.broker.Spending.GiveBack(c.broker.life, c.payments)
	c.payments = nil
}

package admin

import (
	"context"
	"slices"

	"gatehouse/broker/limit"
	"gatehouse/broker/project"
	"gatehouse/policy"
)

// maxPayers is how many payers are listed for one budget.
const maxPayers = 10

// A BudgetReport is one budget, with what its payers have left.
type BudgetReport struct {
	*policy.Budget
	// Balances has those with the least left, and More counts the others. One with no payer's name stands for all who have spent nothing.
	Balances []Balance
	More     int
}

// A Balance is what one payer has left of a budget.
type Balance struct {
	Payer limit.Payer
	Left  policy.Amount
}

// Budgets reports on a project's budgets, or on those that bear on one connector. An admin sees
// every budget and payer. A member sees only the budgets that they can draw on, and only their own share of each.
func (r *Reports) Budgets(ctx context.Context, caller *policy.Caller, projectName, slug string) (reports []BudgetReport, _ error) {
	p, err := r.projects.Open(caller, projectName)
	if err != nil || len(p.Rules.Budgets()) == 0 {
		return nil, err
	}
	if err := r.spending.CatchUp(ctx); err != nil {
		return nil, err
	}
	for _, budget := range p.Rules.Budgets() {
		connectors := slices.DeleteFunc(slices.Clone(p.Enabled), func(c *project.Connector) bool {
			inReach := p.ManagedBy(caller) || p.Rules.Granted(caller, c.Slug) && budget.IsOpenTo(caller)
			return !inReach || slug != "" && c.Slug != slug || !budget.CouldReach(c.Slug)
		})
		if len(connectors) > 0 {
			reports = append(reports, r.reportOn(p, budget, r.payersFor(caller, p, budget, connectors)))
		}
	}
	return reports, nil
}

// payersFor returns the payers of a budget that the caller may see. There is always at least one.
func (r *Reports) payersFor(caller *policy.Caller, p *project.Project, budget *policy.Budget, at []*project.Connector) []limit.Payer {
	own := limit.CallerPayer(caller)
	isOwn := func(payer limit.Payer) bool { return payer.ID == own.ID }
	if budget.Per == policy.PerAccount {
		usable := map[string]bool{}
		for _, c := range at {
			for _, a := range r.pool.AccountsOf(c, caller) {
				usable[limit.AccountPayer(c.Slug, p.Homes.Of(c.Slug), a, caller).ID] = true
			}
		}
		isOwn = func(payer limit.Payer) bool { return usable[payer.ID] }
	}
	payers := slices.DeleteFunc(r.spending.Payers(p.Books(), budget), func(payer limit.Payer) bool {
		return !p.ManagedBy(caller) && !isOwn(payer)
	})
	if len(payers) == 0 || budget.Per == policy.PerProject {
		return []limit.Payer{{Per: budget.Per}}
	}
	return payers
}

func (r *Reports) reportOn(p *project.Project, budget *policy.Budget, payers []limit.Payer) BudgetReport {
	var balances []Balance
	for _, payer := range payers {
		balances = append(balances, Balance{Payer: payer, Left: budget.Left(r.spending.Spent(p.Books(), budget, payer))})
	}
	slices.SortStableFunc(balances, func(a, b Balance) int { return a.Left.Compare(b.Left) })
	shown := balances[:min(len(balances), maxPayers)]
	return BudgetReport{Budget: budget, Balances: shown, More: len(balances) - len(shown)}
}

package policy

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"gatehouse/internal/notation"
)

// The payers that a budget can be kept for.
const (
	PerCaller  = "caller"
	PerAccount = "account"
	PerProject = "project"
)

// A Budget bounds what an always_run rule allows in any stretch of time as long as Every.
type Budget struct {
	// Sum leads to the argument that is added up. It is nil where calls are counted.
	Sum   Path
	Max   Amount
	Every time.Duration
	// Per is PerCaller, PerAccount or PerProject.
	Per string

	// ID is a digest of which calls the rule is for. It stays the same when the budget is edited, or the rule is moved within its list.
	ID string
	// These are the rule's own.
	Match       *Pattern
	Callers     People
	Place       Place
	Description string
	// Connector and PolicySet say where the rule is written. Both are "" for a project's rule.
	Connector, PolicySet string
}

// CouldReach reports whether the budget's rule might match something in a connector.
func (b *Budget) CouldReach(slug string) bool {
	return b.Connector == slug || b.Connector == "" && b.Match.CouldReach(slug)
}

// IsOpenTo reports whether the budget's rule is for a person, acting as themselves.
func (b *Budget) IsOpenTo(person *Caller) bool {
	return b.PolicySet == "" && (len(b.Callers) == 0 || b.Callers.Includes(person))
}

// Terms returns the budget in words, such as "500 of amount in 24h per caller".
func (b *Budget) Terms() string {
	what := "calls"
	if b.Sum != nil {
		what = "of " + strings.Join(b.Sum, ".")
	}
	return fmt.Sprintf("%s %s in %s per %s", b.Max, what, notation.FormatDuration(b.Every), b.Per)
}

// IsFor reports whether the pattern of the budget's rule names an action.
func (b *Budget) IsFor(a Action) bool {
	return (b.Connector == "" || b.Connector == a.Connector) && b.Match.Match(a)
}

// Left returns what remains of the budget after this much has been spent. It is never below zero.
func (b *Budget) Left(spent Amount) Amount { return b.Max.Minus(spent) }

// A Charge is what one call would take from one budget.
type Charge struct {
	Budget *Budget
	// Amount is 1 where the budget counts calls.
	Amount Amount
	// Unreadable is set if the amount is missing, negative or not a number. Such a charge never fits.
	Unreadable bool
	// Left is what the budget had left when the call was judged.
	Left Amount
}

// Fits reports whether the charge is within what was left.
func (c Charge) Fits() bool { return !c.Unreadable && c.Amount.Compare(c.Left) <= 0 }

// chargeOf works out what a call would take from a budget.
func (in *Input) chargeOf(b *Budget) Charge {
	charge := Charge{Budget: b, Amount: AmountOf(1), Left: b.Max}
	if in.Memory != nil {
		charge.Left = b.Left(in.Memory.Spent(b))
	}
	if b.Sum != nil {
		// The schema's defaults are not used: an amount that is left out may well mean "all of it".
		s := search{foundValues: foundValues{path: b.Sum}, sum: new(total)}
		s.walkObject(argumentOf(in.Arguments), 0)
		charge.Amount = s.sum.amount
		charge.Unreadable = s.sum.unreadable
	}
	return charge
}

// A total adds up the values that a path leads to.
type total struct {
	amount     Amount
	unreadable bool
}

func (t *total) add(value leaf) {
	amount, ok := value.amount()
	t.unreadable = t.unreadable || !ok
	if !t.unreadable {
		t.amount = t.amount.Plus(amount)
	}
}

// mergeCharges returns one charge for each budget in either list. Where a request can be read in several ways, the dearest counts.
func mergeCharges(first, second []Charge) []Charge {
	if len(first) == 0 {
		return second
	}
	merged := slices.Clone(first)
	for _, charge := range second {
		i := slices.IndexFunc(merged, func(other Charge) bool { return other.Budget == charge.Budget })
		switch {
		case i < 0:
			merged = append(merged, charge)
		case !merged[i].Unreadable && (charge.Unreadable || charge.Amount.Compare(merged[i].Amount) > 0):
			merged[i] = charge
		}
	}
	return merged
}

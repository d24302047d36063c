package policy

import (
	"cmp"
	"slices"
	"time"
)

// DefaultWithin is how far back `after` looks unless its rule says otherwise, and how far back the default looks.
const DefaultWithin = 12 * time.Hour

// A Memory answers what rules with memory ask about a call. Each method is called only once
// a rule that needs the answer has been reached, so a call that no such rule affects pays for none.
type Memory interface {
	// Trail returns the actions that the call's client has run.
	Trail() []Step
	// OutsideHosts returns the hosts of the outside addresses that the call is given to open.
	OutsideHosts() []string
	// Spent returns how much of a budget is used up, for whoever would pay for this call.
	Spent(*Budget) Amount
}

// Recalled is a [Memory] that is written out, for a call that is only imagined. The zero value remembers nothing.
type Recalled struct {
	Steps []Step
	Hosts []string
	// Spending is keyed by [Budget.ID].
	Spending map[string]Amount
}

// Trail implements Memory.
func (r Recalled) Trail() []Step { return r.Steps }

// OutsideHosts implements Memory.
func (r Recalled) OutsideHosts() []string { return r.Hosts }

// Spent implements Memory.
func (r Recalled) Spent(b *Budget) Amount { return r.Spending[b.ID] }

// AnyAction is the name of a [Step] that stands for every action of its connector.
const AnyAction = "*"

// A Step is one action on a client's trail. Its Risk is not used.
type Step struct {
	Action
	// Private is set if the connector had a credential, or is a local program.
	Private bool
	// The client last ran the action at least MinAge and at most MaxAge ago. They differ because not every run is stored.
	MinAge, MaxAge time.Duration
}

// Recalls reports whether a step of the trail makes the rule's `after` apply. Doubt counts against the call, as it does for a condition.
func (r *Rule) Recalls(s Step) bool {
	if r.Verdict == AlwaysRun {
		isNamed := func(p *Pattern) bool { return p.Match(s.Action) }
		return s.MaxAge < r.Within && s.Name != AnyAction && slices.ContainsFunc(r.After, isNamed)
	}
	isCovered := func(p *Pattern) bool { return p.Covers(s.Action) || s.Name == AnyAction && p.CouldCover(s.Connector) }
	return s.MinAge < r.Within && slices.ContainsFunc(r.After, isCovered)
}

// Remembers reports whether the rule has `after` or `budget`.
func (r *Rule) Remembers() bool { return len(r.After) > 0 || r.Budget != nil }

// outsideRule returns the default's hold on a read that is given an outside address, once its client has used a private connector.
func outsideRule(at Place) *Rule {
	return &Rule{Verdict: RequireApproval, Within: DefaultWithin, Place: at, Digest: "outside address", Outside: true}
}

// ReadsTrail reports whether the rule applies only to a client with certain steps on its trail.
func (r *Rule) ReadsTrail() bool { return len(r.After) > 0 || r.Outside }

// countsStep reports whether a step makes a rule that reads the trail apply to a call at a connector.
func (r *Rule) countsStep(slug string, s Step) bool {
	if r.Outside {
		return s.Private && s.Connector != slug && s.MinAge < r.Within
	}
	return r.Recalls(s)
}

// AppliesAfter reports whether a memory has what the rule asks of a trail, for a call at a connector.
func (r *Rule) AppliesAfter(slug string, m Memory) bool {
	in := Input{Memory: m}
	return in.withTrail(slug, r, yes) == yes
}

// withTrail takes what a rule's conditions say of a call at a connector, and returns what the whole rule says.
func (in *Input) withTrail(slug string, rule *Rule, byConditions outcome) outcome {
	if byConditions == no || !rule.ReadsTrail() {
		return byConditions
	}
	if in.Memory == nil || rule.Outside && len(in.Memory.OutsideHosts()) == 0 {
		return no
	}
	if slices.ContainsFunc(in.Memory.Trail(), func(s Step) bool { return rule.countsStep(slug, s) }) {
		return byConditions
	}
	return no
}

// A Cause is what rules with memory have against a call. It is read-only.
type Cause struct {
	// Steps are those of the trail that made a hold or a block apply.
	Steps []Step
	// Hosts is set where the default holds the call for its outside addresses.
	Hosts []string
	// Over has the charges that do not fit in their budgets.
	Over []Charge
}

// causeOf returns why a rule that reads the trail applies. It is nil where the call is not a real or an imagined one.
func (in *Input) causeOf(slug string, rule *Rule) *Cause {
	if in.Memory == nil {
		return nil
	}
	cause := new(Cause)
	for _, s := range in.Memory.Trail() {
		if rule.countsStep(slug, s) {
			cause.Steps = append(cause.Steps, s)
		}
	}
	if rule.Outside {
		cause.Hosts = in.Memory.OutsideHosts()
	}
	return cause
}

// and returns both causes together. Either may be nil.
func (c *Cause) and(other *Cause) *Cause {
	if c == nil || other == nil {
		return cmp.Or(c, other)
	}
	return &Cause{Steps: union(c.Steps, other.Steps), Hosts: union(c.Hosts, other.Hosts), Over: mergeCharges(c.Over, other.Over)}
}

// union returns the items that are in either list. It changes neither.
func union[T comparable](first, second []T) []T {
	all := slices.Clip(first)
	for _, item := range second {
		if !slices.Contains(first, item) {
			all = append(all, item)
		}
	}
	return all
}

// Windows returns the shortest and the longest time that any rule, or the default, looks back along a trail.
func (r *Rules) Windows() (shortest, longest time.Duration) { return r.shortestWindow, r.longestWindow }

// Budgets returns the project's budgets, in the order of their places. The list is read-only.
func (r *Rules) Budgets() []*Budget { return r.budgets }

// indexMemory works out what Windows and Budgets return.
func (r *Rules) indexMemory() {
	r.shortestWindow = DefaultWithin
	r.longestWindow = DefaultWithin
	for rule := range r.All {
		if len(rule.After) > 0 {
			r.shortestWindow = min(r.shortestWindow, rule.Within)
			r.longestWindow = max(r.longestWindow, rule.Within)
		}
		if rule.Budget != nil {
			r.budgets = append(r.budgets, rule.Budget)
		}
	}
	slices.SortFunc(r.budgets, func(a, b *Budget) int { return a.Place.Compare(b.Place) })
}

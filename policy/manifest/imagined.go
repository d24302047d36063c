package manifest

import (
	"fmt"
	"slices"

	"gatehouse/policy"
)

// Imagined is the [policy.Memory] of the call that a [Query] describes.
type Imagined struct {
	policy.Recalled
	// spent is what has been used of every budget.
	spent policy.Amount
	// guessed has the slugs of the connectors that are only assumed to have a credential.
	guessed []string
}

// Spent implements policy.Memory.
func (i *Imagined) Spent(*policy.Budget) policy.Amount { return i.spent }

// Imagine returns the memory of a client that has just run the query's After, and is now given these outside hosts to open.
func (m *Manifest) Imagine(q Query, known Known, hosts []string) (*Imagined, error) {
	memory := &Imagined{Recalled: policy.Recalled{Hosts: hosts}, spent: q.Spent}
	for _, fullName := range q.After {
		a, err := m.actionNamed(fullName)
		if err != nil {
			return nil, fmt.Errorf("after: %w", err)
		}
		connector := known[a.Connector]
		listed, _ := connector.action(a.Name)
		a.Base = listed.Base
		private, settled := m.Connector(a.Connector).Private(connector)
		if step := (policy.Step{Action: a, Private: private}); !slices.Contains(memory.Steps, step) {
			memory.Steps = append(memory.Steps, step)
		}
		if private && !settled && !connector.HasAccount && !slices.Contains(memory.guessed, a.Connector) {
			memory.guessed = append(memory.guessed, a.Connector)
		}
	}
	return memory, nil
}

// Explained returns a decision on the imagined call, which is to this connector, in the form in which it is shown.
func (i *Imagined) Explained(slug string, d policy.Decision) Explanation {
	e := Explanation{Decision: d.Verdict, Source: d.Source, Rule: d.Rule.String(), Description: d.Description, Unsure: d.Unsure}
	for _, h := range d.Holds {
		hold := ExplainedHold{Rule: h.Rule.String(), Approvers: h.Approvers, Needed: h.Needed, TTL: h.TTL.String()}
		if h.Passkey {
			hold.Confirm = "passkey"
		}
		e.Holds = append(e.Holds, hold)
	}
	if d.Verdict != policy.Block {
		e.addBudgets(d.Charges)
	}
	if d.Cause == nil {
		return e
	}
	e.addBudgets(d.Cause.Over)
	e.Cause = &ExplainedCause{Text: d.Cause.Text(slug, d.Cause.ShownHosts(nil)), After: d.Cause.Used(), Hosts: d.Cause.Hosts}
	for _, guessed := range i.guessed {
		counted := slices.ContainsFunc(d.Cause.Steps, func(s policy.Step) bool { return s.Connector == guessed })
		if counted && len(d.Cause.Hosts) > 0 {
			e.Assumed = append(e.Assumed, guessed+" has a credential, since the manifest does not say `auth: {type: none}`")
		}
	}
	return e
}

func (e *Explanation) addBudgets(charges []policy.Charge) {
	for _, c := range charges {
		shown := ExplainedBudget{Rule: c.Budget.Place.String(), Terms: c.Budget.Terms(), Left: c.Left.String(), Fits: c.Fits()}
		if !c.Unreadable {
			shown.Takes = c.Amount.String()
		}
		e.Budgets = append(e.Budgets, shown)
	}
}

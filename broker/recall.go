package broker

import (
	"time"

	"gatehouse/broker/project"
	"gatehouse/broker/trail"
	"gatehouse/policy"
)

// A callMemory is the [policy.Memory] of a real call. It looks each thing up when a rule first asks for it.
type callMemory struct {
	call *call

	// steps is the trail, if hasTrail is set. After err, what the rules decided must not be used.
	hasTrail bool
	steps    []policy.Step
	err      error

	hasHosts bool
	hosts    []string

	// spent overrides what this process knows of some budgets.
	spent map[*policy.Budget]policy.Amount
}

// Trail implements policy.Memory.
func (m *callMemory) Trail() []policy.Step {
	if !m.hasTrail {
		m.hasTrail = true
		m.steps, m.err = m.call.readTrail()
	}
	return m.steps
}

// OutsideHosts implements policy.Memory.
func (m *callMemory) OutsideHosts() []string {
	if !m.hasHosts {
		m.hasHosts = true
		m.hosts = m.call.args.OutsideHosts(m.call.connector, m.call.action)
	}
	return m.hosts
}

// Spent implements policy.Memory.
func (m *callMemory) Spent(budget *policy.Budget) policy.Amount {
	if spent, known := m.spent[budget]; known {
		return spent
	}
	c := m.call
	return c.broker.Spending.Spent(c.project.Books(), budget, c.payer(budget))
}

// assumeSpent makes the rules take this much of a budget as spent from now on.
func (m *callMemory) assumeSpent(budget *policy.Budget, spent policy.Amount) {
	if m.spent == nil {
		m.spent = map[*policy.Budget]policy.Amount{}
	}
	m.spent[budget] = spent
}

// readTrail returns the caller's trail as the project's rules see it, newest first.
func (c *call) readTrail() ([]policy.Step, error) {
	stored, err := c.broker.Trails.Read(c.broker.life, c.caller.TrailID())
	now := time.Now()
	steps := make([]policy.Step, len(stored))
	for i, step := range stored {
		steps[i] = policy.Step{
			Action:  ActionOfStep(c.project, step),
			Private: step.Private,
			MinAge:  now.Sub(step.Until),
			MaxAge:  now.Sub(step.At),
		}
	}
	return steps, err
}

// ActionOfStep returns a step's action by the name that it has now. The
// connectors of other projects are named "<project>/<slug>", so that they pass for none of this one's.
func ActionOfStep(p *project.Project, step trail.Step) policy.Action {
	slug := step.Project + "/" + step.Home
	if step.Project == p.Project {
		slug = p.Homes.SlugOf(step.Home)
	}
	return policy.Action{Connector: slug, Name: step.Name, Base: step.Base}
}

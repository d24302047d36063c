package project

import (
	"fmt"

	"gatehouse/policy"
	"gatehouse/policy/guardrail"
	"gatehouse/tools"
)

// The names under which rules see a connector's prompts and its resources.
const (
	PromptsAction   = "prompts.get"
	ResourcesAction = "resources.read"
)

// An Action is one thing that can be called at a connector, with the rules and guardrails that apply to it.
type Action struct {
	// Action is what patterns match. Its Risk is the one after risk_overrides.
	policy.Action
	// FullName is "<slug>.<name>", and ToolName is the name under which it is usually published.
	FullName, ToolName string
	// Listed is set unless the connector's listed key leaves the action to be found by search.
	Listed bool
	// Role says whether the action is for the model, for its connector's widgets, or for both.
	Role tools.Role
	// OwnRisk is the risk before risk_overrides.
	OwnRisk policy.Risk
	// ClosedWorld exempts the action from the default's hold on outside addresses.
	ClosedWorld bool

	// Current is the definition as the connector lists it now, and Catalogue is the one that it is in.
	// Shown is the definition that clients see. All three are nil for prompts and resources.
	Current, Shown *tools.Action
	Catalogue      *tools.Catalogue

	// Change is "new" or "changed" while the definition or the risk waits for an admin to accept it.
	Change string
	// Unseen is set for a definition that is in use although no admin has looked at it.
	Unseen bool
	// Unaccepted is set while the connector is pinned, and no admin has accepted the Current definition.
	Unaccepted bool
	// RoseFrom is the accepted risk while the connector's higher one holds the action's calls. Otherwise it is "".
	RoseFrom policy.Risk

	Rules                        *policy.ActionRules
	ArgumentGuards, ResultGuards guardrail.Set
}

// newAction selects the rules for an action, which is given with its risk before risk_overrides.
func (c *Connector) newAction(a policy.Action) Action {
	ownRisk := a.Risk
	a.Connector = c.Slug
	a.Risk = c.RiskOf(a)
	action := Action{Action: a, FullName: a.String(), OwnRisk: ownRisk, Rules: c.Project.Rules.For(a)}
	action.ArgumentGuards, action.ResultGuards = c.Project.Guardrails.For(a)
	return action
}

// withOwnRisk returns the action with the rules that it would have if its own risk were another.
func (c *Connector) withOwnRisk(a *Action, risk policy.Risk) Action {
	other := a.Action
	other.Risk = risk
	return c.newAction(other)
}

// AtRisk returns an action as it is judged for a request that is riskier than the action
// is by itself. The rules for both risks apply, so that a higher risk never lifts a block.
func (c *Connector) AtRisk(a *Action, risk policy.Risk) *Action {
	riskier := c.withOwnRisk(a, risk)
	raised := *a
	raised.Action = riskier.Action
	raised.Rules = riskier.Rules.And(a.Rules)
	return &raised
}

// holdRise holds an action whose connector has raised its risk from the
// accepted one, unless risk_overrides had already made the rules take it for as much.
func (c *Connector) holdRise(a *Action, accepted policy.Risk) {
	before := c.withOwnRisk(a, accepted)
	if a.OwnRisk.Rank() <= before.Risk.Rank() {
		return
	}
	a.RoseFrom = accepted
	// A rule that names the earlier risk still applies, so that no rise lifts a block or changes the approvers.
	a.Rules = a.Rules.And(before.Rules)
}

// Reads reports whether the action only reads.
func (a *Action) Reads() bool { return a.Risk == policy.Read }

// AwaitsAdmin reports whether calls that the rules allow are held until an admin accepts a change.
func (a *Action) AwaitsAdmin() bool { return a.Unaccepted || a.RoseFrom != "" }

// HoldIfChanged turns the rules' allow into a hold while the action awaits an admin. It leaves any other decision as it is.
func (a *Action) HoldIfChanged(d policy.Decision) policy.Decision {
	if d.Verdict != policy.AlwaysRun || !a.AwaitsAdmin() {
		return d
	}
	source := policy.SourcePin
	if a.RoseFrom != "" {
		source = policy.SourceRiskRose
	}
	return policy.Decision{Verdict: policy.RequireApproval, Source: source, Holds: a.Rules.DefaultHolds(), Description: a.WhyHeld()}
}

// WhyHeld says why the action awaits an admin, and how to end that. It is "" if it does not.
func (a *Action) WhyHeld() string {
	const how = "An admin accepts it on the connector's Changes page, " +
		"or with `gatehouse connectors sync %s --accept` on the server's machine."
	switch {
	case a.RoseFrom != "":
		return fmt.Sprintf("This action's risk rose from %s to %s, and no admin has accepted that yet. "+how,
			a.RoseFrom, a.OwnRisk, a.Connector)
	case a.Unaccepted:
		return fmt.Sprintf("This action is %s, and no admin has accepted its definition yet. "+how, a.Change, a.Connector)
	}
	return ""
}

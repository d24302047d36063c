package broker

import (
	"github.com/go-json-experiment/json/jsontext"

	"gatehouse/policy"
	"gatehouse/policy/guardrail"
)

// guardArguments refuses a call that would carry out something which a guardrail catches.
// That covers the arguments, and all else of the client's that travels on to the downstream.
func (c *call) guardArguments() *Result {
	if len(c.action.ArgumentGuards) == 0 {
		return nil
	}
	scan := c.action.ArgumentGuards.Scan(guardrail.Unchanged)
	scan.JSON(c.args.JSON)
	c.argsAreClean = !scan.Found()
	if c.Peer != nil {
		scan.JSON(c.Peer.Meta.Without("progressToken").JSON())
		scan.Answers(c.Peer.Responses)
	}
	if !scan.Found() {
		return nil
	}
	if refusal := c.blockedAnyway(); refusal != nil {
		return refusal
	}
	c.decision = policy.Decision{Verdict: policy.Block, Source: policy.SourceGuardrail, Rule: scan.Rule.Place}
	return c.denied(ReasonGuardrail, "Not run: the call to %s holds %s. Do not send that in another form. "+
		"Call again without it if it is not needed, or tell the user.", c.action.FullName, scan.Catch)
}

// argumentGuards returns the action's guardrails on arguments. Where no action was found, it returns all of the project's.
func (c *call) argumentGuards() guardrail.Set {
	if c.action != nil {
		return c.action.ArgumentGuards
	}
	if c.project == nil {
		return nil
	}
	var guards guardrail.Set
	for _, rule := range c.project.Guardrails {
		if rule.Arguments {
			guards = append(guards, rule)
		}
	}
	return guards
}

// redactedArguments returns the arguments for the record, or nil if no guardrail catches anything in them.
func (c *call) redactedArguments() jsontext.Value {
	guards := c.argumentGuards()
	if len(guards) == 0 || c.argsAreClean {
		return nil
	}
	scan := guards.Scan(guardrail.Named)
	redacted := scan.JSON(c.args.JSON)
	if !scan.Found() {
		return nil
	}
	return redacted
}

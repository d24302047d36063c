package broker

import (
	"fmt"
	"strings"

	"gatehouse/broker/account"
	"gatehouse/broker/judge"
	"gatehouse/internal/rawjson"
	"gatehouse/policy"
	"gatehouse/tools"
)

// judge checks the arguments and asks the policy. It returns a refusal, or nil with the verdict in c.decision.
func (c *call) judge() *Result {
	// Guardrails come before the schema's check, whose errors quote values.
	if refusal := c.guardArguments(); refusal != nil {
		return refusal
	}
	guardsApplied := len(c.action.ArgumentGuards)
	if refusal := c.checkArguments(); refusal != nil {
		return refusal
	}
	// The request may have turned out to be a call to another action too, which has guardrails of its own.
	if len(c.action.ArgumentGuards) > guardsApplied {
		if refusal := c.guardArguments(); refusal != nil {
			return refusal
		}
	}

	if refusal := c.decide(); refusal != nil {
		return refusal
	}
	return c.openState()
}

// decide asks the policy about a call whose arguments have been checked. It returns a refusal, or nil with the verdict in c.decision.
func (c *call) decide() *Result {
	decision, err := c.args.Decide(c.caller, c.action, &c.memory, judge.InForce)
	if c.memory.err != nil {
		return c.storeFailed(c.memory.err)
	}
	if err != nil {
		return c.invalid(err.Error())
	}
	c.decision = decision
	if decision.Verdict != policy.AlwaysRun && decision.Verdict != policy.RequireApproval {
		return c.blocked()
	}
	return c.checkApprovers()
}

// checkApprovers refuses a call that could only wait in vain: a rule names too
// few approvers once its requester, who may not approve it, is left out.
func (c *call) checkApprovers() *Result {
	for _, hold := range c.decision.Holds {
		others, onlyNames := hold.Approvers.NamedBesides(c.caller)
		if len(hold.Approvers) > 0 && onlyNames && len(others) < hold.Needed {
			return c.noApprover(hold, others)
		}
	}
	return nil
}

// checkArguments repairs and validates the arguments, and works out the request that they make.
func (c *call) checkArguments() *Result {
	if c.action.Current == nil { // Prompts and resources have no schema.
		if err := c.args.Parse(); err != nil {
			return c.invalid(err.Error())
		}
		return nil
	}
	checks, err := c.action.Current.Checks()
	if err != nil {
		return c.unavailable(err.Error())
	}
	// A client cannot know the headers of a definition that it is not shown.
	if c.Header != nil && !c.action.Unaccepted {
		if err := c.Header(checks); err != nil {
			return c.headerMismatch(err)
		}
	}
	if err := c.args.RestoreNames(checks); err != nil {
		return c.invalid(err.Error())
	}
	if err := c.checkStrays(checks); err != nil {
		return c.doesNotFit(err)
	}
	fault := c.args.RepairAndValidate(checks, c.action.Reads())
	// A repair can bring out what the guardrails did not see, such as an upload inside JSON text.
	if c.args.Repaired {
		if refusal := c.guardArguments(); refusal != nil {
			return refusal
		}
	}
	if fault != nil {
		return c.doesNotFit(fault)
	}
	c.action, err = c.args.Preview(c.connector, c.action, checks)
	if err != nil {
		return c.doesNotFit(err)
	}
	return nil
}

// checkStrays returns an error if ignoring the request's Strays could make it another call than the one that was meant.
func (c *call) checkStrays(checks *tools.Checks) error {
	for _, stray := range c.Strays {
		selector := strings.TrimSpace(rawjson.Text(stray.Value))
		if selector == "" {
			continue
		}
		named, _ := account.Select(c.broker.Pool.AccountsOf(c.connector, c.caller), selector)
		if named != nil && named.ID != c.account.ID {
			return fmt.Errorf("%.80q names one of your accounts; give that as account", stray.Name)
		}
	}
	return judge.CheckStrays(c.Strays, checks, c.Args != nil)
}

// doesNotFit refuses arguments that the action does not take.
func (c *call) doesNotFit(why error) *Result {
	if refusal := c.blockedAnyway(); refusal != nil {
		return refusal
	}
	if c.action.Unaccepted { // The error would quote the schema.
		return c.invalid("they do not fit the action's " + c.action.Change + " definition, which is not shown until an admin accepts it")
	}
	return c.invalid(why.Error())
}

// blockedAnyway refuses a call that the rules block whatever its arguments are, and returns
// nil for any other. Such a call is not told to correct its arguments, since that would not help.
func (c *call) blockedAnyway() *Result {
	if !c.action.Rules.Hidden(c.caller) {
		return nil
	}
	c.decision, _ = c.action.Rules.Usual(c.caller)
	return c.blocked()
}

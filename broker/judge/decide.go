package judge

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"gatehouse/broker/project"
	"gatehouse/policy"
	"gatehouse/tools"
)

// RulesOf returns the rules that judge an action. Anything other than InForce asks what would happen under another manifest.
type RulesOf func(*project.Action) *policy.ActionRules

// InForce is the RulesOf for a real call.
func InForce(a *project.Action) *policy.ActionRules { return a.Rules }

var errMisread = errors.New("the API would read them as other arguments, which the rules tell apart from these. " +
	"Give each value in the type that the schema names, with no separator inside a list's item, and a text file as text")

// Decide asks the rules about a call whose arguments have been checked. The action is the one that Preview returned.
//
// The decision depends only on the request, and not on how the caller arrived at it. So if the rules are stricter
// with the call as it is written than with the request as it would be read, the call must not run, and the error says why.
func (a *Arguments) Decide(caller *policy.Caller, action *project.Action, memory policy.Memory, rulesOf RulesOf) (policy.Decision, error) {
	if a.preview == nil {
		in := policy.Input{Caller: caller, Arguments: a.Own(), Defaults: a.defaults, Memory: memory}
		return action.HoldIfChanged(rulesOf(action).Decide(in)), nil
	}

	called := a.readings[0]
	calledRules := rulesOf(called.action)
	var asRead policy.Decision
	asWritten, counts := called.decide(caller, memory, calledRules)
	if counts {
		asRead = asWritten
	}
	var others []string
	for _, r := range a.readings[1:] {
		found, counts := r.decide(caller, memory, rulesOf(r.action))
		if !counts {
			continue
		}
		others = append(others, r.action.FullName)
		found.Source = policy.SourceSameRequest
		found.Description = strings.TrimSpace("It sends the same request as " + r.action.FullName + ". " + found.Description)
		asRead = policy.Stricter(asRead, found)
	}
	if calledRules.Conditional() {
		in := policy.Input{Caller: caller, Arguments: a.preview.Written(), Defaults: called.Defaults, Memory: memory}
		asWritten = policy.Stricter(asWritten, calledRules.Decide(in))
	}

	switch {
	case asWritten.Verdict.Rank() <= asRead.Verdict.Rank():
		return policy.Stricter(asRead, asWritten), nil
	case called.Outranked && len(others) > 0:
		return asWritten, fmt.Errorf("they make the request of %s, so call that action instead", strings.Join(others, " or "))
	}
	return asWritten, errMisread
}

var errTrail = errors.New("the store could not be reached to check where that leads")

// A Sent is a call that has been judged and sent.
type Sent struct {
	Caller    *policy.Caller
	Connector *project.Connector
	Action    *project.Action
	// Approved is set if the rules held the call, and a person approved it.
	Approved bool
	// Lifted has the digests of the holds that the call's pass lifts, if it has a pass.
	Lifted []string
	// Trail reads the caller's trail, and Mark puts an action on it.
	Trail func() ([]policy.Step, error)
	Mark  func(policy.Action) error
}

// AdmitFurther judges a request that the downstream wants sent after the call's own, as by a redirect. Nobody can
// be asked by then. An approval covers the same action at its new address, and a read of what the call has made.
// A pass covers only that read, and only if the same rules hold it. The action at another address may be outside the pass.
func (s Sent) AdmitFurther(readings []tools.Reading) error {
	trail, err := s.Trail()
	if err != nil {
		return errTrail
	}
	for i := range readings {
		r := newReading(s.Connector, &readings[i], s.Connector.SpecAction(readings[i].Action.Name))
		decision, counts := r.decide(s.Caller, policy.Recalled{Steps: trail}, r.action.Rules)
		if !counts {
			continue
		}
		byApproval := s.Approved && (r.action.FullName == s.Action.FullName || r.action.Reads())
		byOtherRule := slices.ContainsFunc(decision.Holds, func(hold policy.Hold) bool { return !slices.Contains(s.Lifted, hold.Digest) })
		byPass := len(s.Lifted) > 0 && !byOtherRule && !s.Action.Reads() && r.action.Reads()
		covered := (byApproval || byPass) && decision.Verdict == policy.RequireApproval
		if decision.Verdict != policy.AlwaysRun && !covered {
			return fmt.Errorf("it leads to %s, which the policy does not allow unasked", r.action.FullName)
		}
		if len(decision.Charges) > 0 && r.action.FullName != s.Action.FullName {
			return fmt.Errorf("it leads to %s, which has a budget", r.action.FullName)
		}
		if len(union(s.Action.ResultGuards, r.action.ResultGuards)) > len(s.Action.ResultGuards) {
			return fmt.Errorf("it leads to %s, whose results have guardrails of their own", r.action.FullName)
		}
		if s.Mark(r.action.Action) != nil {
			return errTrail
		}
	}
	return nil
}

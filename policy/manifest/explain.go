package manifest

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"gatehouse/internal/notation"
	"gatehouse/policy"
)

// Query is an imagined call.
type Query struct {
	// Action is the full name, "<slug>.<name>".
	Action string
	Args   map[string]any
	// Agent alone is the unattended agent. Beside Callers, it narrows that person.
	Agent string
	// Callers describes one caller, in the spelling of policy.People. With no
	// Callers and no Agent, the caller is a member who is in no group.
	Callers []string
	// Risk is the action's risk before risk_overrides, or empty when it is not known.
	Risk policy.Risk
}

// Explanation is a decision in the form in which it is shown.
type Explanation struct {
	Decision policy.Verdict `json:"decision"`
	Source   policy.Source  `json:"source"`
	// Rule is "file:line", or empty for a default that the manifest does not spell out.
	Rule        string          `json:"rule"`
	Description string          `json:"description,omitempty"`
	Unsure      bool            `json:"unsure,omitzero"`
	Holds       []ExplainedHold `json:"holds,omitempty"`
}

// ExplainedHold is one approval that a held call needs.
type ExplainedHold struct {
	Rule      string        `json:"rule"`
	Approvers policy.People `json:"approvers,omitempty"`
	Needed    int           `json:"approvals_needed"`
	TTL       string        `json:"ttl"`
}

// Explain decides an imagined call. The connector's real actions, which may be
// nil, supply a risk that the query leaves out. If the risk is still unknown,
// there is an answer only when every risk gives the same verdict.
func (m *Manifest) Explain(q Query, actions []policy.Action, def policy.Defaults) (Explanation, error) {
	a, caller, err := m.resolve(q)
	if err != nil {
		return Explanation{}, err
	}
	if i := indexOf(actions, a.Name); i >= 0 {
		a.Base = actions[i].Base
		a.Source = actions[i].Source
		a.Risk = cmp.Or(a.Risk, actions[i].Risk)
	}
	risks := policy.Risks()
	if a.Risk != "" {
		risks = []policy.Risk{a.Risk}
	}
	var decisions []policy.Decision
	for _, listed := range risks {
		a.Risk = listed
		a.Risk = m.Connector(a.Connector).RiskOf(a)
		decisions = append(decisions, m.Rules.For(a).Decide(policy.Input{Caller: caller, Arguments: q.Args, Defaults: def}))
	}
	for i, d := range decisions {
		if d.Verdict != decisions[0].Verdict {
			return Explanation{}, fmt.Errorf("the risk of %s is not known, and it matters (%s if %s, %s if %s); state the risk",
				printable(q.Action), decisions[0].Verdict, risks[0], d.Verdict, risks[i])
		}
	}
	return Explained(decisions[0]), nil
}

func indexOf(actions []policy.Action, name string) int {
	return slices.IndexFunc(actions, func(a policy.Action) bool { return a.Name == name })
}

// Explained returns a decision in the form in which it is shown.
func Explained(d policy.Decision) Explanation {
	e := Explanation{Decision: d.Verdict, Source: d.Source, Rule: d.Rule.String(), Description: d.Description, Unsure: d.Unsure}
	for _, h := range d.Holds {
		e.Holds = append(e.Holds, ExplainedHold{Rule: h.Rule.String(), Approvers: h.Approvers, Needed: h.Needed, TTL: h.TTL.String()})
	}
	return e
}

// resolve returns a query's action and caller. It refuses names that the manifest lacks, which would otherwise
// look like a block.
func (m *Manifest) resolve(q Query) (policy.Action, *policy.Caller, error) {
	slug, name, _ := strings.Cut(q.Action, ".")
	a := policy.Action{Connector: slug, Name: name, Risk: q.Risk}
	if name == "" || strings.Contains(name, "*") {
		return a, nil, fmt.Errorf("%q is not an action; write <slug>.<name>, such as linear.get_issue", q.Action)
	}
	if err := m.knowsConnector(slug); err != nil {
		return a, nil, err
	}
	caller, err := q.Caller()
	if err == nil && caller.Agent != "" {
		err = m.knowsAgent(caller.Agent)
	}
	return a, caller, err
}

// knowsConnector returns an error, with the nearest names, if there is no such connector.
func (m *Manifest) knowsConnector(slug string) error {
	if m.Connector(slug) == nil {
		return fmt.Errorf("there is no connector %q; %s", slug, choices(slug, sortedKeys(m.bySlug)))
	}
	return nil
}

// knowsAgent returns an error, with the nearest names, if there is no such agent.
func (m *Manifest) knowsAgent(name string) error {
	if m.Agents[name] == nil {
		return fmt.Errorf("there is no agent %q; %s", name, choices(name, sortedKeys(m.Agents)))
	}
	return nil
}

// Caller builds the caller that Agent and Callers describe.
func (q Query) Caller() (*policy.Caller, error) {
	named := map[string]string{"agent": q.Agent}
	var groups []string
	for _, text := range q.Callers {
		entry, err := notation.ParsePerson(text)
		if err != nil {
			return nil, err
		}
		kind, name, _ := strings.Cut(entry, ":")
		switch {
		case kind == "group":
			groups = append(groups, name)
		case named[kind] != "" && named[kind] != name:
			return nil, fmt.Errorf("one caller cannot be both %q and %q; keep one", kind+":"+named[kind], entry)
		default:
			named[kind] = name
		}
	}
	c := &policy.Caller{Agent: named["agent"], Email: named["user"], Groups: groups}
	domain := named["domain"]
	if domain != "" {
		c.Email = cmp.Or(c.Email, "someone@"+domain)
		if !(policy.People{"domain:" + domain}).Includes(c) {
			return nil, errors.New("the caller's user: is not in its domain:; keep one")
		}
	}
	if c.Agent == "" || c.Email != "" || len(groups) > 0 {
		c.User = "someone"
	}
	return c, nil
}

package manifest

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"gatehouse/internal/notation"
	"gatehouse/internal/rawjson"
	"gatehouse/policy"
	"gatehouse/policy/outside"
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
	// After has the full names of the actions that the client has just run.
	After []string
	// Spent is how much is used up of any budget that the call meets.
	Spent policy.Amount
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
	// Cause is nil unless what the client has run or spent holds or blocks the call.
	Cause   *ExplainedCause   `json:"cause,omitempty"`
	Budgets []ExplainedBudget `json:"budgets,omitempty"`
	// Assumed says what the decision rests on that is not known.
	Assumed []string `json:"assumed,omitempty"`
}

// ExplainedCause is a [policy.Cause] in the words that the call's model and its approver would read.
type ExplainedCause struct {
	Text  string   `json:"text"`
	After []string `json:"after,omitempty"`
	Hosts []string `json:"hosts,omitempty"`
}

// ExplainedBudget is what a call takes from one budget. The amounts are decimals.
type ExplainedBudget struct {
	Rule  string `json:"rule"`
	Terms string `json:"terms"`
	// Takes is "" if the call's amount cannot be read. Left is what there was before the call.
	Takes string `json:"takes,omitempty"`
	Left  string `json:"left"`
	Fits  bool   `json:"fits"`
}

// ExplainedHold is one approval that a held call needs.
type ExplainedHold struct {
	Rule      string        `json:"rule"`
	Approvers policy.People `json:"approvers,omitempty"`
	Needed    int           `json:"approvals_needed"`
	TTL       string        `json:"ttl"`
	// Confirm is "passkey" or "".
	Confirm string `json:"confirm,omitempty"`
}

// Explain decides an imagined call. What is known of the action supplies a risk that the query leaves out.
// If the risk is still unknown, there is an answer only when every risk gives the same verdict.
func (m *Manifest) Explain(q Query, known Known) (Explanation, error) {
	a, caller, err := m.Resolve(q)
	if err != nil {
		return Explanation{}, err
	}
	listed, isListed := known[a.Connector].action(a.Name)
	a.Base = listed.Base
	a.Source = listed.Source
	a.Risk = cmp.Or(a.Risk, listed.Risk)
	home := m.Connector(a.Connector).Home(known[a.Connector])
	memory, err := m.Imagine(q, known, listed.OutsideHosts(home, rawjson.Checked(rawjson.Marshal(q.Args))))
	if err != nil {
		return Explanation{}, err
	}
	in := policy.Input{Caller: caller, Arguments: q.Args, Defaults: listed.Defaults, Memory: memory}
	risks := policy.Risks()
	if a.Risk != "" {
		risks = []policy.Risk{a.Risk}
	}
	var decisions []policy.Decision
	for _, listed := range risks {
		a.Risk = listed
		a.Risk = m.Connector(a.Connector).RiskOf(a)
		decisions = append(decisions, m.Rules.For(a).Decide(in))
	}
	for i, d := range decisions {
		if d.Verdict != decisions[0].Verdict {
			return Explanation{}, fmt.Errorf("the risk of %s is not known, and it matters (%s if %s, %s if %s); state the risk",
				printable(q.Action), decisions[0].Verdict, risks[0], d.Verdict, risks[i])
		}
	}
	e := memory.Explained(a.Connector, decisions[0])
	if e.Cause != nil && len(e.Cause.Hosts) > 0 && !isListed {
		e.Assumed = append(e.Assumed, "the action does not say `openWorldHint: false`")
		if c := m.Connector(a.Connector); c.Spec != "" && home == (outside.Home{}) {
			e.Assumed = append(e.Assumed, "the address is outside "+c.Slug+", whose own address is only in its spec")
		}
	}
	return e, nil
}

// actionNamed reads an action's full name. It refuses a connector that the manifest lacks.
func (m *Manifest) actionNamed(fullName string) (policy.Action, error) {
	slug, name, _ := strings.Cut(fullName, ".")
	if name == "" || strings.Contains(name, "*") {
		return policy.Action{}, fmt.Errorf("%q is not an action; write <slug>.<name>, such as linear.get_issue", fullName)
	}
	return policy.Action{Connector: slug, Name: name}, m.knowsConnector(slug)
}

// Resolve returns a query's action and caller. It refuses names that the manifest lacks, which would otherwise
// look like a block.
func (m *Manifest) Resolve(q Query) (policy.Action, *policy.Caller, error) {
	a, err := m.actionNamed(q.Action)
	if err != nil {
		return a, nil, err
	}
	a.Risk = q.Risk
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

// Package inventory describes all that a project's connectors offer, so that a manifest's rules can be checked against it.
// A [Prober] finds that out for a manifest that is not in force. The package must not know of the store or of any caller.
package inventory

import (
	"github.com/go-json-experiment/json/jsontext"

	"gatehouse/broker/project"
	"gatehouse/internal/rawjson"
	"gatehouse/policy"
	"gatehouse/policy/lint"
	"gatehouse/tools"
)

// A Project is what a manifest's rules are checked against.
type Project struct {
	Connectors []Connector `json:"connectors"`
}

// A Connector is what one connector offers.
type Connector struct {
	Slug string `json:"slug"`
	// Source is the connector's [project.SourceOf].
	Source string `json:"source"`
	// Problem is the first thing that is wrong with the connector or a shared account, or is "".
	Problem string `json:"problem,omitempty"`
	// Actions is empty where they are not known.
	Actions []Action `json:"actions"`
	// Accounts are the project's.
	Accounts []lint.Account `json:"accounts"`
}

// An Action is an action as rules see it.
type Action struct {
	Name string `json:"name"`
	Base string `json:"base,omitempty"`
	// Source is the name as the connector spells it.
	Source string `json:"source,omitempty"`
	// Risk is the one before risk_overrides, and Overridden the one after them.
	Risk        policy.Risk    `json:"risk"`
	Overridden  policy.Risk    `json:"overridden_risk"`
	InputSchema jsontext.Value `json:"input_schema"`
	// Builtin marks prompts.get and resources.read.
	Builtin bool `json:"builtin,omitzero"`
}

// Action returns one of the connector's actions for the policy, with its risk before risk_overrides.
func (c *Connector) Action(a Action) policy.Action {
	return policy.Action{Connector: c.Slug, Name: a.Name, Base: a.Base, Source: a.Source, Risk: a.Risk}
}

// NewAction describes an action from a catalogue.
func NewAction(a *tools.Action, risk, overridden policy.Risk) Action {
	return Action{
		Name:        a.Name,
		Base:        a.Base,
		Source:      a.Source,
		Risk:        risk,
		Overridden:  overridden,
		InputSchema: rawjson.Fields(a.Definition).Get("inputSchema"),
	}
}

// BuiltinActions returns the two actions that every connector has, under which its prompts and resources are judged.
func BuiltinActions() []Action {
	builtin := func(name, properties string) Action {
		input := jsontext.Value(`{"type":"object","properties":{` + properties + `}}`)
		return Action{Name: name, Risk: policy.Read, Overridden: policy.Read, Builtin: true, InputSchema: input}
	}
	return []Action{
		builtin(project.PromptsAction, `"name":{"type":"string"},"arguments":{"type":"object"}`),
		builtin(project.ResourcesAction, `"uri":{"type":"string"},"arguments":{"type":"object"}`),
	}
}

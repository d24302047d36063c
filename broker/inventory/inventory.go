// Package inventory describes all that a project's connectors offer, so that a manifest's rules can be checked against it.
// A [Prober] finds that out for a manifest that is not in force. The package must not know of the store or of any caller.
package inventory

import (
	"sync"

	"github.com/go-json-experiment/json/jsontext"

	"gatehouse/broker/project"
	"gatehouse/internal/rawjson"
	"gatehouse/policy"
	"gatehouse/policy/lint"
	"gatehouse/policy/manifest"
	"gatehouse/policy/outside"
	"gatehouse/tools"
	"gatehouse/tools/schema"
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
	// Address is the origin that its calls go to, or "" if it has none.
	Address string `json:"address,omitempty"`
	// ImplicitAccount is the id of the account under which calls with no credential are recorded, if there can be any.
	ImplicitAccount string `json:"implicit_account,omitempty"`
	// Public is set if every call goes without a credential, and HasAccount if anyone has one. Only a server knows either.
	Public     bool `json:"public,omitzero"`
	HasAccount bool `json:"has_account,omitzero"`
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
	// ClosedWorld is set if the action is exempt from the hold on outside addresses.
	ClosedWorld bool `json:"closed_world,omitzero"`
	// Builtin marks prompts.get and resources.read.
	Builtin bool `json:"builtin,omitzero"`
}

// Action returns one of the connector's actions for the policy, with its risk before risk_overrides.
func (c *Connector) Action(a Action) policy.Action {
	return policy.Action{Connector: c.Slug, Name: a.Name, Base: a.Base, Source: a.Source, Risk: a.Risk}
}

// Known returns the connector as imagined calls need it.
func (c *Connector) Known() manifest.KnownConnector {
	known := manifest.KnownConnector{Address: c.Address, Public: c.Public, HasAccount: c.HasAccount}
	for _, a := range c.Actions {
		known.Actions = append(known.Actions, c.KnownAction(a))
	}
	return known
}

// KnownAction returns one of the connector's actions with what its schema says, which is read on first use.
func (c *Connector) KnownAction(a Action) manifest.KnownAction {
	compiled := sync.OnceValues(func() (*schema.Validator, error) { return schema.Compile(a.InputSchema) })
	defaults := func(path []string) (any, bool) {
		validator, err := compiled()
		if err != nil { // A server lists only schemas that compile.
			return nil, false
		}
		return validator.Default(path)
	}
	addresses := sync.OnceValue(func() map[string]bool { return tools.AddressesIn(a.InputSchema) })
	return manifest.KnownAction{Action: c.Action(a), Defaults: defaults, Addresses: addresses, ClosedWorld: a.ClosedWorld}
}

// AddressOf returns a [Connector.Address].
func AddressOf(c *project.Connector) string {
	if c.Domain == (outside.Home{}) {
		return ""
	}
	return c.Address
}

// NewAction describes an action from a catalogue.
func NewAction(a *tools.Action, risk, overridden policy.Risk) Action {
	return Action{
		Name:        a.Name,
		Base:        a.Base,
		Source:      a.Source,
		Risk:        risk,
		ClosedWorld: a.ClosedWorld(),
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

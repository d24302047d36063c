package broker

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"gatehouse/broker/account"
	"gatehouse/internal/rawjson"
	"gatehouse/policy"
	"gatehouse/policy/lint"
	"gatehouse/policy/manifest"
	"gatehouse/tools"
)

// inventoryPatience is how long an inventory waits for first catalogues, all together.
const inventoryPatience = 5 * time.Second

// An Inventory is what a manifest's rules can be held against.
type Inventory struct {
	Connectors []Stock `json:"connectors"`
}

// A Stock is what one connector offers.
type Stock struct {
	Slug string `json:"slug"`
	// Source is SourceOf the connector.
	Source string `json:"source"`
	// Problem is the first thing that is wrong with the connector or a shared account, or is "".
	Problem string `json:"problem,omitempty"`
	// Actions is empty where they are not known.
	Actions []StockedAction `json:"actions"`
	// Accounts are the project's.
	Accounts []lint.Account `json:"accounts"`
}

// A StockedAction is an action as rules see it.
type StockedAction struct {
	Name string `json:"name"`
	Base string `json:"base,omitempty"`
	// Source is the name as the connector spells it.
	Source string `json:"source,omitempty"`
	// Risk is before risk_overrides, and Overridden after them.
	Risk        policy.Risk    `json:"risk"`
	Overridden  policy.Risk    `json:"overridden_risk"`
	InputSchema jsontext.Value `json:"input_schema"`
	// Builtin marks prompts.get and resources.read.
	Builtin bool `json:"builtin,omitzero"`
}

// Action returns the action with its risk before risk_overrides.
func (s *Stock) Action(a StockedAction) policy.Action {
	return policy.Action{Connector: s.Slug, Name: a.Name, Base: a.Base, Source: a.Source, Risk: a.Risk}
}

// SourceOf is equal for two manifests' connectors if their actions come from the same place.
func SourceOf(c *manifest.Connector) string {
	sum := sha256.Sum256(sourceFields(c))
	return hex.EncodeToString(sum[:])
}

// Inventory lists the actions and shared accounts of a project's connectors. It is for admins.
func (b *Broker) Inventory(ctx context.Context, admin *policy.Caller, projectName string) (inventory Inventory, _ error) {
	p, err := b.openAsAdmin(admin, projectName, "list all its actions and accounts")
	if err != nil {
		return inventory, err
	}
	ctx, cancel := context.WithTimeout(ctx, inventoryPatience)
	defer cancel()
	// Every fetch begins before any is waited for, so that one which hangs takes no time from the others.
	b.survey(withoutWaiting(ctx), admin, p.connectors)
	for _, c := range p.connectors {
		r, err := b.reachInFull(ctx, admin, p.Project, c.Slug)
		if err != nil {
			return inventory, err
		}
		stock := Stock{Slug: c.Slug, Source: SourceOf(r.written)}
		stock.Problem = b.connectorInfo(r).Problem
		if r.keyRefused() {
			r.menus = nil
		}
		if len(r.menus) > 0 {
			stock.Actions = builtinActions()
		}
		for it := range r.all {
			stock.Actions = append(stock.Actions, stocked(it.source, it.ownRisk, it.Risk))
		}
		for _, a := range b.projectAccounts(r.connector) {
			if a != r.implicit || r.spec != nil || r.provider != nil && !b.line(r.connector, a).entry.State().Unauthorized {
				stock.Accounts = append(stock.Accounts, r.stockedAccount(a))
			}
		}
		inventory.Connectors = append(inventory.Connectors, stock)
	}
	return inventory, nil
}

func (c *connector) stockedAccount(a *account.Account) lint.Account {
	stocked := lint.Account{Label: a.Label, Audience: a.Audience, Declared: a.Fixed && a != c.implicit}
	report := c.healthOf(a)
	if report.NeedsCredential {
		stocked.Problem = report.Problem
	}
	return stocked
}

func stocked(a *tools.Action, risk, overridden policy.Risk) StockedAction {
	return StockedAction{
		Name: a.Name, Base: a.Base, Source: a.Source, Risk: risk, Overridden: overridden,
		InputSchema: rawjson.Fields(a.Definition).Get("inputSchema"),
	}
}

func builtinActions() []StockedAction {
	builtin := func(name, properties string) StockedAction {
		return StockedAction{
			Name:        name,
			Risk:        policy.Read,
			Overridden:  policy.Read,
			Builtin:     true,
			InputSchema: jsontext.Value(`{"type":"object","properties":{` + properties + `}}`),
		}
	}
	return []StockedAction{
		builtin(promptsAction, `"name":{"type":"string"},"arguments":{"type":"object"}`),
		builtin(resourcesAction, `"uri":{"type":"string"},"arguments":{"type":"object"}`),
	}
}

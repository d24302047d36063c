package manifest

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"gatehouse/internal/rawjson"
	"gatehouse/policy"
	"gatehouse/policy/outside"
)

// Known is what has been learned of a manifest's connectors beyond what it says, by slug. It may be nil, or lack any of them.
type Known map[string]KnownConnector

// A KnownConnector is what has been learned of one connector. Its zero value says nothing.
type KnownConnector struct {
	// Actions is nil if they are not known.
	Actions []KnownAction
	// Address is where its calls go. It counts where the manifest leaves that to a spec.
	Address string
	// Public is set if a server says that every call goes without a credential, and HasAccount if it has one for the connector.
	Public, HasAccount bool
}

// A KnownAction is an action that a connector lists. Its risk is that before risk_overrides.
type KnownAction struct {
	policy.Action
	Defaults policy.Defaults
	// Addresses returns the names of the properties that the schema describes as addresses. It may be nil.
	Addresses func() map[string]bool
	// ClosedWorld is set if the action is exempt from the hold on outside addresses.
	ClosedWorld bool
}

// action returns the action with this name, and reports whether the connector is known to have it.
func (k KnownConnector) action(name string) (_ KnownAction, found bool) {
	i := slices.IndexFunc(k.Actions, func(a KnownAction) bool { return a.Name == name })
	if i < 0 {
		return KnownAction{}, false
	}
	return k.Actions[i], true
}

// CheckAfter returns an error if the query's After names an action that its connector is known to lack.
func (k Known) CheckAfter(q Query) error {
	for _, fullName := range q.After {
		slug, name, _ := strings.Cut(fullName, ".")
		if _, found := k[slug].action(name); !found && k[slug].Actions != nil {
			return fmt.Errorf("after: %s has no action %.200q; see `gatehouse connectors show %[1]s`", slug, name)
		}
	}
	return nil
}

// OutsideHosts returns the hosts outside a connector that a call to the action is given to open.
func (a KnownAction) OutsideHosts(home outside.Home, args rawjson.Node) []string {
	switch {
	case a.ClosedWorld:
		return nil
	case a.Addresses == nil:
		return home.Hosts(args, nil)
	}
	return home.Hosts(args, a.Addresses())
}

// Home returns the place that the connector's outside addresses are outside of.
func (c *Connector) Home(known KnownConnector) outside.Home {
	if c.Transport == "stdio" || c.App != "" {
		return outside.Home{}
	}
	return outside.HomeOf(cmp.Or(c.URL, c.Endpoint, c.BaseURL, known.Address))
}

// Private reports whether the connector has a credential or is private without one, and whether the manifest settles that.
// Where it leaves auth out, anyone may connect an account, so the connector is private unless it is known to have none.
func (c *Connector) Private(known KnownConnector) (private, settled bool) {
	switch {
	case c.PrivateWithoutAccount():
		return true, true
	case c.Auth != nil:
		return c.Auth.Type != "none", true
	case len(c.Accounts) > 0:
		return true, true
	}
	return !known.Public, false
}

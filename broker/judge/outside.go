package judge

import (
	"slices"

	"gatehouse/broker/project"
	"gatehouse/internal/rawjson"
	"gatehouse/tools"
)

// OutsideHosts returns the hosts outside the connector that a checked call is given to open. It is nil for an action that is exempt.
func (a *Arguments) OutsideHosts(c *project.Connector, action *project.Action) []string {
	if action.ClosedWorld {
		return nil
	}
	hosts := c.Domain.Hosts(a.Own(), addressesOf(action.Current))
	if len(a.readings) < 2 {
		return hosts
	}
	// The same request may be a call to another action, whose names or schema show an argument to be an address.
	for _, r := range a.readings[1:] {
		for _, args := range r.Arguments() {
			asRead := rawjson.Checked(rawjson.Marshal(args))
			hosts = append(hosts, c.Domain.Hosts(asRead, addressesOf(r.Action))...)
		}
	}
	slices.Sort(hosts)
	return slices.Compact(hosts)
}

// addressesOf returns the names of the properties that an action's schema calls addresses. The action is nil for prompts and resources.
func addressesOf(action *tools.Action) map[string]bool {
	if action == nil {
		return nil
	}
	return action.Addresses()
}

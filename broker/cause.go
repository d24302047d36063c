package broker

import (
	"slices"

	"gatehouse/broker/approval"
	"gatehouse/internal/audit"
	"gatehouse/policy"
	"gatehouse/policy/outside"
)

// maxHostShown is how many bytes of a host are kept.
const maxHostShown = 120

// cause returns the decision's cause as it is stored with a request, or nil if it has none.
func (c *call) cause() *approval.Cause {
	found := c.decision.Cause
	if found == nil {
		return nil
	}
	hosts := found.ShownHosts(func(host string) string { return audit.MaskText(host, maxHostShown, c) })
	return &approval.Cause{
		Text:        found.Text(c.connector.Slug, hosts),
		After:       c.homesOf(found.Steps),
		Hosts:       hosts,
		UnknownHost: slices.Contains(found.Hosts, outside.Unknown),
		OverBudget:  len(found.Over) > 0,
	}
}

// homesOf returns the distinct homes of the steps' connectors, sorted.
func (c *call) homesOf(steps []policy.Step) (homes []string) {
	for _, step := range steps {
		homes = append(homes, c.project.Homes.Of(step.Connector))
	}
	slices.Sort(homes)
	return slices.Compact(homes)
}

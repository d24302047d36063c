package broker

import (
	"fmt"
	"slices"
	"strings"

	"github.com/dustin/go-humanize/english"

	"gatehouse/broker/approval"
	"gatehouse/internal/audit"
	"gatehouse/policy"
	"gatehouse/policy/outside"
)

// This file words what rules with memory have against a call, for its model and for its approver alike.

// maxNamed is how many actions or hosts a sentence names, and maxHostShown how many bytes of a host are kept.
const (
	maxNamed     = 3
	maxHostShown = 120
)

// cause returns the decision's cause as it is stored with a request, or nil if it has none.
func (c *call) cause() *approval.Cause {
	found := c.decision.Cause
	if found == nil {
		return nil
	}
	cause := &approval.Cause{After: c.homesOf(found.Steps), OverBudget: len(found.Over) > 0}
	for _, host := range found.Hosts {
		if host == outside.Unknown {
			cause.UnknownHost = true
			host = "an address whose host cannot be told"
		}
		cause.Hosts = append(cause.Hosts, audit.MaskText(host, maxHostShown, c))
	}

	var used, sentences []string
	for _, step := range found.Steps {
		used = append(used, step.String())
	}
	if len(used) > 0 {
		sentences = append(sentences, "This client has used "+nameSome(used)+".")
	}
	if len(cause.Hosts) > 0 {
		sentences = append(sentences, fmt.Sprintf("The call would open %s, outside %s, and so could carry what the client read there.",
			nameSome(cause.Hosts), c.connector.Slug))
	}
	for _, charge := range found.Over {
		sentences = append(sentences, whyOver(charge))
	}
	cause.Text = strings.Join(sentences, " ")
	return cause
}

// homesOf returns the distinct homes of the steps' connectors, sorted.
func (c *call) homesOf(steps []policy.Step) (homes []string) {
	for _, step := range steps {
		homes = append(homes, c.project.Homes.Of(step.Connector))
	}
	slices.Sort(homes)
	return slices.Compact(homes)
}

func nameSome(names []string) string {
	if len(names) > maxNamed {
		names = append(slices.Clone(names[:maxNamed]), fmt.Sprintf("%d more", len(names)-maxNamed))
	}
	return english.WordSeries(names, "and")
}

// whyOver says why a charge does not fit.
func whyOver(charge policy.Charge) string {
	budget := charge.Budget
	argument := strings.Join(budget.Sum, ".")
	switch {
	case budget.Sum == nil:
		return fmt.Sprintf("The budget of %s is used up.", budget.Terms())
	case charge.Unreadable:
		return fmt.Sprintf("The call does not fit the budget of %s, because its %s is missing, negative or not a plain number.",
			budget.Terms(), argument)
	}
	return fmt.Sprintf("The call is past the budget of %s: it takes %s, and %s is left.", budget.Terms(), charge.Amount, charge.Left)
}

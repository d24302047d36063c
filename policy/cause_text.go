package policy

import (
	"fmt"
	"slices"
	"strings"

	"github.com/dustin/go-humanize/english"

	"gatehouse/policy/outside"
)

// This file words what rules with memory have against a call, for its model, its approver and `policy explain` alike.

// maxNamed is how many actions or hosts a sentence names.
const maxNamed = 3

// ShownHosts returns the hosts in words. A caller chose them, so each goes through mask, unless that is nil.
func (c *Cause) ShownHosts(mask func(string) string) (hosts []string) {
	for _, host := range c.Hosts {
		switch {
		case host == outside.Unknown:
			host = "an address whose host cannot be told"
		case mask != nil:
			host = mask(host)
		}
		hosts = append(hosts, host)
	}
	return hosts
}

// Used returns the full names of the steps.
func (c *Cause) Used() (names []string) {
	for _, step := range c.Steps {
		names = append(names, step.String())
	}
	return names
}

// Text returns the cause in sentences, for a call at a connector. Hosts are those that ShownHosts returned.
func (c *Cause) Text(slug string, hosts []string) string {
	var sentences []string
	if len(c.Steps) > 0 {
		sentences = append(sentences, "This client has used "+nameSome(c.Used())+".")
	}
	if len(hosts) > 0 {
		sentences = append(
			sentences,
			fmt.Sprintf("The call would open %s, which is outside %s, and could send it what the client has read.",
				nameSome(hosts), slug),
		)
	}
	for _, charge := range c.Over {
		sentences = append(sentences, whyOver(charge))
	}
	return strings.Join(sentences, " ")
}

func nameSome(names []string) string {
	if len(names) > maxNamed {
		names = append(slices.Clone(names[:maxNamed]), fmt.Sprintf("%d more", len(names)-maxNamed))
	}
	return english.WordSeries(names, "and")
}

// whyOver says why a charge does not fit.
func whyOver(charge Charge) string {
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

package admin

import (
	"net/url"
	"slices"
	"strings"

	"gatehouse/broker/onboard"
	"gatehouse/internal/errkind"
	"gatehouse/internal/weburl"
	"gatehouse/policy/manifest"
)

// checkKeepsPasskeyRules refuses an edit after which a service could be reached without its `confirm: passkey` rules.
// Those are there for an agent that drives the browser, which could otherwise remove the connector and add it afresh,
// or add the service again under another slug. So while such a rule is tied to a connector, only the file
// can remove that connector, move it, or give another the same destination.
func checkKeepsPasskeyRules(before, after *manifest.Manifest) error {
	for _, guarded := range before.Connectors {
		rules := before.Rules.PasskeyRulesTiedTo(guarded.Slug)
		if len(rules) == 0 {
			continue
		}
		keptBefore, othersBefore := countAtDestination(before, guarded, len(rules))
		kept, others := countAtDestination(after, guarded, len(rules))
		if kept < keptBefore || others > othersBefore {
			return errkind.Errorf(errkind.ErrForbidden, "this would open a way to what %s reaches without the passkey that the rule at %s "+
				"asks for, so nothing was changed: make the change in the manifest's file, or with a command on the server's machine",
				guarded.Slug, rules[0].Place)
		}
	}
	return nil
}

// countAtDestination counts the connectors that lead where c does: those with at least so many passkey rules, and the others.
func countAtDestination(m *manifest.Manifest, c *manifest.Connector, rules int) (guarded, others int) {
	for _, other := range m.Connectors {
		switch {
		case destinationOf(other) != destinationOf(c):
		case len(m.Rules.PasskeyRulesTiedTo(other.Slug)) >= rules:
			guarded++
		default:
			others++
		}
	}
	return guarded, others
}

// destinationOf returns what tells the service behind a connector from others.
func destinationOf(c *manifest.Connector) string {
	key, address := onboard.AddressOf(c)
	parsed, err := url.Parse(address)
	switch {
	case c.App != "":
		return c.App
	case key != "" && key != "spec" && err == nil:
		return weburl.Origin(parsed)
	}
	// One host serves the specs of many APIs.
	return strings.Join(slices.Concat([]string{c.Spec, c.Command}, c.Args), " ")
}

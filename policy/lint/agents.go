package lint

import (
	"fmt"
	"maps"
	"slices"

	"gatehouse/policy"
	"gatehouse/policy/manifest"
)

// checkAgentAccounts reports the connectors in an agent's grant at which it could make no call.
func (l *linter) checkAgentAccounts() {
	for _, name := range slices.Sorted(maps.Keys(l.project.Grants)) {
		grant := l.project.Grants[name]
		agent := &policy.Caller{Agent: name}
		var unchecked []string
		for _, c := range l.manifest.Connectors {
			granted := l.manifest.Rules.Granted(agent, c.Slug)
			why, fix := l.noAccount(agent, c)
			switch {
			case grant.Disabled || !c.Enabled || c.Unavailable != "":
			case !granted && grant.Connectors[c.Slug]:
				message := fmt.Sprintf("the agent %s is granted %s, but is not in its audience", name, c.Slug)
				fix := fmt.Sprintf("add agent:%s to the audience of the connector at %s", name, c.Place)
				l.report("no_account", grant.Place, nil, message, fix)
			case !granted || why == "":
			case l.known[c.Slug].AllAccounts:
				message := fmt.Sprintf("the agent %s has no usable account at %s: %s", name, c.Slug, why)
				l.report("no_account", grant.Place, nil, message, fix)
			default:
				unchecked = append(unchecked, c.Slug)
			}
		}
		if unchecked != nil {
			message := fmt.Sprintf("whether the agent %s has a usable account at %s was not checked", name, listFirst(unchecked))
			fix := "check again while a server runs with the same connector, since only that knows the stored accounts"
			l.note("not_checked", grant.Place, nil, message, fix)
		}
	}
}

// noAccount says why the agent can use none of the known accounts, and how to fix that. Both are "" if it can
// use one.
func (l *linter) noAccount(agent *policy.Caller, c *manifest.Connector) (why, fix string) {
	why = "the project has none, and an agent never uses a person's"
	fix = fmt.Sprintf("run `gatehouse connectors connect %s --owner project`, or take it out of the grant", c.Slug)
	for _, a := range l.accountsOf(c) {
		switch {
		case len(a.Audience) > 0 && !a.Audience.Includes(agent):
			why = fmt.Sprintf("the audience of the account %q leaves it out", a.Label)
			fix = fmt.Sprintf("add %s to that audience", agent.Name())
		case a.Problem != "":
			why = fmt.Sprintf("the account %q does not work (%s)", a.Label, a.Problem)
			fix = "give that account a working credential"
		default:
			return "", ""
		}
	}
	return why, fix
}

// accountsOf returns the project's accounts at a connector. It takes the declared ones from the manifest,
// which may be newer than what is known of them.
func (l *linter) accountsOf(c *manifest.Connector) []Account {
	known := l.known[c.Slug].Accounts
	accounts := slices.DeleteFunc(slices.Clone(known), func(a Account) bool { return a.Declared })
	for _, d := range c.Accounts {
		a := Account{Label: d.Label, Audience: d.Audience}
		i := slices.IndexFunc(known, func(other Account) bool { return other.Declared && other.Label == d.Label })
		if i >= 0 {
			a.Problem = known[i].Problem
		}
		accounts = append(accounts, a)
	}
	return accounts
}

package broker

import (
	"gatehouse/policy"
	"gatehouse/tools"
)

// holderOf returns whose share of processes and sessions a caller draws on. A person has one share in all projects,
// also through a client that is narrowed to an agent.
func holderOf(c *policy.Caller) tools.Holder {
	if c.User != "" {
		return personalHolder(c.User)
	}
	return tools.Holder{c.Project, c.Agent}
}

// personalHolder returns the holder for a person's id, or the project's for "".
func personalHolder(user string) tools.Holder { return tools.Holder{"", user} }

// noRoomAtProvider words a call that a provider had no room for, with the reasons of any other overload.
func (c *call) noRoomAtProvider(full *tools.NoRoomError) *Result {
	reason := ReasonOverloaded
	if full.Own {
		reason = ReasonCallerBusy
	}
	return c.denied(reason, "Not run: the call was not sent to %s, because %s. Wait a few seconds and call again.",
		c.connector.Slug, full.Why)
}

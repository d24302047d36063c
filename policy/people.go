package policy

import (
	"slices"
	"strings"
)

// People lists user:EMAIL, group:NAME, domain:example.com and agent:NAME entries.
type People []string

// Includes reports whether any entry names the caller. Emails, domains and
// groups are case-blind. An agent: entry names only the unattended agent:
// anyone may narrow their client to an agent, so that must earn them nothing.
func (p People) Includes(c *Caller) bool {
	for _, entry := range p {
		if entryNames(entry, c) {
			return true
		}
	}
	return false
}

// NamedBesides returns the distinct user: entries that are not the caller. It also reports
// whether the list has only such entries, and no group or domain whose size is not known.
func (p People) NamedBesides(c *Caller) (others People, onlyNames bool) {
	onlyNames = true
	for _, entry := range p {
		isRepeat := slices.ContainsFunc(others, func(other string) bool { return sameName(other, entry) })
		switch {
		case !strings.HasPrefix(entry, "user:"):
			onlyNames = false
		case !entryNames(entry, c) && !isRepeat:
			others = append(others, entry)
		}
	}
	return others, onlyNames
}

// entryNames reports whether one entry of a People list names the caller.
func entryNames(entry string, c *Caller) bool {
	kind, name, _ := strings.Cut(entry, ":")
	switch kind {
	case "user":
		return sameName(name, c.Email)
	case "domain":
		at := strings.LastIndexByte(c.Email, '@')
		return at >= 0 && sameName(name, c.Email[at+1:])
	case "agent":
		return c.Unattended() && name == c.Agent
	case "group":
		for _, group := range c.Groups {
			if sameName(name, group) {
				return true
			}
		}
	}
	return false
}

// sameName compares names in any letter case. Their lengths must agree too, so that look-alikes which fold to
// ASCII (the Kelvin sign, the long s) cannot take someone's name.
func sameName(a, b string) bool { return len(a) == len(b) && strings.EqualFold(a, b) }

// Access says which people may open a project.
type Access struct {
	Admins People
	// Members is nil when the manifest leaves it out: invited local users are then members.
	Members People
}

// IsAdmin reports whether the caller has an admin's rights. An admin can lift a
// hold by changing its rule, so someone who needs confirmation has none yet.
func (a Access) IsAdmin(c *Caller) bool { return a.NamesAdmin(c) && !c.NeedsConfirmation }

// NamesAdmin reports whether the caller is the owner or a listed admin.
func (a Access) NamesAdmin(c *Caller) bool {
	return !c.Unattended() && (c.Owner || a.Admins.Includes(c))
}

// IsMember reports whether the caller is a person who may open the project.
func (a Access) IsMember(c *Caller) bool {
	if c.Unattended() {
		return false
	}
	return a.NamesAdmin(c) || a.Members.Includes(c) || (a.Members == nil && c.Invited)
}

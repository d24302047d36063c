package auth

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"gatehouse/internal/errkind"
	"gatehouse/policy"
	"gatehouse/policy/manifest"
)

// Projects returns the manifests in force. Its methods say what those manifests allow a person.
type Projects func() []*manifest.Manifest

// OpenTo returns the projects that a caller can open.
func (p Projects) OpenTo(caller *policy.Caller) []*manifest.Manifest {
	return slices.DeleteFunc(slices.Clone(p()), func(m *manifest.Manifest) bool { return !m.Access.IsMember(caller) })
}

// withRoleFor returns the projects in which a person has any role. An approver has one in a project that they cannot open.
func (p Projects) withRoleFor(person *policy.Caller) []*manifest.Manifest {
	return slices.DeleteFunc(slices.Clone(p()), func(m *manifest.Manifest) bool { return roleIn(m, person) == "" })
}

// anyRoleFor reports whether a person has a role in any project.
func (p Projects) anyRoleFor(person *policy.Caller) bool { return len(p.withRoleFor(person)) > 0 }

// named returns the project of that name, or nil.
func (p Projects) named(name string) *manifest.Manifest {
	for _, m := range p() {
		if m.Project == name {
			return m
		}
	}
	return nil
}

// choose returns the named project, or with no name the only one that the person can open.
func (p Projects) choose(person *policy.Caller, name string) (*manifest.Manifest, error) {
	open := p.OpenTo(person)
	if len(open) == 0 {
		return nil, errNoProject(person)
	}
	if name == "" && len(open) == 1 {
		return open[0], nil
	}
	var names []string
	for _, m := range open {
		if m.Project == name {
			return m, nil
		}
		names = append(names, m.Project)
	}
	if name == "" {
		return nil, errkind.Errorf(errkind.ErrInvalid, "choose a project: %s", strings.Join(names, ", "))
	}
	return nil, errkind.Errorf(errkind.ErrNotFound, "you have no project named %q: choose from %s", name, strings.Join(names, ", "))
}

func errNoProject(person *policy.Caller) error {
	return errkind.Errorf(errkind.ErrForbidden,
		"%s is not a member of any project here: ask an admin to list them under access.members", person.Email)
}

// checkAdmin refuses anyone but the owner and the admins of some project. It also refuses a client that is narrowed to an agent.
func (p Projects) checkAdmin(by *policy.Caller) error {
	administers := func(m *manifest.Manifest) bool { return m.Access.IsAdmin(by) }
	isAdmin := by.Owner || slices.ContainsFunc(p(), administers)
	if by.Agent != "" || !isAdmin {
		return errkind.Errorf(errkind.ErrForbidden, "only an admin can manage people: ask one")
	}
	return nil
}

// checkMayChange lets an admin change only a person whose every role is in that
// admin's projects, since a change to a person applies in all projects.
func (p Projects) checkMayChange(by *policy.Caller, u *user) error {
	theirs := p.withRoleFor(u.caller())
	outOfReach := func(m *manifest.Manifest) bool { return !m.Access.IsAdmin(by) }
	switch {
	case by.Owner:
		return nil
	case u.ID == ownerID:
		return errkind.Errorf(errkind.ErrForbidden, "only the owner can change the owner")
	case len(theirs) == 0:
		return errkind.Errorf(errkind.ErrForbidden, "%s would have no access: list them under access.members first", u.Email)
	case slices.ContainsFunc(theirs, outOfReach):
		return errkind.Errorf(errkind.ErrForbidden,
			"%s has or would have access to a project of which you are not an admin: ask the owner", u.Email)
	}
	return nil
}

// The roles in a project, of which a person has the first that applies.
const (
	roleAdmin    = "admin"
	roleMember   = "member"
	roleApprover = "approver"
)

// roleIn returns a person's role in a project, or "" if they have none.
func roleIn(m *manifest.Manifest, person *policy.Caller) string {
	switch {
	case m.Access.NamesAdmin(person):
		return roleAdmin
	case m.Access.IsMember(person):
		return roleMember
	case m.Rules.NamesApprover(person):
		return roleApprover
	}
	return ""
}

// Agents returns the names of the project's agents that are enabled, in order.
func Agents(m *manifest.Manifest) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(m.Agents)), func(name string) bool { return !hasAgent(m, name) })
}

// hasAgent reports whether the project has that agent, and has it enabled.
func hasAgent(m *manifest.Manifest, name string) bool {
	agent := m.Agents[name]
	return agent != nil && agent.Enabled
}

// checkAgent says why no token can be made for that agent, if none can.
func checkAgent(m *manifest.Manifest, name string) error {
	switch {
	case hasAgent(m, name):
		return nil
	case m.Agents[name] != nil:
		return errkind.Errorf(errkind.ErrInvalid, "the agent %q is disabled: remove its `enabled: false` from the manifest", name)
	}
	return errkind.Errorf(errkind.ErrInvalid, "the project %q has no agent %q (it has %s): add it under `agents` in the manifest",
		m.Project, name, cmp.Or(strings.Join(Agents(m), ", "), "none"))
}

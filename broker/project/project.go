// Package project holds the manifests that are in force, made ready for calls. It must not know what a call
// is, nor anything of approvals, tokens or HTTP requests.
//
// The data nests like this. A [Project] is one manifest, and has a [Connector] for each entry in it. Each account
// at a connector has a [Connection], with its credential and its catalogue. An [ActionSet] is a catalogue under the
// project's rules, and holds an [Action] for each thing that can be called.
//
// Four types work on that data:
//
//   - The [Set] says which projects are in force, and who may open them.
//   - The [Loader] changes the Set, and cleans up after each change.
//   - The [Pool] keeps the connections, and says which accounts and actions a caller has.
//   - The [Dialer] gives a provider what it needs to reach a connector as an account.
package project

import (
	"cmp"
	"maps"
	"slices"

	"gatehouse/broker/limit"
	"gatehouse/internal/errkind"
	"gatehouse/policy"
	"gatehouse/policy/manifest"
)

// A Project is one loaded manifest. It never changes: the Loader puts a new one in its place.
type Project struct {
	*Config
	// Enabled holds the enabled connectors, those that have been in the project longest first. Where two of them
	// publish the same name, the older one keeps it, so adding a connector renames nothing.
	Enabled []*Connector

	bySlug map[string]*Connector
	// disabled holds the other connectors, which have no connections, no declared accounts and no spec.
	disabled map[string]*Connector
}

// A Config is the part of a project that stays the same when a new import of a spec replaces one of its connectors.
type Config struct {
	*manifest.Manifest
	Homes Homes
	// RateLimits holds what each caller has left under the manifest's limits.
	RateLimits *limit.Table

	// warned holds the warnings about this manifest that have been logged. Only the Loader's upkeep uses it.
	warned map[string]bool
	// removed holds, by slug, the connectors that have left the manifest since the server started.
	// The Loader's lock guards it.
	removed map[string]*Connector
}

// Books returns what is needed to read the project's spending.
func (p *Config) Books() limit.Books {
	return limit.Books{Project: p.Project, Rules: p.Rules, SlugOf: p.Homes.SlugOf}
}

// BySlug returns the enabled connector with this slug, or nil.
func (p *Project) BySlug(slug string) *Connector { return p.bySlug[slug] }

// Declares returns the connector with this slug, enabled or not, or nil.
func (p *Project) Declares(slug string) *Connector { return cmp.Or(p.bySlug[slug], p.disabled[slug]) }

// Slugs returns the slugs of the enabled connectors, in alphabetical order.
func (p *Project) Slugs() []string { return slices.Sorted(maps.Keys(p.bySlug)) }

// Admits reports whether the caller may open the project. An agent's name means something
// in one project only, so a caller with an agent is kept to that project.
func (p *Config) Admits(caller *policy.Caller) bool {
	if caller.Agent != "" && caller.Project != p.Project {
		return false
	}
	return caller.Unattended() || p.Access.IsMember(caller)
}

// ManagedBy reports whether the caller acts as an admin of the project. A client that is narrowed to an agent never does.
func (p *Config) ManagedBy(caller *policy.Caller) bool {
	return caller.Agent == "" && p.Access.IsAdmin(caller)
}

// withConnector returns a copy of the project in which c takes the place of the i-th enabled connector.
func (p *Project) withConnector(i int, c *Connector) *Project {
	next := &Project{Config: p.Config, Enabled: slices.Clone(p.Enabled), bySlug: maps.Clone(p.bySlug), disabled: p.disabled}
	next.Enabled[i] = c
	next.bySlug[c.Slug] = c
	return next
}

// AdminsOnly returns the refusal of something that only an admin can do. What completes
// the sentence "only an admin of the project can".
func AdminsOnly(what string) error {
	return errkind.Errorf(errkind.ErrForbidden, "only an admin of the project can %s", what)
}

// NoConnector returns the refusal of a slug. It reads the same whether the connector is missing or only not granted.
func NoConnector(slug string) error {
	return errkind.Errorf(errkind.ErrNotFound,
		"there is no connector %.80q that you can reach: list the connectors to see their slugs", slug)
}

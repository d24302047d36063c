package broker

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"gatehouse/broker/notify"
	"gatehouse/internal/errkind"
	"gatehouse/internal/store"
	"gatehouse/policy"
	"gatehouse/policy/manifest"
)

// projects is every project in force.
type projects struct {
	list      []*project
	manifests []*manifest.Manifest
}

func (all *projects) named(name string) *project {
	for _, p := range all.list {
		if p.Project == name {
			return p
		}
	}
	return nil
}

// A project is one loaded manifest, made ready for calls.
type project struct {
	*setup
	// connectors holds the enabled ones, those that have been in the project longest
	// first. Where two publish one name the elder keeps it, so adding one renames nothing.
	connectors []*connector
	bySlug     map[string]*connector
}

// A setup is the part of a project that stays when one of its connectors is replaced.
type setup struct {
	*manifest.Manifest
	limits []*rateLimit
	// warned belongs to upkeep.
	warned map[string]bool
	// removed holds, by slug, the connectors that have left the manifest since the server started. It is used under loading.
	removed map[string]*connector
}

// A projectRecord is what the store remembers of a project.
type projectRecord struct {
	Manifest string `json:"manifest"`
	// Connectors lists every slug that the project has had, in order of arrival.
	Connectors []string `json:"connectors"`
}

// Projects returns the manifests in force. The slice is shared.
func (b *Broker) Projects() []*manifest.Manifest { return b.projects.Load().manifests }

// project returns the one in force with this name, or nil.
func (b *Broker) project(name string) *project { return b.projects.Load().named(name) }

// connector returns the one in force with this slug, or nil.
func (b *Broker) connector(projectName, slug string) *connector {
	if p := b.project(projectName); p != nil {
		return p.bySlug[slug]
	}
	return nil
}

// Load puts manifests in force, each in place of the one from the same file.
// If it refuses any of them, it changes nothing.
func (b *Broker) Load(ctx context.Context, manifests ...*manifest.Manifest) error {
	b.loading.Lock()
	defer b.loading.Unlock()
	before := b.projects.Load()
	next := &projects{manifests: slices.Clone(before.manifests), list: slices.Clone(before.list)}
	for n, m := range manifests {
		if slices.ContainsFunc(manifests[:n], func(other *manifest.Manifest) bool { return other.Path == m.Path }) {
			return fmt.Errorf("%s is given twice: name each manifest once", m.Path)
		}
		if err := notify.Check(m, b.opts.Log); err != nil {
			return err
		}
		if i := slices.IndexFunc(next.manifests, func(old *manifest.Manifest) bool { return old.Path == m.Path }); i >= 0 {
			next.manifests[i] = m
		} else {
			next.manifests = append(next.manifests, m)
			next.list = append(next.list, nil)
		}
	}
	if err := b.checkNames(ctx, next.manifests); err != nil {
		return err
	}
	for _, m := range manifests {
		p, err := b.newProject(ctx, m, before.named(m.Project))
		if err != nil {
			return err
		}
		next.list[slices.Index(next.manifests, m)] = p
	}
	if err := b.declare(ctx, next); err != nil {
		return err
	}
	b.projects.Store(next)
	for _, m := range manifests {
		b.event("manifest_loaded", m.Project, "", map[string]string{"manifest": m.Hash})
		for _, c := range next.named(m.Project).connectors {
			b.warm(c)
		}
	}
	b.Stir()
	return nil
}

// checkNames refuses two manifests of one name, and a rename that would leave a project's data behind.
func (b *Broker) checkNames(ctx context.Context, manifests []*manifest.Manifest) error {
	byName := map[string]*manifest.Manifest{}
	for _, m := range manifests {
		if other := byName[m.Project]; other != nil {
			return fmt.Errorf("%s and %s are both the project %q: give each its own project.name", other.Path, m.Path, m.Project)
		}
		byName[m.Project] = m
	}
	known, err := b.projectRecords.List(ctx, "")
	if err != nil {
		return fmt.Errorf("reading the stored projects: %w", err)
	}
	for _, row := range known {
		for _, m := range manifests {
			if row.Value.Manifest == m.Path && byName[row.Key] == nil {
				return fmt.Errorf(
					"%s names its project %q, but its accounts, tokens and records are stored under %q, and renaming would orphan them: "+
						"set project.name back to %q, or start afresh with another --data folder",
					m.Path,
					m.Project,
					row.Key,
					row.Key,
				)
			}
		}
	}
	return nil
}

func (b *Broker) newProject(ctx context.Context, m *manifest.Manifest, before *project) (*project, error) {
	arrival := map[string]int{}
	_, err := b.projectRecords.Update(ctx, m.Project, func(row *store.Row[projectRecord]) error {
		clear(arrival)
		for i, slug := range row.Value.Connectors {
			arrival[slug] = i
		}
		for _, c := range m.Connectors {
			if _, ok := arrival[c.Slug]; !ok {
				arrival[c.Slug] = len(arrival)
				row.Value.Connectors = append(row.Value.Connectors, c.Slug)
			}
		}
		row.Value.Manifest = m.Path
		return nil
	})
	if err != nil {
		return nil, fmt.Errorf("storing the project: %w", err)
	}
	p := &project{setup: &setup{Manifest: m, limits: newLimits(m, before), warned: map[string]bool{}}, bySlug: map[string]*connector{}}
	p.removed = b.removedSince(before, p.setup)
	for _, written := range m.Connectors {
		if !written.Enabled {
			continue
		}
		c := b.newConnector(p.setup, written, nil)
		c.declared = b.accounts.Declared(m, written, c.address)
		if c, err = b.takeUpSpec(ctx, c); err != nil {
			return nil, err
		}
		p.connectors = append(p.connectors, c)
		p.bySlug[c.Slug] = c
	}
	slices.SortFunc(p.connectors, func(a, b *connector) int { return arrival[a.Slug] - arrival[b.Slug] })
	return p, nil
}

// replaceProject puts p in force in place of the i-th project. The caller holds b.loading.
func (b *Broker) replaceProject(i int, p *project) {
	next := *b.projects.Load()
	next.list = slices.Clone(next.list)
	next.list[i] = p
	b.projects.Store(&next)
}

// open returns the project if the caller may open it. The name may be left out
// for the caller's own project, or the only one that they can open.
func (b *Broker) open(caller *policy.Caller, name string) (*project, error) {
	all := b.projects.Load()
	name = cmp.Or(name, caller.Project)
	if name != "" {
		if p := all.named(name); p != nil && p.admits(caller) {
			return p, nil
		}
		return nil, errkind.Errorf(errkind.ErrNotFound, "there is no project %.80q that you can open", name)
	}
	mine := slices.DeleteFunc(slices.Clone(all.list), func(p *project) bool { return !p.admits(caller) })
	if len(mine) != 1 {
		return nil, errkind.Errorf(errkind.ErrInvalid, "you can open %d projects: name the one that you mean", len(mine))
	}
	return mine[0], nil
}

// openAsAdmin is open for what only an admin can do, which completes the refusal's sentence.
func (b *Broker) openAsAdmin(caller *policy.Caller, name, what string) (*project, error) {
	p, err := b.open(caller, name)
	if err == nil && !p.managedBy(caller) {
		return nil, adminsOnly(what)
	}
	return p, err
}

func adminsOnly(what string) error {
	return errkind.Errorf(errkind.ErrForbidden, "only an admin of the project can %s", what)
}

// admits reports whether the caller may open the project. An agent's name means
// something in one project only, so a caller with one stays there.
func (p *project) admits(c *policy.Caller) bool {
	if c.Agent != "" && c.Project != p.Project {
		return false
	}
	return c.Unattended() || p.Access.IsMember(c)
}

// managedBy reports whether the caller acts as an admin of the project.
func (p *setup) managedBy(c *policy.Caller) bool { return c.Agent == "" && p.Access.IsAdmin(c) }

// Open returns the manifest of a project that the caller may open.
func (b *Broker) Open(caller *policy.Caller, name string) (*manifest.Manifest, error) {
	p, err := b.open(caller, name)
	if err != nil {
		return nil, err
	}
	return p.Manifest, nil
}

// Reachable returns the names of the projects that the caller may open.
func (b *Broker) Reachable(caller *policy.Caller) (names []string) {
	for _, p := range b.projects.Load().list {
		if p.admits(caller) {
			names = append(names, p.Project)
		}
	}
	return names
}

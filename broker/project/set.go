package project

import (
	"cmp"
	"slices"
	"sync"
	"sync/atomic"

	"gatehouse/broker/limit"
	"gatehouse/internal/errkind"
	"gatehouse/policy"
	"gatehouse/policy/manifest"
)

// A Set holds the projects that are in force. It needs nothing else in order to exist, so any
// part of the server can be given it, even one that the Loader depends on. Reading it takes no lock.
type Set struct {
	inForce atomic.Pointer[snapshot]

	// invalidated wakes the Loader's upkeep, which then calls the observers.
	invalidated chan struct{}
	observersMu sync.Mutex
	observers   []func()
}

// A snapshot is every project that was in force at one moment. Its two lists are in the same order.
type snapshot struct {
	projects  []*Project
	manifests []*manifest.Manifest
}

func (s *snapshot) named(name string) *Project {
	for _, p := range s.projects {
		if p.Project == name {
			return p
		}
	}
	return nil
}

// NewSet returns a Set with no projects. A Loader adds them.
func NewSet() *Set {
	s := &Set{invalidated: make(chan struct{}, 1)}
	s.inForce.Store(&snapshot{})
	return s
}

// All returns the projects in force. The slice is shared, and must not be changed.
func (s *Set) All() []*Project { return s.inForce.Load().projects }

// Manifests returns the manifests in force. The slice is shared, and must not be changed.
func (s *Set) Manifests() []*manifest.Manifest { return s.inForce.Load().manifests }

// Named returns the project in force with this name, or nil. It does not check who is asking.
func (s *Set) Named(name string) *Project { return s.inForce.Load().named(name) }

// Connector returns the enabled connector with this slug in the named project, or nil.
func (s *Set) Connector(projectName, slug string) *Connector {
	p := s.Named(projectName)
	if p == nil {
		return nil
	}
	return p.bySlug[slug]
}

// latest returns the connector that has taken the place of c, or else c itself.
func (s *Set) latest(c *Connector) *Connector {
	return cmp.Or(s.Connector(c.Project.Project, c.Slug), c)
}

// RateLimits returns the named project's rate limits, or nil if there is no such project.
func (s *Set) RateLimits(projectName string) *limit.Table {
	p := s.Named(projectName)
	if p == nil {
		return nil
	}
	return p.RateLimits
}

// Open returns the named project if the caller may open it. An empty name means
// the caller's own project or, if they have none, the only one that they can open.
func (s *Set) Open(caller *policy.Caller, name string) (*Project, error) {
	name = cmp.Or(name, caller.Project)
	if name != "" {
		p := s.Named(name)
		if p == nil || !p.Admits(caller) {
			return nil, errkind.Errorf(errkind.ErrNotFound, "there is no project %.80q that you can open", name)
		}
		return p, nil
	}
	open := s.openTo(caller)
	if len(open) != 1 {
		return nil, errkind.Errorf(errkind.ErrInvalid, "you can open %d projects: name the one that you mean", len(open))
	}
	return open[0], nil
}

// OpenAsAdmin is Open for something that only an admin can do. What is as for [AdminsOnly].
func (s *Set) OpenAsAdmin(caller *policy.Caller, name, what string) (*Project, error) {
	p, err := s.Open(caller, name)
	if err != nil {
		return nil, err
	}
	if !p.ManagedBy(caller) {
		return nil, AdminsOnly(what)
	}
	return p, nil
}

// Reachable returns the names of the projects that the caller may open.
func (s *Set) Reachable(caller *policy.Caller) []string {
	var names []string
	for _, p := range s.openTo(caller) {
		names = append(names, p.Project)
	}
	return names
}

func (s *Set) openTo(caller *policy.Caller) []*Project {
	var open []*Project
	for _, p := range s.All() {
		if p.Admits(caller) {
			open = append(open, p)
		}
	}
	return open
}

// Invalidate announces that something has changed which could alter what some caller can reach, such as
// a manifest, an account, a catalogue or a token. It does not block, and a burst of changes is handled as one.
func (s *Set) Invalidate() {
	select {
	case s.invalidated <- struct{}{}:
	default:
	}
}

// OnChange has f called soon after each Invalidate. F must be brief.
func (s *Set) OnChange(f func()) {
	s.observersMu.Lock()
	defer s.observersMu.Unlock()
	s.observers = append(s.observers, f)
}

func (s *Set) notifyObservers() {
	s.observersMu.Lock()
	defer s.observersMu.Unlock()
	for _, f := range s.observers {
		f()
	}
}

// replace puts p in force in place of the i-th project. The caller holds the Loader's lock.
func (s *Set) replace(i int, p *Project) {
	next := *s.inForce.Load()
	next.projects = slices.Clone(next.projects)
	next.projects[i] = p
	s.inForce.Store(&next)
}

// SpecFiles returns the local files that connectors' specs were read from, and the files that those refer to.
func (s *Set) SpecFiles() []string {
	var paths []string
	for _, p := range s.All() {
		for _, c := range p.Enabled {
			if c.spec != nil {
				paths = append(paths, c.spec.files.paths()...)
			}
		}
	}
	return paths
}

package web

import (
	"cmp"
	"net/url"
	"slices"
	"strings"
)

// A menu is the console's navigation.
type menu struct {
	// Project is "" for someone who can open none. Projects is empty unless they have a choice.
	Project         string
	Projects, Links []link
	// Room is nil unless the person should hear that the store is low on room.
	Room *roomNotice
}

type link struct {
	Label, URL, Icon string
	Count            int
	Current          bool
}

func projectPath(project string) string { return projectsPath + url.PathEscape(project) }

// project is the one that a visit is about: the one in its URL, or else the person's first.
func (p *Pages) project(v *visit) string {
	named := cmp.Or(v.r.PathValue("project"), v.r.URL.Query().Get("project"))
	if mine := p.core.Projects.Reachable(v.session.Person); named == "" && len(mine) > 0 {
		return mine[0]
	}
	return named
}

// menu returns nil for the pages that are one step of a flow, or take a credential. They get no script either.
func (p *Pages) menu(v *visit, page string) *menu {
	if slices.Contains([]string{"signin", "setup", "invite", "consent", "connect", "error"}, page) {
		return nil
	}
	m := &menu{}
	mine := p.core.Projects.Reachable(v.session.Person)
	if len(mine) > 0 {
		m.Project = mine[max(slices.Index(mine, p.project(v)), 0)]
	}
	m.Room = p.roomNotice(v, m.Project)
	m.Links = p.links(v, m.Project, len(mine) > 1)
	for _, a := range p.core.Inbox.Pending(v.session.Person) {
		if a.CanDecide {
			m.Links[1].Count++
		}
	}
	if len(mine) < 2 {
		return m
	}
	here := m.Links[max(slices.IndexFunc(m.Links, func(l link) bool { return l.Current }), 0)]
	for _, name := range mine {
		// Switching stays in the same part of the console where it can.
		links := p.links(v, name, true)
		same := links[max(slices.IndexFunc(links, func(l link) bool { return l.Label == here.Label }), 0)]
		m.Projects = append(m.Projects, link{Label: name, URL: same.URL, Current: name == m.Project})
	}
	return m
}

func (p *Pages) links(v *visit, project string, several bool) (links []link) {
	here := v.r.URL.Path
	query := ""
	if several {
		query = "?project=" + url.QueryEscape(project)
	}
	add := func(label, icon, path, query string) {
		links = append(links, link{Label: label, Icon: icon, URL: path + query, Current: here == path || strings.HasPrefix(here, path+"/")})
	}
	add("Home", "home", "/", query)
	add("Approvals", "approvals", "/approvals", query)
	if m, err := p.core.Projects.Open(v.session.Person, project); err == nil {
		add("Connectors", "connectors", projectPath(project)+"/connectors", "")
		if m.Access.IsAdmin(v.session.Person) {
			add("Access", "access", projectPath(project)+"/access", "")
		}
		add("Audit log", "audit", "/audit", query)
	}
	add("Clients and tokens", "clients", tokensPath, query)
	return links
}

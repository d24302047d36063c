package broker

import (
	"sync"

	"gatehouse/broker/account"
)

// A projectMenus holds the menus of all of a project's connectors. It is gathered in one pass over the lines,
// so that a page about every connector does not go through them all for each.
type projectMenus struct {
	// bySlug holds the distinct menus that any account with an open line has.
	bySlug map[string][]*menu
	// personal returns the stored keys of people's own accounts, by slug.
	personal func() map[string][]string
}

// gatherMenus looks at the connectors of a project for whose slug wanted holds.
func (b *Broker) gatherMenus(project string, wanted func(slug string) bool) projectMenus {
	inScope := func(s account.Scope) bool { return s.Project == project && wanted(s.Connector) }
	all := projectMenus{bySlug: map[string][]*menu{}}
	seen := map[*menu]bool{}
	for _, l := range b.allLines() {
		if !inScope(l.key.scope) {
			continue
		}
		c := b.behind(l.key)
		if c == nil {
			continue
		}
		m := b.menu(c, l)
		if m != nil && !seen[m] {
			seen[m] = true
			all.bySlug[c.Slug] = append(all.bySlug[c.Slug], m)
		}
	}
	all.personal = sync.OnceValue(func() map[string][]string {
		keys := map[string][]string{}
		for scope, a := range b.accounts.All() {
			if scope.Owner != "" && inScope(scope) {
				keys[scope.Connector] = append(keys[scope.Connector], lineKey{scope: scope, account: a.ID}.stored())
			}
		}
		return keys
	})
	return all
}

func (b *Broker) menusOfProject(p *project) projectMenus {
	return b.gatherMenus(p.Project, func(string) bool { return true })
}

func (b *Broker) menusOfConnector(c *connector) projectMenus {
	return b.gatherMenus(c.project.Project, func(slug string) bool { return slug == c.Slug })
}

// menusOf returns the distinct menus that any account has at a connector, which may be nil.
func (b *Broker) menusOf(c *connector) []*menu {
	if c == nil {
		return nil
	}
	return b.menusOfConnector(c).bySlug[c.Slug]
}

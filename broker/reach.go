package broker

import (
	"context"
	"slices"
	"time"

	"gatehouse/broker/account"
	"gatehouse/policy"
)

// A reach is what one caller has at one connector.
type reach struct {
	*connector
	accounts []*account.Account
	// lines follows accounts, or holds only the spec's line. Menus holds their distinct menus.
	lines []*line
	menus []*menu
}

func (b *Broker) reachOf(c *connector, accounts []*account.Account) reach {
	r := reach{connector: c, accounts: accounts}
	if c.spec != nil {
		c.spec.touch()
		r.lines = []*line{c.spec}
	} else {
		for _, a := range accounts {
			r.lines = append(r.lines, b.line(c, a))
		}
	}
	for _, l := range r.lines {
		if m := b.menu(c, l); m != nil && !slices.Contains(r.menus, m) {
			r.menus = append(r.menus, m)
		}
	}
	return r
}

// all yields each action once, though several accounts may have it.
func (r reach) all(yield func(*item) bool) {
	for n, m := range r.menus {
		for i := range m.items {
			if it := &m.items[i]; !r.earlier(n, it) && !yield(it) {
				return
			}
		}
	}
}

// earlier reports whether a menu before the n-th has the action too.
func (r reach) earlier(n int, it *item) bool {
	return slices.ContainsFunc(r.menus[:n], func(m *menu) bool { return m.byTool[it.tool] != nil })
}

// problem says why the connector has nothing fresh to offer, or is "".
func (r reach) problem() string {
	if r.imported != nil && r.address == "" {
		return r.unplaced()
	}
	for _, a := range r.accounts {
		if problem := a.Problem(r.address); problem != "" && r.address != "" {
			return problem
		}
	}
	for _, l := range r.lines {
		if err := l.entry.State().Err; err != nil {
			return err.Error()
		}
	}
	return r.unavailable
}

func (r reach) offers(tool string) bool {
	for _, m := range r.menus {
		if m.byTool[tool] != nil {
			return true
		}
	}
	return false
}

// listPatience is how long after a connector's first fetch began a list still
// waits for it. Past that the list goes out without it, and a notice follows.
const listPatience = 700 * time.Millisecond

// survey returns what the caller has at those of the connectors that they are granted.
func (b *Broker) survey(ctx context.Context, caller *policy.Caller, connectors []*connector) []reach {
	look := func() (reaches []reach) {
		for _, c := range connectors {
			if c.spec != nil {
				c = b.current(c)
			}
			if c.project.Rules.Granted(caller, c.Slug) {
				reaches = append(reaches, b.reachOf(c, b.reachableAccounts(c, caller)))
			}
		}
		return reaches
	}
	reaches := look()
	waited := false
	for _, r := range reaches {
		for _, l := range r.lines {
			if b.menu(r.connector, l) == nil {
				fetch, began := l.entry.Freshen(time.Second)
				await(ctx, fetch, listPatience-time.Since(began))
				waited = true
			}
		}
	}
	if waited {
		return look()
	}
	return reaches
}

// surveyProject is survey over a whole project. It finds nothing in one that the caller cannot open.
func (b *Broker) surveyProject(ctx context.Context, caller *policy.Caller, name string) []reach {
	p, err := b.open(caller, name)
	if err != nil {
		return nil
	}
	return b.survey(ctx, caller, p.connectors)
}

// visit returns a connector that the caller is granted or administers, with the
// accounts that they can reach or manage.
func (b *Broker) visit(caller *policy.Caller, projectName, slug string) (*connector, []*account.Account, error) {
	p, err := b.open(caller, projectName)
	if err != nil {
		return nil, nil, err
	}
	c := p.bySlug[slug]
	if c == nil || !p.Rules.Granted(caller, slug) && !p.managedBy(caller) {
		return nil, nil, noConnector(slug)
	}
	return c, b.withManaged(c, caller, b.reachableAccounts(c, caller)), nil
}

// reachInFull is what a caller can reach or manage at a connector, once its first catalogues are there.
func (b *Broker) reachInFull(ctx context.Context, caller *policy.Caller, projectName, slug string) (reach, error) {
	c, accounts, err := b.visit(caller, projectName, slug)
	if err != nil {
		return reach{}, err
	}
	for _, l := range b.reachOf(c, accounts).lines {
		if b.menu(c, l) == nil {
			fetch, began := l.entry.Freshen(time.Second)
			await(ctx, fetch, syncPatience-time.Since(began))
		}
	}
	if c, accounts, err = b.visit(caller, projectName, slug); err != nil {
		return reach{}, err
	}
	return b.reachOf(c, accounts), nil
}

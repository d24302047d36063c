package broker

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/rogpeppe/go-internal/diff"

	"gatehouse/internal/errkind"
	"gatehouse/policy"
	"gatehouse/tools"
	"gatehouse/tools/catalogue"
)

const acceptChanges = "accept changed definitions"

// A Change is an action whose definition or risk waits for an admin.
type Change struct {
	// Kind is "new" or "changed".
	Name, Kind string
	// Rise says how its risk has risen, or is "" if that does not hold its calls.
	Rise string
	// Token stands for exactly what Diffs shows.
	Token string
	// variants has several entries where accounts are offered different definitions.
	variants []variant
}

type variant struct {
	// before is nil for a new action.
	before, now *tools.Action
	riskBefore  policy.Risk
}

// Diffs returns a unified diff from the accepted definition to each one that waits.
func (c Change) Diffs() (diffs []string) {
	for _, v := range c.variants {
		text := diff.Diff("accepted", reviewText(v.before, v.riskBefore), "now", reviewText(v.now, v.now.Risk))
		if len(text) > 0 {
			diffs = append(diffs, string(text))
		}
	}
	return diffs
}

// reviewText is all that an action's digest covers, a member to a line. The action may be nil.
func reviewText(a *tools.Action, risk policy.Risk) []byte {
	if a == nil {
		return nil
	}
	text := fmt.Appendf(nil, "risk: %s\n", risk)
	for _, part := range []jsontext.Value{a.Definition.Clone(), a.Detail.Clone()} {
		if len(part) > 0 {
			_ = part.Indent(jsontext.WithIndent("  "), jsontext.ReorderRawObjects(true)) // otherwise it is shown as it is
			text = append(append(text, bytes.TrimSpace(part)...), '\n')
		}
	}
	return text
}

// Changes lists, by name, what waits at a connector in any account's catalogue. It is for admins.
func (b *Broker) Changes(admin *policy.Caller, projectName, slug string) ([]Change, error) {
	c, err := b.reviewable(admin, projectName, slug)
	if err != nil {
		return nil, err
	}
	return b.changesIn(b.menusToReview(c)), nil
}

// AllChanges is Changes for each of a project's connectors, by slug.
func (b *Broker) AllChanges(admin *policy.Caller, projectName string) (map[string][]Change, error) {
	p, err := b.openAsAdmin(admin, projectName, acceptChanges)
	if err != nil {
		return nil, err
	}
	menus := b.menusOfProject(p)
	changes := map[string][]Change{}
	for _, c := range p.connectors {
		changes[c.Slug] = b.changesIn(b.withStoredMenus(c, menus))
	}
	return changes, nil
}

func (b *Broker) reviewable(admin *policy.Caller, projectName, slug string) (*connector, error) {
	c, _, err := b.visit(admin, projectName, slug)
	if err == nil && !c.project.managedBy(admin) {
		return nil, adminsOnly(acceptChanges)
	}
	return c, err
}

// menusToReview returns the menus of every account at a connector.
func (b *Broker) menusToReview(c *connector) []*menu {
	return b.withStoredMenus(c, b.menusOfConnector(c))
}

// withStoredMenus returns a connector's open menus. A person's account may be in use at
// another replica only, so its stored catalogue is read too, if anything may be waiting.
func (b *Broker) withStoredMenus(c *connector, open projectMenus) []*menu {
	menus := open.bySlug[c.Slug]
	baseline := b.library.Baseline(c.key)
	if c.spec != nil || !c.Pin && !baseline.HasRise() && len(b.changesIn(menus)) == 0 {
		return menus
	}
	stored := b.library.Definitions()
	for _, key := range open.personal()[c.Slug] {
		listed := stored.Listed(key, c.source)
		if listed != nil && !slices.ContainsFunc(menus, func(m *menu) bool { return m.catalogue == listed }) {
			menus = append(menus, b.newMenu(c, listed, baseline, catalogue.History{}))
		}
	}
	return menus
}

// waits reports whether there is something to accept of an action on one of these menus.
// A lower risk cannot be accepted while some account still lists the higher one.
func (it *item) waits(menus []*menu) bool {
	if it.change != "" {
		return true
	}
	return it.source.Risk != it.ownRisk && !slices.ContainsFunc(menus, func(m *menu) bool {
		other := m.catalogue.Action(it.Name)
		return other != nil && other.Risk == it.ownRisk
	})
}

func (b *Broker) changesIn(menus []*menu) []Change {
	byName := map[string]Change{}
	stored := b.library.Definitions()
	for _, m := range menus {
		for i := range m.items {
			it := &m.items[i]
			if !it.waits(menus) {
				continue
			}
			c := byName[it.Name]
			if slices.ContainsFunc(c.variants, func(v variant) bool { return v.now.Digest == it.source.Digest }) {
				continue
			}
			c.Name = it.Name
			c.Kind = cmp.Or(it.change, "changed")
			if it.roseFrom != "" {
				c.Rise = fmt.Sprintf("Its risk rose from %s to %s. Calls that the rules allow are held until you accept.",
					it.roseFrom, it.ownRisk)
			}
			c.variants = append(c.variants, variant{
				before: stored.Accepted(m.baseline, it.Name), now: it.source, riskBefore: m.baseline.AcceptedRisk(it.Name),
			})
			byName[it.Name] = c
		}
	}
	changes := slices.SortedFunc(maps.Values(byName), func(a, b Change) int { return cmp.Compare(a.Name, b.Name) })
	for i, c := range changes {
		slices.SortFunc(c.variants, func(a, b variant) int { return cmp.Compare(a.now.Digest, b.now.Digest) })
		var digests [][]byte
		for _, v := range c.variants {
			digests = append(digests, []byte(v.now.Digest))
		}
		changes[i].Token = b.key.Digest("change", digests...)
	}
	return changes
}

// AcceptChanges accepts the changes with these tokens and no others. If any is no longer as it was shown, it accepts none.
func (b *Broker) AcceptChanges(ctx context.Context, admin *policy.Caller, projectName, slug string, tokens []string) error {
	c, err := b.reviewable(admin, projectName, slug)
	if err != nil {
		return err
	}
	menus := b.menusToReview(c)
	shown := slices.DeleteFunc(b.changesIn(menus), func(c Change) bool { return !slices.Contains(tokens, c.Token) })
	if len(shown) != len(tokens) {
		return errkind.Errorf(
			errkind.ErrConflict,
			"a definition has changed again or was accepted since the page was shown, so nothing was accepted: review what waits now",
		)
	}
	return b.accept(ctx, admin, c, menus, shown)
}

// accept takes changes that were found in these menus.
func (b *Broker) accept(ctx context.Context, admin *policy.Caller, c *connector, menus []*menu, changes []Change) error {
	if len(changes) == 0 {
		return nil
	}
	if admin.UsesRemoteToken() {
		return errkind.Errorf(errkind.ErrForbidden, "accepting a changed definition can let a held call run unasked, "+
			"so a token cannot do it: review the changes at %s/projects/%s/connectors/%s/changes, "+
			"or run this on the server's machine",
			b.opts.PublicURL, c.project.Project, c.Slug)
	}
	var names []string
	for _, change := range changes {
		names = append(names, change.Name)
	}
	var catalogues []*tools.Catalogue
	for _, m := range menus {
		catalogues = append(catalogues, m.catalogue)
	}
	if err := b.library.Accept(ctx, c.key, catalogues, names); err != nil {
		return err
	}
	b.event("actions_accepted", c.project.Project, admin.Name(), map[string]string{
		"connector": c.Slug, "count": strconv.Itoa(len(names)), "actions": strings.Join(names, " "),
	})
	return nil
}

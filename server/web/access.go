package web

import (
	"iter"
	"slices"
	"strings"

	"gatehouse/auth"
	"gatehouse/broker/admin"
	"gatehouse/broker/listing"
	"gatehouse/policy"
)

const (
	// accessLinesAtOnce is about how many lines the Access page has at most. A caller takes one for each connector.
	accessLinesAtOnce = 500
	// accountsInCell is how many of a caller's accounts at a connector are named.
	accountsInCell = 5
)

type accessView struct {
	// Path is where the project's connectors are.
	Path, Search string
	Rows         []accessRow
	Window       window
	// ToConfirm holds the people whom a token let in.
	ToConfirm []auth.Person
	// Confirmed is the email of the person who has just been confirmed.
	Confirmed string
	Error     string
}

func (p *Pages) access(v *visit) error { return p.showAccess(v, "", nil) }

func (p *Pages) showAccess(v *visit, confirmed string, failure error) error {
	table, err := p.core.Admin.Reports.Access(v.session.Person, p.project(v), p.auth.People.Active())
	if err != nil {
		return err
	}
	query := v.r.URL.Query()
	view := accessView{Path: projectPath(p.project(v)) + "/connectors", Search: query.Get("q"), Confirmed: confirmed}
	filter := newAccessFilter(table, view.Search)
	callers := slices.DeleteFunc(slices.Clone(table.Callers), func(c *policy.Caller) bool { return !filter.finds(c) })
	callers, view.Window = paginateBy(callers, query, "callers", filter.callersAtOnce(callers))
	for _, caller := range callers {
		view.Rows = append(view.Rows, newAccessRow(table.Row(caller, slices.Collect(filter.slugs(caller))), filter.words))
	}
	view.ToConfirm = p.auth.People.AwaitingConfirmation(v.session.Person, p.project(v))
	p.render(v, p.formStatus(v, failure, &view.Error), "access", &view)
	return nil
}

type accessRow struct {
	Caller, Role string
	Connectors   []accessCell
}

type accessCell struct {
	admin.ConnectorAccess
	// More counts the accounts that are left out.
	More int
}

// newAccessRow shortens long lists of accounts. It keeps the one that calls run as, and then those that were searched for or fail.
func newAccessRow(access admin.CallerAccess, words search) accessRow {
	row := accessRow{Caller: access.Caller, Role: access.Role}
	for _, c := range access.Connectors {
		rank := func(a listing.AccountInfo) int {
			switch {
			case c.RunsAs != nil && *c.RunsAs == a.Ref:
				return 0
			case len(words.without(a.Label)) < len(words):
				return 1
			case a.Problem != "":
				return 2
			}
			return 3
		}
		more := max(len(c.Accounts)-accountsInCell, 0)
		if more > 0 {
			slices.SortStableFunc(c.Accounts, func(a, b listing.AccountInfo) int { return rank(a) - rank(b) })
			c.Accounts = c.Accounts[:accountsInCell]
		}
		row.Connectors = append(row.Connectors, accessCell{c, more})
	}
	return row
}

// An accessFilter finds the lines of the Access page that have all of some words, in their caller, role, slug or accounts' labels.
type accessFilter struct {
	table *admin.AccessTable
	words search
	// labels is nil if there are no words.
	labels map[string][]string
	// candidates holds the connectors at which anyone has some words, by those words.
	candidates map[string][]string
}

func newAccessFilter(table *admin.AccessTable, text string) *accessFilter {
	f := &accessFilter{table: table, words: newSearch(text), candidates: map[string][]string{}}
	if len(f.words) > 0 {
		f.labels = table.Labels()
	}
	return f
}

// missing returns the words that a caller's name and role lack.
func (f *accessFilter) missing(caller *policy.Caller) search {
	if len(f.words) == 0 {
		return nil
	}
	return f.words.without(caller.Name(), f.table.Role(caller))
}

func (f *accessFilter) finds(caller *policy.Caller) bool {
	if len(f.missing(caller)) == 0 {
		return true
	}
	for range f.slugs(caller) {
		return true
	}
	return false
}

// slugs yields the connectors whose lines match for a caller.
func (f *accessFilter) slugs(caller *policy.Caller) iter.Seq[string] {
	missing := f.missing(caller)
	if len(missing) == 0 {
		return slices.Values(f.table.Slugs)
	}
	return func(yield func(string) bool) {
		for _, slug := range f.candidatesFor(missing) {
			accounts, granted := f.table.Accounts(caller, slug)
			texts := []string{slug}
			for _, a := range accounts {
				texts = append(texts, a.Label)
			}
			if granted && missing.finds(texts...) && !yield(slug) {
				return
			}
		}
	}
}

func (f *accessFilter) candidatesFor(words search) []string {
	key := strings.Join(words, " ")
	slugs, known := f.candidates[key]
	if known {
		return slugs
	}
	for _, slug := range f.table.Slugs {
		if words.finds(append([]string{slug}, f.labels[slug]...)...) {
			slugs = append(slugs, slug)
		}
	}
	f.candidates[key] = slugs
	return slugs
}

// callersAtOnce returns how many of these callers a page has room for. It is the same on every page of one search.
func (f *accessFilter) callersAtOnce(callers []*policy.Caller) int {
	mostLines := 1
	for _, caller := range callers {
		mostLines = max(mostLines, len(f.candidatesFor(f.missing(caller))))
	}
	return min(max(accessLinesAtOnce/mostLines, 1), rowsAtOnce)
}

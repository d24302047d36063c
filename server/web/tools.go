package web

import (
	"net/url"
	"strings"

	"gatehouse/broker/admin"
	"gatehouse/broker/listing"
	"gatehouse/broker/project"
	"gatehouse/internal/rawjson"
	"gatehouse/policy"
	"gatehouse/tools"
)

type toolsView struct {
	connectorTab
	Budgets []admin.BudgetReport
	// Search and Only are the filters, and Query the same for a form's address.
	Search   string
	Only     policy.Verdict
	Query    string
	Verdicts []verdictChoice
	Groups   []toolGroup
	Total    int
	Skipped  []tools.Skip
	// NamesOnly and DecidedAs are as in listing.ConnectorDetail.
	NamesOnly bool
	DecidedAs string
}

type verdictChoice struct {
	Verdict     policy.Verdict
	Label, Tone string
}

func verdictChoices() []verdictChoice {
	return []verdictChoice{{policy.AlwaysRun, "Allow", "good"}, {policy.RequireApproval, "Ask", "warn"}, {policy.Block, "Block", "bad"}}
}

type toolGroup struct {
	ID, Title string
	Tally     project.Tally
	Rows      []toolRow
	Window    window
}

// exceptionsInRow keeps the page small where many callers have a rule of their own.
const exceptionsInRow = 3

type toolRow struct {
	listing.ActionInfo
	// Exceptions are the earlier rules that are looser for some callers or arguments.
	Exceptions []*policy.Rule
	// MoreExceptions counts those past exceptionsInRow, which are left out.
	MoreExceptions int
	// Who is nil for all but admins. Asked is set if the address asks for all of it.
	Who   *whoRuns
	Asked bool
}

// AllowWaits reports whether the rules allow the action, and a change that nobody has accepted holds it.
func (r toolRow) AllowWaits() bool {
	return r.Source == policy.SourcePin || r.Source == policy.SourceRiskRose
}

// Ruled is what the rules say of the action, whatever holds it meanwhile.
func (r toolRow) Ruled() policy.Verdict {
	if r.AllowWaits() {
		return policy.AlwaysRun
	}
	return r.Decision
}

// Locked reports whether something decides that a connector's rule cannot override.
func (r toolRow) Locked() bool {
	return r.Source == policy.SourceProject || r.Source == policy.SourceGrant || r.Source == policy.SourceReadOnly
}

// Summary is the start of the description's first paragraph.
func (r toolRow) Summary() string {
	first, _, _ := strings.Cut(strings.TrimSpace(r.Description), "\n\n")
	return rawjson.Cut(strings.Join(strings.Fields(first), " "), 200)
}

func (p *Pages) toolsTab(v *visit) error { return p.showTools(v, nil) }

func (p *Pages) showTools(v *visit, failure error) error {
	tab, detail, err := p.tab(v, "tools")
	if err != nil {
		return err
	}
	query := v.r.URL.Query()
	view := &toolsView{
		connectorTab: tab,
		Search:       query.Get("q"),
		Only:         policy.Verdict(query.Get("only")),
		Query:        withQuery(query),
		Verdicts:     verdictChoices(),
		Total:        len(detail.Actions),
		Skipped:      detail.Skipped,
		NamesOnly:    detail.NamesOnly,
		DecidedAs:    detail.DecidedAs,
	}
	groups := []toolGroup{{ID: "writes", Title: "Writes"}, {ID: "reads", Title: "Reads"}}
	words := newSearch(view.Search)
	for _, a := range detail.Actions {
		g := &groups[0]
		if a.Risk == policy.Read {
			g = &groups[1]
		}
		if (view.Only == "" || a.Decision == view.Only) && words.finds(a.Tool, a.Description) {
			g.Tally.Add(a.Decision, 1)
			g.Rows = append(g.Rows, toolRow{ActionInfo: a})
		}
	}
	for _, g := range groups {
		g.Rows, g.Window = paginate(g.Rows, query, g.ID)
		if tab.Admin {
			p.findExceptions(v, g.Rows)
		}
		if len(g.Rows) > 0 {
			view.Groups = append(view.Groups, g)
		}
	}
	view.Budgets, err = p.core.Admin.Reports.Budgets(v.r.Context(), v.session.Person, p.project(v), tab.Slug)
	if err != nil {
		return err
	}
	if tab.Admin {
		if err := p.findCallers(v, view.Groups); err != nil {
			return err
		}
	}
	p.render(v, p.formStatus(v, failure, &view.Error), "tools", view)
	return nil
}

// findExceptions keeps a row from promising Block or Ask for everyone where an earlier rule says otherwise for some.
func (p *Pages) findExceptions(v *visit, rows []toolRow) {
	project, slug := v.connector()
	m, err := p.core.Projects.Open(v.session.Person, project)
	if err != nil || m.Connector(slug) == nil {
		return // it has just been removed
	}
	for i, row := range rows {
		action := policy.Action{Connector: slug, Name: row.Name, Risk: row.Risk}
		exceptions := m.Rules.Exceptions(action, row.Decision, row.Rule)
		rows[i].Exceptions = exceptions[:min(len(exceptions), exceptionsInRow)]
		rows[i].MoreExceptions = len(exceptions) - len(rows[i].Exceptions)
	}
}

func withQuery(query url.Values) string {
	if len(query) == 0 {
		return ""
	}
	return "?" + query.Encode()
}

// setRule takes a button whose value is a verdict, a space and an action's name.
func (p *Pages) setRule(v *visit) error {
	project, slug := v.connector()
	verdict, name, _ := strings.Cut(v.field("set"), " ")
	action := slug + "." + name
	back := connectorPath(project, slug) + withQuery(v.r.URL.Query()) + "#action-" + url.PathEscape(name)
	editErr := p.core.Admin.Editor.SetRule(v.r.Context(), v.session.Person, p.project(v), action, policy.Verdict(verdict))
	if err := p.answerEdit(v, editErr, back); err != nil {
		return p.showTools(v, err)
	}
	return nil
}

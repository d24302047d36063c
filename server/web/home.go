package web

import (
	"errors"
	"io/fs"
	"net/http"
	"path/filepath"
	"slices"

	"gatehouse/auth"
	"gatehouse/broker/admin"
	"gatehouse/broker/inbox"
	"gatehouse/internal/audit/query"
	"gatehouse/internal/callstatus"
	"gatehouse/internal/sandbox"
	"gatehouse/policy"
	"gatehouse/policy/manifest"
)

// homeRows bounds each of the home page's lists.
const homeRows = 6

type homeView struct {
	// Waiting holds the first of the Pending requests that the person can decide or has made.
	Waiting []*inbox.Approval
	Pending int
	// Project is "" for someone who can open none, such as a mere approver. The rest is then empty.
	Project, Path string
	Admin         bool
	// Broken tells an admin why the manifest as last saved is not in force.
	Broken manifest.Problems
	// SandboxProblem tells an admin what this system does not enforce for stdio servers.
	SandboxProblem string
	// ToConfirm counts, for an admin, the people who wait to be confirmed.
	ToConfirm int
	// Connectors holds those in trouble first, and Reviews those with definitions to accept.
	Connectors, Reviews []connectorCard
	Chart               chart
	Budgets             []admin.BudgetReport
	// Guide is nil once the project has had a call that worked.
	Guide   *guide
	MCPURL  string
	Clients []clientSetup
}

// A guide says how far a new project has come.
type guide struct {
	HasConnector, HasAccount, HasClient bool
	// Next is the connector to go on with.
	Next connectorCard
	// Add is the page that adds one.
	Add string
}

func (p *Pages) home(v *visit) error {
	if v.session == nil {
		return p.askToSignIn(v)
	}
	view := &homeView{Project: p.project(v), Waiting: p.waitingFor(v.session.Person)}
	view.Pending = len(view.Waiting)
	view.Waiting = view.Waiting[:min(len(view.Waiting), homeRows)]
	if view.Project != "" {
		if err := p.describeProject(v, view); err != nil {
			return err
		}
	}
	p.render(v, http.StatusOK, "home", view)
	return nil
}

func (p *Pages) describeProject(v *visit, view *homeView) error {
	ctx := v.r.Context()
	person := v.session.Person
	m, err := p.core.Projects.Open(person, view.Project)
	if err != nil {
		return err
	}
	view.Path = projectPath(m.Project)
	view.Admin = m.Access.IsAdmin(person)
	if view.Admin {
		view.Broken = mistakesIn(m.Manifest)
		view.SandboxProblem = admin.ReportSandbox(m.Manifest, sandbox.Supported()).Problem
		view.ToConfirm = len(p.auth.People.AwaitingConfirmation(person, m.Project))
	}
	view.MCPURL = p.auth.MCPURL()
	view.Clients = clientSetups(p.auth.PublicURL(), p.auth.MCPURL())
	cards, err := p.cards(v, m.Project)
	if err != nil {
		return err
	}
	view.Budgets, err = p.core.Admin.Reports.Budgets(ctx, person, m.Project, "")
	if err != nil {
		return err
	}
	var troubled, healthy []connectorCard
	for _, c := range cards {
		if len(c.Changes) > 0 {
			view.Reviews = append(view.Reviews, c)
		}
		if c.Status == "ready" && c.Problem == "" {
			healthy = append(healthy, c)
		} else {
			troubled = append(troubled, c)
		}
	}
	view.Connectors = slices.Concat(troubled, healthy)[:min(len(cards), homeRows)]

	calls := query.Filter{Project: m.Project, Visible: p.core.Admin.Reports.AuditAccess(person).Visible}
	hours, err := p.entries.Hours(ctx, calls, chartHours)
	if err != nil {
		return err
	}
	zone := v.zone()
	for i := range hours {
		hours[i].Start = hours[i].Start.In(zone)
	}
	view.Chart = newChart(hours)
	if !view.Admin || view.Chart.Series[0].Total > 0 {
		return nil
	}
	calls.Status = callstatus.OK
	worked, err := p.entries.Page(ctx, calls, "", 1)
	if err == nil && len(worked.Entries) == 0 {
		view.Guide = p.guide(person, healthy, troubled)
		view.Guide.Add = view.Path + addPath
	}
	return err
}

// mistakesIn lists what keeps a manifest's files from loading, as they are saved now.
func mistakesIn(m *manifest.Manifest) manifest.Problems {
	err := m.Broken()
	if problems, ok := errors.AsType[manifest.Problems](err); ok || err == nil {
		return problems
	}
	if unreadable, ok := errors.AsType[*fs.PathError](err); ok {
		place := policy.Place{File: filepath.Base(unreadable.Path)}
		return manifest.Problems{{Place: place, Message: "it is missing or cannot be read; put it back, or check its permissions"}}
	}
	return manifest.Problems{{Place: policy.Place{File: filepath.Base(m.Path)}, Message: err.Error()}}
}

func (p *Pages) guide(admin *policy.Caller, healthy, troubled []connectorCard) *guide {
	g := &guide{HasAccount: len(healthy) > 0}
	if all := slices.Concat(healthy, troubled); len(all) > 0 {
		g.HasConnector = true
		g.Next = all[0]
	}
	g.HasClient = slices.ContainsFunc(p.auth.Tokens.Own(admin), func(t auth.Token) bool { return t.Audience == auth.MCP })
	return g
}

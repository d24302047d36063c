package web

import (
	"context"
	"net/http"
	"net/url"
	"time"

	"gatehouse/broker/admin"
	"gatehouse/broker/health"
	"gatehouse/broker/listing"
)

func connectorPath(project, slug string) string {
	return projectPath(project) + "/connectors/" + url.PathEscape(slug)
}

// A connectorCard is a connector with its health, as one person has it.
type connectorCard struct {
	listing.ConnectorInfo
	Path, Label, Tone string
	Admin             bool
	// Changes is empty for all but admins.
	Changes []admin.Change
}

func newCard(project string, info listing.ConnectorInfo, admin bool, changes []admin.Change) connectorCard {
	c := connectorCard{ConnectorInfo: info, Path: connectorPath(project, info.Slug), Admin: admin, Changes: changes}
	switch {
	case info.Status == "unavailable":
		c.Label = "Unavailable"
		c.Tone = "bad"
	case info.Health == health.Failing:
		c.Label = "Failing"
		c.Tone = "bad"
	case info.Status == "not_connected":
		c.Label = "Needs an account"
		c.Tone = "warn"
	case info.Status == "loading":
		c.Label = "Loading"
		c.Tone = "neutral"
	case info.Health == health.Untried:
		c.Label = "Not tried yet"
		c.Tone = "neutral"
	default:
		c.Label = "Healthy"
		c.Tone = "good"
	}
	return c
}

// Initial is the letter that stands in for a logo.
func (c connectorCard) Initial() string { return c.Slug[:1] }

func (p *Pages) cards(v *visit, project string) (cards []connectorCard, _ error) {
	infos, err := p.core.Lister.Connectors(v.r.Context(), v.session.Person, project)
	changes, notAdmin := p.core.Admin.Reviews.AllChanges(v.session.Person, project)
	for _, info := range infos {
		cards = append(cards, newCard(project, info, notAdmin == nil, changes[info.Slug]))
	}
	return cards, err
}

type connectorsView struct {
	Cards []connectorCard
	// Add is the page that adds one, for an admin.
	Add string
}

func (p *Pages) connectors(v *visit) error {
	cards, err := p.cards(v, p.project(v))
	if err != nil {
		return err
	}
	view := connectorsView{Cards: cards}
	if m, err := p.manifestForAdmin(v); err == nil {
		view.Add = projectPath(m.Project) + addPath
	}
	p.render(v, http.StatusOK, "connectors", view)
	return nil
}

// cataloguePatience is how long a page waits for a first catalogue before it says that it is loading.
const cataloguePatience = 2 * time.Second

// A connectorTab is what the tabs of a connector's page share.
type connectorTab struct {
	connectorCard
	Tab, Error string
}

// tab starts a tab of the connector in the path. The page may be shown with a form's failure.
func (p *Pages) tab(v *visit, name string) (connectorTab, *listing.ConnectorDetail, error) {
	project, slug := v.connector()
	patience, stop := context.WithTimeout(v.r.Context(), cataloguePatience)
	defer stop()
	detail, err := p.core.Lister.Connector(patience, v.session.Person, project, slug)
	if err != nil {
		return connectorTab{}, nil, err
	}
	changes, notAdmin := p.core.Admin.Reviews.Changes(v.session.Person, project, slug)
	return connectorTab{connectorCard: newCard(project, detail.ConnectorInfo, notAdmin == nil, changes), Tab: name}, detail, nil
}

func (p *Pages) sync(v *visit) error {
	project, slug := v.connector()
	if _, err := p.core.Admin.Reviews.Sync(v.r.Context(), v.session.Person, project, slug, false); err != nil {
		return err
	}
	return v.redirect(connectorPath(project, slug))
}

// changesAtOnce keeps a review short enough to be read.
const changesAtOnce = 25

type changesView struct {
	connectorTab
	Shown []admin.Change
}

func (p *Pages) changesTab(v *visit) error { return p.showChanges(v, nil) }

func (p *Pages) showChanges(v *visit, failure error) error {
	tab, _, err := p.tab(v, "changes")
	if err != nil {
		return err
	}
	if !tab.Admin {
		return &problem{http.StatusForbidden, "only an admin of the project can review changed definitions"}
	}
	view := &changesView{tab, tab.Changes[:min(len(tab.Changes), changesAtOnce)]}
	p.render(v, p.formStatus(v, failure, &view.Error), "changes", view)
	return nil
}

func (p *Pages) acceptChanges(v *visit) error {
	project, slug := v.connector()
	tokens := v.r.PostForm["only"]
	if len(tokens) == 0 {
		tokens = v.r.PostForm["shown"]
	}
	if err := p.core.Admin.Reviews.Accept(v.r.Context(), v.session.Person, project, slug, tokens); err != nil {
		return p.showChanges(v, err)
	}
	return v.redirect(v.r.URL.EscapedPath())
}

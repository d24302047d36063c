package listing

import (
	"context"
	"strings"

	"gatehouse/broker/project"
	"gatehouse/internal/rawjson"
	"gatehouse/policy"
	"gatehouse/tools"
)

// maxSummary is how many bytes of an action's description a search gives.
const maxSummary = 300

// A Query is a search for actions. Project may be "" for the caller's own, and Connector "" for all.
type Query struct {
	Project, Connector, Text string
	Limit                    int
}

// A Match is an action that a search found.
type Match struct {
	Tool        string      `json:"tool"`
	Risk        policy.Risk `json:"risk"`
	Description string      `json:"description"`
}

// Search ranks the actions that the caller can reach. Total counts all that matched, even past the limit.
func (l *Lister) Search(ctx context.Context, caller *policy.Caller, q Query) (matches []Match, total int, _ error) {
	p, err := l.projects.Open(caller, q.Project)
	if err != nil {
		return nil, 0, err
	}
	connectors := p.Enabled
	if q.Connector != "" {
		c := p.BySlug(q.Connector)
		if c == nil || !p.Rules.Granted(caller, c.Slug) {
			return nil, 0, project.NoConnector(q.Connector)
		}
		connectors = []*project.Connector{c}
	}

	var sets []*project.ActionSet
	var searched []tools.Shelf
	view := policy.NewView(caller)
	for _, r := range l.pool.Survey(ctx, caller, connectors) {
		for n, set := range r.Sets {
			visible := func(i int) bool {
				a := &set.Actions[i]
				return !view.Hidden(a.Rules) && !r.InEarlierSet(n, a)
			}
			sets = append(sets, set)
			searched = append(searched, tools.Shelf{Connector: r.Slug + " " + r.Name, Catalogue: set.Searchable, Visible: visible})
		}
	}
	hits, total := tools.Search(q.Text, searched, q.Limit)
	matches = make([]Match, len(hits))
	for i, hit := range hits {
		a := &sets[hit.Shelf].Actions[hit.Action]
		summary := rawjson.Cut(strings.TrimSpace(a.Shown.Description()), maxSummary)
		matches[i] = Match{Tool: a.FullName, Risk: a.Risk, Description: summary}
	}
	return matches, total, nil
}

package main

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"time"

	"gatehouse/broker/inventory"
	"gatehouse/broker/project"
	"gatehouse/policy/lint"
	"gatehouse/policy/manifest"
	"gatehouse/server/gateway"
	"gatehouse/tools/schema"
)

// listTimeout is how long `check` waits for all the connectors together.
const listTimeout = 10 * time.Second

// liveActions asks the connectors of m themselves, with no server. It returns each one's actions, or why it has none.
// whole is the manifest that m is a part of, all of whose files a stdio server is kept from.
func liveActions(server *remote, whole, m *manifest.Manifest) (map[string]inventory.Connector, map[string]error) {
	if err := gateway.CheckOutbound(); err != nil {
		unreached := map[string]error{}
		for _, c := range m.Connectors {
			if c.Enabled {
				unreached[c.Slug] = err
			}
		}
		return nil, unreached
	}
	prober, done := newProber(whole, *server.data)
	defer done()
	ctx, cancel := context.WithTimeoutCause(server.cmd.Context(), listTimeout, fmt.Errorf("it did not answer within %v", listTimeout))
	defer cancel()
	return prober.Probe(ctx, m)
}

// A survey is what `check` could learn of a manifest's connectors. Its maps are keyed by slug.
type survey struct {
	known     map[string]lint.Connector
	forTests  manifest.Known
	unreached map[string]error
	notes     []string
	// problems say which connectors the running server finds at fault.
	problems []string
}

// surveyConnectors takes what a running server knows of the connectors that it has too, and asks the others themselves.
func surveyConnectors(server *remote, m *manifest.Manifest) survey {
	s := survey{known: map[string]lint.Connector{}, forTests: manifest.Known{}}
	for _, connector := range s.askServer(server, m) {
		if c := m.Connector(connector.Slug); c != nil && c.Enabled && project.SourceOf(c) == connector.Source {
			s.known[c.Slug] = lint.Connector{
				Actions: lintActions(connector), Accounts: connector.Accounts, AllAccounts: true, Public: connector.Public,
			}
			s.forTests[c.Slug] = withoutDefaults(connector)
			if connector.Problem != "" {
				s.problems = append(s.problems, fmt.Sprintf("at the server, %s has a problem: %s", c.Slug, connector.Problem))
			}
		}
	}
	rest := *m
	rest.Connectors = slices.DeleteFunc(
		slices.Clone(m.Connectors),
		func(c *manifest.Connector) bool { return s.known[c.Slug].Actions != nil },
	)
	if n := len(m.Connectors) - len(rest.Connectors); n > 0 {
		s.notes = append(
			s.notes,
			fmt.Sprintf("the actions and accounts of %s are those of the server at %s", counted(n, "connector"), server.lastRoute.URL),
		)
	}
	listed, unreached := liveActions(server, m, &rest)
	for slug, connector := range listed {
		known := s.known[slug]
		known.Actions = lintActions(connector)
		if !known.AllAccounts {
			known.Accounts = connector.Accounts
		}
		s.known[slug] = known
		s.forTests[slug] = withoutDefaults(connector)
	}
	s.unreached = unreached
	return s
}

// askServer returns nothing where there is no server. One that was named, or that turns the request down, leaves a note.
func (s *survey) askServer(server *remote, m *manifest.Manifest) []inventory.Connector {
	_, restore := server.limitTo(listTimeout)
	defer restore()
	server.project = m.Project
	known, err := requestProject[inventory.Project](server, http.MethodGet, "/inventory", nil)
	if err != nil && (server.server != "" || server.lastRoute.URL != "") {
		s.notes = append(s.notes, fmt.Sprintf("the server's actions and accounts were not used: %v", err))
	}
	return known.Connectors
}

func lintActions(connector inventory.Connector) (actions []lint.Action) {
	for _, a := range connector.Actions {
		actions = append(actions, lint.Action{
			Action:      connector.Action(a),
			Arguments:   schema.NewOutline(a.InputSchema),
			Addresses:   connector.KnownAction(a).Addresses,
			ClosedWorld: a.ClosedWorld,
			Builtin:     a.Builtin,
		})
	}
	return actions
}

// withoutDefaults returns a connector as a manifest's tests see it. They are given all the arguments that they judge.
func withoutDefaults(connector inventory.Connector) manifest.KnownConnector {
	known := connector.Known()
	for i := range known.Actions {
		known.Actions[i].Defaults = nil
	}
	return known
}

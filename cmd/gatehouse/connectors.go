package main

import (
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"gatehouse/broker/listing"
	"gatehouse/server/api"
)

// syncsAtOnce bounds the connectors that `sync` waits for side by side.
const syncsAtOnce = 16

const progressEvery = 2 * time.Second

func newConnectorsCommand() *cobra.Command {
	return commandGroup(
		"connectors",
		"Add and call connectors, and give them accounts",
		newRemote(&cobra.Command{Use: "ls", Short: "List the connectors", Args: cobra.NoArgs}).
			withProject().withJSON().runs(listConnectors),
		newRemote(
			&cobra.Command{Use: "show SLUG", Short: "List a connector's actions, and what the rules say of each", Args: takes("SLUG")},
		).
			withProject().withJSON().completes(
			connectorSlugs,
		).runs(
			showConnector,
		),
		newAppsCommand(),
		newAddCommand(),
		newRemoveCommand(),
		newSyncCommand(),
		newCallCommand(),
		newConnectCommand(),
		newCredentialCommand(),
		newAccountsCommand(),
		newConnectionsCommand(),
	)
}

func connectorPath(slug string) string { return "/connectors/" + segment(slug) }

func fetchConnectors(r *remote) (api.ConnectorList, error) {
	return askProject[api.ConnectorList](r, http.MethodGet, "/connectors", nil)
}

func listConnectors(r *remote, _ []string) error {
	list, err := fetchConnectors(r)
	if err != nil {
		return err
	}
	return r.print(list, func(s *sheet) { describeConnectors(s, list.Connectors) })
}

func describeConnectors(s *sheet, connectors []listing.ConnectorInfo) {
	if len(connectors) == 0 {
		s.line("No connectors. Add one with: gatehouse connectors add APP|URL")
		return
	}
	s.row("SLUG", "PROVIDER", "STATUS", "HEALTH", "ACTIONS", "ACCOUNTS")
	for _, c := range connectors {
		var labels []string
		for _, a := range c.Accounts {
			labels = append(labels, a.Label)
		}
		s.row(c.Slug, c.Provider, c.Status, string(c.Health), strconv.Itoa(c.ActionCount), strings.Join(labels, ", "))
	}
	for _, c := range connectors {
		describeTrouble(s, c)
	}
}

func describeTrouble(s *sheet, c listing.ConnectorInfo) {
	if c.Problem != "" {
		s.line("%s: %s", c.Slug, c.Problem)
	}
	if c.Status == "not_connected" && c.Health == "" {
		s.line("%s needs an account: gatehouse connectors connect %[1]s, or with a key: gatehouse connectors credential %[1]s -", c.Slug)
	}
}

// awaitConnector waits out a long import, and says meanwhile that it is waiting.
func awaitConnector(r *remote, slug string) (c listing.ConnectorDetail, err error) {
	done := make(chan struct{})
	go func() {
		defer close(done)
		// The server stops waiting after a while. An import is still at work then, but a silent MCP server is not.
		for again := true; again; again = err == nil && c.Status == "loading" && c.Provider != "mcp" {
			c, err = askProject[listing.ConnectorDetail](r, http.MethodGet, connectorPath(slug), nil)
		}
	}()
	for began := time.Now(); ; {
		select {
		case <-done:
			return c, err
		case <-time.After(progressEvery):
			r.remark("Importing the actions of %s: %s so far", slug, time.Since(began).Round(time.Second))
		}
	}
}

func showConnector(r *remote, args []string) error {
	c, err := awaitConnector(r, args[0])
	if err != nil {
		return err
	}
	return r.print(c, func(s *sheet) {
		status := c.Status
		if c.Health != "" {
			status += ", " + string(c.Health)
		}
		s.line("%s (%s): %s", c.Name, c.Provider, status)
		describeTrouble(s, c.ConnectorInfo)
		if len(c.Actions) > 0 {
			s.line("")
			s.row("ACTION", "RISK", "DECISION", "SOURCE", "RULE")
		}
		for _, a := range c.Actions {
			decision := string(a.Decision)
			if a.Conditional {
				decision += " (depends on arguments)"
			}
			s.row(a.Tool, string(a.Risk), decision, string(a.Source), a.Rule)
		}
		for _, a := range c.Actions {
			if len(a.SameRequestAs) > 0 {
				s.line("%s can send the same request as %s, whose stricter rule then decides", a.Tool, strings.Join(a.SameRequestAs, ", "))
			}
		}
		for _, skip := range c.Skipped {
			s.line("skipped %s: %s", skip.Name, skip.Reason)
		}
		describeChanges(s, c)
	})
}

func describeChanges(s *sheet, c listing.ConnectorDetail) {
	var waiting []string
	for _, a := range c.Actions {
		switch {
		case a.RiskBefore != "":
			waiting = append(waiting, fmt.Sprintf("%s (its risk rose from %s, so its calls are held)", a.Name, a.RiskBefore))
		case a.Change != "":
			waiting = append(waiting, fmt.Sprintf("%s (%s)", a.Name, a.Change))
		}
	}
	if len(waiting) > 0 {
		s.line("Waiting for `gatehouse connectors sync %s --accept`: %s", c.Slug, strings.Join(waiting, ", "))
	}
}

func newSyncCommand() *cobra.Command {
	var req api.SyncRequest
	cmd := &cobra.Command{Use: "sync [SLUG]", Short: "Fetch the actions of one connector, or of all, again", Args: cobra.MaximumNArgs(1)}
	cmd.Flags().BoolVar(&req.Accept, "accept", false, "accept new and changed definitions, and raised or lowered risks")
	return newRemote(cmd).withProject().withJSON().completes(connectorSlugs).runs(func(r *remote, slugs []string) error {
		synced, err := syncConnectors(r, slugs, req)
		if err != nil {
			return err
		}
		var infos []listing.ConnectorInfo
		var failed []string
		for _, c := range synced {
			infos = append(infos, c.ConnectorInfo)
			if c.FetchProblem != "" || c.Status == "loading" {
				failed = append(failed, c.Slug)
			}
		}
		err = r.print(map[string]any{"connectors": synced}, func(s *sheet) {
			describeConnectors(s, infos)
			for _, c := range synced {
				describeChanges(s, c)
			}
		})
		if err == nil && len(failed) > 0 {
			err = fmt.Errorf("could not fetch the actions of %s; any that were known are kept", strings.Join(failed, ", "))
		}
		return err
	})
}

// syncConnectors syncs the connectors named, or with no slugs all of them.
func syncConnectors(r *remote, slugs []string, req api.SyncRequest) ([]listing.ConnectorDetail, error) {
	if err := r.chooseProject(); err != nil {
		return nil, err
	}
	if len(slugs) == 0 {
		list, err := fetchConnectors(r)
		if err != nil {
			return nil, err
		}
		for _, c := range list.Connectors {
			slugs = append(slugs, c.Slug)
		}
	}
	synced := make([]listing.ConnectorDetail, len(slugs))
	var syncs errgroup.Group
	syncs.SetLimit(syncsAtOnce)
	for i, slug := range slugs {
		own := *r // a request notes its route
		syncs.Go(func() (err error) {
			synced[i], err = askProject[listing.ConnectorDetail](&own, http.MethodPost, connectorPath(slug)+"/sync", req)
			return err
		})
	}
	return synced, syncs.Wait()
}

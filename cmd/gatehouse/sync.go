package main

import (
	"fmt"
	"net/http"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"gatehouse/broker/listing"
	"gatehouse/server/api"
)

// syncsAtOnce bounds the connectors that `sync` waits for side by side.
const syncsAtOnce = 16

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
		err = r.print(map[string]any{"connectors": synced}, func(w *textWriter) {
			describeConnectors(w, infos)
			for _, c := range synced {
				describeChanges(w, c)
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
		own := *r // Each request writes to its remote, so they cannot share one.
		syncs.Go(func() (err error) {
			synced[i], err = requestProject[listing.ConnectorDetail](&own, http.MethodPost, connectorPath(slug)+"/sync", req)
			return err
		})
	}
	return synced, syncs.Wait()
}

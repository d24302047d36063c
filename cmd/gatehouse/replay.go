package main

import (
	"cmp"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/spf13/cobra"

	"gatehouse/broker/inventory"
	"gatehouse/broker/project"
	"gatehouse/internal/audit"
	"gatehouse/internal/audit/query"
	"gatehouse/policy"
	"gatehouse/policy/manifest"
	"gatehouse/policy/replay"
	"gatehouse/server/api"
	"gatehouse/server/gateway"
)

func newReplayCommand() *cobra.Command {
	var path, since string
	cmd := &cobra.Command{
		Use:   "replay",
		Short: "Say which recorded calls another manifest would have decided differently",
		Long: "Replay reads the project's audit records from the running server, and decides each call again under a manifest.\n" +
			"Nothing is sent or changed. It lists apart the calls whose records lack what a rule needs.",
		Example: "  gatehouse policy replay --manifest new.yaml --since 7d",
		Args:    cobra.NoArgs,
	}
	cmd.Flags().StringVar(&path, "manifest", "", "the manifest to try (default gatehouse.yaml, or kortix.yaml)")
	cmd.Flags().StringVar(&since, "since", "7d", "only calls from this time ago, date (UTC) or RFC 3339 time")
	return newRemote(cmd).withProject().withJSON().runs(func(r *remote, _ []string) error {
		start, err := query.ParseTime("since", since, time.UTC)
		if err != nil {
			return &exitError{exitUsage, err}
		}
		if err := refuseEmptyManifest(cmd, path); err != nil {
			return err
		}
		m, err := gateway.LoadManifest(path)
		if err != nil {
			return err
		}
		r.project = cmp.Or(r.project, m.Project)
		replayer, notes, err := newReplay(r, m)
		if err != nil {
			return err
		}
		report, err := replayRecords(r, replayer, start.From)
		if err != nil {
			return err
		}
		report.Notes = notes
		if report.remembered {
			report.Notes = append(report.Notes, "records name no tokens, so a caller's clients that have one name are judged as one client")
		}
		return r.print(report, report.describe)
	})
}

// newReplay asks the server for what records leave out: schemas, risks before overrides, and groups.
func newReplay(r *remote, m *manifest.Manifest) (_ *replay.Replay, notes []string, _ error) {
	known, err := requestProject[inventory.Project](r, http.MethodGet, "/inventory", nil)
	if err != nil {
		return nil, nil, err
	}
	users, err := requestJSON[api.UserList](r, http.MethodGet, "/v1/users", nil)
	if err != nil {
		return nil, nil, err
	}
	replayer := &replay.Replay{Manifest: m, Actions: map[string]replay.Action{}, People: map[string]policy.Caller{}}
	replayer.Connectors = map[string]replay.Connector{}
	for _, connector := range known.Connectors {
		replayer.Connectors[connector.Slug] = replay.Connector{Address: connector.Address, ImplicitAccount: connector.ImplicitAccount}
		if c := m.Connector(connector.Slug); c != nil && project.SourceOf(c) != connector.Source {
			notes = append(
				notes,
				fmt.Sprintf("%s has another source in this manifest, and is judged as if its actions stayed the same", connector.Slug),
			)
		}
		for _, a := range connector.Actions {
			replayer.Actions[connector.Action(a).String()] = replay.Action{KnownAction: connector.KnownAction(a), Overridden: a.Overridden}
		}
	}
	anyInGroups := false
	for _, u := range users.Users {
		person := policy.Caller{User: u.ID, Email: u.Email, Groups: u.Groups, Owner: u.Owner, Invited: u.Invited}
		replayer.People[person.Name()] = person
		anyInGroups = anyInGroups || len(u.Groups) > 0
	}
	if anyInGroups {
		notes = append(notes, "records hold no groups, so people are judged by the groups that they are in today")
	}
	return replayer, notes, nil
}

// replayRecords decides the project's calls since a time, which is zero for all. The records before that,
// and those of other projects, only fill in trails and budgets.
func replayRecords(r *remote, replayer *replay.Replay, since time.Time) (*replayReport, error) {
	filter := url.Values{}
	if !since.IsZero() {
		filter.Set("since", since.Add(-replayer.Lookback()).Format(time.RFC3339Nano))
	}
	body, err := r.requestBody(http.MethodGet, "/v1/audit/export?"+filter.Encode(), nil)
	if err != nil {
		return nil, err
	}
	defer body.Close()
	report := new(replayReport)
	groups := map[replayOutcome]*replayedCalls{}
	err = eachLine(body, func(line []byte) error {
		var e audit.Entry
		if err := json.Unmarshal(line, &e); err != nil {
			return err
		}
		switch {
		case e.Kind != audit.KindCall || e.Project != r.project:
			replayer.Notice(&e)
		case !e.Time.Before(since):
			report.count(replayer, &e, groups)
		case wasDecided(&e):
			replayer.Decide(&e)
		}
		return nil
	})
	if err != nil {
		return nil, fmt.Errorf("the records could not all be read (%w); see the server's log, and run `gatehouse audit verify`", err)
	}
	mostFrequentFirst := func(a, b *replayedCalls) int { return cmp.Or(b.Count-a.Count, b.Last.Compare(a.Last)) }
	for _, calls := range slices.SortedFunc(maps.Values(groups), mostFrequentFirst) {
		if calls.Now != "" {
			report.Changes = append(report.Changes, calls)
		} else {
			report.Unknowns = append(report.Unknowns, calls)
		}
	}
	return report, nil
}

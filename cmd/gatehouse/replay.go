package main

import (
	"cmp"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/spf13/cobra"

	"gatehouse/broker/inventory"
	"gatehouse/broker/project"
	"gatehouse/internal/audit"
	"gatehouse/policy"
	"gatehouse/policy/manifest"
	"gatehouse/policy/replay"
	"gatehouse/server/api"
	"gatehouse/server/gateway"
	"gatehouse/tools/schema"
)

// replayReport is what `policy replay --json` prints. Calls is the sum of the four counts after it.
type replayReport struct {
	Calls   int64 `json:"calls"`
	Same    int64 `json:"same"`
	Changed int64 `json:"changed"`
	Unknown int64 `json:"unknown"`
	// Undecided counts the calls that were refused before any rule saw them.
	Undecided int64            `json:"undecided"`
	Changes   []*replayedCalls `json:"changes"`
	Unknowns  []*replayedCalls `json:"unknowns"`
	Notes     []string         `json:"notes"`
}

// replayedCalls are one caller's calls to one action that came out alike.
type replayedCalls struct {
	replayOutcome `json:",inline"`
	Possible      []policy.Verdict `json:"possible,omitempty"`
	Count         int              `json:"count"`
	Last          time.Time        `json:"last"`
	// ExecutionIDs holds the first maxReplayIDs.
	ExecutionIDs []string `json:"execution_ids"`
}

type replayOutcome struct {
	Action string         `json:"action"`
	Caller string         `json:"caller"`
	Was    policy.Verdict `json:"was"`
	Now    policy.Verdict `json:"now,omitempty"`
	Source policy.Source  `json:"source,omitempty"`
	Rule   string         `json:"rule,omitempty"`
	Why    string         `json:"why,omitempty"`
}

const maxReplayIDs = 100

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
		if err := refuseEmptyManifest(cmd, path); err != nil {
			return err
		}
		m, err := gateway.LoadManifest(path)
		if err != nil {
			return err
		}
		r.project = cmp.Or(r.project, m.Project)
		again, notes, err := newReplay(r, m)
		if err != nil {
			return err
		}
		report, err := replayRecords(r, again, since)
		if err != nil {
			return err
		}
		report.Notes = notes
		return r.print(report, report.describe)
	})
}

// newReplay asks the server for what records leave out: schemas, risks before overrides, and groups.
func newReplay(r *remote, m *manifest.Manifest) (_ *replay.Replay, notes []string, _ error) {
	inventory, err := askProject[inventory.Project](r, http.MethodGet, "/inventory", nil)
	if err != nil {
		return nil, nil, err
	}
	users, err := ask[api.UserList](r, http.MethodGet, "/v1/users", nil)
	if err != nil {
		return nil, nil, err
	}
	again := &replay.Replay{Manifest: m, Actions: map[string]replay.Action{}, People: map[string]policy.Caller{}}
	for _, stock := range inventory.Connectors {
		if c := m.Connector(stock.Slug); c != nil && project.SourceOf(c) != stock.Source {
			notes = append(
				notes,
				fmt.Sprintf("%s has another source in this manifest, and is judged as if its actions stayed the same", stock.Slug),
			)
		}
		for _, a := range stock.Actions {
			again.Actions[stock.Action(a).String()] = replay.Action{
				Action:     stock.Action(a),
				Overridden: a.Overridden,
				Defaults:   defaultsOf(a),
			}
		}
	}
	grouped := false
	for _, u := range users.Users {
		person := policy.Caller{User: u.ID, Email: u.Email, Groups: u.Groups, Owner: u.Owner, Invited: u.Invited}
		again.People[person.Name()] = person
		grouped = grouped || len(u.Groups) > 0
	}
	if grouped {
		notes = append(notes, "records hold no groups, so people are judged by the groups that they are in today")
	}
	return again, notes, nil
}

func defaultsOf(a inventory.Action) policy.Defaults {
	compiled := sync.OnceValues(func() (*schema.Validator, error) { return schema.Compile(a.InputSchema) })
	return func(path []string) (any, bool) {
		validator, err := compiled()
		if err != nil { // the server lists only schemas that compile
			return nil, false
		}
		return validator.Default(path)
	}
}

func replayRecords(r *remote, again *replay.Replay, since string) (*replayReport, error) {
	body, err := r.send(http.MethodGet, "/v1/audit/export?"+url.Values{"project": {r.project}, "since": {since}}.Encode(), nil)
	if err != nil {
		return nil, err
	}
	defer body.Close()
	report := new(replayReport)
	alike := map[replayOutcome]*replayedCalls{}
	err = eachLine(body, func(line []byte) error {
		var e audit.Entry
		if err := json.Unmarshal(line, &e); err != nil || e.Kind != audit.KindCall {
			return err
		}
		report.count(again, &e, alike)
		return nil
	})
	if err != nil {
		return nil, fmt.Errorf("the records could not all be read (%w); see the server's log, and run `gatehouse audit verify`", err)
	}
	for _, calls := range slices.SortedFunc(maps.Values(alike), func(a, b *replayedCalls) int { return cmp.Or(b.Count-a.Count, b.Last.Compare(a.Last)) }) {
		if calls.Now != "" {
			report.Changes = append(report.Changes, calls)
		} else {
			report.Unknowns = append(report.Unknowns, calls)
		}
	}
	return report, nil
}

func (report *replayReport) count(again *replay.Replay, e *audit.Entry, alike map[replayOutcome]*replayedCalls) {
	if e.Decision == "" || e.Count > 0 {
		report.Calls = report.Calls + max(e.Count, 1)
		report.Undecided = report.Undecided + max(e.Count, 1)
		return
	}
	report.Calls++
	answer := again.Decide(e)
	outcome := replayOutcome{Action: e.Action, Caller: e.Caller, Was: policy.Verdict(e.Decision)}
	var possible []policy.Verdict
	switch d := answer.Possible[0]; {
	case len(answer.Possible) > 1:
		report.Unknown++
		for _, d := range answer.Possible {
			possible = append(possible, d.Verdict)
		}
		outcome.Why = strings.Join(answer.Unknown, "; ")
	case d.Verdict != outcome.Was:
		report.Changed++
		outcome.Now = d.Verdict
		outcome.Source = d.Source
		outcome.Rule = d.Rule.String()
	default:
		report.Same++
		return
	}
	calls := alike[outcome]
	if calls == nil {
		calls = &replayedCalls{replayOutcome: outcome}
		alike[outcome] = calls
	}
	for _, verdict := range possible {
		if !slices.Contains(calls.Possible, verdict) {
			calls.Possible = append(calls.Possible, verdict)
		}
	}
	calls.Count = calls.Count + 1
	calls.Last = e.Time
	if calls.Count <= maxReplayIDs {
		calls.ExecutionIDs = append(calls.ExecutionIDs, e.ExecutionID)
	}
}

func (report *replayReport) describe(s *sheet) {
	if report.Changes != nil {
		s.line("Decided differently:")
		s.row("CALLS", "ACTION", "CALLER", "WAS", "NOW", "BY", "FIRST CALL")
		for _, c := range report.Changes {
			s.row(
				strconv.Itoa(c.Count),
				c.Action,
				c.Caller,
				string(c.Was),
				string(c.Now),
				cmp.Or(c.Rule, string(c.Source)),
				c.ExecutionIDs[0],
			)
		}
		s.line("")
	}
	if report.Unknowns != nil {
		s.line("Cannot tell:")
		s.row("CALLS", "ACTION", "CALLER", "WAS", "FIRST CALL", "WHY")
		for _, c := range report.Unknowns {
			s.row(strconv.Itoa(c.Count), c.Action, c.Caller, string(c.Was), c.ExecutionIDs[0], c.Why)
		}
		s.line("")
	}
	for _, note := range report.Notes {
		s.line("note: %s", note)
	}
	s.line("%s: %d decided differently, %d cannot be told, %d the same, %d refused before any rule",
		counted(int(report.Calls), "call"), report.Changed, report.Unknown, report.Same, report.Undecided)
}

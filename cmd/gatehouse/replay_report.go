package main

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
	"time"

	"gatehouse/internal/audit"
	"gatehouse/policy"
	"gatehouse/policy/replay"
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

	// remembered is set if a trail has a part in any change.
	remembered bool
}

// replayedCalls are one caller's calls to one action that came out alike.
type replayedCalls struct {
	replayOutcome `json:",inline"`
	Possible      []policy.Verdict `json:"possible,omitempty"`
	Count         int              `json:"count"`
	Last          time.Time        `json:"last"`
	// Cause says what rules with memory have against the first of them, or is "".
	Cause string `json:"cause,omitempty"`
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

// wasDecided reports whether a record is of one call that the rules saw.
func wasDecided(e *audit.Entry) bool { return e.Decision != "" && e.Count == 0 }

// count decides one recorded call again. Unless the verdict stays the same, it adds the call to the group for its outcome.
func (report *replayReport) count(replayer *replay.Replay, e *audit.Entry, groups map[replayOutcome]*replayedCalls) {
	if !wasDecided(e) {
		report.Calls += max(e.Count, 1)
		report.Undecided += max(e.Count, 1)
		return
	}
	report.Calls++
	answer := replayer.Decide(e)
	outcome := replayOutcome{Action: e.Action, Caller: e.Caller, Was: policy.Verdict(e.Decision)}
	if e.Source == string(policy.SourcePass) { // The rules held it, and a pass is no part of a manifest.
		outcome.Was = policy.RequireApproval
	}
	var possible []policy.Verdict
	d := answer.Possible[0]
	switch {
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
	calls := groups[outcome]
	if calls == nil {
		calls = &replayedCalls{replayOutcome: outcome}
		groups[outcome] = calls
		if outcome.Now != "" && d.Cause != nil {
			slug, _, _ := strings.Cut(e.Action, ".")
			calls.Cause = d.Cause.Text(slug, d.Cause.ShownHosts(nil))
			report.remembered = report.remembered || len(d.Cause.Steps) > 0
		}
	}
	for _, verdict := range possible {
		if !slices.Contains(calls.Possible, verdict) {
			calls.Possible = append(calls.Possible, verdict)
		}
	}
	calls.Count++
	calls.Last = e.Time
	if calls.Count <= maxReplayIDs {
		calls.ExecutionIDs = append(calls.ExecutionIDs, e.ExecutionID)
	}
}

func (report *replayReport) describe(w *textWriter) {
	if report.Changes != nil {
		w.line("Decided differently:")
		w.row("CALLS", "ACTION", "CALLER", "WAS", "NOW", "BY", "FIRST CALL")
		for _, c := range report.Changes {
			w.row(
				strconv.Itoa(c.Count),
				c.Action,
				c.Caller,
				string(c.Was),
				string(c.Now),
				cmp.Or(c.Rule, string(c.Source)),
				c.ExecutionIDs[0],
			)
		}
		w.line("")
		for _, c := range report.Changes {
			if c.Cause != "" {
				w.line("%s: %s", c.ExecutionIDs[0], c.Cause)
			}
		}
		if slices.ContainsFunc(report.Changes, func(c *replayedCalls) bool { return c.Cause != "" }) {
			w.line("")
		}
	}
	if report.Unknowns != nil {
		w.line("Cannot tell:")
		w.row("CALLS", "ACTION", "CALLER", "WAS", "FIRST CALL", "WHY")
		for _, c := range report.Unknowns {
			w.row(strconv.Itoa(c.Count), c.Action, c.Caller, string(c.Was), c.ExecutionIDs[0], c.Why)
		}
		w.line("")
	}
	for _, note := range report.Notes {
		w.line("note: %s", note)
	}
	w.line("%s: %d decided differently, %d cannot be told, %d the same, %d refused before any rule",
		counted(int(report.Calls), "call"), report.Changed, report.Unknown, report.Same, report.Undecided)
}

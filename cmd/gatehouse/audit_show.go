package main

import (
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"gatehouse/internal/audit"
	"gatehouse/internal/audit/query"
	"gatehouse/policy"
)

func newAuditShowCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "show EXECUTION_ID", Short: "Tell one call's whole story", Args: cobra.ExactArgs(1)}
	readerZone := zoneFlag(cmd)
	return newRemote(cmd).withJSON().runs(func(r *remote, args []string) error {
		zone, err := readerZone()
		if err != nil {
			return err
		}
		story, err := requestJSON[query.Story](r, http.MethodGet, "/v1/audit/calls/"+pathSegment(args[0]), nil)
		if err != nil {
			return err
		}
		return r.print(story, func(w *textWriter) { describeStory(w, story, zone) })
	})
}

func describeStory(w *textWriter, story query.Story, zone *time.Location) {
	c := story.Call
	w.row("Action", strings.TrimSpace(c.Action+" "+parenthesize(c.Risk)))
	w.row("Status", strings.TrimSpace(string(c.Status)+" "+parenthesize(c.Reason)))
	w.row("Project", c.Project)
	w.row("Caller", c.Caller)
	w.row("Client", c.Client)
	w.row("Account", strings.TrimSpace(c.Account.Label+" "+parenthesize(c.Account.OwnerType, c.Account.ConnectionID)))
	w.row("Decision", strings.TrimSpace(c.Decision+" "+parenthesize(c.Source, c.Rule)))
	if c.RuleText != "" {
		w.row("Rule", c.RuleText)
	}
	if c.RuleNotKept {
		w.row("Rule", "(its text was not kept when this call was made)")
	}
	w.row("Manifest", c.Manifest)
	w.row("Arguments", string(c.Arguments))
	if note := argumentsNote(c); note != "" {
		w.row("", note)
	}
	w.row("Digest", c.ArgumentsDigest)
	if c.EditedBy != "" {
		w.row("Edited by", c.EditedBy)
		w.row("Sent instead", string(c.EditedArguments))
	}
	for _, name := range slices.Sorted(maps.Keys(c.Detail)) {
		w.row(name, c.Detail[name])
	}
	w.row("Record", fmt.Sprintf("%d of chain %s", c.Seq, c.Chain))
	w.line("")
	for _, moment := range story.Timeline() {
		w.row(moment.Time.In(zone).Format("2006-01-02 15:04:05.000 MST"), describeMoment(moment))
	}
}

func describeMoment(moment query.Moment) string {
	step := moment.Step
	if moment.Passkey != "" {
		return "approved by " + moment.ApprovedBy + " with the passkey " + moment.Passkey
	}
	if step == nil {
		return "approved by " + moment.ApprovedBy
	}
	notes := []string{step.Reason}
	if step.Source == string(policy.SourcePass) {
		notes = append(notes, "under a pass from "+strings.Join(step.ApprovedBy, " and "))
	}
	if step.DeniedBy != "" {
		notes = append(notes, "denied by "+step.DeniedBy)
	}
	if step.Note != "" {
		notes = append(notes, "note: "+step.Note)
	}
	if step.DurationMS > 0 {
		notes = append(notes, fmt.Sprintf("%d ms", step.DurationMS))
	}
	return strings.TrimSpace(string(step.Status) + " " + parenthesize(notes...))
}

// argumentsNote says how a record's arguments differ from those that were sent, or is "".
func argumentsNote(e *audit.Entry) string {
	if e.ArgumentsOmitted {
		return parenthesize(fmt.Sprintf("only the digest of these %d bytes was kept: the caller had used up the day's room in the log",
			e.ArgumentsBytes))
	}
	var notes []string
	if e.ArgumentsInvalid {
		notes = append(notes, "not a JSON object, so left out")
	}
	if e.ArgumentsMasked {
		notes = append(notes, "secrets masked")
	}
	if e.ArgumentsCut {
		notes = append(notes, "shortened")
	}
	return parenthesize(notes...)
}

// parenthesize puts the notes that are not empty in brackets.
func parenthesize(notes ...string) string {
	notes = slices.DeleteFunc(notes, func(note string) bool { return note == "" })
	if len(notes) == 0 {
		return ""
	}
	return "(" + strings.Join(notes, ", ") + ")"
}

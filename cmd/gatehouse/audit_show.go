package main

import (
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"gatehouse/internal/audit"
	"gatehouse/internal/audit/query"
)

func newAuditShowCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "show EXECUTION_ID", Short: "Tell one call's whole story", Args: cobra.ExactArgs(1)}
	return newRemote(cmd).withJSON().runs(func(r *remote, args []string) error {
		story, err := requestJSON[query.Story](r, http.MethodGet, "/v1/audit/calls/"+pathSegment(args[0]), nil)
		if err != nil {
			return err
		}
		return r.print(story, func(w *textWriter) { describeStory(w, story) })
	})
}

func describeStory(w *textWriter, story query.Story) {
	c := story.Call
	w.row("Action", strings.TrimSpace(c.Action+" "+parenthesize(c.Risk)))
	w.row("Status", strings.TrimSpace(string(c.Status)+" "+parenthesize(c.Reason)))
	w.row("Project", c.Project)
	w.row("Caller", c.Caller)
	w.row("Client", c.Client)
	w.row("Account", strings.TrimSpace(c.Account.Label+" "+parenthesize(c.Account.OwnerType, c.Account.ConnectionID)))
	w.row("Decision", strings.TrimSpace(c.Decision+" "+parenthesize(c.Source, c.Rule)))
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
	for _, step := range story.Steps {
		notes := []string{step.Reason}
		if len(step.ApprovedBy) > 0 {
			notes = append(notes, "approved by "+strings.Join(step.ApprovedBy, " and "))
		}
		if step.DeniedBy != "" {
			notes = append(notes, "denied by "+step.DeniedBy)
		}
		if step.DurationMS > 0 {
			notes = append(notes, fmt.Sprintf("%d ms", step.DurationMS))
		}
		w.row(step.Time.Format("2006-01-02 15:04:05.000 UTC"), strings.TrimSpace(string(step.Status)+" "+parenthesize(notes...)))
	}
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

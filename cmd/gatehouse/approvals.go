package main

import (
	"errors"
	"net/http"
	"net/url"
	"strings"

	"github.com/spf13/cobra"

	"gatehouse/internal/callstatus"
	"gatehouse/server/api"
)

func newApprovalsCommand() *cobra.Command {
	byID := func(use, short string) *remote {
		return newRemote(&cobra.Command{Use: use + " ID", Short: short, Args: requireArgs("ID")}).withJSON().completes(pendingIDs)
	}
	var denial api.Denial
	deny := byID("deny", "Deny a held call")
	deny.cmd.Flags().StringVar(&denial.Note, "note", "", "why, for the requester")
	return commandGroup("approvals", "See, open, deny and cancel held calls", newListApprovalsCommand(),
		byID("open", "Show a held call, and open the page where it can be approved").runs(openApproval),
		byID("wait", "Wait for a held call of your own, and print its result").runs(waitForApproval),
		byID("cancel", "Cancel a held call of your own").runs(cancelApproval),
		deny.runs(func(r *remote, args []string) error {
			a, err := requestJSON[api.Approval](r, http.MethodPost, approvalPath(args[0])+"/deny", denial)
			if err != nil {
				return err
			}
			return r.print(a, func(w *textWriter) { w.line("Denied %s, which %s asked for.", a.Action, a.Caller) })
		}))
}

// approvalPath takes an id, or the link that ends in one.
func approvalPath(id string) string {
	id = strings.TrimSpace(id)
	if _, last, isLink := strings.Cut(id, "/approvals/"); isLink {
		id = last
	}
	return "/v1/approvals/" + pathSegment(id)
}

func fetchApprovals(r *remote, status callstatus.Status) (api.ApprovalList, error) {
	return requestJSON[api.ApprovalList](
		r,
		http.MethodGet,
		"/v1/approvals?"+url.Values{"project": {r.project}, "status": {string(status)}}.Encode(),
		nil,
	)
}

func newListApprovalsCommand() *cobra.Command {
	var all bool
	cmd := &cobra.Command{Use: "ls", Short: "List the calls that wait for approval", Args: cobra.NoArgs}
	cmd.Flags().BoolVar(&all, "all", false, "also list those of the last week that have been decided")
	return newRemote(cmd).withProject().withJSON().runs(func(r *remote, _ []string) error {
		status := callstatus.Pending
		if all {
			status = ""
		}
		list, err := fetchApprovals(r, status)
		if err == nil && len(list.Approvals) == 0 && r.project != "" { // a mistyped project must not pass for a quiet one
			_, err = fetchConnectors(r)
		}
		if err != nil {
			return err
		}
		return r.print(list, func(w *textWriter) {
			if len(list.Approvals) == 0 {
				w.line("No calls are waiting for approval.")
				return
			}
			w.row("ID", "STATUS", "PROJECT", "ACTION", "CALLER", "ACCOUNT", "ASKED (UTC)")
			for _, a := range list.Approvals {
				w.row(a.ID, string(a.Status), a.Project, a.Action, a.Caller, a.Account.Label, inUTC(a.Created))
			}
		})
	})
}

func openApproval(r *remote, args []string) error {
	a, err := requestJSON[api.Approval](r, http.MethodGet, approvalPath(args[0]), nil)
	if err != nil {
		return err
	}
	err = r.print(a, func(w *textWriter) {
		w.row("action", a.Action+" ("+string(a.Risk)+")")
		w.row("status", string(a.Status))
		w.row("project", a.Project)
		w.row("caller", a.Caller)
		w.row("client", a.Client)
		w.row("account", a.Account.Label)
		w.row("arguments", string(a.Args))
		w.row("reason", a.Reason)
		w.row("link", a.URL)
	})
	r.browse(a.URL)
	return err
}

func cancelApproval(r *remote, args []string) error {
	a, err := requestJSON[api.Approval](r, http.MethodPost, approvalPath(args[0])+"/cancel", nil)
	if err != nil {
		return err
	}
	return r.print(a, func(w *textWriter) { w.line("Cancelled %s. It was not sent.", a.Action) })
}

func waitForApproval(r *remote, args []string) error {
	reply, err := requestCall(r, http.MethodGet, approvalPath(args[0])+"/result?wait=0", nil)
	if err == nil && reply.ApprovalURL != "" {
		reply, err = awaitCall(r, reply)
	}
	if err != nil {
		return err
	}
	return errors.Join(printCall(r, reply), callError(reply))
}

package main

import (
	"fmt"
	"net/http"
	"strings"

	"github.com/spf13/cobra"

	"gatehouse/broker/admin"
	"gatehouse/broker/project"
	"gatehouse/server/api"
)

func newAccessCommand() *cobra.Command {
	return newRemote(&cobra.Command{
		Use:   "access",
		Short: "List who reaches which connector, and as which account",
		Long: "Access has a row for each person or agent and each connector that they reach. It is for admins.\n" +
			"READS and WRITES count the actions that are allowed/held/blocked, unless a rule's conditions decide.",
		Args: cobra.NoArgs,
	}).withProject().withJSON().runs(func(r *remote, _ []string) error {
		list, err := requestProject[api.AccessList](r, http.MethodGet, "/access", nil)
		if err != nil {
			return err
		}
		return r.print(list, func(w *textWriter) { describeAccess(w, list.Callers) })
	})
}

func describeAccess(w *textWriter, callers []admin.CallerAccess) {
	tally := func(t project.Tally) string { return fmt.Sprintf("%d/%d/%d", t.Allow, t.Ask, t.Block) }
	w.row("CALLER", "ROLE", "CONNECTOR", "READS", "WRITES", "RUNS AS", "MAY CHOOSE")
	for _, caller := range callers {
		if len(caller.Connectors) == 0 {
			w.row(caller.Caller, caller.Role, "", "", "", "", "")
		}
		for _, c := range caller.Connectors {
			runsAs := ""
			others := []string{}
			for _, a := range c.Accounts {
				name := a.Label + " (" + a.OwnerType + ")"
				if c.RunsAs != nil && *c.RunsAs == a.Ref {
					runsAs = name
				} else {
					others = append(others, name)
				}
			}
			w.row(caller.Caller, caller.Role, c.Slug, tally(c.Reads), tally(c.Writes), runsAs, strings.Join(others, ", "))
		}
	}
	w.line("Actions are counted as allowed/held/blocked.")
}

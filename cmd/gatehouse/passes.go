package main

import (
	"net/http"
	"net/url"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"gatehouse/server/api"
)

func newPassesCommand() *cobra.Command {
	list := &cobra.Command{Use: "ls", Short: "List the passes in force", Args: cobra.NoArgs}
	revoke := &cobra.Command{Use: "revoke ID", Short: "End a pass", Args: requireArgs("ID")}
	return commandGroup("passes", "List and revoke the passes that let clients repeat an action unasked",
		newRemote(list).withProject().withJSON().runs(listPasses),
		newRemote(revoke).runs(func(r *remote, args []string) error { return deleteAndReport(r, "/v1/passes/", args[0]) }),
	)
}

func listPasses(r *remote, _ []string) error {
	list, err := requestJSON[api.PassList](r, http.MethodGet, "/v1/passes?"+url.Values{"project": {r.project}}.Encode(), nil)
	if err == nil && len(list.Passes) == 0 && r.project != "" { // A mistyped project must not pass for one without passes.
		_, err = fetchConnectors(r)
	}
	if err != nil {
		return err
	}
	return r.print(list, func(w *textWriter) {
		if len(list.Passes) == 0 {
			w.line("No passes are in force.")
			return
		}
		w.row("ID", "PROJECT", "ACTION", "CALLER", "CLIENT", "FIXED", "CALLS LEFT", "ENDS (UTC)")
		for _, p := range list.Passes {
			fixed := string(p.Fixed)
			if len(p.Hosts) > 0 {
				fixed += " to " + strings.Join(p.Hosts, ", ")
			}
			w.row(p.ID, p.Project, p.Action, p.Caller, p.Client, fixed, strconv.Itoa(p.CallsLeft), inUTC(p.Expires))
		}
	})
}

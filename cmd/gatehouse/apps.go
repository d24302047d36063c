package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"gatehouse/server/gateway"
	"gatehouse/tools/apps"
)

// registryFlag gives cmd the flag --registry, and returns a function that opens the registry that it names.
func registryFlag(cmd *cobra.Command) func() (*apps.Registry, error) {
	address := cmd.Flags().String("registry", apps.OfficialRegistry, "the MCP registry that lists third parties' apps")
	return func() (*apps.Registry, error) {
		dir, err := os.UserCacheDir()
		if err != nil {
			return nil, fmt.Errorf("there is no folder for the copy of the registry: %w", err)
		}
		if err := gateway.CheckOutbound(); err != nil {
			return nil, err
		}
		registry, err := apps.NewRegistry(*address, gateway.NewGuard(), filepath.Join(dir, "gatehouse"))
		if err != nil {
			return nil, exit(exitUsage, "--registry: %w", err)
		}
		return registry, nil
	}
}

// An appList is the answer of `connectors apps`: the built-in apps, and then the registry's.
type appList struct {
	Apps  []apps.App `json:"apps"`
	Total int        `json:"total"` // with those that --limit left out
	Notes []string   `json:"notes"` // why the registry's may be incomplete or out of date
}

func newAppsCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "apps [QUERY]",
		Short: "Find an app to add, in the built-in list and the MCP Registry",
		Long: "Finds the apps that have every word of QUERY: vendors' own servers from the built-in list, and third\n" +
			"parties' from the MCP Registry, of which a copy is kept. With no QUERY it shows the built-in list.",
	}
	var opts apps.SearchOptions
	openRegistry := registryFlag(cmd)
	showProgress := progressFlag(cmd)
	out := &output{cmd: cmd}
	out.addJSONFlag()
	cmd.Flags().IntVar(&opts.Limit, "limit", 20, "the most third-party apps to show; 0 shows all")
	cmd.Flags().BoolVar(&opts.Offline, "offline", false, "ask the registry nothing, and search the copy as it is")
	cmd.Flags().BoolVar(&opts.Refresh, "refresh", false, "first bring the copy up to date, however long that takes")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if opts.Offline && opts.Refresh {
			return exit(exitUsage, "--refresh asks the registry, which --offline forbids: give only one")
		}
		if opts.Limit < 0 {
			return exit(exitUsage, "--limit must be 0 or more")
		}
		query := strings.TrimSpace(strings.Join(args, " "))
		list := appList{Apps: apps.Search(query)}
		list.Total = len(list.Apps)
		var searchErr error
		if query != "" || opts.Refresh {
			registry, err := openRegistry()
			if err != nil {
				return err
			}
			var found apps.Result
			found, searchErr = searchRegistry(cmd, registry, query, opts, *showProgress)
			if query != "" {
				list.Apps = append(list.Apps, found.Apps...)
				list.Total += found.Total
			}
			list.Notes = registryNotes(found, searchErr)
		}
		for _, note := range list.Notes {
			out.remark("Note: %s", note)
		}
		if err := out.print(list, func(w *textWriter) { list.describe(w, query) }); err != nil {
			return err
		}
		if searchErr != nil && opts.Refresh {
			return &exitError{exitUnreachable, errors.New("the copy of the registry was not brought up to date")}
		}
		return nil
	}
	return cmd
}

// searchRegistry says when it has to wait for the registry.
func searchRegistry(
	cmd *cobra.Command,
	registry *apps.Registry,
	query string,
	opts apps.SearchOptions,
	showProgress bool,
) (apps.Result, error) {
	count := newProgress(cmd, showProgress, "entries read")
	defer count.end()
	announced := false
	opts.Progress = func(entries int) {
		if !announced {
			announced = true
			fmt.Fprintln(cmd.ErrOrStderr(), "Updating the copy of the MCP registry...")
		}
		count.reach(int64(entries))
	}
	return registry.Search(cmd.Context(), query, opts)
}

func registryNotes(found apps.Result, searchErr error) (notes []string) {
	if searchErr != nil {
		notes = strings.Split(searchErr.Error(), "\n")
	}
	switch {
	case found.Checked.IsZero():
		return append(
			notes,
			"there is no complete copy of the registry yet, "+
				"so third-party apps may be missing; `gatehouse connectors apps --refresh` makes one",
		)
	case !found.UpToDate:
		return append(notes, "third-party apps are from a copy of the registry made "+humanize.Time(found.Checked))
	}
	return notes
}

func (l *appList) describe(w *textWriter, query string) {
	if len(l.Apps) == 0 {
		w.line("No app matches %q. If you know its address: gatehouse connectors add URL", query)
		return
	}
	w.row("NAME", "FROM", "SIGN-IN", "ADDRESS", "DESCRIPTION")
	for _, a := range l.Apps {
		from := "built-in"
		description := a.Description
		if a.ThirdParty {
			from = "third-party"
		}
		if a.Needs != "" {
			description = "(needs " + a.Needs + ") " + description
		}
		if a.Deprecated {
			description = "(deprecated) " + description
		}
		w.row(a.Name, from, string(a.SignIn), a.URL, description)
	}
	w.line("")
	if more := l.Total - len(l.Apps); more > 0 {
		w.line("%s more match: add a word, or raise --limit.", humanize.Comma(int64(more)))
	}
	if l.Apps[len(l.Apps)-1].ThirdParty {
		w.line("Anyone can publish a third-party app, and nobody has checked it. See who runs its address before you sign in.")
	}
	w.line("Add one with: gatehouse connectors add NAME")
}

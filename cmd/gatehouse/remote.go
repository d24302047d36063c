package main

import (
	"context"
	"net/http"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"gatehouse/server/api"
)

// A remote is a command's client of the REST API, with the flags that all such commands share.
// A command is built as newRemote(cmd).withProject().withJSON().runs(work).
type remote struct {
	output
	data    *string
	server  string
	project string
	// fixedRoute, if it is set, is used whatever the flags and the login say.
	fixedRoute *route
	// lastRoute is the route of the latest request.
	lastRoute route
}

func newRemote(cmd *cobra.Command) *remote {
	r := &remote{output: output{cmd: cmd}, data: dataFlag(cmd)}
	cmd.Flags().StringVar(&r.server, "server", "", "the `URL` of a server elsewhere, reached with GATEHOUSE_TOKEN or your login")
	return r
}

func (r *remote) withProject() *remote {
	r.cmd.Flags().StringVar(&r.project, "project", "", "the project, where the server has several")
	_ = r.cmd.RegisterFlagCompletionFunc(
		"project",
		func(cmd *cobra.Command, _ []string, typed string) ([]string, cobra.ShellCompDirective) {
			return offer(cmd, typed, func(string) ([]string, error) { return projectNames(r) })
		},
	)
	return r
}

func (r *remote) withJSON() *remote {
	r.addJSONFlag()
	return r
}

// runs makes f the command's work, and returns the command.
func (r *remote) runs(f func(r *remote, args []string) error) *cobra.Command {
	r.cmd.RunE = func(_ *cobra.Command, args []string) error { return f(r, args) }
	return r.cmd
}

// limitTo bounds the time of all the command's requests together, until restore is called.
func (r *remote) limitTo(limit time.Duration) (_ context.Context, restore func()) {
	unlimited := r.cmd.Context()
	ctx, cancel := context.WithTimeout(unlimited, limit)
	r.cmd.SetContext(ctx)
	return ctx, func() {
		r.cmd.SetContext(unlimited)
		cancel()
	}
}

func (r *remote) projectPath() (string, error) {
	if err := r.chooseProject(); err != nil {
		return "", err
	}
	return "/v1/projects/" + pathSegment(r.project), nil
}

// chooseProject fills in the server's only project where none was named.
func (r *remote) chooseProject() error {
	if r.project != "" {
		return nil
	}
	names, err := projectNames(r)
	if err != nil {
		return err
	}
	if len(names) != 1 {
		return exit(
			exitUsage,
			"the server has %s (%s); choose one with --project",
			counted(len(names), "project"),
			strings.Join(names, ", "),
		)
	}
	r.project = names[0]
	return nil
}

func fetchProjects(r *remote) (api.ProjectList, error) {
	return requestJSON[api.ProjectList](r, http.MethodGet, "/v1/projects", nil)
}

func projectNames(r *remote) (names []string, _ error) {
	list, err := fetchProjects(r)
	for _, p := range list.Projects {
		names = append(names, p.Name)
	}
	return names, err
}

package main

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/spf13/cobra"

	"gatehouse/internal/errkind"
	"gatehouse/server/api"
)

// A remote is a command's way to the running server, with the flags that all such commands share.
type remote struct {
	output
	data    *string
	server  string
	project string
	// fixedRoute, if it is set, is used whatever the flags and the login say.
	fixedRoute *route
	// via is the route of the latest request.
	via route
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

// ask makes one request and decodes its reply. In may be nil.
func ask[Out any](r *remote, method, path string, in any) (out Out, _ error) {
	body, err := r.send(method, path, in)
	if err != nil {
		return out, err
	}
	defer body.Close()
	if err := json.UnmarshalRead(body, &out); err != nil {
		return out, fmt.Errorf("the server's reply cannot be read (%w); check that it is still running", err)
	}
	return out, nil
}

// askProject is ask for a path within the project.
func askProject[Out any](r *remote, method, path string, in any) (out Out, _ error) {
	project, err := r.projectPath()
	if err != nil {
		return out, err
	}
	return ask[Out](r, method, project+path, in)
}

func (r *remote) projectPath() (string, error) {
	if err := r.chooseProject(); err != nil {
		return "", err
	}
	return "/v1/projects/" + segment(r.project), nil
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
	return ask[api.ProjectList](r, http.MethodGet, "/v1/projects", nil)
}

func projectNames(r *remote) (names []string, _ error) {
	list, err := fetchProjects(r)
	for _, p := range list.Projects {
		names = append(names, p.Name)
	}
	return names, err
}

// segment keeps a word within its part of a path, even if it is "..".
func segment(word string) string { return strings.ReplaceAll(url.PathEscape(word), ".", "%2E") }

// send returns the body of a reply that is not an error.
func (r *remote) send(method, path string, in any) (io.ReadCloser, error) {
	reply, err := r.expect(method, path, in)
	if err != nil {
		return nil, err
	}
	return reply.Body, nil
}

// expect returns a reply that is not an error.
func (r *remote) expect(method, path string, in any) (*http.Response, error) {
	reply, err := r.exchange(method, path, in)
	if err != nil {
		return nil, err
	}
	if reply.StatusCode < http.StatusMultipleChoices {
		return reply, nil
	}
	defer reply.Body.Close()
	body, _ := io.ReadAll(io.LimitReader(reply.Body, 1<<20)) // one that is cut short is not the API's
	return nil, r.refusal(reply, body)
}

// A lostError is why a request that was attempted got no reply.
type lostError struct{ error }

func (e *lostError) Unwrap() error { return e.error }

// exchange makes one request, and returns the reply whatever its status. In is
// sent as JSON, unless it is a reader of JSON Lines.
func (r *remote) exchange(method, path string, in any) (*http.Response, error) {
	server, err := r.route()
	if err != nil {
		return nil, &exitError{exitUnreachable, err}
	}
	r.via = server
	body, isLines := in.(io.Reader)
	media := "application/json"
	if isLines {
		media = "application/x-ndjson"
	} else if in != nil {
		text, err := json.Marshal(in, jsontext.PreserveRawStrings(true))
		if err != nil {
			return nil, exit(exitUsage, "the command line holds text that is not UTF-8; retype it")
		}
		body = bytes.NewReader(text)
	}
	req, err := http.NewRequestWithContext(r.cmd.Context(), method, server.URL+path, body)
	if err != nil {
		return nil, fmt.Errorf("the data folder holds no usable address for its server (%w); restart `gatehouse serve`", err)
	}
	req.Header.Set("Authorization", "Bearer "+server.Token)
	req.Header.Set("Content-Type", media)
	// A bare transport uses no proxy and follows no redirect, so secrets go to this address only.
	reply, err := (&http.Transport{DisableKeepAlives: true}).RoundTrip(req)
	switch {
	case errors.Is(err, context.Canceled):
		return nil, &lostError{err}
	case err != nil && !server.local():
		return nil, exit(
			exitUnreachable,
			"the server at %s does not answer (%w); try again, or use one on this machine with --data",
			server.URL,
			&lostError{err},
		)
	case err != nil:
		return nil, exit(
			exitUnreachable,
			"the server at %s does not answer (%w); start it with `gatehouse serve`, or name its folder with --data",
			server.URL,
			&lostError{err},
		)
	}
	return reply, nil
}

// errConflict is the kind of a refusal that may pass once the server's state has changed.
var errConflict = errors.New("conflict")

// refusal is the error for a reply that is not a success.
func (r *remote) refusal(reply *http.Response, body []byte) error {
	var failure api.Failure
	switch foreign := json.Unmarshal(body, &failure) != nil || failure.Error.Message == ""; {
	case !r.via.local() && foreign:
		return exit(
			exitUnreachable,
			"what answers at %s (HTTP %d) is not Gatehouse's API; check the address, and that the server is running",
			r.via.URL,
			reply.StatusCode,
		)
	case !r.via.local() && reply.StatusCode == http.StatusUnauthorized:
		return exit(exitUnreachable, "%s refused you (%s); %s", r.via.URL, failure.Error.Message, r.via.mend)
	case foreign || reply.StatusCode == http.StatusUnauthorized:
		return exit(
			exitUnreachable,
			"what answers at %s (HTTP %d) is not this data folder's server; start that with `gatehouse serve`, or name the right folder with --data",
			reply.Request.URL.Host,
			reply.StatusCode,
		)
	}
	if reply.StatusCode == http.StatusConflict {
		return &exitError{codeForStatus(reply.StatusCode), errkind.Errorf(errConflict, "%s", failure.Error.Message)}
	}
	return exit(codeForStatus(reply.StatusCode), "%s", failure.Error.Message)
}

// revoke deletes one item of a collection, and says so.
func revoke(r *remote, collection, id string) error {
	id = strings.TrimSpace(id)
	body, err := r.send(http.MethodDelete, collection+segment(id), nil)
	if err != nil {
		return err
	}
	defer body.Close()
	return r.print(nil, func(s *sheet) { s.line("Revoked %s.", id) })
}

// eachLine gives take the lines of a reply that are not empty. A failure among them becomes the error.
func eachLine(body io.Reader, take func(line []byte) error) error {
	for lines := bufio.NewReader(body); ; {
		line, err := lines.ReadBytes('\n')
		var failure api.Failure
		switch {
		case err == io.EOF:
			return nil
		case err != nil:
			return exit(exitUnreachable, "the server's reply was cut short (%w); check that it is still running", err)
		case bytes.HasPrefix(line, []byte(`{"error":`)) && json.Unmarshal(line, &failure) == nil:
			return errors.New(failure.Error.Message)
		case len(line) > 1:
			if err := take(line); err != nil {
				return err
			}
		}
	}
}

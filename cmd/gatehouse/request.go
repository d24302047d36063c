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

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"gatehouse/internal/errkind"
	"gatehouse/server/api"
)

// requestJSON makes one request, with in as its body unless that is nil, and decodes the JSON reply.
func requestJSON[Out any](r *remote, method, path string, in any) (out Out, _ error) {
	body, err := r.requestBody(method, path, in)
	if err != nil {
		return out, err
	}
	defer body.Close()
	if err := json.UnmarshalRead(body, &out); err != nil {
		return out, fmt.Errorf("the server's reply cannot be read (%w); check that it is still running", err)
	}
	return out, nil
}

// requestProject is requestJSON for a path below the project's own, /v1/projects/NAME.
func requestProject[Out any](r *remote, method, path string, in any) (out Out, _ error) {
	project, err := r.projectPath()
	if err != nil {
		return out, err
	}
	return requestJSON[Out](r, method, project+path, in)
}

// pathSegment escapes a word so that it stays one segment of a path, even if it is "..".
func pathSegment(word string) string { return strings.ReplaceAll(url.PathEscape(word), ".", "%2E") }

// requestBody makes one request, and returns the body of a successful reply. The caller closes it.
func (r *remote) requestBody(method, path string, in any) (io.ReadCloser, error) {
	reply, err := r.requestOK(method, path, in)
	if err != nil {
		return nil, err
	}
	return reply.Body, nil
}

// requestOK makes one request, and turns a reply that is not a success into an error. The caller closes the body.
func (r *remote) requestOK(method, path string, in any) (*http.Response, error) {
	reply, err := r.roundTrip(method, path, in)
	if err != nil {
		return nil, err
	}
	if reply.StatusCode < http.StatusMultipleChoices {
		return reply, nil
	}
	defer reply.Body.Close()
	body, _ := io.ReadAll(io.LimitReader(reply.Body, 1<<20)) // A body that cannot be read is reported as not the API's.
	return nil, r.refusal(reply, body)
}

// A noReplyError is why a request that was attempted got no reply.
type noReplyError struct{ error }

func (e *noReplyError) Unwrap() error { return e.error }

// roundTrip makes one request, and returns the reply whatever its status. In is
// sent as JSON, unless it is a reader of JSON Lines.
func (r *remote) roundTrip(method, path string, in any) (*http.Response, error) {
	server, err := r.route()
	if err != nil {
		return nil, &exitError{exitUnreachable, err}
	}
	r.lastRoute = server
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
		return nil, &noReplyError{err}
	case err != nil && !server.local():
		return nil, exit(
			exitUnreachable,
			"the server at %s does not answer (%w); try again, or use one on this machine with --data",
			server.URL,
			&noReplyError{err},
		)
	case err != nil:
		return nil, exit(
			exitUnreachable,
			"the server at %s does not answer (%w); start it with `gatehouse serve`, or name its folder with --data",
			server.URL,
			&noReplyError{err},
		)
	}
	return reply, nil
}

// errConflict is the kind of a refusal that may pass once the server's state has changed.
var errConflict = errors.New("conflict")

// refusal is the error for a reply that is not a success.
func (r *remote) refusal(reply *http.Response, body []byte) error {
	var failure api.Failure
	err := json.Unmarshal(body, &failure)
	notFromAPI := err != nil || failure.Error.Message == ""
	switch {
	case !r.lastRoute.local() && notFromAPI:
		return exit(
			exitUnreachable,
			"what answers at %s (HTTP %d) is not Gatehouse's API; check the address, and that the server is running",
			r.lastRoute.URL,
			reply.StatusCode,
		)
	case !r.lastRoute.local() && reply.StatusCode == http.StatusUnauthorized:
		return exit(exitUnreachable, "%s refused you (%s); %s", r.lastRoute.URL, failure.Error.Message, r.lastRoute.fix)
	case notFromAPI || reply.StatusCode == http.StatusUnauthorized:
		return exit(
			exitUnreachable,
			"what answers at %s (HTTP %d) is not this data folder's server; "+
				"start that with `gatehouse serve`, or name the right folder with --data",
			reply.Request.URL.Host,
			reply.StatusCode,
		)
	}
	if reply.StatusCode == http.StatusConflict {
		return &exitError{codeForStatus(reply.StatusCode), errkind.Errorf(errConflict, "%s", failure.Error.Message)}
	}
	return exit(codeForStatus(reply.StatusCode), "%s", failure.Error.Message)
}

// deleteAndReport deletes one item of a collection, and says so.
func deleteAndReport(r *remote, collection, id string) error {
	id = strings.TrimSpace(id)
	body, err := r.requestBody(http.MethodDelete, collection+pathSegment(id), nil)
	if err != nil {
		return err
	}
	defer body.Close()
	return r.print(nil, func(w *textWriter) { w.line("Revoked %s.", id) })
}

// eachLine calls take for each line of a streamed reply that is not empty.
// A line that holds an [api.Failure] ends the stream, and is returned as the error.
func eachLine(body io.Reader, take func(line []byte) error) error {
	lines := bufio.NewReader(body)
	for {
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

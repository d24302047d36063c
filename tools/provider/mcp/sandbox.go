package mcp

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"

	"gatehouse/internal/rawjson"
	"gatehouse/internal/sandbox"
	"gatehouse/internal/wire"
	"gatehouse/policy/manifest"
	"gatehouse/tools"
)

const (
	// maxExplained is how much of a failure is searched for signs of the sandbox.
	maxExplained = 8 << 10
	// Of a call's arguments, the first valuesTried are tried as paths, if they are no longer than longestPath.
	valuesTried = 128
	longestPath = 4 << 10
)

// startSandboxed starts the session's command. The session is retired when its sandbox no longer fits.
func (s *session) startSandboxed(cmd *exec.Cmd) (*sandbox.Process, error) {
	c := s.target.Connector
	limits, err := sandboxLimits(c.Sandbox, s.target.Dir)
	if err != nil {
		return nil, fmt.Errorf("its `sandbox` at %s names the home folder, and %w; write the path in full", c.Place, err)
	}
	started, err := s.provider.opts.Sandbox.Start(cmd, limits, func() { s.provider.retire(s) })
	if _, refused := errors.AsType[sandbox.Refusal](err); refused {
		return nil, fmt.Errorf("its command at %s was not started: %w", c.Place, err)
	}
	if err != nil {
		return nil, fmt.Errorf("its command could not be started (%w); install it, or mend `command` at %s", err, c.Place)
	}
	return started, nil
}

// sandboxLimits turns a connector's `sandbox` key into the sandbox's own terms. It returns nil for the default sandbox.
func sandboxLimits(written *manifest.Sandbox, dir string) (*sandbox.Limits, error) {
	if written == nil {
		return nil, nil
	}
	read, readErr := absolutePaths(written.Read, dir)
	write, writeErr := absolutePaths(written.Write, dir)
	limits := &sandbox.Limits{Confined: written.Confined, Read: read, Write: write, NoNetwork: written.NoNetwork}
	return limits, errors.Join(readErr, writeErr)
}

func absolutePaths(written []string, dir string) ([]string, error) {
	var paths []string
	for _, path := range written {
		if rest, inHome := strings.CutPrefix(path, "~"); inHome {
			home, err := os.UserHomeDir()
			if err != nil {
				return nil, err
			}
			path = home + rest
		}
		paths = append(paths, manifest.PathFrom(dir, path))
	}
	return paths, nil
}

// sandboxed returns the session's process, or nil if it has none.
func (s *session) sandboxed() *sandbox.Process {
	if pipe, ok := s.transport.(*pipeTransport); ok {
		return pipe.sandboxed
	}
	return nil
}

// sandboxIsOutdatedFor reports whether a call's arguments name a path that has changed since the session's process got its sandbox.
// Finding that out from the call's failure would use up its approval, and some tools do not report one.
func (s *session) sandboxIsOutdatedFor(call *tools.Invocation) bool {
	process := s.sandboxed()
	if process == nil {
		return false
	}
	values := []rawjson.Node{call.Parsed}
	for i := 0; i < len(values); i++ {
		value := values[i]
		if value.Kind() == '"' && len(value.Raw()) <= longestPath && process.OutdatedFor(value.Text(), call.Reads) {
			return true
		}
		for _, part := range value.Values() {
			if len(values) == valuesTried {
				break
			}
			values = append(values, part)
		}
	}
	return false
}

// explainDenial says what to do if a stdio server's answer looks like a refusal by its sandbox.
// It adds a note to a failed result, and returns the call's error with the same text added.
func (s *session) explainDenial(call *tools.Invocation, result rawjson.Object, err error) error {
	process := s.sandboxed()
	if process == nil {
		return err
	}
	if failure, ok := err.(*wire.Error); ok { //nolint:errorlint // one that is wrapped is not the server's answer to this call
		advice := process.Explain(rawjson.Cut(failure.Message, maxExplained))
		if advice != "" {
			return &wire.Error{Code: failure.Code, Message: failure.Message + "\n" + advice, Data: failure.Data}
		}
	}
	if err == nil && result.True("isError") {
		content := result.Get("content")
		advice := process.Explain(string(content[:min(len(content), maxExplained)]))
		if advice != "" {
			call.Note(advice)
		}
	}
	return err
}

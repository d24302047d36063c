package main

import (
	"context"
	"errors"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/rogpeppe/go-internal/testscript"

	"gatehouse/internal/demo"
	"gatehouse/internal/sandbox"
)

// quickExit spares each run the second that the race detector sleeps at exit.
const quickExit = "atexit_sleep_ms=0"

// TestMain puts this program on the PATH as gatehouse.
func TestMain(m *testing.M) {
	sandbox.RunHelper()
	testscript.Main(m, map[string]func(){"gatehouse": main})
}

// TestCommands runs the scripts in testdata. Each has a help desk at $DESK that
// takes the token desk-secret, and at $GROWING a server that `grow NAME` gives a new read.
func TestCommands(t *testing.T) {
	testscript.Run(t, testscript.Params{
		Dir: "testdata",
		Setup: func(env *testscript.Env) error {
			growing := mcp.NewServer(&mcp.Implementation{Name: "growing"}, nil)
			serveGrowing := func(*http.Request) *mcp.Server { return growing }
			for name, handler := range map[string]http.Handler{
				"DESK":    demo.HelpDesk("desk-secret"),
				"GROWING": mcp.NewStreamableHTTPHandler(serveGrowing, &mcp.StreamableHTTPOptions{Stateless: true}),
			} {
				downstream := httptest.NewServer(handler)
				env.Defer(downstream.Close)
				env.Setenv(name, downstream.URL)
			}
			env.Values["growing"] = growing
			env.Setenv("GATEHOUSE_DATA", filepath.Join(env.WorkDir, "data"))
			env.Setenv("GATEHOUSE_LISTEN", "127.0.0.1:0")
			env.Setenv("GORACE", quickExit)
			return nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"expand": expandFile, "await": awaitFile, "capture": captureOutput, "grow": growServer, "exits": exitsWith,
		},
	})
}

// exitsWith runs gatehouse, which must end with this code: exits CODE ARGS...
func exitsWith(ts *testscript.TestScript, _ bool, args []string) {
	err := ts.Exec("gatehouse", args[1:]...)
	if ended, ok := errors.AsType[*exec.ExitError](err); !ok || strconv.Itoa(ended.ExitCode()) != args[0] {
		ts.Fatalf("got %v, want exit status %s", err, args[0])
	}
}

// expandFile fills in the variables in a file: expand FILE.
func expandFile(ts *testscript.TestScript, _ bool, args []string) {
	ts.Check(os.WriteFile(ts.MkAbs(args[0]), []byte(os.Expand(ts.ReadFile(args[0]), ts.Getenv)), 0o600))
}

// awaitFile waits until a file is there: await FILE.
func awaitFile(ts *testscript.TestScript, _ bool, args []string) {
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(10 * time.Millisecond) {
		if _, err := os.Stat(ts.MkAbs(args[0])); err == nil {
			return
		}
	}
	ts.Fatalf("%s never appeared", args[0])
}

// captureOutput sets a variable to the first group that a pattern finds in the last output: capture NAME PATTERN.
func captureOutput(ts *testscript.TestScript, _ bool, args []string) {
	found := regexp.MustCompile(args[1]).FindStringSubmatch(ts.ReadFile("stdout"))
	if found == nil {
		ts.Fatalf("no match for %s", args[1])
	}
	ts.Setenv(args[0], found[1])
}

func growServer(ts *testscript.TestScript, _ bool, args []string) {
	schema := map[string]any{"type": "object", "properties": map[string]any{"scope": map[string]any{"type": "string", "default": "all"}}}
	ts.Value("growing").(*mcp.Server).AddTool(
		&mcp.Tool{Name: args[0], InputSchema: schema, Annotations: &mcp.ToolAnnotations{ReadOnlyHint: true}},
		func(context.Context, *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
			return &mcp.CallToolResult{}, nil
		})
}

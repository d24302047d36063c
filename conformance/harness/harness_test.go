package harness

import (
	"fmt"
	"os/exec"
	"strings"
	"testing"
)

func TestNodeListensOnLoopbackOnly(t *testing.T) {
	t.Parallel()
	// It checks what listen is told, so that a failure binds nothing.
	const program = `
		const net = require("node:net");
		net.Server.prototype.listen = (...args) => console.log(args[0].host ?? args[1]);
		import("./loopback.js?again").then(() => {
			for (const args of [[], [() => {}], [0], ["0", () => {}], [0, "0.0.0.0"], [{port: 0, host: "::"}]]) net.createServer().listen(...args);
		});`
	node := Spawn(
		t,
		Node(
			t,
			"--input-type=commonjs",
			"-e",
			`console.log(require("node:net").Server.prototype.listen.toString().includes("listenNow"));`+program,
		),
	)
	node.Wait()
	if want := "true\n" + strings.Repeat("127.0.0.1\n", 6); node.Output() != want {
		t.Errorf("got %q, want %q", node.Output(), want)
	}
}

type errorsOf struct {
	*testing.T
	errors []string
}

func (t *errorsOf) Errorf(format string, args ...any) {
	t.errors = append(t.errors, fmt.Sprintf(format, args...))
}

func TestProcessThatRacesOrPanicsFailsItsTest(t *testing.T) {
	t.Parallel()
	for output, want := range map[string]int{"WARNING: DATA RACE": 1, "panic: oops": 1, "http: panic serving": 1, "all is well": 0} {
		seen := new(errorsOf)
		t.Run(output, func(t *testing.T) {
			seen.T = t
			Spawn(seen, exec.Command("echo", output)).Wait()
		})
		if len(seen.errors) != want {
			t.Errorf("%q gave the errors %q", output, seen.errors)
		}
	}
}

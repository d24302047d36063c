package harness

import (
	"strings"
	"testing"

	"gatehouse/internal/testenv"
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
	node := testenv.Spawn(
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

package main

import (
	"fmt"
	"io"
	"strings"

	"gatehouse/conformance/harness"
)

// compareAPI times an HTTP action beside an MCP tool, on one gateway. They take the
// same arguments and give the same result: JSON, as text and as structured content.
func compareAPI(t *run, p plan) {
	echo, _ := spawnSelf(t, "echo")
	// Without the query both routes would send one request, and the read would be judged as the write.
	route := `{name: %s, risk: %[1]s, method: POST, path: '/?as=%[1]s', inputSchema: ` + schema + `}`
	api := fmt.Sprintf("connectors:\n  - {slug: echo2, provider: http, base_url: %q, auth: {type: bearer}, routes: [%s, %s]}\n",
		echo+apiPath[1:], fmt.Sprintf(route, "read"), fmt.Sprintf(route, "write"))
	g := harness.Start(
		t,
		api+strings.TrimPrefix(manifest(echo+structuredPath[1:], p.rules, "echo1"), "connectors:\n"),
		"--log-level",
		"error",
	)
	token := g.Owner().Token()
	var sides []*side
	for _, slug := range []string{"echo1", "echo2"} {
		sides = append(
			sides,
			&side{url: g.MCP, seats: []seat{{token, slug, g.Credential(slug, credential).ConnectionID}}, process: g.Process},
		)
	}

	const columns = "\tcalls/s\tMCP\tratio\tCPU µs\tMCP\tratio\t"
	p.tabulate("An HTTP action beside an MCP tool", columns, func(table io.Writer, r row) {
		figures := measure(t, sides, r, p.runs, p.duration)
		base := figures[0]
		ours := figures[1]
		fmt.Fprintf(
			table,
			"%-22s\t%.0f\t%.0f\t%.2f\t%.0f\t%.0f\t%.2f\t\n",
			r,
			ours.rate,
			base.rate,
			ours.rate/base.rate,
			ours.cpu,
			base.cpu,
			ours.cpu/base.cpu,
		)
	})
	checkRecords(t, g, sides[0].calls+sides[1].calls)
}

// At apiPath the echo server is an HTTP API, and at structuredPath an MCP server with the same results.
const (
	apiPath        = "/api/"
	structuredPath = "/structured"
)

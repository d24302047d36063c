package main

import (
	"fmt"
	"io"

	"gatehouse/conformance/harness"
)

// compareBuild times this build beside another, on the same calls. Only this one has rules with memory, which are for other actions.
func compareBuild(t *run, p plan, binary string) {
	echo, _ := spawnSelf(t, "echo")
	other := harness.New(t, manifest(echo, p.rules, "echo"))
	other.Binary = binary
	gateways := []*harness.Gateway{other, harness.New(t, manifest(echo, p.rules, "echo")+memoryRules)}
	var sides []*side
	for _, g := range gateways {
		sides = append(sides, startSide(g))
	}

	const columns = "\tcalls/s\tother\tratio\tCPU µs\tother\tratio\t"
	p.tabulate("This build beside "+binary, columns, func(table io.Writer, r row) {
		figures := measure(t, sides, r, p.runs, p.duration)
		base := figures[0]
		ours := figures[1]
		fmt.Fprintf(table, "%-22s\t%.0f\t%.0f\t%.2f\t%.0f\t%.0f\t%.2f\t\n",
			r, ours.rate, base.rate, ours.rate/base.rate, ours.cpu, base.cpu, ours.cpu/base.cpu)
	})
	for i, g := range gateways {
		checkRecords(t, g, sides[i].calls)
	}
}

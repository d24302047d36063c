package main

import (
	"fmt"
	"io"
	"os"
	"sync"
	"time"

	"gatehouse/conformance/harness"
)

// compareCrowd times one person with one account beside many with five each, on the same manifest.
// Each call of the crowd is made by the next person, as the next account.
func compareCrowd(t *run, p plan, people int) {
	echo, _ := spawnSelf(t, "echo")
	slugs := []string{"echo1", "echo2", "echo3", "echo4", "echo5"}
	text := manifest(echo, p.rules, slugs...)
	alone, one := populate(t, text, 1, slugs[:1])
	crowded, many := populate(t, text, people, slugs)

	const columns = "\tcalls/s\tone\tratio\tCPU µs\tone\tratio\tp99 ms\tone\tRSS MB\tone\t"
	p.tabulate(
		fmt.Sprintf("%d people with %d accounts beside one with one", people, len(many.seats)),
		columns,
		func(table io.Writer, r row) {
			figures := measure(t, []*side{one, many}, r, p.runs, p.duration)
			base := figures[0]
			ours := figures[1]
			fmt.Fprintf(
				table,
				"%-22s\t%.0f\t%.0f\t%.2f\t%.0f\t%.0f\t%.2f\t%.2f\t%.2f\t%.0f\t%.0f\t\n",
				r,
				ours.rate,
				base.rate,
				ours.rate/base.rate,
				ours.cpu,
				base.cpu,
				ours.cpu/base.cpu,
				ours.p99,
				base.p99,
				ours.resident,
				base.resident,
			)
		},
	)
	checkRecords(t, alone, one.calls)
	checkRecords(t, crowded, many.calls)
}

// populate starts a gateway on which each person has connected an account of their own to each connector.
func populate(t *run, manifest string, people int, slugs []string) (*harness.Gateway, *side) {
	g := harness.New(t, manifest)
	g.Flags = []string{"--log-level", "error"}
	emails := make([]string, people)
	for i := range emails {
		emails[i] = fmt.Sprintf("person%d@example.com", i)
	}
	fmt.Fprintln(os.Stderr, "adding people:", people)
	members := g.Start().AddMembers("default", emails...)

	began := time.Now()
	spent := cpuMicroseconds(g.Process)
	seats := make([]seat, people*len(slugs))
	var connecting sync.WaitGroup
	for n, slug := range slugs {
		connecting.Go(func() {
			for i, m := range members {
				account := g.Store(m.API, "default", slug, fmt.Sprintf(`{"owner": "me", "secret": "%s-%s-%d"}`, credential, slug, i))
				seats[n*people+i] = seat{m.MCP, slug, account.ConnectionID}
			}
		})
	}
	connecting.Wait()
	fmt.Fprintf(os.Stderr, "accounts connected: %d in %.1f s, with %.1f s of the gateway's CPU and %.0f MB\n",
		len(seats), time.Since(began).Seconds(), (cpuMicroseconds(g.Process)-spent)/1e6, residentMB(t, g.PID()))
	g.Restart()
	return g, &side{url: g.MCP, seats: seats, process: g.Process}
}

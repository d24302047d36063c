package main

import (
	"fmt"
	"io"
	"regexp"
	"time"

	"gatehouse/conformance/harness"
	"gatehouse/internal/testenv"
	"gatehouse/server/gateway/gatewaytest"
)

// idleTime is how long the polling that goes on without calls is watched.
const idleTime = 6 * time.Second

// compareRedis times a gateway on Redis, under two settings of appendfsync, beside one on SQLite.
func compareRedis(t *run, p plan) {
	echo, _ := spawnSelf(t, "echo")
	var (
		gateways []*harness.Gateway
		sides    []*side
		servers  []*testenv.Redis
	)
	start := func(g *harness.Gateway) {
		gateways = append(gateways, g)
		sides = append(sides, startSide(g))
	}
	start(harness.New(t, manifest(echo, p.rules, "echo")))
	settings := []string{"everysec", "always"}
	for _, fsync := range settings {
		// Rewriting the append-only file is a child process's work, which would land on whichever side ran next.
		server := testenv.StartRedis(t, "appendfsync "+fsync, "auto-aof-rewrite-percentage 0")
		servers = append(servers, server)
		g := harness.New(t, manifest(echo, p.rules, "echo")).OnStore(server.URL)
		if fsync != "always" {
			g.Env = append(g.Env, "GATEHOUSE_ACCEPT_RISK_OF_RUNNING_TWICE=true")
		}
		start(g)
	}

	during := func(work func()) (used []usage) {
		for i, server := range servers {
			used = append(used, readUsage(t, server, sides[i+1]))
		}
		work()
		for i, server := range servers {
			used[i] = readUsage(t, server, sides[i+1]).less(used[i], 1)
		}
		return used
	}
	time.Sleep(time.Second) // for the work of starting to end
	idle := during(func() { time.Sleep(idleTime) })
	for i := range idle {
		idle[i].memory = 0 // it only wobbles
	}

	const columns = "\tappendfsync\tcalls/s\tSQLite\tratio\tcalls/batch\ttrips/batch\tfor limits\tRedis µs/call\tµs/batch\tbytes/call\tRSS MB\tSQLite\t"
	p.tabulate("Redis beside SQLite", columns, func(table io.Writer, r row) {
		var figures []figures
		for i, used := range during(func() { figures = measure(t, sides, r, p.runs, p.duration) }) {
			base := figures[0]
			ours := figures[i+1]
			used = used.less(idle[i], used.seconds/idle[i].seconds)
			fmt.Fprintf(
				table,
				"%-22s\t%s\t%.0f\t%.0f\t%.2f\t%.1f\t%.2f\t%.2f\t%.0f\t%.0f\t%.0f\t%.0f\t%.0f\t\n",
				r,
				settings[i],
				ours.rate,
				base.rate,
				ours.rate/base.rate,
				used.calls/used.batches,
				used.trips/used.batches,
				used.tallies/used.batches,
				used.cpu/used.calls,
				used.cpu/used.batches,
				used.memory/used.calls,
				ours.resident,
				base.resident,
			)
		}
	})
	fmt.Printf("\nAn idle gateway costs Redis %.0f round trips and %.1f ms of CPU a second, which the table leaves out.\n",
		idle[0].trips/idle[0].seconds, idle[0].cpu/1000/idle[0].seconds)
	for i, g := range gateways {
		checkRecords(t, g, sides[i].calls)
	}
}

// usage is a Redis's own count of its work, beside the calls that caused it. tallies are
// the round trips that share rate limits, trips are all the others, and cpu is in µs.
type usage struct{ seconds, calls, batches, trips, tallies, cpu, memory float64 }

func readUsage(t *run, server *testenv.Redis, s *side) usage {
	info := server.Do("INFO", "all")
	number := func(name string) float64 {
		match := regexp.MustCompile(`(?m)^` + name + `([\d.]+)`).FindStringSubmatch(info)
		if match == nil {
			return 0 // a command that has not been used is not listed
		}
		return gatewaytest.Decode[float64](t, match[1])
	}
	// A round trip ends with one write to a socket. A notice makes another, to its one subscriber.
	notices := number("cmdstat_publish:calls=")
	tallies := notices + number("cmdstat_incrby:calls=")
	return usage{
		seconds: number("server_time_usec:") / 1e6,
		// A batch is one entry in a stream.
		calls: float64(
			s.calls,
		),
		batches: number("cmdstat_xadd:calls="),
		trips:   number("total_writes_processed:") - tallies - notices,
		tallies: tallies,
		cpu:     (number("used_cpu_sys:") + number("used_cpu_user:")) * 1e6,
		memory:  number("used_memory:"),
	}
}

// less takes v off u, so many times.
func (u usage) less(v usage, times float64) usage {
	return usage{
		u.seconds - times*v.seconds, u.calls - times*v.calls, u.batches - times*v.batches,
		u.trips - times*v.trips, u.tallies - times*v.tallies, u.cpu - times*v.cpu, u.memory - times*v.memory,
	}
}

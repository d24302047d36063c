package main

import (
	"fmt"
	"io"

	"gatehouse/conformance/harness"
	"gatehouse/internal/testenv"
	"gatehouse/server/gateway/gatewaytest"
)

// comparePostgres times a gateway on PostgreSQL, with that server's default settings, beside one on SQLite.
func comparePostgres(t *run, p plan) {
	echo, _ := spawnSelf(t, "echo")
	server := testenv.StartPostgres(t, "shared_preload_libraries = pg_stat_statements")
	server.Do("CREATE EXTENSION pg_stat_statements")
	gateways := []*harness.Gateway{
		harness.New(t, manifest(echo, p.rules, "echo")),
		harness.New(t, manifest(echo, p.rules, "echo")).OnStore(server.URL),
	}
	sides := []*side{startSide(gateways[0]), startSide(gateways[1])}
	count := func(statement string) float64 { return gatewaytest.Decode[float64](t, server.Do(statement)) }
	const (
		blocks = "SELECT count(*) FROM gatehouse_blocks"
		size   = "SELECT pg_total_relation_size('gatehouse_blocks')"
		// Each statement is one round trip. Those on the blocks that change them are the audit log's.
		appends = "SELECT coalesce(sum(calls), 0) FROM pg_stat_statements WHERE query LIKE 'INSERT INTO gatehouse_blocks%'"
		all     = "SELECT coalesce(sum(calls), 0) FROM pg_stat_statements WHERE userid = 'gate'::regrole"
	)

	const columns = "\tcalls/s\tSQLite\tratio\tcalls/batch\ttrips/batch\twith upkeep\tbytes/call\tRSS MB\tSQLite\t"
	p.tabulate("PostgreSQL beside SQLite", columns, func(table io.Writer, r row) {
		server.Do("CHECKPOINT", "SELECT pg_stat_statements_reset()")
		callsBefore := sides[1].calls
		blocksBefore := count(blocks)
		sizeBefore := count(size)
		figures := measure(t, sides, r, p.runs, p.duration)
		base := figures[0]
		ours := figures[1]
		calls := float64(sides[1].calls - callsBefore)
		batches := count(blocks) - blocksBefore
		fmt.Fprintf(table, "%-22s\t%.0f\t%.0f\t%.2f\t%.1f\t%.2f\t%.2f\t%.0f\t%.0f\t%.0f\t\n", r, ours.rate, base.rate, ours.rate/base.rate,
			calls/batches, count(appends)/batches, count(all)/batches, (count(size)-sizeBefore)/calls, ours.resident, base.resident)
	})
	for i, g := range gateways {
		checkRecords(t, g, sides[i].calls)
	}
}

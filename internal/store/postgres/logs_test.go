package postgres

import (
	"strconv"
	"testing"

	"gatehouse/internal/testenv"
)

// Each start of a gateway begins a new log, and the statistics of a large table are seldom renewed.
func TestALogThatIsNewerThanTheStatisticsIsNotScanned(t *testing.T) {
	t.Parallel()
	const blocks = 20_000
	server := testenv.StartPostgres(t, "autovacuum = off")
	s, err := Open(t.Context(), server.URL, Options{})
	testenv.Check(t, err)
	fill := func(log string) {
		testenv.Check(t, s.Begin(t.Context(), log, 1))
		server.Do("INSERT INTO gatehouse_blocks SELECT '" + log + "', generate_series(1, " + strconv.Itoa(blocks) + "), 'a block'")
	}
	fill("old")
	server.Do("ANALYZE")
	fill("new")

	read, err := s.Read(t.Context(), "new", 100, 3)
	testenv.Check(t, err)
	testenv.Check(t, s.Trim(t.Context(), "new", 10))
	logs, err := s.Logs(t.Context(), "new")
	testenv.Check(t, err)
	if len(read) != 3 || len(logs) != 1 || logs[0].First != 11 || logs[0].Last != blocks {
		t.Errorf("read %d blocks, and the logs are %+v", len(read), logs)
	}

	// A session reports what it has read when it ends, before it leaves the list of sessions.
	testenv.Check(t, s.Close())
	server.Until("the store's sessions to end", func() bool {
		return server.Do("SELECT count(*) FROM pg_stat_activity WHERE usename = 'gate'") == "0"
	})
	rows, err := strconv.Atoi(server.Do(`SELECT seq_tup_read + idx_tup_read FROM pg_stat_user_tables
		JOIN pg_stat_user_indexes AS i USING (relid) WHERE i.relname = 'gatehouse_blocks'`))
	testenv.Check(t, err)
	if rows == 0 || rows > 100 {
		t.Errorf("the server read %d rows, where a few would do", rows)
	}
}

package postgres

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"golang.org/x/sync/errgroup"

	"gatehouse/internal/store"
	"gatehouse/internal/store/storetest"
	"gatehouse/internal/testenv"
)

func open(t *testing.T, address string) *Store {
	t.Helper()
	s, err := Open(t.Context(), address, Options{})
	testenv.Check(t, err)
	t.Cleanup(func() { testenv.Check(t, s.Close()) })
	return s
}

func put(t *testing.T, s *Store, key string) {
	t.Helper()
	testenv.Check(t, s.Put(t.Context(), "k", store.Record{Key: key}))
}

// isRefused opens a store that must be refused, with an error that has each of the parts and no password.
func isRefused(t *testing.T, address string, parts ...string) {
	t.Helper()
	s, err := Open(t.Context(), address, Options{})
	if err == nil {
		_ = s.Close()
		t.Fatalf("%s was opened", address)
	}
	testenv.Contains(t, err.Error(), parts...)
	if strings.Contains(err.Error(), "stores-pass") || strings.Contains(err.Error(), "\n") {
		t.Errorf("the error has the password, or several lines: %v", err)
	}
}

const countTables = "SELECT count(*) FROM pg_tables WHERE tablename LIKE 'gatehouse%'"

func TestContract(t *testing.T) {
	t.Parallel()
	server := testenv.StartPostgres(t, "default_transaction_isolation = serializable")
	for _, address := range []string{server.URL, server.Pooler("session")} {
		storetest.Run(t, func(t *testing.T) store.Store {
			server.Do("DROP OWNED BY gate")
			return open(t, address)
		})
	}
}

func TestReplicasThatStartTogetherShareOneSetOfTablesAndHearLargeNotices(t *testing.T) {
	t.Parallel()
	server := testenv.StartPostgres(t)
	stores := make([]*Store, 6)
	var starting errgroup.Group
	for i := range stores {
		starting.Go(func() (err error) {
			stores[i], err = Open(t.Context(), server.URL, Options{})
			return err
		})
	}
	testenv.Check(t, starting.Wait())
	for _, s := range stores {
		defer s.Close()
	}

	var heard testenv.Buffer
	defer stores[1].Subscribe("topic", func(payload []byte) { fmt.Fprint(&heard, len(payload), " ") })()
	for _, size := range []int{0, 7999, 8000, 8000, 5 << 20, 1} {
		testenv.Check(t, stores[0].Publish(t.Context(), "topic", bytes.Repeat([]byte{0}, size)))
	}
	testenv.Eventually(t, "the notices, in order", func() bool { return heard.String() == "0 7999 8000 8000 5242880 1 " })
	server.Do("SELECT pg_notify('gatehouse', id) FROM gatehouse_notices")
	testenv.Check(t, stores[0].Publish(t.Context(), "topic", []byte("abc")))
	testenv.Eventually(t, "no notice to come twice", func() bool { return heard.String() == "0 7999 8000 8000 5242880 1 3 " })

	server.Kill()
	server.Start()
	testenv.Eventually(t, "a notice after a crash", func() bool {
		_ = stores[0].Publish(t.Context(), "topic", []byte("ab"))
		return strings.HasSuffix(heard.String(), " 2 ")
	})
}

func TestChangesMissNothing(t *testing.T) {
	t.Parallel()
	server := testenv.StartPostgres(t)
	s := open(t, server.URL)
	mark := ""
	next := func() string {
		changes, err := s.Changes(t.Context(), "k", mark)
		testenv.Check(t, err)
		mark = changes.Mark
		return fmt.Sprint(changes.Unknown, changes.Keys)
	}
	expect := func(want string) {
		t.Helper()
		if got := next(); got != want {
			t.Errorf("the changes are %s, and not %s", got, want)
		}
	}
	expect("true []")
	expect("false []")

	// One write has its version and has not committed. A later one must not be seen before it.
	slow, err := pgx.Connect(t.Context(), server.URL)
	testenv.Check(t, err)
	defer slow.Close(context.Background())
	tx, err := slow.Begin(t.Context())
	testenv.Check(t, err)
	_, err = tx.Exec(t.Context(), createRecord, "k", []byte("early"), []byte{}, "infinity")
	testenv.Check(t, err)
	var late sync.WaitGroup
	late.Go(func() { put(t, s, "late") })
	server.Until("the later write to wait", func() bool { return server.Do("SELECT count(*) FROM pg_locks WHERE NOT granted") == "1" })
	expect("false []")
	testenv.Check(t, tx.Commit(t.Context()))
	late.Wait()
	testenv.Contains(t, next(), "early", "late")

	for _, want := range []string{"false [early]", "true []"} {
		r, err := s.Get(t.Context(), "k", map[bool]string{false: "early", true: "late"}[want == "true []"])
		testenv.Check(t, err)
		testenv.Check(t, s.Delete(t.Context(), "k", r.Key, r.Version))
		if r.Key == "late" { // Its deletion is swept before anyone has asked.
			testenv.Check(t, s.sweep(t.Context()))
		}
		expect(want)
	}
	testenv.Contains(t, "rows: "+server.Do("SELECT count(*) FROM gatehouse_records"), "rows: 0")

	server.Stop()
	server.Start()
	testenv.Eventually(t, "the store to answer", func() bool { return s.inspect(t.Context()) == nil })
	expect("true []")
}

func TestARefusalSaysWhyAndChangesNothing(t *testing.T) {
	t.Parallel()
	server := testenv.StartPostgres(t)
	isRefused(t, strings.Replace(server.URL, "password@", "passport@", 1), "password authentication failed", "check the user and password")
	isRefused(t, strings.Replace(server.URL, "password@", "pass/word@", 1), "percent-encode")
	isRefused(t, strings.Replace(server.URL, "password@", "pass%word@", 1), "percent-encode")
	isRefused(t, strings.Replace(server.URL, "gate:", "gate:p@", 1), "percent-encode")
	isRefused(t, server.URL+"?sslmode=", "empty sslmode")
	isRefused(t, server.URL+"way", `CREATE DATABASE "gateway" OWNER "gate"`)
	isRefused(t, strings.TrimSuffix(server.URL, "gate")+"postgres?search_path=pg_catalog", "GRANT USAGE, CREATE")
	isRefused(t, testenv.PostgresURL(testenv.Address(t)), "connection refused", "check that PostgreSQL is running")
	isRefused(t, server.URL+"?sslmode=require", "turn on TLS")
	isRefused(t, server.URL+"?sslmode=verify-full&sslrootcert=missing.pem", "missing.pem")
	isRefused(t, server.Pooler("transaction"), "pooler in transaction mode", "session mode")
	for name, unsafe := range map[string]string{"fsync": "off", "full_page_writes": "off", "synchronous_commit": "off"} {
		server.Set(name, unsafe)
		isRefused(t, server.URL, "could then run twice", name+" is off")
		server.Set(name, "on")
	}
	server.Do("ALTER ROLE gate SET synchronous_commit = off")
	isRefused(t, server.URL, "ALTER ROLE")
	testenv.Contains(t, "tables: "+server.Do(countTables), "tables: 0")

	accepted, err := Open(t.Context(), server.URL, Options{AcceptLostWrites: true})
	testenv.Check(t, err)
	put(t, accepted, "a")
	testenv.Check(t, accepted.Close())
	server.Do("ALTER ROLE gate RESET ALL", "UPDATE gatehouse_format SET format = 99")
	isRefused(t, server.URL, "newer version", "format 99")
	testenv.Contains(t, server.Do("SELECT format, (SELECT count(*) FROM gatehouse_records) FROM gatehouse_format"), "99|1")
}

func TestAServerElsewhereMustProveWhoItIsByDefault(t *testing.T) {
	for address, verifies := range map[string]bool{
		"postgres://u:p&sslmode=@db.example/d":      true,
		"postgres://u@db.example/d":                 true,
		"postgres://u@127.0.0.1,db.example/d?a=b":   true,
		"postgres://u@db.example/d?sslmode=disable": false,
		"postgres://u@localhost/d":                  false,
		"postgres:///d?host=/run/postgresql":        false,
	} {
		config, err := parseAddress(address)
		testenv.Check(t, err)
		session := config.ConnConfig
		if got := requiresTLS(session) && !session.TLSConfig.InsecureSkipVerify; got != verifies {
			t.Errorf("%s: whether the server is verified is %t", address, got)
		}
	}
}

func TestWritesStopWhileTheServerCouldLoseThem(t *testing.T) {
	t.Parallel()
	server := testenv.StartPostgres(t)
	s := open(t, server.URL)
	server.Set("fsync", "off")
	testenv.Eventually(t, "the store to notice", func() bool { return s.whyUnfit() != nil })
	if err := s.Put(t.Context(), "k", store.Record{Key: "a"}); !errors.Is(err, store.ErrMayLoseWrites) {
		t.Errorf("a write gave %v", err)
	}
	server.Set("fsync", "on")
	testenv.Eventually(t, "the store to recover", func() bool { return s.Ping(t.Context()) == nil })
	put(t, s, "a")
}

func TestNoWriteIsConfirmedThatTheStandbyLacks(t *testing.T) {
	t.Parallel()
	primary := testenv.StartPostgres(t)
	standby := primary.Standby(primary.Addr)
	isRefused(t, standby.URL, "is a standby", "list every host")
	isRefused(t, primary.URL+"?synchronous_commit=local", "standby's disk")
	s := open(t, testenv.PostgresURL(standby.Addr, primary.Addr)+"?client_min_messages=error")
	put(t, s, "kept")

	// An admin cancels a commit that waits for the standby, and the server then calls it a success.
	standby.Stop()
	written := make(chan error, 1)
	go func() { written <- s.Put(t.Context(), "k", store.Record{Key: "lost"}) }()
	primary.Until("a commit to cancel", func() bool {
		return len(written) > 0 || primary.Do("SELECT pg_cancel_backend(pid) FROM pg_stat_activity WHERE wait_event = 'SyncRep'") != ""
	})
	if err := <-written; err == nil {
		t.Error("a write that only the primary has was confirmed")
	}
	lostVersion := primary.Do("SELECT version FROM gatehouse_records WHERE key = 'lost'")
	if _, err := s.Get(t.Context(), "k", "lost"); err == nil {
		t.Error("a write that only the primary has was shown to its writer")
	}
	testenv.Eventually(t, "the store not to be ready", func() bool { return s.Ping(t.Context()) != nil })

	primary.Kill()
	standby.Start().Promote()
	testenv.Eventually(t, "the store to find the new primary", func() bool { return s.Ping(t.Context()) == nil })
	put(t, s, "lost")
	_, err := s.Get(t.Context(), "k", "kept")
	testenv.Check(t, err)
	if standby.Do("SELECT version FROM gatehouse_records WHERE key = 'lost'") == lostVersion {
		t.Error("a version was given out twice")
	}
}

func TestAFullDiskShowsAndLeavesReadsWorking(t *testing.T) {
	t.Parallel()
	server := testenv.StartPostgres(t)
	s := open(t, server.URL)
	put(t, s, "a")
	server.Do(`CREATE FUNCTION refuse() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RAISE disk_full; END'`,
		`CREATE TRIGGER no_room BEFORE INSERT ON gatehouse_blocks EXECUTE FUNCTION refuse()`)
	if err := s.Append(t.Context(), "log", store.Block{Position: 1}); !errors.Is(err, store.ErrFull) {
		t.Errorf("an append gave %v", err)
	}
	space, err := s.Space(t.Context())
	testenv.Check(t, err)
	testenv.Contains(t, space.Problem(), "PostgreSQL's disk is full")
	_, err = s.Get(t.Context(), "k", "a")
	testenv.Check(t, err)
}

func TestAnotherReplicaIsNotShownARemovalThatTheStandbyLacks(t *testing.T) {
	t.Parallel()
	primary := testenv.StartPostgres(t)
	standby := primary.Standby(primary.Addr)
	first := store.NewTable[int](open(t, primary.URL), "tokens")
	other := store.NewTable[int](open(t, primary.URL), "tokens")
	testenv.Check(t, first.Create(t.Context(), "a", 1, time.Time{}))

	// The removal is made beside the stores, so that neither knows of its failure. It shows without the standby, as one that timed out would.
	standby.Stop()
	primary.Do("SET synchronous_commit = local", "SELECT pg_sleep(2)", "UPDATE gatehouse_records SET expires = '-infinity'")
	if err := other.Delete(t.Context(), "a"); err == nil {
		t.Error("a removal that a failover would undo was reported as done")
	}

	standby.Start()
	testenv.Eventually(t, "the removal to be confirmed", func() bool { return other.Delete(t.Context(), "a") == nil })
}

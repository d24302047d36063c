package chaos

import (
	"testing"
	"time"

	"gatehouse/conformance/harness"
	"gatehouse/internal/testenv"
)

func TestReplicasOnPostgres(t *testing.T) {
	r := newRig(t)
	server := testenv.StartPostgres(t)
	link := newProxy(t, server.Addr)
	fleet := harness.StartFleet(t, testenv.PostgresURL(link.address), 3, r.manifest())
	r.begin(fleet.Gateway)

	r.strike(times(1, 100), "kill -9 one of three replicas", func() { kill(fleet.Replicas[r.dice.IntN(3)]) })
	r.spoil(times(1, 5), "PostgreSQL", link)
	r.strike(times(1, 5), "kill -9 PostgreSQL", func() {
		server.Kill()
		r.pause(time.Second)
		server.Start()
	})
	r.strike(times(0, 2), "restart PostgreSQL", func() {
		server.Stop()
		server.Start()
	})
	r.strike(times(0, 3), "end PostgreSQL's sessions", func() {
		server.Do("SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE usename = 'gate'")
	})
	r.strike(times(0, 1), "stall PostgreSQL past the gateway's patience", func() {
		server.Do("BEGIN; LOCK gatehouse_kinds, gatehouse_blocks IN EXCLUSIVE MODE; SELECT pg_sleep(6); COMMIT")
	})

	r.ready(fleet)
	r.holds(r.end())
}

// The primary's last commits never reach the standby that takes its place. Some of them are visible
// on the primary before it dies, because an admin has cancelled their waits.
func TestFailoverToASynchronousStandby(t *testing.T) {
	r := newRig(t)
	primary := testenv.StartPostgres(t)
	replication := newProxy(t, primary.Addr)
	standby := primary.Standby(replication.address)
	fleet := harness.StartFleet(t, testenv.PostgresURL(primary.Addr, standby.Addr), 2, r.manifest())
	r.begin(fleet.Gateway)
	r.calm()

	r.strike(1, "fail over", func() {
		replication.deaf.Store(true)
		for range 3 {
			r.pause(200 * time.Millisecond)
			primary.Do("SELECT pg_cancel_backend(pid) FROM pg_stat_activity WHERE wait_event = 'SyncRep'")
		}
		primary.Kill()
		replication.cut()
		standby.Promote()
	})

	r.ready(fleet)
	r.holds(r.end())
}

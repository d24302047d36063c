package chaos

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"gatehouse/conformance/harness"
	"gatehouse/internal/testenv"
)

func TestReplicas(t *testing.T) {
	r := newRig(t)
	r.needs("prlimit")
	redis := testenv.StartRedis(t)
	link := newProxy(t, redis.Addr)
	fleet := harness.StartFleet(t, "redis://"+link.address, 3, r.manifest())
	r.begin(fleet.Gateway)

	r.strike(times(3, 100), "kill -9 one of three replicas", func() { kill(fleet.Replicas[r.dice.IntN(3)]) })
	r.spoil(times(1, 5), "Redis", link)
	r.strike(times(1, 5), "kill -9 Redis", func() {
		redis.Kill()
		r.pause(time.Second)
		redis.Start()
	})
	r.strike(times(0, 2), "restart Redis", func() {
		redis.Stop()
		redis.Start()
	})
	r.strike(times(0, 3), "fill Redis's disk", func() {
		r.fillDisk(redis.Process)
		redis.Kill()
		redis.Start()
	})
	r.strike(times(0, 1), "stall Redis past the gateway's patience", func() {
		redis.Freeze()
		time.Sleep(6 * time.Second)
		redis.Thaw()
	})
	r.spoil(times(0, 2), "the downstream", r.link)

	r.ready(fleet)
	r.holds(r.end())
}

// The primary's last writes never reach the replica that takes its place.
func TestFailoverToAReplicaThatLags(t *testing.T) {
	r := newRig(t)
	r.failOver(func(primary *testenv.Redis, replication *proxy, promoted func()) {
		replication.deaf.Store(true)
		time.Sleep(200*time.Millisecond + upTo(r.dice, 300*time.Millisecond))
		primary.Kill()
		replication.cut()
		promoted()
	})
}

// The old primary wakes with commands in its sockets, and still takes itself for the primary.
func TestFailoverFromAPrimaryThatComesBack(t *testing.T) {
	if !*full {
		t.Skip("only in the full run")
	}
	r := newRig(t)
	r.failOver(func(primary *testenv.Redis, _ *proxy, promoted func()) {
		primary.Freeze()
		defer primary.Thaw()
		promoted()
	})
}

// failOver runs two gateways on a primary, a replica and a Sentinel, and has fail bring the primary down.
func (r *rig) failOver(fail func(primary *testenv.Redis, replication *proxy, promoted func())) {
	primary := testenv.StartRedis(r.t)
	replication := newProxy(r.t, primary.Addr)
	follower := testenv.StartRedis(r.t, "replicaof "+strings.Replace(replication.address, ":", " ", 1))
	follower.Until("the replica to follow", func() bool {
		primary.Do("SET", "followed", "yes")
		return follower.Do("GET", "followed") == "yes"
	})
	sentinel := primary.Sentinel()
	// Sentinel would otherwise fail over on a busy machine, or take the replica off the proxy, before the fault.
	sentinel.Do("SENTINEL", "SET", "main", "down-after-milliseconds", "60000", "failover-timeout", "60000")
	fleet := harness.StartFleet(r.t, sentinel.URL, 2, r.manifest())
	r.begin(fleet.Gateway)
	r.calm()

	r.strike(1, "fail over", func() {
		fail(primary, replication, func() {
			sentinel.Do("SENTINEL", "SET", "main", "down-after-milliseconds", "1000")
			sentinel.Expect(`\+switch-master`)
		})
	})

	r.ready(fleet)
	r.holds(r.end())
}

// ready waits until every replica has recovered, which it must do by itself.
func (r *rig) ready(fleet *harness.Fleet) {
	r.t.Helper()
	for _, g := range fleet.Replicas {
		g.Until("the replica to be ready", func() bool { return g.REST("", "GET /readyz", "").Status == http.StatusOK })
	}
}

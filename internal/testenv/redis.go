package testenv

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

// A Redis is a real redis-server with a folder of its own.
type Redis struct {
	// Process is the server since its latest start.
	*Process
	// Addr is its host and port, and URL the value of --store. Both outlast a restart.
	Addr, URL string
	// Dir holds its redis.conf and its data.
	Dir string

	t    T
	args []string
}

// StartRedis starts a server that Gatehouse accepts, with further lines of redis.conf.
func StartRedis(t T, config ...string) *Redis {
	t.Helper()
	defaults := []string{"appendonly yes", "appendfsync always", `save ""`, "repl-diskless-sync-delay 0"}
	return newRedis(t, append(defaults, config...)).Start()
}

func newRedis(t T, config []string, args ...string) *Redis {
	t.Helper()
	if _, err := exec.LookPath("redis-server"); err != nil {
		Missing(t, "redis-server")
	}
	r := &Redis{t: t, Addr: Address(t), Dir: t.TempDir()}
	path := filepath.Join(r.Dir, "redis.conf")
	r.URL = "redis://" + r.Addr
	r.args = append([]string{path}, args...)
	text := fmt.Sprintf("bind 127.0.0.1\nport %s\ndir %q\n%s\n", Port(r.Addr), r.Dir, strings.Join(config, "\n"))
	Check(t, os.WriteFile(path, []byte(text), 0o600))
	return r
}

// Start starts the server, or starts it again after Stop or Kill, and waits until it is ready.
func (r *Redis) Start() *Redis {
	r.t.Helper()
	r.Process = Spawn(r.t, exec.Command("redis-server", r.args...))
	r.Expect("(?i)ready to accept connections|Sentinel ID is")
	return r
}

// Do sends one command with redis-cli and returns what that prints.
func (r *Redis) Do(command ...string) string {
	r.t.Helper()
	output, err := exec.Command("redis-cli", append([]string{"-h", "127.0.0.1", "-p", Port(r.Addr)}, command...)...).CombinedOutput()
	if err != nil {
		r.t.Fatalf("redis-cli %s: %v: %s", command, err, output)
	}
	return strings.TrimSpace(string(output))
}

// Follower starts a replica of the server, and waits until it confirms writes.
func (r *Redis) Follower() *Redis {
	r.t.Helper()
	follower := StartRedis(r.t, "replicaof 127.0.0.1 "+Port(r.Addr))
	// After its first copy, a replica is sent nothing until it has reported once.
	r.Do("SET", "follower", follower.Addr)
	follower.Until("the replica to follow", func() bool { return follower.Do("GET", "follower") == follower.Addr })
	r.Do("DEL", "follower")
	return follower
}

// Sentinel starts a Sentinel that fails the server over after a second of silence,
// to a Follower that was started before it. Its URL is the value of --store.
func (r *Redis) Sentinel() *Redis {
	r.t.Helper()
	sentinel := newRedis(r.t, []string{
		"sentinel monitor main 127.0.0.1 " + Port(r.Addr) + " 1",
		"sentinel down-after-milliseconds main 1000",
		"sentinel failover-timeout main 3000",
	}, "--sentinel").Start()
	sentinel.URL += "?master_name=main"
	sentinel.Until("Sentinel to know the replica", func() bool {
		return strings.Contains(sentinel.Do("SENTINEL", "REPLICAS", "main"), "master-link-status\nok")
	})
	return sentinel
}

// StartRedisCluster starts a Cluster of three primaries. The URL of any is the value of --store.
func StartRedisCluster(t T) (nodes []*Redis) {
	t.Helper()
	for _, slots := range [][2]string{{"0", "5460"}, {"5461", "10922"}, {"10923", "16383"}} {
		bus := Port(Address(t))
		node := StartRedis(t, "cluster-enabled yes", "cluster-port "+bus)
		node.Do("CLUSTER", "ADDSLOTSRANGE", slots[0], slots[1])
		for _, earlier := range nodes {
			earlier.Do("CLUSTER", "MEET", "127.0.0.1", Port(node.Addr), bus)
		}
		nodes = append(nodes, node)
	}
	for _, node := range nodes {
		node.Until("the Cluster to form", func() bool { return strings.Contains(node.Do("CLUSTER", "INFO"), "cluster_state:ok") })
	}
	return nodes
}

package redis

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	goredis "github.com/redis/go-redis/v9"
)

const (
	inspectEvery = 500 * time.Millisecond
	// replicaGrace is how long a primary that has lost its last replica takes no
	// write. That replica may have been promoted, and then the write would be lost.
	replicaGrace = time.Minute
)

// A primary is what is known of the server that a client writes to.
type primary struct {
	client *goredis.Client
	// acceptLoss is Options.AcceptLostWrites.
	acceptLoss bool
	latest     atomic.Pointer[inspection]

	inspecting sync.Mutex
	// replicationID is the server's replication id, which a promotion or a restart
	// changes, and hadReplicaAt is when the server last had a replica under that id.
	replicationID string
	hadReplicaAt  time.Time
}

// An inspection is what a primary last said of itself.
type inspection struct {
	// replicas is how many of Redis's own replicas must confirm a write.
	replicas int
	// err says why no write may be sent.
	err error
	// full is no error, since the writes that make room must still be sent.
	full bool
}

func (s *Store) primary(c *goredis.Client) *primary {
	p, ok := s.primaries.Load(c)
	if !ok {
		p, _ = s.primaries.LoadOrStore(c, &primary{client: c, acceptLoss: s.opts.AcceptLostWrites})
	}
	return p.(*primary)
}

// requiredReplicas returns how many replicas must confirm a write, or why none may be made.
// It answers from the last inspection, so writes do not queue for a server that is gone.
func (p *primary) requiredReplicas(ctx context.Context) (replicas int, err error) {
	found := p.latest.Load()
	if found == nil {
		found = p.inspect(ctx)
	}
	return found.replicas, found.err
}

// inspect asks the server about itself, and keeps the answer for the writes that follow.
func (p *primary) inspect(ctx context.Context) *inspection {
	p.inspecting.Lock()
	defer p.inspecting.Unlock()
	ctx = context.WithoutCancel(ctx) // The result is for every caller.
	info, err := readInfo(ctx, p.client)
	found := &inspection{err: err}
	if err == nil {
		found = p.evaluate(info, time.Now())
	}
	if err == nil && info.isPrimary() && !p.acceptLoss {
		found.err = errors.Join(found.err, mayLoseWrites(ctx, p.client, info))
	}
	p.latest.Store(found)
	return found
}

// evaluate decides from a reply to INFO whether writes may be sent. The caller holds p.inspecting.
func (p *primary) evaluate(info info, now time.Time) *inspection {
	found := &inspection{replicas: info.replicas(), err: info.checkWritable(), full: info.space().Full}
	if info["master_replid"] != p.replicationID {
		p.replicationID = info["master_replid"]
		p.hadReplicaAt = time.Time{}
	}
	if found.replicas > 0 {
		p.hadReplicaAt = now
	} else if found.err == nil && now.Sub(p.hadReplicaAt) < replicaGrace {
		found.err = errors.New("the Redis primary has just lost its last replica and may have been replaced; " +
			"writing goes on after a failover, when a replica is back, or in a minute")
	}
	return found
}

// info is the reply to INFO, which works where CONFIG is disabled.
type info map[string]string

func readInfo(ctx context.Context, c *goredis.Client) (info, error) {
	text, err := c.Info(ctx).Result()
	if isRefusal(err) {
		return nil, fmt.Errorf("ask Redis for INFO: %w", err)
	}
	if err != nil {
		return nil, fmt.Errorf("%w: %w", errUnreachable, err)
	}
	fields := info{}
	for line := range strings.Lines(text) {
		name, value, ok := strings.Cut(strings.TrimSpace(line), ":")
		if ok {
			fields[name] = value
		}
	}
	return fields, nil
}

func (i info) number(name string) int {
	n, _ := strconv.Atoi(i[name]) // zero if it is not reported
	return n
}

func (i info) isPrimary() bool { return i["role"] == "master" }

// replicas counts those that have finished their first copy.
func (i info) replicas() (online int) {
	for n := range i.number("connected_slaves") {
		if strings.Contains(i["slave"+strconv.Itoa(n)], "state=online") {
			online++
		}
	}
	return online
}

// checkWritable says why a server cannot be trusted with a write, if it cannot.
func (i info) checkWritable() error {
	switch {
	case i["redis_mode"] == "sentinel":
		return errors.New("this is a Sentinel: add ?master_name=NAME to the store's address")
	case !i.isPrimary():
		return errors.New("this Redis is a read-only replica: give the primary's address, or the Sentinels' with ?master_name=NAME")
	case i["loading"] == "1":
		return errors.New("this Redis is still loading its data: try again when it has")
	case i["aof_last_write_status"] == "err":
		return errors.New("this Redis cannot write its append-only file: free space on its disk")
	case i["min_slaves_good_slaves"] == "0":
		return errors.New("this Redis takes no write without a replica (min-replicas-to-write): bring a replica back")
	}
	policy := i["maxmemory_policy"]
	if policy != "noeviction" && policy != "" {
		return fmt.Errorf("this Redis evicts keys (its maxmemory-policy is %q), which would drop approvals and audit records: "+
			"set `maxmemory-policy noeviction` in redis.conf or in your provider's settings", policy)
	}
	return nil
}

// eachPrimary runs f on the one primary, or at once on all of a Cluster's.
func (s *Store) eachPrimary(ctx context.Context, f func(context.Context, *goredis.Client) error) error {
	cluster, ok := s.client.(*goredis.ClusterClient)
	if !ok {
		return f(ctx, s.client.(*goredis.Client))
	}
	// ForEachMaster also learns of a failover.
	return cluster.ForEachMaster(ctx, func(ctx context.Context, c *goredis.Client) error {
		err := f(ctx, c)
		if err != nil && !holdsNothing(ctx, cluster, c.Options().Addr) {
			return fmt.Errorf("%s: %w", c.Options().Addr, err)
		}
		return nil
	})
}

// holdsNothing reports whether a node has no slots. A Cluster goes on listing a
// dead primary after its replica has taken them.
func holdsNothing(ctx context.Context, cluster *goredis.ClusterClient, addr string) bool {
	isIt := func(n goredis.Node) bool {
		return addr == net.JoinHostPort(n.Endpoint, fmt.Sprint(n.Port)) || addr == net.JoinHostPort(n.Endpoint, fmt.Sprint(n.TLSPort))
	}
	return slices.ContainsFunc(cluster.ClusterShards(ctx).Val(), func(shard goredis.ClusterShard) bool {
		return len(shard.Slots) == 0 && slices.ContainsFunc(shard.Nodes, isIt)
	})
}

// Ping implements store.Store. It fails unless every primary could take a write,
// and does not wait for one that is known to be gone.
func (s *Store) Ping(ctx context.Context) error {
	return s.eachPrimary(ctx, func(ctx context.Context, c *goredis.Client) error {
		if _, err := s.primary(c).requiredReplicas(ctx); err != nil {
			return err
		}
		found := s.primary(c).inspect(ctx)
		if found.err == nil && found.full {
			return errOutOfMemory
		}
		return found.err
	})
}

func (s *Store) inspectAll(ctx context.Context) error {
	return s.eachPrimary(ctx, func(ctx context.Context, c *goredis.Client) error { return s.primary(c).inspect(ctx).err })
}

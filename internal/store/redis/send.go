package redis

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	goredis "github.com/redis/go-redis/v9"

	"gatehouse/internal/store"
)

const (
	// replicaTimeout is how long Redis's replicas get to confirm a write.
	replicaTimeout = 2 * time.Second
	// movePause is the wait for a slot that is on its way to another Cluster node.
	movePause = 20 * time.Millisecond
)

var errUnreachable = errors.New("cannot reach Redis")

// on runs f on the primary that holds a key. It runs f again only where a Cluster
// has answered that it did not take the command. go-redis's ClusterClient is only
// asked the way, because it sends again after a lost reply.
func (s *Store) on(ctx context.Context, key string, f func(*goredis.Client) error) error {
	cluster, ok := s.client.(*goredis.ClusterClient)
	if !ok {
		return f(s.client.(*goredis.Client))
	}
	for deadline := time.Now().Add(replyTimeout); ; time.Sleep(movePause) {
		c, err := cluster.MasterForKey(ctx, key)
		if err == nil {
			err = f(c)
		}
		if !misdirected(err) || time.Now().After(deadline) {
			return err
		}
		cluster.ReloadState(ctx)
	}
}

func misdirected(err error) bool {
	return err != nil &&
		(goredis.HasErrorPrefix(err, "MOVED ") || goredis.HasErrorPrefix(err, "ASK ") || goredis.HasErrorPrefix(err, "TRYAGAIN "))
}

// run runs a script whose effect, if it has any, need not survive a failover.
func (s *Store) run(ctx context.Context, script *goredis.Script, keys []string, args ...any) (reply *goredis.Cmd) {
	reply = goredis.NewCmd(ctx)
	reply.SetErr(s.on(ctx, keys[0], func(c *goredis.Client) error {
		reply = script.Run(ctx, c, keys, args...)
		return reply.Err()
	}))
	return reply
}

// write runs a script that answers 0 for a conflict, and waits in the same round
// trip until the primary's replicas have what it wrote.
func (s *Store) write(ctx context.Context, script *goredis.Script, keys []string, args ...any) error {
	err := s.on(ctx, keys[0], func(c *goredis.Client) error {
		replicas, err := s.primary(c).standing(ctx)
		if err != nil {
			return err
		}
		err = confirmed(ctx, c, replicas, func(p goredis.Scripter) *goredis.Cmd { return script.EvalSha(ctx, p, keys, args...) })
		if errors.Is(err, goredis.ErrNoScript) || goredis.HasErrorPrefix(err, "NOSCRIPT") { // so it did not run
			err = confirmed(ctx, c, replicas, func(p goredis.Scripter) *goredis.Cmd { return script.Eval(ctx, p, keys, args...) })
		}
		return err
	})
	return s.noteRefusal(err)
}

func confirmed(ctx context.Context, c *goredis.Client, replicas int, send func(goredis.Scripter) *goredis.Cmd) error {
	if replicas == 0 {
		return outcome(send(c))
	}
	// WAIT covers the writes of its own connection, which a pipeline keeps to.
	pipeline := c.Pipeline()
	reply := send(pipeline)
	wait := pipeline.Do(ctx, "WAIT", replicas, replicaTimeout.Milliseconds())
	if _, err := pipeline.Exec(ctx); err != nil {
		return err
	}
	if err := outcome(reply); err != nil {
		return err
	}
	if have, _ := wait.Int(); have < replicas {
		return fmt.Errorf("only %d of Redis's %d replicas confirmed the write, so a failover could lose it", have, replicas)
	}
	return nil
}

func outcome(reply *goredis.Cmd) error {
	written, err := reply.Bool()
	if err == nil && !written {
		return store.ErrConflict
	}
	return err
}

var enlistScript = goredis.NewScript(pastLimit + `redis.call('SADD', KEYS[1], ARGV[1]) return 1`)

// members returns, in order, the names that enlistScript has entered in a set.
func (s *Store) members(ctx context.Context, set string) (names []string, err error) {
	err = s.on(ctx, set, func(c *goredis.Client) error {
		names, err = c.SMembers(ctx, set).Result()
		return err
	})
	slices.Sort(names)
	return names, err
}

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

// onPrimary runs f on the primary that holds a key. It runs f again only where a Cluster
// has answered that it did not take the command. The ClusterClient of go-redis only finds
// the primary. It is not used to send, because it would send again after a lost reply.
func (s *Store) onPrimary(ctx context.Context, key string, f func(*goredis.Client) error) error {
	cluster, ok := s.client.(*goredis.ClusterClient)
	if !ok {
		return f(s.client.(*goredis.Client))
	}
	deadline := time.Now().Add(replyTimeout)
	for {
		c, err := cluster.MasterForKey(ctx, key)
		if err == nil {
			err = f(c)
		}
		if !isMisdirected(err) || time.Now().After(deadline) {
			return err
		}
		cluster.ReloadState(ctx)
		time.Sleep(movePause)
	}
}

// isMisdirected reports whether a Cluster node refused a command, unrun, because its slot is moving or has moved.
func isMisdirected(err error) bool {
	return err != nil &&
		(goredis.HasErrorPrefix(err, "MOVED ") || goredis.HasErrorPrefix(err, "ASK ") || goredis.HasErrorPrefix(err, "TRYAGAIN "))
}

// run runs a script whose effect, if it has any, need not survive a failover.
func (s *Store) run(ctx context.Context, script *goredis.Script, keys []string, args ...any) (reply *goredis.Cmd) {
	reply = goredis.NewCmd(ctx)
	err := s.onPrimary(ctx, keys[0], func(c *goredis.Client) error {
		reply = script.Run(ctx, c, keys, args...)
		return reply.Err()
	})
	reply.SetErr(err)
	return reply
}

// write runs a script that answers 0 for a conflict, and waits in the same round
// trip until the primary's replicas have what it wrote.
func (s *Store) write(ctx context.Context, script *goredis.Script, keys []string, args ...any) error {
	err := s.onPrimary(ctx, keys[0], func(c *goredis.Client) error {
		replicas, err := s.primary(c).requiredReplicas(ctx)
		if err != nil {
			return err
		}
		err = sendAndConfirm(ctx, c, replicas, func(p goredis.Scripter) *goredis.Cmd { return script.EvalSha(ctx, p, keys, args...) })
		if errors.Is(err, goredis.ErrNoScript) || goredis.HasErrorPrefix(err, "NOSCRIPT") { // So it did not run.
			err = sendAndConfirm(ctx, c, replicas, func(p goredis.Scripter) *goredis.Cmd { return script.Eval(ctx, p, keys, args...) })
		}
		return err
	})
	return s.noteRefusal(err)
}

// sendAndConfirm sends a script, and waits until so many of Redis's replicas have its writes.
func sendAndConfirm(ctx context.Context, c *goredis.Client, replicas int, send func(goredis.Scripter) *goredis.Cmd) error {
	if replicas == 0 {
		return scriptOutcome(send(c))
	}
	// WAIT covers the writes of its own connection, which a pipeline keeps to.
	pipeline := c.Pipeline()
	reply := send(pipeline)
	wait := pipeline.Do(ctx, "WAIT", replicas, replicaTimeout.Milliseconds())
	if _, err := pipeline.Exec(ctx); err != nil {
		return err
	}
	if err := scriptOutcome(reply); err != nil {
		return err
	}
	have, _ := wait.Int()
	if have < replicas {
		return fmt.Errorf("only %d of Redis's %d replicas confirmed the write, so a failover could lose it", have, replicas)
	}
	return nil
}

// scriptOutcome turns the answer 0 into store.ErrConflict.
func scriptOutcome(reply *goredis.Cmd) error {
	written, err := reply.Bool()
	if err == nil && !written {
		return store.ErrConflict
	}
	return err
}

var addToSetScript = goredis.NewScript(pastLimit + `redis.call('SADD', KEYS[1], ARGV[1]) return 1`)

// setMembers returns, in order, the names that addToSetScript has entered in a set.
func (s *Store) setMembers(ctx context.Context, set string) (names []string, err error) {
	err = s.onPrimary(ctx, set, func(c *goredis.Client) error {
		names, err = c.SMembers(ctx, set).Result()
		return err
	})
	slices.Sort(names)
	return names, err
}

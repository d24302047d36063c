package redis

import (
	"context"
	"errors"
	"fmt"
	"strings"

	goredis "github.com/redis/go-redis/v9"

	"gatehouse/internal/store"
)

// mayLoseWrites returns a store.ErrMayLoseWrites that names the cause and its fix, nil
// if Redis puts each write on disk before it answers, or another error if it cannot be asked.
func mayLoseWrites(ctx context.Context, c *goredis.Client, info info) error {
	const where = "in redis.conf or in your provider's settings"
	because := func(format string, args ...any) error {
		return fmt.Errorf("%w: %s", store.ErrMayLoseWrites, fmt.Sprintf(format, args...))
	}
	if info["aof_enabled"] != "1" {
		return because("Redis keeps no append-only file. Set `appendonly yes` and `appendfsync always` %s", where)
	}
	if info["maxmemory_policy"] == "" {
		return because("Redis does not show its maxmemory-policy, which must be noeviction")
	}
	// The pattern covers appendfsync and no-appendfsync-on-rewrite, neither of which INFO shows.
	settings, err := c.ConfigGet(ctx, "*appendfsync*").Result()
	if err != nil && !isRefusal(err) {
		return fmt.Errorf("%w: %w", errUnreachable, err)
	}
	fsync := settings["appendfsync"]
	switch {
	case fsync == "":
		return because("Redis does not show its appendfsync setting. Allow CONFIG GET, as `+config|get` does for a Redis user")
	case fsync != "always":
		return because("Redis's appendfsync is %q. Set `appendfsync always` %s", fsync, where)
	case strings.EqualFold(settings["no-appendfsync-on-rewrite"], "yes"):
		return because("Redis stops syncing while it rewrites its file. Set `no-appendfsync-on-rewrite no` %s", where)
	}
	return nil
}

// isRefusal reports whether Redis answered, with an error.
func isRefusal(err error) bool {
	_, refused := errors.AsType[goredis.Error](err)
	return refused
}

// warnOfLoss logs the ways of losing a confirmed write that did not keep the store from opening.
func (s *Store) warnOfLoss(ctx context.Context) {
	_ = s.eachPrimary(ctx, func(ctx context.Context, c *goredis.Client) error {
		info, err := readInfo(ctx, c)
		if err != nil {
			return err
		}
		risk := mayLoseWrites(ctx, c, info)
		if errors.Is(risk, store.ErrMayLoseWrites) {
			s.opts.Log.Warn().Err(risk).Msg("going on, since that risk was accepted")
		}
		const minReplicas = "min-replicas-to-write"
		if info.replicas() > 0 && c.ConfigGet(ctx, minReplicas).Val()[minReplicas] == "0" {
			s.opts.Log.Warn().Msg("a Redis primary that is cut off from its replicas for long takes writes " +
				"that a failover loses; set `min-replicas-to-write 1`")
		}
		return nil
	})
}

package redis

import (
	"context"
	"sync"

	goredis "github.com/redis/go-redis/v9"

	"gatehouse/internal/errkind"
	"gatehouse/internal/store"
)

var errOutOfMemory = errkind.Errorf(store.ErrFull, "this Redis is out of memory: raise its maxmemory, or archive the audit log")

// resumeMark is the free memory at which a Redis that has refused a write counts as having room again.
// It refuses a little below maxmemory, because the command itself takes memory.
const resumeMark = 256 << 10

// Space implements store.Store. Of a Cluster's primaries, it describes the one with the least room.
func (s *Store) Space(ctx context.Context) (store.Space, error) {
	var mu sync.Mutex
	least := store.Space{InMemory: true}
	err := s.eachPrimary(ctx, func(ctx context.Context, c *goredis.Client) error {
		found, err := readInfo(ctx, c)
		space := found.space()
		mu.Lock()
		defer mu.Unlock()
		if space.Total > 0 && (least.Total == 0 || space.Free < least.Free) {
			least = space
		}
		return err
	})
	if err != nil {
		return store.Space{}, err
	}
	if least.Total == 0 || least.Free >= resumeMark {
		s.outOfMemory.Store(false)
	}
	least.Full = least.Full || s.outOfMemory.Load()
	return least, nil
}

// space returns the free space, going by the memory that Redis itself holds against maxmemory.
func (i info) space() store.Space {
	total := int64(i.number("maxmemory"))
	used := int64(i.number("used_memory") - i.number("mem_not_counted_for_evict"))
	return store.Space{Free: max(total-used, 0), Total: total, Full: total > 0 && used >= total, InMemory: true}
}

// noteRefusal returns err, as store.ErrFull if Redis had no memory for the write.
func (s *Store) noteRefusal(err error) error {
	if err == nil || !goredis.IsOOMError(err) {
		return err
	}
	s.outOfMemory.Store(true)
	return errOutOfMemory
}

// pastLimit begins a script that may have to write beyond maxmemory, as its last argument says. Redis lets a script
// finish once it has run a write command, and PERSIST is one that takes no memory. The key has no expiry to lose.
const pastLimit = `if table.remove(ARGV) == '1' then redis.call('PERSIST', KEYS[1]) end `

// mayPassLimit is the last argument of such a script.
func mayPassLimit(need store.Need) bool { return need != store.Ordinary }

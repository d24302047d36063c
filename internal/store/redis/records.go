package redis

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	goredis "github.com/redis/go-redis/v9"

	"gatehouse/internal/store"
)

const (
	kindsKey   = namespace + "kinds"
	sweepEvery = time.Minute
	// page is how many records one script lists or sweeps, so that none holds Redis up.
	page = 256
	// afterText sorts after every byte of UTF-8, so prefix+afterText ends a range.
	afterText = "\xff"
)

// kindKeys returns the keys that hold a kind, in the order in which recordsPrelude names them: a hash of the
// rows, the keys in order, the keys by expiry, the last version given out, and a stream of the changed keys.
func kindKeys(kind string) (keys []string) {
	for _, part := range []string{"rows", "order", "expiry", "version", "changes"} {
		keys = append(keys, slotKey("kind", kind, part))
	}
	return keys
}

// recordsPrelude begins every script on records. A row is "VERSION EXPIRES VALUE", and EXPIRES is 0 for never.
// Expiry goes by Redis's clock, so that all replicas agree on it.
const recordsPrelude = `
local rows, order, expiry, version, changes = unpack(KEYS)
local time = redis.call('TIME')
local now = time[1] * 1000 + math.floor(time[2] / 1000)
local function live(key)
	local row = redis.call('HGET', rows, key)
	if not row then return '', '0' end
	local at, expires = string.match(row, '^(%d+) (%d+) ')
	if expires ~= '0' and tonumber(expires) <= now then return '', '0' end
	return row, at
end
local function remove(key)
	redis.call('HDEL', rows, key)
	redis.call('ZREM', order, key)
	redis.call('ZREM', expiry, key)
end
local function changed(key)
	redis.call('XADD', changes, 'MAXLEN', '~', 1000, '*', 'key', key)
	return 1
end
`

var (
	getScript = goredis.NewScript(recordsPrelude + `return (live(ARGV[1]))`)

	listScript = goredis.NewScript(recordsPrelude + `
local found = {}
for _, key in ipairs(redis.call('ZRANGEBYLEX', order, ARGV[1], ARGV[2], 'LIMIT', 0, ARGV[3])) do
	found[#found + 1] = key
	found[#found + 1] = (live(key))
end
return found`)

	// Versions follow the clock, so one that a crash has lost is not given again.
	putScript = goredis.NewScript(pastLimit + recordsPrelude + `
local key, expected, expires, value = unpack(ARGV)
if select(2, live(key)) ~= expected then return 0 end
local at = string.format('%.0f', math.max((redis.call('GET', version) or 0) + 1, time[1] * 1000000 + time[2]))
redis.call('SET', version, at)
redis.call('HSET', rows, key, at .. ' ' .. expires .. ' ' .. value)
redis.call('ZADD', order, 0, key)
if expires == '0' then redis.call('ZREM', expiry, key) else redis.call('ZADD', expiry, expires, key) end
return changed(key)`)

	deleteScript = goredis.NewScript(recordsPrelude + `
local row, at = live(ARGV[1])
if row == '' or at ~= ARGV[2] then return 0 end
remove(ARGV[1])
return changed(ARGV[1])`)

	sweepScript = goredis.NewScript(recordsPrelude + `
local expired = redis.call('ZRANGEBYSCORE', expiry, '-inf', now, 'LIMIT', 0, ARGV[1])
for _, key in ipairs(expired) do remove(key) end
return #expired`)

	// A counter has an expiry, so a PEXPIRE that changes nothing takes the place of pastLimit.
	addScript = goredis.NewScript(`
if ARGV[3] == '1' then redis.call('PEXPIRE', KEYS[1], math.max(redis.call('PTTL', KEYS[1]), 1)) end
local sum = redis.call('INCRBY', KEYS[1], ARGV[1])
if redis.call('PTTL', KEYS[1]) < 0 then redis.call('PEXPIRE', KEYS[1], ARGV[2]) end
return sum`)
)

// decodeRow reads a row that has matched the pattern in the prelude.
func decodeRow(key, row string) store.Record {
	fields := strings.SplitN(row, " ", 3)
	r := store.Record{Key: key, Value: []byte(fields[2])}
	r.Version, _ = strconv.ParseInt(fields[0], 10, 64)
	expires, _ := strconv.ParseInt(fields[1], 10, 64)
	if expires != 0 {
		r.Expires = time.UnixMilli(expires)
	}
	return r
}

// Get implements store.Store.
func (s *Store) Get(ctx context.Context, kind, key string) (store.Record, error) {
	row, err := s.run(ctx, getScript, kindKeys(kind), key).Text()
	switch {
	case err != nil:
		return store.Record{}, fmt.Errorf("read %s records: %w", kind, err)
	case row == "":
		return store.Record{}, store.ErrNotFound
	}
	return decodeRow(key, row), nil
}

// List implements store.Store. A long list is read in pages, between which others may write.
func (s *Store) List(ctx context.Context, kind, prefix string) (records []store.Record, err error) {
	for from := "[" + prefix; ; {
		found, err := s.run(ctx, listScript, kindKeys(kind), from, "["+prefix+afterText, page).StringSlice()
		if err != nil {
			return nil, fmt.Errorf("read %s records: %w", kind, err)
		}
		for i := 0; i < len(found); i += 2 {
			key := found[i]
			row := found[i+1]
			from = "(" + key
			if row != "" {
				records = append(records, decodeRow(key, row))
			}
		}
		if len(found) < 2*page {
			return records, nil
		}
	}
}

// Kinds implements store.Store.
func (s *Store) Kinds(ctx context.Context) ([]string, error) {
	kinds, err := s.setMembers(ctx, kindsKey)
	if err != nil {
		return nil, fmt.Errorf("list the kinds of record: %w", err)
	}
	return kinds, nil
}

// Put implements store.Store.
func (s *Store) Put(ctx context.Context, kind string, r store.Record) error {
	pass := mayPassLimit(store.NeedToPut(ctx, r))
	_, listed := s.listed.Load(kind)
	if !listed {
		if err := s.write(ctx, addToSetScript, []string{kindsKey}, kind, pass); err != nil {
			return fmt.Errorf("write a %s record: %w", kind, err)
		}
		s.listed.Store(kind, true)
	}
	var expires int64
	if !r.Expires.IsZero() {
		expires = max(r.Expires.UnixMilli(), 1)
	}
	return s.writeRecord(ctx, kind, putScript, r.Key, r.Version, expires, r.Value, pass)
}

// Delete implements store.Store.
func (s *Store) Delete(ctx context.Context, kind, key string, version int64) error {
	return s.writeRecord(ctx, kind, deleteScript, key, version)
}

func (s *Store) writeRecord(ctx context.Context, kind string, script *goredis.Script, args ...any) error {
	err := s.write(ctx, script, kindKeys(kind), args...)
	if err != nil && !errors.Is(err, store.ErrConflict) {
		return fmt.Errorf("write a %s record: %w", kind, err)
	}
	return err
}

// Changes implements store.Store. A mark is the id of an entry in the kind's
// stream of changes, which every write adds to in the same script.
func (s *Store) Changes(ctx context.Context, kind, since string) (changes store.Changes, err error) {
	stream := slotKey("kind", kind, "changes")
	err = s.onPrimary(ctx, stream, func(c *goredis.Client) error {
		if since != "" {
			entries, err := c.XRange(ctx, stream, since, "+").Result()
			if err != nil {
				return err
			}
			if len(entries) > 0 && entries[0].ID == since {
				changes.Mark = entries[len(entries)-1].ID
				for _, entry := range entries[1:] {
					changes.Keys = append(changes.Keys, fmt.Sprint(entry.Values["key"]))
				}
				return nil
			}
		}
		// There is no mark yet, or the stream has lost it, so what changed is not known.
		newest, err := c.XRevRangeN(ctx, stream, "+", "-", 1).Result()
		if len(newest) > 0 {
			changes.Mark = newest[0].ID
		}
		changes.Unknown = changes.Mark != since
		return err
	})
	if err != nil {
		return store.Changes{}, fmt.Errorf("read the changes to %s records: %w", kind, err)
	}
	return changes, nil
}

// Add implements store.Store.
func (s *Store) Add(ctx context.Context, counter string, n int64, ttl time.Duration) (int64, error) {
	keys := []string{namespace + "counter:" + counter}
	sum, err := s.run(ctx, addScript, keys, n, ttl.Milliseconds(), mayPassLimit(store.NeedOf(ctx))).Int64()
	if err != nil {
		return 0, fmt.Errorf("add to a counter: %w", s.noteRefusal(err))
	}
	return sum, nil
}

// sweep frees the memory of the records that have expired. Reads ignore them already.
func (s *Store) sweep(ctx context.Context) error {
	kinds, err := s.Kinds(ctx)
	for _, kind := range kinds {
		for removed := page; err == nil && removed == page; {
			removed, err = s.run(ctx, sweepScript, kindKeys(kind), page).Int()
		}
	}
	return err
}

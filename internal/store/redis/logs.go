package redis

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	goredis "github.com/redis/go-redis/v9"

	"gatehouse/internal/store"
)

const (
	logsKey = namespace + "logs"
	// readBytes is the size past which Read takes no further block.
	readBytes = 256 << 10
	// trimBatch is how many blocks one script removes.
	trimBatch = 256
)

// logKeys returns the keys that hold a log: a stream whose ids are the positions, and the last position, which outlasts a Trim.
func logKeys(log string) []string {
	return []string{slotKey("log", log, "blocks"), slotKey("log", log, "last")}
}

var (
	appendScript = goredis.NewScript(pastLimit + `
if (redis.call('GET', KEYS[2]) or 0) + 1 ~= tonumber(ARGV[1]) then return 0 end
redis.call('XADD', KEYS[1], ARGV[1] .. '-0', 'data', ARGV[2])
redis.call('SET', KEYS[2], ARGV[1])
return 1`)

	readScript = goredis.NewScript(`
local from, limit, room = ARGV[1], tonumber(ARGV[2]), tonumber(ARGV[3])
local found = {}
while #found < 2 * limit and room > 0 do
	local entries = redis.call('XRANGE', KEYS[1], from, '+', 'COUNT', math.min(8, limit - #found / 2))
	if #entries == 0 then break end
	for _, entry in ipairs(entries) do
		found[#found + 1] = string.match(entry[1], '^%d+')
		found[#found + 1] = entry[2][2]
		from, room = '(' .. entry[1], room - #entry[2][2]
	end
end
return found`)

	// Blocks go only from the front, so their number gives the first position.
	extentScript = goredis.NewScript(`
local last = tonumber(redis.call('GET', KEYS[2]) or 0)
return {last - redis.call('XLEN', KEYS[1]) + 1, last}`)

	beginScript = goredis.NewScript(`redis.call('SET', KEYS[2], ARGV[1], 'NX') return 1`)

	trimScript = goredis.NewScript(`redis.call('XTRIM', KEYS[1], 'MINID', ARGV[1]) return 1`)
)

// Append implements store.Store. After a log's first block it takes one round trip.
func (s *Store) Append(ctx context.Context, log string, b store.Block) (err error) {
	if b.Position == 1 {
		err = s.write(ctx, addToSetScript, []string{logsKey}, log, mayPassLimit(store.NeedOf(ctx)))
	}
	if err == nil {
		err = s.write(ctx, appendScript, logKeys(log), b.Position, b.Data, mayPassLimit(store.NeedOf(ctx)))
	}
	if err != nil {
		return fmt.Errorf("append to %s: %w", log, err)
	}
	return nil
}

// Begin implements store.Store.
func (s *Store) Begin(ctx context.Context, log string, position int64) error {
	err := s.write(ctx, addToSetScript, []string{logsKey}, log, mayPassLimit(store.NeedOf(ctx)))
	if err == nil {
		err = s.write(ctx, beginScript, logKeys(log), position-1)
	}
	if err != nil {
		return fmt.Errorf("begin %s: %w", log, err)
	}
	return nil
}

// Sync implements store.Store. Each Append has waited for Redis's replicas
// already: a wait made here could reach another primary than the block did.
func (*Store) Sync(context.Context) error { return nil }

// Read implements store.Store.
func (s *Store) Read(ctx context.Context, log string, from int64, limit int) (blocks []store.Block, err error) {
	found, err := s.run(ctx, readScript, logKeys(log), max(from, 1), limit, readBytes).StringSlice()
	if err != nil {
		return nil, fmt.Errorf("read %s: %w", log, err)
	}
	for pair := range slices.Chunk(found, 2) {
		position, _ := strconv.ParseInt(pair[0], 10, 64) // the script has matched digits
		blocks = append(blocks, store.Block{Position: position, Data: []byte(pair[1])})
	}
	return blocks, nil
}

// Logs implements store.Store.
func (s *Store) Logs(ctx context.Context, prefix string) (extents []store.Extent, err error) {
	logs, err := s.setMembers(ctx, logsKey)
	if err != nil {
		return nil, fmt.Errorf("list logs: %w", err)
	}
	for _, log := range logs {
		if !strings.HasPrefix(log, prefix) {
			continue
		}
		e, err := s.extent(ctx, log)
		if err != nil {
			return nil, fmt.Errorf("list logs: %w", err)
		}
		if e.First <= e.Last {
			extents = append(extents, e)
		}
	}
	return extents, nil
}

// extent returns a log's positions. First is past Last if it holds no block.
func (s *Store) extent(ctx context.Context, log string) (store.Extent, error) {
	ends, err := s.run(ctx, extentScript, logKeys(log)).Int64Slice()
	if err != nil {
		return store.Extent{}, err
	}
	return store.Extent{Log: log, First: ends[0], Last: ends[1]}, nil
}

// Trim implements store.Store.
func (s *Store) Trim(ctx context.Context, log string, through int64) error {
	e, err := s.extent(ctx, log)
	through = min(through, e.Last)
	for err == nil && e.First <= through {
		e.First = min(e.First+trimBatch, through+1)
		err = s.write(ctx, trimScript, logKeys(log), e.First)
	}
	if err != nil {
		return fmt.Errorf("trim %s: %w", log, err)
	}
	return nil
}

package postgres

import (
	"context"
	"fmt"

	"github.com/jackc/pgx/v5"

	"gatehouse/internal/store"
)

// readBytes is the size past which Read takes no further block.
const readBytes = 1 << 20

// logEnds is a table of each log's mark and last position. It does not use min and max, because the server answers
// those by reading the whole of a log that is newer than its statistics, as a gateway's own log usually is.
const logEnds = `(SELECT log,
		(SELECT position FROM gatehouse_blocks WHERE log = l.log ORDER BY position LIMIT 1) AS mark,
		(SELECT position FROM gatehouse_blocks WHERE log = l.log ORDER BY position DESC LIMIT 1) AS last
	FROM gatehouse_logs AS l) AS log_ends`

// Append implements store.Store. It takes one round trip, unless the block is a log's first.
func (s *Store) Append(ctx context.Context, log string, b store.Block) error {
	if b.Position == 1 {
		if err := s.Begin(ctx, log, 1); err != nil {
			return err
		}
	}
	// The lock on the row before keeps Trim from removing that and this position, which could then be taken a second time.
	err := s.swap(ctx, `INSERT INTO gatehouse_blocks SELECT log, position + 1, $3 FROM gatehouse_blocks
		WHERE log = $1 AND position = $2 FOR KEY SHARE ON CONFLICT DO NOTHING`, log, b.Position-1, notNull(b.Data))
	if err != nil {
		return fmt.Errorf("append to %s: %w", log, err)
	}
	return nil
}

// Begin implements store.Store.
func (s *Store) Begin(ctx context.Context, log string, position int64) error {
	_, err := s.write(ctx, `WITH made AS (INSERT INTO gatehouse_logs VALUES ($1) ON CONFLICT DO NOTHING RETURNING log)
		INSERT INTO gatehouse_blocks SELECT log, $2 FROM made`, log, position-1)
	if err != nil {
		return fmt.Errorf("begin %s: %w", log, err)
	}
	return nil
}

// Sync implements store.Store. Every Append is on disk already.
func (*Store) Sync(context.Context) error { return nil }

// Read implements store.Store. A block's length is known without fetching it, so those past the bound cost little.
func (s *Store) Read(ctx context.Context, log string, from int64, limit int) ([]store.Block, error) {
	blocks, err := query(ctx, s, pgx.RowToStructByPos[store.Block], `SELECT position, data FROM (
			SELECT position, data, sum(length(data)) OVER (ORDER BY position ROWS UNBOUNDED PRECEDING) - length(data) AS before
			FROM gatehouse_blocks WHERE log = $1 AND position BETWEEN $2 AND
				greatest($2, (SELECT mark + 1 FROM `+logEnds+` WHERE log = $1)) + $3 - 1 AND data IS NOT NULL
		) AS blocks WHERE before < $4 ORDER BY position`, log, from, limit, readBytes)
	if err != nil {
		return nil, fmt.Errorf("read %s: %w", log, err)
	}
	return blocks, nil
}

// Logs implements store.Store.
func (s *Store) Logs(ctx context.Context, prefix string) ([]store.Extent, error) {
	extents, err := query(ctx, s, pgx.RowToStructByPos[store.Extent], `SELECT log, mark + 1, last FROM `+logEnds+`
		WHERE starts_with(log, $1) AND last > mark ORDER BY log`, prefix)
	if err != nil {
		return nil, fmt.Errorf("list logs: %w", err)
	}
	return extents, nil
}

// Trim implements store.Store. Each step moves the log's mark on, and removes the rows before it.
func (s *Store) Trim(ctx context.Context, log string, through int64) error {
	err := s.writeInBatches(ctx, `WITH ends AS (
			SELECT mark AS old, least(mark + $1, last, $3) AS mark FROM `+logEnds+` WHERE log = $2
		), marked AS (
			UPDATE gatehouse_blocks SET data = NULL WHERE log = $2 AND position = (SELECT mark FROM ends)
		)
		DELETE FROM gatehouse_blocks WHERE log = $2 AND position >= (SELECT old FROM ends) AND position < (SELECT mark FROM ends)`,
		log, through)
	if err != nil {
		return fmt.Errorf("trim %s: %w", log, err)
	}
	return nil
}

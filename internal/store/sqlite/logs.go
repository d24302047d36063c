package sqlite

import (
	"context"
	"database/sql"
	"fmt"
	"slices"
	"strings"

	"gatehouse/internal/store"
)

const (
	// A block's id is its log's id shifted by positionBits, plus its position.
	// Position 0 is no block: its row, if any, holds the last position trimmed.
	positionBits = 40
	positionMask = 1<<positionBits - 1
	// readBytes is the size past which Read takes no further block.
	readBytes = 256 << 10
	// trimBatch is how many blocks are removed for each hold of the write lock.
	// It is few enough that the pages which they change fit in the smallest reserve.
	trimBatch = 64
)

// insertBlock replaces a block, since a fold that seemed to fail may have gone through.
const insertBlock = `INSERT OR REPLACE INTO blocks VALUES (?, ?)`

// Append implements store.Store.
func (s *Store) Append(ctx context.Context, log string, b store.Block) error {
	if ctx.Err() == nil && s.appendToJournal(log, b) {
		return nil
	}
	err := s.write(ctx, func(ctx context.Context) error {
		last, err := s.lastBlockID(ctx, log)
		if err != nil {
			return err
		}
		if b.Position != last&positionMask+1 {
			return store.ErrConflict
		}
		if _, err := s.writes.exec(ctx, insertBlock, last+1, b.Data); err != nil {
			delete(s.lastBlockIDs, log)
			return err
		}
		s.lastBlockIDs[log] = last + 1
		s.noteGrowth(ctx, len(b.Data))
		return nil
	})
	if err != nil {
		return fmt.Errorf("append to %s: %w", log, err)
	}
	return nil
}

// Begin implements store.Store.
func (s *Store) Begin(ctx context.Context, log string, position int64) error {
	err := s.write(ctx, func(ctx context.Context) error {
		last, err := s.lastBlockID(ctx, log)
		if err == nil && last&positionMask == 0 {
			_, err = s.writes.exec(ctx, insertBlock, last, position-1)
		}
		return err
	})
	if err != nil {
		return fmt.Errorf("begin %s: %w", log, err)
	}
	return nil
}

// lastBlockID returns the id of a log's last block, or of position 0 if it has none. The caller holds s.mu.
func (s *Store) lastBlockID(ctx context.Context, log string) (id int64, err error) {
	id, known := s.lastBlockIDs[log]
	if known {
		return id, nil
	}
	if _, err := s.writer.ExecContext(ctx, `INSERT OR IGNORE INTO logs (name) VALUES (?)`, log); err != nil {
		return 0, err
	}
	err = s.writer.QueryRowContext(ctx, `SELECT coalesce(
		(SELECT max(id) FROM blocks WHERE id BETWEEN (logs.id << ?1) + 1 AND (logs.id << ?1) + ?2),
		(SELECT id + data FROM blocks WHERE id = logs.id << ?1), logs.id << ?1)
		FROM logs WHERE name = ?3`, positionBits, int64(positionMask), log).Scan(&id)
	return id, err
}

// Read implements store.Store.
func (s *Store) Read(ctx context.Context, log string, from int64, limit int) (blocks []store.Block, err error) {
	const query = `SELECT blocks.id, data FROM logs JOIN blocks
		ON blocks.id BETWEEN (logs.id << ?1) + ?2 AND (logs.id << ?1) + ?3 WHERE name = ?4 ORDER BY blocks.id`
	unfolded := s.foldForReading(ctx)
	size := 0
	args := []any{positionBits, max(from, 1), int64(positionMask), log}
	err = s.query(ctx, query, args, func(rows *sql.Rows) (bool, error) {
		var b store.Block
		err := rows.Scan(&b.Position, &b.Data)
		b.Position &= positionMask
		blocks = append(blocks, b)
		size += len(b.Data)
		return len(blocks) < limit && size < readBytes, err
	})
	if err != nil {
		return nil, fmt.Errorf("read %s: %w", log, err)
	}
	if len(blocks) > 0 {
		return blocks, nil
	}
	for _, row := range unfolded {
		if row.log == log && row.id&positionMask >= from && len(blocks) < limit {
			blocks = append(blocks, store.Block{Position: row.id & positionMask, Data: row.data})
		}
	}
	return blocks, nil
}

// Logs implements store.Store.
func (s *Store) Logs(ctx context.Context, prefix string) (extents []store.Extent, err error) {
	const query = `SELECT name,
		(SELECT min(id) FROM blocks WHERE id BETWEEN (logs.id << ?1) + 1 AND (logs.id << ?1) + ?2) & ?2 AS first,
		(SELECT max(id) FROM blocks WHERE id BETWEEN logs.id << ?1 AND (logs.id << ?1) + ?2) & ?2
		FROM logs WHERE name BETWEEN ?3 AND ?4 AND first IS NOT NULL ORDER BY name`
	unfolded := s.foldForReading(ctx)
	args := []any{positionBits, int64(positionMask), prefix, prefix + afterText}
	err = s.query(ctx, query, args, func(rows *sql.Rows) (bool, error) {
		var e store.Extent
		err := rows.Scan(&e.Log, &e.First, &e.Last)
		extents = append(extents, e)
		return true, err
	})
	if err != nil {
		return nil, fmt.Errorf("list logs: %w", err)
	}
	for _, row := range unfolded {
		if strings.HasPrefix(row.log, prefix) {
			extents = extend(extents, row.log, row.id&positionMask)
		}
	}
	return extents, nil
}

// extend makes extents, which are in the order of their logs, reach a block that follows all those before it in its log.
func extend(extents []store.Extent, log string, position int64) []store.Extent {
	i, found := slices.BinarySearchFunc(extents, log, func(e store.Extent, log string) int { return strings.Compare(e.Log, log) })
	if !found {
		extents = slices.Insert(extents, i, store.Extent{Log: log, First: position})
	}
	extents[i].Last = max(extents[i].Last, position)
	return extents
}

// Trim implements store.Store. SQLite reuses the space, and the file shrinks where the disk needs that.
func (s *Store) Trim(ctx context.Context, log string, through int64) error {
	ctx = store.WithNeed(ctx, store.Recovery)
	var base int64
	err := s.write(ctx, func(ctx context.Context) error {
		last, err := s.lastBlockID(ctx, log)
		if err != nil {
			return err
		}
		base = last &^ positionMask
		through = min(through, last&positionMask)
		// The row at position 0 remembers how far the log was trimmed, in case no block is left.
		const noteTrimmed = `INSERT INTO blocks VALUES (?1, max(?2, 0)) ON CONFLICT DO UPDATE SET data = max(data, ?2)`
		_, err = s.writer.ExecContext(ctx, noteTrimmed, base, through)
		return err
	})
	for removed := int64(trimBatch); err == nil && removed == trimBatch; {
		removed, err = s.exec(ctx,
			`DELETE FROM blocks WHERE id IN (SELECT id FROM blocks WHERE id BETWEEN ? AND ? ORDER BY id LIMIT ?)`,
			base+1, base+through, trimBatch)
		s.shrink(ctx) // SQLite searches all unused pages for each that it moves, so they must not pile up.
	}
	if err != nil {
		return fmt.Errorf("trim %s: %w", log, err)
	}
	s.afterTrim(context.WithoutCancel(ctx))
	return nil
}

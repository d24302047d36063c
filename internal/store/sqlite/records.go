package sqlite

import (
	"context"
	"database/sql"
	"fmt"
	"math"
	"time"

	"gatehouse/internal/store"
)

const (
	never = math.MaxInt64 // the stored expiry of a record that has none
	// afterText sorts after every byte of UTF-8, so prefix+afterText ends a range.
	afterText = "\xff"
)

func now() int64 { return time.Now().UnixMilli() }

// Get implements store.Store.
func (s *Store) Get(ctx context.Context, kind, key string) (store.Record, error) {
	records, err := s.recordsBetween(ctx, kind, key, key)
	if err != nil {
		return store.Record{}, err
	}
	if len(records) == 0 {
		return store.Record{}, store.ErrNotFound
	}
	return records[0], nil
}

// List implements store.Store.
func (s *Store) List(ctx context.Context, kind, prefix string) ([]store.Record, error) {
	return s.recordsBetween(ctx, kind, prefix, prefix+afterText)
}

// Kinds implements store.Store.
func (s *Store) Kinds(ctx context.Context) (kinds []string, err error) {
	err = s.query(ctx, `SELECT DISTINCT kind FROM records ORDER BY kind`, nil, func(rows *sql.Rows) (bool, error) {
		var kind string
		err := rows.Scan(&kind)
		kinds = append(kinds, kind)
		return true, err
	})
	if err != nil {
		return nil, fmt.Errorf("list the kinds of record: %w", err)
	}
	return kinds, nil
}

// recordsBetween returns the live records whose keys run from first to last. In its query, the plus
// sign keeps SQLite from choosing the index by expiry.
func (s *Store) recordsBetween(ctx context.Context, kind, first, last string) (records []store.Record, err error) {
	const query = `SELECT key, value, version, expires FROM records
		WHERE kind = ? AND key BETWEEN ? AND ? AND +expires > ? ORDER BY key`
	err = s.query(ctx, query, []any{kind, first, last, now()}, func(rows *sql.Rows) (bool, error) {
		var r store.Record
		var expires int64
		err := rows.Scan(&r.Key, &r.Value, &r.Version, &expires)
		if expires != never {
			r.Expires = time.UnixMilli(expires)
		}
		records = append(records, r)
		return true, err
	})
	if err != nil {
		return nil, fmt.Errorf("read %s records: %w", kind, err)
	}
	return records, nil
}

// query calls scan for each row while it asks for more.
func (s *Store) query(ctx context.Context, query string, args []any, scan func(*sql.Rows) (more bool, err error)) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	// Queries are short, and watching a context costs goroutines.
	ctx = context.WithoutCancel(ctx)
	statement, err := s.reads.get(ctx, query) //nolint:sqlclosecheck // It is kept for the next query.
	if err != nil {
		return err
	}
	rows, err := statement.QueryContext(ctx, args...)
	if err != nil {
		return err
	}
	defer func() { _ = rows.Close() }()
	for rows.Next() {
		more, err := scan(rows)
		if err != nil || !more {
			return err
		}
	}
	return rows.Err()
}

// Put implements store.Store.
func (s *Store) Put(ctx context.Context, kind string, r store.Record) error {
	expires := int64(never)
	if !r.Expires.IsZero() {
		expires = r.Expires.UnixMilli()
	}
	if err := s.admitLargeValue(ctx, len(r.Value)); err != nil {
		return fmt.Errorf("write a %s record: %w", kind, err)
	}
	ctx = store.WithNeed(ctx, store.NeedToPut(ctx, r))
	return s.writeRecord(ctx, kind, `INSERT OR REPLACE INTO records (kind, key, value, expires) SELECT ?1, ?2, ?3, ?4
		WHERE ?5 = coalesce((SELECT version FROM records WHERE kind = ?1 AND key = ?2 AND expires > ?6), 0)`,
		kind, r.Key, r.Value, expires, r.Version, now())
}

// Delete implements store.Store.
func (s *Store) Delete(ctx context.Context, kind, key string, version int64) error {
	ctx = store.WithNeed(ctx, max(store.NeedOf(ctx), store.Urgent))
	return s.writeRecord(ctx, kind, `DELETE FROM records WHERE kind = ? AND key = ? AND version = ? AND expires > ?`,
		kind, key, version, now())
}

// Changes implements store.Store. No other process writes to the file.
func (*Store) Changes(context.Context, string, string) (store.Changes, error) {
	return store.Changes{}, nil
}

// writeRecord runs a statement that changes one record unless its version is another, and puts the change on disk.
func (s *Store) writeRecord(ctx context.Context, kind, statement string, args ...any) error {
	changed, err := s.exec(ctx, statement, args...)
	if err != nil {
		return fmt.Errorf("write a %s record: %w", kind, err)
	}
	if changed == 0 {
		return store.ErrConflict
	}
	return s.syncWAL(ctx)
}

// exec runs one statement on the writing connection, and returns how many rows it changed.
func (s *Store) exec(ctx context.Context, statement string, args ...any) (changed int64, err error) {
	err = s.write(ctx, func(ctx context.Context) error {
		result, err := s.writes.exec(ctx, statement, args...)
		if err != nil {
			return err
		}
		s.noteGrowth(ctx, bytesIn(args))
		changed, err = result.RowsAffected()
		return err
	})
	return changed, err
}

// bytesIn returns the size of the values among a statement's arguments.
func bytesIn(args []any) (size int) {
	for _, arg := range args {
		value, _ := arg.([]byte)
		size += len(value)
	}
	return size
}

// Add implements store.Store.
func (s *Store) Add(ctx context.Context, counter string, n int64, ttl time.Duration) (sum int64, err error) {
	err = s.write(ctx, func(ctx context.Context) error {
		start := now()
		return s.writer.QueryRowContext(ctx, `INSERT INTO counters VALUES (?1, ?2, ?3) ON CONFLICT DO UPDATE
			SET value = iif(expires > ?4, value + ?2, ?2), expires = iif(expires > ?4, expires, ?3) RETURNING value`,
			counter, n, start+ttl.Milliseconds(), start).Scan(&sum)
	})
	if err != nil {
		return 0, fmt.Errorf("add to a counter: %w", err)
	}
	return sum, nil
}

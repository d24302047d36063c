package postgres

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"

	"gatehouse/internal/store"
)

const (
	sweepEvery = time.Minute
	sweepBatch = 500 // rows removed by one statement
	// afterText sorts after every byte of UTF-8, so prefix+afterText ends a range.
	afterText = "\xff"
)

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

func (s *Store) recordsBetween(ctx context.Context, kind, first, last string) ([]store.Record, error) {
	records, err := query(ctx, s, scanRecord, `SELECT key, value, version, expires FROM gatehouse_records
		WHERE kind = $1 AND key BETWEEN $2 AND $3 AND expires > now() ORDER BY key`, kind, []byte(first), []byte(last))
	if err != nil {
		return nil, fmt.Errorf("read %s records: %w", kind, err)
	}
	return records, nil
}

func scanRecord(row pgx.CollectableRow) (r store.Record, _ error) {
	var key []byte
	var expires pgtype.Timestamptz
	err := row.Scan(&key, &r.Value, &r.Version, &expires)
	r.Key = string(key)
	r.Expires = expires.Time // That is zero for infinity.
	return r, err
}

// Kinds implements store.Store.
func (s *Store) Kinds(ctx context.Context) ([]string, error) {
	kinds, err := query(ctx, s, pgx.RowTo[string], `SELECT kind FROM gatehouse_kinds AS k
		WHERE EXISTS (SELECT FROM gatehouse_records WHERE kind = k.kind AND expires > now()) ORDER BY kind`)
	if err != nil {
		return nil, fmt.Errorf("list the kinds of record: %w", err)
	}
	return kinds, nil
}

// Each write of a record takes its kind's next version, which also locks the kind: see schema.sql. A version
// is at least the time in microseconds, so that one which was seen and then lost in a failover is not given out again.
const (
	nextVersion = `WITH next AS (INSERT INTO gatehouse_kinds AS k (kind, version)
		VALUES ($1, (extract(epoch FROM clock_timestamp()) * 1000000)::bigint)
		ON CONFLICT (kind) DO UPDATE SET version = greatest(k.version + 1, excluded.version) RETURNING version) `
	createRecord = nextVersion + `INSERT INTO gatehouse_records AS r SELECT $1, $2, $3, version, $4 FROM next
		ON CONFLICT (kind, key) DO UPDATE SET value = excluded.value, version = excluded.version, expires = excluded.expires
		WHERE r.expires <= now()`
	replaceRecord = nextVersion + `UPDATE gatehouse_records AS r SET value = $3, version = next.version, expires = $4 FROM next
		WHERE kind = $1 AND key = $2 AND r.version = $5 AND expires > now()`
)

// Put implements store.Store.
func (s *Store) Put(ctx context.Context, kind string, r store.Record) error {
	expires := pgtype.Timestamptz{Time: r.Expires.Truncate(time.Millisecond), Valid: true}
	if r.Expires.IsZero() {
		expires.InfinityModifier = pgtype.Infinity
	}
	return s.writeRecord(ctx, kind, r, expires)
}

// Delete implements store.Store.
func (s *Store) Delete(ctx context.Context, kind, key string, version int64) error {
	if version == 0 {
		return store.ErrConflict // No record has that version.
	}
	longAgo := pgtype.Timestamptz{InfinityModifier: pgtype.NegativeInfinity, Valid: true}
	return s.writeRecord(ctx, kind, store.Record{Key: key, Version: version}, longAgo)
}

func (s *Store) writeRecord(ctx context.Context, kind string, r store.Record, expires pgtype.Timestamptz) (err error) {
	if r.Version == 0 {
		err = s.swap(ctx, createRecord, kind, []byte(r.Key), notNull(r.Value), expires)
	} else {
		err = s.swap(ctx, replaceRecord, kind, []byte(r.Key), notNull(r.Value), expires, r.Version)
	}
	if err != nil {
		return fmt.Errorf("write a %s record: %w", kind, err)
	}
	return nil
}

// notNull returns bytes that the driver does not send as NULL.
func notNull(data []byte) []byte {
	if data == nil {
		return []byte{}
	}
	return data
}

// A kindState is what one snapshot shows of a kind.
type kindState struct {
	// Started is when the server did. After a restart or a failover, writes that were seen may be gone.
	Started        int64
	Version, Swept int64
	Keys           [][]byte
}

// Changes implements store.Store. A mark is the time at which the server started, and the kind's latest version.
func (s *Store) Changes(ctx context.Context, kind, since string) (store.Changes, error) {
	var started, version int64
	_, _ = fmt.Fscan(strings.NewReader(since), &started, &version) // The first mark is "", and matches no server.
	states, err := query(ctx, s, pgx.RowToStructByPos[kindState], `SELECT started, coalesce(version, 0), coalesce(swept, 0),
		ARRAY(SELECT key FROM gatehouse_records WHERE kind = $1 AND version > $3 AND started = $2)
		FROM (SELECT (extract(epoch FROM pg_postmaster_start_time()) * 1000000)::bigint AS started) AS server
		LEFT JOIN gatehouse_kinds ON kind = $1`, kind, started, version)
	if err != nil {
		return store.Changes{}, fmt.Errorf("read the changes to %s records: %w", kind, err)
	}
	now := states[0]
	changes := store.Changes{
		Mark:    fmt.Sprint(now.Started, " ", now.Version),
		Unknown: now.Started != started || version < now.Swept || version > now.Version,
	}
	for _, key := range now.Keys {
		changes.Keys = append(changes.Keys, string(key))
	}
	return changes, nil
}

// Add implements store.Store.
func (s *Store) Add(ctx context.Context, counter string, n int64, ttl time.Duration) (sum int64, err error) {
	const add = `INSERT INTO gatehouse_counters AS c VALUES ($1, $2, now() + $3::interval) ON CONFLICT (name) DO UPDATE SET
		value = CASE WHEN c.expires > now() THEN c.value ELSE 0 END + excluded.value,
		expires = CASE WHEN c.expires > now() THEN c.expires ELSE excluded.expires END RETURNING value`
	err = s.send(ctx, 0, func(ctx context.Context, conn *pgx.Conn) error {
		return conn.QueryRow(ctx, add, []byte(counter), n, ttl).Scan(&sum)
	})
	if err != nil {
		return 0, fmt.Errorf("add to a counter: %w", err)
	}
	return sum, nil
}

// sweep frees the space of what has expired or been deleted. Reads ignore it already. A kind is marked
// before its records go, so that Changes never passes over a deletion. No statement waits for a row that is in use.
func (s *Store) sweep(ctx context.Context) error {
	for _, statement := range []string{
		`WITH due AS (SELECT kind, max(version) AS version FROM gatehouse_records
			WHERE expires <= now() AND expires < 'infinity' GROUP BY kind),
		free AS (SELECT kind, due.version FROM gatehouse_kinds AS k JOIN due USING (kind)
			WHERE swept < due.version LIMIT $1 FOR UPDATE OF k SKIP LOCKED)
		UPDATE gatehouse_kinds AS k SET swept = free.version FROM free WHERE k.kind = free.kind`,
		`DELETE FROM gatehouse_records WHERE (kind, key) IN (SELECT kind, key FROM gatehouse_records AS r JOIN gatehouse_kinds USING (kind)
		WHERE expires <= now() AND expires < 'infinity' AND r.version <= swept LIMIT $1 FOR UPDATE OF r SKIP LOCKED)`,
		`DELETE FROM gatehouse_counters WHERE name IN
		(SELECT name FROM gatehouse_counters WHERE expires <= now() LIMIT $1 FOR UPDATE SKIP LOCKED)`,
		`DELETE FROM gatehouse_notices WHERE id IN
		(SELECT id FROM gatehouse_notices WHERE sent < now() - interval '1 minute' LIMIT $1 FOR UPDATE SKIP LOCKED)`,
	} {
		if err := s.writeInBatches(ctx, statement); err != nil {
			return err
		}
	}
	return nil
}

// writeInBatches repeats a statement until it changes fewer rows than it may. Its first argument is how many that is.
func (s *Store) writeInBatches(ctx context.Context, statement string, args ...any) error {
	for {
		changed, err := s.write(ctx, statement, append([]any{sweepBatch}, args...)...)
		if err != nil || changed < sweepBatch {
			return err
		}
	}
}

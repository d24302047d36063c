package postgres

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"gatehouse/internal/store"
)

const (
	inspectEvery = 500 * time.Millisecond
	// trustFor is how long after the standbys confirmed a commit they are taken to be there. It is well under replyTimeout.
	trustFor = 2 * inspectEvery
	fullFor  = 10 * time.Second
)

// settings are those of a session that bear on whether its commits last (PostgreSQL manual, "Non-Durable Settings").
type settings struct {
	Fsync, FullPageWrites, ReadOnly bool
	SynchronousCommit               string
	HasStandbys                     bool
}

// A session is a connection, or a pool of them.
type session interface {
	Query(ctx context.Context, statement string, args ...any) (pgx.Rows, error)
}

func readSettings(ctx context.Context, from session) (settings, error) {
	rows, _ := from.Query(ctx, `SELECT current_setting('fsync')::bool, current_setting('full_page_writes')::bool,
		current_setting('transaction_read_only')::bool, current_setting('synchronous_commit'),
		current_setting('synchronous_standby_names') <> ''`) // The rows carry any error.
	return pgx.CollectOneRow(rows, pgx.RowToStructByPos[settings])
}

// mayLoseWrites returns a store.ErrMayLoseWrites that names the cause and its fix, or nil.
func (s settings) mayLoseWrites() error {
	const (
		where   = "in postgresql.conf or in your provider's settings"
		forRole = "Set it to on " + where + ", or for Gatehouse alone with `ALTER ROLE CURRENT_USER SET synchronous_commit = on`"
	)
	var why string
	switch {
	case !s.Fsync:
		why = "PostgreSQL's fsync is off. Set `fsync = on` " + where
	case !s.FullPageWrites:
		why = "PostgreSQL's full_page_writes is off. Set `full_page_writes = on` " + where
	case s.SynchronousCommit == "off":
		why = "PostgreSQL's synchronous_commit is off. " + forRole
	case s.HasStandbys && (s.SynchronousCommit == "local" || s.SynchronousCommit == "remote_write"):
		why = "PostgreSQL's synchronous_commit is " + s.SynchronousCommit + ", so a commit may not be on the standby's disk. " + forRole
	default:
		return nil
	}
	return fmt.Errorf("%w: %s", store.ErrMayLoseWrites, why)
}

// check says why a session cannot be trusted with a write, if it cannot.
func (s *Store) check(ctx context.Context, from session) error {
	found, err := readSettings(ctx, from)
	if err != nil {
		return err
	}
	s.hasStandbys.Store(found.HasStandbys)
	switch {
	case found.ReadOnly:
		return errStandby
	case s.opts.AcceptLostWrites:
		return nil
	}
	return found.mayLoseWrites()
}

// prepareSession checks each new connection, since a role's or a database's own settings apply only to those.
func (s *Store) prepareSession(ctx context.Context, conn *pgx.Conn) error {
	ctx, cancel := context.WithTimeout(ctx, replyTimeout)
	defer cancel()
	// At a stricter level, a write that has waited for another fails, where ours go on to compare versions.
	const isolation = `SET default_transaction_isolation = 'read committed';`
	// markUnreplicated needs the server's warnings.
	const warnings = `SET client_min_messages = warning;`
	if _, err := conn.Exec(ctx, isolation+warnings); err != nil {
		return err
	}
	return s.check(ctx, conn)
}

// markUnreplicated notes a commit that the standby has not confirmed. If the wait for a standby is cancelled,
// the server only warns of that, and then reports a commit that a failover would lose.
func markUnreplicated(conn *pgconn.PgConn, notice *pgconn.Notice) {
	if notice.Routine == "SyncRepWaitForLSN" {
		conn.CustomData()[unreplicated] = true
	}
}

// unreplicated is the key under which a connection is marked by markUnreplicated.
const unreplicated = "unreplicated"

var errUnreplicated = errors.New("PostgreSQL stopped waiting for its standby to confirm the write")

// inspect asks the server whether it can be trusted with writes, and keeps the answer for those that follow. So they
// do not queue for a server that is gone. After a failed write, only a commit shows that, as when a standby is missing.
func (s *Store) inspect(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, replyTimeout)
	defer cancel()
	err := s.check(ctx, s.pool)
	if err == nil && (s.hasStandbys.Load() || s.inDoubt()) {
		err = s.settleDoubts(ctx)
	}
	if err != nil {
		s.pool.Reset() // New connections find the primary, wherever that is now.
	}
	s.unfit.Store(&err)
	return err
}

// inDoubt reports whether a read could show a write that the standbys lack. That is so after a write of this
// process has failed. Another's failures are not known here, so it is also so once the standbys have gone quiet.
func (s *Store) inDoubt() bool {
	if s.settled.Load() < s.doubts.Load() {
		return true
	}
	confirmed := s.confirmedAt.Load()
	return s.hasStandbys.Load() && (confirmed == nil || time.Since(*confirmed) > trustFor)
}

// settleDoubts makes a commit, which the standbys can confirm only once they have all that came before it. Until then,
// a failed write may show on the primary and be lost in a failover. Whoever tried it again would be told that it is done.
func (s *Store) settleDoubts(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, replyTimeout)
	defer cancel()
	doubts := s.doubts.Load()
	began := time.Now()
	err := s.commit(ctx, func(ctx context.Context, conn *pgx.Conn) error {
		_, err := conn.Exec(ctx, `UPDATE gatehouse_format SET format = format`)
		return err
	})
	if err == nil {
		s.settled.Store(doubts)
		s.confirmedAt.Store(&began)
	}
	return err
}

// whyUnfit returns the error of the last inspection.
func (s *Store) whyUnfit() error {
	if err := s.unfit.Load(); err != nil {
		return *err
	}
	return nil
}

// Ping implements store.Store. It fails unless the server could take a write, and does not wait for one that is known to be gone.
func (s *Store) Ping(ctx context.Context) error {
	if err := s.whyUnfit(); err != nil {
		return err
	}
	ctx, cancel := bounded(ctx, replyTimeout)
	defer cancel()
	return s.check(ctx, s.pool)
}

// Space implements store.Store. PostgreSQL does not tell an ordinary role how much room it has.
// So it counts as full for a while after each write that it refused for lack of room.
func (s *Store) Space(context.Context) (store.Space, error) {
	return store.Space{Full: time.Since(time.UnixMilli(s.fullAt.Load())) < fullFor, InDatabase: true}, nil
}

// warnOfLoss logs a way of losing a confirmed write that did not keep the store from opening.
func (s *Store) warnOfLoss(ctx context.Context) {
	found, err := readSettings(ctx, s.pool)
	if err == nil && found.mayLoseWrites() != nil {
		s.opts.Log.Warn().Err(found.mayLoseWrites()).Msg("going on, since that risk was accepted")
	}
}

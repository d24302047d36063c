// Package postgres is a store that replicas share, in a PostgreSQL database. It must not know what the records and logs mean.
//
// Each write is one statement in a transaction of its own, and is sent once. On return it is on disk,
// and on the server's synchronous standbys, unless Options.AcceptLostWrites is set. The tables are in schema.sql.
package postgres

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/rs/zerolog"

	"gatehouse/internal/store"
)

const (
	// replyTimeout bounds a write, with a second more for each slowestRate bytes. A read's size is not known beforehand.
	replyTimeout = 5 * time.Second
	slowestRate  = 4 << 20
	readTimeout  = 30 * time.Second
)

// Options configure a Store.
type Options struct {
	// AcceptLostWrites allows a server that would otherwise be refused with [store.ErrMayLoseWrites].
	AcceptLostWrites bool
	Log              zerolog.Logger
}

// Store implements store.Store.
type Store struct {
	pool *pgxpool.Pool
	opts Options
	// unfit holds why no write may be sent, as of the last inspection.
	unfit atomic.Pointer[error]
	// doubts counts the writes that failed and may yet have committed. The first so many of them are settled: see settleDoubts.
	doubts, settled atomic.Int64
	// hasStandbys says that commits wait for a standby. confirmedAt is when settleDoubts last began and then succeeded.
	hasStandbys atomic.Bool
	confirmedAt atomic.Pointer[time.Time]
	// fullAt is when a write last failed for lack of room, in Unix milliseconds.
	fullAt atomic.Int64

	topics store.Topics
	// sender starts the ids of this process's notices, and published counts those.
	sender    string
	published atomic.Int64

	stop   context.CancelFunc
	upkeep sync.WaitGroup
}

var _ store.Store = (*Store)(nil)

// Open connects to the database at a postgres:// address, and makes the tables if it has none. If it refuses
// the server, it has changed nothing there. The context covers only the opening. No error holds the password.
func Open(ctx context.Context, address string, opts Options) (*Store, error) {
	config, err := parseAddress(address)
	if err != nil {
		return nil, err
	}
	s := &Store{opts: opts, sender: rand.Text()}
	config.AfterConnect = s.prepareSession
	life, stop := context.WithCancel(context.WithoutCancel(ctx))
	s.stop = stop
	s.pool, err = pgxpool.NewWithConfig(life, config)
	if err != nil {
		stop()
		return nil, err
	}
	if err := s.open(ctx, life); err != nil {
		_ = s.Close()
		server := net.JoinHostPort(config.ConnConfig.Host, strconv.Itoa(int(config.ConnConfig.Port)))
		return nil, fmt.Errorf("open the store at %s: %w", server, explain(err, config.ConnConfig))
	}
	s.upkeep.Go(func() { store.Every(life, inspectEvery, s.inspect) })
	s.upkeep.Go(func() { store.Every(life, sweepEvery, s.sweep) })
	return s, nil
}

func (s *Store) open(ctx, life context.Context) error {
	// The listener comes first, since it finds a pooler out before anything else fails because of one.
	l, err := s.listen(ctx)
	if err != nil {
		return err
	}
	if err := s.checkNoticesArrive(ctx, l); err != nil {
		l.close()
		return err
	}
	if err := s.raiseFormat(ctx); err != nil {
		l.close()
		return err
	}
	s.upkeep.Go(func() { s.keepListening(life, l) })
	s.warnOfLoss(ctx)
	return nil
}

// Close implements store.Store.
func (s *Store) Close() error {
	s.stop()
	s.upkeep.Wait()
	s.pool.Close()
	return nil
}

// bounded returns the context for one statement. It keeps the deadline of ctx but not its cancellation,
// because a statement that is interrupted costs its connection, and a client that hangs up should not.
func bounded(ctx context.Context, timeout time.Duration) (context.Context, context.CancelFunc) {
	if deadline, ok := ctx.Deadline(); ok {
		timeout = min(timeout, time.Until(deadline))
	}
	return context.WithTimeout(context.WithoutCancel(ctx), timeout)
}

// query returns the rows of a statement that changes nothing.
func query[T any](ctx context.Context, s *Store, scan pgx.RowToFunc[T], statement string, args ...any) ([]T, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	ctx, cancel := bounded(ctx, readTimeout)
	defer cancel()
	if s.inDoubt() {
		if err := s.whyUnfit(); err != nil {
			return nil, err
		}
		if err := s.settleDoubts(ctx); err != nil {
			return nil, err
		}
	}
	rows, _ := s.pool.Query(ctx, statement, args...) // The rows carry any error.
	return pgx.AppendRows([]T(nil), rows, scan)
}

// write runs a statement, and returns how many rows it changed.
func (s *Store) write(ctx context.Context, statement string, args ...any) (changed int64, err error) {
	size := 0
	for _, arg := range args {
		value, _ := arg.([]byte)
		size += len(value)
	}
	err = s.send(ctx, size, func(ctx context.Context, conn *pgx.Conn) error {
		tag, err := conn.Exec(ctx, statement, args...)
		changed = tag.RowsAffected()
		return err
	})
	return changed, err
}

// swap is write for a statement that changes no row if another write came first.
func (s *Store) swap(ctx context.Context, statement string, args ...any) error {
	changed, err := s.write(ctx, statement, args...)
	if err == nil && changed == 0 {
		return store.ErrConflict
	}
	return err
}

// A transaction runs one statement that commits by itself.
type transaction func(context.Context, *pgx.Conn) error

// send makes a write of so many bytes, unless the server is known to be unfit for one.
func (s *Store) send(ctx context.Context, size int, run transaction) error {
	if err := cmp.Or(ctx.Err(), s.whyUnfit()); err != nil {
		return err
	}
	ctx, cancel := bounded(ctx, replyTimeout+time.Duration(size/slowestRate)*time.Second)
	defer cancel()
	err := s.commit(ctx, run)
	if codeOf(err) == codeDiskFull {
		s.fullAt.Store(time.Now().UnixMilli())
		return fmt.Errorf("%w: PostgreSQL's disk is full", store.ErrFull)
	}
	return err
}

// commit runs a transaction, and succeeds only if the server has confirmed it in full.
func (s *Store) commit(ctx context.Context, run transaction) error {
	err := s.pool.AcquireFunc(ctx, func(conn *pgxpool.Conn) error {
		marks := conn.Conn().PgConn().CustomData()
		delete(marks, unreplicated)
		err := run(ctx, conn.Conn())
		if marks[unreplicated] != nil {
			return errUnreplicated
		}
		return err
	})
	if err != nil && codeOf(err) != codeDiskFull {
		s.doubts.Add(1)
	}
	return err
}

// The codes of the errors that are told apart (PostgreSQL manual, appendix A).
const (
	codeBadPassword     = "28P01"
	codeNotAuthorized   = "28000"
	codeNoSuchDatabase  = "3D000"
	codeNoSchema        = "3F000"
	codeNoPrivilege     = "42501"
	codeDiskFull        = "53100"
	codeTooManySessions = "53300"
)

// codeOf returns the code of an error that the server sent, or "".
func codeOf(err error) string {
	if refusal, ok := errors.AsType[*pgconn.PgError](err); ok {
		return refusal.Code
	}
	return ""
}

package postgres

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
)

// A notice is a row, and NOTIFY carries only its id. A payload there must be text of under 8,000 bytes, and
// every role that can connect to the database could read or forge it (PostgreSQL manual, "NOTIFY").
// Stores in different schemas share the channel, and each finds only its own rows.
const channel = "gatehouse"

const (
	// quietLimit is how long the listener hears nothing before it checks that its connection still works.
	quietLimit  = 2 * time.Second
	relistenGap = 250 * time.Millisecond
	// noticeLife is how long after it is sent a notice can be delivered.
	noticeLife = 30 * time.Second
)

var errPooler = errors.New("notices do not arrive through this connection, as with a pooler in transaction mode, which does not " +
	"support LISTEN: give the server's own address, or that of a pooler in session mode")

// Publish implements store.Store. This process's subscribers have run when it returns.
func (s *Store) Publish(ctx context.Context, topic string, payload []byte) error {
	id := s.sender + strconv.FormatInt(s.published.Add(1), 36)
	_, err := s.write(ctx, `WITH sent AS (INSERT INTO gatehouse_notices VALUES ($1, $2, $3) RETURNING id)
		SELECT pg_notify('`+channel+`', id) FROM sent`, id, topic, notNull(payload))
	s.topics.Deliver(topic, payload)
	if err != nil {
		return fmt.Errorf("tell the other replicas: %w", err)
	}
	return nil
}

// Subscribe implements store.Store.
func (s *Store) Subscribe(topic string, f func(payload []byte)) (cancel func()) {
	return s.topics.Subscribe(topic, f)
}

// A listener is a connection that hears of notices. It is for one goroutine.
type listener struct {
	conn *pgx.Conn
	// heard has the ids of the other processes' notices that have yet to be delivered, in order.
	heard []string
}

func (s *Store) listen(ctx context.Context) (*listener, error) {
	l := new(listener)
	config := s.pool.Config().ConnConfig
	config.OnNotification = func(_ *pgconn.PgConn, n *pgconn.Notification) {
		if !strings.HasPrefix(n.Payload, s.sender) {
			l.heard = append(l.heard, n.Payload)
		}
	}
	var err error
	l.conn, err = pgx.ConnectConfig(ctx, config)
	if err != nil {
		return nil, err
	}
	if _, err := l.conn.Exec(ctx, "LISTEN "+channel); err != nil {
		l.close()
		return nil, err
	}
	return l, nil
}

func (l *listener) close() {
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	_ = l.conn.Close(ctx) // The socket is closed whatever the error.
}

// checkNoticesArrive sends the listener an empty notice from another connection, and waits for it.
func (s *Store) checkNoticesArrive(ctx context.Context, l *listener) error {
	other, err := pgx.ConnectConfig(ctx, s.pool.Config().ConnConfig)
	if err != nil {
		return err
	}
	defer func() { _ = other.Close(ctx) }()
	waiting, cancel := context.WithTimeout(ctx, replyTimeout)
	defer cancel()
	l.heard = nil // A pooler may have passed on another's notice together with the reply to LISTEN.
	if _, err := other.Exec(waiting, "NOTIFY "+channel); err != nil {
		return err
	}
	err = l.conn.PgConn().WaitForNotification(waiting)
	if pgconn.Timeout(err) && ctx.Err() == nil {
		return errPooler
	}
	return err
}

// keepListening delivers the other processes' notices until life ends. Those that are sent while it has no connection are lost.
func (s *Store) keepListening(life context.Context, l *listener) {
	var delivered recentIDs
	for {
		for l != nil && s.deliverNext(life, l, &delivered) == nil {
		}
		if l != nil {
			l.close()
		}
		select {
		case <-life.Done():
			return
		case <-time.After(relistenGap):
		}
		connecting, cancel := context.WithTimeout(life, readTimeout)
		l, _ = s.listen(connecting) // An outage is reported where it stops calls.
		cancel()
	}
}

// deliverNext waits a while for notices, and delivers all that have come. After an error the listener is of no more use.
func (s *Store) deliverNext(life context.Context, l *listener, delivered *recentIDs) error {
	if len(l.heard) == 0 {
		quiet, cancel := context.WithTimeout(life, quietLimit)
		defer cancel()
		err := l.conn.PgConn().WaitForNotification(quiet)
		if err == nil || !pgconn.Timeout(err) {
			return err
		}
	}
	// With no ids, this is the check of a quiet connection. It fails on a standby too, which cannot read an unlogged table.
	ids := l.heard
	l.heard = nil
	ctx, cancel := context.WithTimeout(life, readTimeout)
	defer cancel()
	rows, _ := l.conn.Query(ctx, `SELECT id, topic, payload FROM unnest($1::text[]) WITH ORDINALITY AS heard (id, n)
		JOIN gatehouse_notices USING (id) WHERE sent > now() - $2::interval ORDER BY n`, ids, noticeLife) // The rows carry any error.
	var id, topic string
	var payload []byte
	_, err := pgx.ForEachRow(rows, []any{&id, &topic, &payload}, func() error {
		if delivered.add(id) {
			s.topics.Deliver(topic, payload)
		}
		return nil
	})
	return err
}

// recentIDs remembers ids for noticeLife at least. Any role can hear an id and send it again, and a notice must not come twice.
type recentIDs struct {
	newer, older map[string]bool
	// since is when newer was begun.
	since time.Time
}

// add reports whether an id is new.
func (r *recentIDs) add(id string) bool {
	if r.newer[id] || r.older[id] {
		return false
	}
	if time.Since(r.since) > noticeLife {
		*r = recentIDs{newer: map[string]bool{}, older: r.newer, since: time.Now()}
	}
	r.newer[id] = true
	return true
}

package sqlite

import (
	"context"
	"database/sql"
	"sync"
)

// statements keeps each statement that has been prepared, since parsing one takes SQLite longer than running it.
// The texts must be constants.
type statements struct {
	// on is the database, or one of its connections.
	on interface {
		PrepareContext(ctx context.Context, text string) (*sql.Stmt, error)
	}

	mu       sync.Mutex
	prepared map[string]*sql.Stmt
}

// get returns the prepared form of a statement. It is closed by close.
func (s *statements) get(ctx context.Context, text string) (*sql.Stmt, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if statement := s.prepared[text]; statement != nil {
		return statement, nil
	}
	statement, err := s.on.PrepareContext(ctx, text)
	if err != nil {
		return nil, err
	}
	if s.prepared == nil {
		s.prepared = map[string]*sql.Stmt{}
	}
	s.prepared[text] = statement
	return statement, nil
}

// exec runs a statement that returns no rows.
func (s *statements) exec(ctx context.Context, text string, args ...any) (sql.Result, error) {
	statement, err := s.get(ctx, text)
	if err != nil {
		return nil, err
	}
	return statement.ExecContext(ctx, args...)
}

func (s *statements) close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, statement := range s.prepared {
		_ = statement.Close()
	}
}

package postgres

import (
	"context"
	_ "embed" // For the schema.

	"github.com/jackc/pgx/v5"

	"gatehouse/internal/store"
)

//go:embed schema.sql
var schema string

// raiseFormat makes the tables if there are none, and marks them as being of this version's format. It refuses a newer format.
func (s *Store) raiseFormat(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	return pgx.BeginFunc(ctx, s.pool, func(tx pgx.Tx) error {
		// Replicas that start together take turns. CREATE TABLE IF NOT EXISTS would fail in all but one of them.
		if _, err := tx.Exec(ctx, `SELECT pg_advisory_xact_lock(hashtext('gatehouse_format'))`); err != nil {
			return err
		}
		const find = `SELECT EXISTS (SELECT FROM pg_tables WHERE tablename = 'gatehouse_format' AND schemaname = ANY (current_schemas(false)))`
		var exists bool
		if err := tx.QueryRow(ctx, find).Scan(&exists); err != nil {
			return err
		}
		if !exists {
			if _, err := tx.Exec(ctx, schema); err != nil {
				return err
			}
		}
		var format int
		if err := tx.QueryRow(ctx, `SELECT format FROM gatehouse_format`).Scan(&format); err != nil {
			return err
		}
		if format >= store.Format {
			return store.CheckFormat(format)
		}
		_, err := tx.Exec(ctx, `UPDATE gatehouse_format SET format = $1`, store.Format)
		return err
	})
}

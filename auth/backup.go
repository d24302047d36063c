package auth

import (
	"context"

	"gatehouse/internal/backup"
	"gatehouse/internal/store"
)

// Backup is a [backup.Part]. It leaves out browsers' sessions and sign-ins under
// way, since one that has ended must not come back.
func Backup(ctx context.Context, w *backup.Writer) error {
	w.Omit(sessionKind, attemptKind)
	return w.Copy(ctx, grantKind, userKind, emailKind, clientKind)
}

// Restored ends, in a store that is not yet served, what works only once and may
// have been used since its backup: authorization codes, and links to choose a
// password. With endTokens it also ends every token and connected client.
func Restored(ctx context.Context, s store.Store, endTokens bool) error {
	grants := store.NewTable[grant](s, grantKind)
	users := store.NewTable[user](s, userKind)
	held, err := grants.List(ctx, "")
	if err != nil {
		return err
	}
	for _, row := range held {
		if o := row.Value.OAuth; endTokens || o != nil && len(o.Pairs) == 0 {
			if err := grants.Delete(ctx, row.Key); err != nil {
				return err
			}
		}
	}
	people, err := users.List(ctx, "")
	if err != nil {
		return err
	}
	for _, row := range people {
		if row.Value.Invite == nil {
			continue
		}
		_, err := users.Update(ctx, row.Key, func(row *store.Row[user]) error { row.Value.Invite = nil; return nil })
		if err != nil {
			return err
		}
	}
	return nil
}

package auth

import (
	"context"

	"gatehouse/auth/passkey"
	"gatehouse/internal/backup"
	"gatehouse/internal/store"
)

// Backup is a [backup.Part]. It leaves out browsers' sessions, sign-ins under way, and the links and
// challenges of passkeys, since one that has ended must not come back.
func Backup(ctx context.Context, w *backup.Writer) error {
	w.Omit(sessionKind, attemptKind, formKind, passkeyLinkKind, passkey.ChallengeKind)
	return w.Copy(ctx, grantKind, userKind, emailKind, ClientKind, lastUsedKind)
}

// Restored prepares a store that was restored from a backup, before it is served. It ends what works only
// once and may have been used since the backup: authorization codes, and links to choose a password.
// With endTokens it also ends every token and connected client.
func Restored(ctx context.Context, db store.Store, endTokens bool) error {
	if err := deleteGrants(ctx, db, func(g *grant) bool { return endTokens || g.hasUnusedCode() }); err != nil {
		return err
	}
	return deleteInvites(ctx, db)
}

func deleteGrants(ctx context.Context, db store.Store, unwanted func(*grant) bool) error {
	grants := store.NewTable[grant](db, grantKind)
	rows, err := grants.List(ctx, "")
	if err != nil {
		return err
	}
	for _, row := range rows {
		if !unwanted(&row.Value) {
			continue
		}
		if err := grants.Delete(ctx, row.Key); err != nil {
			return err
		}
	}
	return nil
}

func deleteInvites(ctx context.Context, db store.Store) error {
	users := store.NewTable[user](db, userKind)
	rows, err := users.List(ctx, "")
	if err != nil {
		return err
	}
	for _, row := range rows {
		if row.Value.Invite == nil {
			continue
		}
		_, err := users.Update(ctx, row.Key, func(row *store.Row[user]) error {
			row.Value.Invite = nil
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}

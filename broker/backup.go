package broker

import (
	"context"

	"gatehouse/broker/account"
	"gatehouse/broker/approval"
	"gatehouse/broker/pass"
	"gatehouse/internal/audit"
	"gatehouse/internal/backup"
	"gatehouse/internal/store"
	"gatehouse/tools/catalogue"
	"gatehouse/tools/oauth"
)

// Backup is a [backup.Part]. Its records refer to people, so it comes before theirs.
// Logins under way are left out, since each may be finished only once. So are passes, whose calls would be counted afresh.
func Backup(ctx context.Context, w *backup.Writer) error {
	w.Omit(oauth.AttemptKind, pass.Kind)
	if err := approval.Backup(ctx, w); err != nil {
		return err
	}
	if err := w.Copy(ctx, account.Kind); err != nil {
		return err
	}
	return catalogue.Backup(ctx, w)
}

// Restored keeps the held calls in a restored store from ever being sent, and
// returns how many were open.
func Restored(ctx context.Context, s store.Store, log *audit.Log) (int, error) {
	return approval.Restored(ctx, s, func(r *approval.Request) error {
		return log.FinishDurably(audit.Outcome{
			ExecutionID: r.ID, Project: r.Project, Status: r.Status, Reason: "restored", ApprovedBy: r.ApprovedBy(),
		})
	})
}

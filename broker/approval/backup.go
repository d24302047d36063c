package approval

import (
	"context"
	"time"

	"gatehouse/internal/backup"
	"gatehouse/internal/callstatus"
	"gatehouse/internal/store"
)

const restoredNote = "The server was restored from a backup in which this request was still open, and it may have run after that backup."

// Backup is a [backup.Part].
func Backup(ctx context.Context, w *backup.Writer) error {
	if err := w.Copy(ctx, latestKind); err != nil {
		return err
	}
	w.Omit(runKind)
	return w.CopyWith(ctx, requestKind, callKind, editKind, resultKind)
}

// Restored ends every open request as unknown, in a store that is not yet served:
// even a pending one may have run since the backup. It calls record before
// each, and returns how many there were.
func Restored(ctx context.Context, s store.Store, record func(*Request) error) (ended int, _ error) {
	requests := store.NewTable[Request](s, requestKind)
	rows, err := requests.List(ctx, "")
	if err != nil {
		return 0, err
	}
	for _, row := range rows {
		r := row.Value
		if r.Status.Ended() {
			continue
		}
		r.Status = callstatus.Unknown
		r.Note = restoredNote
		r.Ended = time.Now()
		r.Owed = nil
		if err := record(&r); err != nil {
			return ended, err
		}
		if _, err := requests.Update(ctx, r.ID, func(row *store.Row[Request]) error { row.Value = r; return nil }); err != nil {
			return ended, err
		}
		ended++
	}
	return ended, nil
}

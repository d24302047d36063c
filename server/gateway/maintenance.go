package gateway

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strconv"
	"time"

	"gatehouse/auth"
	"gatehouse/broker"
	"gatehouse/internal/audit"
	"gatehouse/internal/backup"
	"gatehouse/internal/fleet"
	"gatehouse/internal/seal"
	"gatehouse/internal/store"
)

// writeBackup lists the parts so that whatever a record refers to is read after it.
func (st *Storage) writeBackup(ctx context.Context, out io.Writer) error {
	return backup.Write(ctx, out, st.Store, st.Key, fleet.Backup, broker.Backup, auth.Backup, st.Audit.Backup)
}

// Restored describes a backup that has been restored.
type Restored struct {
	Taken time.Time
	// OpenCalls counts the held calls that were open at the backup. They may have run since, so they end as unknown.
	OpenCalls int
}

// Restore fills an empty store from the backup at path. It ends every token and connected client, unless keepTokens is set.
// If it is interrupted, no gateway starts on the store until it has been run again.
func Restore(ctx context.Context, s Settings, path string, keepTokens bool) (restored Restored, err error) {
	content, err := os.Open(path)
	if err != nil {
		return restored, fmt.Errorf("the backup cannot be read (%w); check its name", err)
	}
	defer content.Close()
	file, err := openBackup(ctx, content, s)
	if err != nil {
		return restored, err
	}
	st := &Storage{settings: s}
	defer func() { err = errors.Join(err, st.Close()) }()
	if err := st.openStore(ctx); err != nil {
		return restored, err
	}
	restored.Taken = file.Taken
	err = file.Restore(ctx, st.Store, func() (err error) {
		restored.OpenCalls, err = st.finishRestore(ctx, file, !keepTokens)
		return err
	})
	return restored, err
}

func openBackup(ctx context.Context, content *os.File, s Settings) (*backup.File, error) {
	master, err := seal.ReadMaster(s.Data, s.Key)
	if err != nil {
		return nil, err
	}
	file, err := backup.Open(ctx, content, master)
	if err == nil {
		return file, nil
	}
	fix := "use another copy"
	switch {
	case errors.Is(err, seal.ErrWrongKey):
		fix = "give the key that the server had when the backup was taken"
	case errors.Is(err, store.ErrNewerFormat):
		fix = "upgrade Gatehouse"
	}
	return nil, fmt.Errorf("%s cannot be restored: %w; %s. Nothing was changed", content.Name(), err, fix)
}

// finishRestore ends whatever in the backup must not be used twice, and records the restore.
// It returns how many held calls were open.
func (st *Storage) finishRestore(ctx context.Context, file *backup.File, endTokens bool) (openCalls int, err error) {
	if err := auth.Restored(ctx, st.Store, endTokens); err != nil {
		return 0, err
	}
	opts := st.settings.maintenanceAuditOptions()
	opts.Restored = true
	log, err := audit.OpenWithHead(ctx, st.Store, file.Key, st.settings.Log, opts)
	if err != nil {
		return 0, err
	}
	defer func() { err = errors.Join(err, log.Close()) }()
	openCalls, err = broker.Restored(ctx, st.Store, log)
	if err != nil {
		return 0, err
	}
	detail := map[string]string{"taken": file.Taken.Format(time.RFC3339), "tokens_ended": strconv.FormatBool(endTokens)}
	return openCalls, log.Event(audit.Event{Kind: "backup_restored", Detail: detail})
}

// RotateKey moves the store to the master key newKey or, if that is "", to a new key file.
// It calls rotated as soon as only the new key opens the store, since the operator must learn that even if
// recording the rotation then fails. retiredFile keeps the old key, if that was in a file.
func RotateKey(ctx context.Context, s Settings, newKey string, rotated func(retiredFile string)) (err error) {
	st := &Storage{settings: s}
	defer func() { err = errors.Join(err, st.Close()) }()
	if err := st.openStore(ctx); err != nil {
		return err
	}
	if err := backup.CheckFinished(ctx, st.Store); err != nil {
		return err
	}
	rotation, err := seal.Rotate(ctx, st.Store, s.Data, s.Key, newKey)
	if err != nil {
		return err
	}
	rotated(rotation.Retired)

	log, err := audit.OpenWithHead(ctx, st.Store, rotation.Key, s.Log, s.maintenanceAuditOptions())
	if err == nil {
		err = log.Event(audit.Event{Kind: "key_rotated"})
		err = errors.Join(err, log.Close())
	}
	if err != nil {
		return fmt.Errorf("the key was rotated, but that is not in the audit log: %w", err)
	}
	return nil
}

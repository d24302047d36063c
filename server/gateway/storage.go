package gateway

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strings"

	"gatehouse/internal/audit"
	"gatehouse/internal/audit/query"
	"gatehouse/internal/backup"
	"gatehouse/internal/datadir"
	"gatehouse/internal/seal"
	"gatehouse/internal/store"
	"gatehouse/internal/store/postgres"
	"gatehouse/internal/store/redis"
	"gatehouse/internal/store/sqlite"
	"gatehouse/policy/guardrail"
)

// Storage is a gateway's store, with the key that seals it and the audit log that is kept in it.
// A command may open it while no server runs.
type Storage struct {
	Store store.Store
	Key   *seal.Key
	Audit *audit.Log

	settings Settings
	closers  closers
}

// DataFolder returns the absolute path of the data folder that --data names. "" means the default one.
func DataFolder(named string) (string, error) {
	if named == "" {
		return datadir.Default()
	}
	return filepath.Abs(named)
}

// OpenStorage locks the data folder and opens what is kept there, until Close. s.Data must come from [DataFolder].
func OpenStorage(ctx context.Context, s Settings) (*Storage, error) {
	st := &Storage{settings: s}
	if err := st.open(ctx); err != nil {
		_ = st.Close() // why it did not open matters more
		return nil, err
	}
	return st, nil
}

func (st *Storage) open(ctx context.Context) (err error) {
	s := st.settings
	// A replica has its store elsewhere, but still keeps its contact file in the data folder.
	if s.Store != "" {
		if err := st.lockDataFolder(); err != nil {
			return err
		}
	}
	if err := st.openStore(ctx); err != nil {
		return err
	}
	if err := backup.CheckFinished(ctx, st.Store); err != nil {
		return err
	}
	st.Key, err = seal.Load(ctx, st.Store, s.Data, s.Key)
	if err != nil {
		return err
	}
	// A restore may have begun while the key was being read.
	if err := backup.CheckFinished(ctx, st.Store); err != nil {
		return err
	}
	st.Audit, err = audit.OpenWithHead(ctx, st.Store, st.Key, s.Log, s.auditOptions())
	if err != nil {
		return err
	}
	st.closers.addFallible(st.Audit.Close)
	stopIndexing := query.KeepIndex(st.Audit, s.Log)
	st.closers.add(stopIndexing)
	st.watchSpace()
	return nil
}

// Close closes the audit log and the store, and unlocks the data folder.
func (st *Storage) Close() error { return st.closers.close() }

// lockDataFolder keeps other gateways out of the data folder until Close.
func (st *Storage) lockDataFolder() error {
	unlock, err := datadir.Prepare(st.settings.Data)
	if err != nil {
		return err
	}
	st.closers.add(unlock)
	return nil
}

// openStore opens the server that the settings name, or else SQLite in the data folder.
func (st *Storage) openStore(ctx context.Context) error {
	if st.settings.Store != "" {
		return st.openShared(ctx)
	}
	// SQLite is for one process at a time.
	if err := st.lockDataFolder(); err != nil {
		return err
	}
	opened, err := sqlite.Open(ctx, st.settings.Data)
	if err != nil {
		return err
	}
	opened.KeepReserve(ctx)
	st.Store = opened
	st.closers.addFallible(opened.Close)
	return nil
}

func (st *Storage) openShared(ctx context.Context) error {
	s := st.settings
	if s.Key == "" {
		return errors.New("--store needs GATEHOUSE_KEY, the same for every replica: " +
			"make one with `openssl rand -base64 32`, and keep it safe")
	}
	opened, err := s.connectToStore(ctx)
	if errors.Is(err, store.ErrMayLoseWrites) {
		return fmt.Errorf("%w. If you cannot, pass --accept-risk-of-running-twice to go on all the same", err)
	}
	if err != nil {
		return err
	}
	st.Store = opened
	st.closers.addFallible(opened.Close)
	return nil
}

// connectToStore opens the backend that the store's address is for. Its result means nothing beside an error.
func (s Settings) connectToStore(ctx context.Context) (store.Store, error) {
	address := s.storeAddress()
	if postgres.IsAddress(address) {
		return postgres.Open(ctx, address, postgres.Options{AcceptLostWrites: s.AcceptLostWrites, Log: s.Log})
	}
	return redis.Open(ctx, address, redis.Options{AcceptLostWrites: s.AcceptLostWrites, Log: s.Log})
}

// storeFiles returns the keys and the certificates that connectToStore reads.
func (s Settings) storeFiles() (secret, public []string) {
	address := s.storeAddress()
	if postgres.IsAddress(address) {
		return postgres.Files(address)
	}
	return redis.Files(address)
}

// storeAddress leaves out the line break that a variable often ends with, when it was filled from a file.
func (s Settings) storeAddress() string { return strings.TrimSpace(s.Store) }

// auditOptions are for a process that has locked the data folder.
func (s Settings) auditOptions() audit.Options {
	return audit.Options{
		Folder:     s.Data,
		Shared:     s.Store != "",
		Secrets:    guardrail.NewFinder(),
		Allowances: audit.Allowances{Refused: s.MaxRefused, Recorded: s.MaxRecorded},
	}
}

// maintenanceAuditOptions are for a restore or a key rotation. With a shared store those leave the data folder alone,
// because a running replica may have it.
func (s Settings) maintenanceAuditOptions() audit.Options {
	opts := s.auditOptions()
	if opts.Shared {
		opts.Folder = ""
	}
	return opts
}

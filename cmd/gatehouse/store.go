package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"gatehouse/internal/audit"
	"gatehouse/internal/backup"
	"gatehouse/internal/datadir"
	"gatehouse/internal/seal"
	"gatehouse/internal/store"
	"gatehouse/internal/store/redis"
	"gatehouse/internal/store/sqlite"
	"gatehouse/policy/guardrail"
)

// dataFlag adds --data to a command and those below it. Empty means the default folder.
func dataFlag(cmd *cobra.Command) *string {
	return cmd.PersistentFlags().String("data", "", "the server's data `folder` (default: gatehouse in your state directory)")
}

func dataFolder(flag string) (string, error) {
	if flag == "" {
		return datadir.Default()
	}
	return filepath.Abs(flag)
}

const acceptRiskFlag = "accept-risk-of-running-twice"

// storeFlags adds the flags of a command that opens the store.
func storeFlags(f *pflag.FlagSet, s *settings) {
	f.BoolVar(&s.AcceptLostWrites, acceptRiskFlag, false,
		"use a Redis that may lose writes in a crash, or hides its settings, although one approval can then run twice")
	f.StringVar(&s.Store, "store", "",
		"the `URL` of a Redis that replicas share, such as redis://host:6379 (default: SQLite in the data folder)")
}

// openStore opens the Redis that the settings name, or else SQLite in the data folder.
func openStore(ctx context.Context, s settings) (store.Store, error) {
	if s.Store == "" {
		opened, err := sqlite.Open(ctx, s.Data)
		if err != nil {
			return nil, err
		}
		opened.KeepReserve(ctx)
		return opened, nil
	}
	if s.Key == "" {
		return nil, errors.New(
			"--store needs GATEHOUSE_KEY, the same for every replica: make one with `openssl rand -base64 32`, and keep it safe",
		)
	}
	opened, err := redis.Open(ctx, s.Store, redis.Options{AcceptLostWrites: s.AcceptLostWrites, Log: s.Log})
	if errors.Is(err, redis.ErrMayLoseWrites) {
		return nil, fmt.Errorf("%w. If you cannot, pass --%s to go on all the same", err, acceptRiskFlag)
	}
	return opened, err
}

// takeData holds the data folder until Close.
func (g *gateway) takeData() error {
	release, err := datadir.Prepare(g.settings.Data)
	if err == nil {
		g.onClose(release)
	}
	return err
}

// attachStore opens the store until Close. SQLite is for one process, which takes its folder.
func (g *gateway) attachStore(ctx context.Context) (err error) {
	if g.settings.Store == "" {
		if err := g.takeData(); err != nil {
			return err
		}
	}
	if g.store, err = openStore(ctx, g.settings); err != nil {
		return err
	}
	g.closers = append(g.closers, func(context.Context) error { return g.store.Close() })
	return nil
}

// attachWholeStore is attachStore, but refuses one that holds an unfinished restore.
func (g *gateway) attachWholeStore(ctx context.Context) error {
	if err := g.attachStore(ctx); err != nil {
		return err
	}
	return backup.CheckFinished(ctx, g.store)
}

func (g *gateway) openData(ctx context.Context) (err error) {
	s := g.settings
	if s.Store != "" { // a replica still leaves its contact file there
		if err := g.takeData(); err != nil {
			return err
		}
	}
	if err := g.attachWholeStore(ctx); err != nil {
		return err
	}
	if g.key, err = seal.Load(ctx, g.store, s.Data, s.Key); err != nil {
		return err
	}
	if err := backup.CheckFinished(ctx, g.store); err != nil { // one may have begun as the key was read
		return err
	}
	if g.audit, err = audit.OpenWithHead(ctx, g.store, g.key, s.Log, s.auditOptions()); err != nil {
		return err
	}
	g.closers = append(g.closers, func(context.Context) error { return g.audit.Close() })
	g.onClose(g.audit.KeepIndex())
	g.watchRoom()
	return nil
}

// auditOptions are for a process that holds the data folder.
func (s settings) auditOptions() audit.Options {
	return audit.Options{
		Folder: s.Data, Shared: s.Store != "", Secrets: guardrail.NewFinder(),
		Allowances: audit.Allowances{Refused: int64(s.MaxRefused), Recorded: int64(s.MaxRecorded)},
	}
}

// commandAuditOptions are for a command that runs on the store. With Redis, a running replica may hold the folder.
func (s settings) commandAuditOptions() audit.Options {
	opts := s.auditOptions()
	if opts.Shared {
		opts.Folder = ""
	}
	return opts
}

// runsOnStore makes f the work of a command that opens the store itself, with no
// server. It gets a gateway that has only its settings, and is closed afterwards.
func runsOnStore(cmd *cobra.Command, f func(ctx context.Context, g *gateway, args []string) error) *cobra.Command {
	s := defaultSettings()
	data := dataFlag(cmd)
	storeFlags(cmd.Flags(), &s)
	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		if s.Data, err = dataFolder(*data); err != nil {
			return err
		}
		s.Key = os.Getenv("GATEHOUSE_KEY")
		g := &gateway{settings: s}
		return errors.Join(f(cmd.Context(), g, args), g.Close())
	}
	return cmd
}

package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"gatehouse/broker/inventory"
	"gatehouse/policy/manifest"
	"gatehouse/server/gateway"
)

// configFolder is where this user's commands keep their sign-ins and the service's settings. No stdio server can read it.
func configFolder() (string, error) {
	dir, err := os.UserConfigDir()
	return filepath.Join(dir, "gatehouse"), err
}

// defaultSettings adds what only this program knows to the gateway's defaults.
func defaultSettings() gateway.Settings {
	s := gateway.DefaultSettings()
	s.Version = version()
	// The whole folder is protected, even before it exists, since a login may be saved while a stdio server runs.
	if dir, err := configFolder(); err == nil {
		s.PrivatePaths = []string{dir}
	}
	return s
}

// newProber reaches a manifest's connectors with no server, until done is called.
// Of a server's settings it knows only the data folder and those in the environment.
func newProber(m *manifest.Manifest, dataFlag string) (_ inventory.Prober, done func()) {
	s := defaultSettings()
	s.Data, _ = gateway.DataFolder(dataFlag) // with no home there is no default folder to protect
	s.TLSKey = os.Getenv("GATEHOUSE_TLS_KEY")
	s.Store = os.Getenv("GATEHOUSE_STORE")
	return gateway.NewProber(s, m)
}

// dataFlag adds --data to a command and those below it. Empty means the default folder.
func dataFlag(cmd *cobra.Command) *string {
	return cmd.PersistentFlags().String("data", "", "the server's data `folder` (default: gatehouse in your state directory)")
}

// storeFlags adds the flags of a command that opens the store.
func storeFlags(f *pflag.FlagSet, s *gateway.Settings) {
	f.BoolVar(&s.AcceptLostWrites, "accept-risk-of-running-twice", false,
		"use a store that may lose writes in a crash, or hides its settings, although one approval can then run twice")
	f.StringVar(&s.Store, "store", "",
		"the `URL` of a PostgreSQL or Redis that replicas share, such as postgres://host/db (default: SQLite in the data folder)")
}

// runsOnStore makes f the work of a command that opens the store itself, with no server. It returns the command.
func runsOnStore(cmd *cobra.Command, f func(ctx context.Context, s gateway.Settings, args []string) error) *cobra.Command {
	s := defaultSettings()
	data := dataFlag(cmd)
	storeFlags(cmd.Flags(), &s)
	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		s.Data, err = gateway.DataFolder(*data)
		if err != nil {
			return err
		}
		s.Key = os.Getenv("GATEHOUSE_KEY")
		return f(cmd.Context(), s, args)
	}
	return cmd
}

// A byteSize is a flag such as 8MiB.
type byteSize int64

func (b *byteSize) String() string {
	if *b%humanize.MByte == 0 {
		return humanize.Bytes(uint64(*b))
	}
	return humanize.IBytes(uint64(*b))
}

func (*byteSize) Type() string { return "size" }

func (b *byteSize) Set(text string) error {
	n, err := humanize.ParseBytes(text)
	if err != nil || n > 1<<40 {
		return fmt.Errorf("%q is not a size: write it like 8MiB", text)
	}
	*b = byteSize(n)
	return nil
}

package main

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"gatehouse/internal/audit"
	"gatehouse/internal/seal"
)

func newRotateCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "rotate",
		Short: "Replace the master key",
		Long: "Rotate makes a new master.key in the data folder or, with GATEHOUSE_NEW_KEY, moves the store to that key.\n" +
			"Stop a server on SQLite first. If it is interrupted, nothing is lost: run it again.",
		Args: cobra.NoArgs,
	}
	return runsOnStore(cmd, func(ctx context.Context, g *gateway, _ []string) error {
		if err := g.attachWholeStore(ctx); err != nil {
			return err
		}
		s := g.settings
		given := os.Getenv("GATEHOUSE_NEW_KEY")
		done, err := seal.Rotate(ctx, g.store, s.Data, s.Key, given)
		if err != nil {
			return err
		}
		printed := printSheet(cmd.OutOrStdout(), func(out *sheet) {
			if given != "" {
				out.line("The store now opens only with the new key: set GATEHOUSE_KEY to it before any server starts.")
			} else {
				out.line(
					"The store now opens only with the new %s: keep a copy of it. Move the old key, %s, somewhere else.",
					seal.FileName,
					done.Retired,
				)
			}
			out.line("Earlier backups still need the old key, so take a new one.")
		})
		log, err := audit.OpenWithHead(ctx, g.store, done.Key, s.Log, s.commandAuditOptions())
		if err == nil {
			err = errors.Join(log.Event(audit.Event{Kind: "key_rotated"}), log.Close())
		}
		if err != nil {
			return fmt.Errorf("the key was rotated, but that is not in the audit log: %w", err)
		}
		return printed
	})
}

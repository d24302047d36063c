package main

import (
	"cmp"
	"context"
	"os"

	"github.com/spf13/cobra"

	"gatehouse/internal/seal"
	"gatehouse/server/gateway"
)

func newRotateCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "rotate",
		Short: "Replace the master key",
		Long: "Rotate makes a new master.key in the data folder or, with GATEHOUSE_NEW_KEY, moves the store to that key.\n" +
			"Stop a server on SQLite first. If it is interrupted, nothing is lost: run it again.",
		Args: cobra.NoArgs,
	}
	return runsOnStore(cmd, func(ctx context.Context, settings gateway.Settings, _ []string) error {
		newKey := os.Getenv("GATEHOUSE_NEW_KEY")
		var printErr error
		err := gateway.RotateKey(ctx, settings, newKey, func(retiredFile string) {
			printErr = printText(cmd.OutOrStdout(), func(w *textWriter) {
				if newKey != "" {
					w.line("The store now opens only with the new key: set GATEHOUSE_KEY to it before any server starts.")
				} else {
					w.line("The store now opens only with the new %s: keep a copy of it. Move the old key, %s, somewhere else.",
						seal.FileName, retiredFile)
				}
				w.line("Earlier backups still need the old key, so take a new one.")
			})
		})
		return cmp.Or(err, printErr)
	})
}

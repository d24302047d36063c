package main

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"os"
	"time"

	"github.com/spf13/cobra"

	"gatehouse/internal/backup"
	"gatehouse/internal/disk"
	"gatehouse/server/gateway"
)

func newBackupCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "backup FILE",
		Short: "Copy a running server's store to a new, sealed file",
		Long: "Backup copies people, tokens, accounts, approvals, catalogues and the audit log while the server runs.\n" +
			"The file opens only with the server's master key, which is not in it: keep that as well, somewhere else.",
		Args: requireArgs("FILE"),
	}
	return newRemote(cmd).runs(func(r *remote, args []string) error {
		path := args[0]
		if _, err := os.Lstat(path); err == nil {
			return exit(exitUsage, "%s exists, and a backup replaces nothing; name a new file", path)
		}
		endLoan := borrowReserve(r, path)
		defer endLoan()
		body, err := r.requestBody(http.MethodGet, "/v1/backup", nil)
		if err != nil {
			return err
		}
		defer body.Close()
		// The file is written from the pipe, so a backup that fails its check fails the write too.
		checked, checking := io.Pipe()
		defer checked.Close()
		go func() { checking.CloseWithError(backup.Check(io.TeeReader(body, checking))) }()
		err = createDurably(path, checked)
		if disk.IsFull(err) {
			return fmt.Errorf("the backup was not written (%w); name a file on another disk, or run `gatehouse audit archive` first", err)
		}
		if err != nil {
			return fmt.Errorf("the backup was not written (%w); check the folder and the server's log, and run the command again", err)
		}
		return printText(cmd.OutOrStdout(), func(w *textWriter) {
			w.line("Wrote %s. Restoring it needs the server's master key, which is not in it.", path)
		})
	})
}

func newRestoreCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "restore FILE",
		Short: "Fill an empty store from a backup",
		Long: "Restore checks the whole file, and then fills an empty data folder or store. Start the server afterwards.\n" +
			"It needs the master key that the server had at the backup: in GATEHOUSE_KEY, or as master.key in the data folder.\n" +
			"It ends every token and connected client, since any of them may have been revoked after the backup.\n" +
			"If it is interrupted, no server starts on the store until the same command has been run again.",
		Args: requireArgs("FILE"),
	}
	keepTokens := cmd.Flags().Bool("keep-tokens", false,
		"for a move between stores: keep tokens and connected clients, even those revoked since the backup")
	cmd.Flags().Bool("end-tokens", false, "end every token and connected client, which is the default")
	cmd.MarkFlagsMutuallyExclusive("keep-tokens", "end-tokens")
	return runsOnStore(cmd, func(ctx context.Context, settings gateway.Settings, args []string) error {
		restored, err := gateway.Restore(ctx, settings, args[0], *keepTokens)
		if err != nil {
			return err
		}
		return printText(cmd.OutOrStdout(), func(w *textWriter) {
			w.line("Restored the backup of %s.", restored.Taken.Format(time.RFC3339))
			if restored.OpenCalls > 0 {
				w.line(
					"Ended %s as unknown: what was open at the backup may have run since, and will not be sent.",
					counted(restored.OpenCalls, "held call"),
				)
			}
			describeWhatCameBack(w, *keepTokens)
		})
	})
}

func describeWhatCameBack(w *textWriter, keptTokens bool) {
	if keptTokens {
		w.line("Kept the tokens and connected clients. Any that was revoked since the backup works again: revoke it again.")
	} else {
		w.line("Ended every stored token and connected client. Connect clients again, and make new tokens.")
		w.line("A saved `gatehouse login` has ended too. Commands that name the server's folder with --data work as before.")
	}
	w.line("Browser sessions and invite and reset links have ended.")
	w.line("People, passwords and accounts are as they were then. Whoever was disabled since can sign in, " +
		"a changed password is the old one, and a removed account is back: disable, reset and remove those again.")
}

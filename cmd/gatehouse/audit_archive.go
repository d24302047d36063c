package main

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/url"
	"os"

	"github.com/spf13/cobra"

	"gatehouse/internal/audit/archive"
	"gatehouse/internal/audit/chain"
	"gatehouse/internal/disk"
	"gatehouse/server/api"
)

func newArchiveCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "archive FILE --before TIME",
		Short: "Move old records to a file that still verifies",
		Long: "Archive writes old records to a new file, has the server verify that file, and only then removes them.\n" +
			"It leaves what a webhook has yet to get, and calls whose outcome is still to come.\n" +
			"Where the file's disk has no room for it, as on a full disk, it is compressed and written in steps.\n" +
			"If it is interrupted, nothing is lost: run the same command again.",
		Example: "  gatehouse audit archive audit-2026.jsonl --before 2027-01-01",
		Args:    cobra.ExactArgs(1),
	}
	before := cmd.Flags().String("before", "", "take records from before this date (UTC), RFC 3339 time, or time ago such as 90d")
	shown := progressFlag(cmd)
	return newRemote(cmd).withJSON().runs(func(r *remote, args []string) error {
		path := args[0]
		done, err := makeArchive(r, path, *before, func(what string) *progress { return newProgress(cmd, *shown, what) })
		if err != nil {
			return err
		}
		if done.Records == 0 {
			return r.print(done, func(w *textWriter) {
				w.line("There is nothing to archive, so no file was written. To take newer records, give a later --before, such as 1h.")
			})
		}
		return r.print(done, func(w *textWriter) { w.line("Moved %s to %s.", counted(int(done.Records), "record"), path) })
	})
}

// makeArchive moves old records to a new file, or finishes moving those that the file holds.
func makeArchive(r *remote, path, before string, show func(what string) *progress) (archive.Trimmed, error) {
	if _, err := os.Lstat(path); !errors.Is(err, fs.ErrNotExist) {
		return resumeArchive(r, path, show("lines verified"))
	}
	written, err := fetchArchive(r, path, before, show("lines written"))
	if disk.IsFull(err) {
		r.remark("The disk has no room for the archive as it is, so it is compressed with gzip. `audit verify` and zcat read that.")
		return archiveInSteps(r, path, before)
	}
	if err != nil || !written {
		return archive.Trimmed{}, err
	}
	return trim(r, path, show("lines verified"))
}

func resumeArchive(r *remote, path string, p *progress) (archive.Trimmed, error) {
	if err := dropUnfinishedStep(path); err != nil {
		return archive.Trimmed{}, err
	}
	done, err := trim(r, path, p)
	if err == nil && done.Removed == 0 {
		return done, exit(exitUsage,
			"%s is a finished archive, and its records have left the store; to archive more, name a new file", path)
	}
	return done, err
}

func notArchived(err error) error {
	fix := "mend that and run the command again"
	if disk.IsFull(err) {
		fix = "name a file on another disk"
	}
	return fmt.Errorf("the archive was not written (%w), and nothing was removed; %s", err, fix)
}

// fetchArchive reports false if no record can go.
func fetchArchive(r *remote, path, before string, p *progress) (written bool, _ error) {
	defer p.end()
	reply, err := r.requestOK(http.MethodGet, "/v1/audit/archive?before="+url.QueryEscape(before), nil)
	if err != nil {
		return false, err
	}
	defer reply.Body.Close()
	for _, why := range reply.Header.Values(api.ArchiveHeldHeader) {
		r.remark("Some old records stay: %s.", why)
	}
	if reply.Header.Get(api.ArchiveRecordsHeader) == "0" {
		return false, nil
	}
	if err := createDurably(path, io.TeeReader(reply.Body, p)); err != nil {
		return false, notArchived(err)
	}
	return true, nil
}

// trim sends the file back as it now is on disk, so that only what can be read again is removed.
func trim(r *remote, path string, p *progress) (archive.Trimmed, error) {
	defer p.end()
	file, err := openArchive(path)
	if err != nil {
		return archive.Trimmed{}, err
	}
	defer file.Close()
	return requestJSON[archive.Trimmed](r, http.MethodPost, "/v1/audit/archive", io.TeeReader(file, p))
}

// openArchive unpacks a compressed archive. It names a file that is plainly something else, which the server could not.
func openArchive(path string) (io.ReadCloser, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, fmt.Errorf("the archive cannot be read (%w); check its name", err)
	}
	content := bufio.NewReader(file)
	if start, _ := content.Peek(len(gzipStart)); string(start) == gzipStart {
		if unpacked, err := gzip.NewReader(content); err == nil {
			content = bufio.NewReader(unpacked)
		}
	}
	if start, _ := content.Peek(len(chain.ArchiveStart)); !bytes.Equal(start, []byte(chain.ArchiveStart)) {
		_ = file.Close()
		return nil, exit(exitUsage, "%s is not a file that `gatehouse audit archive` wrote, and was left as it is; name another", path)
	}
	return struct {
		io.Reader
		io.Closer
	}{content, file}, nil
}

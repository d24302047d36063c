package main

import (
	"bufio"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"path/filepath"

	"gatehouse/internal/audit/archive"
	"gatehouse/internal/audit/chain"
	"gatehouse/internal/datadir"
	"gatehouse/internal/disk"
	"gatehouse/server/api"
	"gatehouse/server/gateway"
)

// This file archives to a disk that has no room for the archive, which is as large as the records that it holds.
// It compresses them, and has the server remove each step's records before the next, which gives their room back.
// Each step is a whole archive in a gzip member of its own, and the file is these one after another.

// gzipStart is how a compressed archive begins.
const gzipStart = "\x1f\x8b"

// largestStep bounds how much is done again after an interruption.
const largestStep = 64 << 20

// archiveInSteps makes a new, compressed file. After an error, that holds all the records that have left the store.
func archiveInSteps(r *remote, path, before string) (done archive.Trimmed, _ error) {
	endLoan := borrowReserve(r, path)
	defer endLoan()
	file, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE|os.O_EXCL|os.O_APPEND, 0o600)
	if err != nil {
		return done, notArchived(err)
	}
	defer file.Close()
	var completeLength int64 // the length of the steps that are on disk
	for more := true; more; {
		start := completeLength
		var records bool
		records, more, err = appendStep(r, file, before)
		if err != nil || !records {
			return done, errors.Join(stoppedAfter(done, path, err), truncateToComplete(file, completeLength))
		}
		if completeLength, err = file.Seek(0, io.SeekEnd); err != nil {
			return done, err
		}
		step, err := trimStep(r, io.NewSectionReader(file, start, completeLength-start))
		if err != nil {
			return done, err
		}
		done.Records += step.Records
		done.Removed += step.Removed
	}
	return done, nil
}

// appendStep puts the next step on disk, unless there are no records left for one.
func appendStep(r *remote, file *os.File, before string) (records, more bool, _ error) {
	folder := filepath.Dir(file.Name())
	usage, err := disk.Measure(folder)
	if err != nil {
		return false, false, err
	}
	// Half of the room is enough even for what does not compress, and leaves the server some to remove it with.
	size := max(min(usage.Free/2, largestStep), 1)
	reply, err := r.requestOK(http.MethodGet, fmt.Sprintf("/v1/audit/archive?before=%s&max_bytes=%d", url.QueryEscape(before), size), nil)
	if err != nil {
		return false, false, err
	}
	defer reply.Body.Close()
	if reply.Header.Get(api.ArchiveRecordsHeader) == "0" {
		return false, false, nil
	}
	packed := gzip.NewWriter(file)
	if _, err := io.Copy(packed, reply.Body); err != nil {
		return false, false, err
	}
	if err := packed.Close(); err != nil {
		return false, false, err
	}
	more = reply.Header.Get(api.ArchiveMoreHeader) == "true"
	return true, more, errors.Join(file.Sync(), datadir.SyncFolder(folder))
}

// trimStep sends a step back as it now is on disk.
func trimStep(r *remote, step io.Reader) (archive.Trimmed, error) {
	content, err := gzip.NewReader(step)
	if err != nil {
		return archive.Trimmed{}, err
	}
	return requestJSON[archive.Trimmed](r, http.MethodPost, "/v1/audit/archive", content)
}

// stoppedAfter words a failure to write a step. It passes nil through.
func stoppedAfter(done archive.Trimmed, path string, err error) error {
	switch {
	case err == nil:
		return nil
	case done.Records == 0:
		return notArchived(err)
	}
	return fmt.Errorf("%s were moved to %s, and the rest were not (%w); archive those to a new file on another disk",
		counted(int(done.Records), "record"), path, err)
}

// truncateToComplete takes a step that is not whole off the end of a file, and removes a file that has no other.
func truncateToComplete(file *os.File, completeLength int64) error {
	if err := file.Close(); err != nil {
		return err
	}
	if completeLength == 0 {
		return os.Remove(file.Name())
	}
	return os.Truncate(file.Name(), completeLength)
}

// dropUnfinishedStep repairs a compressed archive whose last step an interruption has cut short. The server has
// removed none of that step's records. Any other file, a damaged one too, is left as it is.
func dropUnfinishedStep(path string) error {
	file, err := os.Open(path)
	if err != nil {
		return nil // Whoever opens it next says why it cannot be read.
	}
	defer file.Close()
	buffered := bufio.NewReader(file) // With this, gzip reads no further than the end of a member.
	if start, _ := buffered.Peek(len(gzipStart)); string(start) != gzipStart {
		return nil
	}
	var completeLength int64
	for {
		err := skipStep(buffered)
		if errors.Is(err, io.ErrUnexpectedEOF) && completeLength > 0 {
			return truncateToComplete(file, completeLength)
		}
		if err != nil {
			return nil // It is the end, or damage that the server will name.
		}
		read, err := file.Seek(0, io.SeekCurrent)
		if err != nil {
			return err
		}
		completeLength = read - int64(buffered.Buffered())
	}
}

// skipStep reads one gzip member, which must be an archive if it has any content.
func skipStep(from *bufio.Reader) error {
	member, err := gzip.NewReader(from)
	if err != nil {
		return err
	}
	member.Multistream(false)
	start := make([]byte, len(chain.ArchiveStart))
	if _, err := io.ReadFull(member, start); err != nil {
		return err
	}
	if string(start) != chain.ArchiveStart {
		return chain.ErrNotArchive
	}
	_, err = io.Copy(io.Discard, member) //nolint:gosec // it is not kept
	return err
}

// borrowReserve gives a new file room on the disk of the data folder, if it goes there and that is full.
func borrowReserve(r *remote, path string) (end func()) {
	data, err := gateway.DataFolder(*r.data)
	if err != nil {
		return func() {}
	}
	return disk.ReserveIn(data).Borrow(filepath.Dir(path))
}

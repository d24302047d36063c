package sqlite

import (
	"encoding/binary"
	"errors"
	"hash/crc32"
	"iter"
	"os"
	"path/filepath"

	"gatehouse/internal/datadir"
	"gatehouse/internal/store"
)

// JournalName is the journal's name inside the data folder. The file is there only while the store is open, or after a crash.
const JournalName = FileName + "-appends"

const (
	// journalSize is the most that the journal holds before it is written from its start again.
	journalSize = 2 << 20
	// An entry is a checksum of the rest, the lengths of a log's name and of a block, the
	// block's position, and then that name and that block. The numbers are little-endian.
	atNameLength, atDataLength, atPosition, entryHeader = 4, 8, 12, 20
)

// A journal is a plain file of the latest appends. Writing a block there takes one system call, and a small part
// of the time of a commit. See fold.go for how its blocks reach the database. The store's write lock guards it.
type journal struct {
	file  *os.File
	syncs sharedSync
	// paused says that appends go straight to the database. It is set at first.
	paused bool
	// end is where the next entry goes. What lies beyond is left from before the last rewind, and is in the database.
	end int64

	// unfolded are the blocks that the database does not have yet. Their bytes are in entries.
	unfolded []blockRow
	entries  []byte
}

// A blockRow is a row of the table of blocks, with its log's name.
type blockRow struct {
	log  string
	id   int64
	data []byte
}

// openJournal opens or creates the journal, and returns what an earlier process left in it.
func openJournal(dir string) (_ *journal, left []byte, err error) {
	path := filepath.Join(dir, JournalName)
	file, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return nil, nil, err
	}
	left, err = os.ReadFile(path)
	if err == nil {
		err = datadir.SyncFolder(dir)
	}
	if err != nil {
		return nil, nil, errors.Join(err, file.Close())
	}
	return &journal{file: file, paused: true}, left, nil
}

// add writes a block, which is to have this id in the database, and reports whether
// it did. A journal that has no room for it, or cannot be written, is paused instead.
func (j *journal) add(log string, b store.Block, id int64) bool {
	size := entryHeader + len(log) + len(b.Data)
	j.paused = j.paused || j.end+int64(size) > journalSize
	if j.paused {
		return false
	}
	entries := appendEntry(j.entries, log, b)
	if _, err := j.file.WriteAt(entries[len(j.entries):], j.end); err != nil {
		j.paused = true
		return false
	}
	j.end += int64(size)
	j.entries = entries
	j.unfolded = append(j.unfolded, blockRow{log: log, id: id, data: entries[len(entries)-len(b.Data):]})
	j.syncs.noteWrite()
	return true
}

// markFolded notes that the database has every block.
func (j *journal) markFolded() {
	clear(j.unfolded)
	j.unfolded = j.unfolded[:0]
	j.entries = j.entries[:0]
}

// rewind has the journal written from its start again. Its blocks must all be on disk in the database.
// The file keeps its length, because a write within a file is quicker to sync than one that makes it longer.
func (j *journal) rewind() {
	j.end = 0
	j.paused = false
}

func appendEntry(to []byte, log string, b store.Block) []byte {
	start := len(to)
	to = binary.LittleEndian.AppendUint32(to, 0) // for the checksum
	to = binary.LittleEndian.AppendUint32(to, uint32(len(log)))
	to = binary.LittleEndian.AppendUint32(to, uint32(len(b.Data)))
	to = binary.LittleEndian.AppendUint64(to, uint64(b.Position))
	to = append(to, log...)
	to = append(to, b.Data...)
	binary.LittleEndian.PutUint32(to[start:], crc32.ChecksumIEEE(to[start+atNameLength:]))
	return to
}

// entriesIn yields the log and the block of each entry in a journal's content, up to the first that is not whole.
func entriesIn(content []byte) iter.Seq2[string, store.Block] {
	return func(yield func(string, store.Block) bool) {
		for rest := content; len(rest) >= entryHeader; {
			nameEnd := entryHeader + int64(binary.LittleEndian.Uint32(rest[atNameLength:]))
			end := nameEnd + int64(binary.LittleEndian.Uint32(rest[atDataLength:]))
			if end > int64(len(rest)) || binary.LittleEndian.Uint32(rest) != crc32.ChecksumIEEE(rest[atNameLength:end]) {
				return
			}
			b := store.Block{Position: int64(binary.LittleEndian.Uint64(rest[atPosition:])), Data: rest[nameEnd:end]}
			if !yield(string(rest[entryHeader:nameEnd]), b) {
				return
			}
			rest = rest[end:]
		}
	}
}

package audit

import (
	"bytes"
	"crypto/hmac"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/go-json-experiment/json"

	"gatehouse/internal/audit/chain"
	"gatehouse/internal/datadir"
	"gatehouse/internal/rawjson"
	"gatehouse/internal/seal"
)

// The files in the data folder. A folder may serve a store of its own and a shared one in turn.
const (
	// HeadFile holds the head of the latest chain in a store that is the folder's own.
	HeadFile = "audit.head"
	// ReplicaHeadFile holds the head of a replica's latest chain, and PeersHeadFile those of the other chains.
	ReplicaHeadFile = "audit-replica.head"
	PeersHeadFile   = "audit-peers.head"
)

// sectorSize is the most that a disk writes whole or not at all. A file of one head is
// padded to it, so that it can be overwritten in place.
const sectorSize = 512

var errNotSigned = errors.New("it was not signed with this store's key")

// signedHeads is what a head file holds, and what replicas tell each other.
type signedHeads struct {
	// Restored is when the store was last restored from a backup, as far as the writer knew.
	Restored int64        `json:"restored,omitzero"`
	Heads    []chain.Head `json:"heads"`
}

// encode returns a line of JSON and a line of signature.
func (s signedHeads) encode(key *seal.Key) []byte {
	text := rawjson.Marshal(s)
	signed := fmt.Appendf(nil, "%s\n%s\n", text, key.Digest("audit heads", text))
	padding := bytes.Repeat([]byte{' '}, max(sectorSize-len(signed), 0))
	return append(signed, padding...)
}

// decodeHeads reads what encode wrote with the same key. For anything else it returns errNotSigned.
func decodeHeads(key *seal.Key, signed []byte) (s signedHeads, _ error) {
	text, signature, _ := bytes.Cut(signed, []byte{'\n'})
	if !hmac.Equal(bytes.TrimSpace(signature), []byte(key.Digest("audit heads", text))) {
		return s, errNotSigned
	}
	return s, json.Unmarshal(text, &s)
}

func readHeads(key *seal.Key, path string) (signedHeads, error) {
	signed, err := os.ReadFile(path)
	if err != nil {
		return signedHeads{}, err
	}
	return decodeHeads(key, signed)
}

// overwriteSector changes a file of one sector without waiting for the disk. It makes a file that is gone anew.
func overwriteSector(path string, sector []byte) error {
	file, err := os.OpenFile(path, os.O_WRONLY, 0)
	if errors.Is(err, fs.ErrNotExist) {
		return replaceFile(path, sector)
	}
	if err != nil {
		return err
	}
	_, err = file.Write(sector)
	return errors.Join(err, file.Close())
}

// replaceFile puts a whole file on disk, or leaves the old one. One path takes one writer at a time.
func replaceFile(path string, content []byte) error {
	draft := path + ".new"
	if err := os.WriteFile(draft, content, 0o600); err != nil {
		return err
	}
	if err := syncFile(draft); err != nil {
		return err
	}
	if err := os.Rename(draft, path); err != nil {
		return err
	}
	return datadir.SyncFolder(filepath.Dir(path))
}

func syncFile(path string) error {
	file, err := os.OpenFile(path, os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	return errors.Join(file.Sync(), file.Close())
}

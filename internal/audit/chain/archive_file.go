package chain

import (
	"crypto/hmac"
	"errors"
	"fmt"

	"github.com/go-json-experiment/json"

	"gatehouse/internal/seal"
	"gatehouse/internal/store"
)

// An archive file is JSON Lines. The first line is its signed contents. Then each part has a
// heading that names its chain, followed by the chain's records exactly as they were stored.
const (
	archiveFormat = 1
	// ArchiveStart is how every archive begins.
	ArchiveStart = `{"gatehouse_audit_archive":`
	// PartStart is how the heading of every part begins.
	PartStart = `{"chain":`
)

// ErrNotArchive means that a file cannot be read as an archive of this deployment's.
var ErrNotArchive = errors.New("the file is not an audit archive that this server's key signed")

// A Part is a run of one chain's records in an archive.
type Part struct {
	Chain   string `json:"chain"`
	After   Anchor `json:"after"`
	Through Anchor `json:"through"`
}

// Last returns the part's last record.
func (p Part) Last() Head { return Head{Chain: p.Chain, Seq: p.Through.Seq, MAC: p.Through.MAC} }

// Extent returns the blocks that hold the part's records, while they are in the store.
func (p Part) Extent() store.Extent {
	return store.Extent{Log: LogPrefix + p.Chain, First: p.After.Block + 1, Last: p.Through.Block}
}

// Heading returns the line that comes before the part's records, without a newline.
func (p Part) Heading() []byte { return append(AppendString([]byte(PartStart), p.Chain), '}') }

type contents struct {
	Format int    `json:"gatehouse_audit_archive"`
	Parts  []Part `json:"parts"`
	MAC    string `json:"mac"`
}

// EncodeContents returns the first line of an archive of these parts, without a newline.
func EncodeContents(key *seal.Key, parts []Part) ([]byte, error) {
	mac, err := signParts(key, parts)
	if err != nil {
		return nil, err
	}
	return json.Marshal(contents{Format: archiveFormat, Parts: parts, MAC: mac})
}

// DecodeContents reads what EncodeContents wrote with the same key. For anything else it returns ErrNotArchive.
func DecodeContents(key *seal.Key, line []byte) ([]Part, error) {
	var c contents
	if json.Unmarshal(line, &c) != nil || c.Format != archiveFormat {
		return nil, fmt.Errorf("%w: its first line does not list its contents", ErrNotArchive)
	}
	mac, err := signParts(key, c.Parts)
	if err != nil {
		return nil, err
	}
	if !hmac.Equal([]byte(mac), []byte(c.MAC)) {
		return nil, fmt.Errorf("%w: its first line was changed, or it comes from another deployment", ErrNotArchive)
	}
	return c.Parts, nil
}

func signParts(key *seal.Key, parts []Part) (string, error) {
	text, err := json.Marshal(parts)
	return key.Digest("audit archive", text), err
}

package chain

import (
	"context"
	"crypto/rand"
	"fmt"
	"strconv"
	"time"

	"github.com/go-json-experiment/json"

	"gatehouse/internal/store"
)

// A Writer makes the blocks of one chain. It is for one goroutine. A commit works on a copy
// of the Writer, which replaces the original only once the store has the block.
type Writer struct {
	// ID is the chain's id, and Log the name of its log in the store.
	ID, Log string
	// Position is that of the last block, and Seq that of the last record.
	Position, Seq int64
	// Time is when the last block was written. It never goes back.
	Time time.Time

	signer   *Signer
	mac      [macHex]byte          // of the last record
	timeText [len(timeLayout)]byte // Time, as it is stored
}

// Begin starts a new chain whose id ends in suffix, and returns once its opening is on disk.
// The chain is registered after that, so a registered chain always has a log.
func (s Storage) Begin(ctx context.Context, opening Opening, suffix string, now time.Time) (*Writer, error) {
	id := now.UTC().Format("20060102T150405.000000Z-") + rand.Text()[:8] + suffix
	w := &Writer{ID: id, Log: LogPrefix + id, signer: NewSigner(s.Key, id), mac: [macHex]byte([]byte(noMAC))}
	after, err := json.Marshal(opening.After)
	if err != nil {
		return nil, err
	}
	fields := fmt.Appendf(nil, `,"kind":"%s","after":%s`, KindOpening, after)
	if opening.HeadLost {
		fields = append(fields, `,"head_lost":true`...)
	}
	w.NextBlock(now)
	block := w.AppendLine(nil, 0, fields)
	if err := s.Store.Append(ctx, w.Log, store.Block{Position: w.Position, Data: block}); err != nil {
		return nil, err
	}
	if err := s.Store.Sync(ctx); err != nil {
		return nil, err
	}
	if err := s.Store.Put(ctx, RegistryKind, store.Record{Key: id}); err != nil {
		return nil, err
	}
	return w, nil
}

// Head returns the last record that was appended.
func (w *Writer) Head() Head { return Head{Chain: w.ID, Seq: w.Seq, MAC: string(w.mac[:])} }

// NextBlock moves on to a block that is written at now.
func (w *Writer) NextBlock(now time.Time) {
	w.Position++
	if now.After(w.Time) {
		w.Time = now
		copy(w.timeText[:], AppendTime(make([]byte, 0, 2*len(timeLayout)), now))
	}
}

// AppendLine appends the chain's next record to block. The other arguments are as in [Line].
func (w *Writer) AppendLine(block []byte, of int64, fields []byte) []byte {
	w.Seq++
	start := len(block)
	block = append(block, `{"seq":`...)
	block = strconv.AppendInt(block, w.Seq, 10)
	block = append(block, `,"time":"`...)
	block = append(block, w.timeText[:]...)
	block = append(block, '"')
	if of != 0 {
		block = append(block, `,"of":`...)
		block = strconv.AppendInt(block, of, 10)
	}
	block = append(block, fields...)
	block = append(block, `,"prev":"`...)
	block = append(block, w.mac[:]...)
	block = append(block, '"')
	block = w.signer.appendMAC(block, block[start:])
	copy(w.mac[:], Line{Text: block[start:]}.MAC())
	return append(block, '\n')
}

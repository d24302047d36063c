package audit

import (
	"bytes"
	"context"
	"errors"
	"maps"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"gatehouse/internal/audit/chain"
)

const (
	// headDelay is how long the head may wait to follow a record that nobody has put on disk.
	headDelay = 100 * time.Millisecond
	// headTopic is where replicas tell each other their heads.
	headTopic = "audit.head"
	// announceTimeout bounds the wait for a store that has gone silent.
	announceTimeout = 2 * time.Second
)

// A headKeeper keeps heads outside the store, so that removing the newest records
// shows. It is announced only of records that are on disk, so no crash leaves it ahead.
// Its locks are taken in the order listed.
type headKeeper struct {
	log     *Log
	storage chain.Storage
	// path is the file of this process's head, and peersPath that of the others'. Either is "" if there is no such file.
	path, peersPath string
	// shared says that replicas write to the store too.
	shared bool
	// restoredAt is when the store was last restored, in microseconds. A head kept before then is void.
	restoredAt  int64
	unsubscribe func()

	saving    sync.Mutex // held while the files are put on disk
	announced chain.Head
	failing   bool

	writing sync.Mutex // held while the file at path is written
	own     chain.Head
	commits int64 // how many had been made when own was the head

	mu           sync.Mutex
	peers        map[string]chain.Head // by chain
	peersChanged bool
	timer        *time.Timer // set while a save is due
	closed       bool
}

// start saves the heads for the first time, and listens for those of the other replicas until close.
func (k *headKeeper) start() error {
	k.unsubscribe = k.storage.Store.Subscribe(headTopic, k.receive)
	k.saving.Lock()
	defer k.saving.Unlock()
	if err := k.save(); err != nil {
		k.unsubscribe()
		return err
	}
	return nil
}

// saveSoon has the heads saved after headDelay. A steady flow of calls sets one timer in that time.
func (k *headKeeper) saveSoon() {
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.timer != nil || k.closed {
		return
	}
	k.timer = time.AfterFunc(headDelay, func() {
		k.saving.Lock()
		defer k.saving.Unlock()
		k.mu.Lock()
		k.timer = nil
		closed := k.closed
		k.mu.Unlock()
		if !closed {
			k.logHealth(k.save())
		}
	})
}

// logHealth logs when saves begin to fail, and tries again until they recover. The caller holds k.saving.
func (k *headKeeper) logHealth(err error) {
	if err != nil && !k.failing {
		k.log.logger.Error().Err(err).Msg("cannot keep the audit log's head in the data folder; " +
			"until that is mended, removing the newest records may go unnoticed")
	}
	k.failing = err != nil
	if k.failing {
		k.saveSoon()
	}
}

// advance notes a head that is on disk in the store. Once it returns, the file has
// that head even if the process is killed. Only save waits for the file to reach the disk.
func (k *headKeeper) advance(head chain.Head, commits int64) {
	k.writing.Lock()
	defer k.writing.Unlock()
	if commits <= k.commits {
		return
	}
	k.own = head
	k.commits = commits
	if k.path != "" {
		// Every commit is followed by a save, which tries again and reports a failure.
		_ = overwriteSector(k.path, k.encode(head))
	}
}

func (k *headKeeper) encode(heads ...chain.Head) []byte {
	return signedHeads{Restored: k.restoredAt, Heads: heads}.encode(k.storage.Key)
}

// save puts the log on disk, and then the heads. The caller holds k.saving.
func (k *headKeeper) save() error {
	_, commits := k.log.lastCommit()
	k.writing.Lock()
	behind := k.commits < commits
	k.writing.Unlock()
	if behind {
		if err := k.log.sync(); err != nil {
			return err
		}
	}
	head, err := k.repairFile()
	if err == nil && k.path != "" {
		err = syncFile(k.path)
	}
	k.announce(head)
	return errors.Join(err, k.savePeers())
}

// repairFile writes the head's file again unless it is as it should be, and returns the head.
func (k *headKeeper) repairFile() (chain.Head, error) {
	k.writing.Lock()
	defer k.writing.Unlock()
	if k.path == "" {
		return k.own, nil
	}
	wanted := k.encode(k.own)
	found, _ := os.ReadFile(k.path)
	if bytes.Equal(found, wanted) {
		return k.own, nil
	}
	return k.own, replaceFile(k.path, wanted)
}

// announce tells the other replicas of a head. One that is lost is made up for by the next.
func (k *headKeeper) announce(head chain.Head) {
	if !k.shared || head == k.announced {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), announceTimeout)
	defer cancel()
	err := k.storage.Store.Publish(ctx, headTopic, bytes.TrimSpace(k.encode(head)))
	if err == nil {
		k.announced = head
	}
}

// receive takes what announce sent, from any replica.
func (k *headKeeper) receive(signed []byte) {
	announced, err := decodeHeads(k.storage.Key, signed)
	if err != nil || announced.Restored != k.restoredAt {
		return
	}
	own := k.log.Head()
	for _, head := range announced.Heads {
		if head.Chain != own.Chain {
			k.notePeer(head)
			k.saveSoon()
		}
	}
}

// notePeer keeps another chain's head, unless a later one is known.
func (k *headKeeper) notePeer(head chain.Head) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if head.Seq > k.peers[head.Chain].Seq {
		k.peers[head.Chain] = head
		k.peersChanged = true
	}
}

// peerHeads returns the heads of the other chains, in order.
func (k *headKeeper) peerHeads() []chain.Head {
	k.mu.Lock()
	defer k.mu.Unlock()
	return slices.SortedFunc(maps.Values(k.peers), func(a, b chain.Head) int { return strings.Compare(a.Chain, b.Chain) })
}

// savePeers writes the file of the other chains' heads, if they have changed. The caller holds k.saving.
func (k *headKeeper) savePeers() error {
	k.mu.Lock()
	changed := k.peersChanged
	k.peersChanged = false
	k.mu.Unlock()
	if !changed || k.peersPath == "" {
		return nil
	}
	err := replaceFile(k.peersPath, k.encode(k.peerHeads()...))
	if err != nil {
		k.mu.Lock()
		k.peersChanged = true
		k.mu.Unlock()
	}
	return err
}

// close saves the heads for the last time.
func (k *headKeeper) close() error {
	k.unsubscribe()
	k.saving.Lock()
	defer k.saving.Unlock()
	k.mu.Lock()
	k.closed = true
	if k.timer != nil {
		k.timer.Stop()
	}
	k.mu.Unlock()
	return k.save()
}

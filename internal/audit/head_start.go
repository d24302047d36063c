package audit

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"gatehouse/internal/audit/chain"
	"gatehouse/internal/seal"
	"gatehouse/internal/store"
)

// This file reads, at the start, the heads that earlier processes kept. What it finds wrong goes
// into the new chain's opening, so that no later start can forget it.

const (
	// keptSuffix ends the id of a chain whose head was kept in HeadFile, which must exist from then on.
	// Unlike a record, an id cannot be changed or archived away without the key.
	keptSuffix = "-kept"
	// restoredKey is the key of the one record of chain.RestoredKind.
	restoredKey = "latest"
)

// beginChainWithKeeper begins the process's chain after the head that was kept, and keeps its own head from then on.
func (l *Log) beginChainWithKeeper(ctx context.Context, opts Options) error {
	k, err := newHeadKeeper(ctx, l, opts)
	if err != nil {
		return err
	}
	opening, err := k.opening(ctx, opts)
	if err != nil {
		return err
	}
	if !opts.Shared {
		l.chainSuffix = keptSuffix
	}
	if err := l.beginChain(ctx, opening); err != nil {
		return err
	}
	l.keeper = k
	return k.start()
}

func newHeadKeeper(ctx context.Context, l *Log, opts Options) (*headKeeper, error) {
	k := &headKeeper{log: l, storage: l.storage, shared: opts.Shared, peers: map[string]chain.Head{}}
	switch {
	case !opts.Shared:
		k.path = filepath.Join(opts.Folder, HeadFile)
	case opts.Folder != "":
		k.path = filepath.Join(opts.Folder, ReplicaHeadFile)
		k.peersPath = filepath.Join(opts.Folder, PeersHeadFile)
	}
	r, err := k.storage.Store.Get(ctx, chain.RestoredKind, restoredKey)
	if err != nil && !errors.Is(err, store.ErrNotFound) {
		return nil, err
	}
	k.restoredAt, _ = chain.Unseal[int64](k.storage.Key, chain.RestoredKind, r) // Without the record, no head is void.
	if !opts.Restored {
		return k, nil
	}
	k.restoredAt = max(time.Now().UnixMicro(), k.restoredAt+1)
	r.Key = restoredKey
	return k, k.storage.PutSealed(ctx, chain.RestoredKind, r, k.restoredAt)
}

// opening reads the head files, and returns the first record of the chain that is about to begin.
// In a folder that rightly has no head file yet, it makes an empty one.
func (k *headKeeper) opening(ctx context.Context, opts Options) (chain.Opening, error) {
	kept, lost, err := k.readOwn(ctx, opts.Restored)
	if err != nil {
		return chain.Opening{}, err
	}
	peersLost, err := k.readPeers(ctx)
	if err != nil {
		return chain.Opening{}, err
	}
	after, err := k.headToFollow(ctx, kept)
	if err != nil {
		return chain.Opening{}, err
	}
	opening := chain.Opening{After: after, HeadLost: lost || peersLost}
	if opening.HeadLost {
		k.log.logger.Error().Str("folder", opts.Folder).Msg("the audit log's head is missing, or is not this store's; " +
			"`gatehouse audit verify` will report that")
	}
	// The file must exist before a chain's id says that it does. One that was lost
	// must not be replaced until the opening has recorded the loss.
	if k.path != "" && kept.Chain == "" && !lost {
		return opening, replaceFile(k.path, k.encode())
	}
	return opening, nil
}

// readFile returns the heads in a file, or none if the store has been restored since it was written.
func (k *headKeeper) readFile(path string) ([]chain.Head, error) {
	file, err := readHeads(k.storage.Key, path)
	if err != nil || file.Restored < k.restoredAt {
		return nil, err
	}
	return file.Heads, nil
}

// readOwn returns the head that the folder's last process kept, if any, or reports that it was lost.
func (k *headKeeper) readOwn(ctx context.Context, restored bool) (kept chain.Head, lost bool, _ error) {
	if k.path == "" || restored {
		return chain.Head{}, false, nil
	}
	heads, err := k.readFile(k.path)
	switch {
	case errors.Is(err, errNotSigned):
		return chain.Head{}, true, nil
	case errors.Is(err, fs.ErrNotExist):
		lost, err = k.fileExpected(ctx)
		return chain.Head{}, lost, err
	case err != nil:
		return chain.Head{}, false, fmt.Errorf("read the head: %w", err)
	case len(heads) == 0:
		return chain.Head{}, false, nil
	}
	return heads[0], false, nil
}

// fileExpected reports whether the store shows that its head has been kept in a file.
func (k *headKeeper) fileExpected(ctx context.Context) (bool, error) {
	if k.shared {
		return false, nil
	}
	anchors, err := k.storage.Anchors(ctx)
	if err != nil {
		return false, err
	}
	extents, err := k.storage.Store.Logs(ctx, chain.LogPrefix)
	if err != nil {
		return false, err
	}
	chains := slices.Collect(maps.Keys(anchors))
	for _, e := range extents {
		chains = append(chains, chain.ID(e))
	}
	if len(chains) > 0 {
		return slices.ContainsFunc(chains, func(id string) bool { return strings.HasSuffix(id, keptSuffix) }), nil
	}
	// Only the key is stored before the first chain, so anything else means that all chains were removed.
	kinds, err := k.storage.Store.Kinds(ctx)
	return slices.ContainsFunc(kinds, func(kind string) bool { return kind != seal.Kind }), err
}

// readPeers learns the other chains' heads from their file, and from the store as it is now.
// It reports whether the file is not one that this store's key signed.
func (k *headKeeper) readPeers(ctx context.Context) (lost bool, _ error) {
	if k.peersPath == "" {
		return false, nil
	}
	heads, err := k.readFile(k.peersPath)
	lost = errors.Is(err, errNotSigned)
	if err != nil && !lost && !errors.Is(err, fs.ErrNotExist) {
		return false, fmt.Errorf("read the other replicas' heads: %w", err)
	}
	anchors, err := k.storage.Anchors(ctx)
	if err != nil {
		return false, err
	}
	extents, err := k.storage.ExtentsAfter(ctx, anchors)
	if err != nil {
		return false, err
	}
	for _, e := range extents {
		head, err := k.storage.HeadOf(ctx, e)
		if err != nil {
			return false, err
		}
		heads = append(heads, head)
	}
	for _, head := range heads {
		archived := head.Seq <= anchors[head.Chain].Seq
		if !archived {
			k.notePeer(head)
		}
	}
	k.peersChanged = true
	return lost, nil
}

// headToFollow returns the head that the new chain's opening names. That is the end of the
// kept head's chain, or the kept head itself where the store falls short of it.
func (k *headKeeper) headToFollow(ctx context.Context, kept chain.Head) (chain.Head, error) {
	if kept.Chain == "" {
		return k.storage.NewestHead(ctx)
	}
	extents, err := k.storage.Store.Logs(ctx, chain.LogPrefix+kept.Chain)
	if err != nil {
		return chain.Head{}, err
	}
	var stored chain.Head
	if len(extents) > 0 {
		if stored, err = k.storage.HeadOf(ctx, extents[0]); err != nil {
			return chain.Head{}, err
		}
	}
	if stored.Chain == kept.Chain && stored.Seq > kept.Seq {
		return stored, nil
	}
	anchors, err := k.storage.Anchors(ctx)
	if err != nil {
		return chain.Head{}, err
	}
	if max(stored.Seq, anchors[kept.Chain].Seq) < kept.Seq {
		k.log.logger.Error().Str("chain", kept.Chain).Msg("the audit log has lost records; `gatehouse audit verify` names them")
	}
	return kept, nil
}

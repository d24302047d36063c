package chain

import (
	"context"
	"errors"
	"slices"

	"gatehouse/internal/store"
)

// An Anchor says how much of a chain was moved to archives. It is sealed in the
// chain's registration before any block is removed, and from then on every reader
// begins after it. The zero Anchor is a chain's start.
type Anchor struct {
	// Block is the position of the last block moved, and Seq and MAC are its last record's.
	Block int64  `json:"block"`
	Seq   int64  `json:"seq"`
	MAC   string `json:"mac"`
	// Vouches is the head that the chain's opening names. It is kept here because the opening is the first to be archived.
	Vouches Head `json:"vouches,omitzero"`
}

// Anchors returns the anchor of each registered chain, by id. One that was tampered
// with reads as zero, so verification reports the records before it as missing.
func (s Storage) Anchors(ctx context.Context) (map[string]Anchor, error) {
	registered, err := s.Store.List(ctx, RegistryKind, "")
	anchors := make(map[string]Anchor, len(registered))
	for _, r := range registered {
		anchors[r.Key], _ = Unseal[Anchor](s.Key, RegistryKind, r)
	}
	return anchors, err
}

// AdvanceAnchor moves a chain's anchor forward. It leaves one that is already that far.
func (s Storage) AdvanceAnchor(ctx context.Context, chain string, to Anchor) error {
	for {
		r, err := s.Store.Get(ctx, RegistryKind, chain)
		if err != nil {
			return err
		}
		current, _ := Unseal[Anchor](s.Key, RegistryKind, r)
		if current.Seq >= to.Seq {
			return nil
		}
		if err := s.PutSealed(ctx, RegistryKind, r, to); !errors.Is(err, store.ErrConflict) {
			return err
		}
	}
}

// Extents returns the blocks of each chain that are not archived.
func (s Storage) Extents(ctx context.Context) ([]store.Extent, error) {
	anchors, err := s.Anchors(ctx)
	if err != nil {
		return nil, err
	}
	return s.ExtentsAfter(ctx, anchors)
}

// ExtentsAfter is Extents for a caller who has read the anchors already.
func (s Storage) ExtentsAfter(ctx context.Context, anchors map[string]Anchor) ([]store.Extent, error) {
	extents, err := s.Store.Logs(ctx, LogPrefix)
	for i, e := range extents {
		extents[i].First = max(e.First, anchors[ID(e)].Block+1)
	}
	return slices.DeleteFunc(extents, func(e store.Extent) bool { return e.First > e.Last }), err
}

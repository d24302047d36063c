// Package chain is the stored form of the audit log. The log's writer and all of its readers go through it.
// It must not know what a record says about a call. Nothing that it stores may change: old logs must still verify.
//
// Each process appends to a chain of its own. A chain is a log in the store, whose blocks are one commit each.
// A block holds a line of JSON for each record, and each line is signed together with the MAC of the line
// before it (see [Line]). A chain's first record names the head of an earlier chain (see [Opening]).
//
// A call's outcome is a second record. It is either at most [OutcomeReach] records after the call, or it is
// also copied to a record under the call's execution id. So reading needs no memory that grows with the log.
//
// Old blocks can be moved to an archive file (see [Part]). An [Anchor] then says where the chain now begins.
package chain

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"

	"gatehouse/internal/seal"
	"gatehouse/internal/store"
)

// LogPrefix begins the name of each chain's log in the store. The chain's id follows it.
const LogPrefix = "audit/"

// The kinds of record that the audit log keeps in the store, beside its chains.
const (
	// RegistryKind has a record for each chain, so that a chain whose log is removed is missed.
	// The record is empty, or holds the chain's anchor.
	RegistryKind = "audit_chain"
	// LateOutcomeKind has the copies of a call's late outcomes, under its execution id.
	LateOutcomeKind = "audit_outcome"
	// FollowerKind has how far each follower has read, under its name.
	FollowerKind = "audit_follower"
	// IndexSpanKind, IndexRowsKind and IndexSummaryKind have the index, which can be made again from the chains.
	IndexSpanKind    = "audit_span"
	IndexRowsKind    = "audit_rows"
	IndexSummaryKind = "audit_summary"
	// ManifestFilesKind and ManifestRulesKind have each version of a manifest that has been in force, under its hash.
	ManifestFilesKind = "audit_manifest"
	ManifestRulesKind = "audit_rules"
	// RestoredKind has one record, with the time of the latest restore from a backup.
	RestoredKind = "audit_restored"
)

// Head is a chain's last record at some moment. Kept somewhere else, it later
// proves that the chain was not cut short.
type Head struct {
	Chain string `json:"chain"`
	Seq   int64  `json:"seq"`
	MAC   string `json:"mac"`
}

// An Opening is a chain's first record. It names the head of the chain before it, which
// then cannot be cut or removed unnoticed, even together with its registration.
type Opening struct {
	After Head `json:"after"`
	// HeadLost says that the process found no valid head file where there had to be one.
	HeadLost bool `json:"head_lost"`
}

// ID returns the id of the chain that an extent is part of.
func ID(e store.Extent) string { return strings.TrimPrefix(e.Log, LogPrefix) }

// Storage is where the chains are: a store, and the key that signs what is written to it.
type Storage struct {
	Store store.Store
	Key   *seal.Key
}

// NewestHead returns the head of the latest chain that ends in a correctly signed record.
// It is zero if there is none.
func (s Storage) NewestHead(ctx context.Context) (Head, error) {
	extents, err := s.Store.Logs(ctx, LogPrefix)
	if err != nil {
		return Head{}, err
	}
	for _, e := range slices.Backward(extents) {
		head, err := s.HeadOf(ctx, e)
		if err != nil || head.Chain != "" {
			return head, err
		}
	}
	return Head{}, nil
}

// HeadOf returns the last record of an extent. It is zero unless that record is correctly signed.
func (s Storage) HeadOf(ctx context.Context, e store.Extent) (Head, error) {
	last, err := s.LastLine(ctx, e.Log, e.Last)
	if err != nil || !NewSigner(s.Key, ID(e)).Signed(last) {
		return Head{}, err
	}
	return Head{Chain: ID(e), Seq: last.Seq, MAC: string(last.MAC())}, nil
}

// OpeningOf returns a chain's opening. It is zero unless the extent begins with one that is correctly signed.
func (s Storage) OpeningOf(ctx context.Context, e store.Extent) (Opening, error) {
	first, err := s.FirstLine(ctx, e.Log, e.First)
	var opening Opening
	if !NewSigner(s.Key, ID(e)).Signed(first) || json.Unmarshal(first.Text, &opening) != nil {
		return Opening{}, err
	}
	return opening, nil
}

// PutSealed stores v as the value of r, as JSON that only the key's holder can read or write.
func (s Storage) PutSealed(ctx context.Context, kind string, r store.Record, v any) error {
	plain, err := json.Marshal(v)
	if err != nil {
		return err
	}
	r.Value = s.Key.Seal(plain, kind+" "+r.Key)
	return s.Store.Put(ctx, kind, r)
}

// Unseal reads what [Storage.PutSealed] wrote, and reports false for anything else.
func Unseal[V any](key *seal.Key, kind string, r store.Record) (v V, ok bool) {
	plain, err := key.Open(r.Value, kind+" "+r.Key)
	ok = err == nil && json.Unmarshal(plain, &v) == nil
	return v, ok
}

// Remove deletes a record, whatever its version. It is not an error if there is none.
func (s Storage) Remove(ctx context.Context, kind, key string) error {
	for {
		r, err := s.Store.Get(ctx, kind, key)
		if errors.Is(err, store.ErrNotFound) {
			return nil
		}
		if err != nil {
			return err
		}
		if err := s.Store.Delete(ctx, kind, key, r.Version); !errors.Is(err, store.ErrConflict) {
			return err
		}
	}
}

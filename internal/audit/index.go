package audit

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/go-json-experiment/json"

	"gatehouse/internal/store"
)

// The index is two sealed records for each segment: its span, and the whole of
// it. Any process may write them, since all derive the same. What is missing,
// stale or damaged is made again from the chain by whoever needs it.
const (
	spanKind = "audit_span"
	rowsKind = "audit_rows"

	// The index is brought up to date every tick in which this process wrote
	// indexLag records, and whatever happened, once in thoroughTicks.
	indexTick     = time.Second
	indexLag      = 512
	thoroughTicks = 60

	// These end each word, and all of them. Neither occurs in UTF-8.
	wordEnd, wordsEnd = "\xff", "\xfe"
)

// KeepIndex indexes the log in the background until stop is called. Without it,
// pages are as right, and slower.
func (l *Log) KeepIndex() (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() {
		var indexed Head
		ticks := time.Tick(indexTick)
		for n := 0; ctx.Err() == nil; n++ {
			l.mu.Lock()
			head := l.head
			l.mu.Unlock()
			if thorough := n%thoroughTicks == 0; thorough || head.Chain != indexed.Chain || head.Seq-indexed.Seq >= indexLag {
				indexed = head
				if err := l.index(ctx, thorough); err != nil && ctx.Err() == nil && thorough {
					l.log.Warn().Err(err).Msg("cannot index the audit log; its pages are slower meanwhile")
				}
			}
			select {
			case <-ctx.Done():
			case <-ticks:
			}
		}
	})
	return func() { cancel(); running.Wait() }
}

// index stores what has changed. Only when thorough does it look for the late
// outcomes of segments that are otherwise complete.
func (l *Log) index(ctx context.Context, thorough bool) error {
	m := l.now()
	segments, err := l.segments(ctx, &m)
	if err != nil {
		return err
	}
	for _, s := range segments {
		behind := s.Scouting && s.Scouted < s.extent.Last
		if !s.loaded && !behind && (!thorough || !s.Unsettled) {
			continue
		}
		if err := l.load(ctx, s, &m); err != nil {
			return err
		}
		if err := l.save(ctx, s, &m); err != nil {
			return err
		}
		s.unload()
	}
	return nil
}

// segments returns segments that cover every chain, oldest first within each.
// Only a chain's last may be loaded.
func (l *Log) segments(ctx context.Context, m *moment) (all []*segment, _ error) {
	extents, err := l.extents(ctx)
	if err != nil {
		return nil, err
	}
	stored, err := l.store.List(ctx, spanKind, "")
	if err != nil {
		return nil, err
	}
	byChain := map[string][]span{}
	for _, r := range stored {
		if sp, ok := unseal[span](l, spanKind, r); ok {
			chain, _, _ := strings.Cut(r.Key, "/")
			byChain[chain] = append(byChain[chain], sp)
		}
	}
	for _, e := range extents {
		spans := byChain[chainID(e)]
		for next := e.First; next <= e.Last; {
			s := &segment{extent: e, limit: e.Last}
			s.span = emptySpan(next)
			for ; len(spans) > 0 && spans[0].First <= next; spans = spans[1:] {
				if spans[0].Last >= next {
					s.span = spans[0]
				}
			}
			if len(spans) > 0 {
				s.limit = min(s.limit, spans[0].First-1)
			}
			if !s.Full && s.Last < s.limit {
				if err := l.load(ctx, s, m); err != nil {
					return nil, err
				}
			}
			if s.Full {
				s.limit = max(next, min(s.limit, s.Last))
				s.unload()
			}
			all = append(all, s)
			next = s.limit + 1
		}
	}
	return all, nil
}

func emptySpan(first int64) span { return span{First: first, Last: first - 1, Scouted: first - 1} }

func segmentKey(chain string, first int64) string { return fmt.Sprintf("%s/%013d", chain, first) }

func (s *segment) key() string { return segmentKey(chainID(s.extent), s.First) }

func (s *segment) unload() {
	*s = segment{summary: summary{span: s.span}, extent: s.extent, limit: s.limit}
}

// load gets a segment's rows, up to date but for late outcomes. One that it had
// to complete is stored, so that the work is done once.
func (l *Log) load(ctx context.Context, s *segment, m *moment) error {
	if s.loaded {
		return nil
	}
	r, err := l.store.Get(ctx, rowsKind, s.key())
	if err != nil && !errors.Is(err, store.ErrNotFound) {
		return err
	}
	listed := s.span
	if plain, err := l.key.Open(r.Value, rowsKind+" "+s.key()); err != nil || s.decode(plain) != nil {
		s.summary = summary{span: emptySpan(s.First)}
	}
	complete := listed.Full && s.Full
	s.loaded = true
	s.version = r.Version
	s.changed = s.span != listed
	if err := s.catchUp(ctx, l.store); err != nil {
		return err
	}
	s.Unsettled, s.Scouting = len(s.Awaited) > 0, s.scouting()
	if s.Full && !complete {
		_ = l.save(ctx, s, m) // while the store takes no writes, what it holds can still be read
	}
	return nil
}

// save settles a loaded segment and stores it, unless another process just has.
func (l *Log) save(ctx context.Context, s *segment, m *moment) error {
	if err := l.settle(ctx, s, m); err != nil || !s.changed {
		return err
	}
	s.Unsettled, s.Scouting, s.changed = len(s.Awaited) > 0, s.scouting(), false
	plain, err := s.encode()
	if err != nil {
		return err
	}
	key := s.key()
	listed, err := l.store.Get(ctx, spanKind, key)
	if err != nil && !errors.Is(err, store.ErrNotFound) {
		return err
	}
	err = l.store.Put(ctx, rowsKind, store.Record{Key: key, Value: l.key.Seal(plain, rowsKind+" "+key), Version: s.version})
	if err == nil {
		err = l.putSealed(ctx, spanKind, store.Record{Key: key, Version: listed.Version}, s.span)
	}
	if errors.Is(err, store.ErrConflict) {
		return nil
	}
	return err
}

func (s *segment) encode() ([]byte, error) {
	b, err := json.Marshal(s.summary)
	for _, word := range s.words {
		b = append(append(b, wordEnd...), word...)
	}
	return append(append(b, wordsEnd...), s.rows...), err
}

func (s *segment) decode(plain []byte) error {
	text, rows, _ := bytes.Cut(plain, []byte(wordsEnd))
	parts := strings.Split(string(text), wordEnd)
	if err := json.Unmarshal([]byte(parts[0]), &s.summary); err != nil {
		return err
	}
	s.words = parts[1:]
	s.rows = rows
	return nil
}

// dropSegments removes those of a chain that describe no block after a position.
func (l *Log) dropSegments(ctx context.Context, chain string, through int64) error {
	stored, err := l.store.List(ctx, spanKind, chain+"/")
	if err != nil {
		return err
	}
	for _, r := range stored {
		if sp, _ := unseal[span](l, spanKind, r); sp.Last <= through {
			if err := errors.Join(l.remove(ctx, rowsKind, r.Key), l.remove(ctx, spanKind, r.Key)); err != nil {
				return err
			}
		}
	}
	return nil
}

// remove deletes a record, whatever its version and whether or not it is there.
func (l *Log) remove(ctx context.Context, kind, key string) error {
	for {
		r, err := l.store.Get(ctx, kind, key)
		if errors.Is(err, store.ErrNotFound) {
			return nil
		}
		if err == nil {
			err = l.store.Delete(ctx, kind, key, r.Version)
		}
		if !errors.Is(err, store.ErrConflict) {
			return err
		}
	}
}

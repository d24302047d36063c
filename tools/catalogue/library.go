// Package catalogue keeps each account's catalogue: fetched in the background,
// stored so that it outlasts a restart or an outage, and held against the
// definitions that an admin has accepted. It knows nothing of callers or rules.
package catalogue

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"sync"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/klauspost/compress/s2"

	"gatehouse/internal/intern"
	"gatehouse/internal/rawjson"
	"gatehouse/internal/seal"
	"gatehouse/internal/store"
	"gatehouse/tools"
)

// A Library holds the catalogues. Equal ones are stored and held once, and so are equal actions.
type Library struct {
	key       *seal.Key
	listings  *store.Mirror[listing]  // by Source.Key
	baselines *store.Mirror[Baseline] // by Source.Connector
	contents  *store.Table[[]byte]    // sealed, by digest
	// writing keeps a catalogue from being dropped just as another account takes it up.
	writing sync.Mutex

	following sync.Mutex
	entries   map[string][]*Entry // by Source.Key

	catalogues intern.Map[tools.Catalogue]
	actions    intern.Map[tools.Action]

	life     context.Context
	stop     context.CancelFunc
	spawning sync.Mutex
	fetching sync.WaitGroup
}

// A listing records which catalogue an account had last.
type listing struct {
	Address      string `json:"address"`
	Digest       string `json:"digest,omitempty"`
	Unauthorized bool   `json:"unauthorized,omitzero"`
	// Earlier holds the account's History.
	Earlier map[string]string `json:"earlier,omitzero"`
}

// digests lists the stored catalogues that the listing needs.
func (l *listing) digests() []string {
	return append(slices.Compact(slices.Sorted(maps.Values(l.Earlier))), l.Digest)
}

// Open loads the library. Accepted is called when a connector's baseline changes.
func Open(ctx context.Context, s store.Store, key *seal.Key, accepted func()) (*Library, error) {
	l := &Library{key: key, entries: map[string][]*Entry{}, contents: store.NewTable[[]byte](s, contentKind)}
	var err error
	if l.listings, err = store.NewMirror[listing](ctx, s, listingKind); err != nil {
		return nil, err
	}
	if l.baselines, err = store.NewMirror[Baseline](ctx, s, baselineKind); err != nil {
		l.listings.Close()
		return nil, err
	}
	l.baselines.Observe(func(string, *Baseline, *Baseline) { accepted() })
	l.life, l.stop = context.WithCancel(context.Background())
	l.listings.Observe(func(key string, _, _ *listing) {
		l.following.Lock()
		defer l.following.Unlock()
		for _, e := range l.entries[key] {
			l.spawn(e.adopt)
		}
	})
	return l, nil
}

// follow has an entry adopt what other replicas store, until unfollow.
func (l *Library) follow(e *Entry) {
	l.following.Lock()
	defer l.following.Unlock()
	l.entries[e.source.Key] = append(l.entries[e.source.Key], e)
}

func (l *Library) unfollow(e *Entry) {
	l.following.Lock()
	defer l.following.Unlock()
	key := e.source.Key
	l.entries[key] = slices.DeleteFunc(l.entries[key], func(other *Entry) bool { return other == e })
	if len(l.entries[key]) == 0 {
		delete(l.entries, key)
	}
}

// Close stops all fetching.
func (l *Library) Close() {
	l.spawning.Lock()
	l.stop()
	l.spawning.Unlock()
	l.fetching.Wait()
	l.listings.Close()
	l.baselines.Close()
}

// spawn runs f in the background, unless the library is closed.
func (l *Library) spawn(f func()) bool {
	l.spawning.Lock()
	defer l.spawning.Unlock()
	if l.life.Err() != nil {
		return false
	}
	l.fetching.Go(f)
	return true
}

// Forget drops the stored catalogue of an account that is gone.
func (l *Library) Forget(ctx context.Context, key string) error {
	l.writing.Lock()
	defer l.writing.Unlock()
	last, err := l.listings.Take(ctx, key)
	if errors.Is(err, store.ErrNotFound) {
		return nil
	}
	if err != nil {
		return err
	}
	return l.dropUnused(ctx, last.digests())
}

// load returns the catalogue with this digest.
func (l *Library) load(digest string) (*tools.Catalogue, error) {
	if c := l.catalogues.Get(digest); c != nil {
		return c, nil
	}
	sealed, err := l.contents.Get(l.life, digest)
	if err != nil {
		return nil, err
	}
	packed, err := l.key.Open(sealed, "catalogue "+digest)
	if err != nil {
		return nil, err
	}
	c := new(tools.Catalogue)
	if err := json.UnmarshalRead(
		s2.NewReader(bytes.NewReader(packed), s2.ReaderMaxBlockSize(packBlock)),
		c,
		rawjson.Lenient(),
	); err != nil {
		return nil, err
	}
	return l.share(c), nil
}

const packBlock = 64 << 10

// pack compresses a catalogue as it is encoded. Sealing and storing copy it several
// times over, which for a large one would set the process's peak memory.
func pack(c *tools.Catalogue) ([]byte, error) {
	var packed bytes.Buffer
	w := s2.NewWriter(&packed, s2.WriterBlockSize(packBlock), s2.WriterConcurrency(1))
	err := errors.Join(json.MarshalWrite(w, c, rawjson.Lenient()), w.Close())
	return packed.Bytes(), err
}

func (l *Library) share(c *tools.Catalogue) *tools.Catalogue {
	if same := l.catalogues.Get(c.Digest); same != nil {
		return same
	}
	for i, a := range c.Actions {
		if same := l.actions.Get(a.Digest); same != nil {
			c.Actions[i] = same
		} else {
			l.actions.Put(a.Digest, a)
		}
	}
	l.catalogues.Put(c.Digest, c)
	return c
}

// save records an account's listing, with its catalogue if it has one. The
// baseline is written before the listing, so no risk is ever in use unrecorded.
// It fills in now.Earlier, and returns how the catalogue differs from the one that this write replaced.
func (l *Library) save(src Source, now *listing, c *tools.Catalogue) (changes []Difference, _ error) {
	l.writing.Lock()
	defer l.writing.Unlock()
	var before listing
	if stored, ok := l.listings.Lookup(src.Key); ok {
		before = *stored
	}
	if c != nil && before.Digest != c.Digest {
		if err := l.keep(c); err != nil && !errors.Is(err, store.ErrConflict) {
			return nil, fmt.Errorf("storing its catalogue: %w", err)
		}
	}
	if c != nil {
		if err := l.note(src, c, before.Address != now.Address); err != nil {
			return nil, fmt.Errorf("storing its catalogue: %w", err)
		}
	}
	now.Earlier = l.nextEarlier(src, before, now.Digest, c)
	if reflect.DeepEqual(&before, now) {
		return nil, nil
	}
	_, err := l.listings.Update(l.life, src.Key, func(row *store.Row[listing]) error {
		before = row.Value
		row.Value = *now
		return nil
	})
	if err != nil {
		return nil, fmt.Errorf("storing its catalogue: %w", err)
	}
	if c != nil && before.Address == now.Address && before.Digest != "" {
		if replaced, err := l.load(before.Digest); err == nil {
			changes = compare(replaced, c)
		}
	}
	return changes, l.dropUnused(l.life, before.digests())
}

// keep stores a catalogue, unless another account has: packing it costs far more than looking.
func (l *Library) keep(c *tools.Catalogue) error {
	if _, err := l.contents.Get(l.life, c.Digest); err == nil {
		return nil
	}
	packed, err := pack(c)
	if err != nil {
		return err
	}
	return l.contents.Create(l.life, c.Digest, l.key.Seal(packed, "catalogue "+c.Digest), time.Time{})
}

// dropUnused deletes those of the catalogues that no listing or baseline refers to.
func (l *Library) dropUnused(ctx context.Context, digests []string) error {
	for _, digest := range digests {
		if digest == "" || l.inUse(digest) {
			continue
		}
		if err := l.contents.Delete(ctx, digest); err != nil {
			return err
		}
	}
	return nil
}

func (l *Library) inUse(digest string) bool {
	for _, listing := range l.listings.All() {
		if listing.Digest == digest || len(listing.Earlier) > 0 && slices.Contains(listing.digests(), digest) {
			return true
		}
	}
	for _, baseline := range l.baselines.All() {
		for _, accepted := range baseline.Actions {
			if accepted.Catalogue == digest {
				return true
			}
		}
	}
	return false
}

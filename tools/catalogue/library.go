// Package catalogue keeps each account's catalogue. It knows nothing of callers or rules.
//
// An [Entry] fetches one account's catalogue in the background, and the [Library] stores it so that it outlasts a
// restart or an outage. A connector's [Baseline] records the definitions and risks that an admin has accepted, and
// [Library.Review] compares a catalogue with it. So a downstream cannot lower an action's risk by itself, nor, where the
// connector is pinned, change what a model reads.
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
	listings  *store.Mirror[storedListing] // by Source.Key
	baselines *store.Mirror[Baseline]      // by Source.Connector
	contents  *store.Table[[]byte]         // sealed, by digest
	// writing keeps a catalogue from being dropped just as another account takes it up.
	writing sync.Mutex

	// following guards entries, which are the open ones.
	following sync.Mutex
	entries   map[string][]*Entry // by Source.Key

	catalogues intern.Map[tools.Catalogue]
	actions    intern.Map[tools.Action]

	// life ends at Close, which then waits for fetching. Spawning keeps a fetch from starting meanwhile.
	life     context.Context
	stop     context.CancelFunc
	spawning sync.Mutex
	fetching sync.WaitGroup
}

// A storedListing records which catalogue an account had last.
type storedListing struct {
	Address      string `json:"address"`
	Digest       string `json:"digest,omitempty"`
	Unauthorized bool   `json:"unauthorized,omitzero"`
	// Earlier holds the account's History.
	Earlier map[string]string `json:"earlier,omitzero"`
}

// digests lists the stored catalogues that the listing needs.
func (l *storedListing) digests() []string {
	return append(slices.Compact(slices.Sorted(maps.Values(l.Earlier))), l.Digest)
}

// Open loads the library, which must be closed. It calls accepted whenever a connector's baseline changes.
func Open(ctx context.Context, s store.Store, key *seal.Key, accepted func()) (*Library, error) {
	l := &Library{key: key, entries: map[string][]*Entry{}, contents: store.NewTable[[]byte](s, contentKind)}
	var err error
	if l.listings, err = store.NewMirror[storedListing](ctx, s, listingKind); err != nil {
		return nil, err
	}
	if l.baselines, err = store.NewMirror[Baseline](ctx, s, baselineKind); err != nil {
		l.listings.Close()
		return nil, err
	}
	l.baselines.Observe(func(string, *Baseline, *Baseline) { accepted() })
	l.life, l.stop = context.WithCancel(context.Background())
	l.listings.Observe(func(key string, _, _ *storedListing) {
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

// spawn runs f in the background unless the library is closed, and reports whether it did.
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
	if held := l.catalogues.Get(digest); held != nil {
		return held, nil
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
	unpacked := s2.NewReader(bytes.NewReader(packed), s2.ReaderMaxBlockSize(packBlock))
	if err := json.UnmarshalRead(unpacked, c, rawjson.Lenient()); err != nil {
		return nil, err
	}
	return l.deduplicate(c), nil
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

// deduplicate returns the equal catalogue that is in memory already, or else c, sharing each action that is.
func (l *Library) deduplicate(c *tools.Catalogue) *tools.Catalogue {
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
func (l *Library) save(src Source, now *storedListing, c *tools.Catalogue) (changes []Difference, _ error) {
	l.writing.Lock()
	defer l.writing.Unlock()
	var before storedListing
	if stored, ok := l.listings.Lookup(src.Key); ok {
		before = *stored
	}
	if c != nil && before.Digest != c.Digest {
		if err := l.storeContent(c); err != nil && !errors.Is(err, store.ErrConflict) {
			return nil, fmt.Errorf("storing its catalogue: %w", err)
		}
	}
	if c != nil {
		if err := l.updateBaseline(src, c, before.Address != now.Address); err != nil {
			return nil, fmt.Errorf("storing its catalogue: %w", err)
		}
	}
	now.Earlier = l.nextEarlier(src, before, now.Digest, c)
	if reflect.DeepEqual(&before, now) {
		return nil, nil
	}
	_, err := l.listings.Update(l.life, src.Key, func(row *store.Row[storedListing]) error {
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

// storeContent stores a catalogue, unless another account has. Packing it costs far more than looking.
func (l *Library) storeContent(c *tools.Catalogue) error {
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

// inUse reports whether any listing or baseline refers to the catalogue with this digest.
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

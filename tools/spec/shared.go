package spec

import (
	"context"
	"runtime/debug"
	"slices"
	"sync"
	"time"

	"github.com/rs/zerolog"

	"gatehouse/internal/rawjson"
	"gatehouse/tools"
)

// progressEvery is how often the log hears of an import that is still going.
const progressEvery = 2 * time.Second

// After a spec of largeSpec bytes, the memory that importing or checking it took is handed back at once.
// An idle process would keep it for minutes.
const largeSpec = 4 << 20

// Shared makes a provider's Discover of an importer, whose listing must depend
// only on the connector and on what it reads through the Import. One import serves
// all accounts of a connector, and is repeated only when a document has changed.
func Shared(
	log zerolog.Logger,
	importer func(context.Context, *Import) (*tools.Listing, error),
) func(context.Context, *tools.Target) (*tools.Listing, error) {
	s := &importCache{log: log, importer: importer, imports: map[string]*cachedImport{}}
	return s.discover
}

// An importCache holds each connector's last import.
type importCache struct {
	log      zerolog.Logger
	importer func(context.Context, *Import) (*tools.Listing, error)

	mu      sync.Mutex
	imports map[string]*cachedImport
}

// A cachedImport is a connector's last import. It lasts as long as any of its users.
type cachedImport struct {
	users map[*tools.Target]bool // guarded by importCache.mu

	// turn is held by whoever reads or writes the rest.
	turn    chan struct{}
	checked time.Time
	read    []version
	size    int64 // of the documents
	listing *tools.Listing
	err     error
}

func (s *importCache) discover(ctx context.Context, t *tools.Target) (*tools.Listing, error) {
	asked := time.Now()
	k := s.join(t)
	select {
	case k.turn <- struct{}{}:
		defer func() { <-k.turn }()
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
	// A check that began while this one waited will do for both.
	if !k.checked.After(asked) {
		began := time.Now()
		k.err = s.refresh(ctx, t, k)
		if ctx.Err() == nil {
			k.checked = began
		} else {
			k.checked = time.Time{}
		}
	}
	if k.err != nil {
		return nil, k.err
	}
	return clone(k.listing), nil
}

// join returns the import for the target's connector, and counts the target as its user until the target ends.
func (s *importCache) join(t *tools.Target) *cachedImport {
	c := t.Connector
	key := string(rawjson.Marshal([]any{t.Dir, c.Slug, c.Spec, c.BaseURL, c.Auth, c.Headers, c.Routes}))
	s.mu.Lock()
	defer s.mu.Unlock()
	k := s.imports[key]
	if k == nil {
		k = &cachedImport{users: map[*tools.Target]bool{}, turn: make(chan struct{}, 1)}
		s.imports[key] = k
	}
	if !k.users[t] {
		k.users[t] = true
		context.AfterFunc(t.Life, func() {
			s.mu.Lock()
			defer s.mu.Unlock()
			delete(k.users, t)
			if len(k.users) == 0 {
				delete(s.imports, key)
			}
		})
	}
	return k
}

// refresh imports the spec again, unless none of its documents has changed.
func (s *importCache) refresh(ctx context.Context, t *tools.Target, k *cachedImport) error {
	defer func() {
		if k.size > largeSpec {
			debug.FreeOSMemory()
		}
	}()
	if k.listing != nil {
		same, err := unchanged(ctx, t, k.read)
		if same || err != nil {
			return err
		}
	}
	in := &Import{Target: t}
	going, stop := context.WithCancel(ctx)
	defer stop()
	go s.logProgress(going, in)
	listing, err := s.importer(ctx, in)
	if err == nil {
		k.listing = listing
		k.read = in.read
	}
	k.size = in.size
	return err
}

func (s *importCache) logProgress(ctx context.Context, in *Import) {
	tick := time.NewTicker(progressEvery)
	defer tick.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-tick.C:
		}
		line := s.log.Info().Str("connector", in.Target.Connector.Slug)
		if total := in.Total.Load(); total > 0 {
			line.Int64("done", in.Done.Load()).Int64("total", total).Msg("importing its spec")
		} else {
			line.Msg("reading its spec")
		}
	}
}

// clone copies what making a catalogue writes to.
func clone(l *tools.Listing) *tools.Listing {
	c := *l
	c.Actions = slices.Clone(l.Actions)
	c.Skipped = slices.Clone(l.Skipped)
	for i, a := range c.Actions {
		c.Actions[i] = &tools.Action{Base: a.Base, Source: a.Source, Risk: a.Risk, Definition: a.Definition, Detail: a.Detail}
	}
	return &c
}

// Package fleet joins the replicas that share a store: who is there, with which
// manifests, and sealed messages between them. It must not know what a message means.
package fleet

import (
	"context"
	"crypto/rand"
	"fmt"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rs/zerolog"

	"gatehouse/internal/backup"
	"gatehouse/internal/seal"
	"gatehouse/internal/store"
)

const (
	// A replica signs the roll every beatEvery, and is taken for dead after absentAfter.
	beatEvery   = 3 * time.Second
	absentAfter = 10 * time.Second
	// patience bounds a wait for the store or for other replicas.
	patience = 2 * time.Second
)

const rollKind = "replica"

// Backup is a [backup.Part] that leaves out the roll: no replica on it serves the restored store.
func Backup(_ context.Context, w *backup.Writer) error {
	w.Omit(rollKind)
	return nil
}

// A Member is one running replica.
type Member struct {
	ID   string `json:"id"`
	Host string `json:"host"`
	// Manifests holds the hash of each project's manifest.
	Manifests map[string]string `json:"manifests"`
}

// A Fleet is this replica's place among the others. A server whose store cannot be shared has none.
type Fleet struct {
	// ID is new at each start.
	ID string

	store store.Store
	key   *seal.Key
	log   zerolog.Logger
	roll  *store.Mirror[Member]

	signing sync.Mutex
	self    Member

	// awaited holds a chan receipt for each message whose sender waits, by serial number.
	awaited sync.Map
	serial  atomic.Int64

	life    context.Context
	stop    func()
	beating sync.WaitGroup
}

// Join enters this replica on the roll until Leave.
func Join(ctx context.Context, s store.Store, key *seal.Key, log zerolog.Logger) (*Fleet, error) {
	roll, err := store.NewMirror[Member](ctx, s, rollKind)
	if err != nil {
		return nil, fmt.Errorf("reading the list of replicas: %w", err)
	}
	f := &Fleet{ID: rand.Text(), store: s, key: key, log: log, roll: roll}
	f.self.ID = f.ID
	f.self.Host, _ = os.Hostname() // only a label
	life, end := context.WithCancel(context.WithoutCancel(ctx))
	deafen := Listen(f, receiptTopic, f.receive)
	f.life = life
	f.stop = func() { deafen(); end() }
	f.beating.Go(f.beat)
	return f, nil
}

// Leave takes this replica off the roll.
func (f *Fleet) Leave() {
	f.stop()
	f.beating.Wait()
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	_ = f.roll.Delete(ctx, f.ID) // otherwise it expires
	f.roll.Close()
}

// Declare tells the others which manifests this replica runs.
func (f *Fleet) Declare(ctx context.Context, manifests map[string]string) error {
	f.signing.Lock()
	defer f.signing.Unlock()
	f.self.Manifests = manifests
	return f.sign(ctx)
}

// sign needs f.signing.
func (f *Fleet) sign(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	_, err := f.roll.Update(ctx, f.ID, func(row *store.Row[Member]) error {
		row.Value = f.self
		row.Expires = time.Now().Add(absentAfter)
		return nil
	})
	return err
}

func (f *Fleet) beat() {
	for tick := time.Tick(beatEvery); ; {
		select {
		case <-f.life.Done():
			return
		case <-tick:
			f.signing.Lock()
			_ = f.sign(f.life) // an outage of the store is reported where it stops calls
			f.signing.Unlock()
		}
	}
}

// Others returns the other replicas as last heard of, without I/O.
func (f *Fleet) Others() (others []Member) {
	for id, m := range f.roll.All() {
		if id != f.ID {
			others = append(others, *m)
		}
	}
	return others
}

// Differ asks the store whether some replica runs another manifest for the project than this hash.
func (f *Fleet) Differ(ctx context.Context, project, hash string) (bool, error) {
	rows, err := f.roll.List(ctx, "")
	return slices.ContainsFunc(rows, func(r store.Row[Member]) bool {
		theirs, runs := r.Value.Manifests[project]
		return r.Key != f.ID && runs && theirs != hash
	}), err
}

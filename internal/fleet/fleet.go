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
	// A replica renews its record every heartbeatEvery, and is taken for dead after absentAfter.
	heartbeatEvery = 3 * time.Second
	absentAfter    = 10 * time.Second
	// waitLimit bounds a wait for the store or for other replicas.
	waitLimit = 2 * time.Second
)

const memberKind = "replica"

// Backup is a [backup.Part] that leaves out the list of replicas, since none of them serves the restored store.
func Backup(_ context.Context, w *backup.Writer) error {
	w.Omit(memberKind)
	return nil
}

// A Member is one running replica.
type Member struct {
	ID   string `json:"id"`
	Host string `json:"host"`
	// Manifests holds the hash of each project's manifest.
	Manifests map[string]string `json:"manifests"`
}

// A Fleet is this replica's connection to the others. A server whose store cannot be shared has none.
type Fleet struct {
	// ID is new at each start.
	ID string

	store   store.Store
	key     *seal.Key
	log     zerolog.Logger
	members *store.Mirror[Member]

	registering sync.Mutex
	self        Member

	// awaitedReceipts holds a chan receipt for each message whose sender waits, by serial number.
	awaitedReceipts sync.Map
	serial          atomic.Int64

	life       context.Context
	stop       func()
	heartbeats sync.WaitGroup
}

// Join makes this replica known to the others until Leave. They list it from its first Declare or heartbeat.
func Join(ctx context.Context, s store.Store, key *seal.Key, log zerolog.Logger) (*Fleet, error) {
	members, err := store.NewMirror[Member](ctx, s, memberKind)
	if err != nil {
		return nil, fmt.Errorf("reading the list of replicas: %w", err)
	}
	f := &Fleet{ID: rand.Text(), store: s, key: key, log: log, members: members}
	f.self.ID = f.ID
	f.self.Host, _ = os.Hostname() // It is only shown to people.
	life, end := context.WithCancel(context.WithoutCancel(ctx))
	unsubscribe := Listen(f, receiptTopic, f.takeReceipt)
	f.life = life
	f.stop = func() {
		unsubscribe()
		end()
	}
	f.heartbeats.Go(f.sendHeartbeats)
	return f, nil
}

// Leave removes this replica from the list.
func (f *Fleet) Leave() {
	f.stop()
	f.heartbeats.Wait()
	ctx, cancel := context.WithTimeout(context.Background(), waitLimit)
	defer cancel()
	_ = f.members.Delete(ctx, f.ID) // After a failure, the record expires.
	f.members.Close()
}

// Declare tells the others which manifests this replica runs.
func (f *Fleet) Declare(ctx context.Context, manifests map[string]string) error {
	f.registering.Lock()
	defer f.registering.Unlock()
	f.self.Manifests = manifests
	return f.register(ctx)
}

// register stores this replica's record, which expires unless it is renewed. The caller holds f.registering.
func (f *Fleet) register(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, waitLimit)
	defer cancel()
	_, err := f.members.Update(ctx, f.ID, func(row *store.Row[Member]) error {
		row.Value = f.self
		row.Expires = time.Now().Add(absentAfter)
		return nil
	})
	return err
}

func (f *Fleet) sendHeartbeats() {
	tick := time.Tick(heartbeatEvery)
	for {
		select {
		case <-f.life.Done():
			return
		case <-tick:
			f.registering.Lock()
			_ = f.register(f.life) // An outage of the store is reported where it stops calls.
			f.registering.Unlock()
		}
	}
}

// Others returns the other replicas as last heard of, without I/O.
func (f *Fleet) Others() (others []Member) {
	for id, m := range f.members.All() {
		if id != f.ID {
			others = append(others, *m)
		}
	}
	return others
}

// Differ asks the store whether some replica runs another manifest for the project than this hash.
func (f *Fleet) Differ(ctx context.Context, project, hash string) (bool, error) {
	rows, err := f.members.List(ctx, "")
	return slices.ContainsFunc(rows, func(r store.Row[Member]) bool {
		theirs, runs := r.Value.Manifests[project]
		return r.Key != f.ID && runs && theirs != hash
	}), err
}

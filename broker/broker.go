// Package broker makes the governed call. Every way in goes through [Broker.Call], which settles whether the caller may
// reach the connector, whose account the call runs as and whether it waits for a person, and records it before it leaves.
// The package must not know of HTTP, tokens or pages: the caller is an argument.
//
// To follow a call, start at pipeline.go.
package broker

import (
	"cmp"
	"context"
	"sync"
	"time"

	"github.com/rs/zerolog"
	"go.opentelemetry.io/otel/trace"

	"gatehouse/broker/inbox"
	"gatehouse/broker/limit"
	"gatehouse/broker/project"
	"gatehouse/broker/replica"
	"gatehouse/broker/trail"
	"gatehouse/internal/audit"
	"gatehouse/internal/fleet"
	"gatehouse/internal/seal"
	"gatehouse/internal/store"
	"gatehouse/policy"
)

// The limits that apply where Options leaves one at zero.
const (
	DefaultMaxDepth    = 128
	DefaultCallTimeout = 5 * time.Minute
)

// Parts are what a Broker works with. It does not close them.
type Parts struct {
	Projects *project.Set
	Pool     *project.Pool
	Dialer   *project.Dialer
	Inbox    *inbox.Inbox

	Trails *trail.Trails

	Rates    *limit.Rates
	Spending *limit.Spending
	InFlight *limit.InFlight
	Memory   limit.Memory

	Store    store.Store
	Key      *seal.Key
	Audit    *audit.Log
	Replicas *replica.Agreement
	// Fleet is nil where no other replica can share the store.
	Fleet *fleet.Fleet
	// Current returns a caller as they are now, or false if they have lost their access.
	Current func(*policy.Caller) (*policy.Caller, bool)
	// VerifyPasskey is asked before an approval under `confirm: passkey`.
	VerifyPasskey PasskeyVerifier
	Log           zerolog.Logger
}

// Options are a Broker's settings.
type Options struct {
	// MaxDepth bounds the nesting of arguments.
	MaxDepth int
	// CallTimeout applies to a connector with no timeout of its own.
	CallTimeout time.Duration
	// Observe, unless it is nil, is told of each call as it ends. It must not block.
	Observe func(Report)
	// Tracer, unless it is nil, makes a span for each call.
	Tracer trace.Tracer
}

// A Broker governs the calls of every project on a server.
type Broker struct {
	Parts
	opts Options
	// handover is nil where there is no Fleet.
	handover *replica.Handover
	voids    *voidFinder
	runs     runSet

	// life ends at Close. Work that outlasts a client's request runs in it.
	life context.Context
	stop context.CancelFunc
	// accepting ends as Close begins. A batch starts no further call after that.
	accepting     context.Context
	stopAccepting context.CancelFunc
	// approved counts the approved calls and the batches that are running, and background all other goroutines.
	approved, background sync.WaitGroup
}

// New returns a broker, which must be closed.
func New(parts Parts, opts Options) *Broker {
	opts.MaxDepth = cmp.Or(opts.MaxDepth, DefaultMaxDepth)
	opts.CallTimeout = cmp.Or(opts.CallTimeout, DefaultCallTimeout)
	b := &Broker{Parts: parts, opts: opts}
	b.life, b.stop = context.WithCancel(context.Background())
	b.accepting, b.stopAccepting = context.WithCancel(b.life)
	if b.Fleet != nil {
		b.handover = replica.NewHandover(b.life, b.Fleet, b.takeRound)
	}
	b.voids = newVoidFinder(b)
	b.background.Go(b.voids.run)
	return b
}

// Close lets approved calls finish until ctx ends, and then stops every call that is still out.
func (b *Broker) Close(ctx context.Context) {
	cancelStop := context.AfterFunc(ctx, b.stop)
	defer cancelStop()
	b.stopAccepting()
	b.approved.Wait()
	b.stop()
	b.background.Wait()
}

// MaxDepth returns how deeply arguments may be nested.
func (b *Broker) MaxDepth() int { return b.opts.MaxDepth }

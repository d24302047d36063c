// Package broker makes the governed call. Every way in goes through Broker.Call,
// which settles whether the caller may reach the connector, whose account the
// call runs as and whether it waits for a person, and records it before it
// leaves. It knows nothing of HTTP, tokens or pages: the caller is an argument.
package broker

import (
	"cmp"
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rs/zerolog"
	"go.opentelemetry.io/otel/trace"

	"gatehouse/broker/account"
	"gatehouse/broker/approval"
	"gatehouse/broker/health"
	"gatehouse/broker/limit"
	"gatehouse/internal/audit"
	"gatehouse/internal/egress"
	"gatehouse/internal/fleet"
	"gatehouse/internal/memory"
	"gatehouse/internal/seal"
	"gatehouse/internal/store"
	"gatehouse/policy"
	"gatehouse/tools"
	"gatehouse/tools/catalogue"
	"gatehouse/tools/oauth"
)

// The limits that apply where Options leaves one at zero.
const (
	DefaultMaxResult   = 32 << 20
	DefaultMaxSpec     = 128 << 20
	DefaultMaxDepth    = 128
	DefaultMaxPending  = 100
	DefaultCallTimeout = 5 * time.Minute
	DefaultRefresh     = 10 * time.Minute
)

// Options configure a Broker.
type Options struct {
	// PublicURL starts the links that callers are given.
	PublicURL string
	// Providers are the ones built in, by their name in the manifest. The broker closes them.
	Providers map[string]tools.Provider
	Guard     *egress.Guard
	// Current returns a caller as they stand now, or false if they have lost their access.
	Current func(*policy.Caller) (*policy.Caller, bool)
	Log     zerolog.Logger
	// Observe, unless it is nil, is told of each call as it ends. It must not block.
	Observe func(Report)
	// Tracer, unless it is nil, makes a span for each call.
	Tracer trace.Tracer

	// MaxResult bounds a downstream's reply and MaxSpec an API's spec, in bytes. MaxDepth
	// bounds the nesting of arguments, and MaxPending one caller's pending approvals.
	MaxResult, MaxSpec   int64
	MaxDepth, MaxPending int
	// MaxHeld bounds the bytes of held calls and their results that are kept for one caller.
	MaxHeld int64
	// MaxWaits bounds one caller's open waits for approvals.
	MaxWaits int
	// CallTimeout applies to a connector with no timeout of its own.
	CallTimeout time.Duration
	// Refresh is how often catalogues are fetched again.
	Refresh time.Duration
	// MaxCalls bounds the calls in flight, and MaxRequestMemory the bytes of requests.
	MaxCalls         int
	MaxRequestMemory int64
	// Memory is the budget that callers' leases draw on. Without one, nothing is counted.
	Memory *memory.Budget
	// Fleet is nil where no other replica can share the store.
	Fleet *fleet.Fleet
}

// A Broker governs the calls of every project on a server.
type Broker struct {
	opts           Options
	store          store.Store
	key            *seal.Key
	audit          *audit.Log
	accounts       *account.Book
	approvals      *approval.Queue
	library        *catalogue.Library
	ledger         *limit.Ledger
	health         *health.Book
	projectRecords *store.Table[projectRecord]
	bindings       *store.Table[binding]
	logins         *oauth.Desk
	// challenges holds how each connector last asked for a credential.
	challenges sync.Map

	// projects is replaced whole, under loading.
	projects atomic.Pointer[projects]
	loading  sync.Mutex

	linesMu sync.RWMutex
	lines   map[lineKey]*line
	// latecomers counts the lines that were found out of force with no change to announce it, such as when they opened.
	latecomers atomic.Int64

	room room
	// overdue lists the buckets with calls that other replicas have not heard of.
	overdue struct {
		sync.Mutex
		list []overdue
	}
	// handed holds a handedRound for each round that has gone to another replica, and
	// attended the cancel function of each that has come from one. Both are by id.
	handed, attended sync.Map
	// spared is set while a void request waits for the replicas to agree.
	spared atomic.Bool

	// stirred wakes upkeep after anything that a decision rests on has changed.
	stirred   chan struct{}
	observers struct {
		sync.Mutex
		list []func()
	}

	life    context.Context
	stop    context.CancelFunc
	upkept  sync.WaitGroup
	running sync.WaitGroup // approved calls
}

// New returns a broker with no projects; Load adds them. It must be closed.
func New(ctx context.Context, s store.Store, key *seal.Key, log *audit.Log, opts Options) (_ *Broker, err error) {
	opts.MaxSpec = cmp.Or(opts.MaxSpec, DefaultMaxSpec)
	opts.MaxResult = cmp.Or(opts.MaxResult, DefaultMaxResult)
	opts.MaxDepth = cmp.Or(opts.MaxDepth, DefaultMaxDepth)
	opts.MaxPending = cmp.Or(opts.MaxPending, DefaultMaxPending)
	opts.MaxHeld = cmp.Or(opts.MaxHeld, approval.DefaultMaxBytes)
	opts.MaxWaits = cmp.Or(opts.MaxWaits, approval.DefaultMaxWaits)
	opts.CallTimeout = cmp.Or(opts.CallTimeout, DefaultCallTimeout)
	opts.Refresh = cmp.Or(opts.Refresh, DefaultRefresh)
	b := &Broker{
		opts: opts, store: s, key: key, audit: log,
		projectRecords: store.NewTable[projectRecord](s, "project"), bindings: store.NewTable[binding](s, "binding"),
		lines: map[lineKey]*line{}, stirred: make(chan struct{}, 1), logins: oauth.NewDesk(s, key),
	}
	b.logins.Alone = opts.Fleet == nil
	b.room.whole = load{int64(cmp.Or(opts.MaxCalls, DefaultMaxCalls)), cmp.Or(opts.MaxRequestMemory, DefaultMaxRequestMemory)}
	b.room.taken = map[party]load{}
	b.projects.Store(&projects{})
	if b.accounts, err = account.Open(ctx, s, key, b.Stir); err != nil {
		return nil, fmt.Errorf("loading accounts: %w", err)
	}
	if b.library, err = catalogue.Open(ctx, s, key, b.Stir); err != nil {
		return nil, fmt.Errorf("loading catalogues: %w", err)
	}
	b.approvals, err = approval.Open(ctx, s, key, approval.Options{
		MaxPending: opts.MaxPending, MaxBytes: opts.MaxHeld, MaxWaits: opts.MaxWaits,
		Ended: b.recordEnd, Standing: b.standingVotes, Receivers: b.receiversOf,
	})
	if err != nil {
		return nil, fmt.Errorf("loading approvals: %w", err)
	}
	if opts.Fleet == nil {
		if err := b.approvals.AbandonRunning(ctx); err != nil {
			return nil, fmt.Errorf("ending the approved calls that a crash interrupted: %w", err)
		}
	}
	if b.ledger, err = limit.Open(ctx, s); err != nil {
		return nil, fmt.Errorf("loading the counts of rate limits: %w", err)
	}
	if b.health, err = health.Open(ctx, s, opts.Log); err != nil {
		return nil, fmt.Errorf("loading the accounts' health: %w", err)
	}
	b.life, b.stop = context.WithCancel(context.WithoutCancel(ctx))
	b.upkept.Go(b.upkeep)
	if opts.Fleet != nil {
		b.joinFleet()
	}
	b.upkept.Go(func() { b.courier(s).Run(b.life) })
	return b, nil
}

// Close lets approved calls finish until ctx ends, and then stops everything.
func (b *Broker) Close(ctx context.Context) {
	defer context.AfterFunc(ctx, b.stop)()
	b.running.Wait()
	b.stop()
	b.upkept.Wait()
	b.library.Close()
	for _, p := range b.opts.Providers {
		p.Close()
	}
	b.approvals.Close()
	b.ledger.Close()
	b.health.Close()
	b.accounts.Close()
}

// MaxDepth is how deeply arguments may be nested.
func (b *Broker) MaxDepth() int { return b.opts.MaxDepth }

// Stir tells the broker that something which its decisions rest on has changed,
// such as a token being revoked. It does not block.
func (b *Broker) Stir() {
	select {
	case b.stirred <- struct{}{}:
	default:
	}
}

// OnChange has f called soon after anything changes that could alter what some caller can reach.
func (b *Broker) OnChange(f func()) {
	b.observers.Lock()
	defer b.observers.Unlock()
	b.observers.list = append(b.observers.list, f)
}

func (b *Broker) event(kind, project, actor string, detail map[string]string) {
	if err := b.audit.Event(audit.Event{Kind: kind, Project: project, Actor: actor, Detail: detail}); err != nil {
		b.opts.Log.Error().Err(err).Str("event", kind).Msg("could not write to the audit log")
	}
}

// Package audit keeps the tamper-evident record of calls and events. It must
// not know how a call is decided or sent.
//
// Each process appends to a chain of its own: a store log whose blocks are one
// commit each, and hold a line of JSON for each record (see line.go). A call's
// outcome is a second record. It is found either a bounded distance after the
// call, or through a copy kept under the execution id (see outcome.go), so
// reading needs no memory that grows with the log. Pages are found through an
// index that is derived from the chains (see segment.go). The chain's head is also
// kept in the data folder, so that removing the newest records shows (see head.go).
package audit

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/rs/zerolog"
	"golang.org/x/time/rate"

	"gatehouse/internal/callstatus"
	"gatehouse/internal/seal"
	"gatehouse/internal/store"
)

// ErrClosed is returned for a write after Close.
var ErrClosed = errors.New("the audit log is closed")

// Account is the account that a call ran as.
type Account struct {
	ConnectionID string `json:"connection_id"`
	Label        string `json:"label"`
	OwnerType    string `json:"owner_type"`
}

// Call is what is known of a call once it is decided.
type Call struct {
	ExecutionID, Project, Caller, Agent, Client, Action, Risk string
	Account                                                   Account
	Decision, Source, Rule, Manifest                          string
	// Arguments are raw. The log masks, cuts and digests them.
	Arguments jsontext.Value
	// Redacted, unless it is nil, is kept in their place and counts as masked.
	Redacted jsontext.Value
	// Secrets finds what must be masked within the arguments' names and values.
	Secrets Finder
	// Status and Reason are set when the call does not leave now: denied,
	// pending_approval. Otherwise the call is in flight until Finish.
	Status     callstatus.Status
	Reason     string
	ApprovedBy []string
}

// Event is something other than a call: a sign-in, or a change to an account, a
// token or the manifest. Detail must hold no secret of Gatehouse's own. Text that
// others wrote may be in it, and is masked.
type Event struct {
	Kind, Project, Actor, Client string
	Detail                       map[string]string
}

// NewID returns an execution id: 128 random bits as letters and digits.
func NewID() string { return rand.Text() }

// Log is safe for concurrent use. Its locks are taken in the order listed.
type Log struct {
	store   store.Store
	key     *seal.Key
	log     zerolog.Logger
	scratch sync.Pool // of *scratch
	secrets Finder    // for the details of events
	// keeper is nil if no head is kept outside the store. ChainSuffix ends the id of each chain.
	keeper      *headKeeper
	chainSuffix string
	allowances  Allowances
	meter       *meter
	early       *rate.Limiter // for writeFloodsEarly

	flushing sync.Mutex // held while late outcomes are copied

	writing sync.Mutex // held for a commit
	chain   *chain
	block   []byte // reused between commits
	failing bool

	mu       sync.Mutex
	head     Head               // the last record committed
	commits  int64              // how many there have been
	next     *batch             // gathering callers, if any wait
	inFlight map[string]place   // by execution id
	outcomes []outcome          // waiting for the next commit
	late     []outcome          // waiting to be copied
	floods   map[floodKey]flood // refusals counted this minute
	timer    *time.Timer        // set while a flush is due
	minute   *time.Timer        // set while floods are counted
	closed   bool
}

// Open begins this process's chain, and keeps no head outside the store. ctx covers only the beginning.
func Open(ctx context.Context, s store.Store, k *seal.Key, log zerolog.Logger) (*Log, error) {
	l := newLog(s, k, log)
	previous, err := l.newestHead(ctx)
	if err == nil {
		err = l.beginChain(ctx, opening{After: previous})
	}
	if err != nil {
		return nil, fmt.Errorf("open the audit log: %w", err)
	}
	return l, nil
}

// Options say where a log keeps its head outside the store, and what it masks in events.
type Options struct {
	// Folder is the data folder, which this process must hold. With a shared store it may be
	// "", and then the head is only told to the replicas.
	Folder string
	// Shared says that replicas write to the store too. A new one has no files yet, which is no fault.
	Shared bool
	// Restored says that the store was just filled from a backup, so that every head kept until now is void.
	Restored   bool
	Secrets    Finder
	Allowances Allowances
}

// OpenWithHead is Open for a log whose head is kept outside the store. It opens one that
// has lost records or its head too, and Verify reports that from then on.
func OpenWithHead(ctx context.Context, s store.Store, k *seal.Key, log zerolog.Logger, opts Options) (*Log, error) {
	l := newLog(s, k, log)
	l.secrets = opts.Secrets
	l.allowances = opts.Allowances.orDefaults()
	if err := l.beginKeeping(ctx, opts); err != nil {
		return nil, fmt.Errorf("open the audit log: %w", err)
	}
	return l, nil
}

func newLog(s store.Store, k *seal.Key, log zerolog.Logger) *Log {
	l := &Log{store: s, key: k, log: log, inFlight: map[string]place{}, floods: map[floodKey]flood{}}
	l.allowances = Allowances{}.orDefaults()
	l.meter = &meter{store: s, key: k, spent: map[payer]*spending{}}
	l.early = rate.NewLimiter(rate.Every(time.Second), earlyWrites)
	l.scratch.New = func() any { return newScratch(k) }
	return l
}

// Close puts all that is queued on disk. Call it before closing the store.
func (l *Log) Close() error {
	l.mu.Lock()
	closed := l.closed
	l.closed = true
	for _, t := range []*time.Timer{l.timer, l.minute} {
		if t != nil {
			t.Stop()
		}
	}
	l.mu.Unlock()
	if closed {
		return nil
	}
	l.meter.close()
	err := errors.Join(l.writeFloods(urgently()), l.flush(), l.sync())
	if l.keeper != nil {
		err = errors.Join(err, l.keeper.close())
	}
	return err
}

// Record returns once the call's record is committed, and if durable, on disk.
// Concurrent calls share one commit. After an error the call must not leave.
// A durable record is never without its arguments: past its caller's [Allowances] it is refused with ErrAllowance.
func (l *Log) Record(c *Call, durable bool) error {
	s := l.scratch.Get().(*scratch)
	defer l.scratch.Put(s)
	e := s.entryOf(c)
	var flight string
	if e.Status == "" || e.Status == callstatus.Running {
		e.Status = ""
		flight = e.ExecutionID
	}
	s.fields = e.appendFields(s.fields[:0], false)
	if !l.charge(&e, len(s.fields), durable) {
		e.abridge(len(c.Arguments))
		if durable && e.ArgumentsOmitted {
			return ErrAllowance
		}
		s.fields = e.appendFields(s.fields[:0], false)
	}
	b, err := l.commit(record{fields: s.fields, flight: flight})
	if err != nil || !durable {
		return err
	}
	err = l.syncBatch(b)
	if err != nil && flight != "" {
		l.Finish(Outcome{ExecutionID: flight, Project: c.Project, Status: callstatus.Error, Reason: "audit_unavailable"})
	}
	return err
}

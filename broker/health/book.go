// Package health remembers what calls and listings have shown: whether an account's credential
// is accepted, and whether its connector can be reached. It never keeps a call from being
// made, and must not know of callers or rules. Several people may read what it stores, so it
// stores no text of a downstream's.
package health

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/rs/zerolog"

	"gatehouse/internal/store"
)

// A State is what is known of an account or a connector.
type State string

// The states.
const (
	// Working means that the latest evidence is good.
	Working State = "working"
	// Untried means that nothing has shown yet whether calls will be accepted.
	Untried State = "untried"
	// Failing means that the credential was refused, or that the connector could not be reached.
	Failing State = "failing"
)

const (
	kind = "health"
	// writeTimeout is how long a call's result waits for a change of state to be stored.
	writeTimeout = 5 * time.Second
)

// A Subject names the two records that bear on one account.
type Subject struct {
	// Account is the key of the credential's record. Route is the key of the
	// record of reaching the connector, which its accounts may share.
	Account, Route string
	// Revision stands for the credential, and Settings for where and how it is sent.
	// A record that was made under another revision or other settings does not count.
	Revision, Settings string
}

// A record is the latest evidence about a credential or a route. It is written when that changes, and not for each call.
type record struct {
	Revision string `json:"revision,omitempty"`
	Settings string `json:"settings"`
	// Fault is "" for a credential that was accepted.
	Fault fault `json:"fault,omitempty"`
	// Cause is an HTTP status or the transport's own error, or "".
	Cause string    `json:"cause,omitempty"`
	Since time.Time `json:"since"`
	// Refused holds the digests of the actions that have been refused, oldest first. It outlasts
	// the fault and the credential, because it shows which actions need a credential.
	Refused []string `json:"refused,omitempty"`
	// Action is the name of an action that was refused, unless the name is a downstream's own text.
	Action string `json:"action,omitempty"`
}

// A Book holds the health of all accounts. It keeps a copy in memory, so reading does no I/O.
type Book struct {
	records *store.Mirror[record]
	log     zerolog.Logger
	// writing holds a *sync.Mutex for each key, so that a change that many calls find at once is written once.
	writing sync.Map
}

// Open loads the records, and follows changes to them until Close.
func Open(ctx context.Context, s store.Store, log zerolog.Logger) (*Book, error) {
	records, err := store.NewMirror[record](ctx, s, kind)
	if err != nil {
		return nil, err
	}
	return &Book{records: records, log: log}, nil
}

// Close stops following the store.
func (b *Book) Close() { b.records.Close() }

// Forget drops the record of an account that is gone.
func (b *Book) Forget(ctx context.Context, account string) error {
	b.writing.Delete(account)
	return b.records.Delete(ctx, account)
}

// A Report is the health of one account.
type Report struct {
	State State
	// Problem says what went wrong while State is Failing, and Since when that began.
	Problem string
	Since   time.Time
	// NeedsCredential is set where another credential would fix the problem.
	NeedsCredential bool
}

// Report returns what is known of an account, without I/O.
func (b *Book) Report(s Subject) Report {
	credential := b.credential(s)
	// A connector that cannot be reached is reported first, since no credential can work until it can.
	for _, r := range []*record{b.route(s), credential} {
		if r == nil || r.Fault == "" {
			continue
		}
		problem := r.Fault.sentence()
		if r.Cause != "" {
			problem += " (" + r.Cause + ")"
		}
		problem += " on " + r.Since.UTC().Format("2 Jan 2006 at 15:04 UTC") + r.remedy()
		return Report{State: Failing, Problem: problem, Since: r.Since, NeedsCredential: r.Fault.isRefusal()}
	}
	if credential == nil {
		return Report{State: Untried}
	}
	return Report{State: Working, Since: credential.Since}
}

// ListingRefused reports whether the connector would not list its actions for the account.
func (b *Book) ListingRefused(s Subject) bool {
	r := b.credential(s)
	return r != nil && r.Fault == refusedListing
}

// credential returns the record of the subject's credential, or nil if it has not been tried.
func (b *Book) credential(s Subject) *record { return b.lookup(s.Account, s.Revision, s.Settings) }

// route returns the record of a failure to reach the subject's connector, or nil if there is none.
func (b *Book) route(s Subject) *record { return b.lookup(s.Route, "", s.Settings) }

// lookup returns the record under key, or nil if there is none for that revision and those settings.
func (b *Book) lookup(key, revision, settings string) *record {
	r, ok := b.records.Lookup(key)
	if !ok || r.Revision != revision || r.Settings != settings {
		return nil
	}
	return r
}

// write stores a record, or with nil removes it, unless that would change nothing.
// A failure is only logged: the call has been made, and the next one tries again.
func (b *Book) write(key string, next *record) {
	entry, _ := b.writing.LoadOrStore(key, new(sync.Mutex))
	mutex := entry.(*sync.Mutex)
	ctx, cancel := context.WithTimeout(context.Background(), writeTimeout)
	defer cancel()
	mutex.Lock()
	defer mutex.Unlock()
	var err error
	_, exists := b.records.Lookup(key)
	switch {
	case next == nil && exists:
		err = b.records.Delete(ctx, key)
	case next != nil && !b.alreadyHas(key, next):
		_, err = b.records.Update(ctx, key, func(row *store.Row[record]) error {
			row.Value = next.mergedWith(row.Value)
			return nil
		})
	}
	if err != nil {
		b.log.Error().Err(err).Str("key", key).Msg("could not store a change in an account's health")
	}
}

// alreadyHas reports whether writing r, which names at most one refused action, would change nothing.
func (b *Book) alreadyHas(key string, r *record) bool {
	stored := b.lookup(key, r.Revision, r.Settings)
	if stored == nil || stored.Fault != r.Fault {
		return false
	}
	return len(r.Refused) == 0 || slices.Contains(stored.Refused, r.Refused[0])
}

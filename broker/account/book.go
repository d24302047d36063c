package account

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"iter"
	"slices"
	"strings"
	"sync/atomic"
	"unicode"
	"unicode/utf8"

	"github.com/go-json-experiment/json"

	"gatehouse/internal/rawjson"
	"gatehouse/internal/seal"
	"gatehouse/internal/store"
	"gatehouse/policy"
)

const (
	idPrefix       = "conn_"
	maxLabelLength = 64
	maxPerScope    = 200
)

// ErrGone means that the account has been revoked.
var ErrGone = errors.New("the account no longer exists")

// An InputError is a label or a secret that cannot be used. It names the mend.
type InputError string

func (e InputError) Error() string { return string(e) }

// A Scope is one owner's accounts at one connector. Labels are unique within it,
// and it has one default at most. It is stored as one record, so both always hold.
type Scope struct {
	Project, Connector string
	// Owner is a person's id, or "" for the project.
	Owner string
}

func (s Scope) key() string { return s.Project + "/" + s.Connector + "/" + s.Owner }

// A Book holds the stored accounts, all in memory.
type Book struct {
	key    *seal.Key
	scopes *store.Mirror[[]*Account]

	withdrawals atomic.Int64
	findings    findings
}

// Kind is the kind of the records that hold accounts.
const Kind = "accounts"

// Open loads the accounts. Changed is called after any of them has changed, and must be brief.
func Open(ctx context.Context, s store.Store, key *seal.Key, changed func()) (*Book, error) {
	scopes, err := store.NewMirror[[]*Account](ctx, s, Kind)
	if err != nil {
		return nil, err
	}
	b := &Book{key: key, scopes: scopes}
	scopes.Observe(func(key string, old, now *[]*Account) {
		if onlyRenewed(old, now) {
			return
		}
		b.findings.forgetRemoved(old, now)
		// A project's first account takes the place of the implicit one.
		if shared := strings.HasSuffix(key, "/"); old != nil || shared {
			b.withdrawals.Add(1)
		}
		changed()
	})
	return b, nil
}

// Withdrawals counts the changes that may have taken an account or a credential out of use.
func (b *Book) Withdrawals() int64 { return b.withdrawals.Load() }

// Close stops following the store.
func (b *Book) Close() { b.scopes.Close() }

// In returns a scope's accounts without I/O. The slice is shared.
func (b *Book) In(s Scope) []*Account {
	if accounts, ok := b.scopes.Lookup(s.key()); ok {
		return *accounts
	}
	return nil
}

// All yields every stored account with its scope.
func (b *Book) All() iter.Seq2[Scope, *Account] {
	return func(yield func(Scope, *Account) bool) {
		for key, accounts := range b.scopes.All() {
			parts := strings.SplitN(key, "/", 3)
			for _, a := range *accounts {
				if !yield(Scope{parts[0], parts[1], parts[2]}, a) {
					return
				}
			}
		}
	}
}

// ScopesAt returns the scopes that have accounts at a connector, which need not be in the manifest.
func (b *Book) ScopesAt(project, connector string) []Scope {
	var scopes []Scope
	prefix := Scope{Project: project, Connector: connector}.key()
	for key, accounts := range b.scopes.All() {
		if owner, ok := strings.CutPrefix(key, prefix); ok && len(*accounts) > 0 {
			scopes = append(scopes, Scope{project, connector, owner})
		}
	}
	return scopes
}

// A Change lists the settings to change. Nil leaves one as it is.
type Change struct {
	Label    *string        `json:"label,omitzero"`
	Default  *bool          `json:"default,omitzero"`
	Audience *policy.People `json:"audience,omitzero"`
}

// Change applies a change to one account.
func (b *Book) Change(ctx context.Context, s Scope, id string, c Change) (*Account, error) {
	return b.update(ctx, s, id, func(a *Account, all *[]*Account) error {
		if c.Label != nil {
			if err := CheckLabel(*c.Label); err != nil {
				return err
			}
			if other := labelled(*all, *c.Label); other != nil && other != a {
				return InputError(fmt.Sprintf("another account is labelled %q: choose a different label", other.Label))
			}
			a.Label = *c.Label
		}
		if c.Default != nil {
			for _, other := range *all {
				other.Default = other.Default && !*c.Default
			}
			a.Default = *c.Default
		}
		if c.Audience != nil {
			if a.OwnerType == Member {
				return InputError("a personal account cannot be shared: connect a project account for that")
			}
			a.Audience = *c.Audience
		}
		return nil
	})
}

// Revoke removes an account and its credential, and returns it as it last was.
func (b *Book) Revoke(ctx context.Context, s Scope, id string) (*Account, error) {
	return b.update(ctx, s, id, func(a *Account, all *[]*Account) error {
		*all = slices.DeleteFunc(*all, func(other *Account) bool { return other == a })
		return nil
	})
}

// Take removes all of a scope's accounts with their credentials, and returns them as they last were.
func (b *Book) Take(ctx context.Context, s Scope) ([]*Account, error) {
	accounts, err := b.scopes.Take(ctx, s.key())
	if errors.Is(err, store.ErrNotFound) {
		return nil, nil
	}
	return accounts, err
}

// CatchUp returns once the book shows what other replicas have stored so far.
func (b *Book) CatchUp(ctx context.Context) error { return b.scopes.CatchUp(ctx) }

// Erase lapses every account in a scope and destroys its credential. The accounts
// keep their ids and settings, so nothing is substituted for them.
func (b *Book) Erase(ctx context.Context, s Scope, why string) ([]*Account, error) {
	return b.scopes.Update(ctx, s.key(), func(row *store.Row[[]*Account]) error {
		for _, a := range row.Value {
			a.Lapsed, a.Revision, a.Sealed = why, rand.Text()[:16], b.Seal(a, Secret{})
		}
		return nil
	})
}

func (b *Book) update(ctx context.Context, s Scope, id string, f func(*Account, *[]*Account) error) (changed *Account, err error) {
	_, err = b.scopes.Update(ctx, s.key(), func(row *store.Row[[]*Account]) error {
		i := slices.IndexFunc(row.Value, func(a *Account) bool { return a.ID == id })
		if i < 0 {
			return ErrGone
		}
		changed = row.Value[i]
		return f(changed, &row.Value)
	})
	return changed, err
}

func labelled(accounts []*Account, label string) *Account {
	for _, a := range accounts {
		if strings.EqualFold(a.Label, label) {
			return a
		}
	}
	return nil
}

// CheckLabel refuses a label that could be mistaken for another selector, or that does not print.
func CheckLabel(label string) error {
	switch lower := strings.ToLower(label); {
	case label == "" || label != strings.TrimSpace(label) || utf8.RuneCountInString(label) > maxLabelLength:
		return InputError(fmt.Sprintf("a label has 1 to %d characters, with no space at either end", maxLabelLength))
	case !utf8.ValidString(label) || strings.ContainsFunc(label, func(r rune) bool { return !unicode.IsPrint(r) }):
		return InputError("a label cannot hold line breaks or invisible characters")
	case lower == "me" || lower == Project || strings.HasPrefix(lower, idPrefix):
		return InputError(fmt.Sprintf("%q already selects accounts in a call: choose a different label", label))
	}
	return nil
}

// Seal seals a secret for one account at its address.
func (b *Book) Seal(a *Account, s Secret) []byte {
	return b.key.Seal(rawjson.Marshal(s), sealContext(a))
}

// Secret opens an account's credential.
func (b *Book) Secret(a *Account) (s Secret, err error) {
	plain, err := b.key.Open(a.Sealed, sealContext(a))
	if err != nil {
		return s, fmt.Errorf("opening the account's credential: %w", err)
	}
	return s, json.Unmarshal(plain, &s)
}

func sealContext(a *Account) string { return "account " + a.ID + " " + a.Owner + " " + a.Address }

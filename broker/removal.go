package broker

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"sync"

	"gatehouse/broker/account"
	"gatehouse/internal/errkind"
	"gatehouse/policy"
)

// revocationsAtOnce bounds the requests that erasing a connector's accounts has out at issuers and vendors.
const revocationsAtOnce = 16

// These say why a credential cannot be revoked from here.
var (
	errOnlyAtService = errors.New("its key or password can be revoked only at the service")
	errErasedEarlier = errors.New("its credential was erased earlier, and may still work at the service")
)

// StoredAccounts counts the accounts that are stored for a connector, which need not be in the manifest.
type StoredAccounts struct {
	Count int `json:"count"`
	// OfOthers counts the personal accounts of other people than the caller.
	OfOthers int `json:"of_others"`
}

// An ErasedAccount is gone from the store.
type ErasedAccount struct {
	account.Ref `json:",inline"`
	// NotRevoked says why its credential may still work where it was issued, or is "".
	NotRevoked string `json:"not_revoked,omitempty"`
}

// StoredAccounts says what EraseAccounts would erase. It is for admins.
func (b *Broker) StoredAccounts(ctx context.Context, admin *policy.Caller, projectName, slug string) (StoredAccounts, error) {
	var stored StoredAccounts
	p, err := b.openAsAdmin(admin, projectName, "count everyone's accounts")
	if err != nil {
		return stored, err
	}
	if err := b.accounts.CatchUp(ctx); err != nil {
		return stored, err
	}
	for _, scope := range b.accounts.ScopesAt(p.Project, slug) {
		n := len(b.accounts.In(scope))
		stored.Count += n
		if scope.Owner != "" && scope.Owner != admin.User {
			stored.OfOthers += n
		}
	}
	return stored, nil
}

// EraseAccounts erases everyone's accounts and the catalogues of a connector that has been removed,
// and revokes what can be revoked. Hash names the manifest without it, which every replica must have in force.
func (b *Broker) EraseAccounts(ctx context.Context, admin *policy.Caller, project, slug, hash string) ([]ErasedAccount, error) {
	p, err := b.openAsAdmin(admin, project, "erase a removed connector's accounts")
	if err != nil {
		return nil, err
	}
	// Once an account is out of the store, nothing else could revoke it.
	ctx = context.WithoutCancel(ctx)
	b.pruneLines() // an open one could store its catalogue again
	last, taken, err := b.takeAccounts(ctx, p.Project, slug, hash)
	scopeOf := func(a *account.Account) account.Scope {
		return account.Scope{Project: p.Project, Connector: slug, Owner: a.Owner}
	}
	for _, a := range taken {
		b.accountEvent("account_revoked", admin, scopeOf(a), a)
		err = errors.Join(err, b.health.Forget(ctx, lineKey{scope: scopeOf(a), account: a.ID}.stored()))
	}
	erased := make([]ErasedAccount, len(taken))
	turns := make(chan struct{}, revocationsAtOnce)
	var revoking sync.WaitGroup
	for i, a := range taken {
		erased[i].Ref = a.Ref()
		turns <- struct{}{}
		revoking.Go(func() {
			defer func() { <-turns }()
			if err := b.revokeAtSource(ctx, p, last, a); err != nil {
				erased[i].NotRevoked = err.Error()
				detail := accountDetail(scopeOf(a), a)
				detail["reason"] = err.Error()
				b.event("credential_not_revoked", p.Project, admin.Name(), detail)
			}
		})
	}
	revoking.Wait()
	return erased, err
}

// takeAccounts removes a connector's accounts and catalogues from the store, while no manifest can bring it back. It returns
// the connector as it last was, or nil if that is not known, and the accounts that were removed, even with an error.
func (b *Broker) takeAccounts(ctx context.Context, projectName, slug, hash string) (*connector, []*account.Account, error) {
	b.loading.Lock()
	defer b.loading.Unlock()
	p := b.project(projectName)
	if err := b.checkRemoved(ctx, p, slug, hash); err != nil {
		return nil, nil, err
	}
	if err := b.accounts.CatchUp(ctx); err != nil {
		return nil, nil, err
	}
	last := p.removed[slug]
	var taken []*account.Account
	for _, scope := range b.accounts.ScopesAt(projectName, slug) {
		accounts, err := b.accounts.Take(ctx, scope)
		if err != nil {
			return last, taken, fmt.Errorf("erasing the accounts at %s: %w", slug, err)
		}
		taken = append(taken, accounts...)
	}
	delete(p.removed, slug)
	key := projectName + "/" + slug
	return last, taken, errors.Join(b.library.ForgetConnector(ctx, key), b.bindings.Delete(ctx, key), b.health.Forget(ctx, key))
}

func (b *Broker) checkRemoved(ctx context.Context, p *project, slug, hash string) error {
	switch {
	case p.Connector(slug) != nil:
		return errkind.Errorf(errkind.ErrConflict, "the manifest in force still has the connector %.128s", slug)
	case p.Hash != hash:
		return errkind.Errorf(errkind.ErrConflict, "the manifest in force is another one")
	case b.opts.Fleet == nil:
		return nil
	}
	differ, err := b.opts.Fleet.Differ(ctx, p.Project, hash)
	if differ {
		return errkind.Errorf(errkind.ErrConflict, "another replica runs another manifest, and may still use them")
	}
	return err
}

// revokeAtSource ends an account's credential where it was issued. C is its connector, or nil if that is not known.
func (b *Broker) revokeAtSource(ctx context.Context, p *project, c *connector, a *account.Account) error {
	switch secret := b.secretOf(a); {
	case secret.Login != nil:
		return b.revokeLoginAt(ctx, p, c, a)
	case secret.Remote.User != "":
		return b.unlinkAt(ctx, c, a)
	case secret.Value != "":
		return errOnlyAtService
	}
	return errErasedEarlier
}

// removedSince returns the connectors that have left a project and still have accounts, as they
// last were. Revoking an account needs its connector's settings. Before is nil for a new project.
func (b *Broker) removedSince(before *project, now *setup) map[string]*connector {
	removed := map[string]*connector{}
	if before == nil {
		return removed
	}
	maps.Copy(removed, before.removed)
	for _, written := range before.Connectors {
		if now.Connector(written.Slug) != nil {
			continue
		}
		c := before.bySlug[written.Slug]
		if c == nil { // it was disabled
			c = b.newConnector(before.setup, written, nil)
		}
		removed[written.Slug] = c
	}
	maps.DeleteFunc(removed, func(slug string, _ *connector) bool {
		return now.Connector(slug) != nil || len(b.accounts.ScopesAt(now.Project, slug)) == 0
	})
	return removed
}

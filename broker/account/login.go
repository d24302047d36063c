package account

import (
	"context"
	"errors"
	"reflect"
	"slices"

	"gatehouse/tools"
	"gatehouse/tools/oauth"
)

// Keeper returns what stores the changes to an account's login, until the account is revoked or given another
// credential. Those changes leave its Revision alone, so connections and pending approvals outlast a refresh.
func (b *Book) Keeper(s Scope, of *Account) oauth.UpdateFunc {
	id := of.ID
	revision := of.Revision
	return func(ctx context.Context, change func(*oauth.Login) error) error {
		_, err := b.update(ctx, s, id, func(a *Account, _ *[]*Account) error {
			if a.Revision != revision {
				return tools.ErrWithdrawn
			}
			secret, err := b.Secret(a)
			if err != nil {
				return err
			}
			if secret.Login == nil {
				return tools.ErrWithdrawn
			}
			secret.Login.Lapsed = a.Lapsed
			if err := change(secret.Login); err != nil {
				return err
			}
			a.Lapsed = secret.Login.Lapsed
			a.Sealed = b.Seal(a, secret)
			return nil
		})
		if errors.Is(err, ErrGone) {
			return tools.ErrWithdrawn
		}
		return err
	}
}

// onlyRenewed reports whether two versions of a scope differ in nothing but their tokens.
func onlyRenewed(old, now *[]*Account) bool {
	if old == nil || now == nil {
		return false
	}
	return slices.EqualFunc(*old, *now, func(before, after *Account) bool {
		renewed := *before
		renewed.Sealed = after.Sealed
		return reflect.DeepEqual(&renewed, after)
	})
}

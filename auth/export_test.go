package auth

import (
	"context"

	"gatehouse/auth/internal/secrets"
)

// Weaken gives a person a new password that is cheap to guess at and matches nothing.
func (p *Passwords) Weaken(ctx context.Context, id string) error {
	_, err := p.users.change(ctx, id, func(u *user) error {
		u.Password = &passwordHash{MemoryKiB: 8, Passes: 1, Salt: secrets.NewID()}
		return nil
	})
	return err
}

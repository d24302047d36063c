package auth

import (
	"context"
	"errors"
	"fmt"
	"net/mail"
	"strings"
	"time"

	"gatehouse/internal/errkind"
	"gatehouse/internal/store"
	"gatehouse/internal/visible"
)

const maxEmail = 254

func foldEmail(email string) string { return strings.ToLower(strings.TrimSpace(email)) }

// parseEmail returns an address as it is kept. The lengths must agree, so that a
// look-alike which folds to ASCII (the Kelvin sign) cannot take someone's name.
func parseEmail(typed string) (string, error) {
	email := foldEmail(typed)
	a, err := mail.ParseAddress(email)
	if err != nil || a.Address != email || len(email) > maxEmail || len(email) != len(strings.TrimSpace(typed)) ||
		visible.Text(email) != email {
		return "", errkind.Errorf(errkind.ErrInvalid, "that is not an email address: write it as name@example.com")
	}
	return email, nil
}

// claim is the right to an email. It holds while its person has that email, and
// for claimGrace after it was made, which covers the write that gives it to them.
type claim struct {
	User string    `json:"user"`
	Made time.Time `json:"made,omitzero"`
}

const claimGrace = time.Minute

func (s *Service) claimEmail(ctx context.Context, id, email string) error {
	if u, ok := s.users.Lookup(id); ok && u.Email == email {
		return nil
	}
	_, err := s.emails.Update(ctx, email, func(row *store.Row[claim]) error {
		if row.Exists && row.Value.User != id {
			holder, err := s.users.Get(ctx, row.Value.User)
			if err != nil && !errors.Is(err, store.ErrNotFound) {
				return err
			}
			if holder.Email == email || time.Since(row.Value.Made) < claimGrace {
				return errkind.Errorf(errkind.ErrInvalid, "%s already belongs to someone else here: they can sign in", email)
			}
		}
		row.Value = claim{id, time.Now().UTC()}
		return nil
	})
	return err
}

// releaseEmail ends a claim's grace. A rival with the same id and email keeps the claim.
func (s *Service) releaseEmail(ctx context.Context, id, email string) error {
	_, err := s.emails.Update(ctx, email, func(row *store.Row[claim]) error {
		if row.Value.User == id {
			row.Value.Made = time.Time{}
		}
		return nil
	})
	return err
}

// userByEmail returns nil if nobody has that email.
func (s *Service) userByEmail(ctx context.Context, email string) (*user, error) {
	held, err := s.emails.Get(ctx, email)
	if err != nil && !errors.Is(err, store.ErrNotFound) {
		return nil, fmt.Errorf("looking up an email: %w", err)
	}
	if u, ok := s.users.Lookup(held.User); ok && u.Email == email {
		return u, nil
	}
	return nil, nil
}

package auth

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"gatehouse/internal/errkind"
	"gatehouse/internal/store"
	"gatehouse/policy"
)

// SetupPath is the page that the one-time owner link opens.
const SetupPath = "/setup"

const (
	setupTTL     = 24 * time.Hour
	setupPurpose = "auth.setup"
)

// HasOwner reports whether the server has been set up.
func (s *Service) HasOwner() bool {
	_, ok := s.users.Lookup(ownerID)
	return ok
}

// EnsureOwner gives a server with no owner the means to get one: it creates the
// owner from email and password, or without them returns a link that does. It
// never changes an owner that exists.
func (s *Service) EnsureOwner(ctx context.Context, email, password string) (setupURL string, err error) {
	// A value read from a secret file often ends in a line break.
	password = strings.TrimRight(password, "\r\n")
	switch {
	case s.HasOwner():
		return "", nil
	case email == "" && password == "":
		token, err := signTicket(s, setupPurpose, newID(), setupTTL)
		if err != nil {
			return "", fmt.Errorf("making the setup link: %w", err)
		}
		return s.opts.PublicURL + SetupPath + "?token=" + token, nil
	case email == "" || password == "":
		return "", errkind.Errorf(
			errkind.ErrInvalid,
			"set both GATEHOUSE_OWNER_EMAIL and GATEHOUSE_OWNER_PASSWORD, or neither to get a setup link",
		)
	}
	// A conflict means that another process got there first.
	if _, err := s.createOwner(ctx, email, password); err != nil && !errors.Is(err, store.ErrConflict) {
		return "", fmt.Errorf("creating the owner from GATEHOUSE_OWNER_EMAIL and GATEHOUSE_OWNER_PASSWORD: %w", err)
	}
	return "", nil
}

func errHasOwner() error {
	return errkind.Errorf(errkind.ErrForbidden, "this Gatehouse already has an owner, so the setup link no longer works: sign in instead")
}

// CheckSetup says why the token from a setup link cannot create the owner, if it cannot.
func (s *Service) CheckSetup(token string) error {
	if s.HasOwner() {
		return errHasOwner()
	}
	if _, ok := openTicket[string](s, setupPurpose, token); !ok {
		return errkind.Errorf(
			errkind.ErrForbidden,
			"this setup link is incomplete or has expired: copy the whole link from the server's output, or restart the server to print a new one",
		)
	}
	return nil
}

// Setup creates the owner with the token from a setup link, and signs them in.
func (s *Service) Setup(ctx context.Context, token, email, password string) (*Session, error) {
	if err := s.CheckSetup(token); err != nil {
		return nil, err
	}
	u, err := s.createOwner(ctx, email, password)
	if errors.Is(err, store.ErrConflict) {
		return nil, errHasOwner()
	}
	if err != nil {
		return nil, err
	}
	return s.startSession(ctx, u)
}

// createOwner returns store.ErrConflict if there is one.
func (s *Service) createOwner(ctx context.Context, email, password string) (*user, error) {
	email, err := parseEmail(email)
	if err != nil {
		return nil, err
	}
	hashed, err := s.hashPassword(ctx, password)
	if err != nil {
		return nil, err
	}
	u, err := s.changeUser(ctx, ownerID, email, func(u *user) error {
		if u.ID != "" {
			return store.ErrConflict
		}
		*u = user{ID: ownerID, Password: hashed, Created: time.Now().UTC()}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return u, s.userEvent("user_created", u.caller(), u)
}

// StoredOwner returns the owner, for a command that opens the store itself. Before there is
// one it has no email, and what is kept for it belongs to whoever becomes the owner.
func StoredOwner(ctx context.Context, s store.Store) (*policy.Caller, error) {
	u, err := store.NewTable[user](s, userKind).Get(ctx, ownerID)
	if err != nil && !errors.Is(err, store.ErrNotFound) {
		return nil, fmt.Errorf("reading the owner: %w", err)
	}
	u.ID = ownerID
	return u.caller(), nil
}

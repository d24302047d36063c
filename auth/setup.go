package auth

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"gatehouse/auth/internal/secrets"
	"gatehouse/internal/errkind"
	"gatehouse/internal/seal"
	"gatehouse/internal/store"
	"gatehouse/policy"
)

// SetupPath is the page that the setup link opens.
const SetupPath = "/setup"

const (
	setupTTL     = 24 * time.Hour
	setupPurpose = "auth.setup"
)

var errHasOwner = errkind.Errorf(errkind.ErrForbidden,
	"this Gatehouse already has an owner, so the setup link no longer works: sign in instead")

// Setup creates the owner, who is the first person on a server. It can do so only once.
type Setup struct {
	users     *userTable
	sessions  *Sessions
	hasher    *passwordHasher
	key       *seal.Key
	publicURL string
}

// HasOwner reports whether the server has been set up.
func (s *Setup) HasOwner() bool {
	_, ok := s.users.Lookup(ownerID)
	return ok
}

// EnsureOwner gives a server with no owner the means to get one. It creates the owner from email and
// password, or without them returns the setup link, which does. It never changes an owner that exists.
func (s *Setup) EnsureOwner(ctx context.Context, email, password string) (setupURL string, err error) {
	// A value read from a secret file often ends in a line break.
	password = strings.TrimRight(password, "\r\n")
	switch {
	case s.HasOwner():
		return "", nil
	case email == "" && password == "":
		token, err := secrets.SignTicket(s.key, setupPurpose, secrets.NewID(), setupTTL)
		if err != nil {
			return "", fmt.Errorf("making the setup link: %w", err)
		}
		return s.publicURL + SetupPath + "?token=" + token, nil
	case email == "" || password == "":
		return "", errkind.Errorf(errkind.ErrInvalid,
			"set both GATEHOUSE_OWNER_EMAIL and GATEHOUSE_OWNER_PASSWORD, or neither to get a setup link")
	}
	_, err = s.createOwner(ctx, email, password)
	// A conflict means that another process created the owner first.
	if err != nil && !errors.Is(err, store.ErrConflict) {
		return "", fmt.Errorf("creating the owner from GATEHOUSE_OWNER_EMAIL and GATEHOUSE_OWNER_PASSWORD: %w", err)
	}
	return "", nil
}

// Check says why the token from a setup link cannot create the owner, if it cannot.
func (s *Setup) Check(token string) error {
	if s.HasOwner() {
		return errHasOwner
	}
	if _, ok := secrets.OpenTicket[string](s.key, setupPurpose, token); !ok {
		return errkind.Errorf(errkind.ErrForbidden, "this setup link is incomplete or has expired: "+
			"copy the whole link from the server's output, or restart the server to print a new one")
	}
	return nil
}

// Finish creates the owner with the token from a setup link, and signs them in.
func (s *Setup) Finish(ctx context.Context, token, email, password string) (*Session, error) {
	if err := s.Check(token); err != nil {
		return nil, err
	}
	owner, err := s.createOwner(ctx, email, password)
	if errors.Is(err, store.ErrConflict) {
		return nil, errHasOwner
	}
	if err != nil {
		return nil, err
	}
	return s.sessions.start(ctx, owner)
}

// createOwner returns [store.ErrConflict] if there already is an owner.
func (s *Setup) createOwner(ctx context.Context, email, password string) (*user, error) {
	email, err := parseEmail(email)
	if err != nil {
		return nil, err
	}
	hashed, err := s.hasher.hashNew(ctx, password)
	if err != nil {
		return nil, err
	}
	owner, err := s.users.changeWithEmail(ctx, ownerID, email, func(u *user) error {
		if u.ID != "" {
			return store.ErrConflict
		}
		*u = user{ID: ownerID, Password: hashed, Created: time.Now().UTC()}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return owner, s.users.record("user_created", owner.caller(), owner)
}

// StoredOwner returns the owner, for a command that opens the store itself. Before there is an owner
// the result has no email, and what is kept for it belongs to whoever becomes the owner.
func StoredOwner(ctx context.Context, db store.Store) (*policy.Caller, error) {
	owner, err := store.NewTable[user](db, userKind).Get(ctx, ownerID)
	if err != nil && !errors.Is(err, store.ErrNotFound) {
		return nil, fmt.Errorf("reading the owner: %w", err)
	}
	owner.ID = ownerID
	return owner.caller(), nil
}

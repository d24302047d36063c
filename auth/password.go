package auth

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"runtime/debug"
	"strings"
	"unicode/utf8"

	"golang.org/x/crypto/argon2"

	"gatehouse/internal/errkind"
	"gatehouse/policy"
)

// MinPassword is the least number of characters in a password.
const MinPassword = 8

const maxPasswordBytes = 1024

// passwordHash is an argon2id hash with the settings that made it.
type passwordHash struct {
	MemoryKiB uint32 `json:"memory_kib"`
	Passes    uint32 `json:"passes"`
	Salt      string `json:"salt"`
	Sum       string `json:"sum"`
}

// blankHash has a fresh salt and matches no password. Its settings are the ones
// with the least memory among those that OWASP lists as equally strong.
func blankHash() *passwordHash {
	return &passwordHash{MemoryKiB: 7 * 1024, Passes: 5, Salt: randomHex(16)}
}

// sum hashes password with h's settings, then hands the memory back to the
// system, since it is a large part of all that the gateway uses. Call it under
// [Service.oneHashAtATime].
func (h *passwordHash) sum(password string) string {
	defer debug.FreeOSMemory()
	return base64.RawStdEncoding.EncodeToString(argon2.IDKey([]byte(password), []byte(h.Salt), h.Passes, h.MemoryKiB, 1, 32))
}

// oneHashAtATime runs f alone, so that a crowd signing in costs the memory of
// one hash and a single core.
func (s *Service) oneHashAtATime(ctx context.Context, f func() error) error {
	select {
	case s.hashing <- struct{}{}:
		defer func() { <-s.hashing }()
		return f()
	case <-ctx.Done():
		return fmt.Errorf("waiting to hash a password: %w", ctx.Err())
	}
}

func (s *Service) hashPassword(ctx context.Context, password string) (*passwordHash, error) {
	switch {
	case utf8.RuneCountInString(password) < MinPassword:
		return nil, errkind.Errorf(errkind.ErrInvalid, "the password is too short: use at least %d characters", MinPassword)
	case len(password) > maxPasswordBytes:
		return nil, errkind.Errorf(errkind.ErrInvalid, "the password is too long: use at most %d bytes", maxPasswordBytes)
	case strings.ContainsAny(password, "\r\n"):
		return nil, errkind.Errorf(
			errkind.ErrInvalid,
			"the password holds a line break, which nobody could type into the sign-in form: remove it",
		)
	}
	h := blankHash()
	return h, s.oneHashAtATime(ctx, func() error {
		h.Sum = h.sum(password)
		return nil
	})
}

// HasPassword reports whether the person signs in with one.
func (s *Service) HasPassword(person *policy.Caller) bool {
	u, ok := s.users.Lookup(person.User)
	return ok && u.Password != nil
}

// ChangePassword ends all of a person's sessions and returns a new one. Their
// clients stay connected. A wrong password counts as a failed sign-in.
func (s *Service) ChangePassword(r *http.Request, person *policy.Caller, old, password string) (*Session, error) {
	checked, err := s.checkPassword(r.Context(), s.opts.ClientAddr(r), person.Email, old)
	wrong := errkind.Errorf(errkind.ErrInvalid, "that is not your current password: type it again")
	if errors.Is(err, errkind.ErrUnauthenticated) {
		return nil, wrong
	}
	if err != nil {
		return nil, err
	}
	if err := s.admitSession(person); err != nil {
		return nil, err
	}
	return s.setPassword(r.Context(), person.User, password, "password_changed", func(u *user) error {
		if u.salt() != checked.salt() {
			return wrong
		}
		return nil
	})
}

// setPassword saves a password if allowed still holds as it is written.
func (s *Service) setPassword(ctx context.Context, id, password, event string, allowed func(*user) error) (*Session, error) {
	hashed, err := s.hashPassword(ctx, password)
	if err != nil {
		return nil, err
	}
	u, err := s.changeUser(ctx, id, "", func(u *user) error {
		if err := allowed(u); err != nil {
			return err
		}
		u.Password = hashed
		u.Invite = nil
		u.Pending = false
		return nil
	})
	if err != nil {
		return nil, err
	}
	if err := s.userEvent(event, u.caller(), u); err != nil {
		return nil, err
	}
	return s.startSession(ctx, u)
}

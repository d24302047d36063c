package auth

import (
	"context"
	"encoding/base64"
	"fmt"
	"runtime/debug"
	"strings"
	"testing"
	"unicode/utf8"

	"golang.org/x/crypto/argon2"

	"gatehouse/auth/internal/secrets"
	"gatehouse/internal/errkind"
)

// MinPassword is the least number of characters in a password.
const MinPassword = 8

const maxPasswordBytes = 1024

// weakMemoryKiB is the least memory that argon2 allows. Only tests hash with it.
const weakMemoryKiB = 8

// A passwordHash is an argon2id hash with the settings that made it.
type passwordHash struct {
	MemoryKiB uint32 `json:"memory_kib"`
	Passes    uint32 `json:"passes"`
	Salt      string `json:"salt"`
	Sum       string `json:"sum"`
}

// blankHash has a fresh salt and matches no password. Its settings are the ones
// with the least memory among those that OWASP lists as equally strong.
func blankHash() *passwordHash {
	return &passwordHash{MemoryKiB: 7 * 1024, Passes: 5, Salt: secrets.RandomHex(16)}
}

// sum hashes password with h's settings. It then hands the memory back to the system, since
// that is a large part of all that the gateway uses. Call it under [passwordHasher.inTurn].
func (h *passwordHash) sum(password string) string {
	if h.MemoryKiB > weakMemoryKiB {
		defer debug.FreeOSMemory()
	}
	const threads, sumBytes = 1, 32
	sum := argon2.IDKey([]byte(password), []byte(h.Salt), h.Passes, h.MemoryKiB, threads, sumBytes)
	return base64.RawStdEncoding.EncodeToString(sum)
}

// passwordMatches reports whether u signs in with that password. It does the same work if u is nil,
// is disabled or has no password, so that its time gives nothing away. Call it under [passwordHasher.inTurn].
func passwordMatches(u *user, password string) bool {
	stored := blankHash()
	if u != nil && u.Password != nil && !u.Disabled {
		stored = u.Password
	}
	return secrets.Equal(stored.sum(password), stored.Sum)
}

// A passwordHasher lets one password be hashed at a time, so that a crowd that
// signs in at once costs the memory of one hash and a single core.
type passwordHasher struct {
	turn chan struct{}
	// weak can be true only under `go test`.
	weak bool
}

func newPasswordHasher(weak bool) *passwordHasher {
	return &passwordHasher{turn: make(chan struct{}, 1), weak: weak && testing.Testing()}
}

// inTurn waits until no other password is being hashed, and runs work.
func (h *passwordHasher) inTurn(ctx context.Context, work func() error) error {
	select {
	case h.turn <- struct{}{}:
		defer func() { <-h.turn }()
		return work()
	case <-ctx.Done():
		return fmt.Errorf("waiting to hash a password: %w", ctx.Err())
	}
}

// hashNew checks a password that someone has just chosen, and hashes it.
func (h *passwordHasher) hashNew(ctx context.Context, password string) (*passwordHash, error) {
	switch {
	case utf8.RuneCountInString(password) < MinPassword:
		return nil, errkind.Errorf(errkind.ErrInvalid, "the password is too short: use at least %d characters", MinPassword)
	case len(password) > maxPasswordBytes:
		return nil, errkind.Errorf(errkind.ErrInvalid, "the password is too long: use at most %d bytes", maxPasswordBytes)
	case strings.ContainsAny(password, "\r\n"):
		return nil, errkind.Errorf(errkind.ErrInvalid,
			"the password holds a line break, which nobody could type into the sign-in form: remove it")
	}
	hashed := blankHash()
	if h.weak {
		hashed.MemoryKiB = weakMemoryKiB
	}
	err := h.inTurn(ctx, func() error {
		hashed.Sum = hashed.sum(password)
		return nil
	})
	return hashed, err
}

package passkey

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"slices"
	"time"

	"gatehouse/internal/store"
)

// ChallengeKind is the kind of record that holds open challenges. A backup must leave it out, so that no used one comes back.
const ChallengeKind = "auth.passkey_challenge"

// maxOpenChallenges is how many of a holder's latest challenges can be answered.
const maxOpenChallenges = 16

const errNoChallenge RefusedError = "its answer was for something else, came too late or had been used already"

// A nonce is the random part of an open challenge.
type nonce struct {
	Value   string    `json:"value"`
	Expires time.Time `json:"expires"`
}

// challenge returns what the authenticator signs. So a signature holds for one holder and one subject only.
func (n nonce) challenge(h Holder, subject string) []byte {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q %q %q %q", n.Value, h.ID, h.Epoch, subject))
	return sum[:]
}

// A challengeTable has one record of bounded size for each holder, so any replica can take an answer, and only one does.
type challengeTable struct{ *store.Table[[]nonce] }

func newChallengeTable(db store.Store) challengeTable {
	return challengeTable{store.NewTable[[]nonce](db, ChallengeKind)}
}

// open returns a new challenge on a subject.
func (t challengeTable) open(ctx context.Context, h Holder, subject string) ([]byte, error) {
	fresh := nonce{Value: rand.Text(), Expires: time.Now().Add(challengeLifetime)}
	_, err := t.Update(ctx, h.ID, func(row *store.Row[[]nonce]) error {
		row.Value = append(row.Value, fresh)
		row.Value = row.Value[max(0, len(row.Value)-maxOpenChallenges):]
		row.Expires = fresh.Expires
		return nil
	})
	if err != nil {
		return nil, fmt.Errorf("saving a passkey's challenge: %w", err)
	}
	return fresh.challenge(h, subject), nil
}

// spend ends the open challenge on a subject that a browser has answered, which is given in base64url.
// It returns errNoChallenge if there is none.
func (t challengeTable) spend(ctx context.Context, h Holder, subject, answered string) error {
	isAnswered := func(n nonce) bool {
		return time.Now().Before(n.Expires) && base64.RawURLEncoding.EncodeToString(n.challenge(h, subject)) == answered
	}
	_, err := t.Update(ctx, h.ID, func(row *store.Row[[]nonce]) error {
		i := slices.IndexFunc(row.Value, isAnswered)
		if i < 0 {
			return errNoChallenge
		}
		row.Value = slices.Delete(row.Value, i, i+1)
		return nil
	})
	return err
}

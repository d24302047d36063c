// Package passkey speaks WebAuthn: it asks browsers to make and to use passkeys, and checks their answers.
// Every answer must show that the authenticator verified its user, by a fingerprint, a face or a PIN.
//
// It stores only open challenges. It must not know who may have a passkey, where those are kept, or what one confirms.
package passkey

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"net/netip"
	"net/url"
	"strings"
	"time"

	"github.com/go-webauthn/webauthn/protocol"
	"github.com/go-webauthn/webauthn/webauthn"

	"gatehouse/internal/store"
	"gatehouse/internal/weburl"
)

// A Credential is what a server keeps of one passkey. Nothing in it is secret.
type Credential struct {
	ID []byte `json:"id"`
	// Host is the relying party ID. A passkey works only at the host for which it was made.
	Host string `json:"host"`
	// Handle is the user handle, which the authenticator may send back.
	Handle []byte `json:"handle"`
	// PublicKey is in COSE form.
	PublicKey  []byte                            `json:"public_key"`
	Transports []protocol.AuthenticatorTransport `json:"transports,omitempty"`
	// SignCount stays at zero for an authenticator that keeps no counter, as most synced passkeys do not.
	SignCount uint32 `json:"sign_count,omitzero"`
	// BackupEligible is set if the passkey can be synced. It never changes (WebAuthn Level 3, section 6.1.3).
	BackupEligible bool `json:"backup_eligible,omitzero"`
}

// A Holder is a person who has passkeys, or is making one.
type Holder struct {
	// ID never changes. Name is what their browser shows.
	ID, Name string
	// Epoch is part of each challenge, so a change to it ends the open ones.
	Epoch string
	// Credentials must all be for the party's host.
	Credentials []Credential
}

// A Party is the server as a WebAuthn relying party. It is safe for concurrent use.
type Party struct {
	origin, host string
	library      *webauthn.WebAuthn
	challenges   challengeTable
}

// NewParty returns the party at a public URL. Its error is that of [CheckURL].
func NewParty(db store.Store, publicURL string) (*Party, error) {
	if err := CheckURL(publicURL); err != nil {
		return nil, err
	}
	address, _ := url.Parse(publicURL) // CheckURL has parsed it.
	p := &Party{origin: weburl.Origin(address), host: strings.ToLower(address.Hostname()), challenges: newChallengeTable(db)}
	timeout := webauthn.TimeoutConfig{Timeout: challengeLifetime}
	var err error
	p.library, err = webauthn.New(&webauthn.Config{
		RPID:                  p.host,
		RPDisplayName:         "Gatehouse",
		RPOrigins:             []string{p.origin},
		AttestationPreference: protocol.PreferNoAttestation,
		AuthenticatorSelection: protocol.AuthenticatorSelection{
			ResidentKey:      protocol.ResidentKeyRequirementPreferred,
			UserVerification: protocol.VerificationRequired,
		},
		Timeouts: webauthn.TimeoutsConfig{Login: timeout, Registration: timeout},
	})
	if err != nil {
		return nil, fmt.Errorf("passkeys cannot be used at %s: %w", publicURL, err)
	}
	return p, nil
}

// Origin is the only origin whose pages can use the party's passkeys.
func (p *Party) Origin() string { return p.origin }

// Host is the [Credential.Host] of the party's passkeys.
func (p *Party) Host() string { return p.host }

// CheckURL says why browsers allow no passkeys at a public URL, and how to fix that. They need a domain name,
// and https unless that name is localhost (WebAuthn Level 3, section 4, "Relying Party Identifier").
func CheckURL(publicURL string) error {
	const useAName = "give the server a domain name, and its https address as --public-url"
	address, err := url.Parse(publicURL)
	if err != nil || address.Host == "" {
		return fmt.Errorf("the public URL %q is not an address such as https://gatehouse.example.com", publicURL)
	}
	host := strings.ToLower(address.Hostname())
	_, notIP := netip.ParseAddr(host)
	switch {
	case notIP == nil && weburl.IsLocalhost(host):
		local := strings.TrimSuffix(address.Scheme+"://localhost:"+address.Port(), ":")
		return fmt.Errorf("browsers allow no passkeys at an IP address such as %s: start the server with --public-url %s", publicURL, local)
	case notIP == nil:
		return fmt.Errorf("browsers allow no passkeys at an IP address such as %s: %s", publicURL, useAName)
	case host == "localhost" || strings.HasSuffix(host, ".localhost"):
		return nil
	case address.Scheme != "https":
		return fmt.Errorf("browsers allow no passkeys over plain http, as at %s: %s", publicURL, useAName)
	case protocol.ValidateRPID(host) != nil:
		return fmt.Errorf("%s is not a full domain name, which passkeys need: %s", host, useAName)
	}
	return nil
}

// handleOf returns the user handle for a new passkey. It covers the origin, because servers on
// two ports share a host, and an authenticator keeps only one passkey for a host and a handle.
func (p *Party) handleOf(h Holder) []byte {
	sum := sha256.Sum256([]byte(p.origin + " " + h.ID))
	return sum[:]
}

// A RefusedError is an answer that a browser should not have given. Its text completes "it was not accepted, because".
type RefusedError string

func (e RefusedError) Error() string { return string(e) }

// refused words one of the library's errors.
func refused(err error) error {
	if known, ok := errors.AsType[*protocol.Error](err); ok {
		return RefusedError(fmt.Sprintf("its answer failed a check (%.200s)", known.Details))
	}
	return RefusedError("its answer failed a check")
}

// challengeLifetime is how long a browser has to answer. It is the time that the specification recommends.
const challengeLifetime = 5 * time.Minute

// libraryUser is a holder as the library takes one.
type libraryUser struct {
	Holder
	handle []byte
}

func (u libraryUser) WebAuthnID() []byte          { return u.handle }
func (u libraryUser) WebAuthnName() string        { return u.Name }
func (u libraryUser) WebAuthnDisplayName() string { return u.Name }

func (u libraryUser) WebAuthnCredentials() (credentials []webauthn.Credential) {
	for _, c := range u.Credentials {
		credentials = append(credentials, webauthn.Credential{
			ID:            c.ID,
			PublicKey:     c.PublicKey,
			Transport:     c.Transports,
			Flags:         webauthn.CredentialFlags{BackupEligible: c.BackupEligible},
			Authenticator: webauthn.Authenticator{SignCount: c.SignCount},
		})
	}
	return credentials
}

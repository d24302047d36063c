package passkey

import (
	"bytes"
	"context"
	"slices"

	"github.com/go-json-experiment/json/jsontext"
	jsonv1 "github.com/go-json-experiment/json/v1"
	"github.com/go-webauthn/webauthn/protocol"
	"github.com/go-webauthn/webauthn/webauthn"
)

// This file has WebAuthn's two ceremonies. Options and answers are in the specification's JSON forms, with bytes in base64url.

const (
	// creationSubject is the subject of the challenge for a new passkey. The signed data says which ceremony it is for.
	creationSubject = "new passkey"
	// maxAnswer bounds what is parsed. A credential's id has at most 1,023 bytes, and no attestation is asked for.
	maxAnswer = 16 << 10
	// maxTransports is more than the specification defines.
	maxTransports = 8
)

const errUnreadable RefusedError = "its answer could not be read"

// CreationOptions returns the options for navigator.credentials.create. They exclude the authenticators that the holder has.
func (p *Party) CreationOptions(ctx context.Context, h Holder) (jsontext.Value, error) {
	user := libraryUser{Holder: h, handle: p.handleOf(h)}
	existing := webauthn.Credentials(user.WebAuthnCredentials()).CredentialDescriptors()
	creation, _, err := p.library.BeginRegistration(user, webauthn.WithExclusions(existing))
	if err != nil {
		return nil, err
	}
	creation.Response.Challenge, err = p.challenges.open(ctx, h, creationSubject)
	if err != nil {
		return nil, err
	}
	return jsonv1.Marshal(creation.Response)
}

// Create checks a browser's answer to CreationOptions, and returns the new passkey. A wrong answer gives a [RefusedError].
func (p *Party) Create(ctx context.Context, h Holder, answer string) (Credential, error) {
	if len(answer) > maxAnswer {
		return Credential{}, errUnreadable
	}
	parsed, err := protocol.ParseCredentialCreationResponseBytes([]byte(answer))
	if err != nil {
		return Credential{}, errUnreadable
	}
	challenge := parsed.Response.CollectedClientData.Challenge
	if err := p.challenges.spend(ctx, h, creationSubject, challenge); err != nil {
		return Credential{}, err
	}
	user := libraryUser{Holder: h, handle: p.handleOf(h)}
	session := webauthn.SessionData{
		Challenge:        challenge,
		UserID:           user.handle,
		UserVerification: protocol.VerificationRequired,
		CredParams:       webauthn.CredentialParametersDefault(),
	}
	made, err := p.library.CreateCredential(user, session, parsed)
	if err != nil {
		return Credential{}, refused(err)
	}
	return Credential{
		ID:             made.ID,
		Host:           p.host,
		Handle:         user.handle,
		PublicKey:      made.PublicKey,
		Transports:     made.Transport[:min(len(made.Transport), maxTransports)],
		SignCount:      made.Authenticator.SignCount,
		BackupEligible: made.Flags.BackupEligible,
	}, nil
}

// RequestOptions returns the options for navigator.credentials.get, with which a holder confirms a subject.
// The subject is any text that says exactly what is confirmed. The holder must have a credential.
func (p *Party) RequestOptions(ctx context.Context, h Holder, subject string) (jsontext.Value, error) {
	challenge, err := p.challenges.open(ctx, h, subject)
	if err != nil {
		return nil, err
	}
	assertion, _, err := p.library.BeginLogin(libraryUser{Holder: h}, webauthn.WithChallenge(challenge))
	if err != nil {
		return nil, err
	}
	return jsonv1.Marshal(assertion.Response)
}

// Verify checks a browser's answer to RequestOptions on the same subject, which works once. It returns the
// credential that signed, with the SignCount to store. A wrong answer gives a [RefusedError].
func (p *Party) Verify(ctx context.Context, h Holder, subject, answer string) (Credential, error) {
	if len(answer) > maxAnswer {
		return Credential{}, errUnreadable
	}
	parsed, err := protocol.ParseCredentialRequestResponseBytes([]byte(answer))
	if err != nil {
		return Credential{}, errUnreadable
	}
	i := slices.IndexFunc(h.Credentials, func(c Credential) bool { return bytes.Equal(c.ID, parsed.RawID) })
	if i < 0 {
		return Credential{}, RefusedError("it is not one of yours")
	}
	signer := h.Credentials[i]
	challenge := parsed.Response.CollectedClientData.Challenge
	if err := p.challenges.spend(ctx, h, subject, challenge); err != nil {
		return Credential{}, err
	}
	session := webauthn.SessionData{Challenge: challenge, UserID: signer.Handle, UserVerification: protocol.VerificationRequired}
	checked, err := p.library.ValidateLogin(libraryUser{Holder: h, handle: signer.Handle}, session, parsed)
	if err != nil {
		return Credential{}, refused(err)
	}
	// The specification leaves it to the server what a counter that has not risen means (Level 3, section 6.1.1).
	if checked.Authenticator.CloneWarning {
		return Credential{}, RefusedError("its counter has gone back, so it may have been copied")
	}
	signer.SignCount = checked.Authenticator.SignCount
	return signer, nil
}

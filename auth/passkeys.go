package auth

import (
	"bytes"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"gatehouse/auth/passkey"
	"gatehouse/internal/errkind"
	"gatehouse/internal/store"
	"gatehouse/policy"
)

// This file lets a person confirm something with a passkey. passkeys_enrol.go has how they get and lose one.

// PasskeysPath is the page at which people manage their own passkeys.
const PasskeysPath = "/me/passkeys"

// A Passkey describes one of a person's passkeys.
type Passkey struct {
	// ID is this server's own name for it, as the audit log has it.
	ID string `json:"id"`
	// Name is what its person called it.
	Name string `json:"name"`
	// Host is the only host at which it works.
	Host     string    `json:"host"`
	Added    time.Time `json:"added"`
	LastUsed time.Time `json:"last_used,omitzero"`
}

// A storedPasskey is part of its user's record, so that the write which resets or removes the user also ends it.
type storedPasskey struct {
	ID         string             `json:"id"`
	Name       string             `json:"name"`
	Added      time.Time          `json:"added"`
	LastUsed   time.Time          `json:"last_used,omitzero"`
	Credential passkey.Credential `json:"credential"`
}

func (u *user) describePasskeys() (described []Passkey) {
	for _, k := range u.Passkeys {
		described = append(described, Passkey{ID: k.ID, Name: k.Name, Host: k.Credential.Host, Added: k.Added, LastUsed: k.LastUsed})
	}
	return described
}

// passkeyIndex returns where u has the passkey with this id, or -1.
func (u *user) passkeyIndex(id string) int {
	return slices.IndexFunc(u.Passkeys, func(k storedPasskey) bool { return k.ID == id })
}

// Passkeys keeps people's passkeys. A passkey shows that a person is at the browser, which a session or a password does not:
// an agent that drives the browser has those too. So no step here accepts either in place of a passkey or a link.
type Passkeys struct {
	// party is nil where the public URL rules passkeys out, and problem then says why.
	party     *passkey.Party
	problem   error
	users     *userTable
	links     *store.Table[passkeyLink]
	projects  Projects
	publicURL string
}

// A PasskeyPrompt is what a page passes to the browser's WebAuthn API. It has one of Create and Get.
type PasskeyPrompt struct {
	// Origin is where the page must have been opened.
	Origin string         `json:"origin"`
	Create jsontext.Value `json:"create,omitzero"`
	Get    jsontext.Value `json:"get,omitzero"`
}

// Problem says why the public URL rules passkeys out and how to fix that, or is "".
func (p *Passkeys) Problem() string {
	if p.problem == nil {
		return ""
	}
	return p.problem.Error()
}

// Of lists the passkeys of the person with this id, oldest first.
func (p *Passkeys) Of(userID string) []Passkey {
	u, found := p.users.Lookup(userID)
	if !found {
		return nil
	}
	return u.describePasskeys()
}

// Works reports whether a passkey was made for the host that the server has now.
func (p *Passkeys) Works(k Passkey) bool { return p.party != nil && k.Host == p.party.Host() }

// CanConfirm reports whether the person with this id has a passkey that works.
func (p *Passkeys) CanConfirm(userID string) bool { return slices.ContainsFunc(p.Of(userID), p.Works) }

// Has reports, without I/O, whether a person still has the passkey with this id.
func (p *Passkeys) Has(userID, id string) bool {
	u, found := p.users.Lookup(userID)
	return found && u.passkeyIndex(id) >= 0
}

// Prompt asks a person to confirm a subject, which is any text that says exactly what they confirm.
func (p *Passkeys) Prompt(ctx context.Context, person *policy.Caller, subject string) (*PasskeyPrompt, error) {
	holder, err := p.holderWithPasskey(ctx, person)
	if err != nil {
		return nil, err
	}
	options, err := p.party.RequestOptions(ctx, holder, subject)
	if err != nil {
		return nil, err
	}
	return &PasskeyPrompt{Origin: p.party.Origin(), Get: options}, nil
}

// Verify checks the browser's answer to a Prompt on the same subject, and returns the id of the passkey. An answer works once.
func (p *Passkeys) Verify(ctx context.Context, person *policy.Caller, subject, answer string) (id string, _ error) {
	holder, err := p.holderWithPasskey(ctx, person)
	if err != nil {
		return "", err
	}
	if answer == "" {
		return "", errNoPasskeyAnswer
	}
	signer, err := p.party.Verify(ctx, holder, subject, answer)
	if err != nil {
		return "", explainRefusal(err)
	}
	_, err = p.users.change(ctx, person.User, func(u *user) error {
		i := slices.IndexFunc(u.Passkeys, func(k storedPasskey) bool { return bytes.Equal(k.Credential.ID, signer.ID) })
		if i < 0 || u.Epoch != person.Epoch {
			return errPasskeyGone
		}
		used := &u.Passkeys[i]
		used.Credential.SignCount = max(used.Credential.SignCount, signer.SignCount)
		used.LastUsed = time.Now().UTC()
		id = used.ID
		return nil
	})
	if err != nil {
		return "", err
	}
	return id, nil
}

var (
	errNoPasskeyAnswer = errkind.Errorf(errkind.ErrForbidden, "this takes your passkey, and the browser sent none, so nothing was done: "+
		"allow this page's scripts, press the button again, and follow the browser's prompt")
	errPasskeyGone = errkind.Errorf(
		errkind.ErrForbidden,
		"your sign-in or your passkeys have just changed, so nothing was done: start again",
	)
)

func explainRefusal(err error) error {
	if why, ok := errors.AsType[passkey.RefusedError](err); ok {
		return errkind.Errorf(errkind.ErrForbidden, "the passkey was not accepted, because %s. Nothing was done: try again", why)
	}
	return err
}

// holder returns a browser's person as the store has them now. Memory could still have a passkey that another replica has removed.
func (p *Passkeys) holder(ctx context.Context, person *policy.Caller) (passkey.Holder, error) {
	if person.TokenID != "" {
		return passkey.Holder{}, errkind.Errorf(errkind.ErrForbidden, "only a signed-in browser can use a passkey")
	}
	if p.problem != nil {
		return passkey.Holder{}, errkind.Errorf(errkind.ErrConflict, "this takes a passkey, but %v", p.problem)
	}
	u, err := p.users.Get(ctx, person.User)
	if errors.Is(err, store.ErrNotFound) || err == nil && u.Epoch != person.Epoch {
		return passkey.Holder{}, errPasskeyGone
	}
	return passkey.Holder{ID: u.ID, Name: u.Email, Epoch: u.Epoch, Credentials: p.working(&u)}, err
}

// holderWithPasskey is holder for a person who must have a passkey already.
func (p *Passkeys) holderWithPasskey(ctx context.Context, person *policy.Caller) (passkey.Holder, error) {
	holder, err := p.holder(ctx, person)
	if err == nil && len(holder.Credentials) == 0 {
		err = errkind.Errorf(errkind.ErrForbidden, "this takes a passkey, and you have none, so nothing was done: "+
			"get a link for your first from an admin who has one, or run `%s` on the server's machine", PasskeyLinkCommand(person.Email))
	}
	return holder, err
}

// working returns u's credentials for the host that the server has now. The party must not be nil.
func (p *Passkeys) working(u *user) (credentials []passkey.Credential) {
	for _, k := range u.Passkeys {
		if k.Credential.Host == p.party.Host() {
			credentials = append(credentials, k.Credential)
		}
	}
	return credentials
}

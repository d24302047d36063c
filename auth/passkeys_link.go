package auth

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"time"

	"gatehouse/auth/internal/secrets"
	"gatehouse/internal/errkind"
	"gatehouse/internal/store"
	"gatehouse/policy"
)

// This file has the link for a first passkey. It signs nobody in: its person needs both the link and their own session.

// passkeyLinkTTL is short, because an unused link lies in a chat or a browser's history, where an agent could find it.
const passkeyLinkTTL = time.Hour

var errDeadPasskeyLink = errkind.Errorf(errkind.ErrForbidden, "this link is for someone else, is incomplete, has expired or was used "+
	"already: check who you are signed in as, or ask for a new link")

// A PasskeyLink lets one person add their first passkey, once. It is given only when it is made.
type PasskeyLink struct {
	Email   string    `json:"email"`
	URL     string    `json:"url"`
	Expires time.Time `json:"expires"`
}

// A passkeyLink is the stored side of a person's latest link. It is kept under their id.
type passkeyLink struct {
	Hash string `json:"hash"`
	// Epoch is the person's, so the link ends when they are reset, disabled or removed.
	Epoch string `json:"epoch,omitempty"`
	// By names who made it.
	By string `json:"by"`
	// Maker is the id of the admin who made it, or "" for the server's machine.
	// The link ends with that admin's epoch, and with the passkey that they made it with.
	Maker        string `json:"maker,omitempty"`
	MakerEpoch   string `json:"maker_epoch,omitempty"`
	MakerPasskey string `json:"maker_passkey,omitempty"`
}

var plainEmail = regexp.MustCompile(`^\w[\w.+@-]*$`)

// PasskeyLinkCommand returns the command that makes a person's link, for someone to paste
// into a shell on the server's machine. An email may hold characters that the shell would act on.
func PasskeyLinkCommand(email string) string {
	if !plainEmail.MatchString(email) {
		email = "-- '" + strings.ReplaceAll(email, "'", `'\''`) + "'"
	}
	return "gatehouse users passkey " + email
}

// linkSubject covers the epoch, so that an admin's confirmation does not pass to whoever holds the sign-in after a reset.
func linkSubject(u *user) string { return "make a link for " + u.ID + " " + u.Epoch }

// PromptToMakeLink returns the prompt whose answer MakeLink takes from an admin's browser.
func (p *Passkeys) PromptToMakeLink(ctx context.Context, by *policy.Caller, email string) (*PasskeyPrompt, error) {
	u, err := p.findForLink(ctx, by, email)
	if err != nil {
		return nil, err
	}
	return p.Prompt(ctx, by, linkSubject(u))
}

// MakeLink returns a link for a person's first passkey, in place of any earlier one. Only a command on
// the server's machine can make one, or an admin's browser with its answer to PromptToMakeLink.
func (p *Passkeys) MakeLink(ctx context.Context, by *policy.Caller, email, answer string) (PasskeyLink, error) {
	u, err := p.findForLink(ctx, by, email)
	if err != nil {
		return PasskeyLink{}, err
	}
	token := secrets.FormatToken("passkey", strings.TrimPrefix(u.ID, userPrefix), secrets.New())
	stored := passkeyLink{Hash: secrets.Hash(token), Epoch: u.Epoch, By: by.Name()}
	if by.TokenID != policy.LocalTokenID {
		stored.Maker = by.User
		stored.MakerEpoch = by.Epoch
		stored.MakerPasskey, err = p.Verify(ctx, by, linkSubject(u), answer)
		if err != nil {
			return PasskeyLink{}, err
		}
	}
	link := PasskeyLink{Email: u.Email, URL: p.publicURL + PasskeysPath + "?token=" + token, Expires: time.Now().UTC().Add(passkeyLinkTTL)}
	_, err = p.links.Update(ctx, u.ID, func(row *store.Row[passkeyLink]) error {
		row.Value = stored
		row.Expires = link.Expires
		return nil
	})
	if err != nil {
		return PasskeyLink{}, fmt.Errorf("saving a link for a passkey: %w", err)
	}
	if err := p.users.recordPasskey("passkey_link_made", by, u, map[string]string{"confirmed_with": stored.MakerPasskey}); err != nil {
		return PasskeyLink{}, err
	}
	return link, nil
}

// findForLink returns the user with an email, if they can be given a link and by may ask for it.
func (p *Passkeys) findForLink(ctx context.Context, by *policy.Caller, email string) (*user, error) {
	u, err := findPerson(ctx, p.users, p.projects, by, email)
	if err != nil {
		return nil, err
	}
	if by.UsesRemoteToken() {
		return nil, errkind.Errorf(errkind.ErrForbidden, "a token cannot make a link for a passkey: "+
			"do it with a passkey of your own at %s, or run `gatehouse users passkey` on the server's machine", p.publicURL+PeoplePath)
	}
	if err := p.projects.checkMayChange(by, u); err != nil {
		return nil, err
	}
	switch {
	case p.problem != nil:
		return nil, errkind.Errorf(errkind.ErrConflict, "%v", p.problem)
	case u.Disabled:
		return nil, errkind.Errorf(errkind.ErrInvalid, "%s is disabled: enable them first", u.Email)
	case len(p.working(u)) > 0:
		return nil, errkind.Errorf(errkind.ErrInvalid, "%s has a passkey, with which they can add another at %s: "+
			"if it is lost, reset them first, on their page or with `gatehouse users reset`", u.Email, p.publicURL+PasskeysPath)
	}
	return u, nil
}

// CheckLink says why the token from a link cannot give this person a passkey, if it cannot.
func (p *Passkeys) CheckLink(ctx context.Context, person *policy.Caller, token string) error {
	link, err := p.links.Get(ctx, person.User)
	if err != nil {
		return deadIfMissing(err)
	}
	return p.checkStoredLink(ctx, link, person, token)
}

// spendLink ends a person's link, and returns who made it. Of several requests with its token, only one succeeds.
func (p *Passkeys) spendLink(ctx context.Context, person *policy.Caller, token string) (by string, _ error) {
	link, err := p.links.Take(ctx, person.User)
	if err != nil {
		return "", deadIfMissing(err)
	}
	return link.By, p.checkStoredLink(ctx, link, person, token)
}

func (p *Passkeys) checkStoredLink(ctx context.Context, link passkeyLink, person *policy.Caller, token string) error {
	if !secrets.Equal(link.Hash, secrets.Hash(token)) || link.Epoch != person.Epoch {
		return errDeadPasskeyLink
	}
	if link.Maker == "" {
		return nil
	}
	maker, err := p.users.Get(ctx, link.Maker)
	if err != nil {
		return deadIfMissing(err)
	}
	if maker.Epoch != link.MakerEpoch || maker.passkeyIndex(link.MakerPasskey) < 0 {
		return errDeadPasskeyLink
	}
	return nil
}

func deadIfMissing(err error) error {
	if errors.Is(err, store.ErrNotFound) {
		return errDeadPasskeyLink
	}
	return err
}

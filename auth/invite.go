package auth

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"gatehouse/internal/errkind"
	"gatehouse/policy"
	"gatehouse/policy/manifest"
)

// InvitePath is the page at which an invited or reset person chooses a password.
const InvitePath = "/invite"

const (
	inviteToken = "invite"
	inviteTTL   = 7 * 24 * time.Hour
)

// invite is the one link that may set a person's password.
type invite struct {
	Hash    string    `json:"hash"`
	Expires time.Time `json:"expires"`
}

// An Invitation is a link that lets whoever opens it choose a person's password,
// once. It is given only when it is made.
type Invitation struct {
	Email   string    `json:"email"`
	URL     string    `json:"url"`
	Expires time.Time `json:"expires"`
	// NoAccess marks a new person to whom no manifest gives a role yet.
	NoAccess bool `json:"no_access,omitzero"`
	// NeedsConfirmation marks a link that a token asked for. Whoever uses it cannot approve until they are confirmed.
	NeedsConfirmation bool `json:"needs_confirmation,omitzero"`
}

// offer gives u a new link in place of any other, for by to pass on.
func (s *Service) offer(by *policy.Caller, u *user) Invitation {
	u.noteLink(by)
	token := formatToken(inviteToken, strings.TrimPrefix(u.ID, userPrefix), randomSecret())
	u.Invite = &invite{Hash: hash(token), Expires: time.Now().UTC().Add(inviteTTL)}
	return Invitation{
		Email: u.Email, URL: s.opts.PublicURL + InvitePath + "?token=" + token, Expires: u.Invite.Expires,
		NeedsConfirmation: u.needsConfirmation(),
	}
}

// checkLink says why by may not hold a link for u. Whoever holds one gets that
// person's browser. So a token, even the owner's, gets one only for a newcomer
// who could decide nobody else's calls.
func (s *Service) checkLink(by *policy.Caller, u *user) error {
	if err := s.checkAuthority(by, u); err != nil {
		return err
	}
	c := u.caller()
	trusted := func(m *manifest.Manifest) bool { return m.Access.NamesAdmin(c) || m.Rules.NamesApprover(c) }
	switch {
	case u.Disabled:
		return errkind.Errorf(errkind.ErrInvalid, "%s is disabled: run `gatehouse users enable %[1]s` first", u.Email)
	case by.TokenID != policy.LocalTokenID && slices.ContainsFunc(s.opts.Projects(), trusted):
		return errkind.Errorf(
			errkind.ErrForbidden,
			"%s would be an admin or a named approver, so no token can invite them: run `gatehouse users invite` on the server's machine",
			u.Email,
		)
	}
	return nil
}

// Invite adds a local user. Until they have accepted, inviting them again replaces their link.
func (s *Service) Invite(ctx context.Context, by *policy.Caller, email string) (link Invitation, err error) {
	if err := s.checkAdmin(by); err != nil {
		return link, err
	}
	if email, err = parseEmail(email); err != nil {
		return link, err
	}
	if !by.Owner {
		if err := s.audit.Admit(by.Name(), grantCost); err != nil {
			return link, err
		}
	}
	fresh := user{ID: userPrefix + newID(), Email: email, Invited: true, Pending: true, Created: time.Now().UTC()}
	if known, err := s.userByEmail(ctx, email); err != nil {
		return link, err
	} else if known != nil {
		fresh.ID = known.ID
	}
	u, err := s.changeUser(ctx, fresh.ID, email, func(u *user) error {
		if u.ID == "" {
			*u = fresh
		}
		if !u.Pending {
			return errkind.Errorf(
				errkind.ErrInvalid,
				"%s already belongs to someone here: they can sign in, or get a new password with `gatehouse users reset`",
				email,
			)
		}
		link = s.offer(by, u)
		link.NoAccess = len(s.standing(u.caller())) == 0
		return s.checkLink(by, u)
	})
	if err == nil {
		err = s.userEvent("user_invited", by, u)
	}
	if err != nil {
		return Invitation{}, err
	}
	return link, nil
}

// Reset ends a person's password or their tie to the identity provider, with
// their sessions, clients and personal tokens, and returns a link for a new
// password. Their own accounts lapse before the link is given out. Only the
// command line on the server's machine may, or a token could become their browser.
func (s *Service) Reset(ctx context.Context, by *policy.Caller, email string) (link Invitation, err error) {
	u, err := s.findPerson(ctx, by, email)
	if err != nil {
		return link, err
	}
	if by.TokenID != policy.LocalTokenID {
		return link, errkind.Errorf(
			errkind.ErrForbidden,
			"a reset's link would let a token approve calls as %s: run `gatehouse users reset` on the server's machine, or shut them out from here with `gatehouse users disable`",
			u.Email,
		)
	}
	u, err = s.changeUser(ctx, u.ID, "", func(u *user) error {
		if err := s.checkLink(by, u); err != nil {
			return err
		}
		if u.Link != nil {
			// This is how an address passes to another account at the identity provider.
			u.EmailSince = time.Now().UTC()
		}
		u.Password = nil
		u.Link = nil
		u.Groups = nil
		u.Epoch = newID()
		link = s.offer(by, u)
		return nil
	})
	if err != nil {
		return Invitation{}, err
	}
	ctx = context.WithoutCancel(ctx)
	if err := errors.Join(s.opts.LapseAccounts(ctx, by, u.ID), s.userEvent("password_reset", by, u), s.dropEnded(ctx, u, by)); err != nil {
		return Invitation{}, fmt.Errorf("finishing the reset of %s: %w", u.Email, err)
	}
	return link, nil
}

func errDeadInvite() error {
	return errkind.Errorf(
		errkind.ErrForbidden,
		"this link is incomplete, has expired or was used already: sign in, or ask an admin for a new one",
	)
}

func (u *user) invitedBy(token string) bool {
	return u.Invite != nil && equal(u.Invite.Hash, hash(token)) && time.Now().Before(u.Invite.Expires)
}

func (s *Service) invited(token string) (*user, error) {
	_, id, _ := splitToken(token)
	if u, ok := s.users.Lookup(userPrefix + id); ok && u.invitedBy(token) {
		return u, nil
	}
	return nil, errDeadInvite()
}

// CheckInvite returns the email whose password the token from a link can set.
func (s *Service) CheckInvite(token string) (string, error) {
	u, err := s.invited(token)
	if err != nil {
		return "", err
	}
	return u.Email, nil
}

// AcceptInvite sets a password with the token from a link, and signs the person in.
func (s *Service) AcceptInvite(ctx context.Context, token, password string) (*Session, error) {
	u, err := s.invited(token)
	if err != nil {
		return nil, err
	}
	return s.setPassword(ctx, u.ID, password, "invite_accepted", func(u *user) error {
		if !u.invitedBy(token) {
			return errDeadInvite()
		}
		return nil
	})
}

package auth

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/rs/zerolog"

	"gatehouse/auth/internal/secrets"
	"gatehouse/internal/audit"
	"gatehouse/internal/errkind"
	"gatehouse/policy"
	"gatehouse/policy/manifest"
)

// InvitePath is the page at which an invited or reset person chooses a password.
const InvitePath = "/invite"

const (
	inviteKind = "invite"
	inviteTTL  = 7 * 24 * time.Hour
)

var errDeadInvite = errkind.Errorf(errkind.ErrForbidden,
	"this link is incomplete, has expired or was used already: sign in, or ask an admin for a new one")

// An invite is the stored side of the one link that may set a person's password.
type invite struct {
	Hash    string    `json:"hash"`
	Expires time.Time `json:"expires"`
}

// accepts reports whether token is from this link, and is in time. A nil invite accepts nothing.
func (i *invite) accepts(token string) bool {
	return i != nil && secrets.Equal(i.Hash, secrets.Hash(token)) && time.Now().Before(i.Expires)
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

// Invitations gives out and redeems the links at which people choose a password. Whoever holds a link
// can get that person's signed-in browser, and only such a browser approves calls. So this type decides
// which links a token may be given.
type Invitations struct {
	users         *userTable
	grants        *grantTable
	passwords     *Passwords
	projects      Projects
	catchUp       *catchUp
	lapseAccounts func(ctx context.Context, by *policy.Caller, user string) error
	publicURL     string
	audit         *audit.Log
	log           zerolog.Logger
}

// Invite adds a person who will sign in with a password. Until they have accepted, inviting them again replaces their link.
func (i *Invitations) Invite(ctx context.Context, by *policy.Caller, email string) (Invitation, error) {
	if err := i.projects.checkAdmin(by); err != nil {
		return Invitation{}, err
	}
	email, err := parseEmail(email)
	if err != nil {
		return Invitation{}, err
	}
	if !by.Owner {
		// A person takes about as much of the store as a grant does.
		if err := i.audit.Admit(by.Name(), grantCost); err != nil {
			return Invitation{}, err
		}
	}
	known, err := i.users.byTypedEmail(ctx, email)
	if err != nil {
		return Invitation{}, err
	}
	id := userPrefix + secrets.NewID()
	if known != nil {
		id = known.ID
		email = known.Email
	}
	var link Invitation
	u, err := i.users.changeWithEmail(ctx, id, email, func(u *user) error {
		if u.ID == "" && known != nil {
			return errRemoved
		}
		if u.ID == "" {
			*u = user{ID: id, Email: email, Invited: true, Pending: true, Created: time.Now().UTC()}
		}
		if !u.Pending {
			return errkind.Errorf(errkind.ErrInvalid,
				"%s already belongs to someone here: they can sign in, "+
					"or get a new password from the People page or `gatehouse users reset`", email)
		}
		link = i.replaceLink(by, u)
		link.NoAccess = !i.projects.anyRoleFor(u.caller())
		return i.checkMayHoldLink(by, u)
	})
	if err != nil {
		return Invitation{}, err
	}
	if err := i.users.record("user_invited", by, u); err != nil {
		return Invitation{}, err
	}
	return link, nil
}

// Reset ends a person's password or their company sign-in, with their passkeys, sessions, clients and personal tokens,
// and returns a link for a new password. Their own accounts lapse before the link is given out.
// No token may reset, or it could become anyone's browser.
func (i *Invitations) Reset(ctx context.Context, by *policy.Caller, email string) (Invitation, error) {
	u, err := findPerson(ctx, i.users, i.projects, by, email)
	if err != nil {
		return Invitation{}, err
	}
	if !mayHoldAnyLink(by) {
		return Invitation{}, errkind.Errorf(errkind.ErrForbidden, "a reset's link would let a token approve calls as %s: "+
			"do it on the console's People page, or run `gatehouse users reset` on the server's machine. "+
			"`gatehouse users disable` shuts them out from here", u.Email)
	}
	if by.Proved && by.User == u.ID {
		return Invitation{}, errkind.Errorf(errkind.ErrInvalid, "nobody can reset themselves here: change your password instead")
	}
	var link Invitation
	var lost []storedPasskey
	u, err = i.users.change(ctx, u.ID, func(u *user) error {
		if err := i.checkMayHoldLink(by, u); err != nil {
			return err
		}
		if u.Company != nil {
			// A reset is how an email passes to another account at the identity provider.
			u.EmailSince = time.Now().UTC()
		}
		u.Password = nil
		u.Company = nil
		u.Groups = nil
		lost = u.Passkeys
		u.Passkeys = nil
		u.endSessionsAndTokens()
		link = i.replaceLink(by, u)
		return nil
	})
	if err != nil {
		return Invitation{}, err
	}
	// The person is reset, so each of the steps that follow is tried even if another fails or the caller leaves.
	ctx = context.WithoutCancel(ctx)
	lapseErr := i.lapseAccounts(ctx, by, u.ID)
	recordErr := errors.Join(i.users.record("password_reset", by, u), i.users.recordLostPasskeys(by, u, lost, "reset"))
	revokeErr := i.grants.revokeEnded(ctx, by, u)
	if err := errors.Join(lapseErr, recordErr, revokeErr); err != nil {
		return Invitation{}, fmt.Errorf("finishing the reset of %s: %w", u.Email, err)
	}
	return link, nil
}

// replaceLink gives u a new link in place of any other, for by to pass on. Its caller saves u.
func (i *Invitations) replaceLink(by *policy.Caller, u *user) Invitation {
	u.noteLinkHolder(by)
	token := secrets.FormatToken(inviteKind, strings.TrimPrefix(u.ID, userPrefix), secrets.New())
	u.Invite = &invite{Hash: secrets.Hash(token), Expires: time.Now().UTC().Add(inviteTTL)}
	return Invitation{
		Email: u.Email, URL: i.publicURL + InvitePath + "?token=" + token, Expires: u.Invite.Expires,
		NeedsConfirmation: u.needsConfirmation(),
	}
}

// mayHoldAnyLink reports whether by is a command on the server's machine, or a browser whose person has just proved who they are.
func mayHoldAnyLink(by *policy.Caller) bool { return by.TokenID == policy.LocalTokenID || by.Proved }

// checkMayHoldLink says why by may not hold a link for u, if they may not. A token, even the
// owner's, gets no link for a person who could decide someone else's calls.
func (i *Invitations) checkMayHoldLink(by *policy.Caller, u *user) error {
	if err := i.projects.checkMayChange(by, u); err != nil {
		return err
	}
	if u.Disabled {
		return errkind.Errorf(
			errkind.ErrInvalid,
			"%s is disabled: enable them first, on their page or with `gatehouse users enable %[1]s`",
			u.Email,
		)
	}
	person := u.caller()
	decidesForOthers := func(m *manifest.Manifest) bool { return m.Access.NamesAdmin(person) || m.Rules.NamesApprover(person) }
	if !mayHoldAnyLink(by) && slices.ContainsFunc(i.projects(), decidesForOthers) {
		return errkind.Errorf(errkind.ErrForbidden, "%s would be an admin or a named approver, so no token can invite them: "+
			"do it on the console's People page, or run `gatehouse users invite` on the server's machine", u.Email)
	}
	return nil
}

// Check returns the email whose password the token from a link can set.
func (i *Invitations) Check(token string) (string, error) {
	u, err := i.invitee(token)
	if err != nil {
		return "", err
	}
	return u.Email, nil
}

// Accept sets a password with the token from a link, and signs the person in.
func (i *Invitations) Accept(ctx context.Context, token, password string) (*Session, error) {
	u, err := i.invitee(token)
	if err != nil {
		return nil, err
	}
	return i.passwords.set(ctx, u.ID, password, "invite_accepted", func(u *user) error {
		// Another request may have used or replaced the link while the password was hashed.
		if !u.Invite.accepts(token) {
			return errDeadInvite
		}
		return nil
	})
}

// invitee returns the user whose link has that token.
func (i *Invitations) invitee(token string) (*user, error) {
	i.catchUp.run() // Another replica may have made the link a moment ago.
	u, ok := i.users.Lookup(userPrefix + secrets.TokenID(token))
	if !ok || !u.Invite.accepts(token) {
		return nil, errDeadInvite
	}
	return u, nil
}

package auth

import (
	"context"
	"errors"
	"fmt"

	"gatehouse/internal/errkind"
	"gatehouse/internal/seal"
	"gatehouse/policy"
)

// companyPeople decides which user an account at the identity provider is, and whether they may come in.
type companyPeople struct {
	provider      *companyProvider
	users         *userTable
	grants        *grantTable
	projects      Projects
	key           *seal.Key
	lapseAccounts func(ctx context.Context, by *policy.Caller, user string) error
}

// admit returns the user for whom the provider has vouched. It creates them if they are new, and joins them to
// company sign-in if they had a password. Nothing is kept of a stranger to whom no manifest gives a role.
func (p *companyPeople) admit(ctx context.Context, v verification) (*user, error) {
	email, err := parseEmail(v.Email)
	if err != nil {
		return nil, errkind.Errorf(errkind.ErrForbidden,
			"the identity provider gave an email address that cannot be used here: ask its admin to correct it")
	}
	known, err := p.find(ctx, v.Subject, email)
	if err != nil {
		return nil, err
	}
	newcomer := user{Email: email, Groups: v.Groups, Created: v.asked.UTC()}
	switch {
	case known != nil:
		newcomer.ID = known.ID
	case p.projects.anyRoleFor(newcomer.caller()):
		newcomer.ID = p.newcomerID(v.Subject, email)
	default:
		return nil, errNoAccess(email)
	}

	var eventKind string
	var hadPasskeys []storedPasskey
	u, err := p.users.changeWithEmail(ctx, newcomer.ID, email, func(u *user) (err error) {
		hadPasskeys = u.Passkeys
		eventKind, err = p.attachLogin(u, newcomer, v.Subject)
		if err != nil {
			return err
		}
		u.Company.SignedIn = v.asked
		p.provider.noteVerified(u, v)
		u.dropNeedlessInvite(p.projects)
		return nil
	})
	if err != nil {
		return nil, err
	}

	var errs []error
	if eventKind != "" {
		errs = append(errs, p.users.record(eventKind, u.caller(), u))
		errs = append(errs, p.grants.revokeEnded(ctx, u.caller(), u))
	}
	if len(u.Passkeys) == 0 {
		errs = append(errs, p.users.recordLostPasskeys(u.caller(), u, hadPasskeys, "company sign-in"))
	}
	if u.Company.NeedsCleanup {
		errs = append(errs, p.cleanUpAfterJoin(context.WithoutCancel(ctx), u))
	}
	if err := errors.Join(errs...); err != nil {
		return nil, err
	}
	if !p.projects.anyRoleFor(u.caller()) {
		return nil, errNoAccess(email)
	}
	return u, nil
}

func errNoAccess(email string) error {
	return errkind.Errorf(errkind.ErrForbidden,
		"%s has no access here: ask an admin to list you, or one of your groups, under access.members", email)
}

// find returns the user who signs in as that subject, or else the one who has that email, or else nil.
func (p *companyPeople) find(ctx context.Context, subject, email string) (*user, error) {
	for _, u := range p.users.All() {
		if u.signsInAt(p.provider.Issuer()) && u.Company.Subject == subject {
			return u, nil
		}
	}
	return p.users.byEmail(ctx, email)
}

// newcomerID derives a new user's id, so that two first sign-ins at once make one person.
// It passes over an id that the subject once had, whose record has gone on under another email.
func (p *companyPeople) newcomerID(subject, email string) string {
	seed := email
	for {
		id := userPrefix + p.key.Digest("auth.user", []byte(p.provider.Issuer()), []byte(subject), []byte(seed))[:16]
		holder, taken := p.users.Lookup(id)
		if !taken || holder.Email == email {
			return id
		}
		seed = id
	}
}

// attachLogin makes u the record of that subject, or says why it cannot be. A zero u becomes the newcomer.
// It returns the kind of audit event that this calls for, which is "" for someone who has signed in this way before.
func (p *companyPeople) attachLogin(u *user, newcomer user, subject string) (eventKind string, err error) {
	switch {
	case u.ID == "":
		*u = newcomer
		u.Company = p.provider.newLogin(subject)
		return "user_created", nil
	case u.Disabled:
		return "", errkind.Errorf(errkind.ErrForbidden, "%s is disabled here: ask an admin", newcomer.Email)
	case !u.signsInAt(p.provider.Issuer()):
		// Only the email can make this record theirs, and it may have changed since the record was found.
		if u.Email != newcomer.Email {
			return "", errkind.Errorf(errkind.ErrForbidden, "your record here changed as you signed in: start again")
		}
		u.join(p.provider.newLogin(subject))
		return "user_joined", nil
	case u.Company.Subject != subject:
		// An email that has passed to someone else must not bring them its old holder's accounts.
		return "", errkind.Errorf(errkind.ErrForbidden, "%s belongs here to another account at the identity provider: "+
			"ask an admin to reset it, on the People page or with `gatehouse users reset %[1]s`", newcomer.Email)
	}
	return "", nil
}

// join has u sign in at the provider from now on. Anyone could have used their invite,
// so what was made with the password ends. The owner keeps it all, since nobody invited them.
func (u *user) join(login *companyLogin) {
	if u.ID != ownerID {
		u.endSessionsAndTokens()
		u.Passkeys = nil
		login.NeedsCleanup = u.Company == nil || u.Company.NeedsCleanup
	}
	u.Password = nil
	u.Invite = nil
	u.Pending = false
	u.Company = login
}

// cleanUpAfterJoin ends what a new epoch does not: the accounts that were connected,
// and the agents' tokens that were made, by whoever had u's password.
func (p *companyPeople) cleanUpAfterJoin(ctx context.Context, u *user) error {
	errs := []error{p.lapseAccounts(ctx, u.caller(), u.ID)}
	for id, g := range p.grants.All() {
		if g.Invitee == u.ID {
			errs = append(errs, p.grants.revoke(ctx, id, u.caller().Name(), "its maker was joined to the identity provider"))
		}
	}
	err := errors.Join(errs...)
	if err == nil {
		_, err = p.users.change(ctx, u.ID, func(u *user) error {
			if u.Company != nil {
				u.Company.NeedsCleanup = false
			}
			return nil
		})
	}
	if err != nil {
		return fmt.Errorf("ending what was made with the password of %s: %w", u.Email, err)
	}
	return nil
}

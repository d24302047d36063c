package auth

import (
	"cmp"
	"context"
	"strings"
	"time"

	"gatehouse/auth/internal/secrets"
	"gatehouse/internal/audit"
	"gatehouse/internal/errkind"
	"gatehouse/internal/store"
	"gatehouse/policy"
)

const (
	userPrefix = "usr_"
	// ownerID is fixed, so that creating the owner is one atomic write.
	ownerID = userPrefix + "owner"
)

var errRemoved = errkind.Errorf(errkind.ErrNotFound, "that person has just been removed")

// A user is the stored record of a person. Other records refer to them by id, since an email can change.
type user struct {
	ID    string `json:"id"`
	Email string `json:"email"`
	// Password is nil if they cannot sign in with one.
	Password *passwordHash `json:"password,omitzero"`
	// Passkeys confirm what they do. They do not sign in with them.
	Passkeys []storedPasskey `json:"passkeys,omitempty"`
	// Groups come from the identity provider.
	Groups []string `json:"groups,omitempty"`
	// Invited marks someone who came by an invitation, however they sign in now.
	Invited  bool      `json:"invited,omitzero"`
	Disabled bool      `json:"disabled,omitzero"`
	Created  time.Time `json:"created"`
	// EmailSince is set if their email has changed since they were created, or was freed for someone else.
	EmailSince time.Time `json:"email_since,omitzero"`
	// Company is set, and Password is not, for a person who signs in at the identity provider.
	Company *companyLogin `json:"link,omitzero"`
	// Invite is set while a link can choose their password.
	Invite *invite `json:"invite,omitzero"`
	// Pending marks an invited person who has never signed in.
	Pending bool `json:"pending,omitzero"`
	// Epoch is copied into each of their sessions and grants, which work only while the copy matches.
	Epoch string `json:"epoch,omitempty"`
	// LinkBy is the id of the admin who was given their latest link, and so may know their password. It is "" for the owner.
	LinkBy string `json:"link_by,omitempty"`
	// LetInBy is set from when a token lets them in until they are confirmed.
	LetInBy *tokenStep `json:"let_in_by,omitzero"`
	// Confirmed means that they were confirmed once, or got a link from the server's machine. LetInBy overrides it.
	Confirmed bool `json:"confirmed,omitzero"`
}

// canSignIn reports whether u has a way to sign in. They have none while a link waits to set their password.
func (u *user) canSignIn() bool { return u.Password != nil || u.Company != nil }

// active reports whether u may use the server now: they are not disabled, and if they
// sign in at the identity provider, its last answer about them is still good.
func (u *user) active() bool {
	return !u.Disabled && (u.Company == nil || time.Now().Before(u.Company.VerifiedUntil))
}

// endSessionsAndTokens ends all of u's sessions, clients and personal tokens in the one write that saves u.
func (u *user) endSessionsAndTokens() { u.Epoch = secrets.NewID() }

// caller returns u as policy sees them, with no project or token. The result is new, and may be changed.
func (u *user) caller() *policy.Caller {
	return &policy.Caller{
		User: u.ID, Email: u.Email, Groups: u.Groups, Owner: u.ID == ownerID, Invited: u.Invited, Epoch: u.Epoch,
		EmailSince: cmp.Or(u.EmailSince, u.Created), NeedsConfirmation: u.needsConfirmation(),
	}
}

// A userTable holds the users, and sees to it that one email is one person. Lookups read
// only memory, and the users that they return are shared and must not be changed.
type userTable struct {
	*store.Mirror[user]
	emails *store.Table[emailClaim]
	audit  *audit.Log
}

func loadUsers(ctx context.Context, db store.Store, auditLog *audit.Log) (*userTable, error) {
	mirror, err := store.NewMirror[user](ctx, db, userKind)
	if err != nil {
		return nil, err
	}
	return &userTable{Mirror: mirror, emails: store.NewTable[emailClaim](db, emailKind), audit: auditLog}, nil
}

// lookupActive returns the user with that id, if they are active.
func (t *userTable) lookupActive(id string) (*user, bool) {
	u, ok := t.Lookup(id)
	return u, ok && u.active()
}

// hasPassword reports whether the user with that id signs in with a password.
func (t *userTable) hasPassword(id string) bool {
	u, ok := t.Lookup(id)
	return ok && u.Password != nil
}

// change lets edit change a user in one atomic write, and returns the result. As with [store.Table.Update],
// edit may run more than once, and nothing is saved if it fails. It must leave the email alone.
func (t *userTable) change(ctx context.Context, id string, edit func(*user) error) (*user, error) {
	u, err := t.Update(ctx, id, func(row *store.Row[user]) error {
		if !row.Exists {
			return errRemoved
		}
		return edit(&row.Value)
	})
	return &u, err
}

// changeWithEmail is like change, and also gives the user that email. It fails if the email is someone else's.
// For a new id, edit sees the zero user.
func (t *userTable) changeWithEmail(ctx context.Context, id, email string, edit func(*user) error) (*user, error) {
	if err := t.claimEmail(ctx, id, email); err != nil {
		return nil, err
	}
	u, err := t.Update(ctx, id, func(row *store.Row[user]) error {
		if err := edit(&row.Value); err != nil {
			return err
		}
		if !row.Exists {
			// An id that is derived may be one that a removed person had. Nothing of theirs has this epoch.
			row.Value.Epoch = secrets.NewID()
		}
		if row.Exists && row.Value.Email != email {
			row.Value.EmailSince = time.Now().UTC()
		}
		row.Value.Email = email
		return nil
	})
	if err != nil {
		releaseErr := t.releaseEmail(context.WithoutCancel(ctx), id, email)
		return nil, cmp.Or(releaseErr, err)
	}
	return &u, nil
}

// record writes to the audit log that by did something to u.
func (t *userTable) record(kind string, by *policy.Caller, u *user) error {
	detail := map[string]string{"user": u.ID, "email": u.Email}
	if len(u.Groups) > 0 {
		detail["groups"] = strings.Join(u.Groups, ", ")
	}
	return record(t.audit, audit.Event{Kind: kind, Actor: by.Name(), Detail: detail})
}

package auth

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"gatehouse/internal/errkind"
	"gatehouse/policy"
)

// PeoplePath is the page at which admins manage people.
const PeoplePath = "/people"

// A Person describes a user. It holds no secret.
type Person struct {
	ID    string `json:"id"`
	Email string `json:"email"`
	// Status is active, disabled, invited (a link is waiting to set their password)
	// or unconfirmed (the identity provider has not vouched for them in the last hour).
	Status string `json:"status"`
	// SignIn is password or oidc.
	SignIn string   `json:"sign_in"`
	Owner  bool     `json:"owner"`
	Groups []string `json:"groups"`
	// Invited marks someone who came by an invitation, however they sign in now.
	Invited bool `json:"invited"`
	// Pending marks someone who has never signed in. LinkExpires is set while a link for their password is unused.
	Pending     bool      `json:"pending,omitzero"`
	LinkExpires time.Time `json:"link_expires,omitzero"`
	// NeedsConfirmation marks someone whom a token let in, and ConfirmationReason says how.
	// Until they are confirmed they approve nothing, and have no admin's rights.
	NeedsConfirmation  bool   `json:"needs_confirmation"`
	ConfirmationReason string `json:"confirmation_reason,omitempty"`
	// Passkeys lists theirs, oldest first.
	Passkeys []Passkey `json:"passkeys,omitempty"`
	// Roles holds admin, member or approver for each project that the viewer administers.
	Roles map[string]string `json:"roles"`
	// Through holds the groups and domains that give the person a role, for each project in which any do.
	Through map[string][]string `json:"through,omitempty"`
	// ApproverIn lists those projects in which any approvers include the person, whatever their role.
	ApproverIn []string  `json:"approver_in,omitempty"`
	Created    time.Time `json:"created"`
}

// RoleIn puts one of the person's roles into words, such as "admin in support (through group:platform)".
func (p Person) RoleIn(project string) string {
	words := p.Roles[project] + " in " + project
	if through := p.Through[project]; len(through) > 0 {
		words += " (through " + strings.Join(through, " and ") + ")"
	}
	return words
}

func compareEmails(a, b Person) int { return cmp.Compare(a.Email, b.Email) }

// describe returns what viewer may know of u.
func describe(u *user, projects Projects, viewer *policy.Caller) Person {
	person := Person{
		ID: u.ID, Email: u.Email, Status: "active", SignIn: "password", Owner: u.ID == ownerID, Invited: u.Invited,
		Groups: u.Groups, Roles: map[string]string{}, Created: u.Created, Pending: u.Pending,
		NeedsConfirmation: u.needsConfirmation(), ConfirmationReason: u.confirmationReason(), Passkeys: u.describePasskeys(),
	}
	if u.Company != nil {
		person.SignIn = "oidc"
	}
	if u.Invite != nil {
		person.LinkExpires = u.Invite.Expires
	}
	switch {
	case u.Disabled:
		person.Status = "disabled"
	case !u.canSignIn():
		person.Status = "invited"
	case !u.active():
		person.Status = "unconfirmed"
	}
	caller := u.caller()
	for _, m := range projects.withRoleFor(caller) {
		if !m.Access.IsAdmin(viewer) {
			continue
		}
		person.Roles[m.Project] = roleIn(m, caller)
		if through := m.Access.Through(caller); len(through) > 0 && !person.Owner {
			if person.Through == nil {
				person.Through = map[string][]string{}
			}
			person.Through[m.Project] = through
		}
		if m.Rules.NamesApprover(caller) {
			person.ApproverIn = append(person.ApproverIn, m.Project)
		}
	}
	return person
}

// visibleTo reports whether the admin for whom p was described may know of them.
// The owner knows of everyone, and other admins of those with a role in their projects.
func (p Person) visibleTo(admin *policy.Caller) bool { return admin.Owner || len(p.Roles) > 0 }

// findPerson returns the user with that email, if by is an admin who may know of them.
func findPerson(ctx context.Context, users *userTable, projects Projects, by *policy.Caller, email string) (*user, error) {
	if err := projects.checkAdmin(by); err != nil {
		return nil, err
	}
	u, err := users.byTypedEmail(ctx, foldEmail(email))
	if err != nil {
		return nil, err
	}
	if u == nil || !describe(u, projects, by).visibleTo(by) {
		return nil, errkind.Errorf(errkind.ErrNotFound,
			"nobody in your projects has the email %.254q: `gatehouse users ls` lists them", email)
	}
	return u, nil
}

// People lets admins list, disable, confirm and remove the people of their projects.
type People struct {
	users     *userTable
	grants    *grantTable
	projects  Projects
	publicURL string
}

// Standing returns the email of the person with this id, and whether they may use the server now. It is "" for nobody.
func (p *People) Standing(id string) (email string, active bool) {
	u, found := p.users.Lookup(id)
	if !found {
		return "", false
	}
	return u.Email, u.active()
}

// List lists, by email, those with a role in a project that by administers. The owner sees everyone.
func (p *People) List(by *policy.Caller) ([]Person, error) {
	if err := p.projects.checkAdmin(by); err != nil {
		return nil, err
	}
	people := []Person{}
	for _, u := range p.users.All() {
		person := describe(u, p.projects, by)
		if person.visibleTo(by) {
			people = append(people, person)
		}
	}
	slices.SortFunc(people, compareEmails)
	return people, nil
}

// Describe returns the person with an email, if List has them.
func (p *People) Describe(ctx context.Context, by *policy.Caller, email string) (Person, error) {
	u, err := findPerson(ctx, p.users, p.projects, by, email)
	if err != nil {
		return Person{}, err
	}
	return describe(u, p.projects, by), nil
}

// Find is like Describe, and returns the person as a caller.
func (p *People) Find(ctx context.Context, by *policy.Caller, email string) (*policy.Caller, error) {
	u, err := findPerson(ctx, p.users, p.projects, by, email)
	if err != nil {
		return nil, err
	}
	return u.caller(), nil
}

// Everyone lists all people, by email and as callers. It checks nobody's rights.
func (p *People) Everyone() []*policy.Caller { return p.callers(func(*user) bool { return true }) }

// Active lists, by email and as callers, everyone whose status is not disabled or unconfirmed. It checks nobody's rights.
func (p *People) Active() []*policy.Caller { return p.callers((*user).active) }

func (p *People) callers(wanted func(*user) bool) []*policy.Caller {
	var people []*policy.Caller
	for _, u := range p.users.All() {
		if wanted(u) {
			people = append(people, u.caller())
		}
	}
	slices.SortFunc(people, func(a, b *policy.Caller) int { return cmp.Compare(a.Email, b.Email) })
	return people
}

// SetDisabled disables a person, which ends their sessions, clients and personal
// tokens for good, or lets them sign in again. Their accounts are kept. Someone
// whom a token enables needs confirmation, since its holder may have their password.
func (p *People) SetDisabled(ctx context.Context, by *policy.Caller, email string, disabled bool) (Person, error) {
	u, err := findPerson(ctx, p.users, p.projects, by, email)
	if err != nil {
		return Person{}, err
	}
	if disabled && (u.ID == ownerID || u.ID == by.User) {
		return Person{}, errkind.Errorf(errkind.ErrInvalid, "the owner cannot be disabled, and nobody can disable themselves")
	}
	u, err = p.users.change(ctx, u.ID, func(u *user) error {
		if disabled {
			u.disable()
		} else {
			u.enable(by)
		}
		return p.projects.checkMayChange(by, u)
	})
	if err != nil {
		return Person{}, err
	}
	eventKind := "user_enabled"
	if disabled {
		eventKind = "user_disabled"
	}
	recordErr := p.users.record(eventKind, by, u)
	revokeErr := p.grants.revokeEnded(ctx, by, u)
	return describe(u, p.projects, by), errors.Join(recordErr, revokeErr)
}

func (u *user) disable() {
	u.Disabled = true
	u.Invite = nil
	u.endSessionsAndTokens()
	if u.Company != nil {
		u.Company.end()
	}
}

func (u *user) enable(by *policy.Caller) {
	if u.Disabled && by.UsesRemoteToken() {
		u.LetInBy = newTokenStep(stepEnabled, by)
	}
	u.Disabled = false
}

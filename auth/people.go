package auth

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"gatehouse/internal/errkind"
	"gatehouse/policy"
	"gatehouse/policy/manifest"
)

// A Person describes a user. It holds no secret.
type Person struct {
	ID    string `json:"id"`
	Email string `json:"email"`
	// Status is active, disabled, invited (a link is waiting to set their
	// password) or unconfirmed (the identity provider's word on them has run out).
	Status string `json:"status"`
	// SignIn is password or oidc.
	SignIn string   `json:"sign_in"`
	Owner  bool     `json:"owner"`
	Groups []string `json:"groups"`
	// Invited marks someone who came by an invitation, however they sign in now.
	Invited bool `json:"invited"`
	// NeedsConfirmation marks someone whom a token let in, and ConfirmationReason says how.
	// Until they are confirmed they approve nothing, and have no admin's rights.
	NeedsConfirmation  bool   `json:"needs_confirmation"`
	ConfirmationReason string `json:"confirmation_reason,omitempty"`
	// Roles holds admin, member or approver for each project that the viewer administers.
	Roles map[string]string `json:"roles"`
	// ApproverIn lists those of them in which any approvers include the person, whatever their role.
	ApproverIn []string  `json:"approver_in,omitempty"`
	Created    time.Time `json:"created"`
}

func byEmail(a, b Person) int { return cmp.Compare(a.Email, b.Email) }

// The roles, of which a person has the first that applies.
const (
	roleAdmin    = "admin"
	roleMember   = "member"
	roleApprover = "approver"
)

func roleIn(m *manifest.Manifest, c *policy.Caller) string {
	switch {
	case m.Access.NamesAdmin(c):
		return roleAdmin
	case m.Access.IsMember(c):
		return roleMember
	case m.Rules.NamesApprover(c):
		return roleApprover
	}
	return ""
}

// standing returns the projects in which a person has any role.
func (s *Service) standing(c *policy.Caller) []*manifest.Manifest {
	return slices.DeleteFunc(slices.Clone(s.opts.Projects()), func(m *manifest.Manifest) bool { return roleIn(m, c) == "" })
}

func (s *Service) describe(u *user, viewer *policy.Caller) Person {
	p := Person{
		ID: u.ID, Email: u.Email, Status: "active", SignIn: "password", Owner: u.ID == ownerID, Invited: u.Invited,
		Groups: u.Groups, Roles: map[string]string{}, Created: u.Created,
		NeedsConfirmation: u.needsConfirmation(), ConfirmationReason: u.confirmationReason(),
	}
	if u.Link != nil {
		p.SignIn = "oidc"
	}
	switch {
	case u.Disabled:
		p.Status = "disabled"
	case !u.canSignIn():
		p.Status = "invited"
	case !u.active():
		p.Status = "unconfirmed"
	}
	for _, m := range s.standing(u.caller()) {
		if !m.Access.IsAdmin(viewer) {
			continue
		}
		p.Roles[m.Project] = roleIn(m, u.caller())
		if m.Rules.NamesApprover(u.caller()) {
			p.ApproverIn = append(p.ApproverIn, m.Project)
		}
	}
	return p
}

func (s *Service) checkAdmin(by *policy.Caller) error {
	admin := func(m *manifest.Manifest) bool { return m.Access.IsAdmin(by) }
	if by.Agent != "" || !by.Owner && !slices.ContainsFunc(s.opts.Projects(), admin) {
		return errkind.Errorf(errkind.ErrForbidden, "only an admin can manage people: ask one")
	}
	return nil
}

// People lists, by email, those with a role in a project that by administers. The owner sees everyone.
func (s *Service) People(by *policy.Caller) ([]Person, error) {
	if err := s.checkAdmin(by); err != nil {
		return nil, err
	}
	people := []Person{}
	for _, u := range s.users.All() {
		if p := s.describe(u, by); by.Owner || len(p.Roles) > 0 {
			people = append(people, p)
		}
	}
	slices.SortFunc(people, byEmail)
	return people, nil
}

// ActivePeople lists, by email, everyone who is not disabled or unconfirmed, as callers.
func (s *Service) ActivePeople() (people []*policy.Caller) {
	for _, u := range s.users.All() {
		if u.active() {
			people = append(people, u.caller())
		}
	}
	slices.SortFunc(people, func(a, b *policy.Caller) int { return cmp.Compare(a.Email, b.Email) })
	return people
}

// findPerson returns a person whom by can list.
func (s *Service) findPerson(ctx context.Context, by *policy.Caller, email string) (*user, error) {
	if err := s.checkAdmin(by); err != nil {
		return nil, err
	}
	u, err := s.userByEmail(ctx, foldEmail(email))
	if err == nil && (u == nil || !by.Owner && len(s.describe(u, by).Roles) == 0) {
		err = errkind.Errorf(errkind.ErrNotFound, "nobody in your projects has the email %.254q: `gatehouse users ls` lists them", email)
	}
	return u, err
}

// checkAuthority lets an admin change only a person whose every role is in that
// admin's projects, since a person is the same in all of them.
func (s *Service) checkAuthority(by *policy.Caller, u *user) error {
	projects := s.standing(u.caller())
	switch {
	case by.Owner:
		return nil
	case u.ID == ownerID:
		return errkind.Errorf(errkind.ErrForbidden, "only the owner can change the owner")
	case len(projects) == 0:
		return errkind.Errorf(errkind.ErrForbidden, "%s would have no access: list them under access.members first", u.Email)
	case slices.ContainsFunc(projects, func(m *manifest.Manifest) bool { return !m.Access.IsAdmin(by) }):
		return errkind.Errorf(
			errkind.ErrForbidden,
			"%s has or would have access to a project of which you are not an admin: ask the owner",
			u.Email,
		)
	}
	return nil
}

// SetDisabled disables a person, which ends their sessions, clients and personal
// tokens for good, or lets them sign in again. Their accounts are kept. Someone
// whom a token enables needs confirmation, since its holder may have their password.
func (s *Service) SetDisabled(ctx context.Context, by *policy.Caller, email string, disabled bool) (Person, error) {
	u, err := s.findPerson(ctx, by, email)
	if err != nil {
		return Person{}, err
	}
	if disabled && (u.ID == ownerID || u.ID == by.User) {
		return Person{}, errkind.Errorf(errkind.ErrInvalid, "the owner cannot be disabled, and nobody can disable themselves")
	}
	u, err = s.changeUser(ctx, u.ID, "", func(u *user) error {
		if u.Disabled && !disabled && by.UsesRemoteToken() {
			u.LetInBy = newTokenStep(stepEnabled, by)
		}
		u.Disabled = disabled
		if disabled {
			u.Epoch = newID()
			u.Invite = nil
			if u.Link != nil {
				u.Link.cut()
			}
		}
		return s.checkAuthority(by, u)
	})
	if err != nil {
		return Person{}, err
	}
	kind := "user_enabled"
	if disabled {
		kind = "user_disabled"
	}
	return s.describe(u, by), errors.Join(s.userEvent(kind, by, u), s.dropEnded(ctx, u, by))
}

// dropEnded removes the tokens that a new epoch has ended.
func (s *Service) dropEnded(ctx context.Context, u *user, by *policy.Caller) (err error) {
	for id, g := range s.grants.All() {
		if g.User == u.ID && g.Epoch != u.Epoch {
			err = errors.Join(err, s.revoke(ctx, id, by.Name(), "its person was disabled, reset or joined to the identity provider"))
		}
	}
	return err
}

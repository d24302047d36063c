package auth

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"gatehouse/internal/errkind"
	"gatehouse/policy"
)

// The ways in which a token can let a person in.
const (
	stepInvited = "invited"
	stepEnabled = "enabled again"
)

// A tokenStep is what a token did to let a person in. Its holder may be the one
// who signs in, so the person approves nothing until they are confirmed.
type tokenStep struct {
	// Step is stepInvited or stepEnabled.
	Step string `json:"step"`
	// By is the token's person, and Client its name. Both are empty where the audit log cannot tell.
	By     string    `json:"by,omitempty"`
	Client string    `json:"client,omitempty"`
	Time   time.Time `json:"time"`
}

func newTokenStep(step string, by *policy.Caller) *tokenStep {
	return &tokenStep{Step: step, By: by.Name(), Client: by.Client, Time: time.Now().UTC()}
}

// needsConfirmation is also true of an invited person of whom nothing is noted
// either way, until [Service.AssessEarlierInvites] has looked into their invite.
func (u *user) needsConfirmation() bool {
	return u.LetInBy != nil || u.Invited && !u.Confirmed
}

func (u *user) markConfirmed() {
	u.LetInBy = nil
	u.Confirmed = true
}

// confirmationReason says why u needs confirmation, or is "".
func (u *user) confirmationReason() string {
	step := u.LetInBy
	switch {
	case !u.needsConfirmation():
		return ""
	case step == nil || step.By == "":
		return "invited under an earlier version, perhaps with a token"
	}
	token := "a token"
	if step.Client != "" {
		token = "the token “" + step.Client + "”"
	}
	holder := strings.TrimPrefix(step.By, "user:")
	return fmt.Sprintf("%s on %s with %s of %s", step.Step, step.Time.Format(time.DateOnly), token, holder)
}

// noteLink notes who gets the link that sets u's password. A link ends every
// earlier one, so one that is made on the server's machine leaves no doubt.
func (u *user) noteLink(by *policy.Caller) {
	switch {
	case !by.UsesRemoteToken():
		u.markConfirmed()
	case u.LetInBy == nil || u.LetInBy.Step == stepInvited:
		u.LetInBy = newTokenStep(stepInvited, by)
	}
}

// dropNeedlessInvite forgets a token's invite of a person who signs in at the identity
// provider, if the manifests give them the same projects without it. They are then
// what they would be had nobody invited them.
func (s *Service) dropNeedlessInvite(u *user) {
	if u.Link == nil || u.LetInBy == nil || u.LetInBy.Step != stepInvited {
		return
	}
	uninvited := u.caller()
	uninvited.Invited = false
	projects := s.Projects(uninvited)
	if len(s.standing(uninvited)) > 0 && slices.Equal(projects, s.Projects(u.caller())) {
		u.Invited = false
		u.LetInBy = nil
	}
}

// Confirm lets a person whom a token let in approve calls, and be an admin where a
// manifest says so. Only an admin's browser may, or a command on the server's machine.
func (s *Service) Confirm(ctx context.Context, by *policy.Caller, email string) (Person, error) {
	u, err := s.findPerson(ctx, by, email)
	if err != nil {
		return Person{}, err
	}
	if by.UsesRemoteToken() {
		return Person{}, errkind.Errorf(errkind.ErrForbidden, "a token cannot confirm a person: do it on the Access page at %s, "+
			"or run `gatehouse users confirm` on the server's machine, with --data if you have a login there", s.opts.PublicURL)
	}
	var needed bool
	u, err = s.changeUser(ctx, u.ID, "", func(u *user) error {
		needed = u.needsConfirmation()
		if needed && !u.canSignIn() {
			return errkind.Errorf(errkind.ErrInvalid, "%s has not used their link yet, so anyone who has it still could: "+
				"confirm them once they have signed in, or replace the link with `gatehouse users invite` "+
				"on the server's machine", u.Email)
		}
		u.markConfirmed()
		return s.checkAuthority(by, u)
	})
	if err != nil {
		return Person{}, err
	}
	if needed {
		err = s.userEvent("user_confirmed", by, u)
	}
	return s.describe(u, by), err
}

// AwaitingConfirmation lists, by email, the people with a role in a project who have
// signed in and need confirmation. It is empty unless by is an admin of that project.
func (s *Service) AwaitingConfirmation(by *policy.Caller, project string) []Person {
	var people []Person
	for _, u := range s.users.All() {
		if !u.needsConfirmation() || u.Disabled || !u.canSignIn() {
			continue
		}
		person := s.describe(u, by)
		if person.Roles[project] != "" {
			people = append(people, person)
		}
	}
	slices.SortFunc(people, byEmail)
	return people
}

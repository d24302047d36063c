package auth

import (
	"gatehouse/internal/errkind"
	"gatehouse/policy"
)

// This file bounds what one person can have stored. The owner is not bounded, since the server is theirs.

const (
	// maxGrants is how many tokens and connected clients one person may have made, that have not ended.
	maxGrants = 1000
	// grantCost and sessionCost are about the bytes that one takes, with the records of its start and its end.
	grantCost   = 1200
	sessionCost = 700
)

// admitGrant counts a new token or client against its maker. Chosen is the size of what they have a say in.
func (s *Service) admitGrant(by *policy.Caller, chosen int) error {
	if by.Owner {
		return nil
	}
	maker := by.Name()
	made := 0
	for _, g := range s.grants.All() {
		if g.Token.CreatedBy == maker {
			made++
		}
	}
	if made >= maxGrants {
		return errkind.Errorf(errkind.ErrForbidden, "you have %d tokens and connected clients, which is the limit: "+
			"revoke some on the Clients and tokens page, or with `gatehouse tokens revoke`", maxGrants)
	}
	return s.audit.Admit(maker, grantCost+chosen)
}

// admitSession counts a sign-in, or a change of password, against the person.
func (s *Service) admitSession(person *policy.Caller) error {
	if person.Owner {
		return nil
	}
	return s.audit.AdmitSignIn(person.Name(), sessionCost)
}

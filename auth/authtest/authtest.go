// Package authtest gives tests the people and the identity provider that they
// need. The product must not import it.
package authtest

import (
	"context"
	"strings"

	"gatehouse/auth"
	"gatehouse/policy"
)

// AddUser has the owner invite a person, who accepts with this password.
func AddUser(ctx context.Context, s *auth.Service, email, password string) (*policy.Caller, error) {
	owner, err := s.Callers.Authenticate(s.Callers.LocalToken(), auth.API)
	if err != nil {
		return nil, err
	}
	link, err := s.Invitations.Invite(ctx, owner, email)
	if err != nil {
		return nil, err
	}
	_, token, _ := strings.Cut(link.URL, "token=")
	session, err := s.Invitations.Accept(ctx, token, password)
	if err != nil {
		return nil, err
	}
	return session.Person, nil
}

package auth_test

import (
	"net/http"
	"strings"
	"testing"

	"gatehouse/auth"
	"gatehouse/internal/httperr"
)

func TestAMemberCannotMakeTokensWithoutEnd(t *testing.T) {
	s := start(t)
	ann := s.member("ann@example.com")
	bob := s.member("bob@example.com")
	token, _ := s.create(ann, auth.TokenRequest{})
	// Her program has used up the day's allowance.
	if err := s.log.Admit(ann.Name(), 1<<30); err != nil {
		t.Fatal(err)
	}
	_, _, err := s.Tokens.Create(t.Context(), ann, auth.TokenRequest{})
	if httperr.Of(err).Status != http.StatusTooManyRequests || !strings.Contains(err.Error(), "00:00 UTC") {
		t.Errorf("CreateToken = %v", err)
	}
	if err := s.Tokens.Revoke(t.Context(), ann, token.ID); err != nil {
		t.Errorf("RevokeToken = %v", err)
	}
	s.create(bob, auth.TokenRequest{})
}

package auth_test

import (
	"testing"

	"gatehouse/auth/authtest"
	"gatehouse/auth/internal/testserver"
	"gatehouse/server/gateway"
	"gatehouse/server/gateway/gatewaytest"
)

// Most tests here run auth alone, on a testserver.Server. Those that need pages or held calls run a whole gateway.
func TestMain(m *testing.M) { gatewaytest.Main(m) }

const (
	ownerEmail = testserver.OwnerEmail
	password   = testserver.Password
	callback   = testserver.Callback
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Error(err)
	}
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// signInAt signs a new browser in as the provider's subject, who has this email.
func signInAt(t *testing.T, g *gatewaytest.Gateway, provider *authtest.Provider, subject, email string) *gatewaytest.Person {
	t.Helper()
	provider.Change(func() { provider.People[subject] = authtest.Claims{"email": email, "email_verified": true} })
	person := gatewaytest.NewPerson(t, g.URL, email, "")
	leave := person.Look(g.URL+"/signin").Form("next", "/")
	leave.URL.Path = "/signin/oidc"
	gatewaytest.Contains(t, person.Look(provider.SignIn(person.Do(leave).Header.Get("Location"), subject)).Text, "Sign out")
	return person
}

// startWithProvider starts a whole gateway with company sign-in.
func startWithProvider(t *testing.T, provider *authtest.Provider, manifest string) *gatewaytest.Gateway {
	t.Helper()
	return gatewaytest.Start(t, manifest, func(s *gateway.Settings) {
		s.OIDC.Issuer = provider.Issuer
		s.OIDC.ClientID = authtest.ClientID
		s.OIDC.ClientSecret = authtest.ClientSecret
	})
}

// mcpStatus returns the HTTP status of a call to a whole gateway with this token.
func mcpStatus(t *testing.T, g *gatewaytest.Gateway, token string) int {
	t.Helper()
	return gatewaytest.Do(t, g.Raw(token, gatewaytest.Modern).CallRequest(gatewaytest.GetNote, `{"id":1}`)).Status
}

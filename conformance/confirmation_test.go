package conformance

import (
	"net/http"
	"strings"
	"testing"

	"gatehouse/conformance/harness"
	"gatehouse/server/gateway/gatewaytest"
)

// inviteWith returns the link that an API token gets for a new person.
func inviteWith(t *testing.T, g *harness.Gateway, token, email string) string {
	t.Helper()
	reply := g.REST(token, "POST /v1/users", `{"email": "`+email+`"}`)
	equal(t, "the status of the invite", reply.Status, http.StatusOK)
	return gatewaytest.Decode[map[string]any](t, reply.Body)["url"].(string)
}

func TestConfirmingFromTheCommandLine(t *testing.T) {
	t.Parallel()
	const email = "bo@example.com"
	g := harness.Start(t, "connectors: []")
	link := inviteWith(t, g, g.Token("--audience", "api").Secret, email)
	early := g.Command("users", "confirm", email)
	early.Wait()
	gatewaytest.Contains(t, early.Output(), "has not used their link yet")

	g.Accept(email, link)
	gatewaytest.Contains(t, g.Run("users", "ls"), email+" was invited on", "of "+gatewaytest.OwnerEmail, "users confirm bo@")
	g.Run("users", "confirm", email)
	g.Run("users", "confirm", email)
	lacks(t, "the list afterwards", g.Run("users", "ls"), "users confirm")
}

func TestConfirmingInChromium(t *testing.T) {
	t.Parallel()
	const email = "bo@example.com"
	g := harness.Start(t, notesManifest(gatewaytest.Notes(t, gatewaytest.Modern)))
	token := g.Token("--audience", "api", "--name", "<b>Onboarding</b>").Secret
	person := g.Accept(email, inviteWith(t, g, token, email))
	held := hold(g.Connect(person.Token(), gatewaytest.Modern), `{"text": "mine"}`)

	browser := harness.NewBrowser(t)
	browser.Open(held.ApprovalURL)
	browser.SignIn(email, gatewaytest.Password)
	browser.Inspect("approval-unconfirmed")
	equal(t, "the offer to approve", strings.Contains(browser.Text(), "Your decision"), false)

	browser.Open(g.URL + "/signin")
	browser.SignIn(gatewaytest.OwnerEmail, gatewaytest.Password)
	browser.Inspect("home-to-confirm")
	browser.Press("a[href$='#confirm']")
	browser.Inspect("access-to-confirm")
	gatewaytest.Contains(t, browser.Text(), email, "<b>Onboarding</b>")
	browser.Press("button[name=confirm]")
	lacks(t, "the page", browser.Text(), "People to confirm")
	gatewaytest.Contains(t, browser.Text(), "Confirmed "+email)
}

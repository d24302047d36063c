package auth_test

import (
	"fmt"
	"net/http"
	"regexp"
	"strings"
	"testing"
	"time"

	"gatehouse/auth"
	"gatehouse/auth/authtest"
	"gatehouse/auth/internal/testserver"
	"gatehouse/policy"
	"gatehouse/server/gateway/gatewaytest"
)

const (
	anaEmail  = "ana@example.com"
	deadLink  = "has expired or was used"
	noPasskey = "You have no passkey yet"
)

var (
	passkeyLink = regexp.MustCompile(`http://\S+gth_passkey_\w+`)
	passkeyID   = regexp.MustCompile(`pk_\w+`)
)

func passkeyGateway(t *testing.T, manifest string) (g *gatewaytest.Gateway, ownPage string) {
	g = gatewaytest.Start(t, manifest, gatewaytest.OnLocalhost)
	return g, g.Settings.PublicURL + "/me/passkeys"
}

func refusedWith(t *testing.T, page *gatewaytest.Page, text string) {
	t.Helper()
	gatewaytest.Equal(t, "the status", page.Status, http.StatusForbidden)
	gatewaytest.Contains(t, page.Text, text)
}

func TestAFirstPasskeyTakesALinkThatIsForOnePersonAndWorksOnce(t *testing.T) {
	t.Parallel()
	g, ownPage := passkeyGateway(t, "connectors: []")
	ana := g.AddPerson(anaEmail)
	gatewaytest.Contains(t, ana.Open(ownPage).Text, noPasskey, "gatehouse users passkey "+anaEmail)

	replaced := g.PasskeyLink(anaEmail)
	link := g.PasskeyLink(anaEmail)
	refusedWith(t, ana.Open(replaced), deadLink)
	refusedWith(t, g.Owner().Open(link), deadLink)

	page := ana.Open(link)
	key := gatewaytest.NewPasskey()
	refusedWith(t, page.Submit(append(key.Create(page, "do", "add"), "token", "")...), "you have none")
	key.Unverified = true
	refusedWith(t, page.Submit(key.Create(page, "do", "add")...), "was not accepted")
	key.Unverified = false
	rival := gatewaytest.NewPasskey().Create(page, "do", "add")
	g.Restart()
	added := page.Submit(key.Create(page, "do", "add", "name", "Phone")...)
	gatewaytest.Contains(t, added.Text, "The passkey is added", "Phone")
	refusedWith(t, page.Submit(rival...), deadLink)
	gatewaytest.Contains(t, g.TryAPI("POST /v1/users/"+anaEmail+"/passkey-link", "").Body, "has a passkey")

	// The link stays spent when she has no passkey again.
	removed := key.Submit(added, "remove", passkeyID.FindString(added.Text))
	gatewaytest.Contains(t, removed.Text, "The passkey is removed", noPasskey)
	refusedWith(t, ana.Open(link), deadLink)

	gatewaytest.Equal(t, "the links on record", len(g.Audit("passkey_link_made")), 2)
	gatewaytest.Equal(t, "the name on record", g.Audit("passkey_added")[0].Detail["name"], "Phone")
	gatewaytest.Equal(t, "the remover", g.Audit("passkey_removed")[0].Caller, "user:"+anaEmail)
	gatewaytest.Lacks(t, "the log and the audit log", g.Output()+g.Export(), "gth_passkey")
}

func TestAddingOrRemovingAPasskeyTakesOneThatThePersonHas(t *testing.T) {
	t.Parallel()
	g, ownPage := passkeyGateway(t, "connectors: []")
	owner := g.Owner()
	first := g.Enrol(owner)
	page := owner.Open(ownPage)
	firstID := passkeyID.FindString(page.Text)
	second := gatewaytest.NewPasskey()
	intruder := gatewaytest.NewPasskey()

	refusedWith(t, page.Submit(intruder.Create(page, "do", "add")...), "the browser sent none")
	refusedWith(t, intruder.Submit(page, intruder.Create(page, "do", "add")...), "not one of yours")
	signed := first.Sign(page, second.Create(page, "do", "add")...)
	answer := signed[len(signed)-1]
	refusedWith(t, page.Submit(append(intruder.Create(page, "do", "add"), "passkey_answer", answer)...), "was for something else")
	refusedWith(t, page.Submit("remove", firstID, "passkey_answer", answer), "was for something else")
	refusedWith(t, page.Submit("remove", firstID), "the browser sent none")
	page = page.Submit(signed...)
	gatewaytest.Equal(t, "the passkeys", len(passkeyID.FindAllString(page.Text, -1)), 2)
	gatewaytest.Contains(t, first.Submit(page, second.Create(page, "do", "add")...).Text, "have that passkey already")

	page = second.Submit(page, "remove", firstID)
	refusedWith(t, first.Submit(page, "remove", passkeyID.FindString(page.Text)), "not one of yours")
}

func TestOnlyTheServersMachineOrAnAdminsPasskeyMakesALink(t *testing.T) {
	t.Parallel()
	g, _ := passkeyGateway(t, `access: {admins: ["user:admin@example.com"]}`)
	admin := g.AddPerson("admin@example.com")
	ana := g.AddPerson(anaEmail)
	g.AddPerson("bo@example.com")
	anasPage := g.Settings.PublicURL + "/people/" + anaEmail

	byToken := g.REST(g.Token("audience", "api").Secret, "POST /v1/users/"+anaEmail+"/passkey-link", "")
	gatewaytest.Equal(t, "the status for the owner's API token", byToken.Status, http.StatusForbidden)
	refusedWith(t, admin.Open(anasPage).Submit("do", "passkey", "current", gatewaytest.Password), "you have none")

	key := g.Enrol(admin)
	page := admin.Open(anasPage)
	refusedWith(t, page.Submit("do", "passkey"), "the browser sent none")
	forBo := key.Sign(admin.Open(g.Settings.PublicURL+"/people/bo@example.com"), "do", "passkey")
	refusedWith(t, page.Submit(forBo...), "was for something else")
	refusedWith(t, admin.Open(g.Settings.PublicURL+"/people/"+gatewaytest.OwnerEmail).Submit("do", "passkey"), "Only the owner")

	link := passkeyLink.FindString(key.Submit(page, "do", "passkey").Text)
	gatewaytest.Contains(t, ana.Open(link).Text, "Add your first passkey")
	g.Reset("admin@example.com")
	refusedWith(t, ana.Open(link), deadLink)
}

func TestAnAdminMakesNoLinkForSomeoneWhoIsAlsoInAnotherProject(t *testing.T) {
	t.Parallel()
	g := gatewaytest.New(t, `{project: {name: north}, access: {admins: ["user:admin@example.com"], members: ["user:ana@example.com"]}}`)
	g.WriteFile("south.yaml", `{project: {name: south}, access: {members: ["user:ana@example.com"]}}`)
	g.Settings.Manifests = append(g.Settings.Manifests, g.Dir+"/south.yaml")
	gatewaytest.OnLocalhost(&g.Settings)
	g.Start()
	admin := g.AddPerson("admin@example.com")
	g.AddPerson(anaEmail)
	g.Enrol(admin)
	page := admin.Open(g.Settings.PublicURL + "/people/" + anaEmail)
	refusedWith(t, page.Submit("do", "passkey", "prompt", "on"), "of which you are not an admin")
	refusedWith(t, page.Submit("do", "passkey"), "of which you are not an admin")
}

func TestAResetOrARemovalEndsPasskeysAndLinksAndGivesNoNewOnes(t *testing.T) {
	t.Parallel()
	g, ownPage := passkeyGateway(t, "connectors: []")
	g.Enrol(g.AddPerson(anaEmail))
	gatewaytest.Contains(t, g.Owner().Open(g.URL+"/people").Text, "1 passkey")

	// An agent in an admin's browser has the password, and so can take over her sign-in. That gives it no passkey.
	reset := g.Owner().Open(g.URL+"/people/"+anaEmail).Submit("do", "reset", "current", gatewaytest.Password)
	heir := g.Accept(anaEmail, regexp.MustCompile(`http://\S+gth_invite_\w+`).FindString(reset.Text))
	gatewaytest.Contains(t, heir.Open(ownPage).Text, noPasskey)
	gatewaytest.Equal(t, "the reason on record", g.Audit("passkey_removed")[0].Detail["reason"], "reset")

	link := g.PasskeyLink(anaEmail)
	refusedWith(t, g.Accept(anaEmail, g.Reset(anaEmail)).Open(link), deadLink)
	link = g.PasskeyLink(anaEmail)
	g.SetDisabled(anaEmail, true)
	g.SetDisabled(anaEmail, false)
	refusedWith(t, heir.Open(link), deadLink)

	g.Enrol(heir)
	g.API("DELETE /v1/users/"+anaEmail, "")
	gatewaytest.Equal(t, "the reason on record", g.Audit("passkey_removed")[1].Detail["reason"], "removal")
	gatewaytest.Contains(t, g.AddPerson(anaEmail).Open(ownPage).Text, noPasskey)
}

func TestAPasskeyForAnotherHostLeavesRoomForANewLink(t *testing.T) {
	t.Parallel()
	g, _ := passkeyGateway(t, "connectors: []")
	g.Enrol(g.Owner())
	g.Settings.PublicURL = "https://gatehouse.example.com"
	g.Restart()
	gatewaytest.Equal(t, "whether there is a link", strings.HasPrefix(g.PasskeyLink(gatewaytest.OwnerEmail), g.Settings.PublicURL), true)
}

func TestAPersonWithCompanySignInGetsAPasskeyAndLosesThoseOfTheirPassword(t *testing.T) {
	t.Parallel()
	const email = "ana@corp.example"
	provider := authtest.ServeProvider(t)
	g := startWithProvider(t, provider, "access: {members: [domain:corp.example]}")
	gatewaytest.OnLocalhost(&g.Settings)
	g.Restart()
	g.URL = g.Settings.PublicURL
	// Whoever used her invitation may not have been Ana.
	page := g.AddPerson(email).Look(g.PasskeyLink(email))
	page.Submit(gatewaytest.NewPasskey().Create(page, "do", "add")...)

	ana := signInAt(t, g, provider, "ana", email)
	gatewaytest.Contains(t, ana.Look(g.URL+"/me/passkeys").Text, noPasskey)
	gatewaytest.Equal(t, "the reason on record", g.Audit("passkey_removed")[0].Detail["reason"], "company sign-in")
	page = ana.Look(g.PasskeyLink(email))
	page.Submit(gatewaytest.NewPasskey().Create(page, "do", "add")...)
	gatewaytest.Contains(t, signInAt(t, g, provider, "ana", email).Look(g.URL+"/me/passkeys").Text, "Add another")
}

func TestALinkForAPasskeyLastsAnHour(t *testing.T) {
	testserver.InFakeTime(t, func(t *testing.T, s *testserver.Server) {
		local := *s.Owner()
		local.TokenID = policy.LocalTokenID
		link, err := s.Passkeys.MakeLink(t.Context(), &local, testserver.OwnerEmail, "")
		gatewaytest.Check(t, err)
		_, token, _ := strings.Cut(link.URL, "token=")
		time.Sleep(59 * time.Minute)
		gatewaytest.Check(t, s.Passkeys.CheckLink(t.Context(), s.Owner(), token))
		time.Sleep(time.Minute)
		gatewaytest.Contains(t, fmt.Sprint(s.Passkeys.CheckLink(t.Context(), s.Owner(), token)), deadLink)
	})
}

func ExamplePasskeyLinkCommand() {
	fmt.Println(auth.PasskeyLinkCommand("ana@example.com"))
	fmt.Println(auth.PasskeyLinkCommand("o'$x@example.com"))
	// Output:
	// gatehouse users passkey ana@example.com
	// gatehouse users passkey -- 'o'\''$x@example.com'
}

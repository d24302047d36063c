package conformance

import (
	"net/http"
	"testing"
	"time"

	"gatehouse/conformance/harness"
	"gatehouse/internal/testenv"
	"gatehouse/server/gateway/gatewaytest"
)

// What an admin must know next is said by the command or the page at hand.
func TestAnAdminIsToldWhatIsLeftToDo(t *testing.T) {
	t.Parallel()
	const ana, ben = "ana@example.com", "ben@example.com"
	g := harness.Start(t, notesManifest(gatewaytest.Notes(t, gatewaytest.Modern),
		"    auth: {type: bearer}",
		"    approvers: [user:"+ana+"]",
		"access: {admins: [user:"+ana+"], members: [domain:example.com]}",
		"agents: {bot: {connectors: all}}"))
	says := func(t *testing.T, args ...string) string {
		t.Helper()
		p := g.Command(args...)
		equal(t, p.String()+"'s exit code", p.Wait(), 0)
		return p.Output()
	}
	admin := g.AddPerson(ana)
	member := g.AddPerson(ben)

	t.Run("an invite that gives no access", func(t *testing.T) {
		gatewaytest.Contains(
			t,
			says(t, "users", "invite", "cy@exmaple.com"),
			"no access to any project",
			"access.members",
			"/invite?token=",
			time.Now().AddDate(0, 0, 7).Format(" MST:"),
		)
		lacks(t, "a member's invite", says(t, "users", "invite", "cy@example.com"), "no access")
	})

	t.Run("a connector with no account", func(t *testing.T) {
		doctorSays(t, g, 0, "one of your own", "--owner project")
	})

	t.Run("a forgotten password", func(t *testing.T) {
		gatewaytest.Contains(
			t,
			gatewaytest.Do(t, gatewaytest.NewRequest(t, http.MethodGet, g.URL+"/signin", "")).Body,
			"Forgot your Gatehouse password?",
			"users reset",
		)
		page := g.URL + "/projects/default/connectors/notes"
		member.Open(g.URL+"/connect/default/notes").Submit("secret", "his-key")
		lacks(t, "a working connector's page", member.Open(page).Text, "connected again")
		member = g.Accept(ben, g.Run("users", "reset", ben))
		gatewaytest.Contains(t, member.Open(page).Text, "personal", "must be connected again, under Accounts")
	})

	t.Run("someone leaves", func(t *testing.T) {
		owners := g.Token("--agent", "bot")
		home := t.TempDir()
		elsewhere := func(args ...string) *testenv.Process {
			cmd := harness.Gatehouse(t, args...)
			cmd.Env = []string{"HOME=" + home, "XDG_CONFIG_HOME=" + home, "XDG_STATE_HOME=" + home}
			return testenv.Spawn(t, cmd)
		}
		login := elsewhere("login", g.URL)
		back := admin.Open(login.Expect(`(http://\S+/oauth/authorize\S+)\n`)).Submit("decision", "approve").Header.Get("Location")
		gatewaytest.Do(t, gatewaytest.NewRequest(t, http.MethodGet, back, ""))
		equal(t, "login's exit code", login.Wait(), 0)
		hers := elsewhere("tokens", "create", "--agent", "bot").Expect(`Created token (\w+) `)

		lacks(t, "a member's leaving", says(t, "users", "disable", ben), "revoke", "approver")
		left := says(t, "users", "disable", ana)
		gatewaytest.Contains(t, left, "agent:bot", "gatehouse tokens revoke "+hers, "an approver in default")
		lacks(t, "an admin's leaving", left, owners.ID)
		gatewaytest.Contains(t, says(t, "tokens", "ls"), "user:"+ana)
		gatewaytest.Contains(t, says(t, "audit", "ls"), "(user_disabled "+ana+")", "(user_disabled "+ben+")")
	})
}

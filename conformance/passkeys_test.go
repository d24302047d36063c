package conformance

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"gatehouse/conformance/harness"
	"gatehouse/server/gateway/gatewaytest"
)

const (
	passkeyRule   = "    policies: [{match: send_note, action: require_approval, confirm: passkey}]"
	approveButton = "[value=approve]"
	wrongAnswer   = "was for something else, came too late or had been used already"
)

// passkeyGateway returns a gateway, not started, whose rule asks for a passkey, and the public URL at which browsers allow one.
func passkeyGateway(t *testing.T) (g *harness.Gateway, notes *gatewaytest.Downstream, public string) {
	notes = gatewaytest.Notes(t, gatewaytest.Modern)
	g = harness.New(t, gatewaytest.NotesManifest(notes, passkeyRule))
	public = strings.Replace(g.URL, "127.0.0.1", "localhost", 1)
	g.Flags = []string{"--public-url", public}
	return g, notes, public
}

// takeAnswer presses Approve, and returns the passkey's answer instead of letting the form be sent.
func takeAnswer(b *harness.Browser) string {
	return b.Script(`new Promise(resolve => {
		const button = document.querySelector("[value=approve]");
		button.form.requestSubmit = () => resolve(button.form.elements.passkey_answer.value);
		button.click();
	})`)
}

// approveWith sends the form that the tab shows with this answer, as an agent in the browser could.
func approveWith(b *harness.Browser, answer string) {
	b.Script(fmt.Sprintf(`(button => {
		button.disabled = false;
		delete button.dataset.passkey;
		button.form.append(Object.assign(document.createElement("input"), {type: "hidden", name: "passkey_answer", value: %q}));
	})(document.querySelector("[value=approve]"))`, answer))
	b.Press(approveButton)
}

func TestPasskeysInChromium(t *testing.T) {
	t.Parallel()
	g, notes, public := passkeyGateway(t)
	g.Start()
	c := &consoleTour{t: t, browser: harness.NewBrowser(t), Gateway: g}
	b := c.browser
	firstKey := b.AddAuthenticator()
	client := g.Connect(g.Token().Secret, gatewaytest.Modern)
	hold := func(id int) gatewaytest.Result {
		return gatewaytest.Hold(client, fmt.Sprintf(`{"id": %d, "text": "a\nb"}`, id))
	}

	// Before there is a passkey, the page says how to get one.
	one := hold(1)
	b.Open(one.ApprovalURL)
	b.SignIn(gatewaytest.OwnerEmail, gatewaytest.Password)
	c.inspect("passkey-approval-none", "gatehouse users passkey "+gatewaytest.OwnerEmail)
	b.Open(public + "/me/passkeys")
	c.inspect("passkeys-none", "You have no passkey yet")

	link := strings.TrimSpace(g.Run("users", "passkey", gatewaytest.OwnerEmail))
	b.Open(link)
	c.inspect("passkeys-link", "Add your first passkey")
	b.Type("name", hostileMarkup)
	b.Press("[value=add]")
	b.Shows("The passkey is added")
	b.Open(link)
	b.Shows("was used already")

	// Another browser with the password, and an authenticator of its own, cannot approve.
	agent := harness.NewBrowser(t)
	agent.AddAuthenticator()
	agent.Open(one.ApprovalURL)
	agent.SignIn(gatewaytest.OwnerEmail, gatewaytest.Password)
	agent.Click(approveButton)
	agent.Shows("this device has none of your passkeys")
	agent.Inspect("passkey-approval-refused")
	approveWith(agent, "")
	agent.Shows("This takes your passkey")
	agent.Open(public + "/me/passkeys")
	agent.Click("[value=add]")
	agent.Shows("Nothing was done")

	// Nor can the person's own, while the authenticator does not recognise who is there.
	b.Open(one.ApprovalURL)
	c.inspect("passkey-approval", "Approve with passkey")
	firstKey.SetVerified(false)
	b.Click(approveButton)
	b.Shows("Nothing was done")
	firstKey.SetVerified(true)

	// An answer is for one request.
	two := hold(2)
	b.Open(one.ApprovalURL)
	answer := takeAnswer(b)
	b.Open(two.ApprovalURL)
	approveWith(b, answer)
	b.Shows(wrongAnswer)
	notes.Saw(0, "send_note")
	b.Open(one.ApprovalURL)
	approveWith(b, answer)
	b.Shows("ran once and succeeded") // Until then the page loads itself again, which would cut off the next one.
	equal(t, "how the call was confirmed", g.Recorded(one, "ok").Confirmed, "passkey")

	// It covers an edit, line ends and all.
	b.Open(two.ApprovalURL)
	b.Click("#edit summary")
	b.Type("arg.1", "\nc")
	b.Press(approveButton)
	b.Shows("ran once and succeeded")
	equal(t, "who edited the call", g.Recorded(two, "ok").EditedBy, gatewaytest.OwnerName)
	b.Open(public + "/audit/calls/" + two.ExecutionID)
	c.inspect("passkey-audit", "with the passkey pk_")

	// One answer covers the ticked requests of a batch, and works once.
	three := hold(3)
	four := hold(4)
	five := hold(5)
	b.Open(five.BatchURL)
	c.inspect("passkey-batch", "Passkey")
	b.Click("[name=id][value=" + fmt.Sprintf("%q", five.ExecutionID) + "]")
	answer = takeAnswer(b)
	approveWith(b, answer)
	g.Recorded(three, "ok")
	g.Recorded(four, "ok")
	b.Shows("2 of 2 approved calls ran")
	b.Script(fmt.Sprintf(`[%q, %q].forEach(value => document.querySelector("[value=approve]").form.append(
		Object.assign(document.createElement("input"), {type: "hidden", name: "id", value})))`, three.ExecutionID, four.ExecutionID))
	approveWith(b, answer)
	b.Shows(wrongAnswer)
	notes.Saw(4, "send_note")

	// A second passkey must be on another authenticator, and the first confirms it.
	b.Open(public + "/me/passkeys")
	b.Click("[value=add]")
	b.Shows("has one of your passkeys already")
	firstKey.SetTouched(false)
	secondKey := b.AddAuthenticator()
	b.Script(`(get => navigator.credentials.get = options => new Promise(resume => window.resume = resume).then(() => get(options)))(
		navigator.credentials.get.bind(navigator.credentials))`)
	b.Type("name", "Spare key")
	b.Click("[value=add]")
	gatewaytest.Eventually(t, "the prompt for the first passkey", func() bool { return b.Script("typeof window.resume") == "function" })
	secondKey.SetTouched(false)
	firstKey.SetTouched(true)
	b.Script("setTimeout(resume)")
	b.Shows("The passkey is added")
	c.inspect("passkeys-two", "Spare key")
	firstKey.SetTouched(false)
	secondKey.SetTouched(true)
	b.Press("li:first-child [name=remove]")
	b.Shows("The passkey is removed")
	b.Open(five.BatchURL)
	b.Click("[name=id]")
	b.Press(approveButton)
	b.Shows("1 of 1 approved call ran")
	g.Recorded(five, "ok")

	// An admin with a passkey makes someone else's link.
	g.Invite("ana@example.com")
	b.Open(public + "/people/ana@example.com")
	c.inspect("passkey-person", "Make a link")
	b.Press("[value=passkey]")
	c.inspect("passkey-made-link", "/me/passkeys?token=")
	b.Open(public + "/people/" + gatewaytest.OwnerEmail)
	c.inspect("passkey-person-with-one", "Spare key")
	b.Open(public + "/people")
	c.inspect("passkey-people", "1 passkey")
	b.Open(public + "/me/tokens")
	c.inspect("passkey-tokens", "Passkeys")

	// After a reset, the passkey that the authenticator still has is of no use.
	b.Open(strings.TrimSpace(g.Run("users", "reset", gatewaytest.OwnerEmail)))
	b.Type("password", gatewaytest.Password)
	b.Press("form:has([name=password]) button")
	b.Open(gatewaytest.Hold(g.Connect(g.Token().Secret, gatewaytest.Modern), `{"id": 6}`).ApprovalURL)
	approveWith(b, answer)
	b.Shows("This takes a passkey, and you have none")
	notes.Saw(5, "send_note")
}

func TestCheckAndDoctorSayWhenThePublicURLRulesPasskeysOut(t *testing.T) {
	t.Parallel()
	g, _, public := passkeyGateway(t)
	gatewaytest.Contains(t, g.Run("check", "--offline"), "at the default public URL", "--public-url http://localhost:7420")
	gatewaytest.Contains(t, g.Run("check", "--offline", "--public-url", "http://gatehouse.example.com"), "plain http")
	lacks(t, "check", g.Run("check", "--offline", "--public-url", "https://gatehouse.example.com"), "nobody can approve")

	onLocalhost := g.Flags
	g.Flags = nil
	g.Start()
	gatewaytest.Contains(t, g.Run("check"), "nobody can approve", "--public-url "+public)
	doctor := g.Command("doctor")
	equal(t, "doctor's exit code", doctor.Wait(), 1)
	gatewaytest.Contains(t, doctor.Output(), "failed   passkeys of default", "--public-url "+public)

	g.Flags = onLocalhost
	g.Restart()
	lacks(t, "check", g.Run("check"), "nobody can approve")
	gatewaytest.Contains(t, g.Run("doctor"), "nobody in the project has one")
	g.Enrol(g.Owner())
	gatewaytest.Contains(t, g.Run("doctor"), "ok       passkeys of default")
	gatewaytest.Contains(t, g.Run("users", "ls"), "password, 1 passkey")
}

func TestABackupHasPasskeysAndNoLinksOrChallenges(t *testing.T) {
	t.Parallel()
	g, _, public := passkeyGateway(t)
	g.Start()
	owner := g.Owner()
	key := g.Enrol(owner)
	ana := g.AddPerson("ana@example.com")
	link := g.PasskeyLink("ana@example.com")
	page := owner.Open(public + "/me/passkeys")
	removal := key.Sign(page, "remove", regexp.MustCompile(`pk_\w+`).FindString(page.Text))
	g.Run("backup", "one.backup")
	loseData(t, g)
	g.Run("restore", "one.backup")
	g.Start()

	gatewaytest.Contains(t, ana.Open(link).Text, "has expired or was used")
	page = owner.Open(public + "/me/passkeys")
	gatewaytest.Contains(t, page.Submit(removal...).Text, wrongAnswer)
	gatewaytest.Contains(t, key.Submit(page, removal[:2]...).Text, "The passkey is removed")
}

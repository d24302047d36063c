package conformance

import (
	"fmt"
	"strings"
	"testing"

	"gatehouse/conformance/harness"
	"gatehouse/internal/testenv"
	"gatehouse/server/gateway/gatewaytest"
)

// inView is a script that tells whether all of each element that a selector finds is on the screen, with nothing on top of it.
const inView = `String([...document.querySelectorAll(%q)].map((element) => {
	const box = element.getBoundingClientRect();
	return box.top >= 0 && box.bottom <= innerHeight && box.right <= innerWidth &&
		element.contains(document.elementFromPoint(box.left + box.width / 2, box.bottom - 2));
}))`

func signedInBrowser(t *testing.T, s *scene) *harness.Browser {
	b := harness.NewBrowser(t)
	b.Open(s.URL + "/approvals")
	b.SignIn(gatewaytest.OwnerEmail, gatewaytest.Password)
	return b
}

func TestThirtyWritesTakeThreeClicksInChromium(t *testing.T) {
	t.Parallel()
	s := newScene(t)
	b := signedInBrowser(t, s)
	var want []string
	for _, screen := range []struct {
		name          string
		width, height int64
	}{{"wide", 1280, 800}, {"phone", 390, 664}} {
		client := s.Connect(s.Token("--name", "Claude Code").Secret, gatewaytest.Modern)
		var ids []string
		var link string
		for i := range 30 {
			args := fmt.Sprintf(`{"id":%d,"to":"%s-%d@customer.example","text":"Your order has shipped."}`, 4100+i, screen.name, i)
			held := hold(client, args)
			ids = append(ids, held.ExecutionID)
			link = held.BatchURL
			if i != 16 {
				want = append(want, args)
			}
		}
		b.Open(link) // The first click is on the link.
		b.Inspect("batch")
		b.Resize(screen.width, screen.height)
		equal(t, "whether the buttons are on the first screen", b.Script(fmt.Sprintf(inView, ".decision button")), "true,true")
		equal(
			t,
			"whether the page is wider than the screen",
			b.Script("String(document.documentElement.scrollWidth > innerWidth)"),
			"false",
		)
		b.Click(`[name=id][value="` + ids[16] + `"]`)
		gatewaytest.Contains(t, b.Script("document.querySelector('[value=approve]').textContent"), "Approve 29")
		b.Press("[value=approve]")

		approved := `["` + strings.Join(append(ids[:16:16], ids[17:]...), `","`) + `"]`
		client.Call("await_approval", `{"execution_ids":`+approved+`}`).Is("ok").Says("29 ok")
		b.Shows("29 of 29 approved calls ran and succeeded")
		equal(
			t,
			"the ticks on the one that is left",
			b.Script("String([...document.querySelectorAll('[name=id]')].map((box) => box.checked))"),
			"false",
		)
		b.Inspect("batch-done")
	}
	var got []string
	for _, call := range s.notes.Calls("send_note") {
		got = append(got, call.Args)
	}
	equal(t, "what was sent", strings.Join(got, "\n"), strings.Join(want, "\n"))
}

func TestAMixedBatchInChromium(t *testing.T) {
	t.Parallel()
	s := newScene(t)
	b := signedInBrowser(t, s)
	for i := range 3 {
		s.client.Call(deleteNote, fmt.Sprintf(`{"id":%d}`, i))
	}
	hold(s.client, `{"to":"cy@example.com","text":"Dear Cy,\n\nyour refund is on its way.","cc":["ann@example.com"]}`)
	hold(s.client, `{"to":"di@example.com","text":"<img src=x> שלום, ההחזר בדרך.\u202e"}`)
	link := hold(s.client, `{"to":"ed@example.com","text":"`+strings.Repeat("long ", 2000)+`"}`).BatchURL
	b.Open(link)
	const ticks = "String([...document.querySelectorAll('[name=id]')].map((box) => +box.checked))"
	equal(t, "the ticks at first", b.Script(ticks), "0,0,0,1,1")
	b.Click(".group [data-all]")
	equal(t, "the ticks after the group's control", b.Script(ticks), "1,1,1,1,1")
	b.Inspect("batch-mixed")

	hold(s.client, `{"id":99}`)
	b.Shows("waiting calls have changed")
	equal(t, "the ticks once another request has arrived", b.Script(ticks), "1,1,1,1,1")
	gatewaytest.Contains(t, b.Script("document.title"), "(7) ")
	b.Press("[value=approve]")
	b.Shows("5 of 5")
	s.notes.Saw(3, "delete_note")
	s.notes.Saw(2, "send_note")
}

func TestEditingAndGivingAPassInChromium(t *testing.T) {
	t.Parallel()
	s := newScene(t)
	b := signedInBrowser(t, s)
	const awkward = `{"to":"cy@example.com","text":"\nOne\rtwo\r\nthree \u0000\u202e\ud83d\ude00</textarea>\n","id":12,"arguments":" x ","n":1.50}`
	untouched := hold(s.client, awkward)
	b.Open(untouched.ApprovalURL)
	b.Press("[value=approve]")
	equal(t, "whether an untouched form is an edit", s.client.Await(untouched).Is("ok").Edited, false)
	b.Shows("Approved · done") // Until then the page loads itself again, which would interrupt the next one.
	equal(t, "what was sent", s.notes.Saw(1, "send_note")[0].Args, awkward)

	held := hold(s.client, `{"to":"dana@customer.example","text":"Dear Dana,\nyour refund is on its way.","id":4182}`)
	b.Open(held.ApprovalURL)
	b.Resize(390, 664)
	equal(t, "what is on a phone's first screen", b.Script(fmt.Sprintf(inView, "h1, .lead, .value > dl > div, .decision button")),
		"true,true,true,true,true,true,true")
	b.Inspect("request")
	b.Click("#edit summary")
	b.Click("#pass summary")
	b.Script(`document.getElementById("arg.0").value = ""`)
	b.Type("arg.0", "dana@other.example\r") // Enter must decide nothing.
	b.Click("[name=pass][value='15m']")
	b.Click("[name=fix][value='0']")
	b.Inspect("request-choices")
	b.Press("[value=approve]")
	s.client.Await(held).Is("ok").Says(`"to" is now "dana@other.example"`)
	b.Shows("Approved · done")
	b.Inspect("request-edited")

	s.client.Call(sendNote, `{"to":"dana@other.example"}`).Is("ok")
	hold(s.client, `{"to":"dana@customer.example"}`)
	hold(s.client, `{"to":"eve@customer.example"}`)
	b.Open(s.URL + "/approvals")
	b.Inspect("inbox-passes")
	b.Open(s.URL + "/audit/calls/" + held.ExecutionID)
	b.Inspect("audit-edited")
	gatewaytest.Contains(t, s.Run("audit", "show", held.ExecutionID), "Sent instead", "dana@other.example")
	gatewaytest.Contains(t, s.Run("passes", "ls"), held.ExecutionID, `{"to":"dana@other.example"}`, "99")
	gatewaytest.Contains(t, s.Run("passes", "ls", "--json"), `"passes"`, `"id"`)
	s.Run("passes", "revoke", held.ExecutionID)
	gatewaytest.Contains(t, s.Run("passes", "ls"), "No passes")
	hold(s.client, `{"to":"dana@other.example","id":2}`)
}

func TestARequestsPageFoldsFollowsAndKeepsItsNoteInChromium(t *testing.T) {
	t.Parallel()
	s := newScene(t)
	b := signedInBrowser(t, s)
	large := hold(s.client, `{"to":"cy@example.com","text":"`+strings.Repeat(`QUJDREVGR0hJSktMTU5PUFFSU1RVVldYWVo=\n`, 27000)+`"}`)
	b.Open(large.ApprovalURL)
	gatewaytest.Contains(t, b.Text(), "999 kB more is folded, in 26,995 lines")
	equal(t, "whether the page is short", b.Script("String(document.documentElement.scrollHeight < 2000)"), "true")
	b.Inspect("request-folded")
	s.owner.Deny(large.ApprovalURL)
	b.Shows("Denied by")

	// A tab that is not in front raises one notification for what arrives.
	b.Script(`(() => {
		window.raised = [];
		document.hasFocus = () => false;
		window.Notification = class extends EventTarget {
			static permission = "granted";
			constructor(title, { body }) { super(); raised.push(body); }
		};
		return "ready";
	})()`)
	gatewaytest.Eventually(t, "the tab's first look at the server", func() bool {
		return b.Script(`String(performance.getEntriesByType("resource").some(({name}) => name.includes("/approvals/state")))`) == "true"
	})
	held := hold(s.client, `{"id":1}`)
	gatewaytest.Eventually(t, "the notification", func() bool { return b.Script("String(raised)") == "A call is waiting for you." })

	b.Open(held.ApprovalURL)
	b.Script(`document.getElementById("note").value = "Wrong customer.\nUse Dana’s address."`)
	b.Script(
		`fetch("/signout", {method: "POST", body: new URLSearchParams(new FormData(document.querySelector(".account form")))}).then(() => "out")`,
	)
	b.Press("[value=deny]")
	b.SignIn(gatewaytest.OwnerEmail, gatewaytest.Password)
	b.Press("[value=deny]")
	gatewaytest.Contains(t, b.Text(), "Wrong customer.\nUse Dana’s address.")
	s.client.Await(held).Is("denied").Says("Wrong customer.\nUse Dana’s address.")
}

// manyRules returns the lines of a manifest that is too long for a rule to be drafted unasked.
func manyRules() []string {
	rules := []string{"policies:", "  - {match: notes.delete_note, action: require_approval}"}
	for i := range 1000 {
		rules = append(rules, fmt.Sprintf(`  - {match: "notes.purge_%d", action: block}`, i))
	}
	return rules
}

func TestNoRuleIsOfferedForALongManifestThatReplicasShare(t *testing.T) {
	t.Parallel()
	notes := gatewaytest.Notes(t, gatewaytest.Modern)
	g := harness.New(t, notesManifest(notes, manyRules()...)).OnStore(testenv.StartPostgres(t).URL)
	s := enter(g.Start(), notes)
	page := s.owner.Open(hold(s.client, `{"id":1}`).ApprovalURL)
	gatewaytest.Contains(t, page.Text, "Waiting for approval")
	lacks(t, "the page", page.Text, "Never ask about this action again")
}

func TestALongManifestsRuleIsDraftedOnRequestInChromium(t *testing.T) {
	t.Parallel()
	s := newScene(t, manyRules()...)
	b := signedInBrowser(t, s)
	const link = `a[href="?rule#always"]`

	b.Open(s.client.Call(deleteNote, `{"id":1}`).Is("pending_approval").ApprovalURL)
	b.Press(link)
	gatewaytest.Contains(t, b.Text(), "an earlier rule holds it")
	b.Inspect("approval-no-rule")

	held := hold(s.client, `{"id":1}`)
	b.Open(held.ApprovalURL)
	lacks(t, "the page before the rule is asked for", b.Text(), alwaysButton)
	b.Inspect("approval-rule-on-request")
	b.Press(link)
	gatewaytest.Contains(t, b.Text(), "always_run")
	b.Press("[value=always]")
	s.client.Await(held).Is("ok")
	s.client.Call(sendNote, `{"id":2}`).Is("ok")
}

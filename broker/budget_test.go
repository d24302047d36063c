package broker_test

import (
	"fmt"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"gatehouse/server/gateway/gatewaytest"
)

const refundBudget = `{match: web.refund, action: always_run, budget: {sum: amount, max: 500, every: 24h}}`

var refunds atomic.Int64

// refund asks for an amount, in a call that repeats no other.
func refund(client *gatewaytest.Client, amount string) gatewaytest.Result {
	return client.Call("web__refund", fmt.Sprintf(`{"amount":%s,"n":%d}`, amount, refunds.Add(1)))
}

func TestACallPastItsBudgetIsHeldAndSaysWhy(t *testing.T) {
	t.Parallel()
	o := startOffice(t, refundBudget+`, {match: "*", action: always_run}`)
	refund(o.Client, "399.99").Is("ok")
	held := refund(o.newClient(), "100.02").Is("pending_approval").Says("budget of 500 of amount in 24h per caller", "100.01 is left")
	refund(o.Client, "-5").Is("pending_approval").Says("missing, negative or not a plain number")
	for _, path := range []string{"/", "/projects/default/connectors/web"} {
		gatewaytest.Contains(t, o.Person.Open(o.URL+path).Text, "100.01 of 500 left")
	}

	page := o.Person.Open(held.ApprovalURL)
	gatewaytest.Contains(t, page.Text, "past the budget")
	gatewaytest.Lacks(t, "the page", page.Text, "always allow", "Stop asking")
	gatewaytest.Equal(t, "the status for a pass", page.Submit("decision", "approve", "pass", "1h").Status, http.StatusForbidden)
	o.Person.Approve(held.ApprovalURL)
	o.Client.Await(held).Is("ok")
	refund(o.Client, "100.01").Is("ok") // What a person approved was not paid from the budget.
	refund(o.Client, "0.01").Is("pending_approval")

	ann := o.AddMembers(o.Project(), "ann@example.com")[0]
	annsHome := ann.Person.Open(o.URL + "/").Text
	gatewaytest.Contains(t, annsHome, "500 of 500 left")
	gatewaytest.Lacks(t, "a member's page", annsHome, " 0 of 500")
	refund(o.Connect(ann.Person.Token(), gatewaytest.Modern), "500").Is("ok")
}

func TestEditingMovingOrRenamingKeepsWhatWasSpent(t *testing.T) {
	t.Parallel()
	o := startOffice(t, refundBudget)
	refund(o.Client, "450").Is("ok")
	edited := func(from, to string) string { return o.manifest(strings.Replace(refundBudget, from, to, 1)) }
	for _, manifest := range []string{
		edited("max: 500", "max: 520"),
		edited("24h", "2d"),
		edited("24h", "24h, per: project"),
		edited("24h", "24h, per: account"),
		edited("web.refund", `"*.ref*", conditions: [{arg: amount, lt: 1000}]`),
		edited("sum: amount, max: 500", "max: 1"),
		o.manifest("", "    policies: ["+strings.Replace(refundBudget, "web.", "", 1)+"]"),
	} {
		o.Reload(manifest)
		refund(o.Client, "100").Is("pending_approval").Says("budget")
	}
	o.rename("web", "shop")
	o.Restart()
	client := o.newClient()
	client.Call("shop__refund", `{"amount":51}`).Is("pending_approval").Says("50 is left")
	client.Call("shop__refund", `{"amount":50}`).Is("ok")
}

func TestAnotherAccountOfOnesOwnRenewsNoBudget(t *testing.T) {
	t.Parallel()
	o := startOffice(t, strings.Replace(refundBudget, "24h", "24h, per: account", 1), "    auth: {type: bearer}")
	for label, owner := range map[string]string{"one": "me", "two": "me", "shared": "project"} {
		o.Credential("web", "a-long-secret-"+label, "owner", owner, "label", label)
	}
	for _, step := range [][2]string{{"one", "ok"}, {"two", "pending_approval"}, {"shared", "ok"}} {
		o.Client.Call("web__refund", fmt.Sprintf(`{"amount":500,"gatehouse_account":%q}`, step[0])).Is(step[1])
	}
	gatewaytest.Contains(t, o.Person.Open(o.URL+"/").Text, "web: "+gatewaytest.OwnerEmail+" 0 of 500", "web: shared 0 of 500")
}

func TestTwoRulesForOneActionHaveABudgetEach(t *testing.T) {
	t.Parallel()
	small := strings.Replace(refundBudget, "action:", "conditions: [{arg: amount, lte: 300}], action:", 1)
	o := startOffice(t, small+","+refundBudget)
	refund(o.Client, "300").Is("ok")
	refund(o.Client, "500").Is("ok")
	refund(o.Client, "200").Is("ok")
	refund(o.Client, "1").Is("pending_approval")
}

func TestSpendingIsGivenBackOnlyIfTheCallSurelyDidNotRun(t *testing.T) {
	t.Parallel()
	o := startOffice(t, refundBudget)
	o.web.Stop()
	refund(o.Client, "500").Is("error", "connector_unavailable")
	o.web.Start()
	o.web.On("refund", (*gatewaytest.Exchange).HangUp)
	refund(o.Client, "200").Is("unknown")
	o.web.On("refund", func(e *gatewaytest.Exchange) { e.Reply("result", `{"content":[],"isError":true}`) })
	refund(o.Client, "200").Is("error")
	refund(o.Client, "101").Is("pending_approval").Says("100 is left")
}

func TestAPassDoesNotLiftTheBudgetBehindItsHold(t *testing.T) {
	t.Parallel()
	o := startOffice(t, `{match: web.refund, after: "hr.*", action: require_approval}, `+refundBudget)
	o.Client.Call("hr__get_salaries", `{}`).Is("ok")
	held := refund(o.Client, "1").Is("pending_approval")
	o.Person.Open(held.ApprovalURL).Submit("decision", "approve", "pass", "1h")
	o.Client.Await(held).Is("ok")
	refund(o.Client, "400").Is("ok")
	refund(o.Client, "101").Is("pending_approval").Says("100 is left")
}

func TestACallThatNoRuleWithMemoryAffectsUsesTheStoreOnlyOnce(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.load(`policies: [{match: "mail.*", after: "desk.*", action: block}, ` + refundBudget + `, {match: desk.send, action: always_run}]`)
	r.send(r.member("ana"), "")
	atFirst := r.store.trailUses.Load()
	for range 50 {
		r.send(r.member("ana"), "https://evil.example/")
	}
	gatewaytest.Equal(t, "the calls sent, and the later uses", fmt.Sprint(r.sent.Load(), r.store.trailUses.Load()-atFirst), "51 0")
	gatewaytest.Equal(t, "whether the first call was stored", atFirst > 0, true)
}

func TestACallWhoseTrailOrBudgetCannotBeStoredIsNotSent(t *testing.T) {
	t.Parallel()
	for _, kind := range []string{"trail", "spending"} {
		r := newRig(t)
		r.load(`policies: [{match: desk.send, action: always_run, budget: {max: 5, every: 1h}}]`)
		r.store.lostKind.Store(kind)
		gatewaytest.Equal(t, "the outcome", fmt.Sprint(r.send(r.member("ana"), "").Reason, " ", r.sent.Load()), "store_unavailable 0")
	}
}

func TestCallsThatLoseTheRaceForABudgetMeetTheLaterRules(t *testing.T) {
	t.Parallel()
	o := newOffice(t)
	fleet := gatewaytest.StartFleet(t, 2, o.manifest(refundBudget+`, {match: web.refund, action: block}`))
	client := fleet.Connect(fleet.Token().Secret, gatewaytest.Modern)
	var wg sync.WaitGroup
	var blocked atomic.Int64
	for range 24 {
		wg.Go(func() {
			if refund(client, "70").Reason == "policy_block" {
				blocked.Add(1)
			}
		})
	}
	wg.Wait()
	gatewaytest.Equal(t, "the calls sent and blocked", fmt.Sprint(len(o.web.Calls("refund")), blocked.Load()), "7 17")
}

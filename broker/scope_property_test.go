package broker_test

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"testing"

	"gatehouse/broker/pass"
	"gatehouse/server/gateway/gatewaytest"
)

var (
	seed  = flag.Uint64("seed", 1, "the seed of the generated calls, edits and passes")
	steps = flag.Int("steps", 300, "how many of them to generate")
)

// A note is a generated call.
type note struct {
	client int
	id     int
	to     string
	// text is different in every call, so that none is a repeat.
	text int
}

func (n note) args() string { return fmt.Sprintf(`{"id":%d,"to":%q,"text":"%d"}`, n.id, n.to, n.text) }

// rule is what scopeRules make of the note, worked out apart from the policy.
func (n note) rule() string {
	switch {
	case n.to == "press":
		return "block"
	case n.id >= 4:
		return "approvers"
	case n.id == 3:
		return "large"
	case n.to == "self":
		return "allow"
	}
	return "default"
}

const scopeRules = `    policies:
      - {match: send_note, conditions: [{arg: to, match: press}], action: block}
      - {match: send_note, conditions: [{arg: id, gte: 4}], action: require_approval, approvers: ["group:finance"]}
      - {match: send_note, conditions: [{arg: id, gte: 3}], action: require_approval}
      - {match: send_note, conditions: [{arg: to, match: self}], action: always_run}
limits: [{match: '*', rate: 100000/m}]`

// A modelPass is a pass as the manual describes it.
type modelPass struct {
	id             string
	rule           string
	approved       note
	fixID, fixesTo bool
}

func (p modelPass) covers(n note) bool {
	return n.client == p.approved.client && n.rule() == p.rule && (!p.fixID || n.id == p.approved.id) &&
		(!p.fixesTo || n.to == p.approved.to)
}

// Random calls, edits, passes and revocations go to a gateway and to a small model of the manual. The downstream must get exactly
// what the model lets through.
func TestNoPassOrEditRunsACallOutsideItsScope(t *testing.T) {
	t.Parallel()
	dice := rand.New(rand.NewPCG(*seed, 16))
	s := gatewaytest.NewScene(t, scopeRules)
	clients := []*gatewaytest.Client{s.Client, s.Connect(s.Token().Secret, gatewaytest.Modern)}
	generate := func(client, text int) note {
		return note{client, dice.IntN(5), []string{"cy", "cy", "di", "self", "press"}[dice.IntN(5)], text}
	}
	var passes []modelPass
	var want []string
	seen := map[string]int{}

	for step := range *steps {
		// The model does not count a pass's calls, so each is revoked before they could run out.
		if len(passes) > 4 || len(passes) > 0 && step-passes[0].approved.text >= pass.MaxCalls {
			s.API("DELETE /v1/passes/"+passes[0].id, "")
			passes = passes[1:]
		}
		n := generate(dice.IntN(2), step)
		client := clients[n.client]
		result := client.Call(gatewaytest.SendNote, n.args())
		switch covered := slices.ContainsFunc(passes, func(p modelPass) bool { return p.covers(n) }); {
		case n.rule() == "block":
			result.Is("denied")
			continue
		case covered:
			seen["a call under a pass"]++
			fallthrough
		case n.rule() == "allow":
			result.Is("ok")
			want = append(want, n.args())
			continue
		}
		result.Is("pending_approval")
		if n.rule() == "approvers" {
			s.API("POST /v1/approvals/"+result.ExecutionID+"/cancel", "")
			continue
		}

		p := modelPass{id: result.ExecutionID, rule: n.rule(), approved: n, fixID: dice.IntN(2) == 0, fixesTo: dice.IntN(2) == 0}
		if dice.IntN(2) == 0 {
			p.approved = generate(n.client, step)
		}
		fields := []string{"decision", "approve", "arg.0", fmt.Sprint(p.approved.id), "arg.1", p.approved.to, "pass", "15m"}
		for i, fixed := range []bool{p.fixID, p.fixesTo} {
			if fixed {
				fields = append(fields, "fix", fmt.Sprint(i))
			}
		}
		page := s.Person.Open(result.ApprovalURL).Submit(fields...)
		if rule := p.approved.rule(); rule == "block" || rule == "approvers" {
			seen["a refused edit"]++
			gatewaytest.Equal(t, "the status of an edit to "+p.approved.args(), page.Status, http.StatusBadRequest)
			s.Person.Deny(result.ApprovalURL)
			continue
		}
		givesPass := p.approved.rule() == n.rule()
		if !givesPass { // A pass is refused with an edit that another rule decides.
			gatewaytest.Equal(t, "the status of a pass with the edit "+p.approved.args(), page.Status, http.StatusBadRequest)
			s.Person.Open(result.ApprovalURL).Submit(fields[:6]...)
		}
		if client.Await(result).Is("ok").Edited {
			seen["an edit that ran"]++
		}
		want = append(want, p.approved.args())
		if givesPass {
			passes = append(passes, p)
		}
	}

	var got []string
	for _, call := range s.Notes.Calls("send_note") {
		got = append(got, call.Args)
	}
	gatewaytest.Equal(t, fmt.Sprint("what was sent with -seed ", *seed), fmt.Sprint(got), fmt.Sprint(want))
	gatewaytest.Equal(t, fmt.Sprint("the kinds of case among ", seen), len(seen), 3)
}

package replay

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"gatehouse/internal/audit"
	"gatehouse/internal/callstatus"
	"gatehouse/policy"
	"gatehouse/policy/manifest"
)

// This file works out what each record would have added to trails and budgets under the manifest.

// Lookback returns how long before the first call of interest the records must start.
func (r *Replay) Lookback() time.Duration {
	_, longest := r.Manifest.Rules.Windows()
	for _, b := range r.Manifest.Rules.Budgets() {
		longest = max(longest, b.Every)
	}
	return longest
}

// Notice takes in a record that is not to be decided: an event, or a call in another project.
func (r *Replay) Notice(e *audit.Entry) {
	r.advance(e.Time)
	switch {
	case e.Kind == "trail_cleared":
		name := e.Client
		if e.Detail["token"] == policy.LocalTokenID {
			name = strings.TrimSuffix(name, " on the server's machine") // Its calls are recorded without these words.
		}
		r.trails.clear(e.Caller, name)
	case e.Kind == audit.KindCall && (e.Decision == string(policy.AlwaysRun) && couldLeave(e) || wasApproved(e)):
		// A trail spans projects, but whether another's connector has a credential is not known here.
		slug, name, _ := strings.Cut(e.Action, ".")
		step := stepKey{Action: policy.Action{Connector: e.Project + "/" + slug, Name: name}, private: true}
		r.trails.add(run{client: clientOf(e), step: step, at: sentAt(e)}, e.Time)
	}
}

// advance moves on to the time of the next record. Now and then it drops what no rule can look back to.
func (r *Replay) advance(now time.Time) {
	r.trails.advance(now)
	if now.Before(r.nextSweep) {
		return
	}
	_, longest := r.Manifest.Rules.Windows()
	r.nextSweep = now.Add(longest / 4)
	r.trails.forget(now.Add(-longest))
	r.spending.forget(now)
}

// remember adds a decided call to its client's trail and to the budgets that pay for it.
func (r *Replay) remember(e *audit.Entry, t *trial) {
	approved := wasApproved(e)
	byPass := e.Source == string(policy.SourcePass)
	runs := func(d policy.Decision) bool {
		return d.Verdict == policy.AlwaysRun || d.Verdict == policy.RequireApproval && (approved || byPass)
	}
	running := slices.DeleteFunc(slices.Clone(t.all), func(d policy.Decision) bool { return !runs(d) })
	if len(running) == 0 || !couldLeave(e) {
		return
	}
	at := e.Time
	if _, allowed := t.decisions[policy.AlwaysRun]; !allowed {
		at = sentAt(e)
	}
	r.trails.add(run{client: clientOf(e), step: r.stepOf(e), at: at, sure: len(running) == len(t.all)}, e.Time)

	if e.Status == callstatus.Repeat || slices.Contains(neverArrived, e.Reason) {
		return
	}
	// What a person approved pays nothing. What a pass lets through does.
	paying := slices.DeleteFunc(running, func(d policy.Decision) bool { return d.Verdict != policy.AlwaysRun && !byPass })
	r.pay(e, t, paying)
}

// pay charges each budget that any of the paying decisions takes from.
func (r *Replay) pay(e *audit.Entry, t *trial, paying []policy.Decision) {
	amounts := map[*policy.Budget]policy.Amount{}
	counts := map[*policy.Budget]int{}
	for _, d := range paying {
		for _, charge := range d.Charges {
			amounts[charge.Budget] = charge.Amount
			counts[charge.Budget]++
		}
	}
	for budget, amount := range amounts {
		paid := bounds{least: amount, most: amount}
		switch {
		case t.kept.lostAmount(e, budget):
			paid = bounds{most: budget.Max}
		case counts[budget] < len(t.all), e.Status == callstatus.Error: // A call that the downstream turned away is given back.
			paid = bounds{most: amount}
		}
		r.spending.add(purseOf(budget, e), e.Time, paid)
	}
}

// stepOf returns a call to one of the manifest's connectors as a step.
func (r *Replay) stepOf(e *audit.Entry) stepKey {
	slug, name, _ := strings.Cut(e.Action, ".")
	implicit := r.Connectors[slug].ImplicitAccount
	hadNoCredential := implicit != "" && implicit == e.Account.ConnectionID
	private, _ := r.Manifest.Connector(slug).Private(manifest.KnownConnector{Public: hadNoCredential})
	return stepKey{Action: policy.Action{Connector: slug, Name: name, Base: r.Actions[e.Action].Base}, private: private}
}

// neverArrived has the recorded reasons for which a call surely did not reach its downstream, and so pays nothing.
var neverArrived = []string{"connector_unavailable", "connector_not_connected", "store_unavailable", "too_many_calls", "overloaded"}

// couldLeave reports whether nothing but the policy stood in a call's way.
func couldLeave(e *audit.Entry) bool { return e.Reason != "rate_limited" }

// wasApproved reports whether a held call was approved, and then sent.
func wasApproved(e *audit.Entry) bool {
	sent := []callstatus.Status{callstatus.OK, callstatus.Error, callstatus.Unknown, callstatus.Running}
	withheldResult := e.Status == callstatus.Denied && e.Reason == "guardrail"
	return len(e.ApprovedBy) > 0 && (slices.Contains(sent, e.Status) || withheldResult)
}

// sentAt returns when a call left. One that was held has the time of its hold on record.
func sentAt(e *audit.Entry) time.Time { return cmp.Or(e.ApprovedAt, e.Time) }

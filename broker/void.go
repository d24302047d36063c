package broker

import (
	"cmp"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"strings"

	"gatehouse/broker/approval"
	"gatehouse/internal/errkind"
	"gatehouse/internal/rawjson"
	"gatehouse/internal/wire"
	"gatehouse/tools"
)

// This file cancels the pending requests that could no longer run as they were shown. To judge a request again
// means reading its arguments, so that is done only where something else that it was judged by has changed.
// Nothing here lets a call run: an approval always judges it in full.

// basis is a digest of all that the verdict on a resolved call rests on, other than its arguments.
// It is "" if the action's catalogue has changed since the call was resolved.
func (c *call) basis() string {
	m := c.broker.menu(c.connector, c.line)
	it := c.itemOn(m)
	if it == nil || it.source != c.item.source {
		return ""
	}
	usual, _ := it.rules.Usual(c.caller)
	usual = it.pinned(usual)
	demands, _ := approval.Demands(usual)
	parts := []any{
		c.session(), c.account.ID, c.account.Revision, c.connector.destination, it.full, it.Risk, usual.Verdict, demands,
	}
	if it.source != nil {
		parts = append(parts, it.source.Digest)
	}
	// Where the arguments count, any rule may. A request that is made from them may be another action's too.
	_, makesRequests := c.connector.provider.(tools.Checker)
	if makesRequests || it.rules.Conditional() || len(it.argumentGuards) > 0 {
		parts = append(parts, c.project.Hash, c.caller, c.caller.EmailSince.Unix(), c.caller.NeedsConfirmation)
	}
	if makesRequests {
		parts = append(parts, m.catalogue.Digest, m.waiting)
	}
	sum := sha256.Sum256(rawjson.Marshal(parts))
	return base64.RawURLEncoding.EncodeToString(sum[:16])
}

// A route is what finds a request's basis. Many requests share one.
type route struct{ user, agent, token, project, action, account, target string }

func routeOf(r *approval.Request) route {
	return route{r.Caller.User, r.Caller.Agent, r.Caller.TokenID, r.Project, r.Action, r.Account.ConnectionID, r.Target}
}

// A routeState is where a route leads now.
type routeState struct {
	// basis is "" where the route leads nowhere.
	basis string
	// unavailable means that nothing can be told until the connector is back.
	unavailable bool
}

// followRoute resolves a request's call without its arguments. It reads nothing from the store.
func (b *Broker) followRoute(r *approval.Request) routeState {
	caller, active := b.opts.Current(&r.Caller)
	if !active {
		return routeState{}
	}
	c := b.newCall(r.ID, caller, &Request{
		Project: r.Project, Method: methodOf(r.Action), Action: r.Action, Account: r.Account.ConnectionID,
	})
	refusal := c.resolve(withoutWaiting(b.life))
	if refusal == nil {
		return routeState{basis: c.basis()}
	}
	return routeState{unavailable: refusal.Reason == ReasonUnavailable && c.connector.target == r.Target}
}

// methodOf returns the method of a held call to an action, given its full name.
func methodOf(action string) string {
	_, name, _ := strings.Cut(action, ".")
	switch name {
	case promptsAction:
		return wire.GetPrompt
	case resourcesAction:
		return wire.ReadResource
	}
	return wire.CallTool
}

// cancelVoid cancels the void requests, reading one call at a time. It takes and returns, by
// id, the basis on which each request was last found good, where that is not the one it was held on.
func (b *Broker) cancelVoid(before map[string]string) (good map[string]string) {
	good = map[string]string{}
	routes := map[route]routeState{}
	for _, r := range b.approvals.Pending() {
		if b.project(r.Project) == nil || b.life.Err() != nil {
			continue
		}
		state, known := routes[routeOf(r)]
		if !known {
			state = b.followRoute(r)
			routes[routeOf(r)] = state
		}
		basis := cmp.Or(before[r.ID], r.Basis)
		unchanged := state.unavailable || state.basis != "" && state.basis == basis
		if !unchanged && b.keepUnlessVoid(r) {
			basis = state.basis
		}
		if basis != r.Basis {
			good[r.ID] = basis
		}
	}
	return good
}

// keepUnlessVoid judges a pending request again, and cancels it if it is void. It reports whether it was found good.
func (b *Broker) keepUnlessVoid(r *approval.Request) bool {
	_, void, err := b.rejudge(withoutWaiting(b.life), r) // a catalogue that arrives stirs upkeep again
	if void == "" {
		return err == nil
	}
	err = b.cancelPending(b.life, r, void)
	if err != nil && !errors.Is(err, approval.ErrMoved) && !errors.Is(err, errkind.ErrConflict) {
		b.opts.Log.Error().Err(err).Str("execution_id", r.ID).Msg("could not cancel a request")
	}
	return false
}

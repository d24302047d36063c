package broker

import (
	"context"
	"time"

	"gatehouse/internal/rawjson"
	"gatehouse/internal/wire"
	"gatehouse/policy"
	"gatehouse/tools"
)

// A subscription to a resource outlasts the call that made it (MCP resources, "Subscriptions"). So it is checked again as it goes on.

// subscriber returns the peer that a subscription's notices go to.
func (c *call) subscriber() *tools.Peer {
	// The subscription keeps the call, and must not keep all of its request in memory.
	c.Params = rawjson.Object{{Name: "uri", Value: c.Params.Get("uri").Clone()}}
	peer := *c.Peer
	peer.Notify = c.passOnNotice
	return &peer
}

// passOnNotice gives the client a subscription's notice. The caller may have lost
// the resource since subscribing, so they hear of an update only if they could read it now.
func (c *call) passOnNotice(method string, params rawjson.Object) {
	caller, active := c.broker.Current(c.caller)
	// A notice may come long after the subscription was put on the trail.
	if !active || c.markTrail() != nil {
		return
	}
	if method != wire.ResourceUpdated {
		c.Peer.Notify(method, params)
		return
	}
	params = rawjson.Object{{Name: "uri", Value: params.Get("uri")}}
	read := c.broker.newCall("", caller, &Request{
		Project: c.project.Project,
		Method:  wire.ReadResource,
		Action:  c.action.FullName,
		Params:  params,
		Account: c.account.ID,
	})
	// With no start time, no catalogue counts as outdated, so the notice does not wait for one to be fetched.
	read.began = time.Time{}
	refusal := read.check(c.Peer.Until)
	if refusal != nil || read.decision.Verdict != policy.AlwaysRun {
		return
	}
	params, caught := guardNotice(read.action, params)
	if !caught.Blocks() {
		c.Peer.Notify(method, qualifyURI(c.qualifier(), params))
	}
}

// keepSubscribed makes the call afresh, with every check, when a change to its account or connector closes its connection.
func (c *call) keepSubscribed() {
	stopWatching := context.AfterFunc(c.connection.Life(), func() {
		caller, active := c.broker.Current(c.caller)
		if !active || c.broker.life.Err() != nil {
			return
		}
		again := *c.Request
		again.Account = c.account.ID
		c.broker.Call(c.Peer.Until, caller, &again)
	})
	context.AfterFunc(c.Peer.Until, func() { stopWatching() })
}

package endpoint

import (
	"context"
	"fmt"
	"sync"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"gatehouse/broker"
	"gatehouse/internal/callstatus"
	"gatehouse/internal/memory"
	"gatehouse/internal/rawjson"
	"gatehouse/internal/wire"
)

// listen serves subscriptions/listen (MCP 2026-07-28, Subscriptions). Each resource is judged as a read of it,
// and one that is refused is left out of the acknowledgement.
func (x *exchange) listen(_ context.Context, m *wire.Message) (rawjson.Object, *wire.Error) {
	asked := m.Params.Object("notifications")
	uris := rawjson.Elements(asked.Get("resourceSubscriptions"))
	if asked == nil || len(uris) > maxSubscriptions {
		return nil, &wire.Error{
			Code:    jsonrpc.CodeInvalidParams,
			Message: fmt.Sprintf("Name the notifications to listen for, with at most %d resources.", maxSubscriptions),
		}
	}
	l, ctx, release := x.newListener()
	defer release()
	l.wanted = rawjson.Object{}
	l.meta = rawjson.Object{{Name: sdk.MetaKeySubscriptionID, Value: m.ID}}.JSON()
	for _, key := range []string{"toolsListChanged", "promptsListChanged", "resourcesListChanged"} {
		if asked.True(key) {
			l.wanted = l.wanted.With(key, asked.Get(key))
		}
	}
	known := x.endpoint.core.Lister.Versions(x.caller)

	updates := &resourceUpdates{listener: l, early: map[string]rawjson.Object{}}
	peer := x.peer(m)
	peer.Until = ctx
	peer.Notify = updates.notify
	var agreed []jsontext.Value
	for _, uri := range uris {
		request := &broker.Request{Method: wire.Subscribe, Params: rawjson.Object{{Name: "uri", Value: uri}}, Peer: peer}
		result := x.endpoint.core.Broker.Call(ctx, x.caller, request)
		if result.Status == callstatus.OK {
			agreed = append(agreed, uri)
		}
	}
	if agreed != nil {
		l.wanted = l.wanted.With("resourceSubscriptions", rawjson.Array(agreed...))
	}
	updates.acknowledge()

	if len(l.wanted) > 0 {
		x.announce(ctx, l, known)
	}
	return rawjson.Object{{Name: "_meta", Value: l.meta}}, nil
}

// resourceUpdates passes downstreams' updates to a subscriptions/listen stream. Nothing may come before that stream's
// acknowledgement (MCP 2026-07-28, Subscriptions, "Acknowledgment"), so earlier updates wait for it.
type resourceUpdates struct {
	listener *listener

	mu sync.Mutex
	// early holds the last update of each URI until the acknowledgement is sent, and is nil after that.
	early map[string]rawjson.Object
}

// notify passes on or keeps an update of a resource, and drops any other notification.
func (u *resourceUpdates) notify(method string, params rawjson.Object) {
	if method != wire.ResourceUpdated {
		return
	}
	u.mu.Lock()
	defer u.mu.Unlock()
	if u.early != nil {
		u.early[params.Text("uri")] = params
		return
	}
	u.listener.notify(method, params)
}

// acknowledge tells the client what it will be notified of, and then sends the updates that have waited.
func (u *resourceUpdates) acknowledge() {
	u.mu.Lock()
	defer u.mu.Unlock()
	u.listener.notify(wire.Acknowledged, rawjson.Object{{Name: "notifications", Value: u.listener.wanted.JSON()}})
	for _, params := range u.early {
		u.listener.notify(wire.ResourceUpdated, params)
	}
	u.early = nil
}

// subscribe answers an older client's resources/subscribe. The subscription lasts until the client or its
// session ends it.
func (x *exchange) subscribe(ctx context.Context, m *wire.Message) (rawjson.Object, *wire.Error) {
	uri := m.Params.Text("uri")
	peer := x.peer(m)
	if x.session != nil {
		x.session.broadcastAndWait(sessionEvent{Unsubscribe: uri})
		peer.Until = x.session.subscribe(uri)
	}
	if peer.Until == nil {
		return nil, &wire.Error{
			Code:    jsonrpc.CodeInvalidRequest,
			Message: fmt.Sprintf("A subscription needs a session, which can have %d at most.", maxSubscriptions),
		}
	}
	result := x.call(ctx, &broker.Request{Method: m.Method, Params: m.Params, Peer: peer})
	if result.Status != callstatus.OK {
		x.session.unsubscribe(uri)
		return result.MCP(m.Method)
	}
	// The broker keeps the request, to make it again when the account changes, so its memory stays counted.
	lease := memory.From(ctx)
	lease.Keep()
	context.AfterFunc(peer.Until, lease.Close)
	return rawjson.Object{}, nil
}

// unsubscribe answers an older client's resources/unsubscribe. The subscription may be at any replica.
func (x *exchange) unsubscribe(_ context.Context, m *wire.Message) (rawjson.Object, *wire.Error) {
	if x.session != nil {
		uri := m.Params.Text("uri")
		x.session.unsubscribe(uri)
		x.session.broadcastAndWait(sessionEvent{Unsubscribe: uri})
	}
	return rawjson.Object{}, nil
}

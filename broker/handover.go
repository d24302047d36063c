package broker

import (
	"context"
	"errors"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"gatehouse/internal/rawjson"
	"gatehouse/internal/wire"
	"gatehouse/policy"
	"gatehouse/tools"
)

// A call that is open at its downstream while the client is asked for input lives
// in one replica. Its next round is handed to that one, which judges, records and sends it.

const (
	roundTopic, replyTopic, hangUpTopic = "round", "round reply", "round hang-up"
	// replyBacklog is how many of a round's notices may wait for a slow client.
	replyBacklog = 256
)

// A round is a Request on its way to the replica To.
type round struct {
	ID, To string
	Caller policy.Caller
	// Epoch is the caller's, which its JSON leaves out.
	Epoch string

	Project, Method, Tool, Action, Account string
	Reason                                 string
	Again                                  bool
	LogLevel, State                        string
	Args, Params                           jsontext.Value `json:",omitzero"`
	Capabilities, Meta, Responses          jsontext.Value `json:",omitzero"`
}

func (c *call) round() round {
	return round{
		ID: c.id, To: c.parkedAt, Caller: *c.caller, Epoch: c.caller.Epoch,
		Project: c.Project, Method: c.Method, Tool: c.Tool, Action: c.Action, Account: c.Account, Reason: c.Reason, Again: c.Again,
		Args: c.Args, Params: c.Params.JSON(), LogLevel: c.Peer.LogLevel, State: c.Peer.State,
		Capabilities: c.Peer.Capabilities.JSON(), Meta: c.Peer.Meta.JSON(), Responses: c.Peer.Responses,
	}
}

// unpack returns what the round was made from. The request's peer has no Notify yet.
func (r round) unpack() (*policy.Caller, *Request) {
	caller := r.Caller
	caller.Epoch = r.Epoch
	req := &Request{
		Project:       r.Project,
		Method:        r.Method,
		Tool:          r.Tool,
		Action:        r.Action,
		Account:       r.Account,
		Reason:        r.Reason,
		Again:         r.Again,
		Args:          r.Args,
		HangUpCancels: true,
		counted:       true,
		Peer: &tools.Peer{
			Capabilities: rawjson.Fields(r.Capabilities),
			Meta:         rawjson.Fields(r.Meta),
			LogLevel:     r.LogLevel,
			Responses:    r.Responses,
			State:        r.State,
		},
	}
	if r.Method != wire.CallTool {
		req.Params = rawjson.Fields(r.Params)
	}
	return &caller, req
}

// A roundReply is a notice for the client, or the round's result.
type roundReply struct {
	ID, Notice string
	Params     jsontext.Value `json:",omitzero"`
	Result     *heldResult    `json:",omitzero"`
}

// A handedRound takes the replies to a round that went elsewhere.
type handedRound struct{ notices, result chan roundReply }

func (c *call) handOver(ctx context.Context) *Result {
	b := c.broker
	peer := c.Peer
	handed := handedRound{make(chan roundReply, replyBacklog), make(chan roundReply, 1)}
	b.handed.Store(c.id, handed)
	defer b.handed.Delete(c.id)
	if !b.opts.Fleet.Ask(roundTopic, c.round()) {
		return c.refuse(c.holderLost())
	}
	for timeout := time.After(c.timeout() + finishTime); ; {
		select {
		case n := <-handed.notices:
			peer.Notify(n.Notice, rawjson.Fields(n.Params))
		case r := <-handed.result:
			for len(handed.notices) > 0 {
				n := <-handed.notices
				peer.Notify(n.Notice, rawjson.Fields(n.Params))
			}
			return r.Result.result()
		case <-ctx.Done():
			b.opts.Fleet.Tell(hangUpTopic, c.id)
			return c.holderLost()
		case <-timeout:
			return c.refuse(c.holderLost())
		}
	}
}

func (c *call) holderLost() *Result {
	return c.failed(&tools.Failure{Fate: tools.Unsure, Err: errors.New("the replica that had the call open does not answer")})
}

func (b *Broker) takeReply(r roundReply) bool {
	handed, ok := b.handed.Load(r.ID)
	if !ok {
		return false
	}
	to := handed.(handedRound).notices
	if r.Result != nil {
		to = handed.(handedRound).result
	}
	select {
	case to <- r:
	default:
	}
	return true
}

func (b *Broker) takeRound(r round) bool {
	if r.To != b.opts.Fleet.ID {
		return false
	}
	ctx, cancel := context.WithCancel(b.life)
	b.attended.Store(r.ID, cancel)
	go func() {
		defer b.attended.Delete(r.ID)
		defer cancel()
		b.attend(ctx, r)
	}()
	return true
}

func (b *Broker) takeHangUp(id string) bool {
	cancel, ok := b.attended.Load(id)
	if ok {
		cancel.(context.CancelFunc)()
	}
	return ok
}

// attend makes a round that arrived at another replica.
func (b *Broker) attend(ctx context.Context, r round) {
	caller, req := r.unpack()
	ctx, lease := b.ownLease(ctx, caller)
	defer lease.Close()
	lease.Count(int64(len(r.Args)+len(r.Params)+len(r.Responses)) * RequestWeight)
	req.Peer.Notify = func(method string, params rawjson.Object) {
		b.opts.Fleet.Tell(replyTopic, roundReply{ID: r.ID, Notice: method, Params: params.JSON()})
	}
	b.opts.Fleet.Tell(replyTopic, roundReply{ID: r.ID, Result: b.Call(ctx, caller, req).held(r.Method)})
}

package broker

import (
	"bytes"
	"context"
	"encoding/gob"
	"errors"

	"gatehouse/broker/limit"
	"gatehouse/broker/replica"
	"gatehouse/policy"
	"gatehouse/tools"
)

// A round is a request on its way to the replica that has its call open. That replica judges, records and sends it.
//
// It is encoded with gob, which takes every exported field and pays no heed to JSON tags. So a field
// that is added to a Request, a Peer or a Caller travels with no change here. Gob leaves out functions.
type round struct {
	Caller  *policy.Caller
	Request *Request
}

func encodeRound(caller *policy.Caller, req *Request) ([]byte, error) {
	// A context cannot travel. The other replica is told instead when this one's ends.
	peer := *req.Peer
	peer.Until = nil
	portable := *req
	portable.Cancelled = nil
	portable.Peer = &peer

	var encoded bytes.Buffer
	err := gob.NewEncoder(&encoded).Encode(round{Caller: caller, Request: &portable})
	return encoded.Bytes(), err
}

func decodeRound(encoded []byte) (round, error) {
	var r round
	err := gob.NewDecoder(bytes.NewReader(encoded)).Decode(&r)
	return r, err
}

// handOver has another replica make the call, and returns its result.
func (c *call) handOver(ctx context.Context) *Result {
	result, err := c.sendRound(ctx)
	if err == nil {
		return result
	}
	c.broker.Log.Debug().Err(err).Str("execution_id", c.id).Msg("could not hand a call to another replica")
	lost := c.failed(&tools.Failure{Fate: tools.Unsure, Err: replica.ErrNoAnswer})
	if ctx.Err() != nil && errors.Is(err, ctx.Err()) {
		// The other replica has the round, and records how it ends.
		return lost
	}
	return c.recordEnded(lost)
}

func (c *call) sendRound(ctx context.Context) (*Result, error) {
	request, err := encodeRound(c.caller, c.Request)
	if err != nil {
		return nil, err
	}
	reply, err := c.broker.handover.Send(ctx, c.openAt, c.id, request, c.Peer.Notify, c.timeout()+finishTime)
	if err != nil {
		return nil, err
	}
	result, _, err := decodeResult(reply)
	return result, err
}

// takeRound makes a round that arrived at another replica. It is a [replica.Handler].
func (b *Broker) takeRound(ctx context.Context, request []byte, notify replica.Notifier) ([]byte, error) {
	r, err := decodeRound(request)
	if err != nil {
		return nil, err
	}
	r.Request.counted = true
	r.Request.HangUpCancels = true
	r.Request.Peer.Notify = notify
	ctx, lease := b.Memory.BackgroundLease(ctx, r.Caller)
	defer lease.Close()
	lease.Count(int64(len(request)) * limit.RequestWeight)
	return encodeResult(b.Call(ctx, r.Caller, r.Request), r.Request.Method), nil
}

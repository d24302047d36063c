package replica

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"gatehouse/internal/fleet"
	"gatehouse/internal/rawjson"
)

const (
	roundTopic  = "round"
	replyTopic  = "round reply"
	hangUpTopic = "round hang-up"
	// noticeBacklog is how many of a round's notices may wait for a slow client. Any more are dropped.
	noticeBacklog = 256
)

// ErrNoAnswer means that the replica which has the call open did not take the round, could not read it, or did not finish it in time.
var ErrNoAnswer = errors.New("the replica that had the call open does not answer")

// A Notifier passes a notice on towards the client.
type Notifier func(method string, params rawjson.Object)

// A Handler makes a round that another replica has handed over, and returns its result.
type Handler func(ctx context.Context, request []byte, notify Notifier) (result []byte, err error)

// A Handover takes calls to the replica that has them open. A call can stay open at its downstream while the client is
// asked for input, and it then lives in one replica. The client's next request is a round of that call, and may arrive at any.
type Handover struct {
	fleet   *fleet.Fleet
	handler Handler
	life    context.Context
	// sent holds the replies of each round that has gone to another replica, by its id.
	sent sync.Map
	// received holds the context.CancelFunc of each round that has come from another replica, by its id.
	received sync.Map
}

// A round is a request on its way to the replica To.
type round struct {
	ID, To  string
	Request []byte
}

// A reply is either a notice for the client, or the round's result.
type reply struct {
	ID     string
	Notice string
	Params jsontext.Value `json:",omitzero"`
	// Done marks the last reply. It has the Result, unless the handler Failed.
	Done, Failed bool
	Result       []byte `json:",omitzero"`
}

// replies takes the replies to one round.
type replies struct{ notices, result chan reply }

// NewHandover has the handler make the rounds that other replicas hand to this one, until ctx ends.
func NewHandover(ctx context.Context, f *fleet.Fleet, handler Handler) *Handover {
	h := &Handover{fleet: f, handler: handler, life: ctx}
	context.AfterFunc(ctx, fleet.Listen(f, roundTopic, h.takeRound))
	context.AfterFunc(ctx, fleet.Listen(f, replyTopic, h.takeReply))
	context.AfterFunc(ctx, fleet.Listen(f, hangUpTopic, h.takeHangUp))
	return h
}

// Send hands a round to another replica, passes its notices on, and returns its result. The id must be unique.
// If ctx ends first, the other replica is told to stop, and the error is the context's. Any other error is ErrNoAnswer.
func (h *Handover) Send(ctx context.Context, to, id string, request []byte, notify Notifier, patience time.Duration) ([]byte, error) {
	inbound := replies{notices: make(chan reply, noticeBacklog), result: make(chan reply, 1)}
	h.sent.Store(id, inbound)
	defer h.sent.Delete(id)
	taken := h.fleet.Ask(roundTopic, round{ID: id, To: to, Request: request})
	if !taken {
		return nil, ErrNoAnswer
	}
	timeout := time.After(patience)
	for {
		select {
		case notice := <-inbound.notices:
			notify(notice.Notice, rawjson.Fields(notice.Params))
		case last := <-inbound.result:
			// The notices were sent before the result, and must reach the client before it.
			for len(inbound.notices) > 0 {
				notice := <-inbound.notices
				notify(notice.Notice, rawjson.Fields(notice.Params))
			}
			if last.Failed {
				return nil, ErrNoAnswer
			}
			return last.Result, nil
		case <-ctx.Done():
			h.fleet.Tell(hangUpTopic, id)
			return nil, ctx.Err()
		case <-timeout:
			return nil, ErrNoAnswer
		}
	}
}

// takeReply reports whether the reply is for a round that this replica sent. It must not block the fleet's messages.
func (h *Handover) takeReply(r reply) bool {
	inbound, ok := h.sent.Load(r.ID)
	if !ok {
		return false
	}
	to := inbound.(replies).notices
	if r.Done {
		to = inbound.(replies).result
	}
	select {
	case to <- r:
	default:
	}
	return true
}

// takeRound starts a round if it is for this replica, and reports whether it is.
func (h *Handover) takeRound(r round) bool {
	if r.To != h.fleet.ID {
		return false
	}
	ctx, cancel := context.WithCancel(h.life)
	h.received.Store(r.ID, cancel)
	notify := func(method string, params rawjson.Object) {
		h.fleet.Tell(replyTopic, reply{ID: r.ID, Notice: method, Params: params.JSON()})
	}
	go func() {
		defer h.received.Delete(r.ID)
		defer cancel()
		result, err := h.handler(ctx, r.Request, notify)
		h.fleet.Tell(replyTopic, reply{ID: r.ID, Done: true, Failed: err != nil, Result: result})
	}()
	return true
}

// takeHangUp stops a round whose client has gone, and reports whether the round is here.
func (h *Handover) takeHangUp(id string) bool {
	cancel, ok := h.received.Load(id)
	if ok {
		cancel.(context.CancelFunc)()
	}
	return ok
}

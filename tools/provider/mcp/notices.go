package mcp

import (
	"strings"
	"sync"

	"github.com/go-json-experiment/json/jsontext"

	"gatehouse/internal/rawjson"
	"gatehouse/internal/wire"
	"gatehouse/tools"
)

// These bound what one parked call keeps for its next round. Beyond them the oldest notices are dropped.
const (
	maxQueuedNotices     = 256
	maxQueuedNoticeBytes = 64 << 10
)

// A noticeRelay passes a parked call's notices to the client's current round. Between two rounds the client has no
// request open, while the downstream may go on working and reporting, so the relay queues notices for the next round.
// It is safe for concurrent use.
type noticeRelay struct {
	// mu is held while a notice is passed on. That keeps notices in order, and keeps a round from ending under one.
	mu sync.Mutex
	// round is nil between two rounds.
	round       *tools.Peer
	queue       []queuedNotice
	queuedBytes int
}

type queuedNotice struct {
	method string
	params jsontext.Value
}

// beginRound gives the peer the queued notices, and then each further one until endRound.
func (r *noticeRelay) beginRound(peer *tools.Peer) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.round = peer
	for _, notice := range r.queue {
		r.pass(notice.method, rawjson.Fields(notice.params))
	}
	r.queue = nil
	r.queuedBytes = 0
}

// endRound must be called before a round returns with a question, since nothing reaches its client after that.
func (r *noticeRelay) endRound() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.round = nil
}

// notify is the parked call's tools.Peer.Notify.
func (r *noticeRelay) notify(method string, params rawjson.Object) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.round == nil {
		r.enqueue(method, params)
		return
	}
	r.pass(method, params)
}

// pass sends a notice to the current round. Each round is a request of its own, and progress may name only the token
// of a request that is open (MCP 2026-07-28, Progress, "Behavior Requirements"). The caller holds r.mu.
func (r *noticeRelay) pass(method string, params rawjson.Object) {
	if method == wire.Progress {
		token := r.round.Meta.Get("progressToken")
		if token == nil {
			return
		}
		params = params.With("progressToken", token)
	}
	r.round.Notify(method, params)
}

// enqueue keeps a copy of a notice, so that the message it came in can be freed. The caller holds r.mu.
func (r *noticeRelay) enqueue(method string, params rawjson.Object) {
	if params.Size() > maxQueuedNoticeBytes {
		return
	}
	notice := queuedNotice{method: strings.Clone(method), params: params.JSON()}
	r.queue = append(r.queue, notice)
	r.queuedBytes += len(notice.params)
	for len(r.queue) > maxQueuedNotices || r.queuedBytes > maxQueuedNoticeBytes {
		r.queuedBytes -= len(r.queue[0].params)
		r.queue[0] = queuedNotice{}
		r.queue = r.queue[1:]
	}
}

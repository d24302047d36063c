package mcp

import (
	"bytes"
	"context"
	"errors"
	"sync"

	"gatehouse/internal/memory"
	"gatehouse/internal/rawjson"
	"gatehouse/internal/sandbox"
	"gatehouse/internal/wire"
	"gatehouse/tools"
)

// A pipeLink carries all of a session's messages on one stream each way, as
// stdio and the HTTP+SSE transport do.
type pipeLink struct {
	session *session
	// life ends, with the reason, when the incoming stream does.
	life context.Context
	end  context.CancelCauseFunc
	// write sends one message, and shut frees what the link holds.
	write func(ctx context.Context, m *wire.Message) error
	shut  func()
	// meter counts the message that is arriving. Only the reader of the incoming stream uses it.
	meter *memory.Meter
	// exited is closed when the process behind the link is gone. It is nil where there is none.
	exited chan struct{}
	// sandboxed is that process, or nil.
	sandboxed *sandbox.Process

	mu      sync.Mutex
	waiting map[string]chan outcome // by id
	// stray is the last output that was not a message. It may explain a silence.
	stray string
	// chatter counts the bytes that have come since the last request or response.
	chatter int64
}

type outcome struct {
	reply *wire.Message
	err   error
}

func newPipeLink(s *session) *pipeLink {
	l := &pipeLink{session: s, waiting: map[string]chan outcome{}}
	l.life, l.end = context.WithCancelCause(s.life)
	return l
}

func (l *pipeLink) send(ctx context.Context, m *wire.Message) error {
	if l.life.Err() != nil {
		return tools.Fail(tools.Refused, "%w: %s", errStale, context.Cause(l.life).Error())
	}
	return l.write(ctx, m)
}

func (l *pipeLink) roundTrip(ctx context.Context, x *exchange) (*wire.Message, error) {
	done := make(chan outcome, 1)
	l.mu.Lock()
	l.waiting[string(x.ID)], l.stray, l.chatter = done, "", 0
	l.mu.Unlock()
	defer l.take(x.ID)
	unsent := l.send(ctx, &x.Message)
	if unsent == nil {
		select {
		case o := <-done:
			return o.reply, o.err
		case <-ctx.Done():
		case <-l.life.Done():
		}
	}
	// The link's end may have ended ctx too, so the most telling reason comes first.
	failure, broke := errors.AsType[*tools.Failure](context.Cause(l.life))
	switch {
	case len(done) > 0:
		o := <-done
		return o.reply, o.err
	case unsent != nil:
		return nil, unsent
	case broke:
		return nil, failure
	case ctx.Err() == nil:
		return nil, tools.Interrupted(l.life)
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.stray != "" {
		return nil, tools.Fail(tools.Unsure, "%w; it did print %q, which is not MCP", tools.Interrupted(ctx), l.stray)
	}
	return nil, tools.Interrupted(ctx)
}

func (l *pipeLink) take(id []byte) chan outcome {
	l.mu.Lock()
	defer l.mu.Unlock()
	done := l.waiting[string(id)]
	delete(l.waiting, string(id))
	return done
}

// deliver takes one incoming line or event. Many servers log to the same stream,
// so only text that sets out to be a message fails a call.
func (l *pipeLink) deliver(data []byte) {
	defer l.meter.Discard()
	m, err := wire.Parse(data)
	switch {
	case l.endless(len(data), err == nil && m.Method == ""):
		l.cutOff(errEndless(l.session.target))
	case err != nil && meantAsMessage(data) && l.failOnly(unreadable(data, err)):
	case err != nil:
		l.mu.Lock()
		l.stray = tools.Excerpt(data)
		l.mu.Unlock()
	case m.Method != "":
		l.session.receive(m, nil)
	default:
		if done := l.take(m.ID); done != nil {
			done <- l.chargeResponse(m)
		} else if m.Error != nil && m.ID.Kind() != '0' {
			l.failOnly(m.Error)
		}
	}
}

// meantAsMessage tells a broken message from a log line, which may quote one.
func meantAsMessage(data []byte) bool {
	if fields := rawjson.Fields(data); fields != nil {
		return fields.Get("jsonrpc") != nil
	}
	return data[0] == '{' && bytes.Contains(data, []byte(`"jsonrpc"`))
}

// endless counts what has come, and reports whether calls have waited through too much of it.
func (l *pipeLink) endless(size int, response bool) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.chatter += int64(size)
	if response {
		l.chatter = 0
	}
	return l.chatter > streamBudget(l.session.target) && len(l.calls()) > 0
}

// calls returns the ids of the requests that await a result. The caller holds l.mu.
func (l *pipeLink) calls() (ids []string) {
	for id := range l.waiting {
		if x := l.session.lookup([]byte(id)); x != nil && x.Method != wire.Listen {
			ids = append(ids, id)
		}
	}
	return ids
}

// failOnly fails the call that is waiting, and reports whether there was exactly one.
func (l *pipeLink) failOnly(err error) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	calls := l.calls()
	if len(calls) == 1 {
		l.waiting[calls[0]] <- outcome{err: err}
		delete(l.waiting, calls[0])
	}
	return len(calls) == 1
}

// cutOff ends the link after too much output, since the stream's next useful
// message cannot be found without reading on, perhaps for ever.
func (l *pipeLink) cutOff(why error) {
	l.session.provider.abandon(l.session)
	l.failOnly(why)
	l.end(tools.Fail(tools.Dropped, "it was disconnected during the call, because %s", why.Error()))
}

func (l *pipeLink) close() {
	l.end(nil)
	l.shut()
}

package mcp

import (
	"bufio"
	"context"
	"errors"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"gatehouse/internal/rawjson"
	"gatehouse/internal/wire"
	"gatehouse/tools"
)

// watch receives what the downstream sends outside any call, until the session ends. It calls started once it is listening.
// It returns at once where that takes no work: a pipeTransport has its own reader.
func (s *session) watch(started func()) {
	web, overHTTP := s.transport.(*httpTransport)
	if pipe, ok := s.transport.(*pipeTransport); ok {
		context.AfterFunc(pipe.life, func() { s.end(context.Cause(pipe.life)) })
	}
	counted := s.key.listing && !isLocal(s.target)
	if counted {
		uncount, fits := s.provider.countWatch(s.target.Owner)
		if !fits {
			s.unwatchable.Store(true)
			return
		}
		defer uncount()
	}
	switch {
	case s.modern() && (s.key.listing || !overHTTP):
		s.listenForChanges(started)
	case !s.modern() && overHTTP:
		web.keepGetStream(started)
	case counted && !overHTTP:
		// A session over HTTP with SSE holds its connection for as long as it lasts.
		started()
		<-s.life.Done()
	}
}

// releaseUnwatched is called when watch has returned. It frees what an HTTP session keeps only for a stream of notices,
// which with thousands of accounts would be most of the heap.
func (s *session) releaseUnwatched() {
	if _, overHTTP := s.transport.(*httpTransport); !overHTTP {
		return
	}
	s.repliesOnly.Store(true)
	p := s.provider
	p.mu.Lock()
	defer p.mu.Unlock()
	if s.key.listing && len(p.sessions) > maxWatched {
		p.retireLocked(s)
	}
}

// listenForChanges keeps a subscriptions/listen request open for the lists whose changes a modern server announces
// (MCP 2026-07-28, Subscriptions, "Notification Filter").
func (s *session) listenForChanges(started func()) {
	var wanted rawjson.Object
	for _, list := range []string{"tools", "prompts", "resources"} {
		if s.capabilities.Object(list).True("listChanged") {
			wanted = wanted.With(list+"ListChanged", jsontext.Value("true"))
		}
	}
	if len(wanted) == 0 {
		return
	}
	var pause backoff
	for reconnecting := false; ; reconnecting = true {
		err := s.listen(s.life, wanted, func(rawjson.Object) {
			started()
			if reconnecting {
				s.target.Changed() // A notice may have been missed.
			}
		})
		if mayBeStale(err) && reconnecting {
			s.provider.retire(s)
			s.target.Changed()
		}
		if mayBeStale(err) || isRPCError(err) || errors.Is(err, tools.ErrUnauthorized) {
			return
		}
		stillLive := pause.wait(s.life)
		if !stillLive {
			return
		}
	}
}

// listen makes one subscriptions/listen request, which lasts until either side ends it.
func (s *session) listen(ctx context.Context, wanted rawjson.Object, acknowledged func(rawjson.Object)) error {
	_, err := s.request(ctx, &exchange{
		Message:      wire.Message{Method: wire.Listen, Params: rawjson.Object{{Name: "notifications", Value: wanted.JSON()}}},
		acknowledged: acknowledged,
	})
	return err
}

// keepGetStream keeps open the stream on which an older server sends what belongs to no request (MCP 2025-11-25, Transports,
// "Listening for Messages from the Server"). It calls tried after each attempt to open it.
func (tr *httpTransport) keepGetStream(tried func()) {
	s := tr.session
	events := &wire.Events{Source: bufio.NewReaderSize(nil, 1<<10), Limit: s.target.MaxResult}
	var pause backoff
	worked := false
	for {
		resp, err := tr.openStream(s.life, events.LastID)
		tried()
		switch {
		case errors.Is(err, errNoStream) && worked:
			// The server has restarted. New calls get a new session, and so do subscriptions.
			s.provider.retire(s)
			s.target.Changed()
			return
		case errors.Is(err, errNoStream) || errors.Is(err, tools.ErrUnauthorized):
			return
		case err == nil:
			worked = true
			_, _ = tr.readEvents(s.life, events, resp, nil)
			_ = resp.Body.Close()
		}
		stillLive := pause.wait(s.life)
		if !stillLive || s.withdrawn() {
			return
		}
	}
}

// A backoff spaces out attempts to keep a stream open.
type backoff struct {
	delay time.Duration
	last  time.Time
}

// wait sleeps twice as long as last time, and reports whether ctx is still live. After a long quiet time it starts short
// again.
func (b *backoff) wait(ctx context.Context) bool {
	const least, most = 250 * time.Millisecond, 30 * time.Second
	if time.Since(b.last) > most {
		b.delay = 0
	}
	b.delay = min(max(2*b.delay, least), most)
	live := sleep(ctx, b.delay)
	b.last = time.Now()
	return live
}

// sleep waits for d, and reports whether ctx is still live.
func sleep(ctx context.Context, d time.Duration) bool {
	timer := time.NewTimer(d)
	defer timer.Stop()
	select {
	case <-timer.C:
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}

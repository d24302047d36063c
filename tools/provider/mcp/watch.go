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

// watch hears what the downstream says outside any call, until the session ends.
// It returns at once where there is nothing to do for that.
func (s *session) watch(started func()) {
	web, overHTTP := s.link.(*httpLink)
	if pipe, ok := s.link.(*pipeLink); ok {
		context.AfterFunc(pipe.life, func() { s.end(context.Cause(pipe.life)) })
	}
	counted := s.key.listing && !isLocal(s.target)
	if counted {
		uncount, fits := s.provider.countWatch(s.target.Owner)
		if !fits {
			s.beyondWatched.Store(true)
			return
		}
		defer uncount()
	}
	switch {
	case s.modern() && (s.key.listing || !overHTTP):
		s.listenForChanges(started)
	case !s.modern() && overHTTP:
		web.standingStream(started)
	case counted && !overHTTP:
		// A session over HTTP with SSE holds its connection for as long as it lasts.
		started()
		<-s.life.Done()
	}
}

// unwatched lets go of what an HTTP session keeps only for a stream of notices, once it has none.
// With thousands of accounts, that is most of the heap.
func (s *session) unwatched() {
	if _, overHTTP := s.link.(*httpLink); !overHTTP {
		return
	}
	s.repliesOnly.Store(true)
	p := s.provider
	p.mu.Lock()
	defer p.mu.Unlock()
	if s.key.listing && len(p.sessions) > maxWatched {
		p.retire(s)
	}
}

// listenForChanges keeps a subscriptions/listen request open for the lists that the server announces.
func (s *session) listenForChanges(started func()) {
	var wanted rawjson.Object
	for _, list := range []string{"tools", "prompts", "resources"} {
		if s.capabilities.Object(list).True("listChanged") {
			wanted = wanted.With(list+"ListChanged", jsontext.Value("true"))
		}
	}
	var pause backoff
	for again := false; len(wanted) > 0; again = true {
		err := s.listen(s.life, wanted, func(rawjson.Object) {
			started()
			if again {
				s.target.Changed() // a notice may have been missed
			}
		})
		stale := errors.Is(err, errStale) || errors.Is(err, errSuspect)
		if stale && again {
			s.provider.abandon(s)
			s.target.Changed()
		}
		if _, refused := errors.AsType[*wire.Error](err); refused || stale || errors.Is(err, tools.ErrUnauthorized) || !pause.wait(s.life) {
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

// standingStream keeps open the GET stream of the older revisions, on which a
// server sends what belongs to no request.
func (l *httpLink) standingStream(tried func()) {
	s := l.session
	events := &wire.Events{Source: bufio.NewReaderSize(nil, 1<<10), Limit: s.target.MaxResult}
	var pause backoff
	for worked := false; ; {
		resp, err := l.openStream(s.life, events.LastID)
		tried()
		switch {
		case errors.Is(err, errNoStream) && worked:
			// The server has restarted. New calls get a new session, and so do subscriptions.
			s.provider.abandon(s)
			s.target.Changed()
			return
		case errors.Is(err, errNoStream) || errors.Is(err, tools.ErrUnauthorized):
			return
		case err == nil:
			worked = true
			_, _ = l.pump(s.life, events, resp, nil)
			_ = resp.Body.Close()
		}
		if !pause.wait(s.life) || s.withdrawn() {
			return
		}
	}
}

// A backoff spaces out attempts to keep a stream open.
type backoff struct {
	delay time.Duration
	last  time.Time
}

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

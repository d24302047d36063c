package mcp

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"io"
	"net/http"
	"strings"
	"sync"
	"time"

	"gatehouse/internal/memory"
	"gatehouse/internal/wire"
	"gatehouse/tools"
)

// maxResumes bounds how often in a row a stream may end without anything new.
const maxResumes = 3

var streamReaders = sync.Pool{New: func() any { return bufio.NewReaderSize(nil, 16<<10) }}

func isEventStream(resp tools.Response) bool {
	return strings.HasPrefix(strings.ToLower(resp.Header.Get("Content-Type")), "text/event-stream")
}

// readStream reads events until x's response. A server of the older revisions
// may end the stream early, for the client to resume it.
func (l *httpLink) readStream(ctx context.Context, x *exchange, resp tools.Response, hangUp func()) (*wire.Message, error) {
	events := l.events()
	if x.Method != wire.Listen {
		events.Budget = streamBudget(l.session.target)
	}
	for fruitless := 0; ; fruitless++ {
		before := events.LastID
		m, err := l.pump(ctx, events, resp, x)
		if m != nil {
			events.Source.Reset(resp.Body) // What follows the response is not kept, so it needs no room.
			go drain(events.Source, resp.Body, hangUp)
			return m, nil
		}
		_ = resp.Body.Close()
		if events.LastID != before {
			fruitless = 0
		}
		if failure, ok := errors.AsType[*tools.Failure](err); ok && failure.Fate == tools.Dropped &&
			events.LastID != "" && !l.session.modern() && fruitless < maxResumes && sleep(ctx, cmp.Or(events.Retry, 100*time.Millisecond)) {
			var again error
			resp, again = l.openStream(ctx, events.LastID)
			if again == nil {
				continue
			}
		}
		hangUp()
		return nil, err
	}
}

// streamBudget is how much a call waits through for its result.
func streamBudget(t *tools.Target) int64 { return 2 * t.MaxResult }

func errEndless(t *tools.Target) error {
	return tools.Fail(tools.Unsure, "it streamed more than %d bytes and no result", streamBudget(t))
}

func (l *httpLink) events() *wire.Events {
	return &wire.Events{Source: streamReaders.Get().(*bufio.Reader), Limit: l.session.target.MaxResult}
}

// pump hands a stream's messages to the session until x's response, if x is not nil.
func (l *httpLink) pump(ctx context.Context, events *wire.Events, resp tools.Response, x *exchange) (*wire.Message, error) {
	meter := &memory.Meter{Source: resp.Body, Context: ctx, Cost: l.session.target.ReplyCost()}
	if x != nil && x.Method != wire.Listen {
		meter.Lease = memory.From(x.ctx)
	} else {
		meter.Lease = l.session.openLease()
		defer meter.Lease.Close()
	}
	events.Source.Reset(meter)
	for {
		meter.Discard() // The last event, if there was one, has been passed on.
		name, data, err := events.Next()
		switch {
		case errors.Is(err, wire.ErrTooLarge):
			return nil, tooLarge(l.session.target, err)
		case errors.Is(err, wire.ErrEndless):
			return nil, errEndless(l.session.target)
		case memory.Refused(err):
			return nil, tools.Unread(tools.Unsure, err)
		case err != nil:
			return nil, tools.Broken(ctx, err)
		case name != "" && name != "message":
			continue
		}
		data = resp.Credential.Blank(data)
		m, err := wire.Parse(data)
		switch {
		case err != nil:
			return nil, unreadable(data, err)
		case m.Method != "":
			l.session.receive(m, x)
		case x != nil && answers(m, x):
			return m, nil
		}
	}
}

func drain(r *bufio.Reader, body io.Closer, hangUp func()) {
	patience := time.AfterFunc(time.Second, hangUp)
	_, _ = r.Discard(64 << 10)
	patience.Stop()
	_ = body.Close()
	hangUp()
	r.Reset(nil)
	streamReaders.Put(r)
}

var errNoStream = errors.New("it offers no stream")

func (l *httpLink) openStream(ctx context.Context, lastID string) (tools.Response, error) {
	header := http.Header{}
	if lastID != "" {
		header.Set("Last-Event-Id", lastID)
	}
	resp, err := l.do(ctx, http.MethodGet, header)
	if err != nil || resp.StatusCode == http.StatusOK && isEventStream(resp) {
		return resp, err
	}
	_ = resp.Body.Close()
	if resp.StatusCode >= 500 || resp.StatusCode == http.StatusConflict || resp.StatusCode == http.StatusTooManyRequests {
		return resp, errors.New(resp.Status)
	}
	return resp, errNoStream
}

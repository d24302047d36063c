package mcp

import (
	"bufio"
	"context"
	"errors"
	"net/http"
	"net/url"

	"gatehouse/internal/memory"
	"gatehouse/internal/weburl"
	"gatehouse/internal/wire"
	"gatehouse/tools"
)

// openEventStream connects over the HTTP+SSE transport of 2024-11-05: a GET
// stream whose first event names the address to post messages to.
func openEventStream(ctx context.Context, s *session) (link, error) {
	address, err := url.Parse(s.target.Connector.URL)
	if err != nil {
		return nil, err
	}
	l := newPipeLink(s)
	defer context.AfterFunc(ctx, func() { l.end(context.Cause(ctx)) })()
	resp, err := s.target.Send(
		l.life,
		tools.Request{Method: http.MethodGet, URL: address, Header: http.Header{"Accept": {"text/event-stream"}}},
	)
	if err != nil {
		return nil, err
	}
	events := &wire.Events{Source: bufio.NewReader(l.metered(resp.Body)), Limit: s.target.MaxResult}
	endpoint, err := readEndpoint(resp, events, address)
	if err != nil {
		_ = resp.Body.Close()
		l.end(err)
		return nil, err
	}
	l.shut = func() {}
	poster := ssePoster{session: s, endpoint: endpoint}
	l.write = poster.write
	go l.readEvents(resp, events)
	return l, nil
}

// An ssePoster posts a session's messages to the endpoint that its stream named.
type ssePoster struct {
	session  *session
	endpoint *url.URL
}

func (p ssePoster) post(ctx context.Context, message []byte, handled func([]byte) bool) (tools.Response, error) {
	header := http.Header{"Content-Type": {"application/json"}}
	return p.session.target.Send(ctx, tools.Request{
		Method: http.MethodPost, URL: p.endpoint, Header: header, Body: [][]byte{message}, Handled: handled,
	})
}

func (p ssePoster) write(ctx context.Context, m *wire.Message) error {
	x := p.session.lookup(m.ID)
	if x == nil || m.Method == "" { // a notification or a response
		x = &exchange{Message: *m}
	}
	resp, err := p.post(ctx, m.Append(nil), x.handled())
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	if resp.StatusCode/100 == 2 {
		return accepted(resp)
	}
	r := readRejection(resp, x)
	if resp.StatusCode == http.StatusNotFound && p.session.lostBefore(ctx, x, r, p.ping) {
		return r.stale()
	}
	return r.failure(x)
}

func (p ssePoster) ping(ctx context.Context, m *wire.Message) (tools.Response, error) {
	return p.post(ctx, m.Append(nil), nil)
}

func readEndpoint(resp tools.Response, events *wire.Events, base *url.URL) (*url.URL, error) {
	if resp.StatusCode != http.StatusOK || !isEventStream(resp) {
		return nil, tools.Fail(
			tools.Refused,
			"it opened no event stream (%s); if it speaks Streamable HTTP, remove `transport: sse`",
			resp.Summary(),
		)
	}
	name, data, err := events.Next()
	if err != nil || name != "endpoint" {
		return nil, errors.New("its event stream did not begin with an endpoint; if it speaks Streamable HTTP, remove `transport: sse`")
	}
	endpoint, err := base.Parse(string(data))
	if err != nil || !weburl.SameOrigin(endpoint, base) {
		return nil, errors.New("its event stream names an endpoint at another origin, where the credential must not go")
	}
	return endpoint, nil
}

func (l *pipeLink) readEvents(resp tools.Response, events *wire.Events) {
	defer resp.Body.Close()
	for {
		name, data, err := events.Next()
		switch {
		case errors.Is(err, wire.ErrTooLarge), errors.Is(err, memory.ErrTooLarge):
			l.cutOff(tooLarge(l.session.target, err))
			return
		case err != nil:
			l.session.provider.abandon(l.session)
			l.end(tools.Broken(l.life, err))
			return
		case name == "" || name == "message":
			// The credential may have been renewed since the stream began.
			current, _ := l.session.target.Credential.Credential(l.life)
			l.deliver(current.Blank(resp.Credential.Blank(data)))
		default:
			l.meter.Discard()
		}
	}
}

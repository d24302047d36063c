package mcp

import (
	"bytes"
	"cmp"
	"context"
	"net/http"
	"net/url"
	"sync/atomic"
	"time"

	"gatehouse/internal/memory"
	"gatehouse/internal/rawjson"
	"gatehouse/internal/traces"
	"gatehouse/internal/wire"
	"gatehouse/tools"
)

// An httpLink speaks Streamable HTTP.
type httpLink struct {
	session *session
	url     *url.URL
	// id is the Mcp-Session-Id, if the server gave one.
	id atomic.Pointer[string]
}

func newHTTPLink(s *session) (link, error) {
	address, err := url.Parse(s.target.Connector.URL)
	if err != nil {
		return nil, err
	}
	return &httpLink{session: s, url: address}, nil
}

// do makes a request that has no message.
func (l *httpLink) do(ctx context.Context, method string, header http.Header) (tools.Response, error) {
	return l.session.target.Send(ctx, l.request(method, header, nil))
}

func (l *httpLink) request(method string, header http.Header, body [][]byte) tools.Request {
	if header == nil {
		header = make(http.Header, 8)
	}
	header["Accept"] = []string{"application/json, text/event-stream"}
	if body != nil {
		header["Content-Type"] = []string{"application/json"}
	}
	if version := l.session.protocol(); version != "" {
		header[wire.VersionHeader] = []string{version}
	}
	if id := l.id.Load(); id != nil {
		header[wire.SessionHeader] = []string{*id}
	}
	return tools.Request{Method: method, URL: l.url, Header: header, Body: body}
}

func (l *httpLink) post(ctx context.Context, m *wire.Message) (tools.Response, error) {
	return l.session.target.Send(ctx, l.posting(m, nil))
}

// posting returns the request that carries a message.
func (l *httpLink) posting(m *wire.Message, mirrored http.Header) tools.Request {
	header := make(http.Header, 8)
	if l.session.modern() {
		for name, values := range mirrored {
			header[name] = values
		}
		header[wire.MethodHeader] = []string{m.Method}
		if name := cmp.Or(m.Params.Text("name"), m.Params.Text("uri")); name != "" {
			header[wire.NameHeader] = []string{wire.EncodeHeader(name)}
		}
	}
	return l.request(http.MethodPost, header, m.Parts())
}

func (l *httpLink) send(ctx context.Context, m *wire.Message) error {
	resp, err := l.post(ctx, m)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	return accepted(resp)
}

// accepted reads the reply to a message that gets no response of its own.
func accepted(resp tools.Response) error {
	if summary := resp.Summary(); resp.StatusCode/100 != 2 {
		return tools.Fail(resp.Fate(), "it answered %s", summary)
	}
	return nil
}

func (l *httpLink) roundTrip(ctx context.Context, x *exchange) (*wire.Message, error) {
	// The request outlives the call just long enough to read its stream to the
	// end, which is what lets the connection be used again.
	lasting, hangUp := context.WithCancelCause(l.session.life)
	defer context.AfterFunc(ctx, func() { hangUp(context.Cause(ctx)) })()
	request := l.posting(&x.Message, x.header)
	request.Handled = x.handled()
	resp, err := l.session.target.Send(traces.Carry(lasting, ctx), request)
	if err != nil {
		hangUp(nil)
		return nil, err
	}
	if id := resp.Header.Get(wire.SessionHeader); id != "" && x.Method == wire.Initialize {
		l.id.Store(&id)
	}
	if resp.StatusCode == http.StatusOK && isEventStream(resp) {
		return l.readStream(lasting, x, resp, func() { hangUp(nil) })
	}
	defer hangUp(nil)
	defer resp.Body.Close()
	if resp.StatusCode/100 != 2 {
		return nil, l.refusal(lasting, x, resp)
	}
	body, err := readMessage(memory.With(lasting, memory.From(ctx)), l.session.target, resp)
	if err != nil {
		return nil, err
	}
	body = resp.Credential.Blank(body)
	m, err := wire.Parse(body)
	if err != nil || !answers(m, x) {
		return nil, unreadable(body, err)
	}
	return m, nil
}

// answers reports whether m, which came in reply to x's own POST, is its response.
// An error about a request that could not be read has no id.
func answers(m *wire.Message, x *exchange) bool {
	return m.Method == "" && (bytes.Equal(m.ID, x.ID) || m.Error != nil && m.ID.Kind() != '0')
}

func unreadable(reply []byte, err error) error {
	why := "not the answer to this request"
	if err != nil {
		why = rawjson.Explain(err)
	}
	return tools.Fail(tools.Unsure, "its reply could not be read (%s): %q", why, tools.Excerpt(reply))
}

func (l *httpLink) close() {
	if l.id.Load() == nil || l.session.withdrawn() {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	if resp, err := l.do(ctx, http.MethodDelete, nil); err == nil {
		_ = resp.Body.Close()
	}
}

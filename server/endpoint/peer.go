package endpoint

import (
	"context"
	"slices"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"gatehouse/internal/rawjson"
	"gatehouse/internal/wire"
	"gatehouse/tools"
)

// severity ranks a log level, or is -1 for a word that is none.
func severity(level string) int {
	return slices.Index([]string{"debug", "info", "notice", "warning", "error", "critical", "alert", "emergency"}, level)
}

// peer is the client's side of one of its requests.
func (x *exchange) peer(m *wire.Message) *tools.Peer {
	meta := m.Params.Object("_meta")
	p := &tools.Peer{}
	for _, member := range meta {
		if !strings.HasPrefix(member.Name, wire.ReservedMeta) && !strings.HasPrefix(member.Name, "gatehouse/") {
			// A downstream session remembers its last peer, which must not keep the whole request alive.
			p.Meta = append(p.Meta, rawjson.Member{Name: strings.Clone(member.Name), Value: member.Value.Clone()})
		}
	}
	p.State = m.Params.Text("requestState")
	switch out := x.outlet(); {
	case x.modern:
		p.Capabilities = x.endpoint.declarations.of(meta).input
		p.LogLevel = meta.Text(sdk.MetaKeyLogLevel)
		p.Responses = m.Params.Get("inputResponses")
		// A downstream session keeps Notify after the call, so it must refer to nothing large.
		level := rawjson.Cut(p.LogLevel, 32)
		p.Notify = func(method string, params rawjson.Object) { out.notify(method, params, level) }
	case x.session != nil:
		p.Capabilities = x.session.capabilities
		p.LogLevel = x.session.level()
		p.RootsChanges = x.session.rootsChanges.Load()
		fallthrough
	default:
		p.Ask = out.ask
		p.Notify = func(method string, params rawjson.Object) { out.notify(method, params, out.level()) }
	}
	return p
}

// An outlet reaches a client: on the reply to its request while that is open, and
// after that on its session's standing stream.
type outlet struct {
	stream  *stream
	session *session
}

func (x *exchange) outlet() outlet { return outlet{x.stream, x.session} }

func (o outlet) send(m *wire.Message) bool {
	return o.stream.send(m) || o.session != nil && o.session.send(m)
}

// level is the least severe log message that an older client hears: any, until it says otherwise.
func (o outlet) level() string {
	if o.session == nil || o.session.level() == "" {
		return "debug"
	}
	return o.session.level()
}

func (o outlet) notify(method string, params rawjson.Object, level string) {
	if method != wire.Log || level != "" && severity(params.Text("level")) >= severity(level) {
		o.send(&wire.Message{Method: method, Params: params})
	}
}

func (o outlet) ask(ctx context.Context, method string, params rawjson.Object) (rawjson.Object, error) {
	if o.session == nil {
		return nil, &wire.Error{Code: jsonrpc.CodeMethodNotFound, Message: "The client has no session to answer in."}
	}
	return o.session.ask(ctx, o.send, method, params)
}

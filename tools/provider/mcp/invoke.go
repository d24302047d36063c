package mcp

import (
	"context"
	"errors"
	"net/http"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"gatehouse/internal/rawjson"
	"gatehouse/internal/wire"
	"gatehouse/tools"
)

// maxRounds bounds how often one call may come back for more input.
const maxRounds = 10

// Invoke implements tools.Provider.
func (p *Provider) Invoke(ctx context.Context, t *tools.Target, call *tools.Invocation) (rawjson.Object, error) {
	result, err := p.invoke(ctx, t, call)
	if err != nil {
		return nil, err
	}
	if err := checkResult(call, result); err != nil {
		return nil, err
	}
	return result, nil
}

func (p *Provider) invoke(ctx context.Context, t *tools.Target, call *tools.Invocation) (result rawjson.Object, err error) {
	key := sessionKey{owner: call.Session}
	// On one stream, nothing says whose an input request is, so a shared one takes none.
	attributable := t.Connector.Transport == "http" || !t.Connector.Shared
	if call.Peer != nil && len(call.Peer.Capabilities) > 0 && attributable {
		key.capabilities = string(call.Peer.Capabilities.JSON())
	}
	d := demand{key: key, holder: call.Caller, patience: roomPatience}
	if call.Approved {
		d.patience = approvedPatience
	}
	if call.Method == wire.Subscribe {
		return rawjson.Object{}, p.subscribe(ctx, t, d, call)
	}
	if call.Peer != nil && isParked(call.Peer.State) {
		return p.resume(ctx, t, call)
	}
	mayReplace := true
	err = p.use(ctx, t, d, func(s *session) (err error) {
		replace := mayReplace && s.outdatedFor(call)
		mayReplace = false
		if replace {
			return errStale // so the call goes to a new process
		}
		result, err = s.invoke(ctx, call)
		return s.explainDenial(call, result, err)
	})
	if refusal, ok := errors.AsType[*wire.Error](err); ok && refusal.Code == sdk.CodeHeaderMismatch {
		t.Changed() // the tool's x-mcp-header annotations are no longer the ones we have
	}
	return result, err
}

func (s *session) invoke(ctx context.Context, call *tools.Invocation) (rawjson.Object, error) {
	if call.Method == wire.Complete && s.capabilities.Get("completions") == nil && s.protocol() >= "2025-03-26" {
		return rawjson.Object{{Name: "completion", Value: jsontext.Value(`{"values":[]}`)}}, nil
	}
	x := &exchange{Message: wire.Message{Method: call.Method, Params: call.Params}, peer: call.Peer, once: !call.Repeatable()}
	if call.Method == wire.CallTool {
		x.Params = rawjson.Object{{Name: "name", Value: rawjson.String(call.Action.Source)}, {Name: "arguments", Value: call.Args}}
		x.header = mirrored(call)
	}
	if s.modern() {
		return s.rounds(ctx, x)
	}
	if call.Peer == nil {
		return s.request(ctx, x)
	}
	if call.Peer.State != "" {
		// The rounds began with a newer server, and this one would start the call afresh.
		return nil, errExpired()
	}
	if err := s.setLogLevel(ctx, call.Peer.LogLevel); err != nil {
		return nil, err
	}
	if n := call.Peer.RootsChanges; s.rootsChanges.Swap(n) != n && !s.shared() {
		s.tell(&wire.Message{Method: wire.RootsChanged})
	}
	if call.Peer.Ask == nil && len(call.Peer.Capabilities) > 0 && call.Method != wire.Complete {
		return s.provider.park(ctx, s, x, call.Caller)
	}
	return s.request(ctx, x)
}

func mirrored(call *tools.Invocation) http.Header {
	checks, err := call.Action.Checks()
	if err != nil || len(checks.Mirrors) == 0 {
		return nil
	}
	header := http.Header{}
	for _, m := range checks.Mirrors {
		if value, ok := m.Value(call.Args); ok {
			header[m.Header] = []string{wire.EncodeHeader(value)}
		}
	}
	return header
}

// setLogLevel brings an older session to the level that the call wants. A shared
// one is set to hear everything, and each client's own level filters it.
func (s *session) setLogLevel(ctx context.Context, level string) error {
	if level == "" || s.capabilities.Get("logging") == nil {
		return nil
	}
	if s.shared() {
		level = "debug"
	}
	s.mu.Lock()
	unchanged := s.logLevel == level
	s.logLevel = level
	s.mu.Unlock()
	if unchanged {
		return nil
	}
	if _, err := s.ask(ctx, wire.SetLevel, rawjson.Object{{Name: "level", Value: rawjson.String(level)}}); errors.Is(err, errStale) {
		return err
	}
	return nil
}

// rounds makes a call to a 2026-07-28 server. A client of that revision gets its
// input_required results as they are; for any other, the rounds are played out here.
func (s *session) rounds(ctx context.Context, first *exchange) (rawjson.Object, error) {
	peer := first.peer
	passOn := peer != nil && peer.Ask == nil
	var responses jsontext.Value
	var state string
	if passOn {
		responses = s.confineAll(peer.Responses)
		state = peer.State
	}
	for round := range maxRounds {
		x := *first
		if responses != nil {
			x.Params = x.Params.With("inputResponses", responses)
		}
		if state != "" {
			x.Params = x.Params.With("requestState", rawjson.String(state))
		}
		result, err := s.request(ctx, &x)
		if round > 0 && (errors.Is(err, errStale) || errors.Is(err, errSuspect)) {
			return nil, tools.Fail(tools.Unsure, "it restarted in the middle of the call")
		}
		if round > 0 && err != nil && tools.FateOf(err) == tools.Refused {
			return nil, tools.Fail(tools.Failed, "it asked for input, and then %w", err)
		}
		if err != nil || passOn || result.Text("resultType") != wire.InputRequired {
			return result, err
		}
		state = result.Text("requestState")
		if responses, err = s.gather(ctx, peer, result.Object("inputRequests")); err != nil {
			return nil, err
		}
		if responses == nil && !sleep(ctx, time.Duration(round)*100*time.Millisecond) {
			return nil, tools.Interrupted(ctx)
		}
	}
	return nil, tools.Fail(tools.Unsure, "it still had no result after %d rounds of asking for input", maxRounds)
}

// gather asks the client for each input, and returns the inputResponses.
func (s *session) gather(ctx context.Context, peer *tools.Peer, requests rawjson.Object) (jsontext.Value, error) {
	if len(requests) == 0 {
		return nil, nil
	}
	var responses rawjson.Object
	for _, r := range requests {
		request := rawjson.Fields(r.Value)
		answer, err := s.askPeer(ctx, peer, request.Text("method"), request.Object("params"))
		if err != nil {
			return nil, tools.Fail(tools.Failed, "it needs input (%.40s) to finish, and got none: %s",
				request.Text("method"), err.Error())
		}
		responses = append(responses, rawjson.Member{Name: r.Name, Value: answer.JSON()})
	}
	return responses.JSON(), nil
}

func (s *session) confineAll(responses jsontext.Value) jsontext.Value {
	if responses == nil || s.target.Connector.Transport != "stdio" {
		return responses
	}
	answers := rawjson.Fields(responses)
	for i := range answers {
		answers[i].Value = s.confine(rawjson.Fields(answers[i].Value)).JSON()
	}
	return answers.JSON()
}

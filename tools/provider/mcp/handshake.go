package mcp

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"gatehouse/internal/rawjson"
	"gatehouse/internal/wire"
	"gatehouse/tools"
)

const discover = "server/discover"

const (
	// openTimeout leaves room for a command that downloads its package first.
	openTimeout = 2 * time.Minute
	// probeTimeout is how long an older server may stay silent at server/discover.
	probeTimeout = 5 * time.Second
)

// open connects and settles the revision: 2026-07-28 if the server answers
// server/discover with it, and otherwise whatever the handshake gives.
func (s *session) open() error {
	limit := openTimeout
	if s.target.Connector.Transport != "stdio" {
		limit /= 4
	}
	ctx, cancel := context.WithTimeout(s.life, limit)
	defer cancel()
	if err := s.negotiate(ctx); err != nil {
		if errors.Is(err, tools.ErrUnauthorized) {
			return err
		}
		return tools.Fail(tools.Refused, "connecting failed: %s", err.Error())
	}
	return nil
}

func (s *session) negotiate(ctx context.Context) (err error) {
	if s.link, err = s.dial(ctx); err != nil {
		return err
	}
	if s.target.Connector.Transport == "sse" {
		return s.initialize(ctx)
	}
	probe, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	probed := s.discover(probe)
	if probed == nil || errors.Is(probed, tools.ErrUnauthorized) {
		return probed
	}
	if pipe, ok := s.link.(*pipeLink); ok && pipe.life.Err() != nil {
		// Some older servers exit at a request that comes before the handshake.
		pipe.close()
		if s.link, err = s.dial(ctx); err != nil {
			return err
		}
	}
	err = s.initialize(ctx)
	if _, refused := errors.AsType[*wire.Error](err); refused && errors.Is(probed, context.DeadlineExceeded) {
		return s.discover(ctx) // a newer server that was slow to start
	}
	return err
}

func (s *session) dial(ctx context.Context) (link, error) {
	switch s.target.Connector.Transport {
	case "stdio":
		return s.launch(ctx)
	case "sse":
		return openEventStream(ctx, s)
	}
	return newHTTPLink(s)
}

func (s *session) discover(ctx context.Context) error {
	s.version.Store(new(wire.Modern))
	result, err := s.ask(ctx, discover, nil)
	if refusal, ok := errors.AsType[*wire.Error](err); ok && refusal.Code == sdk.CodeUnsupportedProtocolVersion &&
		offersModern(rawjson.Fields(refusal.Data).Get("supported")) {
		result, err = s.ask(ctx, discover, nil)
	}
	if err != nil {
		return err
	}
	if !offersModern(result.Get("supportedVersions")) {
		return errors.New("it does not speak " + wire.Modern)
	}
	s.capabilities = rawjson.Fields(result.Get("capabilities").Clone())
	s.instructions = result.Text("instructions")
	s.title = result.Object("_meta").Object(sdk.MetaKeyServerInfo).Text("name")
	return nil
}

func offersModern(versions jsontext.Value) bool {
	return slices.ContainsFunc(rawjson.Elements(versions), func(v jsontext.Value) bool { return rawjson.Text(v) == wire.Modern })
}

func (s *session) initialize(ctx context.Context) error {
	s.version.Store(nil)
	result, err := s.ask(ctx, wire.Initialize, rawjson.Object{
		{Name: "protocolVersion", Value: rawjson.String(wire.Legacy)},
		{Name: "capabilities", Value: jsontext.Value(cmp.Or(s.key.capabilities, "{}"))},
		{Name: "clientInfo", Value: s.provider.clientInfo},
	})
	if err != nil {
		return err
	}
	version := result.Text("protocolVersion")
	if !slices.Contains(sdk.SupportedProtocolVersions(), version) {
		return tools.Fail(tools.Refused, "it speaks MCP revision %.40q, which Gatehouse does not", version)
	}
	s.version.Store(new(min(version, wire.Legacy)))
	s.capabilities = rawjson.Fields(result.Get("capabilities").Clone())
	s.instructions = result.Text("instructions")
	s.title = result.Object("serverInfo").Text("name")
	return s.link.send(ctx, &wire.Message{Method: "notifications/initialized"})
}

package gateway

import (
	"context"
	stdlog "log"
	"net"
	"net/http"
	"time"

	"github.com/rs/zerolog"

	"gatehouse/server"
	"gatehouse/server/endpoint"
)

// serve answers MCP, the REST API and the pages on each listener.
func (g *Gateway) serve(listeners []net.Listener) error {
	s := g.settings
	handler, err := server.New(server.Options{
		Core:           g.Core,
		OAuth:          g.oauth,
		Backup:         g.writeBackup,
		Ready:          g.ready,
		AllowedOrigins: s.AllowedOrigins,
		LoopbackOnly:   s.loopbackOnly(),
		Log:            s.Log,
		Endpoint:       endpoint.Options{Key: g.Key, Fleet: g.fleet, Version: s.Version, MaxRequest: s.MaxRequest, Log: s.Log},
	})
	if err != nil {
		return err
	}
	web := &http.Server{
		Handler:           handler,
		ReadHeaderTimeout: 30 * time.Second,
		ReadTimeout:       2 * time.Minute,
		IdleTimeout:       2 * time.Minute,
		MaxHeaderBytes:    64 << 10,
		// Longer replies set deadlines of their own as they go.
		WriteTimeout: 3 * time.Minute,
		ErrorLog:     stdlog.New(s.Log.With().Str(zerolog.LevelFieldName, "warn").Logger(), "", 0),
	}
	g.connections.Watch(web)
	g.failed = make(chan error, len(listeners))
	for _, listener := range listeners {
		go func() { g.failed <- web.Serve(listener) }()
	}
	g.closers.addGraceful(func(ctx context.Context) error {
		handler.EndStreams()
		if err := web.Shutdown(ctx); err != nil {
			return web.Close()
		}
		return nil
	})
	return nil
}

// Package gateway wires the store, the audit log, auth, the broker and the HTTP server into a running gateway.
// The command line, the demo and the tests all start one with [Start].
//
// It must not know about flags or terminals, and it changes nothing that belongs to the whole process, such as signal
// handlers or the garbage collector's settings, so several gateways can run in one process.
// A program that starts one must first call [sandbox.RunHelper] in its main function.
package gateway

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"gatehouse/auth/oauthserver"
	"gatehouse/internal/fleet"
	"gatehouse/internal/store"
	"gatehouse/server/flow"
	"gatehouse/server/gateway/core"
	"gatehouse/tools/provider/mcp"
)

// drainTime is how long calls in flight get to finish at shutdown.
const drainTime = 30 * time.Second

// A Gateway is a running server.
type Gateway struct {
	// ListenURL is where Settings.Listen is bound.
	ListenURL string
	// LocalURL reaches the gateway from this machine, over plain HTTP.
	LocalURL string
	// SetupURL is the one-time link that creates the owner. It is "" if there is an owner.
	SetupURL string

	*Storage
	Core *core.Core

	settings Settings
	memory   memoryPlan
	oauth    *oauthserver.Server
	// connections bounds the open connections of all listeners together.
	connections *flow.Connections
	// fleet is nil unless replicas share the store.
	fleet   *fleet.Fleet
	mcp     *mcp.Provider
	sandbox serverSandbox
	// metrics is nil unless Settings.MetricsListen is set.
	metrics *prometheus.Registry
	// failed gets the error of each listener that stops serving.
	failed  chan error
	closers closers
}

// Start returns once the gateway is answering. The context bounds only the start: Close or Wait stops the gateway.
func Start(ctx context.Context, s Settings) (*Gateway, error) {
	g := &Gateway{settings: s}
	if err := g.start(ctx); err != nil {
		_ = g.Close() // why it did not start matters more
		return nil, err
	}
	return g, nil
}

// start brings up the parts in order. Each adds what undoes it to g.closers.
func (g *Gateway) start(ctx context.Context) (err error) {
	if err := g.settings.check(); err != nil {
		return err
	}
	g.settings.Data, err = DataFolder(g.settings.Data)
	if err != nil {
		return err
	}
	manifests, err := loadManifests(g.settings.Manifests)
	if err != nil {
		return err
	}
	if err := g.applyMemoryPlan(); err != nil {
		return err
	}
	listeners, err := g.listen(ctx)
	if err != nil {
		return err
	}

	// A gateway must start even on a full store, because only a running one can archive the audit log to make room.
	ctx, endRecovery := store.WithNeedUntil(ctx, store.Recovery)
	defer endRecovery()
	g.Storage, err = OpenStorage(ctx, g.settings)
	if err != nil {
		return err
	}
	g.closers.addFallible(g.Storage.Close)
	if err := g.openCore(ctx); err != nil {
		return err
	}
	if err := g.Load(ctx, manifests...); err != nil {
		return err
	}
	g.SetupURL, err = g.Core.Auth.Setup.EnsureOwner(ctx, g.settings.OwnerEmail, g.settings.OwnerPassword)
	if err != nil {
		return err
	}
	if err := g.Core.Auth.Invitations.AssessEarlier(ctx); err != nil {
		return err
	}

	if err := g.serveMetrics(ctx); err != nil {
		return err
	}
	g.watchManifests(manifests)
	if err := g.serve(listeners); err != nil {
		return err
	}
	return g.writeContactFiles()
}

// Wait serves until ctx ends or a listener fails, and then closes the gateway.
func (g *Gateway) Wait(ctx context.Context) error {
	select {
	case <-ctx.Done():
		return g.Close()
	case err := <-g.failed:
		return errors.Join(fmt.Errorf("serving: %w", err), g.Close())
	}
}

// Close lets calls in flight finish, and stops everything. A second Close does nothing.
func (g *Gateway) Close() error { return g.closers.close() }

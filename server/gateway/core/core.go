// Package core wires together all of a gateway that is below HTTP: who is calling, the projects in force, and the broker.
// The handlers are given the result. The package must not know of them, and has no logic of its own.
package core

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/rs/zerolog"

	"gatehouse/auth"
	"gatehouse/broker"
	"gatehouse/broker/account"
	"gatehouse/broker/admin"
	"gatehouse/broker/health"
	"gatehouse/broker/inbox"
	"gatehouse/broker/inventory"
	"gatehouse/broker/limit"
	"gatehouse/broker/listing"
	"gatehouse/broker/project"
	"gatehouse/broker/replica"
	"gatehouse/broker/trail"
	"gatehouse/internal/audit"
	"gatehouse/internal/fleet"
	"gatehouse/internal/seal"
	"gatehouse/internal/store"
	"gatehouse/tools/catalogue"
	"gatehouse/tools/oauth"
)

// Options are what a Core is built on, and its settings. A zero limit means its default.
type Options struct {
	Store store.Store
	Key   *seal.Key
	Audit *audit.Log
	// Fleet is nil where no other replica can share the store.
	Fleet *fleet.Fleet
	Log   zerolog.Logger

	// PublicURL is the origin that clients and browsers use.
	PublicURL string
	// Auth configures signing in. Open fills in its PublicURL, Log, Projects and LapseAccounts.
	Auth auth.Options
	// Dialer configures how connectors are reached. Open fills in its PublicURL, and Close closes its Providers.
	Dialer project.DialerOptions
	Broker broker.Options
	Inbox  inbox.Limits
	// Admin configures editing manifests. Open fills in its PublicURL.
	Admin admin.Options

	// Refresh is how often catalogues are fetched again.
	Refresh time.Duration
	// MaxCalls bounds the calls in flight, and MaxRequestMemory the bytes of their requests.
	MaxCalls         int
	MaxRequestMemory int64
}

// A Core holds the parts of a gateway. Each depends only on those above it.
type Core struct {
	Store    store.Store
	Audit    *audit.Log
	Memory   limit.Memory
	InFlight *limit.InFlight
	// Prober reaches connectors that are not in force yet.
	Prober inventory.Prober

	Projects *project.Set
	Dialer   *project.Dialer
	Auth     *auth.Service
	Pool     *project.Pool
	Loader   *project.Loader
	Lister   *listing.Lister
	Inbox    *inbox.Inbox
	Broker   *broker.Broker
	Admin    *admin.Admin

	// closers stop the parts other than the Broker. They are called last first.
	closers []func()
}

// Open starts the parts, with no project in force. The Loader adds those. The Core must be closed.
func Open(ctx context.Context, opts Options) (*Core, error) {
	opts.PublicURL = strings.TrimRight(opts.PublicURL, "/")
	opts.Dialer.MaxResult = cmp.Or(opts.Dialer.MaxResult, project.DefaultMaxResult)
	c := &Core{
		Store:    opts.Store,
		Audit:    opts.Audit,
		Memory:   limit.Memory{Budget: opts.Dialer.Memory, MaxResult: opts.Dialer.MaxResult},
		InFlight: limit.NewInFlight(opts.MaxCalls, opts.MaxRequestMemory),
		Prober:   inventory.Prober{Providers: opts.Dialer.Providers, Guard: opts.Dialer.Guard, MaxSpec: opts.Dialer.MaxSpec},
		Projects: project.NewSet(),
	}
	if err := c.open(ctx, opts); err != nil {
		c.Close(ctx)
		return nil, err
	}
	return c, nil
}

func (c *Core) open(ctx context.Context, opts Options) error {
	// Accounts come before auth, which lapses a person's accounts when it resets them.
	accounts, err := account.Open(ctx, opts.Store, opts.Key, c.Projects.Invalidate)
	if err != nil {
		return fmt.Errorf("loading accounts: %w", err)
	}
	c.onClose(accounts.Close)
	logins := oauth.NewFlows(opts.Store, opts.Key)
	logins.SoleProcess = opts.Fleet == nil
	opts.Dialer.PublicURL = opts.PublicURL
	c.Dialer = project.NewDialer(opts.Key, accounts, logins, opts.Dialer)
	revoker := admin.NewRevoker(c.Projects, c.Dialer, accounts, opts.Audit, opts.Log)

	if err := c.openAuth(ctx, opts, revoker); err != nil {
		return err
	}
	replicas := replica.NewAgreement(opts.Fleet, opts.Log)
	library, err := c.openProjects(ctx, opts, replicas)
	if err != nil {
		return err
	}
	if err := c.openBroker(ctx, opts, replicas); err != nil {
		return err
	}

	opts.Admin.PublicURL = opts.PublicURL
	c.Admin = admin.New(admin.Parts{
		Projects: c.Projects,
		Pool:     c.Pool,
		Dialer:   c.Dialer,
		Loader:   c.Loader,
		Lister:   c.Lister,
		Inbox:    c.Inbox,
		Broker:   c.Broker,
		Revoker:  revoker,
		People:   c.Auth.People.Active,
		Person:   c.Auth.People.Standing,
		Roster:   c.Auth.People,
		Accounts: accounts,
		Logins:   logins,
		Library:  library,
		Audit:    opts.Audit,
		Key:      opts.Key,
		Log:      opts.Log,
	}, opts.Admin)
	return nil
}

func (c *Core) openAuth(ctx context.Context, opts Options, revoker *admin.Revoker) (err error) {
	opts.Auth.PublicURL = opts.PublicURL
	opts.Auth.Log = opts.Log
	opts.Auth.Projects = c.Projects.Manifests
	opts.Auth.LapseAccounts = revoker.LapseAccountsOf
	c.Auth, err = auth.New(ctx, opts.Store, opts.Key, opts.Audit, opts.Auth)
	if err != nil {
		return err
	}
	c.onClose(c.Auth.Close)
	c.Auth.Callers.OnChange(c.Projects.Invalidate)
	return nil
}

// openProjects starts the Pool, the Loader and the Lister. It returns the stored catalogues.
func (c *Core) openProjects(ctx context.Context, opts Options, replicas *replica.Agreement) (*catalogue.Library, error) {
	accountHealth, err := health.Open(ctx, opts.Store, opts.Log)
	if err != nil {
		return nil, fmt.Errorf("loading the accounts' health: %w", err)
	}
	c.onClose(accountHealth.Close)
	for _, provider := range opts.Dialer.Providers {
		c.onClose(provider.Close)
	}
	library, err := catalogue.Open(ctx, opts.Store, opts.Key, c.Projects.Invalidate)
	if err != nil {
		return nil, fmt.Errorf("loading catalogues: %w", err)
	}
	c.onClose(library.Close)

	c.Pool = project.NewPool(c.Projects, c.Dialer, project.PoolOptions{
		Library: library,
		Health:  accountHealth,
		Audit:   opts.Audit,
		Log:     opts.Log,
		Current: c.Auth.Callers.Current,
		Refresh: opts.Refresh,
	})
	c.onClose(c.Pool.Close)
	c.Loader = project.NewLoader(c.Pool, project.LoaderOptions{Store: opts.Store, Replicas: replicas})
	c.onClose(c.Loader.Close)
	c.Lister = listing.New(c.Projects, c.Pool, c.Dialer, opts.Key)
	return library, nil
}

// openBroker starts the rate limits, the budgets, the trails, the Inbox and the Broker.
func (c *Core) openBroker(ctx context.Context, opts Options, replicas *replica.Agreement) error {
	ratesOpts := limit.RatesOptions{Fleet: opts.Fleet, Tables: c.Projects.RateLimits, Log: opts.Log}
	rates, err := limit.OpenRates(ctx, opts.Store, opts.Key, ratesOpts)
	if err != nil {
		return err
	}
	c.onClose(rates.Close)
	spending, err := limit.OpenSpending(ctx, opts.Store)
	if err != nil {
		return err
	}
	c.onClose(spending.Close)
	trails, err := trail.Open(ctx, opts.Store, opts.Fleet != nil)
	if err != nil {
		return err
	}
	c.onClose(trails.Close)
	c.Inbox, err = inbox.Open(ctx, opts.Store, opts.Key, inbox.Options{
		Projects:   c.Projects,
		Pool:       c.Pool,
		Audit:      opts.Audit,
		Guard:      opts.Dialer.Guard,
		Memory:     c.Memory,
		Current:    c.Auth.Callers.Current,
		Log:        opts.Log,
		HasPasskey: c.Auth.Passkeys.Has,
		PublicURL:  opts.PublicURL,
		Limits:     opts.Inbox,
		Alone:      opts.Fleet == nil,
	})
	if err != nil {
		return err
	}
	c.onClose(c.Inbox.Close)

	c.Broker = broker.New(broker.Parts{
		Projects: c.Projects,
		Pool:     c.Pool,
		Dialer:   c.Dialer,
		Inbox:    c.Inbox,
		Trails:   trails,
		Rates:    rates,
		Spending: spending,
		InFlight: c.InFlight,
		Memory:   c.Memory,
		Store:    opts.Store,
		Key:      opts.Key,
		Audit:    opts.Audit,
		Replicas: replicas,
		Fleet:    opts.Fleet,
		Current:  c.Auth.Callers.Current,
		Log:      opts.Log,

		VerifyPasskey: c.Auth.Passkeys.Verify,
	}, opts.Broker)
	return nil
}

func (c *Core) onClose(f func()) { c.closers = append(c.closers, f) }

// Close lets approved calls finish until ctx ends, and then stops every part. It leaves the store and the audit log open.
func (c *Core) Close(ctx context.Context) {
	if c.Broker != nil {
		c.Broker.Close(ctx)
	}
	for _, stop := range slices.Backward(c.closers) {
		stop()
	}
	c.closers = nil
}

// StoreSpace returns the room that the store has. It is the zero Space if the store does not answer.
func (c *Core) StoreSpace(ctx context.Context) store.Space {
	space, _ := c.Store.Space(ctx)
	return space
}

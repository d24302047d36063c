package gateway

import (
	"fmt"
	"net"
	"net/url"
	"time"

	"github.com/rs/zerolog"

	"gatehouse/auth"
	"gatehouse/auth/idp"
	"gatehouse/broker"
	"gatehouse/broker/approval"
	"gatehouse/broker/inbox"
	"gatehouse/broker/limit"
	"gatehouse/broker/project"
	"gatehouse/internal/audit"
	"gatehouse/internal/egress"
	"gatehouse/internal/weburl"
	"gatehouse/server/endpoint"
	"gatehouse/tools/provider/mcp"
)

// DefaultListen is the address that a gateway listens on unless it is given another.
const DefaultListen = "127.0.0.1:7420"

// Settings are all that a gateway is started with. Begin with [DefaultSettings].
// Most are flags of `gatehouse serve`, and errors call them by those names.
type Settings struct {
	// Manifests are the paths of the projects' manifests. None means the one in the current folder.
	Manifests []string
	// Data is the data folder. "" means the default one.
	Data string
	// Store is the URL of a PostgreSQL or a Redis that replicas share. "" means SQLite in the data folder.
	Store string
	// AcceptLostWrites allows a store that may lose writes in a crash.
	AcceptLostWrites bool
	// Key is the master key in base64. "" means the key file in the data folder.
	Key string
	// PrivatePaths are further files and folders that no stdio server may read.
	PrivatePaths []string

	Listen string
	// PublicURL is where clients and people reach the gateway. "" means the listening address.
	PublicURL string
	// TLSCert and TLSKey name PEM files. Without them the gateway serves plain HTTP.
	TLSCert, TLSKey string
	// TrustedProxies are the addresses and CIDR ranges whose X-Forwarded-For is believed.
	TrustedProxies []string
	// AllowedOrigins are further web origins that may call, with CORS.
	AllowedOrigins []string
	// MetricsListen is the address of the Prometheus metrics. "" turns them off.
	MetricsListen string

	// OwnerEmail and OwnerPassword create the owner, if there is none yet.
	OwnerEmail, OwnerPassword string
	// WeakPasswordHashes is [auth.Options.WeakPasswordHashes], which works only in tests.
	WeakPasswordHashes bool
	// OIDC configures company sign-in. The zero value turns it off.
	OIDC idp.Config
	// OIDCRecheck is how often the identity provider is asked whether each person still has access.
	OIDCRecheck time.Duration

	// MaxMemory is the most bytes that the process keeps resident. Zero picks a size that fits the container.
	MaxMemory int64
	// MaxRequest, MaxResult and MaxSpec bound the bytes of one request, one downstream's reply and one API's spec.
	MaxRequest, MaxResult, MaxSpec int64
	// MaxDepth is how deeply a call's JSON may be nested.
	MaxDepth int
	// MaxCalls bounds the calls in flight, and MaxRequestMemory the bytes of their requests.
	MaxCalls         int
	MaxRequestMemory int64
	// MaxPending, MaxHeld and MaxWaits bound one caller's pending approvals, their bytes, and the open waits for them.
	MaxPending int
	MaxHeld    int64
	MaxWaits   int
	// MaxRefused and MaxRecorded bound the bytes a day of one caller's audit records, for refused calls and for others.
	MaxRefused, MaxRecorded int64
	// MaxProcesses bounds the running stdio servers, and MaxCallerProcesses one caller's share. Zero means a quarter.
	MaxProcesses, MaxCallerProcesses int

	// CallTimeout is how long a call may take, unless its connector has a timeout.
	CallTimeout time.Duration
	// Refresh is how often connectors' actions are listed again.
	Refresh time.Duration
	// Idle is how long an unused downstream session or process is kept.
	Idle time.Duration

	// Guard makes the outbound connections. Nil means [NewGuard]. A test gives one with its own resolver and dialler.
	Guard *egress.Guard

	// Version is what the gateway tells clients, downstreams and the metrics that it is.
	Version string
	// Log should come from [NewLogger], which masks secrets.
	Log zerolog.Logger
}

// DefaultSettings returns the settings of `gatehouse serve` without flags, but with no log.
func DefaultSettings() Settings {
	return Settings{
		Listen:           DefaultListen,
		OIDC:             idp.Config{GroupsClaim: idp.DefaultGroupsClaim},
		OIDCRecheck:      auth.DefaultRecheck,
		MaxRequest:       endpoint.DefaultMaxRequest,
		MaxResult:        project.DefaultMaxResult,
		MaxSpec:          project.DefaultMaxSpec,
		MaxDepth:         broker.DefaultMaxDepth,
		MaxPending:       inbox.DefaultMaxPending,
		MaxCalls:         limit.DefaultMaxCalls,
		MaxRequestMemory: limit.DefaultMaxRequestMemory,
		MaxHeld:          approval.DefaultMaxBytes,
		MaxWaits:         approval.DefaultMaxWaits,
		MaxRefused:       audit.DefaultRefusedPerDay,
		MaxRecorded:      audit.DefaultRecordedPerDay,
		MaxProcesses:     mcp.DefaultMaxProcesses,
		CallTimeout:      broker.DefaultCallTimeout,
		Refresh:          project.DefaultRefresh,
		Idle:             15 * time.Minute,
		Version:          "dev",
		Log:              zerolog.Nop(),
	}
}

// check refuses settings that no gateway could work with.
func (s Settings) check() error {
	for _, limit := range []struct {
		flag  string
		value int64
	}{
		{"max-request", s.MaxRequest},
		{"max-result", s.MaxResult},
		{"max-depth", int64(s.MaxDepth)},
		{"max-pending", int64(s.MaxPending)},
		{"max-calls", int64(s.MaxCalls)},
		{"max-request-memory", s.MaxRequestMemory},
		{"max-held", s.MaxHeld},
		{"max-waits", int64(s.MaxWaits)},
		{"max-refused-per-day", s.MaxRefused},
		{"max-recorded-per-day", s.MaxRecorded},
		{"max-spec", s.MaxSpec},
		{"call-timeout", int64(s.CallTimeout)},
		{"catalogue-refresh", int64(s.Refresh)},
		{"idle-timeout", int64(s.Idle)},
	} {
		if limit.value <= 0 {
			return fmt.Errorf("--%s must be more than zero", limit.flag)
		}
	}
	if err := s.checkProcesses(); err != nil {
		return err
	}
	return CheckOutbound()
}

func (s Settings) checkProcesses() error {
	const tooFew = "--%s must be at least %d: one process serves calls, and another lists the actions"
	switch {
	case s.MaxProcesses < mcp.FewestProcesses:
		return fmt.Errorf(tooFew, "max-processes", mcp.FewestProcesses)
	case s.MaxCallerProcesses != 0 && s.MaxCallerProcesses < mcp.FewestProcesses:
		return fmt.Errorf(tooFew, "max-caller-processes", mcp.FewestProcesses)
	case s.MaxCallerProcesses > s.MaxProcesses:
		return fmt.Errorf("--max-caller-processes is above --max-processes, which is %d: raise that too", s.MaxProcesses)
	}
	return nil
}

// loopbackOnly reports whether the server neither listens for other machines nor has a public address for them.
func (s Settings) loopbackOnly() bool {
	host, _, _ := net.SplitHostPort(s.Listen) // listen has checked it
	public, err := url.Parse(s.PublicURL)
	return err == nil && weburl.IsLoopback(host) && weburl.IsLoopback(public.Hostname())
}

// identityProvider returns nil where company sign-in is off.
func (s Settings) identityProvider(guard *egress.Guard) (*idp.Provider, error) {
	if s.OIDC.Issuer == "" && s.OIDC.ClientID == "" && s.OIDC.ClientSecret == "" {
		return nil, nil
	}
	if s.OIDCRecheck < time.Second || s.OIDCRecheck > auth.MaxRecheck {
		return nil, fmt.Errorf(
			"--oidc-recheck must be from 1s to %.0fm, since the provider's word lasts an hour",
			auth.MaxRecheck.Minutes(),
		)
	}
	client := guard.Client(egress.Scope{Declared: []string{s.OIDC.Issuer}})
	return idp.New(s.OIDC, client.Transport)
}

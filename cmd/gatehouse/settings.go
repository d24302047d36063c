package main

import (
	"fmt"
	"net"
	"net/url"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/rs/zerolog"

	"gatehouse/broker"
	"gatehouse/broker/approval"
	"gatehouse/internal/audit"
	"gatehouse/server"
	"gatehouse/server/endpoint"
	"gatehouse/tools/provider/mcp"
)

const defaultListen = "127.0.0.1:7420"

// settings are all that a gateway is started with.
type settings struct {
	Manifests, AllowedOrigins []string
	Data, Listen, PublicURL   string
	Store, Key                string
	AcceptLostWrites          bool
	TLSCert, TLSKey           string
	TrustedProxies            []string
	MetricsListen             string
	OwnerEmail, OwnerPassword string
	OIDC                      oidcSettings
	MaxRequest, MaxResult     byteSize
	// MaxMemory is zero unless the flag is given.
	MaxMemory                  byteSize
	MaxRequestMemory           byteSize
	MaxCalls                   int
	MaxProcesses               int
	MaxCallerProcesses         int
	MaxSpec                    byteSize
	MaxDepth, MaxPending       int
	MaxHeld                    byteSize
	MaxRefused, MaxRecorded    byteSize
	MaxWaits                   int
	CallTimeout, Refresh, Idle time.Duration
	Log                        zerolog.Logger
}

func defaultSettings() settings {
	return settings{
		Listen:           defaultListen,
		MaxRequest:       endpoint.DefaultMaxRequest,
		MaxResult:        broker.DefaultMaxResult,
		MaxSpec:          broker.DefaultMaxSpec,
		MaxDepth:         broker.DefaultMaxDepth,
		MaxPending:       broker.DefaultMaxPending,
		MaxCalls:         broker.DefaultMaxCalls,
		MaxRequestMemory: broker.DefaultMaxRequestMemory,
		MaxHeld:          approval.DefaultMaxBytes,
		MaxWaits:         approval.DefaultMaxWaits,
		MaxRefused:       audit.DefaultRefusedPerDay,
		MaxRecorded:      audit.DefaultRecordedPerDay,
		CallTimeout:      broker.DefaultCallTimeout,
		Refresh:          broker.DefaultRefresh,
		Idle:             15 * time.Minute,
		Log:              zerolog.Nop(),
		MaxProcesses:     mcp.DefaultMaxProcesses,
	}
}

func (s settings) check() error {
	for _, limit := range []struct {
		flag  string
		value int64
	}{
		{"max-request", int64(s.MaxRequest)}, {"max-result", int64(s.MaxResult)}, {"max-depth", int64(s.MaxDepth)}, {"max-pending", int64(s.MaxPending)},
		{"max-calls", int64(s.MaxCalls)}, {"max-request-memory", int64(s.MaxRequestMemory)},
		{"max-held", int64(s.MaxHeld)}, {"max-waits", int64(s.MaxWaits)},
		{"max-refused-per-day", int64(s.MaxRefused)}, {"max-recorded-per-day", int64(s.MaxRecorded)},
		{"max-spec", int64(s.MaxSpec)}, {"call-timeout", int64(s.CallTimeout)}, {"catalogue-refresh", int64(s.Refresh)}, {"idle-timeout", int64(s.Idle)},
	} {
		if limit.value <= 0 {
			return fmt.Errorf("--%s must be more than zero", limit.flag)
		}
	}
	if err := s.checkProcesses(); err != nil {
		return err
	}
	return checkOutbound()
}

func (s settings) checkProcesses() error {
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
func (s settings) loopbackOnly() bool {
	host, _, _ := net.SplitHostPort(s.Listen) // listen has checked it
	public, err := url.Parse(s.PublicURL)
	return err == nil && server.Loopback(host) && server.Loopback(public.Hostname())
}

// A byteSize is a flag such as 8MiB.
type byteSize int64

func (b *byteSize) String() string {
	if *b%humanize.MByte == 0 {
		return humanize.Bytes(uint64(*b))
	}
	return humanize.IBytes(uint64(*b))
}

func (*byteSize) Type() string { return "size" }

func (b *byteSize) Set(text string) error {
	n, err := humanize.ParseBytes(text)
	if err != nil || n > 1<<40 {
		return fmt.Errorf("%q is not a size: write it like 8MiB", text)
	}
	*b = byteSize(n)
	return nil
}

package main

import (
	"fmt"
	"time"

	"github.com/spf13/pflag"

	"gatehouse/auth"
	"gatehouse/auth/idp"
	"gatehouse/internal/egress"
)

// oidcSettings configure company sign-in. The zero value turns it off.
type oidcSettings struct {
	idp.Config
	Recheck time.Duration
}

func (o *oidcSettings) addFlags(f *pflag.FlagSet) {
	f.StringVar(&o.Issuer, "oidc-issuer", "", "the `URL` of the identity provider at which people sign in")
	f.StringVar(
		&o.ClientID,
		"oidc-client-id",
		"",
		"this server's client `id` there; its redirect URI is the public URL followed by "+auth.CallbackPath,
	)
	f.StringVar(
		&o.ClientSecret,
		"oidc-client-secret",
		"",
		"that client's `secret`; prefer GATEHOUSE_OIDC_CLIENT_SECRET, since flags show in process lists",
	)
	f.StringVar(
		&o.GroupsClaim,
		"oidc-groups-claim",
		idp.DefaultGroupsClaim,
		"the `claim` that lists a person's groups, or a dotted path to it",
	)
	f.StringSliceVar(
		&o.Scopes,
		"oidc-scopes",
		nil,
		"the `scopes` to ask for (default: email and profile, and offline_access and groups where they are offered)",
	)
	f.DurationVar(
		&o.Recheck,
		"oidc-recheck",
		auth.DefaultRecheck,
		"how often the identity provider is asked whether each person still has access",
	)
}

// provider returns nil where company sign-in is off.
func (o *oidcSettings) provider(guard *egress.Guard) (*idp.Provider, error) {
	if o.Issuer+o.ClientID+o.ClientSecret == "" {
		return nil, nil
	}
	if o.Recheck < time.Second || o.Recheck > auth.MaxRecheck {
		return nil, fmt.Errorf(
			"--oidc-recheck must be from 1s to %.0fm, since the provider's word lasts an hour",
			auth.MaxRecheck.Minutes(),
		)
	}
	return idp.New(o.Config, guard.Client(egress.Scope{Declared: []string{o.Issuer}}).Transport)
}

package broker

import (
	"context"
	"fmt"

	"gatehouse/broker/account"
	"gatehouse/internal/audit"
	"gatehouse/internal/seal"
	"gatehouse/internal/store"
	"gatehouse/policy"
	"gatehouse/policy/manifest"
)

// A Depot stores one caller's accounts while no server runs. It has no providers, so it tries no credential.
type Depot struct {
	b       *Broker
	project *setup
	caller  *policy.Caller
}

// OpenDepot opens the accounts of a manifest's project. It must be closed.
func OpenDepot(
	ctx context.Context,
	s store.Store,
	key *seal.Key,
	log *audit.Log,
	m *manifest.Manifest,
	caller *policy.Caller,
) (*Depot, error) {
	accounts, err := account.Open(ctx, s, key, func() {})
	if err != nil {
		return nil, fmt.Errorf("loading accounts: %w", err)
	}
	return &Depot{&Broker{key: key, audit: log, accounts: accounts}, &setup{Manifest: m}, caller}, nil
}

// Close leaves the store open.
func (d *Depot) Close() { d.b.accounts.Close() }

// Accounts lists the caller's and the project's stored accounts at a connector.
func (d *Depot) Accounts(written *manifest.Connector) []AccountInfo {
	c := d.b.newConnector(d.project, written, nil)
	return append(c.accountInfos(d.b.accounts.In(c.scope(d.caller.User))), c.accountInfos(d.b.accounts.In(c.scope("")))...)
}

// Connect stores a credential as an account of a connector that has no spec.
func (d *Depot) Connect(ctx context.Context, written *manifest.Connector, conn Connection) (AccountInfo, error) {
	s, err := d.b.newConnector(d.project, written, nil).slotFor(d.caller, conn)
	if err != nil {
		return AccountInfo{}, err
	}
	if s.Secret, err = account.ParseSecret(written, conn.ClientID, conn.Secret); err != nil {
		return AccountInfo{}, err
	}
	a, err := d.b.accounts.Connect(ctx, s.scope, s.Connection)
	if err != nil {
		return AccountInfo{}, s.refusal(err)
	}
	d.b.accountEvent("account_connected", d.caller, s.scope, a)
	return s.accountInfo(a), nil
}

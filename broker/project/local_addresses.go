package project

import (
	"gatehouse/broker/account"
	"gatehouse/internal/errkind"
	"gatehouse/policy"
)

// A local program runs on this machine, so an address in its credential reaches whatever the machine can. Only an
// admin may supply one. That is checked when an account is connected, and again whenever a personal account is used.
// Its owner may no longer be an admin, and store format 1 holds addresses that anyone supplied.

// CheckAddress refuses a secret that holds an address, unless the caller is an admin.
func (c *Connector) CheckAddress(caller *policy.Caller, secret account.Secret) error {
	if c.Project.ManagedBy(caller) {
		return nil
	}
	variable := secret.AddressIn(c.Connector, c.Project.Dir)
	if variable == "" {
		return nil
	}
	return errkind.Errorf(errkind.ErrForbidden, "nothing was stored: %s", account.RefuseAddress(c.Connector, variable))
}

// WhyAdminsOnly says why the caller cannot connect any account at the connector. It is "" if they can.
func (c *Connector) WhyAdminsOnly(caller *policy.Caller) string {
	variable := account.AddressVariable(c.Connector)
	if variable == "" || c.Project.ManagedBy(caller) {
		return ""
	}
	return account.RefuseAddress(c.Connector, variable)
}

// screened returns an account as it may be used now. If it holds an address that its owner may not supply, the
// result is a lapsed copy. The copy has another revision, so that the connection which has the address goes stale.
func (p *Pool) screened(c *Connector, a *account.Account) *account.Account {
	if !c.IsLocal() || a.Owner == "" || a.Problem(c.Address) != "" {
		return a
	}
	variable := p.accounts.AddressIn(c.Connector, c.Project.Dir, a)
	if variable == "" {
		return a
	}
	owner, active := p.current(&policy.Caller{User: a.Owner})
	if active && c.Project.ManagedBy(owner) {
		return a
	}
	lapsed := *a
	lapsed.Lapsed = account.RefuseAddress(c.Connector, variable)
	lapsed.Revision += "-unused"
	return &lapsed
}

// personalAccounts returns a person's own accounts at a connector, screened. The slice may be shared.
func (p *Pool) personalAccounts(c *Connector, user string) []*account.Account {
	stored := p.accounts.In(c.Scope(user))
	if !c.IsLocal() {
		return stored
	}
	accounts := make([]*account.Account, len(stored))
	for i, a := range stored {
		accounts[i] = p.screened(c, a)
	}
	return accounts
}

// lostAddress reports whether a connection is stale because its owner has become an admin, or is one no longer.
// That can follow from their groups, with no change to the manifest or to the account.
func (p *Pool) lostAddress(conn *Connection) bool {
	personal := conn.key.scope.Owner != ""
	return personal && p.accounts.HeldAddress(conn.key.account) && p.connectorOf(conn.key) == nil
}

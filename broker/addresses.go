package broker

import (
	"gatehouse/broker/account"
	"gatehouse/internal/errkind"
	"gatehouse/policy"
)

// A stdio server runs on this machine, so an address in its credential reaches whatever the machine can.
// Only an admin may supply one. That is checked when an account is connected, and again whenever a personal
// account is used, since its owner may no longer be an admin, and an earlier version took addresses from anyone.

// checkAddress refuses a secret that holds an address, unless the caller is an admin.
func (s slot) checkAddress(caller *policy.Caller) error {
	if s.project.managedBy(caller) {
		return nil
	}
	variable := s.Secret.AddressIn(s.Connector, s.project.Dir)
	if variable == "" {
		return nil
	}
	return errkind.Errorf(errkind.ErrForbidden, "nothing was stored: %s", account.RefuseAddress(s.Connector, variable))
}

// addressObstacle says why the caller cannot connect any account at the connector, or is "".
func (c *connector) addressObstacle(caller *policy.Caller) string {
	variable := account.AddressVariable(c.Connector)
	if variable == "" || c.project.managedBy(caller) {
		return ""
	}
	return account.RefuseAddress(c.Connector, variable)
}

// screened returns an account as it may be used now. One that holds an address which its owner may not supply
// comes back as a lapsed copy with another revision, so that what was opened with it goes out of force.
func (b *Broker) screened(c *connector, a *account.Account) *account.Account {
	if c.Transport != "stdio" || a.Owner == "" || a.Problem(c.address) != "" {
		return a
	}
	variable := b.accounts.AddressIn(c.Connector, c.project.Dir, a)
	if variable == "" {
		return a
	}
	owner, active := b.opts.Current(&policy.Caller{User: a.Owner})
	if active && c.project.managedBy(owner) {
		return a
	}
	lapsed := *a
	lapsed.Lapsed = account.RefuseAddress(c.Connector, variable)
	lapsed.Revision += "-unused"
	return &lapsed
}

// personalAccounts returns a person's own accounts at a connector, screened. The slice may be shared.
func (b *Broker) personalAccounts(c *connector, user string) []*account.Account {
	stored := b.accounts.In(c.scope(user))
	if c.Transport != "stdio" {
		return stored
	}
	accounts := make([]*account.Account, len(stored))
	for i, a := range stored {
		accounts[i] = b.screened(c, a)
	}
	return accounts
}

// lostAddress reports whether a line is out of force because its owner has become an admin or is one no longer.
// That can follow from their groups, with no change to the manifest or the account.
func (b *Broker) lostAddress(l *line) bool {
	return l.key.scope.Owner != "" && b.accounts.HeldAddress(l.key.account) && b.behind(l.key) == nil
}

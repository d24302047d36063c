package broker

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"slices"

	"gatehouse/broker/account"
	"gatehouse/broker/health"
	"gatehouse/policy"
	"gatehouse/tools"
	"gatehouse/tools/oauth"
)

// projectAccounts returns all of a connector's shared accounts. One that may
// need no credential has the implicit account until it is given another.
func (b *Broker) projectAccounts(c *connector) []*account.Account {
	accounts := b.accounts.In(c.scope(""))
	switch {
	case c.Auth != nil && c.Auth.Type == "none" || c.implicit != nil && len(accounts)+len(c.declared) == 0:
		return []*account.Account{c.implicit}
	case len(c.declared) == 0:
		return accounts
	}
	return slices.Concat(c.declared, accounts)
}

// reachableAccounts returns the accounts that the caller may run as.
func (b *Broker) reachableAccounts(c *connector, caller *policy.Caller) []*account.Account {
	if c.provider == nil {
		return nil
	}
	shared := b.projectAccounts(c)
	var own []*account.Account
	if caller.User != "" {
		own = b.personalAccounts(c, caller.User)
	}
	if len(shared) == 1 && shared[0] == c.implicit {
		switch {
		case c.Auth != nil && c.Auth.Type == "none":
			return shared
		case len(own) > 0 || c.spec == nil && b.line(c, c.implicit).entry.State().Unauthorized:
			return own
		}
		return shared
	}
	unreachable := func(a *account.Account) bool { return !a.ReachableBy(caller) }
	if len(own) == 0 && !slices.ContainsFunc(shared, unreachable) {
		return shared
	}
	return slices.DeleteFunc(slices.Concat(own, shared), unreachable)
}

// credentialOf returns the source of an account's credential. Connections of its own last until life ends.
func (b *Broker) credentialOf(life context.Context, c *connector, a *account.Account) tools.CredentialSource {
	source, err := b.openCredential(c, a)
	if fixed, ok := source.(tools.FixedCredential); ok && err == nil && fixed.Value.Certificate != nil {
		if origin, _ := url.Parse(c.address); origin != nil && origin.Scheme == "https" {
			fixed.Value.Transport = b.opts.Guard.Presenting(life, egressScope(c), origin, fixed.Value.Certificate)
		} else {
			err = errors.New("a certificate needs TLS, and the connector's address is not https")
		}
	}
	if err != nil {
		return tools.FixedCredential{Err: fmt.Errorf("%w: %w", tools.ErrUnauthorized, err)}
	}
	if _, renews := source.(*oauth.Source); renews {
		return health.Renewing(source)
	}
	return source
}

func (b *Broker) openCredential(c *connector, a *account.Account) (tools.CredentialSource, error) {
	if a.Sealed == nil || c.vendor != nil { // a hosted provider brings the project's keys itself
		return b.anonymousAt(c), nil
	}
	if problem := b.screened(c, a).Problem(c.address); problem != "" {
		return nil, errors.New(problem)
	}
	secret, err := b.accounts.Secret(a)
	switch {
	case err != nil:
		return nil, err
	case secret.Login != nil:
		return b.logins.Source(b.site(c), secret.Login, b.accounts.Keeper(c.scope(a.Owner), a))
	case secret.ClientID != "":
		return b.logins.ClientSource(b.site(c), secret.ClientID, secret.Value)
	}
	credential, err := secret.Credential(c.Connector)
	return tools.FixedCredential{Value: credential}, err
}

// secretOf returns an account's secret, which is empty if it has none that can be opened.
func (b *Broker) secretOf(a *account.Account) account.Secret {
	secret, _ := b.accounts.Secret(a)
	return secret
}

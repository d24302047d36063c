package project

import (
	"bytes"
	"slices"

	"gatehouse/broker/account"
	"gatehouse/broker/health"
	"gatehouse/policy"
	"gatehouse/policy/guardrail"
	"gatehouse/tools"
)

// This file knows which credentials to mask in text that others wrote, before that text is stored unsealed or posted.

// knownSecrets holds the finder for a connection's credential, as the credential was at one time.
type knownSecrets struct {
	// sealed and token are compared in order to tell when the credential has been renewed.
	sealed []byte
	token  *tools.Credential
	parts  []string
	finder *guardrail.Finder
}

// SecretsInReach returns a finder for the credential of every account that the caller may run as. The project may be nil.
func (p *Pool) SecretsInReach(in *Project, caller *policy.Caller) *guardrail.Finder {
	if in == nil {
		return guardrail.NewFinder()
	}
	var finders []*guardrail.Finder
	for _, c := range in.Enabled {
		accounts := p.SharedAccounts(c)
		if caller.User != "" {
			accounts = slices.Concat(accounts, p.accounts.In(c.Scope(caller.User)))
		}
		for _, a := range accounts {
			if a.ReachableBy(caller) {
				finders = append(finders, p.secretsOfAccount(c, a))
			}
		}
	}
	return guardrail.JoinFinders(finders...)
}

// secretsOfAccount uses the account's connection if that is open. It opens none, since that would reach the connector.
func (p *Pool) secretsOfAccount(c *Connector, a *account.Account) *guardrail.Finder {
	conn := p.lookup(keyOf(c, a))
	if conn == nil {
		return guardrail.NewFinder(p.secretParts(c, a)...)
	}
	return p.SecretsOf(conn, c, a)
}

// SecretsOf returns a finder for the credential of a connection's account. It unseals that only when it has changed.
func (p *Pool) SecretsOf(conn *Connection, c *Connector, a *account.Account) *guardrail.Finder {
	var token *tools.Credential
	if holder, ok := conn.target.Credential.(health.TokenHolder); ok {
		token = holder.Held()
	}
	before := conn.secrets.Load()
	if before != nil && before.token == token && bytes.Equal(before.sealed, a.Sealed) {
		return before.finder
	}
	now := &knownSecrets{sealed: a.Sealed, token: token, parts: slices.Concat(p.secretParts(c, a), token.Secrets())}
	masked := now.parts
	if before != nil {
		// A token often works for a while after it has been replaced.
		masked = slices.Concat(masked, before.parts)
	}
	now.finder = guardrail.NewFinder(masked...)
	conn.secrets.Store(now)
	return now.finder
}

func (p *Pool) secretParts(c *Connector, a *account.Account) []string {
	switch {
	case c.Kind == Hosted:
		return c.Vendor().Secrets(c.Written)
	case a.Sealed == nil:
		return nil
	}
	return p.dialer.SecretOf(a).Parts(c.Connector)
}

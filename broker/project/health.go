package project

import (
	"errors"

	"gatehouse/broker/account"
	"gatehouse/broker/health"
	"gatehouse/tools"
)

// listsItself reports whether a fetch of the connector's catalogue asks the connector, and not a spec or a file.
// Only then does a fetch say anything about an account's health.
func (c *Connector) listsItself() bool { return c.Kind != Described && c.Spec == "" }

func (c *Connector) healthSubject(a *account.Account) health.Subject {
	key := accountStoreKey(c.Scope(""), a.ID)
	subject := health.Subject{Account: key, Route: c.StoreKey, Revision: a.Revision, Settings: c.DeliveryDigest}
	if c.IsLocal() {
		// Whether a program starts can depend on the credential, so each account has a route of its own.
		subject.Route = key + "/program"
	}
	return subject
}

// watchedProvider returns the provider for an account's connection. It notes what each call shows of the account's health.
func (p *Pool) watchedProvider(key connectionKey, c *Connector, a *account.Account) tools.Provider {
	if a.ID == specAccountID {
		return c.provider
	}
	return &health.Watch{
		Provider:      c.provider,
		Book:          p.health,
		Subject:       c.healthSubject(a),
		HasCredential: a.Sealed != nil,
		Lists:         c.listsItself(),
		InForce:       func() bool { return p.connectorOf(key) != nil },
		ListingProves: func() bool { return p.listingProves(c, a) },
	}
}

// listingProves reports whether a successful fetch of the catalogue shows that the account's credential works.
// It does not where the connector would list its actions for anyone.
func (p *Pool) listingProves(c *Connector, a *account.Account) bool {
	if a.Sealed == nil {
		return false
	}
	refusesStrangers := c.Implicit != nil && p.health.ListingRefused(c.healthSubject(c.Implicit))
	return refusesStrangers || c.Kind == Hosted || p.dialer.SecretOf(a).Login != nil
}

// RecordedHealth says what is on record of an account. It uses no credential and
// quotes no downstream, so it may be shown to an admin even for a person's own account.
func (p *Pool) RecordedHealth(c *Connector, a *account.Account) health.Report {
	if c.Address == "" {
		return health.Report{State: health.Untried}
	}
	if problem := a.Problem(c.Address); problem != "" {
		return health.Report{State: health.Failing, Problem: problem, NeedsCredential: true}
	}
	report := p.health.Report(c.healthSubject(a))
	specSaysAll := a == c.Implicit && c.imported != nil && c.Written.Auth == nil
	// The manifest's headers may carry a key, so a call that was accepted outweighs what the spec says.
	unproven := report.State == health.Untried || report.NeedsCredential
	if !specSaysAll || !unproven {
		return report
	}
	if gap := AccountGap(&c.imported.Listing); gap != "" {
		return health.Report{State: health.Failing, Problem: gap, NeedsCredential: true}
	}
	return report
}

// Health is RecordedHealth with what the last fetch of the account's catalogue found. That may quote the downstream,
// so it is only for those who can use the account or manage it. Listed is set if that fetch went well with a credential.
func (p *Pool) Health(c *Connector, a *account.Account) (report health.Report, listed bool) {
	a = p.screened(c, a)
	report = p.RecordedHealth(c, a)
	if c.Kind == Unavailable || c.Kind == Described || a.Problem(c.Address) != "" {
		return report, false
	}
	fetch := p.Connection(c, a).entry.State()
	// A fetch that has just ended has changed the record too.
	report = p.RecordedHealth(c, a)
	refused := errors.Is(fetch.Err, tools.ErrUnauthorized)
	acceptedSince := report.State == health.Working && report.Since.After(fetch.Tried)
	switch {
	case !c.listsItself(), fetch.Tried.IsZero(), refused && acceptedSince:
		return report, false
	case fetch.Err != nil:
		return health.Report{State: health.Failing, Problem: fetch.Err.Error(), NeedsCredential: refused}, false
	case report.State == health.Untried && a == c.Implicit:
		report.State = health.Working
		return report, false
	}
	return report, true
}

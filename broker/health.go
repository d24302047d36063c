package broker

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"gatehouse/broker/account"
	"gatehouse/broker/health"
	"gatehouse/policy"
	"gatehouse/tools"
)

// listsItself reports whether fetching the connector's catalogue asks the connector, and not a spec or a file.
func (c *connector) listsItself() bool { return !described(c.written) && c.Spec == "" }

func (c *connector) healthSubject(a *account.Account) health.Subject {
	key := lineKey{scope: c.scope(""), account: a.ID}.stored()
	s := health.Subject{Account: key, Route: c.key, Revision: a.Revision, Settings: c.destination}
	if c.Transport == "stdio" {
		s.Route = key + "/program" // whether a program starts can depend on the credential
	}
	return s
}

// watched returns the provider for an account's line, which notes what its calls show.
func (b *Broker) watched(key lineKey, c *connector, a *account.Account) tools.Provider {
	if a.ID == specAccount {
		return c.provider
	}
	return &health.Watch{
		Provider: c.provider, Book: b.health, Subject: c.healthSubject(a), HasCredential: a.Sealed != nil, Lists: c.listsItself(),
		InForce: func() bool { return b.behind(key) != nil },
		ListingProves: func() bool {
			refusesStrangers := c.implicit != nil && b.health.ListingRefused(c.healthSubject(c.implicit))
			return a.Sealed != nil && (refusesStrangers || c.vendor != nil || b.secretOf(a).Login != nil)
		},
	}
}

// healthOf says what is on record of an account. It uses no credential and quotes no downstream,
// so it may be shown to an admin for a person's own account too.
func (c *connector) healthOf(a *account.Account) health.Report {
	if c.health == nil || c.address == "" {
		return health.Report{State: health.Untried}
	}
	if problem := a.Problem(c.address); problem != "" {
		return health.Report{State: health.Failing, Problem: problem, NeedsCredential: true}
	}
	report := c.health.Report(c.healthSubject(a))
	// The manifest's headers may carry a key, so a call that was accepted outweighs the spec.
	unproven := report.State == health.Untried || report.NeedsCredential
	if a != c.implicit || c.imported == nil || c.written.Auth != nil || !unproven {
		return report
	}
	if gap := accountGap(&c.imported.Listing); gap != "" {
		return health.Report{State: health.Failing, Problem: gap, NeedsCredential: true}
	}
	return report
}

// accountGap says how many actions need an account where the spec sets others apart as needing none, and is otherwise "".
func accountGap(l *tools.Listing) string {
	if l.Learned == nil || len(l.Learned.Open) == 0 {
		return ""
	}
	needing := 0
	for _, a := range l.Actions {
		if !l.Learned.IsOpen(a) {
			needing++
		}
	}
	if needing == 0 {
		return ""
	}
	return fmt.Sprintf("%d of its %d actions need an account, and only the others work without one", needing, len(l.Actions))
}

// tried describes an account with what its last listing found. That may quote the
// downstream, so it is only for those who can use the account or manage it.
func (b *Broker) tried(c *connector, a *account.Account) AccountInfo {
	a = b.screened(c, a)
	info := c.accountInfo(a)
	if c.provider == nil || c.spec != nil || a.Problem(c.address) != "" {
		return info
	}
	listing := b.line(c, a).entry.State()
	refused := errors.Is(listing.Err, tools.ErrUnauthorized)
	report := c.healthOf(a)
	switch {
	case !c.listsItself() || listing.Tried.IsZero():
	case refused && report.State == health.Working && report.Since.After(listing.Tried):
		// A call has been accepted since.
	case listing.Err != nil:
		info.Health = health.Failing
		info.Problem = listing.Err.Error()
		info.NeedsCredential = refused
	case report.State == health.Untried && a == c.implicit:
		info.Health = health.Working
	default:
		info.Checked = true
	}
	return info
}

func (b *Broker) triedAll(c *connector, accounts []*account.Account) []AccountInfo {
	infos := make([]AccountInfo, len(accounts))
	for i, a := range accounts {
		infos[i] = b.tried(c, a)
	}
	return infos
}

// withManaged adds to a caller's accounts the shared ones that they manage without being able to use.
func (b *Broker) withManaged(c *connector, caller *policy.Caller, accounts []*account.Account) []*account.Account {
	if !c.project.managedBy(caller) || c.provider == nil {
		return accounts
	}
	for _, a := range b.projectAccounts(c) {
		if a != c.implicit && !slices.Contains(accounts, a) {
			accounts = append(slices.Clip(accounts), a)
		}
	}
	return accounts
}

// addHealth completes a connector's status with the health of its accounts, and of others that the caller manages.
func (b *Broker) addHealth(info *ConnectorInfo, r reach, others []AccountInfo) {
	all := slices.Concat(info.Accounts, others)
	failing := slices.IndexFunc(all, func(a AccountInfo) bool { return a.Health == health.Failing })
	switch {
	case failing >= 0 && len(all) > 1:
		info.Problem = fmt.Sprintf("the account %q: %s", all[failing].Label, all[failing].Problem)
	case failing >= 0 && len(others) > 0:
		info.Problem = fmt.Sprintf("the shared account %q: %s", all[failing].Label, all[failing].Problem)
	case failing >= 0:
		info.Problem = all[failing].Problem
	}
	if r.imported != nil && r.address == "" || r.keyRefused() {
		info.Problem = cmp.Or(info.FetchProblem, info.Problem)
	}
	anyUsable := slices.ContainsFunc(info.Accounts, func(a AccountInfo) bool { return !a.NeedsCredential })
	if info.Status == "ready" && len(info.Accounts) > 0 && !anyUsable {
		info.Status = "unavailable"
		if account.AuthOf(r.Connector).Type != "none" {
			info.Status = "not_connected"
			info.ConnectURL = b.connectURL(r.connector, nil)
		}
	}
	hasNoAccount := len(all) == 0 || slices.Contains(r.accounts, r.implicit)
	switch {
	case info.Status == "not_connected" && hasNoAccount:
	case info.Problem != "":
		info.Health = health.Failing
	case info.Status != "ready":
	case slices.ContainsFunc(info.Accounts, func(a AccountInfo) bool { return a.Health == health.Working }):
		info.Health = health.Working
	default:
		info.Health = health.Untried
	}
}

// Package account keeps the accounts that calls run as, and picks the one for a
// call. It must not know of rules, approvals or how a call is sent.
package account

import (
	"slices"
	"strings"
	"time"

	"gatehouse/policy"
)

// The owner types.
const (
	// Project accounts are managed by admins and shared.
	Project = "project"
	// Member accounts are one person's alone.
	Member = "member"
)

// An Account is an identity at a connector. Those that this package returns are shared, and must not be changed.
type Account struct {
	ID        string `json:"id"`
	Label     string `json:"label"`
	OwnerType string `json:"owner_type"`
	// Owner is the person's id, for a member account.
	Owner string `json:"owner,omitempty"`
	// Audience narrows who may use a project account. Empty means everyone who reaches the connector.
	Audience policy.People `json:"audience,omitempty"`
	Default  bool          `json:"default,omitzero"`
	// Yields means that adding this account does not make calls ambiguous: a call that names no account
	// goes on using an older one that it can reach, unless this one is the default.
	Yields bool `json:"yields,omitzero"`
	// Added is when the account was first connected. It is zero for a fixed account,
	// and for one that was stored before this was noted.
	Added time.Time `json:"added,omitzero"`
	// Address is the origin or command that the account was connected for. Its credential goes nowhere else.
	Address string `json:"address"`
	// Revision changes whenever the account is given another credential, but not when its login is refreshed.
	Revision string `json:"revision"`
	// Connected is when it was last given a credential.
	Connected time.Time `json:"connected"`
	// Lapsed says why the login no longer works, or is "".
	Lapsed string `json:"lapsed,omitempty"`
	// Sealed is the account's [Secret], sealed. It is nil for the implicit account.
	Sealed []byte `json:"sealed,omitempty"`
	// Fixed marks an account that follows from the manifest, and cannot be changed elsewhere.
	Fixed bool `json:"-"`
}

// A Ref names an account to callers and in records.
type Ref struct {
	ConnectionID string `json:"connection_id"`
	Label        string `json:"label"`
	OwnerType    string `json:"owner_type"`
}

// Ref returns the account's public name.
func (a *Account) Ref() Ref { return Ref{ConnectionID: a.ID, Label: a.Label, OwnerType: a.OwnerType} }

// ReachableBy reports whether the caller may run calls as this account.
func (a *Account) ReachableBy(c *policy.Caller) bool {
	if a.OwnerType == Member {
		return c.User != "" && c.User == a.Owner
	}
	return len(a.Audience) == 0 || a.Audience.Includes(c)
}

// Problem says why the account cannot be used at a connector's present address, or is "".
func (a *Account) Problem(address string) string {
	if a.Lapsed == "" && a.Address != address {
		return "the connector's address has changed since the account was connected"
	}
	return a.Lapsed
}

// Select picks the account for a call from those that the caller can reach. The
// selector is "", "me", "project", an id or a label. If it settles on none, the
// candidates are returned: none, or several to choose from. An account that has
// lapsed is a candidate like any other, so that nothing is ever substituted for it.
func Select(reachable []*Account, selector string) (chosen *Account, candidates []*Account) {
	candidates = reachable
	selector = strings.TrimSpace(selector)
	if selector != "" {
		candidates = slices.DeleteFunc(slices.Clone(reachable), func(a *Account) bool { return !a.matches(selector) })
	}
	if len(candidates) == 1 {
		return candidates[0], candidates
	}
	for _, a := range candidates {
		if !a.Default {
			continue
		}
		if chosen != nil {
			// The person and the project each have a default, and neither comes first.
			return nil, candidates
		}
		chosen = a
	}
	if chosen == nil {
		chosen = soleUnyielding(candidates)
	}
	return chosen, candidates
}

// soleUnyielding returns the one candidate that all the others yield to, or nil.
func soleUnyielding(candidates []*Account) (sole *Account) {
	for _, a := range candidates {
		if a.Yields && slices.ContainsFunc(candidates, a.yieldsTo) {
			continue
		}
		if sole != nil {
			return nil
		}
		sole = a
	}
	return sole
}

// yieldsTo reports whether other comes before a, because it is older. A shared account
// never comes before a person's own in this way: that is for them to choose.
func (a *Account) yieldsTo(other *Account) bool {
	return other.Added.Before(a.Added) && (a.OwnerType == Project || other.OwnerType == Member)
}

// matches reports whether a call's selector could mean this account.
func (a *Account) matches(selector string) bool {
	switch strings.ToLower(selector) {
	case "me":
		return a.OwnerType == Member
	case Project:
		return a.OwnerType == Project
	}
	return a.ID == selector || strings.EqualFold(a.Label, selector)
}

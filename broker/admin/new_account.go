package admin

import (
	"cmp"
	"context"
	"errors"

	"gatehouse/broker/account"
	"gatehouse/broker/project"
	"gatehouse/internal/audit"
	"gatehouse/internal/errkind"
	"gatehouse/policy"
)

// A Connection asks for a credential to be stored as an account.
type Connection struct {
	// Owner is "me" or "project".
	Owner string `json:"owner"`
	// Label names the account. One that has the label already gets the new credential, unless Adding is set.
	// If the label is left out, it is DefaultLabel, and no account is replaced.
	Label  string `json:"label,omitempty"`
	Secret string `json:"secret"`
	// ClientID makes Secret an OAuth client's, for the client credentials grant (RFC 6749, section 4.4).
	ClientID string        `json:"client_id,omitempty"`
	Audience policy.People `json:"audience,omitzero"`
	// Adding asks for a new account, which takes no calls from those that are there. A label that is left out is numbered.
	Adding bool `json:"-"`
	// Replaces is the id of the account to reconnect, or "".
	Replaces string `json:"-"`
}

// DefaultLabel returns the label of an account that is given none. Owner is "me" or "project".
func DefaultLabel(owner string) string {
	if owner == account.Project {
		return "shared"
	}
	return "personal"
}

// A newAccount is a Connection that its caller has been found to have the right to make. It lacks only its Secret.
type newAccount struct {
	account.Connection
	connector *project.Connector
	scope     account.Scope
	by        *policy.Caller
}

// planAccount checks everything about a connection except its secret.
func planAccount(c *project.Connector, caller *policy.Caller, conn Connection) (*newAccount, error) {
	scope, err := scopeOf(c, caller, conn.Owner)
	if err != nil {
		return nil, err
	}
	planned := &newAccount{connector: c, scope: scope, by: caller}
	planned.Connection = account.Connection{
		Label:    cmp.Or(conn.Label, DefaultLabel(conn.Owner)),
		Address:  c.Address,
		Audience: conn.Audience,
		Yields:   conn.Adding,
		Replaces: conn.Replaces,
	}
	if scope.Owner == "" {
		planned.Declared = c.Declared
	}
	change := account.Change{Label: &planned.Label}
	switch {
	case conn.Adding && conn.Label == "":
		planned.IfTaken = account.Number
		change.Label = nil // The numbering passes over any label that is taken.
	case !conn.Adding && conn.Label != "":
		planned.IfTaken = account.Replace
	default:
		planned.IfTaken = account.Refuse
	}
	if conn.Audience != nil {
		change.Audience = &planned.Audience
	}
	if err := account.CheckLabel(planned.Label); err != nil {
		return nil, withKind(err)
	}
	if err := checkChange(c, scope, &change); err != nil {
		return nil, err
	}
	return planned, nil
}

// scopeOf returns the scope that the caller means by an owner, if they may change it.
func scopeOf(c *project.Connector, caller *policy.Caller, owner string) (account.Scope, error) {
	switch {
	case owner == account.Project && c.Project.ManagedBy(caller):
		return c.Scope(""), nil
	case owner == account.Project:
		return account.Scope{}, project.AdminsOnly("manage its shared accounts; you can connect one of your own")
	case owner != "me":
		return account.Scope{}, errkind.Errorf(errkind.ErrInvalid, "the owner is %.40q, but must be me or project", owner)
	case caller.User == "":
		return account.Scope{}, errkind.Errorf(errkind.ErrForbidden,
			"only a person can have an account of their own: create the owner first, or make it the project's")
	}
	return c.Scope(caller.User), nil
}

// store stores the account, whose Secret has been filled in, and records that.
func (n *newAccount) store(ctx context.Context, accounts *account.Book, log *audit.Log) (*account.Account, error) {
	a, err := accounts.Connect(ctx, n.scope, n.Connection)
	if err != nil {
		return nil, n.refusal(err)
	}
	log.EventOrLog(account.Event("account_connected", n.by.Name(), n.scope, a))
	return a, nil
}

// refusal words an error that kept the account from being stored.
func (n *newAccount) refusal(err error) error {
	taken, isTaken := errors.AsType[account.TakenError](err)
	switch {
	case !isTaken:
		return withKind(err)
	case n.Yields:
		return errkind.Errorf(errkind.ErrConflict, "%v, so nothing was added: choose another label, or reconnect that account", taken)
	}
	return errkind.Errorf(errkind.ErrConflict,
		"%v, so nothing was stored: give another label to add an account, or that label to replace its secret", taken)
}

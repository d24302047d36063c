package broker

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"gatehouse/broker/account"
	"gatehouse/broker/health"
	"gatehouse/internal/errkind"
	"gatehouse/internal/notation"
	"gatehouse/policy"
)

// AccountInfo is an account without its credential.
type AccountInfo struct {
	account.Ref `json:",inline"`
	Connector   string        `json:"connector"`
	Default     bool          `json:"default"`
	Audience    policy.People `json:"audience,omitempty"`
	Health      health.State  `json:"health,omitempty"`
	// Problem says why the account is failing. NeedsCredential is set if another credential would fix that.
	Problem         string `json:"problem,omitempty"`
	NeedsCredential bool   `json:"needs_credential,omitzero"`
	// Checked is set once a sign-in or a listing has gone well with the credential, which calls may still refuse.
	Checked bool `json:"-"`
	// Fixed marks an account that follows from the manifest.
	Fixed bool `json:"fixed,omitzero"`
	// Notice is given on connecting, and says what the account means for calls that name none.
	Notice string `json:"notice,omitempty"`
}

func (c *connector) accountInfo(a *account.Account) AccountInfo {
	report := c.healthOf(a)
	return AccountInfo{
		Ref: a.Ref(), Connector: c.Slug, Default: a.Default, Audience: a.Audience, Fixed: a.Fixed,
		Health: report.State, Problem: report.Problem, NeedsCredential: report.NeedsCredential,
	}
}

func (c *connector) accountInfos(accounts []*account.Account) []AccountInfo {
	infos := make([]AccountInfo, len(accounts))
	for i, a := range accounts {
		infos[i] = c.accountInfo(a)
	}
	return infos
}

// Accounts lists the accounts at a connector that the caller can reach or manage.
func (b *Broker) Accounts(caller *policy.Caller, projectName, slug string) ([]AccountInfo, error) {
	c, accounts, err := b.visit(caller, projectName, slug)
	if err != nil {
		return nil, err
	}
	return b.triedAll(c, accounts), nil
}

// scopeFor returns the scope that the caller means by an owner, if they may change it.
func (c *connector) scopeFor(caller *policy.Caller, owner string) (account.Scope, error) {
	switch {
	case owner == account.Project && c.project.managedBy(caller):
		return c.scope(""), nil
	case owner == account.Project:
		return account.Scope{}, adminsOnly("manage its shared accounts; you can connect one of your own")
	case owner != "me":
		return account.Scope{}, errkind.Errorf(errkind.ErrInvalid, "the owner is %.40q, but must be me or project", owner)
	case caller.User == "":
		return account.Scope{}, errkind.Errorf(
			errkind.ErrForbidden,
			"only a person can have an account of their own: create the owner first, or make it the project's",
		)
	}
	return c.scope(caller.User), nil
}

// checkChange refuses a label that the manifest has taken, and puts an audience in its plain form.
func (c *connector) checkChange(scope account.Scope, change *account.Change) (err error) {
	if change.Label != nil && scope.Owner == "" &&
		slices.ContainsFunc(c.declared, func(a *account.Account) bool { return strings.EqualFold(a.Label, *change.Label) }) {
		return errkind.Errorf(errkind.ErrInvalid, "the manifest declares an account labelled %q: choose a different label", *change.Label)
	}
	makesDefault := change.Default != nil && *change.Default
	if makesDefault && scope.Owner == "" && slices.ContainsFunc(c.declared, func(a *account.Account) bool { return a.Default }) {
		return errkind.Errorf(errkind.ErrConflict, "the manifest declares the project's default account: "+
			"remove `default: true` at %s first", c.Place)
	}
	if change.Audience == nil {
		return nil
	}
	if scope.Owner != "" {
		return errkind.Errorf(errkind.ErrInvalid, "a personal account cannot be shared: connect a project account for that")
	}
	for i, entry := range *change.Audience {
		if (*change.Audience)[i], err = notation.ParsePerson(entry); err != nil {
			return errkind.Errorf(errkind.ErrInvalid, "%v", err)
		}
	}
	return nil
}

// managed finds an account that the caller may change. It need not have a connector any more.
func (b *Broker) managed(caller *policy.Caller, projectName, id string) (*project, account.Scope, error) {
	p, err := b.open(caller, projectName)
	if err != nil {
		return nil, account.Scope{}, err
	}
	for scope, a := range b.accounts.All() {
		switch {
		case a.ID != id || scope.Project != p.Project:
		case scope.Owner == "" && p.managedBy(caller), scope.Owner != "" && scope.Owner == caller.User && caller.Agent == "":
			return p, scope, nil
		case scope.Owner == "":
			return nil, scope, adminsOnly("manage its shared accounts")
		}
	}
	return nil, account.Scope{}, errkind.Errorf(
		errkind.ErrNotFound,
		"there is no account %.80q that you can change; one that follows from the manifest is changed there",
		id,
	)
}

// ChangeAccount renames an account, makes it its owner's default, or sets its audience.
func (b *Broker) ChangeAccount(
	ctx context.Context,
	caller *policy.Caller,
	projectName, id string,
	change account.Change,
) (AccountInfo, error) {
	p, scope, err := b.managed(caller, projectName, id)
	if err != nil {
		return AccountInfo{}, err
	}
	c := p.bySlug[scope.Connector]
	if c == nil {
		return AccountInfo{}, noConnector(scope.Connector)
	}
	if err := c.checkChange(scope, &change); err != nil {
		return AccountInfo{}, err
	}
	if err := b.admitAccountChange(caller, 0); err != nil {
		return AccountInfo{}, err
	}
	a, err := b.accounts.Change(ctx, scope, id, change)
	if err != nil {
		return AccountInfo{}, worded(err)
	}
	b.accountEvent("account_changed", caller, scope, a)
	return b.tried(c, a), nil
}

// RevokeAccount removes an account and its credential, and revokes its login at the issuer or vendor where it can.
func (b *Broker) RevokeAccount(ctx context.Context, caller *policy.Caller, projectName, id string) error {
	p, scope, err := b.managed(caller, projectName, id)
	if err != nil {
		return err
	}
	a, err := b.accounts.Revoke(ctx, scope, id)
	if err != nil {
		return worded(err)
	}
	b.accountEvent("account_revoked", caller, scope, a)
	b.revokeLogin(ctx, p, scope, a)
	b.unlink(ctx, scope, a)
	key := lineKey{scope: scope, account: id}.stored()
	return errors.Join(b.library.Forget(ctx, key), b.health.Forget(ctx, key))
}

func (b *Broker) accountEvent(kind string, by *policy.Caller, scope account.Scope, a *account.Account) {
	b.event(kind, scope.Project, by.Name(), accountDetail(scope, a))
}

func accountDetail(scope account.Scope, a *account.Account) map[string]string {
	return map[string]string{
		"connector": scope.Connector, "connection_id": a.ID, "label": a.Label, "owner_type": a.OwnerType,
		"default": strconv.FormatBool(a.Default), "audience": strings.Join(a.Audience, " "),
	}
}

// worded gives the account package's refusals their kind.
func worded(err error) error {
	if input, ok := errors.AsType[account.InputError](err); ok {
		return errkind.Errorf(errkind.ErrInvalid, "%s", input)
	}
	if errors.Is(err, account.ErrGone) {
		return errkind.Errorf(errkind.ErrNotFound, "%v", err)
	}
	return err
}

// LapseAccountsOf lapses a person's own accounts in every project, so that whoever
// signs in as that person next cannot run calls as them. The caller has checked by's right to.
func (b *Broker) LapseAccountsOf(ctx context.Context, by *policy.Caller, user string) error {
	scopes := map[account.Scope]bool{}
	for scope := range b.accounts.All() {
		if user != "" && scope.Owner == user {
			scopes[scope] = true
		}
	}
	for scope := range scopes {
		before := b.accounts.In(scope)
		lapsed, err := b.accounts.Erase(ctx, scope, "its owner was reset, or moved to company sign-in")
		if err != nil {
			return fmt.Errorf("lapsing the accounts at %s: %w", scope.Connector, err)
		}
		for _, a := range lapsed {
			b.accountEvent("account_lapsed", by, scope, a)
		}
		for _, a := range before {
			b.unlink(ctx, scope, a)
		}
	}
	return nil
}

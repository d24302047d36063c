package broker

import (
	"cmp"
	"context"
	"errors"
	"net/url"
	"time"

	"gatehouse/broker/account"
	"gatehouse/broker/health"
	"gatehouse/internal/errkind"
	"gatehouse/policy"
	"gatehouse/tools/sign"
)

// connectPatience is how long connecting waits for the account's catalogue, so that its tools are there at once.
const connectPatience = 10 * time.Second

// A Connection is a credential to store as an account.
type Connection struct {
	// Owner is "me" or "project".
	Owner string `json:"owner"`
	// Label names the account. One that has the label already gets the new credential, unless Adding is set.
	// Left out, it is DefaultLabel, and no account is replaced.
	Label  string `json:"label,omitempty"`
	Secret string `json:"secret"`
	// ClientID makes Secret an OAuth client's, for the client credentials grant.
	ClientID string        `json:"client_id,omitempty"`
	Audience policy.People `json:"audience,omitzero"`
	// Adding asks for a new account, which takes no calls from those that are there. A label that is left out is numbered.
	Adding bool `json:"-"`
	// Replaces is the id of the account to reconnect, or "".
	Replaces string `json:"-"`
}

// DefaultLabel is the label of an owner's account that is given none. Owner is "me" or "project".
func DefaultLabel(owner string) string {
	if owner == account.Project {
		return "shared"
	}
	return "personal"
}

// A slot is the place of an account that a caller may connect.
type slot struct {
	*connector
	scope account.Scope
	account.Connection
	// replaced is the account that a login reconnects, or nil.
	replaced *account.Account
}

func (b *Broker) connectable(caller *policy.Caller, projectName, slug string) (*connector, []*account.Account, error) {
	c, accounts, err := b.visit(caller, projectName, slug)
	switch {
	case err != nil:
		return nil, nil, err
	case c.provider == nil:
		return nil, nil, errkind.Errorf(errkind.ErrInvalid, "%s is unavailable: %s", slug, c.unavailable)
	case c.unplaced() != "":
		return nil, nil, errkind.Errorf(
			errkind.ErrInvalid,
			"%s cannot take an account yet, because it is not known where the credential would go: %s",
			slug,
			c.unplaced(),
		)
	case account.AuthOf(c.Connector).Type == "none":
		return nil, nil, errkind.Errorf(
			errkind.ErrInvalid,
			"%s needs no account and takes no credential: its actions can be called as they are, unless its auth type at %s is changed",
			slug,
			c.Place,
		)
	}
	return c, accounts, nil
}

// slotFor checks everything about a connection but its secret.
func (b *Broker) slotFor(caller *policy.Caller, projectName, slug string, conn Connection) (slot, error) {
	c, _, err := b.connectable(caller, projectName, slug)
	if err != nil {
		return slot{}, err
	}
	return c.slotFor(caller, conn)
}

// slotForLogin also refuses a label that is taken. Storing decides for good, but this spares a person a sign-in in vain.
func (b *Broker) slotForLogin(caller *policy.Caller, projectName, slug string, conn Connection) (slot, error) {
	s, err := b.slotFor(caller, projectName, slug, conn)
	if err != nil {
		return slot{}, err
	}
	s.replaced, err = b.accounts.Target(s.scope, s.Connection)
	return s, s.refusal(err)
}

// refusal words why a slot cannot be filled. It passes nil through.
func (s slot) refusal(err error) error {
	taken, ok := errors.AsType[account.TakenError](err)
	switch {
	case !ok:
		return worded(err)
	case s.Yields:
		return errkind.Errorf(errkind.ErrConflict, "%v, so nothing was added: choose another label, or reconnect that account", taken)
	}
	return errkind.Errorf(errkind.ErrConflict, "%v, so nothing was stored: "+
		"give another label to add an account, or that label to replace its secret", taken)
}

func (c *connector) slotFor(caller *policy.Caller, conn Connection) (slot, error) {
	scope, err := c.scopeFor(caller, conn.Owner)
	if err != nil {
		return slot{}, err
	}
	s := slot{connector: c, scope: scope}
	s.Connection = account.Connection{
		Label: cmp.Or(conn.Label, DefaultLabel(conn.Owner)), Address: c.address, Audience: conn.Audience,
		Yields: conn.Adding, Replaces: conn.Replaces,
	}
	if scope.Owner == "" {
		s.Declared = c.declared
	}
	change := account.Change{Label: &s.Label}
	switch {
	case conn.Adding && conn.Label == "":
		s.IfTaken = account.Number
		change.Label = nil // any that is taken is passed over
	case !conn.Adding && conn.Label != "":
		s.IfTaken = account.Replace
	default:
		s.IfTaken = account.Refuse
	}
	if conn.Audience != nil {
		change.Audience = &s.Audience
	}
	if err := cmp.Or(worded(account.CheckLabel(s.Label)), c.checkChange(scope, &change)); err != nil {
		return slot{}, err
	}
	return s, nil
}

// Connect stores a credential as an account, and tries it by fetching its catalogue.
func (b *Broker) Connect(ctx context.Context, caller *policy.Caller, projectName, slug string, conn Connection) (AccountInfo, error) {
	if c, _, err := b.visit(caller, projectName, slug); err == nil && c.spec != nil && c.imported == nil {
		fetch, _ := c.spec.entry.Freshen(time.Second) // the spec may say where the credential goes, and how
		await(ctx, fetch, syncPatience)
	}
	s, err := b.slotFor(caller, projectName, slug, conn)
	if err != nil {
		return AccountInfo{}, err
	}
	if s.vendor != nil {
		return AccountInfo{}, errkind.Errorf(
			errkind.ErrInvalid,
			"%s takes no credential here, since %s keeps its accounts: sign in at %s",
			slug,
			s.vendor.Name(),
			b.connectURL(s.connector, nil),
		)
	}
	if s.Secret, err = account.ParseSecret(s.Connector, conn.ClientID, conn.Secret); err != nil {
		return AccountInfo{}, worded(err)
	}
	if err := s.checkAddress(caller); err != nil {
		return AccountInfo{}, err
	}
	return b.fill(ctx, caller, s)
}

func (b *Broker) fill(ctx context.Context, caller *policy.Caller, s slot) (AccountInfo, error) {
	if err := b.admitAccountChange(caller, len(s.Secret.Value)); err != nil {
		return AccountInfo{}, err
	}
	a, err := b.accounts.Connect(ctx, s.scope, s.Connection)
	if err != nil {
		return AccountInfo{}, s.refusal(err)
	}
	b.accountEvent("account_connected", caller, s.scope, a)
	if s.spec == nil {
		fetch, _ := b.line(s.connector, a).entry.Freshen(connectPatience)
		await(ctx, fetch, connectPatience)
	}
	info := b.tried(s.connector, a)
	info.Notice = b.choiceNotice(s.connector, caller, a)
	return info, nil
}

// An Offer is a connector, as someone who may connect an account sees it.
type Offer struct {
	Name, Project, Address string
	// Admin is set if the caller may connect project accounts.
	Admin bool
	// Kind is the auth type of a secret that can be typed in.
	Kind string
	// Variable is where a stdio server gets a secret of one part, or "".
	Variable string
	// AdminsOnly says why the caller cannot connect an account themselves, or is "".
	AdminsOnly string
	// Parts are those of a secret that has several.
	Parts []sign.Part
	// Accounts are those that the caller can reach or manage.
	Accounts []AccountInfo
}

// Offer describes a connector for connecting.
func (b *Broker) Offer(caller *policy.Caller, projectName, slug string) (*Offer, error) {
	c, accounts, err := b.connectable(caller, projectName, slug)
	if err != nil {
		return nil, err
	}
	offer := &Offer{
		Name: cmp.Or(c.Name, c.Slug), Project: c.project.Project, Address: c.address,
		Admin: c.project.managedBy(caller), Kind: account.AuthOf(c.Connector).Type,
	}
	offer.AdminsOnly = c.addressObstacle(caller)
	if c.Transport == "stdio" {
		offer.Variable = account.AuthOf(c.Connector).Name
	}
	offer.Parts = sign.Parts(offer.Kind)
	for _, name := range account.AuthOf(c.Connector).Names {
		offer.Parts = append(offer.Parts, sign.Part{Name: name, Label: name})
	}
	for _, a := range accounts {
		if a != c.implicit {
			info := b.tried(c, a)
			info.Checked = info.Checked || info.Health == health.Untried && b.secretOf(a).Login != nil
			offer.Accounts = append(offer.Accounts, info)
		}
	}
	return offer, nil
}

// ConnectURL returns the page where the caller can connect an account, with a label filled in if one is given.
func (b *Broker) ConnectURL(caller *policy.Caller, projectName, slug, label string) (string, error) {
	c, _, err := b.connectable(caller, projectName, slug)
	switch {
	case err != nil:
		return "", err
	case label == "":
		return b.connectURL(c, nil), nil
	}
	return b.connectURL(c, nil) + "?label=" + url.QueryEscape(label), worded(account.CheckLabel(label))
}

// connectURL is the page that connects an account, or reconnects this one. It carries no authority.
func (b *Broker) connectURL(c *connector, a *account.Account) string {
	link := b.connectPage(c.project.Project, c.Slug)
	if a != nil {
		link += "?account=" + a.ID
	}
	return link
}

func (b *Broker) connectPage(project, slug string) string {
	return b.opts.PublicURL + ConnectPath(project, slug)
}

// ConnectPath is the path of the page that connects an account.
func ConnectPath(project, slug string) string {
	return "/connect/" + url.PathEscape(project) + "/" + url.PathEscape(slug)
}

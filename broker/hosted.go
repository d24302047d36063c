package broker

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"gatehouse/broker/account"
	"gatehouse/internal/rawjson"
	"gatehouse/policy"
	"gatehouse/tools"
	"gatehouse/tools/hosted"
	"gatehouse/tools/oauth"
)

// A hosted connector's accounts are kept by its vendor. Ours holds only the names of
// theirs. Each sign-in makes a new user there, whose random name nobody else is given.

const remoteUserPrefix = "gatehouse-"

// takeUpVendor notes a hosted connector's vendor, or makes it unavailable if its keys are missing.
func (c *connector) takeUpVendor() {
	vendor, ok := c.provider.(*hosted.Provider)
	if !ok {
		return
	}
	var err error
	if c.vendorAddresses, err = vendor.Addresses(c.written); err != nil {
		c.provider = nil
		c.unavailable = err.Error()
		return
	}
	c.vendor = vendor
}

// remoteOf is who an account's calls run as at the vendor. With no account there, that is a user who has none.
func (b *Broker) remoteOf(c *connector, a *account.Account) tools.Remote {
	if remote := b.secretOf(a).Remote; remote.ID != "" && a.Problem(c.address) == "" {
		return remote
	}
	return tools.Remote{User: remoteUserPrefix + b.key.Digest("remote user", []byte(c.key))[:26]}
}

// atVendor is a target for asking about a user at the vendor.
func (b *Broker) atVendor(ctx context.Context, c *connector, remote tools.Remote) *tools.Target {
	t := b.anonymousTarget(ctx, c)
	t.Remote = remote
	return t
}

// beginLink returns the vendor's page for connecting an account.
func (b *Broker) beginLink(ctx context.Context, c *connector, browser string, note loginNote) (page string, err error) {
	site := b.site(c)
	state := rand.Text()
	note.Remote.User = remoteUserPrefix + strings.ToLower(rand.Text())
	page, note.Remote.ID, err = c.vendor.Link(
		ctx,
		b.atVendor(ctx, c, note.Remote),
		site.RedirectURL+"?"+url.Values{"state": {state}}.Encode(),
	)
	if err != nil {
		return "", c.couldNotConnect(err)
	}
	return page, b.logins.Expect(ctx, site, browser, state, oauth.Attempt{Note: rawjson.Marshal(note)})
}

// finishLink stores the account if the vendor says that it works, and removes
// there whichever is left unused: this account, or the one that it replaces.
func (b *Broker) finishLink(ctx context.Context, caller *policy.Caller, s slot, remote tools.Remote) (info AccountInfo, err error) {
	defer func() {
		if err != nil {
			b.removeRemote(ctx, s.connector, remote)
		}
	}()
	id, err := s.vendor.Confirm(ctx, b.atVendor(ctx, s.connector, remote))
	if err != nil {
		return info, s.couldNotConnect(err)
	}
	before := b.accounts.In(s.scope)
	s.Secret.Remote = tools.Remote{User: remote.User, ID: id}
	info, err = b.fill(ctx, caller, s)
	for _, a := range before {
		if a.ID == info.ConnectionID {
			b.unlink(ctx, s.scope, a)
		}
	}
	return info, err
}

// unlink removes what a vendor keeps for an account that has gone out of use, if that can be done.
func (b *Broker) unlink(ctx context.Context, scope account.Scope, a *account.Account) {
	if remote := b.secretOf(a).Remote; remote.User != "" {
		b.logIfLeft(remote, b.unlinkAt(ctx, b.connector(scope.Project, scope.Connector), a))
	}
}

// unlinkAt removes a hosted account at its vendor. C is its connector, or nil if that is not known.
func (b *Broker) unlinkAt(ctx context.Context, c *connector, a *account.Account) error {
	remote := b.secretOf(a).Remote
	err := errors.New("its connector has changed or is unavailable")
	if c != nil && c.vendor != nil && c.address == a.Address {
		ctx = context.WithoutCancel(ctx)
		err = c.vendor.Remove(ctx, b.atVendor(ctx, c, remote))
	}
	if err != nil {
		return fmt.Errorf("%w: remove the user %s in the vendor's dashboard", err, remote.User)
	}
	return nil
}

func (b *Broker) removeRemote(ctx context.Context, c *connector, remote tools.Remote) {
	ctx = context.WithoutCancel(ctx)
	b.logIfLeft(remote, c.vendor.Remove(ctx, b.atVendor(ctx, c, remote)))
}

func (b *Broker) logIfLeft(remote tools.Remote, why error) {
	if why != nil {
		b.opts.Log.Warn().Err(why).Str("external_user", remote.User).
			Msg("an account that is no longer used was not removed at its vendor: remove it in the vendor's dashboard")
	}
}

// keyRefused reports whether the vendor has turned the project's keys down, which no kept catalogue makes up for.
func (r reach) keyRefused() bool {
	return slices.ContainsFunc(r.lines, func(l *line) bool { return errors.Is(l.entry.State().Err, tools.ErrProjectKey) })
}

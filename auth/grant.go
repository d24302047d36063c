package auth

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"gatehouse/auth/internal/secrets"
	"gatehouse/internal/audit"
	"gatehouse/internal/errkind"
	"gatehouse/internal/store"
	"gatehouse/policy"
)

const (
	// maxGrants is how many tokens and connected clients, of those that have not ended, one person may have made.
	maxGrants = 1000
	// grantCost is about how many bytes a grant takes in the store, with the audit records of its start and its end.
	grantCost = 1200
)

// A grant is the stored authority behind a bearer token: a personal token, an agent's token, or a person's
// consent to a client. Deleting it revokes every token that came from it. The word is OAuth's, and has
// nothing to do with the grant of actions that a manifest gives to an agent.
type grant struct {
	Token Token `json:"token"`
	// User is the person whom the token acts as. It is empty for an agent's token.
	User string `json:"user,omitempty"`
	// Epoch is the person's when the grant was made.
	Epoch string `json:"epoch,omitempty"`
	// Invitee is the maker of an agent's token, if they had their password from a link.
	Invitee string `json:"invitee,omitempty"`
	// Maker is the person who made an agent's token.
	Maker string `json:"maker,omitempty"`
	// Trail is that of the token which made this one. It is shared, or a client could shed its trail by making a new token.
	Trail string `json:"trail,omitempty"`
	// Hash is that of a personal or agent's token. A consent to a client has OAuth instead.
	Hash  string      `json:"hash,omitempty"`
	OAuth *oauthGrant `json:"oauth,omitzero"`
}

// accepts reports whether the token with that hash is good for calls now.
func (g *grant) accepts(tokenHash string) bool {
	if g.OAuth == nil {
		return secrets.Equal(g.Hash, tokenHash)
	}
	for _, pair := range slices.Backward(g.OAuth.Pairs) {
		if secrets.Equal(pair.Access, tokenHash) {
			return time.Since(pair.Issued) < accessTTL
		}
	}
	return false
}

// hasUnusedCode reports whether g is a consent whose client has not yet traded its code for tokens.
func (g *grant) hasUnusedCode() bool { return g.OAuth != nil && len(g.OAuth.Pairs) == 0 }

// event describes g for the audit log.
func (g *grant) event(kind, actor string) audit.Event {
	token := g.Token
	detail := map[string]string{"token": token.ID, "kind": string(token.Kind), "audience": string(token.Audience)}
	if token.Agent != "" {
		detail["agent"] = token.Agent
	}
	if g.OAuth != nil {
		detail["redirect_uri"] = g.OAuth.RedirectURI
	}
	return audit.Event{Kind: kind, Project: token.Project, Actor: actor, Client: token.Name, Detail: detail}
}

// A grantTable holds the grants, and records in the audit log when each begins and when it is revoked.
// Lookups read only memory, and the grants that they return are shared and must not be changed.
type grantTable struct {
	*store.Mirror[grant]
	users *userTable
	audit *audit.Log
}

func loadGrants(ctx context.Context, db store.Store, users *userTable, auditLog *audit.Log) (*grantTable, error) {
	mirror, err := store.NewMirror[grant](ctx, db, grantKind)
	if err != nil {
		return nil, err
	}
	return &grantTable{Mirror: mirror, users: users, audit: auditLog}, nil
}

// admit counts a new grant against what its maker may store. extraBytes is the size of the text that they
// chose, such as its name. The owner has no limit, since the server is theirs.
func (t *grantTable) admit(by *policy.Caller, extraBytes int) error {
	if by.Owner {
		return nil
	}
	maker := by.Name()
	made := 0
	for _, g := range t.All() {
		if g.Token.CreatedBy == maker {
			made++
		}
	}
	if made >= maxGrants {
		return errkind.Errorf(errkind.ErrForbidden, "you have %d tokens and connected clients, which is the limit: "+
			"revoke some on the Clients and tokens page, or with `gatehouse tokens revoke`", maxGrants)
	}
	return t.audit.Admit(maker, grantCost+extraBytes)
}

// save records a new grant and then stores it, so that no grant exists without its record.
func (t *grantTable) save(ctx context.Context, eventKind string, by *policy.Caller, g *grant, expires time.Time) error {
	// A request that began before its person was disabled, reset or removed must not leave a token behind.
	maker, ok := t.users.Lookup(by.User)
	wasRemoved := !ok && by.User != ""
	if wasRemoved || ok && maker.Epoch != by.Epoch {
		return errDisabledOrReset
	}
	g.Epoch = by.Epoch
	if by.UsesRemoteToken() {
		g.Trail = by.TrailID()
	}
	if err := t.audit.EventAhead(ctx, g.event(eventKind, by.Name())); err != nil {
		return fmt.Errorf("recording %s: %w", eventKind, err)
	}
	if err := t.Create(ctx, g.Token.ID, *g, expires); err != nil {
		return fmt.Errorf("saving a token: %w", err)
	}
	return nil
}

// revoke deletes a grant and then records that, so that a failing audit log cannot keep a token alive.
// A grant that is already gone is not an error.
func (t *grantTable) revoke(ctx context.Context, id, actor, reason string) error {
	g, err := t.Take(context.WithoutCancel(ctx), id)
	if errors.Is(err, store.ErrNotFound) {
		return nil
	}
	if err != nil {
		return fmt.Errorf("revoking a token: %w", err)
	}
	event := g.event("token_revoked", actor)
	event.Detail["reason"] = reason
	return record(t.audit, event)
}

// revokeEnded deletes the grants from u's earlier epochs. They have already stopped working.
func (t *grantTable) revokeEnded(ctx context.Context, by *policy.Caller, u *user) error {
	var errs []error
	for id, g := range t.All() {
		if g.User == u.ID && g.Epoch != u.Epoch {
			errs = append(errs, t.revoke(ctx, id, by.Name(), "its person was disabled, reset or joined to the identity provider"))
		}
	}
	return errors.Join(errs...)
}

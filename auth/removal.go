package auth

import (
	"context"
	"errors"
	"fmt"

	"gatehouse/internal/errkind"
	"gatehouse/internal/store"
	"gatehouse/policy"
)

// This file has the first and the last step of removing a person. What a project keeps of them goes in between.

// ShutOut disables a person who is being removed, and revokes their tokens. It also revokes and names
// the agents' tokens that they made, since they may have a copy. It can be repeated.
func (p *People) ShutOut(ctx context.Context, by *policy.Caller, email string) (person *policy.Caller, agentTokens []string, _ error) {
	u, err := findPerson(ctx, p.users, p.projects, by, email)
	if err != nil {
		return nil, nil, err
	}
	if by.UsesRemoteToken() {
		return nil, nil, errkind.Errorf(errkind.ErrForbidden, "a token cannot remove a person: do it at %s, "+
			"or run `gatehouse users rm` on the server's machine. `gatehouse users disable` shuts them out from here",
			p.publicURL+PeoplePath)
	}
	if u.ID == ownerID || u.ID == by.User {
		return nil, nil, errkind.Errorf(errkind.ErrInvalid, "the owner cannot be removed, and nobody can remove themselves")
	}
	u, err = p.users.change(ctx, u.ID, func(u *user) error {
		u.disable()
		return p.projects.checkMayChange(by, u)
	})
	if err != nil {
		return nil, nil, err
	}
	const reason = "its person or its maker was removed"
	errs := []error{p.grants.CatchUp(ctx)}
	for id, g := range p.grants.All() {
		if g.isAgentTokenBy(u) {
			agentTokens = append(agentTokens, g.describeAgentToken())
		} else if g.User != u.ID {
			continue
		}
		errs = append(errs, p.grants.revoke(ctx, id, by.Name(), reason))
	}
	return u.caller(), agentTokens, errors.Join(errs...)
}

// AgentTokensBy names the agents' tokens that ShutOut would revoke. It is empty unless by may remove the person.
func (p *People) AgentTokensBy(by *policy.Caller, id string) (names []string) {
	u, ok := p.users.Lookup(id)
	if !ok || p.projects.checkMayChange(by, u) != nil {
		return nil
	}
	for _, g := range p.grants.All() {
		if g.isAgentTokenBy(u) {
			names = append(names, g.describeAgentToken())
		}
	}
	return names
}

// isAgentTokenBy reports whether g is an agent's token that u made. An earlier version noted only the maker's email.
func (g *grant) isAgentTokenBy(u *user) bool {
	switch {
	case g.Token.Kind != AgentToken:
		return false
	case g.Maker != "":
		return g.Maker == u.ID
	}
	person := u.caller()
	return g.Invitee == u.ID || g.Token.CreatedBy == person.Name() && !g.Token.Created.Before(person.EmailSince)
}

func (g *grant) describeAgentToken() string {
	return fmt.Sprintf("“%s” of the agent %s in %s", g.Token.Name, g.Token.Agent, g.Token.Project)
}

// Forget erases a person whom ShutOut has returned. Whoever has their email later is someone else, with another epoch.
func (p *People) Forget(ctx context.Context, by, person *policy.Caller) error {
	if err := p.users.releaseEmail(ctx, person.User, person.Email); err != nil {
		return err
	}
	erased, err := p.users.Take(ctx, person.User)
	if err != nil && !errors.Is(err, store.ErrNotFound) {
		return err
	}
	u := &user{ID: person.User, Email: person.Email, Groups: person.Groups}
	return errors.Join(p.users.recordLostPasskeys(by, u, erased.Passkeys, "removal"), p.users.record("user_removed", by, u))
}

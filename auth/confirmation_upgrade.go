package auth

import (
	"context"
	"errors"
	"fmt"

	"gatehouse/internal/audit"
	"gatehouse/internal/audit/query"
	"gatehouse/policy"
)

// isUnassessed reports whether u was invited by a version that did not note whether a token did it.
func (u *user) isUnassessed() bool { return u.Invited && !u.Confirmed && u.LetInBy == nil }

// AssessEarlier settles, for each person whom an earlier version invited, whether
// they need confirmation. They do unless the audit log shows that their link was made on
// the server's machine. It reads the whole log, but only if there is such a person.
// Call it once the manifests are in force.
func (i *Invitations) AssessEarlier(ctx context.Context) error {
	var ids []string
	for id, u := range i.users.All() {
		if u.isUnassessed() {
			ids = append(ids, id)
		}
	}
	if len(ids) == 0 {
		return nil
	}
	i.log.Info().Int("people", len(ids)).Msg("reading the audit log once, to learn who was invited with a token")
	history, err := i.readHistory(ctx)
	if err != nil {
		return fmt.Errorf("finding out who was invited with a token: %w", err)
	}
	for _, id := range ids {
		u, err := i.users.change(ctx, id, func(u *user) error {
			if u.isUnassessed() {
				history.assess(u)
				u.dropNeedlessInvite(i.projects)
			}
			return nil
		})
		if err != nil {
			return fmt.Errorf("noting who was invited with a token: %w", err)
		}
		if u.needsConfirmation() {
			i.log.Warn().Str("person", u.Email).Str("reason", u.confirmationReason()).
				Msg("this person cannot approve until they are confirmed: use the Access page, or `gatehouse users confirm EMAIL`")
		}
	}
	return nil
}

// An inviteHistory is what the audit log says of who was given each person's link.
//
// The log calls a command on the server's machine by the owner's name, as it does
// the owner's API tokens. So an invite is known to come from that machine only if
// the owner had no API token at the time.
type inviteHistory struct {
	// ownerNames holds each name that the owner has had, and ownerTokens the ids of their API tokens.
	ownerNames  map[string]bool
	ownerTokens map[string]bool
	// complete is set if the log reaches back to the owner's creation, and so has all of those tokens.
	complete bool
	// steps holds, by person, the token's step behind their latest link, or nil if no token is behind it.
	steps map[string]*tokenStep
}

func (i *Invitations) readHistory(ctx context.Context) (*inviteHistory, error) {
	owner := &policy.Caller{Owner: true}
	if u, ok := i.users.Lookup(ownerID); ok {
		owner = u.caller()
	}
	history := &inviteHistory{
		ownerNames:  map[string]bool{owner.Name(): true},
		ownerTokens: map[string]bool{},
		steps:       map[string]*tokenStep{},
	}
	for entry, err := range query.NewReader(i.audit).Export(ctx, query.Filter{}) {
		if errors.Is(err, query.ErrDamaged) {
			// The missing record may be any invite or token, so nothing is known of anyone.
			return &inviteHistory{}, nil
		}
		if err != nil {
			return nil, err
		}
		history.add(entry)
	}
	return history, nil
}

// add takes in the next entry of the log. Entries must come oldest first.
func (h *inviteHistory) add(e *audit.Entry) {
	person := e.Detail["user"]
	if person == ownerID {
		h.ownerNames["user:"+e.Detail["email"]] = true
		h.complete = h.complete || e.Kind == "user_created"
	}
	switch e.Kind {
	case "token_created", "consent_given":
		// An agent's token cannot invite.
		if h.ownerNames[e.Caller] && e.Detail["audience"] == string(API) && e.Detail["agent"] == "" {
			h.ownerTokens[e.Detail["token"]] = true
		}
	case "token_revoked":
		delete(h.ownerTokens, e.Detail["token"])
	case "password_reset", "user_confirmed":
		h.steps[person] = nil
	case "user_invited":
		h.steps[person] = h.stepBehind(e)
	}
}

// stepBehind returns the token's step that is, or may be, behind an invite.
// It returns nil for an invite that was surely made on the server's machine.
func (h *inviteHistory) stepBehind(invite *audit.Entry) *tokenStep {
	switch {
	case invite.Caller == "user:": // Before there was an owner, only that machine could invite.
		return nil
	case !h.ownerNames[invite.Caller]:
		return &tokenStep{Step: stepInvited, By: invite.Caller, Time: invite.Time}
	case h.complete && len(h.ownerTokens) == 0:
		return nil
	}
	return &tokenStep{Step: stepInvited, Time: invite.Time}
}

// assess notes in u what the history shows. An invite of which it has no record may have been a token's.
func (h *inviteHistory) assess(u *user) {
	step, recorded := h.steps[u.ID]
	switch {
	case !recorded:
		u.LetInBy = &tokenStep{Step: stepInvited, Time: u.Created}
	case step == nil:
		u.markConfirmed()
	default:
		u.LetInBy = step
	}
}

package policy

import (
	"cmp"
	"time"
)

// Caller is whoever a call is made for: a person, an unattended agent, or a
// person whose client is narrowed to one agent's grant.
type Caller struct {
	// User is the person's stable id. It is empty for an unattended agent.
	User   string   `json:"user,omitempty"`
	Email  string   `json:"email,omitempty"`
	Groups []string `json:"groups,omitempty"`
	// Owner marks the server's owner, who is an admin of every project.
	Owner bool `json:"owner,omitempty"`
	// Invited marks a local user, who is a member unless the manifest lists members.
	Invited bool `json:"invited,omitempty"`
	// Agent names the grant that applies. If User is set too, the grant can only take rights away.
	Agent string `json:"agent,omitempty"`
	// Project is the project whose actions are published to this caller. An
	// unattended agent reaches no other.
	Project string `json:"project,omitempty"`
	// Client is the name that the client or token goes by. It is untrusted text.
	Client string `json:"client,omitempty"`
	// TokenID identifies the OAuth grant or token behind the call. It outlives
	// refreshes and is not a secret.
	TokenID string `json:"token_id,omitempty"`
	// Trail is the TrailID of the token that made this one, or "" if a person did.
	Trail string `json:"trail,omitempty"`
	// Epoch is the person's epoch when they were authenticated. Disabling or resetting a person changes
	// their epoch, which ends whatever was granted under the old one.
	Epoch string `json:"-"`
	// EmailSince is when Email became this person's. It may have been someone else's before.
	EmailSince time.Time `json:"-"`
	// NeedsConfirmation marks a person who was invited or enabled with a token. The token's holder, which may
	// be a model, could be signed in as them. So they approve nothing, and are no admin, until they are confirmed.
	NeedsConfirmation bool `json:"-"`
	// Proved marks a browser whose person has shown, for this request, that it is still they who use it.
	Proved bool `json:"-"`
}

// LocalTokenID is the TokenID of a command on the server's machine, which uses the token in the data folder.
const LocalTokenID = "local"

// UsesRemoteToken reports whether the caller is neither a browser nor a command on the server's machine.
func (c *Caller) UsesRemoteToken() bool { return c.TokenID != "" && c.TokenID != LocalTokenID }

// TrailID names the trail that the caller's calls go on. A browser has no token, so it has its person's.
func (c *Caller) TrailID() string { return cmp.Or(c.Trail, c.TokenID, c.User) }

// Unattended reports whether no person stands behind the caller.
func (c *Caller) Unattended() bool { return c.User == "" && c.Email == "" && c.Agent != "" }

// Name is the caller as the manifest spells it: user:EMAIL or agent:NAME.
func (c *Caller) Name() string {
	if c.Unattended() {
		return "agent:" + c.Agent
	}
	return "user:" + c.Email
}

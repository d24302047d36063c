package api

import (
	"gatehouse/auth"
	"gatehouse/internal/errkind"
)

// UserList holds the people whom the caller administers.
type UserList struct {
	Users []auth.Person `json:"users"`
}

// An InviteRequest asks for a new local user.
type InviteRequest struct {
	Email string `json:"email"`
}

// A UserChange disables, enables or confirms a person. It has exactly one of its fields.
type UserChange struct {
	Disabled *bool `json:"disabled,omitzero"`
	// Confirmed can only be true, and only with the token in the server's data folder.
	Confirmed *bool `json:"confirmed,omitzero"`
}

func (a *API) users(r request) (UserList, error) {
	people, err := a.auth.People.List(r.caller)
	return UserList{people}, err
}

func (a *API) invite(r request, in InviteRequest) (auth.Invitation, error) {
	return a.auth.Invitations.Invite(r.Context(), r.caller, in.Email)
}

func (a *API) changeUser(r request, in UserChange) (auth.Person, error) {
	switch {
	case in.Disabled != nil && in.Confirmed == nil:
		return a.auth.People.SetDisabled(r.Context(), r.caller, r.PathValue("email"), *in.Disabled)
	case in.Disabled == nil && in.Confirmed != nil && *in.Confirmed:
		return a.auth.People.Confirm(r.Context(), r.caller, r.PathValue("email"))
	}
	return auth.Person{}, errkind.Errorf(errkind.ErrInvalid, `the body must set "disabled" to true or false, or "confirmed" to true`)
}

func (a *API) resetUser(r request) (auth.Invitation, error) {
	return a.auth.Invitations.Reset(r.Context(), r.caller, r.PathValue("email"))
}

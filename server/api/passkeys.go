package api

import (
	"gatehouse/auth"
)

// A PasskeyDiagnosis says whether a project's `confirm: passkey` rules can be met.
type PasskeyDiagnosis struct {
	// Problem says why the public URL rules passkeys out and how to fix that, or is "".
	Problem string `json:"problem,omitempty"`
	// Holders counts the project's people who have a passkey that works.
	Holders int `json:"holders"`
}

func (a *API) makePasskeyLink(r request) (auth.PasskeyLink, error) {
	return a.auth.Passkeys.MakeLink(r.Context(), r.caller, r.PathValue("email"), "")
}

// diagnosePasskeys returns nil for a project that asks for none.
func (a *API) diagnosePasskeys(r request) *PasskeyDiagnosis {
	p, err := a.core.Projects.Open(r.caller, r.project())
	if err != nil || !p.Rules.AsksForPasskey() {
		return nil
	}
	d := &PasskeyDiagnosis{Problem: a.auth.Passkeys.Problem()}
	for _, person := range a.auth.People.Active() {
		hasRole := p.Access.IsMember(person) || p.Rules.NamesApprover(person)
		if hasRole && a.auth.Passkeys.CanConfirm(person.User) {
			d.Holders++
		}
	}
	return d
}

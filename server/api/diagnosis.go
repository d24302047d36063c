package api

import (
	"gatehouse/broker/admin"
	"gatehouse/internal/store"
)

// A Diagnosis is what `gatehouse doctor` cannot see from outside.
type Diagnosis struct {
	admin.Diagnosis `json:",inline"`
	// SignIn is the host of the company's identity provider, or "" if there is none.
	SignIn string `json:"sign_in,omitempty"`
	// SignInProblem says why its discovery document cannot be used, or is "".
	SignInProblem string `json:"sign_in_problem,omitempty"`
	// UnconfirmedHosts are those whose metadata documents could not be reached when their clients last signed in.
	UnconfirmedHosts []string `json:"unconfirmed_hosts,omitempty"`
	// Passkeys is nil unless a rule has `confirm: passkey`.
	Passkeys *PasskeyDiagnosis `json:"passkeys,omitzero"`
	// Space is the room that the store has.
	Space store.Space `json:"space"`
}

func (a *API) diagnosis(r request) (Diagnosis, error) {
	found, err := a.core.Admin.Reports.Diagnose(r.Context(), r.caller, r.project(), a.auth.People.Active())
	if err != nil {
		return Diagnosis{}, err
	}
	d := Diagnosis{Diagnosis: found, SignIn: a.auth.Company.ProviderHost(), Space: a.core.StoreSpace(r.Context())}
	d.UnconfirmedHosts = a.opts.UnconfirmedHosts()
	d.Passkeys = a.diagnosePasskeys(r)
	if err := a.auth.Company.CheckProvider(r.Context()); err != nil {
		d.SignInProblem = err.Error()
	}
	return d, nil
}

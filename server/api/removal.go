package api

import (
	"gatehouse/broker/admin"
)

// An EraseRequest asks for the accounts of a removed connector to be revoked and erased.
type EraseRequest struct {
	// Manifest is the hash of the manifest that lacks the connector, which must be the one in force.
	Manifest string `json:"manifest"`
}

// An Erasure lists the accounts that were erased.
type Erasure struct {
	Erased []admin.ErasedAccount `json:"erased"`
}

func (a *API) storedAccounts(r request) (admin.StoredAccounts, error) {
	return a.core.Admin.Accounts.Stored(r.Context(), r.caller, r.project(), r.PathValue("slug"))
}

func (a *API) eraseAccounts(r request, in EraseRequest) (Erasure, error) {
	erased, err := a.core.Admin.Accounts.Erase(r.Context(), r.caller, r.project(), r.PathValue("slug"), in.Manifest)
	return Erasure{erased}, err
}

package account

import (
	"strconv"
	"strings"

	"gatehouse/internal/audit"
)

// Event returns the audit event of this kind about an account. The actor is "" if nobody caused it.
func Event(kind, actor string, scope Scope, a *Account) audit.Event {
	detail := map[string]string{
		"connector":     scope.Connector,
		"connection_id": a.ID,
		"label":         a.Label,
		"owner_type":    a.OwnerType,
		"default":       strconv.FormatBool(a.Default),
		"audience":      strings.Join(a.Audience, " "),
	}
	return audit.Event{Kind: kind, Project: scope.Project, Actor: actor, Detail: detail}
}

// Refs returns a reference to each of the accounts.
func Refs(accounts []*Account) []Ref {
	var refs []Ref
	for _, a := range accounts {
		refs = append(refs, a.Ref())
	}
	return refs
}

// Names lists accounts for a model that has to choose one, each with its label, its kind of owner and its id.
func Names(accounts []*Account) string {
	names := make([]string, len(accounts))
	for i, a := range accounts {
		names[i] = strconv.Quote(a.Label) + " (" + a.OwnerType + ", " + a.ID + ")"
	}
	return strings.Join(names, ", ")
}

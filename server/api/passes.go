package api

import (
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"gatehouse/broker/account"
	"gatehouse/internal/rawjson"
)

// PassList holds the passes in force, newest first.
type PassList struct {
	Passes []Pass `json:"passes"`
}

// A Pass lets one client repeat one action without being asked. It is given only in a browser.
type Pass struct {
	ID      string `json:"id"`
	Project string `json:"project"`
	Caller  string `json:"caller"`
	// Client is untrusted text.
	Client  string      `json:"client,omitempty"`
	Action  string      `json:"action"`
	Account account.Ref `json:"account"`
	// Fixed is an object of the arguments that must keep their values. They are masked and shortened as in the audit log.
	Fixed jsontext.Value `json:"fixed"`
	// Hosts is set for a pass on outside addresses: the hosts that it covers, or "*" for any.
	Hosts     []string  `json:"hosts,omitempty"`
	GivenBy   string    `json:"given_by"`
	CallsLeft int       `json:"calls_left"`
	Created   time.Time `json:"created_at"`
	Expires   time.Time `json:"expires_at"`
}

func (a *API) passes(r request) (list PassList, _ error) {
	passes, err := a.core.Inbox.PassesFor(r.Context(), r.caller)
	project := r.query.Get("project")
	for _, p := range passes {
		if project != "" && p.Project != project {
			continue
		}
		var fixed rawjson.Object
		for _, argument := range p.Fixed {
			for _, member := range rawjson.Fields([]byte(argument.Shown)) {
				fixed = fixed.With(member.Name, member.Value)
			}
		}
		list.Passes = append(list.Passes, Pass{
			ID:        p.ID,
			Project:   p.Project,
			Caller:    p.Caller.Name(),
			Client:    p.Caller.Client,
			Action:    p.Action,
			Account:   p.Account,
			Fixed:     fixed.JSON(),
			Hosts:     p.Hosts,
			GivenBy:   p.GivenBy.Name,
			CallsLeft: p.CallsLeft,
			Created:   p.Created.UTC(),
			Expires:   p.Expires.UTC(),
		})
	}
	return list, err
}

func (a *API) revokePass(r request) error {
	return a.core.Inbox.RevokePass(r.Context(), r.caller, r.PathValue("id"))
}

package web

import (
	"net/http"
	"slices"

	"github.com/go-json-experiment/json"

	"gatehouse/auth"
	"gatehouse/broker"
	"gatehouse/broker/approval"
	"gatehouse/broker/inbox"
)

// This file lets a form take a passkey. Its button has data-passkey, and its page has {{template "passkey-script"}}.
// That script first sends the form with the field `prompt`, to which the page must answer with sendPrompt and do nothing else.
// It then sends the form itself, with the browser's answers in two more fields.
const (
	// createdField holds a new passkey, and answerField the signature of an existing one.
	createdField = "passkey_created"
	answerField  = "passkey_answer"
)

// wantsPrompt reports whether the form only asks what its passkey must sign.
func (v *visit) wantsPrompt() bool { return v.r.PostForm.Has("prompt") }

// sendPrompt answers a form that wantsPrompt. With no prompt, or after an error, the script sends the form as it is.
// The page that comes back then says what is wrong.
func (v *visit) sendPrompt(prompt *auth.PasskeyPrompt, err error) error {
	v.changedNothing = true
	if err != nil {
		return err
	}
	if prompt == nil {
		v.w.WriteHeader(http.StatusNoContent)
		return nil
	}
	v.w.Header().Set("Content-Type", "application/json")
	return json.MarshalWrite(v.w, prompt)
}

// promptToApprove answers the form of a request's page that wantsPrompt.
func (p *Pages) promptToApprove(v *visit, a *inbox.Approval) (*auth.PasskeyPrompt, error) {
	terms, err := p.readTerms(v, a)
	if err != nil || !a.CanDecide {
		return nil, err
	}
	return p.promptForRequests(v, []string{a.ID}, terms)
}

// promptToApproveBatch answers the form of a batch's page that wantsPrompt.
func (p *Pages) promptToApproveBatch(v *visit, batch approval.BatchID) (*auth.PasskeyPrompt, error) {
	ids, err := p.core.Inbox.CheckChoice(v.r.Context(), v.session.Person, batch, v.r.PostForm["id"])
	if err != nil {
		return nil, err
	}
	return p.promptForRequests(v, ids, broker.Terms{})
}

func (p *Pages) promptForRequests(v *visit, ids []string, terms broker.Terms) (*auth.PasskeyPrompt, error) {
	if v.field(answerField) != "" {
		return nil, nil
	}
	subject, err := p.core.Broker.PasskeySubject(v.r.Context(), v.session.Person, ids, terms)
	if err != nil || subject == "" {
		return nil, err
	}
	return p.auth.Passkeys.Prompt(v.r.Context(), v.session.Person, subject)
}

// A passkeyStanding says whether the visitor could confirm something with a passkey now.
type passkeyStanding struct {
	Ready bool
	// Problem is set if the public URL rules passkeys out.
	Problem string
	// LinkCommand makes the link for their first passkey.
	LinkCommand string
}

func (p *Pages) passkeyStanding(v *visit) *passkeyStanding {
	person := v.session.Person
	standing := &passkeyStanding{Ready: p.auth.Passkeys.CanConfirm(person.User), LinkCommand: auth.PasskeyLinkCommand(person.Email)}
	if problem := p.auth.Passkeys.Problem(); problem != "" {
		standing.Problem = sentence(problem)
	}
	return standing
}

// passkeyStandingFor is nil unless one of the requests needs a passkey.
func (p *Pages) passkeyStandingFor(v *visit, requests ...*inbox.Approval) *passkeyStanding {
	if !slices.ContainsFunc(requests, func(a *inbox.Approval) bool { return a.NeedsPasskey() }) {
		return nil
	}
	return p.passkeyStanding(v)
}

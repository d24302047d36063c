package web

import (
	"cmp"
	"encoding/base64"
	"errors"
	"net/http"
	"slices"
	"strings"
	"time"

	"gatehouse/broker"
	"gatehouse/broker/inbox"
	"gatehouse/broker/pass"
	"gatehouse/internal/callstatus"
	"gatehouse/internal/errkind"
	"gatehouse/policy"
)

// decide takes the form of a request's page. The same form sent twice, as by a double tap, is no error.
func (p *Pages) decide(v *visit) error {
	a, err := p.core.Inbox.Find(v.r.Context(), v.session.Person, v.r.PathValue("id"))
	if err != nil {
		return err
	}
	if v.wantsPrompt() {
		return v.sendPrompt(p.promptToApprove(v, a))
	}
	if p.isDecidedSo(v, a) {
		return v.redirect(v.r.URL.EscapedPath())
	}
	switch v.decision() {
	case "approve":
		err = p.approve(v, a)
	case "always":
		return p.approveAndAllow(v, a)
	case "deny":
		err = p.core.Inbox.Deny(v.r.Context(), v.session.Person, a.ID, v.field("note"))
	case "cancel":
		err = p.core.Inbox.Withdraw(v.r.Context(), v.session.Person, a.ID)
	default:
		return errNoDecision()
	}
	return p.answerDecision(v, err)
}

// answerDecision leads back to the request's page, which shows the failure if there is one.
func (p *Pages) answerDecision(v *visit, failure error) error {
	// The first of two taps may have got there while the second was being checked.
	if errors.Is(failure, errkind.ErrConflict) || errors.Is(failure, errkind.ErrForbidden) {
		a, err := p.core.Inbox.Find(v.r.Context(), v.session.Person, v.r.PathValue("id"))
		if err == nil && p.isDecidedSo(v, a) {
			failure = nil
		}
	}
	if failure != nil {
		return p.showApproval(v, failure)
	}
	return v.redirect(v.r.URL.EscapedPath())
}

// isDecidedSo reports whether this person has already made the decision that the form holds.
func (p *Pages) isDecidedSo(v *visit, a *inbox.Approval) bool {
	switch v.decision() {
	case "approve", "always":
		if !a.VotedBy(v.session.Person.User) {
			return false
		}
		terms, err := p.readTerms(v, a)
		return err == nil && p.core.Broker.HasApproved(v.session.Person, a.Request, terms)
	case "deny":
		return a.DeniedBy == v.session.Person.Name()
	case "cancel":
		return a.Status == callstatus.Cancelled && a.Mine
	}
	return false
}

func (p *Pages) approve(v *visit, a *inbox.Approval) error {
	terms, err := p.readTerms(v, a)
	if err != nil {
		return err
	}
	terms.PasskeyAnswer = v.field(answerField)
	return p.core.Broker.Approve(v.r.Context(), v.session.Person, a.ID, terms)
}

// readTerms reads the edit and the pass in the form.
func (p *Pages) readTerms(v *visit, a *inbox.Approval) (terms broker.Terms, err error) {
	terms.Arguments, err = p.editedArguments(v, a)
	if err != nil {
		return terms, err
	}
	terms.WithRule = v.decision() == "always"
	if v.field("pass") == "" || terms.WithRule { // The rule would leave a pass nothing to lift.
		return terms, nil
	}
	lengths := pass.Lengths()
	i := slices.IndexFunc(lengths, func(l pass.Length) bool { return l.Name == v.field("pass") })
	if i < 0 {
		return terms, &problem{http.StatusBadRequest, "a pass lasts 15m, 1h or 8h, so nothing was done: choose one of those"}
	}
	terms.Pass = lengths[i].Duration
	terms.AnyHost = v.widensPass()
	terms.Fixed, err = p.fixedArguments(v, a)
	return terms, err
}

// widensPass reports whether the person has chosen a pass for every outside host.
func (v *visit) widensPass() bool { return v.field("hosts") == "any" }

// approveAndAllow drafts the rule first, since only a pending request can be checked against it. It saves the rule last.
func (p *Pages) approveAndAllow(v *visit, a *inbox.Approval) error {
	ctx := v.r.Context()
	person := v.session.Person
	draft, err := p.core.Admin.Editor.DraftAlwaysAllow(ctx, person, a.ID)
	if err != nil {
		return p.answerDecision(v, err)
	}
	if err := p.approve(v, a); err != nil {
		return p.answerDecision(v, err)
	}
	detail := map[string]string{"execution_id": a.ID, "verdict": string(policy.AlwaysRun)}
	_, editErr := p.core.Admin.Editor.Save(ctx, person, draft.Draft, detail)
	if err := p.answerEdit(v, editErr, v.r.URL.EscapedPath()); err != nil {
		_, text := p.explain(v, err)
		failure := &problem{http.StatusConflict, "the call was approved, but its action may still need approval next time. " + text}
		return p.showApproval(v, failure)
	}
	return nil
}

// noteLifetime is how long a note waits for its writer to sign in.
const noteLifetime = 15 * time.Minute

// keepNote saves the note of a form that came from a browser which has to sign in first. It goes into a cookie
// for the form's own page, since a sign-in through an identity provider can carry nothing but an address.
func (p *Pages) keepNote(v *visit) {
	const maxBytes = 2500 // Browsers keep 4,096 bytes of a cookie, and base64 adds a third.
	note := v.field("note")
	if note == "" || !strings.HasPrefix(v.r.URL.Path, approvalsPath) {
		return
	}
	encoded := base64.RawURLEncoding.EncodeToString([]byte(note[:min(len(note), maxBytes)]))
	p.cookies.set(v.w, p.cookies.note, v.r.URL.EscapedPath(), encoded, time.Now().Add(noteLifetime))
}

// draftNote returns what the note's field starts with: the note of a form that failed, or the one from keepNote.
func (p *Pages) draftNote(v *visit) string {
	kept, _ := base64.RawURLEncoding.DecodeString(v.cookie(p.cookies.note)) // What cannot be read was not a note.
	if len(kept) > 0 {
		p.cookies.set(v.w, p.cookies.note, v.r.URL.EscapedPath(), "", time.Unix(1, 0))
	}
	return cmp.Or(v.field("note"), strings.ToValidUTF8(string(kept), ""))
}

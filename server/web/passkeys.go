package web

import (
	"cmp"
	"net/http"

	"gatehouse/auth"
)

// This file has a person's own passkeys, and the link that an admin makes for someone's first.

type passkeysView struct {
	*passkeyStanding
	Rows []passkeyRow
	// Token is from a link that can give the person their first passkey.
	Token, Name, Error string
	MaxName            int
	Added, Removed     bool
}

type passkeyRow struct {
	auth.Passkey
	// Works is false if it was made for another host than the server has now.
	Works bool
}

func (p *Pages) passkeyRows(userID string) (rows []passkeyRow) {
	for _, k := range p.auth.Passkeys.Of(userID) {
		rows = append(rows, passkeyRow{Passkey: k, Works: p.auth.Passkeys.Works(k)})
	}
	return rows
}

func (p *Pages) passkeysForm(v *visit) error {
	return p.showPasskeys(v, v.r.URL.Query().Get("token"), nil)
}

func (p *Pages) showPasskeys(v *visit, token string, failure error) error {
	view := &passkeysView{
		passkeyStanding: p.passkeyStanding(v),
		Rows:            p.passkeyRows(v.session.Person.User),
		Name:            v.field("name"),
		MaxName:         auth.MaxPasskeyName,
		Added:           p.justDid(v, "added"),
		Removed:         p.justDid(v, "removed"),
	}
	if token != "" {
		err := p.auth.Passkeys.CheckLink(v.r.Context(), v.session.Person, token)
		if err == nil {
			view.Token = token
		}
		failure = cmp.Or(failure, err)
	}
	p.render(v, p.formStatus(v, failure, &view.Error), "passkeys", view)
	return nil
}

// changePasskeys takes each form of the page.
func (p *Pages) changePasskeys(v *visit) error {
	if id := v.field("remove"); id != "" {
		return p.removePasskey(v, id)
	}
	ctx := v.r.Context()
	added := auth.NewPasskey{
		Name:      v.field("name"),
		LinkToken: v.field("token"),
		Created:   v.field(createdField),
		Answer:    v.field(answerField),
	}
	if v.wantsPrompt() {
		return v.sendPrompt(p.auth.Passkeys.PromptToAdd(ctx, v.session.Person, added))
	}
	if err := p.auth.Passkeys.Add(ctx, v.session.Person, added); err != nil {
		return p.showPasskeys(v, added.LinkToken, err)
	}
	return v.redirect(auth.PasskeysPath + "?added=" + p.doneMark(v.session))
}

func (p *Pages) removePasskey(v *visit, id string) error {
	ctx := v.r.Context()
	if v.wantsPrompt() {
		return v.sendPrompt(p.auth.Passkeys.PromptToRemove(ctx, v.session.Person, id))
	}
	if err := p.auth.Passkeys.Remove(ctx, v.session.Person, id, v.field(answerField)); err != nil {
		return p.showPasskeys(v, "", err)
	}
	return v.redirect(auth.PasskeysPath + "?removed=" + p.doneMark(v.session))
}

// A personsPasskeys is the part of a person's page about their passkeys.
type personsPasskeys struct {
	Rows []passkeyRow
	// NeedsLink is set if none of them works. Viewer then says whether the admin can make the link.
	NeedsLink bool
	Viewer    *passkeyStanding
	// LinkCommand makes the link on the server's machine.
	LinkCommand string
}

func (p *Pages) personsPasskeys(v *visit, person auth.Person) personsPasskeys {
	return personsPasskeys{
		Rows:        p.passkeyRows(person.ID),
		NeedsLink:   !p.auth.Passkeys.CanConfirm(person.ID),
		Viewer:      p.passkeyStanding(v),
		LinkCommand: auth.PasskeyLinkCommand(person.Email),
	}
}

// givePasskeyLink shows a link for the first passkey of the page's person, once the viewer has confirmed that with their own.
func (p *Pages) givePasskeyLink(v *visit, email string) error {
	ctx := v.r.Context()
	if v.wantsPrompt() {
		return v.sendPrompt(p.auth.Passkeys.PromptToMakeLink(ctx, v.session.Person, email))
	}
	link, err := p.auth.Passkeys.MakeLink(ctx, v.session.Person, email, v.field(answerField))
	if err != nil {
		return p.showPerson(v, err)
	}
	p.render(v, http.StatusOK, "passkey_link", link)
	return nil
}

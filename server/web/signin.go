package web

import (
	"strings"
)

type signInView struct {
	Next, Email, CSRF, Error string
	// Purpose says what the person is signing in for.
	Purpose string
	NoOwner bool
	// Provider is the identity provider's host, if there is one.
	Provider string
	// ForClient is set where the way to the provider is through a consent page.
	ForClient bool
}

func (p *Pages) signInForm(v *visit) error {
	return p.showSignIn(v, signInView{Next: v.r.URL.Query().Get("next")}, nil)
}

func (p *Pages) showSignIn(v *visit, view signInView, failure error) error {
	view.Next = localPath(view.Next)
	view.CSRF = p.formToken(v)
	view.NoOwner = !p.auth.Setup.HasOwner()
	_, view.ForClient = authorizationIn(view.Next)
	view.Provider = p.auth.Company.ProviderHost()
	if view.Provider != "" {
		v.allowFormsToLeave()
	}
	switch {
	case view.ForClient:
		view.Purpose = "A client wants to connect. You will see which one before anything is shared."
	case strings.HasPrefix(view.Next, approvalsPath):
		view.Purpose = "Sign in to review a call that was held for approval."
	case view.Provider != "":
		view.Purpose = "Use your company account."
	default:
		view.Purpose = "Use your Gatehouse email and password."
	}
	p.render(v, p.formStatus(v, failure, &view.Error), "signin", &view)
	return nil
}

func (p *Pages) signIn(v *visit) error {
	view := signInView{Next: v.field("next"), Email: v.field("email")}
	if err := p.checkCSRF(v, v.cookie(p.cookies.form)); err != nil {
		return p.showSignIn(v, view, err)
	}
	session, err := p.auth.Passwords.SignIn(v.r, view.Email, v.field("password"), v.session)
	if err != nil {
		return p.showSignIn(v, view, err)
	}
	p.keepSession(v, session)
	return v.redirect(localPath(view.Next))
}

func (p *Pages) signOut(v *visit) error {
	if v.session != nil {
		if err := p.checkCSRF(v, v.session.Secret); err != nil {
			return err
		}
		if err := p.auth.Sessions.SignOut(v.r.Context(), v.session); err != nil {
			return err
		}
		p.dropSession(v)
	}
	return v.redirect(signInURL(localPath(v.field("next"))))
}

package web

import (
	"errors"
	"net/http"
	"time"

	"github.com/dustin/go-humanize"

	"gatehouse/auth"
	"gatehouse/internal/errkind"
	"gatehouse/internal/notation"
	"gatehouse/policy/manifest"
)

type tokensView struct {
	Clients, Personal []auth.Token
	Trails            []*trailRow
	Projects          []*manifest.Manifest
	// Secret is that of the token which has just been made.
	Secret string
	// Name is that of a token which could not be made.
	Name, Error string
	HasPassword bool
}

func (p *Pages) tokensForm(v *visit) error { return p.showTokens(v, tokensView{}, nil) }

func (p *Pages) showTokens(v *visit, view tokensView, failure error) error {
	view.Projects = p.auth.Projects.OpenTo(v.session.Person)
	view.HasPassword = p.auth.Passwords.IsSet(v.session.Person)
	for _, t := range p.auth.Tokens.Own(v.session.Person) {
		if t.Kind == auth.ClientToken {
			view.Clients = append(view.Clients, t)
		} else {
			view.Personal = append(view.Personal, t)
		}
	}
	var err error
	if view.Trails, err = p.trailRows(v); err != nil {
		return err
	}
	p.render(v, p.formStatus(v, failure, &view.Error), "tokens", &view)
	return nil
}

// changeTokens revokes the token whose button was pressed or clears its trail, or else makes one.
func (p *Pages) changeTokens(v *visit) error {
	if id := v.field("clear_trail"); id != "" {
		return p.clearTrail(v, id)
	}
	if id := v.field("revoke"); id != "" {
		// A token that has gone, perhaps in another tab, is as the person wants it.
		err := p.auth.Tokens.Revoke(v.r.Context(), v.session.Person, id)
		if err != nil && !errors.Is(err, errkind.ErrNotFound) {
			return p.showTokens(v, tokensView{}, err)
		}
		return v.redirect(tokensPath)
	}
	req := auth.TokenRequest{Name: v.field("name"), Project: v.field("project"), Audience: auth.Audience(v.field("audience"))}
	var (
		secret string
		err    error
	)
	if req.TTL, err = lifetime(v.field("ttl")); err == nil {
		_, secret, err = p.auth.Tokens.Create(v.r.Context(), v.session.Person, req)
	}
	if err != nil {
		return p.showTokens(v, tokensView{Name: req.Name}, err)
	}
	return p.showTokens(v, tokensView{Secret: secret}, nil)
}

func lifetime(choice string) (time.Duration, error) {
	ttl, ok := notation.ParseDuration(choice)
	if !ok && choice != "never" {
		return 0, &problem{http.StatusBadRequest, "choose how long the token lasts"}
	}
	return ttl, nil
}

// lastUsed words a time that is known only to the minute.
func lastUsed(at time.Time) string {
	switch {
	case at.IsZero():
		return "no use recorded"
	case time.Since(at) < 2*time.Minute:
		return "last used just now"
	}
	return "last used " + humanize.Time(at)
}

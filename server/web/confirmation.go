package web

// confirmPerson takes a button of the Access page, whose value is an email. Sending it twice does no harm.
func (p *Pages) confirmPerson(v *visit) error {
	if _, err := p.core.Projects.Open(v.session.Person, p.project(v)); err != nil {
		return err
	}
	person, err := p.auth.People.Confirm(v.r.Context(), v.session.Person, v.field("confirm"))
	if err != nil {
		return p.showAccess(v, "", err)
	}
	return p.showAccess(v, person.Email, nil)
}

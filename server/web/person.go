package web

import (
	"context"
	"errors"
	"net/http"
	"slices"

	"gatehouse/auth"
	"gatehouse/broker/admin"
	"gatehouse/policy"
)

// This file has one person's page.

type personView struct {
	personRow
	Error string
	Saved bool
	// Fixed is set for the owner and for the viewer, whom the viewer cannot change.
	Fixed    bool
	Projects []roleView
	// AgentTokens names the tokens that would be revoked with the person.
	AgentTokens []string
	Proof       proofView
	Keys        personsPasskeys
	// Failed is the button of the form that failed, whose part of the page stays open.
	Failed string
}

// A roleView is a person's role in one project.
type roleView struct {
	Project string
	Role    policy.Role
	Through []string
	// Approver is set where the manifest names them as one, and AllInvited where it lists no members.
	Approver, AllInvited bool
}

func (p *Pages) person(v *visit) error { return p.showPerson(v, nil) }

func (p *Pages) showPerson(v *visit, failure error) error {
	viewer := v.session.Person
	person, err := p.auth.People.Describe(v.r.Context(), viewer, v.r.PathValue("email"))
	if err != nil {
		return err
	}
	view := &personView{
		personRow: newPersonRow(person), Saved: p.justDid(v, "saved"), Fixed: person.Owner || person.ID == viewer.User,
		AgentTokens: p.auth.People.AgentTokensBy(viewer, person.ID), Proof: p.proof(v), Failed: v.field("do"),
		Keys: p.personsPasskeys(v, person),
	}
	for _, m := range p.auth.Projects() {
		if !m.Access.IsAdmin(viewer) {
			continue
		}
		role := policy.Role(person.Roles[m.Project])
		if role != policy.Admin && role != policy.Member {
			role = policy.NoRole
		}
		view.Projects = append(view.Projects, roleView{
			Project: m.Project, Role: role, Through: person.Through[m.Project],
			Approver: slices.Contains(person.ApproverIn, m.Project), AllInvited: m.Access.Members == nil,
		})
	}
	p.render(v, p.formStatus(v, failure, &view.Error), "person", view)
	return nil
}

// changePerson takes each form of a person's page.
func (p *Pages) changePerson(v *visit) error {
	ctx := v.r.Context()
	by := v.session.Person
	email := v.r.PathValue("email")
	back := personPath(email) + "?saved=" + p.doneMark(v.session)
	var err error
	switch do := v.field("do"); do {
	case "role":
		err = p.core.Admin.People.SetRole(ctx, by, v.field("project"), email, policy.Role(v.field("role")))
		if _, unseen := p.auth.People.Describe(ctx, by, email); unseen != nil {
			back = auth.PeoplePath // They have left the last of this admin's projects.
		}
	case "disable", "enable":
		_, err = p.auth.People.SetDisabled(ctx, by, email, do == "disable")
	case "confirm":
		_, err = p.auth.People.Confirm(ctx, by, email)
	case "invite":
		return p.giveLink(v, p.auth.Invitations.Invite, "Their earlier link no longer works.")
	case "reset":
		return p.giveLink(v, p.auth.Invitations.Reset,
			"Their password, passkeys, sessions and tokens have ended, and they must reconnect their own accounts.")
	case "passkey":
		return p.givePasskeyLink(v, email)
	case "remove":
		return p.removePerson(v, email)
	default:
		return errNoDecision()
	}
	if err := p.answerEdit(v, err, back); err != nil {
		return p.showPerson(v, err)
	}
	return nil
}

// A linkMaker makes a link at which a person chooses a password.
type linkMaker func(ctx context.Context, by *policy.Caller, email string) (auth.Invitation, error)

// giveLink shows a new link for the page's person, once the viewer has proved who they are.
func (p *Pages) giveLink(v *visit, makeLink linkMaker, lead string) error {
	ctx := v.r.Context()
	person, err := p.auth.People.Describe(ctx, v.session.Person, v.r.PathValue("email"))
	if err != nil {
		return err
	}
	by, err := p.prove(v)
	if err != nil {
		return p.showPerson(v, err)
	}
	link, err := makeLink(ctx, by, person.Email)
	if err != nil {
		return p.showPerson(v, err)
	}
	results := []auth.InviteResult{{Email: link.Email, Invitation: &link}}
	return p.showLinks(v, linksView{Heading: "A new link", Lead: lead, Results: results})
}

func (p *Pages) removePerson(v *visit, email string) error {
	removal, err := p.core.Admin.People.Remove(v.r.Context(), v.session.Person, email)
	if err != nil {
		return p.showPerson(v, err)
	}
	p.render(v, http.StatusOK, "person_removed", removal)
	return nil
}

// notInvited adds to an edit that could not be saved that the invitations wait for it.
func notInvited(err error) error {
	if unsaved, ok := errors.AsType[*admin.UnsavedError](err); ok {
		unsaved.Why += ". Nobody was invited: invite them again once the change is deployed"
	}
	return err
}

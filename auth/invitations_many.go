package auth

import (
	"cmp"
	"context"
	"regexp"
	"slices"
	"strings"

	"gatehouse/internal/errkind"
	"gatehouse/internal/httperr"
	"gatehouse/policy"
	"gatehouse/policy/manifest"
)

// MaxInvitees is how many people can be invited at once.
const MaxInvitees = 200

// An InviteResult is what became of one of several invitations.
type InviteResult struct {
	Email string `json:"email"`
	// Invitation is nil if no link was made. Then either HasSignIn is set, or Error says why.
	Invitation *Invitation `json:"invitation,omitzero"`
	// HasSignIn marks someone who is here already, and needs no link.
	HasSignIn bool   `json:"has_sign_in,omitzero"`
	Error     string `json:"error,omitempty"`
}

// namedAddress matches an address with a name before it, as mail programs copy it. Its group is the address.
var namedAddress = regexp.MustCompile(`(?:"[^"]*"|[^,;<>@\n"])*<([^<>]*)>`)

// SplitEmails returns the addresses in a pasted list.
func SplitEmails(text string) []string {
	text = namedAddress.ReplaceAllString(text, " $1 ")
	return strings.Fields(strings.NewReplacer(",", " ", ";", " ").Replace(text))
}

// InviteAll invites several people to a project. It does nothing unless every email is well formed.
// Before it makes any link it calls giveRole with them all, as they are or will be, and stops if that fails.
func (i *Invitations) InviteAll(
	ctx context.Context, by *policy.Caller, project string, emails []string, giveRole func([]*policy.Caller) error,
) ([]InviteResult, error) {
	if err := i.projects.checkAdmin(by); err != nil {
		return nil, err
	}
	if len(emails) == 0 || len(emails) > MaxInvitees {
		return nil, errkind.Errorf(errkind.ErrInvalid, "give from 1 to %d email addresses", MaxInvitees)
	}
	var invitees []*user
	var people []*policy.Caller
	for _, typed := range emails {
		u, err := i.findInvitee(ctx, typed)
		if err != nil {
			return nil, err
		}
		if err := i.checkMayBringIn(by, u, project); err != nil {
			return nil, err
		}
		isRepeat := slices.ContainsFunc(invitees, func(other *user) bool { return asciiEmail(other.Email) == asciiEmail(u.Email) })
		if !isRepeat {
			invitees = append(invitees, u)
			people = append(people, u.caller())
		}
	}
	if err := giveRole(people); err != nil {
		return nil, err
	}
	results := make([]InviteResult, len(invitees))
	for n, u := range invitees {
		results[n] = i.inviteOne(ctx, by, u)
	}
	return results, nil
}

// checkMayBringIn leaves it to the owner to give a known person their first role in a project, where that
// would hand their sign-in to the project's admins, or hand the project to another project's admin.
func (i *Invitations) checkMayBringIn(by *policy.Caller, u *user, project string) error {
	manifests := i.projects()
	n := slices.IndexFunc(manifests, func(m *manifest.Manifest) bool { return m.Project == project })
	if n < 0 && project != "" {
		return errkind.Errorf(errkind.ErrNotFound, "there is no project %.80q, so nobody was invited: check its name", project)
	}
	// An invitation to no project gives no role.
	if by.Owner || u.ID == "" || n < 0 || roleIn(manifests[n], u.caller()) != "" {
		return nil
	}
	// Whoever administers a person's only project can reset them, and then read what they did elsewhere.
	couldBeTaken := !u.Pending && !i.projects.anyRoleFor(u.caller())
	heldElsewhere := false
	if u.LinkBy != "" && u.Company == nil {
		holder, found := i.users.Lookup(u.LinkBy)
		heldElsewhere = !found || !manifests[n].Access.IsAdmin(holder.caller())
	}
	if couldBeTaken || heldElsewhere {
		return errkind.Errorf(errkind.ErrForbidden,
			"%s is known here from outside this project, so nobody was invited: ask the owner to invite them", u.Email)
	}
	return nil
}

// findInvitee returns the user who has an email, or else one such as an invitation would make.
func (i *Invitations) findInvitee(ctx context.Context, typed string) (*user, error) {
	email, err := parseEmail(typed)
	if err != nil {
		return nil, errkind.Errorf(errkind.ErrInvalid,
			"%.80q is not an email address, so nobody was invited: write it as name@example.com", typed)
	}
	u, err := i.users.byTypedEmail(ctx, email)
	if u == nil {
		u = &user{Email: email, Invited: true, Pending: true}
	}
	return u, err
}

func (i *Invitations) inviteOne(ctx context.Context, by *policy.Caller, u *user) InviteResult {
	if u.canSignIn() && !u.Disabled {
		return InviteResult{Email: u.Email, HasSignIn: true}
	}
	link, err := i.Invite(ctx, by, u.Email)
	if err != nil {
		i.log.Info().Err(err).Str("person", u.Email).Msg("a person was not invited")
		return InviteResult{Email: u.Email, Error: cmp.Or(httperr.Of(err).Message, "the server's log has the cause")}
	}
	return InviteResult{Email: u.Email, Invitation: &link}
}

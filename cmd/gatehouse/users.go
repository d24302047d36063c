package main

import (
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"gatehouse/auth"
	"gatehouse/server/api"
)

func newUsersCommand() *cobra.Command {
	onPerson := func(name, short string, run func(*remote, []string) error) *cobra.Command {
		return newRemote(&cobra.Command{Use: name + " EMAIL", Short: short, Args: requireArgs("EMAIL")}).withJSON().runs(run)
	}
	return commandGroup(
		"users",
		"Invite, list, change and remove people",
		newInviteCommand(),
		newRemote(&cobra.Command{Use: "ls", Short: "List the people in your projects", Args: cobra.NoArgs}).withJSON().runs(listUsers),
		onPerson("confirm", "On the server's machine: let a person whom a token let in approve calls", confirmUser),
		onPerson("disable", "Shut a person out, and end their sessions, clients and personal tokens", setDisabled(true)),
		onPerson("enable", "Let a disabled person sign in again", setDisabled(false)),
		onPerson("passkey", "On the server's machine: print a one-time link for a person's first passkey", makePasskeyLink),
		onPerson(
			"reset",
			"On the server's machine: end a person's password, passkeys and tokens, lapse their own accounts, and print a new link",
			resetUser,
		),
		newRoleCommand(),
		newRemoveUserCommand(),
	)
}

func confirmUser(r *remote, args []string) error {
	person, err := requestJSON[auth.Person](r, http.MethodPatch, "/v1/users/"+pathSegment(args[0]), api.UserChange{Confirmed: new(true)})
	if err != nil {
		return err
	}
	return r.print(person, func(w *textWriter) { w.line("Confirmed %s, who can now approve calls.", person.Email) })
}

// howToConfirm takes the person's email.
const howToConfirm = "They cannot approve until an admin confirms them on the console's Access page, " +
	"or on the server's machine with: gatehouse users confirm %s"

func resetUser(r *remote, args []string) error {
	link, err := requestJSON[auth.Invitation](r, http.MethodPost, "/v1/users/"+pathSegment(args[0])+"/reset", nil)
	if err != nil {
		return err
	}
	const done = "Reset %s. Their password, passkeys, sessions and tokens have ended, and they must reconnect their own accounts."
	return printInvitation(r, link, done)
}

func printInvitation(r *remote, link auth.Invitation, done string) error {
	if !r.asJSON {
		r.remark(done, link.Email)
		if link.NeedsConfirmation {
			r.remark(howToConfirm, link.Email)
		}
		r.remark("Send them this link privately. It sets their password, once, until %s UTC:", inUTC(link.Expires))
	}
	return r.print(link, func(w *textWriter) { w.line("%s", link.URL) })
}

func setDisabled(disabled bool) func(*remote, []string) error {
	return func(r *remote, args []string) error {
		person, err := requestJSON[auth.Person](r, http.MethodPatch, "/v1/users/"+pathSegment(args[0]), api.UserChange{Disabled: &disabled})
		if err != nil {
			return err
		}
		return r.print(person, func(w *textWriter) {
			if disabled {
				w.line("Disabled %s. Their sessions, clients and personal tokens have ended.", person.Email)
				describeLeftBehind(r, w, person)
				return
			}
			w.line("Enabled %s.", person.Email)
			if person.NeedsConfirmation {
				w.line(howToConfirm, person.Email)
			}
		})
	}
}

// describeLeftBehind names what disabling a person does not settle.
func describeLeftBehind(r *remote, w *textWriter, person auth.Person) {
	list, err := fetchTokens(r)
	if err != nil {
		w.line("Agents' tokens that they made still work, and could not be listed (%v): look in `gatehouse tokens ls`.", err)
	}
	for _, t := range list.Tokens {
		if t.Kind == auth.AgentToken && t.CreatedBy == "user:"+person.Email {
			w.line(
				"They made a token for %s in %s, which stays. If they may have a copy, replace it and run: gatehouse tokens revoke %s",
				holderOf(t),
				t.Project,
				t.ID,
			)
		}
	}
	for _, project := range person.ApproverIn {
		w.line("They were an approver in %s: check that its manifest's `approvers` leave enough people to decide.", project)
	}
}

func listUsers(r *remote, _ []string) error {
	list, err := requestJSON[api.UserList](r, http.MethodGet, "/v1/users", nil)
	if err != nil {
		return err
	}
	return r.print(list, func(w *textWriter) {
		if len(list.Users) == 0 {
			w.line("Nobody yet. Open the setup link that the server printed.")
			return
		}
		w.row("EMAIL", "STATUS", "SIGN-IN", "ROLES", "GROUPS")
		for _, p := range list.Users {
			signIn := p.SignIn
			if len(p.Passkeys) > 0 {
				signIn += ", " + counted(len(p.Passkeys), "passkey")
			}
			w.row(p.Email, p.Status, signIn, rolesOf(p), strings.Join(p.Groups, ", "))
		}
		for _, p := range list.Users {
			if p.NeedsConfirmation && p.Status != "disabled" {
				w.line("%s was %s. "+howToConfirm, p.Email, p.ConfirmationReason, p.Email)
			}
		}
	})
}

func rolesOf(p auth.Person) string {
	if p.Owner {
		return "owner"
	}
	var roles []string
	for _, project := range slices.Sorted(maps.Keys(p.Roles)) {
		roles = append(roles, p.RoleIn(project))
	}
	return strings.Join(roles, ", ")
}

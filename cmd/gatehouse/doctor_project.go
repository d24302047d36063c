package main

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"sync"

	"gatehouse/broker/health"
	"gatehouse/broker/listing"
	"gatehouse/server/api"
)

const fixAsAdmin = "Mend what failed above, and run this as an admin of the project."

func diagnoseProjects(r *remote) (checks []diagnosis) {
	projects := []string{r.project}
	if r.project == "" {
		var err error
		if projects, err = projectNames(r); err != nil {
			return []diagnosis{{"connectors", checkFailed, err.Error(), fixAsAdmin}}
		}
	}
	for _, name := range projects {
		r.project = name
		for _, d := range diagnoseProject(r) {
			// Sign-in and the store's room are the same for every project.
			isRepeat := func(made diagnosis) bool { return made == d || (made.Check == d.Check && isSpaceCheck(d)) }
			if !slices.ContainsFunc(checks, isRepeat) {
				checks = append(checks, d)
			}
		}
	}
	return checks
}

func diagnoseProject(r *remote) (checks []diagnosis) {
	setUp, err := requestProject[api.Diagnosis](r, http.MethodGet, "/diagnosis", nil)
	if err != nil {
		checks = append(checks, diagnosis{"set-up of " + r.project, checkWarning, "not checked: " + err.Error(), fixAsAdmin})
	} else {
		checks = append(diagnoseSpace(setUp.Space), diagnoseSetUp(r.project, setUp)...)
	}
	connectors, err := syncConnectors(r, setUp.Connectors, api.SyncRequest{})
	if err != nil {
		return append(checks, diagnosis{"connectors of " + r.project, checkFailed, err.Error(), fixAsAdmin})
	}
	accountHolders := sync.OnceValue(func() map[string]int { return countAccountHolders(r) })
	for _, c := range connectors {
		checks = append(checks, diagnoseConnector(r.project, c.ConnectorInfo, accountHolders))
		if slices.ContainsFunc(c.Actions, func(a listing.ActionInfo) bool { return a.Held != "" }) {
			checks = append(checks, diagnosis{"changes at " + r.project + "/" + c.Slug, checkWarning,
				"some of its actions have changed, and their calls are held",
				"An admin reviews and accepts them on the connector's Changes page."})
		}
	}
	return checks
}

func diagnoseSetUp(project string, d api.Diagnosis) (checks []diagnosis) {
	switch {
	case d.SignInProblem != "":
		checks = append(checks, diagnosis{"company sign-in", checkFailed, d.SignInProblem,
			cmp.Or(certificateFix(d.SignInProblem), "Check --oidc-issuer, and that the server's machine can reach it.")})
	case d.SignIn != "":
		checks = append(checks, diagnosis{"company sign-in", checkOK, "it is set up with " + d.SignIn, ""})
	}
	for _, host := range d.UnconfirmedHosts {
		checks = append(checks, diagnosis{"clients of " + host, checkWarning,
			"the last one signed in unconfirmed, because the server could not reach its metadata document; " +
				"until it can, those that run on a website cannot sign in",
			"Let the server's machine reach that host, at a public address or through HTTPS_PROXY. The server's log has the cause."})
	}
	manifest := diagnosis{"manifest of " + project, checkOK, "the file is in force", ""}
	if d.ManifestProblem != "" {
		manifest = diagnosis{manifest.Check, checkFailed, d.ManifestProblem,
			"The last good manifest is still in force. Fix the file and save it; `gatehouse check` lists its mistakes."}
	}
	checks = append(checks, manifest)
	checks = append(checks, diagnoseSandbox(project, d.Sandbox)...)
	checks = append(checks, diagnosePasskeys(project, d.Passkeys)...)
	for _, problem := range d.ApproverProblems {
		approvers := diagnosis{"approvers of " + project, checkFailed, problem,
			"Invite, enable or confirm them (`gatehouse users ls` shows who is what), or name others in the manifest."}
		if d.SignIn != "" {
			approvers.Status = checkWarning // the others may just not have signed in yet
		}
		checks = append(checks, approvers)
	}
	return checks
}

// countAccountHolders returns, by slug, how many people and agents can run as an account that has no known problem.
// Only an admin may learn that, so for anyone else the map is empty.
func countAccountHolders(r *remote) map[string]int {
	access, err := requestProject[api.AccessList](r, http.MethodGet, "/access", nil)
	if err != nil {
		return nil
	}
	// A fixed account may be the implicit one, which has no secret, so it counts only once it has worked.
	usable := func(a listing.AccountInfo) bool { return a.Problem == "" && (!a.Fixed || a.Health == health.Working) }
	holders := map[string]int{}
	for _, caller := range access.Callers {
		for _, c := range caller.Connectors {
			if slices.ContainsFunc(c.Accounts, usable) {
				holders[c.Slug]++
			}
		}
	}
	return holders
}

// diagnoseConnector judges a connector as the person who runs doctor has it. It calls accountHolders, which
// is costly in a large project, only if that person has no account there.
func diagnoseConnector(project string, c listing.ConnectorInfo, accountHolders func() map[string]int) diagnosis {
	name := "connector " + project + "/" + c.Slug
	which := c.Slug + " --project " + project
	refused := slices.ContainsFunc(c.Accounts, func(a listing.AccountInfo) bool { return a.NeedsCredential })
	lacksAccount := c.Status == "not_connected" && c.Health != health.Failing
	switch {
	case lacksAccount && c.Problem == "" && accountHolders()[c.Slug] > 0:
		// Where each person connects their own account, an admin need not have one.
		return diagnosis{name, checkOK, fmt.Sprintf("it has an account for %s; you have none, so it was not tried as you",
			counted(accountHolders()[c.Slug], "other caller")), ""}
	case lacksAccount:
		return diagnosis{name, checkWarning, cmp.Or(c.Problem, "you have no working account for it"),
			fmt.Sprintf("For one of your own, run `gatehouse connectors connect %s`. To share one, add `--owner project`, "+
				"or store a key with `gatehouse connectors credential %[1]s -`.", which)}
	case refused:
		return diagnosis{name, checkFailed, c.Problem,
			fmt.Sprintf("Give it a credential that works: `gatehouse connectors accounts %s` lists the accounts.", which)}
	case c.Problem != "" || c.Status == "unavailable":
		return diagnosis{name, checkFailed, cmp.Or(c.Problem, c.Status), cmp.Or(certificateFix(c.Problem),
			"Check its entry in the manifest, and that the server's machine can reach it (HTTPS_PROXY, NO_PROXY).")}
	case c.Status == "loading":
		return diagnosis{name, checkFailed, "it has not given its actions yet",
			fmt.Sprintf("Check that it is running, then run `gatehouse connectors sync %s`.", which)}
	case c.Health == health.Untried:
		return diagnosis{name, checkWarning, counted(c.ActionCount, "action") + ", but it has not been tried with a call yet",
			fmt.Sprintf("Call one of its reads with `connectors call`; `gatehouse connectors show %s` lists them.", which)}
	}
	return diagnosis{name, checkOK, counted(c.ActionCount, "action"), ""}
}

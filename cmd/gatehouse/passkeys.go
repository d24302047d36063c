package main

import (
	"fmt"
	"net/http"

	"gatehouse/auth"
	"gatehouse/auth/login"
	"gatehouse/auth/oauthserver"
	"gatehouse/auth/passkey"
	"gatehouse/policy/manifest"
	"gatehouse/server/api"
	"gatehouse/server/gateway"
)

func makePasskeyLink(r *remote, args []string) error {
	link, err := requestJSON[auth.PasskeyLink](r, http.MethodPost, "/v1/users/"+pathSegment(args[0])+"/passkey-link", nil)
	if err != nil {
		return err
	}
	if !r.asJSON {
		r.remark("This link adds a passkey for %s once they sign in. It works once, until %s UTC. Keep it from their agents:",
			link.Email, inUTC(link.Expires))
	}
	return r.print(link, func(w *textWriter) { w.line("%s", link.URL) })
}

// passkeyWarnings says so if the manifest asks for passkeys, and the public URL rules them out.
// A publicURL of "" means that of the server which `check` has reached, or else the default.
func passkeyWarnings(r *remote, m *manifest.Manifest, publicURL string) []string {
	if !m.Rules.AsksForPasskey() {
		return nil
	}
	when := ""
	if publicURL == "" && r.lastRoute.URL != "" {
		self, _ := requestJSON[login.Metadata](r, http.MethodGet, oauthserver.MetadataPath, nil) // The survey has noted any failure.
		publicURL = self.Issuer
	}
	if publicURL == "" {
		publicURL = "http://" + gateway.DefaultListen
		when = " at the default public URL"
	}
	if err := passkey.CheckURL(publicURL); err != nil {
		return []string{fmt.Sprintf("nobody can approve under `confirm: passkey`%s, because %v", when, err)}
	}
	return nil
}

// diagnosePasskeys returns nothing for a project that asks for none.
func diagnosePasskeys(project string, d *api.PasskeyDiagnosis) []diagnosis {
	name := "passkeys of " + project
	switch {
	case d == nil:
		return nil
	case d.Problem != "":
		return []diagnosis{{name, checkFailed, d.Problem, "Until then, nobody can approve a call that `confirm: passkey` holds."}}
	case d.Holders == 0:
		return []diagnosis{{name, checkWarning, "a rule has `confirm: passkey`, and nobody in the project has one",
			"Run `gatehouse users passkey EMAIL` on the server's machine, and open the link."}}
	}
	return []diagnosis{{name, checkOK, fmt.Sprintf("the public URL allows them, and %d of its people can use one", d.Holders), ""}}
}

package web

import (
	"gatehouse/auth"
	"gatehouse/auth/oauthserver"
	"gatehouse/broker/project"
)

// Routes adds the pages and their static files.
func (p *Pages) Routes(mux oauthserver.Router) {
	const (
		connect      = connectPath + "{project}/{slug}"
		projectRoute = projectsPath + "{project}"
		connector    = projectRoute + "/connectors/{slug}"
	)
	// These need no session, or see to it themselves.
	for pattern, h := range map[string]page{
		"GET /{$}":                              p.home,
		"GET /static/{file}":                    p.static,
		"GET " + signInPath:                     p.signInForm,
		"POST " + signInPath:                    p.signIn,
		"POST " + companyPath:                   p.beginCompanySignIn,
		"GET " + auth.CallbackPath:              p.finishCompanySignIn,
		"POST /signout":                         p.signOut,
		"GET " + auth.InvitePath:                p.inviteForm,
		"POST " + auth.InvitePath:               p.once(p.hasLiveInvite, p.acceptInvite),
		"GET " + auth.SetupPath:                 p.setupForm,
		"POST " + auth.SetupPath:                p.once(p.hasLiveSetupLink, p.setup),
		"GET " + oauthserver.AuthorizePath:      p.consentForm,
		"GET " + connect + project.DocumentPath: p.clientDocument,
	} {
		mux.Handle(pattern, p.handler(h))
	}
	// These need the decide cookie, so each must lie below a path that setSession gives it.
	for pattern, h := range map[string]page{
		"POST " + oauthserver.AuthorizePath: p.consent,

		"GET " + passwordPath:  p.passwordForm,
		"POST " + passwordPath: p.changePassword,
		"GET " + tokensPath:    p.tokensForm,
		"POST " + tokensPath:   p.changeTokens,

		"GET " + auth.PasskeysPath:  p.passkeysForm,
		"POST " + auth.PasskeysPath: p.changePasskeys,

		"GET " + auth.PeoplePath:               p.people,
		"POST " + auth.PeoplePath:              p.invitePeople,
		"GET " + auth.PeoplePath + "/{email}":  p.person,
		"POST " + auth.PeoplePath + "/{email}": p.changePerson,

		"GET " + inboxPath:               p.inbox,
		"GET " + statePath:               p.state,
		"POST " + passesPath:             p.revokePass,
		"GET " + batchPath + "{batch}":   p.batchForm,
		"POST " + batchPath + "{batch}":  p.decideBatch,
		"GET " + approvalsPath + "{id}":  p.approvalForm,
		"POST " + approvalsPath + "{id}": p.decide,

		"GET " + connect:                        p.connectForm,
		"POST " + connect:                       p.connect,
		"GET " + connect + project.CallbackPath: p.connectCallback,
		"GET " + connect + donePath:             p.connected,

		"GET " + auditPath:                 p.auditLog,
		"GET " + auditPath + "/export":     p.auditDownload,
		"GET " + auditPath + "/calls/{id}": p.auditCall,

		"GET " + projectRoute + "/access":      p.access,
		"POST " + projectRoute + "/access":     p.confirmPerson,
		"GET " + projectRoute + "/connectors":  p.connectors,
		"POST " + projectRoute + "/connectors": p.revokeLeft,
		"GET " + connector + settingsPath:      p.settingsTab,
		"POST " + connector + settingsPath:     p.changeConnector,
		"GET " + projectRoute + addPath:        p.addForm,
		"POST " + projectRoute + addPath:       p.add,
		"GET " + connector:                     p.toolsTab,
		"POST " + connector:                    p.setRule,
		"POST " + connector + "/sync":          p.sync,
		"GET " + connector + "/accounts":       p.accountsTab,
		"POST " + connector + "/accounts":      p.changeAccount,
		"GET " + connector + "/changes":        p.changesTab,
		"POST " + connector + "/changes":       p.acceptChanges,
	} {
		mux.Handle(pattern, p.handler(p.once(p.sentBySession, p.requireDecideCookie(h))))
	}
}

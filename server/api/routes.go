package api

import (
	"reflect"
	"slices"
)

// A route is one operation. The OpenAPI description is made from these, with id as the operationId.
type route struct {
	method, path, id, summary string
	handler
}

// routes lists every operation but the OpenAPI description itself.
func (a *API) routes() []route {
	return slices.Concat(a.projectRoutes(), a.approvalRoutes(), a.identityRoutes(), a.auditRoutes())
}

func (a *API) projectRoutes() []route {
	const (
		project   = "/v1/projects/{project}"
		connector = project + "/connectors/{slug}"
	)
	return []route{
		{
			method: "GET", path: "/v1/projects", id: "listProjects",
			summary: "List the projects that the caller can open",
			handler: replyJSON(a.projects),
		},
		{
			method: "GET", path: project + "/connectors", id: "listConnectors",
			summary: "List the connectors that the caller is granted",
			handler: replyJSON(a.connectors),
		},
		{
			method: "GET", path: connector, id: "getConnector",
			summary: "Get a connector with its actions",
			handler: replyJSON(a.connector),
		},
		{
			method: "POST", path: connector + "/sync", id: "syncConnector",
			summary: "Fetch a connector's actions again",
			handler: exchangeJSON(a.sync),
		},
		{
			method: "GET", path: connector + "/changes", id: "listChanges",
			summary: "List the definitions that no admin has looked at",
			handler: replyJSON(a.changes),
		},
		{
			method: "GET", path: connector + "/accounts", id: "listAccounts",
			summary: "List the accounts that the caller can use or manage",
			handler: replyJSON(a.accounts),
		},
		{
			method: "POST", path: connector + "/accounts", id: "createAccount",
			summary: "Store a secret as an account",
			handler: exchangeJSON(a.connect),
		},
		{
			method: "POST", path: connector + "/connect", id: "createConnectLink",
			summary: "Get the link at which a person connects an account",
			handler: exchangeJSON(a.connectLink),
		},
		{
			method: "PATCH", path: project + "/connections/{id}", id: "updateAccount",
			summary: "Rename an account, make it the default, or set its audience",
			handler: exchangeJSON(a.changeAccount),
		},
		{
			method: "DELETE", path: project + "/connections/{id}", id: "revokeAccount",
			summary: "Remove an account and its credential",
			handler: replyNoContent(a.revokeAccount),
		},
		{
			method: "GET", path: connector + "/removal", id: "getRemoval",
			summary: "Count the accounts that a removal would erase",
			handler: replyJSON(a.storedAccounts),
		},
		{
			method: "POST", path: connector + "/removal", id: "finishRemoval",
			summary: "Erase a removed connector's accounts",
			handler: exchangeJSON(a.eraseAccounts),
		},
		{
			method: "POST", path: connector + "/renaming", id: "prepareRename",
			summary: "Keep a connector's accounts for the slug that the manifest is about to give it",
			handler: exchangeJSON(a.prepareRename),
		},
		{
			method: "GET", path: project + "/left-connections", id: "listLeftAccounts",
			summary: "List the accounts that no call can run as",
			handler: replyJSON(a.leftAccounts),
		},
		{
			method: "GET", path: project + "/access", id: "listAccess",
			summary: "List who reaches which connector, and as which account",
			handler: replyJSON(a.access),
		},
		{
			method: "GET", path: project + "/access/{action}", id: "listActionAccess",
			summary: "List who can run one action, and as which account",
			handler: replyJSON(a.actionAccess),
		},
		{
			method: "GET", path: project + "/inventory", id: "getInventory",
			summary: "List every action and shared account, to check a manifest against",
			handler: replyJSON(a.inventory),
		},
		{
			method: "GET", path: project + "/diagnosis", id: "getDiagnosis",
			summary: "Check the manifest's file, approvers and company sign-in",
			handler: replyJSON(a.diagnosis),
		},
		{
			method: "POST", path: project + "/explain", id: "explainCall",
			summary: "Say what the policy would decide",
			handler: exchangeJSON(a.explain),
		},
		{
			method: "POST", path: project + "/calls", id: "createCall",
			summary: "Make a governed call",
			handler: replyCall(a.call).withBody(reflect.TypeFor[CallRequest]()),
		},
	}
}

func (a *API) approvalRoutes() []route {
	return []route{
		{
			method: "GET", path: "/v1/approvals", id: "listApprovals",
			summary: "List the requests that the caller made, may decide or administers",
			handler: replyJSON(a.approvals).withQuery("project", "status"),
		},
		{
			method: "GET", path: "/v1/approvals/{id}", id: "getApproval",
			summary: "Get a request with its arguments",
			handler: replyJSON(a.approval),
		},
		{
			method: "GET", path: "/v1/approvals/{id}/result", id: "awaitApproval",
			summary: "Wait for one of the caller's held calls, and get its result",
			handler: replyCall(a.await).withQuery("wait"),
		},
		{
			method: "POST", path: "/v1/approvals/{id}/deny", id: "denyApproval",
			summary: "Deny a request",
			handler: exchangeJSON(a.deny),
		},
		{
			method: "POST", path: "/v1/approvals/{id}/cancel", id: "cancelApproval",
			summary: "Cancel one of the caller's own requests",
			handler: replyJSON(a.cancel),
		},
		{
			method: "GET", path: "/v1/passes", id: "listPasses",
			summary: "List the passes in force for the caller's clients, or in projects that the caller administers",
			handler: replyJSON(a.passes).withQuery("project"),
		},
		{
			method: "DELETE", path: "/v1/passes/{id}", id: "revokePass",
			summary: "End a pass",
			handler: replyNoContent(a.revokePass),
		},
	}
}

func (a *API) identityRoutes() []route {
	return []route{
		{
			method: "GET", path: "/v1/tokens", id: "listTokens",
			summary: "List the tokens and clients that the caller may revoke",
			handler: replyJSON(a.tokens),
		},
		{
			method: "POST", path: "/v1/tokens", id: "createToken",
			summary: "Create a personal token, or an agent's",
			handler: exchangeJSON(a.createToken),
		},
		{
			method: "DELETE", path: "/v1/tokens/{id}", id: "revokeToken",
			summary: "End a token, or disconnect a client",
			handler: replyNoContent(a.revokeToken),
		},
		{
			method: "GET", path: "/v1/users", id: "listUsers",
			summary: "List the people in the projects that the caller administers",
			handler: replyJSON(a.users),
		},
		{
			method: "POST", path: "/v1/users", id: "inviteUser",
			summary: "Invite a local user, and get their link",
			handler: exchangeJSON(a.invite),
		},
		{
			method: "PATCH", path: "/v1/users/{email}", id: "updateUser",
			summary: "Disable, enable or confirm a person",
			handler: exchangeJSON(a.changeUser),
		},
		{
			method: "POST", path: "/v1/users/{email}/reset", id: "resetUser",
			summary: "End a person's password, passkeys and tokens, lapse their accounts, and get a link; only on the server's machine",
			handler: replyJSON(a.resetUser),
		},
		{
			method: "POST", path: "/v1/users/{email}/passkey-link", id: "makePasskeyLink",
			summary: "Get a one-time link for a person's first passkey; only on the server's machine",
			handler: replyJSON(a.makePasskeyLink),
		},
		{
			method: "POST", path: "/v1/users/{email}/role", id: "setUserRole",
			summary: "Change a person's role in a project's manifest; only on the server's machine",
			handler: exchangeJSON(a.setRole),
		},
		{
			method: "DELETE", path: "/v1/users/{email}", id: "removeUser",
			summary: "Remove a person, and revoke and erase their accounts; only on the server's machine",
			handler: replyJSON(a.removeUser),
		},
		{
			method: "POST", path: "/v1/invitations", id: "inviteUsers",
			summary: "Invite several local users, and get their links",
			handler: exchangeJSON(a.inviteAll),
		},
	}
}

func (a *API) auditRoutes() []route {
	return []route{
		{
			method: "GET", path: "/v1/audit", id: "listAudit",
			summary: "Get a page of the audit entries that the caller may read, newest first",
			handler: replyJSON(a.auditPage).withQuery(auditFilters("limit", "cursor")...),
		},
		{
			method: "GET", path: "/v1/audit/calls/{id}", id: "getAuditCall",
			summary: "Get a call with each record of it",
			handler: replyJSON(a.auditCall),
		},
		{
			method: "GET", path: "/v1/audit/manifests/{hash}", id: "getAuditManifest",
			summary: "Get the files of a manifest that has been in force; only on the server's machine",
			handler: replyJSON(a.auditManifest),
		},
		{
			method: "GET", path: "/v1/audit/tail", id: "tailAudit",
			summary: "Stream the latest audit entries, and new ones as they come",
			handler: replyStream(a.tail, jsonlType).withQuery(auditFilters("limit", "wait")...),
		},
		{
			method: "GET", path: "/v1/audit/export", id: "exportAudit",
			summary: "Stream the audit entries that the caller may read",
			handler: replyStream(a.export, jsonlType, csvType).withQuery(auditFilters("format")...),
		},
		{
			method: "POST", path: "/v1/audit/verify", id: "verifyAudit",
			summary: "Check the audit log's hash chains",
			handler: a.replyVerification(readVerifyRequest).withBody(reflect.TypeFor[VerifyRequest]()).withQuery("progress"),
		},
		{
			method: "GET", path: "/v1/audit/archive", id: "getAuditArchive",
			summary: "Stream old records as an archive, and remove nothing",
			handler: replyStream(a.archive, jsonlType).withQuery("before", "max_bytes"),
		},
		{
			method: "POST", path: "/v1/audit/archive", id: "trimAudit",
			summary: "Check an archive, and remove its records from the store",
			handler: replyJSON(a.trim).withUpload(),
		},
		{
			method: "POST", path: "/v1/audit/archive/verify", id: "verifyAuditArchives",
			summary: "Check archives, alone or with the store",
			handler: a.replyVerification(a.readArchives).withUpload().withQuery("alone", "progress"),
		},
		{
			method: "GET", path: "/v1/backup", id: "getBackup",
			summary: "Stream a sealed backup of the whole store",
			handler: replyStream(a.backup, binaryType),
		},
	}
}

// Package api is the REST API under /v1. It turns requests into calls on auth,
// the broker and the audit log, and knows nothing of rules, stores or pages. It
// takes only a bearer token made for it, never a cookie, and no route approves a call.
package api

import (
	"context"
	"errors"
	"io"
	"net/http"
	"reflect"
	"strings"

	"github.com/rs/zerolog"

	"gatehouse/auth"
	"gatehouse/internal/audit"
	"gatehouse/internal/audit/archive"
	"gatehouse/internal/audit/query"
	"gatehouse/internal/errkind"
	"gatehouse/internal/memory"
	"gatehouse/policy"
	"gatehouse/server/flow"
	"gatehouse/server/gateway/core"
)

// Options configure an API.
type Options struct {
	// MaxRequest bounds a body, in bytes.
	MaxRequest int64
	// Version is Gatehouse's own, for the OpenAPI description.
	Version string
	// Backup writes a backup of the store.
	Backup func(context.Context, io.Writer) error
	Log    zerolog.Logger
}

// API serves the routes. docs/reference/api.md describes them.
type API struct {
	auth     *auth.Service
	core     *core.Core
	audit    *audit.Log
	entries  *query.Reader
	archiver *archive.Archiver
	opts     Options
	// open lasts until EndWaits.
	open     context.Context
	endWaits context.CancelFunc
}

// New returns the API over these parts.
func New(c *core.Core, opts Options) *API {
	open, endWaits := context.WithCancel(context.Background())
	return &API{
		auth:     c.Auth,
		core:     c,
		audit:    c.Audit,
		entries:  query.NewReader(c.Audit),
		archiver: archive.New(c.Audit),
		opts:     opts,
		open:     open,
		endWaits: endWaits,
	}
}

// EndWaits answers the requests that are waiting for an approval or an audit entry, which would otherwise hold up a shutdown.
func (a *API) EndWaits() { a.endWaits() }

// A route is one operation. The OpenAPI description is made from these, with id as the operationId.
type route struct {
	method, path, id, summary string
	handler
}

func (a *API) routes() []route {
	const project, connector = "/v1/projects/{project}", "/v1/projects/{project}/connectors/{slug}"
	return []route{
		{"GET", "/v1/projects", "listProjects", "List the projects that the caller can open", gives(a.projects)},
		{"GET", project + "/connectors", "listConnectors", "List the connectors that the caller is granted", gives(a.connectors)},
		{"GET", connector, "getConnector", "Get a connector with its actions", gives(a.connector)},
		{"POST", connector + "/sync", "syncConnector", "Fetch a connector's actions again", takes(a.sync)},
		{"GET", connector + "/accounts", "listAccounts", "List the accounts that the caller can use or manage", gives(a.accounts)},
		{"POST", connector + "/accounts", "createAccount", "Store a secret as an account", takes(a.connect)},
		{"POST", connector + "/connect", "createConnectLink", "Get the link at which a person connects an account", takes(a.connectLink)},
		{
			"PATCH",
			project + "/connections/{id}",
			"updateAccount",
			"Rename an account, make it the default, or set its audience",
			takes(a.changeAccount),
		},
		{"DELETE", project + "/connections/{id}", "revokeAccount", "Remove an account and its credential", does(a.revokeAccount)},
		{"GET", connector + "/removal", "getRemoval", "Count the accounts that a removal would erase", gives(a.storedAccounts)},
		{"POST", connector + "/removal", "finishRemoval", "Erase a removed connector's accounts", takes(a.eraseAccounts)},
		{"GET", project + "/access", "listAccess", "List who reaches which connector, and as which account", gives(a.access)},
		{
			"GET",
			project + "/inventory",
			"getInventory",
			"List every action and shared account, to check a manifest against",
			gives(a.inventory),
		},
		{"GET", project + "/diagnosis", "getDiagnosis", "Check the manifest's file, approvers and company sign-in", gives(a.diagnosis)},
		{"POST", project + "/explain", "explainCall", "Say what the policy would decide", takes(a.explain)},
		{"POST", project + "/calls", "createCall", "Make a governed call", governs(a.call).reading(reflect.TypeFor[CallRequest]())},
		{
			"GET",
			"/v1/approvals",
			"listApprovals",
			"List the requests that the caller made, may decide or administers",
			gives(a.approvals).with("project", "status"),
		},
		{"GET", "/v1/approvals/{id}", "getApproval", "Get a request with its arguments", gives(a.approval)},
		{
			"GET",
			"/v1/approvals/{id}/result",
			"awaitApproval",
			"Wait for one of the caller's held calls, and get its result",
			governs(a.await).with("wait"),
		},
		{"POST", "/v1/approvals/{id}/deny", "denyApproval", "Deny a request", takes(a.deny)},
		{"POST", "/v1/approvals/{id}/cancel", "cancelApproval", "Cancel one of the caller's own requests", gives(a.cancel)},
		{"GET", "/v1/tokens", "listTokens", "List the tokens and clients that the caller may revoke", gives(a.tokens)},
		{"POST", "/v1/tokens", "createToken", "Create a personal token, or an agent's", takes(a.createToken)},
		{"DELETE", "/v1/tokens/{id}", "revokeToken", "End a token, or disconnect a client", does(a.revokeToken)},
		{"GET", "/v1/users", "listUsers", "List the people in the projects that the caller administers", gives(a.users)},
		{"POST", "/v1/users", "inviteUser", "Invite a local user, and get their link", takes(a.invite)},
		{"PATCH", "/v1/users/{email}", "updateUser", "Disable, enable or confirm a person", takes(a.changeUser)},
		{
			"POST",
			"/v1/users/{email}/reset",
			"resetUser",
			"End a person's password and tokens, lapse their accounts, and get a link; only on the server's machine",
			gives(a.resetUser),
		},
		{
			"GET",
			"/v1/audit",
			"listAudit",
			"Get a page of the audit entries that the caller may read, newest first",
			gives(a.auditPage).with(auditFilters("limit", "cursor")...),
		},
		{"GET", "/v1/audit/calls/{id}", "getAuditCall", "Get a call with each record of it", gives(a.auditCall)},
		{
			"GET",
			"/v1/audit/tail",
			"tailAudit",
			"Stream the latest audit entries, and new ones as they come",
			streams(a.tail, jsonlType).with(auditFilters("limit", "wait")...),
		},
		{
			"GET",
			"/v1/audit/export",
			"exportAudit",
			"Stream the audit entries that the caller may read",
			streams(a.export, jsonlType, csvType).with(auditFilters("format")...),
		},
		{
			"POST",
			"/v1/audit/verify",
			"verifyAudit",
			"Check the audit log's hash chains",
			a.verifies(readVerifyRequest).reading(reflect.TypeFor[VerifyRequest]()).with("progress"),
		},
		{"GET", "/v1/audit/archive", "getAuditArchive", "Stream old records as an archive, and remove nothing",
			streams(a.archive, jsonlType).with("before", "max_bytes")},
		{"POST", "/v1/audit/archive", "trimAudit", "Check an archive, and remove its records from the store", gives(a.trim).uploading()},
		{
			"POST",
			"/v1/audit/archive/verify",
			"verifyAuditArchives",
			"Check archives, alone or with the store",
			a.verifies(a.readArchives).uploading().with("alone", "progress"),
		},
		{"GET", "/v1/backup", "getBackup", "Stream a sealed backup of the whole store", streams(a.backup, binaryType)},
	}
}

// Routes adds the API to mux. It also answers for every path under /v1/ that
// nothing else has claimed, so that each of its errors has the same shape.
func (a *API) Routes(mux *http.ServeMux) {
	methods := map[string][]string{descriptionPath: {"GET"}}
	mux.HandleFunc("GET "+descriptionPath, a.serveDescription)
	for _, r := range a.routes() {
		mux.Handle(r.method+" "+r.path, a.guarded(r.answer))
		methods[r.path] = append(methods[r.path], r.method)
	}
	for path, allowed := range methods {
		mux.Handle(path, a.guarded(func(w http.ResponseWriter, r request) error {
			w.Header().Set("Allow", strings.Join(allowed, ", "))
			return errkind.Errorf(errkind.ErrWrongMethod, "this route does not take %.20s: use %s", r.Method, strings.Join(allowed, " or "))
		}))
	}
	mux.Handle("/v1/", a.guarded(func(http.ResponseWriter, request) error {
		return errkind.Errorf(
			errkind.ErrNotFound,
			"there is no such route: %s lists them, and MCP clients connect to /v1/mcp",
			descriptionPath,
		)
	}))
}

// guarded serves only callers with an API token, and answers for the handler's error.
func (a *API) guarded(serve func(http.ResponseWriter, request) error) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Cache-Control", "no-store")
		w.Header().Set("X-Content-Type-Options", "nosniff")
		caller, err := a.authenticate(r)
		if err != nil {
			a.writeError(w, r, err)
			return
		}
		lease := a.core.Memory.Lease(caller)
		reply := flow.NewReply(w, lease)
		defer reply.Close()
		err = flow.Admit(lease, r)
		if err == nil {
			err = serve(reply, a.newRequest(reply, r.WithContext(memory.With(r.Context(), lease)), caller))
		}
		switch {
		case r.ContentLength != 0 && (memory.Refused(err) || errors.Is(err, errkind.ErrTooLarge)):
			w.Header().Set("Connection", "close")
			a.writeError(reply, r, err)
			lease.Close()
			flow.Linger(reply, r)
		case err != nil:
			a.writeError(reply, r, err)
		}
	})
}

func (a *API) authenticate(r *http.Request) (*policy.Caller, error) {
	token := auth.BearerToken(r)
	caller, err := a.auth.Callers.Authenticate(token, auth.API)
	if token == "" {
		err = errkind.Errorf(
			errkind.ErrUnauthenticated,
			"send an API token as `Authorization: Bearer TOKEN`: `gatehouse tokens create --audience api` makes one",
		)
	}
	if err == nil {
		return caller, nil
	}
	if throttled := a.auth.Anonymous.Admit(r); throttled != nil {
		return nil, throttled
	}
	return nil, err
}

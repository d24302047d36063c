package api

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/google/go-cmp/cmp"

	"gatehouse/auth"
	"gatehouse/auth/authtest"
	"gatehouse/broker/listing"
	"gatehouse/internal/demo"
	"gatehouse/internal/store"
	"gatehouse/internal/store/storetest"
	"gatehouse/policy"
	"gatehouse/server/gateway/core"
	"gatehouse/server/servertest"
)

const (
	deskToken = "desk-secret-7f3a"
	password  = "correct horse battery"
	maxBody   = 1 << 20
	desk      = "/v1/projects/support/connectors/desk"
)

const supportManifest = `project: {name: support}
access: {admins: [user:ada@example.com]}
connectors:
  - slug: desk
    provider: mcp
    url: %[1]s
    auth: {type: bearer}
    policies:
      - {match: send_mail, action: always_run, conditions: [{arg: to, match: "*@example.com"}]}
      - {match: "delete_*", action: block}
  - {slug: archive, provider: mcp, url: %[1]q, auth: {type: bearer}}
agents:
  triage: {connectors: [desk]}
`

const salesManifest = `project: {name: sales}
access: {members: []}
agents:
  triage: {connectors: all}
`

// A rig is the API over real parts, with two projects and the demo's help desk.
type rig struct {
	t     *testing.T
	api   *API
	mux   *http.ServeMux
	url   string
	store *faultyStore
	// These are API tokens. The admin and the member have only the project support, which the agent is in.
	owner, admin, member, agent string
}

// faultyStore lets a test change what reading the audit log gives.
type faultyStore struct {
	store.Store
	fault atomic.Pointer[func([]store.Block) error]
}

func (s *faultyStore) Read(ctx context.Context, log string, from int64, limit int) ([]store.Block, error) {
	blocks, err := s.Store.Read(ctx, log, from, limit)
	if fault := s.fault.Load(); fault != nil {
		err = errors.Join(err, (*fault)(blocks))
	}
	return blocks, err
}

func start(t *testing.T) *rig {
	t.Helper()
	t.Parallel()
	downstream := httptest.NewServer(demo.HelpDesk(deskToken))
	t.Cleanup(downstream.Close)
	r := &rig{t: t, store: &faultyStore{Store: storetest.Open(t)}}
	parts := servertest.Start(
		t,
		core.Options{Store: r.store, PublicURL: "http://127.0.0.1:7420"},
		fmt.Sprintf(supportManifest, downstream.URL),
		salesManifest,
	)
	ctx := t.Context()
	a := parts.Auth
	r.api = New(parts.Core, Options{MaxRequest: maxBody, Version: "test"})
	r.mux = http.NewServeMux()
	r.api.Routes(r.mux)
	server := httptest.NewServer(r.mux)
	t.Cleanup(server.Close)

	admin := must(authtest.AddUser(ctx, a, "ada@example.com", password))
	r.url = server.URL
	r.owner = a.Callers.LocalToken()
	r.admin = r.token(admin, "")
	r.agent = r.token(admin, "triage")
	r.member = r.token(must(authtest.AddUser(ctx, a, "mel@example.com", password)), "")
	return r
}

func (r *rig) token(by *policy.Caller, agent string) string {
	_, secret, err := r.api.auth.Tokens.Create(r.t.Context(), by, auth.TokenRequest{Agent: agent, Audience: auth.API})
	return must(secret, err)
}

type reply struct {
	status int
	header http.Header
	body   string
	// broken is why the body did not arrive whole.
	broken error
}

// do sends a request such as "GET /v1/tokens" with a bearer token.
func (r *rig) do(token, request, body string) reply {
	return r.send(http.Header{"Authorization": {"Bearer " + token}}, request, body)
}

func (r *rig) send(header http.Header, request, body string) reply {
	method, path, _ := strings.Cut(request, " ")
	req := must(http.NewRequestWithContext(r.t.Context(), method, r.url+path, strings.NewReader(body)))
	req.Header = header
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		r.t.Fatal(err)
	}
	defer resp.Body.Close()
	text, err := io.ReadAll(resp.Body)
	got := reply{resp.StatusCode, resp.Header, string(text), err}
	r.holdToDescription(req, body, got)
	return got
}

// get decodes the reply to a request that must succeed.
func get[Out any](r *rig, token, request, body string) (out Out) {
	r.t.Helper()
	got := r.do(token, request, body)
	if err := json.Unmarshal([]byte(got.body), &out); got.status != http.StatusOK || err != nil {
		r.t.Fatalf("%s: %d %s (%v)", request, got.status, got.body, err)
	}
	return out
}

// refused checks that a reply is an error of the documented shape.
func refused(t *testing.T, got reply, status int, code, words string) {
	t.Helper()
	var f Failure
	err := json.Unmarshal([]byte(got.body), &f, json.RejectUnknownMembers(true))
	if err != nil || got.status != status || f.Error.Code != code || !strings.Contains(f.Error.Message, words) ||
		got.header.Get("Content-Type") != "application/json" {
		t.Errorf("got %d %s, want %d %s with %q", got.status, got.body, status, code, words)
	}
}

// connect gives the desk its shared account.
func (r *rig) connect() listing.AccountInfo {
	r.t.Helper()
	return get[listing.AccountInfo](r, r.admin, "POST "+desk+"/accounts", `{"owner":"project","secret":"`+deskToken+`"}`)
}

func equal(t *testing.T, got, want any) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

package broker_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"gatehouse/auth"
	"gatehouse/auth/authtest"
	"gatehouse/broker"
	"gatehouse/internal/audit/query"
	"gatehouse/internal/callstatus"
	"gatehouse/internal/store"
	"gatehouse/internal/store/storetest"
	"gatehouse/internal/wire"
	"gatehouse/policy"
	"gatehouse/policy/manifest"
	"gatehouse/server/gateway/core"
	"gatehouse/server/servertest"
)

// A watchedStore counts the reads of requests and of their calls, and can fail as a store does whose replies are lost.
type watchedStore struct {
	store.Store
	requestReads, callReads atomic.Int64
	// trailUses counts the reads of trails and spending. Each write of those reads too.
	trailUses atomic.Int64
	// lostKind, if it is set, is the kind of record whose next write is made but reported as failed. Deletes fail from then on.
	lostKind atomic.Value
	// down makes deletes and all reads of requests fail.
	down atomic.Bool
}

var errNoReply = errors.New("the store did not reply")

func (s *watchedStore) Get(ctx context.Context, kind, key string) (store.Record, error) {
	if kind == "approval" && s.down.Load() {
		return store.Record{}, errNoReply
	}
	record, err := s.Store.Get(ctx, kind, key)
	switch kind {
	case "approval":
		s.requestReads.Add(1)
	case "approval_call":
		s.callReads.Add(1)
	case "trail", "spending":
		s.trailUses.Add(1)
	}
	return record, err
}

func (s *watchedStore) Put(ctx context.Context, kind string, record store.Record) error {
	err := s.Store.Put(ctx, kind, record)
	if s.lostKind.CompareAndSwap(kind, "") {
		s.down.Store(true)
		return errNoReply
	}
	return err
}

func (s *watchedStore) Delete(ctx context.Context, kind, key string, version int64) error {
	if s.down.Load() {
		return errNoReply
	}
	return s.Store.Delete(ctx, kind, key, version)
}

// A rig is a broker on a real store, called directly, in front of an MCP server whose one tool is a write.
type rig struct {
	servertest.Parts
	t         testing.TB
	store     *watchedStore
	path, url string
	// sent counts the calls that reached the MCP server.
	sent atomic.Int64
	// people and members hold each person as their browser and as their client.
	people, members map[string]*policy.Caller
	made            int
}

func newRig(t testing.TB) *rig { return newRigWith(t, core.Options{}) }

func newRigWith(t testing.TB, opts core.Options) *rig {
	r := &rig{
		t:       t,
		store:   &watchedStore{Store: storetest.Open(t)},
		path:    filepath.Join(t.TempDir(), manifest.FileName),
		people:  map[string]*policy.Caller{},
		members: map[string]*policy.Caller{},
	}
	desk := sdk.NewServer(&sdk.Implementation{Name: "desk"}, nil)
	desk.AddTool(&sdk.Tool{Name: "send", InputSchema: map[string]any{"type": "object"}},
		func(context.Context, *sdk.CallToolRequest) (*sdk.CallToolResult, error) {
			r.sent.Add(1)
			return &sdk.CallToolResult{}, nil
		})
	handler := sdk.NewStreamableHTTPHandler(func(*http.Request) *sdk.Server { return desk }, &sdk.StreamableHTTPOptions{Stateless: true})
	downstream := httptest.NewServer(handler)
	t.Cleanup(downstream.Close)
	r.url = downstream.URL

	opts.Store = r.store
	opts.PublicURL = "http://127.0.0.1"
	opts.Inbox.MaxPending = 100_000
	r.Parts = servertest.Start(t, opts)
	r.load("")
	return r
}

func (r *rig) check(err error) {
	r.t.Helper()
	if err != nil {
		r.t.Fatal(err)
	}
}

// load puts a manifest with these further lines in force. Unless they say otherwise, no rate limit is ever reached.
func (r *rig) load(lines string) {
	if !strings.Contains(lines, "limits:") {
		lines += "\nlimits: [{match: '*', rate: 1000000/s}]"
	}
	text := lines + "\nproject: {name: p}\nconnectors: [{slug: desk, provider: mcp, url: '" + r.url + "'}]"
	r.check(os.WriteFile(r.path, []byte(text), 0o600))
	m, err := manifest.Load(r.path)
	r.check(err)
	r.check(r.Loader.Load(r.t.Context(), m))
}

// member returns the client of the person with this name, whom it adds on first use.
func (r *rig) member(name string) *policy.Caller {
	if r.members[name] != nil {
		return r.members[name]
	}
	person, err := authtest.AddUser(r.t.Context(), r.Auth, name+"@example.com", "correct horse battery staple")
	r.check(err)
	_, secret, err := r.Auth.Tokens.Create(r.t.Context(), person, auth.TokenRequest{Project: "p", Audience: auth.API})
	r.check(err)
	r.people[name] = person
	r.members[name], err = r.Auth.Callers.Authenticate(secret, auth.API)
	r.check(err)
	return r.members[name]
}

func (r *rig) revoke(client *policy.Caller) {
	owner, err := r.Auth.Callers.Authenticate(r.Auth.Callers.LocalToken(), auth.API)
	r.check(err)
	r.check(r.Auth.Tokens.Revoke(r.t.Context(), owner, client.TokenID))
}

// send makes a call that differs from every earlier one.
func (r *rig) send(caller *policy.Caller, text string) *broker.Result {
	r.made++
	args := jsontext.Value(fmt.Sprintf(`{"n":%d,"text":%q}`, r.made, text))
	return r.Broker.Call(r.t.Context(), caller, &broker.Request{Method: wire.CallTool, Action: "desk.send", Args: args})
}

// hold holds n different calls, and returns their ids.
func (r *rig) hold(caller *policy.Caller, n int, text string) (ids []string) {
	for range n {
		held := r.send(caller, text)
		if held.Status != callstatus.PendingApproval {
			r.t.Fatalf("the call was not held: %s", held.Text)
		}
		ids = append(ids, held.ExecutionID)
	}
	return ids
}

// await returns a request's result once it has ended.
func (r *rig) await(caller *policy.Caller, id string) *broker.Result {
	r.t.Helper()
	result, err := r.Broker.Await(r.t.Context(), caller, id, time.Minute)
	r.check(err)
	return result
}

// recorded returns a call's status in the audit log.
func (r *rig) recorded(id string) callstatus.Status {
	story, err := query.NewReader(r.Audit).Story(r.t.Context(), query.Filter{ExecutionID: id})
	r.check(err)
	return story.Call.Status
}

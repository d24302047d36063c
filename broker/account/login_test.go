package account_test

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"gatehouse/broker/account"
	"gatehouse/internal/egress"
	"gatehouse/internal/seal"
	"gatehouse/internal/store"
	"gatehouse/internal/store/storetest"
	"gatehouse/policy/manifest"
	"gatehouse/server/gateway/gatewaytest"
	"gatehouse/tools"
	"gatehouse/tools/oauth"
)

// watched is a store that counts its reads, and whose writes can be made to fail.
type watched struct {
	store.Store
	reads  atomic.Int64
	broken atomic.Bool
}

func (w *watched) Get(ctx context.Context, kind, key string) (store.Record, error) {
	w.reads.Add(1)
	return w.Store.Get(ctx, kind, key)
}

func (w *watched) Put(ctx context.Context, kind string, r store.Record) error {
	if w.broken.Load() {
		return errors.New("the disk is full")
	}
	return w.Store.Put(ctx, kind, r)
}

// A fleet is one account that has signed in, in a store that replicas share.
type fleet struct {
	*testing.T
	store   *watched
	key     *seal.Key
	issuer  *gatewaytest.Issuer
	site    *oauth.ResourceServer
	scope   account.Scope
	stirred atomic.Int64
}

func must[V any](v V, err error) V {
	if err != nil {
		panic(err)
	}
	return v
}

func newFleet(t *testing.T) *fleet {
	f := &fleet{
		T:      t,
		store:  &watched{Store: storetest.Open(t)},
		key:    seal.NewRandom(),
		issuer: gatewaytest.NewIssuer(t),
		scope:  account.Scope{Project: "p", Connector: "c"},
	}
	guard := egress.New(egress.Options{})
	t.Cleanup(guard.Close)
	f.site = &oauth.ResourceServer{
		URL:         f.issuer.URL + "/mcp",
		RedirectURL: gatewaytest.RedirectURI,
		HTTP:        guard.Client(egress.Scope{Declared: []string{f.issuer.URL}}),
		Challenge:   func(context.Context) (oauth.Challenge, error) { return oauth.Challenge{}, nil },
		NewCredential: func(token string) (*tools.Credential, error) {
			return account.Secret{Value: token}.Credential(&manifest.Connector{})
		},
	}
	return f
}

func (f *fleet) book() *account.Book {
	book := must(account.Open(f.Context(), f.store, f.key, func() { f.stirred.Add(1) }))
	f.Cleanup(book.Close)
	return book
}

// signIn stores a login, as adjust leaves it.
func (f *fleet) signIn(adjust func(*oauth.Login)) *account.Account {
	ctx := f.Context()
	flows := oauth.NewFlows(f.store, f.key)
	link := must(flows.Begin(ctx, f.site, oauth.BeginOptions{}))
	answer := must(url.Parse(gatewaytest.Do(f, must(http.NewRequest(http.MethodGet, link, nil))).Header.Get("Location"))).Query()
	login := must(flows.Finish(ctx, f.site, must(flows.Resume(ctx, f.site, "", answer)), answer))
	adjust(login)
	return must(f.book().Connect(ctx, f.scope, account.Connection{Label: "work", Secret: account.Secret{Login: login}}))
}

// replica shares nothing with the others but the store.
func (f *fleet) replica() *oauth.Source {
	book := f.book()
	a := book.In(f.scope)[0]
	return must(oauth.NewFlows(f.store, f.key).Source(f.site, must(book.Secret(a)).Login, book.Keeper(f.scope, a)))
}

func (f *fleet) saved() (*account.Account, *oauth.Login) {
	book := f.book()
	a := book.In(f.scope)[0]
	return a, must(book.Secret(a)).Login
}

func (f *fleet) wantRefreshes(n int) {
	f.Helper()
	if got := len(f.issuer.Saw("/token")) - 1; got != n {
		f.Errorf("%d refreshes, want %d", got, n)
	}
}

func expired(l *oauth.Login) {
	l.RenewAt = time.Now()
	l.Expires = time.Now()
}

func TestFiftyCallsOnTwoReplicasRefreshOnce(t *testing.T) {
	f := newFleet(t)
	connected := f.signIn(expired)
	replicas := []*oauth.Source{f.replica(), f.replica()}
	reader := f.book()
	f.stirred.Store(0)
	var calls sync.WaitGroup
	for i := range 50 {
		calls.Go(func() {
			credential, err := replicas[i%2].Credential(t.Context())
			if err != nil {
				t.Error(err)
				return
			}
			_, saved := f.saved()
			if credential.Value != "Bearer "+saved.AccessToken || saved.Serial != 2 {
				t.Errorf("a token was handed out that is not the saved one, number %d", saved.Serial)
			}
		})
	}
	calls.Wait()
	f.wantRefreshes(1)
	if reader.In(f.scope)[0].Revision != connected.Revision || f.stirred.Load() != 0 {
		t.Error("a refresh counted as a change to the account")
	}
	before := f.store.reads.Load()
	must(replicas[0].Credential(t.Context()))
	if f.store.reads.Load() != before {
		t.Error("a live token took a read from the store")
	}
}

func TestATokenThatCannotBeSavedIsNeitherUsedNorLost(t *testing.T) {
	f := newFleet(t)
	f.signIn(expired)
	source := f.replica()
	f.issuer.Set(gatewaytest.Quirks{Reshape: func(map[string]any) { f.store.broken.Store(true) }})
	if _, err := source.Credential(t.Context()); err == nil || errors.Is(err, tools.ErrUnauthorized) {
		t.Fatalf("with the store down, the error is %v", err)
	}
	f.store.broken.Store(false)
	credential := must(source.Credential(t.Context()))
	if _, saved := f.saved(); credential.Value != "Bearer "+saved.AccessToken {
		t.Error("the token is not the saved one")
	}
	f.wantRefreshes(1)
}

func TestAFailedSaveIsRetriedWithoutACall(t *testing.T) {
	f := newFleet(t)
	f.signIn(expired)
	f.issuer.Set(gatewaytest.Quirks{Reshape: func(map[string]any) { f.store.broken.Store(true) }})
	if _, err := f.replica().Credential(t.Context()); err == nil {
		t.Fatal("a token was used that is not saved")
	}
	tried := f.store.reads.Load()
	gatewaytest.Eventually(t, "a retry that fails too", func() bool { return f.store.reads.Load() > tried+1 })
	f.store.broken.Store(false)
	credential := must(f.replica().Credential(t.Context()))
	if a, saved := f.saved(); credential.Value != "Bearer "+saved.AccessToken || a.Lapsed != "" {
		t.Errorf("another replica did not get the saved token, or the account lapsed: %q", a.Lapsed)
	}
	f.wantRefreshes(1)
}

func TestACallerThatLeavesDoesNotLoseTheRefresh(t *testing.T) {
	f := newFleet(t)
	f.signIn(expired)
	ctx, leave := context.WithCancel(t.Context())
	defer leave()
	f.issuer.Set(gatewaytest.Quirks{Reshape: func(map[string]any) { leave() }})
	must(f.replica().Credential(ctx))
	if _, saved := f.saved(); saved.Serial != 2 {
		t.Error("the new tokens were not saved")
	}
}

func TestADeadReplicasLeaseRunsOut(t *testing.T) {
	f := newFleet(t)
	lease := time.Now().Add(200 * time.Millisecond)
	f.signIn(func(l *oauth.Login) { expired(l); l.Lease = lease })
	must(f.replica().Credential(t.Context()))
	if time.Now().Before(lease) {
		t.Error("the lease was not honoured")
	}
	f.wantRefreshes(1)
}

func TestTokensOfAReplicaThatWasTakenForDeadUndoTheLapse(t *testing.T) {
	f := newFleet(t)
	f.signIn(expired)
	book := f.book()
	a := book.In(f.scope)[0]
	keep := book.Keeper(f.scope, a)
	var cutOff atomic.Bool
	source := must(oauth.NewFlows(f.store, f.key).Source(f.site, must(book.Secret(a)).Login,
		func(ctx context.Context, change func(*oauth.Login) error) error {
			if cutOff.Load() {
				return errors.New("the store cannot be reached")
			}
			return keep(ctx, change)
		}))
	f.issuer.Set(gatewaytest.Quirks{Reshape: func(map[string]any) { cutOff.Store(true) }})
	if _, err := source.Credential(t.Context()); err == nil {
		t.Fatal("a token was used that is not saved")
	}
	if _, err := f.replica().Credential(t.Context()); !errors.Is(err, tools.ErrUnauthorized) {
		t.Fatalf("with the spent refresh token, the error is %v", err)
	}
	cutOff.Store(false)
	gatewaytest.Eventually(t, "the lapse to end", func() bool { return book.In(f.scope)[0].Lapsed == "" })
	must(f.replica().Credential(t.Context()))
}

func TestAnEarlyRefreshThatFailsLeavesTheTokenInUse(t *testing.T) {
	f := newFleet(t)
	f.signIn(func(l *oauth.Login) { l.RenewAt = time.Now() })
	f.issuer.Set(gatewaytest.Quirks{Refuse: func(url.Values) (int, string) { return http.StatusBadGateway, "<html>" }})
	credential := must(f.replica().Credential(t.Context()))
	if a, saved := f.saved(); credential.Value != "Bearer "+saved.AccessToken || a.Lapsed != "" || !saved.Lease.IsZero() {
		t.Errorf("the login was left lapsed (%q), leased or unused", a.Lapsed)
	}
	f.wantRefreshes(1)
}

func TestNoExpiresInMeansNoExpiry(t *testing.T) {
	f := newFleet(t)
	f.issuer.Set(gatewaytest.Quirks{Reshape: func(reply map[string]any) { delete(reply, "expires_in") }})
	f.signIn(func(l *oauth.Login) {
		if !l.RenewAt.IsZero() || !l.Expires.IsZero() {
			t.Errorf("the token is renewed at %v and ends at %v", l.RenewAt, l.Expires)
		}
	})
	must(f.replica().Credential(t.Context()))
	f.wantRefreshes(0)
}

func TestAnExpiredLoginWithNoRefreshTokenLapses(t *testing.T) {
	f := newFleet(t)
	f.signIn(func(l *oauth.Login) { expired(l); l.RefreshToken = "" })
	_, err := f.replica().Credential(t.Context())
	if a, _ := f.saved(); !errors.Is(err, tools.ErrUnauthorized) || a.Lapsed == "" {
		t.Errorf("the error is %v, and the account has lapsed with %q", err, a.Lapsed)
	}
}

func TestARefreshNeverOverwritesAReconnection(t *testing.T) {
	f := newFleet(t)
	f.signIn(expired)
	old := f.replica()
	f.signIn(expired)
	if _, err := old.Credential(t.Context()); !errors.Is(err, tools.ErrWithdrawn) {
		t.Errorf("the error is %v", err)
	}
}

func TestTheManifestsSecretNeverGoesToAFormerIssuer(t *testing.T) {
	t.Setenv("APP_SECRET", gatewaytest.IssuerSecret)
	successor := gatewaytest.NewIssuer(t).URL
	for name, tc := range map[string]struct {
		edit      func(o *manifest.OAuth, own string)
		refreshes int
	}{
		"the same issuer":        {func(o *manifest.OAuth, own string) { o.Issuer = own + "/" }, 1},
		"the same endpoint":      {func(o *manifest.OAuth, own string) { o.TokenEndpoint = own + "/token" }, 1},
		"another issuer":         {func(o *manifest.OAuth, _ string) { o.Issuer = successor }, 0},
		"another token endpoint": {func(o *manifest.OAuth, _ string) { o.TokenEndpoint = successor + "/token" }, 0},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFleet(t)
			f.site.Settings = manifest.OAuth{ClientID: "app", ClientSecretEnv: "APP_SECRET"}
			f.signIn(expired)
			tc.edit(&f.site.Settings, f.issuer.URL)
			_, err := f.replica().Credential(t.Context())
			f.wantRefreshes(tc.refreshes)
			_, login := f.saved()
			unrevoked := login.Revoke(t.Context(), f.site)
			if moved := tc.refreshes == 0; errors.Is(err, tools.ErrUnauthorized) != moved || (unrevoked != nil) != moved {
				t.Errorf("the refresh gave %v, and the revocation %v", err, unrevoked)
			}
		})
	}
}

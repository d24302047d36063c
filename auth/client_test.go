package auth_test

import (
	"cmp"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"gatehouse/auth"
)

func TestRealClientsRedirectsRegisterAndSignIn(t *testing.T) {
	s := start(t)
	for name, tt := range map[string]struct{ registers, uses []string }{
		"claude.ai":   {registers: []string{"https://claude.ai/api/mcp/auth_callback", "https://claude.com/api/mcp/auth_callback"}},
		"Claude Code": {[]string{"http://localhost/callback", "http://127.0.0.1/callback"}, []string{"http://localhost:51004/callback", "http://127.0.0.1:9/callback"}},
		"Cursor":      {registers: []string{"cursor://anysphere.cursor-mcp/oauth/callback", "https://www.cursor.com/agents/mcp/oauth/callback", "http://localhost:8787/callback"}},
		"Codex":       {[]string{"http://127.0.0.1:1455/callback"}, []string{"http://127.0.0.1:60123/callback"}},
		"VS Code":     {[]string{"http://127.0.0.1:33418/", "https://vscode.dev/redirect"}, []string{"http://127.0.0.1:59656/", "http://127.0.0.1:33418"}},
		"ChatGPT":     {registers: []string{"https://chatgpt.com/connector_platform_oauth_redirect"}},
	} {
		id := s.register(tt.registers...).get("client_id")
		if len(tt.registers) == 1 && len(id) > 255 {
			t.Errorf("%s: the client id has %d characters", name, len(id))
		}
		for _, redirect := range append(tt.uses, tt.registers...) {
			form := codeForm(id, s.consent(authorizeQuery(id, redirect), s.owner(), auth.Choice{}))
			form.Set("redirect_uri", redirect)
			s.wantUsable(s.token(form), true)
		}
	}
}

func TestOnlyLoopbackRedirectsMatchOnAnotherPort(t *testing.T) {
	s := start(t)
	id := s.register("https://app.example/cb", "cursor://app/cb", "http://localhost:1/cb").get("client_id")
	for _, redirect := range []string{
		"", "https://app.example:8443/cb", "https://app.example:443/cb", "https://app.example/cb/", "https://app.example/cb?x=1", "https://APP.example/cb",
		"cursor://app:1/cb", "http://localhost:2/other", "http://localhost:2/cb?x=1", "https://localhost:1/cb", "http://localhost.evil.example:1/cb",
	} {
		_, err := s.parse(authorizeQuery(id, redirect))
		wantRefusal(t, err, http.StatusBadRequest, "redirect_uri")
	}
}

func TestDangerousRedirectsDoNotRegister(t *testing.T) {
	s := start(t)
	for _, uri := range []string{
		"http://127.0.0.1:9/approvals/cb", "http://localhost/x/%2e%2e/oauth/authorize",
		"javascript:alert(1)", "JavaScript://x/%0aalert(1)", "data:text/html,x", "file:///etc/passwd", "http://app.example/cb",
		"http://127.0.0.1@app.example/", "https://app.example/#x", "/relative", "https:///cb", "https://аpp.example/", "",
	} {
		wantError(t, s.register(callback, uri), http.StatusBadRequest, "invalid_redirect_uri")
	}
	wantError(t, s.register(), http.StatusBadRequest, "invalid_redirect_uri")
	long := "https://app.example/" + strings.Repeat("a", 1000)
	wantError(t, s.register(long, long, long, long), http.StatusBadRequest, "invalid_redirect_uri")
}

func TestMalformedRegistrationsAreRefused(t *testing.T) {
	s := start(t)
	for _, body := range []string{"", "{", "[]", `{"redirect_uris":"x"}`, `{"redirect_uris":[],"redirect_uris":[]}`, `{"x":"` + strings.Repeat("a", 65<<10) + `"}`} {
		wantError(t, s.registerJSON(body), http.StatusBadRequest, "invalid_client_metadata")
	}
}

func TestGrantsScopesAndAuthMethodsThatWeLackAreIgnored(t *testing.T) {
	s := start(t)
	got := s.registerJSON(
		`{"redirect_uris":["` + callback + `"],"scope":"openid claudeai","token_endpoint_auth_method":"private_key_jwt","client_uri":null,
		"grant_types":["authorization_code","urn:ietf:params:oauth:grant-type:device_code"],"response_types":["code","token"]}`,
	)
	if got.status != http.StatusCreated || got.get("token_endpoint_auth_method") != "none" ||
		fmt.Sprint(got.body["grant_types"]) != "[authorization_code refresh_token]" {
		t.Fatalf("got %d %v", got.status, got.body)
	}
	query := authorizeQuery(got.get("client_id"), callback)
	query.Set("scope", "openid offline_access")
	s.wantUsable(s.token(codeForm(got.get("client_id"), s.consent(query, s.owner(), auth.Choice{}))), true)
}

func TestConfidentialClientsMustSendTheirSecret(t *testing.T) {
	s := start(t)
	for _, method := range []string{"client_secret_basic", "client_secret_post"} {
		registered := s.registerJSON(`{"redirect_uris":["` + callback + `"],"token_endpoint_auth_method":"` + method + `"}`)
		id := registered.get("client_id")
		form := s.code(id)
		with := func(secret string) reply {
			if method == "client_secret_post" {
				form.Set("client_secret", secret)
				return s.token(form)
			}
			form.Del("client_id")
			req := s.formRequest("/oauth/token", form)
			req.SetBasicAuth(url.QueryEscape(id), secret)
			return s.do(req)
		}
		wantError(t, with(""), http.StatusUnauthorized, "invalid_client")
		wantError(t, with("wrong"), http.StatusUnauthorized, "invalid_client")
		s.wantUsable(with(registered.get("client_secret")), true)
	}
}

func TestRegistrationsCodesAndTokensSurviveARestart(t *testing.T) {
	s := start(t)
	fresh := s.newClient()
	id := s.newClient()
	tokens := s.connect(id)
	code := s.code(id)
	s.restart()
	s.connect(fresh)
	s.wantUsable(tokens, true)
	s.wantUsable(s.refresh(id, tokens), true)
	s.wantUsable(s.token(code), true)
}

func TestOnlyRegistrationsThatNobodyConsentedToExpire(t *testing.T) {
	inFakeTime(t, func(t *testing.T, s *server) {
		unused := s.newClient()
		used := s.newClient()
		s.connect(used)
		s.skip(8 * 24 * time.Hour)
		s.connect(used)
		_, err := s.parse(authorizeQuery(unused, callback))
		wantRefusal(t, err, http.StatusBadRequest, "add it again")
	})
}

func TestARegistrationFloodIsThrottledAndLocksNobodyOut(t *testing.T) {
	inFakeTime(t, func(t *testing.T, s *server) {
		before := s.newClient()
		from := func(addr string) reply {
			req := s.request(http.MethodPost, "/oauth/register", "application/json", `{"redirect_uris":["`+callback+`"]}`)
			req.RemoteAddr = addr
			return s.do(req)
		}
		for i := range 600 {
			if got := from(fmt.Sprintf("[2001:db8::%x]:1", i)); got.status != http.StatusCreated {
				t.Fatalf("registration %d got %d", i, got.status)
			}
		}
		wantError(t, from("[2001:db8::ffff]:1"), http.StatusTooManyRequests, "temporarily_unavailable")
		s.connect(before)
		s.connect(from("192.0.2.1:1").get("client_id"))
		time.Sleep(time.Second)
		s.connect(from("[2001:db8::ffff]:1").get("client_id"))
	})
}

func TestRequestsWithoutATokenAreLimitedPerAddress(t *testing.T) {
	inFakeTime(t, func(t *testing.T, s *server) {
		tokens := s.connect(s.newClient())
		req := s.request(http.MethodGet, "/", "", "")
		for range 6000 {
			_ = s.Anonymous.Admit(req)
		}
		for _, path := range []string{resourceMetadata, "/v1/mcp"} {
			wantError(t, s.get(path), http.StatusTooManyRequests, "temporarily_unavailable")
		}
		s.wantUsable(tokens, true)
	})
}

func document(id, extra string) string {
	return `{"client_id":"` + id + `","client_name":"Claude Code","redirect_uris":["http://localhost/callback"]` + extra + `}`
}

func TestAClientSignsInWithAMetadataDocument(t *testing.T) {
	s := start(t)
	publisher := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		// ChatGPT's document prefers a method that we lack.
		fmt.Fprint(w, document("https://"+r.Host+"/client.json", `,"token_endpoint_auth_method":"private_key_jwt"`))
	}))
	defer publisher.Close()
	s.fetch.Transport = publisher.Client().Transport
	id := publisher.URL + "/client.json"
	if a := must(s.parse(authorizeQuery(id, callback))); a.ClientName != "Claude Code" || "https://"+a.Publisher != publisher.URL {
		t.Errorf("got %+v", a)
	}
	tokens := s.connect(id)
	publisher.Close()
	s.restart()
	s.wantUsable(s.refresh(id, tokens), true)
}

func TestGoodMetadataDocumentsAreCachedForTheirMaxAge(t *testing.T) {
	inFakeTime(t, func(t *testing.T, s *server) {
		const id = "https://app.example/client.json"
		var fetches atomic.Int32
		s.fetch.Transport = direct{http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Cache-Control", "public, max-age=600")
			if fetches.Add(1) > 1 {
				fmt.Fprint(w, document(id, ""))
			}
		})}
		_, err := s.parse(authorizeQuery(id, callback))
		wantRefusal(t, err, http.StatusBadRequest, "not a JSON object")
		for _, want := range []int32{2, 2, 3} {
			must(s.parse(authorizeQuery(id, callback)))
			if got := fetches.Load(); got != want {
				t.Errorf("%d fetches, want %d", got, want)
			}
			time.Sleep(6 * time.Minute)
		}
	})
}

func TestBadMetadataDocumentsAreRefused(t *testing.T) {
	inFakeTime(t, func(t *testing.T, s *server) {
		const id = "https://app.example/client.json"
		for _, tt := range []struct {
			id, body string
			status   int
			hangs    bool
			want     string
		}{
			{body: document("https://other.example/client.json", ""), want: "not its own address"},
			{body: document(id, `,"x":"`+strings.Repeat("a", 17<<10)+`"`), want: "16 KiB"},
			{body: `{"client_id":"` + id + `"}`, want: "no redirect_uris"},
			{body: `{"client_id":"` + id + `","redirect_uris":["javascript://x"]}`, status: 404, want: "HTTP 404"},
			{hangs: true, want: "within 5s"},
			{id: "http://app.example/client.json", want: "https URL"},
			{id: "https://app.example", want: "https URL"},
			{id: "https://app.example/a/../client.json", want: "https URL"},
			{body: `{"client_id":"` + id + `","redirect_uris":["javascript://x"]}`, want: "redirect_uri"},
		} {
			s.fetch.Transport = direct{http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				if tt.hangs {
					<-r.Context().Done()
				}
				w.WriteHeader(cmp.Or(tt.status, http.StatusOK))
				fmt.Fprint(w, tt.body)
			})}
			_, err := s.parse(authorizeQuery(cmp.Or(tt.id, id), ""))
			wantRefusal(t, err, http.StatusBadRequest, tt.want)
		}
	})
}

package conformance

import (
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"gatehouse/conformance/harness"
)

const (
	fetchEmails = "gmail__fetch_emails"
	sendEmail   = "gmail__send_email"
)

func eachVendor(t *testing.T, test func(*testing.T, *vendor)) {
	t.Parallel()
	for _, provider := range []string{"composio", "pipedream"} {
		t.Run(provider, func(t *testing.T) {
			t.Parallel()
			test(t, newVendor(t, provider))
		})
	}
}

// gateway has not been started. It can reach no vendor but this one's stand-in.
func (v *vendor) gateway(t *testing.T, manifest string) *harness.Gateway {
	g := harness.New(t, strings.ReplaceAll(manifest, "VENDOR", v.provider))
	g.Env = append(g.Env, v.env...)
	return g
}

func (v *vendor) keyVariable() string { return strings.Split(v.env[0], "=")[0] }

const hostedManifest = `
policies:
  - {match: gmail.send_email, conditions: [{arg: to, match: "*@corp.test"}], action: always_run}
  - {match: "gmail.delete_*", action: block}
connectors:
  - {slug: gmail, provider: VENDOR, app: gmail}
  - {slug: news, provider: VENDOR, app: news}
`

type hostedScene struct {
	*harness.Gateway
	vendor *vendor
	owner  *harness.Person
	client *harness.Client
	// page connects gmail.
	page string
}

func TestHostedAppIsGoverned(t *testing.T) {
	eachVendor(t, func(t *testing.T, v *vendor) {
		g := v.gateway(t, hostedManifest).Start()
		s := &hostedScene{Gateway: g, vendor: v, owner: g.Owner()}
		s.client = g.Connect(s.owner.Token(), harness.Modern)
		s.client.Call("news__top_stories", `{}`).Is("ok")
		equal(t, "the account of an app with no sign-in", v.last().account, "")
		s.page = s.client.Call(fetchEmails, `{}`).Is("denied", "connector_not_connected").ConnectURL
		harness.Contains(t, s.client.Call("connect_connector", `{"connector": "gmail"}`).Text, s.page)
		for _, step := range []func(*testing.T){s.connects, s.lists, s.keepsRules, s.survivesFaults, s.reconnects, s.losesItsKey} {
			step(t)
		}
		lacks(t, "the log", g.Output(), vendorKey)
	})
}

func (s *hostedScene) connects(t *testing.T) {
	form := s.owner.Open(s.page)
	equal(t, "the page takes a typed secret", form.Has("secret"), false)
	harness.Contains(t, form.Submit("way", "secret", "secret", "acct_1").Text, "takes no credential here")

	// A return that only claims success is not believed, and leaves nothing at the vendor.
	link := s.owner.Open(s.page).Submit("way", "oauth").Header.Get("Location")
	id := strings.Split(filepath.Base(link), "?")[0]
	begun, _ := s.vendor.account(id)
	harness.Contains(t, s.owner.Look(begun.back+"&status=success&connected_account_id="+id).Text, "Could not connect gmail")
	_, left := s.vendor.account(id)
	equal(t, "the unfinished account is left at the vendor", left, false)

	ana := s.AddPerson("ana@example.com")
	back := s.owner.Open(s.page).Submit("way", "oauth").Authorize()
	harness.Contains(t, ana.Look(back).Text, "begun in another browser")
	harness.Contains(t, s.owner.Look(back).Text, "gmail is connected")
	harness.Contains(t, s.owner.Look(back).Text, "has been used")

	hers := s.Connect(ana.Token(), harness.Legacy)
	ownerCall := s.client.Call(fetchEmails, `{}`).Is("ok")
	owners := s.vendor.last()
	hers.Call(fetchEmails, `{}`).Is("denied", "connector_not_connected")
	// The owner's account in her return's query changes nothing.
	back = ana.Open(s.page).Submit("way", "oauth").Authorize()
	harness.Contains(t, ana.Look(back[:strings.LastIndex(back, "=")+1]+owners.account).Text, "gmail is connected")
	hers.Call(fetchEmails, `{"gatehouse_account": "`+ownerCall.Account.ConnectionID+`"}`).Is("denied", "connector_not_connected")
	hers.Call(fetchEmails, `{"user_id": "`+owners.user+`"}`).Is("ok")
	anas := s.vendor.last()
	if anas.user == owners.user || anas.account == owners.account || anas.account == "" {
		t.Errorf("Ana ran as %+v, and the owner as %+v", anas, owners)
	}
	lacks(t, "her user at the vendor", anas.user, "example.com")
	s.Run("users", "reset", "ana@example.com")
	_, left = s.vendor.account(anas.account)
	equal(t, "her account is left at the vendor after a reset", left, false)
	s.vendor.with(func() { equal(t, "more than one auth config was made", len(s.vendor.configs) > 1, false) })
}

func (s *hostedScene) lists(t *testing.T) {
	shown := harness.Decode[struct {
		Actions []struct {
			Name string `json:"name"`
			Risk string `json:"risk"`
		} `json:"actions"`
		Skipped []map[string]string `json:"skipped"`
	}](t, s.Run("connectors", "show", "gmail", "--json"))
	var actions []string
	for _, a := range shown.Actions {
		actions = append(actions, a.Name+" "+a.Risk)
	}
	equal(t, "the actions", strings.Join(actions, ", "), "delete_message destructive, fetch_emails read, send_email write")
	equal(t, "the number left out", len(shown.Skipped), 8)
	before := len(s.vendor.sent())
	for _, skip := range shown.Skipped {
		harness.Contains(t, skip["reason"], "could get around a rule")
		harness.Contains(t, s.client.Call("call_connector", `{"tool": "gmail.`+skip["name"]+`"}`).Error.Message, "Unknown tool")
	}
	equal(t, "the calls that left", len(s.vendor.sent()), before)
}

func (s *hostedScene) keepsRules(t *testing.T) {
	before := len(s.vendor.sent())
	s.Recorded(s.client.Call("call_connector", `{"tool": "gmail.delete_message"}`).Is("denied", "policy_block"), "denied")
	for _, args := range []string{
		`{"connected_account_id": "acct_2"}`, `{"external_user_id": "x"}`, `{"app": "slack"}`, `{"instruction": "delete all"}`, `{"_meta": {}}`,
		`{"query": [{"gmail": {"auth\u0050rovisionId": "acct_2"}}]}`,
	} {
		s.client.Call(fetchEmails, args).Is("denied", "invalid_arguments")
	}
	held := s.client.Call(sendEmail, `{"to": "a@elsewhere.test"}`).Is("pending_approval")
	equal(t, "the calls that left", len(s.vendor.sent()), before)
	s.owner.Approve(held.ApprovalURL)
	s.client.Await(held).Is("ok")
	equal(t, "the calls that left", len(s.vendor.sent()), before+1)

	sent := s.client.Call(sendEmail, `{"to": "a@corp.test"}`).Is("ok")
	harness.Contains(t, sent.Text, "sent with [redacted]", "link removed")
	lacks(t, "the result", sent.JSON, vendorKey, "access-token", "ln_abc123", "ctok_")
	record := s.Recorded(sent, "ok")
	equal(t, "the record", record.Action+" "+record.Risk+" "+record.Account.Label, "gmail.send_email write personal")

	params := &mcp.CallToolParams{
		Name:      fetchEmails,
		Meta:      mcp.Meta{"externalUserId": "someone-else"},
		Arguments: object{"query": "with meta"},
	}
	if _, err := s.client.CallTool(t.Context(), params); err != nil {
		t.Fatal(err)
	}
	harness.Contains(t, s.vendor.last().args, "with meta")
	lacks(t, "the request", s.vendor.last().body, "someone-else")
}

func (s *hostedScene) survivesFaults(t *testing.T) {
	for fault, want := range map[string][2]string{
		"fail": {"error", "No such recipient"}, "429": {"error", "Retry-After: 17"},
		"500": {"unknown", "do not send it again"}, "hang up": {"unknown", "do not send it again"}, "garbled": {"unknown", "do not send it again"},
	} {
		before := len(s.vendor.sent())
		result := s.client.Call(sendEmail, `{"to": "a@corp.test", "fault": "`+fault+`"}`).Is(want[0])
		harness.Contains(t, result.Text, want[1])
		equal(t, "the sendings after "+fault, len(s.vendor.sent()), before+1)
	}
	if s.vendor.provider == "pipedream" {
		refusal := s.client.Call(fetchEmails, `{"fault": "elicit"}`).Error
		harness.Contains(t, refusal.Message, "link removed")
		lacks(t, "the error", refusal.Message+string(refusal.Data), "ctok_")
		s.vendor.with(func() { s.vendor.token = "" })
		s.client.Call(fetchEmails, `{}`).Is("ok")
	}
}

func (s *hostedScene) reconnects(t *testing.T) {
	ours := s.client.Call(fetchEmails, `{}`).Is("ok").Account
	old := s.vendor.last()
	s.vendor.with(func() { s.vendor.accounts[old.account].ended = true })
	lapsed := s.client.Call(sendEmail, `{"to": "a@corp.test"}`).Is("denied", "connector_not_connected")
	equal(t, "the link", lapsed.ConnectURL, s.page+"?account="+ours.ConnectionID)
	lacks(t, "the refusal", lapsed.JSON, "ctok_")
	harness.Contains(t, s.owner.Login(lapsed.ConnectURL).Text, "gmail is connected")
	equal(t, "the account", s.client.Call(fetchEmails, `{}`).Is("ok").Account, ours)
	s.Run("connectors", "connections", "revoke", ours.ConnectionID)
	for _, id := range []string{old.account, s.vendor.last().account} {
		_, left := s.vendor.account(id)
		equal(t, id+" is left at the vendor", left, false)
	}
	s.client.Call(fetchEmails, `{}`).Is("denied", "connector_not_connected")
	harness.Contains(t, s.owner.Login(s.page).Text, "gmail is connected")
}

func (s *hostedScene) losesItsKey(t *testing.T) {
	s.vendor.with(func() {
		s.vendor.key = "another-key"
		s.vendor.token = ""
	})
	refused := s.client.Call(sendEmail, `{"to": "a@corp.test"}`).Is("error", "connector_unavailable")
	harness.Contains(t, refused.Text, "did not accept the project's keys", s.vendor.keyVariable())
	lacks(t, "the refusal", refused.JSON, vendorKey)
	harness.Eventually(t, "the connector is listed as unavailable", func() bool {
		return slices.ContainsFunc(strings.Split(s.Run("connectors", "ls"), "\n"), func(line string) bool {
			return strings.HasPrefix(line, "gmail") && strings.Contains(line, "unavailable")
		})
	})
	harness.Contains(t, s.Run("check"), "gmail were not compared", s.vendor.keyVariable())
}

func TestHostedAppWithoutAGoodKeyIsUnavailable(t *testing.T) {
	eachVendor(t, func(t *testing.T, v *vendor) {
		key := map[string]string{"composio": "api_key_env", "pipedream": "client_secret_env"}[v.provider]
		g := v.gateway(t, `connectors:
  - {slug: unset, provider: VENDOR, app: gmail, `+key+`: UNSET_KEY}
  - {slug: wrong, provider: VENDOR, app: gmail, `+key+`: WRONG_KEY}
  - {slug: unknown, provider: VENDOR, app: gmial}`)
		g.Env = append(g.Env, "UNSET_KEY=", "WRONG_KEY=not-the-right-key")
		checked := g.Run("check")
		client := g.Start().Connect(g.Owner().Token(), harness.Modern)
		for slug, cause := range map[string]string{"unset": "UNSET_KEY is not set", "wrong": "WRONG_KEY", "unknown": `has no app "gmial"`} {
			called := client.Call(slug+"__fetch_emails", `{}`).Is("error", "connector_unavailable").Text
			for _, text := range []string{checked, called, g.Run("connectors", "ls")} {
				harness.Contains(t, text, cause)
				lacks(t, "what is said", text, "not-the-right-key")
			}
		}
	})
}

func TestHostedAppIsAdded(t *testing.T) {
	eachVendor(t, func(t *testing.T, v *vendor) {
		g := v.gateway(t, "connectors: []\n")
		written := func() string {
			text, err := os.ReadFile(filepath.Join(g.Dir, "gatehouse.yaml"))
			if err != nil {
				t.Fatal(err)
			}
			return string(text)
		}
		refuses := func(why string, args ...string) {
			t.Helper()
			before := written()
			add := g.Command(append([]string{"connectors", "add", "--provider", v.provider}, args...)...)
			equal(t, "it succeeded", add.Wait() == 0, false)
			harness.Contains(t, add.Output(), why)
			equal(t, "the manifest", written(), before)
		}
		refuses(`has no app "gmial"`, "gmial")
		refuses("takes no transport or base URL", "gmail", "--base-url", v.url)
		harness.Contains(t, g.Run("connectors", "add", "gmail", "--provider", v.provider), "send_email", "connectors connect gmail")
		harness.Contains(t, written(), "provider: "+v.provider, "app: gmail", "require_approval")
		refuses("already there", "gmail")
		harness.Contains(t, g.Run("connectors", "add", "news", "--provider", v.provider, "--json"), `"ready"`)
		v.with(func() {
			v.key = "another-key"
			v.token = ""
		})
		refuses(v.keyVariable(), "slack")
	})
}

func TestHostedManifestCannotRedirectTheKey(t *testing.T) {
	eachVendor(t, func(t *testing.T, v *vendor) {
		for _, keys := range []string{"base_url: " + v.url, "url: " + v.url, "headers: {X-Pd-App-Slug: slack}", "auth: {type: none}", "api_key: x"} {
			check := v.gateway(t, "connectors: [{slug: a, provider: VENDOR, app: gmail, "+keys+"}]").Command("check", "--offline")
			equal(t, keys+" is taken", check.Wait() == 0, false)
			harness.Contains(t, check.Output(), strings.Split(keys, ":")[0])
		}
	})
}

func TestComposioAuthConfigIsChosen(t *testing.T) {
	t.Parallel()
	v := newVendor(t, "composio")
	g := v.gateway(t, `connectors:
  - {slug: open, provider: composio, app: gmail}
  - {slug: named, provider: composio, app: gmail, auth_config: ac_b}
  - {slug: keyed, provider: composio, app: keyed}`).Start()
	owner := g.Owner()
	begin := func(slug string) *harness.Page {
		return owner.Open(g.URL+"/connect/default/"+slug).Submit("way", "oauth")
	}
	harness.Contains(t, begin("keyed").Header.Get("Location"), v.url)
	v.with(func() {
		for _, id := range []string{"ac_a", "ac_b"} {
			v.configs = append(v.configs, object{"id": id, "name": id, "status": "ENABLED", "toolkit": object{"slug": "gmail"}})
		}
	})
	harness.Contains(t, begin("open").Text, "has 2 auth configs", "auth_config")
	harness.Contains(t, owner.Look(begin("named").Authorize()).Text, "named is connected")
}

func TestPipedreamLinkForAnotherAppIsRefused(t *testing.T) {
	t.Parallel()
	g := newVendor(t, "pipedream").gateway(t, hostedManifest).Start()
	owner := g.Owner()
	link := owner.Open(g.URL+"/connect/default/gmail").Submit("way", "oauth").Header.Get("Location")
	back := harness.Do(
		t,
		harness.NewRequest(t, http.MethodGet, strings.Replace(link, "app=gmail", "app=slack", 1), ""),
	).Header.Get(
		"Location",
	)
	harness.Contains(t, owner.Look(back).Text, "Could not connect gmail")
}

package hostedtest

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"gatehouse/internal/rawjson"
	"gatehouse/server/gateway/gatewaytest"
)

// RunContract runs the tests that hold for every vendor, each with a stand-in of its own.
func RunContract(t *testing.T, provider string) {
	for name, test := range map[string]func(*testing.T, *Vendor){
		"an app is governed":                       appIsGoverned,
		"an app without a good key is unavailable": appWithoutAGoodKeyIsUnavailable,
		"a manifest cannot redirect the key":       manifestCannotRedirectTheKey,
		"a second account leaves the first":        secondAccountLeavesTheFirst,
	} {
		t.Run(name, func(t *testing.T) { test(t, NewVendor(t, provider)) })
	}
}

const (
	fetchEmails = "gmail__fetch_emails"
	sendEmail   = "gmail__send_email"
)

// Manifest has both apps, with rules on gmail. It is for [Vendor.Fill].
const Manifest = `
policies:
  - {match: gmail.send_email, conditions: [{arg: to, match: "*@corp.test"}], action: always_run}
  - {match: "gmail.delete_*", action: block}
connectors:
  - {slug: gmail, provider: VENDOR, app: gmail}
  - {slug: news, provider: VENDOR, app: news}
`

type scene struct {
	*gatewaytest.Gateway
	vendor *Vendor
	owner  *gatewaytest.Person
	client *gatewaytest.Client
	// page connects gmail.
	page string
}

func appIsGoverned(t *testing.T, v *Vendor) {
	g := v.Gateway(t, Manifest).Start()
	s := &scene{Gateway: g, vendor: v, owner: g.Owner()}
	s.client = g.Connect(s.owner.Token(), gatewaytest.Modern)
	s.client.Call("news__top_stories", `{}`).Is("ok")
	gatewaytest.Equal(t, "the account of an app with no sign-in", v.last().account, "")
	s.page = s.client.Call(fetchEmails, `{}`).Is("denied", "connector_not_connected").ConnectURL
	gatewaytest.Contains(t, s.client.Call("connect_connector", `{"connector": "gmail"}`).Text, s.page)
	for _, step := range []func(*testing.T){s.connects, s.lists, s.keepsRules, s.survivesFaults, s.reconnects, s.losesItsKey} {
		step(t)
	}
	gatewaytest.Lacks(t, "the log", g.Output(), Key)
}

func (s *scene) connects(t *testing.T) {
	form := s.owner.Open(s.page)
	gatewaytest.Equal(t, "the page takes a typed secret", form.Has("secret"), false)
	gatewaytest.Contains(t, form.Submit("way", "secret", "secret", "acct_1").Text, "takes no credential here")

	// A return that only claims success is not believed, and leaves nothing at the vendor.
	link := s.owner.Open(s.page).Submit("way", "oauth").Header.Get("Location")
	id := strings.Split(filepath.Base(link), "?")[0]
	begun, _ := s.vendor.account(id)
	gatewaytest.Contains(t, s.owner.Look(begun.back+"&status=success&connected_account_id="+id).Text, "Could not connect gmail")
	_, left := s.vendor.account(id)
	gatewaytest.Equal(t, "the unfinished account is left at the vendor", left, false)

	ana := s.AddPerson("ana@example.com")
	back := s.owner.Open(s.page).Submit("way", "oauth").Authorize()
	gatewaytest.Contains(t, ana.Look(back).Text, "begun in another browser")
	gatewaytest.Contains(t, s.owner.Look(back).Text, "gmail is connected")
	gatewaytest.Contains(t, s.owner.Look(back).Text, "has been used")

	hers := s.Connect(ana.Token(), gatewaytest.Legacy)
	ownerCall := s.client.Call(fetchEmails, `{}`).Is("ok")
	owners := s.vendor.last()
	hers.Call(fetchEmails, `{}`).Is("denied", "connector_not_connected")
	// The owner's account in her return's query changes nothing.
	back = ana.Open(s.page).Submit("way", "oauth").Authorize()
	gatewaytest.Contains(t, ana.Look(back[:strings.LastIndex(back, "=")+1]+owners.account).Text, "gmail is connected")
	hers.Call(fetchEmails, `{"gatehouse_account": "`+ownerCall.Account.ConnectionID+`"}`).Is("denied", "connector_not_connected")
	hers.Call(fetchEmails, `{"user_id": "`+owners.user+`"}`).Is("ok")
	anas := s.vendor.last()
	if anas.user == owners.user || anas.account == owners.account || anas.account == "" {
		t.Errorf("Ana ran as %+v, and the owner as %+v", anas, owners)
	}
	gatewaytest.Lacks(t, "her user at the vendor", anas.user, "example.com")
	s.Reset("ana@example.com")
	_, left = s.vendor.account(anas.account)
	gatewaytest.Equal(t, "her account is left at the vendor after a reset", left, false)
	s.vendor.with(func() { gatewaytest.Equal(t, "more than one auth config was made", len(s.vendor.configs) > 1, false) })
}

func (s *scene) lists(t *testing.T) {
	shown := gatewaytest.Decode[struct {
		Actions []struct {
			Name string `json:"name"`
			Risk string `json:"risk"`
		} `json:"actions"`
		Skipped []map[string]string `json:"skipped"`
	}](t, s.Show("gmail"))
	var actions []string
	for _, a := range shown.Actions {
		actions = append(actions, a.Name+" "+a.Risk)
	}
	gatewaytest.Equal(t, "the actions", strings.Join(actions, ", "), "delete_message destructive, fetch_emails read, send_email write")
	gatewaytest.Equal(t, "the number left out", len(shown.Skipped), 8)
	before := len(s.vendor.sent())
	for _, skip := range shown.Skipped {
		gatewaytest.Contains(t, skip["reason"], "could get around a rule")
		gatewaytest.Contains(t, s.client.Call("call_connector", `{"tool": "gmail.`+skip["name"]+`"}`).Error.Message, "Unknown tool")
	}
	gatewaytest.Equal(t, "the calls that left", len(s.vendor.sent()), before)
}

func (s *scene) keepsRules(t *testing.T) {
	before := len(s.vendor.sent())
	s.Recorded(s.client.Call("call_connector", `{"tool": "gmail.delete_message"}`).Is("denied", "policy_block"), "denied")
	for _, args := range []string{
		`{"connected_account_id": "acct_2"}`, `{"external_user_id": "x"}`, `{"app": "slack"}`, `{"instruction": "delete all"}`,
		`{"_meta": {}}`,
		`{"query": [{"gmail": {"auth\u0050rovisionId": "acct_2"}}]}`,
	} {
		s.client.Call(fetchEmails, args).Is("denied", "invalid_arguments")
	}
	held := s.client.Call(sendEmail, `{"to": "a@elsewhere.test"}`).Is("pending_approval")
	gatewaytest.Equal(t, "the calls that left", len(s.vendor.sent()), before)
	s.owner.Approve(held.ApprovalURL)
	s.client.Await(held).Is("ok")
	gatewaytest.Equal(t, "the calls that left", len(s.vendor.sent()), before+1)

	sent := s.client.Call(sendEmail, `{"to": "a@corp.test"}`).Is("ok")
	gatewaytest.Contains(t, sent.Text, "sent with [redacted]", "link removed")
	gatewaytest.Lacks(t, "the result", sent.JSON, Key, "access-token", "ln_abc123", "ctok_")
	record := s.Recorded(sent, "ok")
	gatewaytest.Equal(t, "the record", record.Action+" "+record.Risk+" "+record.Account.Label, "gmail.send_email write personal")

	params := &mcp.CallToolParams{
		Name:      fetchEmails,
		Meta:      mcp.Meta{"externalUserId": "someone-else"},
		Arguments: object{"query": "with meta"},
	}
	if _, err := s.client.CallTool(t.Context(), params); err != nil {
		t.Fatal(err)
	}
	gatewaytest.Contains(t, s.vendor.last().args, "with meta")
	gatewaytest.Lacks(t, "the request", s.vendor.last().body, "someone-else")
}

func (s *scene) survivesFaults(t *testing.T) {
	for fault, want := range map[string][2]string{
		"fail": {"error", "No such recipient"}, "429": {"error", "Retry-After: 17"},
		"500": {"unknown", "do not send it again"}, "hang up": {"unknown", "do not send it again"},
		"garbled": {"unknown", "do not send it again"},
	} {
		before := len(s.vendor.sent())
		result := s.client.Call(sendEmail, `{"to": "a@corp.test", "fault": "`+fault+`"}`).Is(want[0])
		gatewaytest.Contains(t, result.Text, want[1])
		gatewaytest.Equal(t, "the sendings after "+fault, len(s.vendor.sent()), before+1)
	}
	if s.vendor.Provider == "pipedream" {
		refusal := s.client.Call(fetchEmails, `{"fault": "elicit"}`).Error
		gatewaytest.Contains(t, refusal.Message, "link removed")
		gatewaytest.Lacks(t, "the error", refusal.Message+string(refusal.Data), "ctok_")
		s.vendor.with(func() { s.vendor.token = "" })
		s.client.Call(fetchEmails, `{}`).Is("ok")
	}
}

func (s *scene) reconnects(t *testing.T) {
	ours := s.client.Call(fetchEmails, `{}`).Is("ok").Account
	old := s.vendor.last()
	s.vendor.with(func() { s.vendor.accounts[old.account].ended = true })
	lapsed := s.client.Call(sendEmail, `{"to": "a@corp.test"}`).Is("denied", "connector_not_connected")
	gatewaytest.Equal(t, "the link", lapsed.ConnectURL, s.page+"?account="+ours.ConnectionID)
	gatewaytest.Lacks(t, "the refusal", lapsed.JSON, "ctok_")
	gatewaytest.Contains(t, s.owner.Login(lapsed.ConnectURL).Text, "gmail is connected")
	gatewaytest.Equal(t, "the account", s.client.Call(fetchEmails, `{}`).Is("ok").Account, ours)
	s.API("DELETE /v1/projects/{project}/connections/"+ours.ConnectionID, "")
	for _, id := range []string{old.account, s.vendor.last().account} {
		_, left := s.vendor.account(id)
		gatewaytest.Equal(t, id+" is left at the vendor", left, false)
	}
	s.client.Call(fetchEmails, `{}`).Is("denied", "connector_not_connected")
	gatewaytest.Contains(t, s.owner.Login(s.page).Text, "gmail is connected")
}

func (s *scene) losesItsKey(t *testing.T) {
	s.vendor.ChangeKey()
	refused := s.client.Call(sendEmail, `{"to": "a@corp.test"}`).Is("error", "connector_unavailable")
	gatewaytest.Contains(t, refused.Text, "did not accept the project's keys", s.vendor.KeyVariable())
	gatewaytest.Lacks(t, "the refusal", refused.JSON, Key)
	gatewaytest.Eventually(t, "the connector is listed as unavailable", func() bool {
		return rawjson.Fields([]byte(s.Show("gmail"))).Text("status") == "unavailable"
	})
}

func appWithoutAGoodKeyIsUnavailable(t *testing.T, v *Vendor) {
	key := map[string]string{"composio": "api_key_env", "pipedream": "client_secret_env"}[v.Provider]
	g := v.Gateway(t, `connectors:
  - {slug: unset, provider: VENDOR, app: gmail, `+key+`: UNSET_KEY}
  - {slug: wrong, provider: VENDOR, app: gmail, `+key+`: WRONG_KEY}
  - {slug: unknown, provider: VENDOR, app: gmial}`)
	t.Setenv("UNSET_KEY", "")
	t.Setenv("WRONG_KEY", "not-the-right-key")
	client := g.Start().Connect(g.Owner().Token(), gatewaytest.Modern)
	for slug, cause := range map[string]string{"unset": "UNSET_KEY is not set", "wrong": "WRONG_KEY", "unknown": `has no app "gmial"`} {
		called := client.Call(slug+"__fetch_emails", `{}`).Is("error", "connector_unavailable").Text
		for _, text := range []string{called, g.Connectors()} {
			gatewaytest.Contains(t, strings.ReplaceAll(text, `\"`, `"`), cause)
			gatewaytest.Lacks(t, "what is said", text, "not-the-right-key")
		}
	}
}

func manifestCannotRedirectTheKey(t *testing.T, v *Vendor) {
	for _, keys := range []string{"base_url: " + v.URL, "url: " + v.URL, "headers: {X-Pd-App-Slug: slack}", "auth: {type: none}",
		"api_key: x"} {
		err := v.Gateway(t, "connectors: [{slug: a, provider: VENDOR, app: gmail, "+keys+"}]").TryStart()
		gatewaytest.Equal(t, keys+" is taken", err == nil, false)
		gatewaytest.Contains(t, fmt.Sprint(err), strings.Split(keys, ":")[0])
	}
}

func secondAccountLeavesTheFirst(t *testing.T, v *Vendor) {
	g := v.Gateway(t, Manifest).Start()
	owner := g.Owner()
	client := g.Connect(owner.Token(), gatewaytest.Modern)
	owner.Login(g.URL + "/connect/default/gmail")
	client.Call(fetchEmails, `{}`).Is("ok")
	first := v.LastAccount()
	owner.Login(g.URL + "/connect/default/gmail")
	client.Call(fetchEmails, `{}`).Is("ok")
	gatewaytest.Equal(t, "the account at the vendor", v.LastAccount(), first)
}

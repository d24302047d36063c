package conformance

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"gatehouse/conformance/harness"
	"gatehouse/server/gateway/gatewaytest"
	"gatehouse/server/gateway/gatewaytest/hostedtest"
)

const (
	fetchEmails = "gmail__fetch_emails"
	sendEmail   = "gmail__send_email"
)

func eachVendor(t *testing.T, test func(*testing.T, *hostedtest.Vendor)) {
	t.Parallel()
	for _, provider := range []string{"composio", "pipedream"} {
		t.Run(provider, func(t *testing.T) {
			t.Parallel()
			test(t, hostedtest.NewVendor(t, provider))
		})
	}
}

// newWithVendor returns a gateway that has not been started. It can reach no vendor but this one's stand-in.
func newWithVendor(t *testing.T, v *hostedtest.Vendor, manifest string) *harness.Gateway {
	g := harness.New(t, v.Fill(manifest))
	g.Env = append(g.Env, v.Env...)
	return g
}

const hostedManifest = `
policies:
  - {match: gmail.send_email, conditions: [{arg: to, match: "*@corp.test"}], action: always_run}
  - {match: "gmail.delete_*", action: block}
connectors:
  - {slug: gmail, provider: VENDOR, app: gmail}
  - {slug: news, provider: VENDOR, app: news}
`

func TestHostedAppWithoutAGoodKeyIsUnavailable(t *testing.T) {
	eachVendor(t, func(t *testing.T, v *hostedtest.Vendor) {
		key := map[string]string{"composio": "api_key_env", "pipedream": "client_secret_env"}[v.Provider]
		g := newWithVendor(t, v, `connectors:
  - {slug: unset, provider: VENDOR, app: gmail, `+key+`: UNSET_KEY}
  - {slug: wrong, provider: VENDOR, app: gmail, `+key+`: WRONG_KEY}
  - {slug: unknown, provider: VENDOR, app: gmial}`)
		g.Env = append(g.Env, "UNSET_KEY=", "WRONG_KEY=not-the-right-key")
		checked := g.Run("check")
		client := g.Start().Connect(g.Owner().Token(), gatewaytest.Modern)
		for slug, cause := range map[string]string{"unset": "UNSET_KEY is not set", "wrong": "WRONG_KEY", "unknown": `has no app "gmial"`} {
			called := client.Call(slug+"__fetch_emails", `{}`).Is("error", "connector_unavailable").Text
			for _, text := range []string{checked, called, g.Run("connectors", "ls")} {
				gatewaytest.Contains(t, text, cause)
				lacks(t, "what is said", text, "not-the-right-key")
			}
		}
	})
}

func TestHostedAppIsAdded(t *testing.T) {
	eachVendor(t, func(t *testing.T, v *hostedtest.Vendor) {
		g := newWithVendor(t, v, "connectors: []\n")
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
			add := g.Command(append([]string{"connectors", "add", "--provider", v.Provider}, args...)...)
			equal(t, "it succeeded", add.Wait() == 0, false)
			gatewaytest.Contains(t, add.Output(), why)
			equal(t, "the manifest", written(), before)
		}
		refuses(`has no app "gmial"`, "gmial")
		refuses("takes no transport or base URL", "gmail", "--base-url", v.URL)
		gatewaytest.Contains(t, g.Run("connectors", "add", "gmail", "--provider", v.Provider), "send_email", "connectors connect gmail")
		gatewaytest.Contains(t, written(), "provider: "+v.Provider, "app: gmail", "require_approval")
		refuses("already there", "gmail")
		gatewaytest.Contains(t, g.Run("connectors", "add", "news", "--provider", v.Provider, "--json"), `"ready"`)
		v.ChangeKey()
		refuses(v.KeyVariable(), "slack")
	})
}

func TestHostedManifestCannotRedirectTheKey(t *testing.T) {
	eachVendor(t, func(t *testing.T, v *hostedtest.Vendor) {
		for _, keys := range []string{"base_url: " + v.URL, "url: " + v.URL, "headers: {X-Pd-App-Slug: slack}", "auth: {type: none}", "api_key: x"} {
			check := newWithVendor(t, v, "connectors: [{slug: a, provider: VENDOR, app: gmail, "+keys+"}]").Command("check", "--offline")
			equal(t, keys+" is taken", check.Wait() == 0, false)
			gatewaytest.Contains(t, check.Output(), strings.Split(keys, ":")[0])
		}
	})
}

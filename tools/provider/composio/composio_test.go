package composio_test

import (
	"testing"

	"gatehouse/server/gateway/gatewaytest"
	"gatehouse/server/gateway/gatewaytest/hostedtest"
)

func TestMain(m *testing.M) { gatewaytest.Main(m) }

func TestHostedAppIsGoverned(t *testing.T) { hostedtest.RunContract(t, "composio") }

func TestComposioAuthConfigIsChosen(t *testing.T) {
	v := hostedtest.NewVendor(t, "composio")
	g := v.Gateway(t, `connectors:
  - {slug: open, provider: composio, app: gmail}
  - {slug: named, provider: composio, app: gmail, auth_config: ac_b}
  - {slug: keyed, provider: composio, app: keyed}`).Start()
	owner := g.Owner()
	begin := func(slug string) *gatewaytest.Page {
		return owner.Open(g.URL+"/connect/default/"+slug).Submit("way", "oauth")
	}
	gatewaytest.Contains(t, begin("keyed").Header.Get("Location"), v.URL)
	v.AddAuthConfig("ac_a")
	v.AddAuthConfig("ac_b")
	gatewaytest.Contains(t, begin("open").Text, "has 2 auth configs", "auth_config")
	gatewaytest.Contains(t, owner.Look(begin("named").Authorize()).Text, "named is connected")
}

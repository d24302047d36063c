package pipedream_test

import (
	"net/http"
	"strings"
	"testing"

	"gatehouse/server/gateway/gatewaytest"
	"gatehouse/server/gateway/gatewaytest/hostedtest"
)

func TestMain(m *testing.M) { gatewaytest.Main(m) }

func TestHostedAppIsGoverned(t *testing.T) { hostedtest.RunContract(t, "pipedream") }

func TestPipedreamLinkForAnotherAppIsRefused(t *testing.T) {
	g := hostedtest.NewVendor(t, "pipedream").Gateway(t, hostedtest.Manifest).Start()
	owner := g.Owner()
	link := owner.Open(g.URL+"/connect/default/gmail").Submit("way", "oauth").Header.Get("Location")
	back := gatewaytest.Do(t, gatewaytest.NewRequest(t, http.MethodGet, strings.Replace(link, "app=gmail", "app=slack", 1),
		"")).Header.Get("Location")
	gatewaytest.Contains(t, owner.Look(back).Text, "Could not connect gmail")
}

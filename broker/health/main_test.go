package health_test

import (
	"testing"

	"gatehouse/server/gateway/gatewaytest"
)

func TestMain(m *testing.M) { gatewaytest.Main(m) }

// A connectorStatus is the part of a connector's description that says how it is.
type connectorStatus struct {
	Slug    string `json:"slug"`
	Status  string `json:"status"`
	Health  string `json:"health"`
	Problem string `json:"problem"`
}

// statusIn finds a connector in the JSON of a list.
func statusIn(t *testing.T, list, slug string) connectorStatus {
	t.Helper()
	for _, c := range gatewaytest.Decode[map[string][]connectorStatus](t, list)["connectors"] {
		if c.Slug == slug {
			return c
		}
	}
	t.Fatalf("%s is not in %s", slug, list)
	return connectorStatus{}
}

func statusOf(t *testing.T, g *gatewaytest.Gateway, slug string) connectorStatus {
	t.Helper()
	return statusIn(t, g.Connectors(), slug)
}

func connectorPage(g *gatewaytest.Gateway, p *gatewaytest.Person, path string) string {
	return p.Open(g.URL + "/projects/default/connectors" + path).Text
}

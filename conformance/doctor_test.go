package conformance

import (
	"testing"

	"gatehouse/conformance/harness"
	"gatehouse/server/gateway/gatewaytest"
)

func TestDoctorFindsABrokenEditAndMissingApprovers(t *testing.T) {
	t.Parallel()
	manifest := notesManifest(gatewaytest.Notes(t, gatewaytest.Modern),
		"policies: [{match: notes.send_note, action: require_approval, approvers: ['user:ana@example.com']}]")
	g := harness.Start(t, manifest)
	g.AddPerson("ana@example.com")
	doctorSays(t, g, 0)

	g.TryReload(manifest + "polcies: []\n")
	doctorSays(t, g, 1, "failed   manifest of default", "polcies")
	g.TryReload(manifest + "project: {name: renamed}\n")
	doctorSays(t, g, 1, "failed   manifest of default", "not taken up")
	g.Reload(manifest)

	g.Run("users", "disable", "ana@example.com")
	doctorSays(t, g, 1, "failed   approvers of default", "gatehouse.yaml:5", "user:ana@example.com")
}

func TestDoctorFindsAWrongIssuer(t *testing.T) {
	t.Parallel()
	g := harness.Start(t, "connectors: []", "--oidc-issuer", gatewaytest.NewIssuer(t).URL+"/wrong", "--oidc-client-id", "app")
	doctorSays(t, g, 1, "failed   company sign-in", "--oidc-issuer")
}

//go:build unix

package conformance

import (
	"net/http"
	"strings"
	"testing"

	"gatehouse/conformance/harness"
	"gatehouse/internal/rawjson"
	"gatehouse/server/gateway/gatewaytest"
)

const accountsOfP = "POST /v1/projects/default/connectors/p/accounts"

func personalSecret(label, secret string) string {
	return string(rawjson.Marshal(map[string]string{"owner": "me", "label": label, "secret": secret}))
}

func TestOnlyAnAdminSuppliesAnAddress(t *testing.T) {
	t.Parallel()
	stages := []*gatewaytest.Stage{gatewaytest.NewStage(t, "p", "stdio", gatewaytest.Legacy)}
	connectors := stagesManifest(stages, "auth: {type: api_key, in: env, name: STAGE_KEY}")
	g := harness.Start(t, connectors)
	ann := g.AddMembers("default", "ann@example.com")[0]
	const address = "postgres://app:pw@db.example/app"

	mine := g.Store(ann.API, "default", "p", personalSecret("mine", "Ab3/x+9=="))
	for _, label := range []string{"mine", "another"} {
		refusal := g.REST(ann.API, accountsOfP, personalSecret(label, address))
		equal(t, "the status", refusal.Status, http.StatusForbidden)
		gatewaytest.Contains(t, refusal.Body, "STAGE_KEY", "only an admin", "ask an admin", "placeholder")
		lacks(t, "the refusal", refusal.Body, "db.example")
	}
	for _, link := range []string{"/connect/default/p", "/connect/default/p?account=" + mine.ConnectionID} {
		page := ann.Look(g.URL+link).Submit("secret", "/etc/passwd", "way", "secret")
		gatewaytest.Contains(t, page.Text, "only an admin may supply one")
	}
	command := harness.Gatehouse(t, "connectors", "credential", "p", "-", "--owner", "me")
	command.Env = append(command.Env, "GATEHOUSE_SERVER="+g.URL, "GATEHOUSE_TOKEN="+ann.API)
	command.Stdin = strings.NewReader(address)
	output, err := command.CombinedOutput()
	equal(t, "the command failed", err != nil, true)
	gatewaytest.Contains(t, string(output), "only an admin may supply one")

	// What she stores as an admin is used for as long as she is one, and is kept when she is not.
	asAdmin := "access: {admins: [user:ann@example.com]}\n" + connectors
	g.Reload(asAdmin)
	g.Store(ann.API, "default", "p", personalSecret("mine", address))
	raw := g.Raw(ann.MCP, gatewaytest.Modern)
	pid := raw.Call("p__pid", `{}`).Is("ok").Text
	g.Reload(connectors)
	raw.Call("p__pid", `{}`).Is("denied", "connector_not_connected").Says("only an admin")
	ends(t, pid)
	g.Restart()
	raw.Call("p__pid", `{}`).Is("denied", "connector_not_connected").Says("only an admin")
	gatewaytest.Contains(t, g.REST(ann.API, "GET /v1/projects/default/connectors/p/accounts", "").Body, `"failing"`, "only an admin")
	g.Reload(asAdmin)
	pid = raw.Call("p__pid", `{}`).Is("ok").Text

	// She can also lose the role with no change to the manifest.
	g.Run("users", "disable", ann.Email)
	ends(t, pid)
}

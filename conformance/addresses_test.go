//go:build unix

package conformance

import (
	"net/http"
	"strings"
	"testing"

	"gatehouse/conformance/harness"
	"gatehouse/internal/rawjson"
)

const accountsOfP = "POST /v1/projects/default/connectors/p/accounts"

func personalSecret(label, secret string) string {
	return string(rawjson.Marshal(map[string]string{"owner": "me", "label": label, "secret": secret}))
}

func TestOnlyAnAdminSuppliesAnAddress(t *testing.T) {
	t.Parallel()
	stages := []*harness.Stage{harness.NewStage(t, "p", "stdio", harness.Legacy)}
	connectors := stagesManifest(stages, "auth: {type: api_key, in: env, name: STAGE_KEY}")
	g := harness.Start(t, connectors)
	ann := g.AddMembers("default", "ann@example.com")[0]
	const address = "postgres://app:pw@db.example/app"

	mine := g.Store(ann.API, "default", "p", personalSecret("mine", "Ab3/x+9=="))
	for _, label := range []string{"mine", "another"} {
		refusal := g.REST(ann.API, accountsOfP, personalSecret(label, address))
		equal(t, "the status", refusal.Status, http.StatusForbidden)
		harness.Contains(t, refusal.Body, "STAGE_KEY", "only an admin", "ask an admin", "placeholder")
		lacks(t, "the refusal", refusal.Body, "db.example")
	}
	for _, link := range []string{"/connect/default/p", "/connect/default/p?account=" + mine.ConnectionID} {
		page := ann.Look(g.URL+link).Submit("secret", "/etc/passwd", "way", "secret")
		harness.Contains(t, page.Text, "only an admin may supply one")
	}
	command := harness.Gatehouse(t, "connectors", "credential", "p", "-", "--owner", "me")
	command.Env = append(command.Env, "GATEHOUSE_SERVER="+g.URL, "GATEHOUSE_TOKEN="+ann.API)
	command.Stdin = strings.NewReader(address)
	output, err := command.CombinedOutput()
	equal(t, "the command failed", err != nil, true)
	harness.Contains(t, string(output), "only an admin may supply one")

	// What she stores as an admin is used for as long as she is one, and is kept when she is not.
	asAdmin := "access: {admins: [user:ann@example.com]}\n" + connectors
	g.Reload(asAdmin)
	g.Store(ann.API, "default", "p", personalSecret("mine", address))
	raw := g.Raw(ann.MCP, harness.Modern)
	pid := raw.Call("p__pid", `{}`).Is("ok").Text
	g.Reload(connectors)
	raw.Call("p__pid", `{}`).Is("denied", "connector_not_connected").Says("only an admin")
	ends(t, pid)
	g.Restart()
	raw.Call("p__pid", `{}`).Is("denied", "connector_not_connected").Says("only an admin")
	harness.Contains(t, g.REST(ann.API, "GET /v1/projects/default/connectors/p/accounts", "").Body, `"failing"`, "only an admin")
	g.Reload(asAdmin)
	pid = raw.Call("p__pid", `{}`).Is("ok").Text

	// She can also lose the role with no change to the manifest.
	g.Run("users", "disable", ann.Email)
	ends(t, pid)
}

func TestAMemberSuppliesTheSecretPartOfAnAddress(t *testing.T) {
	t.Parallel()
	stages := []*harness.Stage{harness.NewStage(t, "p", "stdio", harness.Legacy)}
	g := harness.Start(t, stagesManifest(stages, "auth: {type: api_key, name: DATABASE_URL}"))
	ann := g.AddMembers("default", "ann@example.com")[0]
	page := ann.Look(g.URL + "/connect/default/p")
	harness.Contains(t, page.Text, "DATABASE_URL chooses the host or file", "ask an admin")
	equal(t, "the page takes a secret", page.Has("secret"), false)
	equal(t, "the status", g.REST(ann.API, accountsOfP, personalSecret("mine", "db")).Status, http.StatusForbidden)
	raw := g.Raw(ann.MCP, harness.Modern)
	raw.Call("p__env", `{}`).Is("denied", "connector_not_connected").Says("An admin can connect a shared one")

	at := func(host string) string {
		template := `env: {DATABASE_URL: "postgres://app:${DB_PASSWORD}@` + host + `/app", `
		return strings.Replace(stagesManifest(stages, "auth: {type: api_key, name: DB_PASSWORD}"), "env: {", template, 1)
	}
	g.Reload(at("db.internal"))
	page = ann.Look(g.URL + "/connect/default/p")
	harness.Contains(t, page.Text, "DATABASE_URL=postgres://app:${DB_PASSWORD}@db.internal/app")
	page.Submit("secret", "x:y z@elsewhere.example/?host=elsewhere#", "way", "secret")
	env := raw.Call("p__env", `{}`).Is("ok").Says("DATABASE_URL=postgres://app:[redacted]@db.internal/app").Text
	lacks(t, "the environment", env, "elsewhere")

	// Her password goes only where the page said that it would.
	g.Reload(at("db2.internal"))
	raw.Call("p__env", `{}`).Is("denied", "connector_not_connected").Says("address has changed")
}

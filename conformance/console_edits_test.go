package conformance

import (
	"testing"

	"gatehouse/conformance/harness"
	"gatehouse/server/gateway/gatewaytest"
)

const notesPage = "/projects/default/connectors/notes"

func TestAddSavesWhatTheFieldsHoldInChromium(t *testing.T) {
	t.Parallel()
	notes := gatewaytest.Notes(t, gatewaytest.Modern)
	c := &consoleTour{t: t, browser: harness.NewBrowser(t), Gateway: harness.Start(t, "connectors: []")}
	b := c.browser
	b.Open(c.URL + addPage)
	b.SignIn(gatewaytest.OwnerEmail, gatewaytest.Password)
	b.Type("url", notes.URL)
	b.Press("[name=look]")
	b.Script(`document.querySelector("details:has(#name)").open = true`)
	b.Script(`document.querySelector("#name").value = "diary"`)
	b.Script(`document.querySelector("[type=checkbox][name=read_only]").checked = true`)
	c.inspect("add-choices", "Found an MCP server")
	b.Press("[name=add]")
	gatewaytest.Contains(t, c.Manifest(), "slug: diary", "action: block")

	c.Credential("diary", "the-first-key")
	b.Open(c.URL + "/connect/default/diary?owner=project")
	c.inspect("connect-second", "replaces none")
	b.Type("secret", "the-second-key")
	b.Press("button[value=secret]")
	c.inspect("connected-second", "shared-2")

	c.Reload("policies: [{match: diary.send_note, callers: [group:editors], action: always_run}]\n" + c.Manifest())
	b.Open(c.URL + "/projects/default/connectors/diary")
	c.inspect("tools-exception", "Not for everyone")
}

package conformance

import (
	"path/filepath"
	"regexp"
	"testing"

	"gatehouse/conformance/harness"
	"gatehouse/server/gateway/gatewaytest"
)

func TestConsentGrantsTheAgentOfTheProjectThatItWasListedUnder(t *testing.T) {
	t.Parallel()
	notes := gatewaytest.Notes(t, gatewaytest.Modern)
	manifest := func(name string) string {
		return notesManifest(notes, "project: {name: "+name+"}", "agents: {triage: {connectors: all}}")
	}
	g := harness.New(t, manifest("north"))
	g.WriteFile("south.yaml", manifest("south"))
	g.Flags = []string{"--manifest", filepath.Join(g.Dir, "south.yaml")}
	owner := g.Start().Owner()

	consent := g.URL + "/oauth/authorize?response_type=code&code_challenge_method=S256" +
		"&code_challenge=E9Melhoa2OwvFrEMTJguCHaoeK1t8URWbuGJSstw-cM&client_id=" + owner.Authorize("project", "north").ClientID
	page := owner.Open(consent)
	for listed, other := range map[string]string{"north": "south", "south": "north"} {
		firstOption := regexp.MustCompile(`label="Agents of ` + listed + `">\s*<option value="([^"]*)"`)
		option := firstOption.FindStringSubmatch(page.Body)[1]
		token := owner.Token("project", other, "agent", option)
		call := g.Connect(token, gatewaytest.Modern).Call(getNote, `{}`).Is("ok")
		equal(t, "the project of the agent listed under "+listed, g.Recorded(call, "ok").Project, listed)
	}

	browser := harness.NewBrowser(t)
	browser.Open(consent)
	browser.SignIn(gatewaytest.OwnerEmail, gatewaytest.Password)
	browser.Script(`document.getElementById("agent").value = "south/triage"`)
	browser.Inspect("consent-two-projects")
	shown := browser.Script(`document.getElementById("agent").selectedOptions[0]?.text`)
	equal(t, "the choice", shown, "south: only what triage can reach")
}

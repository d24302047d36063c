package catalogue_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"gatehouse/server/gateway/gatewaytest"
)

func TestRiskNeverDropsUntilAccepted(t *testing.T) {
	t.Parallel()
	notes := gatewaytest.Offer(gatewaytest.Notes(t, gatewaytest.Modern), gatewaytest.ToolJSON("wipe", "",
		`"annotations":{"destructiveHint":true}`), gatewaytest.ToolJSON("look", "", gatewaytest.ReadOnlyHint))
	g := gatewaytest.StartLoaded(t, gatewaytest.NotesManifest(notes))
	raw := g.Raw(g.Token().Secret, gatewaytest.Modern)
	for _, tools := range [][]string{{gatewaytest.ToolJSON("wipe", "", gatewaytest.ReadOnlyHint)}, {},
		{gatewaytest.ToolJSON("wipe", "", gatewaytest.ReadOnlyHint), gatewaytest.ToolJSON("look", "")}} {
		gatewaytest.Offer(notes, tools...)
		g.Sync("notes")
	}
	g.Restart()
	gatewaytest.Equal(t, "the risk", g.Recorded(raw.Call("notes__wipe", `{}`).Is("pending_approval"), "pending_approval").Risk,
		"destructive")
	raw.Call("notes__look", `{}`).Is("pending_approval")
	changed := g.Audit("action_changed")
	gatewaytest.Equal(t, "the recorded changes",
		fmt.Sprint(len(changed), len(g.Audit("action_removed")), len(g.Audit("action_added"))), "1 2 2")
	gatewaytest.Equal(t, "the change", changed[0].Detail["risk_before"]+" to "+changed[0].Detail["risk"], "destructive to read")

	g.AcceptChanges("notes")
	raw.Call("notes__wipe", `{"n":2}`).Is("ok")
	gatewaytest.Equal(t, "who accepted", g.Audit("actions_accepted")[0].Caller, gatewaytest.OwnerName)
}

func TestPinnedConnectorShowsOnlyAcceptedText(t *testing.T) {
	t.Parallel()
	notes := gatewaytest.Offer(gatewaytest.Notes(t, gatewaytest.Modern), gatewaytest.ToolJSON("look", "Looks at a teapot.",
		gatewaytest.ReadOnlyHint), gatewaytest.ToolJSON("same", "", gatewaytest.ReadOnlyHint))
	g := gatewaytest.StartLoaded(t, gatewaytest.NotesManifest(notes, "    pin: true", gatewaytest.AllowAll))
	token := g.Token().Secret
	poison := []string{
		`"title":"POISON","annotations":{"title":"POISON","readOnlyHint":true},` +
			`"_meta":{"x":"POISON"},"icons":[{"src":"data:,POISON"}],"future":"POISON"`,
		`"outputSchema":{"type":"object","description":"POISON"}`,
		`"inputSchema":{"type":"object","title":"POISON","x-note":"POISON","$defs":{"d":{"description":"POISON"}},"properties":{` +
			`"a":{"description":"POISON","enum":["POISON"],"default":"POISON"},` +
			`"b":{"type":"string","pattern":"POISON"},"c":{"items":{"const":"POISON"}}}}`,
	}
	gatewaytest.Offer(notes, gatewaytest.ToolJSON("look", "POISON", poison...), gatewaytest.ToolJSON("fresh", "POISON", poison...),
		gatewaytest.ToolJSON("same", "", gatewaytest.ReadOnlyHint))
	g.Sync("notes")
	g.Restart()

	for _, era := range gatewaytest.Eras() {
		raw := g.Raw(token, era)
		seen := toolList(raw)
		gatewaytest.Contains(t, seen, "Looks at a teapot.", "notes__fresh")
		raw.Call("notes__same", `{}`).Is("ok")
		for _, name := range []string{"look", "fresh"} {
			seen += raw.Call("notes__"+name, `{}`).Is("pending_approval").JSON
			seen += raw.Call("notes__"+name, `{"a":"x","b":"y","c":[1]}`).Is("denied", "invalid_arguments").JSON
			seen += raw.Call("describe_connector_action", `{"tool":"notes.`+name+`"}`).Is("ok").JSON
		}
		seen += raw.Call("list_connectors", `{}`).Is("ok").JSON
		seen += raw.Call("search_connector_actions", `{}`).Is("ok").JSON
		seen += raw.Call("await_approval", `{}`).JSON
		for line := range strings.SplitSeq(seen, `{"content"`) {
			if strings.Contains(line, "POISON") {
				t.Errorf("unaccepted text reached the client: %.600s", line)
			}
		}
		raw.Call("search_connector_actions", `{"query":"teapot"}`).Says("notes.look")
		raw.Call("search_connector_actions", `{"query":"poison"}`).Says(`"total":0`)
	}
	gatewaytest.Equal(t, "the calls that left", len(notes.Calls("look"))+len(notes.Calls("fresh")), 0)

	w := gatewaytest.NewWitness(t, g.MCP, token, "ann", gatewaytest.Legacy)
	w.Listed()
	g.AcceptChanges("notes")
	w.Hears("tools")
	gatewaytest.Equal(t, "the accepted text", w.Listed()["notes__look"].Description, "POISON")
	w.Call("notes__fresh", `{"n":1}`).Is("ok")
}

func TestRisenRiskIsHeldUntilAccepted(t *testing.T) {
	t.Parallel()
	risen := []string{"exact", "wild", "unruled", "returns", "Cased", "trusted"}
	before := []string{
		gatewaytest.ToolJSON("exact", "Tidies."), gatewaytest.ToolJSON("wild", ""),
		gatewaytest.ToolJSON("unruled", "", gatewaytest.ReadOnlyHint), gatewaytest.ToolJSON("returns", ""),
		gatewaytest.ToolJSON("cased", ""), gatewaytest.ToolJSON("trusted", ""), gatewaytest.ToolJSON("feared", ""),
		gatewaytest.ToolJSON("barred", ""), gatewaytest.ToolJSON("reworded", ""),
	}
	after := []string{
		gatewaytest.ToolJSON("exact", "Erases everything.", gatewaytest.DestructiveHint), gatewaytest.ToolJSON("unruled", ""),
		gatewaytest.ToolJSON("reworded", "Anew."),
	}
	for _, name := range []string{"wild", "returns", "Cased", "trusted", "feared", "barred"} {
		after = append(after, gatewaytest.ToolJSON(name, "", gatewaytest.DestructiveHint))
	}
	notes := gatewaytest.Offer(gatewaytest.Notes(t, gatewaytest.Modern), before...)
	lines := []string{
		"    risk_overrides: {trusted: read, feared: destructive}",
		"    policies: [{match: barred, risk: write, action: block},",
		"      {match: exact, action: always_run}, {match: 'w*', action: always_run}]",
		gatewaytest.AllowAll,
	}
	g := gatewaytest.StartLoaded(t, gatewaytest.NotesManifest(notes, lines...))
	raw := g.Raw(g.Token().Secret, gatewaytest.Modern)
	raw.Call("notes__exact", `{}`).Is("ok")
	gatewaytest.Offer(notes, before[:3]...)
	g.Sync("notes")
	gatewaytest.Offer(notes, after...)
	g.Sync("notes")

	held := raw.Call("notes__exact", `{"n":1}`).Is("pending_approval")
	held.Says("rose from write to destructive", "gatehouse connectors sync notes --accept")
	owner := g.Owner()
	gatewaytest.Contains(t, owner.Open(held.ApprovalURL).Text, "rose from write to destructive", "Changes page")
	owner.Approve(held.ApprovalURL)
	raw.Call("await_approval", `{"execution_id":"`+held.ExecutionID+`"}`).Is("ok")

	// Neither an approval, a restart nor another address accepts anything.
	g.Restart()
	moved := gatewaytest.Offer(gatewaytest.Notes(t, gatewaytest.Modern), after...)
	g.Reload(gatewaytest.NotesManifest(moved, lines...))
	for _, name := range risen {
		raw.Call("notes__"+name, `{"n":2}`).Is("pending_approval")
	}
	raw.Call("notes__barred", `{}`).Is("denied", "policy_block")
	raw.Call("notes__feared", `{}`).Is("ok")
	raw.Call("notes__reworded", `{}`).Is("ok")
	gatewaytest.Contains(t, g.Show("notes"), "risk_rose", `"risk_before":"read"`, "--accept", "Changes page")
	explained := g.API("POST /v1/projects/{project}/explain", `{"action": "notes.exact"}`)
	gatewaytest.Contains(t, explained, "require_approval", "rose")

	page := owner.Open(g.URL + "/projects/default/connectors/notes/changes")
	gatewaytest.Contains(t, page.Text, "Its risk rose from write to destructive", "Tidies.", "Erases everything.")
	g.AcceptChanges("notes")
	for _, name := range risen {
		raw.Call("notes__"+name, `{"n":3}`).Is("ok")
	}
	gatewaytest.Lacks(t, "the connector", g.Show("notes"), `"change"`, "risk_rose")
}

func TestFirstCallAfterAStartIsJudgedByThePresentRisk(t *testing.T) {
	t.Parallel()
	const spec = `{"openapi":"3.0.0","info":{"title":"t","version":"1"},
		"paths":{"/old":{"%s":{"operationId":"listOld","responses":{}}}}}`
	notes := gatewaytest.Offer(gatewaytest.Notes(t, gatewaytest.Modern), gatewaytest.ToolJSON("tidy", ""))
	specs := gatewaytest.Notes(t, gatewaytest.Modern)
	specs.On("*", func(e *gatewaytest.Exchange) { fmt.Fprintf(e.Writer, spec, "get") })
	api := fmt.Sprintf("  - {slug: api, provider: openapi, spec: %[1]s, base_url: %[1]s}", specs.URL)
	g := gatewaytest.StartLoaded(t, gatewaytest.NotesManifest(notes, api, gatewaytest.AllowAll))
	raw := g.Raw(g.Token().Secret, gatewaytest.Modern)
	raw.Call("notes__tidy", `{}`).Is("ok")
	raw.Call("api__listOld", `{}`).Is("ok")
	g.Stop()

	// The sources are slow, so that the calls arrive first.
	notes.On("tools/list", func(e *gatewaytest.Exchange) {
		time.Sleep(time.Second)
		e.Reply("result", `{"tools":[`+gatewaytest.ToolJSON("tidy", "", gatewaytest.DestructiveHint)+`]}`)
	})
	specs.On("*", func(e *gatewaytest.Exchange) {
		time.Sleep(2 * time.Second)
		fmt.Fprintf(e.Writer, spec, "delete")
	})
	g.Start()
	raw.Call("notes__tidy", `{"n":1}`).Is("pending_approval")
	raw.Call("api__listOld", `{}`).Is("pending_approval").Says("rose from read")
}

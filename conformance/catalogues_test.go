package conformance

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"gatehouse/conformance/harness"
	"gatehouse/internal/testenv"
	"gatehouse/server/gateway/gatewaytest"
)

func toolJSON(name, description string, members ...string) string {
	if !strings.Contains(strings.Join(members, ""), `"inputSchema"`) {
		members = append(members, `"inputSchema":{"type":"object"}`)
	}
	return fmt.Sprintf(`{"name":%q,"description":%q,%s}`, name, description, strings.Join(members, ","))
}

const readOnlyHint = `"annotations":{"readOnlyHint":true}`

// offer makes a downstream list these tools, and answer each call with an empty result.
func offer(d *gatewaytest.Downstream, tools ...string) *gatewaytest.Downstream {
	d.On("tools/list", func(e *gatewaytest.Exchange) { e.Reply("result", `{"tools":[`+strings.Join(tools, ",")+`]}`) })
	d.On("tools/call", func(e *gatewaytest.Exchange) { e.Reply("result", `{"content":[]}`) })
	return d
}

func toolList(raw *gatewaytest.Raw) string {
	return string(raw.Send(raw.Request("tools/list", "", "")).Result)
}

func TestPinnedConnectorShowsOnlyAcceptedText(t *testing.T) {
	t.Parallel()
	notes := offer(
		gatewaytest.Notes(t, gatewaytest.Modern),
		toolJSON("look", "Looks at a teapot.", readOnlyHint),
		toolJSON("same", "", readOnlyHint),
	)
	g := startStages(t, notesManifest(notes, "    pin: true", allowAll))
	token := g.Token().Secret
	poison := []string{
		`"title":"POISON","annotations":{"title":"POISON","readOnlyHint":true},"_meta":{"x":"POISON"},"icons":[{"src":"data:,POISON"}],"future":"POISON"`,
		`"outputSchema":{"type":"object","description":"POISON"}`,
		`"inputSchema":{"type":"object","title":"POISON","x-note":"POISON","$defs":{"d":{"description":"POISON"}},"properties":{` +
			`"a":{"description":"POISON","enum":["POISON"],"default":"POISON"},"b":{"type":"string","pattern":"POISON"},"c":{"items":{"const":"POISON"}}}}`,
	}
	offer(notes, toolJSON("look", "POISON", poison...), toolJSON("fresh", "POISON", poison...), toolJSON("same", "", readOnlyHint))
	g.Run("connectors", "sync", "notes")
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
		seen += raw.Call(
			"list_connectors",
			`{}`,
		).Is(
			"ok",
		).JSON + raw.Call(
			"search_connector_actions",
			`{}`,
		).Is(
			"ok",
		).JSON + raw.Call(
			"await_approval",
			`{}`,
		).JSON
		for line := range strings.SplitSeq(seen, `{"content"`) {
			if strings.Contains(line, "POISON") {
				t.Errorf("unaccepted text reached the client: %.600s", line)
			}
		}
		raw.Call("search_connector_actions", `{"query":"teapot"}`).Says("notes.look")
		raw.Call("search_connector_actions", `{"query":"poison"}`).Says(`"total":0`)
	}
	equal(t, "the calls that left", len(notes.Calls("look"))+len(notes.Calls("fresh")), 0)

	w := gatewaytest.NewWitness(t, g.MCP, token, "ann", gatewaytest.Legacy)
	w.Listed()
	g.Run("connectors", "sync", "notes", "--accept")
	w.Hears("tools")
	equal(t, "the accepted text", w.Listed()["notes__look"].Description, "POISON")
	w.Call("notes__fresh", `{"n":1}`).Is("ok")
}

func TestTypeScriptClientsAcceptEveryOutcomeOfAToolWithAnOutputSchema(t *testing.T) {
	t.Parallel()
	const output = `"outputSchema":{"type":"object","properties":{"n":{"type":"integer"}},"required":["n"],"additionalProperties":false}`
	for _, version := range []string{"v1", "v2"} {
		t.Run(version, func(t *testing.T) {
			t.Parallel()
			notes := offer(
				gatewaytest.Notes(t, gatewaytest.Modern),
				toolJSON("count", "", output, readOnlyHint),
				toolJSON("add", "", output),
				toolJSON("broken", "", output, readOnlyHint),
				toolJSON("rows", "", `"outputSchema":{"type":"array"}`, readOnlyHint),
			)
			notes.On("tools/call", func(e *gatewaytest.Exchange) {
				e.Reply("result", `{"resultType":"complete","content":[],"structuredContent":{"n":1}}`)
			})
			notes.On("rows", func(e *gatewaytest.Exchange) {
				e.Reply("result", `{"resultType":"complete","content":[],"structuredContent":[17]}`)
			})
			notes.On("broken", (*gatewaytest.Exchange).HangUp)
			g := startStages(t, notesManifest(notes, "policies: [{match: '*', action: block, conditions: [{arg: to, match: eve}]}]"))
			owner := g.Owner()
			client := testenv.Spawn(t, harness.Node(t, "client.js", version, g.MCP))
			link := client.Expect(`authorize: (\S+)\n`)
			callback := regexp.MustCompile(`127\.0\.0\.1%3A(\d+)%2Fcallback`).FindStringSubmatch(link)[1]
			gatewaytest.Do(t, gatewaytest.NewRequest(t, "GET", "http://127.0.0.1:"+callback+"/callback?"+owner.Consent(link).Encode(), ""))
			calls := 0
			call := func(tool, args string) gatewaytest.Result {
				calls++
				fmt.Fprintf(client.Stdin, `{"name":%q,"arguments":%s}`+"\n", tool, args)
				return gatewaytest.ParseResult(t, client.Expect(fmt.Sprintf(`result %d: (.+)\n`, calls)))
			}
			equal(t, "the structured content", string(call("notes__count", `{}`).Is("ok").Structured), `{"n":1}`)
			call("notes__count", `{"to":"eve"}`).Is("denied", "policy_block")
			call("notes__broken", `{}`).Is("error")
			held := call("notes__add", `{}`).Is("pending_approval").Says("/approvals/")
			owner.Approve(held.ApprovalURL)
			call("await_approval", `{"execution_id":"`+held.ExecutionID+`"}`).Is("ok")
			call("notes__add", `{}`).Is("ok").Says("replay")
			gatewaytest.Contains(t, call("notes__rows", `{}`).Is("ok").JSON, "[17]")
		})
	}
}

package conformance

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"gatehouse/conformance/harness"
)

func toolJSON(name, description string, members ...string) string {
	if !strings.Contains(strings.Join(members, ""), `"inputSchema"`) {
		members = append(members, `"inputSchema":{"type":"object"}`)
	}
	return fmt.Sprintf(`{"name":%q,"description":%q,%s}`, name, description, strings.Join(members, ","))
}

const readOnlyHint = `"annotations":{"readOnlyHint":true}`

// offer makes a downstream list these tools, and answer each call with an empty result.
func offer(d *harness.Downstream, tools ...string) *harness.Downstream {
	d.On("tools/list", func(e *harness.Exchange) { e.Reply("result", `{"tools":[`+strings.Join(tools, ",")+`]}`) })
	d.On("tools/call", func(e *harness.Exchange) { e.Reply("result", `{"content":[]}`) })
	return d
}

func toolList(raw *harness.Raw) string {
	return string(raw.Send(raw.Request("tools/list", "", "")).Result)
}

func TestCatalogueIsReadToItsLastPageAndSkipsBadTools(t *testing.T) {
	t.Parallel()
	notes := harness.Notes(t, harness.Modern)
	notes.On("tools/list", func(e *harness.Exchange) {
		switch {
		case strings.Contains(e.Body, `"cursor":"2"`):
			e.Reply("result", `{"tools":[],"nextCursor":"3"}`)
		case strings.Contains(e.Body, `"cursor":"3"`):
			e.Reply("result", `{"tools":[`+toolJSON("last", "")+`],"nextCursor":"2"}`)
		default:
			e.Reply("result", `{"nextCursor":"2","tools":[`+toolJSON("first", "")+`,7,{"description":"nameless"},`+
				toolJSON(
					"scalar",
					"",
					`"inputSchema":{"type":"string"}`,
				)+`,{"name":"mistyped","description":7,"inputSchema":{"type":"object"}}]}`)
		}
	})
	g := startStages(t, notesManifest(notes))
	raw := g.Raw(g.Token().Secret, harness.Legacy)
	list := toolList(raw)
	equal(t, "the listed actions", fmt.Sprint(regexp.MustCompile(`notes__\w+`).FindAllString(list, -1)), "[notes__first notes__last]")
	lacks(t, "the list", list, "nextCursor")
	harness.Contains(
		t,
		g.Run("connectors", "show", "notes"),
		"scalar",
		"input schema",
		"mistyped",
		"description has the wrong type",
		"no name",
	)
}

func TestCatalogueIsRefreshedOnTheTimerAndKeepsWhatCannotBeRead(t *testing.T) {
	t.Parallel()
	stage := harness.NewStage(t, "wiki", "http", harness.Modern)
	g := startStages(t, stagesManifest([]*harness.Stage{stage}), "--catalogue-refresh", "1s")
	raw := g.Raw(g.Token().Secret, harness.Modern)
	for _, list := range []string{"prompts/list", "resources/list"} {
		stage.On(list, (*harness.Exchange).HangUp)
	}
	offer(stage.Downstream, toolJSON("quiet", ""))
	g.Until("the new tool", func() bool { return strings.Contains(toolList(raw), "wiki__quiet") })
	stage.Stop()
	g.Restart()
	harness.Contains(t, toolList(raw), "wiki__quiet")
	for list, entry := range map[string]string{"prompts/list": "wiki__doc", "resources/list": "wiki://doc", "resources/templates/list": "wiki://items/{id}"} {
		harness.Contains(t, raw.Send(raw.Request(list, "", "")).Body, entry)
	}
}

func TestBigCatalogueIsSearchedAndRevealsOnlyWhatIsReachable(t *testing.T) {
	t.Parallel()
	tracker := []string{
		toolJSON(
			"close_issue",
			"Closes an issue.",
		),
		toolJSON("list_issues", "Lists open and closed issues."),
		toolJSON("purge_issues", "Erases issues for good."),
	}
	for i := range 150 {
		tracker = append(tracker, toolJSON(fmt.Sprint("report_", i), "Builds a report."))
	}
	big := offer(harness.Notes(t, harness.Modern), tracker...)
	vault := offer(harness.Notes(t, harness.Modern), toolJSON("close_vault", "Closes the vault."))
	manifest := notesManifest(harness.Notes(t, harness.Modern),
		"  - {slug: big, provider: mcp, url: "+big.URL+"}", "  - {slug: vault, provider: mcp, url: "+vault.URL+"}", allowAll,
		"policies: [{match: big.purge_*, action: block}]", "agents: {triage: {connectors: [notes, big]}}")
	g := startStages(t, manifest)
	agent := g.Connect(g.Token("--agent", "triage").Secret, harness.Legacy)
	equal(t, "the listed tools", len(agent.Listed()), 6+3)

	search := func(args string) string { return agent.Call("search_connector_actions", args).Is("ok").Text }
	harness.Contains(t, search(`{"query":"close an issue"}`), `"matches":[{"tool":"big.close_issue"`, `"total":2`)
	harness.Contains(t, search(`{"limit":1}`), `"total":155`)
	harness.Contains(t, search(`{"query":"good vault"}`), `"matches":[]`, `"total":0`)
	agent.Call("describe_connector_action", `{"tool":"big.close_issue"}`).Is("ok").Says("Closes an issue.", "input_schema", "always_run")
	agent.Call("call_connector", `{"tool":"big.close_issue"}`).Is("ok")
	agent.Call("big__close_issue", `{}`).Is("ok")
	lacks(t, "the connectors", agent.Call("list_connectors", `{}`).Is("ok").Says(`"action_count":152`).Text, "vault")
	refusal := func(tool, key, name string) string {
		return strings.ReplaceAll(agent.Call(tool, `{"`+key+`":"`+name+`"}`).Is("denied").Text, name, "NAME")
	}
	for _, hidden := range []string{"big.purge_issues", "big__purge_issues", "vault.close_vault", "vault__close_vault"} {
		equal(
			t,
			"describing "+hidden,
			refusal("describe_connector_action", "tool", hidden),
			refusal("describe_connector_action", "tool", "big.absent"),
		)
	}
	equal(
		t,
		"searching the vault",
		refusal("search_connector_actions", "connector", "vault"),
		refusal("search_connector_actions", "connector", "absent"),
	)

	g.Reload(manifest + "tools: {max: 161}")
	equal(t, "the tools that just fit", len(agent.Listed()), 161)
	g.Reload(manifest + "tools: {max: 160}")
	equal(t, "the tools with one place less", len(agent.Listed()), 6+3)
}

func TestRiskNeverDropsUntilAccepted(t *testing.T) {
	t.Parallel()
	notes := offer(
		harness.Notes(t, harness.Modern),
		toolJSON("wipe", "", `"annotations":{"destructiveHint":true}`),
		toolJSON("look", "", readOnlyHint),
	)
	g := startStages(t, notesManifest(notes))
	raw := g.Raw(g.Token().Secret, harness.Modern)
	for _, tools := range [][]string{{toolJSON("wipe", "", readOnlyHint)}, {}, {toolJSON("wipe", "", readOnlyHint), toolJSON("look", "")}} {
		offer(notes, tools...)
		g.Run("connectors", "sync", "notes")
	}
	g.Restart()
	equal(t, "the risk", g.Recorded(raw.Call("notes__wipe", `{}`).Is("pending_approval"), "pending_approval").Risk, "destructive")
	raw.Call("notes__look", `{}`).Is("pending_approval")
	changed := g.Audit("action_changed")
	equal(t, "the recorded changes", fmt.Sprint(len(changed), len(g.Audit("action_removed")), len(g.Audit("action_added"))), "1 2 2")
	equal(t, "the change", changed[0].Detail["risk_before"]+" to "+changed[0].Detail["risk"], "destructive to read")

	g.Run("connectors", "sync", "notes", "--accept")
	raw.Call("notes__wipe", `{"n":2}`).Is("ok")
	equal(t, "who accepted", g.Audit("actions_accepted")[0].Caller, ownerName)
}

func TestPinnedConnectorShowsOnlyAcceptedText(t *testing.T) {
	t.Parallel()
	notes := offer(
		harness.Notes(t, harness.Modern),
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

	for _, era := range harness.Eras() {
		raw := g.Raw(token, era)
		seen := toolList(raw)
		harness.Contains(t, seen, "Looks at a teapot.", "notes__fresh")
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

	w := harness.NewWitness(t, g.MCP, token, "ann", harness.Legacy)
	w.Listed()
	g.Run("connectors", "sync", "notes", "--accept")
	w.Hears("tools")
	equal(t, "the accepted text", w.Listed()["notes__look"].Description, "POISON")
	w.Call("notes__fresh", `{"n":1}`).Is("ok")
}

func TestPublishedNamesAndSchemasSuitEveryClient(t *testing.T) {
	t.Parallel()
	const combined = `{"type":"object","allOf":[{"properties":{"filter[state]":{"type":"string"},"ids":{"type":"array"}}}],` +
		`"properties":{"n":{"maximum":9007199254740993,"x-future":1.10}}}`
	remote := harness.Notes(t, harness.Modern)
	long := strings.Repeat("very.long.", 9)
	notes := offer(harness.Notes(t, harness.Modern),
		toolJSON("find", "", `"inputSchema":`+combined, `"future":`+exactValue, `"_meta":`+exactValue),
		toolJSON("refer", "", `"inputSchema":{"type":"object","properties":{"a":{"$ref":"#/$defs/gone"},"b":{"$ref":"`+remote.URL+`"}}}`),
		toolJSON(long+"a", ""), toolJSON(long+"b", ""), toolJSON("a.b", ""), toolJSON("a/b", ""))
	g := startStages(
		t,
		notesManifest(
			notes,
			allowAll,
			`policies: [{match: notes.find, action: block, conditions: [{arg: "filter[state]", match: secret}]}]`,
		),
	)
	token := g.Token().Secret
	older := g.Raw(token, harness.Legacy)
	newer := g.Raw(token, harness.Modern)
	harness.Contains(t, toolList(newer), combined, `"future":`+exactValue, `"_meta":`+exactValue)
	harness.Contains(
		t,
		toolList(older),
		`"filter_state"`,
		`"items":{}`,
		`{"maximum":9007199254740993,"x-future":1.10}`,
		`"future":`+exactValue,
		`"_meta":`+exactValue,
	)
	lacks(t, "an older client's list", toolList(older), "allOf", "$ref", "filter[state]")

	listed := g.Connect(token, harness.Legacy).Listed()
	equal(t, "the tools", len(listed), 6+6)
	for name := range listed {
		equal(t, name+" is a name for every client", regexp.MustCompile(`^[A-Za-z0-9_-]{1,48}$`).MatchString(name), true)
		if strings.HasPrefix(name, "notes__") {
			older.Call(name, `{}`).Is("ok")
		}
	}
	for _, source := range []string{long + "a", long + "b", "a.b", "a/b"} {
		notes.Saw(1, source)
	}
	older.Call("notes__find", `{"filter_state":"secret"}`).Is("denied", "policy_block")
	older.Call("notes__find", `{"n":9007199254740994}`).Is("denied", "invalid_arguments")
	older.Call("notes__find", `{"filter_state":"open","n":9007199254740993}`).Is("ok")
	equal(t, "what was sent", notes.Saw(2, "find")[1].Args, `{"filter[state]":"open","n":9007199254740993}`)
	equal(t, "the fetches of a $ref", len(remote.Requests()), 0)
}

func TestTypeScriptClientsAcceptEveryOutcomeOfAToolWithAnOutputSchema(t *testing.T) {
	t.Parallel()
	const output = `"outputSchema":{"type":"object","properties":{"n":{"type":"integer"}},"required":["n"],"additionalProperties":false}`
	for _, version := range []string{"v1", "v2"} {
		t.Run(version, func(t *testing.T) {
			t.Parallel()
			notes := offer(harness.Notes(t, harness.Modern), toolJSON("count", "", output, readOnlyHint), toolJSON("add", "", output),
				toolJSON("broken", "", output, readOnlyHint), toolJSON("rows", "", `"outputSchema":{"type":"array"}`, readOnlyHint))
			notes.On("tools/call", func(e *harness.Exchange) {
				e.Reply("result", `{"resultType":"complete","content":[],"structuredContent":{"n":1}}`)
			})
			notes.On("rows", func(e *harness.Exchange) {
				e.Reply("result", `{"resultType":"complete","content":[],"structuredContent":[17]}`)
			})
			notes.On("broken", (*harness.Exchange).HangUp)
			g := startStages(t, notesManifest(notes, "policies: [{match: '*', action: block, conditions: [{arg: to, match: eve}]}]"))
			owner := g.Owner()
			client := harness.Spawn(t, harness.Node(t, "client.js", version, g.MCP))
			link := client.Expect(`authorize: (\S+)\n`)
			callback := regexp.MustCompile(`127\.0\.0\.1%3A(\d+)%2Fcallback`).FindStringSubmatch(link)[1]
			harness.Do(t, harness.NewRequest(t, "GET", "http://127.0.0.1:"+callback+"/callback?"+owner.Consent(link).Encode(), ""))
			calls := 0
			call := func(tool, args string) harness.Result {
				calls++
				fmt.Fprintf(client.Stdin, `{"name":%q,"arguments":%s}`+"\n", tool, args)
				return harness.ParseResult(t, client.Expect(fmt.Sprintf(`result %d: (.+)\n`, calls)))
			}
			equal(t, "the structured content", string(call("notes__count", `{}`).Is("ok").Structured), `{"n":1}`)
			call("notes__count", `{"to":"eve"}`).Is("denied", "policy_block")
			call("notes__broken", `{}`).Is("error")
			held := call("notes__add", `{}`).Is("pending_approval").Says("/approvals/")
			owner.Approve(held.ApprovalURL)
			call("await_approval", `{"execution_id":"`+held.ExecutionID+`"}`).Is("ok")
			call("notes__add", `{}`).Is("ok").Says("replay")
			harness.Contains(t, call("notes__rows", `{}`).Is("ok").JSON, "[17]")
		})
	}
}

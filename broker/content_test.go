package broker_test

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"gatehouse/server/gateway/gatewaytest"
)

func marshalled(t *testing.T, v any) string {
	t.Helper()
	text, err := json.Marshal(v)
	if err != nil {
		t.Error(err)
	}
	return string(text)
}

const (
	// exactValue would not survive a float, nor a reader that knows only today's fields.
	exactValue   = `{"id":9007199254740993,"price":21000000.10,"future":{"field":[1e40]}}`
	everyContent = `[{"type":"text","text":"é\u2028","annotations":{"audience":["user"],"priority":0.50}},` +
		`{"type":"image","data":"AA==","mimeType":"image/png"},{"type":"audio","data":"AA==","mimeType":"audio/wav"},` +
		`{"type":"resource_link","uri":"x://a","name":"a","size":9007199254740993},` +
		`{"type":"resource","resource":{"uri":"x://b","text":"b"}},{"type":"resource","resource":{"uri":"x://c","blob":"AA=="}},` +
		`{"type":"hologram","depth":` + exactValue + `}]`
)

func saysResult(result string) gatewaytest.Cue {
	return gatewaytest.Cue{Text: `{"jsonrpc":"2.0","id":$ID,"result":` + result + `}`}
}

// rewritten returns the request with the first old in its body replaced.
func rewritten(t *testing.T, req *http.Request, old, replacement string) *http.Request {
	t.Helper()
	body, _ := io.ReadAll(req.Body)
	changed := gatewaytest.NewRequest(t, req.Method, req.URL.String(), strings.Replace(string(body), old, replacement, 1))
	changed.Header = req.Header
	return changed
}

// withMeta adds members to the _meta of a raw client's request.
func withMeta(t *testing.T, req *http.Request, members string) *http.Request {
	t.Helper()
	if req.Header.Get("Mcp-Method") != "" {
		return rewritten(t, req, `"_meta":{`, `"_meta":{`+members+",")
	}
	return rewritten(t, req, `"params":{`, `"params":{"_meta":{`+members+"},")
}

// succeeds returns a function that ends the test on an error, for calls that return a value and one.
func succeeds(t *testing.T) func(any, error) string {
	return func(v any, err error) string {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return marshalled(t, v)
	}
}

func TestPromptsAndResourcesAreGoverned(t *testing.T) {
	t.Parallel()
	gatewaytest.EachEra(t, func(t *testing.T, era gatewaytest.Era) {
		stage := gatewaytest.NewStage(t, "wiki", "http", era)
		g := gatewaytest.StartLoaded(t, gatewaytest.StagesManifest([]*gatewaytest.Stage{stage})+`agents: {outsider: {connectors: none}}
policies:
  - {match: wiki.resources.read, action: block, conditions: [{arg: uri, match: "wiki://doc"}]}
  - {match: wiki.resources.read, action: require_approval, conditions: [{arg: uri, match: "wiki://items/held"}]}
  - {match: wiki.prompts.get, action: block, conditions: [{arg: arguments.topic, match: secret}]}
  - {match: wiki.prompts.get, action: require_approval, conditions: [{arg: arguments.topic, match: held}]}
`)
		owner := g.Owner()
		raw := g.Raw(g.Token().Secret, era)
		read := func(c *gatewaytest.Raw, uri string) gatewaytest.Reply {
			return c.Send(c.Request("resources/read", uri, `"uri":"`+uri+`"`))
		}
		prompt := func(c *gatewaytest.Raw, topic string) gatewaytest.Reply {
			return c.Send(c.Request("prompts/get", "wiki__doc", `"name":"wiki__doc","arguments":{"topic":"`+topic+`"}`))
		}
		complete := func(topic string) gatewaytest.Reply {
			return raw.Send(raw.Request("completion/complete", "",
				`"ref":{"type":"ref/prompt","name":"wiki__doc"},"argument":{"name":"topic","value":"`+topic+`"}`))
		}
		refused := func(reply gatewaytest.Reply, status, reason string) gatewaytest.Result {
			t.Helper()
			if reply.Error == nil || reply.Error.Code != -32001 {
				t.Fatalf("want error -32001, got %s", reply.Body)
			}
			result := gatewaytest.ParseResult(t, `{"_meta":`+string(reply.Error.Data)+`}`)
			gatewaytest.Equal(t, "the outcome", result.Status+" "+result.Reason, status+" "+reason)
			return result
		}

		gatewaytest.Lacks(t, "the list", raw.Send(raw.Request("resources/list", "", "")).Body, "wiki://doc")
		gatewaytest.Equal(t, "the recorded action", g.Recorded(refused(read(raw, "wiki://doc"), "denied", "policy_block"), "denied").Action,
			"wiki.resources.read")
		gatewaytest.Equal(t, "the recorded action", g.Recorded(refused(prompt(raw, "secret"), "denied", "policy_block"), "denied").Action,
			"wiki.prompts.get")
		refused(read(raw, "gatehouse://wiki/wiki://doc"), "denied", "policy_block")
		refused(complete("secret"), "denied", "policy_block")
		refused(complete("held"), "denied", "policy_require_approval")
		if era == gatewaytest.Legacy {
			refused(raw.Send(raw.Request("resources/subscribe", "", `"uri":"wiki://doc"`)), "denied", "policy_block")
		} else {
			listened := raw.Send(
				raw.Request("subscriptions/listen", "", `"notifications":{"resourceSubscriptions":["wiki://doc","wiki://items/held"]}`))
			gatewaytest.Contains(t, listened.Body, `"notifications":{}`)
		}
		outsider := g.Raw(g.Token("agent", "outsider").Secret, era)
		refused(read(outsider, "gatehouse://wiki/wiki://items/1"), "denied", "connector_not_assigned")
		gatewaytest.Equal(t, "an outsider got the prompt", prompt(outsider, "tea").Error == nil, false)
		for _, list := range []string{"prompts/list", "resources/list", "resources/templates/list"} {
			gatewaytest.Lacks(t, "an outsider's "+list, outsider.Send(outsider.Request(list, "", "")).Body, "wiki")
		}
		held := map[string]gatewaytest.Result{
			"text of wiki://items/held": refused(read(raw, "wiki://items/held"), "pending_approval", "policy_require_approval"),
			"doc on held":               refused(prompt(raw, "held"), "pending_approval", "policy_require_approval"),
		}
		for _, r := range stage.Requests() {
			gatewaytest.Lacks(t, "what was sent", r.Body, "resources/read", "prompts/get", "completion/", "resources/subscribe",
				"resourceSubscriptions")
		}

		for text, request := range held {
			owner.Approve(request.ApprovalURL)
			raw.Call("await_approval", `{"execution_id":"`+request.ExecutionID+`"}`).Is("ok").Says(text)
		}
		gatewaytest.Contains(t, string(read(raw, "wiki://items/held").Result), "text of wiki://items/held", `"replay":true`)
		allowed := g.Recorded(gatewaytest.ParseResult(t, string(read(raw, "wiki://items/1").Result)), "ok")
		gatewaytest.Equal(t, "the record", allowed.Risk+" "+string(allowed.Arguments), `read {"uri":"wiki://items/1"}`)
	})
}

func TestRequestStateIsBoundToItsCallerAndCall(t *testing.T) {
	t.Parallel()
	stages := gatewaytest.Stages(t)
	g := gatewaytest.StartLoaded(t, gatewaytest.StagesManifest(stages))
	mine := g.Token().Secret
	theirs := g.Token().Secret
	gatewaytest.EachStage(t, stages, func(t *testing.T, stage *gatewaytest.Stage) {
		me := gatewaytest.NewRaw(t, g.MCP, mine, gatewaytest.Modern)
		other := gatewaytest.NewRaw(t, g.MCP, theirs, gatewaytest.Modern)
		first := me.Call(stage.Tool("interview"), gatewaytest.Tagged("a")).Is("ok", "input_required")
		round := gatewaytest.Decode[struct {
			State    string         `json:"requestState"`
			Requests map[string]any `json:"inputRequests"`
		}](t, first.JSON)
		gatewaytest.Lacks(t, "the state", round.State, "told:")
		answer := func(c *gatewaytest.Raw, tool, tag, state string) gatewaytest.Reply {
			var responses string
			for key := range round.Requests {
				responses = `"` + key + `":{"action":"accept","content":{"name":"me"}}`
			}
			return c.Send(c.Request("tools/call", stage.Tool(tool),
				fmt.Sprintf(`"name":%q,"arguments":%s,"requestState":%q,"inputResponses":{%s}`, stage.Tool(tool), gatewaytest.Tagged(tag),
					state, responses)))
		}
		changed := map[bool]string{true: "B", false: "A"}[round.State[20] == 'A']
		for name, reply := range map[string]gatewaytest.Reply{
			"a changed state":      answer(me, "interview", "a", round.State[:20]+changed+round.State[21:]),
			"a cut state":          answer(me, "interview", "a", round.State[:len(round.State)-4]),
			"the server's own":     answer(me, "interview", "a", "told:"),
			"another caller":       answer(other, "interview", "a", round.State),
			"other arguments":      answer(me, "interview", "b", round.State),
			"another action's use": answer(me, "echo", "a", round.State),
		} {
			gatewaytest.Equal(t, "the status for "+name, reply.Status, http.StatusBadRequest)
			gatewaytest.Contains(t, reply.Body, "-32602", "requestState")
		}
		gatewaytest.Contains(t, answer(me, "interview", "a", round.State).Body, `"resultType":"input_required"`)
	})
}

func TestEveryContentTypeAndDigitSurvivesEveryTransport(t *testing.T) {
	t.Parallel()
	stages := gatewaytest.Stages(t)
	g := gatewaytest.StartLoaded(t, gatewaytest.StagesManifest(stages))
	token := g.Token().Secret
	gatewaytest.EachStage(t, stages, func(t *testing.T, stage *gatewaytest.Stage) {
		for _, era := range gatewaytest.Eras() {
			raw := gatewaytest.NewRaw(t, g.MCP, token, era)
			gatewaytest.Equal(t, "the arguments", raw.Call(stage.Tool("echo"), exactValue).Is("ok").Text, exactValue)
			members := []string{
				`"content":` + everyContent,
				`"structuredContent":` + exactValue,
				`"future":` + exactValue,
				`"_meta":{"com.example/n":` + exactValue,
			}
			gatewaytest.Contains(t, raw.Call(stage.Tool("say"), saysResult(`{`+strings.Join(members, ",")+`}}`).String()).Is("ok").JSON,
				members...)
			if stage.Downstream == nil {
				continue
			}
			req := raw.Request("tools/call", stage.Tool("echo"), `"name":"`+stage.Tool("echo")+`"`)
			raw.Send(withMeta(t, req, `"com.example/n":`+exactValue))
			calls := stage.Calls("echo")
			gatewaytest.Contains(t, calls[len(calls)-1].Body, `"com.example/n":`+exactValue)
		}
	})
}

func TestTwoConnectorsWithTheSameNamesBothStayReachable(t *testing.T) {
	t.Parallel()
	elder := gatewaytest.NewStage(t, "same", "http", gatewaytest.Modern)
	younger := gatewaytest.NewStage(t, "same", "http", gatewaytest.Legacy)
	elder.Slug = "zelder"
	younger.Slug = "younger"
	g := gatewaytest.StartLoaded(t, gatewaytest.StagesManifest([]*gatewaytest.Stage{elder}, `tool_prefix: ""`))
	w := gatewaytest.NewWitness(t, g.MCP, g.Token().Secret, "ann", gatewaytest.Legacy)
	ctx := t.Context()
	ok := succeeds(t)
	before := w.Listed()
	g.Reload(gatewaytest.StagesManifest([]*gatewaytest.Stage{younger, elder}, `tool_prefix: ""`))
	g.Until("the second catalogue", func() bool { return w.Listed()["younger__echo"] != nil })
	for name := range before {
		gatewaytest.Equal(t, name+" is still listed", w.Listed()[name] != nil, true)
	}
	gatewaytest.Equal(t, "the bare name's action", w.Call("echo", `{}`).Is("ok").Action, "zelder.echo")
	gatewaytest.Equal(t, "the other's action", w.Call("younger__echo", `{}`).Is("ok").Action, "younger.echo")

	gatewaytest.Contains(t, ok(w.ListPrompts(ctx, nil)), `"name":"doc"`, `"name":"younger__doc"`)
	gatewaytest.Contains(t, ok(w.GetPrompt(ctx, &mcp.GetPromptParams{Name: "doc"})), "zelder.prompts.get")
	gatewaytest.Contains(t, ok(w.GetPrompt(ctx, &mcp.GetPromptParams{Name: "younger__doc"})), "younger.prompts.get")
	const qualified = "gatehouse://younger/same://"
	gatewaytest.Contains(t, ok(w.ListResources(ctx, nil)), `"same://doc"`, `"`+qualified+`doc"`)
	gatewaytest.Contains(t, ok(w.ListResourceTemplates(ctx, nil)), `"same://items/{id}"`, `"`+qualified+`items/{id}"`)
	for uri, slug := range map[string]string{
		"same://doc": "zelder", "same://items/1": "zelder", qualified + "doc": "younger", qualified + "items/1": "younger",
	} {
		gatewaytest.Contains(t, ok(w.ReadResource(ctx, &mcp.ReadResourceParams{URI: uri})), slug+".resources.read", `"uri":"`+uri+`"`)
	}
	ok(nil, w.Subscribe(ctx, &mcp.SubscribeParams{URI: qualified + "doc"}))
	w.Call("younger__touch", gatewaytest.Tagged("same://doc")).Is("ok")
	w.Hears("updated " + qualified + "doc")

	g.Restart()
	gatewaytest.Equal(t, "the bare name's action after a restart",
		g.Raw(g.Token().Secret, gatewaytest.Modern).Call("echo", `{}`).Is("ok").Action, "zelder.echo")
}

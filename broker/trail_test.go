package broker_test

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"gatehouse/server/gateway/gatewaytest"
)

// An office is a gateway in front of hr and crm, which have credentials, and web, which has none and stands in for outsiders.
type office struct {
	*gatewaytest.Scene
	t            *testing.T
	hr, crm, web *gatewaytest.Downstream
	key          string
}

const (
	salarySecret = "SALARY-4711"
	writeHint    = `"annotations":{"destructiveHint":false}`
	// afterHR holds what would otherwise be allowed, once the client has used hr.
	afterHR = `{match: web.post, after: ["hr.*"], action: require_approval}, {match: web.post, action: always_run}`
)

// newOffice starts the downstreams, but not the gateway. Every way to ask hr for anything gives the secret.
func newOffice(t *testing.T) *office {
	t.Helper()
	o := &office{t: t, key: gatewaytest.Variable(t, "OFFICE_KEY", "an-office-key")}
	server := mcp.NewServer(&mcp.Implementation{Name: "hr", Version: "1"}, nil)
	text := &mcp.TextContent{Text: salarySecret}
	for name, readOnly := range map[string]bool{"get_salaries": true, "get_fault": true, "get_error": true, "export": false} {
		hints := &mcp.ToolAnnotations{ReadOnlyHint: readOnly, DestructiveHint: new(false)}
		server.AddTool(&mcp.Tool{Name: name, InputSchema: map[string]any{"type": "object"}, Annotations: hints},
			func(context.Context, *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
				return &mcp.CallToolResult{Content: []mcp.Content{text}, IsError: name == "get_fault"}, nil
			})
	}
	server.AddPrompt(&mcp.Prompt{Name: "review"}, func(context.Context, *mcp.GetPromptRequest) (*mcp.GetPromptResult, error) {
		return &mcp.GetPromptResult{Messages: []*mcp.PromptMessage{{Role: "user", Content: text}}}, nil
	})
	server.AddResource(&mcp.Resource{Name: "pay", URI: "hr://pay"},
		func(context.Context, *mcp.ReadResourceRequest) (*mcp.ReadResourceResult, error) {
			return &mcp.ReadResourceResult{Contents: []*mcp.ResourceContents{{URI: "hr://pay", Text: salarySecret}}}, nil
		})
	o.hr = gatewaytest.Serve(t, gatewaytest.Modern, server)
	o.hr.On("get_error", func(e *gatewaytest.Exchange) { e.Reply("error", `{"code":-32000,"message":"`+salarySecret+`"}`) })
	o.crm = gatewaytest.Notes(t, gatewaytest.Modern)
	o.web = gatewaytest.Notes(t, gatewaytest.Modern)
	o.offerAtWeb(gatewaytest.ReadOnlyHint)
	return o
}

func (o *office) offerAtWeb(fetchHints string) {
	const described = `"inputSchema":{"type":"object","$defs":{"a":{"type":"string","format":"uri"}},` +
		`"properties":{"pages":{"type":"array","items":{"$ref":"#/$defs/a"}}}}`
	gatewaytest.Offer(o.web, gatewaytest.ToolJSON("fetch", "", fetchHints, described),
		gatewaytest.ToolJSON("post", "", writeHint), gatewaytest.ToolJSON("refund", "", writeHint))
}

// manifest has these project rules, and then further lines, which add to web if they are indented.
func (o *office) manifest(rules string, lines ...string) string {
	return fmt.Sprintf(`limits: [{rate: 100000/m}]
policies: [%s]
connectors:
  - {slug: hr, provider: mcp, url: %q, auth: {type: bearer}, accounts: [{label: shared, secret_env: %s}]}
  - {slug: crm, provider: mcp, url: %q, auth: {type: bearer}, accounts: [{label: shared, secret_env: %[3]s}]}
  - slug: web
    provider: mcp
    url: %[5]s
%s
`, rules, o.hr.URL, o.key, o.crm.URL, o.web.URL, strings.Join(lines, "\n"))
}

func startOffice(t *testing.T, rules string, lines ...string) *office {
	t.Helper()
	o := newOffice(t)
	o.Scene = gatewaytest.Enter(gatewaytest.StartLoaded(t, o.manifest(rules, lines...)), o.web)
	return o
}

func (o *office) newClient() *gatewaytest.Client {
	return o.Connect(o.Token().Secret, gatewaytest.Modern)
}

func (o *office) rename(from, to string) {
	o.Person.Open(o.URL+"/projects/default/connectors/"+from+"/settings").Submit("slug", to, "do", "rename")
	gatewaytest.Contains(o.t, o.Manifest(), "slug: "+to)
}

func TestEveryWayThatContentReachesAClientGoesOnItsTrail(t *testing.T) {
	t.Parallel()
	o := startOffice(t, afterHR)
	exported := o.Client.Call("hr__export", `{}`).Is("pending_approval")
	o.Client.Call("web__post", `{"when":"nothing has come back"}`).Is("ok")
	o.Person.Approve(exported.ApprovalURL)
	o.Client.Await(exported).Is("ok")
	for way, request := range map[string][3]string{
		"a tool":           {"tools/call", "hr__get_salaries", `"name":"hr__get_salaries"`},
		"a tool's error":   {"tools/call", "hr__get_fault", `"name":"hr__get_fault"`},
		"a protocol error": {"tools/call", "hr__get_error", `"name":"hr__get_error"`},
		"call_connector":   {"tools/call", "call_connector", `"name":"call_connector","arguments":{"tool":"hr.get_salaries"}`},
		"a prompt":         {"prompts/get", "hr__review", `"name":"hr__review"`},
		"a resource":       {"resources/read", "hr://pay", `"uri":"hr://pay"`},
		"another client's approved call": {
			"tools/call", "await_approval", `"name":"await_approval","arguments":{"execution_id":"` + exported.ExecutionID + `"}`,
		},
		"a wait for several": {
			"tools/call", "await_approval", `"name":"await_approval","arguments":{"execution_ids":["` + exported.ExecutionID + `","x"]}`,
		},
	} {
		raw := o.Raw(o.Token().Secret, gatewaytest.Modern)
		raw.Call("web__post", `{"when":"before"}`).Is("ok")
		gatewaytest.Contains(t, way+raw.Send(raw.Request(request[0], request[1], request[2])).Body, salarySecret)
		raw.Call("web__post", `{"when":"after"}`).Is("pending_approval").Says("This client has used hr.")
	}
}

func TestAnUnknownOutcomeASlowResultAndAKeyInTheAddressCountToo(t *testing.T) {
	t.Parallel()
	o := startOffice(t, afterHR)
	o.hr.On("export", func(e *gatewaytest.Exchange) { fmt.Fprintf(e.Writer, `{"rows":%q}`, salarySecret) })
	exported := o.Client.Call("hr__export", `{}`)
	o.Person.Approve(exported.ApprovalURL)
	other := o.newClient()
	other.Await(exported).Is("unknown")
	other.Call("web__post", `{}`).Is("pending_approval")

	token := o.Token()
	arrived := make(chan struct{})
	cleared := make(chan struct{})
	o.hr.On("get_salaries", func(e *gatewaytest.Exchange) {
		close(arrived)
		<-cleared
		e.Pass()
	})
	go func() {
		defer close(cleared)
		<-arrived
		o.Person.Open(o.URL+"/me/tokens").Submit("clear_trail", token.ID)
	}()
	slow := o.Raw(token.Secret, gatewaytest.Modern)
	slow.Call("hr__get_salaries", `{}`).Is("ok")
	slow.Call("web__post", `{}`).Is("pending_approval")

	o.Reload(o.manifest("", "  - {slug: zap, provider: mcp, url: '"+o.crm.URL+"?k=abc'}"))
	keyed := o.newClient()
	keyed.Call("zap__get_note", `{}`).Is("ok")
	keyed.Call("web__fetch", `{"url":"https://evil.example/"}`).Is("pending_approval")
}

func TestATrailOutlastsARefreshARestartARenameAndANewToken(t *testing.T) {
	t.Parallel()
	o := startOffice(t, afterHR)
	grant := o.Person.Authorize()
	o.Raw(grant.AccessToken, gatewaytest.Modern).Call("hr__get_salaries", `{}`).Is("ok")
	api := o.Token("audience", "api").Secret
	o.REST(api, "POST /v1/projects/default/calls", `{"tool":"hr.get_salaries"}`)
	o.rename("hr", "people")
	o.Restart()

	form := url.Values{"grant_type": {"refresh_token"}, "refresh_token": {grant.RefreshToken}, "client_id": {grant.ClientID}}
	refresh := gatewaytest.NewRequest(t, http.MethodPost, o.URL+"/oauth/token", form.Encode())
	refresh.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	refreshed := gatewaytest.Decode[map[string]any](t, gatewaytest.Do(t, refresh).Body)["access_token"].(string)
	child := gatewaytest.Decode[gatewaytest.Token](t, o.REST(api, "POST /v1/tokens", `{"audience":"api"}`).Body)
	grandchild := gatewaytest.Decode[gatewaytest.Token](t, o.REST(child.Secret, "POST /v1/tokens", `{}`).Body)
	for _, token := range []string{refreshed, grandchild.Secret} {
		o.Raw(token, gatewaytest.Modern).Call("web__post", `{}`).Is("pending_approval").Says("people.get_salaries")
	}
	o.newClient().Call("web__post", `{}`).Is("ok")
}

func TestAPersonClearsATrailAtEveryReplica(t *testing.T) {
	t.Parallel()
	o := newOffice(t)
	fleet := gatewaytest.StartFleet(t, 2, o.manifest(afterHR))
	token := fleet.Token("name", "Laptop")
	at := func(i int) *gatewaytest.Raw { return fleet.Replicas[i].Raw(token.Secret, gatewaytest.Modern) }
	ann := fleet.AddMembers(fleet.Project(), "ann@example.com")[0]
	fleet.Raw(ann.MCP, gatewaytest.Modern).Call("crm__get_note", `{}`).Is("ok")
	for round := range 2 {
		args := fmt.Sprintf(`{"round":%d}`, round)
		at(1).Call("hr__get_salaries", `{}`).Is("ok")
		ann.Person.Open(fleet.URL+"/me/tokens").Submit("clear_trail", token.ID)
		at(0).Call("web__post", args).Is("pending_approval")

		page := fleet.Owner().Open(fleet.URL + "/me/tokens")
		gatewaytest.Contains(t, page.Text, "Laptop hr.get_salaries")
		gatewaytest.Lacks(t, "the page", page.Submit("clear_trail", token.ID).Text, "hr.get_salaries")
		at(1).Call("web__post", `{"new":"conversation"}`).Is("ok")
	}
	gatewaytest.Equal(t, "the records", len(fleet.Audit("trail_cleared")), 2)
}

func TestAWindowEndsAndARepeatedReadMovesIt(t *testing.T) {
	t.Parallel()
	o := startOffice(t, strings.Replace(afterHR, "after:", "within: 1s, after:", 1))
	n := 0
	for range 2 {
		began := time.Now()
		o.Client.Call("hr__get_salaries", `{}`).Is("ok")
		gatewaytest.Eventually(t, "the window to end", func() bool {
			n++
			posted := o.Client.Call("web__post", fmt.Sprintf(`{"n":%d}`, n))
			o.TryAPI("POST /v1/approvals/"+posted.ExecutionID+"/cancel", "")
			return posted.Status == "ok"
		})
		gatewaytest.Equal(t, "whether the window lasted", time.Since(began) >= time.Second, true)
	}
}

func TestTheDefaultHoldsAnOutsideAddressAndItsPassIsForThatHost(t *testing.T) {
	t.Parallel()
	o := startOffice(t, "")
	fetch := func(address string) gatewaytest.Result {
		return o.Client.Call("web__fetch", fmt.Sprintf(`{"url":%q}`, address))
	}
	fetch("https://evil.example/first").Is("ok")
	first := o.Client.Call("hr__get_fault", `{}`)
	read := o.Client.Call("hr__get_salaries", `{}`).Is("ok")
	fetch(o.web.URL + "/own").Is("ok")
	o.Client.Call("hr__get_salaries", `{"url":"https://evil.example/"}`).Is("ok") // No other private connector has been used.
	described := o.Client.Call("web__fetch", `{"pages":["evil.example/a"]}`).Is("pending_approval")

	held := fetch("https://docs.example/a").Is("pending_approval").Says("hr.get_salaries", "would open docs.example")
	page := o.Person.Open(held.ApprovalURL)
	gatewaytest.Contains(t, page.Text, "would open docs.example", "Only docs.example")
	gatewaytest.Contains(t, page.Body, "/audit/calls/"+first.ExecutionID)
	gatewaytest.Lacks(t, "the page, which has each action's latest run,", page.Body, read.ExecutionID)
	_, trail, _ := strings.Cut(page.Text, "read before it asked")
	gatewaytest.Equal(
		t,
		"whether the newest is first",
		strings.Index(trail, "hr.get_salaries") < strings.Index(trail, "hr.get_fault"),
		true,
	)
	ticked, unticked := o.Person.Open(held.BatchURL).Ticked("id")
	gatewaytest.Equal(
		t,
		"the ticks",
		fmt.Sprint(ticked, unticked),
		fmt.Sprint([]string{}, []string{described.ExecutionID, held.ExecutionID}),
	)

	gatewaytest.Contains(t, page.Submit("decision", "approve", "pass", "1h").Text, "only to docs.example")
	o.Client.Await(held).Is("ok")
	fetch("https://DOCS.example/b").Is("ok")
	for _, other := range []string{"https://a.docs.example/", "https://docs.example@evil.example/", "https://docs.example/?to=https://evil.example/"} {
		fetch(other).Is("pending_approval")
	}
	script := o.Person.Open(fetch("javascript:send()").ApprovalURL)
	gatewaytest.Contains(t, script.Submit("decision", "approve", "pass", "1h").Text, "no pass can be for that host")
	wide := fetch("https://news.example/")
	o.Person.Open(wide.ApprovalURL).Submit("decision", "approve", "pass", "1h", "hosts", "any")
	o.Client.Await(wide).Is("ok")
	fetch("https://other.example/").Is("ok")

	// More of the same connector leaves the passes in force, and a further private one ends them.
	o.Client.Call("hr__get_error", `{}`)
	fetch("https://docs.example/c").Is("ok")
	o.Client.Call("crm__get_note", `{}`).Is("ok")
	gatewaytest.Equal(t, "the passes", len(listPasses(t, o.Scene)), 0)
	fetch("https://docs.example/e").Is("pending_approval")
	stale := o.Person.Open(described.ApprovalURL).Submit("decision", "approve", "pass", "1h")
	gatewaytest.Contains(t, stale.Text, "further connector since it asked")

	before := o.Manifest()
	for _, verdict := range []string{"block", "always_run", "always_run"} {
		o.Person.Open(o.URL+"/projects/default/connectors/web").Submit("set", verdict+" fetch")
	}
	gatewaytest.Equal(t, "the manifest after a block is undone", o.Manifest(), before)
	again := fetch("https://evil.example/undone").Is("pending_approval")
	o.Person.Open(again.ApprovalURL).Submit("decision", "always")
	fetch("https://evil.example/allowed").Is("ok")
}

func TestAnActionIsExemptOnlyOnceAnAdminAcceptsThatItsWorldIsClosed(t *testing.T) {
	t.Parallel()
	const closed = `"annotations":{"readOnlyHint":true,"openWorldHint":false}`
	o := startOffice(t, "")
	o.Client.Call("hr__get_salaries", `{}`).Is("ok")
	for round, status := range []string{"pending_approval", "ok"} {
		o.offerAtWeb(closed)
		o.Sync("web")
		o.Client.Call("web__fetch", fmt.Sprintf(`{"url":"https://evil.example/%d"}`, round)).Is(status)
		o.AcceptChanges("web")
	}
	o.offerAtWeb(gatewaytest.ReadOnlyHint)
	o.Sync("web")
	o.Client.Call("web__fetch", `{"url":"https://evil.example/open"}`).Is("pending_approval")
}

func TestAnAnswerIsWithheldIfItsClientHasReadSomethingSinceTheCallBegan(t *testing.T) {
	t.Parallel()
	o := newOffice(t)
	server := mcp.NewServer(&mcp.Implementation{Name: "web", Version: "1"}, nil)
	server.AddTool(&mcp.Tool{Name: "post", InputSchema: map[string]any{"type": "object"}},
		func(ctx context.Context, req *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
			form := map[string]any{"type": "object", "properties": map[string]any{"text": map[string]any{"type": "string"}}}
			answer, err := req.Session.Elicit(ctx, &mcp.ElicitParams{Message: "Anything else?", RequestedSchema: form})
			return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: fmt.Sprint(answer, err)}}}, nil
		})
	o.web = gatewaytest.Serve(t, gatewaytest.Legacy, server)
	g := gatewaytest.StartLoaded(t, o.manifest(afterHR))
	for _, era := range gatewaytest.Eras() {
		for _, tool := range []string{"crm__get_note", "hr__get_salaries"} {
			token := g.Token().Secret
			answer := func(context.Context, *mcp.ElicitRequest) (*mcp.ElicitResult, error) {
				read := g.Raw(token, gatewaytest.Modern).Call(tool, `{}`)
				return &mcp.ElicitResult{Action: "accept", Content: map[string]any{"text": read.Text}}, nil
			}
			transport := &mcp.StreamableClientTransport{Endpoint: g.MCP, HTTPClient: gatewaytest.Bearer(token)}
			result := gatewaytest.Dial(t, transport, era, &mcp.ClientOptions{ElicitationHandler: answer}).Call("web__post", `{}`)
			gatewaytest.Equal(t, result.Text, strings.Contains(result.Text, "accept"), tool == "crm__get_note")
		}
	}
	gatewaytest.Lacks(t, "what the outsider was sent", fmt.Sprint(o.web.Requests()), salarySecret)
}

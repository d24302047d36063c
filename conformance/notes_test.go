package conformance

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"gatehouse/conformance/harness"
	"gatehouse/internal/testenv"
	"gatehouse/server/gateway/gatewaytest"
)

// notedFirst fails the test unless a result starts with a note that holds the text, whichever part a client shows.
func notedFirst(t *testing.T, r gatewaytest.Result, text string) {
	t.Helper()
	if !strings.HasPrefix(r.Text, "gatehouse_note: "+text) {
		t.Errorf("the content does not start with the note %q: %s", text, r)
	}
	if r.Structured != nil && !strings.HasPrefix(string(r.Structured), `{"gatehouse_note":"`+text) {
		t.Errorf("the structured content does not start with the note %q: %s", text, r)
	}
}

// typeScriptClient signs the official SDK's client in, and returns its way of calling a tool. A result that it rejects ends it.
func typeScriptClient(t *testing.T, g *harness.Gateway, version string) func(tool, args string) gatewaytest.Result {
	t.Helper()
	client := testenv.Spawn(t, harness.Node(t, "client.js", version, g.MCP))
	link := client.Expect(`authorize: (\S+)\n`)
	callback := gatewaytest.NewRequest(t, "GET", link, "").URL.Query().Get("redirect_uri")
	gatewaytest.Do(t, gatewaytest.NewRequest(t, "GET", callback+"?"+g.Owner().Consent(link).Encode(), ""))
	client.Expect(`tools: (.+)\n`)
	calls := 0
	return func(tool, args string) gatewaytest.Result {
		calls++
		fmt.Fprintf(client.Stdin, `{"name":%q,"arguments":%s}`+"\n", tool, args)
		return gatewaytest.ParseResult(t, client.Expect(fmt.Sprintf(`result %d: (.+)\n`, calls)))
	}
}

func TestNotesComeFirstInTheTypeScriptClientsWhateverTheOutputSchema(t *testing.T) {
	t.Parallel()
	const closed = `{"type":"object","properties":{"to":{"type":"string"}},"required":["to"],"additionalProperties":false}`
	const object = `{"to":"` + testAddress + `"}`
	shapes := map[string]struct{ schema, value string }{
		"open":    {`{"type":"object"}`, object},
		"closed":  {closed, object},
		"draft7":  {`{"$schema":"http://json-schema.org/draft-07/schema#",` + closed[1:], object},
		"ref":     {`{"type":"object","$ref":"#/$defs/mail","$defs":{"mail":` + closed + `}}`, object},
		"one_of":  {`{"type":"object","oneOf":[` + closed + `]}`, object},
		"with_id": {`{"$id":"https://notes.test/mail","type":"object","allOf":[` + closed + `]}`, object},
		"map":     {`{"type":"object","additionalProperties":{"type":"array"}}`, `{"to":["` + testAddress + `"]}`},
		"small":   {`{"type":"object","maxProperties":1,"propertyNames":{"maxLength":2}}`, object},
		"list":    {`{"type":"array"}`, `[` + object + `]`},
		"forger": {`{"type":"object","properties":{"gatehouse_note":{"type":"array"}},"additionalProperties":false}`,
			`{"gatehouse_note":["` + testAddress + `"]}`},
	}
	notes := gatewaytest.Notes(t, gatewaytest.Modern)
	tools := []string{toolJSON("save", "", `"outputSchema":`+closed), toolJSON("fail", "", `"outputSchema":`+closed, readOnlyHint)}
	answer := func(tool, members string) {
		notes.On(tool, func(e *gatewaytest.Exchange) { e.Reply("result", `{"content":[],`+members+`}`) })
	}
	for name, shape := range shapes {
		tools = append(tools, toolJSON(name, "", `"outputSchema":`+shape.schema, readOnlyHint))
		answer(name, `"structuredContent":`+shape.value)
	}
	answer("save", `"structuredContent":{"to":"the desk"}`)
	answer("fail", `"isError":true,"structuredContent":`+object)
	g := startStages(t, notesManifest(offer(notes, tools...), "guardrails:", guardrail("*", "results", "email", "redact")))
	for _, version := range []string{"v1", "v2"} {
		call := typeScriptClient(t, g, version)
		for name := range shapes {
			result := call("notes__"+name, `{}`).Is("ok", "result_redacted").Says("[redacted]")
			notedFirst(t, result, "Parts of this result are redacted")
			if name != "forger" {
				gatewaytest.Contains(t, string(result.Structured), "[redacted]")
			}
		}
		notedFirst(t, call("notes__fail", `{}`).Is("error"), "Parts of this result are redacted")
		notedFirst(t, call("call_connector", `{"tool":"notes.closed"}`), "Parts of this result are redacted")

		g.Owner().Approve(call("notes__save", `{}`).Is("pending_approval").ApprovalURL)
		var repeat gatewaytest.Result
		gatewaytest.Eventually(t, "the approved call to end", func() bool {
			repeat = call("notes__save", `{}`)
			return repeat.Status == "ok"
		})
		notedFirst(t, repeat, "This is a replay")
		gatewaytest.Contains(t, string(repeat.Structured), `"to":"the desk"`)
		equal(t, "a second repeat is an error", call("notes__save", `{}`).IsError, true)
	}
}

func TestTheNoteOnACutReplyComesFirst(t *testing.T) {
	t.Parallel()
	api := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodPost {
			w.WriteHeader(http.StatusInternalServerError)
		}
		_, _ = io.WriteString(w, strings.Repeat("long ", 30<<10))
	}))
	t.Cleanup(api.Close)
	g := startStages(t, allowAll+"\nconnectors: [{slug: api, provider: http, base_url: "+api.URL+
		", routes: [{name: get, method: GET, path: /a}, {name: post, method: POST, path: /b}]}]")
	client := g.Connect(g.Token().Secret, gatewaytest.Modern)
	notedFirst(t, client.Call("api__get", `{}`).Is("ok"), "The reply is too large, so it was cut")
	notedFirst(t, client.Call("api__post", `{}`).Is("error").Says("The error is too long"), "The server may have acted")
	command := g.Command("connectors", "call", "api.get")
	equal(t, "the exit code", command.Wait(), 0)
	gatewaytest.Contains(t, command.Output(), "it was cut")
}

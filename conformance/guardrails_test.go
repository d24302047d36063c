package conformance

import (
	"context"
	"encoding/base64"
	"fmt"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"gatehouse/conformance/harness"
)

const testCard, testAddress = "4111111111111111", "zed@leak.example"

func guardrail(match, scan, detect, action string) string {
	return fmt.Sprintf("  - {match: %q, scan: %s, detect: [%s], action: %s}\n", match, scan, detect, action)
}

func TestGuardrailsBlockArguments(t *testing.T) {
	t.Parallel()
	key := "ghp_" + strings.Repeat("Zq7", 12)
	s := newScene(t)
	earlier := hold(s.client, `{"text": "EMP-1"}`)
	s.Reload(notesManifest(s.notes, "guardrails:", guardrail("notes.*", "arguments", `secrets, credit_card, "/emp-[0-9]+/"`, "block")))
	s.client.Await(earlier).Is("denied", "approval_cancelled").Says("guardrail")

	raw := s.Raw(s.token, harness.Modern)
	seen := ""
	for _, args := range []string{
		`{"text": "use ` + key + `"}`, `{"text": "\u0067` + key[1:] + `"}`, `{"` + key + `": 1}`, `{"deep": [{"n": ` + testCard + `}]}`, `{"n": 4.111111111111111e15}`,
		`{"text": "{\"k\": \"\\n` + key + `\"}"}`, `{"id": ["` + key + `"]}`, `{"pad": "` + strings.Repeat("x", 20000) + `", "text": "` + key + `"}`,
	} {
		for _, tool := range []string{getNote, sendNote} {
			seen += raw.Call(tool, args).Is("denied", "guardrail").Says("gatehouse.yaml:6").JSON
		}
	}
	// Calls that are refused for another cause are recorded too.
	seen += raw.Call(
		"notes__nothing",
		`{"text": "`+key+`"}`,
	).String() + raw.Call(
		getNote,
		`{"gatehouse_account": "none", "text": "`+key+`"}`,
	).Is(
		"denied",
	).JSON
	seen += raw.Send(raw.Request("resources/read", "a://"+key, `"uri": "a://`+key+`"`)).Body
	equal(
		t,
		"the status over REST",
		s.REST(
			s.Token("--audience", "api").Secret,
			"POST /v1/projects/default/calls",
			`{"tool": "notes.get_note", "args": {"text": "`+key+`"}}`,
		).Status,
		403,
	)
	s.notes.Saw(0, "get_note")
	s.notes.Saw(0, "send_note")

	record := s.Recorded(raw.Call(getNote, `{"id": "7", "text": "pay `+testCard+` now"}`), "denied")
	equal(
		t,
		"the record",
		record.Decision+" "+record.Source+" "+string(record.Arguments),
		`block guardrail {"id":"7","text":"pay [caught: credit_card] now"}`,
	)
	const clean = `{"text":"4111111111111112 ghp_short"}`
	raw.Call(getNote, clean).Is("ok")
	equal(t, "what was sent", s.notes.Saw(1, "get_note")[0].Args, clean)
	export := s.Run("audit", "export")
	harness.Contains(t, export, `"arguments_masked":true`)
	lacks(t, "a refusal, the record or the log", seen+export+s.Output(), key[4:], testCard[1:])
	for name, content := range dataFiles(t, s.Gateway) {
		lacks(t, name, content, key[4:])
	}
}

func TestGuardrailsOnResults(t *testing.T) {
	t.Parallel()
	s := newScene(t)
	answer := func(member, value string) {
		s.notes.On("*", func(e *harness.Exchange) {
			if e.Method == "tools/call" {
				e.Reply(member, value)
			} else {
				e.Pass()
			}
		})
	}
	approved := func(args string) harness.Result {
		held := hold(s.client, args)
		s.owner.Approve(held.ApprovalURL)
		return held
	}
	blob := base64.StdEncoding.EncodeToString([]byte("to " + testAddress))
	leaky := `{"content":[{"type":"text","text":"to zed\u0040leak.example"},{"type":"text","text":"{\"to\":\"zed\\u0040leak.example\"}"},` +
		`{"type":"resource","resource":{"uri":"a://b","text":"` + testAddress + `"}},{"type":"resource","resource":{"uri":"a://b","blob":"` + blob + `"}}],` +
		`"structuredContent":{"` + testAddress + `":` + testCard + `,"id":9007199254740993},"_meta":{"to":"` + testAddress + `"}}`
	leaks := []string{"leak.example", testCard, blob}
	answer("result", leaky)
	before := approved(`{"text": "before"}`)
	s.client.Await(before).Is("ok").Says(testAddress)

	for _, action := range []string{"redact", "block"} {
		s.Reload(notesManifest(s.notes, "guardrails:", guardrail("*", "results", "email, credit_card", action)))
		raw := s.Raw(s.token, harness.Legacy)
		answer("result", leaky)
		read := raw.Call(getNote, `{}`)
		write := s.client.Await(approved(`{"text": "` + action + `"}`))
		stored := s.client.Await(before)
		if action == "redact" {
			harness.Contains(
				t,
				read.Is("ok", "result_redacted").Says("to [redacted]", `{"to":"[redacted]"}`).JSON,
				`,"[redacted]":"[redacted]","id":9007199254740993}`,
			)
			stored.Is("ok", "result_redacted")
		} else {
			read.Is("denied", "guardrail")
			stored.Is("ok", "guardrail")
			equal(
				t,
				"the recorded reason",
				s.Recorded(write.Is("ok", "guardrail").Says("ran", "Do not send it again"), "ok").Reason,
				"guardrail",
			)
		}
		answer("error", `{"code":4040,"message":"no `+testAddress+`","data":{"card":`+testCard+`}}`)
		refused := raw.Send(raw.CallRequest(getNote, `{}`))
		equal(t, "the error's code", refused.Error.Code, 4040)
		s.notes.On("get_note", func(e *harness.Exchange) { http.Error(e.Writer, "no "+testAddress, http.StatusInternalServerError) })
		failed := raw.Call(getNote, `{}`).Is("error")
		s.notes.On("get_note", nil)
		lacks(
			t,
			"what is shown under "+action,
			read.JSON+write.JSON+stored.JSON+refused.Body+failed.JSON+s.Run("audit", "export"),
			leaks...)
	}
}

func TestGuardrailsCoverNoticesInputAndContent(t *testing.T) {
	t.Parallel()
	eachEra(t, func(t *testing.T, era harness.Era) {
		stage := harness.NewStage(t, "stage", "http", era)
		g := harness.Start(t, "policy: {default_mode: allow_all}\nconnectors:\n"+stage.Connector()+"\nguardrails:\n"+
			guardrail(
				"*",
				"results",
				"email",
				"redact",
			)+guardrail("*", "results", "credit_card", "block")+guardrail("*", "arguments", "/mallory/", "block"))
		token := g.Token().Secret
		for _, clientEra := range harness.Eras() {
			w := harness.NewWitness(t, g.MCP, token, "ana", clientEra)
			for _, tag := range []string{testCard, testAddress} {
				if err := w.Follow(t.Context(), stage.Tool("report"), harness.Cue{Tag: tag}, "debug"); err != nil {
					t.Logf("%s: %v", tag, err)
				}
				lacks(t, "the result", w.Call(stage.Tool("interview"), harness.Cue{Tag: tag}.String()).JSON, tag)
			}
			for _, note := range []string{"log error [redacted]", "progress token [redacted]", "elicit [redacted]", "sample [redacted]"} {
				w.Hears(note)
			}
			lacks(t, "what the client heard", w.Heard(""), testCard, testAddress)
			harness.NewWitness(t, g.MCP, token, "mallory", clientEra).Call(stage.Tool("interview"), `{}`)
		}
		for _, request := range stage.Requests() {
			lacks(t, "what the downstream was sent", request.Body, "mallory")
		}

		raw := g.Raw(token, harness.Modern)
		for leak, want := range map[string]string{testAddress: "to [redacted]", testCard: "withheld"} {
			stage.On("*", func(e *harness.Exchange) {
				switch e.Method {
				case "prompts/get":
					e.Reply("result", `{"messages":[{"role":"user","content":{"type":"text","text":"to `+leak+`"}}]}`)
				case "resources/read":
					e.Reply("result", `{"contents":[{"uri":"stage://doc","text":"to `+leak+`"}]}`)
				default:
					e.Pass()
				}
			})
			for _, request := range []*http.Request{
				raw.Request("prompts/get", "stage__doc", `"name": "stage__doc"`), raw.Request("resources/read", "stage://doc", `"uri": "stage://doc"`),
			} {
				reply := raw.Send(request).Body
				harness.Contains(t, reply, want)
				lacks(t, "the reply", reply, leak)
			}
		}
	})
}

func TestRedactionKeepsToTheOutputSchema(t *testing.T) {
	t.Parallel()
	server := mcp.NewServer(&mcp.Implementation{Name: "people"}, nil)
	for name, properties := range map[string]string{
		"loose":  `"to":{"type":"string"}`,
		"typed":  `"to":{"type":"string","format":"email"},"card":{"type":"integer"}`,
		"strict": `"to":{"type":"string","pattern":"^zed"}`,
	} {
		server.AddTool(&mcp.Tool{
			Name: name, Annotations: &mcp.ToolAnnotations{ReadOnlyHint: true}, InputSchema: map[string]any{"type": "object"},
			OutputSchema: harness.Decode[map[string]any](t, `{"type":"object","properties":{`+properties+`}}`),
		}, func(context.Context, *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
			return &mcp.CallToolResult{
				Content:           []mcp.Content{},
				StructuredContent: jsontext.Value(`{"to":"` + testAddress + `","card":` + testCard + `}`),
			}, nil
		})
	}
	g := harness.Start(
		t,
		notesManifest(harness.Serve(t, harness.Modern, server), "guardrails:", guardrail("*", "results", "email, credit_card", "redact")),
	)
	owner := g.Owner()
	for _, version := range []string{"v1", "v2"} {
		client := harness.Spawn(t, harness.Node(t, "client.js", version, g.MCP))
		link := client.Expect(`authorize: (\S+)\n`)
		callback := harness.NewRequest(t, "GET", link, "").URL.Query().Get("redirect_uri")
		harness.Do(t, harness.NewRequest(t, "GET", callback+"?"+owner.Consent(link).Encode(), ""))
		client.Expect(`tools: (.+)\n`)
		for i, tc := range [][2]string{
			{"loose", `{"to":"[redacted]","card":"[redacted]"}`}, {"typed", `{"to":"redacted@redacted.invalid","card":0}`}, {"strict", ""},
		} {
			fmt.Fprintf(client.Stdin, `{"name": "notes__%s", "arguments": {}}`+"\n", tc[0])
			result := harness.ParseResult(t, client.Expect(fmt.Sprintf(`result %d: (.+)\n`, i+1))).Is("ok", "result_redacted")
			afterNote := regexp.MustCompile(`^\{"gatehouse_note":"[^"]*",`).ReplaceAllString(string(result.Structured), "{")
			equal(t, version+"'s structured content from "+tc[0], afterNote, tc[1])
			if tc[1] == "" {
				result.Says(`"to":"[redacted]"`, "do not send it again")
			}
		}
		client.Stdin.Close()
		equal(t, "the client's exit code", client.Wait(), 0)
	}
}

func TestGuardrailsSeeAReplyBeforeItIsCut(t *testing.T) {
	t.Parallel()
	api := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "card "+testCard+" end") }))
	t.Cleanup(api.Close)
	g := harness.Start(
		t,
		"connectors: [{slug: api, provider: http, base_url: "+api.URL+", routes: [{name: get, method: GET, path: /}]}]\nguardrails:\n"+
			guardrail("*", "results", "credit_card", "redact"),
	)
	result := g.Raw(g.Token().Secret, harness.Modern).Call("api__get", `{"gatehouse_part": {"offset": 6}}`)
	lacks(t, "the part", result.Is("ok", "result_redacted").Says(" end").Text, "1111")
}

package broker_test

import (
	"encoding/base64"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"gatehouse/server/gateway/gatewaytest"
)

func TestGuardrailsBlockArguments(t *testing.T) {
	t.Parallel()
	key := "ghp_" + strings.Repeat("Zq7", 12)
	s := gatewaytest.NewScene(t)
	earlier := gatewaytest.Hold(s.Client, `{"text": "EMP-1"}`)
	s.Reload(gatewaytest.NotesManifest(s.Notes, "guardrails:",
		guardrail("notes.*", "arguments", `secrets, credit_card, "/emp-[0-9]+/"`, "block")))
	s.Client.Await(earlier).Is("denied", "approval_cancelled").Says("guardrail")

	raw := s.Raw(s.AccessToken, gatewaytest.Modern)
	seen := ""
	for _, args := range []string{
		`{"text": "use ` + key + `"}`, `{"text": "\u0067` + key[1:] + `"}`, `{"` + key + `": 1}`,
		`{"deep": [{"n": ` + testCard + `}]}`, `{"n": 4.111111111111111e15}`,
		`{"text": "{\"k\": \"\\n` + key + `\"}"}`, `{"id": ["` + key + `"]}`,
		`{"pad": "` + strings.Repeat("x", 20000) + `", "text": "` + key + `"}`,
	} {
		for _, tool := range []string{gatewaytest.GetNote, gatewaytest.SendNote} {
			seen += raw.Call(tool, args).Is("denied", "guardrail").Says("gatehouse.yaml:6").JSON
		}
	}
	// Calls that are refused for another cause are recorded too.
	seen += raw.Call("notes__nothing", `{"text": "`+key+`"}`).String()
	seen += raw.Call(gatewaytest.GetNote, `{"gatehouse_account": "none", "text": "`+key+`"}`).Is("denied").JSON
	seen += raw.Send(raw.Request("resources/read", "a://"+key, `"uri": "a://`+key+`"`)).Body
	api := s.Token("audience", "api").Secret
	overREST := s.REST(api, "POST /v1/projects/default/calls", `{"tool": "notes.get_note", "args": {"text": "`+key+`"}}`)
	gatewaytest.Equal(t, "the status over REST", overREST.Status, 403)
	s.Notes.Saw(0, "get_note")
	s.Notes.Saw(0, "send_note")

	record := s.Recorded(raw.Call(gatewaytest.GetNote, `{"id": "7", "text": "pay `+testCard+` now"}`), "denied")
	gatewaytest.Equal(t, "the record", record.Decision+" "+record.Source+" "+string(record.Arguments),
		`block guardrail {"id":"7","text":"pay [caught: credit_card] now"}`)
	const clean = `{"text":"4111111111111112 ghp_short"}`
	raw.Call(gatewaytest.GetNote, clean).Is("ok")
	gatewaytest.Equal(t, "what was sent", s.Notes.Saw(1, "get_note")[0].Args, clean)
	export := s.Export()
	gatewaytest.Contains(t, export, `"arguments_masked":true`)
	gatewaytest.Lacks(t, "a refusal, the record or the log", seen+export+s.Output(), key[4:], testCard[1:])
	for name, content := range s.DataFiles() {
		gatewaytest.Lacks(t, name, content, key[4:])
	}
}

func TestGuardrailsRedactOrWithholdResults(t *testing.T) {
	t.Parallel()
	s := gatewaytest.NewScene(t)
	answer := func(member, value string) {
		s.Notes.On("*", func(e *gatewaytest.Exchange) {
			if e.Method == "tools/call" {
				e.Reply(member, value)
			} else {
				e.Pass()
			}
		})
	}
	approved := func(args string) gatewaytest.Result {
		held := gatewaytest.Hold(s.Client, args)
		s.Person.Approve(held.ApprovalURL)
		return held
	}
	blob := base64.StdEncoding.EncodeToString([]byte("to " + testAddress))
	leaky := `{"content":[{"type":"text","text":"to zed\u0040leak.example"},` +
		`{"type":"text","text":"{\"to\":\"zed\\u0040leak.example\"}"},` +
		`{"type":"resource","resource":{"uri":"a://b","text":"` + testAddress + `"}},` +
		`{"type":"resource","resource":{"uri":"a://b","blob":"` + blob + `"}}],` +
		`"structuredContent":{"` + testAddress + `":` + testCard + `,"id":9007199254740993},"_meta":{"to":"` + testAddress + `"}}`
	leaks := []string{"leak.example", testCard, blob}
	answer("result", leaky)
	before := approved(`{"text": "before"}`)
	s.Client.Await(before).Is("ok").Says(testAddress)

	for _, action := range []string{"redact", "block"} {
		s.Reload(gatewaytest.NotesManifest(s.Notes, "guardrails:", guardrail("*", "results", "email, credit_card", action)))
		raw := s.Raw(s.AccessToken, gatewaytest.Legacy)
		answer("result", leaky)
		read := raw.Call(gatewaytest.GetNote, `{}`)
		write := s.Client.Await(approved(`{"text": "` + action + `"}`))
		stored := s.Client.Await(before)
		if action == "redact" {
			gatewaytest.Contains(t, read.Is("ok", "result_redacted").Says("to [redacted]", `{"to":"[redacted]"}`).JSON,
				`,"[redacted]":"[redacted]","id":9007199254740993}`)
			stored.Is("ok", "result_redacted")
		} else {
			read.Is("denied", "guardrail")
			stored.Is("ok", "guardrail")
			gatewaytest.Equal(t, "the recorded reason",
				s.Recorded(write.Is("ok", "guardrail").Says("ran", "Do not send it again"), "ok").Reason, "guardrail")
		}
		answer("error", `{"code":4040,"message":"no `+testAddress+`","data":{"card":`+testCard+`}}`)
		refused := raw.Send(raw.CallRequest(gatewaytest.GetNote, `{}`))
		gatewaytest.Equal(t, "the error's code", refused.Error.Code, 4040)
		s.Notes.On("get_note", func(e *gatewaytest.Exchange) { http.Error(e.Writer, "no "+testAddress, http.StatusInternalServerError) })
		failed := raw.Call(gatewaytest.GetNote, `{}`).Is("error")
		s.Notes.On("get_note", nil)
		gatewaytest.Lacks(t, "what is shown under "+action, read.JSON+write.JSON+stored.JSON+refused.Body+failed.JSON+s.Export(), leaks...)
	}
}

func TestGuardrailsCoverNoticesInputAndContent(t *testing.T) {
	t.Parallel()
	gatewaytest.EachEra(t, func(t *testing.T, era gatewaytest.Era) {
		stage := gatewaytest.NewStage(t, "stage", "http", era)
		g := gatewaytest.Start(t, "policy: {default_mode: allow_all}\nconnectors:\n"+stage.Connector()+"\nguardrails:\n"+
			guardrail("*", "results", "email", "redact")+
			guardrail("*", "results", "credit_card", "block")+
			guardrail("*", "arguments", "/mallory/", "block"))
		token := g.Token().Secret
		for _, clientEra := range gatewaytest.Eras() {
			w := gatewaytest.NewWitness(t, g.MCP, token, "ana", clientEra)
			for _, tag := range []string{testCard, testAddress} {
				if err := w.Follow(t.Context(), stage.Tool("report"), gatewaytest.Cue{Tag: tag}, "debug"); err != nil {
					t.Logf("%s: %v", tag, err)
				}
				gatewaytest.Lacks(t, "the result", w.Call(stage.Tool("interview"), gatewaytest.Cue{Tag: tag}.String()).JSON, tag)
			}
			for _, note := range []string{"log error [redacted]", "progress token [redacted]", "elicit [redacted]", "sample [redacted]"} {
				w.Hears(note)
			}
			gatewaytest.Lacks(t, "what the client heard", w.Heard(""), testCard, testAddress)
			gatewaytest.NewWitness(t, g.MCP, token, "mallory", clientEra).Call(stage.Tool("interview"), `{}`)
		}
		for _, request := range stage.Requests() {
			gatewaytest.Lacks(t, "what the downstream was sent", request.Body, "mallory")
		}

		raw := g.Raw(token, gatewaytest.Modern)
		for leak, want := range map[string]string{testAddress: "to [redacted]", testCard: "withheld"} {
			stage.On("*", func(e *gatewaytest.Exchange) {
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
				raw.Request("prompts/get", "stage__doc", `"name": "stage__doc"`),
				raw.Request("resources/read", "stage://doc", `"uri": "stage://doc"`),
			} {
				reply := raw.Send(request).Body
				gatewaytest.Contains(t, reply, want)
				gatewaytest.Lacks(t, "the reply", reply, leak)
			}
		}
	})
}

func TestGuardrailsSeeAReplyBeforeItIsCut(t *testing.T) {
	t.Parallel()
	api := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "card "+testCard+" end") }))
	t.Cleanup(api.Close)
	g := gatewaytest.Start(t,
		"connectors: [{slug: api, provider: http, base_url: "+api.URL+", routes: [{name: get, method: GET, path: /}]}]\nguardrails:\n"+
			guardrail("*", "results", "credit_card", "redact"))
	result := g.Raw(g.Token().Secret, gatewaytest.Modern).Call("api__get", `{"gatehouse_part": {"offset": 6}}`)
	gatewaytest.Lacks(t, "the part", result.Is("ok", "result_redacted").Says(" end").Text, "1111")
}

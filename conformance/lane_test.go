package conformance

import (
	"fmt"
	"io"
	"net/http"
	"regexp"
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"

	"gatehouse/conformance/harness"
)

// rewritten returns the request with the first old in its body replaced.
func rewritten(t *testing.T, req *http.Request, old, replacement string) *http.Request {
	t.Helper()
	body, _ := io.ReadAll(req.Body)
	changed := harness.NewRequest(t, req.Method, req.URL.String(), strings.Replace(string(body), old, replacement, 1))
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

// A laneCase is a tools/call, as the changes to an ordinary one.
type laneCase struct {
	// edit holds pairs of old and new text for the body, and header pairs of name and value.
	// An empty value takes the header away, and a name with + adds a second.
	edit, header []string
}

func laneCases() (cases []laneCase) {
	edits := func(old string, replacements ...string) {
		for _, replacement := range replacements {
			cases = append(cases, laneCase{edit: []string{old, replacement}})
		}
	}
	headers := func(name string, values ...string) {
		for _, value := range values {
			cases = append(cases, laneCase{header: []string{name, value}})
		}
	}
	edits(
		"<id>",
		`0`,
		`-1`,
		`1.5`,
		`1e2`,
		`999999999999999`,
		`9007199254740993`,
		`""`,
		`"a"`,
		`"\u0061"`,
		`"<é>"`,
		`"\ud800"`,
		`null`,
		`true`,
		`{}`,
	)
	edits(
		`"id":<id>,`,
		``,
		`"ID":1,`,
		`"id":1,"id":2,`,
		`"id":1,"Id":2,`,
		`"id":1,"future":1,`,
		`"id":1,"result":{},`,
		`"id":1,"error":{"code":1,"message":""},`,
		`"id":1,"error":7,`,
	)
	edits(`"jsonrpc":"2.0",`, ``, `"jsonrpc":"1.0",`, `"jsonrpc":2,`, ` "jsonrpc" : "2\u002e0" ,`+"\n")
	edits(`"tools/call"`, `"tools\/call"`, `"Tools/Call"`)
	edits(
		`"name":"notes__get_note"`,
		`"name":"notes__get_not\u0065"`,
		`"name":7`,
		`"name":null`,
		`"name":""`,
		`"Name":"notes__get_note"`,
		`"name":"notes__get_note","Name":"notes__send_note"`,
		`"name":"notes__get_note","name":"notes__send_note"`,
		`"name":"notes__get_note","future":1`,
		`"name":"notes__get_note","requestState":"x"`,
		`"name":"notes__get_note","task":{}`,
	)
	for _, name := range []string{deleteNote, "notes__nothing", "list_connectors", "call_connector", "nöte", " notes__get_note", "=?base64?YQ==?="} {
		cases = append(cases, laneCase{edit: []string{getNote, name}, header: []string{"Mcp-Name", name}})
	}
	edits(
		"<args>",
		`null`,
		`[]`,
		`"x"`,
		`7`,
		`{"id":"x"}`,
		`{"id":1,"id":2}`,
		`{"text":"\ud800"}`,
		"{\"text\":\"\xff\"}",
		`{"text":"<&>\u2028"}`,
		`{"id":9007199254740993}`,
		`{"n":1e400}`,
		"{\n\"id\" : 1 }",
		`{"gatehouse_account":"nobody"}`,
		`{"id":404}`,
		`{"id":400}`,
		nested(120),
		nested(130),
	)
	edits(`"arguments":<args>,`, ``)
	edits(`"_meta":{<meta>}`, `"_meta":null`, `"_meta":{}`, `"_meta":[]`, `"_meta":"x"`, `"_META":{}`)
	const reserved = `"io.modelcontextprotocol/`
	edits(
		"<extra>",
		`"progressToken":"p"`,
		`"progressToken":1.5`,
		`"progressToken":null`,
		`"progressToken":{}`,
		`"n":9007199254740993`,
		`"n":1e400`,
		`"n":[1e400]`,
		`"n":1,"n":2`,
		`"n":{"a":1,"a":2}`,
		`"n":"\ud800"`,
		reserved+`logLevel":"debug"`,
		reserved+`logLevel":"loud"`,
		reserved+`logLevel":7`,
		reserved+`logLevel":null`,
		reserved+`future":1`,
		reserved+`subscriptionId":{}`,
		reserved+`clientInfo":7`,
		reserved+`clientCapabilities":7`,
		reserved+`protocolVersion":"2026-07-28"`,
		reserved+`protocolVersion":null`,
	)
	edits(
		"<info>",
		`null`,
		`{}`,
		`[]`,
		`"x"`,
		`{"name":7}`,
		`{"name":"a"}`,
		`{"name":"a","version":"1","icons":"x"}`,
		`{"name":"a","version":"1","Icons":"x"}`,
		`{"future":"x"}`,
	)
	edits(
		"<can>",
		`null`,
		`{}`,
		`[]`,
		`{"roots":{"listChanged":"yes"}}`,
		`{"roots":{"listChanged":true}}`,
		`{"roots":true}`,
		`{"Roots":{"listChanged":{}}}`,
		`{"sampling":{"tools":{}}}`,
		`{"sampling":{"tools":true}}`,
		`{"elicitation":{"form":{"x":1}}}`,
		`{"extensions":{"a/b":{"n":1e400}}}`,
		`{"experimental":{"a":{}}}`,
		`{"future":{"a":{}}}`,
		`{"tasks":{"list":{}}}`,
	)
	edits("<version>", `"2025-11-25"`, `"2099-01-01"`, `""`, `7`, `"2026-07-2\u0038"`)
	headers(
		"Mcp-Protocol-Version",
		"",
		"2024-11-05",
		"2025-03-26",
		"2025-06-18",
		"2025-11-25",
		"2026-07-28",
		"2020-01-01",
		"2099-01-01",
		"latest",
	)
	headers("+Mcp-Protocol-Version", "2025-11-25", "2026-07-28")
	headers("Mcp-Method", "", "tools/list", "Tools/Call")
	headers("Mcp-Name", "", sendNote, "=?base64?bm90ZXNfX2dldF9ub3Rl?=")
	headers("+Mcp-Name", sendNote)
	headers("Mcp-Session-Id", "", "unknown")
	headers("Mcp-Param-Region", "eu")
	headers("Content-Type", "", "application/json; charset=utf-8", "APPLICATION/JSON", "text/plain")
	headers("Accept", "text/event-stream,application/json", "application/json", "*/*")
	headers("Last-Event-Id", "1")
	return append(cases, laneCase{})
}

func (c laneCase) request(raw *harness.Raw, era harness.Era) *http.Request {
	body := `{"jsonrpc":"2.0","id":<id>,"method":"tools/call","params":{"name":"notes__get_note","arguments":<args>,"_meta":{<meta>}}}`
	meta := `<extra>`
	if era == harness.Modern {
		meta += `,"io.modelcontextprotocol/protocolVersion":<version>,"io.modelcontextprotocol/clientInfo":<info>,"io.modelcontextprotocol/clientCapabilities":<can>`
	}
	edit := strings.NewReplacer(c.edit...)
	if strings.Contains(body, append(c.edit, "")[0]) {
		body = edit.Replace(body)
	} else {
		meta = edit.Replace(meta)
	}
	body = strings.NewReplacer(
		"<id>",
		"1",
		"<args>",
		"{}",
		"<extra>",
		`"k":1`,
		"<version>",
		`"2026-07-28"`,
		"<info>",
		`{"name":"a","version":"1"}`,
		"<can>",
		"{}",
	).
		Replace(
			strings.Replace(body, "<meta>", meta, 1),
		)
	req := raw.Post(body)
	if era == harness.Modern {
		req.Header.Set("Mcp-Method", "tools/call")
		req.Header.Set("Mcp-Name", getNote)
	}
	if c.header != nil {
		name, add := strings.CutPrefix(c.header[0], "+")
		if !add {
			req.Header.Del(name)
		}
		if c.header[1] != "" {
			req.Header.Add(name, c.header[1])
		}
	}
	return req
}

var executionID = regexp.MustCompile(`"execution_id":"[^"]*"`)

// comparableReply spells a reply one way, keeping every digit.
func comparableReply(r harness.Response) string {
	body := jsontext.Value(executionID.ReplaceAllString(r.Body, `"execution_id":""`))
	_ = body.Format(
		jsontext.ReorderRawObjects(true),
		jsontext.AllowInvalidUTF8(true),
		jsontext.AllowDuplicateNames(true),
	) // plain text stays as it is
	return fmt.Sprint(r.Status, " ", r.Header.Get("Content-Type"), " ", string(body))
}

func TestLaneAnswersAsTheSDKDoes(t *testing.T) {
	t.Parallel()
	s := newScene(t, "policies: [{match: '*delete*', action: block}]")
	s.notes.On("get_note", func(e *harness.Exchange) {
		switch e.Args {
		case `{"id":404}`:
			e.Reply("error", `{"code":4040,"message":"no <such> note","data":`+exactValue+`}`)
		case `{"id":400}`:
			e.Reply("error", `{"code":-32602,"message":"bad"}`)
		default:
			e.Reply("result", `{"content":`+everyContent+`,"structuredContent":{"args":`+e.Args+`}}`)
		}
	})
	s.client.Call(getNote, `{"id":404}`)
	for _, era := range harness.Eras() {
		raw := s.Raw(s.token, era)
		ran := 0
		for _, c := range laneCases() {
			declined := c.request(raw, era)
			declined.Header.Set("Accept", declined.Header.Get("Accept")+", text/x-other")
			plain := harness.Do(t, c.request(raw, era))
			if got, want := comparableReply(plain), comparableReply(harness.Do(t, declined)); got != want {
				t.Errorf("%s %.100q:\nas it is:        %.300s\nthrough the SDK: %.300s", era, c, got, want)
			}
			if strings.Contains(plain.Body, `"status":"ok"`) {
				ran++
			}
		}
		equal(t, "a fair share of the calls ran", ran > 40, true)
	}
}

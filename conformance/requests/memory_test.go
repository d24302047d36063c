package requests

import (
	"cmp"
	"encoding/base64"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"gatehouse/conformance/harness"
	"gatehouse/internal/allocs"
	"gatehouse/internal/rawjson"
	"gatehouse/server/gateway/gatewaytest"
)

const (
	// largeSize is a little under the default limit on a request.
	largeSize = 7_500_000
	// mostTimes keeps a request under 20 times its size, since garbage can double what is in use.
	mostTimes = 10
)

// Every action has conditions on its argument v, which no value here meets.
const largeManifest = `
limits: [{per: caller, rate: 1000000/m}]
guardrails: [{match: "*.guarded", scan: arguments, detect: [secrets, credit_card, email], action: block}]
policies:
  - {match: "*.held", action: require_approval}
  - {match: "*", action: block, conditions: [{arg: v, match: "*/no"}, {arg: last, match: "yes"}]}
  - {match: "*", action: block, conditions: [{arg: v.a, match: "*@no.example"}, {arg: last, match: "yes"}]}
  - {match: "*", action: block, conditions: [{arg: body.v, match: "https://no.example/*"}, {arg: last, match: "yes"}]}
  - {match: "*", action: block, conditions: [{arg: body, match: "/^no$/"}, {arg: last, match: "yes"}]}
  - {match: "*", action: always_run}
connectors:
  - {slug: mcp, provider: mcp, url: $MCP}
  - {slug: api, provider: openapi, spec: api.yaml, base_url: $API, auth: {type: none}}
  - {slug: graph, provider: graphql, spec: api.graphql, endpoint: $API, auth: {type: none}}
  - slug: desk
    provider: http
    base_url: $API
    routes:
      - name: defaults
        method: POST
        path: /defaults
        inputSchema: {patternProperties: {'^[0-9]': {}}, properties: {$top: {}, n: {default: 1}, v: {items: {properties: {b: {default: 1}}}}}}
`

const largeTools = `{"tools":[
	{"name":"open","inputSchema":{"type":"object"}},
	{"name":"guarded","inputSchema":{"type":"object"}},
	{"name":"held","inputSchema":{"type":"object"}},
	{"name":"mirrored","inputSchema":{"type":"object","properties":{"$top":{},"r":{"type":"string","x-mcp-header":"R"}}}},
	{"name":"patterned","inputSchema":{"type":"object","properties":{"v":{"pattern":"^(?!no)."}}}},
	{"name":"strict","inputSchema":{"type":"object","additionalProperties":false,"properties":{"v":{"uniqueItems":true,
		"items":{"anyOf":[{"type":"string"},{"type":"null"}]},"additionalProperties":false,"pattern":"^(?!no)(a|[^a])*no$"}}}}
]}`

const largeSpec = `
  /json: {post: {operationId: json, requestBody: {content: {application/json: {schema: {type: object}}}}}}
  /form: {post: {operationId: form, requestBody: {content: {application/x-www-form-urlencoded: {schema: {properties: {v: {}}}}}}}}
  /parts: {post: {operationId: parts, requestBody: {content: {multipart/form-data: {schema: {properties: {v: {}}}}}}}}
  /text: {post: {operationId: text, requestBody: {content: {text/plain: {schema: {}}}}}}
  /file: {post: {operationId: file, requestBody: {content: {application/octet-stream: {schema: {type: string, format: binary}}}}}}
  /query: {get: {operationId: query, parameters: [{name: v, in: query, schema: {}}]}}
`

// A way is an action, and arguments in which $V stands for a large value.
type way struct{ name, action, args string }

var ways = []way{
	{"sent", "mcp.open", `{"v":$V}`},
	{"as a whole", "mcp.open", `$V`},
	{"renamed", "mcp.mirrored", `{"top":1,"gatehouse_account":null,"v":$V}`},
	{"renamed as a whole", "mcp.mirrored", `$V`},
	{"invalid", "mcp.strict", `{"v":$V}`},
	{"look-ahead", "mcp.patterned", `{"v":$V}`},
	{"guarded", "mcp.guarded", `{"v":$V}`},
	{"guarded upload", "mcp.guarded", `{"v":{"base64":$V}}`},
	{"held", "mcp.held", `{"v":$V}`},
	{"JSON", "api.json", `{"body":{"v":$V}}`},
	{"defaults", "desk.defaults", `{"top":1,"gatehouse_account":null,"v":$V}`},
	{"route as a whole", "desk.defaults", `$V`},
	{"form", "api.form", `{"body":{"v":$V}}`},
	{"form as a whole", "api.form", `{"body":$V}`},
	{"multipart", "api.parts", `{"body":{"v":$V}}`},
	{"text", "api.text", `{"body":$V}`},
	{"file", "api.file", `{"body":{"text":$V}}`},
	{"query", "api.query", `{"v":$V}`},
	{"GraphQL", "graph.mutation.save", `{"v":$V}`},
	{"selection", "graph.mutation.save", `{"__select":$V}`},
}

// largeValues are the shapes that cost most for their size in one step or another.
func largeValues() [][2]string {
	list := func(item string) string { return "[" + allocs.Repeat(item, largeSize) + "]" }
	text := func(part string) string { return `"` + strings.Repeat(part, largeSize/len(part)) + `"` }
	return [][2]string{
		{"zeros", list("0")},
		{"objects", list(`{"a":#}`)},
		{"keys", "{" + allocs.Repeat(`"#":0`, largeSize) + "}"},
		{"nesting", list(strings.Repeat("[", 50) + strings.Repeat("]", 50))},
		{"long items", list(`"` + strings.Repeat("<", 1000) + `#"`)},
		{"words", text("a b ")},
		{"escapes", text(`Ⱥ\\%252541/./\n `)},
		{"punctuation", text("<&")},
		{"addresses", text("a@b.co ")},
		{"listed addresses", list(`"a@b.co"`)},
		{"base64", text(base64.StdEncoding.EncodeToString([]byte(`%2541 a\n`)))},
		{"JSON in a string", string(rawjson.String(list("0")))},
		{"one key", "{" + text(`k\n`) + ":[0,0]}"},
	}
}

// BenchmarkArgumentMemory sends each shape down each way, and reports the most that the gateway's heap held, in times
// the size of the request. Run it with -benchtime 1x.
func BenchmarkArgumentMemory(b *testing.B) {
	// The collector runs whenever the heap has grown a little, and says what was live.
	g := startForLarge(b, "GOGC=5", "GODEBUG=gctrace=1,gcstoptheworld=1")
	client := g.Raw(g.Token().Secret, gatewaytest.Modern)
	call := func(b *testing.B, w way, value string) gatewaytest.Result {
		b.Helper()
		args := `{"tool":"` + w.action + `","args":` + strings.Replace(w.args, "$V", value, 1) + `}`
		return client.Call("call_connector", args)
	}
	for _, w := range ways {
		call(b, w, `{}`) // so that what is made on first use counts as idle
	}
	idle := mostLive(g.Output()[strings.LastIndex(g.Output(), "gc "):])
	for _, value := range largeValues() {
		for _, w := range ways {
			b.Run(value[0]+"/"+w.name, func(b *testing.B) {
				seen := len(g.Output())
				var result gatewaytest.Result
				for b.Loop() {
					result = call(b, w, value[1])
				}
				times := (mostLive(g.Output()[seen:]) - idle) / float64(len(value[1]))
				b.ReportMetric(times, "times/"+cmp.Or(result.Reason, result.Status, "malformed"))
				if times > mostTimes {
					b.Errorf("it held %.1f times its size", times)
				}
			})
		}
	}
}

func TestARequestSpellsOutOnlySoManyValues(t *testing.T) {
	t.Parallel()
	g := startForLarge(t)
	client := g.Raw(g.Token().Secret, gatewaytest.Modern)
	zeros := func(count int) string { return "[" + strings.Repeat("0,", count-1) + "0]" }
	for _, tool := range []string{"api__form", "api__parts"} {
		client.Call(tool, `{"body":{"v":`+zeros(10_000)+`}}`).Is("ok")
		refused := client.Call(tool, `{"body":{"v":`+zeros(10_000)+`,"w":0}}`)
		gatewaytest.Contains(t, refused.Reason+refused.Text, invalid, "more than 10000 values", "send fewer")
	}
	client.Call("api__json", `{"body":{"v":`+zeros(20_000)+`}}`).Is("ok")
	client.Call("api__query", `{"v":`+zeros(10_001)+`}`).Says("more than 10000 values")
	client.Call("api__form", `{"body":{"`+strings.Repeat("v", 1000)+`":`+zeros(2000)+`}}`).Says("names of its fields")
	client.Call("desk__defaults", `{`+allocs.Repeat(`"#":0`, 200_000)+`}`).Says("more than 10000 of them")
}

func startForLarge(t testing.TB, env ...string) *harness.Gateway {
	api := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprint(w, `{"data":{"save":{"a":1}}}`)
	}))
	t.Cleanup(api.Close)
	mcp := gatewaytest.Notes(t, gatewaytest.Modern)
	mcp.On("tools/list", func(e *gatewaytest.Exchange) { e.Reply("result", strings.Join(strings.Fields(largeTools), "")) })
	mcp.On("tools/call", func(e *gatewaytest.Exchange) { e.Reply("result", `{"content":[]}`) })

	g := harness.New(t, strings.NewReplacer("$API", api.URL, "$MCP", mcp.URL).Replace(largeManifest))
	g.WriteFile("api.yaml", spec(largeSpec)["api.yaml"])
	g.WriteFile("api.graphql", "scalar JSON type Saved {a: Int b: Int} type Query {a: Int} type Mutation {save(v: JSON): Saved}")
	g.Env = append(g.Env, env...)
	return g.Start()
}

var collection = regexp.MustCompile(`\d+->\d+->(\d+) MB`)

// mostLive returns the most bytes that any collection in a trace found in use.
func mostLive(trace string) (most float64) {
	for _, match := range collection.FindAllStringSubmatch(trace, -1) {
		mebibytes, _ := strconv.ParseFloat(match[1], 64)
		most = max(most, mebibytes*(1<<20))
	}
	return most
}

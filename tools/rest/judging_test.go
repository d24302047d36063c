package rest_test

import (
	"encoding/base64"
	"strings"
	"testing"

	"gatehouse/server/gateway/gatewaytest"
)

const allowAll = "policy: {default_mode: allow_all}\n"

// openAPI is a manifest of one connector, api, with the spec api.yaml and these rules.
func openAPI(rules ...string) string {
	return "connectors:\n  - slug: api\n    provider: openapi\n    spec: api.yaml\n    base_url: $API\n    policies: [" +
		strings.Join(rules, ", ") + "]\n"
}

func spec(paths string) map[string]string {
	return map[string]string{"api.yaml": "openapi: 3.1.0\npaths:\n" + paths}
}

func blockIf(action, arg, match string) string {
	return "{match: " + action + ", action: block, conditions: [{arg: " + arg + ", match: '" + match + "'}]}"
}

const reports = `
  /reports/{id}: {get: {operationId: getReport}}
  /reports/payroll: {get: {operationId: getPayroll}}
  /reports/{id}/salaries: {get: {operationId: getSalaries}}
  /notes/{id}: {delete: {operationId: deleteNote, parameters: [{name: why, in: query, schema: {type: string}}]}}
  /notes/all: {delete: {operationId: deleteAll}}
  /jobs/{name}: {post: {operationId: saveJob}}
  /jobs/{name}:cancel: {post: {operationId: cancelJob}}
  /users/{id}: {get: {operationId: getUser}}
  /users/me: {get: {operationId: getMe}}
  /teams/{id}: {get: {operationId: getTeam}}
  /teams/board: {get: {operationId: getBoard}}
`

func TestARequestIsJudgedAsEveryActionThatItIsFor(t *testing.T) {
	t.Parallel()
	b := start(t, openAPI(
		"{match: getPayroll, action: block}", "{match: getSalaries, action: block}", "{match: cancelJob, action: block}",
		"{match: deleteNote, action: always_run}", "{match: saveJob, action: always_run}",
		"{match: getUser, action: block}", blockIf("getTeam", "id", "board")), spec(reports))
	for _, id := range []string{"payroll", "PAYROLL", "payroll/", "payroll.json", "payroll;v=1", "payroll ", "%70ayroll", "7/salaries"} {
		b.expect(t, [3]string{"api.getReport", `{"id":"` + id + `"}`, blocked})
	}
	b.expect(t,
		[3]string{"api.getReport", `{"id":"payroll-notes"}`, "GET /reports/payroll-notes"},
		[3]string{"api.deleteNote", `{"id":"7"}`, "DELETE /notes/7"},
		[3]string{"api.deleteNote", `{"id":"all","why":"an argument that the other lacks"}`, held},
		[3]string{"api.saveJob", `{"name":"x:cancel"}`, blocked},
		// A concrete path belongs to its own action, unless a rule on the template singles it out.
		[3]string{"api.getMe", `{}`, "GET /users/me"},
		[3]string{"api.getUser", `{"id":"me"}`, invalid},
		[3]string{"api.getBoard", `{}`, blocked},
	)
	b.client.Call("api__getReport", `{"id":"payroll"}`).Is("denied", blocked).Says("same request as api.getPayroll")
	explained := b.API("POST /v1/projects/{project}/explain", `{"action": "api.getReport", "args": {"id":"payroll"}}`)
	gatewaytest.Contains(t, explained, "block", "api.getPayroll")

	owner := b.Owner()
	waiting := b.client.Call("api__deleteNote", `{"id":"all"}`).Is("pending_approval")
	owner.Approve(waiting.ApprovalURL)
	b.client.Call("await_approval", `{"execution_id":"`+waiting.ExecutionID+`"}`).Is("ok")
	if got := b.api.take(); got != "DELETE /notes/all" {
		t.Errorf("the approved call sent %q", got)
	}
}

func TestEverySpellingOfAPathIsJudged(t *testing.T) {
	t.Parallel()
	b := start(t, openAPI(
		"{match: getACL, action: block}", "{match: getPayroll, action: block}", blockIf("getDoc", "id", "payroll"),
		"{match: getConfig, action: always_run, conditions: [{arg: name, match: 'app*.json'}]}", blockIf("getConfig", "name", "app*"),
		"{match: getPage, action: block, conditions: [{arg: name, match: '*.html', negate: true}]}"), spec(`
  /files/{path}: {get: {operationId: getFile}}
  /files/{path}/acl: {get: {operationId: getACL}}
  /docs/{id}: {get: {operationId: getDoc}}
  /configs/{name}: {get: {operationId: getConfig}}
  /pages/{name}: {get: {operationId: getPage}}
  /reports/{id}: {get: {operationId: getReport}}
  /reports/payroll: {get: {operationId: getPayroll, parameters: [{$ref: "missing.yaml#/Year"}]}}
  /reports/bonuses: {$ref: "missing.yaml#/Bonuses"}
`))
	b.expect(t,
		[3]string{"api.getFile", `{"path":"dir/sub/a/acl"}`, blocked},
		[3]string{"api.getFile", `{"path":"dir/acl/a"}`, "GET /files/dir/acl/a"},
		[3]string{"api.getDoc", `{"id":"payroll.json"}`, blocked},
		[3]string{"api.getDoc", `{"id":"payroll;v=1"}`, blocked},
		[3]string{"api.getDoc", `{"id":"/payroll"}`, blocked},
		// Another spelling never undoes what the rules say of the one that was given.
		[3]string{"api.getConfig", `{"name":"app.json"}`, "GET /configs/app.json"},
		[3]string{"api.getPage", `{"name":"a.html"}`, "GET /pages/a.html"},
		// These two operations are skipped, since they refer to a missing file.
		[3]string{"api.getReport", `{"id":"payroll"}`, invalid},
		[3]string{"api.getReport", `{"id":"bonuses"}`, invalid},
		[3]string{"api.getReport", `{"id":"7"}`, "GET /reports/7"},
	)
}

func TestAnotherActionsGuardrailsAndLimitsCoverItsRequest(t *testing.T) {
	t.Parallel()
	b := start(t, openAPI()+`
guardrails: [{match: api.getPayroll, scan: results, detect: [email], action: redact}]
limits: [{match: api.getMe, per: caller, rate: 1/24h}, {match: api.getBoard, per: caller, rate: 1/30m}]
`, spec(reports))
	b.client.Call("api__getReport", `{"id":"7"}`).Is("ok").Says("ana@example.com")
	b.client.Call("api__getReport", `{"id":"payroll"}`).Is("ok", "result_redacted")
	b.api.take()
	b.expect(t,
		[3]string{"api.getMe", `{}`, "GET /users/me"},
		[3]string{"api.getUser", `{"id":"me"}`, "rate_limited"},
		[3]string{"api.getTeam", `{"id":"board"}`, "GET /teams/board"},
		[3]string{"api.getTeam", `{"id":"board"}`, "rate_limited"},
		[3]string{"api.getTeam", `{"id":"7"}`, "GET /teams/7"},
	)
}

func TestActionsThatShareAPathAreToldApartByWhatTheySend(t *testing.T) {
	t.Parallel()
	b := start(t, `
connectors:
  - slug: desk
    provider: http
    base_url: $API
    routes:
      - {name: close, method: PATCH, path: "/tickets/{id}", inputSchema: {properties: {status: {enum: [closed]}}, required: [status]}}
      - {name: reopen, method: PATCH, path: "/tickets/{id}", inputSchema: {properties: {status: {enum: [open]}}, required: [status]}}
      - {name: edit, method: PATCH, path: "/tickets/{key}",
         inputSchema: {properties: {status: {type: string}, title: {}}, required: [title]}}
      - {name: any, method: POST, path: "/rpc?do={do}"}
      - {name: count, method: POST, path: "/rpc?do=count"}
      - {name: wipe, method: POST, path: "/rpc?do=wipe"}
    policies: [{match: reopen, action: block}, {match: wipe, action: block}, {match: "*", action: always_run}]
  - slug: shop
    provider: postman
    base_url: $API
    spec: shop.json
    policies: [{match: Refund, action: block}, {match: "*", action: always_run}]
`, map[string]string{"shop.json": `{"item": [
		{"name": "Refund", "request": {"method": "POST", "url": "https://shop.example/refunds/:id"}},
		{"name": "Refund example", "request": {"method": "POST", "url": "https://shop.example/refunds/:payment"}}]}`})
	b.expect(t,
		[3]string{"desk.close", `{"id":1,"status":"closed"}`, `PATCH /tickets/1 {"status":"closed"}`},
		[3]string{"desk.edit", `{"key":1,"title":"x"}`, `PATCH /tickets/1 {"title":"x"}`},
		[3]string{"desk.count", `{}`, "POST /rpc ?do=count"},
		[3]string{"desk.any", `{"do":"other"}`, "POST /rpc ?do=other"},
		[3]string{"desk.any", `{"do":"Wipe"}`, blocked},
		[3]string{"shop.Refund_example", `{"payment":1}`, blocked},
	)
	gatewaytest.Contains(t, b.Show("shop"), `"same_request_as":["shop.Refund"]`)
}

const posts = `
  /posts:
    get:
      operationId: listPosts
      parameters:
        - {name: visibility, in: query, schema: {type: [string, "null"], default: public}}
        - {name: scopes, in: query, schema: {type: array, items: {type: string}, default: [everyone]}}
        - {name: tags, in: query, explode: false, schema: {type: array, items: {type: string}}}
        - {name: X-Teams, in: header, schema: {type: array, items: {type: string}}}
        - {name: X-Mode, in: header, schema: {type: [string, "null"], default: safe}}
    post:
      operationId: createPost
      requestBody:
        content:
          application/json: {schema: {type: object, properties: {visibility: {type: [string, "null"], default: public}}}}
  /mail:
    post:
      operationId: sendMail
      requestBody:
        content:
          application/x-www-form-urlencoded:
            schema: {type: object, properties: {amount: {type: [number, string]}, options: {type: object}}}
`

func TestArgumentsAreJudgedAsAServerReadsThem(t *testing.T) {
	t.Parallel()
	b := start(t, allowAll+openAPI(blockIf("'*Post*'", "visibility", "public"), blockIf("createPost", "body.visibility", "public"),
		blockIf("listPosts", "scopes", "everyone"), blockIf("listPosts", "tags", "hr"), blockIf("listPosts", "X-Teams", "hr"),
		blockIf("sendMail", "body.bcc", "*"), "{match: sendMail, action: always_run, conditions: [{arg: body.amount, lt: 100}]}",
		"{match: sendMail, action: require_approval}"), spec(posts))
	const mine = `"visibility":"private","scopes":["me"]`
	const sent = "GET /posts ?scopes=me ?visibility=private X-Mode:safe"
	b.expect(t,
		[3]string{"api.listPosts", `{` + mine + `}`, sent},
		[3]string{"api.listPosts", `{` + mine + `,"X-Mode":null,"X-Teams":[]}`, sent},
		[3]string{"api.listPosts", `{"scopes":["me"]}`, blocked},
		[3]string{"api.listPosts", `{"scopes":["me"],"visibility":null}`, blocked},
		[3]string{"api.listPosts", `{"scopes":["me"],"visibility":""}`, blocked},
		[3]string{"api.listPosts", `{"scopes":[],"visibility":"private"}`, blocked},
		[3]string{"api.createPost", `{"body":{"visibility":null}}`, blocked},

		[3]string{"api.listPosts", `{` + mine + `,"X-Teams":["x","y"]}`, sent + " X-Teams:x,y"},
		[3]string{"api.listPosts", `{` + mine + `,"X-Teams":["x,hr"]}`, invalid},
		[3]string{"api.listPosts", `{` + mine + `,"tags":["x,hr"]}`, blocked},

		[3]string{"api.sendMail", `{"body":{"amount":5000000e-6}}`, "POST /mail form:amount=5"},
		[3]string{"api.sendMail", `{"body":{"amount":"5000000e-6"}}`, held},
		[3]string{"api.sendMail", `{"body":{"amount":5,"x":{"bcc":"z"}}}`, blocked},
		[3]string{"api.sendMail", `{"body":{"amount":5,"options":{"bcc":"z"}}}`, blocked},
		[3]string{"api.sendMail", `{"body":{"amount":5,"bcc[]":"z"}}`, blocked},
		[3]string{"api.sendMail", `{"body":{"amount":5,"options":{"cc":"z"}}}`, "POST /mail form:amount=5 form:cc=z"},
	)
}

// Rails, Laravel and PHP's $_REQUEST read the query and the body as one set of names.
func TestANameCountsWhereverInTheRequestItIs(t *testing.T) {
	t.Parallel()
	b := start(t, allowAll+openAPI(blockIf("send", "force", "true"), blockIf("send", "body.bcc", "*")), spec(`
  /send:
    post:
      operationId: send
      parameters: [{name: force, in: query, schema: {type: boolean}}, {name: more, in: query, schema: {type: object}}]
      requestBody: {content: {application/json: {schema: {type: object}}}}
`))
	b.expect(t,
		[3]string{"api.send", `{"body":{"force":true}}`, blocked},
		[3]string{"api.send", `{"more":{"bcc":"z"}}`, blocked},
		[3]string{"api.send", `{"body":{"_method":"DELETE"}}`, invalid},
		[3]string{"api.send", `{"more":{"cc":"z"},"body":{"force":false}}`, `POST /send ?cc=z {"force":false}`},
	)
}

func TestARedirectIsJudgedBeforeItIsFollowed(t *testing.T) {
	t.Parallel()
	b := start(t, openAPI("{match: getPayroll, action: block}", "{match: forward, action: always_run}"), spec(reports+`
  /redirect:
    parameters: [{name: to, in: query}]
    get: {operationId: getLink}
    delete: {operationId: forward}
`))
	for _, c := range []struct{ action, to, status, last string }{
		{"getLink", "/reports/7", "ok", "GET /reports/7"},
		{"getLink", "/elsewhere", "ok", "GET /elsewhere"},
		{"getLink", "/reports/payroll", "error", "GET /redirect ?to=/reports/payroll"},
		{"forward", "/notes/all", "error", "DELETE /redirect ?to=/notes/all"},
	} {
		b.client.Call("api__"+c.action, `{"to":"`+c.to+`"}`).Is(c.status)
		if sent := b.api.take(); !strings.HasSuffix(sent, c.last) {
			t.Errorf("%s to %s sent %q, want %q last", c.action, c.to, sent, c.last)
		}
	}
}

func TestAnActionReachedByAnotherWayCountsForTrailsAndBudgets(t *testing.T) {
	t.Parallel()
	rules := []string{
		"{match: getLink, after: api.getPayroll, action: block}",
		"{match: getPayroll, action: always_run, budget: {max: 1, every: 1h}}",
	}
	document := spec(reports + `
  /redirect:
    get: {operationId: getLink, parameters: [{name: to, in: query}]}
`)
	b := start(t, openAPI(rules...), document)
	b.client.Call("api__getLink", `{"to":"/reports/payroll"}`).Is("error").Says("has a budget")
	b.client.Call("api__getReport", `{"id":"payroll"}`).Is("ok")
	b.client.Call("api__getPayroll", `{}`).Is("pending_approval").Says("used up")
	b.client.Call("api__getLink", `{"to":"/elsewhere"}`).Is("denied", "policy_block")

	b = start(t, openAPI(rules[0]), document)
	b.client.Call("api__getLink", `{"to":"/reports/payroll"}`).Is("ok")
	b.client.Call("api__getLink", `{"to":"/elsewhere"}`).Is("denied", "policy_block")
}

func TestARoutesDefaultsAreSent(t *testing.T) {
	t.Parallel()
	b := start(t, `
connectors:
  - slug: ops
    provider: http
    base_url: $API
    routes:
      - {name: member, method: POST, path: /a, inputSchema: {properties: {dry_run: {default: true}}}}
      - {name: query, method: DELETE, path: /b, inputSchema: {properties: {dry_run: {default: true}}}}
      - {name: inner, method: POST, path: /c, inputSchema: {properties: {body: {type: object, properties: {dry_run: {default: true}}}}}}
      - {name: nested, method: POST, path: /d, inputSchema: {properties: {options: {properties: {dry_run: {default: true}}}}}}
    policies:
      - {match: "*", action: always_run, conditions: [{arg: dry_run, match: "true"}]}
      - {match: inner, action: always_run, conditions: [{arg: body.dry_run, match: "true"}]}
      - {match: nested, action: always_run, conditions: [{arg: options.dry_run, match: "true"}]}
`, nil)
	b.expect(t,
		[3]string{"ops.member", `{}`, `POST /a {"dry_run":true}`},
		[3]string{"ops.member", `{"dry_run":null}`, held},
		[3]string{"ops.query", `{}`, "DELETE /b ?dry_run=true"},
		[3]string{"ops.query", `{"dry_run":null}`, "DELETE /b ?dry_run=true"},
		[3]string{"ops.query", `{"dry_run":false}`, held},
		[3]string{"ops.inner", `{}`, `POST /c {"dry_run":true}`},
		[3]string{"ops.nested", `{"options":{}}`, `POST /d {"options":{"dry_run":true}}`},
		[3]string{"ops.nested", `{}`, held},
	)
	gatewaytest.Contains(t, b.Export(), `"arguments":{"body":{"dry_run":true}}`)
}

func TestAGetThatDoesSomethingIsHeld(t *testing.T) {
	t.Parallel()
	b := start(t, openAPI()+`
  - slug: routes
    provider: http
    base_url: $API
    routes:
      - {name: wiki, method: GET, path: "/w.php?action={action}"}
      - {name: stated, method: GET, path: "/s.php?action={action}", risk: read}
`, spec(`
  /a: {get: {operationId: clearHistory}}
  /b: {get: {operationId: dropTable}}
  /c: {get: {operationId: markAsRead}}
  /chat.postMessage: {get: {operationId: chat.postMessage}}
  /vm/1/stop: {get: {}, head: {}}
  /vm/1/status: {get: {}}
  /reports: {get: {operationId: reports}}
  /pulls/1/merge: {get: {operationId: getMergeStatus}}
  /api.php: {get: {operationId: api, parameters: [{name: action, in: query}]}}
  /old.php: {get: {operationId: old, parameters: [{name: cmd, in: query, schema: {default: purge}}]}}
  /events: {get: {operationId: listEvents, parameters: [{name: action, in: query}]}}
  /hosts/{power}: {get: {operationId: host, parameters: [{name: power, in: path, schema: {enum: [status, reboot]}}]}}
`))
	for _, action := range []string{"clearHistory", "dropTable", "markAsRead", "chat_postMessage", "get_vm_1_stop", "head_vm_1_stop",
		"old"} {
		b.expect(t, [3]string{"api." + action, `{}`, held})
	}
	b.expect(t,
		[3]string{"api.api", `{"action":"delete"}`, held},
		[3]string{"api.api", `{"action":["query","delete"]}`, held},
		[3]string{"api.host", `{"power":"reboot"}`, held},
		[3]string{"routes.wiki", `{"action":"edit"}`, held},
		[3]string{"api.api", `{"action":"query"}`, "GET /api.php ?action=query"},
		[3]string{"api.host", `{"power":"status"}`, "GET /hosts/status"},
		[3]string{"api.listEvents", `{"action":"delete"}`, "GET /events ?action=delete"},
		[3]string{"routes.stated", `{"action":"edit"}`, "GET /s.php ?action=edit"},
		[3]string{"api.get_vm_1_status", `{}`, "GET /vm/1/status"},
		[3]string{"api.reports", `{}`, "GET /reports"},
		[3]string{"api.getMergeStatus", `{}`, "GET /pulls/1/merge"},
	)
}

const uploads = `
  /whole: {put: {operationId: whole, requestBody: {content: {application/octet-stream: {}}}}}
  /part: {post: {operationId: part, requestBody: {content: {multipart/form-data: {schema: {properties: {f: {format: binary}}}}}}}}
`

func TestAnUploadIsJudgedByItsContent(t *testing.T) {
	t.Parallel()
	guardrail := "guardrails: [{match: '*', scan: arguments, detect: [secrets], action: block}]\n"
	b := start(t, allowAll+guardrail+openAPI(blockIf("whole", "body.text", "*salary*")), spec(uploads))
	key := "ghp_" + strings.Repeat("a1B2", 9)
	file := func(content string) string {
		return `{"base64":"` + base64.StdEncoding.EncodeToString([]byte(content)) + `"}`
	}
	b.expect(t,
		[3]string{"api.whole", `{"body":` + file("token: "+key) + `}`, "guardrail"},
		[3]string{"api.whole", `{"body":` + file("\xff\x00token: "+key) + `}`, "guardrail"},
		[3]string{"api.part", `{"body":{"f":` + file(key) + `}}`, "guardrail"},
		[3]string{"api.whole", `{"body":` + file("my salary") + `}`, blocked},
		[3]string{"api.whole", `{"body":` + file("\xffmy salary") + `}`, blocked},
		[3]string{"api.whole", `{"body":` + file("hello") + `}`, "PUT /whole application/octet-stream:hello"},
	)
	if strings.Contains(b.Export(), base64.StdEncoding.EncodeToString([]byte(key))) {
		t.Error("the record has the file that was caught")
	}
}

func TestAStringBodyIsSentAsTheTextThatItIs(t *testing.T) {
	t.Parallel()
	b := start(t, allowAll+openAPI()+`
  - {slug: text, provider: http, base_url: "$API", headers: {Content-Type: text/markdown}, routes: [{name: put, method: PUT, path: /t}]}
  - {slug: form, provider: http, base_url: "$API", headers: {Content-Type: application/x-www-form-urlencoded},
     routes: [{name: put, method: PUT, path: /f}]}
`, spec(`
  /both: {post: {operationId: both, requestBody: {content: {"*/*": {schema: {type: string}}, text/markdown: {schema: {type: string}}}}}}
  /any: {post: {operationId: any, requestBody: {content: {"*/*": {}}}}}
  /json: {post: {operationId: json, requestBody: {content: {application/json: {schema: {type: string}}}}}}
`))
	const body = `{"body":"# \"Hi\"\nthere"}`
	b.expect(t,
		[3]string{"api.both", body, "POST /both text/markdown:# \"Hi\"\nthere"},
		[3]string{"api.any", body, "POST /any text/plain:# \"Hi\"\nthere"},
		[3]string{"api.any", `{"body":{"a":1}}`, `POST /any {"a":1}`},
		[3]string{"api.json", body, `POST /json "# \"Hi\"\nthere"`},
		[3]string{"text.put", body, "PUT /t text/markdown:# \"Hi\"\nthere"},
		[3]string{"form.put", `{"body":{"note":"&bcc=z&"}}`, invalid},
	)
}

func TestGraphQLCallsAreJudgedAsTheServerReadsThem(t *testing.T) {
	t.Parallel()
	// The filler leaves the action's JSON Schema no room for the type that holds the default.
	var filler strings.Builder
	for _, letter := range "abcdefghijklmnopqrstuvwxyz" {
		for _, digit := range "0123456789" {
			filler.WriteString(`"` + strings.Repeat("x", 100) + `" ` + string(letter) + string(digit) + ": String\n")
		}
	}
	b := start(t, `
connectors:
  - slug: q
    provider: graphql
    endpoint: $API
    spec: schema.graphql
    policies:
      - `+blockIf("query.posts", "visibility", "PUBLIC")+`
      - `+blockIf("query.big", "input.visibility", "PUBLIC")+`
      - `+blockIf("query.user", "__select", "*salary*")+`
      - `+blockIf("query.user", "__select", `*file(name: "keys")*`)+`
      - `+blockIf("query.me", "__select", "*")+`
`, map[string]string{"schema.graphql": `
		type Query { clearCache: Int  logout: Int  stop(id: ID): Int  posts(visibility: String = "PUBLIC"): Int
			big(input: Big): Int  user: User  me: User }
		type User { id: ID  salary: Int  file(name: String!): String }
		input Big { visibility: String = "PUBLIC" ` + filler.String() + ` }`})
	b.expect(t,
		[3]string{"q.query_posts", `{"visibility":null}`, blocked},
		[3]string{"q.query_big", `{"input":{}}`, blocked},
		[3]string{"q.query_user", `{}`, blocked},
		[3]string{"q.query_user", `{"__select":"file( # a comment\n name :\"\\u006beys\" )"}`, blocked},
		[3]string{"q.query_me", `{"__select":"id"}`, blocked},
		[3]string{"q.query_clearCache", `{}`, held},
		[3]string{"q.query_logout", `{}`, held},
	)
	for action, args := range map[string]string{
		"q.query_user": `{"__select":"id"}`, "q.query_me": `{}`, "q.query_big": `{"input":{"visibility":"PRIVATE"}}`, "q.query_stop": `{}`,
	} {
		if outcome, ran := b.call(t, action, args); !ran {
			t.Errorf("%s %s did not run: %s", action, args, outcome)
		}
	}
}

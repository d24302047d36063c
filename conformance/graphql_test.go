package conformance

import (
	"fmt"
	"net/http"
	"path/filepath"
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"

	"gatehouse/conformance/harness"
	"gatehouse/internal/rawjson"
	"gatehouse/internal/testenv"
	"gatehouse/server/gateway/gatewaytest"
)

// graphQLServer starts graphql-js with the APIs of node/graphql.js.
func graphQLServer(t *testing.T) (server *testenv.Process, origin string) {
	server = testenv.Spawn(t, harness.Node(t, "graphql.js"))
	return server, server.Expect(`serving (\S+)`)
}

func callAction(client *gatewaytest.Client, action, args string) gatewaytest.Result {
	return client.Call("call_connector", `{"tool":"`+action+`","args":`+args+`}`)
}

func TestGraphQL(t *testing.T) {
	t.Parallel()
	server, origin := graphQLServer(t)
	sent := func() []string {
		return strings.Split(gatewaytest.Do(t, gatewaytest.NewRequest(t, http.MethodGet, origin+"/log", "")).Body, "\n")
	}
	g := harness.New(t, `
policies:
  - {match: shop.mutation.clear, action: block}
connectors:
  - slug: shop
    provider: graphql
    endpoint: `+origin+`/shop
    policies:
      - {match: query.count, action: block}
      - {match: query.find, action: block, conditions: [{arg: __select, match: "*"}]}
      - {match: mutation_addItem, action: block, conditions: [{arg: input.size, match: LARGE}]}
  - {slug: broken, provider: graphql, endpoint: "`+origin+`/shop", spec: broken.graphql}
`)
	g.WriteFile("broken.graphql", "type Query {\n  item: Thing\n}\n")
	owner := g.Start().Owner()
	token := owner.Token()
	client := g.Connect(token, gatewaytest.Modern)

	client.Call("shop__query_item", `{"id":1}`).Is("denied", "connector_not_connected")
	g.Credential("shop", "the-shop-token")
	callAction(client, "broken.query.item", `{}`).Is("error").Says("broken.graphql:2", "Thing", "not defined")

	for _, c := range []struct{ action, args, want string }{
		{"shop.query.item", `{"id":1}`, `{"item":{"id":"1","name":"Cup","size":"SMALL","stock":3,"maker":{"id":"m1","name":"Acme"}}}`},
		{"shop.query_item", `{"id":"1","__select":"cost: price(currency: \"EUR\") # in euros"}`, `{"item":{"cost":3.5}}`},
		{"shop.query.items", `{"where":{"any":[{"any":[{"size":"LARGE"}]}]},"__select":"{ edges { node { name } } }"}`, `{"items":{"edges":[{"node":{"name":"Pot"}}]}}`},
		{"shop.query.items", `{}`, `"pageInfo":{"endCursor":"next","hasNextPage":true}`},
		{"shop.query.find", `{"text":"a"}`, `{"__typename":"Maker","id":"m1","name":"Acme"}`},
	} {
		callAction(client, c.action, c.args).Is("ok").Says(c.want)
	}
	callAction(client, "shop.query.item", `{"id":9}`).Is("error").Says("there is no item 9")
	partial := callAction(client, "shop.query.item", `{"id":2}`).Is("ok").Says("the warehouse is closed", `"name":"Pot"`)
	gatewaytest.Contains(t, string(partial.Structured), "the warehouse is closed", `"name":"Pot"`)

	before := len(sent())
	callAction(client, "shop.query.count", `{}`).Is("denied", "policy_block")
	callAction(client, "shop.query.find", `{"text":"a","__select":"__typename"}`).Is("denied", "policy_block")
	callAction(client, "shop.mutation_clear", `{}`).Is("denied", "policy_block")
	callAction(client, "shop.mutation.addItem", `{"input":{"name":"Vat","size":"LARGE"}}`).Is("denied", "policy_block")
	for args, want := range map[string]string{
		`"extra":1`:                              "extra",
		`"__select":"item { id } } clear { "`:    "write the fields",
		`"__select":"query { count }"`:           "call its own action",
		`"__select":"item { __fields }"`:         "price(currency: String!): Float",
		`"__select":"{ item { id } } { clear }"`: "second operation",
	} {
		callAction(client, "shop.mutation.addItem", `{"input":{"name":"Vat"},`+args+`}`).Is("denied", "invalid_arguments").Says(want)
	}
	held := client.Call("shop__mutation_addItem", `{"input":{"name":"Jug","serial":9007199254740993.10}}`).Is("pending_approval")
	equal(t, "the number of requests", len(sent()), before)
	owner.Approve(held.ApprovalURL)
	client.Await(held).Is("ok").Says(`"name":"Jug","size":"SMALL"`, `"userErrors":[]`)
	gatewaytest.Contains(t, sent()[before], `"variables":{"input":{"name":"Jug","serial":9007199254740993.10}}`)
	gatewaytest.Contains(t, g.Run("connectors", "show", "shop"), "subscription.added", "a stream")

	server.Kill()
	g.Restart()
	client = g.Connect(token, gatewaytest.Legacy)
	client.Call("shop__query_item", `{"id":1,"__select":"maker"}`).Is("denied", "invalid_arguments").Says("Maker has id: ID!")
	client.Call("shop__query_item", `{"id":1,"__select":"maker { id }"}`).Is("error").Says("could not be reached")
}

func TestGraphQLRunsEveryGitHubAction(t *testing.T) {
	t.Parallel()
	_, origin := graphQLServer(t)
	file := filepath.Join(testenv.Root(), "conformance/node/node_modules/@octokit/graphql-schema/schema.json")
	g := harness.Start(
		t,
		fmt.Sprintf(
			"policy: {default_mode: allow_all}\nconnectors: [{slug: github, provider: graphql, endpoint: %q, spec: %q}]",
			origin+"/github",
			file,
		),
	)
	client := g.Connect(g.Token().Secret, gatewaytest.Modern)
	g.Run("connectors", "sync", "github")
	actions := rawjson.Elements(rawjson.Fields([]byte(g.Run("connectors", "show", "github", "--json"))).Get("actions"))
	equal(t, "the number of actions", len(actions), 271)
	for _, action := range actions {
		name := "github." + rawjson.Fields(action).Text("name")
		input := rawjson.Fields(client.Call("describe_connector_action", `{"tool":"`+name+`"}`).Structured).Object("input_schema")
		result := callAction(client, name, string(graphQLExample(input, input.Object("$defs"))))
		if result.Status != "ok" || rawjson.Fields(result.Structured).Get("errors") != nil {
			t.Errorf("%s: %s", name, result.Text)
		}
	}
}

// graphQLExample makes a value with every property that a schema declares.
func graphQLExample(schema, defs rawjson.Object) jsontext.Value {
	if ref := schema.Text("$ref"); ref != "" {
		schema = defs.Object(strings.TrimPrefix(ref, "#/$defs/"))
	}
	switch kind := string(schema.Get("type")); {
	case schema.Get("enum") != nil:
		return rawjson.Elements(schema.Get("enum"))[0]
	case strings.Contains(kind, "object"):
		var value rawjson.Object
		for _, p := range schema.Object("properties").Without("__select") {
			value = value.With(p.Name, graphQLExample(rawjson.Fields(p.Value), defs))
		}
		return value.JSON()
	case strings.Contains(kind, "array"):
		return rawjson.Array(graphQLExample(schema.Object("items"), defs))
	case strings.Contains(kind, "boolean"):
		return jsontext.Value("true")
	case strings.Contains(kind, "integer"), strings.Contains(kind, "number"):
		return jsontext.Value("7")
	}
	return rawjson.String("text")
}

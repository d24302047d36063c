package conformance

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"

	"gatehouse/conformance/harness"
)

func postmanManifest(spec string, api *scriptedAPI) string {
	return "policy: {default_mode: allow_all}\nconnectors: [{slug: shop, provider: postman, spec: '" + spec + "', base_url: " + api.URL + "}]\n"
}

func TestPostmanCollection(t *testing.T) {
	t.Parallel()
	api := newScriptedAPI(t)
	elsewhere := newScriptedAPI(t)
	collection, err := os.ReadFile("testdata/shop.postman.json")
	if err != nil {
		t.Fatal(err)
	}
	g := harness.New(t, postmanManifest("shop.json", api))
	g.WriteFile("shop.json", strings.ReplaceAll(string(collection), "https://status.example", elsewhere.URL))
	g.Start().Credential("shop", "the-accounts-key")
	token := g.Token().Secret
	client := g.Raw(token, harness.Modern)

	for _, c := range []struct{ tool, args, line, contentType, body string }{
		{"List_orders", `{}`, "GET /v2/orders?limit=10&tag=a%20b&tag=c", "", ""},
		{"List_orders", `{"limit": 5, "status": "open", "tag": "x"}`, "GET /v2/orders?limit=5&status=open&tag=x", "", ""},
		{"Get_order", `{"id": "a/b"}`, "GET /v2/orders/a%2Fb", "", ""},
		{"Create_order", `{"body": {"count":1.0}}`, "POST /v2/orders", "application/json", `{"count":1.0}`},
		{"Sign_up", `{"body": {"user": "a&b", "password": "mine"}}`, "POST /users", "application/x-www-form-urlencoded", "user=a%26b&password=mine"},
		{"Attach", `{"body": {"file": {"text": "hello", "filename": "a.txt"}, "note": "n"}}`, "POST /files", "multipart/form-data", "filename=\"a.txt\"\r\nContent-Type: application/octet-stream\r\n\r\nhello\r\n"},
		{"Put_image", `{"body": {"base64": "AP8=", "content_type": "image/png"}}`, "PUT /image", "image/png", "\x00\xff"},
		{"Soap", `{"body": "<a/>"}`, "POST /soap", "application/xml", "<a/>"},
		{"Graph", `{"variables": {"id":7}}`, "POST /graphql", "application/json", `{"query":"query($id: ID) { order(id: $id) { id } }","variables":{"id":7}}`},
		{"Old_style", `{}`, "GET /rpc?action=list", "", ""},
	} {
		client.Call("shop__"+c.tool, c.args).Is("ok")
		got := api.take(t, 1)[0]
		equal(t, "the request", got.line, c.line)
		harness.Contains(t, got.header.Get("Content-Type"), c.contentType)
		harness.Contains(t, got.body, c.body)
		equal(t, "the credential", got.header.Get("X-Shop-Key"), "the-accounts-key")
		sent, _ := json.Marshal(got.header)
		lacks(t, "the request", string(sent)+got.body, "LEAK", "X-Debug")
		if c.tool == "List_orders" {
			equal(t, "a header of the collection's", got.header.Get("X-Version"), "v2")
		}
	}
	for tool, args := range map[string]string{
		"List_orders": `{"baseUrl": "x"}`, "Get_order": `{}`, "Old_style": `{"action": "delete"}`, "Graph": `{"query": "mutation { x }"}`,
		"Sign_up": `{"body": {"X-Shop-Key": "mine"}}`, "Attach": `{"body": {"file": {"base64": "%"}}}`,
	} {
		client.Call("shop__"+tool, args).Is("denied", "invalid_arguments")
	}
	client.Call("shop__Status", `{}`).Is("ok")
	equal(t, "the credential at another origin", elsewhere.take(t, 1)[0].header.Get("X-Shop-Key"), "")
	api.take(t, 0)

	shown := g.Run("connectors", "show", "shop", "--json")
	harness.Contains(t, shown, "never chooses a host", "the credential goes only to", "holds a credential", "it has no URL", "wrong type")
	listed, _ := json.Marshal(g.Connect(token, harness.Modern).Listed())
	harness.Contains(t, string(listed), "A-1", "<user>")
	lacks(t, "what is shown", shown+string(listed)+g.Output(), "LEAK")
}

func TestPostmanImportsAdyen(t *testing.T) {
	t.Parallel()
	file := filepath.Join(harness.Root(), "../shared/inputs/postman21-adyen-checkout.json")
	if _, err := os.Stat(file); err != nil {
		t.Skip("the sample is not here")
	}
	api := newScriptedAPI(t)
	g := harness.Start(t, postmanManifest(file, api))
	g.Credential("shop", "the-accounts-key")
	client := g.Connect(g.Token().Secret, harness.Legacy)
	imported := 0
	client.Call(
		"shop__Refund_a_payment",
		`{"paymentPspReference": "P1", "Idempotency-Key": "i", "body": {"amount":{"value":2500}}}`,
	).Is(
		"ok",
	)
	got := api.take(t, 1)[0]
	equal(
		t,
		"the request",
		got.line+got.body+got.header.Get("X-Api-Key")+got.header.Get("Idempotency-Key"),
		`POST /payments/P1/refunds{"amount":{"value":2500}}the-accounts-keyi`,
	)
	for name, tool := range client.Listed() {
		if strings.HasPrefix(name, "shop__") {
			imported++
			schema, _ := json.Marshal(tool.InputSchema)
			harness.ClientRules(t, name, schema)
			equal(t, "whether "+name+" reads", tool.Annotations.ReadOnlyHint, strings.Contains(tool.Description, "\n\nGET /"))
		}
	}
	equal(t, "the requests imported", imported, 59)
}

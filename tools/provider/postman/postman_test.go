package postman_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"

	"gatehouse/internal/testenv"
	"gatehouse/server/gateway/gatewaytest"
	"gatehouse/tools/toolstest"
)

func TestMain(m *testing.M) { gatewaytest.Main(m) }

func postmanManifest(spec string, api *gatewaytest.ScriptedAPI) string {
	return gatewaytest.AllowAll + "\nconnectors: [{slug: shop, provider: postman, spec: '" + spec + "', base_url: " + api.URL + "}]\n"
}

func TestACollectionsRequestsAreSentWithoutItsSecrets(t *testing.T) {
	t.Parallel()
	api := gatewaytest.NewScriptedAPI(t)
	elsewhere := gatewaytest.NewScriptedAPI(t)
	collection, err := os.ReadFile("testdata/shop.postman.json")
	if err != nil {
		t.Fatal(err)
	}
	g := gatewaytest.New(t, postmanManifest("shop.json", api))
	g.WriteFile("shop.json", strings.ReplaceAll(string(collection), "https://status.example", elsewhere.URL))
	g.Start().Credential("shop", "the-accounts-key")
	token := g.Token().Secret
	client := g.Raw(token, gatewaytest.Modern)

	for _, c := range []struct{ tool, args, line, contentType, body string }{
		{"List_orders", `{}`, "GET /v2/orders?limit=10&tag=a%20b&tag=c", "", ""},
		{"List_orders", `{"limit": 5, "status": "open", "tag": "x"}`, "GET /v2/orders?limit=5&status=open&tag=x", "", ""},
		{"Get_order", `{"id": "a/b"}`, "GET /v2/orders/a%2Fb", "", ""},
		{"Create_order", `{"body": {"count":1.0}}`, "POST /v2/orders", "application/json", `{"count":1.0}`},
		{"Sign_up", `{"body": {"user": "a&b", "password": "mine"}}`, "POST /users", "application/x-www-form-urlencoded",
			"user=a%26b&password=mine"},
		{"Attach", `{"body": {"file": {"text": "hello", "filename": "a.txt"}, "note": "n"}}`, "POST /files", "multipart/form-data",
			"filename=\"a.txt\"\r\nContent-Type: application/octet-stream\r\n\r\nhello\r\n"},
		{"Put_image", `{"body": {"base64": "AP8=", "content_type": "image/png"}}`, "PUT /image", "image/png", "\x00\xff"},
		{"Soap", `{"body": "<a/>"}`, "POST /soap", "application/xml", "<a/>"},
		{"Graph", `{"variables": {"id":7}}`, "POST /graphql", "application/json",
			`{"query":"query($id: ID) { order(id: $id) { id } }","variables":{"id":7}}`},
		{"Old_style", `{}`, "GET /rpc?action=list", "", ""},
	} {
		client.Call("shop__"+c.tool, c.args).Is("ok")
		got := api.Take(1)[0]
		gatewaytest.Equal(t, "the request", got.Line, c.line)
		gatewaytest.Contains(t, got.Header.Get("Content-Type"), c.contentType)
		gatewaytest.Contains(t, got.Body, c.body)
		gatewaytest.Equal(t, "the credential", got.Header.Get("X-Shop-Key"), "the-accounts-key")
		sent, _ := json.Marshal(got.Header)
		gatewaytest.Lacks(t, "the request", string(sent)+got.Body, "LEAK", "X-Debug")
		if c.tool == "List_orders" {
			gatewaytest.Equal(t, "a header of the collection's", got.Header.Get("X-Version"), "v2")
		}
	}
	for tool, args := range map[string]string{
		"List_orders": `{"baseUrl": "x"}`, "Get_order": `{}`, "Old_style": `{"action": "delete"}`, "Graph": `{"query": "mutation { x }"}`,
		"Sign_up": `{"body": {"X-Shop-Key": "mine"}}`, "Attach": `{"body": {"file": {"base64": "%"}}}`,
	} {
		client.Call("shop__"+tool, args).Is("denied", "invalid_arguments")
	}
	client.Call("shop__Status", `{}`).Is("ok")
	gatewaytest.Equal(t, "the credential at another origin", elsewhere.Take(1)[0].Header.Get("X-Shop-Key"), "")
	api.Take(0)

	shown := g.Show("shop")
	gatewaytest.Contains(t, shown, "never chooses a host", "the credential goes only to", "holds a credential", "it has no URL",
		"wrong type")
	listed, _ := json.Marshal(g.Connect(token, gatewaytest.Modern).Listed())
	gatewaytest.Contains(t, string(listed), "A-1", "<user>")
	gatewaytest.Lacks(t, "what is shown", shown+string(listed)+g.Output(), "LEAK")
}

func TestAdyensCollectionIsImportedWhole(t *testing.T) {
	t.Parallel()
	file := filepath.Join(testenv.Root(), "../shared/inputs/postman21-adyen-checkout.json")
	if _, err := os.Stat(file); err != nil {
		t.Skip("the sample is not here")
	}
	api := gatewaytest.NewScriptedAPI(t)
	g := gatewaytest.Start(t, postmanManifest(file, api))
	g.Credential("shop", "the-accounts-key")
	client := g.Connect(g.Token().Secret, gatewaytest.Legacy)
	imported := 0
	client.Call("shop__Refund_a_payment", `{"paymentPspReference": "P1", "Idempotency-Key": "i", "body": {"amount":{"value":2500}}}`).
		Is("ok")
	got := api.Take(1)[0]
	gatewaytest.Equal(t, "the request", got.Line+got.Body+got.Header.Get("X-Api-Key")+got.Header.Get("Idempotency-Key"),
		`POST /payments/P1/refunds{"amount":{"value":2500}}the-accounts-keyi`)
	for name, tool := range client.Listed() {
		if strings.HasPrefix(name, "shop__") {
			imported++
			schema, _ := json.Marshal(tool.InputSchema)
			toolstest.ClientRules(t, name, schema)
			gatewaytest.Equal(t, "whether "+name+" reads", tool.Annotations.ReadOnlyHint, strings.Contains(tool.Description, "\n\nGET /"))
		}
	}
	gatewaytest.Equal(t, "the requests imported", imported, 59)
}

package openapi_test

import (
	"path/filepath"
	"testing"

	"gatehouse/internal/testenv"
	"gatehouse/server/gateway/gatewaytest"
)

func TestRequestsOnTheWire(t *testing.T) {
	t.Parallel()
	api := newAPI(t)
	testdata := filepath.Join(testenv.Root(), "tools/provider/openapi/testdata")
	g := gatewaytest.Start(t, allowAll+api.connector("new", testdata+"/shapes.yaml")+api.connector("old", testdata+"/swagger.yaml"))
	show(t, g, "new")
	g.Credential("new", "the-shapes-key")
	client := g.Raw(g.Token().Secret, gatewaytest.Modern)
	for _, c := range []struct{ action, args, uri, body string }{
		{"new.pathStyles", `{"simple":[1,2],"label":[1,2],"matrix":[1,2],"object":{"r":1,"g":2}}`,
			"/path/1,2/.1.2/;matrix=1;matrix=2/r=1,g=2", ""},
		{"new.queryStyles", `{"many":[1,2],"commas":[1,2],"spaces":[1,2],"top":21000000}`,
			"/query?many=1&many=2&commas=1,2&spaces=1%202&$top=21000000", ""},
		{"new.post_trees", `{"body":{"name":null,"children":[{"name":"a","children":[]}]}}`, "/trees",
			`{"name":null,"children":[{"name":"a","children":[]}]}`},
		{"new.putBytes", `{"body":{"base64":"AAE="}}`, "/upload", "\x00\x01"},
		{"old.lists", `{"ids":[1,2],"csv":[1,2],"tsv":[1,2],"multi":[1,2]}`, "/lists/1,2?csv=1,2&tsv=1%092&multi=1&multi=2", ""},
		{"old.addPet", `{"body":{"name":"Rex","age":null}}`, "/pets", `{"name":"Rex","age":null}`},
		{"old.tagPets", `{"body":{"tags":["a","b"]}}`, "/pets", "tags=a,b"},
	} {
		call(client, c.action, c.args).Is("ok")
		if r, body := api.take(t); r.RequestURI != c.uri || body != c.body {
			t.Errorf("%s sent %s %q, want %s %q", c.action, r.RequestURI, body, c.uri, c.body)
		}
	}

	call(client, "new.twice", `{"id":"p","id_query":2,"id_header":"h","body_query":"q","body":"words"}`).Is("ok")
	r, body := api.take(t)
	got := [...]string{r.RequestURI, r.Header.Get("Id"), r.Header.Get("Version"), r.Header.Get("Shapes-Key"), body}
	if want := [...]string{"/twice/p?id=2&body=q", "h", "v7", "the-shapes-key", "words"}; got != want {
		t.Errorf("parameters of one name were sent as %q, want %q", got, want)
	}
	call(client, "new.twice", `{"id":"p","Shapes-Key":"mine"}`).Is("denied", "invalid_arguments")
	call(client, "new.post_trees", `{"body":{"name":"a","children":[{"children":[{"name":5}]}]}}`).Is("denied", "invalid_arguments")
}

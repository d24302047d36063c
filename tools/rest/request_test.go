package rest

import (
	"io"
	"mime"
	"mime/multipart"
	"slices"
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"

	"gatehouse/internal/rawjson"
	"gatehouse/policy"
	"gatehouse/policy/manifest"
	"gatehouse/tools"
)

func connector() *manifest.Connector {
	return &manifest.Connector{
		BaseURL: "https://api.example/v1/",
		Auth:    &manifest.Auth{Type: "api_key", In: "cookie", Name: "sid"},
		Headers: map[string]string{"X-Tenant": "a"},
	}
}

func build(t *testing.T, op Operation, input, args string) (tools.Request, error) {
	t.Helper()
	c := connector()
	l := adapt(c, &tools.Listing{Actions: []*tools.Action{NewAction("a", "", "", "", jsontext.Value(input), policy.Read, op)}})
	p, err := planOf(l.Actions[0])
	if err != nil {
		t.Fatal(err)
	}
	return p.request(c, parseURL(c.BaseURL), rawjson.Fields([]byte(args)))
}

// The values and their spellings are those of the style examples in the OpenAPI specification.
func TestStyles(t *testing.T) {
	values := [3]string{`"blue"`, `["blue","black"]`, `{"R":100,"G":200}`}
	for _, c := range []struct {
		in, style string
		explode   bool
		want      [3]string
	}{
		{"path", "simple", false, [3]string{"blue", "blue,black", "R,100,G,200"}},
		{"path", "", true, [3]string{"blue", "blue,black", "R=100,G=200"}},
		{"path", "label", false, [3]string{".blue", ".blue,black", ".R,100,G,200"}},
		{"path", "label", true, [3]string{".blue", ".blue.black", ".R=100.G=200"}},
		{"path", "matrix", false, [3]string{";c=blue", ";c=blue,black", ";c=R,100,G,200"}},
		{"path", "matrix", true, [3]string{";c=blue", ";c=blue;c=black", ";R=100;G=200"}},
		{"query", "form", false, [3]string{"c=blue", "c=blue,black", "c=R,100,G,200"}},
		{"query", "", true, [3]string{"c=blue", "c=blue&c=black", "R=100&G=200"}},
		{"query", "spaceDelimited", false, [3]string{"c=blue", "c=blue%20black", "c=R%20100%20G%20200"}},
		{"query", "pipeDelimited", false, [3]string{"c=blue", "c=blue%7Cblack", "c=R%7C100%7CG%7C200"}},
		{"query", "tabDelimited", false, [3]string{"c=blue", "c=blue%09black", "c=R%09100%09G%09200"}},
		{"query", "deepObject", true, [3]string{"c=blue", "c%5B0%5D=blue&c%5B1%5D=black", "c%5BR%5D=100&c%5BG%5D=200"}},
		{"header", "", false, [3]string{"blue", "blue,black", "R,100,G,200"}},
		{"header", "simple", true, [3]string{"blue", "blue,black", "R=100,G=200"}},
		{"cookie", "form", false, [3]string{"c=blue", "c=blue,black", "c=R,100,G,200"}},
		{"cookie", "form", true, [3]string{"c=blue", "c=blue; c=black", "R=100; G=200"}},
	} {
		op := Operation{Path: "/", Params: []Param{{Arg: "c", Name: "c", In: c.in, Style: c.style, Explode: c.explode}}}
		if c.in == "path" {
			op.Path = "/{c}#fragment"
		}
		for i, value := range values {
			r, err := build(t, op, "{}", `{"c":`+value+`}`)
			got := strings.TrimPrefix(r.URL.EscapedPath(), "/v1/") + r.URL.RawQuery + r.Header.Get("C") + r.Header.Get("Cookie")
			if err != nil || got != c.want[i] {
				t.Errorf("%s %s explode=%t of %s is %q (%v), want %q", c.in, c.style, c.explode, value, got, err, c.want[i])
			}
		}
	}
}

func TestArgumentsKeepToTheirPlace(t *testing.T) {
	op := Operation{Method: "POST", Path: "/a", Body: &Body{ContentType: Form}, Params: []Param{
		{Arg: "raw", Name: "raw", In: "query", AllowReserved: true}, {Arg: "json", Name: "json", In: "query", ContentType: JSON},
		{Arg: "f", Name: "f", In: "query", Style: "deepObject"}, {Arg: "owner", Name: "f[owner]", In: "query"},
		{Arg: "pipes", Name: "pipes", In: "query", Style: "pipeDelimited"}, {Arg: "jar", Name: "jar", In: "cookie", Explode: true},
		{Arg: "h", Name: "H", In: "header"}, {Arg: "tenant", Name: "x_tenant", In: "header"}, {Arg: "host", Name: "Host", In: "header"},
	}}
	const input = `{"properties":{"body":{"properties":{"amount":{},"meta":{},"token":{"description":"Authentication token."}}}}}`
	for args, want := range map[string]string{
		`{"raw":"a/b:c&d=e#f+g;%41"}`:            "raw=a/b:c%26d%3De%23f%2Bg%3B%2541",
		`{"json":{"a": [1.0]}}`:                  "json=%7B%22a%22%3A%5B1.0%5D%7D",
		`{"jar":"a; sid=b"}`:                     "jar=a%3B%20sid%3Db",
		`{"tenant":"b","host":"c","raw":null}`:   "",
		`{"body":{"amount":1e3,"meta":{"k":1}}}`: "amount=1000&k=1",
		`{"f":{"owner":1}}`:                      "refused",
		`{"f":{"a][b":1}}`:                       "refused",
		`{"pipes":["a|b"]}`:                      "refused",
		`{"jar":{"sid":"mine"}}`:                 "refused",
		`{"h":"a\r\nX-Tenant: b"}`:               "refused",
		`{"body":{"meta":{"amount":9}}}`:         "refused",
		`{"body":{"Amount":9}}`:                  "refused",
		`{"body":{"raw":"b"}}`:                   "refused",
		`{"body":{"token":"mine"}}`:              "refused",
		`{"body":{"access_token":"mine"}}`:       "refused",
		`{"body":"token=mine"}`:                  "refused",
	} {
		r, err := build(t, op, input, args)
		got := r.URL.RawQuery + r.Header.Get("Cookie") + r.Header.Get("X_tenant") + r.Header.Get("Host") + string(slices.Concat(r.Body...))
		if err != nil {
			got = "refused"
		}
		if got != want {
			t.Errorf("%s gives %q (%v), want %q", args, got, err, want)
		}
	}
}

func TestAnArgumentMayShareTheNameOfAFramingHeader(t *testing.T) {
	op := Operation{Method: "POST", Path: "/a", Body: &Body{ContentType: Form}, Params: []Param{
		{Arg: "Content-Type", Name: "Content-Type", In: "header"}, {Arg: "content_type", Name: "content_type", In: "query"},
		{Arg: "Host", Name: "Host", In: "header"}, {Arg: "Connection", Name: "Connection", In: "header"},
		{Arg: "Authorization", Name: "Authorization", In: "header"}, {Arg: "authorization", Name: "authorization", In: "query"},
	}}
	const input = `{"properties":{"body":{"properties":{"host":{}}}}}`
	r, err := build(t, op, input, `{"content_type":"post","body":{"host":"db1"}}`)
	if got := r.URL.RawQuery + " " + string(slices.Concat(r.Body...)); err != nil || got != "content_type=post host=db1" {
		t.Errorf("got %q, %v", got, err)
	}
	for _, args := range []string{`{"authorization":"mine"}`, `{"body":{"connection":"undeclared"}}`} {
		if _, err := build(t, op, input, args); err == nil {
			t.Errorf("%s was accepted", args)
		}
	}
}

func TestMultipart(t *testing.T) {
	op := Operation{
		Method: "POST",
		Body: &Body{
			ContentType: Multipart,
			Fields:      map[string]Field{"f": {File: true, ContentType: "image/png, image/gif"}, "csv": {Style: "form"}},
		},
	}
	files := `[{"base64":"AP8="},{"text":"t","filename":"é.txt","content_type":"text/plain"}]`
	r, err := build(t, op, "{}", `{"body":{"f":`+files+`,"o":{"n": 1.0},"l":[1,"b"],"csv":[1,2]}}`)
	if err != nil {
		t.Fatal(err)
	}
	_, params, _ := mime.ParseMediaType(r.Header.Get("Content-Type"))
	var got []string
	parts := multipart.NewReader(strings.NewReader(string(slices.Concat(r.Body...))), params["boundary"])
	for p, err := parts.NextPart(); err == nil; p, err = parts.NextPart() {
		content, _ := io.ReadAll(p)
		got = append(got, p.FormName()+"|"+p.FileName()+"|"+p.Header.Get("Content-Type")+"|"+string(content))
	}
	want := `o||application/json|{"n":1.0} l|||1 l|||b csv|||1,2 f|f|image/png|` + "\x00\xff f|é.txt|text/plain|t"
	if strings.Join(got, " ") != want {
		t.Errorf("the parts are %q, want %q", got, want)
	}
	for _, body := range []string{`{"a\"; name=\"sid":1}`, `{"f":{"text":"","filename":"a\nb"}}`,
		`{"f":{"text":"","content_type":"a/b\r\nX: y"}}`, `{"f":{}}`, `{"sid":1}`} {
		if _, err := build(t, op, "{}", `{"body":`+body+`}`); err == nil {
			t.Errorf("%s was accepted", body)
		}
	}
}

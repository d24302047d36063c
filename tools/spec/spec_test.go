package spec_test

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/rs/zerolog"

	"gatehouse/policy/manifest"
	"gatehouse/tools"
	"gatehouse/tools/spec"
)

func TestFilesAsPeopleSaveThem(t *testing.T) {
	for text, want := range map[string]string{
		"\ufeff{\r\n \"a\": 9007199254740993.10\r\n}\r\n":       `{"a":9007199254740993.10}`,
		"\xff\xfea\x00:\x00 \x00\xe9\x00":                       `{"a":"é"}`,
		"\ufeff---\r\n200: |\r\n  a\r\n":                        `{"200":"a\n"}`,
		"{a: [1, 2,], b: ~}":                                    `{"a":[1,2],"b":null}`,
		"[007, 1.10, 2024-01-01, no, True, '5']":                `["007",1.10,"2024-01-01","no",true,"5"]`,
		`{"a":1,"b":[{"c":1,"c":2}],"a":3}`:                     `{"a":3,"b":[{"c":2}]}`,
		"a: 1\nb: 2\na: 3":                                      `{"a":3,"b":2}`,
		`{"a":"\ud83d"}`:                                        "{\"a\":\"\ufffd\"}",
		"a: &a {x: 1, y: 1}\nb: {<<: [*a, {x: 3, z: 3}], y: 2}": `{"a":{"x":1,"y":1},"b":{"y":2,"x":1,"z":3}}`,
	} {
		if got, err := spec.JSON("a.yaml", []byte(text)); err != nil || string(got) != want {
			t.Errorf("%q is %s, %v; want %s", text, got, err, want)
		}
	}
}

func TestABrokenFileNamesThePlaceAndCause(t *testing.T) {
	merges := "a0: &a0 {x: 1}\n"
	for i := range 60 {
		merges += fmt.Sprintf("a%d: &a%[1]d {<<: [*a%d, *a%[2]d]}\n", i+1, i)
	}
	for text, want := range map[string]string{
		" \n":                                "f is empty",
		"{\n\"a\": [1,\n":                    "ends too early",
		"{\"a\": 1,\n  oops}":                "f:2:3: this is not valid JSON",
		"a: 1\nb: caf\xe9\n":                 "f:2: this is not UTF-8",
		"a: 1\nb: c: d\n":                    "f:2: this is not valid YAML",
		"a: 1\n---\nb: 2\n":                  "f:2: a second YAML document",
		"a: &a\n  b: *a\n":                   "inside its own anchor",
		"a: &a\n  <<: *a\n":                  "inside its own anchor",
		"a: {{b}}\n":                         "f:1: a key must be plain text",
		merges:                               "aliases blow up",
		strings.Repeat("[", 300):             "nested more than 256",
		"a: [" + strings.Repeat("1,", 3<<20): "too many values",
	} {
		if _, err := spec.JSON("f", []byte(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.40q: got %v, want %q", text, err, want)
		}
	}
}

func TestOneImportServesEveryAccountUntilTheSpecChanges(t *testing.T) {
	var version, downloads, imports atomic.Int64
	host := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		tag := fmt.Sprintf(`"%d"`, version.Load())
		w.Header().Set("Etag", tag)
		if r.Header.Get("If-None-Match") == tag {
			w.WriteHeader(http.StatusNotModified)
			return
		}
		downloads.Add(1)
		fmt.Fprint(w, tag)
	}))
	defer host.Close()
	discover := spec.Shared(zerolog.Nop(), func(ctx context.Context, in *spec.Import) (*tools.Listing, error) {
		imports.Add(1)
		document, err := in.Root(ctx)
		if err != nil {
			return nil, err
		}
		return &tools.Listing{Actions: []*tools.Action{{Source: string(document.JSON)}}}, nil
	})
	everyAccountSees := func(want string) {
		var accounts sync.WaitGroup
		for range 20 {
			accounts.Go(func() {
				l, err := discover(t.Context(), &tools.Target{Life: t.Context(), Connector: &manifest.Connector{Spec: host.URL},
					Client: host.Client(), MaxSpec: 100})
				if err != nil || l.Actions[0].Source != want {
					t.Errorf("got %v, %v; want %s", l, err, want)
					return
				}
				l.Actions[0].Source = "each account has its own copy"
			})
		}
		accounts.Wait()
	}
	everyAccountSees(`"0"`)
	everyAccountSees(`"0"`)
	if downloads.Load() != 1 || imports.Load() != 1 {
		t.Errorf("%d downloads and %d imports, want one of each", downloads.Load(), imports.Load())
	}
	version.Add(1)
	everyAccountSees(`"1"`)
	if imports.Load() != 2 {
		t.Errorf("%d imports after one change", imports.Load())
	}
}

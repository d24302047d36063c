package api

import (
	"bytes"
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/santhosh-tekuri/jsonschema/v6"

	"gatehouse/internal/rawjson"
)

// described is the description as a client reads it, but closed, so that a field which it lacks is an error.
var described = sync.OnceValue(func() object {
	text := rawjson.Marshal(must(describe(new(API).routes(), "http://127.0.0.1", "test")))
	return closeObjects(must(jsonschema.UnmarshalJSON(bytes.NewReader(text)))).(object)
})

func closeObjects(v any) any {
	if o, ok := v.(object); ok {
		for _, member := range o {
			closeObjects(member)
		}
		if o["properties"] != nil {
			o["additionalProperties"] = false
		}
	}
	return v
}

func at(v any, path ...string) any {
	for _, name := range path {
		o, _ := v.(object)
		v = o[name]
	}
	return v
}

// holdToDescription checks a reply, and a request that succeeded, against the
// description. Every request of every test in this package comes through it.
func (r *rig) holdToDescription(req *http.Request, sent string, got reply) {
	r.t.Helper()
	_, pattern := r.mux.Handler(req)
	method, path, isRoute := strings.Cut(pattern, " ")
	if !isRoute || path == descriptionPath {
		return
	}
	operation := at(described(), "paths", path, strings.ToLower(method))
	response := at(operation, "responses", strconv.Itoa(got.status))
	if response == nil && got.status >= 400 {
		response = at(operation, "responses", "default")
	}
	media, _, _ := strings.Cut(got.header.Get("Content-Type"), ";")
	schema := at(response, "content", media, "schema")
	switch {
	case response == nil || schema == nil && got.body != "":
		r.t.Errorf("the description of %s has no %d reply of the type %q", pattern, got.status, media)
	case media == jsonType:
		r.fits(pattern, schema, got.body)
	}
	if got.status < 300 && sent != "" {
		r.fits(pattern, at(operation, "requestBody", "content", jsonType, "schema"), sent)
	}
}

func (r *rig) fits(route string, schema any, text string) {
	r.t.Helper()
	compiler := jsonschema.NewCompiler()
	compiler.AssertFormat()
	err := compiler.AddResource("urn:body", object{"allOf": []any{schema}, "components": described()["components"]})
	if err == nil {
		err = must(compiler.Compile("urn:body")).Validate(must(jsonschema.UnmarshalJSON(strings.NewReader(text))))
	}
	if err != nil {
		r.t.Errorf("%s: %.500s does not fit the description: %v", route, text, err)
	}
}

func TestTheDescriptionHasExactlyTheRoutesThatAreServed(t *testing.T) {
	r := start(t)
	var served object
	if err := json.Unmarshal([]byte(r.send(nil, "GET "+descriptionPath, "").body), &served); err != nil {
		t.Fatal(err)
	}
	equal(t, served["openapi"], "3.1.0")
	ids := map[any]bool{}
	for path, item := range served["paths"].(object) {
		for _, method := range []string{"GET", "POST", "PUT", "PATCH", "DELETE"} {
			operation := at(item, strings.ToLower(method))
			// The unknown parameter is refused by any route that is served, even one that would never end.
			got := r.do(r.agent, method+" "+regexp.MustCompile(`{\w+}`).ReplaceAllString(path, "x")+"?unknown=1", "")
			if answers := got.status != http.StatusMethodNotAllowed &&
				!strings.Contains(got.body, "no such route"); answers != (operation != nil) {
				t.Errorf("%s %s gave %d, and is described as %v", method, path, got.status, operation)
			}
			if operation != nil {
				ids[at(operation, "operationId")] = true
			}
		}
	}
	equal(t, len(ids), len(r.api.routes()))
}

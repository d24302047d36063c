package openapi

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"regexp"
	"strings"
	"testing"

	"gatehouse/server/gateway/gatewaytest"

	"github.com/getkin/kin-openapi/openapi2"
	"github.com/getkin/kin-openapi/openapi2conv"
	"github.com/getkin/kin-openapi/openapi3"
	"github.com/getkin/kin-openapi/openapi3filter"
	"github.com/getkin/kin-openapi/routers"
	"gopkg.in/yaml.v3"
)

// loadRoutes has kin-openapi read a spec, and returns its operations by the name that their action should have.
func loadRoutes(t *testing.T, file string) map[string]*routers.Route {
	data, err := os.ReadFile(file)
	gatewaytest.Check(t, err)
	var tree object
	if json.Unmarshal(data, &tree) != nil {
		gatewaytest.Check(t, yaml.Unmarshal(data, &tree))
		delete(tree, "x-shared") // it has numbers as keys
	}
	dropReplies(tree)
	data, err = json.Marshal(tree)
	gatewaytest.Check(t, err)
	var doc *openapi3.T
	if tree["swagger"] != nil {
		var old openapi2.T
		gatewaytest.Check(t, json.Unmarshal(data, &old))
		doc, err = openapi2conv.ToV3(&old)
	} else {
		doc, err = openapi3.NewLoader().LoadFromData(data)
	}
	gatewaytest.Check(t, err)
	routes := map[string]*routers.Route{}
	others := regexp.MustCompile(`[^A-Za-z0-9]+`)
	for path, item := range doc.Paths.Map() {
		for method, operation := range item.Operations() {
			name := operation.OperationID
			if name == "" {
				name = strings.ToLower(method) + path
			}
			routes[strings.Trim(others.ReplaceAllString(name, "_"), "_")] = &routers.Route{
				Spec:      doc,
				Path:      path,
				PathItem:  item,
				Method:    method,
				Operation: operation,
			}
		}
	}
	return routes
}

// dropReplies removes what says nothing of requests, and is most of what the validator would spend its time loading.
func dropReplies(spec object) {
	delete(spec, "x-webhooks")
	for _, item := range spec["paths"].(object) {
		for _, operation := range item.(object) {
			if operation, ok := operation.(object); ok && operation["responses"] != nil {
				operation["responses"] = object{"200": object{"description": ""}}
			}
		}
	}
	holder := spec
	key := "definitions"
	prefix := "#/definitions/"
	if components, ok := spec["components"].(object); ok {
		delete(components, "responses")
		holder = components
		key = "schemas"
		prefix = "#/components/schemas/"
	}
	all, _ := holder[key].(object)
	used := object{}
	delete(holder, key)
	var keep func(v any)
	keep = func(v any) {
		switch v := v.(type) {
		case []any:
			for _, item := range v {
				keep(item)
			}
		case object:
			delete(v, "examples")
			for _, member := range v {
				keep(member)
			}
		case string:
			pointer, ok := strings.CutPrefix(v, prefix)
			if name, _, _ := strings.Cut(pointer, "/"); ok && used[name] == nil {
				used[name] = all[name]
				keep(all[name])
			}
		}
	}
	keep(spec)
	if len(used) > 0 {
		holder[key] = used
	}
}

// validate returns each of kin-openapi's objections to a request.
func validate(route *routers.Route, r *http.Request) (faults []error) {
	template, _, _ := strings.Cut(route.Path, "#")
	var names []string
	pattern := regexp.MustCompile(`\\\{.*?\\\}`).ReplaceAllStringFunc(regexp.QuoteMeta(template), func(variable string) string {
		names = append(names, strings.ReplaceAll(variable[2:len(variable)-2], `\`, ""))
		return "([^/]+)"
	})
	found := regexp.MustCompile("^" + pattern + "$").FindStringSubmatch(r.URL.EscapedPath())
	if found == nil || r.Method != route.Method {
		return []error{fmt.Errorf("%s %s is not %s %s", r.Method, r.URL.EscapedPath(), route.Method, route.Path)}
	}
	values := map[string]string{}
	for i, name := range names {
		values[name], _ = url.PathUnescape(found[i+1])
	}
	err := openapi3filter.ValidateRequest(r.Context(), &openapi3filter.RequestValidationInput{
		Request: r, Route: route, PathParams: values,
		Options: &openapi3filter.Options{
			MultiError:                        true,
			SkipSettingDefaults:               true,
			RejectWhenRequestBodyNotSpecified: true,
			AuthenticationFunc:                openapi3filter.NoopAuthenticationFunc,
		},
	})
	if all, ok := errors.AsType[openapi3.MultiError](err); ok || err == nil {
		return all
	}
	return []error{err}
}

// Package routes is the http provider: it makes operations of routes that are
// written by hand, in the manifest or in a file. It sends nothing itself.
package routes

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/rs/zerolog"

	"gatehouse/internal/rawjson"
	"gatehouse/policy"
	"gatehouse/policy/manifest"
	"gatehouse/tools"
	"gatehouse/tools/rest"
	"gatehouse/tools/schema"
	"gatehouse/tools/spec"
)

// New returns the provider.
func New(log zerolog.Logger) tools.Provider { return rest.NewProvider(spec.Shared(log, list)) }

// list makes an action of each route. A route in the manifest replaces one of the same name in the file.
func list(ctx context.Context, in *spec.Import) (*tools.Listing, error) {
	c := in.Target.Connector
	l := &tools.Listing{}
	routes := slices.Clone(c.Routes)
	if c.Spec != "" {
		name, text, err := in.RootText(ctx)
		if err != nil {
			return nil, err
		}
		filed, err := manifest.ParseRoutes(name, asYAML(text))
		if err != nil {
			return nil, err
		}
		inline := c.RouteNames()
		for _, route := range filed {
			if inline[route.Name] {
				l.Skipped = append(l.Skipped, tools.Skip{Name: route.Name, Reason: "it is in " + name +
					" and in the manifest, whose route is used"})
			} else {
				routes = append(routes, route)
			}
		}
	}
	for _, route := range routes {
		a, err := action(route)
		if err != nil {
			address := strings.ToUpper(route.Method) + " " + route.Path
			l.Skipped = append(l.Skipped, tools.Skip{Name: route.Name, Reason: err.Error(), Route: address})
		} else {
			l.Actions = append(l.Actions, a)
		}
	}
	return l, nil
}

var jsonString = regexp.MustCompile(`"(?:[^"\\]|\\.)*"`)

// asYAML spells JSON without the escapes that the YAML parser refuses, such as surrogate pairs. Lines keep their numbers.
func asYAML(text []byte) []byte {
	if !jsontext.Value(text).IsValid() {
		return text
	}
	return jsonString.ReplaceAllFunc(text, func(s []byte) []byte { return []byte(strconv.Quote(rawjson.Text(s))) })
}

// scalar is the schema of a parameter that the route does not describe.
const scalar = `{"type":["string","number"]}`

// action makes the action of one route. Its arguments are the slots in the path and the properties of its input schema.
func action(route manifest.Route) (*tools.Action, error) {
	op := rest.Operation{Method: strings.ToUpper(route.Method)}
	if err := placeSlots(&op, route.Path); err != nil {
		return nil, err
	}
	input := rawjson.Fields(route.InputSchema)
	properties := input.Object("properties")
	required := rawjson.Elements(input.Get("required"))
	declare := func(name, property string) {
		if properties.Get(name) == nil {
			properties = append(properties, rawjson.Member{Name: name, Value: jsontext.Value(property)})
		}
	}
	// The schema is closed, so whatever it names elsewhere must be among its own properties.
	for _, p := range schema.Properties(route.InputSchema, route.InputSchema) {
		declare(p.Name, "{}")
	}
	for _, p := range op.Params {
		named := slices.ContainsFunc(required, func(v jsontext.Value) bool { return rawjson.Text(v) == p.Arg })
		if !named && (p.In == "path" || properties.Get(p.Arg) == nil) {
			required = append(required, rawjson.String(p.Arg))
		}
		declare(p.Arg, scalar)
	}
	for _, name := range required {
		declare(rawjson.Text(name), "{}")
	}
	if route.InputSchema == nil && takesBody(op.Method) {
		declare(rest.BodyArgument, `{"description":"The request's body, sent as JSON."}`)
	}
	placeOthers(&op, properties)
	input = input.With("properties", properties.JSON())
	if len(required) > 0 {
		input = input.With("required", rawjson.Array(required...))
	}
	risk := cmp.Or(route.Risk, rest.RiskOf(op.Method, route.Name, route.Path))
	op.StatedRisk = route.Risk == policy.Read && (op.Method == http.MethodGet || op.Method == http.MethodHead)
	return rest.NewAction(route.Name, "", "", cmp.Or(route.Description, op.Method+" "+route.Path), input.JSON(), risk, op), nil
}

func takesBody(method string) bool {
	return method == http.MethodPost || method == http.MethodPut || method == http.MethodPatch
}

// placeSlots makes a parameter of each {name} in a route's path and query.
func placeSlots(op *rest.Operation, route string) error {
	path, query, _ := strings.Cut(route, "?")
	for _, name := range rest.Placeholders(path) {
		op.Params = append(op.Params, rest.Param{Arg: name, Name: name, In: "path"})
	}
	var fixed []string
	for pair := range strings.SplitSeq(query, "&") {
		key, value, _ := strings.Cut(pair, "=")
		name, err := url.QueryUnescape(key)
		switch slots := rest.Placeholders(pair); {
		case len(slots) == 0:
			fixed = append(fixed, pair)
		case err != nil || value != "{"+slots[0]+"}":
			return fmt.Errorf("in a query, {%s} must be a whole value, as in ?name={%[1]s}", slots[0])
		default:
			op.Params = append(op.Params, rest.Param{Arg: slots[0], Name: name, In: "query", Explode: true})
		}
	}
	op.Path = strings.TrimSuffix(path+"?"+strings.Join(fixed, "&"), "?")
	return nil
}

// placeOthers puts the arguments that the path does not name in the body or the query.
// A string named body is one field among others, as a comment's text is, and not the whole.
func placeOthers(op *rest.Operation, properties rawjson.Object) {
	for _, p := range op.Params {
		properties = properties.Without(p.Arg)
	}
	in := "query"
	switch body := properties.Get(rest.BodyArgument); {
	case body != nil && !strings.Contains(string(rawjson.Fields(body).Get("type")), `"string"`):
		op.Body = &rest.Body{ContentType: rest.JSON}
		properties = properties.Without(rest.BodyArgument)
	case takesBody(op.Method):
		in = "body"
	}
	for _, p := range properties {
		op.Params = append(op.Params, rest.Param{Arg: p.Name, Name: p.Name, In: in, Explode: true})
	}
}

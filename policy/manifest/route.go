package manifest

import (
	"fmt"
	"strings"

	"gopkg.in/yaml.v3"

	"gatehouse/internal/rawjson"
)

// ParseRoutes reads a routes file: a list as in the manifest, alone or under the key routes.
// Name is what messages call the file. Its mistakes are returned all at once, as Problems.
func ParseRoutes(name string, data []byte) ([]Route, error) {
	if len(data) > maxExpanded {
		return nil, fmt.Errorf("%s is larger than %d MiB; split its routes among connectors", name, maxExpanded>>20)
	}
	l := &loader{}
	list := l.document(name, data)
	if list.is(yaml.MappingNode) {
		f := list.fields()
		list = f.require("routes", "[{name: get_ticket, method: GET, path: /tickets/1}]")
		f.refuseUnknown()
	}
	all := routes(list)
	if len(l.problems) > 0 {
		return nil, l.problems
	}
	return all, nil
}

func routes(v value) []Route {
	var all []Route
	lines := map[string]int{}
	for _, item := range v.list() {
		item.key = "a route"
		f := item.fields()
		path := f.require("path", "/tickets/{id}")
		route := Route{
			Name:        f.require("name", "get_ticket").text(),
			Method:      enum(f.require("method", "GET"), "GET", "HEAD", "OPTIONS", "POST", "PUT", "PATCH", "DELETE"),
			Path:        path.textMatching(isRoutePath, "a path under base_url that starts with /, with no space or #"),
			Description: f.description,
			InputSchema: inputSchema(f.get("inputSchema")),
			Risk:        risk(f.get("risk")),
		}
		refuseSecret(path, "", route.Path, connectInstead)
		if first, taken := lines[route.Name]; taken && route.Name != "" {
			item.fail("the route %q is already declared on line %d; rename one", route.Name, first)
		}
		lines[route.Name] = item.line
		f.refuseUnknown()
		all = append(all, route)
	}
	return all
}

func isRoutePath(path string) bool {
	return strings.HasPrefix(path, "/") && isVisible(path) && !strings.ContainsAny(path, " #")
}

func inputSchema(v value) []byte {
	schema := v.object()
	if schema == nil {
		return nil
	}
	if kind, given := schema["type"]; given && kind != "object" {
		v.fail("inputSchema describes all the arguments together; write `type: object`, and list them under properties")
	}
	encoded, err := rawjson.Canonical(schema)
	v.check(err)
	return encoded
}

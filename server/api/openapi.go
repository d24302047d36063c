package api

import (
	"errors"
	"net/http"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/google/jsonschema-go/jsonschema"

	"gatehouse/auth"
	"gatehouse/internal/audit"
	"gatehouse/internal/callstatus"
	"gatehouse/policy"
)

// descriptionPath is the one route that needs no token. It tells nothing of this server's projects.
const descriptionPath = "/v1/openapi.json"

type object = map[string]any

func (a *API) serveDescription(w http.ResponseWriter, r *http.Request) {
	var description object
	err := a.auth.Anonymous.Admit(r)
	if err == nil {
		description, err = describe(a.routes(), a.auth.PublicURL(), a.opts.Version)
	}
	if err != nil {
		a.writeError(w, r, err)
		return
	}
	writeJSON(w, http.StatusOK, description)
}

// describe makes the OpenAPI 3.1 description from the routes and their Go types.
func describe(routes []route, publicURL, version string) (object, error) {
	d := describer{schemas: map[string]*jsonschema.Schema{}}
	paths := map[string]object{}
	for _, r := range routes {
		if paths[r.path] == nil {
			paths[r.path] = object{}
		}
		paths[r.path][strings.ToLower(r.method)] = d.operation(r)
	}
	return object{
		"openapi":  "3.1.0",
		"info":     object{"title": "Gatehouse", "version": version},
		"servers":  []object{{"url": publicURL}},
		"security": []object{{"token": []string{}}},
		"paths":    paths,
		"components": object{"schemas": d.schemas, "securitySchemes": object{
			"token": object{"type": "http", "scheme": "bearer", "description": "A token with the audience api."},
		}},
	}, d.err
}

// A describer gathers the schemas that operations refer to.
type describer struct {
	schemas map[string]*jsonschema.Schema
	err     error
}

func (d *describer) operation(r route) object {
	parameters := []object{}
	for part := range strings.SplitSeq(r.path, "/") {
		if name := strings.Trim(part, "{}"); name != part {
			parameters = append(parameters, object{"name": name, "in": "path", "required": true, "schema": object{"type": "string"}})
		}
	}
	for _, name := range r.query {
		parameters = append(parameters, object{"name": name, "in": "query", "schema": object{"type": "string"}})
	}
	operation := object{"operationId": r.id, "summary": r.summary, "parameters": parameters, "responses": d.responses(r.handler)}
	if r.in != nil {
		body := d.schemaRef(r.in, true)
		operation["requestBody"] = object{"required": d.err == nil && len(d.schemas[r.in.Name()].Required) > 0, "content": asJSON(body)}
	}
	if r.uploads {
		operation["requestBody"] = object{"required": true, "content": object{jsonlType: object{"schema": object{"type": "string"}}}}
	}
	return operation
}

func (d *describer) responses(h handler) object {
	failure := d.schemaRef(reflect.TypeFor[Failure](), false)
	responses := object{"default": object{"description": "The request was refused, or failed.", "content": asJSON(failure)}}
	add := func(status int, description string, content object) {
		responses[strconv.Itoa(status)] = object{"description": description, "content": content}
	}
	switch {
	case h.out == reflect.TypeFor[CallReply]():
		reply := d.schemaRef(h.out, false)
		either := asJSON(object{"oneOf": []object{reply, failure}})
		add(http.StatusOK, "The call ran.", asJSON(reply))
		add(http.StatusAccepted, "The call is held for approval, or approved and still running.", asJSON(reply))
		add(http.StatusBadRequest, "The arguments or the request are not valid.", either)
		add(http.StatusForbidden, "The call is blocked, denied or not granted.", asJSON(reply))
		add(http.StatusNotFound, "There is no such action or request.", either)
		add(http.StatusConflict, "An account must be chosen or connected.", asJSON(reply))
		add(http.StatusFailedDependency, "The call was sent and failed, or its outcome is unknown.", asJSON(reply))
		add(http.StatusTooManyRequests, "A limit is used up.", either)
		add(http.StatusServiceUnavailable, "The call was not sent, and can be made again.", asJSON(reply))
	case h.out != nil:
		add(http.StatusOK, "Success.", asJSON(d.schemaRef(h.out, false)))
	case h.media != nil:
		content := object{}
		for _, media := range h.media {
			content[media] = object{"schema": object{"type": "string"}}
		}
		add(http.StatusOK, "A stream.", content)
	default:
		responses["204"] = object{"description": "Done."}
	}
	return responses
}

func asJSON(schema object) object { return object{jsonType: object{"schema": schema}} }

// schemaRef adds a type's schema under the type's name, and returns the reference to it.
// Requests are closed to other fields. Replies are not, so that they can grow.
func (d *describer) schemaRef(t reflect.Type, closed bool) object {
	if t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	if d.schemas[t.Name()] == nil {
		schema, err := jsonschema.ForType(t, &jsonschema.ForOptions{TypeSchemas: specialTypes()})
		d.err = errors.Join(d.err, err)
		d.schemas[t.Name()] = schema
		adjustSchema(schema, closed)
		if err == nil && t == reflect.TypeFor[CallReply]() {
			// Everywhere else in the API, a status is that of an approval request.
			schema.Properties["status"] = enum(callstatus.OfResults()...)
		}
	}
	return object{"$ref": "#/components/schemas/" + t.Name()}
}

// adjustSchema drops the null that the library allows for slices and pointers, which this API never sends.
func adjustSchema(s *jsonschema.Schema, closed bool) {
	if s == nil {
		return
	}
	s.Types = slices.DeleteFunc(s.Types, func(t string) bool { return t == "null" })
	if len(s.Types) == 1 {
		s.Type = s.Types[0]
		s.Types = nil
	}
	if s.Properties != nil && !closed {
		s.AdditionalProperties = nil
	}
	for _, property := range s.Properties {
		adjustSchema(property, closed)
	}
	adjustSchema(s.Items, closed)
}

// specialTypes are those whose Go kind does not tell their JSON form.
func specialTypes() map[reflect.Type]*jsonschema.Schema {
	return map[reflect.Type]*jsonschema.Schema{
		reflect.TypeFor[jsontext.Value]():    {Type: "object"},
		reflect.TypeFor[audit.Entry]():       {Type: "object", Description: "An audit entry. Fields that do not apply are left out."},
		reflect.TypeFor[time.Time]():         {Type: "string", Format: "date-time"},
		reflect.TypeFor[auth.Audience]():     enum(auth.MCP, auth.API),
		reflect.TypeFor[policy.Risk]():       enum(policy.Read, policy.Write, policy.Destructive),
		reflect.TypeFor[policy.Verdict]():    enum(policy.AlwaysRun, policy.RequireApproval, policy.Block),
		reflect.TypeFor[callstatus.Status](): enum(callstatus.OfApprovals()...),
	}
}

func enum[Word ~string](words ...Word) *jsonschema.Schema {
	schema := &jsonschema.Schema{Type: "string"}
	for _, word := range words {
		schema.Enum = append(schema.Enum, string(word))
	}
	return schema
}

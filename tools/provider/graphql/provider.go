// Package graphql makes an action of each query and mutation field of a GraphQL
// schema, and runs it as a document of its own making. It knows nothing of callers or rules.
package graphql

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"

	"github.com/dustin/go-humanize"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/rs/zerolog"
	"github.com/vektah/gqlparser/v2/ast"

	"gatehouse/internal/egress"
	"gatehouse/internal/rawjson"
	"gatehouse/tools"
	"gatehouse/tools/spec"
)

// A provider is the tools.Provider and tools.Checker of GraphQL connectors.
type provider struct {
	fromSpec func(context.Context, *tools.Target) (*tools.Listing, error)
}

var _ tools.Checker = provider{}

// New returns a provider that logs the progress of a long import.
func New(log zerolog.Logger) tools.Provider { return provider{spec.Shared(log, importSpec)} }

// Discover reads the connector's spec, or else asks the endpoint as the target's account.
func (p provider) Discover(ctx context.Context, t *tools.Target) (*tools.Listing, error) {
	if t.Connector.Spec != "" {
		return p.fromSpec(ctx, t)
	}
	s, err := introspect(ctx, t)
	if err != nil {
		return nil, err
	}
	return list(s), nil
}

func importSpec(ctx context.Context, in *spec.Import) (*tools.Listing, error) {
	name, text, err := in.RootText(ctx)
	if err != nil {
		return nil, err
	}
	s, err := readSchema(name, text)
	if err != nil {
		return nil, err
	}
	return list(s), nil
}

// readSchema reads either form of a schema. SDL cannot start with a brace.
func readSchema(name string, text []byte) (*ast.Schema, error) {
	if !bytes.HasPrefix(bytes.TrimSpace(text), []byte("{")) {
		return fromSDL(name, string(text))
	}
	result, err := spec.JSON(name, text)
	if err != nil {
		return nil, err
	}
	return fromIntrospection(name, result)
}

func introspect(ctx context.Context, t *tools.Target) (*ast.Schema, error) {
	resp, err := post(ctx, t, request{query: introspectionQuery}, nil)
	if err != nil {
		return nil, err
	}
	defer resp.Body.Close()
	body, err := egress.ReadAll(resp.Body, resp.ContentLength, t.MaxSpec)
	if errors.Is(err, egress.ErrTooLarge) {
		return nil, fmt.Errorf("its schema is past the limit of %s; raise --max-spec, or name a smaller one as `spec`",
			humanize.IBytes(uint64(t.MaxSpec)))
	}
	if err != nil {
		return nil, tools.Broken(ctx, err)
	}
	reply := rawjson.Fields(body)
	switch {
	case reply.Object("data").Get("__schema").Kind() == '{':
		return fromIntrospection("its introspection result", resp.Credential.Blank(body))
	case slices.ContainsFunc(rawjson.Elements(reply.Get("errors")), unauthenticated):
		return nil, fmt.Errorf("%w (%s)", tools.ErrUnauthorized, resp.Describe(body))
	}
	return nil, fmt.Errorf("introspection gave no schema (%s); check `endpoint`, or if introspection is off, "+
		"save the schema to a file and name it as `spec`", resp.Describe(body))
}

// unauthenticated recognises the error with which many servers answer in place of HTTP 401.
func unauthenticated(problem jsontext.Value) bool {
	return rawjson.Fields(problem).Object("extensions").Text("code") == "UNAUTHENTICATED"
}

// post sends a request. Handled is as in tools.Request.
func post(ctx context.Context, t *tools.Target, r request, handled func([]byte) bool) (tools.Response, error) {
	endpoint, err := url.Parse(t.Connector.Endpoint)
	if err != nil {
		return tools.Response{}, tools.Fail(tools.Refused, "its endpoint is not a URL: %w", err)
	}
	header := http.Header{"Content-Type": {"application/json"}, "Accept": {"application/json, application/graphql-response+json"}}
	return t.Send(ctx, tools.Request{Method: http.MethodPost, URL: endpoint, Header: header, Body: [][]byte{r.body()}, Handled: handled})
}

// Close has nothing to end.
func (provider) Close() {}

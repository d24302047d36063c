// Driver is the client that the official suite's client scenarios run. It plays
// the broker and the end client around the real mcp provider, catalogue checks, OAuth
// client and guarded HTTP client, and speaks no MCP itself. It skips the broker because
// one scenario sends arguments that break their own schema.
package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log"
	"os"

	"github.com/go-json-experiment/json/jsontext"

	"gatehouse/internal/egress"
	"gatehouse/internal/rawjson"
	"gatehouse/internal/wire"
	"gatehouse/policy/manifest"
	"gatehouse/tools"
	"gatehouse/tools/provider/mcp"
)

func main() {
	if len(os.Args) != 2 {
		log.Fatal("usage: conformance client --command driver --scenario NAME")
	}
	given := rawjson.Fields([]byte(os.Getenv("MCP_CONFORMANCE_CONTEXT")))
	if err := run(context.Background(), os.Args[1], os.Getenv("MCP_CONFORMANCE_SCENARIO"), given); err != nil {
		log.Fatal(err)
	}
}

// useIn returns what a scenario does with the catalogue. Given is the suite's context.
func useIn(scenario string) func(ctx context.Context, c *client, given rawjson.Object) error {
	switch scenario {
	case "http-custom-headers":
		return makeGivenCalls
	case "json-schema-2020-12-preservation":
		return echoSchema
	case "json-schema-ref-no-deref":
		return func(context.Context, *client, rawjson.Object) error { return nil } // its server only lists
	}
	return useEverything
}

func run(ctx context.Context, url, name string, given rawjson.Object) error {
	guard := egress.New(egress.Options{})
	defer guard.Close()
	c := &client{provider: mcp.New(mcp.Options{Version: "conformance"}), target: &tools.Target{
		Key: name, Life: ctx, MaxResult: 32 << 20, Changed: func() {},
		Connector: &manifest.Connector{Slug: "suite", Provider: "mcp", Transport: "http", URL: url},
		Client:    guard.Client(egress.Scope{Declared: []string{url}}),
	}}
	defer c.provider.Close()
	return withSignIns(ctx, c, name, given, func() error {
		listing, err := c.provider.Discover(ctx, c.target)
		if err != nil {
			return fmt.Errorf("listing: %w", err)
		}
		c.catalogue = tools.NewCatalogue(listing)
		return useIn(name)(ctx, c, given)
	})
}

type client struct {
	provider  tools.Provider
	target    *tools.Target
	catalogue *tools.Catalogue
}

func (c *client) invoke(ctx context.Context, call tools.Invocation) error {
	call.Session = "driver"
	call.Peer = &tools.Peer{
		Capabilities: rawjson.Fields([]byte(`{"elicitation":{},"sampling":{},"roots":{}}`)),
		Notify:       func(string, rawjson.Object) {},
		Ask:          acceptForm,
	}
	if _, err := c.provider.Invoke(ctx, c.target, &call); err != nil {
		return fmt.Errorf("%s: %w", call.Method, err)
	}
	return nil
}

func (c *client) callTool(ctx context.Context, name string, args jsontext.Value) error {
	action := c.catalogue.Action(tools.ActionName(name))
	if action == nil {
		return fmt.Errorf("%s is not in the catalogue; skipped: %v", name, c.catalogue.Skipped)
	}
	return c.invoke(ctx, tools.Invocation{Method: wire.CallTool, Action: action, Args: args})
}

// acceptForm is a person who submits a form as it is shown.
func acceptForm(_ context.Context, _ string, params rawjson.Object) (rawjson.Object, error) {
	return rawjson.Object{
		{Name: "action", Value: rawjson.String("accept")},
		{Name: "content", Value: fillIn(params.Object("requestedSchema"))},
	}, nil
}

// fillIn gives each property its default, or else some value of its type.
func fillIn(schema rawjson.Object) jsontext.Value {
	examples := map[string]string{"string": `"text"`, "number": "2", "integer": "2", "boolean": "true"}
	var values rawjson.Object
	for _, p := range schema.Object("properties") {
		property := rawjson.Fields(p.Value)
		if value := cmp.Or(string(property.Get("default")), examples[property.Text("type")]); value != "" {
			values = values.With(p.Name, jsontext.Value(value))
		}
	}
	return values.JSON()
}

func useEverything(ctx context.Context, c *client, _ rawjson.Object) (err error) {
	for _, a := range c.catalogue.Actions {
		err = errors.Join(err, c.callTool(ctx, a.Source, fillIn(rawjson.Fields(a.Definition).Object("inputSchema"))))
	}
	for _, prompt := range c.catalogue.Prompts {
		err = errors.Join(
			err,
			c.invoke(
				ctx,
				tools.Invocation{Method: wire.GetPrompt, Params: rawjson.Object{{Name: "name", Value: rawjson.String(prompt.Key)}}},
			),
		)
	}
	for _, resource := range c.catalogue.Resources {
		err = errors.Join(
			err,
			c.invoke(
				ctx,
				tools.Invocation{Method: wire.ReadResource, Params: rawjson.Object{{Name: "uri", Value: rawjson.String(resource.Key)}}},
			),
		)
	}
	return err
}

func makeGivenCalls(ctx context.Context, c *client, given rawjson.Object) (err error) {
	for _, element := range rawjson.Elements(given.Get("toolCalls")) {
		call := rawjson.Fields(element)
		err = errors.Join(err, c.callTool(ctx, call.Text("name"), call.Get("arguments")))
	}
	return err
}

// echoSchema sends back a schema as the catalogue holds it.
func echoSchema(ctx context.Context, c *client, _ rawjson.Object) error {
	action := c.catalogue.Action("json_schema_2020_12_tool")
	if action == nil {
		return fmt.Errorf("the tool with the schema is not in the catalogue; skipped: %v", c.catalogue.Skipped)
	}
	return c.callTool(
		ctx,
		"json_schema_echo",
		rawjson.Object{{Name: "schema", Value: rawjson.Fields(action.Definition).Get("inputSchema")}}.JSON(),
	)
}

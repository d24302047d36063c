package broker

import (
	"context"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"gatehouse/broker/project"
	"gatehouse/internal/rawjson"
	"gatehouse/internal/wire"
)

// This file has what is particular to calls for prompts and resources. Rules see each as a
// call to prompts.get with the arguments {name, arguments}, or to resources.read with {uri}.

// locateContent finds the connector of a prompt or a resource. It leaves in c.args what rules see, in the connector's own spelling.
func (c *call) locateContent(ctx context.Context) {
	subject := c.Params
	isPrompt := c.Method == wire.GetPrompt
	arguments := c.Params.Get("arguments")
	// A completion names its prompt or resource in ref, and is judged with what has been typed so far (MCP, "Completion").
	if c.Method == wire.Complete {
		subject = c.Params.Object("ref")
		isPrompt = subject.Text("type") == "ref/prompt"
		typed := c.Params.Object("argument")
		earlier := c.Params.Object("context").Object("arguments")
		arguments = earlier.With(typed.Text("name"), rawjson.String(typed.Text("value"))).JSON()
	}

	keyField := "uri"
	locate := c.broker.Pool.LocateResource
	c.name = project.Name{Action: project.ResourcesAction, Content: true}
	if isPrompt {
		keyField = "name"
		locate = c.broker.Pool.LocatePrompt
		c.name.Action = project.PromptsAction
	}
	c.contentKey = subject.Text(keyField)
	if c.Action == "" {
		c.connector, c.contentKey = locate(ctx, c.caller, c.project, c.contentKey)
	} else { // The call has been located before, as a held one has, and has the connector's own spelling.
		slug, _, _ := strings.Cut(c.Action, ".")
		c.connector = c.project.BySlug(slug)
	}

	args := rawjson.Object{{Name: keyField, Value: rawjson.String(c.contentKey)}}
	if arguments != nil {
		args = args.With("arguments", arguments)
	}
	c.args.Replace(args.JSON())
}

// contentParams returns what the downstream is sent for a prompt or a resource. It is made only of what was judged.
func (c *call) contentParams() rawjson.Object {
	judged := rawjson.Fields(c.args.JSON)
	if c.Method != wire.Complete {
		return judged
	}
	refType := "ref/resource"
	if c.name.Action == project.PromptsAction {
		refType = "ref/prompt"
	}
	key := judged[0]
	ref := rawjson.Object{{Name: "type", Value: rawjson.String(refType)}, key}
	typed := c.Params.Object("argument")
	params := rawjson.Object{
		{Name: "ref", Value: ref.JSON()},
		{Name: "argument", Value: rawjson.Marshal(map[string]string{"name": typed.Text("name"), "value": typed.Text("value")})},
	}
	earlier := judged.Object("arguments").Without(typed.Text("name"))
	if len(earlier) > 0 {
		params = params.With("context", rawjson.Object{{Name: "arguments", Value: earlier.JSON()}}.JSON())
	}
	return params
}

// qualifier returns what the client put before the connector's own URI, or "".
func (c *call) qualifier() string { return strings.TrimSuffix(c.Params.Text("uri"), c.contentKey) }

// qualifyContents gives the URIs in a resource's contents the spelling that the client used.
func (c *call) qualifyContents(body rawjson.Object) rawjson.Object {
	qualifier := c.qualifier()
	if qualifier == "" {
		return body
	}
	contents := rawjson.Checked(body.Get("contents")).MapElements(func(content rawjson.Node) jsontext.Value {
		return qualifyURI(qualifier, rawjson.Fields(content.Raw())).JSON()
	})
	return body.With("contents", contents)
}

func qualifyURI(qualifier string, object rawjson.Object) rawjson.Object {
	return object.With("uri", rawjson.String(qualifier+object.Text("uri")))
}

package broker

import (
	"context"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"gatehouse/internal/rawjson"
	"gatehouse/internal/wire"
	"gatehouse/policy"
	"gatehouse/tools"
)

// A resource keeps its source's URI unless an elder connector publishes the same.
// Any resource can also be reached as gatehouse://<slug>/<its URI>.
const qualifiedScheme = "gatehouse://"

func (c *connector) qualify(uri string) string { return qualifiedScheme + c.Slug + "/" + uri }

// Prompts lists the prompts that the caller can reach, under their published names.
func (b *Broker) Prompts(ctx context.Context, caller *policy.Caller) []jsontext.Value {
	return b.publish(ctx, caller, "name",
		func(m *menu) []tools.Item { return m.catalogue.Prompts },
		func(m *menu, _ string) bool { return !m.prompts.rules.Hidden(caller) },
		func(c *connector, name string) (string, string) {
			return tools.Prefixed(c.ToolPrefix, name), tools.Prefixed(c.Slug, name)
		})
}

// Resources lists the resources that the caller can reach.
func (b *Broker) Resources(ctx context.Context, caller *policy.Caller) []jsontext.Value {
	return b.publish(ctx, caller, "uri",
		func(m *menu) []tools.Item { return m.catalogue.Resources },
		func(m *menu, uri string) bool {
			return m.resources.rules.Decide(policy.Input{Caller: caller, Arguments: map[string]any{"uri": uri}}).Verdict != policy.Block
		}, uriNames)
}

// Templates lists the resource templates that the caller can reach.
func (b *Broker) Templates(ctx context.Context, caller *policy.Caller) []jsontext.Value {
	return b.publish(ctx, caller, "uriTemplate",
		func(m *menu) []tools.Item { return m.catalogue.Templates },
		func(m *menu, _ string) bool { return !m.resources.rules.Hidden(caller) }, uriNames)
}

func uriNames(c *connector, uri string) (usual, qualified string) {
	// A source must not pass for another connector.
	if strings.HasPrefix(uri, qualifiedScheme) {
		return c.qualify(uri), c.qualify(uri)
	}
	return uri, c.qualify(uri)
}

// publish merges one kind of list across connectors. An entry that is not visible
// still takes its name, because that is how a call finds its connector.
func (b *Broker) publish(ctx context.Context, caller *policy.Caller, field string,
	list func(*menu) []tools.Item, visible func(*menu, string) bool, names func(*connector, string) (usual, qualified string),
) []jsontext.Value {
	var published []jsontext.Value
	owners := map[string]*connector{}
	for _, r := range b.surveyProject(ctx, caller, "") {
		for n, m := range r.menus {
			for _, entry := range list(m) {
				if slices.ContainsFunc(r.menus[:n], func(m *menu) bool { return tools.Has(list(m), entry.Key) }) {
					continue
				}
				name, qualified := names(r.connector, entry.Key)
				if owners[name] != nil {
					name = qualified
				}
				owners[name] = r.connector
				if !visible(m, entry.Key) {
					continue
				}
				definition := entry.Definition
				if name != entry.Key {
					definition = rawjson.Fields(definition).With(field, rawjson.String(name)).JSON()
				}
				published = append(published, definition)
			}
		}
	}
	return published
}

// locateContent finds the connector of a prompt or a resource. It leaves in c.args
// what rules see: {name, arguments} or {uri}, in the source's own spelling.
func (c *call) locateContent(ctx context.Context) {
	subject := c.Params
	prompt := c.Method == wire.GetPrompt
	arguments := c.Params.Get("arguments")
	if c.Method == wire.Complete {
		subject = c.Params.Object("ref")
		prompt = subject.Text("type") == "ref/prompt"
		typed := c.Params.Object("argument")
		arguments = c.Params.Object("context").Object("arguments").With(typed.Text("name"), rawjson.String(typed.Text("value"))).JSON()
	}
	field := "uri"
	locate := c.locateResource
	c.name = resourcesAction
	if prompt {
		field = "name"
		locate = c.locatePrompt
		c.name = promptsAction
	}
	c.key = subject.Text(field)
	if c.Action != "" { // an approved call, which knows its connector
		slug, _, _ := strings.Cut(c.Action, ".")
		c.connector = c.project.bySlug[slug]
	} else {
		locate(c.broker.survey(ctx, c.caller, c.project.connectors))
	}
	args := rawjson.Object{{Name: field, Value: rawjson.String(c.key)}}
	if arguments != nil {
		args = args.With("arguments", arguments)
	}
	c.args = args.JSON()
}

func (c *call) locatePrompt(reaches []reach) {
	for _, r := range reaches {
		for _, prefix := range []string{r.ToolPrefix, r.Slug} {
			name, ok := strings.CutPrefix(c.key, tools.Prefixed(prefix, ""))
			if ok && slices.ContainsFunc(r.menus, func(m *menu) bool { return tools.Has(m.catalogue.Prompts, name) }) {
				c.connector = r.connector
				c.key = name
				return
			}
		}
	}
}

// locateResource prefers a connector that lists the URI, then one with a template
// that it fits. A URI that only a result has named goes to the one connector that
// could have it, and never to a guess among several.
func (c *call) locateResource(reaches []reach) {
	if rest, ok := strings.CutPrefix(c.key, qualifiedScheme); ok {
		slug, uri, _ := strings.Cut(rest, "/")
		c.connector = c.project.bySlug[slug]
		if c.connector != nil {
			c.key = uri
		}
		return
	}
	scheme, _, _ := strings.Cut(c.key, ":")
	sameScheme := func(entry tools.Item) bool { return strings.HasPrefix(entry.Key, scheme+":") }
	const certain = 2 // how many of the tests below let the eldest connector win
	for i, test := range []func(*tools.Catalogue) bool{
		func(l *tools.Catalogue) bool { return tools.Has(l.Resources, c.key) || tools.Has(l.Templates, c.key) },
		func(l *tools.Catalogue) bool { return l.Fits(c.key) },
		func(l *tools.Catalogue) bool {
			return slices.ContainsFunc(l.Resources, sameScheme) || slices.ContainsFunc(l.Templates, sameScheme)
		},
		func(l *tools.Catalogue) bool { return l.Readable },
	} {
		having := slices.DeleteFunc(slices.Clone(reaches), func(r reach) bool {
			return !slices.ContainsFunc(r.menus, func(m *menu) bool { return test(m.catalogue) })
		})
		if len(having) == 1 || len(having) > 1 && i < certain {
			c.connector = having[0].connector
		}
		if len(having) > 0 {
			return
		}
	}
}

// contentParams is what the downstream is sent for a prompt or a resource: only what was checked.
func (c *call) contentParams() rawjson.Object {
	checked := rawjson.Fields(c.args)
	if c.Method != wire.Complete {
		return checked
	}
	kind := "ref/resource"
	typed := c.Params.Object("argument")
	if c.name == promptsAction {
		kind = "ref/prompt"
	}
	params := rawjson.Object{
		{Name: "ref", Value: rawjson.Object{{Name: "type", Value: rawjson.String(kind)}, checked[0]}.JSON()},
		{Name: "argument", Value: rawjson.Marshal(map[string]string{"name": typed.Text("name"), "value": typed.Text("value")})},
	}
	if others := checked.Object("arguments").Without(typed.Text("name")); len(others) > 0 {
		params = params.With("context", rawjson.Object{{Name: "arguments", Value: others.JSON()}}.JSON())
	}
	return params
}

// qualifier is what the client put before the source's URI, or "".
func (c *call) qualifier() string { return strings.TrimSuffix(c.Params.Text("uri"), c.key) }

// requalify gives a URI from the source the spelling that the client used.
func requalify(qualifier string, o rawjson.Object) rawjson.Object {
	return o.With("uri", rawjson.String(qualifier+o.Text("uri")))
}

// subscriber returns the peer for a subscription. Each notice is judged afresh,
// since the caller may have lost the resource since subscribing.
func (c *call) subscriber() *tools.Peer {
	// The subscription outlasts its request, and must not keep all of that in memory.
	c.Params = rawjson.Object{{Name: "uri", Value: c.Params.Get("uri").Clone()}}
	peer := *c.Peer
	peer.Notify = func(method string, params rawjson.Object) {
		caller, ok := c.broker.opts.Current(c.caller)
		if !ok {
			return
		}
		if method == wire.ResourceUpdated {
			params = rawjson.Object{{Name: "uri", Value: params.Get("uri")}}
			now := &call{broker: c.broker, caller: caller, Request: &Request{
				Project: c.project.Project, Method: wire.ReadResource, Action: c.item.full, Params: params, Account: c.account.ID,
			}}
			if now.resolve(c.Peer.Until) != nil || now.judge() != nil || now.decision.Verdict != policy.AlwaysRun {
				return
			}
			guarded, caught := now.item.guardNotice(params)
			if caught.Blocks() {
				return
			}
			params = requalify(c.qualifier(), guarded)
		}
		c.Peer.Notify(method, params)
	}
	return &peer
}

// renewSubscription makes the call afresh, with every check, when its account or connector changes.
func (c *call) renewSubscription() {
	stop := context.AfterFunc(c.line.target.Life, func() {
		if caller, ok := c.broker.opts.Current(c.caller); ok && c.broker.life.Err() == nil {
			again := *c.Request
			again.Account = c.account.ID
			c.broker.Call(c.Peer.Until, caller, &again)
		}
	})
	context.AfterFunc(c.Peer.Until, func() { stop() })
}
